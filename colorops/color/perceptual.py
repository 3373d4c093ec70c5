"""Values with a space's own primaries and the sRGB curve, in which equal steps look about equally large."""

import numpy as np

from colorops.color.space import SRGB, ColorSpace, convert_colors


def to_perceptual(rgb: np.ndarray, space: ColorSpace) -> np.ndarray:
    """Re-encode (..., 3) floats of `space` with the sRGB curve."""
    return rgb if _has_srgb_curve(space) else SRGB.encode(space.decode(rgb))


def from_perceptual(rgb: np.ndarray, space: ColorSpace) -> np.ndarray:
    """The inverse of `to_perceptual`."""
    return rgb if _has_srgb_curve(space) else space.encode(SRGB.decode(rgb))


def convert_perceptual_primaries(rgb: np.ndarray, source: ColorSpace, target: ColorSpace) -> np.ndarray:
    """Convert perceptual values to the primaries of `target`, clipped to its gamut."""
    if source.is_equivalent(target):
        return rgb
    return to_perceptual(convert_colors(from_perceptual(rgb, source), source, target), target).clip(0, 1)


def _has_srgb_curve(space: ColorSpace) -> bool:
    return bool(np.abs(space.curves - SRGB.curves).max() < 1e-3)
