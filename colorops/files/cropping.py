"""The metadata of a crop."""

import re
from dataclasses import replace

from colorops.files.image import Metadata
from colorops.files.metadata.exif import filter_exif
from colorops.files.metadata.strip import GEOTIFF_TAGS
from colorops.files.metadata.xmp import edit_xmp

_POSITION_EXIF = re.compile(r"\.(Subject(Area|Location)|[XY]Position)$")
# Face regions, and the crop that a RAW converter would apply.
_POSITION_XMP = re.compile(r"}(Regions|RegionInfo|ImageRegion|Subject(Area|Location))$|raw-settings/1\.0/}(Has)?Crop")
_PHOTOSHOP_PATHS = range(0x7D0, 0xBB8)


def remove_position_metadata(metadata: Metadata) -> Metadata:
    """Return a copy without the fields that hold coordinates, which would point at the wrong pixels of a crop."""
    exif = filter_exif(
        metadata.exif,
        lambda tag: (
            not (_POSITION_EXIF.search(tag.key()) or (tag.groupName() == "Image" and tag.tag() in GEOTIFF_TAGS))
        ),
    )
    resources = {key: value for key, value in metadata.resources.items() if key not in _PHOTOSHOP_PATHS}
    result = replace(metadata, exif=exif, resources=resources)
    with edit_xmp(result) as properties:
        for name in list(filter(_POSITION_XMP.search, properties)):
            del properties[name]
    return result
