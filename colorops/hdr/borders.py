"""The border of the anchor that a shifted frame does not cover. Repeating the frame's edge would leave streaks."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from colorops.hdr.filters import apply_table
from colorops.hdr.frame import Frame
from colorops.hdr.registration import upsample_region
from colorops.numerics.resize import resize_image
from colorops.pixels import to_dtype, to_float
from colorops.register.warp import transform_points

_BLOCK_SIZE = 256


@dataclass(frozen=True)
class BorderFill:
    """What a frame would have recorded beyond its edge, in the anchor's geometry at the size of the proxy."""

    png: bytes
    """uint16, and black away from the border. It is compressed because a batch holds one for every frame."""

    @classmethod
    def estimate(cls, frame: Frame, anchor: Frame, tables: Sequence[np.ndarray], white_level: float) -> BorderFill:
        """Predict the registered `frame` from `anchor`. `tables` are their radiance tables.

        Where the anchor is clipped, the values that the frame has in the same highlight are extended smoothly.
        """
        levels = np.linspace(0, 1, len(tables[1]))
        curves = np.stack([np.interp(tables[1][:, c], tables[0][:, c], levels) for c in range(3)], 1)
        border = cv2.dilate((~frame.mask).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
        anchor_values = anchor.pixels[border]
        values = apply_table(anchor_values[None], curves.astype(np.float32))[0]

        def measure_clipping(codes: np.ndarray) -> np.ndarray:
            return np.clip((to_float(codes) - white_level + 0.06) / 0.04, 0, 1)

        for channel, clipping in enumerate(measure_clipping(anchor_values).T):
            if clipping.any():
                weights = measure_clipping(anchor.pixels[::2, ::2, channel]) * frame.mask[::2, ::2]
                extended = _extend_smoothly(to_float(frame.pixels[::2, ::2, channel]), weights)
                values[:, channel] += clipping * np.maximum(
                    resize_image(extended, border.shape)[border] - values[:, channel], 0
                )
        pixels = np.zeros(anchor.pixels.shape, np.uint16)
        pixels[border] = to_dtype(values, np.uint16)
        return cls(cv2.imencode(".png", pixels)[1].tobytes())

    def decode(self) -> np.ndarray:
        return np.asarray(cv2.imdecode(np.frombuffer(self.png, np.uint8), cv2.IMREAD_UNCHANGED))


def fill_border(
    warped: np.ndarray, fill: np.ndarray, homography: np.ndarray, shape: Sequence[int], origin: tuple[int, int]
) -> None:
    """Replace the pixels of `warped` that `homography` maps outside a frame of `shape`.

    `warped` is the region of the anchor whose top left pixel is `origin`. `fill` is a small image of the whole anchor.
    """
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    outline = transform_points(np.linalg.inv(homography), corners * np.array(shape[1::-1], np.float32) - 0.5)
    for top in range(0, len(warped), _BLOCK_SIZE):
        for left in range(0, warped.shape[1], _BLOCK_SIZE):
            block = warped[top : top + _BLOCK_SIZE, left : left + _BLOCK_SIZE]
            points = corners * (block.shape[1] - 1, len(block) - 1) + (left, top)
            if all(cv2.pointPolygonTest(outline, point, False) > 0 for point in points.tolist()):
                continue
            is_outside = np.ones(block.shape[:2], np.uint8)
            cv2.fillConvexPoly(is_outside, np.rint(16 * (outline - (left, top))).astype(np.int32), (0,), shift=4)
            x, y = origin[0] + left, origin[1] + top
            values = upsample_region(fill, shape, slice(y, y + len(block)), slice(x, x + block.shape[1]))
            cv2.copyTo(to_dtype(values, warped.dtype), is_outside, block)


def _extend_smoothly(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Interpolate the pixels that have `weights` over a whole channel, by the push-pull algorithm at half the size."""
    pyramid = [resize_image(np.dstack([image * weights, weights]), [max(n // 2, 1) for n in weights.shape])]
    while min(pyramid[-1].shape[:2]) > 2:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    sums = pyramid.pop()
    for level in reversed(pyramid):
        sums = level + 0.3 * cv2.pyrUp(sums, dstsize=level.shape[1::-1])
    return sums[..., 0] / (sums[..., 1] + 1e-12)
