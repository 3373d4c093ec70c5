"""The metadata of a panorama: Google's Photo Sphere (GPano) properties, and what it inherits from a tile."""

import re
from dataclasses import replace

from colorops.files.image import Metadata
from colorops.files.metadata.exif import filter_exif
from colorops.files.metadata.xmp import edit_xmp, get_xmp_text, set_xmp_properties

# These describe one frame: its pixels, its position on a canvas, or its field of view.
_FRAME_EXIF = re.compile(r"\.(SubjectArea|SubjectLocation|FocalPlane\w+|[XY]Position|ImageUniqueID|0x821[45])$")
_FRAME_XMP = re.compile(
    r"schemas/regions/|ns\.microsoft\.com/photo/1\.2/|camera-raw-settings|darktable\.sf\.net|photos/1\.0/panorama/"
    r"|xap/1\.0/mm/|}(ImageRegion|SubjectArea|SubjectLocation|FocalPlane\w+|ImageUniqueID)$"
)
_MIN_VIEWER_DEGREES = 100


def inherit_tile_metadata(metadata: Metadata) -> Metadata:
    """Return a tile's date, camera, location, caption and rights, for an upright panorama."""
    exif = filter_exif(metadata.exif, lambda datum: not _FRAME_EXIF.search(datum.key()))
    result = replace(metadata, exif=exif, resources={}, opaque_blocks=[], orientation=1)
    with edit_xmp(result) as properties:
        for name in list(filter(_FRAME_XMP.search, properties)):
            del properties[name]
    return result


def set_photo_sphere(metadata: Metadata, size: tuple[int, int], full_width: float, origin: tuple[float, float]) -> None:
    """Describe an equirectangular image of `size`, whose corner is at `origin` from the center of the sphere."""
    full_height = max(round(full_width / 2), (size[0] + 1) // 2, size[1])
    left, top = (
        min(max(round(length / 2 + offset), 0), length - extent)
        for length, offset, extent in zip((2 * full_height, full_height), origin, size, strict=True)
    )
    values = {
        "ProjectionType": "equirectangular",
        "UsePanoramaViewer": 360 * size[0] / full_width >= _MIN_VIEWER_DEGREES,
        "FullPanoWidthPixels": 2 * full_height,
        "FullPanoHeightPixels": full_height,
        "CroppedAreaImageWidthPixels": size[0],
        "CroppedAreaImageHeightPixels": size[1],
        "CroppedAreaLeftPixels": left,
        "CroppedAreaTopPixels": top,
        "StitchingSoftware": "colorops",
    }
    set_xmp_properties(metadata, {f"Xmp.GPano.{name}": str(value) for name, value in values.items()})


def is_full_circle(metadata: Metadata) -> bool | None:
    """Return whether the GPano properties state a width of 360 degrees, or None if they state none."""
    width, full_width = (
        get_xmp_text(metadata, f"Xmp.GPano.{name}WidthPixels") or "" for name in ("CroppedAreaImage", "FullPano")
    )
    return int(width) == int(full_width) if width.isdecimal() and full_width.isdecimal() else None
