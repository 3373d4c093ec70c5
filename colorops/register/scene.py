"""The test of whether two registered images show the same scene.

Matching blocks are not sufficient: a caption, logo, watermark, date stamp or lettered border matches between any two
photographs that carry it. Such an overlay covers a minority of the image, and its blocks are strokes on a background
that is either flat or different in the two images.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from colorops.numerics.irls import compute_geman_mcclure_weights, solve_linear_irls
from colorops.pixels import to_float, to_rgb
from colorops.register.agreement import BLOCK_SIZE, SEARCH_RADIUS, measure_agreement
from colorops.register.filters import blur_image, to_gray

_MIN_MATCHED_COUNT = 4
# Limits of a block's median luma residual under the tone mapping of all matched blocks.
_STRICT_RESIDUAL, _LOOSE_RESIDUAL = 0.015, 0.03
# An unmatched block with a higher mean residual shows different content.
_CONFLICT_RESIDUAL = 0.03
# Vignetting and local tone mapping exceed the strict limit in a true pair, so those blocks keep some weight.
_INCONSISTENT_WEIGHT = 0.25
# The fraction is of the textured blocks plus this offset, which raises the limit for small overlaps.
_MIN_PHOTOGRAPHIC_FRACTION, _BLOCK_COUNT_OFFSET = 0.015, 150
_PERIPHERAL_FACTOR = 2
# An overlap that is narrower, relative to the image's length, may consist of nothing but two borders.
_MIN_OVERLAP_WIDTH = 0.12

_MIN_BACKGROUND_CORRELATION = 0.5
_FLAT_CONTRAST, _MAX_FLAT_FRACTION, _FLAT_SEARCH_RADIUS = 0.05, 0.05, 8
_MIN_ENVELOPE_DEVIATION = 0.06

_INTERIOR_MARGIN, _INTERIOR_GRID_SIZE, _MIN_INTERIOR_CELL_COUNT = 0.15, 3, 5
_MIN_CONSISTENT_FRACTION, _MIN_SCATTERED_FRACTION = 0.75, 0.02


def is_same_scene(image: np.ndarray, other: np.ndarray, valid: np.ndarray) -> bool:
    """Return True if two registered images, a few hundred pixels long, show one scene where `valid` is True.

    The matched blocks must be the majority, or include enough photographic ones, or be scattered over the interior.
    """
    agreement = measure_agreement(image, other, valid)
    matched, textured_count = agreement.matched, int(agreement.textured.sum())
    if matched.sum() < _MIN_MATCHED_COUNT:
        return False
    image, other = _normalize_exposure(image, valid), _normalize_exposure(other, valid)
    residual_map = _compute_tone_residuals(image, other, matched) * valid
    residuals = np.median(_extract_blocks(residual_map, matched), axis=1)
    # In a night scene only the lights match. The rest has the texture of noise, but does not conflict.
    conflict_count = (_extract_blocks(residual_map, ~matched).mean(1) > _CONFLICT_RESIDUAL).sum()
    min_majority = min(agreement.textured_in_either.sum() / 2, _MIN_MATCHED_COUNT + 2 * conflict_count)
    if (residuals < _LOOSE_RESIDUAL).sum() >= min_majority and _is_wide(valid):
        return True

    lumas = np.stack([to_gray(image), to_gray(other)])
    is_consistent, has_flat_background = residuals < _STRICT_RESIDUAL, _has_flat_background(lumas, matched)
    is_photographic = ~has_flat_background & _has_correlated_background(lumas, matched)
    cell_count = _count_interior_cells(np.argwhere(matched)[is_consistent | is_photographic], matched.shape)
    score = np.where(is_consistent, 1, _INCONSISTENT_WEIGHT)[is_photographic].sum()
    min_score = _MIN_PHOTOGRAPHIC_FRACTION * (textured_count + _BLOCK_COUNT_OFFSET)
    # Outlined text, as in a date stamp, can pass as photographic. It lies near an edge.
    if score >= min_score * (1 if cell_count > 1 else _PERIPHERAL_FACTOR):
        return True

    # Scattered occluders cut most blocks, which then fail `_has_correlated_background`.
    return bool(
        cell_count >= _MIN_INTERIOR_CELL_COUNT
        and is_consistent.mean() >= _MIN_CONSISTENT_FRACTION
        and (is_consistent & ~has_flat_background).sum() >= _MIN_SCATTERED_FRACTION * textured_count
    )


def _normalize_exposure(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return float32 RGB with the highlights at 1, so that the residual limits also hold for dark images."""
    return to_rgb(to_float(image)) / max(float(np.quantile(to_gray(image)[valid], 0.999)), 0.02)


