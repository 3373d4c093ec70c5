"""EXIF, through Exiv2, which parses maker notes and relocates their offsets."""

import io
import re
import struct
from collections.abc import Buffer, Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Any, BinaryIO

import exiv2

from colorops.files.image import Metadata
from colorops.files.metadata.ifd import (
    LONG,
    TYPE_SIZES,
    Entry,
    Layout,
    append_raw_entries,
    append_values,
    read_directory,
    serialize_directory,
)

exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)

XMP_TAG, IPTC_TAG, RESOURCES_TAG = 700, 33723, 34377
# IFD0 tags that describe the source file's sample layout, layers or sensor. DNG's camera and lens names are not such.
LAYOUT_TAGS = frozenset({
    *range(254, 267), *range(273, 285), *range(288, 297), 301, *range(317, 348), *range(512, 533), XMP_TAG, 33421,
    33422, IPTC_TAG, RESOURCES_TAG, 34675, 37398, 37399, 37724, *range(50706, 52600),
} - {50708, 50735, 50736, 50827})  # fmt: skip
STANDARD_GROUPS = ("Image", "Photo", "GPSInfo", "Iop")
_POINTER_KEYS = ("Exif.Image.ExifTag", "Exif.Image.GPSTag", "Exif.Photo.InteroperabilityTag")
_SALVAGE_EXCLUDED_TAGS = frozenset({273, 279, 324, 325, 330, 513, 514, 34675, 37724, 50740})
_JPEG_EXIF_HEADER, _MAX_BLOCK_BYTES = b"Exif\0\0", 65527
MAKER_NOTE_KEY, _EXIF_TAG, _MAKER_NOTE_TAG = "Exif.Photo.MakerNote", 0x8769, 0x927C


def parse_with_exiv2(data: Buffer) -> Any:
    """Return an `exiv2.Image` with what was read up to the first error, or None if Exiv2 cannot open `data`."""
    image = None
    with suppress(exiv2.Exiv2Error, RuntimeError, ValueError, OverflowError, IndexError):
        image = exiv2.ImageFactory.open(data)
        image.readMetadata()
    return image


def merge_exif(metadata: Metadata, image: Any) -> None:
    """Add the valid tags of the `exiv2.Image` `image` that `metadata` lacks."""
    if metadata.exif is None:
        metadata.exif = exiv2.ExifData()
    if image is None:
        return
    keys = {datum.key() for datum in metadata.exif} | set(_POINTER_KEYS)
    for datum in image.exifData():
        # An entry of an unknown type makes other readers reject the whole directory.
        is_valid = (datum.typeId() in TYPE_SIZES or datum.typeId() == exiv2.TypeId.comment) and datum.size() > 0
        if is_valid and datum.key() not in keys:
            keys.add(datum.key())
            metadata.exif.add(datum)
    metadata.byte_order = metadata.byte_order or image.byteOrder()


def merge_directory(metadata: Metadata, file: BinaryIO, offset: int | None = None) -> None:
    """Add the tags of the IFD at `offset` (by default the first) that `metadata` lacks, skipping invalid entries."""
    file.seek(0)
    layout = Layout.from_header(file.read(4))
    offset = offset or layout.read_offset(file, layout.offset.size)
    directory = read_directory(file, layout, offset, _SALVAGE_EXCLUDED_TAGS)
    # A maker note's offsets are invalid in the rebuilt block, so Exiv2 must not see the make and parse it there.
    make = directory.pop(271, None)
    for part in (directory, {271: make} if make else {}):
        merge_exif(metadata, parse_with_exiv2(serialize_directory(part, layout.byte_order)) if part else None)


def merge_exif_block(metadata: Metadata, block: bytes) -> bool:
    """Add the tags of an EXIF block, with or without a prefix before its TIFF header. Return False if it has none."""
    if header := re.search(rb"II\*\0|MM\0\*", block[:64]):
        merge_exif(metadata, parse_with_exiv2(tiff := block[header.start() :]))
        merge_directory(metadata, io.BytesIO(tiff))
        # A maker note that contains a preview must be rewritten without it.
        if not any(
            re.search(r"Preview.*(Start|Offset|Format)|\.(Preview|ThumbnailImage)$", tag.key()) for tag in metadata.exif
        ):
            offset = tiff.find(maker_note := get_exif_bytes(metadata, MAKER_NOTE_KEY))
            metadata.maker_note_offset = offset if len(maker_note) > 8 and offset >= 8 else None
    return bool(header)


def get_exif_number(metadata: Metadata, key: str) -> float | None:
    """Return the value of a numeric tag, such as "Exif.Photo.FNumber", or None if it is absent or not positive."""
    with suppress(ValueError, ZeroDivisionError, IndexError):
        value = float(Fraction((get_exif_text(metadata, key) or "").split()[0]))
        return value if value > 0 else None
    return None


def get_exif_text(metadata: Metadata, key: str) -> str | None:
    """Return the text of a tag, such as "Exif.Image.Model", or None if it is absent."""
    if metadata.exif is None or key not in metadata.exif:
        return None
    return str(metadata.exif[key].toString())


