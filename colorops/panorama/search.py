"""Search for the overlapping pairs of tiles, without matching every pair."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import combinations, starmap
from typing import Any

import cv2
import numpy as np

from colorops.numerics.graph import find_components
from colorops.panorama.overlap import (
    Overlap,
    Overlaps,
    find_overlap,
    find_reversed_overlap,
    measure_overlap,
)
from colorops.panorama.tile import Tile
from colorops.register.driver import Verification
from colorops.register.overlap import PointMapping
from colorops.register.warp import project_points

type _OverlapFunction = Callable[..., Overlap | None]
type _TaskMap = Callable[[_OverlapFunction, list[tuple[Any, ...]]], Sequence[object]]
"""Calls a function with each tuple of arguments, possibly in parallel, and returns the results in order."""
type _Mappings = dict[tuple[int, int], PointMapping]

_CANDIDATE_COUNTS = (5, 12)
"""The number of pairs that are matched for each connected component, in the first round and in the second."""
_VOTING_FEATURE_COUNT = 400
_MIN_RETRY_VOTES = 15
_MAX_NEIGHBOR_COUNT = 12
_MIN_AREA_FRACTION = 0.04


def _map_serially(function: _OverlapFunction, tasks: list[tuple[Any, ...]]) -> list[Overlap | None]:
    return list(starmap(function, tasks))


def find_overlaps(
    tiles: Sequence[Tile], known_mappings: _Mappings | None = None, map_tasks: _TaskMap = _map_serially
) -> Overlaps:
    """Return the overlaps among `tiles`. Features are matched only if `known_mappings` do not connect all tiles."""
    overlaps: Overlaps = {}
    matched_pairs: set[tuple[int, int]] = set()

    def add_overlaps(function: _OverlapFunction, arguments: dict[tuple[int, int], tuple[Any, ...]]) -> None:
        tasks = [(tiles[i], tiles[j], *rest) for (i, j), rest in arguments.items()]
        outcomes = zip(arguments, map_tasks(function, tasks) if tasks else [], strict=True)
        overlaps.update({pair: outcome for pair, outcome in outcomes if isinstance(outcome, Overlap)})

    def measure_mappings(mappings: _Mappings, verification: Verification) -> None:
        pairs = _select_pairs_to_measure(tiles, mappings, overlaps)
        add_overlaps(measure_overlap, {pair: (mappings[pair], verification) for pair in pairs})

    known_mappings = known_mappings or {}
    measure_mappings(known_mappings, Verification.IF_TEXTURED)
    if len(find_components(len(tiles), overlaps)) == 1:
        return overlaps
    votes = _count_feature_votes(tiles)
    for count in _CANDIDATE_COUNTS:
        pairs = _select_candidate_pairs(votes, find_components(len(tiles), overlaps), matched_pairs, count)
        matched_pairs.update(pairs)
        add_overlaps(find_overlap, dict.fromkeys(pairs, ()))
    # A missed overlap could leave a circle open, with an uncorrected seam at its ends.
    likely_pairs = sorted(pair for pair in matched_pairs - overlaps.keys() if votes[pair] >= _MIN_RETRY_VOTES)
    add_overlaps(find_reversed_overlap, dict.fromkeys(likely_pairs, ()))
    measure_mappings(_compose_transitive_mappings(len(tiles), overlaps), Verification.IF_TEXTURED)
    # A tile that shows only moving texture, such as waves, matches no other; only its placement can connect it.
    connected = {index for pair in overlaps for index in pair}
    isolated_mappings = {pair: mapping for pair, mapping in known_mappings.items() if not connected.issuperset(pair)}
    measure_mappings(isolated_mappings, Verification.NEVER)
    return dict(sorted(overlaps.items()))


def select_overlaps(members: Sequence[int], overlaps: Overlaps) -> Overlaps:
    """Return the overlaps among the ascending tile indices `members`, keyed by position in `members`."""
    positions = {index: position for position, index in enumerate(members)}
    return {(positions[i], positions[j]): each for (i, j), each in overlaps.items() if {i, j} <= positions.keys()}


def _select_pairs_to_measure(tiles: Sequence[Tile], mappings: _Mappings, overlaps: Overlaps) -> list[tuple[int, int]]:
    """Return the pairs that overlap on a coarse grid, largest first, up to `_MAX_NEIGHBOR_COUNT` for each tile."""

    @cache
    def get_grid_points(index: int) -> np.ndarray:
        return np.argwhere(tiles[index].mask[2::8, 2::8])[:, ::-1].astype(np.float32) * 8 + 2

    area_fractions = {}
    for (i, j), mapping in mappings.items():
        if len(points := get_grid_points(i)):
            coordinates = tiles[j].to_coordinates(mapping(points))
            coordinates = coordinates[((coordinates >= 0) & (coordinates < 1)).all(1)]
            columns, rows = (coordinates * tiles[j].size).astype(int).T
            area_fractions[i, j] = tiles[j].mask[rows, columns].sum() / len(points)
    neighbor_counts, selected = Counter(index for pair in overlaps for index in pair), []
    for pair, fraction in sorted(area_fractions.items(), key=lambda item: -item[1]):
        if fraction > _MIN_AREA_FRACTION and min(neighbor_counts[index] for index in pair) < _MAX_NEIGHBOR_COUNT:
            neighbor_counts.update(pair)
            selected.append(pair)
    return selected


def _count_feature_votes(tiles: Sequence[Tile]) -> np.ndarray:
    """Return (n, n) counts of the features of one tile with a near neighbor in the other, from one k-d tree."""
    votes = np.zeros((len(tiles), len(tiles)))
    descriptors = [tile.features.descriptors for tile in tiles]
    tile_indices = np.repeat(np.arange(len(tiles)), list(map(len, descriptors)))
    if len(tiles) <= _CANDIDATE_COUNTS[0] + 1 or len(tile_indices) < 8:
        return votes
    # Summing adjacent orientation bins halves the memory, and is accurate enough for voting.
    pooled = np.concatenate([each.reshape(-1, 64, 2).sum(2, dtype=np.float32) for each in descriptors])
    cv2.setRNGSeed(0)
    tree = cv2.flann.Index(pooled, {"algorithm": 1, "trees": 2})
    for index in range(len(tiles)):
        queries = pooled[tile_indices == index][:: max(1, len(descriptors[index]) // _VOTING_FEATURE_COUNT)].copy()
        if len(queries):
            neighbors, distances = tree.knnSearch(queries, 7, params={"checks": 48})
            # The farthest neighbor estimates the distance to an unrelated feature.
            np.add.at(votes[index], tile_indices[neighbors[distances < 0.5 * distances[:, -1:]]], 1)
    return votes + votes.T


def _select_candidate_pairs(
    votes: np.ndarray, components: list[list[int]], excluded_pairs: set[tuple[int, int]], count: int
) -> list[tuple[int, int]]:
    """Return, for each component, the `count` pairs with the most votes that would connect it to another one."""
    scores = votes.copy()
    for i, j in excluded_pairs:
        scores[i, j] = scores[j, i] = -1
    pairs = set()
    for members in components:
        outgoing = scores[members]
        outgoing[:, members] = -1
        best = np.argsort(-outgoing, axis=None, kind="stable")[:count]
        for row, j in zip(*np.unravel_index(best, outgoing.shape), strict=True):
            if outgoing[row, j] >= 0:
                pairs.add((min(members[row], int(j)), max(members[row], int(j))))
    return sorted(pairs)


def _compose_transitive_mappings(tile_count: int, overlaps: Overlaps) -> _Mappings:
    """Return mappings between tiles with a common neighbor. They find overlaps that have too few features."""
    adjacency: list[dict[int, tuple[float, np.ndarray]]] = [{} for _ in range(tile_count)]
    for (i, j), overlap in overlaps.items():
        if overlap.homography is not None:
            adjacency[i][j] = overlap.area_fraction, overlap.homography
            adjacency[j][i] = overlap.area_fraction, np.linalg.inv(overlap.homography)
    paths = [
        (min(edges[i][0], edges[j][0]), (i, j), edges[j][1] @ np.linalg.inv(edges[i][1]))
        for edges in adjacency
        for i, j in combinations(sorted(edges), 2)
        if (i, j) not in overlaps
    ]
    # The path through the largest overlaps is the most accurate. It is sorted last, and so replaces the others.
    paths.sort(key=lambda path: path[0])
    return {pair: partial(project_points, homography) for _, pair, homography in paths}
