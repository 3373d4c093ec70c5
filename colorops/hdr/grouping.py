"""Partitioning of a set of frames into brackets."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

import cv2
import numpy as np

from colorops.hdr.frame import MAX_FRAME_COUNT, RANKS, Frame, estimate_stops
from colorops.hdr.registration import register_exposures, register_subjects
from colorops.hdr.subject import find_subject
from colorops.numerics.graph import find_components, label_components
from colorops.numerics.resize import resize_image
from colorops.register.driver import Verification
from colorops.register.filters import blur_image, to_gray

type Pairs = list[tuple[int, int]]
type PairMatcher = Callable[[Pairs], Sequence[bool]]
"""Returns the result of `is_same_view` for each pair of frame indices."""

THUMBNAIL_SIZE = 256

_MAX_FAILED_MATCHES, _MAX_FAILED_GROUP_MATCHES = 8, 3
"""For a single frame, and for frames that have matched each other, which are usually a whole bracket."""
_SIMILAR_FRAME_COUNT = 16
_SAME_EXPOSURE_STOPS = 0.15
_MIN_CLIPPED_FRACTION = 0.9
"""A frame that is white or black over more than this fraction has too little texture to be matched."""
_MIN_LAYOUT_SCORE = 0.65


def find_brackets(frames: Sequence[Frame], keys: Sequence[Hashable], match_pairs: PairMatcher) -> list[list[int]]:
    """Group thumbnails, which are given in capture order as far as that is known.

    Only frames with equal `keys` can share a bracket. `match_pairs` receives a few pairs for each frame. A frame that
    matches no other is a group of its own.
    """
    scenes = _cluster_scenes(_select_candidate_pairs(frames, keys), len(frames), match_pairs)
    scenes = _assign_clipped_frames(scenes, frames, keys)
    return sorted(bracket for scene in scenes for bracket in _split_repeated_brackets(scene, frames))


def is_same_view(frame: Frame, other: Frame) -> bool:
    """Return True if two thumbnails of one size show one scene in nearly one framing, at any exposures."""
    return register_exposures(frame, other, Verification.ALWAYS) is not None


def is_same_subject(closeup: Frame, other: Frame) -> bool:
    """Return True if two results of `create_closeup` show one subject."""
    return register_subjects(closeup, other) is not None


def create_closeup(frame: Frame) -> Frame | None:
    """Return the area around a small subject on black, which a thumbnail does not resolve; None if there is none."""
    subject = find_subject(frame)
    return subject.crop(frame, 3 * subject.diameter) if subject else None


def _select_candidate_pairs(frames: Sequence[Frame], keys: Sequence[Hashable]) -> Pairs:
    """Return the pairs that have similar descriptors or are adjacent in capture order, the most similar first."""
    descriptors = np.stack([_compute_global_descriptor(frame) for frame in frames])
    pair_scores: dict[tuple[int, int], float] = {}
    for key in set(keys):
        members = np.flatnonzero([other == key for other in keys])
        member_descriptors = descriptors[members]
        for position, index in enumerate(members):
            scores, start = member_descriptors @ descriptors[index], max(position - 2, 0)
            scores[start : position + 3] += 0.1
            for other in {*np.argsort(-scores)[: _SIMILAR_FRAME_COUNT + 1], *range(start, position)} - {position}:
                low, high = sorted((int(index), int(members[other])))
                pair_scores[low, high] = scores[other]
    return sorted(pair_scores, key=lambda pair: (-pair_scores[pair], pair))


def _compute_global_descriptor(frame: Frame) -> np.ndarray:
    """Return a unit vector of the layout of brightness ranks, which exposure changes only by clipping."""
    luma = np.rint(to_gray(frame.pixels) * 255).astype(np.uint8)
    ranks = resize_image(cv2.equalizeHist(luma).astype(np.float32), (16, 16))
    descriptor = (ranks - 0.8 * blur_image(ranks, 3.0)).ravel()
    descriptor -= descriptor.mean()
    return descriptor / (np.linalg.norm(descriptor) + 1e-3)


def _cluster_scenes(candidates: Pairs, frame_count: int, match_pairs: PairMatcher) -> list[list[int]]:
    """Merge components by Borůvka's algorithm; skip one after too many failed matches since its last merge."""
    edges: Pairs = []
    failure_counts = np.zeros(frame_count, int)
    while True:
        labels = label_components(frame_count, edges)
        candidates = [(a, b) for a, b in candidates if labels[a] != labels[b]]
        limits = np.where(np.bincount(labels)[labels] > 1, _MAX_FAILED_GROUP_MATCHES, _MAX_FAILED_MATCHES)
        best_pairs: dict[int, tuple[int, int]] = {}
        for pair in candidates:
            for index in pair:
                if failure_counts[index] < limits[index]:
                    best_pairs.setdefault(int(labels[index]), pair)
        if not (pairs := sorted(set(best_pairs.values()))):
            return find_components(frame_count, edges)
        matches = dict(zip(pairs, match_pairs(pairs), strict=True))
        new_edges = [pair for pair in pairs if matches[pair]]
        failure_counts += np.isin(labels, [label for label, pair in best_pairs.items() if not matches[pair]])
        failure_counts[np.isin(labels, [labels[index] for edge in new_edges for index in edge])] = 0
        edges += new_edges
        candidates = [pair for pair in candidates if pair not in matches]


