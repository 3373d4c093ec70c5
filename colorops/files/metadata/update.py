"""Making a source's metadata correct for a result, and moving fields that the output format has no block for."""

import io
import re
import struct
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from typing import Any

import exiv2

from colorops.color.space import ADOBE_RGB, SRGB, parse_profile
from colorops.files.formats import JPEG, PNG, TIFF, Format
from colorops.files.image import Metadata, Samples
from colorops.files.metadata.exif import LAYOUT_TAGS, filter_exif, get_exif_number, get_exif_text
from colorops.files.metadata.iptc import IPTC_DIGEST_RESOURCE, RESOLUTION_RESOURCE, parse_data_sets
from colorops.files.metadata.strip import GEOTIFF_TAGS
from colorops.files.metadata.xmp import build_property, decode_text, edit_xmp, get_qualified_name

_STALE_EXIF = re.compile(
    r"Exif\.(SubImage|SubThumb|Image\d|Thumbnail|PanasonicRaw|MpfInfo|\w+Preview\.)|Preview|\.Thumbnail(Image|Offset|Length)?$"
)
# Thumbnails, gain maps, depth maps and motion-photo videos are not in the result, so nothing may refer to them.
_STALE_XMP = re.compile(
    r"xap/1\.0/}Thumbnails|hdr-gain-map|HDRGainMap|ns\.google\.com/photos/(dd/)?1\.0/(container|image|depthmap|device)"
    r"|photos/1\.0/camera/}(Motion|Micro)|}HasExtendedXMP|tiff/1\.0/}(Compression|YCbCr|Planar)"
)
_RAW_SETTINGS_XMP = re.compile(r"camera-raw-settings|darktable\.sf\.net")
# Thumbnails, the profile, copies of EXIF, and the names and states of layers and extra channels.
_STALE_RESOURCES = {
    0x409,
    0x40C,
    0x40F,
    0x411,
    0x422,
    0x423,
    0x3EE,
    0x3EF,
    0x415,
    0x41D,
    0x435,
    0x400,
    0x402,
    0x42D,
    0x430,
}
_PATH_RESOURCES = range(0x7D0, 0xBB8)
COPYRIGHT_FLAG_RESOURCE, URL_RESOURCE = 0x40A, 0x40B
_PIXEL_UNIT_TAGS = (
    *(f"Exif.Photo.{name}" for name in ("SubjectArea", "SubjectLocation")),
    *(f"Exif.Image.{tag:#06x}" for tag in (33300, 33301)),  # the canvas size of a remapped panorama tile
)
_IPTC_XMP_KEYS = {
    5: "dc.title", 10: "photoshop.Urgency", 15: "photoshop.Category", 20: "photoshop.SupplementalCategories",
    25: "dc.subject", 40: "photoshop.Instructions", 55: "photoshop.DateCreated", 80: "dc.creator",
    85: "photoshop.AuthorsPosition", 90: "photoshop.City", 92: "Iptc4xmpCore.Location", 95: "photoshop.State",
    100: "Iptc4xmpCore.CountryCode", 101: "photoshop.Country", 103: "photoshop.TransmissionReference",
    105: "photoshop.Headline", 110: "photoshop.Credit", 115: "photoshop.Source", 116: "dc.rights",
    120: "dc.description", 122: "photoshop.CaptionWriter",
}  # fmt: skip
_IPTC_STRUCTURE = {(1, 0), (1, 90), (2, 0)}  # record versions and the character set
_TEXT_XMP_KEYS = {
    "Title": "dc.title", "Author": "dc.creator", "Description": "dc.description", "Copyright": "dc.rights",
    "Comment": "exif.UserComment", "Software": "xmp.CreatorTool", "Source": "dc.source",
}  # fmt: skip


def remove_stale_metadata(metadata: Metadata, *, is_developed_raw: bool) -> Metadata:
    """Return a copy without the source's layout tags, thumbnails and references to embedded media."""
    result = replace(metadata, exif=filter_exif(metadata.exif, lambda datum: not _is_stale(datum)))
    result.resources = {key: value for key, value in metadata.resources.items() if key not in _STALE_RESOURCES}
    with edit_xmp(result) as properties:
        for name in list(properties):
            # A RAW converter would apply its settings a second time to the developed image.
            if _STALE_XMP.search(name) or is_developed_raw and _RAW_SETTINGS_XMP.search(name):
                del properties[name]
    return result


def _is_stale(datum: Any) -> bool:
    return bool(
        _STALE_EXIF.search(datum.key())
        or (datum.groupName() == "Image" and datum.tag() in LAYOUT_TAGS)
        or (datum.key() == "Exif.Image.ImageDescription" and datum.toString().startswith(('{"shape"', "ImageJ=")))
    )


