"""Colour conversions of `Image` values."""

from dataclasses import replace

import numpy as np

from colorops.color.apply import apply_look, convert_image
from colorops.color.look import Look
from colorops.color.space import SRGB, WIDE, ColorSpace
from colorops.files.formats import RAW
from colorops.files.image import Image


def is_neutral_raw(image: Image) -> bool:
    """Whether `image` is the neutral rendering of a RAW file, which no step has converted yet."""
    return image.format is RAW and image.space.icc == WIDE.icc


def convert_raw_output(image: Image, space: ColorSpace = SRGB) -> Image:
    """Convert a neutral RAW rendering to `space`, in 16 bits. Return any other image unchanged."""
    if not is_neutral_raw(image):
        return image
    return replace(image, pixels=convert_image(image.pixels, image.space, space), space=space)


def convert_color_space(image: Image, space: ColorSpace) -> np.ndarray:
    """Return the pixels of a proxy as RGB in `space`; as floats if they need converting, so that nothing is rounded."""
    dtype = None if image.space.is_equivalent(space) else np.float32
    return convert_image(image.pixels, image.space, space, dtype)


def transform_image(image: Image, look: Look, dtype: np.dtype, gain: np.ndarray | None = None) -> Image:
    """Apply `look`, whose source is `image.space`. The result is in `look.target`."""
    return replace(image, pixels=apply_look(image.pixels, look, gain=gain, dtype=dtype), space=look.target)
