"""The input of the band estimator: statistics of an image's log gradients on a grid of cells.

A gain adds its own gradient to these, whatever the scene's brightness.
"""

import cv2
import numpy as np

from colorops.color.opponent import LUMA

ROW_COUNT = 192
"""The height of the image from which the features are computed."""
CELL_HEIGHT, CELL_WIDTH = 6, 3
FEATURE_COUNT = 13
GRADIENT_COUNT = 5
"""The first features are estimates of the horizontal gradient per cell: three of luma, then the two chroma axes."""
TO_OPPONENT = np.array([LUMA, [1, -1, 0], [0, -1, 1]], np.float32)
"""From log RGB to log luma, red over green, and blue over green."""
TO_RGB = np.linalg.inv(TO_OPPONENT)
MAX_USABLE_VALUE = 0.985

_LOG_OFFSET = 0.01
_USABLE_RANGE = 0.015, MAX_USABLE_VALUE
_NOISE_LEVELS = 0.004, 0.03
"""Each gives a weighted mean of the gradient, in which texture below this level does not lower a pixel's weight."""


def to_log_opponent(image: np.ndarray) -> np.ndarray:
    """Convert float32 (h, w, 3) perceptual values to the axes of `TO_OPPONENT`."""
    return cv2.transform(np.log(image + np.float32(_LOG_OFFSET)), TO_OPPONENT)


def find_usable_pixels(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the pixels of `mask` that a gain changes: those that are neither clipped nor black."""
    low, high = (cv2.inRange(image, np.full(3, -1.0), np.full(3, limit)) for limit in _USABLE_RANGE)
    return mask & (high > low)


def compute_features(image: np.ndarray, mask: np.ndarray, hints: np.ndarray) -> np.ndarray:
    """Return (FEATURE_COUNT, rows, columns) for a float32 RGB `image` of whole cells and its bool `mask`.

    `hints` has a value for each column of cells, which is 1 at a known seam and falls to 0 around it.
    """
    size = image.shape[1] // CELL_WIDTH, len(image) // CELL_HEIGHT

    def average_cells(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, size, interpolation=cv2.INTER_AREA)

    def filter_image(values: np.ndarray, kernel: list[list[float]]) -> np.ndarray:
        return cv2.filter2D(values, -1, np.array(kernel, np.float32), borderType=cv2.BORDER_REPLICATE)

    luma, red, blue = cv2.split(to_log_opponent(image))
    usable = cv2.erode(find_usable_pixels(image, mask).view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
    luma_x, red_x, blue_x = (
        filter_image(each, [[-CELL_WIDTH / 2, 0, CELL_WIDTH / 2]]) * usable for each in (luma, red, blue)
    )
    luma_y = filter_image(luma, [[-0.5], [0], [0.5]]) * usable
    curvature = filter_image(luma, [[0.5, -1, 0.5]]) * usable
    # A seam is nearly vertical and its gain is nearly linear, so it adds little to either measure of texture.
    texture = cv2.blur(luma_y * luma_y + curvature * curvature, (3, 1)) + 0.05 * (red_x * red_x + blue_x * blue_x) / 9
    strict, lenient = (usable / (1 + texture / np.float32(level**2)) for level in _NOISE_LEVELS)
    strict_sum, lenient_sum = average_cells(strict) + 1e-5, average_cells(lenient) + 1e-4
    coverage = average_cells(usable)
    return np.stack([
        average_cells(luma_x),
        average_cells(luma_x * strict) / strict_sum,
        *(average_cells(each * lenient) / lenient_sum for each in (luma_x, red_x, blue_x)),
        np.arcsinh(average_cells(luma_y) * 200) / 2,
        np.log(strict_sum) / 3 + 1,
        *(np.log(average_cells(each * each) + 1e-6) / 4 + 2 for each in (luma_y, curvature)),
        (average_cells(luma) + 1) * coverage,
        average_cells(blue - red) * coverage,
        1 - coverage,
        np.broadcast_to(hints, size[::-1]),
    ], dtype=np.float32)  # fmt: skip


def build_hints(seam_columns: np.ndarray, column_count: int) -> np.ndarray:
    """Return the `hints` of `compute_features` for seams at fractional cell columns."""
    distances = np.arange(column_count) + 0.5 - seam_columns[:, None]
    return np.exp(-((distances / 4) ** 2)).max(0, initial=0)


def mirror_features(features: np.ndarray) -> np.ndarray:
    """Return the features of the image mirrored from left to right."""
    return np.concatenate([-features[:GRADIENT_COUNT], features[GRADIENT_COUNT:]])[..., ::-1]