def scale_metadata(metadata: Metadata, scale: float) -> list[str]:
    """Scale the tags that count pixels, so that the print size and the field of view stay the same."""
    if metadata.has_resolution:
        metadata.resolution = (metadata.resolution[0] * scale, metadata.resolution[1] * scale)
    for key in (f"Exif.{group}.FocalPlane{axis}Resolution" for group in ("Image", "Photo") for axis in "XY"):
        if resolution := get_exif_number(metadata, key):
            metadata.exif[key] = exiv2.URationalValue(_to_rational(resolution * scale))
    for key in _PIXEL_UNIT_TAGS:
        if re.fullmatch(r"[\d ]+", text := get_exif_text(metadata, key) or ""):
            metadata.exif[key].setValue(" ".join(str(round(int(word) * scale)) for word in text.split()))
    with edit_xmp(metadata) as properties:
        for name, element in properties.items():
            if re.search(r"}FocalPlane[XY]Resolution", name) and re.fullmatch(r"\d+/[1-9]\d*", element.text or ""):
                element.text = "{}/{}".format(*_to_rational(Fraction(element.text) * scale))
            elif "photos/1.0/panorama/" in name and name.endswith("Pixels") and (element.text or "").isdecimal():
                element.text = str(round(int(element.text) * scale))
    if not any(datum.tag() in GEOTIFF_TAGS for datum in metadata.exif if datum.groupName() == "Image"):
        return []
    metadata.exif = filter_exif(metadata.exif, lambda tag: tag.groupName() != "Image" or tag.tag() not in GEOTIFF_TAGS)
    return ["its GeoTIFF tags refer to the full size, and are not in the result. Omit --max-size to keep them"]


def update_image_tags(samples: Samples, format: Format) -> None:
    """Set the tags of `samples.metadata` that state dimensions, resolution, orientation and color space."""
    metadata, (height, width, channel_count) = samples.metadata, samples.values.shape
    space = parse_profile(samples.icc or SRGB.icc)
    dcf_index = next(
        (name for name, known in (("R98", SRGB), ("R03", ADOBE_RGB)) if space and known.is_equivalent(space)), None
    )
    color_space = 1 if dcf_index == "R98" else 0xFFFF
    x_resolution, y_resolution = map(_to_rational, metadata.resolution)
    if metadata.exif or metadata.orientation != 1 or metadata.has_resolution and format not in (PNG, TIFF):
        exif = metadata.exif = filter_exif(metadata.exif, lambda tag: bool(dcf_index) or tag.groupName() != "Iop")
        exif["Exif.Image.Orientation"] = exiv2.UShortValue(metadata.orientation)
        exif["Exif.Image.ResolutionUnit"] = exiv2.UShortValue(metadata.unit)
        exif["Exif.Photo.ColorSpace"] = exiv2.UShortValue(color_space)
        if format is JPEG:
            exif["Exif.Image.YCbCrPositioning"] = exiv2.UShortValue(1)  # required; centered
        for axis, resolution, length in (("X", x_resolution, width), ("Y", y_resolution, height)):
            exif[f"Exif.Image.{axis}Resolution"] = exiv2.URationalValue(resolution)
            exif[f"Exif.Photo.Pixel{axis}Dimension"] = exiv2.ULongValue(length)
        if "Exif.Iop.InteroperabilityIndex" in exif:
            exif["Exif.Iop.InteroperabilityIndex"] = dcf_index
    if RESOLUTION_RESOURCE in metadata.resources:  # 16.16 fixed-point pixels per inch, each followed by display units
        _, data = metadata.resources[RESOLUTION_RESOURCE]
        x, y = (
            min(round(each * (2.54 if metadata.unit == 3 else 1) * 65536), 2**32 - 1) for each in metadata.resolution
        )
        if metadata.has_resolution:
            metadata.resources[RESOLUTION_RESOURCE] = b"", struct.pack(">I4sI4s", x, data[4:8], y, data[12:16])

    values: dict[str, Any] = {
        "tiff.ImageWidth": width, "tiff.ImageLength": height, "tiff.Orientation": metadata.orientation,
        "tiff.SamplesPerPixel": channel_count, "tiff.PhotometricInterpretation": 2,
        "tiff.BitsPerSample": [str(8 * samples.values.itemsize)] * channel_count,
        "exif.PixelXDimension": width, "exif.PixelYDimension": height, "exif.ColorSpace": color_space,
        "photoshop.ColorMode": 3, "dc.format": f"image/{format.name.lower()}",
    }  # fmt: skip
    if metadata.has_resolution:
        values["tiff.ResolutionUnit"] = metadata.unit
        values |= {"tiff.XResolution": "{}/{}".format(*x_resolution), "tiff.YResolution": "{}/{}".format(*y_resolution)}
    with edit_xmp(metadata) as properties:
        if get_qualified_name("Xmp.photoshop.ICCProfile") in properties:
            values["photoshop.ICCProfile"] = _get_profile_description(samples.icc or SRGB.icc)
        for key, value in values.items():
            if (name := get_qualified_name(f"Xmp.{key}")) in properties:
                properties[name] = build_property(f"Xmp.{key}", value if isinstance(value, list) else str(value))


