"""Edges below the noise of one segment, found on the mean of all the segments of one or more sides."""

from collections.abc import Sequence

import cv2
import numpy as np

from colorops.split.background import compute_magnitude

_WINDOW_SIZE = 5
"""The number of rows that are averaged on each side of a step."""
_MIN_STEP = 0.1
_MIN_T_STATISTIC = 5
_MAX_FLANK_RATIO = 0.5


def find_faint_edge(strips: Sequence[np.ndarray], first_row: int) -> float | None:
    """Return the position, in rows, of the outermost significant step to the background from `first_row` on, or None.

    `strips` are (rows, segments, 3) deviations from the background. The step must be in at least 70 % of them.
    """
    kernel = np.repeat([1, 0, -1], [_WINDOW_SIZE, 1, _WINDOW_SIZE])[:, None] / _WINDOW_SIZE
    steps = [cv2.filter2D(strip, -1, kernel, borderType=cv2.BORDER_REPLICATE) for strip in strips]
    pooled = np.concatenate(steps, 1)
    means = _compute_interquartile_mean(pooled)
    heights = compute_magnitude(means)
    errors = 1.6 * np.median(compute_magnitude(pooled - means[:, None]), 1) / np.sqrt(pooled.shape[1])
    scores = heights / np.maximum(errors, _MIN_STEP / _MIN_T_STATISTIC)
    deviations = compute_magnitude(_compute_interquartile_mean(np.concatenate(strips, 1)))
    flank_offset = _WINDOW_SIZE + 1
    for row in reversed(range(first_row, len(means) - flank_offset)):
        if scores[row] < _MIN_T_STATISTIC:
            continue
        # The gradient of a shadow or of the lighting continues in the flanks; that of an edge does not.
        is_isolated = heights[[row - flank_offset, row + flank_offset]].max() < _MAX_FLANK_RATIO * heights[row]
        is_peak = heights[row] == heights[row - 2 : row + 3].max()
        projections = np.array([_compute_interquartile_mean(each[row : row + 1])[0] @ means[row] for each in steps])
        is_consistent = (projections > 0.4 * means[row] @ means[row]).mean() >= 0.7
        is_outer = deviations[row + 2 : row + flank_offset].mean() < deviations[row - _WINDOW_SIZE : row - 1].mean()
        if is_isolated and is_peak and is_consistent and is_outer:
            return float(np.average(np.arange(row - 3, row + 4), weights=heights[row - 3 : row + 4] ** 2)) + 0.5
    return None


def _compute_interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Average over the segments. Unlike a median, this resolves fractions of an 8-bit level."""
    trim_count = values.shape[1] // 4
    return np.asarray(np.sort(values, 1)[:, trim_count : values.shape[1] - trim_count].mean(1))
