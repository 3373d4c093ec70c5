"""Rotated rectangles. Coordinates are continuous: a pixel's centre is at its index plus 0.5."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

_TILE_SIZE = 2048


@dataclass(frozen=True)
class Rectangle:
    x: float
    y: float
    """Those of the centre."""
    width: float
    height: float
    angle: float = 0
    """In degrees, counterclockwise as displayed."""

    @classmethod
    def enclose(cls, points: np.ndarray, angle: float) -> Self:
        """Return the smallest rectangle at `angle` around (N, 2) `points`."""
        axes = get_axes(angle)
        low, high = (points @ axes.T).min(0), (points @ axes.T).max(0)
        (x, y), (width, height) = ((low + high) / 2 @ axes).tolist(), (high - low).tolist()
        return cls(x, y, width, height, angle)

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def corners(self) -> np.ndarray:
        """(4, 2), clockwise from the top left."""
        offsets = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (self.width / 2, self.height / 2)
        return np.asarray((self.x, self.y) + offsets @ get_axes(self.angle))

    def expand(self, top: float, right: float, bottom: float, left: float) -> Rectangle:
        x, y = ((self.x, self.y) + np.array([right - left, bottom - top]) / 2 @ get_axes(self.angle)).tolist()
        return Rectangle(x, y, self.width + left + right, self.height + top + bottom, self.angle)

    def turn(self, side: int) -> Rectangle:
        """Return the same rectangle, with `side` as its top. Sides count clockwise from the top."""
        width, height = (self.height, self.width) if side % 2 else (self.width, self.height)
        return Rectangle(self.x, self.y, width, height, self.angle - 90 * side)

    def compute_overlap(self, other: Rectangle) -> float:
        """Return the area of the intersection."""
        return float(cv2.intersectConvexConvex(*(np.float32(each.corners) for each in (self, other)))[0])  # type: ignore[call-overload]

    def draw(self, mask: np.ndarray, value: int) -> None:
        cv2.fillConvexPoly(mask, np.rint(self.corners - 0.5).astype(np.int32), (value,))


def get_axes(angle: float) -> np.ndarray:
    """Return the unit vectors along the width and the height of a rectangle at `angle`, as rows."""
    cosine, sine = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return np.array([[cosine, -sine], [sine, cosine]])


def extract_rectangle(image: np.ndarray, rectangle: Rectangle, interpolation: int = cv2.INTER_LANCZOS4) -> np.ndarray:
    """Return the content of `rectangle`, upright and at the scale of `image`. Beyond `image`, its edge is repeated."""
    width, height = (max(1, round(length)) for length in (rectangle.width, rectangle.height))
    axes = get_axes(rectangle.angle)
    origin = (rectangle.x - 0.5, rectangle.y - 0.5) - np.array([width - 1, height - 1]) / 2 @ axes
    if rectangle.angle == 0 and interpolation == cv2.INTER_LANCZOS4:  # copy the samples unchanged
        origin, interpolation = np.rint(origin), cv2.INTER_NEAREST
    result = np.empty((height, width, *image.shape[2:]), image.dtype)
    # OpenCV's warps address pixels with 16 bits, so each tile is warped from its own window.
    for top in range(0, height, _TILE_SIZE):
        for left in range(0, width, _TILE_SIZE):
            tile = result[top : top + _TILE_SIZE, left : left + _TILE_SIZE]
            corners = origin + ((left, top) + np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * tile.shape[1::-1]) @ axes
            start = np.clip(corners.min(0) - 6, 0, np.array(image.shape[1::-1]) - 1).astype(int)
            stop = np.maximum(corners.max(0) + 6, start + 1).astype(int)
            tile[...] = cv2.warpAffine(
                image[start[1] : stop[1], start[0] : stop[0]],
                np.column_stack([axes.T, corners[0] - start]),
                tile.shape[1::-1],
                flags=interpolation | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
    return result
