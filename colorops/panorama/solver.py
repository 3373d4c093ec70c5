"""The joint fit of all tiles' corrections to all overlaps, by Gauss-Newton steps with IRLS."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from colorops.color.opponent import DIFFERENCE_OPPONENT_AXES
from colorops.color.response import LEVELS, get_level_indices
from colorops.numerics.graph import find_components, solve_node_values
from colorops.numerics.irls import compute_geman_mcclure_weights
from colorops.panorama import model
from colorops.panorama.model import SHARED_COEFFICIENT_COUNT, TILE_COEFFICIENT_COUNT, SpatialBasis, TileCorrection
from colorops.panorama.normal_equations import NormalEquations
from colorops.panorama.overlap import Overlap, Overlaps
from colorops.panorama.tile import Tile

_CHANNEL_INDICES = np.arange(3)
_NOISE_FLOOR = 0.0008
"""The residual of a perfect fit, from rounding, noise and compression, as a fraction of full scale."""
_CONTRAST_SCALE = 0.015
"""The contrast within a cell that doubles its variance, by misalignment and by averaging before a nonlinear curve."""
_EFFECTIVE_SAMPLE_COUNT = 400
"""The errors of adjacent cells are correlated, so an overlap of a whole tile counts as this many samples."""
_PRIOR_SIGMAS = (0.03, 0.1, 0.3, 0.3, 1, 1, 1)
"""Of the curves, mixing and shading, by iteration. They start small, so that outliers are not fitted."""
_PRUNING_ITERATIONS = (4, 5)
_MAX_NOISE_RATIO = 5
"""Before those iterations, an overlap is dropped if its residuals exceed the median overlap's by this factor."""
_CIRCLE_PRECISION = 20.0**-2
"""Of the horizontal lens shading in a full circle, whose misclosure measures it."""
_ANCHOR_PRECISION = 1e12
_OUTLIER_SIGMAS = 4.5
"""A residual of this many standard deviations has a weight of 1/9."""


@dataclass
class _Edge:
    """An edge of the overlap graph, with its IRLS state."""

    pair: tuple[int, int]
    overlap: Overlap
    bases: list[SpatialBasis]
    axis_mask: np.ndarray
    """(3,): 1 for each opponent axis that both tiles have. A gray tile has no chroma axes."""
    inlier_weights: np.ndarray
    """(n,), from 0 to 1."""
    noise: float = 0
    """The robust standard deviation of the inliers' residuals."""


def fit_corrections(
    tiles: Sequence[Tile], overlaps: Overlaps, anchor: int
) -> tuple[list[TileCorrection], list[np.ndarray], Overlaps]:
    """Return each tile's correction, the inlier weights of each overlap's cells, and the overlaps that remain.

    `overlaps` must connect all tiles, and their colors must be in one color space.
    """
    edges = [_create_edge(tiles, pair, overlap) for pair, overlap in overlaps.items()]
    coefficients = np.zeros(TILE_COEFFICIENT_COUNT * len(tiles) + SHARED_COEFFICIENT_COUNT)
    active_edges = edges
    for iteration, prior_sigma in enumerate(_PRIOR_SIGMAS):
        if iteration in _PRUNING_ITERATIONS:
            active_edges = _prune_inconsistent_edges(active_edges, len(tiles))
        corrections = _unpack_corrections(coefficients, tiles)
        pairs = [edge.pair for edge in active_edges]
        equations = NormalEquations(pairs, len(tiles), TILE_COEFFICIENT_COUNT, SHARED_COEFFICIENT_COUNT)
        for edge in active_edges:
            jacobian, residuals = _linearize_edge(edge, [corrections[i] for i in edge.pair], reweight=iteration > 0)
            equations.add_observations(edge.pair, jacobian, -residuals)
        precisions = _build_prior_precisions(len(tiles), anchor, prior_sigma)
        if _forms_circle(active_edges, len(tiles)):
            precisions[-SHARED_COEFFICIENT_COUNT:][model.LENS_SHADING][model.LENS_SHADING_X_TERMS] = _CIRCLE_PRECISION
        coefficients = coefficients + equations.solve(precisions, -coefficients)
    fitted_overlaps = {edge.pair: edge.overlap for edge in active_edges}
    return _unpack_corrections(coefficients, tiles), [edge.inlier_weights for edge in edges], fitted_overlaps


