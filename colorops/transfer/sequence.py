"""Looks for near copies, such as consecutive frames and bursts, that do not flicker.

Each image's own look is a measurement with a weight. The looks that are used minimize the weighted distance from those
measurements plus the distance between near copies. So a frame that shares much with the target keeps its look, and one
that shares little or nothing gets that of its neighbours.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from colorops.color.look import Look
from colorops.pixels import to_float, to_rgb

THUMBNAIL_SIZE = 48
NEIGHBOR_COUNT = 4
HISTOGRAM_BINS = 5
MAX_RELATIVE_DIFFERENCE = 0.55
"""Of near copies after their best shift, as a fraction of their mean absolute deviation."""
MAX_COLOR_DIFFERENCE, COLOR_SCALE = 0.045, 0.012
"""Of their mean colors: the limit, and the scale on which their coupling falls, so that each follows its own cast."""
UNREGISTERED_WEIGHT = 0.005

type Couplings = dict[tuple[int, int], float]


def create_thumbnail(pixels: np.ndarray) -> np.ndarray:
    """Return the small float16 copy that `find_near_copies` compares."""
    small = cv2.resize(pixels, (THUMBNAIL_SIZE,) * 2, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(to_rgb(to_float(small)), (0, 0), 0.9).astype(np.float16)


def find_near_copies(thumbnails: Sequence[np.ndarray]) -> Couplings:
    """Return a coupling from 0 to 1 for each pair of indices of near copies.

    Only neighbours in the given order and in their color histograms are compared.
    """
    count, histograms = len(thumbnails), np.stack([_compute_histogram(each) for each in thumbnails])
    candidates = {(index, index + step) for step in (1, 2) for index in range(count - step)}
    for start in range(0, count if count > 3 else 0, 256):
        similarities = histograms[start : start + 256] @ histograms.T
        nearest = np.argpartition(-similarities, min(NEIGHBOR_COUNT, count - 1), axis=1)[:, : NEIGHBOR_COUNT + 1]
        for index, others in enumerate(nearest.tolist(), start):
            candidates |= {(min(index, other), max(index, other)) for other in others if other != index}
    couplings = {(i, j): _measure_coupling(thumbnails[i], thumbnails[j]) for i, j in sorted(candidates)}
    return {pair: coupling for pair, coupling in couplings.items() if coupling}


def smooth_looks(looks: Sequence[Look | None], supports: Sequence[float], couplings: Couplings) -> list[Look]:
    """Return a look for each image of one connected group. At least one of `looks` is given.

    `supports` are the fractions of each image that agree with the target. If any is above 0, the others' looks are
    ignored.
    """
    from scipy.sparse import coo_array, csgraph, diags_array
    from scipy.sparse.linalg import splu

    shares, is_given = np.array(supports), np.array([look is not None for look in looks])
    weights = (100 * shares**4 + 0.02) * (shares > 0) if shares.any() else UNREGISTERED_WEIGHT * is_given
    measured = {index: look for index, look in enumerate(looks) if look and weights[index]}
    first, size = next(iter(measured.values())), max(len(look.table) for look in measured.values())
    tables = np.zeros((len(looks), 3 * size**3), np.float32)
    for index, look in measured.items():
        tables[index] = look.between(first.source, first.target).baked(size).table.ravel()
    adjacency = coo_array((list(couplings.values()), tuple(zip(*couplings, strict=True))), (len(looks),) * 2)
    system = splu((csgraph.laplacian(adjacency + adjacency.T) + diags_array(weights)).tocsc())
    for columns in np.array_split(tables, size, axis=1):
        columns[:] = system.solve(weights[:, None] * columns)
    return [replace(first, table=table.reshape(size, size, size, 3), shaper=None) for table in tables]


def _compute_histogram(thumbnail: np.ndarray) -> np.ndarray:
    """Return the square root of a soft histogram, so that dot products measure overlap."""
    positions = thumbnail[::3, ::3].reshape(-1, 3, 1).astype(np.float32) * (HISTOGRAM_BINS - 1)
    red, green, blue = np.maximum(1 - abs(positions - np.arange(HISTOGRAM_BINS, dtype=np.float32)), 0).swapaxes(0, 1)
    return np.sqrt(np.einsum("nr,ng,nb->rgb", red, green, blue).ravel() / len(positions))


def _measure_coupling(first: np.ndarray, second: np.ndarray) -> float:
    margin = THUMBNAIL_SIZE // 4
    template, searched = first[margin:-margin, margin:-margin].astype(np.float32), second.astype(np.float32)
    left, top = cv2.minMaxLoc(cv2.matchTemplate(searched, template, cv2.TM_SQDIFF))[2]
    # The whole overlap counts, so that a subject that moves in the middle does not decide alone.
    offsets = top - margin, left - margin
    own, other = (
        image[tuple(slice(max(0, sign * offset), THUMBNAIL_SIZE + min(0, sign * offset)) for offset in offsets)]
        for image, sign in ((first.astype(np.float32), -1), (searched, 1))
    )
    bias = np.median(other - own, (0, 1))
    difference, deviation = abs(other - own - bias).mean(), abs(own - own.mean((0, 1))).mean()
    if difference > MAX_RELATIVE_DIFFERENCE * deviation + 0.002 or abs(bias).max() > MAX_COLOR_DIFFERENCE:
        return 0
    return float(np.exp(-((abs(bias).max() / COLOR_SCALE) ** 2)) + 0.01)
