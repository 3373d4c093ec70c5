"""Adding a photograph's descriptive metadata to a finished TIFF result, without rewriting its pixels."""

import os
from pathlib import Path

import numpy as np

from colorops.files.codecs.tiff_writer import build_block_entries
from colorops.files.image import Metadata, Samples
from colorops.files.metadata.ifd import Layout, append_raw_entries, append_values, read_raw_entries
from colorops.files.metadata.load import load_tiff_page
from colorops.files.metadata.update import COPYRIGHT_FLAG_RESOURCE, URL_RESOURCE, remove_stale_metadata
from colorops.files.metadata.xmp import edit_xmp, parse_packets

# Another program has rendered the source, possibly cropped and rotated, so these no longer apply.
_GEOMETRY_XMP = (
    "/tiff/1.0/",
    "/regions/",
    "}RegionInfo",
    "}PixelXDim",
    "}PixelYDim",
    "}ICCProfile",
    "}Color",
    "}format",
)


def add_descriptive_metadata(path: Path, source: Metadata) -> None:
    """Add the XMP, IPTC and copyright resources of `source` to the first page of the TIFF at `path`, in place."""
    source = remove_stale_metadata(source, is_developed_raw=True)
    with path.open("r+b") as file:
        layout = Layout.from_header(file.read(4))
        offset = layout.read_offset(file, layout.offset.size)
        result = Samples(np.empty((0, 0, 3)), "rgb")
        load_tiff_page(result, path, [offset], is_first=False)
        metadata = result.metadata
        with edit_xmp(metadata) as properties:
            own_marks = {name: element for name, element in properties.items() if "urn:colorops:" in name}
            for name, element in parse_packets([source.xmp])[0].items():
                if not any(part in name for part in _GEOMETRY_XMP):
                    properties[name] = element
            properties |= own_marks
        metadata.iptc = source.iptc or metadata.iptc
        for identifier in source.resources.keys() & {COPYRIGHT_FLAG_RESOURCE, URL_RESOURCE}:
            metadata.resources[identifier] = source.resources[identifier]

        entries = read_raw_entries(file, layout, offset)
        next_link = file.read(layout.offset.size)
        entries |= append_values(file, layout, build_block_entries(metadata, layout))
        offset = append_raw_entries(file, layout, entries)
        file.seek(-len(next_link), os.SEEK_END)
        file.write(next_link)
        file.seek(layout.offset.size)
        file.write(layout.offset.pack(offset))