def get_exif_bytes(metadata: Metadata, key: str) -> bytes:
    """Return the stored bytes of a tag, which are empty if it is absent."""
    if metadata.exif is None or key not in metadata.exif:
        return b""
    value = metadata.exif[key].value()
    if isinstance(value, exiv2.ULongValue):  # as Photoshop declares IPTC
        return struct.pack(f"{'>' if metadata.byte_order == exiv2.ByteOrder.bigEndian else '<'}{len(value)}I", *value)
    return bytes(value.data()) if isinstance(value, exiv2.DataValue | exiv2.StringValueBase) else b""


def is_dcf_adobe_rgb(metadata: Metadata) -> bool:
    """Return whether the tags mark a DCF "option file", which is how cameras label Adobe RGB without a profile."""
    color_space = get_exif_text(metadata, "Exif.Photo.ColorSpace")
    return color_space == "2" or (
        color_space != "1" and get_exif_text(metadata, "Exif.Iop.InteroperabilityIndex") == "R03"
    )


def filter_exif(exif: Iterable[Any] | None, predicate: Callable[[Any], bool]) -> Any:
    """Return a new `exiv2.ExifData` with the tags for which `predicate` is true."""
    result = exiv2.ExifData()
    for datum in exif or ():
        if predicate(datum):
            result.add(datum)
    return result


def encode_exif_block(metadata: Metadata) -> tuple[bytes, list[str]]:
    """Return the EXIF as a TIFF structure that fits a JPEG segment, and a note on the tags that do not fit."""
    if not metadata.exif:
        return b"", []
    if block := encode_with_fixed_maker_note(metadata):
        return block, []
    block = _encode_with_exiv2(metadata.exif, metadata.byte_order)
    for max_tag_size in (4096, 256, 32):
        block = block or _encode_with_exiv2(_select_standard_tags(metadata.exif, max_tag_size), metadata.byte_order)
    # Exiv2 also omits large tags on its own, with no error.
    written = parse_with_exiv2(block) if block else None
    keys = {datum.key() for datum in written.exifData()} if written else set()
    lost = [tag.tagName() for tag in metadata.exif if tag.groupName() in STANDARD_GROUPS and tag.key() not in keys]
    note = f"its EXIF exceeds 64 kB, so these tags are not in the result: {', '.join(lost)}. Use --format tif"
    return block, [note] if lost else []


def _select_standard_tags(exif: Any, max_tag_size: int) -> Any:
    return filter_exif(
        exif,
        lambda tag: tag.groupName() in STANDARD_GROUPS and tag.key() != MAKER_NOTE_KEY and tag.size() <= max_tag_size,
    )


def _encode_with_exiv2(exif: Any, byte_order: Any) -> bytes:
    """Return no bytes if `exif` is too large for a JPEG segment."""
    carrier = exiv2.ImageFactory.create(exiv2.ImageType.jpeg)
    carrier.setByteOrder(byte_order or exiv2.ByteOrder.littleEndian)
    carrier.setExifData(exif)
    try:
        carrier.writeMetadata()
    except exiv2.Exiv2Error:
        return b""
    jpeg = bytes(carrier.data())
    start = jpeg.find(_JPEG_EXIF_HEADER)
    return (
        jpeg[start + len(_JPEG_EXIF_HEADER) : start - 2 + int.from_bytes(jpeg[start - 2 : start])] if start > 0 else b""
    )


def encode_with_fixed_maker_note(metadata: Metadata) -> bytes:
    """Copy the maker note to its original offset, so that its pointers stay valid even where Exiv2 misreads them.

    Returns no bytes if there is no such note, if it is not self-contained, or if the block would be too large.
    """
    maker_note, offset = get_exif_bytes(metadata, MAKER_NOTE_KEY), metadata.maker_note_offset
    if not maker_note or offset is None:
        return b""
    if sum(tag.size() for tag in metadata.exif if tag.groupName() in STANDARD_GROUPS) > _MAX_BLOCK_BYTES:
        return b""
    block = _encode_with_exiv2(_select_standard_tags(metadata.exif, _MAX_BLOCK_BYTES), metadata.byte_order)
    source, layout = io.BytesIO(block), Layout.from_header(block)
    directory = read_directory(source, layout, layout.read_offset(source, 4))
    if not isinstance(photo_directory := directory.pop(_EXIF_TAG, None), dict):
        return b""
    file = io.BytesIO(block[:4].ljust(offset, b"\0") + maker_note)
    entries = append_values(file, layout, photo_directory)
    entries[_MAKER_NOTE_TAG] = Entry(exiv2.TypeId.undefined, len(maker_note), layout.offset.pack(offset))
    directory[_EXIF_TAG] = layout.pack_integers(LONG, append_raw_entries(file, layout, entries))
    directory_offset = append_raw_entries(file, layout, append_values(file, layout, directory))
    file.seek(4)
    file.write(layout.offset.pack(directory_offset))
    block = file.getvalue()
    # Some notes point to values outside themselves, which only Exiv2's rewrite keeps. Canon's never do, but editors
    # often move them without updating their pointers, and Exiv2 then reads wrong values.
    is_self_contained = "Exif.Canon.ImageType" in metadata.exif or (
        _get_maker_values(parse_with_exiv2(block).exifData()) == _get_maker_values(metadata.exif)
    )
    return block if is_self_contained and len(block) <= _MAX_BLOCK_BYTES else b""


def _get_maker_values(exif: Any) -> dict[str, str]:
    tags = (tag for tag in exif if tag.groupName() not in STANDARD_GROUPS and tag.size())
    return {tag.key(): tag.toString() for tag in tags}
