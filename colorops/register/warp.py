"""Geometric transforms of points, images and masks. Pixel centres have integer coordinates, ordered (x, y)."""

from collections.abc import Sequence

import cv2
import numpy as np


def make_scaling_homography(shape: Sequence[int], new_shape: Sequence[int]) -> np.ndarray:
    """Return the homography from an image of `shape` to its copy resized to `new_shape`."""
    y, x = new_shape[0] / shape[0], new_shape[1] / shape[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def rescale_homography(homography: np.ndarray, shape: Sequence[int], new_shape: Sequence[int]) -> np.ndarray:
    """Convert a homography between two images of `shape` to their copies of `new_shape`. The identity stays exact."""
    if is_identity(homography):
        return homography
    return make_scaling_homography(shape, new_shape) @ homography @ make_scaling_homography(new_shape, shape)


def is_identity(homography: np.ndarray) -> bool:
    return np.array_equal(homography, np.eye(3))


def transform_points(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a homography to float32 points (..., 2)."""
    return cv2.perspectiveTransform(points.reshape(1, -1, 2), homography).reshape(points.shape)


def project_points(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Like `transform_points`, but return NaN for points behind the second camera, which a homography mirrors."""
    depth = (points @ homography[2, :2] + homography[2, 2]) * np.linalg.det(homography)
    return np.where(depth[..., None] > 0, transform_points(homography, points), np.float32("nan"))


def make_pixel_grid(shape: Sequence[int]) -> np.ndarray:
    """Return the coordinates of every pixel, as float32 (h, w, 2)."""
    return np.dstack(np.meshgrid(np.arange(shape[1], dtype=np.float32), np.arange(shape[0], dtype=np.float32)))


def sample_image(image: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Interpolate `image` bicubically at float32 `coordinates` (h, w, 2), replicating its border."""
    return cv2.remap(image, coordinates[..., 0], coordinates[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def sample_mask(mask: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Return bool (h, w): True where `coordinates` are at least one pixel inside the True region of `mask`."""
    eroded = cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))
    return cv2.remap(eroded, coordinates[..., 0], coordinates[..., 1], cv2.INTER_NEAREST) > 0
