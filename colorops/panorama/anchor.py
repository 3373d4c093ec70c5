"""Selection of the anchor, the tile to which all others are matched."""

from collections.abc import Sequence

import numpy as np

from colorops.numerics.graph import solve_node_values
from colorops.panorama.model import GAMMA
from colorops.panorama.overlap import Overlaps
from colorops.panorama.tile import Tile

_GRAY_PENALTY = 100


def estimate_channel_stops(tile_count: int, overlaps: Overlaps) -> np.ndarray:
    """Return (tile_count, 3) approximate exposures, relative to their mean, from the median ratios in the overlaps."""
    log_ratios = [np.median(np.subtract(*np.log2(overlap.colors + 0.005)), axis=0) for overlap in overlaps.values()]
    return GAMMA * solve_node_values(tile_count, overlaps, np.array(log_ratios))


def select_anchor(tiles: Sequence[Tile], overlaps: Overlaps) -> int:
    """Return the index of a color tile whose white balance is typical, and whose exposure suits the whole panorama."""
    stops = estimate_channel_stops(len(tiles), overlaps)
    exposures = stops.mean(1)
    white_balances = stops - exposures[:, None]
    color_casts = np.ptp(white_balances - np.median(white_balances, axis=0), axis=1)
    ranks = np.linspace(0.01, 0.99, 50)
    quantiles = np.array([np.quantile(tile.pixels[tile.mask][::7].mean(1), ranks) for tile in tiles]) / 255
    normalized_quantiles = quantiles / 2 ** (exposures[:, None] / GAMMA)
    penalties = [
        _compute_exposure_penalty(normalized_quantiles * 2 ** (exposure / GAMMA)) + _GRAY_PENALTY * tile.is_gray
        for exposure, tile in zip(exposures, tiles, strict=True)
    ]
    return int(np.argmin(penalties + color_casts + 0.25 * np.abs(exposures)))


def _compute_exposure_penalty(values: np.ndarray) -> float:
    """Penalize clipping, darkness and a mean away from mid-gray. A penalty of 1 equals one stop of color cast."""
    return float(5 * (values > 0.97).mean() + 3 * (values < 0.1).mean() + 2 * abs(values.clip(0, 1).mean() - 0.46))
