"""The proxy of one frame, and estimates from its histogram."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from colorops.hdr.filters import apply_table
from colorops.numerics.resize import downscale_image, resize_mask
from colorops.pixels import to_float, to_rgb

PROXY_SIZE = 1024
"""The longest side at which a bracket is fitted."""
MIN_PROXY_SIZE = 48
"""The shortest side that has enough blocks for registration."""
MAX_FRAME_COUNT = 15
RANKS = np.linspace(0, 1, 1001)

_FALLBACK_STOPS = 5.0
"""The step that is assumed between two frames without a common well-exposed range."""


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    """(h, w, 3), uint8 or uint16."""
    visible: np.ndarray | None = None
    """bool (h, w): the pixels that may be measured. None selects all."""

    def downscale(self, max_size: int) -> Frame:
        pixels = downscale_image(self.pixels, max_size)
        return Frame(to_rgb(pixels), None if self.visible is None else resize_mask(self.visible, pixels.shape))

    def to_uint16(self) -> Frame:
        """Return the frame in 16 bits, which retain the precision that downscaling gains."""
        return self if self.pixels.dtype == np.uint16 else Frame(self.pixels * np.uint16(257), self.visible)

    @property
    def mask(self) -> np.ndarray:
        return np.ones(self.pixels.shape[:2], bool) if self.visible is None else self.visible

    @cached_property
    def quantiles(self) -> np.ndarray:
        """float32 (len(RANKS), 3): each channel's value at each rank."""
        step = max(1, max(self.pixels.shape) // 256)
        values = self.pixels[::step, ::step].reshape(-1, 3)
        if self.visible is not None and self.visible[::step, ::step].any():
            values = values[self.visible[::step, ::step].ravel()]
        return to_float(np.sort(values, 0, kind="stable")[np.rint(RANKS * (len(values) - 1)).astype(int)])

    @property
    def brightness(self) -> float:
        """The mean value, which orders the frames of one scene by exposure."""
        return float(self.quantiles.mean())


def estimate_stops(frame: Frame, other: Frame) -> float:
    """Estimate by how many stops `other` is brighter, from values of equal rank under a gamma of 2."""
    quantiles = np.stack([frame.quantiles, other.quantiles])
    well_exposed = (quantiles.min(0) > 0.03) & (quantiles.max(0) < 0.97)
    if not well_exposed.any():
        return _FALLBACK_STOPS
    return float(2 * np.median(np.log2(quantiles[1, well_exposed] / quantiles[0, well_exposed])))


def match_tones(frame: Frame, other: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return two exposures as gray float32 images with matched histograms.

    Each keeps only the contrast that both have, so a range that is clipped in either frame is constant in both.
    """
    quantiles = np.stack([frame.quantiles, other.quantiles])
    # The sum of both values is an axis that neither frame's clipping compresses.
    axis, sums = np.linspace(0, 2, 65), quantiles.sum(0)
    levels = np.linspace(0, 1, 256)
    tables = np.empty((2, 256, 3), np.float32)
    for channel in range(3):
        curves = np.stack([np.interp(axis, sums[:, channel], values[:, channel]) for values in quantiles])
        increments = np.diff(curves)
        tones = np.cumsum(np.r_[0, increments.prod(0) / (np.hypot(*increments) + 1e-9)])
        for table, curve in zip(tables, curves, strict=True):
            table[:, channel] = np.interp(levels, curve + 1e-7 * axis, tones)
    first, second = (
        cv2.cvtColor(apply_table(each.pixels, table), cv2.COLOR_RGB2GRAY)
        for each, table in zip((frame, other), tables, strict=True)
    )
    return first, second
