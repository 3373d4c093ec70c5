"""Highlight recovery. The value of a clipped channel is only a lower bound on its radiance."""

import cv2
import numpy as np

from colorops.color.perceptual import from_perceptual, to_perceptual
from colorops.color.space import ColorSpace
from colorops.panorama.overlap import CLIP_THRESHOLD
from colorops.pixels import get_max_value, split_rows, to_dtype, to_float, to_rgb

_RECOVERY_START, _RECOVERY_END = 0.93, 0.995
"""Between these values, the weight of the recovery rises from 0 to 1."""
_BIN_COUNT = 32
_OTHER_CHANNELS = ((1, 2), (0, 2), (0, 1))
_SMOOTHING_SIGMA_BINS = 2.0
_PRIOR_WEIGHT = 0.02
"""Shrinks bins with few samples towards no recovery."""


def fit_highlight_tables(
    original: np.ndarray, corrected: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Estimate from the neighboring tiles what clipped channels lack. Without it, a darkened blue sky turns green.

    The first three arrays are (n, 3): the tile's cells before and after correction, and its neighbors' corrected cells.
    Returns (3, bins, bins): the amount to add to each channel where it is clipped, indexed by the other two channels.
    """
    tables = []
    for channel, other_channels in enumerate(_OTHER_CHANNELS):
        clipped_weights = weights * (original[:, channel] > CLIP_THRESHOLD)
        deficits = np.maximum(target[:, channel] - corrected[:, channel], 0)
        deficit_sums, weight_sums = (
            _compute_smoothed_histogram(original[:, other_channels], values)
            for values in (clipped_weights * deficits, clipped_weights)
        )
        tables.append(deficit_sums / (weight_sums + _PRIOR_WEIGHT))
    return np.array(tables, np.float32)


def restore_highlights(image: np.ndarray, result: np.ndarray, highlight_tables: np.ndarray, space: ColorSpace) -> None:
    """Recover, in place in the corrected `result`, the pixels that are clipped in `image`. Both are in `space`."""
    tables = [cv2.resize(table, (256, 256), interpolation=cv2.INTER_LINEAR) for table in highlight_tables]
    threshold = float(from_perceptual(np.full(3, _RECOVERY_START), space).min()) * get_max_value(image.dtype)
    for rows in split_rows(image):
        source, destination = to_rgb(image[rows]), result[rows].reshape(-1, 3)
        indices = np.flatnonzero(cv2.inRange(source, np.full(3, -1.0), np.full(3, threshold)) == 0)
        if len(indices):
            original, corrected = (
                to_perceptual(to_float(strip.reshape(-1, 3).take(indices, 0)), space).T.copy()
                for strip in (source, destination)
            )
            recovered = _recover_channels(original, corrected, tables).T
            destination[indices] = to_dtype(from_perceptual(recovered, space), destination.dtype)


def _compute_smoothed_histogram(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    histogram = np.histogramdd(samples, _BIN_COUNT, [(0, 1)] * 2, weights=weights)[0]
    return cv2.GaussianBlur(histogram, (0, 0), _SMOOTHING_SIGMA_BINS)


def _recover_channels(original: np.ndarray, corrected: np.ndarray, tables: list[np.ndarray]) -> np.ndarray:
    """Raise each clipped channel of (3, n) values at least to the highest corrected channel, which removes the tint.

    Pixels with three clipped channels become white.
    """
    clipping = np.clip((original - _RECOVERY_START) / (_RECOVERY_END - _RECOVERY_START), 0, 1) ** 2
    codes = (original.clip(0, 1) * 255).astype(np.int32)
    deficits = np.array(
        [table.take(256 * codes[i] + codes[j]) for table, (i, j) in zip(tables, _OTHER_CHANNELS, strict=True)]
    )
    weights = np.minimum(1.7 * clipping, 1)
    increments = np.maximum(corrected.max(0) - corrected, deficits * (1 - weights.min(0)))
    corrected = np.minimum(corrected + weights * increments, 1)
    return corrected + clipping.min(0) * (1 - corrected)
