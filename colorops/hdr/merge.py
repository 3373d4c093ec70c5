"""Merging of frames into radiance, one frame at a time."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from colorops.hdr.bracket import Bracket, Exposure
from colorops.hdr.filters import apply_table, compute_channel_max, resample_table
from colorops.hdr.registration import upsample_region
from colorops.hdr.rendering import FULL_WINDOW, Window, get_window_slices, warp_region
from colorops.pixels import get_max_value, split_rows
from colorops.register.filters import to_gray

# Those of a typical sensor. Only the ratios between the frames' weights matter, and they hardly depend on the camera.
_FULL_WELL_ELECTRONS, _READ_NOISE_ELECTRONS = 8000, 3
_QUANTIZATION_NOISE = {1: 1 / 255, 2: 0.1 / 255}
"""The noise of rounding and compression, by bytes per sample."""


def merge_frames(bracket: Bracket, read_frame: Callable[[int], np.ndarray], window: Window = FULL_WINDOW) -> np.ndarray:
    """Return linear radiance, float32 (H, W, 3), in the anchor's geometry and with the anchor's white at 1.

    `read_frame` returns the uint8 or uint16 (H, W, 3) frame of an index; each is read once, and none is retained.
    A pixel is the inverse-variance weighted mean of the frames that agree with the anchor there.
    """
    result: np.ndarray = np.empty(0)
    for index in sorted(range(len(bracket.exposures)), key=lambda index: index == bracket.anchor):
        pixels = read_frame(index)
        if not result.size:
            result = np.zeros(pixels[get_window_slices(window, pixels.shape)].shape, np.float32)
            weight_sums = np.zeros(result.shape[:2], np.float32)
        for rows, radiance, weights, channel_max in _generate_strips(bracket, bracket.exposures[index], pixels, window):
            weight_sums[rows] += weights
            cv2.accumulateProduct(radiance, cv2.merge([weights] * 3), result[rows])
            if index == bracket.anchor:  # the last frame
                result[rows] /= cv2.merge([weight_sums[rows]] * 3)
                # A small lamp that is lit only in the anchor escapes ghost detection, and would become a dark spot.
                clipped = channel_max > (bracket.white_level - 0.04) * get_max_value(pixels.dtype)
                dark_spots = clipped & (to_gray(result[rows]) < 0.7 * to_gray(radiance))
                cv2.copyTo(radiance, dark_spots.view(np.uint8), result[rows])
        del pixels  # before the next frame is decoded
    return result


def _generate_strips(
    bracket: Bracket, exposure: Exposure, pixels: np.ndarray, window: Window
) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield strips of a frame in the anchor's geometry: rows within `window`, radiance, weights and channel maximum."""
    rows, columns = get_window_slices(window, pixels.shape)
    radiance_table = resample_table(exposure.radiance_table, get_max_value(pixels.dtype) + 1)
    weight_table = _compute_merge_weights(bracket, exposure, pixels.dtype)
    weight_map = exposure.weight_map.astype(np.float32)
    fill = exposure.border_fill.decode() if exposure.border_fill else None
    drift_gain = None if exposure.drift_gain is None else exposure.drift_gain.astype(np.float32)
    for strip in split_rows(pixels[rows, columns], 1 << 20):
        region = slice(rows.start + strip.start, rows.start + strip.stop), columns
        values = warp_region(pixels, exposure, fill, *region)
        radiance, channel_max = apply_table(values, radiance_table), compute_channel_max(values)
        if drift_gain is not None:
            radiance *= cv2.merge([upsample_region(drift_gain, pixels.shape, *region)] * 3)
        weights = cv2.LUT(channel_max, weight_table) * upsample_region(weight_map, pixels.shape, *region)
        yield strip, radiance, weights, channel_max


def _compute_merge_weights(bracket: Bracket, exposure: Exposure, dtype: np.dtype) -> np.ndarray:
    """Return a table of weights by a pixel's channel maximum, since a clipped channel disturbs the others."""
    response, levels = bracket.response, np.linspace(0, 1, get_max_value(dtype) + 1)
    # Near black a value is mostly noise, and a weight that depended on it would bias the mean.
    clamped = np.clip(levels, response.black_level + 0.04, response.white_level - 0.02)
    lower, radiance, upper = (response.decode(clamped + delta) for delta in (-0.02, 0, 0.02))
    quantization_noise = (upper - lower) / 0.04 * _QUANTIZATION_NOISE[dtype.itemsize]
    read_noise = _READ_NOISE_ELECTRONS / _FULL_WELL_ELECTRONS
    variance = radiance / _FULL_WELL_ELECTRONS + read_noise**2 + quantization_noise**2
    headroom = np.clip((bracket.white_level - 0.02 - levels) / 0.08, 0, 1)
    min_ev = min(other.ev for other in bracket.exposures)
    # Where all frames are clipped, the darkest gives the tightest lower bound.
    clipped_weight = 1e-4 ** min(sum(other.ev < exposure.ev for other in bracket.exposures), 8)
    return (4 ** (exposure.ev - min_ev) * headroom**2 / variance + clipped_weight).astype(np.float32)
