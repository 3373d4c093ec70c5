"""Locating the four sides of a print to a fraction of a pixel.

A side is the outermost sharp, straight step. A shadow ends softly, so it is left out. Averaging along the side finds
steps below the noise of single pixels, such as that between a pale sky and a white lid.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from colorops.split.background import SEGMENT_LENGTH, Page, compute_magnitude
from colorops.split.faint_edges import find_faint_edge
from colorops.split.outlines import enclose_outline, fill_outline
from colorops.split.rectangle import Rectangle, extract_rectangle

MAX_SHADOW_WIDTH = 26
"""In pixels of the proxy, like all lengths here."""
MIN_SUPPORT = 0.5
_MAX_HARD_SHADOW_WIDTH = 8
_MIN_SHADED_BACKGROUND, _MIN_WHITE_BACKGROUND = 35, 215
_MAX_PAPER_DEVIATION = 12
_MAX_BORDER_FRACTION = 0.25
_MIN_SHARPNESS = 0.45
_ANGLE_OFFSETS = np.arange(-2, 2.01, 0.04)


@dataclass(frozen=True)
class Print:
    rectangle: Rectangle
    supports: tuple[float, ...] = (1, 1, 1, 1)
    """For each side, clockwise from the top: the fraction along which its edge is visible."""
    cut_side_count: int = 0
    """The number of sides that lie on the boundary of the scan. They count as visible."""
    notes: tuple[str, ...] = ()

    @property
    def is_complete(self) -> bool:
        return min(self.supports) >= 0.7 and self.cut_side_count <= 2

    def add_note(self, note: str) -> Print:
        return replace(self, notes=(*self.notes, note))


@dataclass(frozen=True)
class Strip:
    """The neighbourhood of a rectangle's top side, as (rows, segments) means. Rows run outwards."""

    rectangle: Rectangle
    inner: int
    outer: int

    def sample(self, image: np.ndarray) -> np.ndarray:
        count = max(3, int(0.94 * self.rectangle.width) // SEGMENT_LENGTH)
        inset = (count * SEGMENT_LENGTH - self.rectangle.width) / 2
        window = self.rectangle.expand(self.outer, inset, self.inner - self.rectangle.height, inset)
        rows = extract_rectangle(image, window, cv2.INTER_LINEAR)[::-1].astype(np.float32)
        return cv2.resize(rows, (count, len(rows)), interpolation=cv2.INTER_AREA)


def measure_edges(values: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rows, segments) step heights of a strip, and where they are the peak of a sharp step."""
    padded = np.pad(values, ((3, 3), (0, 0), (0, 0)), "edge")
    steps = padded[2:] - padded[:-2]
    steps, flanks = steps[2:-2], (steps[:-4] + steps[4:]) / 2
    heights = compute_magnitude(steps)
    is_sharp = np.einsum("...c,...c", steps - flanks, steps) > _MIN_SHARPNESS * 3 * heights**2
    # Sharpening and JPEG leave small steps beside a large one.
    is_peak = heights >= np.maximum(cv2.dilate(heights, np.ones((3, 1))), 0.2 * cv2.dilate(heights, np.ones((9, 1))))
    return heights, is_sharp & is_peak & (heights > threshold)


def find_edge_rows(is_edge: np.ndarray, min_support: float = MIN_SUPPORT) -> tuple[list[int], np.ndarray]:
    """Return the rows along which an edge runs, and the support of each row."""
    supports = cv2.dilate(is_edge.view(np.uint8), np.ones((3, 1))).mean(1)
    scores = (supports + is_edge.mean(1) / 10 + 1e-6 * np.arange(len(supports)))[:, None]
    is_peak = (scores == cv2.dilate(scores, np.ones((5, 1))))[:, 0]
    return np.flatnonzero(is_peak & (supports >= min_support)).tolist(), supports


def fit_print(page: Page, outline: np.ndarray, obstacles: np.ndarray | None) -> Print:
    """Fit the print that contains `outline`. Its sides may move outwards as far as the uint8 mask `obstacles`."""
    rectangle = enclose_outline(outline)
    rectangle = enclose_outline(outline, refine_angle(page, rectangle))
    return fit_sides(page, rectangle, fill_outline(outline, page.pixels.shape), obstacles)


def fit_sides(page: Page, rectangle: Rectangle, region: np.ndarray, obstacles: np.ndarray | None) -> Print:
    sides = [_locate_side(page, rectangle.turn(side), region, obstacles) for side in range(4)]
    offsets, supports, cuts = zip(*sides, strict=True)
    return Print(rectangle.expand(*offsets), supports, sum(cuts))


def refine_angle(page: Page, rectangle: Rectangle) -> float:
    """Return the angle near that of `rectangle` at which the edges along its sides line up best."""
    scores = np.zeros(len(_ANGLE_OFFSETS))
    for side in range(4):
        values = Strip(rectangle.turn(side), MAX_SHADOW_WIDTH + 10, 10).sample(page.pixels)
        heights, is_edge = measure_edges(values, page.edge_threshold)
        rows, segments = np.nonzero(is_edge)
        positions = _interpolate_peaks(heights, rows, segments)
        along = (segments - (heights.shape[1] - 1) / 2) * SEGMENT_LENGTH
        # A Hough transform, in quarters of a pixel.
        bins = np.rint(4 * (positions - np.tan(np.radians(_ANGLE_OFFSETS))[:, None] * along)).astype(int)
        votes = np.zeros((len(bins), 4 * len(heights)), np.float32)
        np.add.at(
            votes, (np.arange(len(bins))[:, None], bins % votes.shape[1]), np.minimum(heights[is_edge], 20) ** 0.5
        )
        scores += cv2.GaussianBlur(votes, (13, 1), 1.6).max(1) ** 2
    return rectangle.angle + float(_ANGLE_OFFSETS[scores.argmax()] if scores.any() else 0)


def _interpolate_peaks(heights: np.ndarray, rows: np.ndarray, segments: np.ndarray) -> np.ndarray:
    before, peak, after = (heights[np.clip(rows + offset, 0, len(heights) - 1), segments] for offset in (-1, 0, 1))
    return np.asarray(rows + (after - before) / (before + peak + after))


def _locate_side(
    page: Page, rectangle: Rectangle, region: np.ndarray, obstacles: np.ndarray | None
) -> tuple[float, float, bool]:
    """Return the outward offset of the top side, its support, and whether it is the boundary of the scan."""
    inner = min(MAX_SHADOW_WIDTH, int(rectangle.height / 3)) + 4
    is_reached = Strip(rectangle, 6, 0).sample(region).max(0) > 0.5
    straightness = float(is_reached.mean())
    max_offset = _MAX_BORDER_FRACTION * rectangle.height if straightness > 0.9 else 1.6 * rectangle.width
    strip = Strip(rectangle, inner, 18 + (0 if obstacles is None else int(max_offset)))
    values = strip.sample(page.pixels)
    heights, is_edge = measure_edges(values, page.edge_threshold)
    rows, supports = find_edge_rows(is_edge)
    rows = [row for row in rows if _is_significant(values, heights, row, supports[row], page.edge_threshold)]
    boundary = inner + _measure_boundary_distance(rectangle, page.pixels.shape)
    limit = min(boundary, len(values) - 15)
    if obstacles is not None:
        limit = min([limit, *(inner + 3 + np.flatnonzero(strip.sample(obstacles)[inner + 3 :].mean(1) > 0.05)[:1])])
    background = strip.sample(page.background)
    deviations = np.median(values - background, 1)
    is_shadow = strip.sample(page.is_shadow.view(np.uint8)).mean(1) > 0.8
    is_shaded = is_shadow & (deviations.mean(1) < -page.threshold)

    # Within the region, only a shadow may be cut away.
    inside = [row for row in rows if row <= inner + 2 and is_shadow[row + 4 : inner].all()]
    best = inside[-1] if inside else None
    # Only on a white lid can a white border be mistaken for a shadow.
    paper_deviation = _MAX_PAPER_DEVIATION if background.mean() > _MIN_WHITE_BACKGROUND else 0
    if best is not None and best < inner - 7 and paper_deviation:
        best = None if _is_paper(page, deviations[best + 3 : inner - 2].mean(1)) else best
    if best is not None and best < inner - 7 and _is_textured(page, values[best + 3 : inner - 2]):
        best = None
    for row in (row for row in rows if inner + 2 < row <= limit):
        # Nothing beyond a shadow belongs to this print.
        is_beyond_shadow = (is_shaded & (deviations.mean(1) < -paper_deviation))[inner + 1 : row - 1].sum() >= 2
        is_border = row > inner + 6 and _is_paper(page, deviations[inner + 1 : row - 4].mean(1))
        verdict = "foreign" if is_beyond_shadow else _classify_edge(deviations, row, is_border)
        if verdict == "foreign":
            break
        best = best if verdict == "inner" else row
        if verdict == "last":
            break
    is_open = best is None or (best < inner - 6 and not is_shaded[best + 2 : best + 5].all())
    if boundary < inner + 14 and straightness > 0.7 and is_open:
        return boundary - inner, 1, True
    if best is None:
        if straightness > 0.8 or obstacles is None:
            return 0, straightness if straightness > 0.8 else 0, False
        # The support stays 0, so that the print gets a note: the step may be banding in a sky.
        if position := find_faint_edge([(values - background)[: max(int(limit), inner + 1)]], inner + 3):
            return position - inner, 0, False
        return max(0, min(limit - inner - 2, 0.5 * rectangle.height)), 0, False
    # A hard shadow has an edge of its own. On a dark background, it cannot be told from the print's own black.
    for row in rows if background.mean() > _MIN_SHADED_BACKGROUND else ():
        is_thin = best - _MAX_HARD_SHADOW_WIDTH <= row < best and supports[row] > supports[best] - 0.3
        if (
            is_thin
            and is_shadow[(row + best + 3) // 2 : best + 1].all()
            and _is_even_band(page, values - background, row, best)
        ):
            best = row
            break
    near_rows, segments = np.nonzero(is_edge[max(best - 1, 0) : best + 2])
    position = np.median(_interpolate_peaks(heights, near_rows + max(best - 1, 0), segments))
    return float(position + 0.5 - inner), float(supports[best]), False


def _is_paper(page: Page, deviations: np.ndarray) -> bool:
    """Whether a profile is that of a border slightly darker than the lid, which unlike a shadow does not fade."""
    return bool(-_MAX_PAPER_DEVIATION < deviations.mean() < -page.threshold and np.ptp(deviations) < page.threshold)


def _is_textured(page: Page, values: np.ndarray) -> bool:
    """Whether a row of (rows, segments, 3) `values` varies between adjacent segments, which a shadow does not."""
    return bool(np.median(compute_magnitude(np.diff(values, axis=1)), 1).max() > 2 * page.threshold)


def _is_even_band(page: Page, deviations: np.ndarray, inner_row: int, outer_row: int) -> bool:
    """Whether a dark band is even along the side and unlike the picture, as a shadow is and a gray picture is not."""
    band = deviations[(inner_row + outer_row + 1) // 2]
    depth = -float(np.median(band))
    spread = np.ptp(np.quantile(band.mean(1), [0.1, 0.9]))
    contrast = np.median(compute_magnitude(deviations[max(inner_row - 2, 0)] - band))
    return bool(depth > page.threshold and spread < 0.15 * depth + page.threshold and contrast > 0.25 * depth)


def _is_significant(values: np.ndarray, heights: np.ndarray, row: int, support: float, threshold: float) -> bool:
    """JPEG's blocks disturb the background beside a strong edge, but faintly, and not in one direction all along it."""
    threshold = max(
        threshold, (0.01 if support > 0.8 else 0.08) * float(np.median(heights[max(row - 14, 0) : row + 15].max(0)))
    )
    steps = values[min(row + 2, len(values) - 1)] - values[max(row - 2, 0)]
    is_consistent = (
        abs(np.median(steps.mean(1))) > threshold or compute_magnitude(np.median(steps, 0)) > 2.5 * threshold
    )
    return bool(is_consistent or np.median(compute_magnitude(steps)) > 4 * threshold)


def _classify_edge(deviations: np.ndarray, row: int, is_border: bool) -> str:
    """Tell whether an edge leads out of this print ("outer"), into another one ("foreign"), or neither ("inner").

    A trough is the shadow of another print, or, if `is_border`, that of this print's border, where it ends ("last").
    """
    inside, outside = deviations[row - 2], deviations[row + 2]
    step, inside_deviation = compute_magnitude(outside - inside), compute_magnitude(inside)
    if outside.mean() > inside.mean() and (deviations[max(row - 8, 0)] - inside).mean() > 0.25 * step:
        return "last" if is_border else "foreign"
    residual = compute_magnitude(deviations[row + 2 : row + 15]).min()
    if residual < 0.5 * max(inside_deviation, compute_magnitude(outside)) and (
        outside.mean() < inside.mean() or compute_magnitude(outside) < inside_deviation
    ):
        return "outer"
    return "foreign" if inside_deviation < 0.3 * step else "inner"


def _measure_boundary_distance(rectangle: Rectangle, shape: tuple[int, ...]) -> float:
    """Return how far the middle of the top side can move outwards within the scan."""
    middle = rectangle.corners[:2].mean(0)
    direction = (middle - (rectangle.x, rectangle.y)) / (rectangle.height / 2)
    distances = np.where(direction > 0, np.array(shape[1::-1]) - middle, middle) / np.maximum(abs(direction), 1e-6)
    return float(distances.min())
