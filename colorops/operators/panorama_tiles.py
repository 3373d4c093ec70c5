"""The tiles of `pano-harmonize`: what is kept of each for the fit, and its model."""

from dataclasses import dataclass, field
from functools import cached_property

from colorops.color.look import Look
from colorops.color.space import ColorSpace
from colorops.files.pto import ProjectImage
from colorops.operators.hugin_project import read_placement, render_masks
from colorops.operators.protocol import (
    Description,
)
from colorops.operators.proxy import Proxy
from colorops.panorama.overlap import Overlaps
from colorops.panorama.placement import CanvasRectangle, Placement
from colorops.panorama.tile import PROXY_SIZE, Tile, compute_proxy_size, create_tile
from colorops.panorama.transform import TileTransform


@dataclass(frozen=True)
class TileAnalysis:
    tile: Tile
    placement: Placement | None
    project_image: ProjectImage | None
    is_anchor: bool
    overlaps: Overlaps = field(default_factory=dict)
    """The overlaps of the whole group. Its first analysis passes them from `group` to `fit_group`."""


@dataclass(frozen=True)
class TileModel:
    transform: TileTransform
    space: ColorSpace
    """The color space of the tile."""
    description: Description

    @cached_property
    def look(self) -> Look:
        return self.transform.build_look(self.space)


def analyse_tile(proxy: Proxy, project_image: ProjectImage | None, *, is_anchor: bool) -> TileAnalysis:
    image = proxy.image
    if (max_size := compute_proxy_size(image.visible)) > PROXY_SIZE:
        image = proxy.read(max_size)
    placement, (mask, _) = read_placement(proxy, image, project_image), render_masks(project_image, image)
    tile = create_tile(image.pixels, mask=mask, space=image.space, is_remapped=isinstance(placement, CanvasRectangle))
    return TileAnalysis(tile, placement, project_image, is_anchor)
