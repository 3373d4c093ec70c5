import numpy as np
import pytest

from colorops.panorama import normal_equations
from colorops.panorama.normal_equations import NormalEquations


@pytest.mark.parametrize("max_banded_block_count", [1000, 0], ids=["banded", "iterative"])
def test_the_solution_equals_dense_least_squares(monkeypatch, max_banded_block_count):
    monkeypatch.setattr(normal_equations, "_MAX_BANDED_BLOCK_COUNT", max_banded_block_count)
    rng, tile_count, block_size, shared_count = np.random.default_rng(0), 7, 3, 2
    pairs, size = (
        [(0, 5), (2, 5), (2, 6), (1, 6), (1, 3), (3, 4), (0, 4), (0, 2)],
        tile_count * block_size + shared_count,
    )
    precisions, prior_means = rng.uniform(0.5, 2, size), rng.normal(size=size)
    equations = NormalEquations(pairs, tile_count, block_size, shared_count)
    rows, values = [np.diag(precisions**0.5)], [precisions**0.5 * prior_means]
    for i, j in pairs:
        jacobian = rng.normal(size=(10, 2 * block_size + shared_count))
        rows.append(np.zeros((10, size)))
        rows[-1][
            :,
            np.r_[
                i * block_size : (i + 1) * block_size, j * block_size : (j + 1) * block_size, size - shared_count : size
            ],
        ] = jacobian
        values.append(rng.normal(size=10))
        equations.add_observations((i, j), jacobian, values[-1])
    assert np.allclose(
        equations.solve(precisions, prior_means), np.linalg.lstsq(np.vstack(rows), np.hstack(values))[0], atol=1e-5
    )
