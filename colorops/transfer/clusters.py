"""Colour clustering and weighted sampling of pixels."""

from collections.abc import Sequence

import numpy as np

from colorops.color.opponent import STRETCHED_OPPONENT_AXES
from colorops.register import Pair

_GRID_SIZE = 128


def cluster_colors(pairs: Sequence[Pair], max_count: int) -> tuple[list[np.ndarray], int]:
    """Group the colours of the pairs' images by the finest grid that yields at most `max_count` clusters.

    Returns an int32 (h, w) map of labels for each pair, and the number of clusters. Invalid pixels join cluster 0.
    """
    coordinate_sets = [
        STRETCHED_OPPONENT_AXES @ pair.image.reshape(-1, 3).compress(pair.valid.ravel(), 0).T for pair in pairs
    ]
    origin = np.min([coordinates.min(1, keepdims=True) for coordinates in coordinate_sets], 0)
    extent = max(0.05, *(float((coordinates.max(1, keepdims=True) - origin).max()) for coordinates in coordinate_sets))
    keys = [
        _compute_cell_keys((coordinates - origin) * np.float32((_GRID_SIZE - 1) / extent))
        for coordinates in coordinate_sets
    ]
    # The cell size is searched on the occupied cells of a fine grid, which are far fewer than the pixels.
    occupied = np.zeros(_GRID_SIZE**3, bool)
    for key in keys:
        occupied[key] = True
    cells = np.flatnonzero(occupied)
    cell_coordinates, cell_size = np.array(np.unravel_index(cells, (_GRID_SIZE,) * 3), np.float32), 1.0
    while len(cluster_keys := np.unique(_compute_cell_keys(cell_coordinates / cell_size))) > max_count:
        cell_size *= max(1.04, (len(cluster_keys) / max_count) ** (1 / 3))
    cell_labels = np.empty(_GRID_SIZE**3, np.int32)
    cell_labels[cells] = np.searchsorted(cluster_keys, _compute_cell_keys(cell_coordinates / cell_size))

    label_maps = [np.zeros(pair.valid.shape, np.int32) for pair in pairs]
    for labels, pair, key in zip(label_maps, pairs, keys, strict=True):
        labels[pair.valid] = cell_labels[key]
    return label_maps, len(cluster_keys)


def sample_indices(weights: np.ndarray, count: int) -> np.ndarray:
    """Return `count` flat indices by systematic sampling, in proportion to `weights`."""
    cumulative = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])


def _compute_cell_keys(coordinates: np.ndarray) -> np.ndarray:
    first, second, third = coordinates.astype(np.int32)
    return (first * _GRID_SIZE + second) * _GRID_SIZE + third
