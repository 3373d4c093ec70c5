"""Antifeature detection (Oskarsson 2021, section 2): points whose colour is insensitive to misregistration."""

import cv2
import numpy as np

from colorops.register.filters import blur_image

_TENSOR_SIGMA = 1.7
_MAX_RELATIVE_RESPONSE = 5.0


def detect_antifeatures(image: np.ndarray, valid: np.ndarray, radius: int) -> np.ndarray:
    """Return the rows and columns (n, 2) of the antifeatures of a float RGB image, where `valid` is True.

    They are the local minima of log(1 + det J) that do not exceed five times its mean, where J is the structure tensor
    of max(R, G, B). In a fixed random order, each then suppresses the others within `radius` pixels.
    """
    value = image.max(2) * np.float32(255)
    dx, dy = (cv2.Sobel(value, cv2.CV_32F, x, 1 - x, ksize=1, scale=0.5) for x in (1, 0))
    xx, yy, xy = (blur_image(product, _TENSOR_SIGMA) for product in (dx * dx, dy * dy, dx * dy))
    response = np.log1p(np.maximum(xx * yy - xy * xy, 0))
    threshold = _MAX_RELATIVE_RESPONSE * response[valid].mean()
    response[~valid] = np.inf
    candidates = np.argwhere((response <= threshold) & (response <= cv2.erode(response, np.ones((3, 3), np.uint8))))

    suppressed, points = np.zeros(valid.shape, np.uint8), []
    for row, column in np.random.default_rng(0).permutation(candidates).tolist():
        if not suppressed[row, column]:
            points.append((row, column))
            cv2.circle(suppressed, (column, row), radius, (1,), cv2.FILLED)
    return np.array(points)
