"""Per-frame, per-channel tables from pixel values to radiance."""

from collections.abc import Sequence

import numpy as np

from colorops.color.response import CameraResponse
from colorops.hdr.comparagram import Comparagram
from colorops.hdr.registration import order_from_anchor
from colorops.numerics.irls import solve_linear_irls

_LEVELS = np.linspace(0, 1, 1021)
_KNOTS = np.linspace(0, 1, 17) ** 1.6
_SECOND_DIFFERENCES = np.diff(np.eye(len(_KNOTS)), 2, axis=0)
_PRIOR_PRECISION = 0.5 * _SECOND_DIFFERENCES.T @ _SECOND_DIFFERENCES + 0.003 * np.eye(len(_KNOTS))
_IRLS_SCALES = (6 / 255, 3 / 255, 2 / 255)


def fit_radiance_tables(
    response: CameraResponse, ev: np.ndarray, comparagrams: Sequence[Comparagram], anchor: int
) -> list[np.ndarray]:
    """Return, for each frame, the (k, 3) radiance at evenly spaced values, with the anchor's white at 1.

    White balance, flare and black level vary between real frames. Each channel therefore gets a small offset curve
    before `response`, which matches the frame to those nearer the anchor.
    """
    tables = {anchor: response.decode(_LEVELS)[:, None].repeat(3, 1)}
    for index, _ in order_from_anchor(len(ev), anchor):
        gain, columns = 2 ** ev[index], []
        for channel in range(3):
            samples = [np.empty((3, 0))]
            for comparagram in comparagrams:
                pair = comparagram.first, comparagram.second
                for side in range(2):
                    if pair[side] == index and pair[1 - side] in tables:
                        reference_table = tables[pair[1 - side]][:, channel]
                        samples.append(_predict_values(comparagram, side, channel, gain * reference_table, response))
            corrected_levels = _LEVELS + _fit_offset_curve(*np.hstack(samples))
            columns.append(response.decode(np.maximum.accumulate(corrected_levels)) / gain)
        tables[index] = np.stack(columns, 1)
    # The factor makes each table strictly increasing, and so invertible.
    return [tables[index] * (1 + 1e-6 * _LEVELS[:, None]) for index in range(len(ev))]


def _predict_values(
    comparagram: Comparagram, side: int, channel: int, reference_table: np.ndarray, response: CameraResponse
) -> np.ndarray:
    """Return (3, n): the values of the frame `side`, those that the other frame predicts for it, and their weights."""
    selected = comparagram.channels == channel
    reference_values = comparagram.values[1 - side, selected]
    lower, predicted, upper = (
        response.encode(np.interp(reference_values + delta, _LEVELS, reference_table)) for delta in (-0.01, 0, 0.01)
    )
    # An error in the other frame is multiplied by the slope of the curve between the frames.
    weights = 1 / (1 + 100 / comparagram.counts[selected]) / (1 + ((upper - lower) / 0.02) ** 4)
    return np.array([comparagram.values[side, selected], predicted, weights])


def _fit_offset_curve(values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a smooth, robust fit of `targets - values` at `_LEVELS`. It tends to 0 where there are no samples."""
    design = np.stack([np.interp(values, _KNOTS, unit) for unit in np.eye(len(_KNOTS))], 1)
    offsets = solve_linear_irls(
        design, targets - values, prior_precision=_PRIOR_PRECISION, scales=_IRLS_SCALES, weights=weights
    )
    return np.interp(_LEVELS, _KNOTS, offsets)
