"""The image writer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from colorops.atomic import write_atomically
from colorops.errors import ArgumentError, ColoropsError, add_error_context
from colorops.files.codecs import get_codec
from colorops.files.delivery import validate_delivery
from colorops.files.formats import AVIF, HEIC, JPEG, RAW, TIFF, WRITABLE, Format, get_format_by_suffix
from colorops.files.image import Image, Samples
from colorops.files.metadata.strip import strip_all, strip_location
from colorops.files.metadata.update import adapt_to_format, remove_stale_metadata, scale_metadata, update_image_tags
from colorops.files.orientation import to_stored_orientation
from colorops.files.profiles import convert_to_output_profile
from colorops.numerics.resize import downscale_lanczos
from colorops.pixels import split_rows, to_dtype, to_float
from colorops.validation import ImageLike, validate_choice, validate_image, validate_integer


@dataclass(frozen=True)
class Encoding:
    """The format and delivery options of a result."""

    format: Format
    depth: int | None = None
    """8 or 16. By default the image's own, if the format supports it."""
    quality: int = 95
    profile: bytes | None = None
    """The ICC profile to convert to, as `validate_delivery` returns it. By default the image's own."""
    max_size: int | None = None
    """The limit on the longer side, in pixels."""
    strip: str | None = None
    """"gps" or "all"."""

    def get_dtype(self, image: Image) -> np.dtype:
        """Return the sample type in which a result of `image` is stored."""
        return np.dtype(f"uint{(self.depth or image.depth) if self.format.has_16_bits else 8}")

    def get_working_dtype(self, image: Image) -> np.dtype:
        """Return the sample type in which to render a result: uint16 if a profile conversion follows."""
        return np.dtype(np.uint16) if image.profile or self.profile else self.get_dtype(image)


def write_image(
    path: str | PathLike[str],
    image: Image | ImageLike,
    *,
    depth: int | None = None,
    quality: int = 95,
    profile: str | PathLike[str] | None = None,
    max_size: int | None = None,
    strip: str | None = None,
) -> list[str]:
    """Write an image atomically, as RGB with an ICC profile. An existing file is replaced.

    Parameters
    ----------
    path : str or path-like
        The file. Its suffix selects the format: .jpg, .png, .tif, .webp, .avif or .heic.
    image : Image, ndarray or PIL.Image.Image
        An `Image`, which keeps its color space, alpha and metadata; or sRGB pixels of shape (H, W), (H, W, 3) or
        (H, W, 4), as uint8, uint16 or floats from 0 to 1.
    depth : {8, 16}, optional
        Bits per sample. By default those of `image`, if the format supports them. Floats count as 16.
    quality : int, default 95
        From 1 to 100, for lossy formats.
    profile : {"srgb", "p3", "adobe-rgb", "prophoto"} or path-like, optional
        The color space or RGB ICC file to convert to.
    max_size : int, optional
        Downscale with a Lanczos filter so that the longer side is at most this many pixels.
    strip : {"gps", "all"}, optional
        Omit the location, or all metadata except the profile and the mark of invented color.

    Returns
    -------
    list of str
        Notes on anything that the format cannot hold.

    Raises
    ------
    ColoropsError
        If an argument is invalid, or the file cannot be written.

    Examples
    --------
    >>> import tempfile, skimage.data
    >>> from colorops.files.read import read_image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_image(f"{directory}/coffee.jpg", skimage.data.coffee(), profile="p3", max_size=150)
    ...     read_image(f"{directory}/coffee.jpg").pixels.shape
    []
    (100, 150, 3)
    """
    path = Path(path)
    format = get_format_by_suffix(path.suffix)
    if format is None or format not in WRITABLE:
        raise ArgumentError(f"path must end in {', '.join(each.suffixes[0] for each in WRITABLE)}, got {str(path)!r}")
    if depth is not None:
        depth = validate_choice(f"depth for {format.name}", depth, (8, 16) if format.has_16_bits else (8,))
    quality, icc = validate_integer("quality", quality, 1, 100), validate_delivery(profile, max_size, strip)
    encoding = Encoding(format, depth, quality, icc, max_size, strip)
    image = _validate_image(image)
    with add_error_context(path), write_atomically(path) as file:
        return encode_image(file, image, encoding)


