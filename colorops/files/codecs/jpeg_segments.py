"""The marker segments of a JPEG file, which hold its metadata."""

import hashlib
import re
import struct
from collections import defaultdict
from collections.abc import Iterator

from lxml import etree

from colorops.files.formats import JPEG
from colorops.files.image import Metadata, OpaqueBlock, Samples
from colorops.files.metadata.exif import encode_exif_block
from colorops.files.metadata.iptc import serialize_resources
from colorops.files.metadata.load import load_blocks
from colorops.files.metadata.xmp import build_property, parse_packets, serialize_packet

END_OF_IMAGE = b"\xff\xd9"
_APP0, _APP1, _APP11, _APP13, _APP15, _COMMENT, _START_OF_SCAN = 0xE0, 0xE1, 0xEB, 0xED, 0xEF, 0xFE, 0xDA
_START_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_MAX_PAYLOAD = 65533
_EXIF, _PHOTOSHOP = b"Exif\0\0", b"Photoshop 3.0\0"
_XMP, _EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
# Segments that describe the source's encoding, or index previews and gain maps that are not copied.
_ENCODING_SEGMENTS = (
    b"JFIF",
    b"JFXX",
    b"ICC_PROFILE",
    b"Adobe",
    b"MPF\0",
    b"FPXR",
    b"urn:iso:std:iso:ts:21496",
    b"AROT",
)


