"""Direct alignment: the subpixel homography of a small camera motion, by Lucas-Kanade and IRLS."""

from dataclasses import dataclass

import cv2
import numpy as np

from colorops.numerics.irls import compute_geman_mcclure_weights
from colorops.numerics.resize import resize_image, resize_mask
from colorops.register.filters import blur_image, normalize_contrast
from colorops.register.warp import make_pixel_grid, make_scaling_homography, transform_points

_BLOCK_SIZE = 8
# The lower limit of a block's standard error in pixels, so that a few sharp blocks cannot dominate the fit.
_MIN_SHIFT_ERROR = 0.06
# Shift in x and y, roll, zoom, stretch, shear, and tilt in x and y: each as the entries of a 3 x 3 matrix.
_MOTION_BASIS = np.array(
    [
        [0, 0, 1, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 1, 0, 0, 0],
        [0, -1, 0, 1, 0, 0, 0, 0, 0],
        [1, 0, 0, 0, 1, 0, 0, 0, 0],
        [1, 0, 0, 0, -1, 0, 0, 0, 0],
        [0, 1, 0, 1, 0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 1, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 1, 0],
    ],
    float,
)


@dataclass(frozen=True)
class Refinement:
    homography: np.ndarray
    """From the pixels of the first image to those of the second."""
    support: float
    """The fraction of the image whose texture correlates under the homography."""
    motion: float
    """The displacement of that texture, in pixels (root mean square)."""
    significance: float
    """The chi-square of that motion: below a few dozen, noise could explain it."""


