"""The small model of a scan's color, and its application at full size."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from colorops.color.lab import to_relative_xyz
from colorops.color.space import SRGB, ColorSpace
from colorops.colorize.border import Border
from colorops.colorize.photograph import Box
from colorops.pixels import get_max_value, split_rows, to_dtype
from colorops.validation import ImageLike, validate_image, validate_strength


@dataclass(frozen=True, eq=False)
class Colorization:
    """Chroma as a function of position and lightness (a bilateral grid), so that it follows edges at any size."""

    grid: np.ndarray
    """(rows, columns, levels, 2) float32: a* and b* at levels of L* spread evenly from 0 to 100."""
    box: Box
    """The part of the scan that the grid covers."""
    border: Border
    confidence: float
    """From 0 to 1. For the semantic method, the expected fraction of the area whose a* and b* are within 10 of the
    truth. For the classic method it only ranks results."""
    references: tuple[int, ...]
    """The indices of the references that gave color, best first."""
    uncertainty: np.ndarray | None = None
    """For the semantic method, a small map over the scan of the probability that a* and b* are off by more than 10."""


def render(
    scan: ImageLike,
    colorization: Colorization,
    *,
    space: ColorSpace = SRGB,
    strength: float = 1.0,
    dtype: DTypeLike | None = None,
) -> np.ndarray:
    """Return the (H, W) or (H, W, 3) `scan` in color, as (H, W, 3) of `dtype` (by default the scan's) in `space`.

    Lightness is kept, and the scan's own tint is dropped. `strength` scales the chroma. A color that `space` cannot
    hold moves towards the gray of its lightness.
    """
    from colorops.colorize.kernels import render_rows

    strength, scan = validate_strength(strength), validate_image("scan", scan)[0]
    height, width = scan.shape[:2]
    result = np.empty((height, width, 3), dtype or scan.dtype)
    samples = np.dtype(np.uint8 if scan.dtype == np.uint8 else np.uint16)
    luminance = _build_luminance_tables(space, samples, gray=scan.ndim == 2)
    encoding = _build_encoding_tables(space, result.dtype)
    to_rgb = np.linalg.inv(to_relative_xyz(space))

    # A last row and column are repeated, so that interpolation needs no test at the edge.
    grid = np.pad(colorization.grid * np.float32(strength), ((0, 1), (0, 1), (0, 0), (0, 0)), "edge")
    top, left, box_height, box_width = colorization.box
    y = _compute_grid_positions(height, top, box_height, len(grid) - 1)
    x = _compute_grid_positions(width, left, box_width, grid.shape[1] - 1)
    spans = colorization.border.compute_spans(scan.shape)
    for rows in split_rows(scan, 1 << 20):
        strip = np.ascontiguousarray(to_dtype(scan[rows], samples))
        strip = strip.reshape(len(strip), -1)
        render_rows(strip, luminance, grid, y[rows], x, spans[rows], to_rgb, encoding, result[rows])
    return result


def _compute_grid_positions(pixel_count: int, start: float, extent: float, cell_count: int) -> np.ndarray:
    fractions = ((np.arange(pixel_count) + 0.5) / pixel_count - start) / extent
    return np.clip(fractions * cell_count - 0.5, 0, cell_count - 1).astype(np.float32)


@lru_cache(4)
def _build_luminance_tables(space: ColorSpace, samples: np.dtype, gray: bool) -> np.ndarray:
    """(channels, values): what each sample adds to the luminance."""
    values = np.linspace(0, 1, get_max_value(samples) + 1)
    tables = (space.decode(np.stack([values] * 3, 1)) * to_relative_xyz(space)[1]).T
    return np.ascontiguousarray(tables.sum(0, keepdims=True) if gray else tables)


@lru_cache(4)
def _build_encoding_tables(space: ColorSpace, dtype: np.dtype) -> np.ndarray:
    """(3, steps): the sample for each square root of linear light, on which curves are nearly straight."""
    roots = np.linspace(0, 1, 1 << (13 if dtype == np.uint8 else 19))
    return np.ascontiguousarray(to_dtype(space.encode(np.stack([roots**2] * 3, 1)).clip(0, 1), dtype).T)
