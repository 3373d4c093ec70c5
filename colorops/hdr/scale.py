"""The common factor of a response and its stops: the exponential ambiguity (Grossberg and Nayar 2003)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from colorops.color.response import CameraResponse
from colorops.hdr.comparagram import Comparagram

_LEVELS = np.array([10, 20, 40, 60, 80, 104, 128, 150, 170, 200, 230, 245]) / 255
# The stops between those levels for a typical camera, and the standard deviations of their logarithms: the statistics
# of the 30 camera curves that darktable ships as base curves.
_CAMERA_STEPS = np.array([1.05, 1.21, 0.73, 0.51, 0.51, 0.47, 0.43, 0.39, 0.58, 0.68, 0.45])
_CAMERA_SIGMAS = np.array([0.17, 0.14, 0.12, 0.10, 0.08, 0.07, 0.11, 0.11, 0.10, 0.09, 0.18])
# The highlight roll-off varies independently of contrast: RAW converters and older cameras clip much sooner.
_SHOULDER_SIGMAS = 0.22 * np.clip((_LEVELS[1:] - 0.4) / 0.5, 0, None)
_GAMMA_STEPS = 2.2 * np.diff(np.log2(_LEVELS))
_NOISE_MODEL_SIGMA = 0.07
"""The typical relative error of the noise estimate, from noise reduction and compression. Its tails are heavy."""


@dataclass(frozen=True)
class ScaleEstimate:
    factor: float
    log_sigma: float
    """The standard deviation of the logarithm of `factor`."""


def estimate_blind_scale(
    response: CameraResponse,
    space_response: CameraResponse,
    comparagrams: Sequence[Comparagram],
    noise_estimate: ScaleEstimate | None,
) -> float:
    """Return the posterior mean of the factor on `response`, under a prior over curves and given `noise_estimate`.

    `space_response` is the transfer curve of the frames' color space.
    """
    levels = response.black_level + _LEVELS * (response.white_level - response.black_level)
    log_steps = np.log(np.diff(response.decode_stops(levels)))
    counts = sum(
        np.histogram(values, levels, weights=each.counts)[0] for each in comparagrams for values in each.values
    )
    # JPEG and the black level make the deep shadows uncertain, and clipping the highest levels.
    variances = 0.01**2 + 0.1**2 * (_LEVELS[:-1] < 0.05) + 0.1**2 * (_LEVELS[1:] > 0.93) + 1 / (counts + 1.0)
    correlation = 0.65 ** np.abs(np.subtract.outer(*[np.arange(len(log_steps))] * 2))
    camera_covariance = np.outer(_CAMERA_SIGMAS, _CAMERA_SIGMAS) * correlation
    camera_covariance += np.outer(_SHOULDER_SIGMAS, _SHOULDER_SIGMAS)

    camera_steps, space_steps = np.log(_CAMERA_STEPS), np.log(np.diff(space_response.decode_stops(_LEVELS)))
    # The mean, probability and relative spread of each class of curves.
    mixture = (
        (camera_steps, 0.8, 1.0),
        (0.3 * camera_steps + 0.7 * space_steps, 0.05, 1.0),  # film, or a flat picture style
        (space_steps, 0.12, 0.1),  # no tone curve
        (np.log(_GAMMA_STEPS), 0.03, 0.1),
    )
    log_factors = np.linspace(-1.5, 1.5, 601)
    density = np.zeros_like(log_factors)
    for mean, probability, spread in mixture:
        covariance = spread**2 * camera_covariance + np.diag(variances)
        errors = log_steps + log_factors[:, None] - mean
        squared_distances = (errors @ np.linalg.inv(covariance) * errors).sum(1)
        likelihood = _compute_student_kernel(squared_distances, len(log_steps)) / np.sqrt(np.linalg.det(covariance))
        density += probability * likelihood
    if noise_estimate:
        variance = noise_estimate.log_sigma**2 + _NOISE_MODEL_SIGMA**2
        density *= _compute_student_kernel((log_factors - np.log(noise_estimate.factor)) ** 2 / variance, 1)
    return float(np.exp(np.average(log_factors, weights=density)))


def estimate_scale_from_exif(ev: np.ndarray, nominal_ev: np.ndarray, max_factor: float) -> float | None:
    """Return the factor that matches `ev` to `nominal_ev`, or None if none from 1 / `max_factor` to `max_factor` does.

    Shutter times are nominal and lamps flicker, so each step may differ by about a third of a stop.
    """
    measured, nominal = ev - ev.mean(), nominal_ev - nominal_ev.mean()
    factor = float(np.clip((measured @ nominal + 1e-3) / (measured @ measured + 1e-3), 1 / max_factor, max_factor))
    errors = factor * measured - nominal
    steps_agree = (np.abs(np.diff(errors)) < 0.3 + 0.1 * np.abs(np.diff(nominal))).all()
    is_in_range = 1 / max_factor < factor < max_factor or np.ptp(errors) < 0.3
    return factor if is_in_range and steps_agree else None


def _compute_student_kernel(squared_distances: np.ndarray, dimension_count: int) -> np.ndarray:
    """Return the unnormalized density of Student's t with 4 degrees of freedom, whose tails admit unusual cameras."""
    return (1 + squared_distances / 4) ** (-(4 + dimension_count) / 2)
