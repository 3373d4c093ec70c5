"""Parsing the metadata blocks that a decoder has extracted."""

import mmap
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import exiv2

from colorops.files.image import Samples
from colorops.files.metadata.exif import (
    get_exif_bytes,
    get_exif_number,
    merge_directory,
    merge_exif,
    merge_exif_block,
    parse_with_exiv2,
)
from colorops.files.metadata.iptc import (
    IPTC_RESOURCE,
    XMP_RESOURCE,
    parse_resources,
)
from colorops.files.metadata.xmp import parse_packets, serialize_packet


def load_blocks(
    samples: Samples,
    *,
    exif: Iterable[bytes] = (),
    xmp: Iterable[bytes] = (),
    iptc: bytes = b"",
    resources: bytes = b"",
) -> None:
    """Parse metadata blocks, and those nested in them, into `samples.metadata`. Losses go to `samples.notes`."""
    metadata = samples.metadata
    for block in filter(None, exif):
        if not merge_exif_block(metadata, block):
            samples.notes.append("it has an EXIF block without a valid header, which is not in the result")
    metadata.resources = parse_resources(resources or get_exif_bytes(metadata, "Exif.Image.ImageResources"))
    _, resource_iptc = metadata.resources.pop(IPTC_RESOURCE, (b"", b""))
    _, resource_xmp = metadata.resources.pop(XMP_RESOURCE, (b"", b""))
    metadata.iptc = iptc or get_exif_bytes(metadata, "Exif.Image.IPTCNAA") or resource_iptc
    properties, notes = parse_packets([resource_xmp, get_exif_bytes(metadata, "Exif.Image.XMLPacket"), *xmp])
    metadata.xmp = serialize_packet(properties)
    samples.notes += notes

    if (orientation := get_exif_number(metadata, "Exif.Image.Orientation")) in range(1, 9):
        metadata.orientation = int(orientation or 1)
    x, y = (get_exif_number(metadata, f"Exif.Image.{axis}Resolution") or 0 for axis in "XY")
    # Where the container and EXIF disagree, a placeholder such as 72 dpi yields to the other value.
    if not metadata.has_resolution or metadata.unit == 1 or round(metadata.resolution[0]) in (72, 96) and x > 72:
        metadata.set_resolution(x, y, int(get_exif_number(metadata, "Exif.Image.ResolutionUnit") or 2))


def load_tiff_page(samples: Samples, path: Path, offsets: Iterable[int], *, is_first: bool) -> None:
    """Load the metadata of the IFDs at `offsets`; the earlier one has precedence."""
    with path.open("rb") as file:
        if is_first:
            merge_exif(samples.metadata, parse_with_exiv2(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
        for offset in offsets:
            merge_directory(samples.metadata, file, offset)
    load_blocks(samples)


def load_container(samples: Samples, path: Path) -> None:
    """Load the metadata of a RAW or JPEG 2000 file, whose container only Exiv2 parses."""
    with path.open("rb") as file:
        image = parse_with_exiv2(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        merge_exif(samples.metadata, image)
        if file.read(4) in (b"II*\0", b"MM\0*"):
            merge_directory(samples.metadata, file)
        elif image is None:
            samples.notes.append("its metadata cannot be parsed, and is not in the result")
        elif image.imageType() == exiv2.ImageType.crw:
            samples.notes.append("its CRW tags that have no EXIF equivalent are not in the result")
    if image is None or "Exif.Image.XMLPacket" in samples.metadata.exif:
        load_blocks(samples)
    else:
        load_blocks(samples, xmp=[_get_xmp_packet(image)])
    if image is not None and not samples.icc and image.iccProfileDefined():
        samples.icc = bytes(image.iccProfile().data())


def _get_xmp_packet(image: Any) -> bytes:
    """Exiv2 keeps the original packet for some containers, and only the parsed properties for others."""
    with suppress(exiv2.Exiv2Error):
        if packet := image.xmpPacket():
            return str(packet).encode("utf-8", "surrogateescape")
    if image.xmpData().empty():
        return b""
    carrier = exiv2.ImageFactory.create(exiv2.ImageType.xmp)
    carrier.setXmpData(image.xmpData())
    carrier.writeMetadata()
    return bytes(carrier.data())
