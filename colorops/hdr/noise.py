"""The scale of the stops from photon noise, whose ratio to the signal halves with every two stops of radiance."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from colorops.color.response import CameraResponse
from colorops.hdr.comparagram import Comparagram
from colorops.hdr.filters import apply_table, compute_channel_max, compute_gradient
from colorops.hdr.frame import Frame
from colorops.hdr.scale import ScaleEstimate
from colorops.numerics.resize import resize_mask
from colorops.pixels import get_max_value
from colorops.register.filters import blur_image, to_gray

# Below the first edge, read noise and rounding exceed photon noise.
_BIN_EDGES = np.array([25, 35, 47, 61, 78, 98, 120, 145, 170, 195, 220]) / 255
_MIN_PIXEL_COUNT = 600
_MIN_SAMPLE_COUNT, _MIN_STOP_RANGE = 5, 1.5


def estimate_scale_from_noise(
    frames: Sequence[Frame], comparagrams: Sequence[Comparagram], response: CameraResponse, ev: np.ndarray
) -> ScaleEstimate | None:
    """Return the factor on `response` under which the differences between registered `frames` follow photon noise.

    Returns None if too few pixels are smooth, static and well exposed. Noise reduction and film grain bias the result.
    """
    adjacent = [comparagram for comparagram in comparagrams if comparagram.second == comparagram.first + 1]
    samples = [sample for comparagram in adjacent for sample in _measure_noise(frames, comparagram, response, ev)]
    if len(samples) < _MIN_SAMPLE_COUNT:
        return None
    stops, noise, counts = np.array(samples).T
    if np.ptp(stops) < _MIN_STOP_RANGE:
        return None
    (slope, _), covariance = np.polyfit(stops, np.log2(noise), 1, w=1 / np.sqrt(1 + 5000 / counts), cov=True)
    return ScaleEstimate(-2 * slope, float(np.sqrt(covariance[0, 0]) / -slope)) if slope < 0 else None


def _measure_noise(
    frames: Sequence[Frame], comparagram: Comparagram, response: CameraResponse, ev: np.ndarray
) -> Iterator[tuple[float, float, int]]:
    """Yield, for each bin of the darker frame's values, its stops, its noise in stops, and its pixel count."""
    dark, bright = frames[comparagram.first].pixels, frames[comparagram.second].pixels
    ratio = 2 ** (ev[comparagram.first] - ev[comparagram.second])
    curve = response.encode(response.decode(np.linspace(0, 1, 256)) * ratio)
    predicted = apply_table(bright, curve[:, None].repeat(3, 1).astype(np.float32))
    predicted_luma = to_gray(predicted)
    difference = to_gray(dark) - predicted_luma
    # JPEG discards the highest frequencies of the noise, and the lowest ones hold drift and misregistration.
    band_pass = np.abs(blur_image(difference, 1.0) - blur_image(difference, 2.0))
    kernel = np.ones((5, 5), np.uint8)
    valid = resize_mask(cv2.erode(comparagram.inlier_mask.view(np.uint8), kernel) > 0, dark.shape)
    valid &= cv2.dilate(compute_channel_max(bright), kernel) < (response.white_level - 0.02) * get_max_value(
        bright.dtype
    )
    valid &= blur_image(compute_gradient(predicted), 2.0) < 0.04
    # The luma of a saturated color mixes the noise of very different levels.
    valid &= compute_channel_max(predicted) < 1.5 * predicted_luma
    levels, band_pass = blur_image(predicted_luma, 2.0)[valid], band_pass[valid]
    for low, high in pairwise(_BIN_EDGES):
        selected = (levels >= low) & (levels < high)
        if (count := int(selected.sum())) >= _MIN_PIXEL_COUNT:
            lower, stops, upper = response.decode_stops(np.add(levels[selected].mean(), [-0.01, 0, 0.01]))
            if (noise := np.median(band_pass[selected]) * (upper - lower) / 0.02 / np.sqrt(1 + ratio)) > 0:
                yield stops, noise, count
