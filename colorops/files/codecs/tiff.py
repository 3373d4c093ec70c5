"""TIFF decoding, through tifffile."""

import logging
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from colorops.errors import ColoropsError
from colorops.files.codecs import get_codec
from colorops.files.formats import RAW, TIFF, Format
from colorops.files.image import COLOR_CHANNEL_COUNTS, Samples, build_decode_error, check_size
from colorops.files.metadata.ifd import Layout
from colorops.files.metadata.load import load_tiff_page
from colorops.files.orientation import apply_orientation
from colorops.pixels import get_max_value, split_rows, unpremultiply_alpha

logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_MODELS = {
    PHOTOMETRIC.MINISWHITE: "gray",
    PHOTOMETRIC.MINISBLACK: "gray",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.PALETTE: "rgb",
    PHOTOMETRIC.YCBCR: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
    PHOTOMETRIC.CIELAB: "lab",
}
_DNG_VERSION_TAG, _LAYERS_TAG = 50706, 37724
_MAX_OVERSHOOT, _MAX_OUTLIER_FRACTION = 1.1, 1e-4


@contextmanager
def _open_tiff(path: Path) -> Iterator[tifffile.TiffFile]:
    try:
        with tifffile.TiffFile(path) as tiff:
            yield tiff
    except (ValueError, RuntimeError, LookupError, TypeError, ArithmeticError, struct.error) as error:
        raise build_decode_error(TIFF, error) from error


