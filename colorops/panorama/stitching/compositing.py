"""Compositing at full size. Besides the result, only one tile and one block are in memory at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import DTypeLike

from colorops.numerics.resize import downscale_image, resize_mask
from colorops.panorama.stitching.crop import find_largest_rectangle
from colorops.panorama.stitching.layout import Layout
from colorops.panorama.stitching.seams import TILE_SIZE, StitchPlan, TileImage, plan_stitch
from colorops.pixels import get_max_value
from colorops.register.filters import blur_image
from colorops.register.warp import make_pixel_grid

type TileReader = Callable[[int, int | None, DTypeLike], TileImage]
"""Returns the tile of an index, with at most the given width and height or for None at full size, in a dtype."""
type Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""

_BLOCK_WIDTH, _BLOCK_HEIGHT = 1024, 512
_NODE_SPACING = 8
"""The mapping to a tile is computed at this distance in pixels, and interpolated."""
_MAX_TILE_SIZE = 32_000
"""OpenCV's remap addresses pixels with 16 bits."""


@dataclass(frozen=True)
class Panorama:
    pixels: np.ndarray
    coverage: np.ndarray
    """bool: the pixels that a tile supplies. The others are black."""
    window: Box
    """The part of the layout's canvas that `pixels` shows."""


def stitch_tiles(
    layout: Layout, indices: Sequence[int], read_tile: TileReader, dtype: DTypeLike, *, crop: bool
) -> Panorama:
    """Stitch the tiles of `indices` in `layout` to uint8 or uint16. `crop` keeps the largest rectangle without gaps."""
    plan = plan_stitch(layout, {index: read_tile(index, TILE_SIZE, np.uint16) for index in indices})
    scales = np.divide(plan.coverage.shape[::-1], layout.size)
    left, top, right, bottom = (0, 0, *layout.size)
    if crop:
        corners = (
            np.reshape(find_largest_rectangle(plan.coverage, prefers_full_width=layout.is_circle), (2, 2)) / scales
        )
        (left, top), (right, bottom) = (
            np.ceil(corners[0]).astype(int).tolist(),
            (corners[1] + 1e-6).astype(int).tolist(),
        )
    shape = bottom - top, right - left
    panorama = Panorama(np.zeros((*shape, 3), dtype), np.zeros(shape, bool), (left, top, right, bottom))
    supplied = np.zeros(plan.coverage.shape, bool)
    for index, patch in plan.patches.items():
        if patch.mask.any():
            region = patch.get_indices(supplied.shape[1])
            _composite_tile(panorama, layout, plan, index, read_tile(index, None, dtype), supplied[region])
            rows, columns = np.nonzero(patch.mask)
            supplied[region[0]][rows, region[1][columns]] = True
    return panorama


def _composite_tile(
    panorama: Panorama, layout: Layout, plan: StitchPlan, index: int, tile: TileImage, supplied: np.ndarray
) -> None:
    """Draw a tile over its part of the panorama, fading into the part that earlier tiles have `supplied`."""
    patch, scales = plan.patches[index], np.divide(plan.coverage.shape[::-1], layout.size)
    max_size = max(tile.pixels.shape[:2]) * (layout.tile_scales[index] if layout.tile_scales[index] < 0.9 else 1)
    pixels = downscale_image(tile.pixels, min(max(round(max_size), 1), _MAX_TILE_SIZE))
    mask = None if tile.mask is None else resize_mask(tile.mask, pixels.shape).view(np.uint8)
    correction = plan.compute_correction(index) * get_max_value(pixels.dtype)
    # The tile reaches a little beyond its own part: under the later tiles, and up to its edge where there are none.
    reach = cv2.dilate(patch.mask, np.ones((7, 7), np.uint8))
    own, earlier = (blur_image(each.astype(np.float32), 0.6) for each in (patch.mask > 0, supplied))
    opacity = (own + 1e-3) / (own + earlier + 1e-3)
    x, y, width, height = cv2.boundingRect(reach)
    start, end = (patch.origin + (x, y)) / scales, (patch.origin + (x + width, y + height)) / scales

    for shift in (0, -layout.size[0], layout.size[0]) if layout.is_circle else (0,):
        origin = np.array(panorama.window[:2]) + (shift, 0)
        for rows, columns in _split_blocks(start - origin, end - origin, panorama.coverage.shape):
            corner, size = origin + (columns.start, rows.start), (columns.stop - columns.start, rows.stop - rows.start)
            matrix = np.column_stack([np.diag(scales), (corner + 0.5) * scales - 0.5 - patch.origin])

            def upsample(image: np.ndarray, matrix: np.ndarray = matrix, size: tuple[int, int] = size) -> np.ndarray:
                flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
                return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

            if not (is_reached := upsample(reach) > 127).any():
                continue
            warped, is_inside = _warp_block(layout, index, pixels, mask, corner, size)
            depth = cv2.CV_8U if pixels.dtype == np.uint8 else cv2.CV_16U
            warped = cv2.add(warped, upsample(correction), dtype=depth)
            target, coverage = panorama.pixels[rows, columns], panorama.coverage[rows, columns]
            weights, is_drawn = upsample(opacity), is_reached & is_inside
            mixed = np.nonzero(is_drawn & coverage & (weights < 0.99))
            below = target[mixed].astype(np.float32)
            warped[mixed] = np.rint(below + weights[mixed][:, None] * (warped[mixed] - below))
            cv2.copyTo(warped, is_drawn.view(np.uint8), target)
            coverage |= is_drawn


def _split_blocks(start: np.ndarray, end: np.ndarray, shape: Sequence[int]) -> Iterator[tuple[slice, slice]]:
    """Yield the rows and columns of blocks that cover the part of a box that is inside an image of `shape`."""
    (left, top), (right, bottom) = np.clip([np.floor(start), np.ceil(end)], 0, shape[::-1]).astype(int).tolist()
    for y in range(top, bottom, _BLOCK_HEIGHT):
        for x in range(left, right, _BLOCK_WIDTH):
            yield slice(y, min(y + _BLOCK_HEIGHT, bottom)), slice(x, min(x + _BLOCK_WIDTH, right))


def _warp_block(
    layout: Layout, index: int, pixels: np.ndarray, mask: np.ndarray | None, corner: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a tile's pixels in the canvas block at `corner`, and the mask of those that it covers."""
    node_shape = size[1] // _NODE_SPACING + 3, size[0] // _NODE_SPACING + 3
    points = corner + (make_pixel_grid(node_shape).reshape(-1, 2) - 0.5) * _NODE_SPACING
    nodes = np.nan_to_num(layout.map_points(index, points), nan=-10).clip(-10, 10) * pixels.shape[1::-1] - 0.5
    region = np.s_[_NODE_SPACING : _NODE_SPACING + size[1], _NODE_SPACING : _NODE_SPACING + size[0]]
    x, y = (
        cv2.resize(axis.reshape(node_shape).astype(np.float32), None, fx=_NODE_SPACING, fy=_NODE_SPACING)[region]
        for axis in nodes.T
    )
    if mask is None:
        is_inside = (x >= -0.5) & (x <= pixels.shape[1] - 0.5) & (y >= -0.5) & (y <= len(pixels) - 0.5)
    else:
        is_inside = cv2.remap(mask, x, y, cv2.INTER_NEAREST) > 0
    return cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), is_inside
