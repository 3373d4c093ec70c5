"""Block matching and local correlation between two images in one geometry."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from colorops.register.filters import blur_image, normalize_contrast

BLOCK_SIZE = 12
SEARCH_RADIUS = 3
"""The grid of blocks starts this many pixels from the top and left edges."""

_MIN_PEAK_CORRELATION = 0.55
_MIN_PEAK_MARGIN = 0.15
_MIN_TEXTURE_ENERGY = 0.1


@dataclass(frozen=True)
class Agreement:
    """The result of block matching. Each field is a bool (rows, columns) map of blocks."""

    textured: np.ndarray
    """Both images have texture."""
    textured_in_either: np.ndarray
    matched: np.ndarray
    """The correlation has a distinct peak at an offset of at most one pixel."""
    displaced: np.ndarray
    """The correlation has a distinct peak, and is clearly lower at zero offset."""

    @property
    def is_aligned(self) -> bool:
        """True if more blocks match than by chance, and warping would not improve them."""
        textured, matched, displaced = int(self.textured.sum()), int(self.matched.sum()), int(self.displaced.sum())
        max_displaced = min(0.5 * matched, 0.12 * matched + 0.015 * textured)
        return matched >= max(4, 0.025 * textured) and displaced <= max_displaced


def measure_agreement(image: np.ndarray, other: np.ndarray, valid: np.ndarray) -> Agreement:
    """Match the blocks of two images of one size, a few hundred pixels long, where `valid` is True.

    The score is the cross-correlation after `normalize_contrast`. A straight edge has no distinct peak, so horizons
    that coincide by chance do not match.
    """
    rows, columns = (max(0, (length - 2 * SEARCH_RADIUS) // BLOCK_SIZE) for length in valid.shape)
    if min(rows, columns) < 1:
        return Agreement(*np.zeros((4, rows, columns), bool))

    def crop_window(array: np.ndarray, top: int = SEARCH_RADIUS, left: int = SEARCH_RADIUS) -> np.ndarray:
        return array[top : top + rows * BLOCK_SIZE, left : left + columns * BLOCK_SIZE]

    def average_blocks(array: np.ndarray) -> np.ndarray:
        return cv2.resize(array, (columns, rows), interpolation=cv2.INTER_AREA).ravel()

    first, second = crop_window(normalize_contrast(image) * valid), normalize_contrast(other) * valid
    energy, other_energy = average_blocks(first * first), average_blocks(crop_window(second * second))
    offsets = np.array(list(product(range(2 * SEARCH_RADIUS + 1), repeat=2)))
    scores = np.stack([average_blocks(first * crop_window(second, top, left)) for top, left in offsets], 1)
    scores /= np.sqrt(energy * other_energy + 1e-3)[:, None]

    peak_index, peak = scores.argmax(1), scores.max(1)
    distances = np.abs(offsets[peak_index, None] - offsets).max(2)
    second_peak = np.where(distances > 1, scores, -1).max(1)
    is_distinct = (peak > _MIN_PEAK_CORRELATION) & (peak - second_peak > _MIN_PEAK_MARGIN)
    matched = is_distinct & (np.abs(offsets[peak_index] - SEARCH_RADIUS).max(1) <= 1)
    displaced = is_distinct & (peak > scores[:, len(offsets) // 2] + _MIN_PEAK_MARGIN)
    textured = (np.minimum(energy, other_energy) > _MIN_TEXTURE_ENERGY) | matched
    textured_in_either = (np.maximum(energy, other_energy) > _MIN_TEXTURE_ENERGY) | matched
    return Agreement(*(each.reshape(rows, columns) for each in (textured, textured_in_either, matched, displaced)))


def compute_local_correlation(image: np.ndarray, other: np.ndarray, sigma: float = 2.5) -> np.ndarray:
    """Return float32 (h, w): near 1 where the textures agree within `sigma` pixels, near 0 where not or where flat."""
    first, second = normalize_contrast(image, 1.2), normalize_contrast(other, 1.2)
    energies = blur_image(first * first, sigma) * blur_image(second * second, sigma)
    return blur_image(first * second, sigma) / np.sqrt(energies + 1e-3)
