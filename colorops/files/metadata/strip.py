"""`--strip`: removing the location, or all metadata."""

import hashlib
import re
from typing import Any

from lxml import etree

from colorops.files.image import Metadata
from colorops.files.metadata.exif import STANDARD_GROUPS, filter_exif, get_exif_bytes
from colorops.files.metadata.iptc import IPTC_DIGEST_RESOURCE, parse_data_sets, serialize_data_sets
from colorops.files.metadata.xmp import COLOROPS_NAMESPACE, edit_xmp

GEOTIFF_TAGS = frozenset({33550, 33920, 33922, 34264, 34735, 34736, 34737})
# SubjectLocation and similar tags are pixel coordinates, and CiAdrCity is part of the creator's contact address.
_LOCATION_NAME = re.compile(
    r"(?i:gps|latitude|longt?itude|altitude|landmark|country|province|worldregion|hometown|locality|georef|geotag"
    r"|(?<!subject)(?<!focus)(?<!af)(?<!al)location)"
    r"|(?<!CiAdr)City|(?i:(?<![a-z])(city|coverage|coordinates|place|lat|lon|lng)(?![a-z])|^(state|region|address)$)"
)
_LOCATION_NAMESPACE = re.compile(r"wgs84_pos|georss|opengis|/geo/|earthpose", re.I)
_LOCATION_DATA_SETS = {(2, number) for number in (26, 27, 90, 92, 95, 100, 101)}
# Location tags that Exiv2 has no name for: Nikon's LocationInfo, Samsung's place names and Panasonic's Location.
_LOCATION_MAKER_TAGS = {("Nikon3", 0x39), ("Samsung2", 0x30), ("Samsung2", 0x31), ("Panasonic", 0x67)}
_APPLE_MAKER_NOTE = b"Apple iOS"  # not parsed by Exiv2, and known to hold no location


def strip_all(metadata: Metadata) -> Metadata:
    """Return metadata with only the colorops XMP properties, which mark invented color."""
    stripped = Metadata(xmp=metadata.xmp)
    with edit_xmp(stripped) as properties:
        for name in [name for name in properties if not name.startswith(f"{{{COLOROPS_NAMESPACE}}}")]:
            del properties[name]
    return stripped


def strip_location(metadata: Metadata) -> list[str]:
    """Remove coordinates and place names from every block of `metadata`. Return notes on what else was removed."""
    removed = [block.description for block in metadata.opaque_blocks]
    metadata.opaque_blocks = []
    keep_maker_note = _is_maker_note_safe(metadata)
    if not keep_maker_note and get_exif_bytes(metadata, "Exif.Photo.MakerNote"):
        removed.append("maker note")

    def is_kept(datum: Any) -> bool:
        if datum.groupName() not in STANDARD_GROUPS or datum.key() == "Exif.Photo.MakerNote":
            return keep_maker_note and datum.groupName() != "GPSInfo"
        return datum.groupName() != "GPSInfo" and datum.tag() not in GEOTIFF_TAGS

    metadata.exif = filter_exif(metadata.exif, is_kept)
    with edit_xmp(metadata) as properties:
        for name, element in list(properties.items()):
            if _is_location(name):
                del properties[name]
            else:
                _strip_fields(element)
    iptc = serialize_data_sets(each for each in parse_data_sets(metadata.iptc) if each[:2] not in _LOCATION_DATA_SETS)
    if iptc != metadata.iptc and IPTC_DIGEST_RESOURCE in metadata.resources:
        metadata.resources = metadata.resources | {IPTC_DIGEST_RESOURCE: (b"", hashlib.md5(iptc).digest())}
    metadata.iptc = iptc
    metadata.text = {key: text for key, text in metadata.text.items() if not _LOCATION_NAME.search(key)}
    note = f"--strip gps also removed these blocks, which can hold a location: {', '.join(dict.fromkeys(removed))}"
    return [note] if removed else []


def _is_maker_note_safe(metadata: Metadata) -> bool:
    """Return whether the maker note is known to hold no location. One that cannot be parsed might."""
    tags = [tag for tag in metadata.exif or () if tag.groupName() not in (*STANDARD_GROUPS, "MakerNote")]
    if not tags:
        return get_exif_bytes(metadata, "Exif.Photo.MakerNote").startswith(_APPLE_MAKER_NOTE)
    return not any(
        _LOCATION_NAME.search(tag.tagName()) or (tag.groupName(), tag.tag()) in _LOCATION_MAKER_TAGS for tag in tags
    )


def _is_location(qualified_name: str) -> bool:
    namespace, _, name = qualified_name.rpartition("}")
    return bool(_LOCATION_NAME.search(name) or _LOCATION_NAMESPACE.search(namespace))


def _strip_fields(element: etree._Element) -> None:
    """Remove location fields from structures at any depth, such as Photoshop's copies of placed documents."""
    for name in [name for name in element.attrib if _is_location(name)]:
        del element.attrib[name]
    for child in list(element):
        if _is_location(child.tag):
            element.remove(child)
        else:
            _strip_fields(child)
