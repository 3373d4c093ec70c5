"""The stages of finding prints, and the decision whether a scan is a page of prints or one photograph."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from colorops.numerics.resize import downscale_image
from colorops.pixels import to_float, to_rgb
from colorops.split.background import Page, model_backgrounds
from colorops.split.borders import complete_border, may_hide_border
from colorops.split.clusters import has_seam, separate_prints
from colorops.split.fragments import merge_fragments
from colorops.split.outlines import enclose_outline, fill_outline, find_outlines, find_segments, get_hull_area
from colorops.split.rectangle import Rectangle, extract_rectangle, get_axes
from colorops.split.shadows import cut_shadows
from colorops.split.sides import MIN_SUPPORT, Print, fit_print

PROXY_SIZE = 1600
MIN_SCAN_SIZE = 200
WHOLE_AREA_FRACTION, WHOLE_MAX_ANGLE = 0.6, 1.5
"""A single print that is this large and this straight is a photograph with its own border or mount."""
_MIN_WIDTH = 7
_MIN_STRAIGHTNESS = 0.4
_MIN_PLAIN_FRACTION = 0.85


@dataclass(frozen=True)
class Layout:
    prints: list[Print]
    """In reading order, and in pixels of the image. Empty if the scan is one photograph."""
    notes: tuple[str, ...] = ()
    """About the scan as a whole."""


def find_prints(scan: np.ndarray) -> Layout:
    """Find the prints on an (H, W) or (H, W, 3) scan of any sample type."""
    pixels = to_rgb(255 * to_float(downscale_image(scan, PROXY_SIZE)))
    layout = _find_layout(pixels)
    height, width = pixels.shape[:2]
    if len(layout.prints) == 1:
        (only,) = layout.prints
        inner = _split_album_page(pixels, only.rectangle) if only.rectangle.area > 0.3 * width * height else None
        if inner:
            layout = inner
        elif only.rectangle.area > WHOLE_AREA_FRACTION * width * height and abs(only.rectangle.angle) < WHOLE_MAX_ANGLE:
            return Layout([], tuple(note for note in only.notes if "touch" in note))
    scale = np.array(scan.shape[1::-1]) / (width, height)
    prints = []
    for each in _sort_prints(layout.prints):
        r = each.rectangle
        # Below this, straightening would move no pixel by more than the angle's own error, and only blur the print.
        angle = r.angle if abs(r.angle) > 0.06 else 0
        (x, y), (width, height) = (scale * [(r.x, r.y), (r.width, r.height)]).tolist()
        prints.append(replace(each, rectangle=Rectangle(x, y, width, height, angle)))
    return replace(layout, prints=prints)


def _find_layout(pixels: np.ndarray) -> Layout:
    notes: tuple[str, ...] = ()
    for page in model_backgrounds(pixels) if min(pixels.shape[:2]) >= MIN_SCAN_SIZE else ():
        outlines = _find_regions(page)
        straightness, side_count = _measure_straightness(page, outlines)
        if straightness < _MIN_STRAIGHTNESS:
            continue
        prints = _fit_regions(page, outlines)
        if _is_page(page, prints):
            return Layout([_add_notes(page, each) for each in prints], _describe_remainder(page, prints))
        if straightness > 0.85 and side_count >= 6:
            notes = ("it may hold prints that touch or overlap, and is kept whole. Scan them 3 mm apart",)
    return Layout([], notes)


def _is_page(page: Page, prints: list[Print]) -> bool:
    """Whether most of the `prints` have clear edges, and lie on an otherwise plain background."""
    certain = [each for each in prints if _is_certain(page, each)]
    if sum(each.rectangle.area for each in certain) <= 0.5 * sum(each.rectangle.area for each in prints):
        return False
    is_outside = _mask_outside(page, prints)
    return is_outside.mean() > 0.01 and (page.distance[is_outside] < page.threshold).mean() > _MIN_PLAIN_FRACTION


def _is_certain(page: Page, found: Print) -> bool:
    """The fewer of a print's sides are free of the scan's boundary, the clearer they must be."""
    (weakest, second, *_), (height, width) = sorted(found.supports), page.pixels.shape[:2]
    if found.cut_side_count:
        return found.cut_side_count <= 2 and weakest > 0.7 + 0.1 * found.cut_side_count
    is_inside = ((found.rectangle.corners > 0) & (found.rectangle.corners < (width, height))).all(1)
    inside_count = int(is_inside.sum())
    if weakest >= MIN_SUPPORT:
        return second > 0.7 and inside_count >= 3
    return second > 0.7 and inside_count >= 2 and found.rectangle.area < WHOLE_AREA_FRACTION * width * height


def _mask_outside(page: Page, prints: list[Print]) -> np.ndarray:
    """Return where neither a print, nor its shadow, nor the scanner's frame lies."""
    mask = np.zeros(page.pixels.shape[:2], np.uint8)
    margin = max(mask.shape) // 100
    mask[margin:-margin, margin:-margin] = 1
    for each in prints:
        each.rectangle.expand(*[max(mask.shape) / 120] * 4).draw(mask, 0)
    return mask.view(bool)


