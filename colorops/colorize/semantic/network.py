"""Running the colorization network, which `training/colorizer.py` defines."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from colorops.colorize.photograph import Box, get_slices
from colorops.colorize.scribbles import Scribbles
from colorops.colorize.semantic.smoothing import smooth_colors
from colorops.inference.sessions import run_head
from colorops.inference.tokens import WIDTH, choose_grid_shape, compute_tokens

ABSENT = -100.0
"""The log weight of a placeholder, since the network takes no empty list of references or hints."""
MAX_HINT_POINTS = 256


class Encoding(NamedTuple):
    """The encoder's outputs and its gray input, each (C, H, W)."""

    features: np.ndarray
    values: np.ndarray
    descriptors: np.ndarray
    colors: np.ndarray
    gray: np.ndarray

    @property
    def output_size(self) -> tuple[int, int]:
        """The width and height of the decoder's output."""
        return self.gray.shape[2], self.gray.shape[1]


def encode_image(
    gray: np.ndarray, token_count: int, model: Path, ab: np.ndarray | None = None
) -> tuple[Encoding, np.ndarray]:
    """Return the encoding of a contrast-stretched image, and its last DINOv2 tokens. Only a reference has `ab`."""
    rows, columns = choose_grid_shape(gray.shape, token_count)
    tokens = compute_tokens(gray, (rows, columns), model)
    if ab is not None:
        # Tokens also encode which way a thing faces and where it stands. Those of the mirror image even that out.
        tokens = (tokens + compute_tokens(np.ascontiguousarray(gray[:, ::-1]), (rows, columns), model)[:, ::-1]) / 2

    def resize(image: np.ndarray, scale: int) -> np.ndarray:
        interpolation = cv2.INTER_AREA if scale * columns < image.shape[1] else cv2.INTER_LINEAR
        resized = cv2.resize(image, (scale * columns, scale * rows), interpolation=interpolation)
        return np.atleast_3d(resized).transpose(2, 0, 1)

    ab = np.zeros((1, 1, 2), np.float32) if ab is None else ab
    gray = resize(gray, 8)
    outputs = run_head("colorizer-encoder", tokens=tokens, gray=gray, ab=resize(ab, 2))
    return Encoding._make([*outputs, gray]), tokens[..., -WIDTH:]


def decode_colors(encoding: Encoding, context: Mapping[str, np.ndarray], hints: np.ndarray | None) -> np.ndarray:
    """Return (H, W, 3) at 8 times the token grid: a*, b*, and the probability that they are within 10 of the truth."""
    features = {name: getattr(encoding, name) for name in ("features", "descriptors", "colors", "gray")}
    hints = np.array([[0, 0, 0, 0, ABSENT]]) if hints is None else hints
    ab, logits = run_head("colorizer-decoder", **features, **context, hints=hints)
    confidence = cv2.resize(1 / (1 + np.exp(-logits[0])), encoding.output_size)
    return cv2.merge([*smooth_colors(ab, 100 * encoding.gray[0]), confidence])


def sample_hints(scribbles: Scribbles | None, box: Box = (0, 0, 1, 1)) -> np.ndarray | None:
    """Return the scribbles within `box` as the decoder's (K, 5) points: x and y from -1 to 1, a*, b* and a log weight.

    A small scribble gives one point, at its center. A stroke gives one for about every token that it crosses, and
    those share its weight.
    """
    if scribbles is None:
        return None
    region = get_slices(box, scribbles.mask.shape)
    mask = scribbles.mask[region]
    if not mask.any():
        return None
    _, components, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    pixels, labels, ab = np.argwhere(mask)[:, ::-1], components[mask], scribbles.ab[region][mask]
    # Cells start at each scribble's own corner, so that they split no small one. Adjacent colors stay apart.
    offsets, cell_size = pixels - statistics[labels, :2], np.sqrt(mask.size) / 20
    while True:
        keys = np.column_stack([labels, offsets // cell_size, np.rint(ab / 16)]).astype(np.int64)
        _, groups, sizes = np.unique(keys @ 1024 ** np.arange(4, -1, -1), return_inverse=True, return_counts=True)
        if len(sizes) <= MAX_HINT_POINTS or cell_size > max(mask.shape):
            break
        cell_size *= 1.5
    centers = np.stack([np.bincount(groups, axis) for axis in pixels.T], 1) / sizes[:, None]
    order = np.lexsort((((pixels - centers[groups]) ** 2).sum(1), groups))
    chosen = order[np.cumsum(sizes) - sizes][np.argsort(-sizes, kind="stable")[:MAX_HINT_POINTS]]
    log_weights = -np.log(np.bincount(labels[chosen])[labels[chosen]])
    return np.column_stack([(2 * pixels[chosen] + 1) / mask.shape[::-1] - 1, ab[chosen], log_weights])