def _extract_blocks(plane: np.ndarray, selected: np.ndarray, margin: int = 0) -> np.ndarray:
    """Return (blocks, pixels): the values of `plane` in the `selected` blocks, each enlarged by `margin` pixels."""
    windows = sliding_window_view(np.pad(plane, margin, mode="reflect"), (BLOCK_SIZE + 2 * margin,) * 2)
    blocks = windows[SEARCH_RADIUS::BLOCK_SIZE, SEARCH_RADIUS::BLOCK_SIZE][np.nonzero(selected)]
    return blocks.reshape(len(blocks), (BLOCK_SIZE + 2 * margin) ** 2)


def _compute_tone_residuals(image: np.ndarray, other: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Predict the luma of `other` from `image` by a robust fit to the matched blocks; return the absolute errors."""
    colors, targets = blur_image(image, 1), blur_image(to_gray(other), 1)
    luma = to_gray(colors)
    terms = np.stack([np.ones_like(luma), *cv2.split(colors), luma**2, luma**3])
    *columns, block_targets = (_extract_blocks(plane, matched)[:, ::5].ravel() for plane in (*terms, targets))
    coefficients = solve_linear_irls(
        np.column_stack(columns).astype(float),
        block_targets,
        prior_precision=1e-4 * np.eye(len(terms)),
        scales=(10, 0.1, 0.05, 0.03, 0.02, 0.02),
        weight_function=compute_geman_mcclure_weights,
    )
    return np.abs(np.tensordot(coefficients.astype(np.float32), terms, 1) - targets)


def _has_flat_background(lumas: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Test each matched block for a background that is flat in both images, relative to the block's contrast.

    Around large strokes, some pixels have no gradient. Small text leaves none, but its upper or lower envelope is flat.
    """
    contrasts = [np.ptp(_extract_blocks(luma, matched), axis=1, keepdims=True) + 1e-4 for luma in lumas]

    def apply_morphology(operation: int, size: int, margin: int = 0) -> np.ndarray:
        filtered = (cv2.morphologyEx(luma, operation, np.ones((size, size), np.uint8)) for luma in lumas)
        return np.stack([_extract_blocks(plane, matched, margin) for plane in filtered]) / contrasts

    flat_fraction = (apply_morphology(cv2.MORPH_GRADIENT, 3, _FLAT_SEARCH_RADIUS) < _FLAT_CONTRAST).all(0).mean(1)
    upper, lower = (apply_morphology(operation, 7).std(2).max(0) for operation in (cv2.MORPH_DILATE, cv2.MORPH_ERODE))
    return (flat_fraction >= _MAX_FLAT_FRACTION) | (np.minimum(upper, lower) < _MIN_ENVELOPE_DEVIATION)


def _has_correlated_background(lumas: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Test each matched block for correlation within both its darkest and its brightest 40 % of pixels.

    Under a stroke, one of the two sets is the photograph behind it.
    """
    blocks = np.stack([_extract_blocks(luma, matched) for luma in lumas])
    ordered = np.take_along_axis(blocks, np.argsort(blocks[:1], axis=2), axis=2)
    pixel_count = round(0.4 * BLOCK_SIZE**2)
    subsets = np.stack([ordered[..., :pixel_count], ordered[..., -pixel_count:]], axis=1)
    first, second = subsets - subsets.mean(-1, keepdims=True)
    correlation = (first * second).mean(-1) / np.sqrt((first.var(-1) + 1e-6) * (second.var(-1) + 1e-6))
    return correlation.min(0) > _MIN_BACKGROUND_CORRELATION


def _is_wide(valid: np.ndarray) -> bool:
    radius = cv2.distanceTransform(np.pad(valid, 1).astype(np.uint8), cv2.DIST_C, 3).max()
    return bool(2 * radius >= _MIN_OVERLAP_WIDTH * max(valid.shape))


def _count_interior_cells(block_indices: np.ndarray, grid_shape: tuple[int, ...]) -> int:
    """Divide the image inside `_INTERIOR_MARGIN` into a grid, and count the cells that contain one of the blocks."""
    rows, columns = ((block_indices + 0.5) / grid_shape).T
    bounds = [(_INTERIOR_MARGIN, 1 - _INTERIOR_MARGIN)] * 2
    return int(np.count_nonzero(np.histogram2d(rows, columns, _INTERIOR_GRID_SIZE, bounds)[0]))
