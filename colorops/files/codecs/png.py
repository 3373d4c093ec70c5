"""PNG: pixels through libvips, and the metadata and color chunks that it ignores."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyvips

from colorops.color.cicp import PRIMARIES, build_cicp_profile
from colorops.color.space import D65, build_rgb_profile
from colorops.files.codecs.vips import load_samples, read_header_size, translate_errors, wrap_samples
from colorops.files.formats import PNG, Format
from colorops.files.image import OpaqueBlock, Samples, check_size, describe_skipped_frames
from colorops.files.metadata.exif import encode_exif_block
from colorops.files.metadata.iptc import serialize_resources
from colorops.files.metadata.load import load_blocks
from colorops.files.metadata.xmp import decode_text
from colorops.pixels import to_dtype, to_float

_SIGNATURE_SIZE, _HEADER_END = 8, 33
_MAX_TEXT_BYTES = 1 << 26
_XMP_KEY, _RAW_PROFILE_PREFIX = "XML:com.adobe.xmp", "Raw profile type "
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_PARSED_CHUNKS = (b"pHYs", b"eXIf", b"gAMA", b"cHRM", b"sRGB", b"cICP", b"acTL", b"caBX")


def read_size(path: Path) -> tuple[int, int]:
    return read_header_size(path, PNG)


def decode(path: Path, max_size: int | None = None) -> Samples:
    check_size(*read_size(path))
    data = path.read_bytes()
    with translate_errors(PNG):
        samples = load_samples(pyvips.Image.pngload_buffer(data, access="sequential", fail_on="error"))
    metadata, chunks = samples.metadata, {}
    texts: dict[str, bytes] = {}
    for kind, payload in _iterate_chunks(data):
        if kind in _TEXT_CHUNKS:
            key, _, body = payload.partition(b"\0")
            name = key.decode("latin-1")
            try:
                texts[name] = (texts[name] + b"\n" if name in texts else b"") + _decode_text_chunk(kind, body)
            except zlib.error, IndexError:
                samples.notes.append(f"its PNG text {name[:80]!r} cannot be decompressed, and is not in the result")
        elif kind in _PARSED_CHUNKS:
            chunks[kind] = payload
        elif kind == b"tIME" or kind[3:].islower():  # a lower-case last letter marks a chunk as safe to copy
            metadata.opaque_blocks.append(OpaqueBlock(PNG, kind, payload, f"PNG chunk {kind.decode('latin-1')}"))
    if len(density := chunks.get(b"pHYs", b"")) == 9 and density[8] == 1:
        x, y = (round(per_meter * 0.0254, 1) for per_meter in struct.unpack_from(">II", density))
        metadata.set_resolution(x, y)
    if b"acTL" in chunks:
        samples.notes = describe_skipped_frames(int.from_bytes(chunks[b"acTL"][:4])) or samples.notes
    if b"caBX" in chunks:
        samples.notes.append("its Content Credentials (C2PA) sign the original pixels, and are not in the result")
    _load_text(samples, texts, chunks.get(b"eXIf", b""))
    _load_color_chunks(samples, chunks)
    return samples


def _iterate_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the type and payload of each ancillary chunk, except animation frames."""
    position, kind = _SIGNATURE_SIZE, b""
    while position + 12 <= len(data) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind[:1].islower() and kind != b"fdAT":
            yield kind, data[position + 8 : position + 8 + length]
        position += length + 12


def _decode_text_chunk(kind: bytes, body: bytes) -> bytes:
    if kind == b"tEXt":
        return body
    text = body[1:] if kind == b"zTXt" else body[2:].split(b"\0", 2)[2]
    return zlib.decompressobj().decompress(text, _MAX_TEXT_BYTES) if kind == b"zTXt" or body[0] else text


