"""BMP, GIF, PNM and JPEG 2000, through imageio. These formats are read, but not written."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import imageio.v3 as iio
import numpy as np
import PIL.Image

from colorops.files.formats import BMP, GIF, J2K, JP2, PNM, Format, detect_format
from colorops.files.image import Samples, build_decode_error, check_size, describe_skipped_frames
from colorops.files.metadata.load import load_blocks, load_container

_CODESTREAM_SIGNATURE = b"\xff\x4f\xff\x51"
_CODESTREAM_PRECISION_OFFSET = 42
_PPM_HEADER = re.compile(rb"P([36])" + rb"(?:\s|#[^\r\n]*+)++(\d+)" * 3 + rb"\s")
_BMP_FILE_HEADER_SIZE, _BMP_V5_HEADER_SIZE = 14, 124


@contextmanager
def _open_image(path: Path, format: Format) -> Iterator[Any]:
    # `check_size` applies our pixel limit; Pillow's is lower than that of a large scan.
    pillow_limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
    try:
        with path.open("rb") as file:
            try:
                with iio.imopen(file, "r", plugin="pillow") as reader:
                    yield reader
            except (OSError, SyntaxError, ValueError, IndexError, EOFError, RuntimeError, struct.error) as error:
                raise build_decode_error(format, error.__cause__ or error) from error
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = pillow_limit


def read_size(path: Path) -> tuple[int, int]:
    with _open_image(path, detect_format(path)) as reader:
        height, width = reader.properties(index=0).shape[:2]
        return width, height


def decode(path: Path, max_size: int | None = None) -> Samples:
    format = detect_format(path)
    check_size(*read_size(path))
    data = path.read_bytes()
    with _open_image(path, format) as reader:
        info = reader.metadata(index=0)
        values = _decode_deep_ppm(data) if format is PNM else None
        if format in (JP2, J2K) and not info["mode"].startswith("P"):
            values = _decode_deep_jpeg2000(data)
        values = np.atleast_3d(_decode_with_pillow(reader, info) if values is None else values)
        notes = describe_skipped_frames(reader.properties(index=...).n_images if format is GIF else 1)
    model = "cmyk" if info["mode"] == "CMYK" else "gray" if values.shape[2] < 3 else "rgb"
    samples = Samples(values, model, _get_bmp_profile(data) if format is BMP else None, notes=notes)
    x, y = info.get("dpi", (0, 0))
    samples.metadata.set_resolution(round(float(x), 1), round(float(y), 1))
    if format is GIF:
        samples.metadata.comments = [info["comment"]] if info.get("comment") else []
        load_blocks(samples, xmp=re.findall(rb"XMP DataXMP(.*?)\x01\xff\xfe", data, re.DOTALL)[:1])
    elif format is PNM and (header := re.match(rb"P\d(?:[\s\d]{1,40}#[^\r\n]*+)++", data)):
        samples.metadata.comments = [line.strip() for line in re.findall(rb"#([^\r\n]*)", header[0])]
    elif format is JP2:
        load_container(samples, path)
    return samples


def _decode_with_pillow(reader: Any, info: dict[str, Any]) -> np.ndarray:
    """Decode anything but color of more than 8 bits, which Pillow would reduce to 8."""
    mode = info["mode"]
    if mode in ("I", "CMYK"):
        return reader.read(index=0).astype(np.uint16 if mode == "I" else np.uint8, copy=False)
    has_alpha = mode.endswith("A") or "transparency" in info
    return reader.read(index=0, mode=("L" if mode in ("1", "L", "LA") else "RGB") + "A" * has_alpha)


def _decode_deep_ppm(data: bytes) -> np.ndarray | None:
    header = _PPM_HEADER.match(data)
    if not header or int(header[4]) < 256:
        return None
    variant, width, height, max_value = map(int, header.groups())
    if variant == 6:
        values = np.frombuffer(data, ">u2", 3 * width * height, header.end())
    else:
        values = np.fromstring(data[header.end() :], np.uint16, sep=" ")
    return _scale_to_16_bits(values.reshape(height, width, 3), max_value)


def _decode_deep_jpeg2000(data: bytes) -> np.ndarray | None:
    # Given the whole file, the decoder would apply the profile and clip to sRGB.
    codestream = data[data.index(_CODESTREAM_SIGNATURE) :]
    bit_depth = codestream[_CODESTREAM_PRECISION_OFFSET] + 1
    if bit_depth == 8 or bit_depth > 16:
        return None
    return _scale_to_16_bits(imagecodecs.jpeg2k_decode(codestream), 2**bit_depth - 1)


def _scale_to_16_bits(values: np.ndarray, max_value: int) -> np.ndarray:
    return np.rint(np.minimum(np.arange(65536) / max_value, 1) * 65535).astype(np.uint16)[values]


def _get_bmp_profile(data: bytes) -> bytes | None:
    """Return the ICC profile that a version 5 header embeds."""
    header = data[_BMP_FILE_HEADER_SIZE:][:_BMP_V5_HEADER_SIZE]
    if int.from_bytes(header[:4], "little") != _BMP_V5_HEADER_SIZE or header[56:60] != b"DEBM":
        return None
    offset, size = struct.unpack_from("<II", header, 112)
    return data[_BMP_FILE_HEADER_SIZE + offset :][:size]
