"""The background of a scan: the scanner's lid or an album's paper. Values are encoded RGB from 0 to 255."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from colorops.numerics.resize import downscale_image

SEGMENT_LENGTH = 16
"""Edges are measured on the means of this many pixels along them."""
MIN_SHADOW_RATIO = 0.35
"""The darkest shadow, as a fraction of the background's value."""
_FIT_SIZE = 240
_MODE_RADIUS = 8
_MIN_RING_FRACTION = 0.2
_MAX_THRESHOLD = 18


@dataclass(frozen=True, eq=False)
class Page:
    """A scan with a model of its background."""

    pixels: np.ndarray
    """(H, W, 3) float32."""
    background: np.ndarray
    """The same shape: a quadratic surface, which follows uneven lighting."""
    threshold: float
    """The smallest difference from `background` that is not its noise or texture."""
    edge_threshold: float
    """The same for a step between the means of segments."""

    @cached_property
    def level(self) -> float:
        """The mean value of `background`."""
        return float(self.background.mean())

    @cached_property
    def smooth(self) -> np.ndarray:
        return cv2.GaussianBlur(self.pixels, (0, 0), 1)

    @cached_property
    def distance(self) -> np.ndarray:
        return compute_magnitude(self.smooth - self.background)

    @cached_property
    def is_shadow(self) -> np.ndarray:
        """Where a pixel has the colour of the background, in or out of a shadow."""
        ratio = np.clip(
            _average_channels(self.smooth) / (_average_channels(self.background) + 1e-3), MIN_SHADOW_RATIO, 1
        )
        return compute_magnitude(self.smooth - ratio[..., None] * self.background) < self.threshold + 8 * (1 - ratio)

    @cached_property
    def sharpness(self) -> np.ndarray:
        """A difference of Gaussians, which is large at a print's edge and small in its shadow."""
        return compute_magnitude(self.smooth - cv2.GaussianBlur(self.smooth, (0, 0), 1.4))

    @property
    def min_print_area(self) -> float:
        return 0.006 * self.pixels.shape[0] * self.pixels.shape[1]


def compute_magnitude(differences: np.ndarray) -> np.ndarray:
    """Return the root mean square over the last axis."""
    return np.asarray(np.sqrt(np.einsum("...c,...c", differences, differences) / 3))


def model_backgrounds(pixels: np.ndarray) -> Iterator[Page]:
    """Yield a page for each colour that covers much of the scan's outer ring, the commonest first."""
    small = downscale_image(pixels, _FIT_SIZE)
    ring = np.ones(small.shape[:2], bool)
    ring[8:-8, 8:-8] = False
    remaining = ring.copy()
    for _ in range(2):
        samples = small[remaining]
        if not len(samples):
            return
        seeds = samples[:: max(1, len(samples) // 64)]
        counts = (compute_magnitude(seeds[:, None] - samples) < _MODE_RADIUS).sum(1)
        if counts.max() < _MIN_RING_FRACTION * ring.sum():
            return
        seed_mask = remaining & (compute_magnitude(small - seeds[counts.argmax()]) < _MODE_RADIUS)
        surface, inliers = _fit_surface(small, seed_mask)
        remaining &= ~(inliers | seed_mask)
        page = _measure_noise(pixels, cv2.resize(surface, pixels.shape[1::-1]), inliers)
        if page and page.threshold < _MAX_THRESHOLD:
            yield page


def _fit_surface(small: np.ndarray, inliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a quadratic by trimmed least squares. The trimming keeps white borders out of a white lid's model."""
    y, x = (2 * axis / len(small) - 1 for axis in np.indices(small.shape[:2]))
    x = x - x.mean()
    basis = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], -1)
    core = inliers
    for iteration in range(8):
        rows = basis[core]
        ridge = np.diag([0, 1, 1, 1, 1, 1]) * 1e-4 * len(rows)
        surface = basis @ np.linalg.solve(rows.T @ rows + ridge, rows.T @ small[core])
        residual = compute_magnitude(small - surface)
        scale = max(float(np.median(residual[inliers])), 0.15)
        if iteration >= 3:  # the seeds are fitted; grow over the whole scan
            inliers = residual <= 4 * scale
        core = inliers & (residual <= (scale if iteration < 3 else 3 * scale))
    return surface.astype(np.float32), inliers


def _measure_noise(pixels: np.ndarray, background: np.ndarray, inliers: np.ndarray) -> Page | None:
    interior = cv2.resize(cv2.erode(inliers.view(np.uint8), np.ones((3, 3))), pixels.shape[1::-1]) > 0
    rows, columns = (axis[::7] for axis in np.nonzero(interior[::2, ::2]))
    if len(rows) < 50:
        return None
    samples = 2 * rows, 2 * columns
    distance = compute_magnitude(cv2.GaussianBlur(pixels, (0, 0), 1)[samples] - background[samples])
    steps = cv2.filter2D(cv2.blur(pixels, (SEGMENT_LENGTH, 1)), -1, np.array([[-1.0], [0], [1]]))
    edge_noise = np.quantile(compute_magnitude(steps[samples]), 0.8)
    return Page(pixels, background, max(1.5, 2.6 * float(np.quantile(distance, 0.8))), max(0.6, 2 * float(edge_noise)))


def _average_channels(image: np.ndarray) -> np.ndarray:
    return cv2.transform(image, np.full((1, 3), 1 / 3))
