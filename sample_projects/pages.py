"""Simulated flatbed scans of prints, with their true positions. The sample, the tests and the benchmark share them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from colorops.split import Rectangle

A4 = (210, 297)
BACKGROUNDS = {"white": (244, 244, 242), "black": (16, 16, 18), "paper": None}


@dataclass(frozen=True)
class Style:
    """Lengths are in millimetres."""

    background: tuple[float, float, float] = (244, 244, 242)
    texture: float = 0.5
    border: float = 0
    paper: tuple[float, float, float] = (250, 248, 240)
    shadow_depth: float = 0
    shadow_width: float = 0.7
    shadow_offset: tuple[float, float] = (0.3, 0.6)
    noise: float = 1.5


def choose_style(rng: np.random.Generator, background: str) -> Style:
    color = BACKGROUNDS[background] or rng.uniform(50, 220) * rng.uniform(0.6, 1.1, 3)
    return Style(
        background=tuple(np.clip(np.add(color, rng.uniform(-10, 9)), 0, 255)),
        texture=rng.uniform(1, 4) if background == "paper" else rng.uniform(0, 0.6),
        border=rng.choice([0, rng.uniform(2, 6)]),
        paper=tuple(rng.uniform(238, 253) - rng.uniform(0, 1) * np.array([0, 3, 12])),
        shadow_depth=rng.choice([0, rng.uniform(0.1, 0.45)]),
        shadow_width=rng.uniform(0.2, 1),
        shadow_offset=tuple(rng.uniform(-0.9, 0.9, 2)),
        noise=rng.uniform(0.5, 3),
    )


def place_prints(rng: np.random.Generator, count: int, max_angle: float, gap: float = 3) -> list[Rectangle]:
    """Return `count` rectangles on A4, in millimetres. Each is pushed towards another until only `gap` is left."""
    placed: list[Rectangle] = []
    size = min(150, np.sqrt(0.75 * A4[0] * A4[1] / count))

    def is_free(rectangle: Rectangle) -> bool:
        corners, padded = rectangle.corners, rectangle.expand(*[gap] * 4)
        return ((corners > 2) & (corners < np.subtract(A4, 2))).all() and not any(map(padded.compute_overlap, placed))

    while len(placed) < count:
        size *= 0.9985
        length = size * rng.uniform(0.8, 1.1)
        shape = rng.permutation([length, length / rng.choice([1, 1.25, 1.4, 1.5])]).tolist()
        center, angle = rng.uniform(0, A4), rng.uniform(-max_angle, max_angle)
        if is_free(Rectangle(*center, *shape, angle)):
            target = np.array([placed[-1].x, placed[-1].y]) if placed else rng.uniform(0, A4)
            for _ in range(400):
                moved = center + 0.25 * (target - center) / (np.linalg.norm(target - center) + 1e-9)
                center = moved if is_free(Rectangle(*moved, *shape, angle)) else center
            placed.append(Rectangle(*center.tolist(), *shape, angle))
    return placed


def add_pale_sky(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replace the top of `photo`, down to an uneven horizon, by an almost white sky."""
    height, width = photo.shape[:2]
    horizon = np.interp(np.arange(width), np.linspace(0, width, 9), rng.uniform(0.25, 0.45, 9) * height)
    sky = rng.uniform(232, 248) + np.array([-4, -1, 4]) * rng.uniform(0, 1) + np.linspace(0, 8, height)[:, None, None]
    return np.where((np.arange(height)[:, None] < horizon)[..., None], sky.clip(0, 255), photo).astype(np.uint8)


def compose_page(
    photos: Sequence[np.ndarray], rectangles: Sequence[Rectangle], style: Style, rng: np.random.Generator, dpi: float
) -> tuple[np.ndarray, list[Rectangle]]:
    """Return a uint8 scan of A4 with uint8 RGB `photos` at `rectangles`, and those rectangles in pixels."""
    scale = dpi / 25.4
    width, height = (round(length * scale) for length in A4)

    def create_noise(cell_size: float) -> np.ndarray:
        coarse = rng.standard_normal((int(height / cell_size), int(width / cell_size)), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    texture = style.texture * (create_noise(0.4 * scale) + 0.4 * create_noise(12 * scale))
    page = np.float32(style.background) + texture[..., None]
    truths = [Rectangle(r.x * scale, r.y * scale, r.width * scale, r.height * scale, r.angle) for r in rectangles]
    for photo, truth in zip(photos, truths, strict=True):
        border, size = round(style.border * scale), (round(truth.width), round(truth.height))
        picture = cv2.resize(photo, (size[0] - 2 * border, size[1] - 2 * border), interpolation=cv2.INTER_AREA)
        sheet = cv2.copyMakeBorder(np.float32(picture), *[border] * 4, cv2.BORDER_CONSTANT, value=style.paper)
        start = np.maximum(truth.corners.min(0) - 5 * scale, 0).astype(int)
        window = page[
            start[1] : int(truth.corners[:, 1].max() + 5 * scale), start[0] : int(truth.corners[:, 0].max() + 5 * scale)
        ]
        corners = np.float32([[0, 0], [size[0], 0], size]) - 0.5
        matrix = cv2.getAffineTransform(corners, np.float32(truth.corners[:3] - start - 0.5))
        coverage = np.ones(sheet.shape[:2], np.float32)
        if style.shadow_depth:
            shifted = matrix + np.column_stack([np.zeros((2, 2)), np.multiply(style.shadow_offset, scale)])
            shadow = cv2.warpAffine(coverage, shifted, window.shape[1::-1])
            window *= 1 - style.shadow_depth * cv2.GaussianBlur(shadow, (0, 0), style.shadow_width * scale)[..., None]
        window *= 1 - cv2.warpAffine(coverage, matrix, window.shape[1::-1])[..., None]
        window += cv2.warpAffine(sheet, matrix, window.shape[1::-1])
    for x, y in rng.uniform(0, (width, height), (30, 2)).astype(int).tolist():  # dust
        cv2.circle(page, (x, y), round(rng.uniform(0.05, 0.25) * scale), (128, 128, 128), -1)
    lighting = 1 - rng.uniform(0, 0.03) * np.linspace(-1, 0.7, width, dtype=np.float32)[:, None] ** 2
    page = cv2.GaussianBlur(page, (0, 0), 0.6) * lighting + style.noise * create_noise(1)[..., None]
    return np.rint(page.clip(0, 255)).astype(np.uint8), truths


def compute_iou(first: Rectangle, second: Rectangle) -> float:
    overlap = first.compute_overlap(second)
    return overlap / (first.area + second.area - overlap)
