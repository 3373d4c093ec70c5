"""TIFF image file directories (IFDs), for what Exiv2 cannot do: BigTIFF, later pages, and partly invalid blocks."""

import io
import os
import struct
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4}
"""Bytes per value of each field type of classic TIFF."""
SHORT, LONG, _IFD, _LONG8 = 3, 4, 13, 16
_SUBDIRECTORY_TAGS = (0x8769, 0x8825, 0xA005)  # Exif, GPS, Interoperability
_MAX_ENTRY_COUNT = 4096
_MAX_DIRECTORY_BYTES = 1 << 27


class Entry(NamedTuple):
    type: int
    value_count: int
    data: bytes


type Directory = dict[int, Entry | Directory]


@dataclass(frozen=True)
class Layout:
    """The byte order and offset size of one TIFF structure."""

    byte_order: str = "<"
    is_big: bool = False

    @classmethod
    def from_header(cls, header: bytes) -> Layout:
        return cls("<" if header[:2] == b"II" else ">", b"+" in header[2:4])

    @property
    def offset(self) -> struct.Struct:
        """The encoding of an offset. Its size is also the position of the first offset in the header."""
        return struct.Struct(self.byte_order + ("Q" if self.is_big else "I"))

    @property
    def entry_count(self) -> struct.Struct:
        return struct.Struct(self.byte_order + ("Q" if self.is_big else "H"))

    @property
    def entry(self) -> struct.Struct:
        return struct.Struct(self.byte_order + ("HHQ8s" if self.is_big else "HHI4s"))

    def read_offset(self, file: BinaryIO, position: int) -> int:
        file.seek(position)
        return int(self.offset.unpack(file.read(self.offset.size).ljust(self.offset.size, b"\0"))[0])

    def pack_integers(self, field_type: int, *values: int) -> Entry:
        """Return an entry of `SHORT` or `LONG` values."""
        code = "H" if field_type == SHORT else "I"
        return Entry(field_type, len(values), struct.pack(f"{self.byte_order}{len(values)}{code}", *values))


def read_raw_entries(file: BinaryIO, layout: Layout, offset: int) -> dict[int, Entry]:
    """Return the entries of the IFD at `offset`, each with its unresolved value field. `file` ends up after them."""
    if not 8 <= offset <= file.seek(0, os.SEEK_END) - layout.entry_count.size:
        return {}
    file.seek(offset)
    (entry_count,) = layout.entry_count.unpack(file.read(layout.entry_count.size))
    table = file.read(min(entry_count, _MAX_ENTRY_COUNT) * layout.entry.size)
    rows = layout.entry.iter_unpack(table[: len(table) - len(table) % layout.entry.size])
    return {tag: Entry(*fields) for tag, *fields in rows}


def read_directory(
    file: BinaryIO, layout: Layout, offset: int, excluded_tags: frozenset[int] = frozenset(), depth: int = 0
) -> Directory:
    """Return the valid entries of the IFD at `offset` with their values, and its Exif and GPS subdirectories."""
    directory: Directory = {}
    file_size, remaining_bytes = file.seek(0, os.SEEK_END), _MAX_DIRECTORY_BYTES
    for tag, (field_type, value_count, value) in read_raw_entries(file, layout, offset).items():
        size, position = TYPE_SIZES.get(field_type, 0) * value_count, layout.offset.unpack(value)[0]
        if tag in _SUBDIRECTORY_TAGS:
            if field_type in (LONG, _IFD):
                (position,) = struct.unpack_from(layout.byte_order + "I", value)
            if depth < 2 and (subdirectory := read_directory(file, layout, position, depth=depth + 1)):
                directory[tag] = subdirectory
        elif tag in excluded_tags or not size:
            continue
        elif size <= len(value):
            directory[tag] = Entry(field_type, value_count, value[:size])
        elif position + size <= file_size and size <= remaining_bytes:
            file.seek(position)
            directory[tag] = Entry(field_type, value_count, file.read(size))
            remaining_bytes -= size
    return directory


def append_values(file: BinaryIO, layout: Layout, directory: Directory) -> dict[int, Entry]:
    """Append the subdirectories and long values of `directory` to `file`, and return raw entries that point to them."""
    entries = {}
    for tag, entry in directory.items():
        if isinstance(entry, dict):
            offset = append_raw_entries(file, layout, append_values(file, layout, entry))
            entries[tag] = Entry(_LONG8 if layout.is_big else LONG, 1, layout.offset.pack(offset))
        elif len(entry.data) > layout.offset.size:
            entries[tag] = Entry(entry.type, entry.value_count, layout.offset.pack(append_bytes(file, entry.data)))
        else:
            entries[tag] = entry
    return entries


def append_raw_entries(file: BinaryIO, layout: Layout, entries: dict[int, Entry]) -> int:
    """Append an IFD that has no successor, and return its offset."""
    table = b"".join(layout.entry.pack(tag, *entries[tag]) for tag in sorted(entries))
    return append_bytes(file, layout.entry_count.pack(len(entries)) + table + layout.offset.pack(0))


def append_bytes(file: BinaryIO, data: bytes | memoryview) -> int:
    """Append `data` at an even offset, and return that offset."""
    end = file.seek(0, os.SEEK_END)
    file.write(bytes(end % 2))
    file.write(data)
    return end + end % 2


def serialize_directory(directory: Directory, byte_order: str, payload: bytes | memoryview = b"") -> bytes:
    """Return a classic TIFF with `payload` at offset 8 and `directory` as its only IFD."""
    file, layout = io.BytesIO(), Layout(byte_order)
    file.write((b"II*\0" if byte_order == "<" else b"MM\0*") + bytes(4))
    append_bytes(file, payload)
    offset = append_raw_entries(file, layout, append_values(file, layout, directory))
    file.seek(4)
    file.write(layout.offset.pack(offset))
    return file.getvalue()
