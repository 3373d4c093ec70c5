"""CIELAB under D65, the white of sRGB, for small images."""

import numpy as np

from colorops.color.space import SRGB, ColorSpace
from colorops.pixels import to_float, to_rgb

KNEE = 6 / 29
_SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def to_relative_xyz(space: ColorSpace) -> np.ndarray:
    """Return the matrix from linear RGB in `space` to D65 XYZ, scaled so that white is (1, 1, 1)."""
    matrix = _SRGB_TO_XYZ @ np.linalg.inv(SRGB.to_xyz) @ space.to_xyz
    return np.asarray(matrix / matrix.sum(1, keepdims=True), np.float32)


def to_lab(image: np.ndarray, space: ColorSpace = SRGB) -> np.ndarray:
    """Return (H, W, 3) float32 L*, a*, b* of an (H, W) or (H, W, 3) image encoded in `space`."""
    if image.ndim == 2 and image.dtype == np.uint8:  # most scans: there are only 256 values to convert
        return to_lab(to_rgb(np.arange(256, dtype=np.uint8)[None]), space)[0].take(image, 0)
    xyz = space.decode(to_float(to_rgb(image))) @ to_relative_xyz(space).T
    x, y, z = np.moveaxis(np.where(xyz > KNEE**3, np.cbrt(xyz), xyz / (3 * KNEE**2) + 4 / 29), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1).astype(np.float32)
