"""EXIF orientation: from stored pixels to upright ones, and back."""

import cv2
import numpy as np

_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}


def apply_orientation(stored: np.ndarray, orientation: int) -> np.ndarray:
    """Return the pixels as a viewer displays them."""
    pixels = cv2.transpose(stored) if orientation in (5, 6, 7, 8) else stored
    return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels


def to_stored_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of `apply_orientation`."""
    return apply_orientation(pixels, {6: 8, 8: 6}.get(orientation, orientation))
