"""IPTC-IIM data sets, and the Photoshop image resources that contain them in JPEG and PNG."""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

IPTC_RESOURCE, IPTC_DIGEST_RESOURCE, XMP_RESOURCE, RESOLUTION_RESOURCE = 0x404, 0x425, 0x424, 0x3ED
_RESOURCE_SIGNATURE = re.compile(rb"8BIM|PHUT|DCSR|AgHg")

type Resources = dict[int, tuple[bytes, bytes]]


class DataSet(NamedTuple):
    record: int
    number: int
    value: bytes


def parse_data_sets(iptc: bytes) -> Iterator[DataSet]:
    """Yield the complete data sets, and resynchronize after bytes that are none."""
    position = 0
    while 0 <= (position := iptc.find(b"\x1c", position)) <= len(iptc) - 5:
        record, number, length = struct.unpack_from(">BBH", iptc, position + 1)
        start = position + 5
        if length & 0x8000:  # the low bits give the size of an extended length field
            end = start + min(length & 0x7FFF, 8)
            start, length = end, int.from_bytes(iptc[start:end])
        if 1 <= record <= 9 and start + length <= len(iptc):
            yield DataSet(record, number, iptc[start : start + length])
            position = start + length
        else:
            position += 1


def serialize_data_sets(data_sets: Iterable[DataSet]) -> bytes:
    parts = []
    for record, number, value in data_sets:
        length = len(value).to_bytes(2) if len(value) < 0x8000 else b"\x80\x04" + len(value).to_bytes(4)
        parts += [bytes([0x1C, record, number]), length, value]
    return b"".join(parts)


def parse_resources(block: bytes) -> Resources:
    """Return the name and data of each Photoshop image resource, by identifier."""
    resources: Resources = {}
    position = 0
    while (signature := _RESOURCE_SIGNATURE.search(block, position)) and signature.end() + 8 <= len(block):
        identifier, name_length = struct.unpack_from(">HB", block, signature.end())
        name_start = signature.end() + 3
        start = name_start + (name_length | 1) + 4
        position = start + int.from_bytes(block[start - 4 : start])
        if signature[0] == b"8BIM":
            name, data = resources.get(identifier, (block[name_start : name_start + name_length], b""))
            resources[identifier] = name, (data if identifier == IPTC_RESOURCE else b"") + block[start:position]
        if position > len(block):  # a wrong length must not hide the following resources
            position = start
            if identifier != IPTC_RESOURCE:
                resources.pop(identifier, None)
    return resources


def serialize_resources(resources: Resources, iptc: bytes = b"") -> bytes:
    """Return the resources as one block, with `iptc` among them if it is not empty."""
    parts = []
    for identifier, (name, data) in (({IPTC_RESOURCE: (b"", iptc)} if iptc else {}) | resources).items():
        parts += [b"8BIM", struct.pack(">HB", identifier, len(name)), name.ljust(len(name) | 1, b"\0")]
        parts += [len(data).to_bytes(4), data, bytes(len(data) % 2)]
    return b"".join(parts)
