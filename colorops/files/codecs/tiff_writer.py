"""TIFF encoding.

Exiv2 would copy all pixels to add metadata. So it writes the metadata into a carrier TIFF of one pixel, tifffile
streams the pixels, and each page's directory is then merged with its carrier's.
"""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import cv2
import exiv2
import imagecodecs
import numpy as np
import tifffile
from isal import isal_zlib

from colorops.errors import ColoropsError
from colorops.files.image import Metadata, Samples
from colorops.files.metadata.exif import (
    IPTC_TAG,
    LAYOUT_TAGS,
    RESOURCES_TAG,
    STANDARD_GROUPS,
    XMP_TAG,
    encode_with_fixed_maker_note,
    filter_exif,
    get_exif_bytes,
)
from colorops.files.metadata.ifd import (
    LONG,
    SHORT,
    Directory,
    Entry,
    Layout,
    append_raw_entries,
    append_values,
    read_directory,
    read_raw_entries,
)
from colorops.files.metadata.iptc import serialize_resources

CLASSIC_BYTE_LIMIT = 2**32 - 2**27
_STRIP_BYTES = 2**19
_ORIENTATION_TAG, _BYTE, _UNDEFINED = 274, 1, 7


def write_pages(file: BinaryIO, pages: Iterator[Samples], page_count: int) -> list[str]:
    """Write `pages` into the empty `file`, holding one at a time. Return notes on metadata that is lost."""
    samples: Samples | None = next(pages)
    assert samples
    # Later pages may be larger than the first, so a file of several pages switches to BigTIFF earlier.
    layout = Layout("<", samples.values.nbytes * (2 * page_count - 1) > CLASSIC_BYTE_LIMIT)
    notes: list[str] = []
    directories: list[Directory] = []
    # Offsets in a maker note are valid only while its carrier is at the start of the file.
    has_leading_carrier = not layout.is_big and bool(samples.metadata.exif)
    if has_leading_carrier:
        block = encode_with_fixed_maker_note(samples.metadata)
        file.write(block if block.startswith(b"II") else _build_carrier(samples.metadata))
        file.seek(0)
    with tifffile.TiffWriter(file, bigtiff=layout.is_big, byteorder="<", append=has_leading_carrier) as writer:
        while samples:
            if not layout.is_big and file.tell() + samples.values.nbytes > CLASSIC_BYTE_LIMIT:
                raise ColoropsError("its pages exceed the 4 GB of a TIFF file. Split it, or use --max-size")
            _write_pixels(writer, samples)
            directory = build_block_entries(samples.metadata, layout)
            if directories or not has_leading_carrier:
                directory |= _build_exif_entries(samples.metadata, notes)
            directories.append(directory)
            samples = None  # release this page before the next is decoded
            samples = next(pages, None)
    _merge_directories(file, layout, directories, has_leading_carrier)
    return notes


def _write_pixels(writer: tifffile.TiffWriter, samples: Samples) -> None:
    values, thread_count = samples.values, cv2.getNumThreads()
    rows_per_strip = min(len(values), max(1, _STRIP_BYTES // values[0].nbytes))

    def compress_strip(top: int) -> bytes:
        differences = imagecodecs.delta_encode(np.ascontiguousarray(values[top : top + rows_per_strip]), axis=-2)
        # On 16-bit photographs, ISA-L's Deflate is three times as fast as tifffile's own, at the same size.
        return isal_zlib.compress(differences, 1)

    with ThreadPoolExecutor(thread_count) as executor:
        writer.write(
            executor.map(compress_strip, range(0, len(values), rows_per_strip), buffersize=8 * thread_count),
            shape=values.shape,
            dtype=values.dtype,
            rowsperstrip=rows_per_strip,
            photometric="rgb",
            planarconfig="contig",
            extrasamples=["unassalpha"] * (values.shape[2] - 3),
            compression="zlib",
            predictor=True,
            resolution=samples.metadata.resolution,
            resolutionunit=samples.metadata.unit,
            iccprofile=samples.icc,
            metadata=None,
            software=False,
        )


def _build_carrier(metadata: Metadata) -> bytes:
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.zeros((1, 1), np.uint8), byteorder="<", metadata=None, software=False)
    carrier = exiv2.ImageFactory.open(buffer.getvalue())
    carrier.readMetadata()
    keys = {datum.key() for datum in carrier.exifData()}
    for datum in metadata.exif:
        if datum.key() not in keys:
            carrier.exifData().add(datum)
    carrier.writeMetadata()
    return bytes(carrier.data())


def build_block_entries(metadata: Metadata, layout: Layout) -> Directory:
    """Return the entries for the orientation, the XMP, the IPTC and the Photoshop resources."""
    directory: Directory = {_ORIENTATION_TAG: layout.pack_integers(SHORT, metadata.orientation)}
    for tag, block in ((XMP_TAG, metadata.xmp), (RESOURCES_TAG, serialize_resources(metadata.resources))):
        if block:
            directory[tag] = Entry(_BYTE, len(block), block)
    if iptc := metadata.iptc:  # Photoshop declares LONG values, but padding would invalidate its digest
        directory[IPTC_TAG] = Entry(_UNDEFINED, len(iptc), iptc) if len(iptc) % 4 else Entry(LONG, len(iptc) // 4, iptc)
    return directory


def _build_exif_entries(metadata: Metadata, notes: list[str]) -> Directory:
    """Return the EXIF as entries that can be written at any offset, which excludes the maker note."""
    if get_exif_bytes(metadata, "Exif.Photo.MakerNote"):
        notes.append("its maker note is not in the result: only the first page of a TIFF under 4 GB can hold one")
    exif = filter_exif(metadata.exif, lambda tag: tag.groupName() in STANDARD_GROUPS and tag.tagName() != "MakerNote")
    if not exif:
        return {}
    carrier, layout = io.BytesIO(_build_carrier(Metadata(exif))), Layout()
    return read_directory(carrier, layout, layout.read_offset(carrier, 4), LAYOUT_TAGS)


def _merge_directories(file: BinaryIO, layout: Layout, directories: list[Directory], has_leading_carrier: bool) -> None:
    """Append a new chain of IFDs, each with a page's own entries and those of the matching item of `directories`."""
    chain, link_position = [], layout.offset.size
    while offset := layout.read_offset(file, link_position):
        chain.append(read_raw_entries(file, layout, offset))
        link_position = file.tell()
    if has_leading_carrier:
        chain[:2] = [chain[0] | chain[1]]
    link_position = layout.offset.size
    for entries, directory in zip(chain, directories, strict=True):
        offset = append_raw_entries(file, layout, append_values(file, layout, directory) | entries)
        next_link_position = file.tell() - layout.offset.size
        file.seek(link_position)
        file.write(layout.offset.pack(offset))
        link_position = next_link_position
