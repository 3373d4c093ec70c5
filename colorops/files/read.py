"""The image reader."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from colorops.color.space import ADOBE_RGB, WIDE
from colorops.errors import add_error_context
from colorops.files.codecs import get_codec
from colorops.files.delivery import validate_delivery
from colorops.files.formats import JPEG, RAW, TIFF, Format, detect_format
from colorops.files.image import COLOR_CHANNEL_COUNTS, Image, Samples, build_decode_error
from colorops.files.metadata.exif import is_dcf_adobe_rgb
from colorops.files.orientation import apply_orientation
from colorops.files.profiles import convert_to_working_space
from colorops.numerics.resize import downscale_image, downscale_with_alpha
from colorops.pixels import to_dtype
from colorops.validation import validate_index


def read_image(path: str | PathLike[str], max_size: int | None = None, page: int = 0) -> Image:
    """Read an image file of any supported format, upright and with its color space and metadata.

    Parameters
    ----------
    path : str or path-like
        The file. Its content determines the format.
    max_size : int, optional
        Downscale by area averaging so that the longer side is at most this many pixels.
    page : int, default 0
        The zero-based page of a multi-page TIFF.

    Returns
    -------
    Image
        `pixels` is (H, W, 3) RGB or (H, W) gray, uint8 or uint16, encoded in `space`. `alpha` is (H, W) or None.
        `notes` names anything in the file that was not read, and `page_count` is the number of pages.

    Raises
    ------
    ColoropsError
        If the file is missing, damaged, unsupported or too large. The message names the file.

    Examples
    --------
    >>> import tempfile, skimage.data
    >>> from colorops.files.write import write_image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     notes = write_image(f"{directory}/coffee.png", skimage.data.coffee())
    ...     image = read_image(f"{directory}/coffee.png", max_size=300)
    >>> image.pixels.shape, image.depth, image.format.name
    ((200, 300, 3), 8, 'PNG')
    """
    validate_delivery(None, max_size, None)
    with add_error_context(Path(path)):
        return decode_image(Path(path), max_size, page)


def decode_image(path: Path, max_size: int | None = None, page: int = 0) -> Image:
    """`read_image` for callers that name the file themselves. Raises `ColoropsError` or `OSError`."""
    format = detect_format(path)
    if page != 0:
        page = validate_index("page", page, read_page_count(path))
    codec = get_codec(format)
    samples = codec.decode(path, max_size, page) if format is TIFF else codec.decode(path, max_size)
    if format is TIFF and samples.icc is WIDE.icc:  # a DNG with another suffix
        format = RAW
    return _build_image(samples, format, max_size)


def read_preview(path: Path, max_size: int | None = None) -> Image | None:
    """Return the camera's preview image inside a RAW file, or None if there is none."""
    samples = get_codec(RAW).decode_preview(path, max_size)
    return None if samples is None else _build_image(samples, JPEG, max_size)


def read_page_count(path: Path) -> int:
    """Return the number of pages, from the headers. Only a TIFF has several; thumbnails and masks are not pages."""
    return int(get_codec(TIFF).read_page_count(path)) if detect_format(path) is TIFF else 1


def read_image_size(path: Path, page: int = 0) -> tuple[int, int]:
    """Return the stored width and height, from the header."""
    format = detect_format(path)
    width, height = get_codec(TIFF).read_size(path, page) if format is TIFF else get_codec(format).read_size(path)
    return int(width), int(height)


def read_pixel_count(path: Path, page: int = 0) -> int:
    """Return width times height, from the header."""
    width, height = read_image_size(path, page)
    return width * height


def _build_image(samples: Samples, format: Format, max_size: int | None) -> Image:
    values, metadata, color_count = samples.values, samples.metadata, COLOR_CHANNEL_COUNTS[samples.model]
    if not values.size or values.shape[2] < color_count:
        raise build_decode_error(format, "its header describes no image")
    has_alpha = values.shape[2] > color_count
    if max_size and samples.model != "lab" and values.dtype.kind == "u":
        values = np.atleast_3d((downscale_with_alpha if has_alpha else downscale_image)(values, max_size))
    icc = samples.icc or (ADOBE_RGB.icc if samples.model == "rgb" and is_dcf_adobe_rgb(metadata) else None)
    image = convert_to_working_space(values[..., :color_count], samples.model, icc)

    def downscale_and_orient(plane: np.ndarray) -> np.ndarray:
        return apply_orientation(downscale_image(plane, max_size) if max_size else plane, metadata.orientation)

    return replace(
        image,
        pixels=downscale_and_orient(image.pixels),
        alpha=downscale_and_orient(to_dtype(values[..., color_count].copy(), image.pixels.dtype))
        if has_alpha
        else None,
        metadata=metadata,
        format=format,
        subsampled=samples.subsampled,
        notes=samples.notes,
        page_count=samples.page_count,
    )
