"""Hugin's data in `pano-harmonize`: the project as an input and as an output, and the placements of tiles."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from colorops.errors import UsageError, add_error_context
from colorops.files.formats import JPEG, PNG, TIFF
from colorops.files.image import Image
from colorops.files.metadata import get_exif_number, get_exif_text
from colorops.files.orientation import apply_orientation
from colorops.files.pto import ProjectImage, format_harmonized_project, get_relative_name, read_project
from colorops.operators.auxiliary import AuxiliaryInput, Resolution, SearchContext
from colorops.operators.outputs import GroupOutput, OutputRequest
from colorops.operators.protocol import AuxiliaryValue, Operator
from colorops.operators.proxy import Proxy
from colorops.panorama.placement import Camera, CanvasRectangle, Placement
from colorops.register.warp import make_pixel_grid

PROJECT_ROLE = "project"
_CIRCULAR_PROJECTIONS = (2, 8, 20)
"""The fisheye lenses whose crop is a circle."""


class ProjectInput(AuxiliaryInput):
    """Adds a project's tiles to the inputs. An input's value is its `ProjectImage`, or None if the project lacks it."""

    is_image = is_reported = False
    pins_geometry = True

    def list_inputs(self, paths: Sequence[Path]) -> list[Path]:
        tiles = []
        for path in paths:
            with add_error_context(path, UsageError):
                images = read_project(path).images
                _reject_shared_files(images)
                tiles += [image.path(path.parent) for image in images]
                if missing := next((tile for tile in tiles if not tile.is_file()), None):
                    raise UsageError(f"its tile {missing} is missing. Open the project in Hugin, which asks for it")
        return tiles

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        if paths and context.output_format and context.output_format not in (JPEG, PNG, TIFF):
            raise UsageError(f"Hugin cannot read {context.output_format.name}. Use --format tif, png or jpg")
        if paths and context.is_resized:
            raise UsageError(f"a project refers to its tiles at full size, so --{self.flag} excludes --max-size")
        return super().resolve(paths, context)

    def load(self, operator: Operator[Any], path: Path) -> dict[str, ProjectImage]:
        return {os.path.realpath(image.path(path.parent)): image for image in read_project(path).images}

    def select(self, operator: Operator[Any], loaded: list[AuxiliaryValue], input_path: Path) -> list[AuxiliaryValue]:
        return [replace(project, value=project.value.get(os.path.realpath(input_path))) for project in loaded]


class ProjectOutput(GroupOutput):
    """A copy of the project, in the output directory, that refers to the results.

    `render_output` returns the stops of each tile's exposure layer, by its label.
    """

    def get_path(self, value: Path, output_directory: Path) -> Path:
        return output_directory / value.name

    def write(self, file: BinaryIO, request: OutputRequest) -> list[str]:
        (project_path,) = request.auxiliary_files[PROJECT_ROLE]
        project = read_project(project_path)
        results = {os.path.realpath(input_path): output for input_path, output in request.results.items()}
        tiles = [image.path(project_path.parent) for image in project.images]
        names = [get_relative_name(request.path.parent, results.get(os.path.realpath(tile), tile)) for tile in tiles]
        layer_stops = {os.path.realpath(label): stops for label, stops in request.render(request.encoding).items()}
        file.write(
            format_harmonized_project(project, names, [layer_stops.get(os.path.realpath(tile), 0) for tile in tiles])
        )
        return [f"it points at the uncorrected {tile}" for tile in tiles if os.path.realpath(tile) not in results]


def read_placement(proxy: Proxy, image: Image, project_image: ProjectImage | None) -> Placement | None:
    """Return a tile's placement from a project, or else from the position tags that nona writes."""
    return _create_camera(project_image.geometry if project_image else None, image) or _read_canvas_rectangle(
        proxy, image
    )


def render_masks(project_image: ProjectImage | None, image: Image) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return, at the size of `image`, the pixels that may be used and those that must be. None stands for no mask."""
    if not project_image or not (project_image.crop or project_image.excluded or project_image.included):
        return image.visible, None
    geometry, orientation = project_image.geometry, image.metadata.orientation
    shape = image.pixels.shape[1::-1] if orientation > 4 else image.pixels.shape[:2]
    scales = np.divide(shape[::-1], np.maximum([geometry["w"], geometry["h"]], 1))

    def fill_polygons(polygons: Sequence[Sequence[float] | np.ndarray]) -> np.ndarray:
        mask = np.zeros(shape, np.uint8)
        for polygon in polygons:
            points = (np.reshape(polygon, (-1, 2)) * scales - 0.5).clip(-1e6, 1e6)
            cv2.fillPoly(mask, [np.rint(16 * points).astype(np.int32)], (1,), shift=4)
        return apply_orientation(mask, orientation) > 0

    usable = ~fill_polygons(project_image.excluded)
    if project_image.crop:
        left, right, top, bottom = project_image.crop
        outline = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        if geometry["f"] in _CIRCULAR_PROJECTIONS:
            circle = np.exp(2j * np.pi * np.arange(128) / 128) * min(right - left, bottom - top) / 2
            outline = outline.mean(0) + np.column_stack([circle.real, circle.imag])
        usable &= fill_polygons([outline])
    visible = image.visible
    return usable if visible is None else usable & visible, fill_polygons(project_image.included)


def _reject_shared_files(images: Sequence[ProjectImage]) -> None:
    crops: dict[str, object] = {}
    for image in images:
        if crops.setdefault(image.name, image.crop) != image.crop:
            raise UsageError(
                f"it takes several tiles from different crops of {image.name}, as for a camera with two lenses, and a "
                "file gets only one correction. Remap the project with nona, and harmonize the remapped tiles"
            )


def _create_camera(geometry: dict[str, float] | None, image: Image) -> Camera | None:
    if not (geometry and Camera.supports_geometry(geometry)):
        return None
    corners = apply_orientation(make_pixel_grid((2, 2)), image.metadata.orientation).astype(float)
    return Camera(geometry, np.array([corners[0, 1] - corners[0, 0], corners[1, 0] - corners[0, 0], corners[0, 0]]))


def _read_canvas_rectangle(proxy: Proxy, image: Image) -> CanvasRectangle | None:
    """Return the canvas position of a remapped tile. TIFF states it in the unit of its resolution."""
    metadata = image.metadata
    is_remapped = image.format is TIFF and image.alpha is not None and get_exif_text(metadata, "Exif.Image.XPosition")
    if not is_remapped or metadata.orientation != 1:
        return None
    position = [get_exif_number(metadata, f"Exif.Image.{axis}Position") or 0 for axis in "XY"]
    x, y = np.multiply(position, metadata.resolution)
    return CanvasRectangle((round(x), round(y)), proxy.read_size())
