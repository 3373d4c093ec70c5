"""Finding a point of one scan in another: on the most similar face, or by a mutual match of DINOv2 tokens."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from colorops.colorize.grain import remove_grain
from colorops.colorize.photograph import Box, Photograph
from colorops.colorize.semantic.faces import FACE_GRID_SIZE, detect_faces, get_square_box
from colorops.files.image import Image
from colorops.inference.tokens import WIDTH, choose_grid_shape, compute_tokens, stretch_contrast

TOKEN_COUNT = 440
MAX_FACES = 12
MIN_SIMILARITY = {"face": 0.65, "object": 0.6}
LIKELY_SIMILARITY = {"face": 0.85, "object": 0.85}
"""Cosine similarities. Matches above the first are offered, and those above the second are selected beforehand."""
_FACE_RADIUS = 0.36
"""Of the skin, as a fraction of a face's box."""


@dataclass(frozen=True, eq=False)
class Scene:
    shape: tuple[int, ...]
    box: Box
    """The photograph within the scan. All other coordinates are fractions of it."""
    tokens: np.ndarray
    """(rows, columns, WIDTH) unit vectors, as float16."""
    faces: list[tuple[Box, np.ndarray]]


@dataclass(frozen=True)
class Match:
    point: tuple[float, float]
    """x and y, as fractions of the scan."""
    scale: float
    """The ratio of the sizes of the two faces; 1 for an object."""
    similarity: float
    is_likely: bool


def describe_scene(image: Image, model: Path) -> Scene:
    photograph = Photograph.locate(image.pixels, image.space, image.alpha)
    gray = stretch_contrast(remove_grain(photograph.lab[..., 0]) / 100)
    tokens = compute_tokens(gray, choose_grid_shape(gray.shape, TOKEN_COUNT), model)[..., -WIDTH:]
    faces = []
    for face in [face for face in detect_faces(tokens) if face.weight > 0.5][:MAX_FACES]:
        box = get_square_box(face.center, face.size, tokens.shape)
        crop = stretch_contrast(remove_grain(photograph.crop(box, 192)[..., 0]) / 100)
        face_tokens = _normalize(compute_tokens(crop, (FACE_GRID_SIZE,) * 2, model)[..., -WIDTH:])
        faces.append((box, _normalize(face_tokens[1:-1, 2:-2].mean((0, 1)))))
    return Scene(image.pixels.shape, photograph.box, _normalize(tokens).astype(np.float16), faces)


def find_match(source: Scene, point: tuple[float, float], target: Scene) -> Match | None:
    """Return where `target` shows what lies at `point`, x and y as fractions of the scan, in `source`."""
    position = _to_box(np.array(point[::-1]), source.box).clip(0, 0.999)
    for box, descriptor in source.faces:
        if np.linalg.norm((offset := _to_box(position, box)) - 0.5) < _FACE_RADIUS:
            if not target.faces:
                return None
            other, other_descriptor = max(target.faces, key=lambda face: face[1] @ descriptor)
            # Of the source's people, this one must be the most similar to that face.
            is_mutual = max(source.faces, key=lambda face: face[1] @ other_descriptor)[0] == box
            similarity = float(descriptor @ other_descriptor)
            return _create_match("face", target, _from_box(offset, other), other[2] / box[2], similarity, is_mutual)
    return _match_object(source, position, target)


def _match_object(source: Scene, position: np.ndarray, target: Scene) -> Match | None:
    own, other = source.tokens.astype(np.float32), target.tokens.astype(np.float32)
    cell = (position * own.shape[:2]).astype(int)
    # The query is the object around the point: nearby tokens, weighted by their similarity to the one under it.
    distances = ((np.moveaxis(np.indices(own.shape[:2]), 0, -1) - cell) ** 2).sum(-1)
    weights = np.exp((own @ own[*cell] - 1) / 0.1 - distances / 8)
    query = _normalize(np.tensordot(weights, own, 2)).astype(np.float32)
    # Smoothing moves the peak off the object's edge, where a hint would be ambiguous.
    similarities = other @ query
    best = np.unravel_index((similarities + cv2.blur(similarities, (3, 3))).argmax(), similarities.shape)
    back = own.reshape(-1, WIDTH)[(own @ other[best]).argmax()]
    is_mutual = back @ query > 0.8
    found = (np.array(best) + 0.5) / other.shape[:2]
    return _create_match("object", target, found, 1, float(similarities[best]), bool(is_mutual))


def _create_match(
    kind: str, target: Scene, position: np.ndarray, scale: float, similarity: float, is_mutual: bool
) -> Match | None:
    if similarity < MIN_SIMILARITY[kind]:
        return None
    y, x = _from_box(position, target.box).clip(0, 1).tolist()
    return Match((x, y), scale, similarity, is_mutual and similarity > LIKELY_SIMILARITY[kind])


def _to_box(position: np.ndarray, box: Box) -> np.ndarray:
    return np.asarray((position - box[:2]) / box[2:])


def _from_box(position: np.ndarray, box: Box) -> np.ndarray:
    return np.asarray(position * box[2:] + box[:2])


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
