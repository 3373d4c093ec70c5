"""Geometry from a stitcher: the lens and pose in a Hugin project, or the position of a remapped tile on its canvas."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Literal

import cv2
import numpy as np

from colorops.panorama.tile import Tile
from colorops.register.overlap import PointMapping

Projection = Literal["equirectangular", "cylindrical", "mercator", "rectilinear"]
"""Of a stitched panorama."""
type _ArrayFunction = Callable[[np.ndarray], np.ndarray]

_CYLINDRICAL, _EQUIRECTANGULAR = 1, 4
# By Panotools' projection number: the radius at an angle from the optical axis at unit focal length, and its inverse.
_RADIAL_PROJECTIONS: dict[float, tuple[_ArrayFunction, _ArrayFunction]] = {
    0: (lambda angle: np.where(angle < np.pi / 2, np.tan(angle), np.nan), np.arctan),
    2: (np.positive, np.positive),
    3: (np.positive, np.positive),
    8: (lambda angle: np.where(angle <= np.pi / 2, np.sin(angle), np.nan), np.arcsin),
    10: (lambda angle: 2 * np.tan(angle / 2), lambda radius: 2 * np.arctan(radius / 2)),
    20: (lambda angle: 1.47 * np.sin(0.713 * angle), lambda radius: np.arcsin(radius / 1.47) / 0.713),
    21: (lambda angle: 2 * np.sin(angle / 2), lambda radius: 2 * np.arcsin(radius / 2)),
}


@dataclass(frozen=True)
class CanvasRectangle:
    """The rectangle of a remapped tile on the panorama's canvas, in pixels."""

    origin: tuple[float, float]
    size: tuple[int, int]

    def to_scene(self, coordinates: np.ndarray) -> np.ndarray:
        return coordinates * self.size + self.origin

    def from_scene(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.size


@dataclass(frozen=True)
class Camera:
    """Panotools' model of a rotating camera. Scene points are rays, with x to the right, y down and z forward."""

    geometry: dict[str, float]
    """By the keys of a project's image line."""
    to_stored: np.ndarray
    """(3, 2): maps [x, y, 1] from the coordinates of the upright tile to those of the pixels as they are stored."""

    @staticmethod
    def supports_geometry(geometry: dict[str, float]) -> bool:
        """Return False for an unknown projection, an empty lens, or the camera translation of a mosaic."""
        is_known = geometry["f"] in (*_RADIAL_PROJECTIONS, _CYLINDRICAL, _EQUIRECTANGULAR)
        is_translated = any(geometry[f"Tr{axis}"] for axis in "XYZ")
        return is_known and min(geometry[key] for key in "whv") > 0 and not is_translated

    def to_scene(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the (n, 3) rays of (n, 2) `coordinates`."""
        projection = self.geometry["f"]
        distorted = (coordinates @ self.to_stored[:2] + self.to_stored[2] - 0.5) * self._size - self._center_shift
        undistorted = distorted
        for _ in range(12):
            undistorted = distorted / self._compute_distortion(undistorted)
        x, y = undistorted.T / self._focal_length
        if projection in _RADIAL_PROJECTIONS:
            radius = np.hypot(x, y) + 1e-12
            angle = _RADIAL_PROJECTIONS[projection][1](radius)
            rays = [x / radius * np.sin(angle), y / radius * np.sin(angle), np.cos(angle)]
        else:
            latitude = np.arctan(y) if projection == _CYLINDRICAL else y
            rays = [np.sin(x) * np.cos(latitude), np.sin(latitude), np.cos(x) * np.cos(latitude)]
        return (self._rotation @ rays).T

    def from_scene(self, rays: np.ndarray) -> np.ndarray:
        """Return the (n, 2) coordinates of (n, 3) `rays`; NaN for those outside the lens's field of view."""
        projection = self.geometry["f"]
        x, y, z = (rays @ self._rotation).T
        if projection in _RADIAL_PROJECTIONS:
            axis_distance = np.hypot(x, y) + 1e-12
            radius = _RADIAL_PROJECTIONS[projection][0](np.arctan2(axis_distance, z))
            undistorted = np.column_stack([x, y]) * (radius / axis_distance)[:, None]
        else:
            slope = y / np.hypot(x, z)
            undistorted = np.column_stack([np.arctan2(x, z), slope if projection == _CYLINDRICAL else np.arctan(slope)])
        undistorted *= self._focal_length
        # Far outside the frame the distortion polynomial is not monotonic, and would map points back into the frame.
        undistorted[np.hypot(*undistorted.T) > 0.7 * np.hypot(*self._size)] = np.nan
        stored = (undistorted * self._compute_distortion(undistorted) + self._center_shift) / self._size + 0.5
        return (stored - self.to_stored[2]) @ np.linalg.inv(self.to_stored[:2])

    @property
    def _size(self) -> np.ndarray:
        return np.array([self.geometry["w"], self.geometry["h"]])

    @property
    def _center_shift(self) -> tuple[float, float]:
        return self.geometry["d"], self.geometry["e"]

    @property
    def _focal_length(self) -> float:
        half_angle, radial = np.radians(self.geometry["v"] / 2), _RADIAL_PROJECTIONS.get(self.geometry["f"])
        return float(self.geometry["w"] / 2 / (radial[0](half_angle) if radial else half_angle))

    @property
    def _rotation(self) -> np.ndarray:
        yaw, pitch, roll = (
            cv2.Rodrigues(np.radians(self.geometry[key]) * np.eye(3)[axis])[0]
            for key, axis in (("y", 1), ("p", 0), ("r", 2))
        )
        return yaw @ pitch @ roll

    def _compute_distortion(self, undistorted: np.ndarray) -> np.ndarray:
        a, b, c = (self.geometry[key] for key in "abc")
        return np.polyval([a, b, c, 1 - a - b - c], np.hypot(*undistorted.T) / (self._size.min() / 2))[:, None]


type Placement = CanvasRectangle | Camera


def build_placement_mappings(
    tiles: Sequence[Tile], placements: Sequence[Placement | None]
) -> dict[tuple[int, int], PointMapping]:
    """Return a mapping for each pair of tiles whose placements are of one type and whose bounding spheres intersect.

    Pairs with identical centers are the frames of a bracket. If most tiles have one center, the project is not
    aligned yet, and those pairs are omitted.
    """
    grid = np.array([(x, y) for x in np.linspace(0, 1, 5) for y in np.linspace(0, 1, 5)])
    spheres = {}
    for index, placement in enumerate(placements):
        if placement:
            with np.errstate(all="ignore"):
                points = np.nan_to_num(placement.to_scene(grid), posinf=0, neginf=0)
            spheres[index] = placement, points.mean(0), 1.1 * np.linalg.norm(points - points.mean(0), axis=1).max()
    center_counts = Counter(center.tobytes() for _, center, _ in spheres.values())
    unaligned = {key for key, count in center_counts.items() if 2 * count > len(spheres)}
    return {
        (i, j): partial(_map_through_scene, tiles[i].size, first, second, tiles[j].size)
        for (i, (first, center, radius)), (j, (second, other_center, other_radius)) in combinations(spheres.items(), 2)
        if type(first) is type(second)
        and np.linalg.norm(center - other_center) < radius + other_radius
        and not {center.tobytes(), other_center.tobytes()} <= unaligned
    }


def _map_through_scene(
    size: tuple[int, ...], first: Placement, second: Placement, other_size: tuple[int, ...], points: np.ndarray
) -> np.ndarray:
    with np.errstate(all="ignore"):
        coordinates = second.from_scene(first.to_scene((points.reshape(-1, 2) + 0.5) / size))
        return (coordinates * other_size - 0.5).astype(np.float32).reshape(points.shape)
