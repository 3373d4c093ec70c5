"""The model "auto": a smooth 3D look, fitted to all pixels by iteratively reweighted least squares (IRLS)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from colorops.color.look import Look
from colorops.register import Pair
from colorops.transfer.clusters import cluster_colors
from colorops.transfer.fit import Fit
from colorops.transfer.inliers import COLOR, ERROR, PRECISION, WEIGHT, InlierModel
from colorops.transfer.ransac import fit_affine_ransac
from colorops.transfer.regression import fit_gaussian_process
from colorops.transfer.safeguards import enforce_grayscale, enforce_monotone_luma, neutralize_white


class _Iteration(NamedTuple):
    max_cluster_count: int
    table_size: int
    look_error: float
    """The assumed standard deviation of the previous look's error."""


_ITERATIONS = (
    _Iteration(150, 17, 0.05),
    _Iteration(150, 17, 0.02),
    _Iteration(150, 17, 0.01),
    _Iteration(150, 17, 0.006),
    _Iteration(500, 17, 0.004),
    _Iteration(500, 33, 0.003),
)
# JPEG blocks and resampling correlate the errors of neighbouring pixels.
_PIXELS_PER_MEASUREMENT = 16
# A cluster's pixels lie in several regions, so its mean retains only this fraction of the regional variance.
_REGIONAL_VARIANCE_FRACTION = 0.2


def fit_auto(pairs: Sequence[Pair]) -> Fit:
    """Alternate between weighting the pixels by their residuals and refitting the look, with a decreasing tolerance."""
    models = [InlierModel(pair) for pair in pairs]
    look = fit_affine_ransac(pairs, [model.probability for model in models])
    extent = max(0.1, *(float(np.quantile(pair.image[pair.valid][::7], 0.999)) for pair in pairs))
    clusterings = {count: cluster_colors(pairs, count) for count in {each.max_cluster_count for each in _ITERATIONS}}
    look_variances = [np.zeros((1, 1), np.float32)] * len(pairs)

    for index, (max_cluster_count, table_size, look_error) in enumerate(_ITERATIONS):
        label_maps, cluster_count = clusterings[max_cluster_count]
        sums = np.sum(
            [
                model.update_weights(look, look_error**2 + 2 * variance, labels, cluster_count, is_initial=index == 0)
                for model, variance, labels in zip(models, look_variances, label_maps, strict=True)
            ],
            axis=0,
        )
        # Each cluster's mean residual corrects the look at its centroid. The mean target would bias a curved look.
        centroids = sums[:, COLOR] / sums[:, WEIGHT]
        targets = look(centroids, clip=False) + sums[:, ERROR] / sums[:, PRECISION]
        regional_variance = _REGIONAL_VARIANCE_FRACTION * float(np.median([each.regional_variance for each in models]))
        noise = np.minimum(_PIXELS_PER_MEASUREMENT / sums[:, PRECISION], 1) + regional_variance + (look_error / 8) ** 2
        process = fit_gaussian_process(centroids, targets, noise, extent)
        # A dark image spans few nodes, so it gets twice as many.
        look = Look(process.sample_table(table_size if extent > 0.55 else 2 * table_size - 1))
        if index < len(_ITERATIONS) - 1:
            cluster_variances = process.compute_variance()
            look_variances = [cluster_variances[labels] for labels in label_maps]

    inliers = [model.probability > 0.5 for model in models]
    look = enforce_monotone_luma(enforce_grayscale(look, pairs, inliers), centroids, sums[:, WEIGHT].ravel())
    return Fit.measure(neutralize_white(look, pairs, inliers), pairs, inliers)