def _load_text(samples: Samples, texts: dict[str, bytes], exif: bytes) -> None:
    """ImageMagick and Exiv2 store binary blocks in text chunks, as a name, a length and hexadecimal digits."""
    xmp, blocks = texts.pop(_XMP_KEY, b""), {}
    for key in [key for key in texts if key.startswith(_RAW_PROFILE_PREFIX)]:
        with suppress(ValueError):
            digits = re.sub(rb"^\s*\S*\n\s*\d+\s", b"", texts.pop(key), count=1)
            blocks[key.removeprefix(_RAW_PROFILE_PREFIX).lower()] = bytes.fromhex(digits.decode())
    app1, iptc = blocks.get("app1", b""), blocks.get("iptc", b"")
    is_bare_iptc, is_app1_xmp = iptc.startswith(b"\x1c"), app1.startswith(b"http")
    load_blocks(
        samples,
        exif=[exif, blocks.get("exif", b""), b"" if is_app1_xmp else app1],
        xmp=[blocks.get("xmp", b""), app1 if is_app1_xmp else b"", xmp],
        iptc=iptc if is_bare_iptc else b"",
        resources=blocks.get("8bim") or (b"" if is_bare_iptc else iptc),
    )
    samples.metadata.text = {key: decode_text(text) for key, text in texts.items()}


def _load_color_chunks(samples: Samples, chunks: dict[bytes, bytes]) -> None:
    """Set the profile by the precedence of the PNG specification: cICP, iCCP, sRGB, then gAMA with cHRM."""
    if len(cicp := chunks.get(b"cICP", b"")) == 4:
        samples.icc = build_cicp_profile(cicp[0], cicp[1])
        if not cicp[3]:  # narrow range
            colors = samples.values[..., : 3 if samples.model == "rgb" else 1]
            colors[:] = to_dtype((to_float(colors) * 255 - 16) / 219, colors.dtype)
    elif not samples.icc and b"sRGB" not in chunks:
        gamma = 1e5 / (int.from_bytes(chunks.get(b"gAMA", b"")) or 45455)
        chromaticities = srgb = np.array([*D65, *PRIMARIES[1]])
        if len(chunks.get(b"cHRM", b"")) == 32 and all(np.frombuffer(chunks[b"cHRM"], ">u4")[1::2]):
            chromaticities = np.frombuffer(chunks[b"cHRM"], ">u4") / 1e5
        # Programs write a gamma of 2.2 to mean sRGB.
        if abs(gamma - 2.2) >= 0.05 or not np.allclose(chromaticities, srgb, atol=0.005):
            samples.icc = build_rgb_profile(chromaticities[:2].tolist(), chromaticities[2:].tolist(), gamma=gamma)


def encode(file: BinaryIO, samples: Samples, format: Format, quality: int) -> list[str]:
    metadata = samples.metadata
    encoded = memoryview(wrap_samples(samples).pngsave_buffer(compression=2, filter="up", keep="icc"))
    exif, notes = encode_exif_block(metadata)
    chunks = [(b"eXIf", exif)] * bool(exif) + [(block.kind, block.data) for block in metadata.opaque_blocks]
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP_KEY.encode() + bytes(5) + metadata.xmp))
    if resources := serialize_resources(metadata.resources, metadata.iptc):
        profile = f"\niptc\n{len(resources):8}\n{resources.hex('\n', -36)}\n".encode()
        chunks.append((b"zTXt", f"{_RAW_PROFILE_PREFIX}iptc".encode() + bytes(2) + zlib.compress(profile)))
    for key, text in metadata.text.items():
        kind, separator = (b"tEXt", bytes(1)) if text.isascii() else (b"iTXt", bytes(5))
        chunks.append((kind, key.encode("latin-1") + separator + text.encode()))
    file.write(encoded[:_HEADER_END])
    for kind, payload in chunks:
        file.write(len(payload).to_bytes(4) + kind + payload + zlib.crc32(kind + payload).to_bytes(4))
    file.write(encoded[_HEADER_END:])
    return notes
