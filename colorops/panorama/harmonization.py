"""The stages of `pano-harmonize` on arrays: fit the corrections of the tiles, and measure the seams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from colorops.color.lab import to_lab
from colorops.color.opponent import LUMA
from colorops.color.perceptual import convert_perceptual_primaries, from_perceptual
from colorops.color.space import SRGB, ColorSpace
from colorops.errors import ArgumentError, ColoropsError
from colorops.numerics.graph import find_components
from colorops.panorama.anchor import select_anchor
from colorops.panorama.brackets import find_exposure_layers
from colorops.panorama.drift import remove_drift
from colorops.panorama.exposure import fit_smooth_exposure
from colorops.panorama.highlights import fit_highlight_tables
from colorops.panorama.model import FIELD_TERM_COUNT, TONE, TileCorrection
from colorops.panorama.overlap import Overlap, Overlaps
from colorops.panorama.residual_map import add_residual_maps
from colorops.panorama.search import find_overlaps
from colorops.panorama.solver import fit_corrections
from colorops.panorama.tile import Tile, create_tile
from colorops.panorama.transform import TileTransform
from colorops.validation import ImageLike, attach_alpha, validate_images, validate_index, validate_mask


@dataclass(frozen=True)
class Seam:
    """The mean CIEDE2000 between two tiles, without outliers and clipped cells."""

    before: float
    after: float
    area_fraction: float


@dataclass(frozen=True)
class PanoramaModel:
    """The fitted corrections of one panorama."""

    anchor: int
    transforms: list[TileTransform]
    seams: dict[tuple[int, int], Seam]
    """Between tiles of one exposure layer."""
    layer_stops: list[float]
    """For each tile, the stops by which its exposure layer is brighter than the anchor's; 0 without brackets."""


def harmonize(
    images: Sequence[ImageLike], *, anchor: int | None = None, masks: Sequence[ImageLike | None] | None = None
) -> list[np.ndarray]:
    """Make the tiles of one panorama agree in colour.

    Parameters
    ----------
    images : sequence of ndarray or PIL.Image.Image
        Two or more sRGB tiles in any order, each (H, W), (H, W, 3) or (H, W, 4); uint8, uint16, or floats from 0 to 1.
        Transparent pixels are not compared.
    anchor : int, optional
        The index of the tile that keeps its look, apart from vignetting; by default a well-exposed one.
    masks : sequence, optional
        For each tile, None or a map of any size that is True or white where the tile may be compared.

    Returns
    -------
    list of ndarray
        (H, W, 3) in each tile's size and dtype; (H, W, 4) where it has alpha.

    Raises
    ------
    ColoropsError
        If an argument is invalid, if the overlaps do not connect all tiles, or if the images are an exposure bracket.

    Examples
    --------
    >>> photo = skimage.data.coffee()
    >>> left, right = harmonize([photo[:, :400], photo[:, 200:] // 2], anchor=0)
    >>> bool(np.abs(left[:, 200:].astype(int) - right[:, :200]).mean() < 3)
    True
    """
    validated = validate_images("images", images)
    if len(validated) < 2:
        raise ArgumentError(f"images must hold at least two tiles, as they were before stitching, got {len(validated)}")
    if masks is not None and len(masks) != len(validated):
        raise ArgumentError(f"masks must have one item for each of the {len(validated)} images, got {len(masks)}")
    anchor = None if anchor is None else validate_index("anchor", anchor, len(validated))
    tiles = [
        create_tile(pixels, mask=validate_mask(f"masks[{index}]", None if masks is None else masks[index], alpha))
        for index, (pixels, alpha) in enumerate(validated)
    ]
    overlaps = find_overlaps(tiles)
    if len(components := find_components(len(tiles), overlaps)) > 1:
        raise ColoropsError(
            f"images form groups that do not overlap, with the indices {components}. Harmonize each group"
        )
    transforms = fit_panorama(tiles, overlaps, anchor).transforms
    return [
        attach_alpha(transform.apply(pixels, transform.build_look(SRGB)), alpha)
        for (pixels, alpha), transform in zip(validated, transforms, strict=True)
    ]


