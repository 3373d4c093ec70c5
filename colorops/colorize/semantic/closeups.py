"""A second pass over small people, whom the first pass sees as a token or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from colorops.colorize.grain import remove_grain
from colorops.colorize.photograph import Box, Photograph, get_slices
from colorops.colorize.semantic.faces import Face, get_square_box
from colorops.colorize.semantic.network import Encoding, encode_image
from colorops.inference.tokens import stretch_contrast

TOKEN_COUNT = 169
FACE_SIZE_RAMP = (2.0, 3.0)
"""In tokens. A close-up's weight falls from 1 to 0 over this range, since the first pass resolves a larger face."""
CROP_FACTOR, MIN_CROP_SIZE = 3.2, 4.5
"""A close-up's side as a multiple of its face's, and its minimum in tokens."""
MIN_CROP_PIXELS = 40


@dataclass(frozen=True, eq=False)
class Closeup:
    box: Box
    encoding: Encoding
    weight: float


def encode_closeup(photograph: Photograph, face: Face, grid_shape: tuple[int, ...], model: Path) -> Closeup | None:
    """Encode the head and body around `face`, unless it is large enough already or has too few pixels."""
    weight = face.weight * float(np.interp(face.size, FACE_SIZE_RAMP, (1, 0)))
    side = max(CROP_FACTOR * face.size, MIN_CROP_SIZE)
    box = get_square_box(face.center + (0.15 * side, 0), side, grid_shape)
    if not weight or min((lightness := photograph.crop(box, 256)[..., 0]).shape) < MIN_CROP_PIXELS:
        return None
    return Closeup(box, encode_image(stretch_contrast(remove_grain(lightness) / 100), TOKEN_COUNT, model)[0], weight)


def blend_closeups(
    colors: np.ndarray, layers: Sequence[tuple[Closeup, np.ndarray, np.ndarray]], shape: tuple[int, ...]
) -> np.ndarray:
    """Return the first pass's `colors` at `shape`, replaced by the close-ups' where those apply.

    A layer is a close-up, its colors, and a map over the whole photograph of how far it may apply.
    """
    colors = cv2.resize(colors, shape[::-1])
    if not layers:
        return colors
    sums, totals = np.zeros_like(colors), np.zeros(shape, np.float32)
    for closeup, local, opacity in layers:
        region = get_slices(closeup.box, shape)
        height, width = totals[region].shape
        top, left, box_height, box_width = closeup.box
        window = np.outer(_build_taper(height, top, top + box_height), _build_taper(width, left, left + box_width))
        weights = closeup.weight * window * cv2.resize(opacity, shape[::-1])[region]
        sums[region] += weights[..., None] * cv2.resize(local, (width, height), interpolation=cv2.INTER_AREA)
        totals[region] += weights
    remainder = np.maximum(1 - totals, 0)[..., None]
    return np.asarray((sums + remainder * colors) / (totals[..., None] + remainder))


def _build_taper(length: int, start: float, stop: float) -> np.ndarray:
    """Return weights that fall to 0 at both ends, except at an edge of the photograph."""
    positions = (np.arange(length, dtype=np.float32) + 0.5) / length
    ramp = np.minimum(positions + (start < 1e-3), 1 - positions + (stop > 1 - 1e-3)).clip(0, 0.2) * 5
    return np.asarray(ramp * ramp * (3 - 2 * ramp), np.float32)
