"""Compiled loops: the Viterbi search for a cut, and the application of the gain."""

import numpy as np

from colorops.jit import kernel

_REFUTATION_WEIGHT = 2.5
"""A scene's edge can explain a step in a row, but nothing can hide a cut, so a row without the step counts more."""
_MOVE_PENALTY = 0.35
_MAX_MOVE = 3
_DARKENING_KNEE = 0.95


@kernel
def score_paths(steps: np.ndarray, variances: np.ndarray, size: float, moves: np.ndarray) -> np.ndarray:
    """Return, for each column, the score of the best path from the top that ends there, for a cut of `size`.

    A pixel scores up to 1 if its step is `size`, and below 0 if it has none. int8 `moves` receives the back pointers.
    """
    height, width = steps.shape
    step_size, tolerance = np.float32(size), np.float32((0.2 * size) ** 2)
    previous = np.full(width + 2 * _MAX_MOVE, -1e9, np.float32)
    totals = np.zeros(width, np.float32)
    for y in range(height):
        previous[_MAX_MOVE:-_MAX_MOVE] = totals
        moves[y] = 0
        for move in range(-_MAX_MOVE, _MAX_MOVE + 1):
            shifted, penalty = previous[_MAX_MOVE + move :], np.float32(_MOVE_PENALTY * abs(move) ** 1.5)
            for x in range(width):
                if shifted[x] - penalty > totals[x]:
                    totals[x], moves[y, x] = shifted[x] - penalty, move
        for x in range(width):
            absent = variances[y, x] + steps[y, x] ** 2
            present = variances[y, x] + max((steps[y, x] - step_size) ** 2 - tolerance, np.float32(0))
            score = (absent - present) / (absent + present)
            totals[x] += min(score, np.float32(_REFUTATION_WEIGHT) * score)
    return totals


@kernel
def trace_path(moves: np.ndarray, column: int) -> np.ndarray:
    """Return the column in each row of the path of `score_paths` that ends at `column`."""
    path = np.empty(len(moves), np.int64)
    for y in range(len(moves) - 1, -1, -1):
        path[y] = column
        column += moves[y, column]
    return path


@kernel
def apply_gain(
    codes: np.ndarray,
    decoding: np.ndarray,
    smooth_gain: np.ndarray,
    cut_positions: np.ndarray,
    cut_gains: np.ndarray,
    encoding: np.ndarray,
    result: np.ndarray,
) -> None:
    """Multiply (H, W, 3) `codes` by the gain, between two (3, n) tables. White stays white, and nothing clips.

    `smooth_gain` is (h, W, 3). Right of the (H, k) `cut_positions`, the (H, k, 3) `cut_gains` apply too.
    """
    height, width = codes.shape[:2]
    for y in range(height):
        position = min(max((y + 0.5) * len(smooth_gain) / height - 0.5, 0), len(smooth_gain) - 1.001)
        above, below, fraction = smooth_gain[int(position)], smooth_gain[int(position) + 1], np.float32(position % 1)
        order = np.argsort(cut_positions[y])
        for channel in range(3):
            cut_gain, index = np.float32(1), 0
            for x in range(width):
                gain = cut_gain * (above[x, channel] + fraction * (below[x, channel] - above[x, channel]))
                while index < len(order) and cut_positions[y, order[index]] < x + 1:
                    gain *= cut_gains[y, order[index], channel] ** (x + 1 - cut_positions[y, order[index]])
                    cut_gain *= cut_gains[y, order[index], channel]
                    index += 1
                value = gain * decoding[channel, codes[y, x, channel]]
                knee = _DARKENING_KNEE * gain if gain < 1 else _DARKENING_KNEE / gain**0.5
                if value > knee:
                    excess = value - knee
                    value = knee + excess / (1 + excess * (1 / (1 - knee) - 1 / (gain - knee)))
                result[y, x, channel] = encoding[channel, int(min(max(value, 0), 1) * 65535 + 0.5)]
