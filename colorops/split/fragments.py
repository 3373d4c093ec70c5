"""Merging the two regions of a print whose sky passes through the background's colour."""

from dataclasses import replace

import cv2
import numpy as np

from colorops.split.background import Page
from colorops.split.rectangle import Rectangle, extract_rectangle, get_axes
from colorops.split.sides import Print

_MAX_BLANK_DISTANCE = 12
_MAX_ASPECT_RATIO = 2
_ALIGNMENT_TOLERANCE = 6


def merge_fragments(page: Page, prints: list[Print]) -> list[Print]:
    """Merge each blank rectangle of almost the background's colour into the nearest print whose sides it continues."""
    fragments = [each for each in prints if _is_blank(page, each.rectangle)]
    merged, unmatched = [each for each in prints if each not in fragments], []
    for fragment in fragments:
        candidates = [(union, each) for each in merged if (union := _merge_aligned(each, fragment.rectangle))]
        if candidates:
            union, original = min(candidates, key=lambda pair: pair[0].rectangle.area - pair[1].rectangle.area)
            merged[merged.index(original)] = union
        else:
            unmatched.append(fragment)
    return merged + unmatched


def _is_blank(page: Page, rectangle: Rectangle) -> bool:
    distances = extract_rectangle(page.distance, rectangle, cv2.INTER_NEAREST)
    return bool((distances < _MAX_BLANK_DISTANCE).mean() > 0.97)


def _merge_aligned(found: Print, fragment: Rectangle) -> Print | None:
    """Return `found` extended over `fragment`, or None unless two opposite sides of both are collinear."""
    rectangle = found.rectangle
    union = Rectangle.enclose(np.vstack([rectangle.corners, fragment.corners]), rectangle.angle)
    if max(union.width, union.height) > _MAX_ASPECT_RATIO * min(union.width, union.height):
        return None
    own, other = (each.corners @ get_axes(rectangle.angle).T for each in (rectangle, fragment))
    # Clockwise from the top, and positive outwards.
    (left, top), (right, bottom) = (own.min(0) - other.min(0)).tolist(), (other.max(0) - own.max(0)).tolist()
    offsets = [top, right, bottom, left]
    side = int(np.argmax(offsets))
    if max(abs(offsets[side - 1]), abs(offsets[side - 3])) > _ALIGNMENT_TOLERANCE:
        return None
    extended = rectangle.expand(*(max(offsets[side], 0) * (index == side) for index in range(4)))
    return replace(found, rectangle=extended)
