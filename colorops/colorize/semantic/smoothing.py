"""Edge-aware smoothing by weighted least squares, as separable passes (Min et al. 2014).

The tokens of a plain background partly describe the face beside it, which would get a halo. So color is held constant
where the image shows no edge at all, whatever the network says.
"""

import cv2
import numpy as np

from colorops.jit import kernel

RADIUS = 0.06
"""How far color spreads on a perfectly flat surface, as a fraction of the longer side."""
EDGE_SCALE = 0.6
"""The step in L* between adjacent pixels at which their coupling has fallen to 1/e."""
PASS_COUNT = 3


def smooth_colors(ab: np.ndarray, lightness: np.ndarray) -> np.ndarray:
    """Return (2, H, W) float32 `ab`, evened out within the flat regions of `lightness`."""
    strength = (RADIUS * max(lightness.shape)) ** 2
    # The median removes grain and keeps steps.
    guide = cv2.medianBlur(lightness, 3)
    couplings = [np.exp(-abs(np.diff(image, axis=0)) / np.float32(EDGE_SCALE)) for image in (guide, guide.T.copy())]
    result = ab.copy()
    for index in range(PASS_COUNT):
        fraction = 1.5 * 4 ** (PASS_COUNT - 1 - index) / (4**PASS_COUNT - 1)
        for coupling in couplings:
            _solve_columns(result, coupling * np.float32(strength * fraction))
            result = np.ascontiguousarray(result.transpose(0, 2, 1))
    return result


@kernel
def _solve_columns(planes: np.ndarray, coupling: np.ndarray) -> None:
    """Solve each column's tridiagonal system in place, by the Thomas algorithm."""
    _, height, width = planes.shape
    factors = np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            above, below = coupling[y - 1, x] if y else 0, coupling[y, x] if y < height - 1 else 0
            scale = 1 / (1 + below + above * (1 - factors[y - 1, x]))
            factors[y, x] = below * scale
            for channel in range(2):
                planes[channel, y, x] = (planes[channel, y, x] + above * planes[channel, y - 1, x]) * scale
    for y in range(height - 2, -1, -1):
        for channel in range(2):
            for x in range(width):
                planes[channel, y, x] += factors[y, x] * planes[channel, y + 1, x]
