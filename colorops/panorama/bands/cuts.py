"""Hard cuts: paths from the top to the bottom of a panorama, across which every row has the same step in log value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from colorops.numerics.irls import compute_cauchy_weights
from colorops.panorama.bands.features import find_usable_pixels, to_log_opponent

_STEP_SIZES = np.geomspace(0.016, 0.78, 11)
_MAX_UNHINTED_STEP = 0.37
"""In log value, about 1.2 stops. A larger step is more likely an edge of the scene."""
_MIN_PATH_SCORE = 0.08
"""Per row. A cut through a clear sky scores nearly 1."""
_HINT_LOG_ODDS = 1.5
_MIN_TOTAL_LOG_ODDS = 2.5
"""Of all cuts together. One doubtful cut is more likely the edge of a wall."""
_HINT_RADIUS = 0.15
_MIN_SEPARATION = 0.03
"""Both are fractions of the height."""
_MARGIN = 3


@dataclass(frozen=True)
class Cut:
    positions: np.ndarray
    """(n,): the fraction of the width at which it crosses each of n evenly spaced rows."""
    steps: np.ndarray
    """(m, 3): the right side minus the left, on the axes of `TO_OPPONENT`, in m evenly spaced rows."""


def find_cuts(image: np.ndarray, mask: np.ndarray, seams: np.ndarray) -> list[Cut]:
    """Find the cuts in a float32 RGB `image`. Near `seams`, fractions of the width, less evidence is needed."""
    from colorops.panorama.bands.kernels import score_paths, trace_path

    height, width = mask.shape
    log_image = to_log_opponent(image)
    steps, variances = _measure_steps(cv2.extractChannel(log_image, 0), find_usable_pixels(image, mask))
    moves, rows = np.empty((height, width), np.int8), np.arange(height)
    candidates = []
    sizes = _STEP_SIZES if len(seams) else _STEP_SIZES[_STEP_SIZES < _MAX_UNHINTED_STEP]
    for size in (*sizes, *-sizes):
        scores = score_paths(steps, variances, size, moves)
        is_peak = scores >= cv2.dilate(scores[None], np.ones((1, height // 8 + 1), np.uint8))[0]
        for column in np.flatnonzero(is_peak & (scores > _MIN_PATH_SCORE * height)):
            path = trace_path(moves, column)
            cut = Cut((path + 0.5) / width, _estimate_steps(log_image, variances, path, size))
            is_opaque = mask[rows, path]
            log_odds = _compute_log_odds(cut, steps[rows, path], variances[rows, path], is_opaque)
            is_hinted = any(np.abs(seams - np.median(cut.positions)) * width < _HINT_RADIUS * height)
            if is_hinted or abs(size) < _MAX_UNHINTED_STEP:
                candidates.append((log_odds + _HINT_LOG_ODDS * is_hinted, is_hinted, cut))
    cuts: list[Cut] = []
    hinted_cuts, evidence = [], 0.0
    for log_odds, is_hinted, cut in sorted(candidates, key=lambda candidate: -candidate[0]):
        distances = (np.abs(cut.positions - other.positions) * width / height for other in cuts)
        if log_odds > 0 and not any(np.mean(each < _MIN_SEPARATION) > 0.1 for each in distances):
            cuts.append(cut)
            hinted_cuts += [cut] * is_hinted
            evidence += log_odds - _HINT_LOG_ODDS * is_hinted
    return cuts if evidence > _MIN_TOTAL_LOG_ODDS else hinted_cuts


def _compute_log_odds(cut: Cut, steps: np.ndarray, variances: np.ndarray, is_opaque: np.ndarray) -> float:
    """Tell a cut from a chain of the scene's own edges, which the search finds in any sharp texture.

    The coefficients are a logistic regression on candidates in 700 photographs, each with one simulated cut.
    """
    expected = resample_rows(cut.steps[:, 0], len(steps))
    absent = variances + steps**2
    present = variances + np.maximum((steps - expected) ** 2 - (0.1 * expected) ** 2, 0)
    scores, row_count = (absent - present) / (absent + present), max(is_opaque.sum(), len(steps) / 2)
    support_in_flat_areas = (scores / (1 + variances / 1e-3)).sum() / row_count
    refutation = -np.minimum(scores, 0).sum() / row_count
    variation, chroma = expected.std() / (abs(expected.mean()) + 1e-3), np.abs(cut.steps[:, 1:]).mean()
    return float(0.4 + 12 * support_in_flat_areas - 79 * refutation - 15.5 * variation - 15.5 * chroma)


def refine_cut(cut: Cut, shape: tuple[int, int], read_pixels: Callable[[np.ndarray], np.ndarray]) -> Cut:
    """Locate a cut in an image of `shape` to a fraction of a pixel; otherwise its correction would leave a line.

    `read_pixels` returns the float32 RGB values at (height, n) column indices.
    """
    from colorops.panorama.bands.kernels import score_paths, trace_path

    (height, width), rows = shape, np.arange(shape[0])
    radius = 2 * _MARGIN + 2 * round(height / len(cut.positions))
    centers = resample_rows(cut.positions, height) * width
    columns = (centers.astype(int)[:, None] + np.arange(-radius, radius + 1)).clip(0, width - 1)
    strip = read_pixels(columns)
    luma = cv2.extractChannel(to_log_opponent(strip), 0)
    steps, variances = _measure_steps(luma, find_usable_pixels(strip, np.ones(luma.shape, bool)))
    moves, size = np.empty(luma.shape, np.int8), float(cut.steps[:, 0].mean())
    path = trace_path(moves, int(score_paths(steps, variances, size, moves).argmax())).clip(1, 2 * radius - 1)
    left, center, right = (luma[rows, path + offset] for offset in (-1, 0, 1))
    coverage = np.clip(0.5 + (center - (left + right) / 2) / (size + 1e-9), 0, 1)
    return Cut((columns[rows, path] + 1 - coverage) / width, cut.steps)


def render_cuts(cuts: Sequence[Cut], shape: Sequence[int]) -> np.ndarray:
    """Return the float32 (h, w, 3) log gain of `cuts` alone."""
    increments, rows = np.zeros((shape[0], shape[1] + 2, 3), np.float32), np.arange(shape[0])
    for cut in cuts:
        columns, fractions = np.divmod(resample_rows(cut.positions, shape[0]) * shape[1], 1)
        steps = resample_rows(cut.steps, shape[0])
        increments[rows, columns.astype(int)] += (1 - fractions[:, None]) * steps
        increments[rows, columns.astype(int) + 1] += fractions[:, None] * steps
    return increments[:, :-2].cumsum(1)


def resample_rows(values: np.ndarray, row_count: int) -> np.ndarray:
    """Interpolate (n,) or (n, k) `values` linearly to `row_count` rows."""
    matrix = values.reshape(len(values), -1)
    return cv2.resize(matrix, (matrix.shape[1], row_count)).reshape(row_count, *values.shape[1:])


def _measure_steps(luma: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the step across each pixel, less the slope beside it, and the variance that texture and noise give it."""
    differences = cv2.copyMakeBorder(luma[:, 2:] - luma[:, :-2], 0, 0, _MARGIN, _MARGIN, cv2.BORDER_REPLICATE)
    left, center, right = differences[:, :-4], differences[:, 2:-2], differences[:, 4:]
    variances = cv2.blur(left * left + right * right, (1, 5)) + 5e-5 + 3e-5 * np.exp(-2 * luma)
    kernel = np.ones((1, 2 * _MARGIN + 1), np.uint8)
    is_usable = cv2.erode(usable.view(np.uint8), kernel, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return center - (left + right) / 2, np.where(is_usable, variances, np.float32(1e3))


def _estimate_steps(log_image: np.ndarray, variances: np.ndarray, path: np.ndarray, size: float) -> np.ndarray:
    """Return the steps along `path`, by IRLS. Vignetting and tone curves make them vary slowly with the row."""
    rows = np.arange(len(path))

    def get_differences(distance: int) -> np.ndarray:
        right, left = ((path + offset).clip(0, log_image.shape[1] - 1) for offset in (distance, -distance))
        return log_image[rows, right] - log_image[rows, left]

    # Luma is extrapolated to the cut from both sides. JPEG blurs chroma, so that is read further away.
    near, far = get_differences(1) + get_differences(2), get_differences(3) + get_differences(4)
    samples = np.column_stack([(0.8 * near - 0.3 * far)[:, 0], far[:, 1:] / 2])
    row_variances = variances[rows, path] + 2e-4
    distances = np.linspace(0, 1, 16)[:, None] - np.linspace(0, 1, len(path))
    kernels = np.exp(-0.5 * (distances / 0.12) ** 2) + 0.1
    steps = np.tile([size, 0, 0], (len(kernels), 1))
    for scale in 3, 2, 1.5, 1.5:
        squared_errors = np.square(samples - resample_rows(steps, len(path))) @ (1, 0.3, 0.3) / row_variances
        weights = kernels * compute_cauchy_weights(squared_errors, scale) / row_variances
        steps = weights @ samples / weights.sum(1, keepdims=True)
    return steps
