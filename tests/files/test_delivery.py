from dataclasses import replace

import exiv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from colorops.color.space import ADOBE_RGB, DISPLAY_P3, NAMED_SPACES, PROPHOTO, SRGB, transform_profile
from colorops.errors import ColoropsError, UsageError
from colorops.files.delivery import hash_profile, validate_delivery
from colorops.files.metadata import get_xmp_text, set_xmp_properties
from colorops.files.read import read_image
from colorops.files.write import write_image
from colorops.pixels import to_dtype, to_float
from image_files import build_xmp, insert_chunk, read_tags, write_tags
from support import compute_mean_difference, load_image, save_image

pillow_heif.register_heif_opener()
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"]
LOCATION_TAGS = {
    "GPS:GPSLatitude": 59.9, "GPS:GPSAreaInformation": "Secret", "XMP-exif:GPSLongitude": 10.7, "IPTC:City": "Secret",
    "IPTC:Sub-location": "Secret", "IPTC:Country-PrimaryLocationName": "Secret", "XMP-photoshop:City": "Secret",
    "XMP-photoshop:State": "Secret", "XMP-iptcCore:Location": "Secret", "XMP-iptcExt:LocationShownCity": "Secret",
    "XMP-drone-dji:GPSLatitude": 59.9, "XMP-dc:Coverage": "Secret",
}  # fmt: skip
OTHER_TAGS = {"IFD0:Artist": "D. Lange", "XMP-dc:Title": "Cup", "XMP-iptcCore:CreatorCity": "Berkeley"}


@pytest.fixture(scope="module")
def tagged_jpeg(tmp_path_factory, photo):
    path = save_image(tmp_path_factory.mktemp("delivery") / "in.jpg", photo, dpi=(600, 600))
    geometry = {"IFD0:Orientation": 6, "ExifIFD:FocalPlaneXResolution": 3000, "XMP-tiff:XResolution": 600}
    return write_tags(path, LOCATION_TAGS | OTHER_TAGS | geometry | {"IFD0:XResolution": 600, "Comment": "A comment"})


@pytest.mark.parametrize("name", NAMED_SPACES)
@pytest.mark.parametrize("source", [ADOBE_RGB, PROPHOTO])
def test_profile_conversion_agrees_with_little_cms(tmp_path, photo, name, source):
    image = read_image(save_image(tmp_path / "in.png", photo, icc_profile=source.icc))
    write_image(tmp_path / "out.tif", image, profile=name, depth=16)
    result = read_image(tmp_path / "out.tif")
    expected = transform_profile(to_float(photo), source.icc, NAMED_SPACES[name].icc).clip(0, 1)
    assert result.space.icc == NAMED_SPACES[name].icc
    assert np.quantile(np.abs(to_float(result.pixels) - expected), 0.999) < 0.0005