def refine_homography(
    image: np.ndarray,
    other: np.ndarray,
    initial: np.ndarray,
    *,
    mask: np.ndarray | None = None,
    coarsest_size: int = 80,
) -> Refinement:
    """Refine the homography `initial` between two gray float32 images of one size, from coarse to fine.

    The error of `initial` must be at most about two pixels at an image size of `coarsest_size`. After
    `normalize_contrast`, each block gives a Lucas-Kanade shift, weighted by its correlation and by its residual. A
    prior keeps unconstrained parameters close to a camera rotation. `mask` is True where both images are valid.
    """
    pyramid = [(image, other)]
    while max(pyramid[-1][0].shape) >= 1.5 * coarsest_size and min(pyramid[-1][0].shape) >= 6 * _BLOCK_SIZE:
        shape = [length // 2 for length in pyramid[-1][0].shape]
        pyramid.append((resize_image(pyramid[-1][0], shape), resize_image(pyramid[-1][1], shape)))
    homography = initial
    for first, second in reversed(pyramid):
        to_level = make_scaling_homography(image.shape, first.shape)
        valid = resize_mask(mask, first.shape).astype(np.float32)
        fixed, moving = (normalize_contrast(blur_image(each, 0.7), 2.5) * valid for each in (first, second))
        refinement = Refinement(to_level @ homography @ np.linalg.inv(to_level), 0.0, 0.0, 0.0)
        for _ in range(int(np.clip(1500 // max(first.shape), 1, 6))):
            refinement, step_pixels = _apply_gauss_newton_step(fixed, moving, refinement.homography)
            if step_pixels < 0.03:
                break
        homography = np.linalg.inv(to_level) @ refinement.homography @ to_level
    return refinement


def _apply_gauss_newton_step(fixed: np.ndarray, moving: np.ndarray, homography: np.ndarray) -> tuple[Refinement, float]:
    """Return the result of one IRLS Gauss-Newton step, and the RMS displacement of that step in pixels."""
    height, width = fixed.shape
    length = max(height, width)
    centers, tensors, gradients, correlation = _measure_blocks(fixed, moving, homography)
    to_unit = np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, length]]) / length
    unit = to_unit @ homography @ np.linalg.inv(to_unit)
    motion = _MOTION_BASIS @ (unit / unit[2, 2] - np.eye(3)).ravel() / (_MOTION_BASIS**2).sum(1)

    points = np.column_stack([transform_points(to_unit, centers), np.ones(len(centers))])
    derivatives = (points @ _MOTION_BASIS.reshape(24, 3).T).reshape(-1, 8, 3).transpose(0, 2, 1)
    jacobians = length * (derivatives[:, :2] - points[:, :2, None] * derivatives[:, 2:])
    weighted = tensors @ jacobians
    shifts = np.linalg.solve(tensors + 1e-3 * np.eye(2), gradients[..., None])[..., 0]
    prior_mean, deviation = _get_camera_prior(motion)
    step, weights = np.zeros(8), np.ones(len(centers))
    for squared_scale in (200, 50, 12, 6, 6):
        rows = (jacobians * weights[:, None, None]).reshape(-1, 8).T
        information = rows @ weighted.reshape(-1, 8)
        gradient = rows @ gradients.ravel() + (prior_mean - motion) / deviation**2
        step = np.linalg.solve(information + np.diag(deviation**-2.0), gradient)
        residuals = shifts - (jacobians.reshape(-1, 8) @ step).reshape(-1, 2)
        weights = compute_geman_mcclure_weights(
            np.einsum("ni,nij,nj->n", residuals, tensors, residuals) / squared_scale
        )

    motion = motion + step
    total = (information[0, 0] + information[1, 1]) / 2 / length**2 + 1e-9
    significance = float(motion @ information @ motion)
    refined = np.linalg.inv(to_unit) @ (np.eye(3) + (motion @ _MOTION_BASIS).reshape(3, 3)) @ to_unit
    support = float((np.clip(2 * correlation - 1, 0, 1) * np.sqrt(weights)).mean())
    refinement = Refinement(refined, support, float(np.sqrt(significance / total)), significance)
    return refinement, float(np.sqrt(step @ information @ step / total))


def _measure_blocks(fixed: np.ndarray, moving: np.ndarray, homography: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each block's centre, the inverse covariance of its shift, that times the shift, and its correlation."""
    block_size = _BLOCK_SIZE * (1 + max(fixed.shape) // 800)
    rows, columns = (max(1, length // block_size) for length in fixed.shape)
    size = min(columns * block_size, fixed.shape[1]), min(rows * block_size, fixed.shape[0])
    fixed = fixed[: size[1], : size[0]]
    warped = cv2.warpPerspective(moving, homography, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)

    def average_blocks(array: np.ndarray) -> np.ndarray:
        return cv2.resize(array, (columns, rows), interpolation=cv2.INTER_AREA).ravel().astype(float)

    total, error = fixed + warped, fixed - warped
    gradient_x, gradient_y = (cv2.Sobel(total, -1, dx, 1 - dx, ksize=1, scale=0.25) for dx in (1, 0))
    sum_energy, difference_energy = average_blocks(total * total), average_blocks(error * error)
    correlation = (sum_energy - difference_energy) / (sum_energy + difference_energy + 0.02)
    cross_term = average_blocks(gradient_x * gradient_y)
    tensors = np.stack(
        [average_blocks(gradient_x * gradient_x), cross_term, cross_term, average_blocks(gradient_y * gradient_y)], 1
    ).reshape(-1, 2, 2)
    gradients = np.stack([average_blocks(gradient_x * error), average_blocks(gradient_y * error)], 1)

    centers = make_pixel_grid((rows, columns)).reshape(-1, 2) * block_size + np.float32((block_size - 1) / 2)
    mapped = transform_points(homography, centers)
    inside = ((mapped >= block_size / 2 - 1) & (mapped <= np.array(moving.shape[::-1]) - block_size / 2)).all(1)
    correlation = np.clip(correlation, 0, 1) * inside
    # The noise of neighbouring pixels is correlated, so about one in eight is an independent measurement.
    weight = block_size**2 / 8 * correlation**4 / (difference_energy + 0.01)
    weight /= 1 + weight * (tensors[:, 0, 0] + tensors[:, 1, 1]) * _MIN_SHIFT_ERROR**2
    return centers, tensors * weight[:, None, None], gradients * weight[:, None], correlation


def _get_camera_prior(motion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the prior mean and standard deviation of each motion parameter.

    A rotation that shifts the image by t tilts it by -t / f², for a focal length f of about the image's length.
    """
    rotation = float(np.hypot(*motion[:2]))
    skew, tilt = 0.0007 + 0.02 * rotation + rotation**2, 0.001 + 0.7 * rotation
    zoom = 0.004 + abs(motion[3]) / 2
    prior_mean = np.concatenate([motion[:3], np.zeros(3), -0.8 * motion[:2]])
    return prior_mean, np.array([0.01, 0.01, 0.01, zoom, skew, skew, tilt, tilt])
