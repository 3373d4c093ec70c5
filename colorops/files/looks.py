"""Reading and writing looks."""

import base64
import math
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from colorops.atomic import write_atomically
from colorops.color.cube import format_cube, parse_cube
from colorops.color.image_lut import HALD_LEVEL, compute_node_count, decode_image_lut, encode_hald
from colorops.color.look import FINE_SIZE, Look
from colorops.color.lustre import parse_3dl
from colorops.color.space import SRGB, decode_recorded_space
from colorops.errors import ColoropsError, UsageError, add_error_context
from colorops.files.codecs import get_codec
from colorops.files.formats import PNG, detect_format, sniff_format
from colorops.files.image import Metadata, Samples
from colorops.validation import validate_integer, validate_type

CUBE_BYTE_LIMIT = 600 * 2**20
"""Enough for the largest table that the format allows."""
MAX_SAVED_SIZE = 144
_PROFILE_KEYS = ("colorops input-profile", "colorops output-profile")
_UNSUPPORTED_FORMATS = {
    suffix: description
    for description, suffixes in {
        "a Cinespace LUT": ".csp",
        "an OpenColorIO LUT": ".spi1d .spi3d",
        "a SpeedGrade look": ".look",
        "a Common LUT Format file": ".clf .ctf",
        "an ASC CDL": ".cdl .cc .ccc",
        "a Pandora LUT": ".mga .m3d",
        "a Panasonic LUT": ".vlt",
        "an ICC profile": ".icc .icm",
        "a Lightroom preset": ".xmp .lrtemplate",
        "a DNG camera profile": ".dcp",
    }.items()
    for suffix in suffixes.split()
}


def read_look(path: str | PathLike[str]) -> Look:
    """Read a look that colorops or another program wrote.

    Parameters
    ----------
    path : str or path-like
        A .cube or .3dl file, or an image of a Hald CLUT or of a tiled LUT.

    Returns
    -------
    Look
        Its `source` and `target` are the recorded color spaces, or sRGB if the file records none.

    Raises
    ------
    ColoropsError
        If the file is missing or is no valid look. The message names the file, and the line of a text format.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_look(f"{directory}/half.png", Look.sample(lambda rgb: rgb / 2))
    ...     read_look(f"{directory}/half.png").table.shape
    (64, 64, 64, 3)
    """
    path = Path(path)
    with add_error_context(path):
        if sniff_format(path):
            return _read_image_lut(path)
        if description := _UNSUPPORTED_FORMATS.get(path.suffix.lower()):
            raise ColoropsError(f"it is {description}, which is not supported. Export the look as .cube")
        if path.stat().st_size > CUBE_BYTE_LIMIT:
            raise ColoropsError(f"it is over the limit of {CUBE_BYTE_LIMIT >> 20} MB for a look. Export a smaller one")
        # Only titles and comments can hold anything but ASCII, so their encoding does not matter.
        text = path.read_text("utf-8-sig", errors="replace")
        if "\0" in text[:100]:
            raise ColoropsError("line 1: it is UTF-16 or binary. Give a .cube saved as UTF-8, or a Hald CLUT")
        return parse_3dl(text) if path.suffix.lower() == ".3dl" else parse_cube(text)


def write_look(path: str | PathLike[str], look: Look, size: int | None = None) -> None:
    """Write a look atomically, with its color spaces. An existing file is replaced.

    Parameters
    ----------
    path : str or path-like
        A name that ends in .cube (65 nodes along each axis) or .png (a 16-bit Hald CLUT of 64 nodes).
    look : Look
        The look. Its output is clipped to the range 0 to 1.
    size : int, optional
        Another number of nodes, from 2 to 144. That of a Hald CLUT is a square.

    Raises
    ------
    ColoropsError
        If an argument is invalid, or the file cannot be written.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_look(path := pathlib.Path(directory, "negative.cube"), Look.sample(lambda rgb: 1 - rgb))
    ...     path.read_text().splitlines()[3:5]
    ['LUT_3D_SIZE 65', '1.000000 1.000000 1.000000']
    """
    path = Path(path)
    check_look_name(path)
    validate_type("look", look, Look)
    size = None if size is None else validate_integer("size", size, 2, MAX_SAVED_SIZE)
    with add_error_context(path), write_atomically(path) as file:
        encode_look(file, look, path.suffix, size)


def check_look_name(path: Path) -> None:
    """Raise `UsageError` unless the suffix of `path` is one that `encode_look` supports."""
    if path.suffix.lower() not in (".cube", ".png"):
        raise UsageError(f"{path}: a look is saved as .cube or as a Hald .png. Give it one of these suffixes")


def encode_look(file: BinaryIO, look: Look, suffix: str, size: int | None = None) -> None:
    if suffix.lower() == ".cube":
        # Other readers clip nodes to the range 0 to 1, not results; on a fine lattice the two hardly differ.
        file.write(format_cube(look.baked(size or FINE_SIZE)).encode())
        return
    level = math.isqrt(size) if size else HALD_LEVEL
    if size not in (None, level**2):
        raise ColoropsError(f"a Hald CLUT's size is a square, such as 16, 25 or 64, got {size}. Save the look as .cube")
    spaces = (look.source, look.target)
    text = {key: base64.b64encode(space.icc).decode() for key, space in zip(_PROFILE_KEYS, spaces, strict=True)}
    # The embedded profile is always sRGB, so that no reader converts the table's values.
    get_codec(PNG).encode(file, Samples(encode_hald(look, level), "rgb", SRGB.icc, Metadata(text=text)), PNG, 100)


def _read_image_lut(path: Path) -> Look:
    codec = get_codec(detect_format(path))
    compute_node_count(*codec.read_size(path))
    samples = codec.decode(path)
    pixels, text = samples.values[..., :3] if samples.model == "rgb" else samples.values[..., 0], samples.metadata.text
    source, target = (decode_recorded_space(text[key]) if key in text else SRGB for key in _PROFILE_KEYS)
    return replace(decode_image_lut(pixels, is_hald=_PROFILE_KEYS[0] in text), source=source, target=target)
