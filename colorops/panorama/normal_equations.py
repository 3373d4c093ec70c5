"""Block-sparse normal equations: each tile is coupled to its neighbors, and all tiles to a few shared unknowns."""

from collections.abc import Sequence

import numpy as np

_MAX_BANDED_BLOCK_COUNT = 100_000
"""The tile count times the bandwidth. The limit needs about 2 GB."""
_MIN_ITERATIVE_BANDWIDTH = 40
_MAX_ITERATION_COUNT = 600
_TOLERANCE = 1e-6


class NormalEquations:
    """Vectors hold `block_size` unknowns for each of `tile_count` tiles, followed by `shared_count` unknowns."""

    def __init__(self, pairs: Sequence[tuple[int, int]], tile_count: int, block_size: int, shared_count: int) -> None:
        self.pairs = np.array(pairs, np.int32)
        self.pair_indices = {(int(i), int(j)): index for index, (i, j) in enumerate(pairs)}
        self.diagonal = np.zeros((tile_count, block_size, block_size))
        self.couplings = np.zeros((len(pairs), block_size, block_size))
        # The last column of each is the right-hand side.
        self.border = np.zeros((tile_count, block_size, shared_count + 1))
        self.corner = np.zeros((shared_count, shared_count + 1))

    def add_observations(self, pair: tuple[int, int], jacobian: np.ndarray, targets: np.ndarray) -> None:
        """Add `jacobian @ x = targets`, where x holds the unknowns of both tiles of `pair`, then the shared ones."""
        size, gram = self.diagonal.shape[1], jacobian.T @ jacobian
        dense_columns = np.column_stack([gram[:, 2 * size :], jacobian.T @ targets])
        for index, rows in zip(pair, (slice(size), slice(size, 2 * size)), strict=True):
            self.diagonal[index] += gram[rows, rows]
            self.border[index] += dense_columns[rows]
        self.couplings[self.pair_indices[pair]] += gram[:size, size : 2 * size]
        self.corner += dense_columns[2 * size :]

    def solve(self, prior_precisions: np.ndarray, prior_means: np.ndarray) -> np.ndarray:
        """Return the least-squares solution under independent Gaussian priors. This overwrites the equations.

        A row or a grid has a narrow band, and would need many iterations. Tiles that all overlap are the opposite.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        (tile_count, size, _), prior_targets = self.diagonal.shape, prior_precisions * prior_means
        split = tile_count * size
        self.diagonal[:, np.arange(size), np.arange(size)] += prior_precisions[:split].reshape(tile_count, size)
        self.border[..., -1] += prior_targets[:split].reshape(tile_count, size)
        self.corner += np.column_stack([np.diag(prior_precisions[split:]), prior_targets[split:]])
        adjacency = coo_array((np.ones(len(self.pairs)), tuple(self.pairs.T)), (tile_count, tile_count))
        ranks = np.argsort(reverse_cuthill_mckee(adjacency.tocsr()))
        bandwidth = int(np.ptp(ranks[self.pairs], axis=1).max()) + 1
        is_dense = bandwidth > max(_MIN_ITERATIVE_BANDWIDTH, tile_count / 5)
        if is_dense or tile_count * bandwidth > _MAX_BANDED_BLOCK_COUNT:
            return self._solve_iteratively()
        return self._solve_banded(ranks, bandwidth)

    def _solve_banded(self, ranks: np.ndarray, bandwidth: int) -> np.ndarray:
        """Solve by a banded Cholesky factorization, with the tiles in the order of `ranks`, and a Schur complement."""
        from scipy.linalg import solveh_banded

        tile_count, size, _ = self.diagonal.shape
        band, indices = (
            np.zeros((bandwidth * size, tile_count * size), order="F"),
            ranks[:, None] * size + np.arange(size),
        )
        blocks = zip([*enumerate(range(tile_count)), *self.pairs], [*self.diagonal, *self.couplings], strict=True)
        for (i, j), block in blocks:
            band[np.abs(indices[i, :, None] - indices[j]), np.minimum(indices[i, :, None], indices[j])] = block
        border = self.border[np.argsort(ranks)].reshape(tile_count * size, -1)
        solved = solveh_banded(band, border, overwrite_ab=True, lower=True, check_finite=False)
        schur_complement = self.corner - border[:, :-1].T @ solved
        shared = np.linalg.solve(schur_complement[:, :-1], schur_complement[:, -1])
        return np.concatenate([(solved[:, -1] - solved[:, :-1] @ shared)[indices.ravel()], shared])

    def _solve_iteratively(self) -> np.ndarray:
        """Solve by conjugate gradients, on equations that are scaled to have identity blocks on their diagonal."""
        from scipy.sparse.linalg import LinearOperator, cg

        (first, second), split = self.pairs.T, self.border[..., 0].size
        scales, shared_scale = (
            np.linalg.inv(np.linalg.cholesky(each)) for each in (self.diagonal, self.corner[:, :-1])
        )
        couplings = scales[first] @ self.couplings @ scales[second].mT
        border = (scales @ self.border).reshape(split, -1)
        border, targets = border[:, :-1] @ shared_scale.T, np.r_[border[:, -1], shared_scale @ self.corner[:, -1]]

        def multiply(vector: np.ndarray) -> np.ndarray:
            per_tile, shared = vector[:split].reshape(len(scales), -1), vector[split:]
            product = per_tile.copy()
            np.add.at(product, first, np.matvec(couplings, per_tile[second]))
            np.add.at(product, second, np.vecmat(per_tile[first], couplings))
            return np.r_[product.ravel() + border @ shared, vector[:split] @ border + shared]

        operator = LinearOperator((len(targets), len(targets)), multiply, dtype=float)
        solution = cg(operator, targets, rtol=_TOLERANCE, maxiter=_MAX_ITERATION_COUNT)[0]
        return np.r_[
            np.vecmat(solution[:split].reshape(len(scales), -1), scales).ravel(), solution[split:] @ shared_scale
        ]