def iterate_segments(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Yield the marker, payload and end offset of each segment of the primary image, including the end marker."""
    position = 2
    while match := _MARKER.search(data, position):
        if match[0] == END_OF_IMAGE:
            yield END_OF_IMAGE[1], b"", match.end()
            return
        position = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        yield match[0][1], data[match.end() + 2 : position], position


def has_all_scans(data: bytes) -> bool:
    """Return whether the scan headers cover every coefficient of every component at full precision."""
    missing: set[tuple[int, int]] = set()
    for marker, payload, _ in iterate_segments(data):
        if marker in _START_OF_FRAME:
            missing = {(component, index) for component in payload[6::3] for index in range(64)}
        elif marker == _START_OF_SCAN and len(payload) > 5 and payload[-1] & 15 == 0:
            indices = range(payload[-3], payload[-2] + 1)
            missing -= {(component, index) for component in payload[1:-3:2] for index in indices}
    return not missing


def load_segments(samples: Samples, data: bytes) -> None:
    """Load the metadata of the JPEG file `data` into `samples`."""
    metadata, resources, end = samples.metadata, [], len(data)
    exif: list[bytes] = []
    xmp: list[bytes] = []
    extensions: dict[bytes, dict[bytes, bytes]] = defaultdict(dict)  # by digest and big-endian offset
    for marker, payload, position in iterate_segments(data):
        if marker == END_OF_IMAGE[1]:
            end = position
        elif marker == _COMMENT:
            metadata.comments.append(payload)
        elif marker == _APP0 and payload.startswith(b"JFIF\0") and len(payload) >= 12:
            unit, x, y = struct.unpack_from(">BHH", payload, 7)
            if unit in (1, 2):
                metadata.set_resolution(x, y, unit + 1)
        elif marker == _APP1 and payload[:5].lower() == b"exif\0":
            if exif and payload[6:8] not in (b"II", b"MM"):  # a block that continues over several segments
                exif[-1] += payload[6:]
            else:
                exif.append(payload)
        elif marker == _APP1 and payload.startswith(_EXTENDED_XMP):
            body = payload.removeprefix(_EXTENDED_XMP)
            extensions[body[:32]][body[36:40]] = body[40:]
        elif marker == _APP1 and payload.startswith((b"http", b"XMP\0", b"<")):
            xmp.append(payload.removeprefix(_XMP))
        elif marker == _APP13 and payload.startswith((_PHOTOSHOP, b"Adobe_Photoshop")):
            resources.append(payload.removeprefix(_PHOTOSHOP))
        elif marker == _APP11 and payload.startswith(b"JP"):
            note = "its Content Credentials (C2PA) sign the original pixels, and are not in the result"
            samples.notes += [note] * (note not in samples.notes)
        elif _APP0 <= marker <= _APP15 and not payload.startswith(_ENCODING_SEGMENTS) and any(payload):
            name = re.match(rb"[\w -]{0,16}", payload)
            description = f"JPEG segment APP{marker - _APP0} {name[0].decode() if name else ''}".strip()
            metadata.opaque_blocks.append(OpaqueBlock(JPEG, bytes([marker]), payload, description))
    xmp += [b"".join(parts[offset] for offset in sorted(parts)) for parts in extensions.values()]
    load_blocks(samples, exif=exif, xmp=xmp, resources=b"".join(resources))
    samples.notes += _describe_trailer(data[end:], b"".join(xmp))


def _describe_trailer(trailer: bytes, xmp: bytes) -> list[str]:
    """Return a note that names what follows the primary image, and any image that is embedded in the XMP."""
    has_video = re.search(rb"ftyp(mp4|iso|qt|avc)", trailer) or trailer and re.search(rb"MotionPhoto|MicroVideo", xmp)
    contents = ["motion photo video"] * bool(has_video)
    if b"\xff\xd8\xff" in trailer[:4096] or re.search(rb"G(Image|Depth):Data", xmp):
        has_gain_map = re.search(rb"hdr-gain-map|HDRGainMap|iso:ts:21496", xmp + trailer[:65536])
        contents.append("HDR gain map" if has_gain_map else "secondary image (a preview, gain map or depth map)")
    if not contents and len(trailer.strip(b"\0\xff\r\n ")) > 16:
        contents.append(f"trailer of {len(trailer):,} bytes")
    return [f"its embedded {content} is not in the result. Keep the original file for it" for content in contents]


def build_segments(metadata: Metadata) -> tuple[bytes, list[str]]:
    """Return the segments that follow the start marker, and notes on what does not fit."""
    has_density = metadata.has_resolution and metadata.unit != 1
    density = [min(max(round(each), 1), 65535) if has_density else 1 for each in metadata.resolution]
    segments = [(_APP0, b"JFIF\0\1\1" + struct.pack(">BHHH", (metadata.unit - 1) * has_density, *density, 0))]
    exif, notes = encode_exif_block(metadata)
    segments += [(_APP1, _EXIF + exif)] * bool(exif)
    segments += [(_APP1, payload) for payload in _split_xmp(metadata.xmp)]
    resources, step = serialize_resources(metadata.resources, metadata.iptc), _MAX_PAYLOAD - len(_PHOTOSHOP)
    segments += [(_APP13, _PHOTOSHOP + resources[start : start + step]) for start in range(0, len(resources), step)]
    segments += [(block.kind[0], block.data) for block in metadata.opaque_blocks]
    for comment in metadata.comments:
        segments += [
            (_COMMENT, comment[start : start + _MAX_PAYLOAD]) for start in range(0, len(comment), _MAX_PAYLOAD)
        ]
    return b"".join(struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data for marker, data in segments), notes


def _split_xmp(packet: bytes) -> list[bytes]:
    """Return APP1 payloads. What exceeds one segment becomes Extended XMP, the largest properties first."""
    if len(_XMP + packet) <= _MAX_PAYLOAD:
        return [_XMP + packet] if packet else []
    properties, _ = parse_packets([packet])
    sizes = {name: len(etree.tostring(element, encoding="utf-8")) for name, element in properties.items()}
    standard, remaining_bytes = {}, _MAX_PAYLOAD - 1024
    for name in sorted(sizes, key=sizes.__getitem__):
        remaining_bytes -= sizes[name]
        if remaining_bytes >= 0:
            standard[name] = properties.pop(name)
    extension = re.sub(rb"<\?xpacket.*?\?>", b"", serialize_packet(properties))
    digest = hashlib.md5(extension).hexdigest().upper()
    link = build_property("Xmp.xmpNote.HasExtendedXMP", digest)
    header = _EXTENDED_XMP + digest.encode() + len(extension).to_bytes(4)
    step = _MAX_PAYLOAD - len(header) - 4
    parts = [header + start.to_bytes(4) + extension[start : start + step] for start in range(0, len(extension), step)]
    return [_XMP + serialize_packet(standard | {link.tag: link}), *parts]
