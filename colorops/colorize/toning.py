"""Telling a color photograph from a gray, toned or stained print."""

import cv2
import numpy as np

from colorops.inference.sessions import run_head

INPUT_SIZE = 80
GRAY_CHROMA = 4.0
STAIN_HUES = np.radians(np.arange(55, 111, 5))
SCAN_THRESHOLD, REFERENCE_THRESHOLD = -1.0, -2.3
"""Both favor color, since replacing true colors is the worse error; the second more so, because the user has said
that a reference is a color photograph."""


def has_color(lab: np.ndarray, threshold: float = SCAN_THRESHOLD) -> bool:
    """Return whether an (H, W, 3) CIELAB image is a color photograph, however faded.

    A stain on a sepia print can be stronger than the colors left in a faded slide. So a small network judges whether
    the color follows the image's edges, and its logit is added to a measure of the hues that no stain has.
    """
    small = cv2.resize(lab, (INPUT_SIZE, INPUT_SIZE), interpolation=cv2.INTER_AREA)
    if np.linalg.norm(small[..., 1:], axis=-1).max() < GRAY_CHROMA:
        return False
    (logit,) = run_head("color-detector", lab=small.transpose(2, 0, 1))
    return bool(logit[0] + 3 * np.log(_measure_unexplained_chroma(small.reshape(-1, 3)) / 2 + 1e-3) > threshold)


def _measure_unexplained_chroma(lab: np.ndarray) -> float:
    """Return the peak chroma of (N, 3) colors that neither a toner, a function of L*, nor a brown stain explains."""
    powers = np.vander(lab[:, 0] / 100, 5)
    residual = lab[:, 1:] - powers @ np.linalg.lstsq(powers, lab[:, 1:])[0]
    return float(np.quantile(abs(residual @ [-np.sin(STAIN_HUES), np.cos(STAIN_HUES)]), 0.99, axis=0).min())
