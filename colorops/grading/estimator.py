"""Running the look estimator, which `training/look_estimator.py` defines."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from colorops.grading.statistics import PATCH_SIDE, compute_statistics
from colorops.grading.view import View, fill_invalid_pixels
from colorops.inference.polarity import check_polarity
from colorops.inference.sessions import run_head
from colorops.inference.tokens import WIDTH, choose_grid_shape, compute_tokens, stretch_contrast

PATCH_COUNT = 81
CURVE_INPUTS = np.linspace(0, 1, 1024)
"""The inputs at which curves are stored."""


class Estimate(NamedTuple):
    """The network's outputs, as `LookEstimator.estimate` describes them."""

    logits: np.ndarray
    grade_matrix: np.ndarray
    tone: np.ndarray
    tint: np.ndarray
    restoration_curves: np.ndarray
    restoration_matrix: np.ndarray
    levels: np.ndarray

    def compute_log_odds(self, *, is_faded_only: bool) -> float:
        """Return the log odds that the photograph is faded, or has any look at all, rather than untouched."""
        untouched, graded, faded = self.logits
        return float((faded if is_faded_only else np.logaddexp(graded, faded)) - untouched)


def run_estimator(view: View, model: Path, *, rejects_negative: bool = False) -> Estimate:
    """Judge an sRGB view. With `rejects_negative`, raise `NegativeError` for a negative."""
    rows, columns = choose_grid_shape(view.valid.shape, PATCH_COUNT)
    gray = stretch_contrast(view.compute_lab()[..., 0] / 100)
    tokens = compute_tokens(gray, (2 * rows, 2 * columns), model)[..., -WIDTH:]
    if rejects_negative:
        check_polarity(gray, model, tokens)
    size = 2 * PATCH_SIDE * columns, 2 * PATCH_SIDE * rows
    rgb = cv2.resize(fill_invalid_pixels(view.rgb, view.valid), size, interpolation=cv2.INTER_AREA)
    coverage = cv2.resize(view.valid.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA).ravel()
    is_used = coverage >= 0.5 * coverage.max()
    pooled = tokens.reshape(rows, 2, columns, 2, -1).mean((1, 3)).reshape(rows * columns, -1)[is_used]
    # The network reads every other pixel. The mean over all four phases does not depend on which those are.
    phases = rgb.reshape(rows, PATCH_SIDE, 2, columns, PATCH_SIDE, 2, 3).transpose(2, 5, 6, 0, 3, 1, 4)
    statistics = compute_statistics(phases.reshape(4, 3, rows * columns, -1)[:, :, is_used])
    outputs = [
        run_head("look-estimator", tokens=pooled, **{name: values[index] for name, values in statistics.items()})
        for index in range(len(statistics["levels"]))
    ]
    return Estimate._make(np.mean(values, 0) for values in (*zip(*outputs, strict=True), statistics["levels"]))


def evaluate_curve(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate evenly spaced `knots` from 0 to 1 smoothly, and extrapolate linearly."""
    slopes, positions = np.gradient(knots), values * (len(knots) - 1)
    index = np.clip(np.floor(positions).astype(int), 0, len(knots) - 2)
    t = np.clip(positions - index, 0, 1)
    step, first, second = knots[index + 1] - knots[index], slopes[index], slopes[index + 1]
    cubic = knots[index] + t * (first + t * (3 * step - 2 * first - second + t * (first + second - 2 * step)))
    return np.asarray(cubic + (positions - index - t) * step)


def compute_ramp(value: float, bounds: tuple[float, float]) -> float:
    """Rise smoothly from 0 to 1 between `bounds`, so that similar photographs never get very different looks."""
    t = float(np.interp(value, bounds, (0, 1)))
    return t * t * (3 - 2 * t)
