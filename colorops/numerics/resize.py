"""Image resizing."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from colorops.pixels import split_rows, to_dtype, to_float, unpremultiply_alpha

_BAND_INPUT_LENGTH = 64


def downscale_image(image: np.ndarray, max_size: int) -> np.ndarray:
    """Downscale by area averaging so that the longer side is at most `max_size`."""
    if max(image.shape[:2]) <= max_size:
        return image
    width, height = _compute_downscaled_size(image, max_size)
    # Exact halving is several times faster than a general area filter. Dropping an odd last row or column would
    # shift the image, so a repeated one is added and the stretch is taken out again in the last step.
    extent = np.array(image.shape[1::-1], float)
    while image.shape[1] >= 3 * width and image.shape[0] >= 3 * height:
        image = _halve_image(image)
        extent /= 2
    if tuple(extent) != image.shape[1::-1]:
        stretch = extent / image.shape[1::-1]
        matrix = np.column_stack([np.diag(stretch), (stretch - 1) / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image = cv2.warpAffine(image, matrix, image.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def resize_image(image: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Resize to the height and width in `shape`: by area averaging when downscaling, otherwise bilinearly."""
    is_smaller = shape[0] * shape[1] <= image.shape[0] * image.shape[1]
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA if is_smaller else cv2.INTER_LINEAR)


def resize_mask(mask: np.ndarray | None, shape: Sequence[int]) -> np.ndarray:
    """Return a boolean mask of `shape` that is True where every contributing pixel is True. None means all True."""
    if mask is None:
        return np.ones((shape[0], shape[1]), bool)
    levels = np.asarray(mask, bool).view(np.uint8) * np.uint8(255)
    return cv2.resize(levels, (shape[1], shape[0]), interpolation=cv2.INTER_AREA) == 255


def downscale_with_alpha(values: np.ndarray, max_size: int) -> np.ndarray:
    """`downscale_image` for integer values whose last channel is alpha. Transparent pixels contribute no color."""
    if max(values.shape[:2]) <= max_size:
        return values
    premultiplied = np.empty(values.shape, np.uint16)
    for rows in split_rows(values):
        block = to_float(values[rows])
        block[..., :-1] *= block[..., -1:]
        premultiplied[rows] = to_dtype(block, np.uint16)
    result = downscale_image(premultiplied, max_size)
    unpremultiply_alpha(result)
    return to_dtype(result, values.dtype)


def downscale_lanczos(
    image: np.ndarray, alpha: np.ndarray | None, max_size: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Downscale for delivery, with an antialiasing Lanczos-3 filter on premultiplied floats.

    Returns the image and its alpha as uint16, whatever their own type, so that 8-bit results are rounded only once.
    """
    width, height = _compute_downscaled_size(image, max_size)

    def read_rows(rows: slice) -> np.ndarray:
        block = np.atleast_3d(to_float(image[rows]))
        if alpha is None:
            return block
        opacity = to_float(alpha[rows])[..., None]
        return np.dstack([block * opacity, opacity])

    # libvips rounds its 16-bit filter coefficients, which darkens white, and is slower on floats.
    values = np.empty((height, width, read_rows(slice(0, 1)).shape[2]), np.float32)
    column_bands = list(_iterate_lanczos_bands(image.shape[1], width))
    for output_rows, input_rows, row_weights in _iterate_lanczos_bands(len(image), height):
        block = cv2.transpose(np.tensordot(row_weights, read_rows(input_rows), 1)).reshape(image.shape[1], -1)
        columns = np.vstack([weights @ block[input_columns] for _, input_columns, weights in column_bands])
        values[output_rows] = np.atleast_3d(cv2.transpose(columns.reshape(width, len(row_weights), -1)))
    if alpha is not None:
        unpremultiply_alpha(values)
    values = to_dtype(values, np.uint16)
    return values[..., 0] if image.ndim == 2 else values[..., :3], None if alpha is None else values[..., -1]


def _iterate_lanczos_bands(input_length: int, output_length: int) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Yield the nonzero blocks of the banded resampling matrix: output range, input range and weights."""
    scale = input_length / output_length
    band_size = max(1, int(_BAND_INPUT_LENGTH / scale))
    for start in range(0, output_length, band_size):
        centers = (np.arange(start, min(start + band_size, output_length)) + 0.5) * scale
        first, end = max(int(centers[0] - 3 * scale), 0), min(int(centers[-1] + 3 * scale) + 1, input_length)
        distances = (np.arange(first, end) + 0.5 - centers[:, None]) / scale
        weights = np.sinc(distances) * np.sinc(distances / 3) * (np.abs(distances) < 3)
        yield (
            slice(start, start + band_size),
            slice(first, end),
            (weights / weights.sum(1, keepdims=True)).astype(np.float32),
        )


def _compute_downscaled_size(image: np.ndarray, max_size: int) -> tuple[int, int]:
    height, width = (max(1, round(length * max_size / max(image.shape[:2]))) for length in image.shape[:2])
    return width, height


def _halve_image(image: np.ndarray) -> np.ndarray:
    rows, columns = (length // 2 for length in image.shape[:2])
    half = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(half, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
