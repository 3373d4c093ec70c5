"""The canvas of a panorama, and the mapping from its pixels to each tile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from colorops.errors import ColoropsError
from colorops.panorama.overlap import Overlaps
from colorops.panorama.placement import Camera, CanvasRectangle, Placement, Projection
from colorops.panorama.stitching.bundle_adjustment import MAX_REPROJECTION_ERROR, fit_cameras

MAX_PIXEL_COUNT = 500_000_000
_MAX_CANVAS_SIZE = 65_000
"""That of a JPEG."""
_MAX_RECTILINEAR_ANGLE = np.radians(75)
type _ArrayFunction = Callable[[np.ndarray], np.ndarray]
# The row of a latitude on a sphere of radius 1, its inverse, and the highest latitude on the canvas.
_CYLINDRICAL_PROJECTIONS: dict[str, tuple[_ArrayFunction, _ArrayFunction, float]] = {
    "equirectangular": (np.positive, np.positive, np.pi / 2),
    "cylindrical": (np.tan, np.arctan, np.radians(70)),
    "mercator": (lambda latitude: np.arcsinh(np.tan(latitude)), lambda y: np.arctan(np.sinh(y)), np.radians(80)),
}
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 33)] * 2), -1).reshape(-1, 2)


@dataclass(frozen=True)
class Layout:
    """Canvas points have their origin at the top left corner of the first pixel."""

    size: tuple[int, int]
    boxes: np.ndarray
    """(n, 4): the left, top, right and bottom of each tile. In a circle, they may pass the ends of the canvas."""
    map_points: Callable[[int, np.ndarray], np.ndarray]
    """Returns the coordinates in the tile of an index, or NaN, for (k, 2) canvas points."""
    tile_scales: np.ndarray
    """(n,): canvas pixels per pixel at the center of each tile."""
    scale: float
    """Below 1 if a size limit applied."""
    is_circle: bool = False
    sphere: tuple[float, float] | None = None
    """For an equirectangular canvas, the width of 360 degrees and the row of the horizon."""


@dataclass(frozen=True)
class _PinholeCamera:
    rotation: np.ndarray
    extent: np.ndarray
    """The width and the height of the frame, divided by the focal length."""

    def to_scene(self, coordinates: np.ndarray) -> np.ndarray:
        rays = np.column_stack([(coordinates - 0.5) * self.extent, np.ones(len(coordinates))]) @ self.rotation.T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)

    def from_scene(self, rays: np.ndarray) -> np.ndarray:
        local = rays @ self.rotation
        return local[:, :2] / np.where(local[:, 2:] > 0.01, local[:, 2:], np.nan) / self.extent + 0.5


type _Camera = Camera | _PinholeCamera


def create_layout(
    sizes: np.ndarray, placements: Sequence[Placement | None], overlaps: Overlaps, anchor: int, projection: Projection
) -> Layout:
    """Lay out connected tiles of (n, 2) `sizes`: by their placements, or else by bundle adjustment."""
    rectangles = [each for each in placements if isinstance(each, CanvasRectangle)]
    if len(rectangles) == len(sizes):
        return _lay_out_rectangles(rectangles)
    cameras: Sequence[_Camera] = [each for each in placements if isinstance(each, Camera)]
    with np.errstate(all="ignore"):
        if len(cameras) < len(sizes) or not _explains_overlaps(cameras, overlaps):
            rotations, focal_lengths = fit_cameras(sizes, overlaps, anchor)
            extents = sizes / (focal_lengths * np.hypot(*sizes.T))[:, None]
            cameras = [_PinholeCamera(*each) for each in zip(rotations, extents, strict=True)]
        return _lay_out_cameras(cameras, sizes, overlaps, projection)


def _explains_overlaps(cameras: Sequence[_Camera], overlaps: Overlaps) -> bool:
    errors = [
        np.median(
            np.abs(cameras[j].from_scene(cameras[i].to_scene(each.coordinates[0, ::8])) - each.coordinates[1, ::8])
        )
        for (i, j), each in overlaps.items()
    ]
    return bool(np.max(errors) < 2 * MAX_REPROJECTION_ERROR)


def _limit_scale(size: np.ndarray) -> float:
    return float(min(1, (MAX_PIXEL_COUNT / size.prod()) ** 0.5, _MAX_CANVAS_SIZE / size.max()))


def _lay_out_rectangles(rectangles: Sequence[CanvasRectangle]) -> Layout:
    corners = np.array([[each.origin, np.add(each.origin, each.size)] for each in rectangles], float)
    origin, extent = corners.min((0, 1)), np.ptp(corners, axis=(0, 1))
    scale = _limit_scale(extent)
    width, height = np.maximum(np.rint(extent * scale), 1).astype(int).tolist()
    return Layout(
        (width, height),
        ((corners - origin) * scale).reshape(-1, 4),
        lambda index, points: rectangles[index].from_scene(points / scale + origin),
        np.full(len(rectangles), scale),
        scale,
    )


def _lay_out_cameras(
    cameras: Sequence[_Camera], sizes: np.ndarray, overlaps: Overlaps, projection: Projection
) -> Layout:
    axes = np.array([camera.to_scene(np.array([[0.5, 0.5], [0.51, 0.5]])) for camera in cameras])
    focal_lengths = 0.01 * sizes[:, 0] / np.linalg.norm(axes[:, 1] - axes[:, 0], axis=1)
    yaws, is_circle = _unwrap_yaws(np.arctan2(axes[:, 0, 0], axes[:, 0, 2]), overlaps)
    angles = [_compute_angles(camera, yaw) for camera, yaw in zip(cameras, yaws, strict=True)]
    is_circle |= any(np.ptp(each[:, 0]) > 6.28 for each in angles)
    longitudes = np.concatenate(angles)[:, 0]
    center = 0 if is_circle else (longitudes.min() + longitudes.max()) / 2
    outlines = [_project_angles(each - (center, 0), projection) for each in angles]
    corners = np.array([[outline.min(0), outline.max(0)] for outline in outlines])
    origin, extent = corners.min((0, 1)), np.ptp(corners, axis=(0, 1))
    if is_circle:
        origin[0], extent[0] = -np.pi, 2 * np.pi
    scale = _limit_scale(extent * np.median(focal_lengths))
    # 360 degrees are an even number of pixels, so that a circle closes and its sphere is half as high.
    radius = max(round(scale * np.median(focal_lengths) * np.pi), 1) / np.pi
    width, height = np.maximum(np.rint(extent * radius), 1).astype(int).tolist()

    def map_points(index: int, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return cameras[index].from_scene(_compute_rays(points / radius + origin, center, projection))

    sphere = (2 * np.pi * radius, -origin[1] * radius) if projection == "equirectangular" else None
    boxes = ((corners - origin) * radius).reshape(-1, 4)
    return Layout((width, height), boxes, map_points, radius / focal_lengths, scale, is_circle, sphere)


def _wrap_angles(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi


def _unwrap_yaws(yaws: np.ndarray, overlaps: Overlaps) -> tuple[np.ndarray, bool]:
    """Return yaws that are continuous across the overlaps, which puts a gap at the ends, and whether they loop."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order

    first, second = np.array(list(overlaps), np.int32).T
    adjacency = coo_array((np.ones(len(first)), (first, second)), (len(yaws), len(yaws)))
    (order, parents), unwrapped = breadth_first_order(adjacency, 0, directed=False), yaws.copy()
    for index in order[1:]:
        unwrapped[index] = unwrapped[parents[index]] + _wrap_angles(yaws[index] - yaws[parents[index]])
    is_circle = bool(np.abs(unwrapped[first] - unwrapped[second]).max() > np.pi)
    return yaws if is_circle else unwrapped, is_circle


