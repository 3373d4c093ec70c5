"""The initial affine look of the model "auto": RANSAC, then IRLS."""

from collections.abc import Sequence

import numpy as np

from colorops.color.look import Look
from colorops.numerics.irls import compute_geman_mcclure_weights, solve_linear_irls
from colorops.register import Pair
from colorops.transfer.clusters import sample_indices

_HYPOTHESIS_COUNT = 192
_SAMPLE_SIZE = 6
_PIXEL_COUNT = 1200
_IRLS_ITERATION_COUNT = 8
# An affine map approximates a real look to about this distance; under 1 % of random colours are as close.
_INLIER_THRESHOLD = 0.06


def fit_affine_ransac(pairs: Sequence[Pair], weights: Sequence[np.ndarray]) -> Look:
    """Return the affine look with the lowest truncated squared error.

    Pixels are sampled in proportion to `weights`, one map per pair. Weights from texture correlation leave few
    outliers in the sample, even if most pixels are outliers.
    """
    pair_indices = sample_indices(np.array([each.sum() for each in weights]), _PIXEL_COUNT)
    counts = np.bincount(pair_indices, minlength=len(pairs)).tolist()
    samples = [(pair, sample_indices(each, count)) for pair, each, count in zip(pairs, weights, counts, strict=True)]
    colors = np.concatenate([pair.image.reshape(-1, 3)[indices] for pair, indices in samples])
    targets = np.concatenate([pair.reference.reshape(-1, 3)[indices] for pair, indices in samples])
    design, differences = np.column_stack([colors, np.ones(_PIXEL_COUNT)]), targets - colors
    # The ridge keeps the identity along directions that a sample does not span.
    ridge = np.diag([1e-4, 1e-4, 1e-4, 1e-9])

    subsets = np.random.default_rng(0).integers(_PIXEL_COUNT, size=(_HYPOTHESIS_COUNT, _SAMPLE_SIZE))
    transposed = design[subsets].swapaxes(1, 2)
    hypotheses = np.linalg.solve(transposed @ design[subsets] + ridge, transposed @ differences[subsets])
    squared_errors = np.square(hypotheses.swapaxes(1, 2) @ design.T - differences.T).sum(1)
    affine = solve_linear_irls(
        design,
        differences,
        prior_precision=10 * ridge,
        scales=[_INLIER_THRESHOLD] * _IRLS_ITERATION_COUNT,
        weight_function=compute_geman_mcclure_weights,
        initial=hypotheses[np.minimum(squared_errors, _INLIER_THRESHOLD**2).sum(1).argmin()],
    )
    return Look.sample(lambda rgb: rgb + rgb @ affine[:3] + affine[3], 2)
