"""Removing film grain, for analysis only: the result keeps the scan's own lightness."""

import cv2
import numpy as np


def remove_grain(lightness: np.ndarray) -> np.ndarray:
    """Smooth a float32 image in proportion to its grain, keeping edges."""
    return cv2.bilateralFilter(lightness, 5, 2.5 * estimate_grain(lightness) + 1e-3, 1.5)


def estimate_grain(lightness: np.ndarray) -> float:
    """Return the standard deviation of the noise (Immerkær 1996), by a low quantile so that texture counts little."""
    curvature = np.array([1, -2, 1], np.float32)
    response = cv2.sepFilter2D(lightness, -1, curvature, curvature) / 6
    return float(np.quantile(abs(response), 0.25)) / 0.3186  # that quantile of a unit normal's magnitude
