"""Outlines of the regions of a mask."""

import cv2
import numpy as np

from colorops.split.rectangle import Rectangle

_MIN_SEGMENT_LENGTH = 20


def find_outlines(mask: np.ndarray, min_width: int = 1) -> list[np.ndarray]:
    """Return the (N, 2) int32 outer contours, largest first, without the parts that are thinner than `min_width`."""
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if min_width > 1:
        filled = np.zeros(mask.shape, np.uint8)
        cv2.drawContours(filled, contours, -1, (1,), cv2.FILLED)
        return find_outlines(cv2.morphologyEx(filled, cv2.MORPH_OPEN, np.ones((min_width, min_width), np.uint8)))
    return sorted((contour[:, 0] for contour in contours), key=cv2.contourArea, reverse=True)


def fill_outline(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(mask, [outline], (1,))
    return mask


def get_hull_area(outline: np.ndarray) -> float:
    return cv2.contourArea(cv2.convexHull(outline))


def find_segments(outline: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the straight parts of `outline`: (N, 2, 2) end points, lengths, and angles from -45 to 45 degrees."""
    vertices = cv2.approxPolyDP(outline, 2.5, True)[:, 0] + 0.5
    ends = np.stack([vertices, np.roll(vertices, -1, 0)], 1)
    x, y = (ends[:, 1] - ends[:, 0]).T
    lengths, angles = np.hypot(x, y), (np.degrees(np.arctan2(-y, x)) + 45) % 90 - 45
    is_long = lengths >= min(_MIN_SEGMENT_LENGTH, lengths.max())
    return ends[is_long], lengths[is_long], angles[is_long]


def list_angles(outline: np.ndarray) -> list[float]:
    """Return the modes of the segments' angles, the strongest first."""
    _, lengths, angles = find_segments(outline)
    differences = (angles - angles[:, None] + 45) % 90 - 45
    weights, modes = lengths**1.5 + 1e-6, list[float]()
    while weights.any() and len(modes) < 12:
        best = ((abs(differences) < 1.5) @ weights).argmax()
        members = abs(differences[best]) < 1.5
        modes.append(float(angles[best] + np.average(differences[best], weights=weights * members)))
        weights = weights * ~members
    return modes


def enclose_outline(outline: np.ndarray, angle: float | None = None) -> Rectangle:
    angle = list_angles(outline)[0] if angle is None else angle
    return Rectangle.enclose(outline + 0.5, angle).expand(0.5, 0.5, 0.5, 0.5)
