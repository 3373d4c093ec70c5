"""Frames whose orientation tags disagree. A camera that points up or down tags one bracket's frames at random."""

from dataclasses import replace

import numpy as np

from colorops.files.image import Image
from colorops.files.orientation import apply_orientation, to_stored_orientation
from colorops.hdr.frame import Frame


def reorient_frame(frame: Frame, tag: int, new_tag: int) -> Frame:
    """Return the frame as it would have been decoded with `new_tag`."""
    if tag == new_tag:
        return frame
    visible = None if frame.visible is None else _reorient_pixels(frame.visible.view(np.uint8), tag, new_tag) > 0
    return Frame(_reorient_pixels(frame.pixels, tag, new_tag), visible)


def reorient_image(image: Image, new_tag: int) -> Image:
    """Return the image as it would have been decoded with `new_tag`, which its result then carries."""
    if (tag := image.metadata.orientation) == new_tag:
        return image
    alpha = None if image.alpha is None else _reorient_pixels(image.alpha, tag, new_tag)
    metadata = replace(image.metadata, orientation=new_tag)
    return replace(image, pixels=_reorient_pixels(image.pixels, tag, new_tag), alpha=alpha, metadata=metadata)


def _reorient_pixels(pixels: np.ndarray, tag: int, new_tag: int) -> np.ndarray:
    return apply_orientation(to_stored_orientation(pixels, tag), new_tag)