def _find_regions(page: Page) -> list[np.ndarray]:
    mask = page.distance > page.threshold
    # The scanner's frame can run around the whole scan, and must not enclose it.
    margin = max(mask.shape) // 200
    mask[:margin] = mask[-margin:] = mask[:, :margin] = mask[:, -margin:] = False
    return [each for each in find_outlines(mask, _MIN_WIDTH) if get_hull_area(each) > page.min_print_area / 2]


def _measure_straightness(page: Page, outlines: list[np.ndarray]) -> tuple[float, int]:
    """Return the fraction of the outlines that long segments make up, and their count, without the scan's boundary."""
    long_lengths: list[float] = []
    total, size = 0.0, np.array(page.pixels.shape[1::-1])
    for outline in outlines:
        ends, lengths, _ = find_segments(outline)
        is_inner = (np.minimum(ends, size - ends).max(1) > size.max() / 100).all(1)
        long_lengths += lengths[is_inner & (lengths > size.max() / 30)].tolist()
        total += cv2.arcLength(cv2.approxPolyDP(outline, 2.5, True), True) - lengths[~is_inner].sum()
    return sum(long_lengths) / max(total, 0.1 * size.sum()), sum(length > size.max() / 8 for length in long_lengths)


def _fit_regions(page: Page, outlines: list[np.ndarray]) -> list[Print]:
    outlines = [piece for outline in outlines for piece in cut_shadows(page, outline)]
    # A solid region is another print. A ragged one may be a cloud in this print's pale sky.
    solid = np.zeros(page.pixels.shape[:2], np.uint8)
    for outline in outlines:
        if cv2.contourArea(outline) > max(page.min_print_area, 0.5 * enclose_outline(outline).area):
            cv2.fillPoly(solid, [outline], (1,))
    prints: list[Print] = []
    for outline in outlines:
        region = fill_outline(outline, solid.shape)
        single = complete_border(page, fit_print(page, outline, solid & (1 - region)))
        prints += [single] if min(single.supports) > 0.85 else separate_prints(page, outline) or [single]
    # The fragments of one print give rectangles that lie within each other.
    kept: list[Print] = []
    for each in sorted(prints, key=lambda each: (not each.is_complete, -each.rectangle.area)):
        covered = sum(each.rectangle.compute_overlap(other.rectangle) for other in kept)
        if each.rectangle.area > page.min_print_area and covered < 0.6 * each.rectangle.area:
            kept.append(each)
    return merge_fragments(page, kept)


def _add_notes(page: Page, found: Print) -> Print:
    if found.notes:
        return found
    if min(found.supports) < MIN_SUPPORT:
        return found.add_note(
            "one of its edges is not visible, or it touches another print, so its outline may be wrong. "
            "Scan it apart from the others, on paper of another colour"
        )
    if has_seam(page, found.rectangle):
        return found.add_note("it may be two prints that touch. If so, scan them 3 mm apart")
    if may_hide_border(page, found.rectangle):
        return found.add_note(
            "the background is clipped to white, so a white border would be invisible and is not included. "
            "If the print has one, scan it on paper of another colour"
        )
    return found


def _describe_remainder(page: Page, prints: list[Print]) -> tuple[str, ...]:
    remainder = (page.distance > max(3 * page.threshold, 20)) & _mask_outside(page, prints)
    # Dust is sparse, and writing is dense.
    if cv2.blur(remainder.astype(np.float32), (48, 48)).max() < 0.07:
        return ()
    return ("the scan has something outside its prints, such as writing, which is in no result. Keep the scan",)


def _split_album_page(pixels: np.ndarray, page: Rectangle) -> Layout | None:
    """Look for prints on a page that lies on the scanner's lid."""
    page = page.expand(-4, -4, -4, -4)
    layout = _find_layout(extract_rectangle(pixels, page, cv2.INTER_CUBIC))
    if sum(each.is_complete and not each.cut_side_count for each in layout.prints) < 2:
        return None
    prints = []
    for each in layout.prints:
        r = each.rectangle
        x, y = (page.corners[0] + (r.x, r.y) @ get_axes(page.angle)).tolist()
        prints.append(replace(each, rectangle=replace(r, x=x, y=y, angle=r.angle + page.angle)))
    return replace(layout, prints=prints)


def _sort_prints(prints: list[Print]) -> list[Print]:
    """Return rows from the top, each from the left. A row holds the prints whose centres are beside its highest one."""
    remaining, ordered = sorted(prints, key=lambda each: each.rectangle.y), []
    while remaining:
        first = remaining[0].rectangle
        count = sum(each.rectangle.y - first.y < max(first.height, each.rectangle.height) / 2 for each in remaining)
        ordered += sorted(remaining[:count], key=lambda each: each.rectangle.x)
        remaining = remaining[count:]
    return ordered
