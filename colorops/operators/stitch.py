"""The `--stitch` output of `pano-harmonize`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from colorops.color.apply import convert_image
from colorops.files.image import Image
from colorops.files.metadata.panorama import inherit_tile_metadata, set_photo_sphere
from colorops.files.pto import ProjectImage
from colorops.operators.hugin_project import render_masks
from colorops.operators.proxy import Proxy
from colorops.panorama.harmonization import PanoramaModel
from colorops.panorama.overlap import Overlaps
from colorops.panorama.placement import CanvasRectangle, Placement, Projection


@dataclass(frozen=True)
class StitchModel:
    """One connected panorama. All but `members` are indexed by position in `members`."""

    members: list[int]
    """Indices into the group."""
    model: PanoramaModel
    overlaps: Overlaps
    placements: list[Placement | None]
    project_images: list[ProjectImage | None]


def render_panorama(
    stitch: StitchModel, proxies: Sequence[Proxy], dtype: np.dtype, projection: Projection, crop: bool, strength: float
) -> Image:
    """Stitch the corrected tiles of the anchor's exposure layer. `proxies` are those of the whole group."""
    from colorops.panorama.stitching.compositing import stitch_tiles
    from colorops.panorama.stitching.layout import create_layout
    from colorops.panorama.stitching.seams import TileImage

    model, tiles = stitch.model, [proxies[index] for index in stitch.members]
    anchor = tiles[model.anchor].image

    def read_tile(position: int, max_size: int | None, dtype: DTypeLike) -> TileImage:
        image = tiles[position].read(max_size)
        look = model.transforms[position].build_look(image.space)
        pixels = model.transforms[position].apply(image.pixels, look, dtype=dtype, strength=strength)
        return TileImage(
            convert_image(pixels, image.space, anchor.space), *render_masks(stitch.project_images[position], image)
        )

    sizes = np.array(
        [
            _get_upright_size(tile, each.correction.frame.aspect_ratio)
            for tile, each in zip(tiles, model.transforms, strict=True)
        ]
    )
    layout = create_layout(sizes, stitch.placements, stitch.overlaps, model.anchor, projection)
    positions = [position for position, stops in enumerate(model.layer_stops) if stops == 0]
    panorama = stitch_tiles(layout, positions, read_tile, dtype, crop=crop)

    metadata, (left, top, right, bottom) = inherit_tile_metadata(anchor.metadata), panorama.window
    if layout.sphere:
        full_width, horizon = layout.sphere
        set_photo_sphere(metadata, (right - left, bottom - top), full_width, (left - layout.size[0] / 2, top - horizon))
    notes = []
    if layout.scale < 1:
        notes.append(f"it is reduced to {layout.scale:.0%} of the tiles' resolution. Hugin can stitch them in full")
    if omitted_count := len(proxies) - len(tiles):
        notes.append(f"it leaves out {omitted_count} of the tiles, which do not overlap the rest")
    if len(positions) < len(tiles):
        notes.append(
            "it shows only the anchor's exposure layer. For the whole range, fuse each bracket with hdr-align first"
        )
    if projection != "equirectangular" and all(isinstance(each, CanvasRectangle) for each in stitch.placements):
        notes.append("remapped tiles keep the projection that they have, so --projection was not used")
    alpha = None if crop and panorama.coverage.all() else panorama.coverage * dtype.type(np.iinfo(dtype).max)
    return Image(
        panorama.pixels, anchor.space, alpha, metadata, depth=anchor.depth, profile=anchor.profile, notes=notes
    )


def _get_upright_size(proxy: Proxy, aspect_ratio: float) -> list[int]:
    return sorted(proxy.read_size(), reverse=aspect_ratio > 1)
