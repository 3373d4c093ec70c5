"""The two ends of a full circle, which a viewer shows side by side."""

import cv2
import numpy as np

from colorops.panorama.bands.features import find_usable_pixels, to_log_opponent

_MIN_ROW_COUNT = 32
_MIN_STEP = 0.02
"""In log value. The scene itself may differ by this much between adjacent columns."""


def has_matching_ends(image: np.ndarray, mask: np.ndarray) -> bool:
    """Return whether the detail of the last column predicts that of the first as well as a nearby column's does."""
    rows = mask[:, [0, 2, -3, -1]].all(1)
    if image.shape[1] < 1.9 * len(image) or rows.sum() < _MIN_ROW_COUNT:
        return False
    columns = np.log(image[:, [2, 0, -1, -3]].mean(2)[rows] + 0.02)
    details = columns - cv2.blur(columns, (1, len(columns) // 8))
    left, across, right = np.abs(np.diff(details)).mean(0)
    return bool(across < min(1.2 * max(left, right), 0.7 * np.abs(details[:, 1:3]).mean(0).sum()))


def measure_end_step(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the step from the last column to the first, on the axes of `TO_OPPONENT`; 0 if it is insignificant."""
    ends = image.take([-2, -1, 0, 1], 1)
    rows = find_usable_pixels(ends, mask[:, [-2, -1, 0, 1]]).all(1)
    if rows.sum() < _MIN_ROW_COUNT:
        return np.zeros(3, np.float32)
    before, across, after = np.diff(to_log_opponent(ends)[rows], axis=1).swapaxes(0, 1)
    step = np.median(across, axis=0) - np.median(before + after, axis=0) / 2
    return step * (abs(step[0]) > max(_MIN_STEP, np.median(np.abs(across[:, 0] - step[0]))))
