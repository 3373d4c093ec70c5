"""The parts of DNG that LibRaw omits: JPEG XL data, infrared samples, AsShotWhiteXY, opcodes and preview spaces."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rawpy
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from colorops.color.space import ADOBE_RGB, PROPHOTO, SRGB
from colorops.files.formats import RAW, TIFF, sniff_format
from colorops.files.image import build_decode_error, check_size
from colorops.files.metadata.ifd import LONG, SHORT, Entry, Layout, read_directory, serialize_directory

_VERSION, _COLOR_MATRICES, _ILLUMINANTS = 50706, (50721, 50722), (50778, 50779)
_ANALOG_BALANCE, _AS_SHOT_NEUTRAL, _AS_SHOT_WHITE_XY, _PREVIEW_COLOR_SPACE = 50727, 50728, 50729, 50970
_BLACK_LEVEL, _WHITE_LEVEL, _INTERLEAVE_FACTORS = 50714, 50717, (50975, 52547)
_OPCODE_LISTS, _MAP_POLYNOMIAL, _GAIN_MAP = (51009, 51022), 8, 9
_STORAGE_TAGS = frozenset({266, 284, 317, 322, 323, 324, 325, 330, 338, 347, 50740, *_INTERLEAVE_FACTORS})
_PREVIEW_PROFILES = {2: SRGB.icc, 3: ADOBE_RGB.icc, 4: PROPHOTO.icc}
_ILLUMINANT_TEMPERATURES = {
    2: 4150,
    3: 2850,
    17: 2850,
    18: 4870,
    19: 6770,
    20: 5500,
    21: 6500,
    22: 7500,
    23: 5000,
    24: 3200,
}
_PARSE_ERRORS = (ValueError, RuntimeError, LookupError, TypeError, ArithmeticError, struct.error)


@dataclass(frozen=True)
class Dng:
    """What a DNG's directories state."""

    path: Path
    size: tuple[int, int]
    needs_transcoding: bool
    multipliers: list[float] | None
    """The white balance from AsShotWhiteXY, if there is no AsShotNeutral."""
    opcode_lists: list[bytes]
    preview_profile: bytes | None

    def decode_preview(self) -> np.ndarray | None:
        """Decode the largest preview with tifffile, which has more codecs than LibRaw."""
        with suppress(*_PARSE_ERRORS), tifffile.TiffFile(self.path) as tiff:
            preview = _find_largest(tiff, is_raw=False)
            if preview is not None and preview.dtype in (np.uint8, np.uint16):
                check_size(preview.imagewidth, preview.imagelength)
                return preview.asarray()
        return None


def inspect_dng(path: Path) -> Dng | None:
    """Return None for any other RAW format, and for a DNG that cannot be parsed, which LibRaw then reports."""
    if sniff_format(path) is not TIFF:
        return None
    with suppress(*_PARSE_ERRORS), tifffile.TiffFile(path) as tiff:
        if _VERSION not in tiff.pages.first.tags:
            return None
        raw, preview = _find_largest(tiff, is_raw=True), _find_largest(tiff, is_raw=False)
        if max(np.add(raw.dataoffsets, raw.databytecounts)) > tiff.filehandle.size:
            raise build_decode_error(RAW, "its sensor data extends past the end of the file")
        is_jpeg_xl = raw.compression in (COMPRESSION.JPEGXL, COMPRESSION.JPEGXL_DNG)
        # LibRaw applies the polynomials of lossy JPEG data itself.
        tags = _OPCODE_LISTS[raw.compression == COMPRESSION.JPEG_LOSSY :]
        return Dng(
            path,
            (raw.imagewidth, raw.imagelength),
            is_jpeg_xl or raw.samplesperpixel > _count_color_planes(tiff),
            _compute_multipliers(tiff.pages.first),
            [bytes(raw.tags[tag].value) for tag in tags if tag in raw.tags],
            _PREVIEW_PROFILES.get(preview.tags.valueof(_PREVIEW_COLOR_SPACE)) if preview is not None else None,
        )
    return None


