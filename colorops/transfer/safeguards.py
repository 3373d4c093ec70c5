"""Constraints on a look at colours that its fit did not observe."""

from collections.abc import Sequence

import numpy as np

from colorops.color.look import Look, build_lattice
from colorops.color.opponent import LUMA
from colorops.register import Pair

CLIPPING_LEVEL = 0.985
_NEAR_WHITE_LEVEL = 0.94
# The minimum sample from which the reference's white is inferred.
_MIN_PIXEL_COUNT = 12


def enforce_grayscale(look: Look, pairs: Sequence[Pair], inliers: Sequence[np.ndarray]) -> Look:
    """Make the whole look gray if the inliers have chroma in the images and none in the references."""
    input_chroma, output_chroma = 0.0, 0.0
    for pair, mask in zip(pairs, inliers, strict=True):
        before, after = (image[::2, ::2][mask[::2, ::2]] for image in (pair.image, pair.reference))
        input_chroma += float(np.square(before - (before @ LUMA)[:, None]).sum())
        output_chroma += float(np.square(after - (after @ LUMA)[:, None]).sum())
    if output_chroma >= 0.03**2 * input_chroma - 1e-6:
        return look
    return Look(np.repeat((look.table @ LUMA)[..., None], 3, -1))


def enforce_monotone_luma(look: Look, colors: np.ndarray, weights: np.ndarray) -> Look:
    """Make the result's luma rise along every line of the table that runs parallel to the gray axis.

    Each line is corrected outwards from its node nearest to `colors` (n, 3) with high `weights`, so that these
    keep their fitted values.
    """
    size, clipped = len(look.table), np.clip(look.table, 0, 1)
    luma = clipped @ LUMA
    if (luma[1:, 1:, 1:] >= luma[:-1, :-1, :-1] - 1e-6).all():
        return look
    near_red, near_green, near_blue = np.exp(-np.square((np.linspace(0, 1, size)[:, None] - colors.T[:, None]) / 0.2))
    density = (near_red[:, None] * near_green) @ (near_blue * np.sqrt(weights)).T

    # Each column of these indices is one line. Beyond its ends, a line repeats its end nodes.
    offsets = np.mgrid[1 - size : size, 1 - size : size]
    first, last = np.maximum(0, -offsets.min(0)), size - 1 - np.maximum(0, offsets.max(0))
    exists = first <= last
    steps = np.arange(size)[:, None]
    red = np.clip(steps, first[exists], last[exists])
    lines = red, red + offsets[0][exists], red + offsets[1][exists]
    values, distances = luma[lines], steps - density[lines].argmax(0)
    increasing = np.maximum.accumulate(np.where(distances >= 0, values, -np.inf))
    decreasing = np.minimum.accumulate(np.where(distances <= 0, values, np.inf)[::-1])[::-1]
    monotone = np.empty_like(luma)
    monotone[lines] = np.where(distances >= 0, increasing, decreasing)

    # Mixing with white or black reaches the target luma exactly, and within the gamut.
    lighten = np.maximum(monotone - luma, 0) / np.maximum(1 - luma, 1e-6)
    darken = np.maximum(luma - monotone, 0) / np.maximum(luma, 1e-6)
    mixed = clipped + lighten[..., None] * (1 - clipped) - darken[..., None] * clipped
    return Look(np.where((monotone != luma)[..., None], mixed, look.table))


def neutralize_white(look: Look, pairs: Sequence[Pair], inliers: Sequence[np.ndarray]) -> Look:
    """Roll the look off to neutral at white, unless the references show that white is tinted.

    A clipped pixel is only a lower bound on the radiance, so a change of white balance does not apply to it.
    """
    white = np.clip(look.table[-1, -1, -1], 0, 1)
    if np.ptp(white) < 0.004:
        return look
    levels, tinted_count, max_whiteness = [], 0, 0.0
    for pair, mask in zip(pairs, inliers, strict=True):
        whiteness = _compute_channel_minimum(pair.image)
        targets = pair.reference[pair.valid & (whiteness >= CLIPPING_LEVEL)]
        is_bright = _compute_channel_minimum(targets) > white.max() - 0.05
        is_neutral = np.ptp(targets, axis=1) < min(0.02, np.ptp(white) / 2)
        levels.append(targets[is_bright & is_neutral, 1])
        # Use the clipped pixels if there are enough, and otherwise those near white.
        min_whiteness = CLIPPING_LEVEL if len(levels[-1]) >= _MIN_PIXEL_COUNT else _NEAR_WHITE_LEVEL
        near_white = mask & (whiteness >= min_whiteness)
        tinted_count += int((np.ptp(pair.reference[near_white], axis=1) >= np.ptp(white) / 2).sum())
        max_whiteness = max(max_whiteness, float(whiteness.max(where=mask, initial=0)))
    white_levels = np.concatenate(levels)
    if tinted_count >= max(_MIN_PIXEL_COUNT, len(white_levels)):
        return look

    ramp_start = np.clip(max_whiteness, 0.8, _NEAR_WHITE_LEVEL)
    node_whiteness = _compute_channel_minimum(build_lattice(len(look.table)))
    ramp = np.clip((node_whiteness - ramp_start) / (1 - ramp_start), 0, 1)[..., None] ** 2
    level = max(white.max(), np.median(white_levels) if len(white_levels) >= _MIN_PIXEL_COUNT else 0)
    return Look((look.table + ramp * (level - white)).astype(np.float32))


def _compute_channel_minimum(rgb: np.ndarray) -> np.ndarray:
    return np.minimum(np.minimum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
