"""The largest rectangle inside a mask."""

import numpy as np


def find_largest_rectangle(mask: np.ndarray, *, prefers_full_width: bool = False) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of the largest rectangle in which the bool `mask` is True.

    With `prefers_full_width`, it consists of whole rows if there are any, so that a circle stays closed.
    """
    if prefers_full_width and (full_rows := mask.all(1)).any():
        mask = mask & full_rows[:, None]
    width, columns = mask.shape[1], np.arange(mask.shape[1])
    # For each column, the tallest rectangle that ends in the current row, at its greatest width.
    heights, lefts, rights = np.zeros(width, int), np.zeros(width, int), np.full(width, width)
    best_area, best = 0, (0, 0, width, len(mask))
    for y, row in enumerate(mask):
        heights = (heights + 1) * row
        lefts = np.maximum(lefts, np.maximum.accumulate(np.where(row, 0, columns + 1))) * row
        run_ends = np.minimum.accumulate(np.where(row, width, columns)[::-1])[::-1]
        rights = np.where(row, np.minimum(rights, run_ends), width)
        x = int((areas := heights * (rights - lefts)).argmax())
        if areas[x] > best_area:
            best_area, best = areas[x], (int(lefts[x]), y + 1 - int(heights[x]), int(rights[x]), y + 1)
    return best
