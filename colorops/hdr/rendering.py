"""Geometry and curves for rendering full-size frames in the anchor's geometry and at its exposure."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from colorops.color.response import CameraResponse
from colorops.errors import ColoropsError
from colorops.hdr.borders import fill_border
from colorops.hdr.bracket import Exposure
from colorops.hdr.filters import apply_table, resample_table
from colorops.hdr.registration import make_translation, warp_image
from colorops.pixels import get_max_value, to_dtype
from colorops.register.warp import is_identity, rescale_homography, transform_points

type Window = tuple[float, float, float, float]
"""The left, top, right and bottom edges of a region of the anchor, as fractions of its width and height."""
FULL_WINDOW: Window = (0, 0, 1, 1)


def compute_common_window(exposures: Sequence[Exposure]) -> Window:
    """Return an axis-aligned rectangle that every frame covers."""
    height, width = exposures[0].proxy_shape
    corners = np.array([[[0, 0], [width, 0]], [[0, height], [width, height]]], np.float32) - 0.5
    inverses = [np.linalg.inv(exposure.homography) for exposure in exposures if not is_identity(exposure.homography)]
    outlines = np.stack([corners, *(transform_points(inverse, corners) for inverse in inverses)])
    x, y = np.moveaxis((outlines + 0.5) / (width, height), -1, 0)
    left, top, right, bottom = x[:, :, 0].max(), y[:, 0].max(), x[:, :, 1].min(), y[:, 1].min()
    if min(right - left, bottom - top) < 0.1:
        raise ColoropsError("the frames of its bracket have almost no area in common. Leave out --crop")
    return float(left), float(top), float(right), float(bottom)


def get_window_slices(window: Window, shape: Sequence[int]) -> tuple[slice, slice]:
    """Return the rows and columns of an image of `shape` that lie entirely inside `window`."""
    left, top, right, bottom = np.multiply(window, (shape[1], shape[0]) * 2)
    return slice(int(np.ceil(top)), int(bottom)), slice(int(np.ceil(left)), int(right))


def compute_region_warp(
    exposure: Exposure, shape: Sequence[int], rows: slice, columns: slice
) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the homography from a region of the anchor to a frame of `shape`, and the shape of the region."""
    homography = rescale_homography(exposure.homography, exposure.proxy_shape, shape) @ make_translation(
        columns.start, rows.start
    )
    return homography, (rows.stop - rows.start, columns.stop - columns.start)


def warp_region(
    pixels: np.ndarray, exposure: Exposure, fill: np.ndarray | None, rows: slice, columns: slice
) -> np.ndarray:
    """Return a region of the anchor from a frame's `pixels`, and beyond their edge from the decoded `BorderFill`."""
    homography, shape = compute_region_warp(exposure, pixels.shape, rows, columns)
    warped = warp_image(pixels, homography, shape)
    if fill is not None and not np.may_share_memory(warped, pixels):
        fill_border(warped, fill, homography, pixels.shape, (columns.start, rows.start))
    return warped


def build_exposure_curves(exposure: Exposure, response: CameraResponse) -> np.ndarray:
    """Return (k, 3): the value at the anchor's exposure for each of evenly spaced values of the frame."""
    curves = response.encode(exposure.radiance_table)
    # The per-channel corrections must not tint clipped pixels.
    clipping = np.clip((np.linspace(0, 1, len(curves)) - response.white_level + 0.04) / 0.03, 0, 1)
    return curves + clipping[:, None] * (curves.max(1, keepdims=True) - curves)


def apply_exposure_curves(pixels: np.ndarray, curves: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Map uint8 or uint16 (H, W, 3) `pixels` through the result of `build_exposure_curves`, into `dtype`."""
    return apply_table(pixels, to_dtype(resample_table(curves, get_max_value(pixels.dtype) + 1), dtype))
