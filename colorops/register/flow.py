"""Dense, smooth optical flow: the lens distortion, parallax and warps that remain after a homography."""

import cv2
import numpy as np

from colorops.numerics.resize import resize_image
from colorops.register.agreement import compute_local_correlation
from colorops.register.filters import blur_image, normalize_contrast_uint8, to_gray
from colorops.register.warp import make_pixel_grid, sample_image, sample_mask

# The smallest height or width for which DIS can build its pyramid.
_MIN_SIZE = 32
# Each pass: the sigma of the contrast normalization and the smoothing radius, in pixels, and the finest pyramid level.
_PASSES = ((8.0, 12.0, 1), (4.0, 8.0, 1), (2.0, 6.0, 0))


def refine_coordinates(image: np.ndarray, other: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Refine `coordinates`, the float32 (h, w, 2) location in `other` of each pixel of `image`.

    The images have about one scale and are a few hundred pixels long. The flow is weighted by local correlation and
    interpolated elsewhere, so that objects in only one image do not distort it.
    """
    if min(image.shape[:2]) < _MIN_SIZE:
        return coordinates
    luma, other_luma, grid = to_gray(image), to_gray(other), make_pixel_grid(image.shape)
    other_mask = np.ones(other_luma.shape, bool)
    gradient_y, gradient_x = np.gradient(coordinates, axis=(0, 1))

    def apply_displacement(offsets: np.ndarray) -> np.ndarray:
        return coordinates + gradient_x * offsets[..., :1] + gradient_y * offsets[..., 1:]

    displacement = np.zeros_like(grid)
    for contrast_sigma, radius, finest_level in _PASSES:
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        dis.setFinestScale(finest_level)
        fixed, moving = (
            normalize_contrast_uint8(luma, contrast_sigma),
            normalize_contrast_uint8(sample_image(other_luma, apply_displacement(displacement)), contrast_sigma),
        )
        flow = dis.calc(fixed, moving, np.zeros_like(grid))
        displacement = flow + sample_image(displacement, grid + flow)
        candidate = apply_displacement(displacement)
        correlation = compute_local_correlation(luma, sample_image(other_luma, candidate), 4.0)
        displacement = _smooth_displacement(
            displacement, np.clip(correlation - 0.3, 0, 1) ** 3 * sample_mask(other_mask, candidate), radius
        )
    return apply_displacement(displacement)


def _smooth_displacement(displacement: np.ndarray, confidence: np.ndarray, radius: float) -> np.ndarray:
    """Smooth a field by normalized convolution, from coarse to fine, which also fills regions of zero `confidence`."""
    small_shape = (displacement.shape[0] // 4, displacement.shape[1] // 4)
    weight = resize_image(confidence, small_shape)
    weighted = resize_image(displacement * confidence[..., None], small_shape)
    field = np.zeros_like(weighted)
    for sigma in (2 * radius, radius, radius / 2, radius / 4, radius / 4):
        field += blur_image(weighted - field * weight[..., None], sigma) / (
            blur_image(weight, sigma)[..., None] + 0.005
        )
    return resize_image(field, displacement.shape)
