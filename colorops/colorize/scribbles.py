"""Finding the scribbles that a user painted over a scan."""

from dataclasses import dataclass

import cv2
import numpy as np

from colorops.color.lab import to_lab
from colorops.colorize.photograph import PROXY_SIZE, Photograph, get_slices
from colorops.errors import ColoropsError
from colorops.numerics.resize import downscale_image
from colorops.pixels import to_dtype, to_float

MIN_DIFFERENCE = 6.0
"""How far, in CIELAB, paint must differ from the scan. Saving a copy as JPEG moves it less."""
SCRIBBLE_SIZE = 1024
"""The longer side of the photograph when scribbles are sought, so that one on a small face survives."""


@dataclass(frozen=True, eq=False)
class Scribbles:
    mask: np.ndarray
    """(H, W) bool over the photograph: the painted pixels."""
    ab: np.ndarray
    """(H, W, 2): their a* and b*."""


def find_scribbles(hints: np.ndarray, photograph: Photograph) -> Scribbles | None:
    """Return what `hints` paints on `photograph`, or None if nothing.

    `hints` is sRGB or sRGBA and covers the whole scan: a transparent layer, or a painted copy, toned as it is or gray.
    """
    height, width = photograph.proxy.shape[:2]
    if abs(hints.shape[0] * width - hints.shape[1] * height) > 0.02 * hints.shape[0] * width + max(hints.shape[:2]):
        raise ColoropsError(
            f"the hints are {hints.shape[1]} × {hints.shape[0]} pixels, another aspect ratio than the scan's. "
            "Paint on a copy that is not cropped or turned"
        )
    hints = hints[get_slices(photograph.box, hints.shape)]
    has_alpha = hints.ndim == 3 and hints.shape[2] == 4
    # What lies under transparent pixels is arbitrary, and must not be averaged into the paint.
    coverage = (hints[..., 3] > 0).view(np.uint8) * np.uint8(255) if has_alpha else None
    if coverage is not None:
        hints = cv2.bitwise_and(hints, hints, mask=coverage)
        if np.mean(to_float(downscale_image(hints[..., 3], PROXY_SIZE // 8)) > 0.5) < 0.5:
            return _read_layer(hints, coverage)

    scan = photograph.crop((0, 0, 1, 1), min(SCRIBBLE_SIZE, max(hints.shape[:2])))
    copy = cv2.resize(downscale_image(hints, max(scan.shape[:2])), scan.shape[1::-1], interpolation=cv2.INTER_AREA)
    lab = to_lab(copy[..., :3] if has_alpha else copy)
    is_opaque = to_dtype(copy[..., 3], np.uint8) > 250 if has_alpha else True
    difference = _compute_difference(lab, scan) * is_opaque
    difference[:2] = difference[-2:] = difference[:, :2] = difference[:, -2:] = 0  # JPEG smears the border into these
    mask = _find_cores(difference, MIN_DIFFERENCE)
    return Scribbles(mask, lab[..., 1:]) if mask.any() else None


def _read_layer(layer: np.ndarray, coverage: np.ndarray) -> Scribbles | None:
    layer, coverage = (to_float(downscale_image(image, SCRIBBLE_SIZE)) for image in (layer, coverage))
    mask = _find_cores(layer[..., 3], 0.1)
    if not mask.any():
        return None
    ab = np.zeros((*mask.shape, 2), np.float32)
    ab[mask] = to_lab((layer[mask][:, :3] / np.maximum(coverage[mask], 1e-3)[:, None])[None])[0, :, 1:]
    return Scribbles(mask, ab)


def _compute_difference(copy: np.ndarray, scan: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the scan, toned or gray, beyond what resizing and JPEG would explain."""
    window = np.ones((5, 5), np.uint8)
    differences = (
        np.linalg.norm((copy - copy.clip(cv2.erode(base, window), cv2.dilate(base, window))) * (1 / 3, 1, 1), axis=-1)
        for base in (scan, scan * np.array([1, 0, 0], np.float32))
    )
    return min(differences, key=np.mean)


def _find_cores(amount: np.ndarray, threshold: float) -> np.ndarray:
    """Exclude the rim of each scribble, which a soft brush or downscaling dilutes, and JPEG's ringing around it."""
    near, far = (cv2.dilate(amount, np.ones((size, size), np.uint8)) for size in (5, 25))
    return amount > np.maximum(threshold, np.maximum(0.7 * near, 0.25 * far))
