"""Masks that users paint: one for the pixels that a fit may use, and one for the region that a look may change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from colorops.files.image import Image
from colorops.numerics.resize import resize_mask
from colorops.operators.protocol import AuxiliaryValue
from colorops.pixels import split_rows, to_dtype, to_float, to_rgb

REGION_SIZE = 2048
FEATHER_FRACTION = 0.004
"""The standard deviation of a region's soft edge, as a fraction of the longer side."""


@dataclass(frozen=True)
class PackedRegion:
    """Weights over an image, compressed, since a grouped batch holds those of all its images."""

    png: bytes

    @classmethod
    def from_weights(cls, weights: np.ndarray) -> Self:
        return cls(cv2.imencode(".png", to_dtype(weights.astype(np.float32), np.uint8))[1].tobytes())

    @classmethod
    def from_mask(cls, mask: Image) -> Self:
        return cls.from_weights(read_mask_weights(mask))

    def unpack(self) -> np.ndarray:
        """Return the uint8 weights."""
        return np.asarray(cv2.imdecode(np.frombuffer(self.png, np.uint8), cv2.IMREAD_GRAYSCALE))


def read_mask_weights(mask: Image) -> np.ndarray:
    """Return float32 (H, W): 1 where `mask` is white and opaque, and 0 where it is black or transparent."""
    weights = to_float(to_rgb(mask.pixels)).mean(2)
    return np.asarray(weights if mask.alpha is None else weights * to_float(mask.alpha))


def find_valid_pixels(image: Image, masks: Sequence[AuxiliaryValue]) -> np.ndarray:
    """Return a bool map of the pixels of `image` that are opaque, and white in all `masks`."""
    maps = [image.visible, *(read_mask_weights(mask.value) > 0.5 for mask in masks)]
    return np.asarray(np.logical_and.reduce([resize_mask(each, image.pixels.shape) for each in maps]))


def feather_region(weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return uint8 weights at the aspect ratio of `shape`. The edge softens inward, so the outside stays at 0."""
    scale = min(1, REGION_SIZE / max(shape[:2]))
    size = [max(1, round(scale * length)) for length in shape[1::-1]]
    weights = cv2.resize(weights, size, interpolation=cv2.INTER_AREA)
    is_inside = (weights > 0.5 / 255).astype(np.float32)
    inset = (2 * cv2.GaussianBlur(is_inside, (0, 0), max(1, FEATHER_FRACTION * max(size))) - 1).clip(0, 1)
    return to_dtype(weights * inset * inset * (3 - 2 * inset), np.uint8)


def blend_region(original: Image, changed: Image, region: PackedRegion) -> Image:
    """Keep `changed` within `region`, and `original` elsewhere. Overwrites `changed`."""
    pixels = changed.pixels
    opacity = cv2.resize(feather_region(to_float(region.unpack()), pixels.shape), pixels.shape[1::-1])
    for rows in split_rows(pixels):
        before = to_float(to_rgb(original.pixels[rows]))
        blended = before + to_float(opacity[rows, :, None]) * (to_float(pixels[rows]) - before)
        pixels[rows] = to_dtype(blended, pixels.dtype)
    return replace(changed, pixels=pixels)
