"""Tone mapping of merged radiance to a finished image.

The exposure is metered from the radiance, so it does not depend on the anchor. A tone curve then fits the highlights
and the shadows into the display's range. A local Laplacian filter (Paris, Hasinoff and Kautz 2011; Aubry et al. 2014)
applies that curve to large edges only, which keeps local contrast without halos. It runs on a small copy, and its
result is applied at full size as a local gain before the camera response.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import DTypeLike

from colorops.color.response import CameraResponse
from colorops.hdr.bracket import Bracket
from colorops.hdr.filters import compute_channel_max
from colorops.hdr.registration import upsample_region
from colorops.numerics.guided_filter import fit_guided_filter
from colorops.numerics.resize import downscale_image
from colorops.pixels import split_rows, to_dtype
from colorops.register.filters import blur_image, to_gray

type _ToneCurve = Callable[[np.ndarray], np.ndarray]
"""Returns the gain in stops for log2 brightness."""

TONING_RANGES = {"exposure": (-4, 4), "highlights": (0, 1), "temperature": (-2, 2), "tint": (-2, 2)}

_FUSION_SIZE = 768
_METERED_QUANTILE, _METERED_VALUE = 0.62, 0.8
"""The exposure puts this quantile of the brightness at this value. In an interior, it is usually a wall."""
_METERING_RANGE_STOPS = 2.5
"""Windows and lamps, which are this much brighter than the median, are not metered."""
_EVEN_LIGHT_STOPS = 1.1
_HIGHLIGHT_QUANTILE, _HIGHLIGHT_VALUE = 0.99, 0.87
_KNEE_VALUE, _SHADOW_VALUE = 0.68, 0.3
_SHADOW_COMPRESSION, _MAX_SHADOW_STOPS = 0.45, 1.5
_SPECULAR_SLOPE = 0.5
_SHOULDER_VALUE = 0.86
_DETAIL_STOPS, _EDGE_STOPS = 1.1, 2.9
"""Contrast below the first is detail, and is kept. An edge above the second follows the tone curve exactly."""
_MIN_RADIANCE = 2.0**-20
_MAX_CODE, _MAX_RADIANCE = 65535, 16


@dataclass(frozen=True)
class Toning:
    """The adjustments of a fused image."""

    exposure: float = 0
    """Stops from the metered exposure."""
    highlights: float = 1
    """How much of the highlights' range is kept: 0 lets them clip."""
    temperature: float = 0
    """Stops of red over blue."""
    tint: float = 0
    """Stops of magenta over green."""

    @property
    def channel_gains(self) -> np.ndarray:
        return 2 ** (self.temperature * np.array([0.5, 0, -0.5]) + self.tint * np.array([2, -1, 2]) / 3)


def fuse_radiance(radiance: np.ndarray, bracket: Bracket, dtype: DTypeLike, toning: Toning) -> np.ndarray:
    """Tone-map the result of `merge_frames` to a uint8 or uint16 image in the frames' color space."""
    guide = _compute_log_brightness(downscale_image(radiance, _FUSION_SIZE))
    slope, offset = fit_guided_filter(
        guide,
        _filter_gain(guide, _build_tone_curve(guide, bracket, toning)),
        partial(blur_image, sigma=1.5),
        epsilon=0.05,
        slope_range=(-0.9, 0.2),
        smooth_coefficients=partial(blur_image, sigma=1.0),
    )
    # The table is indexed by the square root of the radiance, for enough resolution in the shadows.
    levels = _MAX_RADIANCE * np.linspace(0, 1, _MAX_CODE + 1)[:, None] ** 2 * toning.channel_gains
    table = to_dtype(_encode_with_shoulder(bracket.response, levels), dtype)[:, None]
    result, columns = np.empty(radiance.shape, dtype), slice(0, radiance.shape[1])
    for rows in split_rows(radiance):
        slopes, offsets = (upsample_region(plane, result.shape, rows, columns) for plane in (slope, offset))
        gain = np.exp2(slopes * _compute_log_brightness(radiance[rows]) + offsets)
        roots = cv2.sqrt(radiance[rows] * cv2.merge([gain] * 3))
        result[rows] = cv2.LUT(cv2.multiply(roots, (_MAX_CODE / _MAX_RADIANCE**0.5,) * 4, dtype=cv2.CV_16U), table)
    return result


def _decode_full_range(response: CameraResponse, value: float) -> float:
    """Return the radiance at a `value` from 0 at the black level to 1 at the white level."""
    return float(
        response.decode(np.array(response.black_level + value * (response.white_level - response.black_level)))
    )


