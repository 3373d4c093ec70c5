"""Ghost detection: the regions in which a frame's content differs from the anchor's."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from colorops.hdr.comparagram import build_difference_table, compute_sum_indices
from colorops.hdr.filters import compute_channel_max, compute_channel_sum, compute_gradient
from colorops.hdr.frame import Frame
from colorops.hdr.registration import order_from_anchor
from colorops.pixels import to_float
from colorops.register.filters import blur_image

_LOW_THRESHOLD, _HIGH_THRESHOLD = 2.6, 5.0
"""The hysteresis thresholds, in multiples of the expected residual."""
_NOISE_FLOOR = 0.4 / 255
_FALLBACK_WEIGHT = 1e-3
"""Lets a darker frame replace clipped anchor pixels beside a ghost, and its `BorderFill` do so beyond its edge."""
_BRIGHTNESS_BIN_COUNT = 12
_SIGMA = 1.2


@dataclass(frozen=True)
class GhostMap:
    """The comparison of one frame with the anchor. The maps are in the anchor's geometry."""

    weights: np.ndarray
    """float32 (h, w): the merge weight, from 0 in a ghost to 1."""
    moved: np.ndarray
    """bool (h, w)."""
    residual: float
    """The median distance from the fitted curve to the adjacent frame, as a fraction of full scale."""


def detect_ghosts(
    frames: Sequence[Frame], radiance_tables: Sequence[np.ndarray], anchor: int, white_level: float
) -> list[GhostMap]:
    """Compare the registered `frames`, from the anchor outwards, with the anchor and with frames already compared.

    A clipped value is only a lower bound, so within the anchor's highlights the darker frames test each other.
    """
    shape = frames[anchor].pixels.shape[:2]
    ghosts = {anchor: GhostMap(np.ones(shape, np.float32), np.zeros(shape, bool), 0.0)}
    margin = max(1, round(max(shape) / 300))
    for index, neighbor in order_from_anchor(len(frames), anchor):
        scores: np.ndarray = np.zeros(shape, np.float32)
        residuals = {}
        for reference in {anchor, neighbor, neighbor + int(np.sign(anchor - neighbor))}:
            valid = frames[index].mask & frames[reference].mask & (ghosts[reference].weights > 0.5)
            tables = radiance_tables[index], radiance_tables[reference]
            score, residuals[reference] = _compute_ghost_score(
                frames[index], frames[reference], tables, valid, white_level
            )
            scores = np.maximum(scores, score)
        moved, covered = _close_mask(_apply_hysteresis(scores), 3 * margin), frames[index].mask
        # The transition lies entirely outside the ghost, since a long exposure dominates even at a small weight.
        excluded = _dilate_mask(moved | ~covered, margin).astype(np.float32)
        weights = np.clip(1 - 2 * blur_image(excluded, margin), 0, 1) ** 2
        if index < anchor:
            is_fallback = ~_dilate_mask(moved & (scores > _LOW_THRESHOLD), 1)
            weights = np.maximum(weights, np.float32(_FALLBACK_WEIGHT) * is_fallback)
        ghosts[index] = GhostMap(weights, moved, residuals[neighbor])
    return [ghosts[index] for index in range(len(frames))]


def _compute_ghost_score(
    frame: Frame, other: Frame, tables: tuple[np.ndarray, np.ndarray], valid: np.ndarray, white_level: float
) -> tuple[np.ndarray, float]:
    """Return each pixel's residual divided by the one expected at its brightness, and the median residual."""
    first, second = to_float(frame.pixels), to_float(other.pixels)
    levels = np.linspace(0, 1, len(tables[0]))
    radiances = np.sort(np.concatenate([table[::4] for table in tables]), 0)
    values = [np.stack([np.interp(radiances[:, c], table[:, c], levels) for c in range(3)], 1) for table in tables]
    errors = second - first - build_difference_table(*values).take(compute_sum_indices(first, second))
    residuals = compute_channel_sum(np.abs(blur_image(errors * valid[..., None], _SIGMA))) / 3
    channel_max = compute_channel_max(np.maximum(first, second))
    clipped = channel_max > white_level - 0.03

    brightness = blur_image(compute_channel_sum(first + second), _SIGMA)
    bins = (brightness * np.float32(_BRIGHTNESS_BIN_COUNT / 6)).astype(np.int32)
    sampled = (valid & ~clipped)[::3, ::3]
    bin_residuals, median_residual = _estimate_bin_residuals(residuals[::3, ::3][sampled], bins[::3, ::3][sampled])
    expected = bin_residuals.take(bins)
    # Edges never register exactly, and cameras change the saturation of a color as it approaches white.
    gradient = blur_image(compute_gradient(first) + compute_gradient(second), _SIGMA) / 2
    darker = np.minimum(first, second)
    chroma = 3 * compute_channel_max(darker) - compute_channel_sum(darker)
    chroma_tolerance = 0.004 + 0.05 * np.clip(5 * (channel_max - white_level) + 1, 0, 1)
    expected += 0.04 * gradient + blur_image(np.float32(0.003) * clipped + chroma_tolerance * chroma, _SIGMA)
    return residuals / expected * valid, median_residual


def _estimate_bin_residuals(residuals: np.ndarray, bins: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the expected residual of each brightness bin, and the overall median."""
    median = float(np.median(residuals)) if residuals.size else 0.0
    bin_medians = [
        np.median(residuals[bins == index]) if (bins == index).sum() > 50 else median
        for index in range(_BRIGHTNESS_BIN_COUNT + 1)
    ]
    # A moving object can fill a whole bin, so each bin is limited by the overall median.
    return np.hypot(np.minimum(bin_medians, 2 * median), _NOISE_FLOOR).astype(np.float32), median


def _apply_hysteresis(scores: np.ndarray) -> np.ndarray:
    """Keep the regions above `_LOW_THRESHOLD` that have more than two pixels above `_HIGH_THRESHOLD`."""
    label_count, labels = cv2.connectedComponents((scores > _LOW_THRESHOLD).view(np.uint8))
    indices = np.asarray(labels, np.int32)
    return (np.bincount(indices[scores > _HIGH_THRESHOLD], minlength=label_count) > 2).take(indices)


def _close_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    """Fill the holes where parts of a moving object match the background by chance."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, _create_disk(radius)) > 0


def _dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _create_disk(radius)) > 0


def _create_disk(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