def fit_panorama(tiles: Sequence[Tile], overlaps: Overlaps, anchor: int | None = None) -> PanoramaModel:
    """Fit one panorama, whose `overlaps` connect all of its `tiles`. Raises `ColoropsError` for an exposure bracket."""
    space = max((tile.space for tile in tiles), key=lambda space: abs(np.linalg.det(space.to_xyz)))
    overlaps = {(i, j): _convert_overlap(each, (tiles[i], tiles[j]), space) for (i, j), each in overlaps.items()}
    layers = find_exposure_layers(len(tiles), overlaps)
    anchor = select_anchor(tiles, overlaps) if anchor is None else anchor
    corrections, inlier_weights, fitted_overlaps = fit_corrections(tiles, overlaps, anchor)
    corrections, layer_stops = remove_drift(corrections, tiles, fitted_overlaps, anchor), np.zeros(len(tiles))
    if layers.any():
        corrections, layer_stops = _restore_layers(corrections, layers, anchor)
        inlier_weights = [each for (i, j), each in zip(overlaps, inlier_weights, strict=True) if layers[i] == layers[j]]
        overlaps = {(i, j): overlap for (i, j), overlap in overlaps.items() if layers[i] == layers[j]}
    else:
        corrections = fit_smooth_exposure(corrections, tiles, overlaps, anchor, space)
    corrections = add_residual_maps(corrections, tiles, overlaps, inlier_weights, anchor)
    seams = {}
    tile_cells: list[list[np.ndarray]] = [[np.empty((0, 10))] for _ in tiles]
    for (pair, overlap), weights in zip(overlaps.items(), inlier_weights, strict=True):
        log_radiances = [
            corrections[index].decode_colors(overlap.colors[side], overlap.coordinates[side])
            for side, index in enumerate(pair)
        ]
        corrected = corrections[pair[0]].encode_radiance(np.array(log_radiances))
        cell_weights = (weights > 0.05) * (overlap.unclipped.all(1) + 1e-6) + 1e-12
        before, after = (_compute_seam_error(colors, cell_weights, space) for colors in (overlap.colors, corrected))
        seams[pair] = Seam(before, after, overlap.area_fraction)
        for side, index in enumerate(pair):
            colors = np.array([overlap.colors[side], corrected[side], corrected[1 - side]])
            colors = convert_perceptual_primaries(colors, space, tiles[index].space)
            tile_cells[index].append(np.column_stack([*colors, weights]))
    transforms = []
    for tile, correction, cells in zip(tiles, corrections, map(np.concatenate, tile_cells), strict=True):
        highlight_tables = fit_highlight_tables(cells[:, :3], cells[:, 3:6], cells[:, 6:9], cells[:, 9])
        transforms.append(TileTransform(correction, highlight_tables, space, tile.is_gray))
    return PanoramaModel(anchor, transforms, seams, layer_stops.tolist())


def _restore_layers(
    corrections: Sequence[TileCorrection], layers: np.ndarray, anchor: int
) -> tuple[list[TileCorrection], np.ndarray]:
    """Give each exposure layer its own exposure again. Also return each tile's `PanoramaModel.layer_stops`."""
    restored, stops = list(corrections), np.zeros(len(layers))
    for layer in set(layers) - {layers[anchor]}:
        members = np.flatnonzero(layers == layer).tolist()
        stops[members] = -np.median([corrections[index].channel_stops[1] for index in members])
        tone = np.median([corrections[index].tile_coefficients[TONE] for index in members], axis=0)
        toned = [replace(corrections[index], layer_tone=tone) for index in members]
        offset = np.log(2) * np.median([each.channel_stops[1] for each in toned]) * np.eye(FIELD_TERM_COUNT, 1)
        for index, each in zip(members, toned, strict=True):
            restored[index] = replace(each, scene_gain=each.scene_gain - offset)
    return restored, stops


def _convert_overlap(overlap: Overlap, tiles: tuple[Tile, Tile], space: ColorSpace) -> Overlap:
    """Convert both tiles' colours to the primaries of `space`, and to gray if either tile is gray."""
    colors = np.array(
        [convert_perceptual_primaries(overlap.colors[side], tile.space, space) for side, tile in enumerate(tiles)]
    )
    if any(tile.is_gray for tile in tiles):
        colors[:] = (colors @ LUMA)[..., None]
    return replace(overlap, colors=colors)


def _compute_seam_error(colors: np.ndarray, weights: np.ndarray, space: ColorSpace) -> float:
    from skimage.color import deltaE_ciede2000

    first, second = to_lab(from_perceptual(colors, space), space).astype(np.float64)
    return float(np.average(deltaE_ciede2000(first, second), weights=weights))