def _create_edge(tiles: Sequence[Tile], pair: tuple[int, int], overlap: Overlap) -> _Edge:
    bases = [model.compute_spatial_basis(tiles[i].frame, overlap.coordinates[side]) for side, i in enumerate(pair)]
    axis_mask = np.array([1, 0, 0] if any(tiles[i].is_gray for i in pair) else [1, 1, 1], np.float32)
    return _Edge(pair, overlap, bases, axis_mask, np.clip(0.3 + overlap.similarity, 0.02, 1))


def _unpack_corrections(coefficients: np.ndarray, tiles: Sequence[Tile]) -> list[TileCorrection]:
    per_tile, shared = np.split(coefficients, [-SHARED_COEFFICIENT_COUNT])
    rows = per_tile.reshape(len(tiles), -1)
    return [TileCorrection(shared, row, tile.frame) for row, tile in zip(rows, tiles, strict=True)]


def _prune_inconsistent_edges(edges: list[_Edge], tile_count: int) -> list[_Edge]:
    """Drop edges with outlying noise, as from a repeated pattern or a cloud's shadow, unless they are bridges."""
    max_noise = _MAX_NOISE_RATIO * np.median([edge.noise for edge in edges])
    for outlier in sorted((edge for edge in edges if edge.noise > max_noise), key=lambda edge: -edge.noise):
        remaining = [edge for edge in edges if edge is not outlier]
        if len(find_components(tile_count, [edge.pair for edge in remaining])) == 1:
            edges = remaining
    return edges


def _forms_circle(edges: list[_Edge], tile_count: int) -> bool:
    """Return whether the horizontal displacements between the tiles add up to a turn, unlike in a row or a grid."""
    pairs = np.array([edge.pair for edge in edges])
    displacements = np.array([np.subtract(*(each.lens_shading[:, 0].mean() for each in edge.bases)) for edge in edges])
    positions = solve_node_values(tile_count, pairs.tolist(), displacements)
    return bool(np.linalg.norm(displacements - np.subtract(*positions[pairs.T])) > 0.5 * np.linalg.norm(displacements))


def _build_prior_precisions(tile_count: int, anchor: int, prior_sigma: float) -> np.ndarray:
    """Return the precision of each coefficient's zero-mean prior. Exposure and vignetting ignore `prior_sigma`."""
    per_tile = np.full((tile_count, TILE_COEFFICIENT_COUNT), prior_sigma**-2.0)
    per_tile[:, model.CHANNELS][:, :: model.CHANNEL_BASIS.shape[1]] = 1
    per_tile[anchor] = _ANCHOR_PRECISION
    shared = np.ones(SHARED_COEFFICIENT_COUNT)
    shared[model.RESPONSE] = prior_sigma**-2.0
    return np.concatenate([per_tile.ravel(), shared])


