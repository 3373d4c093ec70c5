"""A white border on a white lid, which may show only on the sides where the print casts a shadow."""

from dataclasses import replace

import numpy as np

from colorops.split.background import Page, compute_magnitude
from colorops.split.faint_edges import find_faint_edge
from colorops.split.rectangle import Rectangle
from colorops.split.sides import Print, Strip, find_edge_rows, measure_edges

_MAX_DEVIATION = 12
"""Of a border that the lid can hide."""
_MIN_WIDTH, _MAX_WIDTH_FRACTION = 4, 0.25
_MIN_PALE_BACKGROUND, _MIN_CLIPPED_BACKGROUND = 180, 254.5
_MIN_FAINT_WIDTH, _MAX_FAINT_WIDTH = 9, 56
"""JPEG's ringing extends to the minimum. The maximum is 10 mm on A4."""


def complete_border(page: Page, found: Print) -> Print:
    """If two or more sides have a pale border of one width, give it to the sides that end at the picture's edge."""
    widths = [_measure_border(page, found.rectangle.turn(side)) for side in range(4)]
    visible = [width for width in widths if width]
    if len(visible) < 2 and not found.cut_side_count and page.level > _MIN_PALE_BACKGROUND:
        return _add_faint_border(page, found, [side for side in range(4) if not widths[side]])
    if len(visible) < 2 or max(visible) > 1.3 * min(visible) or found.cut_side_count:
        return found
    offsets = [float(np.median(visible)) if width == 0 else 0 for width in widths]
    return replace(found, rectangle=found.rectangle.expand(*offsets))


def may_hide_border(page: Page, rectangle: Rectangle) -> bool:
    """Whether the lid is clipped to white all around a picture, so that a border would leave no step and no shadow."""
    if page.level < _MIN_CLIPPED_BACKGROUND:
        return False
    sides = [rectangle.turn(side) for side in range(4)]
    levels = [np.median(Strip(side, 0, _MIN_WIDTH).sample(page.pixels)[-1]) for side in sides]
    return min(levels) >= _MIN_CLIPPED_BACKGROUND - 1 and not any(_measure_border(page, side) for side in sides)


def _add_faint_border(page: Page, found: Print, sides: list[int]) -> Print:
    """Extend `sides` to a step that they have at one distance, as a border of almost the background's colour has."""
    strips = [Strip(found.rectangle.turn(side), 0, _MAX_FAINT_WIDTH + 7) for side in sides]
    deviations = [strip.sample(page.pixels) - strip.sample(page.background) for strip in strips]
    width = find_faint_edge(deviations, _MIN_FAINT_WIDTH)
    if width is None:
        return found
    band = np.concatenate(deviations, 1)[_MIN_WIDTH : int(width)]
    if (compute_magnitude(band).max(0) < _MAX_DEVIATION).mean() < 0.9:  # it contains another print or a shadow
        return found
    return replace(found, rectangle=found.rectangle.expand(*(width * (side in sides) for side in range(4))))


def _measure_border(page: Page, rectangle: Rectangle) -> int | None:
    """Return the width of the top side's pale border; 0 if the picture reaches that side, and None if it is unclear."""
    depth = max(2 * _MIN_WIDTH, int(_MAX_WIDTH_FRACTION * min(rectangle.width, rectangle.height)))
    strip = Strip(rectangle, depth, 0)
    values = strip.sample(page.pixels)
    pale_fractions = (compute_magnitude(values - strip.sample(page.background)) < _MAX_DEVIATION).mean(1)
    if pale_fractions[-_MIN_WIDTH] < 0.6:
        return 0
    rows = find_edge_rows(measure_edges(values, _MAX_DEVIATION)[1], 0.7)[0]
    widths = [
        depth - row for row in rows if row < depth - _MIN_WIDTH and pale_fractions[row + 3 : -2].min(initial=1) > 0.9
    ]
    return widths[-1] if widths else None
