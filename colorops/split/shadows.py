"""Dividing a region where only shadows join its prints."""

import cv2
import numpy as np

from colorops.split.background import Page
from colorops.split.outlines import enclose_outline, fill_outline, find_outlines, get_hull_area
from colorops.split.sides import Print, fit_print

_SHARPNESS_FACTORS = (0.5, 1, 2, 4)
"""Multiples of the page's threshold. A hard shadow needs a large one, and a faint edge a small one."""
_MAX_LINE_WIDTH = 6
_MIN_COVERAGE = 0.65
_MAX_FRAGMENT_FRACTION = 0.25


def cut_shadows(page: Page, outline: np.ndarray) -> list[np.ndarray]:
    """Return the outlines of the most prints and clusters that removing smooth, shaded background leaves."""
    x, y, width, height = cv2.boundingRect(outline)
    window = np.s_[y : y + height, x : x + width]
    region = fill_outline(outline - (x, y), (height, width)) > 0
    # A rectangle is more likely one print with a band of the background's colour than a print and a cluster.
    min_print_count = 2 if region.sum() > 0.93 * enclose_outline(outline).area else 1
    best, best_score = [outline], 0
    for factor in _SHARPNESS_FACTORS:
        mask = region & (~page.is_shadow[window] | (page.sharpness[window] > factor * page.threshold))
        pieces = [each + np.array((x, y), np.int32) for each in find_outlines(mask)]
        pieces = [piece for piece in pieces if get_hull_area(piece) > page.min_print_area]
        if len(pieces) < 2 or sum(map(get_hull_area, pieces)) < _MIN_COVERAGE * region.sum():
            continue
        prints, others = _classify_pieces(page, pieces)
        areas = [found.rectangle.area for found in prints]
        if len(prints) < min_print_count or len(prints) + len(others) < 2:
            continue
        fragment_areas = [get_hull_area(each) for each in others if cv2.contourArea(each) < 1.5 * min(areas)]
        score = len(prints) - 2 * len(fragment_areas)
        if score > best_score and sum(fragment_areas) <= _MAX_FRAGMENT_FRACTION * sum(areas):
            corners = [np.rint(found.rectangle.expand(2, 2, 2, 2).corners - 0.5).astype(np.int32) for found in prints]
            best, best_score = corners + others, score
    return best


def _classify_pieces(page: Page, pieces: list[np.ndarray]) -> tuple[list[Print], list[np.ndarray]]:
    """Return the pieces that are separate prints, and the others. A second outline of one print is neither."""
    fitted = [(fit_print(page, piece, None), piece) for piece in pieces]
    prints: list[Print] = []
    others = []
    for found, piece in sorted(fitted, key=lambda pair: (not pair[0].is_complete, -pair[0].rectangle.area)):
        overlap = max((found.rectangle.compute_overlap(other.rectangle) for other in prints), default=0)
        is_line = cv2.contourArea(piece) < _MAX_LINE_WIDTH / 2 * cv2.arcLength(piece, True)
        # A side that the fit has moved inwards runs through a picture, whose edge was removed with the shadows.
        is_enclosed = (
            found.rectangle.expand(*[_MAX_LINE_WIDTH] * 4).area > enclose_outline(piece, found.rectangle.angle).area
        )
        if found.is_complete and is_enclosed and overlap < 0.01 * found.rectangle.area:
            prints.append(found)
        elif overlap < (0.3 if is_line else 0.9) * found.rectangle.area:
            others.append(piece)
    return prints, others