def _linearize_edge(edge: _Edge, corrections: list[TileCorrection], *, reweight: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted Jacobian and residuals of one overlap.

    This is a Gauss-Helmert adjustment: residuals are in the tiles' own values, and derivatives are taken at the values
    where both tiles would agree. Ordinary least squares would bias results towards dark, flat and gray, more so with
    each step away from the anchor.
    """
    colors, cell_count = edge.overlap.colors, len(edge.inlier_weights)
    log_radiances, slopes = [], []
    for correction, levels, basis in zip(corrections, get_level_indices(colors), edge.bases, strict=True):
        curves, lower = correction.curves, np.minimum(levels, len(LEVELS) - 2)
        unmixed = curves[_CHANNEL_INDICES, levels] + correction.compute_spatial_gain(basis)
        log_radiances.append(correction.apply_mixing(unmixed))
        slopes.append((curves[_CHANNEL_INDICES, lower + 1] - curves[_CHANNEL_INDICES, lower]) / LEVELS[1])
    differences, squared_slopes = log_radiances[0] - log_radiances[1], slopes[0] ** 2 + slopes[1] ** 2
    scale = (edge.overlap.unclipped / np.sqrt(squared_slopes / 2)).astype(np.float32)
    residuals = (differences * scale) @ DIFFERENCE_OPPONENT_AXES.T * edge.axis_mask
    local_differences = _remove_misclosure(edge, differences, scale) if reweight else differences
    local_residuals = (local_differences * scale) @ DIFFERENCE_OPPONENT_AXES.T * edge.axis_mask
    precisions = _update_weights(edge, local_residuals, reweight=reweight)

    adjusted_radiance = log_radiances[0] - differences * slopes[0] ** 2 / squared_slopes
    mixing_basis = model.MIXING_AMPLITUDE * model.compute_chromaticity(adjusted_radiance)
    jacobian = np.zeros((3, cell_count, 2 * TILE_COEFFICIENT_COUNT + SHARED_COEFFICIENT_COUNT), np.float32)
    shared_block = jacobian[..., 2 * TILE_COEFFICIENT_COUNT :]
    for side, sign in enumerate((1, -1)):
        levels = get_level_indices(colors[side] - reweight * sign * differences * slopes[side] / squared_slopes).T
        block = jacobian[..., side * TILE_COEFFICIENT_COUNT : (side + 1) * TILE_COEFFICIENT_COUNT]
        block[..., model.TONE] = sign * model.TONE_BASIS[levels]
        block[..., model.SHADING] = sign * edge.bases[side].shading
        for c in _CHANNEL_INDICES:
            block[c, :, model.CHANNELS].reshape(cell_count, 3, -1)[:, c] = sign * model.CHANNEL_BASIS[levels[c]]
            block[c, :, model.MIXING].reshape(cell_count, 3, -1)[:, c] = sign * mixing_basis
        shared_block[..., model.RESPONSE] += sign * model.RESPONSE_BASIS[levels]
        shared_block[..., model.VIGNETTING] += sign * edge.bases[side].vignetting
        shared_block[..., model.LENS_SHADING] += (
            sign * model.LENS_SHADING_COLORS.T[:, None] * edge.bases[side].lens_shading
        )
    root_precisions = np.sqrt(precisions, dtype=np.float32)
    rows = (root_precisions[..., None] * DIFFERENCE_OPPONENT_AXES * scale[:, None]) @ jacobian.swapaxes(0, 1)
    return rows.reshape(3 * cell_count, -1).astype(np.float64), (root_precisions * residuals).ravel()


def _remove_misclosure(edge: _Edge, differences: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return the (n, 3) `differences` less the gain and the contrast that fit each channel.

    An overlap is weighted by what remains. If its whole residual counted, the weakest overlap of a loop would lose
    weight with each iteration, until it held the misclosure of the entire loop.
    """
    weights = scale**2 * (edge.inlier_weights / (1 + (edge.overlap.contrast / _CONTRAST_SCALE) ** 2))[:, None] + 1e-12
    weights /= weights.sum(0)
    tones = model.TONE_BASIS[get_level_indices(edge.overlap.colors.mean(0)), 0]
    tones, centered = (each - (weights * each).sum(0) for each in (tones, differences))
    return centered - tones * (weights * tones * centered).sum(0) / ((weights * tones**2).sum(0) + 1e-4)


def _update_weights(edge: _Edge, residuals: np.ndarray, *, reweight: bool) -> np.ndarray:
    """Update `edge.noise`, and with `reweight` its inlier weights. Return the (n, 3) precisions of `residuals`."""
    overlap = edge.overlap
    flatness = 1 / np.hypot(1, overlap.contrast / _CONTRAST_SCALE)
    errors = np.abs(residuals) * flatness[:, None]
    weights = edge.inlier_weights * overlap.unclipped.any(1) + 1e-9
    noise = np.hypot(1.48 * np.quantile(errors, 0.5, axis=0, weights=weights, method="inverted_cdf"), _NOISE_FLOOR)
    edge.noise = float(np.linalg.norm(noise))
    if reweight:
        squared_errors = ((errors / noise) ** 2).mean(1) / _OUTLIER_SIGMAS**2
        # Moving objects cover regions, so a cell that fits by chance among outliers is down-weighted too.
        grid = np.zeros(overlap.cell_mask.shape, np.float32)
        grid[overlap.cell_mask] = np.minimum(squared_errors, 2)
        squared_errors = np.maximum(squared_errors, cv2.blur(grid, (3, 3))[overlap.cell_mask])
        texture_weights = np.clip(1 + overlap.similarity, 0.2, 1)
        edge.inlier_weights = compute_geman_mcclure_weights(2 * squared_errors) * texture_weights
    samples_per_cell = _EFFECTIVE_SAMPLE_COUNT * overlap.area_fraction / len(flatness)
    return (samples_per_cell * edge.inlier_weights * flatness**2)[:, None] * edge.axis_mask / noise**2
