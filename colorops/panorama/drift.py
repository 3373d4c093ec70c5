"""Removal of slow drift. Small biases in the overlaps add up along a row, whereas a camera's settings do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from colorops.numerics.graph import label_components
from colorops.panorama.model import FIELD_TERM_COUNT, TileCorrection
from colorops.panorama.overlap import Overlaps
from colorops.panorama.scene_field import SceneField
from colorops.panorama.tile import Tile

_MIN_TILE_COUNT = 5
_CORRELATION_LENGTH = 10
_AMPLITUDE_RATIOS = np.geomspace(0.003, 3, 13)
"""The candidates for the drift per tile, over the scatter of the tiles' own settings."""
_MIN_LOG_LIKELIHOOD_RATIO = 2.5
_MAX_STOPS_PER_TILE, _MAX_LOG_FACTOR_PER_TILE = 0.07, 0.008
"""The standard deviations of the largest plausible bias: of white balance, and of contrast or saturation."""


def remove_drift(
    corrections: Sequence[TileCorrection], tiles: Sequence[Tile], overlaps: Overlaps, anchor: int
) -> list[TileCorrection]:
    """Return `corrections` without their trends in white balance, contrast and saturation across the panorama."""
    is_color = np.array([not tile.is_gray for tile in tiles])
    if is_color.sum() < _MIN_TILE_COUNT:
        return list(corrections)
    field, pairs = SceneField(tiles, overlaps, anchor, _CORRELATION_LENGTH), np.array(list(overlaps))

    def fit_trend(values: np.ndarray, max_amplitude: float) -> np.ndarray:
        return field.compute_coefficients(_fit_trend_weights(values, is_color, field.covariance, pairs, max_amplitude))

    stops = np.array([each.channel_stops for each in corrections])
    gains = np.zeros((len(tiles), FIELD_TERM_COUNT, 3))
    for channel in 0, 2:
        gains[..., channel] = -np.log(2) * fit_trend(stops[:, channel] - stops[:, 1], _MAX_STOPS_PER_TILE)
    log_contrasts, saturations = (
        fit_trend(np.array(values), _MAX_LOG_FACTOR_PER_TILE)[:, 0]
        for values in ([np.log(each.contrast) for each in corrections], [each.saturation for each in corrections])
    )
    return [
        replace(correction.adjust_rendering(-log_contrast, -saturation), scene_gain=gain)
        for correction, gain, log_contrast, saturation in zip(
            corrections, gains, log_contrasts, saturations, strict=True
        )
    ]


def _fit_trend_weights(
    values: np.ndarray, is_observed: np.ndarray, covariance: np.ndarray, pairs: np.ndarray, max_amplitude: float
) -> np.ndarray:
    """Explain `values` as a field plus independent scatter, by restricted maximum likelihood.

    Returns the weights for `SceneField.compute_coefficients`, which are 0 unless the field is significant.
    """
    # A jump that is far above the others is a change of the camera's setting, so each side gets a mean of its own.
    jumps = np.abs(np.subtract(*values[pairs.T]))
    labels = label_components(len(values), pairs[jumps <= max(5 * np.median(jumps), 2.5 * max_amplitude)].tolist())
    fixed_effects = np.column_stack(
        [labels[:, None] == np.arange(labels.max() + 1), np.eye(len(values))[:, ~is_observed]]
    )
    left_vectors, singular_values, _ = np.linalg.svd(fixed_effects.astype(float))
    contrasts = left_vectors[:, np.count_nonzero(singular_values > 1e-6) :]
    if contrasts.shape[1] < _MIN_TILE_COUNT - 1:
        return np.zeros(len(values))
    eigenvalues, eigenvectors = np.linalg.eigh(contrasts.T @ covariance @ contrasts)
    basis, squared_ratios = contrasts @ eigenvectors, np.r_[0, _AMPLITUDE_RATIOS] ** 2
    components, variances = values @ basis, 1 + squared_ratios[:, None] * eigenvalues
    scatters = (components**2 / variances).mean(1) + 1e-8
    log_likelihoods = -0.5 * (len(components) * np.log(scatters) + np.log(variances).sum(1))
    log_likelihoods -= 0.5 * squared_ratios * scatters / max_amplitude**2 + _MIN_LOG_LIKELIHOOD_RATIO * (
        squared_ratios > 0
    )
    best = log_likelihoods.argmax()
    return basis @ (squared_ratios[best] * components / variances[best])
