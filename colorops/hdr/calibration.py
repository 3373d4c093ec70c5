"""Radiometric calibration: the joint fit of the camera response and the frames' stops."""

from collections.abc import Sequence

import numpy as np

from colorops.color.response import CameraResponse
from colorops.hdr.comparagram import Comparagram
from colorops.numerics.irls import solve_nonlinear_irls

RESPONSE_VALUES = (1 - np.cos(np.linspace(0, np.pi, 257)[1:])) / 2
"""The pixel values at which a response is sampled. They are densest near the ends, where its curvature is highest."""

_KNOTS = np.array([0, 4, 10, 20, 34, 52, 74, 100, 128, 156, 182, 204, 222, 236, 246, 255]) / 255
_MIDPOINTS = (RESPONSE_VALUES[1:] + RESPONSE_VALUES[:-1]) / 2
_SLOPE_BASIS = np.stack([np.interp(_MIDPOINTS, _KNOTS, unit) for unit in np.eye(len(_KNOTS))], 1)
_SECOND_DIFFERENCES = np.diff(np.eye(len(_KNOTS)), 2, axis=0)
_STEP_SIGMA_STOPS, _BLACK_LEVEL_SIGMA, _LOG_SLOPE_SIGMA = 3.0, 0.005, 0.5
_CURVATURE_SIGMA = 0.03
"""Of the log slope's second difference. Equal exposure steps leave a ripple of their own period undetermined."""
# The error of a shared curve, which no averaging reduces, and the noise of one pixel.
_MODEL_ERROR, _PIXEL_ERROR = 0.7 / 255, 4 / 255
_IRLS_SCALES = (30.0, 10.0, 5.0, 3.0, 2.0, 2.0, 1.5, 1.5, 1.5, 1.5)


def fit_response(
    comparagrams: Sequence[Comparagram], initial: CameraResponse, initial_ev: np.ndarray, *, fit_curve: bool = True
) -> tuple[CameraResponse, np.ndarray]:
    """Fit the stops of all frames, and with `fit_curve` a smooth deviation from the response `initial`.

    `initial` has one sample for each of `RESPONSE_VALUES`. A response and its stops fit equally well under any common
    factor, which only the priors around `initial` and `initial_ev` constrain.
    """
    knot_count, increments, steps = len(_KNOTS), np.diff(initial.stops), np.diff(initial_ev)
    value_sums = [comparagram.values.sum(0) for comparagram in comparagrams]
    differences = np.concatenate([comparagram.values[1] - comparagram.values[0] for comparagram in comparagrams])
    counts = np.concatenate([comparagram.counts for comparagram in comparagrams])
    sigmas = np.hypot(_MODEL_ERROR, _PIXEL_ERROR / np.sqrt(counts))

    def unpack_parameters(parameters: np.ndarray) -> tuple[CameraResponse, np.ndarray]:
        """The parameters are the changes of the exposure steps, of the black level, and of the log slopes."""
        ev = np.cumsum(np.r_[initial_ev[0], steps + parameters[: len(steps)]])
        if not fit_curve:
            return initial, ev
        stops = np.cumsum(np.r_[0, increments * np.exp(_SLOPE_BASIS @ parameters[-knot_count:])])
        return CameraResponse(initial.values + parameters[len(steps)] * (1 - RESPONSE_VALUES), stops - stops[-1]), ev

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        response, ev = unpack_parameters(parameters)
        predicted = [
            _predict_differences(response, ev[comparagram.second] - ev[comparagram.first], sums)
            for comparagram, sums in zip(comparagrams, value_sums, strict=True)
        ]
        return (differences - np.concatenate(predicted)) / sigmas

    curve_sigmas = [_BLACK_LEVEL_SIGMA] + [_LOG_SLOPE_SIGMA] * knot_count if fit_curve else []
    precision = np.diag(np.array([_STEP_SIGMA_STOPS] * len(steps) + curve_sigmas) ** -2.0)
    if fit_curve:
        precision[-knot_count:, -knot_count:] += _SECOND_DIFFERENCES.T @ _SECOND_DIFFERENCES / _CURVATURE_SIGMA**2
    return unpack_parameters(solve_nonlinear_irls(compute_residuals, prior_precision=precision, scales=_IRLS_SCALES))


def _predict_differences(response: CameraResponse, stops: float, value_sums: np.ndarray) -> np.ndarray:
    """Return the differences between the values of two exposures that are `stops` apart, at the given sums."""
    other_values = response.encode_stops(response.stops + stops)
    return np.interp(value_sums, response.values + other_values, other_values - response.values)
