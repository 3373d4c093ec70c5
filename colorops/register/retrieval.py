"""Finding, among many images, the few that may show the scene of another, without registering any."""

from collections.abc import Sequence

import numpy as np

from colorops.register.features import Features, detect_features, match_features

FEATURE_SIZE, FEATURE_COUNT = 320, 400
QUERY_COUNT, INDEXED_COUNT = 128, 256
"""How many features of the query and of each candidate take part in the vote."""
SHORTLIST_LENGTH = 6
_CHUNK_LENGTH = 32
_INLIER_TOLERANCE = 0.02


def describe_scene(image: np.ndarray, mask: np.ndarray | None = None) -> Features:
    """Return the features, about 50 kB, that `find_same_scenes` compares."""
    return detect_features(image, mask=mask, max_size=FEATURE_SIZE, max_count=FEATURE_COUNT, is_sorted=True)


def find_same_scenes(query: Features, candidates: Sequence[Features]) -> list[int]:
    """Return the indices of the candidates to which a homography leads, those with most inliers first."""
    shortlist = range(len(candidates)) if len(candidates) <= SHORTLIST_LENGTH else _select_by_votes(query, candidates)
    matches = {index: match_features(query, candidates[index], tolerance=_INLIER_TOLERANCE) for index in shortlist}
    inlier_counts = {index: len(match.points) for index, match in matches.items() if match}
    return sorted(inlier_counts, key=lambda index: -inlier_counts[index])


def _select_by_votes(query: Features, candidates: Sequence[Features]) -> list[int]:
    """A feature votes for the candidates in which it has a clearly closer match than in most others."""
    descriptors = query.descriptors[:QUERY_COUNT].astype(np.float32)
    best = np.zeros((len(candidates), len(descriptors)), np.float32)
    for start in range(0, len(candidates), _CHUNK_LENGTH):
        chunk = candidates[start : start + _CHUNK_LENGTH]
        stacked = np.zeros((len(chunk), INDEXED_COUNT, descriptors.shape[1]), np.float32)
        for rows, each in zip(stacked, chunk, strict=True):
            rows[: len(each.descriptors)] = each.descriptors[:INDEXED_COUNT]
        best[start : start + len(chunk)] = (stacked @ descriptors.T).max(1)
    # RootSIFT descriptors have the length 512.
    distances = np.sqrt(np.maximum(1 - best / 512**2, 0) + 0.002)
    votes = (np.maximum(0.8 - distances / np.median(distances, 0), 0) ** 2).sum(1)
    return list(np.argsort(-votes, kind="stable")[:SHORTLIST_LENGTH].tolist())
