"""Separating prints that touch or overlap, by covering their common region with rectangles."""

from dataclasses import replace

import cv2
import numpy as np

from colorops.split.background import Page
from colorops.split.outlines import enclose_outline, fill_outline, find_segments, list_angles
from colorops.split.rectangle import Rectangle, extract_rectangle, get_axes
from colorops.split.sides import Print, Strip, find_edge_rows, fit_sides, measure_edges, refine_angle

MAX_ASPECT_RATIO = 3.2
_MAX_LINE_COUNT = 16
_MIN_PERIMETER_SUPPORT = 0.55
_MIN_COVERAGE = 0.97
_TOLERANCE = 4


def separate_prints(page: Page, outline: np.ndarray) -> list[Print]:
    """Return two or more prints that cover `outline`, or none."""
    region = fill_outline(outline, page.pixels.shape)
    boundary = cv2.morphologyEx(region, cv2.MORPH_GRADIENT, np.ones((3, 3)), borderValue=(0,))
    is_edge = ((page.sharpness > page.threshold) | (boundary > 0)).view(np.uint8)
    candidates = [
        each for angle in list_angles(outline) for each in _list_candidates(page, outline, region, is_edge, angle)
    ]
    uncovered, rectangles = region.copy(), list[Rectangle]()
    for _, rectangle in sorted(candidates, key=lambda pair: -pair[0]):
        if extract_rectangle(uncovered, rectangle, cv2.INTER_NEAREST).mean() > 0.55:
            rectangles.append(rectangle)
            rectangle.expand(*[_TOLERANCE] * 4).draw(uncovered, 0)
    if len(rectangles) < 2 or np.count_nonzero(uncovered) > (1 - _MIN_COVERAGE) * np.count_nonzero(region):
        return []
    prints = [fit_sides(page, replace(each, angle=refine_angle(page, each)), region, None) for each in rectangles]
    return [
        each.add_note("it touches or overlaps another print, so check its edges, or scan it again") for each in prints
    ]


def has_seam(page: Page, rectangle: Rectangle) -> bool:
    """Whether a straight edge divides `rectangle` into two halves that have the proportions of prints."""
    for turned in (rectangle.turn(0), rectangle.turn(1)):
        values = Strip(turned, int(turned.height), 0).sample(page.pixels)
        rows = find_edge_rows(measure_edges(values, 2 * page.edge_threshold)[1], 0.95)[0]
        if 0.6 < turned.height / 2 / turned.width < 1.7 and any(abs(row / turned.height - 0.5) < 0.025 for row in rows):
            return True
    return False


def _list_candidates(
    page: Page, outline: np.ndarray, region: np.ndarray, is_edge: np.ndarray, angle: float
) -> list[tuple[float, Rectangle]]:
    """Score the rectangles at `angle` that lie inside `region` and whose sides pass through vertices of `outline`."""
    frame = enclose_outline(outline, angle).expand(*[_TOLERANCE] * 4)
    origin, axes = frame.corners[0], get_axes(angle)
    ends, lengths, angles = find_segments(outline)
    is_aligned = abs((angles - angle + 45) % 90 - 45) < 2
    ends, lengths = (ends[is_aligned] - origin) @ axes.T, lengths[is_aligned]
    if len(ends) < 2:
        return []
    inside, edges = (extract_rectangle(mask, frame, cv2.INTER_NEAREST) for mask in (region, is_edge))
    xs, ys = (_list_lines(ends[..., axis], lengths, inside.shape[1 - axis]) for axis in (0, 1))
    left, right = (xs[index][:, None] for index in np.triu_indices(len(xs), 1))
    top, bottom = (ys[index][None] for index in np.triu_indices(len(ys), 1))

    def sum_boxes(mask: np.ndarray, *boxes: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        sums = cv2.integral(mask)
        return [sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0] for x0, y0, x1, y1 in boxes]

    def find_lines(kernel_shape: tuple[int, int]) -> np.ndarray:
        return cv2.dilate(edges, np.ones(kernel_shape))

    width, height, span = right - left, bottom - top, 2 * _TOLERANCE + 1
    (area,) = sum_boxes(inside, (left, top, right, bottom))
    boundary = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, np.ones((span, span)), borderValue=(0,))
    rows, columns = [(left, y, right, y + 1) for y in (top, bottom)], [(x, top, x + 1, bottom) for x in (left, right)]
    perimeter = 2 * (width + height)
    support = sum(sum_boxes(find_lines((span, 1)), *rows) + sum_boxes(find_lines((1, span)), *columns)) / perimeter
    exposure = sum(sum_boxes(boundary, *rows, *columns)) / perimeter
    is_valid = (area > 0.975 * width * height) & (area > page.min_print_area) & (support > _MIN_PERIMETER_SUPPORT)
    is_valid &= (np.maximum(width, height) < MAX_ASPECT_RATIO * np.minimum(width, height)) & (exposure > 0.3)
    scores = np.where(is_valid, support + exposure + 0.5 * area / np.count_nonzero(region), 0)
    candidates = []
    for i, j in zip(*np.unravel_index(np.argsort(-scores, None)[:40], scores.shape), strict=True):
        if scores[i, j]:
            corners = origin + np.array([[left[i, 0], top[0, j]], [right[i, 0], bottom[0, j]]]) @ axes
            candidates.append((float(scores[i, j]), Rectangle.enclose(corners, angle)))
    return candidates


def _list_lines(ends: np.ndarray, lengths: np.ndarray, size: int) -> np.ndarray:
    """Return distinct coordinates: first those of the segments across this axis, then the ends of the others."""
    is_across = abs(ends[:, 1] - ends[:, 0]) < lengths / 2
    order = np.argsort(-lengths)
    lines: list[int] = []
    for value in (*ends[order][is_across[order]].mean(1), *ends[order][~is_across[order]].ravel()):
        if all(abs(value - line) > _TOLERANCE for line in lines):
            lines.append(int(np.clip(round(value), 0, size - 1)))
    return np.array(sorted(lines[:_MAX_LINE_COUNT]))