def _find_largest(tiff: tifffile.TiffFile, *, is_raw: bool) -> Any:
    """Return the largest directory of sensor data, or else of a rendered preview; None if there is none."""
    kinds = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) if is_raw else (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    pages: list[Any] = [*tiff.pages, *(tiff.pages.first.pages or ())]
    found = max((page for page in pages if page.photometric in kinds), key=lambda page: page.size, default=None)
    if found is None and is_raw:
        raise ValueError("it has no sensor data")
    return found


def _read_rationals(page: Any, tag: int) -> np.ndarray:
    values = np.array(page.tags.valueof(tag, ()), float, ndmin=1)
    is_rational = tag in page.tags and page.tags[tag].dtype in (5, 10)
    return values[::2] / np.where(values[1::2], values[1::2], 1) if is_rational else values


def _count_color_planes(tiff: tifffile.TiffFile) -> int:
    """Film scanners add an infrared sample, which has no row in the color matrix."""
    return len(_read_rationals(tiff.pages.first, _COLOR_MATRICES[0])) // 3 or 3


def _compute_multipliers(page: Any) -> list[float] | None:
    if _AS_SHOT_NEUTRAL in page.tags or _AS_SHOT_WHITE_XY not in page.tags or _COLOR_MATRICES[0] not in page.tags:
        return None
    x, y = _read_rationals(page, _AS_SHOT_WHITE_XY).tolist()
    matrix, second_matrix = (_read_rationals(page, tag).reshape(-1, 3) for tag in _COLOR_MATRICES)
    first, second = (1 / _ILLUMINANT_TEMPERATURES.get(page.tags.valueof(tag), 5500) for tag in _ILLUMINANTS)
    if second_matrix.size and first != second:
        # The specification interpolates by inverse correlated color temperature, here from McCamy's formula.
        temperature = np.polyval([449, 3525, 6823.3, 5520.33], (x - 0.332) / (0.1858 - y))
        matrix = matrix + np.clip((1 / temperature - first) / (second - first), 0, 1) * (second_matrix - matrix)
    neutral = matrix @ [x, y, 1 - x - y]
    if _ANALOG_BALANCE in page.tags:
        neutral *= _read_rationals(page, _ANALOG_BALANCE)
    return [*(neutral[1] / neutral).tolist(), 1.0][:4] if neutral.min() > 0 else None


def transcode_dng(path: Path) -> bytes:
    """Return the DNG with only its color samples, uncompressed, and without previews."""
    try:
        with tifffile.TiffFile(path) as tiff:
            page, layout = _find_largest(tiff, is_raw=True), Layout(tiff.byteorder, tiff.is_bigtiff)
            check_size(page.imagewidth, page.imagelength)
            planes = page.asarray(maxworkers=cv2.getNumThreads()).reshape(page.shaped)[:, 0]
            values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
            values, offsets = values[..., : _count_color_planes(tiff)], (tiff.pages.first.offset, page.offset)
            for axis, tag in enumerate(_INTERLEAVE_FACTORS):
                if (factor := page.tags.valueof(tag, 1)) > 1:
                    stored_order = np.argsort(np.arange(values.shape[axis]) % factor, kind="stable")
                    values = values.take(np.argsort(stored_order), axis)
    except _PARSE_ERRORS as error:
        raise build_decode_error(RAW, error) from error
    with path.open("rb") as file:
        main_directory, raw_directory = (read_directory(file, layout, offset, _STORAGE_TAGS) for offset in offsets)
    directory = main_directory | raw_directory
    height, _, plane_count = values.shape
    if values.dtype.kind == "u" and _WHITE_LEVEL not in directory:
        directory[_WHITE_LEVEL] = layout.pack_integers(LONG, *[2**page.bitspersample - 1] * plane_count)
    for tag in (339, _BLACK_LEVEL, _WHITE_LEVEL):  # these have one value for each sample
        if isinstance(entry := directory.get(tag), Entry) and entry.value_count == page.samplesperpixel:
            directory[tag] = Entry(
                entry.type, plane_count, entry.data[: len(entry.data) // entry.value_count * plane_count]
            )
    directory |= {
        258: layout.pack_integers(SHORT, *[8 * values.itemsize] * plane_count),  # BitsPerSample
        259: layout.pack_integers(SHORT, COMPRESSION.NONE),
        273: layout.pack_integers(LONG, 8),  # StripOffsets
        277: layout.pack_integers(SHORT, plane_count),
        278: layout.pack_integers(LONG, height),  # RowsPerStrip
        279: layout.pack_integers(LONG, values.nbytes),  # StripByteCounts
    }
    payload = values.astype(values.dtype.newbyteorder(tiff.byteorder), copy=False).tobytes()
    return serialize_directory(directory, layout.byte_order, payload)


def apply_opcodes(raw: rawpy.RawPy, opcode_lists: list[bytes]) -> None:
    """Apply the GainMap opcodes (lens shading) and MapPolynomial opcodes (lossy coding) to the sensor data in place."""
    try:
        for identifier, parameters in _iterate_opcodes(opcode_lists):
            if identifier in (_GAIN_MAP, _MAP_POLYNOMIAL):
                _apply_opcode(raw, identifier, parameters)
    except (ValueError, struct.error) as error:
        raise build_decode_error(RAW, f"invalid DNG opcode: {error}") from error


def _iterate_opcodes(opcode_lists: list[bytes]) -> Iterator[tuple[int, bytes]]:
    for data in opcode_lists:
        position = 4
        for _ in range(int.from_bytes(data[:4])):
            identifier, _version, _flags, size = struct.unpack_from(">4I", data, position)
            position += 16 + size
            yield identifier, data[position - size : position]


def _apply_opcode(raw: rawpy.RawPy, identifier: int, parameters: bytes) -> None:
    top, left, bottom, right, first_plane, plane_count, row_pitch, column_pitch = struct.unpack_from(">8I", parameters)
    sensor, area = raw.raw_image_visible, np.s_[top:bottom:row_pitch, left:right:column_pitch]
    positions = [((np.arange(length) + 0.5) / length)[index] for length, index in zip(sensor.shape, area, strict=False)]
    black_levels = np.array(raw.black_level_per_channel, np.float32)
    for index, plane in enumerate(range(first_plane, min(first_plane + plane_count, 4))):
        selected: Any = True
        if sensor.ndim == 3:
            target, black_level = sensor[area][..., plane], black_levels[plane]
        else:
            colors = raw.raw_colors_visible[area]
            target, black_level = sensor[area], black_levels[colors]
            if first_plane + plane_count > 1:  # meant for the demosaiced image; LibRaw numbers the second green 3
                selected = np.where(colors == 3, 1, colors) == plane
        levels = (target - black_level) / (raw.white_level - black_level)
        if identifier == _GAIN_MAP:
            levels *= _interpolate_gain_map(parameters[32:], index, *positions)
        else:
            coefficients = np.frombuffer(parameters, ">f8", int.from_bytes(parameters[32:36]) + 1, 36)
            levels = np.polyval(coefficients[::-1].astype(np.float32), levels)
        codes = np.clip(np.nan_to_num(levels) * (raw.white_level - black_level) + black_level + 0.5, 0, raw.white_level)
        np.copyto(target, codes, casting="unsafe", where=selected)


def _interpolate_gain_map(data: bytes, plane: int, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the bilinearly interpolated gains at rows `y` and columns `x`, which are fractions of the image size."""
    row_count, column_count, y_spacing, x_spacing, y_origin, x_origin, plane_count = struct.unpack_from(">2I4dI", data)
    gains = np.frombuffer(data, ">f4", row_count * column_count * plane_count, 44)
    gains = gains.reshape(row_count, column_count, plane_count)[..., min(plane, plane_count - 1)].astype(np.float32)
    for axis, coordinates in ((1, (x - x_origin) / (x_spacing or 1)), (0, (y - y_origin) / (y_spacing or 1))):
        coordinates = np.clip(coordinates, 0, gains.shape[axis] - 1)
        lower, upper = (gains.take(rounded(coordinates).astype(int), axis) for rounded in (np.floor, np.ceil))
        gains = lower + np.expand_dims(coordinates % 1, 1 - axis).astype(np.float32) * (upper - lower)
    return gains
