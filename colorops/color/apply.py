"""Applying a look or a color space conversion to a whole image."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import DTypeLike

from colorops.color.look import FINE_SIZE, Look
from colorops.color.space import ColorSpace, parse_profile, transform_profile
from colorops.errors import ArgumentError
from colorops.pixels import get_max_value, to_dtype, to_rgb
from colorops.validation import ImageLike, attach_alpha, validate_image, validate_type


def apply_look(
    image: ImageLike, look: Look, *, gain: np.ndarray | None = None, dtype: DTypeLike | None = None
) -> np.ndarray:
    """Map every pixel through a look, by tetrahedral interpolation in one pass.

    Parameters
    ----------
    image : ndarray or PIL.Image.Image
        (H, W), (H, W, 3) or (H, W, 4); uint8, uint16, or floats from 0 to 1; encoded in `look.source`. Floats are
        quantized to 16 bits. An alpha channel is passed through.
    look : Look
        The color mapping.
    gain : ndarray, optional
        A small (h, w) or (h, w, 3) map, which is interpolated bilinearly over the image. It multiplies the values
        between the look's shaper and its table.
    dtype : {uint8, uint16, float32, float64}, optional
        The sample type of the result. By default that of `image`.

    Returns
    -------
    ndarray
        (H, W, 3), or (H, W, 4) if `image` has alpha; encoded in `look.target`.

    Raises
    ------
    ColoropsError
        If an argument has the wrong type or shape.

    Examples
    --------
    >>> negative = Look.sample(lambda rgb: 1 - rgb)
    >>> apply_look(np.array([[[255, 100, 0]]], np.uint8), negative).tolist()
    [[[0, 155, 255]]]
    """
    pixels, alpha = validate_image("image", image)
    validate_type("look", look, Look)
    if gain is not None and (np.ndim(gain) < 2 or np.shape(gain)[2:] not in ((), (1,), (3,)) or not np.size(gain)):
        raise ArgumentError(f"gain must have the shape (h, w) or (h, w, 3), got {np.shape(gain)}")
    return attach_alpha(_map_pixels(pixels, look, gain, _validate_dtype(dtype or pixels.dtype)), alpha)


def _validate_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        get_max_value(dtype)
    except TypeError as error:
        raise ArgumentError(f"dtype must be uint8, uint16 or a float type, got {dtype!r}") from error
    return np.dtype(dtype)


def _map_pixels(image: np.ndarray, look: Look, gain: np.ndarray | None, dtype: np.dtype) -> np.ndarray:
    from colorops.color.kernels import interpolate_tetrahedral

    codes = _to_integer_rgb(image)
    height, width = codes.shape[:2]
    positions = np.full((1, 1), (len(look.table) - 1) / get_max_value(codes.dtype), np.float32)
    if look.shaper is not None:
        levels = np.linspace(0, 1, get_max_value(codes.dtype) + 1, dtype=np.float32)[:, None].repeat(3, 1)
        positions = np.ascontiguousarray(look.apply_shaper(levels).T * np.float32(len(look.table) - 1))
    max_value = get_max_value(dtype)
    # A fourth channel makes each node one vector. Half a step is added, so that the kernel's truncation rounds.
    nodes = np.asarray(look.table, np.float32).reshape(len(look.table), -1, 3)
    table = np.asarray(cv2.cvtColor(nodes, cv2.COLOR_RGB2RGBA), np.float32)
    table *= max_value
    table += 0.5 if max_value > 1 else 0
    result = np.empty(codes.shape, dtype if max_value > 1 else np.float32)
    rows = np.empty((0, 1, width), np.float32)
    if gain is not None:
        channels = cv2.split(np.nan_to_num(np.asarray(gain, np.float32)))
        rows = np.stack([cv2.resize(channel, (width, len(gain))) for channel in channels], 1)
    flat = (height, 3 * width)
    interpolate_tetrahedral(
        codes.reshape(flat), positions, rows, table.ravel(), len(table), np.float32(max_value), result.reshape(flat)
    )
    return result.astype(dtype, copy=False)


def convert_image(
    image: np.ndarray, source: ColorSpace, target: ColorSpace, dtype: DTypeLike | None = None
) -> np.ndarray:
    """Convert an image of any size to RGB in `target`, in `dtype` (by default its own). Out-of-gamut colors clip."""
    dtype = np.dtype(dtype or image.dtype)
    if source.is_equivalent(target):
        return to_rgb(to_dtype(image, dtype))
    from colorops.color.kernels import convert_matrix_shaper

    codes = _to_integer_rgb(image)
    result = np.empty(codes.shape, np.uint8 if dtype == np.uint8 else np.uint16)
    tables = _build_conversion_tables(source, target, codes.dtype, result.dtype)
    convert_matrix_shaper(codes.reshape(-1), *tables, result.reshape(-1))
    return to_dtype(result, dtype)


def convert_to_profile(image: np.ndarray, source: ColorSpace, icc: bytes, dtype: DTypeLike) -> np.ndarray:
    """Convert an image to any RGB output profile, with the relative colorimetric intent."""
    if target := source if icc == source.icc else parse_profile(icc):
        return convert_image(image, source, target, dtype)
    return apply_look(
        image, Look.sample(lambda rgb: transform_profile(rgb[None], source.icc, icc), FINE_SIZE), dtype=dtype
    )


def _to_integer_rgb(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(to_rgb(image if image.dtype == np.uint8 else to_dtype(image, np.uint16)))


@lru_cache(4)
def _build_conversion_tables(
    source: ColorSpace, target: ColorSpace, input_dtype: np.dtype, output_dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the decoding curves, the matrix and the encoding curves that `convert_matrix_shaper` takes."""
    codes, roots = (np.linspace(0, 1, count)[:, None].repeat(3, 1) for count in (get_max_value(input_dtype) + 1, 65536))
    decoding, encoding = source.decode(codes).T, to_dtype(target.encode(roots**2), output_dtype).T
    matrix = np.linalg.solve(target.to_xyz, source.to_xyz).astype(np.float32)
    return np.ascontiguousarray(decoding), matrix, np.ascontiguousarray(encoding)
