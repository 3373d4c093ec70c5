"""DINOv2 patch tokens of a gray image."""

from pathlib import Path

import cv2
import numpy as np

from colorops.inference.sessions import run_network

PATCH_SIZE, WIDTH = 14, 384
OUTPUT_BLOCKS = (3, 6, 9, 12)
"""The transformer blocks whose outputs are concatenated. Early ones locate edges; the last one identifies things."""
MIN_RANGE = 0.3
"""A narrower tonal range is stretched no further, or a blank page would turn into its own noise."""


def stretch_contrast(gray: np.ndarray) -> np.ndarray:
    """Map the 0.5th and 99.5th percentiles of a float32 image in 0..1 to 0 and 1. All heads expect this input."""
    black, white = np.percentile(gray, [0.5, 99.5]).tolist()
    shortfall = max(0, MIN_RANGE - (white - black))
    below = shortfall * black / max(1 - (white - black), 0.01)
    return np.clip((gray - black + below) / (white - black + shortfall), 0, 1)


def choose_grid_shape(shape: tuple[int, ...], token_count: int) -> tuple[int, int]:
    """Return about `token_count` rows × columns with the aspect ratio of `shape`, at least 2 each way."""
    rows = int(np.clip(round((token_count * shape[0] / shape[1]) ** 0.5), 2, token_count // 2))
    return rows, round(token_count / rows)


def compute_tokens(gray: np.ndarray, grid_shape: tuple[int, int], model: Path) -> np.ndarray:
    """Return (rows, columns, WIDTH * len(OUTPUT_BLOCKS)) tokens of a float32 image in 0..1, resized to the grid."""
    return _run_backbone(gray, grid_shape, model)[1:].reshape(*grid_shape, -1)


def compute_class_token(gray: np.ndarray, grid_shape: tuple[int, int], model: Path) -> np.ndarray:
    """Return the last block's (WIDTH,) summary of the whole image."""
    return _run_backbone(gray, grid_shape, model)[0, -WIDTH:]


def _run_backbone(gray: np.ndarray, grid_shape: tuple[int, int], model: Path) -> np.ndarray:
    rows, columns = grid_shape
    interpolation = cv2.INTER_AREA if columns * PATCH_SIZE < gray.shape[1] else cv2.INTER_CUBIC
    resized = cv2.resize(gray, (columns * PATCH_SIZE, rows * PATCH_SIZE), interpolation=interpolation)
    (tokens,) = run_network(model, gray=resized[None, None])
    return np.asarray(tokens[0])
