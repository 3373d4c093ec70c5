"""Gaussian-process regression from colours to colours, sampled into a table.

Each output channel is its input channel, plus a curve of that channel, plus a linear combination of all three,
plus a smooth field over RGB. The field decays with distance from the data, so curves and a matrix extrapolate to
unobserved colours.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from colorops.errors import ColoropsError
from colorops.jit import kernel

# Prior standard deviations, and support radii in units of the data's extent.
_OFFSET_SIGMA = 0.3
_GAIN_SIGMA = 1.0
_MATRIX_SIGMA = 0.15
_CURVE_SIGMA, _CURVE_RADIUS = 0.06, 1.6
_FIELD_SIGMA, _FIELD_RADIUS = 0.02, 1.0


@dataclass(frozen=True)
class GaussianProcess:
    """A fitted colour mapping."""

    centroids: np.ndarray
    """(n, 3): the observed colours."""
    coefficients: np.ndarray
    """(3, n): the weight of each in each output channel."""
    covariance: np.ndarray
    """(n, n): that of the green observations. The channels are about equally uncertain, so it is used for all three."""
    noise: np.ndarray
    """(n,): the part of its diagonal that is noise."""
    extent: float

    def compute_variance(self) -> np.ndarray:
        """Return the posterior variance at each centroid, as float32 (n,)."""
        precision = _check_cholesky(*cv2.invert(self.covariance, flags=cv2.DECOMP_CHOLESKY)).diagonal()
        return np.maximum(self.noise - self.noise**2 * precision, 0).astype(np.float32)

    def sample_table(self, size: int) -> np.ndarray:
        """Return the posterior mean on a lattice over the unit cube, as float32 (size, size, size, 3)."""
        steps = np.linspace(0, 1, size)
        axis, centroids = steps / self.extent, self.centroids / self.extent
        table = _FIELD_SIGMA**2 * _evaluate_field(
            axis / _FIELD_RADIUS, centroids.T.copy() / _FIELD_RADIUS, self.coefficients
        )
        shapes = (-1, 1, 1), (1, -1, 1), (1, 1, -1)
        for channel, coefficients in enumerate(self.coefficients):
            slopes = _MATRIX_SIGMA**2 * coefficients @ centroids
            curve = steps + _compute_curve_covariance(axis, centroids[:, channel].copy()) @ coefficients
            table[..., channel] += curve.reshape(shapes[channel])
            table[..., channel] += sum(slope * axis.reshape(shape) for slope, shape in zip(slopes, shapes, strict=True))
        return table.astype(np.float32)


def fit_gaussian_process(
    centroids: np.ndarray, targets: np.ndarray, noise: np.ndarray, extent: float
) -> GaussianProcess:
    """Fit the mapping from `centroids` to `targets`, whose variances are `noise`. All three are (n, 3).

    `extent` is the upper end of the colours' range. Distances are relative to it, so a dark image is fitted as finely
    as a bright one.
    """
    scaled = centroids / extent
    shared = _FIELD_SIGMA**2 * _compute_field_covariance(scaled / _FIELD_RADIUS) + _MATRIX_SIGMA**2 * scaled @ scaled.T
    coefficients = np.empty((3, len(centroids)))
    for channel in (0, 2, 1):
        values = scaled[:, channel].copy()
        covariance = _compute_curve_covariance(values, values)
        covariance += shared
        covariance.flat[:: len(centroids) + 1] += noise[:, channel]
        differences = targets[:, [channel]] - centroids[:, [channel]]
        # SciPy's solver is no faster, and importing it takes as long as the whole fit.
        solution = _check_cholesky(*cv2.solve(covariance, differences.astype(float), flags=cv2.DECOMP_CHOLESKY))
        coefficients[channel] = solution.ravel()
    return GaussianProcess(centroids, coefficients, covariance, noise[:, 1], extent)


def _check_cholesky(status: float, result: np.ndarray) -> np.ndarray:
    """Raise if `status` is 0. OpenCV then returns zeros, which would give the identity look."""
    if not status:
        raise ColoropsError("no look could be fitted: the covariance of the colours is not positive definite")
    return result


@kernel
def _evaluate_wendland(distance: float) -> float:
    """Wendland's twice differentiable covariance, which reaches zero at distance 1 and needs no exponential."""
    complement = max(1.0 - distance, 0.0)
    return (complement * complement) * (complement * complement) * (4.0 * distance + 1.0)


@kernel
def _compute_curve_covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    result = np.empty((len(first), len(second)))
    for i in range(len(first)):
        for j in range(len(second)):
            correlation = _evaluate_wendland(abs(first[i] - second[j]) / _CURVE_RADIUS)
            result[i, j] = _OFFSET_SIGMA**2 + _GAIN_SIGMA**2 * first[i] * second[j] + _CURVE_SIGMA**2 * correlation
    return result


@kernel
def _compute_field_covariance(points: np.ndarray) -> np.ndarray:
    result = np.empty((len(points), len(points)))
    for i in range(len(points)):
        for j in range(len(points)):
            r, g, b = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1], points[i, 2] - points[j, 2]
            result[i, j] = _evaluate_wendland(np.sqrt(r * r + g * g + b * b))
    return result


@kernel
def _evaluate_field(axis: np.ndarray, centroids: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Sum the weighted kernels at `centroids` (3, n) for every node of the lattice `axis` x `axis` x `axis`."""
    size = len(axis)
    result = np.empty((size, size, size, 3))
    for i in range(size):
        for j in range(size):
            for k in range(size):
                red = green = blue = 0.0
                for n in range(centroids.shape[1]):
                    r, g, b = axis[i] - centroids[0, n], axis[j] - centroids[1, n], axis[k] - centroids[2, n]
                    correlation = _evaluate_wendland(np.sqrt(r * r + g * g + b * b))
                    red += correlation * coefficients[0, n]
                    green += correlation * coefficients[1, n]
                    blue += correlation * coefficients[2, n]
                result[i, j, k, 0], result[i, j, k, 1], result[i, j, k, 2] = red, green, blue
    return result
