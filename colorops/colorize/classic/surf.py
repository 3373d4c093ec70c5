"""Dense upright SURF-128 (Bay et al. 2008), averaged over superpixels."""

import cv2
import numpy as np
from scipy import sparse

from colorops.colorize.classic.superpixels import Superpixels

SUBREGION = 4
"""The side of each of a descriptor's 4 × 4 subregions, in pixels."""
STRIDE = 4


def compute_dense_surf(gray: np.ndarray) -> np.ndarray:
    """Return a unit descriptor for every STRIDE × STRIDE cell of a float32 image: (rows, columns, 128)."""
    step, flat = np.array([-1, -1, 0, 1, 1], np.float32), np.ones(5, np.float32)
    dx, dy = cv2.sepFilter2D(gray, -1, step, flat), cv2.sepFilter2D(gray, -1, flat, step)
    # The extended descriptor sums each Haar response apart for the two signs of the other one.
    responses = [
        value * side
        for response, other in ((dx, dy), (dy, dx))
        for value in (response, abs(response))
        for side in (other < 0, other >= 0)
    ]
    rows, columns = (-(-length // STRIDE) for length in gray.shape)
    sums = np.dstack([cv2.blur(response, (SUBREGION, SUBREGION)) for response in responses])
    sums = np.pad(sums, ((2 * SUBREGION,) * 2, (2 * SUBREGION,) * 2, (0, 0)), "symmetric")
    parts = []
    for y in np.arange(4) - 1.5:
        for x in np.arange(4) - 1.5:
            top, left = (int((2 + offset) * SUBREGION) + STRIDE // 2 for offset in (y, x))
            weight = float(np.exp(-(x * x + y * y) / (2 * 1.5**2)))
            parts.append(weight * sums[top::STRIDE, left::STRIDE][:rows, :columns])
    descriptors = np.dstack(parts)
    return descriptors / np.maximum(np.sqrt(np.einsum("...i,...i", descriptors, descriptors)), 1e-9)[..., None]


def compute_texture_features(gray: np.ndarray, superpixels: Superpixels) -> np.ndarray:
    """Return (N, 128): the mean descriptor of each superpixel's pixels."""
    descriptors = compute_dense_surf(gray)
    y, x = np.indices(gray.shape) // STRIDE
    labels, cells = superpixels.labels.ravel(), (y * descriptors.shape[1] + x).ravel()
    pooling = sparse.csr_array(((1 / superpixels.areas).astype(np.float32)[labels], (labels, cells)))
    return pooling @ descriptors.reshape(-1, 128)
