"""Finding faces, and coloring their lips, teeth and eyes, which are too small for the decoder."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from colorops.colorize.grain import remove_grain
from colorops.colorize.photograph import Box, Photograph, get_slices
from colorops.colorize.scribbles import Scribbles
from colorops.inference.sessions import run_head
from colorops.inference.tokens import compute_tokens, stretch_contrast

MAX_FACES = 48
PROBABILITY_RAMP = (0.15, 0.45)
"""A face's weight rises from 0 to 1 over this range, so that a doubtful detection causes no jump."""
FACE_GRID_SIZE = 9
MIN_REFINED_PIXELS = 32
WHITENING_EXPONENT = 1.2
_Y, _X = (np.indices((8 * FACE_GRID_SIZE,) * 2, np.float32) + 0.5) / (8 * FACE_GRID_SIZE) - 0.5
FACE_MASK = np.clip(3.5 * (1 - np.hypot(_Y / 0.47, _X / 0.4)), 0, 1)
"""The inner part of a face's box."""


@dataclass(frozen=True, eq=False)
class Face:
    center: np.ndarray
    size: float
    """Both are in tokens."""
    weight: float


@dataclass(frozen=True, eq=False)
class FaceDetail:
    box: Box
    maps: np.ndarray
    """(H, W, 4): a gain on the skin's color, offsets of a* and b*, and the contrast-stretched gray."""
    weight: float


def detect_faces(tokens: np.ndarray) -> list[Face]:
    """Return the faces that the last block's `tokens` show, the most certain first."""
    ((logits, log_sizes),) = run_head("face-detector", tokens=tokens)
    probabilities = 1 / (1 + np.exp(-logits))
    centers = np.moveaxis(np.indices(logits.shape), 0, -1) + 0.5
    remaining, faces = probabilities.copy(), list[Face]()
    while remaining.max() > PROBABILITY_RAMP[0] and len(faces) < MAX_FACES:
        peak = np.unravel_index(remaining.argmax(), remaining.shape)
        size, center = float(np.exp2(log_sizes[peak])), centers[peak]
        for _ in range(4):  # mean shift
            kernel = probabilities**2 * np.exp(-((centers - center) ** 2).sum(-1) / (0.4 * max(size, 1.3) ** 2))
            center = np.average(centers.reshape(-1, 2), 0, kernel.ravel())
            size = float(np.exp2(np.average(log_sizes, weights=kernel)))
        remaining[(abs(centers - center) < max(0.75 * size, 1.4)).all(-1)] = remaining[peak] = 0
        if all(np.linalg.norm(center - face.center) > 0.6 * max(face.size, 2) for face in faces):
            faces.append(Face(center, size, float(np.interp(probabilities[peak], PROBABILITY_RAMP, (0, 1)))))
    return faces


def get_square_box(center: np.ndarray, side: float, grid_shape: tuple[int, ...]) -> Box:
    """Return the square around `center`, in tokens, moved and cut to lie within the grid."""
    shape = np.array(grid_shape[:2])
    extent = np.minimum(side, shape)
    top, left, height, width = np.append(
        np.clip(center - extent / 2, 0, shape - extent) / shape, extent / shape
    ).tolist()
    return top, left, height, width


def describe_face(photograph: Photograph, box: Box, weight: float, model: Path) -> FaceDetail | None:
    """Run the refiner on `box`, unless that is too small to show lips and teeth in the result."""
    if min(photograph.lab[get_slices(box, photograph.lab.shape)].shape[:2]) < MIN_REFINED_PIXELS:
        return None
    gray = stretch_contrast(remove_grain(photograph.crop(box, 192)[..., 0]) / 100)
    tokens = compute_tokens(gray, (FACE_GRID_SIZE, FACE_GRID_SIZE), model)
    gray = cv2.resize(
        gray, FACE_MASK.shape, interpolation=cv2.INTER_AREA if len(gray) > len(FACE_MASK) else cv2.INTER_CUBIC
    )
    (maps,) = run_head("face-refiner", tokens=tokens, gray=gray[None])
    return FaceDetail(box, cv2.merge([*maps, gray]), weight)


def refine_face(ab: np.ndarray, detail: FaceDetail) -> None:
    """Color the features of a face in `ab`, in place. Its skin keeps the color that it has there."""
    region = ab[get_slices(detail.box, ab.shape)]
    maps, mask = (cv2.resize(image, region.shape[1::-1]) for image in (detail.maps, FACE_MASK))
    skin = np.average(region.reshape(-1, 2), 0, mask.ravel())
    refined = maps[..., :1] * skin + maps[..., 1:3]
    current_gain, gain = (colors @ skin / (skin @ skin + 1) for colors in (region, refined))
    # The regression only half whitens teeth and eyes, and must not pass through gray to blue.
    refined += (np.where(gain < 1, gain.clip(0) ** WHITENING_EXPONENT, gain) - gain)[..., None] * skin
    # A color that is gray already, or far from any shade of the skin's, belongs to a hat or to the background.
    distance = ((region - current_gain.clip(0, 2)[..., None] * skin) ** 2).sum(-1)
    weights = detail.weight * mask * np.exp(-distance / 12**2) * (2.5 * current_gain - 0.5).clip(0, 1)
    region += weights[..., None] * (refined - region)


def separate_makeup(scribbles: Scribbles, detail: FaceDetail) -> tuple[Scribbles, Scribbles]:
    """Split off the scribbles in the middle of a face whose color is no skin's: they mean its lips or an eye."""
    region = get_slices(detail.box, scribbles.mask.shape)
    a, b = np.moveaxis(scribbles.ab[region], -1, 0)
    is_skin = (abs(np.degrees(np.arctan2(b, a)) - 58) < 24) & (np.hypot(a, b) < 48)
    is_makeup = np.zeros_like(scribbles.mask)
    is_makeup[region] = ~is_skin & (cv2.resize(FACE_MASK, a.shape[::-1]) > 0.6)
    return Scribbles(scribbles.mask & ~is_makeup, scribbles.ab), Scribbles(scribbles.mask & is_makeup, scribbles.ab)


def paint_makeup(ab: np.ndarray, detail: FaceDetail, points: np.ndarray) -> None:
    """Spread hint `points` of the face's box over the nearby pixels that the refiner treats alike, in place."""
    region = ab[get_slices(detail.box, ab.shape)]
    sums = np.zeros((*FACE_MASK.shape, 3), np.float32)
    for x, y, a, b, _ in points:
        row, column = (int((value + 1) / 2 * len(FACE_MASK)) for value in (y, x))
        gain, redness, _, tone = np.moveaxis(detail.maps - detail.maps[row, column], -1, 0)
        is_mouth = y > 0.15
        distance = np.hypot((_X - x / 2) / (0.26 if is_mouth else 0.06), (_Y - y / 2) / (0.12 if is_mouth else 0.06))
        difference = (
            (np.minimum(redness, 0) / 2) ** 2 + (np.minimum(gain, 0) / 0.3) ** 2 + (np.maximum(tone, 0) / 0.12) ** 2
        )
        sums += np.exp(-(distance**4) - difference)[..., None] * (a, b, 1)
    sums = cv2.resize(sums, region.shape[1::-1])
    total = np.maximum(sums[..., 2:], 1)
    region += (sums[..., :2] - sums[..., 2:] * region) / total
