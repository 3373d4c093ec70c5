"""A smooth exposure across a panorama whose scene has more range than the anchor's exposure holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from colorops.color.perceptual import convert_perceptual_primaries
from colorops.color.response import get_level_indices
from colorops.color.space import ColorSpace
from colorops.panorama.model import TileCorrection
from colorops.panorama.overlap import CLIP_THRESHOLD, Overlaps
from colorops.panorama.scene_field import SceneField
from colorops.panorama.tile import Tile
from colorops.pixels import to_float
from colorops.register.warp import make_pixel_grid

_CORRELATION_LENGTH = 1
_SAMPLE_STEP = 8
_HIGHLIGHT_QUANTILE = 0.98
_HIGHLIGHT_VALUE, _SHADOW_VALUE = 0.95, 0.3
"""A tile's highlights should stay below the first, and its median above the second."""
_CLIPPING_TOLERANCE, _MAX_SHOULDER_STOPS = 0.05, 0.3
"""A camera's curve may have stops of range above `_HIGHLIGHT_VALUE`, but little detail remains visible there."""
_MAX_FREE_DARKENING, _RESCUED_DARKENING = 1.4, 0.8
"""In stops. A tile that is darkened by less than the first keeps its shadows. Any other returns towards the second."""
_SLOPE_STOPS = 0.4
_BOUND_SIGMA, _NEUTRAL_SIGMA = 0.12, 0.3
"""In stops: how closely a tile is held to a bound that it would violate, and otherwise to its target."""
_OWN_EXPOSURE_WEIGHT = 0.7


def fit_smooth_exposure(
    corrections: Sequence[TileCorrection], tiles: Sequence[Tile], overlaps: Overlaps, anchor: int, space: ColorSpace
) -> list[TileCorrection]:
    """Darken the part of the scene where the anchor's exposure would clip a tile, and brighten where it is too dark.

    If every tile fits that exposure, `corrections` are returned as they are.
    """
    lower, upper = np.array([_compute_bounds(*each, space) for each in zip(corrections, tiles, strict=True)]).T
    if lower.max() <= 0 <= upper.min():
        return list(corrections)
    field = SceneField(tiles, overlaps, anchor, _CORRELATION_LENGTH)
    covariance, stops = _SLOPE_STOPS**2 * field.covariance, np.zeros(len(tiles))
    # Short of clipping, a brightened tile already loses contrast in the shoulder of the curve.
    brightening = np.maximum([each.channel_stops[1] for each in corrections], 0)
    targets = -_OWN_EXPOSURE_WEIGHT * np.clip(-2 * upper.min(), 0, 1) * brightening
    variances = np.full(len(tiles), _NEUTRAL_SIGMA**2)
    for _ in range(4):  # an active-set iteration
        is_violated = (stops < lower) | (stops > upper)
        targets[is_violated], variances[is_violated] = stops.clip(lower, upper)[is_violated], _BOUND_SIGMA**2
        weights = np.linalg.solve(covariance + np.diag(variances), targets)
        stops = covariance @ weights
    gains = np.log(2) * field.compute_coefficients(_SLOPE_STOPS**2 * weights)
    return [
        replace(each, scene_gain=each.scene_gain + gain[:, None]) for each, gain in zip(corrections, gains, strict=True)
    ]


def _compute_bounds(correction: TileCorrection, tile: Tile, space: ColorSpace) -> tuple[float, float]:
    """Return the lowest and the highest stops that may be added to a corrected tile."""
    samples = np.s_[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    selected = tile.mask[samples] & (tile.pixels[samples].max(2) < 255 * CLIP_THRESHOLD)
    if selected.sum() < 20:
        return -np.inf, np.inf
    colors = convert_perceptual_primaries(to_float(tile.pixels[samples][selected]), tile.space, space)
    coordinates = tile.to_coordinates(make_pixel_grid(tile.mask.shape)[samples][selected])
    stops = correction.decode_colors(colors, coordinates).max(1) / np.log(2)
    levels = get_level_indices(np.array([_SHADOW_VALUE, _HIGHLIGHT_VALUE, 1]))
    shadow, highlight, white = correction.anchor_curve[levels] / np.log(2)
    median, top = np.quantile(stops, [0.5, _HIGHLIGHT_QUANTILE])
    headroom = min(white + _CLIPPING_TOLERANCE, highlight + _MAX_SHOULDER_STOPS) - top
    # Neither bound takes a tile past the exposure at which it was shot.
    gain = correction.channel_stops[1]
    upper = headroom if headroom >= 0 else max(3 * headroom, highlight - top, min(-gain, 0))
    return min(shadow - median, 3 * (-gain - _MAX_FREE_DARKENING), -gain - _RESCUED_DARKENING, upper), upper