def _validate_image(image: Image | ImageLike) -> Image:
    """Return an `Image` with integer samples. A caller may have replaced the pixels of one that it has read."""
    pixels, alpha = validate_image("image", image.pixels if isinstance(image, Image) else image)
    dtype = np.dtype(np.uint8 if pixels.dtype == np.uint8 else np.uint16)
    if not isinstance(image, Image):
        image = Image(pixels, depth=8 * dtype.itemsize)
    alpha = image.alpha if alpha is None else alpha
    if alpha is not None and alpha.shape != pixels.shape[:2]:
        raise ArgumentError(f"image.alpha must have the shape {pixels.shape[:2]}, got {alpha.shape}")
    return replace(image, pixels=to_dtype(pixels, dtype), alpha=None if alpha is None else to_dtype(alpha, dtype))


def encode_image(file: BinaryIO, image: Image, encoding: Encoding) -> list[str]:
    """Write `image` as RGB with its profile, alpha and metadata. Return notes on what the format cannot hold.

    `file` must be empty, and open for writing and reading.
    """
    notes: list[str] = []
    samples = _prepare_samples(image, encoding, notes)
    return notes + get_codec(encoding.format).encode(file, samples, encoding.format, encoding.quality)


def encode_pages(file: BinaryIO, images: Iterable[Image], page_count: int, encoding: Encoding) -> list[str]:
    """Write `page_count` images as the pages of one TIFF, consuming `images` one at a time. See `encode_image`."""
    from colorops.files.codecs.tiff_writer import write_pages

    if encoding.format is not TIFF:
        raise ColoropsError(f"{encoding.format.name} cannot hold {page_count} pages. Use --format tif")
    notes: list[str] = []
    pages = map(lambda image: _prepare_samples(image, encoding, notes), images)  # noqa: C417 (holds no earlier page)
    writer_notes = write_pages(file, pages, page_count)
    return list(dict.fromkeys(notes + writer_notes))


def _prepare_samples(image: Image, encoding: Encoding, notes: list[str]) -> Samples:
    """Apply the delivery options and the constraints of the format, and append to `notes` what they cost."""
    format, size = encoding.format, max(image.pixels.shape[:2])
    if min(size, encoding.max_size or size) > format.max_size:
        raise ColoropsError(f"{format.name} holds at most {format.max_size} pixels a side. Use --format tif")
    strip_mode = (encoding.strip or "").lower()
    metadata = remove_stale_metadata(image.metadata, is_developed_raw=image.format is RAW)
    if strip_mode == "all":
        metadata = strip_all(metadata)
    elif strip_mode == "gps":
        notes += strip_location(metadata)
    if encoding.max_size and size > encoding.max_size:
        pixels, alpha = downscale_lanczos(image.pixels, image.alpha, encoding.max_size)
        image = replace(image, pixels=pixels, alpha=alpha, subsampled=False)
        notes += scale_metadata(metadata, encoding.max_size / size)

    values, icc = convert_to_output_profile(image, encoding.get_dtype(image), encoding.profile)
    if image.alpha is not None and format is JPEG:
        if image.alpha.min() < np.iinfo(image.alpha.dtype).max:
            values = _composite_on_white(values, image.alpha)
            notes.append("JPEG has no transparency, so transparent areas are white. Use --format png to keep them")
    elif image.alpha is not None:
        values = cv2.merge([values, to_dtype(image.alpha, values.dtype)])

    # Pixels keep their stored orientation, because position tags, face regions and stitching projects refer to it.
    # For formats whose viewers may ignore the tag, the image is stored upright instead.
    if not (format in (JPEG, TIFF) or (format is image.format and format not in (AVIF, HEIC))):
        metadata.resolution = metadata.resolution[::-1] if metadata.orientation > 4 else metadata.resolution
        metadata.orientation = 1
    samples = Samples(to_stored_orientation(values, metadata.orientation), "rgb", icc, metadata, image.subsampled)
    notes += adapt_to_format(metadata, format)
    update_image_tags(samples, format)
    return samples


def _composite_on_white(values: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    result = np.empty_like(values)
    for rows in split_rows(values):
        result[rows] = to_dtype(1 - (1 - to_float(values[rows])) * to_float(alpha[rows])[..., None], values.dtype)
    return result
