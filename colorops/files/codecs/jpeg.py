"""JPEG pixels, through libvips."""

import re
from pathlib import Path
from typing import BinaryIO

import pyvips

from colorops.files.codecs.jpeg_segments import END_OF_IMAGE, build_segments, has_all_scans, load_segments
from colorops.files.codecs.vips import load_samples, read_header_size, translate_errors, wrap_samples
from colorops.files.formats import JPEG, Format
from colorops.files.image import Samples, check_size

# libjpeg reports these harmless deviations, which some cameras write in every file, at the same level as data loss.
_HARMLESS_WARNINGS = re.compile(r"extraneous bytes before marker|Invalid SOS parameters|unknown JFIF|Unknown Adobe")


def read_size(path: Path) -> tuple[int, int]:
    return read_header_size(path, JPEG)


def decode(path: Path, max_size: int | None = None) -> Samples:
    check_size(*read_size(path))
    return decode_bytes(path.read_bytes(), max_size)


def decode_bytes(data: bytes, max_size: int | None = None) -> Samples:
    """Decode a JPEG in memory. With `max_size`, the decoder may downscale, but not below that size."""
    with translate_errors(JPEG):
        header = pyvips.Image.jpegload_buffer(data, access="sequential")
        check_size(header.width, header.height)
        shrink = next((factor for factor in (8, 4, 2) if max_size and _can_shrink(header, factor, max_size)), 1)
        samples = _decode_pixels(data, shrink)
    samples.subsampled = samples.model == "gray" or header.get("jpeg-chroma-subsample") != "4:4:4"
    load_segments(samples, data)
    return samples


def _can_shrink(header: pyvips.Image, factor: int, max_size: int) -> bool:
    # Shrinking drops the last, partial block. From 64 pixels on, that shifts the image by a negligible amount.
    return max(header.width, header.height) >= factor * max_size and min(header.width, header.height) >= 64 * factor


def _decode_pixels(data: bytes, shrink: int) -> Samples:
    def load(jpeg: bytes, fail_on: str) -> Samples:
        return load_samples(pyvips.Image.jpegload_buffer(jpeg, access="sequential", shrink=shrink, fail_on=fail_on))

    try:
        return load(data, "warning")
    except pyvips.Error as error:
        if "premature end of jpeg" in error.detail.lower() and has_all_scans(data):
            # If only the end marker is missing, this succeeds. If the last scan is truncated, libjpeg warns again.
            return load(data + END_OF_IMAGE, "warning")
        if not _HARMLESS_WARNINGS.search(error.detail):
            raise
        samples = load(data, "truncated")
        if "before marker 0xd9" in error.detail:
            samples.notes.append("it has extra bytes after its image data, which can indicate damage. Check the result")
        return samples


def encode(file: BinaryIO, samples: Samples, format: Format, quality: int) -> list[str]:
    subsample_mode = "on" if samples.subsampled else "off"
    encoded = memoryview(wrap_samples(samples).jpegsave_buffer(Q=quality, subsample_mode=subsample_mode, keep="icc"))
    segments, notes = build_segments(samples.metadata)
    has_jfif = encoded[2:4] == b"\xff\xe0"
    file.writelines([encoded[:2], segments, encoded[4 + int.from_bytes(encoded[4:6]) if has_jfif else 2 :]])
    return notes
