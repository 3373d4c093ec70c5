"""The mapping between the values of two exposures, measured without the pixels that moved.

A pair of values is described by its sum and its difference. For any increasing mapping, the difference is a function of
the sum with a slope of at most 1, also where a frame clips, and a residual treats the noise of both frames equally.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from colorops.hdr.filters import compute_channel_max, compute_channel_sum, compute_gradient
from colorops.hdr.frame import RANKS, Frame
from colorops.pixels import to_float
from colorops.register.filters import blur_image

_LEVEL_COUNT = 1021
_SUMS = np.linspace(0, 2, _LEVEL_COUNT)
_BIN_COUNT = 64
_ITERATION_COUNT = 5
_CLIP_MARGIN = 0.015


@dataclass(frozen=True)
class Comparagram:
    """Points on the per-channel curves between two registered frames (Mann 2000)."""

    first: int
    second: int
    """The indices of the frames in their bracket."""
    values: np.ndarray
    """(2, n): the mean values of each bin, in the first frame and in the second."""
    channels: np.ndarray
    """int (n,)."""
    counts: np.ndarray
    """(n,): the weighted pixel count of each bin."""
    inlier_mask: np.ndarray
    """bool (h, w): the pixels that lie on the curves."""


def compute_comparagram(frames: list[Frame], first: int, second: int, white_level: float) -> Comparagram:
    """Measure the curves between two of the small, registered `frames`. Values from `white_level` up are clipped."""
    image, other = to_float(frames[first].pixels), to_float(frames[second].pixels)
    valid, kernel = frames[first].mask & frames[second].mask, np.ones((3, 3), np.uint8)
    # Downscaling and chroma subsampling mix clipped values into their neighbors.
    local_max = cv2.dilate(np.maximum(image, other), kernel)
    unclipped = local_max < white_level - _CLIP_MARGIN
    informative = valid & (compute_channel_sum(unclipped * np.minimum(image, other)) > 0.01)
    # An edge pixel is a mixture of two values, which does not lie on a nonlinear curve.
    gradient = np.minimum(compute_gradient(image), compute_gradient(other))
    sum_indices, differences, inliers = compute_sum_indices(image, other), other - image, valid
    for _ in range(_ITERATION_COUNT if informative.any() else 0):
        table = build_difference_table(_compute_quantiles(image, inliers), _compute_quantiles(other, inliers))
        errors = compute_channel_sum(np.abs(differences - table.take(sum_indices)))
        residuals = blur_image(errors, 1.0) / (1 + 12 * gradient)
        threshold = 2.5 * np.quantile(residuals[informative][::3], 0.4) + 0.004
        inliers = valid & (cv2.dilate(residuals, kernel) < threshold)

    # Where one channel clips, camera processing and JPEG disturb the other two.
    clip_weights = np.where(compute_channel_max(local_max) < white_level - _CLIP_MARGIN, 1, 0.01)
    weights = ((inliers * clip_weights / (1 + (25 * gradient) ** 2))[..., None] * unclipped).ravel()
    bins = (sum_indices // 3 * _BIN_COUNT // _LEVEL_COUNT * 3 + sum_indices % 3).ravel()
    counts, *totals = (np.bincount(bins, weights * np.ravel(values), 3 * _BIN_COUNT) for values in (1, image, other))
    # Black is excluded by bin, because excluding single black pixels would bias the means upwards.
    kept = np.flatnonzero((counts > 0.5) & (np.minimum(*totals) > 0.002 * counts))
    return Comparagram(first, second, np.array(totals)[:, kept] / counts[kept], kept % 3, counts[kept], inliers)


def build_difference_table(values: np.ndarray, other_values: np.ndarray) -> np.ndarray:
    """From corresponding, increasing (k, 3) values, tabulate the expected difference by sum and channel."""
    columns = [np.interp(_SUMS, a + b, b - a) for a, b in zip(values.T, other_values.T, strict=True)]
    return np.stack(columns, 1).astype(np.float32)


def compute_sum_indices(image: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For two float images, return each sample's flat index into the result of `build_difference_table`."""
    rows = ((image + other) * np.float32((_LEVEL_COUNT - 1) / 2) + np.float32(0.5)).astype(np.int32)
    return cv2.add(rows * 3, (0, 1, 2, 0))


def _compute_quantiles(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    half_bin = 0.5 / (_LEVEL_COUNT - 1)
    columns = []
    for channel in range(3):
        histogram = cv2.calcHist([image], [channel], mask.view(np.uint8), [_LEVEL_COUNT], [-half_bin, 1 + half_bin])
        cumulative = np.cumsum(histogram.ravel(), dtype=float)
        columns.append(np.searchsorted(cumulative, np.clip(RANKS * cumulative[-1], 0.5, None)) / (_LEVEL_COUNT - 1))
    return np.minimum(np.stack(columns, 1), 1)
