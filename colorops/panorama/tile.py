"""The proxy of a tile that stays in memory while its panorama is fitted."""

from dataclasses import dataclass

import cv2
import numpy as np

from colorops.color.perceptual import to_perceptual
from colorops.color.space import SRGB, ColorSpace
from colorops.color.vignetting import CameraFrame
from colorops.errors import ColoropsError
from colorops.numerics.resize import downscale_image, resize_mask
from colorops.pixels import to_dtype, to_float, to_rgb
from colorops.register.features import Features, detect_features

PROXY_SIZE = 640
"""The longest side at which the features of an opaque tile are detected."""

_STORED_SIZE = 400
_MIN_SIZE = 24
_MAX_PROXY_PIXELS = 1_200_000
_FEATURE_COUNT = 1200


@dataclass(frozen=True)
class Tile:
    """A downscaled tile. "Points" are pixel positions in it; "coordinates" are fractions of its width and height."""

    pixels: np.ndarray
    """uint8 (h, w, 3): perceptual values in the primaries of `space`."""
    mask: np.ndarray
    """bool (h, w): the pixels that may be compared."""
    features: Features
    space: ColorSpace
    frame: CameraFrame
    is_gray: bool

    @property
    def size(self) -> tuple[int, ...]:
        """The width and the height."""
        return self.mask.shape[::-1]

    def to_coordinates(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) / self.size


def compute_proxy_size(mask: np.ndarray | None) -> int:
    """Return the longest side that `create_tile` uses of an image with this mask.

    A remapped tile that wraps around a 360-degree canvas is as wide as the canvas, and mostly transparent.
    """
    if mask is None or not mask.any():
        return PROXY_SIZE
    scale = min(PROXY_SIZE / 2 / np.sqrt(np.count_nonzero(mask)), np.sqrt(_MAX_PROXY_PIXELS / mask.size))
    return max(PROXY_SIZE, int(max(mask.shape) * scale))


def create_tile(
    image: np.ndarray, *, mask: np.ndarray | None = None, space: ColorSpace = SRGB, is_remapped: bool = False
) -> Tile:
    """Downscale an (H, W, 3) or (H, W) image of any dtype. `mask`, of any size, is True where it is opaque.

    If `is_remapped`, a stitcher has warped the image, and the camera's frame is estimated from `mask`.
    """
    proxy_size = compute_proxy_size(mask)
    image = to_perceptual(to_float(to_rgb(downscale_image(image, proxy_size))), space)
    pixels = to_dtype(downscale_image(image, proxy_size * _STORED_SIZE // PROXY_SIZE), np.uint8)
    small_mask = resize_mask(mask, pixels.shape)
    height, width = small_mask.shape
    if not small_mask.any():
        raise ColoropsError("the tile has no opaque area to match. Use the tile as it was shot")
    if min(height, width) < _MIN_SIZE and not is_remapped:
        raise ColoropsError(
            f"the tile is too small: it is {width}x{height} pixels after downscaling, and the minimum is {_MIN_SIZE}. "
            "Use the tile as it was shot"
        )
    detected = detect_features(image, mask=mask, max_size=proxy_size, max_count=_FEATURE_COUNT)
    points = (detected.points + 0.5) * np.divide((height, width), detected.shape)[::-1] - 0.5
    features = Features(points.astype(np.float32), detected.descriptors, (height, width))
    frame = _estimate_frame(small_mask) if is_remapped else CameraFrame(width / height)
    return Tile(pixels, small_mask, features, space, frame, is_gray=bool(np.ptp(pixels[::4, ::4], axis=2).max() <= 1))


def _estimate_frame(mask: np.ndarray) -> CameraFrame:
    """Return the rectangle that has the centroid and the second moments of `mask`."""
    height, width = mask.shape
    opaque_columns = mask.any(0)
    wraps_around = bool(opaque_columns[:3].any() and opaque_columns[-3:].any() and not opaque_columns[3:-3].all())
    start = 3 + int(opaque_columns[3:].argmin()) if wraps_around else 0
    moments = cv2.moments(np.roll(mask, -start, 1).astype(np.uint8))
    x, y, x_variance, y_variance = (moments[name] / moments["m00"] for name in ("m10", "m01", "mu20", "mu02"))
    half_size = (3 * x_variance + 0.25) ** 0.5 / width, (3 * y_variance + 0.25) ** 0.5 / height
    return CameraFrame(width / height, ((x + start + 0.5) / width % 1, (y + 0.5) / height), half_size, wraps_around)