def _compute_angles(camera: _Camera, yaw: float) -> np.ndarray:
    """Return (k, 2) longitudes around `yaw`, and latitudes, that span a tile. A pole spans all longitudes."""
    x, y, z = camera.to_scene(_GRID).T
    angles = np.column_stack([yaw + _wrap_angles(np.arctan2(x, z) - yaw), np.arctan2(y, np.hypot(x, z))])
    for sign in -1, 1:
        if (np.abs(camera.from_scene(np.array([[1e-9, sign, 1e-9]])) - 0.5) < 0.5).all():
            angles = np.vstack([angles, [[yaw - np.pi, sign * np.pi / 2], [yaw + np.pi, sign * np.pi / 2]]])
    return angles[np.isfinite(angles).all(1)]


def _project_angles(angles: np.ndarray, projection: Projection) -> np.ndarray:
    longitudes, latitudes = angles.T
    if projection != "rectilinear":
        project, _, limit = _CYLINDRICAL_PROJECTIONS[projection]
        return np.column_stack([longitudes, project(latitudes.clip(-limit, limit))])
    if np.abs(angles).max() > _MAX_RECTILINEAR_ANGLE:
        raise ColoropsError(
            f"the panorama is wider or higher than the {2 * np.degrees(_MAX_RECTILINEAR_ANGLE):.0f} degrees that a "
            "rectilinear projection can hold. Choose another --projection"
        )
    return np.column_stack([np.tan(longitudes), np.tan(latitudes) / np.cos(longitudes)])


def _compute_rays(points: np.ndarray, center: float, projection: Projection) -> np.ndarray:
    """Invert `_project_angles`, for a canvas whose middle is at the longitude `center`."""
    x, y = points.T
    if projection == "rectilinear":
        longitudes, latitudes = center + np.arctan(x), np.arctan(y / np.hypot(x, 1))
    else:
        longitudes, latitudes = center + x, _CYLINDRICAL_PROJECTIONS[projection][1](y)
    cosines = np.cos(latitudes)
    return np.column_stack([np.sin(longitudes) * cosines, np.sin(latitudes), np.cos(longitudes) * cosines])
