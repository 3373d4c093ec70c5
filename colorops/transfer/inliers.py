"""The weighting step of the IRLS fit: each pixel's inlier probability and noise variance under a look."""

import cv2
import numpy as np

from colorops.color.apply import apply_look
from colorops.color.look import Look
from colorops.jit import kernel
from colorops.numerics.irls import compute_cauchy_weights
from colorops.numerics.resize import resize_image
from colorops.pixels import to_rgb
from colorops.register import Pair
from colorops.register.agreement import compute_local_correlation
from colorops.register.filters import blur_image, to_gray
from colorops.transfer.clusters import sample_indices

# The columns of the sums that `InlierModel.update_weights` returns.
WEIGHT, COLOR, PRECISION, ERROR = slice(0, 1), slice(1, 4), slice(4, 7), slice(7, 10)

_MIN_NOISE_VARIANCE = 0.001**2
# Inlier residuals follow Student's t distribution; outliers are uniform over a quarter of the colour cube.
_DEGREES_OF_FREEDOM = 5.0
_OUTLIER_DENSITY = 4.0


class InlierModel:
    """The inlier probabilities and weights of one pair."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.correlation = compute_local_correlation(pair.image, pair.reference)
        self.contrast = _compute_mean_square(
            cv2.morphologyEx(pair.image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        )
        # Before any look is known, texture correlation is the only evidence for an inlier.
        prior = np.square(2 * np.maximum(self.correlation - 0.5, 0))
        self.probability = (prior.astype(np.float32) + 0.002) * pair.valid
        """float32 (h, w): the probability that each pixel is an inlier."""
        self.weight = self.probability
        """float32 (h, w): probability divided by noise variance."""
        self.regional_variance = 0.0
        """The variance of the error that whole regions share, as from vignetting. More pixels do not average it out."""

    def update_weights(
        self, look: Look, look_variance: np.ndarray, labels: np.ndarray, cluster_count: int, *, is_initial: bool
    ) -> np.ndarray:
        """Reweight every pixel by its residual under `look`, and return (cluster_count, 10) weighted sums per cluster.

        `look_variance` and `labels` are per pixel. If `is_initial`, probabilities can only decrease.
        """
        image, targets = self.pair.image, self.pair.reference
        predicted = apply_look(image, look)
        if not is_initial:
            predicted = self._match_sharpness(predicted)
        residuals = targets - predicted
        errors = _compute_mean_square(residuals)
        noise = self._estimate_noise(errors)
        prior = self.probability if is_initial else self.pair.valid
        self.probability = self._compute_probability(errors, noise + look_variance) * prior
        self.weight = self.probability / noise
        self.regional_variance = self._estimate_regional_variance(residuals)
        rows = (array.reshape(-1, 3) for array in (image, targets, predicted))
        return _sum_clusters(labels.ravel(), cluster_count, self.weight.ravel(), *rows)

    def _match_sharpness(self, predicted: np.ndarray) -> np.ndarray:
        """Blur or sharpen the prediction's luma and chroma as the reference's are.

        JPEG halves the resolution of chroma, and warps and cameras change that of luma. Unless the prediction is
        filtered likewise, the fit attributes the blur to lower contrast and saturation.
        """
        details = np.stack([predicted - blur_image(predicted, sigma) for sigma in (0.5, 1.0)])
        residuals = self.pair.reference - predicted
        luma = np.stack([to_gray(detail) for detail in details])
        chroma = details - np.stack([to_rgb(detail) for detail in luma])
        luma_correction = to_rgb(_project_onto_basis(to_gray(residuals), luma, self.weight))
        chroma_correction = _project_onto_basis(residuals, chroma, to_rgb(self.weight))
        return np.clip(predicted + (luma_correction + chroma_correction), 0, 1)

    def _estimate_noise(self, errors: np.ndarray) -> np.ndarray:
        """Return each pixel's inlier variance: a constant, plus a fraction of its contrast for misregistration."""
        indices = sample_indices(self.probability, 2000)
        contrast, errors = self.contrast.ravel()[indices], errors.ravel()[indices]
        order = np.argsort(contrast, kind="stable")
        smooth, textured = order[:800], order[-500:]
        # The mean of three squared normal errors is 1.3 times their median.
        base = max(1.3 * float(np.median(errors[smooth])), _MIN_NOISE_VARIANCE)
        excess = max(1.3 * float(np.median(errors[textured])) - base, 0.1 * base)
        return base + excess / max(float(np.median(contrast[textured])), 1e-3) * self.contrast

    def _compute_probability(self, errors: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Outliers are spatially coherent, so a pixel's log odds are averaged with its neighbours'."""
        ratio = errors / variance
        tail = 1.5 * _DEGREES_OF_FREEDOM * np.log1p(2 * ratio / _DEGREES_OF_FREEDOM)
        log_odds = -1.5 * np.log(variance * (2 * np.pi * _OUTLIER_DENSITY)) - tail
        log_odds = 2 * blur_image(np.clip(log_odds, -6, 2) * self.pair.valid, 2.5) + 2.5 * (self.correlation - 0.3)
        return compute_cauchy_weights(np.square(ratio), 9) / (1 + np.exp(-log_odds))

    def _estimate_regional_variance(self, residuals: np.ndarray) -> float:
        grid_shape = [max(1, length // 16) for length in self.probability.shape]
        inlier_fraction = resize_image(self.probability, grid_shape)
        means = resize_image(residuals * self.probability[..., None], grid_shape) / (inlier_fraction[..., None] + 0.05)
        return float(np.median(_compute_mean_square(means).ravel()[sample_indices(inlier_fraction, 200)]))


def _project_onto_basis(values: np.ndarray, basis: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weighted least-squares approximation of `values` by a linear combination of `basis`."""
    rows = basis.reshape(len(basis), -1)
    weighted = rows * weight.ravel()
    normal = np.array([[np.dot(first, second) for first in weighted] for second in rows], float)
    normal += (1e-3 + 1e-5 * normal.trace()) * np.eye(len(rows))
    return (np.linalg.solve(normal, weighted @ values.ravel()).astype(np.float32) @ rows).reshape(values.shape)


def _compute_mean_square(rgb: np.ndarray) -> np.ndarray:
    return cv2.transform(rgb * rgb, np.full((1, 3), 1 / 3, np.float32))


@kernel
def _sum_clusters(
    labels: np.ndarray,
    cluster_count: int,
    weights: np.ndarray,
    colors: np.ndarray,
    targets: np.ndarray,
    predicted: np.ndarray,
) -> np.ndarray:
    sums = np.zeros((cluster_count, 10))
    for i in range(len(labels)):
        # The tiny weight gives a cluster without inliers a centroid, at which the look's variance is evaluated.
        label, weight = labels[i], weights[i] + 1e-9
        sums[label, 0] += weight
        for c in range(3):
            sums[label, 1 + c] += weight * colors[i, c]
            # A clipped value is only a bound, which a clipped prediction already satisfies.
            if (targets[i, c] > 0.99 and predicted[i, c] >= 1) or (targets[i, c] < 0.005 and predicted[i, c] <= 0):
                sums[label, 4 + c] += 0.002 * weight
            else:
                sums[label, 4 + c] += weight
                sums[label, 7 + c] += weight * (targets[i, c] - predicted[i, c])
    return sums
