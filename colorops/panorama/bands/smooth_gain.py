"""The smooth part of the gain: blended seams and vignetting. A network estimates its gradient."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from colorops.inference.sessions import run_head
from colorops.numerics.resize import resize_image, resize_mask
from colorops.panorama.bands.cuts import Cut, render_cuts
from colorops.panorama.bands.features import CELL_WIDTH, ROW_COUNT, build_hints, compute_features, mirror_features

MAX_ASPECT_RATIO = 24
"""A longer panorama is compressed to this for the estimate."""
_MIN_BAND_LOGIT = 2.5
_TRAINED_ASPECT_RATIO = 3
"""The logit is a mean over the columns, so a shorter image needs a higher one."""
_MIN_HINT = 1e-6
"""Within this tail of a given seam's hint, a quarter of the height, the gradient needs no evidence."""
_VERTICAL_WEIGHT = 0.01
_DECAY_COLUMNS = 200
"""The correction fades over about three heights, so that exposure still follows the scene along a panorama."""


def estimate_gradient(
    image: np.ndarray, mask: np.ndarray, seams: np.ndarray, *, is_circle: bool, has_cuts: bool
) -> np.ndarray:
    """Return the (rows, columns, 3) horizontal gradient of the gain. It is 0 if the network finds no bands.

    `image` is float32 RGB, and `seams` are fractions of its width.
    """
    aspect_ratio = min(image.shape[1] / len(image), MAX_ASPECT_RATIO)
    column_count = 2 * round(aspect_ratio * ROW_COUNT / CELL_WIDTH / 2)
    shape, margin = (ROW_COUNT, column_count * CELL_WIDTH), 48 * is_circle
    columns = np.arange(-margin * CELL_WIDTH, shape[1] + margin * CELL_WIDTH) % shape[1]
    hints = build_hints(seams * column_count, column_count)[columns[::CELL_WIDTH] // CELL_WIDTH]
    image, mask = resize_image(image, shape).take(columns, 1), resize_mask(mask, shape).take(columns, 1)
    features = compute_features(image, mask, hints)
    gradient, _, logit = run_head("band-estimator", features=features)
    mirrored_gradient, _, mirrored_logit = run_head("band-estimator", features=mirror_features(features))
    gradient = ((gradient - mirrored_gradient[..., ::-1]) / 2).transpose(1, 2, 0)
    min_logit = _MIN_BAND_LOGIT * max(_TRAINED_ASPECT_RATIO / aspect_ratio, 1) ** 0.5
    if not has_cuts and (logit[0] + mirrored_logit[0]) / 2 < min_logit:
        gradient *= hints[:, None] > _MIN_HINT
    return gradient[:, margin : margin + column_count]


def integrate_gradient(gradient: np.ndarray, cuts: Sequence[Cut], end_step: np.ndarray | None) -> np.ndarray:
    """Return the smooth part of the gain, by a screened Poisson solve.

    It has the horizontal `gradient`. Together with `cuts`, it varies little from top to bottom, stays near 0, and has
    `end_step` from the last column to the first. That is None unless the panorama is a circle.
    """
    shape = gradient.shape[:2]
    cut_gain = render_cuts(cuts, shape)
    constant_cuts = [replace(cut, steps=cut.steps.mean(0, keepdims=True)) for cut in cuts]
    row_variation = cut_gain - render_cuts(constant_cuts, shape)
    # The target of the difference between each column and the next.
    differences = (gradient + np.roll(gradient, -1, 1)) / 2
    differences[:, -1] = 0 if end_step is None else differences[:, -1] + cut_gain[:, -1] + end_step
    divergence = np.roll(differences, 1, 1) - differences
    vertical_differences = np.diff(np.eye(shape[0]), axis=0)
    laplacian = _VERTICAL_WEIGHT * vertical_differences.T @ vertical_differences
    right_hand_side = divergence - np.tensordot(laplacian, row_variation, 1) - cut_gain / _DECAY_COLUMNS**2
    if end_step is None:
        right_hand_side = np.hstack([right_hand_side, right_hand_side[:, ::-1]])
    row_eigenvalues, row_basis = np.linalg.eigh(laplacian)
    column_eigenvalues = 2 - 2 * np.cos(2 * np.pi * np.fft.rfftfreq(right_hand_side.shape[1]))
    spectrum = np.fft.rfft(np.tensordot(row_basis.T, right_hand_side, 1), axis=1)
    spectrum /= (row_eigenvalues[:, None] + column_eigenvalues + _DECAY_COLUMNS**-2)[..., None]
    return np.tensordot(row_basis, np.fft.irfft(spectrum, axis=1)[:, : shape[1]], 1).astype(np.float32)
