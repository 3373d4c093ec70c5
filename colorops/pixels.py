"""Sample types of images. Integers span their type's range, and floats span 0 to 1."""

import cv2
import numpy as np
from numpy.typing import DTypeLike


def get_max_value(dtype: DTypeLike) -> int:
    """Return the sample value of white."""
    dtype = np.dtype(dtype)
    if dtype in (np.uint8, np.uint16):
        return 256**dtype.itemsize - 1
    if dtype.kind in "fb":
        return 1
    raise TypeError(f"dtype must be uint8, uint16 or a float type, got {dtype}")


def to_float(image: np.ndarray) -> np.ndarray:
    """Convert to float32. A float32 image is returned without a copy."""
    scale = get_max_value(image.dtype)
    return image.astype(np.float32, copy=False) if scale == 1 else np.divide(image, scale, dtype=np.float32)


def to_dtype(image: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Convert to another sample type. Integers are rounded and clipped."""
    if image.dtype == dtype:
        return image
    if get_max_value(dtype) == 1:
        return to_float(image).astype(dtype, copy=False)
    result = np.empty(image.shape, dtype)
    for rows in split_rows(image):
        result[rows] = np.rint(np.clip(to_float(image[rows]), 0, 1) * get_max_value(dtype))
    return result


def to_rgb(image: np.ndarray) -> np.ndarray:
    """Expand an (H, W) image to three equal channels. Any other image is returned unchanged."""
    return cv2.merge([image] * 3) if image.ndim == 2 else image


def split_rows(image: np.ndarray, sample_count: int = 1 << 18) -> list[slice]:
    """Return row ranges of about `sample_count` samples, whose float copies fit in the CPU cache."""
    step = max(1, sample_count * len(image) // max(image.size, 1))
    return [slice(top, min(top + step, len(image))) for top in range(0, len(image), step)]


def unpremultiply_alpha(values: np.ndarray) -> None:
    """Divide the color channels of (H, W, channels) `values` by the last channel, in place."""
    for rows in split_rows(values):
        block = to_float(values[rows])
        values[rows, :, :-1] = to_dtype(block[..., :-1] / np.maximum(block[..., -1:], 1e-6), values.dtype)
