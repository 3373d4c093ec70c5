"""Maps for the differences that the camera model leaves in the overlaps, such as colored flare or a thin cloud."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from colorops.panorama.model import TileCorrection
from colorops.panorama.overlap import Overlaps
from colorops.panorama.tile import Tile
from colorops.register.filters import blur_image

_MAP_SIZE = 64
# In map nodes. The wide blur extends the map faintly beyond the overlap, so that its boundary is not visible.
_NARROW_SIGMA, _WIDE_SIGMA, _WIDE_WEIGHT = 0.5, 5.0, 0.08
_PRIOR_WEIGHT = 0.02
_CONTRAST_SCALE = 0.08
"""The contrast within a cell at which half of its residual is attributed to misalignment."""
_MAX_RESIDUAL = 0.13
"""A larger difference in log radiance is a change in the scene, which must not be copied into the other tile."""


def add_residual_maps(
    corrections: Sequence[TileCorrection],
    tiles: Sequence[Tile],
    overlaps: Overlaps,
    inlier_weights: Sequence[np.ndarray],
    anchor: int,
) -> list[TileCorrection]:
    """Return `corrections` with maps that move overlapping tiles to their mean. The anchor's map is zero."""
    sums = np.zeros((len(tiles), _MAP_SIZE, _MAP_SIZE, 4), np.float32)
    for (pair, overlap), weights in zip(overlaps.items(), inlier_weights, strict=True):
        first, second = (
            corrections[index].decode_colors(overlap.colors[side], overlap.coordinates[side])
            for side, index in enumerate(pair)
        )
        residuals = second - first
        if any(tiles[index].is_gray for index in pair):
            residuals[:] = residuals.mean(1, keepdims=True)
        uncertainty = (overlap.contrast / _CONTRAST_SCALE) ** 2 + (np.abs(residuals).max(1) / _MAX_RESIDUAL) ** 4
        residuals *= (np.minimum(3 * weights, 1) * overlap.unclipped.all(1) / (1 + uncertainty))[:, None]
        for index, coordinates, offsets in zip(pair, overlap.coordinates, (residuals, -residuals), strict=True):
            if index != anchor:
                sums[index] += _splat_cells(coordinates, offsets * (2 if anchor in pair else 1))
    return [
        replace(correction, residual_map=_normalize_map(tile_sums))
        for correction, tile_sums in zip(corrections, sums, strict=True)
    ]


def _splat_cells(coordinates: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Distribute (n, 3) `offsets` bilinearly over the map. A fourth channel is the coverage, about 1 in the overlap."""
    grid, cells = np.zeros((_MAP_SIZE, _MAP_SIZE, 4), np.float32), np.column_stack([offsets, np.ones(len(offsets))])
    nodes, fractions = np.divmod(np.clip(coordinates * _MAP_SIZE - 0.5, 0, _MAP_SIZE - 1.001), 1)
    for corner in np.ndindex(2, 2):
        x, y = (nodes + corner).astype(int).T
        np.add.at(grid, (y, x), cells * np.where(corner, fractions, 1 - fractions).prod(1, keepdims=True))
    return grid * (np.count_nonzero(grid[..., 3]) / len(offsets))


def _normalize_map(sums: np.ndarray) -> np.ndarray:
    """Where a tile has k neighbors, its offset to the mean of all is the sum of its offsets divided by k + 1."""
    offsets, neighbor_counts = np.split(
        blur_image(sums, _NARROW_SIGMA) + _WIDE_WEIGHT * blur_image(sums, _WIDE_SIGMA), [3], 2
    )
    return offsets / (neighbor_counts + np.minimum(neighbor_counts, 1) + _PRIOR_WEIGHT)
