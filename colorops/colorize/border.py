"""Finding the photograph within a print's paper border, a negative's black rebate or a scanner's lid."""

from dataclasses import dataclass

import cv2
import numpy as np

MAX_DEPTH = 0.25
"""Of a border, as a fraction of the print's height or width."""
TOLERANCE = 4.0
"""How far the L* of a border may deviate."""
MIN_LIGHT, MAX_DARK = 70, 25
"""The L* of a border is above the first or below the second."""
MIN_COVERAGE = 0.7
"""The fraction of a side that its border must cover; lettering and the print's corners take the rest."""
RAGGED_DEPTH = 0.015
"""The outermost fraction of a scan, where a border may be torn, soiled or cut askew."""
SLOPES = np.tan(np.radians(sorted(np.arange(-40, 41) / 10, key=abs)))
LID_MARGIN = 0.08
"""How much of the lid around a print is searched for its edges, as a fraction of the print's size."""


@dataclass(frozen=True, eq=False)
class Border:
    """Four straight margins. The default is a scan that has none."""

    depths: tuple[tuple[float, float], ...] = ((0, 0),) * 4
    """For the top, bottom, left and right: the depth at the side's start and end, as a fraction of the scan."""

    def get_slices(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Return the rows and columns of an upright rectangle that holds only photograph."""
        depths = np.array(self.depths)
        # A side's depth matters only between the two sides next to it.
        limits = [(np.mean(first), 1 - np.mean(second)) for first, second in (depths[2:], depths[:2])]
        if np.max(depths) > MAX_DEPTH:
            depths = np.array([np.interp(limits[index // 2], (0, 1), ends) for index, ends in enumerate(depths)])
        top, bottom, left, right = np.rint(depths.max(1).clip(0) * np.repeat(shape[:2], 2)).astype(int).tolist()
        return slice(top, shape[0] - bottom), slice(left, shape[1] - right)

    def compute_spans(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return (H, 2): the first column of photograph in each row, and the one after the last."""
        y, x = ((np.arange(length) + 0.5) / length for length in shape[:2])
        top, bottom, left, right = self.depths
        start = np.searchsorted(x, np.interp(y, (0, 1), left))
        stop = np.searchsorted(x, 1 - np.interp(y, (0, 1), right))
        for ends, distance in (top, y), (bottom, 1 - y):
            covered = len(x) - np.searchsorted(np.interp(x, (0, 1), sorted(ends)), distance)
            if ends[0] > ends[1]:
                start = np.maximum(start, covered)
            else:
                stop = np.minimum(stop, len(x) - covered)
        return np.stack([start, np.maximum(start, stop)], 1)


def find_border(lightness: np.ndarray) -> Border:
    """Return the border of an (H, W) float32 image of L*.

    A border is one even tone, light or dark, that covers at least three sides and ends in a straight line on at least
    two. A blank sky covers too few sides, and a studio backdrop ends in no straight line.
    """
    if min(lightness.shape) < 32:
        return Border()
    smooth = cv2.medianBlur(lightness, 3)
    depths = _find_depths_on_lid(smooth)
    if not depths.any():
        depths = _find_depths(smooth, min_side_count=3)
    return Border(tuple(map(tuple, (depths / np.repeat(lightness.shape, 2)[:, None]).tolist())))


def _find_depths_on_lid(lightness: np.ndarray) -> np.ndarray:
    """Return the (4, 2) depths in pixels around a print that leaves much of the scanner's lid free, or zeros."""
    shape = np.array(lightness.shape)
    inset = np.rint(RAGGED_DEPTH * shape).astype(int) + 1
    inner = lightness[inset[0] : -inset[0], inset[1] : -inset[1]]
    tone = np.median(np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]]))
    # Opening removes dust and hairs.
    content = cv2.morphologyEx((abs(inner - tone) > TOLERANCE).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    left, top, width, height = cv2.boundingRect(content)
    start, size = inset + (top, left), np.array([height, width])
    # One wide side alone may be a white sky.
    wide_side_count = np.count_nonzero(np.array([start, shape - start - size]) > 0.15 * shape)
    if MAX_DARK < tone < MIN_LIGHT or size.min() < 24 or wide_side_count < 2:
        return np.zeros((4, 2))
    margin = np.rint(LID_MARGIN * size).astype(int) + inset
    start, stop = np.maximum(start - margin, 0), np.minimum(start + size + margin, shape)
    # A print that was pushed into the scanner's corner has the lid on two sides only.
    depths = _find_depths(lightness[start[0] : stop[0], start[1] : stop[1]], min_side_count=2)
    if not depths.any():
        return depths
    offsets = start[0], shape[0] - stop[0], start[1], shape[1] - stop[1]
    for index, (offset, axis) in enumerate(zip(offsets, (1, 1, 0, 0), strict=True)):
        line = np.polyfit([start[axis], stop[axis]], depths[index] + offset, 1)
        depths[index] = np.polyval(line, [0, shape[axis]])
    return depths


def _find_depths(lightness: np.ndarray, min_side_count: int) -> np.ndarray:
    sides = [lightness, lightness[::-1], lightness.T, lightness.T[::-1]]
    ragged_depths = np.rint(RAGGED_DEPTH * np.repeat(lightness.shape, 2)).astype(int)
    depths = np.zeros((4, 2))
    for _ in range(2):  # the scanner's lid may show around the paper
        starts = np.rint(depths.max(1)).astype(int) + 1
        layer = _find_layer(sides, starts, min_side_count) or _find_layer(sides, starts + ragged_depths, min_side_count)
        if not layer:
            break
        depths, min_side_count = np.maximum(depths, layer), 3
    return depths


def _find_layer(sides: list[np.ndarray], starts: np.ndarray, min_side_count: int) -> list[tuple[float, float]] | None:
    """Return the depths in pixels of a border at the rows `starts` of `sides`, each of which is turned to the top."""
    rows = [side[start] for side, start in zip(sides, starts, strict=True)]
    if min_side_count < 3:
        rows = sorted(rows, key=np.std)[:min_side_count]
    tone = np.median(np.concatenate(rows))
    if MAX_DARK < tone < MIN_LIGHT:
        return None
    run_lengths, edges = {}, {}
    for index, (side, start) in enumerate(zip(sides, starts, strict=True)):
        limit = int(MAX_DEPTH * len(side))
        runs = start + np.cumprod(abs(side[start:limit] - tone) < TOLERANCE, 0).sum(0)
        if np.mean(runs > start) > MIN_COVERAGE:
            run_lengths[index] = np.median(runs)
            if edge := _fit_edge(runs, limit):
                edges[index] = edge
    if len(run_lengths) < min_side_count or len(edges) < 2:
        return None
    # Where a white sky runs into the paper, the border is taken to be as wide as on the other sides.
    typical = np.median(list(edges.values()))
    return [edges.get(index) or (float(min(typical, run_lengths.get(index, 0))),) * 2 for index in range(4)]


def _fit_edge(runs: np.ndarray, limit: int) -> tuple[float, float] | None:
    """Return the two ends of the line on which half of the runs end, by a Hough transform."""
    ended = np.flatnonzero(runs < limit)
    position = ended - len(runs) / 2
    offsets = np.rint(runs[ended] - SLOPES[:, None] * position).astype(int).clip(0, limit)
    votes = np.array([np.convolve(np.bincount(row, minlength=limit + 1), [1, 1, 1], "same") for row in offsets])
    slope, offset = np.unravel_index(votes.argmax(), votes.shape)
    if votes[slope, offset] < len(runs) / 2:
        return None
    inliers = abs(offsets[slope] - offset) <= 1
    line = np.polyfit(ended[inliers], runs[ended[inliers]], 1)
    start, end = np.polyval(line, [0, len(runs)]).clip(0, limit)
    return start, end