def _assign_clipped_frames(
    scenes: list[list[int]], frames: Sequence[Frame], keys: Sequence[Hashable]
) -> list[list[int]]:
    """Add each single frame that is almost all white or black to the scene that predicts its layout best, if any."""
    singles = [(_compute_clipped_fraction(frames[scene[0]]), scene) for scene in scenes if len(scene) == 1]
    for clipped_fraction, single in sorted(singles):
        if clipped_fraction <= _MIN_CLIPPED_FRACTION or len(single) > 1:
            continue
        index = single[0]
        select_nearest = max if frames[index].brightness > 0.5 else min
        others = [scene for scene in scenes if scene and scene is not single and keys[scene[0]] == keys[index]]
        others = sorted(others, key=lambda scene: min(abs(member - index) for member in scene))[:_MAX_FAILED_MATCHES]
        nearest = [select_nearest((frames[i] for i in scene), key=lambda frame: frame.brightness) for scene in others]
        scores = [_compute_layout_score(frame, frames[index]) for frame in nearest]
        if max(scores, default=0) >= _MIN_LAYOUT_SCORE:
            others[int(np.argmax(scores))].append(single.pop())
    return [sorted(scene) for scene in scenes if scene]


def _compute_clipped_fraction(frame: Frame) -> float:
    return float(max(np.mean(frame.quantiles > 0.9), np.mean(frame.quantiles < 0.05)))


def _compute_layout_score(frame: Frame, clipped_frame: Frame) -> float:
    """Score how well the unclipped pixels of `clipped_frame` coincide with the extremes of `frame`; chance is 0."""
    values, clipped_values = to_gray(frame.pixels), to_gray(clipped_frame.pixels)
    is_overexposed = clipped_frame.brightness > 0.5
    if not is_overexposed:
        values, clipped_values = 1 - values, 1 - clipped_values
    unclipped = clipped_values < np.median(clipped_values) - 0.02
    if unclipped.mean() < 0.001:
        # A completely clipped frame requires a neighbor that a few more stops would clip completely.
        low, high = np.interp([0.002, 0.998], RANKS, frame.quantiles.mean(1))
        is_near_clipping = low > 0.3 and high > 0.97 if is_overexposed else high < 0.25 and low < 0.02
        return _MIN_LAYOUT_SCORE * bool(is_near_clipping and np.ptp(values) > 0.1)
    kernel = np.ones((max(values.shape) // 16,) * 2, np.uint8)

    def compute_containment(subset: np.ndarray, superset: np.ndarray) -> float:
        dilated = cv2.dilate(superset.view(np.uint8), kernel)
        return float((dilated[subset].mean() - dilated.mean()) / (1.1 - dilated.mean()))

    thresholds = np.quantile(values, np.minimum(np.array([0.5, 2]) * unclipped.mean(), 1))
    inner, outer = (values <= threshold for threshold in thresholds)
    return min(compute_containment(unclipped, outer), compute_containment(inner, unclipped) + 0.2)


def _split_repeated_brackets(scene: list[int], frames: Sequence[Frame]) -> list[list[int]]:
    by_brightness = sorted(scene, key=lambda index: frames[index].brightness)
    steps = np.array([estimate_stops(frames[a], frames[b]) for a, b in pairwise(by_brightness)])
    ranks = np.argsort(by_brightness)
    stops, levels = np.cumsum([0, *steps])[ranks], np.cumsum([0, *(steps > _SAME_EXPOSURE_STOPS)])[ranks]
    return _split_by_period(scene, stops) or _split_by_level(scene, levels.tolist())


def _split_by_period(scene: list[int], stops: np.ndarray) -> list[list[int]] | None:
    """Split into runs that repeat one sequence of exposures. The camera may have metered each slightly differently."""
    for period in range(3, min(len(scene) // 2, MAX_FRAME_COUNT) + 1):
        if len(scene) % period == 0:
            runs = stops.reshape(-1, period)
            if np.abs(np.diff(runs, axis=0)).max() < 0.4 * np.diff(np.sort(runs)).min():
                return np.reshape(scene, runs.shape).tolist()
    return None


def _split_by_level(scene: list[int], levels: list[int]) -> list[list[int]]:
    """Split so that no exposure level occurs twice in a bracket. Frames that would be single join the last bracket."""
    level_by_index = dict(zip(scene, levels, strict=True))
    runs: list[list[int]] = [[]]
    for index, level in level_by_index.items():
        if level in [level_by_index[member] for member in runs[-1]]:
            runs.append([])
        runs[-1].append(index)
    bracket_count = max(Counter(levels).values())
    if len(runs) == bracket_count and min(map(len, runs)) > 1:
        return runs
    # The order is uninformative, so the k-th frame of each level goes to the k-th bracket.
    groups: list[list[int]] = [[] for _ in range(bracket_count)]
    level_counts = Counter[int]()
    for index, level in level_by_index.items():
        groups[level_counts[level]].append(index)
        level_counts[level] += 1
    brackets = [groups[0], *(group for group in groups[1:] if len(group) > 1)]
    brackets[-1] = sorted(brackets[-1] + [group[0] for group in groups[1:] if len(group) == 1])
    return brackets
