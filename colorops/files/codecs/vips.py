"""Moving pixels between NumPy and libvips, which codes JPEG, PNG, WebP and AVIF."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pyvips

from colorops.files.formats import Format
from colorops.files.image import Samples, build_decode_error, check_size, describe_skipped_frames

pyvips.cache_set_max(0)
logging.getLogger("pyvips").setLevel(logging.ERROR)


@contextmanager
def translate_errors(format: Format) -> Iterator[None]:
    """Raise `ColoropsError` in place of a libvips error."""
    try:
        yield
    except pyvips.Error as error:
        raise build_decode_error(format, (error.detail or error.message).strip().splitlines()[0]) from error


def read_header_size(path: Path, format: Format) -> tuple[int, int]:
    """Return the width and height of a JPEG, PNG or WebP file."""
    with path.open("rb") as file, translate_errors(format):
        source = pyvips.Source.new_from_descriptor(file.fileno())
        image = pyvips.Operation.call(f"{format.name.lower()}load_source", source)
        return image.width, image.height


def load_samples(image: pyvips.Image) -> Samples:
    """Decode `image`, and return its pixels and profile without other metadata."""
    check_size(image.width, image.height)
    pyvips.concurrency_set(cv2.getNumThreads())
    # NumPy allocates huge pages, which the system maps much faster than the small pages of libvips.
    values = np.empty((image.height, image.width, image.bands), np.uint16 if image.format == "ushort" else np.uint8)
    image.write(_wrap_array(values))
    model = "cmyk" if image.interpretation == "cmyk" else "gray" if image.bands < 3 else "rgb"
    icc = image.get("icc-profile-data") if image.get_typeof("icc-profile-data") else None
    frame_count = image.get("n-pages") if image.get_typeof("n-pages") else 1
    return Samples(values, model, icc, notes=describe_skipped_frames(frame_count))


def wrap_samples(samples: Samples) -> pyvips.Image:
    """Return a libvips image with the pixels, profile and resolution of `samples`."""
    pyvips.concurrency_set(cv2.getNumThreads())
    values, metadata = np.ascontiguousarray(samples.values), samples.metadata
    x, y = np.divide(metadata.resolution, 10 if metadata.unit == 3 else 25.4)  # per millimeter
    image = _wrap_array(values).copy(interpretation="rgb16" if values.dtype == np.uint16 else "srgb", xres=x, yres=y)
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", samples.icc)
    return image


def _wrap_array(values: np.ndarray) -> pyvips.Image:
    height, width, band_count = values.shape
    band_format = "ushort" if values.dtype == np.uint16 else "uchar"
    return pyvips.Image.new_from_memory(values.data, width, height, band_count, band_format)