def test_profile_file_is_embedded_and_identified_by_content(tmp_path, photo):
    (profile := tmp_path / "display.icc").write_bytes(DISPLAY_P3.icc)
    write_image(tmp_path / "out.png", photo, profile=profile)
    assert read_image(tmp_path / "out.png").space.icc == DISPLAY_P3.icc
    digest = hash_profile(validate_delivery(profile, None, None))
    profile.write_bytes(ADOBE_RGB.icc)
    assert (
        digest
        == hash_profile(validate_delivery("P3", None, None))
        != hash_profile(validate_delivery(profile, 1, "all"))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "adobergb"}, "nearest valid name is 'adobe-rgb'"),
        ({"profile": "gray.icc"}, "gray.icc: it is a GRAY profile"),
        ({"profile": "text.icc"}, "text.icc: it is not an ICC profile"),
        ({"max_size": 0}, "max_size must be at least 1, got 0"),
        ({"strip": "exif"}, "strip must be one of gps, all"),
        ({"depth": 16}, "depth for JPEG must be one of 8"),
        ({"quality": 0}, "quality must be between 1 and 100, got 0"),
    ],
)
def test_invalid_option_is_refused_before_writing(tmp_path, monkeypatch, photo, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gray.icc").write_bytes(imagecodecs.cms_profile("gray", gamma=2.2))
    (tmp_path / "text.icc").write_text("text")
    with pytest.raises(UsageError, match=message):
        write_image("out.jpg", photo, **options)
    assert not (tmp_path / "out.jpg").exists()


@pytest.mark.parametrize("max_size", [599, 257, 100, 31])
def test_downscaling_agrees_with_pillows_lanczos(tmp_path, photos, max_size):
    write_image(tmp_path / "out.png", photos["coffee"], max_size=max_size)
    expected = Image.fromarray(photos["coffee"]).resize((max_size, round(max_size * 2 / 3)), Image.Resampling.LANCZOS)
    assert compute_mean_difference(load_image(tmp_path / "out.png"), np.asarray(expected)) < 0.25


def test_downscaling_does_not_alias_or_enlarge(tmp_path):
    stripes = np.tile(np.uint8([0, 255]), (300, 500))
    write_image(tmp_path / "out.png", stripes, max_size=333)
    assert np.ptp(load_image(tmp_path / "out.png")[:, 4:-4]) <= 2
    write_image(tmp_path / "out.png", stripes, max_size=5000)
    assert np.array_equal(load_image(tmp_path / "out.png")[..., 0], stripes)


def test_downscaling_keeps_16_bits_and_ignores_transparent_colors(tmp_path):
    layer = np.full((64, 64, 4), (0, 65535, 0, 0), np.uint16)
    layer[:, :31] = (50001, 2003, 1005, 65535)
    write_image(tmp_path / "out.tif", layer, max_size=20)
    result = read_image(tmp_path / "out.tif")
    assert np.abs(result.pixels[result.alpha > 500].astype(int) - (50001, 2003, 1005)).max() <= 1


def test_downscaling_keeps_the_print_size_and_the_field_of_view(tagged_jpeg, tmp_path):
    write_image(tmp_path / "out.jpg", read_image(tagged_jpeg), max_size=150)
    tags = read_tags(tmp_path / "out.jpg")
    assert [tags[f"{group}:XResolution"] for group in ("JFIF", "IFD0", "XMP-tiff")] == [300] * 3
    assert (tags["ExifIFD:ExifImageWidth"], tags["ExifIFD:FocalPlaneXResolution"]) == (150, 1500)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_strip_gps_removes_only_the_location(tagged_jpeg, tmp_path, suffix):
    image = read_image(tagged_jpeg)
    write_image(path := tmp_path / f"out{suffix}", image, strip="gps")
    tags = read_tags(path)
    assert not [key for key, value in tags.items() if "GPS" in key or value == "Secret"]
    assert b"Secret" not in path.read_bytes() and OTHER_TAGS.items() <= tags.items()
    assert get_xmp_text(image.metadata, "Xmp.photoshop.City") == "Secret"  # the argument is unchanged


def test_strip_gps_covers_png_text_and_nested_xmp(tmp_path, photo):
    source = save_image(tmp_path / "in.png", photo)
    nested = build_xmp(
        b'<xmpMM:Pantry><rdf:Bag><rdf:li exif:GPSLatitude="Secret" dc:source="Box"/></rdf:Bag></xmpMM:Pantry>'
    )
    for payload in (b"exif:GPSLatitude\0Secret", b"Location\0Secret", b"Title\0Cup", b"XML:com.adobe.xmp\0" + nested):
        insert_chunk(source, b"tEXt", payload)
    write_image(tmp_path / "out.png", read_image(source), strip="gps")
    data = (tmp_path / "out.png").read_bytes()
    assert b"Secret" not in data and b"Cup" in data and b"Box" in data


@pytest.mark.parametrize(
    ("tags", "is_kept"),
    [
        ({"Exif.Image.Make": "Panasonic", "Exif.Panasonic.Landmark": b"Marker"}, False),
        ({"Exif.Image.Make": "Example", "Exif.Photo.MakerNote": b"Unknown Marker"}, False),
        ({"Exif.Image.Make": "Canon", "Exif.Canon.OwnerName": b"Marker"}, True),
    ],
)
def test_strip_gps_removes_maker_notes_that_can_hold_a_location(tmp_path, photo, tags, is_kept):
    source = exiv2.ImageFactory.open(str(save_image(tmp_path / "in.jpg", photo)))
    for key, value in tags.items():
        source.exifData()[key] = exiv2.DataValue(value) if isinstance(value, bytes) else value
    source.writeMetadata()
    notes = write_image(tmp_path / "out.jpg", read_image(tmp_path / "in.jpg"), strip="gps")
    assert (b"Marker" in (tmp_path / "out.jpg").read_bytes(), not notes) == (is_kept, is_kept)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_strip_all_keeps_the_profile_the_mark_and_the_orientation(tagged_jpeg, tmp_path, suffix):
    image = read_image(tagged_jpeg)
    set_xmp_properties(image.metadata, {"Xmp.colorops.Colorized": "True"})
    write_image(path := tmp_path / f"out{suffix}", image, strip="all")
    tags = read_tags(path)
    assert [key for key in tags if key.startswith(("XMP", "IPTC", "GPS", "ExifIFD"))] == ["XMP-colorops:Colorized"]
    assert b"Lange" not in path.read_bytes() and b"A comment" not in path.read_bytes()
    with Image.open(path) as result, Image.open(tagged_jpeg) as source:
        assert result.info["icc_profile"] == SRGB.icc
        assert compute_mean_difference(np.asarray(result), np.asarray(ImageOps.exif_transpose(source))) < 2.5


def test_write_image_accepts_floats_and_replaced_pixels(tmp_path, photo):
    write_image(str(tmp_path / "a.TIF"), to_float(photo))
    image = read_image(str(tmp_path / "a.TIF"))
    assert np.array_equal(image.pixels, to_dtype(photo, np.uint16))
    write_image(tmp_path / "b.png", replace(image, pixels=1 - to_float(photo)), depth=8)
    assert np.array_equal(load_image(tmp_path / "b.png"), 255 - photo)


def test_failed_write_keeps_the_existing_file_and_errors_name_the_file(tmp_path):
    (tmp_path / "a.webp").write_text("existing")
    with pytest.raises(ColoropsError, match="a.webp: WebP holds at most"):
        write_image(tmp_path / "a.webp", np.zeros((1, 20000), np.uint8))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"]
    with pytest.raises(ColoropsError, match="missing.jpg: No such file"):
        read_image(tmp_path / "missing.jpg")
