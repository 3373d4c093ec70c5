"""Smooth fields over the scene. Overlapping tiles agree on such a field, so it changes none of the seams.

A field is a quadratic in each tile, which needs no geometry beyond the overlaps. Its prior is a Gaussian process
whose slope changes over a given number of tiles.
"""

from collections.abc import Sequence

import numpy as np

from colorops.panorama.model import FIELD_TERM_COUNT, compute_field_basis
from colorops.panorama.overlap import Overlaps
from colorops.panorama.tile import Tile

_AGREEMENT_PRECISION = 3e4


class SceneField:
    """The prior of a field that is 0 at the center of the anchor. Its slope has a variance of about 1 per tile."""

    def __init__(self, tiles: Sequence[Tile], overlaps: Overlaps, anchor: int, correlation_length: float) -> None:
        from scipy.sparse import coo_array, diags_array
        from scipy.sparse.linalg import splu

        blocks, indices = [], []
        for pair, overlap in overlaps.items():
            first, second = (compute_field_basis(tiles[i].frame, overlap.coordinates[n]) for n, i in enumerate(pair))
            differences = np.hstack([first, -second])
            blocks.append(_AGREEMENT_PRECISION * overlap.area_fraction * differences.T @ differences / len(differences))
            indices.append((np.array(pair)[:, None] * FIELD_TERM_COUNT + np.arange(FIELD_TERM_COUNT)).ravel())
        rows, columns = np.broadcast_arrays(np.array(indices)[:, :, None], np.array(indices)[:, None])
        penalties = np.tile([0, 1, 1, *[correlation_length**2] * 3], len(tiles)) / (2 * correlation_length)
        penalties[anchor * FIELD_TERM_COUNT] = 1e9
        precision = coo_array((np.ravel(blocks), (rows.ravel(), columns.ravel()))) + diags_array(penalties)
        self._responses = splu(precision.tocsc()).solve(np.kron(np.eye(len(tiles)), np.eye(FIELD_TERM_COUNT, 1)))
        self.covariance = self._responses[::FIELD_TERM_COUNT]
        """(n, n): between the tiles' centers."""

    def compute_coefficients(self, weights: np.ndarray) -> np.ndarray:
        """Return the (n, FIELD_TERM_COUNT) field whose values at the tiles' centers are `covariance @ weights`."""
        return (self._responses @ weights).reshape(-1, FIELD_TERM_COUNT)
