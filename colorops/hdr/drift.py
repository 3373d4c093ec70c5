"""Smooth changes of illumination between frames, from clouds, flare and flicker."""

import numpy as np

from colorops.color.response import CameraResponse
from colorops.hdr.filters import apply_table, compute_channel_max, compute_gradient
from colorops.hdr.frame import Frame
from colorops.numerics.resize import resize_image
from colorops.pixels import to_float
from colorops.register.filters import blur_image, to_gray

_SIGMA = 1.5
_NOISE_FLOOR = 0.8 / 255
"""JPEG alone causes differences of this size in smooth areas."""


def estimate_drift_gain(
    frame: Frame,
    anchor: Frame,
    radiance_table: np.ndarray,
    weight_map: np.ndarray,
    response: CameraResponse,
    white_level: float,
) -> np.ndarray:
    """Return the float32 (h, w) gain that gives a small, registered `frame` the low-frequency shading of `anchor`.

    Such changes are below the ghost threshold. Without them, a long exposure reduces the noise of the anchor's sky and
    leaves no seam where it clips. The gain is achromatic, since color is unreliable in the anchor's shadows.
    """
    target = to_gray(anchor.pixels)
    values = to_gray(apply_table(frame.pixels, response.encode(radiance_table).astype(np.float32)))
    unclipped = (
        np.maximum(*(compute_channel_max(to_float(each.pixels)) for each in (frame, anchor))) < white_level - 0.04
    )
    weights = resize_image(weight_map, target.shape) * unclipped / (1 + (40 * compute_gradient(values)) ** 2)
    weight_sums = blur_image(weights, _SIGMA)
    local_mean = blur_image(values * weights, _SIGMA) / (weight_sums + 1e-6)
    offset = blur_image((target - values) * weights, _SIGMA) / (weight_sums + 0.05)
    offset *= offset**2 / (offset**2 + _NOISE_FLOOR**2)
    # Near its black level, the anchor is mostly noise.
    offset *= np.clip((local_mean - response.values[0] - 0.03) / 0.04, 0, 1)
    return np.clip(response.decode(local_mean + offset) / response.decode(local_mean), 0.5, 2).astype(np.float32)
