"""Choosing the working color space for decoded samples, and the profile for an encoded result."""

import imagecodecs
import numpy as np

from colorops.color.apply import convert_to_profile
from colorops.color.space import (
    ADOBE_RGB,
    SRGB,
    WIDE,
    ColorSpace,
    get_profile_model,
    is_output_profile,
    parse_profile,
    transform_profile,
)
from colorops.errors import ColoropsError
from colorops.files.image import Image
from colorops.pixels import get_max_value, split_rows, to_dtype, to_float


def convert_to_working_space(values: np.ndarray, model: str, icc: bytes | None) -> Image:
    """Return the image for (H, W, channels) `values` without alpha, in a space that suits a lookup table."""
    depth = 8 if values.dtype == np.uint8 else 16
    dtype = np.dtype(f"uint{depth}")
    if icc and 128 < (stated_size := int.from_bytes(icc[:4])) < len(icc):
        icc = icc[:stated_size]  # some phones pad the profile, which PNG and Exiv2 reject
    if model == "gray":
        return Image(_convert_gray(to_dtype(values[..., 0], dtype), icc), depth=depth)
    icc = icc if icc and get_profile_model(icc) == model else None
    if model == "lab":
        return Image(_transform_image(values, imagecodecs.cms_profile("lab4"), WIDE, np.uint16), WIDE, depth=depth)
    if model == "cmyk" and icc:
        return Image(_transform_image(values, icc, ADOBE_RGB, dtype), ADOBE_RGB, depth=depth)
    if model == "cmyk":
        return Image(_convert_untagged_cmyk(values, dtype), depth=depth)
    space = parse_profile(icc) if icc else SRGB
    if space and _is_perceptual(space):
        return Image(np.ascontiguousarray(to_dtype(values, dtype)), space, depth=depth)
    assert icc
    return Image(_transform_image(values, icc, WIDE, np.uint16), WIDE, depth=depth, profile=icc)


def convert_to_output_profile(image: Image, dtype: np.dtype, profile: bytes | None) -> tuple[np.ndarray, bytes]:
    """Return RGB pixels in `dtype` and their profile: `profile` if given, else the source's own if it is usable."""
    if not profile and image.profile:
        if is_output_profile(image.profile) and 8 * dtype.itemsize >= image.depth:
            profile = image.profile
        elif dtype == np.uint8:  # 8 bits show banding in a linear or very wide space
            profile = ADOBE_RGB.icc
    profile = profile or image.space.icc
    return convert_to_profile(image.pixels, image.space, profile, dtype), profile


def _is_perceptual(space: ColorSpace) -> bool:
    """A lattice over linear values has too few nodes in the shadows."""
    return bool(space.decode(np.full(3, 0.5)).max() < 0.38)


def _convert_gray(values: np.ndarray, icc: bytes | None) -> np.ndarray:
    """Convert gray levels to the sRGB curve. Some programs tag a gray file with an RGB profile; its curve applies."""
    if not icc or get_profile_model(icc) not in ("gray", "rgb"):
        return np.ascontiguousarray(values)
    ramp = np.linspace(0, 1, get_max_value(values.dtype) + 1, dtype=np.float32)[None]
    ramp = ramp if get_profile_model(icc) == "gray" else ramp[..., None].repeat(3, 2)
    levels = to_dtype(transform_profile(ramp, icc, SRGB.icc)[0, :, 1], values.dtype)
    result = np.empty(values.shape, values.dtype)
    for rows in split_rows(values):
        result[rows] = levels[values[rows]]
    return result


def _transform_image(values: np.ndarray, icc: bytes, target: ColorSpace, dtype: np.typing.DTypeLike) -> np.ndarray:
    result = np.empty((*values.shape[:2], 3), dtype)
    for rows in split_rows(values, 1 << 22):
        block = values[rows]
        if get_profile_model(icc) == "cmyk":
            block = to_dtype(block, np.uint16)
        elif get_profile_model(icc) == "lab":
            block = _decode_tiff_lab(block)
        else:  # Little CMS approximates integer transforms with a coarse table, which is inaccurate in linear shadows
            block = to_float(block)
        result[rows] = to_dtype(transform_profile(np.ascontiguousarray(block), icc, target.icc), dtype)
    return result


def _decode_tiff_lab(values: np.ndarray) -> np.ndarray:
    """TIFF stores L* unsigned, and a* and b* signed."""
    if values.dtype.kind != "u":
        raise ColoropsError("floating-point Lab TIFF is not supported. Save it as an RGB TIFF")
    signed = values.view(f"i{values.itemsize}")[..., 1:] / 256 ** (values.itemsize - 1)
    return np.dstack([to_float(values[..., 0]) * 100, signed]).astype(np.float32)


def _convert_untagged_cmyk(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert by R = (1 - C)(1 - K), as viewers do without a profile."""
    result = np.empty((*values.shape[:2], 3), dtype)
    for rows in split_rows(values):
        reflectance = 1 - to_float(values[rows])
        result[rows] = to_dtype(reflectance[..., :3] * reflectance[..., 3:], dtype)
    return result
