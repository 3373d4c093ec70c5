"""Lookup tables and per-pixel measures. They use OpenCV, since NumPy is slow to reduce over three channels."""

import cv2
import numpy as np

from colorops.register.filters import to_gray


def resample_table(table: np.ndarray, size: int) -> np.ndarray:
    """Interpolate a (k, 3) table over evenly spaced values to float32 (size, 3)."""
    levels, knots = np.linspace(0, 1, size), np.linspace(0, 1, len(table))
    return np.stack([np.interp(levels, knots, column) for column in table.T], 1).astype(np.float32)


def apply_table(pixels: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Map each channel of uint8 or uint16 `pixels` through a (k, 3) table over evenly spaced values."""
    size = np.iinfo(pixels.dtype).max + 1
    return cv2.LUT(pixels, (table if len(table) == size else resample_table(table, size))[:, None])


def compute_gradient(image: np.ndarray) -> np.ndarray:
    """Return the float32 (h, w) morphological gradient of the luma: its range within each 3x3 neighborhood."""
    return cv2.morphologyEx(to_gray(image), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def compute_channel_max(image: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)


def compute_channel_sum(image: np.ndarray) -> np.ndarray:
    return cv2.transform(image, np.ones((1, 3)))
