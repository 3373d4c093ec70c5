"""The guided filter (He, Sun and Tang 2010)."""

from collections.abc import Callable

import numpy as np


def fit_guided_filter(
    guide: np.ndarray,
    target: np.ndarray,
    smooth: Callable[[np.ndarray], np.ndarray],
    epsilon: float,
    slope_range: tuple[float, float] = (-np.inf, np.inf),
    smooth_coefficients: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the local slope and offset with which `slope * guide + offset` approximates `target`.

    `smooth` averages over the filter's window, and `smooth_coefficients` (by default `smooth`) averages the two maps.
    They can be upsampled for a larger guide.
    """
    guide_mean, target_mean = smooth(guide), smooth(target)
    variance = np.maximum(smooth(guide * guide) - guide_mean**2, 0)
    slope = np.clip((smooth(guide * target) - guide_mean * target_mean) / (variance + epsilon), *slope_range)
    smooth_coefficients = smooth_coefficients or smooth
    return smooth_coefficients(slope), smooth_coefficients(target_mean - slope * guide_mean)