def _encode_with_shoulder(response: CameraResponse, radiance: np.ndarray) -> np.ndarray:
    """Apply `response`, with its black and white levels at 0 and 1, and roll off the highlights."""
    black, white = response.black_level, response.white_level
    knee = _decode_full_range(response, _SHOULDER_VALUE)
    slope = 0.05 / np.log2(knee / _decode_full_range(response, _SHOULDER_VALUE - 0.05))
    excess = slope * np.log2(np.maximum(radiance / knee, 1)) / (1 - _SHOULDER_VALUE)
    values = (response.encode(np.minimum(radiance, knee)) - black) / (white - black)
    return (values + (1 - _SHOULDER_VALUE) * np.tanh(excess)).astype(np.float32)


def _compute_log_brightness(radiance: np.ndarray) -> np.ndarray:
    """Return log2 of the mean of luma and channel maximum. By luma alone, a saturated color would be raised to clip."""
    return np.log2(np.maximum((to_gray(radiance) + compute_channel_max(radiance)) / 2, np.float32(_MIN_RADIANCE)))


def _build_tone_curve(log_brightness: np.ndarray, bracket: Bracket, toning: Toning) -> _ToneCurve:
    metered, highlight, knee, shadow, black = (
        np.log2(_decode_full_range(bracket.response, value))
        for value in (_METERED_VALUE, _HIGHLIGHT_VALUE, _KNEE_VALUE, _SHADOW_VALUE, 0.04)
    )
    ev = [exposure.ev for exposure in bracket.exposures]
    # What even the longest exposure leaves black, such as the sky around the moon, is not metered.
    samples = log_brightness[::3, ::3]
    lit = samples[samples + max(ev) > black]
    lit = lit if lit.size else samples
    low, middle, high = np.quantile(lit[lit < np.median(lit) + _METERING_RANGE_STOPS], [0.4, _METERED_QUANTILE, 0.85])
    top = np.quantile(lit, _HIGHLIGHT_QUANTILE)
    # The walls of a room span about a stop. A night scene has pools of light, and should stay darker.
    night_stops = np.clip(high - low - _EVEN_LIGHT_STOPS, 0, 1)
    stops = max(min(metered - middle, max(ev)) - night_stops, np.median(ev))
    max_lift = np.clip(max(ev) - night_stops - stops, 0.01, _MAX_SHADOW_STOPS)
    # Brightening precedes the curve, which still protects the highlights. Darkening is a plain gain after it.
    brightening, darkening = max(toning.exposure, 0), min(toning.exposure, 0)
    stops += brightening
    knee, highlight = knee + 0.5 * min(brightening, 2), highlight + 0.4 * min(brightening, 2)
    knee = min(knee, highlight - 0.2)
    excess = max(top + stops - knee, highlight - knee)
    curvature = 1 / (highlight - knee) - 1 / excess

    def compute_gain(values: np.ndarray) -> np.ndarray:
        above, below = np.maximum(values + stops - knee, 0), np.maximum(shadow - values - stops, 0)
        lift = max_lift * np.tanh(_SHADOW_COMPRESSION * below / max_lift)
        lift *= np.clip((values + max(ev) - black) / 2 + 0.5, 0, 1)
        # Lamps and glints, above the highlight quantile, still reach white.
        compressed = above / (1 + curvature * above) + _SPECULAR_SLOPE * np.maximum(above - excess, 0)
        return stops + darkening + lift + toning.highlights * (compressed - above)

    return compute_gain


def _filter_gain(log_brightness: np.ndarray, tone_curve: _ToneCurve) -> np.ndarray:
    """Return the gain in stops whose large edges are those of `tone_curve`, and which is constant across detail."""
    knots = np.arange(-20, log_brightness.max() + 8, 0.05)
    table = tone_curve(knots).astype(np.float32)

    def look_up_gain(values: np.ndarray) -> np.ndarray:
        return table.take(((values + 20) * 20 + 0.5).astype(np.int32), mode="clip")

    low, high = np.quantile(log_brightness[::3, ::3], 0.01), log_brightness.max() + 0.01
    references, step = np.linspace(low, high, 2 + int((high - low) / 1.2), dtype=np.float32, retstep=True)
    guides = [log_brightness]
    while min(guides[-1].shape) >= 16:
        guides.append(cv2.pyrDown(guides[-1]))
    bands = [np.zeros_like(guide) for guide in guides[:-1]]
    for reference in references:
        differences = log_brightness - reference
        detail = (
            _DETAIL_STOPS * np.tanh(differences / _DETAIL_STOPS) / (1 + np.square(np.square(differences / _EDGE_STOPS)))
        )
        gain = look_up_gain(log_brightness - detail)
        for band, guide in zip(bands, guides, strict=False):
            coarser, weights = cv2.pyrDown(gain), np.maximum(1 - np.abs(np.maximum(guide, low) - reference) / step, 0)
            band += weights * (gain - cv2.pyrUp(coarser, dstsize=gain.shape[::-1]))
            gain = coarser
    gain = look_up_gain(log_brightness)
    for _ in bands:
        gain = cv2.pyrDown(gain)
    for band in reversed(bands):
        gain = band + cv2.pyrUp(gain, dstsize=band.shape[::-1])
    return gain
