"""A small subject on a black background, such as the moon. The whole frame has too little texture to be registered."""

from dataclasses import dataclass

import cv2
import numpy as np

from colorops.hdr.frame import Frame
from colorops.register.filters import to_gray

_MAX_BACKGROUND, _MIN_CONTRAST = 0.08, 0.04
_MIN_DIAMETER = 8


@dataclass(frozen=True)
class Subject:
    center: np.ndarray
    """Integer x and y."""
    diameter: int

    def crop(self, frame: Frame, size: int) -> Frame:
        """Return the square of `size` around the subject. Beyond the frame, its edge is repeated."""
        columns, rows = self.center[:, None] + np.arange(size) - size // 2
        return Frame(frame.pixels.take(rows, 0, mode="clip").take(columns, 1, mode="clip"))


def find_subject(frame: Frame) -> Subject | None:
    """Return the subject of a frame that is black but for one region, of less than half its height and width."""
    if (background := float(frame.quantiles[len(frame.quantiles) // 2].mean())) > _MAX_BACKGROUND:
        return None
    contrast = cv2.blur(to_gray(frame.pixels), (3, 3)) - background
    is_bright = contrast > max(0.1 * contrast.max(), _MIN_CONTRAST / 2)
    if contrast.max() < _MIN_CONTRAST:
        return None
    statistics = cv2.connectedComponentsWithStats(is_bright.view(np.uint8))[2][1:]
    left, top, width, height, area = statistics[statistics[:, cv2.CC_STAT_AREA].argmax()].tolist()
    if area < 0.6 * is_bright.sum() or not _MIN_DIAMETER <= max(width, height) < min(is_bright.shape) / 2:
        return None
    return Subject(np.array([left + width // 2, top + height // 2]), max(width, height))
