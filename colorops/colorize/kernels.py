"""The full-size pass. Each row goes through short loops, so that the compiler can vectorize the arithmetic."""

import numpy as np
from numpy import float32, uint32

from colorops.color.lab import KNEE
from colorops.jit import kernel

ZERO, ONE, TINY = float32(0), float32(1), float32(1e-9)
TOE_SLOPE, TOE_OFFSET = float32(3 * KNEE**2), float32(4 / 29)


@kernel
def render_rows(
    scan: np.ndarray,
    luminance_tables: np.ndarray,
    grid: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    spans: np.ndarray,
    to_rgb: np.ndarray,
    encoding: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fill `result` from rows of interleaved samples, which lie at positions `y` and `x` in the grid."""
    width, levels = len(x), grid.shape[2]
    luminance, root = np.empty(width, float32), np.empty(width, float32)
    a, b = np.empty(width, float32), np.empty(width, float32)
    indices = np.empty((3, width), np.int32)
    planes = grid.reshape(len(grid), -1)
    plane = np.empty(planes.shape[1], float32)
    for row in range(len(scan)):
        grid_row = int(y[row])
        row_fraction = y[row] - float32(grid_row)
        for i in range(len(plane)):
            plane[i] = _lerp(planes[grid_row, i], planes[grid_row + 1, i], row_fraction)
        _compute_luminance(scan[row], luminance_tables, luminance)
        for i in range(width):
            root[i] = _compress_luminance(luminance[i])
        _slice_grid(plane, levels, x, root, a, b)
        a[: spans[row, 0]] = b[: spans[row, 0]] = a[spans[row, 1] :] = b[spans[row, 1] :] = 0
        _convert_to_indices(
            luminance, root, a, b, to_rgb, float32(encoding.shape[1] - 1), indices[0], indices[1], indices[2]
        )
        for i in range(width):
            for channel in range(3):
                result[row, i, channel] = encoding[channel, uint32(indices[channel, i])]


@kernel
def _compute_luminance(samples: np.ndarray, tables: np.ndarray, luminance: np.ndarray) -> None:
    if len(tables) == 1:
        for i in range(len(luminance)):
            luminance[i] = tables[0, samples[i]]
    else:
        for i in range(len(luminance)):
            luminance[i] = tables[0, samples[3 * i]] + tables[1, samples[3 * i + 1]] + tables[2, samples[3 * i + 2]]


@kernel
def _slice_grid(plane: np.ndarray, levels: int, x: np.ndarray, root: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Interpolate one row of the grid, flattened, in position and lightness."""
    top = float32(levels - 1)
    for i in range(len(x)):
        level = min(max((float32(1.16) * root[i] - float32(0.16)) * top, ZERO), top - float32(1e-4))
        column, lower = np.int32(x[i]), np.int32(level)
        column_fraction, level_fraction = x[i] - float32(column), level - float32(lower)
        left = uint32(2 * (column * levels + lower))
        right = uint32(left + 2 * levels)
        a[i] = _lerp(
            _interpolate_levels(plane, left, level_fraction),
            _interpolate_levels(plane, right, level_fraction),
            column_fraction,
        )
        b[i] = _lerp(
            _interpolate_levels(plane, left + 1, level_fraction),
            _interpolate_levels(plane, right + 1, level_fraction),
            column_fraction,
        )


@kernel
def _convert_to_indices(
    luminance: np.ndarray,
    root: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    to_rgb: np.ndarray,
    last_index: float32,
    red: np.ndarray,
    green: np.ndarray,
    blue: np.ndarray,
) -> None:
    """From CIELAB to indices in the encoding tables. Color is an offset from gray that has no luminance."""
    rx, gx, bx, rz, gz, bz = to_rgb[0, 0], to_rgb[1, 0], to_rgb[2, 0], to_rgb[0, 2], to_rgb[1, 2], to_rgb[2, 2]
    for i in range(len(luminance)):
        gray, neutral = min(max(luminance[i], ZERO), ONE), _expand_root(root[i])
        dx = _expand_root(root[i] + a[i] * float32(1 / 500)) - neutral
        dz = _expand_root(root[i] - b[i] * float32(1 / 200)) - neutral
        dr, dg, db = rx * dx + rz * dz, gx * dx + gz * dz, bx * dx + bz * dz
        gamut_scale = min(ONE, gray / max(-min(dr, dg, db), TINY), (ONE - gray) / max(dr, dg, db, TINY))
        red[i] = _quantize_root(gray + gamut_scale * dr, last_index)
        green[i] = _quantize_root(gray + gamut_scale * dg, last_index)
        blue[i] = _quantize_root(gray + gamut_scale * db, last_index)


@kernel
def _interpolate_levels(plane: np.ndarray, index: int, level_fraction: float32) -> float32:
    return _lerp(plane[uint32(index)], plane[uint32(index + 2)], level_fraction)


@kernel
def _lerp(start: float32, end: float32, fraction: float32) -> float32:
    return start + fraction * (end - start)


@kernel
def _quantize_root(linear: float32, last_index: float32) -> np.int32:
    return np.int32(np.sqrt(min(max(linear, ZERO), ONE)) * last_index + float32(0.5))


@kernel
def _compress_luminance(luminance: float32) -> float32:
    """CIELAB's f. The cube root is one Halley step from the power 5/16, since square roots vectorize."""
    fourth = np.sqrt(np.sqrt(max(luminance, TINY)))
    guess = fourth * np.sqrt(np.sqrt(fourth))
    cube = guess * guess * guess
    root = guess * (cube + luminance + luminance) / (cube + cube + luminance)
    return root if luminance > float32(KNEE**3) else luminance / TOE_SLOPE + TOE_OFFSET


@kernel
def _expand_root(root: float32) -> float32:
    return root * root * root if root > float32(KNEE) else (root - TOE_OFFSET) * TOE_SLOPE
