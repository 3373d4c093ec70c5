"""A photograph as the look estimator sees it: upright, small, in sRGB and without its border."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from colorops.color.lab import to_lab
from colorops.color.space import SRGB, ColorSpace, convert_colors
from colorops.colorize.photograph import Photograph, get_slices
from colorops.errors import ColoropsError
from colorops.numerics.resize import downscale_image, resize_mask
from colorops.pixels import to_float, to_rgb

PROXY_SIZE = 768
VIEW_SIZE = 384


@dataclass(frozen=True, eq=False)
class View:
    rgb: np.ndarray
    """float32 (H, W, 3), encoded in `space`."""
    valid: np.ndarray
    """bool (H, W): the pixels that count."""
    space: ColorSpace

    @classmethod
    def locate(cls, pixels: np.ndarray, space: ColorSpace, valid: np.ndarray | None = None) -> Self:
        """Crop `pixels` to the photograph, and then to the bounding box of `valid`, a bool map of any size."""
        pixels = downscale_image(pixels, PROXY_SIZE)
        region = get_slices(Photograph.locate(pixels, space).box, pixels.shape)
        valid = resize_mask(valid, pixels.shape)[region]
        left, top, width, height = cv2.boundingRect(valid.astype(np.uint8))
        bounds = slice(top, top + height), slice(left, left + width)
        if width:
            rgb = downscale_image(np.nan_to_num(to_float(to_rgb(pixels[region][bounds]))).clip(0, 1), VIEW_SIZE)
            if (valid := resize_mask(valid[bounds], rgb.shape)).any():
                return cls(rgb, valid, space)
        raise ColoropsError("no pixels are left to judge. A mask is white, and alpha opaque, where pixels count")

    def convert_to_srgb(self) -> Self:
        return replace(self, rgb=convert_colors(self.rgb, self.space, SRGB).clip(0, 1), space=SRGB)

    def compute_lab(self) -> np.ndarray:
        """Return CIELAB, with the pixels that do not count filled in."""
        return to_lab(fill_invalid_pixels(self.rgb, self.valid), self.space)


def fill_invalid_pixels(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Give each pixel outside `valid` the value of the nearest one inside."""
    if valid.all():
        return image
    _, labels = cv2.distanceTransformWithLabels((~valid).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return np.asarray(image[valid][labels - 1])
