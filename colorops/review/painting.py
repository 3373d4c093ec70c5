"""Rendering strokes into the images that the operators read: a layer of hints, or a mask."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from colorops.atomic import write_atomically
from colorops.batch.corrections import CorrectionStore, Painting, StepCorrection, Stroke
from colorops.batch.digests import hash_file
from colorops.color.apply import convert_image
from colorops.color.space import SRGB
from colorops.files.read import read_image
from colorops.numerics.resize import resize_image
from colorops.pixels import to_dtype

type PaintedRole = Literal["hints", "mask"]

PAINTED_ROLES: tuple[PaintedRole, ...] = ("hints", "mask")
LAYER_SIZE = 1024
_DIRECTORY_NAMES = {"hints": "hints", "mask": "masks"}
_SUBPIXEL_BITS = 4


def get_strokes(store: CorrectionStore, step: StepCorrection, role: PaintedRole) -> list[Stroke]:
    """Return the editable strokes: none if another program has edited the image, which then counts as their base."""
    return step.painting.strokes if step.painting and not _find_foreign_image(store, step, role) else []


def write_painting(
    store: CorrectionStore,
    key: str,
    step: StepCorrection,
    role: PaintedRole,
    strokes: list[Stroke],
    shape: Sequence[int],
    batch_file: Path | None,
) -> tuple[Painting, str] | None:
    """Render `strokes` for an image of `shape`. Return the painting and its file's name, or None if it is empty.

    The strokes lie over the hints or the mask that the user made elsewhere, of which `batch_file` is the batch's.
    """
    name, base = f"{_DIRECTORY_NAMES[role]}/{key}.png", step.painting.base if step.painting else None
    if foreign := _find_foreign_image(store, step, role):
        base = f"bases/{hash_file(foreign)[:16]}{foreign.suffix}"
        with write_atomically(store.resolve_file(base)) as file, foreign.open("rb") as original:
            shutil.copyfileobj(original, file)
    if not strokes and not base:
        return None
    layer = _create_layer(store.resolve_file(base) if base else batch_file, role, shape)
    scale = np.array(layer.shape[1::-1])
    for stroke in strokes:
        points = np.rint((np.array(stroke.points) * scale - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        color, thickness = (*stroke.color, 255), max(3, round(2 * stroke.radius * LAYER_SIZE))
        cv2.polylines(layer, [np.vstack([points[:1], points])], False, color, thickness, shift=_SUBPIXEL_BITS)
    encoded = cv2.imencode(".png", cv2.cvtColor(layer, cv2.COLOR_RGBA2BGRA))[1].tobytes()
    with write_atomically(store.resolve_file(name)) as file:
        file.write(encoded)
    return Painting(strokes, hashlib.sha256(encoded).hexdigest(), base), name


def _find_foreign_image(store: CorrectionStore, step: StepCorrection, role: PaintedRole) -> Path | None:
    for path in map(store.resolve_file, step.files.get(role, [])):
        if path.exists() and not (step.painting and step.painting.sha256 == hash_file(path)):
            return path
    return None


def _create_layer(base: Path | None, role: PaintedRole, shape: Sequence[int]) -> np.ndarray:
    height, width = (max(1, round(length * LAYER_SIZE / max(shape[:2]))) for length in shape[:2])
    layer = np.full((height, width, 4), 0 if role == "hints" else 255, np.uint8)
    if base:
        image = read_image(base, LAYER_SIZE)
        layer[..., :3] = resize_image(to_dtype(convert_image(image.pixels, image.space, SRGB), np.uint8), layer.shape)
        layer[..., 3] = 255 if image.alpha is None else resize_image(to_dtype(image.alpha, np.uint8), layer.shape)
    return layer
