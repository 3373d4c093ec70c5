"""The colors that two tiles record for the same parts of the scene."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from colorops.numerics.resize import resize_image
from colorops.panorama.tile import Tile
from colorops.pixels import to_float
from colorops.register.agreement import compute_local_correlation
from colorops.register.driver import Verification, register_pair
from colorops.register.filters import blur_image, normalize_contrast, to_gray
from colorops.register.overlap import OverlapStrategy, PointMapping
from colorops.register.warp import project_points

CLIP_THRESHOLD = 0.975
"""A value above this may be clipped, and is only a lower bound."""

_TARGET_CELL_COUNT = 600
_MIN_CELL_COUNT = 12
_MIN_CELL_SIZE = 4.0
_MAX_HOMOGRAPHY_ERROR_PIXELS = 3


@dataclass(frozen=True)
class Overlap:
    """Means over a grid of small cells. A first axis of length 2 runs over the two tiles."""

    cell_mask: np.ndarray
    """bool (rows, columns): the n cells that both tiles cover."""
    colors: np.ndarray
    """float32 (2, n, 3), encoded as each tile's `pixels` are."""
    coordinates: np.ndarray
    """float32 (2, n, 2), as fractions of each tile's width and height."""
    unclipped: np.ndarray
    """bool (n, 3): the channels that neither tile has clipped."""
    contrast: np.ndarray
    """(n,): the standard deviation within each cell. It scales the error that a misalignment causes in the mean."""
    similarity: np.ndarray
    """(n,): near 1 where the tiles have the same texture, 0 where they have none, and -1 where it differs."""
    area_fraction: float
    """Relative to the first tile."""
    homography: np.ndarray | None
    """From the first tile's `pixels` to the second's; None if no homography fits the overlap."""


type Overlaps = dict[tuple[int, int], Overlap]
"""By the indices of the two tiles, the lower first."""


def find_overlap(tile: Tile, other: Tile) -> Overlap | None:
    """Register two tiles by their features. Return None unless they show the same scene in an overlap."""
    strategy = OverlapStrategy.from_features(tile.features, other.features)
    return _sample_overlap(tile, other, strategy, Verification.ALWAYS)


def find_reversed_overlap(tile: Tile, other: Tile) -> Overlap | None:
    """As `find_overlap`, but register `tile` to `other`. Under parallax, only one direction may succeed."""
    if (overlap := find_overlap(other, tile)) is None:
        return None
    homography = None if overlap.homography is None else np.linalg.inv(overlap.homography)
    return replace(overlap, colors=overlap.colors[::-1], coordinates=overlap.coordinates[::-1], homography=homography)


def measure_overlap(tile: Tile, other: Tile, mapping: PointMapping, verification: Verification) -> Overlap | None:
    """Register two tiles by a known `mapping`. Return None if they do not overlap or fail the `verification`."""
    return _sample_overlap(tile, other, OverlapStrategy([mapping]), verification)


def _sample_overlap(tile: Tile, other: Tile, strategy: OverlapStrategy, verification: Verification) -> Overlap | None:
    images = to_float(tile.pixels), to_float(other.pixels)
    registration = register_pair(*images, strategy, mask=tile.mask, other_mask=other.mask, verification=verification)
    if registration is None:
        return None
    assert registration.points is not None and registration.other_points is not None
    first, second, valid = registration.image, registration.warped, registration.valid
    cell_size = max(_MIN_CELL_SIZE, np.sqrt(valid.sum() / _TARGET_CELL_COUNT))
    grid_shape = [max(1, round(length / cell_size)) for length in valid.shape]
    cell_mask = resize_image(valid.astype(np.float32), grid_shape) > 0.999
    if cell_mask.sum() < _MIN_CELL_COUNT:
        return None

    def average_cells(array: np.ndarray) -> np.ndarray:
        return resize_image(array.astype(np.float32, copy=False), grid_shape)[cell_mask]

    lumas = to_gray(first), to_gray(second)
    variance = sum(np.maximum(average_cells(luma * luma) - average_cells(luma) ** 2, 0) for luma in lumas) / 2
    points, other_points = average_cells(registration.points), average_cells(registration.other_points)
    return Overlap(
        cell_mask,
        colors=np.stack([average_cells(first), average_cells(second)]).clip(0, 1),
        coordinates=np.stack([tile.to_coordinates(points), other.to_coordinates(other_points)]).astype(np.float32),
        unclipped=average_cells(np.maximum(first, second) > CLIP_THRESHOLD) < 0.05,
        contrast=np.sqrt(variance),
        similarity=average_cells(_compute_similarity(*lumas)),
        area_fraction=float(valid.sum() / tile.mask.sum()),
        homography=_fit_homography(points, other_points),
    )


def _compute_similarity(luma: np.ndarray, other: np.ndarray) -> np.ndarray:
    energy = blur_image(np.maximum(normalize_contrast(luma, 1.2) ** 2, normalize_contrast(other, 1.2) ** 2), 2.5)
    return np.minimum(2 * energy, 1) * (2 * np.maximum(compute_local_correlation(luma, other), 0) - 1)


def _fit_homography(points: np.ndarray, other_points: np.ndarray) -> np.ndarray | None:
    homography = cv2.findHomography(points, other_points)[0]
    if homography is None:
        return None
    error = np.abs(project_points(homography, points) - other_points).mean()
    return homography if error < _MAX_HOMOGRAPHY_ERROR_PIXELS else None
