"""The smooth gain by which a camera corrects vignetting and maps tones locally."""

import cv2
import numpy as np

from colorops.color.apply import apply_look
from colorops.color.vignetting import CameraFrame
from colorops.numerics.irls import compute_tukey_weights
from colorops.numerics.resize import downscale_image, resize_mask
from colorops.register import Pair
from colorops.register.warp import make_pixel_grid
from colorops.transfer import Fit

_MAP_SIZE = 128
"""The width and height of the gain map: too coarse to transfer detail from the JPEG."""
_TONE_KNOT_COUNT = 10
_SURFACE_GRID_SIZE = 7
_MAX_LOG_GAIN = 0.7
"""On gamma-encoded values; a little over two stops of radiance."""


def apply_gain(image: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Multiply a float image by a gain map, as `apply_look` does."""
    return np.minimum(image * cv2.resize(gain, image.shape[1::-1])[..., None], 1)


class GainModel:
    """The log gain is a sum of vignetting terms, the RAW's blurred log brightness, and a regularized smooth surface.

    The first two extrapolate to regions that the JPEG crops or a retouch covers; the surface decays to zero there.
    """

    def __init__(self, pair: Pair) -> None:
        self.image, self.reference = downscale_image(pair.image, _MAP_SIZE), downscale_image(pair.reference, _MAP_SIZE)
        self.valid = resize_mask(pair.valid, self.image.shape)
        self.brightness = np.log(self.image.mean(2) + 0.05)
        self.basis, self.penalty = _build_basis(self.brightness)
        self.coefficients = np.zeros(len(self.penalty))
        self.gain = np.ones(self.valid.shape, np.float32)

    def update(self, fit: Fit) -> tuple[np.ndarray, float]:
        """Refit the gain by IRLS, given a look fitted under the current gain. Return it and the remaining error ratio.

        A tone curve is solved jointly. Otherwise the look would retain the part of the gain that correlates with
        brightness, such as dark corners, and the alternation would converge slowly.
        """
        log_brightness = np.log(apply_gain(self.image, self.gain).mean(2).ravel() + 0.05)
        tones = (log_brightness - log_brightness.min()) / (np.ptp(log_brightness) + 1e-6)
        design = np.hstack([self.basis, _build_hat_basis(tones, _TONE_KNOT_COUNT)])
        penalty = np.r_[self.penalty, np.full(_TONE_KNOT_COUNT, 1e-6)]
        initial = np.r_[self.coefficients, np.zeros(_TONE_KNOT_COUNT)]
        step = np.zeros_like(initial)
        weights = (downscale_image(fit.inliers[0].astype(np.float32), _MAP_SIZE) ** 2 * self.valid).ravel() + 1e-9
        residual, slope = self._compute_residual(fit, design @ step)
        initial_residual = residual
        for _ in range(5):
            sensitivity = np.square(slope).sum(1)
            weighted = design.T * (weights * sensitivity).astype(np.float32)
            prior_precision = penalty * (weights * sensitivity).sum() + 1e-9
            gradient = design.T @ (weights * (slope * residual).sum(1)) - prior_precision * (initial + step)
            step += np.linalg.solve(weighted @ design + np.diag(prior_precision), gradient)
            residual, slope = self._compute_residual(fit, design @ step)
            distances = np.linalg.norm(residual, axis=1)
            scale = 2 * np.average(distances, weights=weights) + 0.002
            weights = self.valid.ravel() * compute_tukey_weights(np.square(distances), 3 * scale) + 1e-9
        self.coefficients = (initial + step)[:-_TONE_KNOT_COUNT]
        log_gain = (self.basis @ self.coefficients).reshape(self.valid.shape)
        log_gain = np.clip(log_gain - np.median(log_gain), -_MAX_LOG_GAIN, _MAX_LOG_GAIN)
        # The minimum gain is 1, so that saturated pixels stay white.
        self.gain = np.exp(log_gain - log_gain.min()).astype(np.float32)
        before, after = (
            np.average(np.linalg.norm(r, axis=1), weights=weights) + 1e-3 for r in (initial_residual, residual)
        )
        return self.gain, float(after / before)

    def _compute_residual(self, fit: Fit, log_gain_step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the residual after `log_gain_step`, and the rendering's derivative by the log gain: both (n, 3)."""
        gain = self.gain * np.exp(np.clip(log_gain_step, -1, 1)).reshape(self.gain.shape)
        rendered, lower, upper = (apply_look(self.image, fit.look, gain=gain * np.exp(h)) for h in (0, -0.05, 0.05))
        return (self.reference - rendered).reshape(-1, 3), (upper - lower).reshape(-1, 3) / 0.1


def _build_basis(brightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the basis (pixels, terms), and the ridge penalty of each term."""
    height, width = brightness.shape
    coordinates = (make_pixel_grid(brightness.shape).reshape(-1, 2) + 0.5) / (width, height)
    frame = CameraFrame(width / height)
    radial = frame.compute_vignetting_basis(coordinates)[:, :2]
    surface = frame.compute_shading_basis(coordinates, _SURFACE_GRID_SIZE, sigma=0.7)
    size = max(height, width)
    local_means = [
        cv2.bilateralFilter(brightness, 0, sigma_color, size * radius, borderType=cv2.BORDER_REFLECT)
        for radius, sigma_color in ((0.03, 0.7), (0.06, 0.35), (0.06, 0.7))
    ] + [cv2.GaussianBlur(brightness, (0, 0), size * radius, borderType=cv2.BORDER_REFLECT) for radius in (0.05, 0.12)]
    local = np.stack([plane.ravel() - plane.mean() for plane in local_means], 1)
    penalty = np.r_[1e-5, 4e-3, np.full(local.shape[1], 1e-4), np.full(surface.shape[1], 5e-3)]
    return np.hstack([radial, local, surface], dtype=np.float32), penalty


def _build_hat_basis(position: np.ndarray, count: int) -> np.ndarray:
    return np.maximum(1 - np.abs(position[:, None] * (count - 1) - np.arange(count)), 0).astype(np.float32)
