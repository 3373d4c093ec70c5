"""The grade of a photograph, and the look that replaces one grade by another."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from colorops.color.look import Look
from colorops.color.space import ColorSpace
from colorops.grading.estimator import CURVE_INPUTS, compute_ramp, evaluate_curve, run_estimator
from colorops.grading.statistics import TO_OPPONENT
from colorops.grading.view import View

TARGET_RAMP = (0.8, 3.5)
"""The log odds over which a target's grade goes from ignored to whole."""
IMAGE_RAMP = (3.8, 6.8)
"""The same for an image's own grade, whose mistaken removal would add an error of its own."""
MIN_SLOPE = 0.1
MAX_SATURATION_GAIN = 1.7
"""Of the removal of an image's own grade. More would mostly amplify its chroma noise."""
_FROM_OPPONENT = np.linalg.inv(TO_OPPONENT)
_PROBES = np.random.default_rng(0).normal(0, 0.09, (256, 3)) + np.linspace(0.1, 0.9, 256)[:, None]


@dataclass(frozen=True, eq=False)
class Grade:
    """A matrix on encoded sRGB that keeps grays, and then an increasing curve for each channel."""

    matrix: np.ndarray
    curves: np.ndarray
    """(3, len(CURVE_INPUTS))."""
    log_odds: float
    """That the photograph is graded at all."""

    @classmethod
    def estimate(cls, pixels: np.ndarray, space: ColorSpace, valid: np.ndarray | None, model: Path) -> Self:
        estimate = run_estimator(View.locate(pixels, space, valid).convert_to_srgb(), model)
        tone = evaluate_curve(estimate.tone, CURVE_INPUTS)
        curves = np.stack([evaluate_curve(knots, tone) for knots in estimate.tint])
        floor = MIN_SLOPE * CURVE_INPUTS
        curves = np.maximum.accumulate(curves - floor, 1) + floor
        return cls(estimate.grade_matrix, curves, estimate.compute_log_odds(is_faded_only=False))

    def scale(self, weight: float) -> Self:
        matrix, curves = np.eye(3) + weight * (self.matrix - np.eye(3)), self.curves - CURVE_INPUTS
        return replace(self, matrix=matrix, curves=CURVE_INPUTS + weight * curves)

    def apply_curves(self, rgb: np.ndarray) -> np.ndarray:
        return np.stack([evaluate_curve(curve, rgb[:, c]) for c, curve in enumerate(self.curves)], 1)

    def invert_curves(self, rgb: np.ndarray) -> np.ndarray:
        """Beyond a curve's range the slope is 1."""
        inverses = (
            np.interp(values, curve, CURVE_INPUTS) + values - values.clip(curve[0], curve[-1])
            for values, curve in zip(rgb.T, self.curves, strict=True)
        )
        return np.stack(list(inverses), 1)

    def compute_displacement(self) -> np.ndarray:
        return np.asarray(self.apply_curves(_PROBES @ self.matrix.T) - _PROBES).ravel()


def build_grade_look(own: Grade, target: Grade) -> Look:
    """Return the sRGB look that removes an image's `own` grade and applies that of the `target`."""
    target_weight = compute_ramp(target.log_odds, TARGET_RAMP)
    # A grade that resembles the target's is removed on the target's own terms, or the image would get it twice.
    first, second = own.compute_displacement(), target.compute_displacement()
    resemblance = compute_ramp(2 * first @ second / (first @ first + second @ second + 1e-9), (0.4, 0.85))
    own_weight = max(compute_ramp(own.log_odds, IMAGE_RAMP), resemblance * compute_ramp(own.log_odds, TARGET_RAMP))
    own, target = own.scale(own_weight), target.scale(target_weight)

    own_chroma, target_chroma = ((TO_OPPONENT[1:] @ each.matrix @ _FROM_OPPONENT[:, 1:]) for each in (own, target))
    left, gains, right = np.linalg.svd(target_chroma @ np.linalg.inv(own_chroma + 1e-4 * np.eye(2)))
    limit = max(MAX_SATURATION_GAIN, np.linalg.norm(target_chroma, 2))
    opponent = np.eye(3)
    opponent[1:, 1:] = left * np.minimum(gains, limit) @ right
    matrix = _FROM_OPPONENT @ opponent @ TO_OPPONENT
    return Look.sample(lambda rgb: target.apply_curves(own.invert_curves(rgb) @ matrix.T))