def _get_profile_description(icc: bytes) -> str:
    from PIL import ImageCms

    return (ImageCms.ImageCmsProfile(io.BytesIO(icc)).profile.profile_description or "").strip()


def _to_rational(value: float) -> tuple[int, int]:
    return Fraction(min(value, 1e6)).limit_denominator(1000).as_integer_ratio()


def adapt_to_format(metadata: Metadata, format: Format) -> list[str]:
    """Copy to XMP the fields that readers of `format` would not find. Return a note on those that are lost."""
    lost = [block.description for block in metadata.opaque_blocks if block.format is not format]
    metadata.opaque_blocks = [block for block in metadata.opaque_blocks if block.format is format]
    fields: list[tuple[str, str | None, list[str]]] = []  # description, XMP key, values
    comments = [text for comment in metadata.comments if (text := decode_text(comment).strip("\0"))]
    if format is PNG and comments:
        metadata.text = {"Comment": "\n".join(comments)} | metadata.text
    elif format is not JPEG and comments:
        fields.append(("comment", "exif.UserComment", ["\n".join(comments)]))
    if format is not PNG:
        fields += [(f"PNG text {key!r}", _TEXT_XMP_KEYS.get(key), [text]) for key, text in metadata.text.items()]
    if format not in (JPEG, TIFF):
        # A PNG also gets the original IPTC block, which few programs read, so nothing is lost there.
        fields += [(name * (format is not PNG), key, values) for name, key, values in _list_iptc_fields(metadata)]
    if format not in (JPEG, TIFF, PNG):
        lost += ["Photoshop paths"] * any(identifier in _PATH_RESOURCES for identifier in metadata.resources)
        described = {*_PATH_RESOURCES, COPYRIGHT_FLAG_RESOURCE, URL_RESOURCE, RESOLUTION_RESOURCE, IPTC_DIGEST_RESOURCE}
        lost += ["Photoshop document settings"] * bool(metadata.resources.keys() - described)
        if flag := metadata.resources.get(COPYRIGHT_FLAG_RESOURCE):
            fields.append(("copyright flag", "xmpRights.Marked", [str(any(flag[1]))]))
        if url := metadata.resources.get(URL_RESOURCE):
            fields.append(("copyright URL", "xmpRights.WebStatement", [decode_text(url[1])]))
    with edit_xmp(metadata) as properties:
        for description, key, values in fields:
            if key is None:
                lost.append(description)
                continue
            is_array = key in ("dc.subject", "dc.creator", "photoshop.SupplementalCategories")
            element = build_property(f"Xmp.{key}", values if is_array else "\n".join(values))
            stored_text = "".join(properties.setdefault(element.tag, element).itertext())
            if not all(text in stored_text for text in element.itertext()):
                lost.append(description)
    names = ", ".join(dict.fromkeys(filter(None, lost)))
    return [f"{format.name} cannot hold this metadata, which is not in the result: {names}"] if names else []


def _list_iptc_fields(metadata: Metadata) -> list[tuple[str, str | None, list[str]]]:
    values: dict[tuple[int, int], list[str]] = defaultdict(list)
    for record, number, value in parse_data_sets(metadata.iptc):
        if (record, number) not in _IPTC_STRUCTURE and (text := decode_text(value).strip("\0")):
            values[record, number].append(text)
    if date := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", "".join(values.get((2, 55), []))):
        values[2, 55] = ["-".join(date.groups())]
        if time := re.fullmatch(r"(\d\d)(\d\d)(\d\d)(?:([+-]\d\d)(\d\d))?", "".join(values.get((2, 60), []))):
            values[2, 55][0] += "T{}:{}:{}".format(*time.groups()) + (f"{time[4]}:{time[5]}" if time[4] else "")
            del values[2, 60]
    return [
        (
            f"IPTC {exiv2.IptcDataSets.dataSetName(number, record)}",
            _IPTC_XMP_KEYS.get(number) if record == 2 else None,
            texts,
        )
        for (record, number), texts in values.items()
    ]
