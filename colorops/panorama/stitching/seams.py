"""The plan of a stitch, on a small canvas: seams by graph cut, and what multi-band blending adds to each tile."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import cv2
import numpy as np

from colorops.numerics.resize import downscale_image, resize_image, resize_mask
from colorops.panorama.stitching.layout import Layout
from colorops.register.filters import blur_image
from colorops.register.warp import make_pixel_grid

TILE_SIZE = 320
"""The longest side of a typical tile on the small canvas."""
_HEADROOM_BITS = 3
"""The blender sums signed 16-bit values of all tiles that cover a pixel."""
_PADDING = 4


@dataclass(frozen=True)
class TileImage:
    """A corrected tile at any resolution. Its masks may have another one."""

    pixels: np.ndarray
    """(H, W, 3), uint8 or uint16."""
    mask: np.ndarray | None = None
    """True where it may be used."""
    priority: np.ndarray | None = None
    """True where no other tile may be used."""


@dataclass
class Patch:
    """A tile on the small canvas."""

    origin: np.ndarray
    pixels: np.ndarray
    """uint16."""
    mask: np.ndarray
    """uint8: 255 in the part of the panorama that the tile supplies."""
    priority: np.ndarray

    def get_indices(self, width: int) -> tuple[slice, np.ndarray]:
        """Return its rows and columns in a canvas, whose columns wrap around."""
        left, top = self.origin
        return slice(top, top + len(self.mask)), np.arange(left, left + self.mask.shape[1]) % width


@dataclass(frozen=True)
class StitchPlan:
    patches: dict[int, Patch]
    blended: np.ndarray
    """uint16: the small panorama."""
    coverage: np.ndarray
    """bool: its pixels that are entirely inside a tile."""

    def compute_correction(self, index: int) -> np.ndarray:
        """Return the smooth float32 difference, on a scale of 0 to 1, between the blend and the patch of a tile."""
        patch = self.patches[index]
        weights = (patch.mask > 0).astype(np.float32)[..., None].repeat(3, 2)
        difference = self.blended[patch.get_indices(self.blended.shape[1])] - patch.pixels.astype(np.float32)
        return blur_image(difference * weights, 1.5) / (blur_image(weights, 1.5) + 1e-4) / 65535


def plan_stitch(layout: Layout, tiles: Mapping[int, TileImage]) -> StitchPlan:
    """Plan the stitch of small uint16 `tiles`, by their indices in `layout`."""
    box_sizes = layout.boxes[:, 2:] - layout.boxes[:, :2]
    scale = min(1, TILE_SIZE / np.median(np.sqrt(1.5 * box_sizes.prod(1))))
    width, height = (max(1, round(length * scale)) for length in layout.size)
    patches = {index: _warp_tile(layout, index, tile, (width, height)) for index, tile in tiles.items()}
    shifts = [(0, 0), (-width, 0), (width, 0)] if layout.is_circle else [(0, 0)]
    for first, second in combinations(patches.values(), 2):
        for shift in shifts:
            _cut_seam(first, second, second.origin + shift - first.origin)

    # In a circle, the tiles at each end also appear beyond the other.
    copies = [
        (patch, origin.tolist())
        for patch in patches.values()
        for origin in patch.origin + shifts
        if -TILE_SIZE - patch.mask.shape[1] < origin[0] < width + TILE_SIZE
    ]
    left = min(0, *(origin[0] for _, origin in copies))
    right = max(width, *(origin[0] + patch.mask.shape[1] for patch, origin in copies))
    blender = cv2.detail.MultiBandBlender(0, 4)
    blender.prepare((left, 0, right - left, height))
    coverage = np.zeros((height, width), bool)
    for patch, origin in copies:
        blender.feed((patch.pixels >> _HEADROOM_BITS).view(np.int16), patch.mask, origin)
        rows, columns = np.nonzero(patch.mask)
        coverage[rows + origin[1], (columns + origin[0]) % width] = True
    blended = blender.blend(np.empty(0), np.empty(0))[0][:, -left : width - left]
    return StitchPlan(patches, blended.clip(0, 65535 >> _HEADROOM_BITS).view(np.uint16) << _HEADROOM_BITS, coverage)


def _warp_tile(layout: Layout, index: int, tile: TileImage, size: tuple[int, int]) -> Patch:
    scales = np.divide(size, layout.size)
    start, end = (layout.boxes[index].reshape(2, 2) * scales + [[-_PADDING], [_PADDING]]).astype(int)
    low, high = ([-size[0], 0], [2 * size[0], size[1]]) if layout.is_circle else (0, size)
    start = np.clip(start, low, np.subtract(high, 1))
    shape = np.clip(end, start + 1, high)[::-1] - start[::-1]
    points = (make_pixel_grid(shape).reshape(-1, 2) + start + 0.5) / scales
    coordinates = np.nan_to_num(layout.map_points(index, points), nan=-1).clip(-1, 2).reshape(*shape, 2)

    def sample(image: np.ndarray, border: int) -> np.ndarray:
        positions = (coordinates * image.shape[1::-1] - 0.5).astype(np.float32)
        return cv2.remap(image, positions[..., 0], positions[..., 1], cv2.INTER_LINEAR, borderMode=border)

    mask = resize_mask(tile.mask, tile.pixels.shape) * np.uint8(255)
    pixels = tile.pixels if mask.all() else _fill_transparent_area(tile.pixels, mask)
    warped_mask = cv2.inRange(sample(mask, cv2.BORDER_CONSTANT), np.array(250), np.array(255))
    priority = (
        np.zeros(shape, bool)
        if tile.priority is None
        else sample(tile.priority * np.uint8(255), cv2.BORDER_CONSTANT) > 127
    )
    return Patch(start, sample(pixels, cv2.BORDER_REPLICATE), warped_mask, priority & (warped_mask > 0))


def _fill_transparent_area(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Extrapolate `pixels` beyond `mask`. The blender's coarse bands read there, and black would darken the seam."""
    weights = downscale_image(mask, 64).astype(np.float32) / 255
    premultiplied = downscale_image(cv2.copyTo(pixels, mask), 64).astype(np.float32)
    fill = cv2.GaussianBlur(premultiplied, (0, 0), 2) / (cv2.GaussianBlur(weights, (0, 0), 2)[..., None] + 1e-6)
    return cv2.copyTo(pixels, mask, resize_image(fill.clip(0, 65535).astype(np.uint16), mask.shape))


def _cut_seam(first: Patch, second: Patch, offset: np.ndarray) -> None:
    """Divide the overlap between the masks of two patches. The graph cut avoids moving objects."""
    start, end = np.maximum(offset, 0), np.minimum(offset + second.mask.shape[::-1], first.mask.shape[::-1])
    if (start >= end).any():
        return
    region, other_region = (
        np.s_[low[1] : high[1], low[0] : high[0]] for low, high in ((start, end), (start - offset, end - offset))
    )
    first.mask[region][second.priority[other_region] & ~first.priority[region]] = 0
    second.mask[other_region][first.priority[region] & ~second.priority[other_region]] = 0
    if (first.mask[region] & second.mask[other_region]).any():
        images = [patch.pixels / np.float32(257) for patch in (first, second)]
        inputs: Any = images, [(0, 0), offset.tolist()], [first.mask, second.mask]  # the stubs allow only UMat
        masks = cv2.detail.GraphCutSeamFinder("COST_COLOR").find(*inputs)
        first.mask, second.mask = (mask.get() for mask in masks)