def _index_pages(path: Path) -> tuple[list[tuple[int, ...]], bool]:
    """Return the tifffile index of each page, and whether the chain of directories is complete."""
    status = path.stat()
    return _read_page_index(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(4)
def _read_page_index(path: Path, version: tuple[int, ...]) -> tuple[list[tuple[int, ...]], bool]:
    """Cached, because every page of a file is decoded by a call of its own."""
    with _open_tiff(path) as tiff:
        if _DNG_VERSION_TAG in tiff.pages.first.tags:
            return [(0,)], True
        indices: list[tuple[int, ...]] = []
        directories: list[Any] = list(tiff.pages)
        for index, directory in enumerate(directories):
            # Thumbnails and masks are directories too. TIFF/EP stores the image in a SubIFD of its thumbnail.
            if _is_page(directory):
                indices.append((index,))
            elif directory.subifds:
                indices += [(index, child) for child, page in enumerate(directory.pages) if _is_page(page)][:1]
        layout = Layout(tiff.byteorder, tiff.is_bigtiff)
        with path.open("rb") as file:
            is_complete = layout.read_offset(file, tiff.pages.next_page_offset or 0) == 0
        return indices or [(0,)], is_complete


def _is_page(directory: Any) -> bool:
    return not (directory.is_reduced or directory.is_mask or directory.photometric == PHOTOMETRIC.MASK)


def _get_directories(tiff: tifffile.TiffFile, index: tuple[int, ...]) -> tuple[Any, Any]:
    """Return the top-level directory and the directory with the pixels, which differ only for a SubIFD."""
    parent: Any = tiff.pages[index[0]]
    return parent, parent.pages[index[1]] if len(index) > 1 else parent


def read_page_count(path: Path) -> int:
    return len(_index_pages(path)[0])


def read_size(path: Path, page: int = 0) -> tuple[int, int]:
    index = _index_pages(path)[0][page]
    with _open_tiff(path) as tiff:
        _, directory = _get_directories(tiff, index)
        return directory.imagewidth, directory.imagelength


def decode(path: Path, max_size: int | None = None, page: int = 0) -> Samples:
    indices, is_complete = _index_pages(path)
    with _open_tiff(path) as tiff:
        if _DNG_VERSION_TAG in tiff.pages.first.tags:
            return get_codec(RAW).decode(path, max_size)
        parent, directory = _get_directories(tiff, indices[page])
        _check_header(directory, tiff.filehandle.size)
        samples = _decode_directory(directory, path)
        samples.icc = samples.icc or parent.iccprofile
        if "XResolution" in directory.tags:
            x, y = directory.resolution
            samples.metadata.set_resolution(x, y, int(directory.resolutionunit))
    load_tiff_page(samples, path, dict.fromkeys([parent.offset, directory.offset]), is_first=parent.index == 0)
    samples.page_count = len(indices)
    if _LAYERS_TAG in directory.tags:
        samples.notes.append("its Photoshop layers are not in the result, which is the flattened image")
    if not is_complete and page == len(indices) - 1:
        samples.notes.append(f"its link to a page after page {len(indices)} is invalid. The file may be truncated")
    return samples


def _check_header(directory: Any, file_size: int) -> None:
    check_size(directory.imagewidth, directory.imagelength * directory.imagedepth * -(-directory.samplesperpixel // 5))
    byte_counts = directory.databytecounts
    stored_count, expected_count = int(np.count_nonzero(byte_counts)), math.prod(directory.chunked)
    if min(stored_count, len(directory.dataoffsets)) < expected_count:
        raise build_decode_error(TIFF, f"it has {stored_count} of the {expected_count} strips or tiles for its size")
    if max(np.add(directory.dataoffsets, byte_counts)) > file_size:
        raise build_decode_error(TIFF, "its image data extends past the end of the file")
    if directory.photometric not in _MODELS:
        name = getattr(directory.photometric, "name", directory.photometric)
        raise build_decode_error(TIFF, f"unsupported photometric interpretation {name}")
    if directory.dtype is None or directory.dtype.kind not in "buf":
        raise build_decode_error(TIFF, f"unsupported sample type {directory.dtype or directory.bitspersample}")
    is_complete = sum(byte_counts) * 8 >= math.prod(directory.shape) * np.min(directory.bitspersample)
    if directory.compression == COMPRESSION.NONE and directory.photometric != PHOTOMETRIC.YCBCR and not is_complete:
        raise build_decode_error(TIFF, "its strips hold fewer bytes than its size requires")


def _decode_directory(directory: Any, path: Path) -> Samples:
    values, model, notes = _read_values(directory, path), _MODELS[directory.photometric], []
    color_count = COLOR_CHANNEL_COUNTS[model]
    # Scanners store infrared as an extra sample without the ExtraSamples tag, so only a tagged one is alpha.
    extra = directory.extrasamples[0] if "ExtraSamples" in directory.tags and directory.extrasamples else None
    has_alpha = values.shape[2] > color_count and extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    if values.shape[2] > color_count + has_alpha:
        notes.append("its extra channels, such as infrared or saved selections, are not in the result")
    values = values[..., : color_count + has_alpha]
    if values.dtype.kind == "f" and model != "lab":
        notes.append(_normalize_floats(values, color_count))
    if directory.photometric == PHOTOMETRIC.MINISWHITE:
        values[..., 0] = get_max_value(values.dtype) - values[..., 0]
    if has_alpha and extra == EXTRASAMPLE.ASSOCALPHA:
        unpremultiply_alpha(values)
    return Samples(values, model, directory.iccprofile, notes=notes)


def _read_values(directory: Any, path: Path) -> np.ndarray:
    """Return (H, W, channels) values, with palettes and YCbCr converted to RGB."""
    is_jpeg = directory.compression in (COMPRESSION.OJPEG, COMPRESSION.JPEG)
    if directory.photometric == PHOTOMETRIC.YCBCR and not is_jpeg and isinstance(directory.index, int):
        # libtiff implements subsampling, luma coefficients and reference levels. It also applies the flips of the
        # orientation tag, without the transposition; each flip is its own inverse.
        rgb = imagecodecs.tiff_decode(path.read_bytes(), index=directory.index, asrgb=True)[..., :3]
        return apply_orientation(rgb, (int(directory.tags.valueof("Orientation", 1)) - 1) % 4 + 1)
    if directory.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(directory.compression, "name", directory.compression)
        raise build_decode_error(TIFF, f"unsupported compression {name}")
    planes = directory.asarray(maxworkers=cv2.getNumThreads(), buffersize=1 << 24).reshape(directory.shaped)[:, 0]
    values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
    if directory.photometric == PHOTOMETRIC.PALETTE:
        colormap = directory.colormap.T if directory.colormap.max() < 256 else directory.colormap.T >> 8
        colors = colormap.astype(np.uint8)[values[..., 0].astype(np.uint16)]
        return np.dstack([colors, values[..., 1:]]) if values.dtype == np.uint8 else colors
    values = _scale_to_full_range(values, directory.bitspersample)
    if directory.photometric == PHOTOMETRIC.YCBCR and not is_jpeg:
        return cv2.cvtColor(values[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    return values


def _scale_to_full_range(values: np.ndarray, bit_depth: int) -> np.ndarray:
    """Convert integer samples of 1, 4, 12 or 32 bits to 8 or 16 bits."""
    if values.dtype.kind == "f" or bit_depth in (8, 16):
        return values
    result = np.empty(values.shape, np.uint8 if bit_depth < 8 else np.uint16)
    for rows in split_rows(values):
        result[rows] = np.rint(values[rows] * (get_max_value(result.dtype) / (2**bit_depth - 1)))
    return result


def _normalize_floats(values: np.ndarray, color_count: int) -> str:
    """Scale float samples to the range 0 to 1 in place, and return a note. Raise if their white level is unknown."""
    np.nan_to_num(values, copy=False)
    colors, note = values[..., :color_count], "its floating-point samples were converted to 16 bits"
    max_value = float(colors.max())
    if np.count_nonzero(colors > _MAX_OVERSHOOT) <= _MAX_OUTLIER_FRACTION * colors.size:
        return note + (", and a few values above 1 were clipped" if max_value > 1.001 else "")
    white_level = 255 if max_value <= 255 else 65535
    # Whole numbers in the upper range of a type are a cast of an integer image. Other values may be radiance.
    if not white_level / 16 < max_value <= white_level or any((colors[rows] % 1).any() for rows in split_rows(colors)):
        raise ColoropsError(
            f"its floating-point samples reach {max_value:.4g}, above the white level of 1, so it is HDR data or has "
            "another scale. Tone-map it or scale it to the range 0 to 1, or save it as a 16-bit TIFF"
        )
    (values if values[..., color_count:].max(initial=0) > 1 else colors)[:] /= white_level
    return f"{note}, with {white_level} as the white level"


def encode(file: BinaryIO, samples: Samples, format: Format, quality: int) -> list[str]:
    from colorops.files.codecs.tiff_writer import write_pages

    return write_pages(file, iter([samples]), 1)
