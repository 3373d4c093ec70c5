"""Exposure brackets among the tiles. Bringing their frames to one exposure would discard their dynamic range."""

from collections.abc import Sequence

import numpy as np

from colorops.errors import ColoropsError
from colorops.numerics.graph import find_components, solve_node_values
from colorops.panorama.anchor import estimate_channel_stops
from colorops.panorama.overlap import Overlap, Overlaps
from colorops.panorama.search import select_overlaps

_MAX_CAMERA_SHAKE = 0.1
"""The displacement between the frames of a handheld bracket, as a fraction of the width or the height."""
_MIN_BRACKET_STOPS = 0.5


def find_exposure_layers(tile_count: int, overlaps: Overlaps) -> np.ndarray:
    """Return each tile's exposure layer, counted from the darkest. It is 0 unless most positions have a bracket.

    Raises `ColoropsError` if the tiles are a single bracket.
    """
    stops = estimate_channel_stops(tile_count, overlaps).mean(1)
    groups = find_components(tile_count, [pair for pair, each in overlaps.items() if _has_same_framing(each)])
    stacks = [
        sorted(members, key=lambda index: stops[index])
        for members in groups
        if np.ptp(stops[members]) >= _MIN_BRACKET_STOPS and _has_constant_framing(members, overlaps)
    ]
    if stacks and len(groups) == 1:
        raise ColoropsError(
            f"the {tile_count} images show the same view over a range of about {np.ptp(stops):.1f} stops, so they are "
            "an exposure bracket, not a panorama. Use hdr-align"
        )
    if 2 * len(stacks) <= len(groups):
        return np.zeros(tile_count, int)
    # Complete stacks may each have been metered anew. Any other tile joins the layer of the nearest exposure.
    complete_stacks = np.array([stack for stack in stacks if len(stack) == max(map(len, stacks))])
    layers = np.abs(stops[:, None] - np.median(stops[complete_stacks], axis=0)).argmin(1)
    layers[complete_stacks] = np.arange(complete_stacks.shape[1])
    return layers


def _has_same_framing(overlap: Overlap) -> bool:
    # Tiles on an uncropped canvas have equal coordinates wherever they lie, so the area is tested too.
    displacement = np.abs(np.subtract(*overlap.coordinates)).mean(0).max()
    return bool(overlap.area_fraction >= (1 - _MAX_CAMERA_SHAKE) ** 2 and displacement < _MAX_CAMERA_SHAKE)


def _has_constant_framing(members: Sequence[int], overlaps: Overlaps) -> bool:
    """The small steps of a dense sweep add up, unlike those of a bracket."""
    overlaps = select_overlaps(members, overlaps)
    displacements = np.array([np.subtract(*overlap.coordinates).mean(0) for overlap in overlaps.values()])
    return bool(np.ptp(solve_node_values(len(members), overlaps, displacements), axis=0).max() < _MAX_CAMERA_SHAKE)
