"""WebP, through libvips."""

import struct
from pathlib import Path
from typing import BinaryIO

import pyvips

from colorops.files.codecs.vips import load_samples, read_header_size, translate_errors, wrap_samples
from colorops.files.formats import WEBP, Format
from colorops.files.image import Samples
from colorops.files.metadata.exif import encode_exif_block
from colorops.files.metadata.load import load_blocks

_FLAGS_OFFSET, _EXIF_FLAG, _XMP_FLAG = 20, 8, 4


def read_size(path: Path) -> tuple[int, int]:
    return read_header_size(path, WEBP)


def decode(path: Path, max_size: int | None = None) -> Samples:
    with translate_errors(WEBP):
        image = pyvips.Image.webpload_buffer(path.read_bytes(), access="sequential", fail_on="error")
        samples = load_samples(image)
    exif, xmp = ([image.get(name)] if image.get_typeof(name) else [] for name in ("exif-data", "xmp-data"))
    load_blocks(samples, exif=exif, xmp=xmp)
    return samples


def encode(file: BinaryIO, samples: Samples, format: Format, quality: int) -> list[str]:
    """Append the metadata chunks directly: libvips would rewrite the EXIF and lose tags."""
    # Because of the profile, the file starts with a VP8X chunk, whose flags list the other chunks.
    encoded = bytearray(wrap_samples(samples).webpsave_buffer(Q=quality, effort=2, smart_subsample=True, keep="icc"))
    exif, notes = encode_exif_block(samples.metadata)
    for kind, flag, payload in ((b"EXIF", _EXIF_FLAG, exif), (b"XMP ", _XMP_FLAG, samples.metadata.xmp)):
        if payload:
            encoded[_FLAGS_OFFSET] |= flag
            encoded += struct.pack("<4sI", kind, len(payload)) + payload + bytes(len(payload) % 2)
    struct.pack_into("<I", encoded, 4, len(encoded) - 8)
    file.write(encoded)
    return notes
