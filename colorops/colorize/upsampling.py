"""From a small image of a* and b* to a bilateral grid, which can be read at any size."""

import cv2
import numpy as np

from colorops.jit import kernel

LEVELS = np.linspace(0, 100, 13, dtype=np.float32)
RANGE_SIGMA = 8.0
"""The difference of L* at which a pixel's weight has fallen to an eighth."""
WIDE_STEP, WIDE_SIZE, WIDE_WEIGHT = 3, 9, 0.1


def build_bilateral_grid(lightness: np.ndarray, ab: np.ndarray) -> np.ndarray:
    """Return (H, W, levels, 2): at each level, the mean of `ab` over nearby pixels of about that `lightness`.

    This is joint bilateral upsampling (Kopf et al. 2007) on a grid (Chen, Paris and Durand 2007). It only averages, so
    it cannot overshoot at an edge, and sky between twigs takes the color of the sky nearby.
    """
    lightness, ab = np.ascontiguousarray(lightness, np.float32), np.ascontiguousarray(ab, np.float32)
    # A wide average serves the levels that no adjacent pixel has.
    coarse_lightness, coarse_ab = (image[::WIDE_STEP, ::WIDE_STEP].copy() for image in (lightness, ab))
    wide = np.empty((*coarse_lightness.shape, 3 * len(LEVELS)), np.float32)
    for y in range(len(wide)):
        _splat_row(coarse_lightness[y], coarse_ab[y], wide[y].reshape(-1))
    wide = np.float32(WIDE_WEIGHT) * cv2.blur(wide, (WIDE_SIZE, WIDE_SIZE)).reshape(wide.shape)
    grid = np.empty((*lightness.shape, len(LEVELS), 2), np.float32)
    _fill_grid(lightness, ab, wide, grid)
    return grid


@kernel
def _splat_row(lightness: np.ndarray, ab: np.ndarray, sums: np.ndarray) -> None:
    """Write, for each pixel, the weighted a*, the weighted b* and the weights of all levels."""
    count = len(LEVELS)
    for x in range(len(lightness)):
        for level in range(count):
            distance = (lightness[x] - LEVELS[level]) * np.float32(1 / RANGE_SIGMA)
            weight = np.float32(1) / (np.float32(1) + distance * distance)
            weight, index = weight * weight * weight, np.uint64(3 * count * x + level)
            sums[index], sums[index + np.uint64(count)] = weight * ab[x, 0], weight * ab[x, 1]
            sums[index + np.uint64(2 * count)] = weight


@kernel
def _fill_grid(lightness: np.ndarray, ab: np.ndarray, wide: np.ndarray, grid: np.ndarray) -> None:
    """Blur the splats by the binomial filter, in a ring buffer of three rows, and normalize them."""
    (height, width), count = lightness.shape, len(LEVELS)
    stride = 3 * count
    rows, blurred = np.empty((3, width * stride), np.float32), np.empty(width * stride, np.float32)
    sums = np.empty(stride, np.float32)
    _splat_row(lightness[0], ab[0], rows[0])
    for y in range(height):
        if y + 1 < height:
            _splat_row(lightness[y + 1], ab[y + 1], rows[(y + 1) % 3])
        above, middle, below = rows[max(y - 1, 0) % 3], rows[y % 3], rows[min(y + 1, height - 1) % 3]
        for i in range(len(blurred)):
            blurred[i] = np.float32(1 / 16) * (above[i] + middle[i] + middle[i] + below[i])
        for x in range(width):
            left, center, right = max(x - 1, 0) * stride, x * stride, min(x + 1, width - 1) * stride
            for i in range(stride):
                sides = blurred[np.uint64(left + i)] + blurred[np.uint64(right + i)]
                sums[i] = (
                    sides + np.float32(2) * blurred[np.uint64(center + i)] + wide[y // WIDE_STEP, x // WIDE_STEP, i]
                )
            for level in range(count):
                scale = np.float32(1) / sums[2 * count + level]
                grid[y, x, level, 0], grid[y, x, level, 1] = sums[level] * scale, sums[count + level] * scale
