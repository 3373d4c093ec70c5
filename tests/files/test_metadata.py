"""What exiftool reads in an input, it reads in the result, or a note names the loss."""

import struct

import exiv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from colorops.color.space import DISPLAY_P3
from colorops.files.codecs.jpeg_segments import load_segments
from colorops.files.formats import JPEG, PNG, TIFF
from colorops.files.image import Image as DecodedImage
from colorops.files.image import Samples
from colorops.files.metadata import get_xmp_text, set_xmp_properties
from colorops.files.read import read_image
from colorops.files.write import Encoding, encode_image, write_image
from image_files import XMP_HEADER, build_xmp, insert_chunk, insert_segment, read_tags, run_exiftool, write_tags
from support import save_image

pillow_heif.register_heif_opener()
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"]
SOURCE, COVERAGE = b"<dc:source>Box 12</dc:source>", b"<dc:coverage>Nipomo</dc:coverage>"
CAMERA_TAGS = {"IFD0:Model": "Camera One", "ExifIFD:DateTimeOriginal": "2020:01:02 03:04:05", "GPS:GPSLatitude": 10.5}
MALFORMED_XMP = {
    "duplicate": (build_xmp(SOURCE + SOURCE + COVERAGE), "Box 12"),
    "duplicate attribute": (build_xmp(COVERAGE, b'dc:source="Box 12" dc:source="Box 12"'), "Box 12"),
    "ampersand": (build_xmp(b"<dc:source>A & B &amp; C</dc:source>" + COVERAGE), "A & B & C"),
    "less than": (build_xmp(b"<dc:source>1 < 2 <b></dc:source>" + COVERAGE), "1 < 2 <b>"),
    "CDATA": (build_xmp(b"<dc:source><![CDATA[A & <B]]></dc:source>" + COVERAGE), "A & <B"),
    "trailing bytes": (build_xmp(SOURCE + COVERAGE) + b"\0\xff<junk", "Box 12"),
    "control character": (build_xmp(b"<dc:source>Box 12\0\x01</dc:source>" + COVERAGE), "Box 12"),
    "Windows-1252": (build_xmp(b"<dc:source>Caf\xe9 \x80</dc:source>" + COVERAGE), "Café €"),
    "UTF-16": (build_xmp(SOURCE + COVERAGE).decode().encode("utf-16"), "Box 12"),
    "undeclared prefix": (build_xmp(b"<scan:Mode>1</scan:Mode>" + SOURCE + COVERAGE), "Box 12"),
    "truncated": (build_xmp(SOURCE + COVERAGE)[:-30], "Box 12"),
}


@pytest.fixture
def jpeg(tmp_path, photo):
    return save_image(tmp_path / "in.jpg", photo[:48, :64])


def convert_file(source, suffix):
    """Return the result's path, its tags, and all notes."""
    image, path = read_image(source), source.with_name(f"out{suffix}")
    notes = image.notes + write_image(path, image)
    return path, read_tags(path), notes


@pytest.mark.parametrize("variant", MALFORMED_XMP)
def test_malformed_xmp_is_repaired(jpeg, variant):
    packet, expected = MALFORMED_XMP[variant]
    path, tags, notes = convert_file(insert_segment(jpeg, 0xE1, XMP_HEADER + packet), ".jpg")
    assert (tags["XMP-dc:Source"], tags["XMP-dc:Coverage"], notes) == (expected, "Nipomo", [])
    strict_reader = exiv2.ImageFactory.open(str(path))
    strict_reader.readMetadata()
    assert strict_reader.xmpData()["Xmp.dc.source"].toString() == expected


def test_duplicate_arrays_are_merged_and_conflicting_values_are_named(jpeg):
    keywords = b"<dc:subject><rdf:Bag><rdf:li>%b</rdf:li></rdf:Bag></dc:subject>"
    packet = build_xmp(keywords % b"cup" + keywords % b"spoon" + b"<dc:source>Box 3</dc:source>" + SOURCE)
    _, tags, notes = convert_file(insert_segment(jpeg, 0xE1, XMP_HEADER + packet), ".jpg")
    assert tags["XMP-dc:Subject"] == ["cup", "spoon"] and tags["XMP-dc:Source"] == "Box 12" and "Box 3" in notes[0]


@pytest.mark.parametrize(("payload", "name"), [(XMP_HEADER + b"junk", "XMP"), (b"Exif\0\0junk", "EXIF")])
def test_unreadable_block_is_named_and_other_blocks_are_kept(jpeg, payload, name):
    _, tags, notes = convert_file(insert_segment(write_tags(jpeg, {"IPTC:City": "Oslo"}), 0xE1, payload), ".jpg")
    assert tags["IPTC:City"] == "Oslo" and name in notes[0]


def test_extended_xmp_round_trips(jpeg):
    keywords = [f"keyword {index:05} of a controlled vocabulary" for index in range(3000)]
    image = read_image(jpeg)
    set_xmp_properties(image.metadata, {"Xmp.dc.subject": keywords, "Xmp.dc.source": "Box 12"})
    write_image(jpeg, image)
    write_tags(jpeg, {"XMP-dc:Rights": "Public domain"})  # exiftool splits the packet in its own way
    _, tags, notes = convert_file(jpeg, ".jpg")
    assert (tags["XMP-dc:Subject"], tags["XMP-dc:Rights"], notes) == (keywords, "Public domain", [])


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
@pytest.mark.parametrize("fields", [(0, 1, 0), (99, 1, 0), (2, 0x7FFFFFFF, 8), (2, 20, 0x7FFFFFF0)])
def test_invalid_exif_entry_affects_no_other(jpeg, suffix, fields):
    data = bytearray(write_tags(jpeg, {"ExifByteOrder": "MM", "IFD0:Make": "Invalid"} | CAMERA_TAGS).read_bytes())
    struct.pack_into(">HII", data, data.index(b"\x01\x0f\0\x02") + 2, *fields)
    jpeg.write_bytes(data)
    _, tags, _ = convert_file(jpeg, suffix)
    assert CAMERA_TAGS.items() <= tags.items() and "ExifTool:Warning" not in tags


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_padded_profile_costs_no_metadata(jpeg, suffix):
    with Image.open(write_tags(jpeg, CAMERA_TAGS)) as image:
        image.save(source := jpeg.with_suffix(".heic"), icc_profile=DISPLAY_P3.icc + bytes(12))
    path, tags, notes = convert_file(source, suffix)
    assert CAMERA_TAGS.items() <= tags.items() and not notes and read_image(path).space.is_equivalent(DISPLAY_P3)


def test_heic_keeps_the_xmp_of_its_primary_image(tmp_path, photo):
    container = pillow_heif.from_pillow(Image.fromarray(photo[:64, :64]))
    container.add_from_pillow(Image.fromarray(photo[:32, :32]))
    container[0].info["xmp"], container[1].info["xmp"] = build_xmp(SOURCE), build_xmp(COVERAGE)
    container.save(tmp_path / "in.heic")
    metadata = read_image(tmp_path / "in.heic").metadata
    assert (get_xmp_text(metadata, "Xmp.dc.source"), get_xmp_text(metadata, "Xmp.dc.coverage")) == ("Box 12", None)


@pytest.mark.parametrize("source_suffix", [".jpg", ".png", ".tif", ".bmp"])
def test_resolution_is_kept_without_exif(tmp_path, photo, source_suffix):
    _, tags, _ = convert_file(save_image(tmp_path / f"in{source_suffix}", photo, dpi=(600, 300)), ".jpg")
    assert [tags[f"{group}:{axis}Resolution"] for group in ("JFIF", "IFD0") for axis in "XY"] == [600, 300] * 2


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_photoshop_resources_are_kept_or_named(jpeg, suffix):
    resources = {0x40A: b"\1\0", 0x40B: b"https://example.org/", 0x7D0: bytes(range(52)), 0xBB7: b"\4Path\0"}
    block = b"".join(struct.pack(">4sHHI", b"8BIM", key, 0, len(data)) + data for key, data in resources.items())
    path, tags, notes = convert_file(insert_segment(jpeg, 0xED, b"Photoshop 3.0\0" + block), suffix)
    if suffix in (".jpg", ".png", ".tif"):
        assert (tags["Photoshop:URL"], tags["Photoshop:ClippingPathName"], notes) == (
            "https://example.org/",
            "Path",
            [],
        )
        assert read_image(path).metadata.resources[0x7D0][1] == resources[0x7D0]
    else:
        assert tags["XMP-xmpRights:WebStatement"] == "https://example.org/" and "Photoshop paths" in notes[0]


def test_iptc_moves_to_xmp_and_the_rest_is_named(jpeg):
    iptc = {"City": "Oslo", "Keywords": "cup", "DateCreated": "1952:06:01", "FixtureIdentifier": "Weekly"}
    _, tags, notes = convert_file(write_tags(jpeg, {f"IPTC:{key}": value for key, value in iptc.items()}), ".webp")
    assert (tags["XMP-photoshop:City"], tags["XMP-photoshop:DateCreated"]) == ("Oslo", "1952:06:01")
    assert tags["XMP-dc:Subject"] == "cup" and notes[0].endswith("IPTC FixtureId")


def test_png_text_moves_to_xmp_and_the_rest_is_named(tmp_path, photo):
    source = save_image(tmp_path / "in.png", photo)
    for kind, payload in ((b"tEXt", b"Title\0Caf\xe9"), (b"tEXt", b"Shelf\0B"), (b"zTXt", b"Broken\0\0junk")):
        insert_chunk(source, kind, payload)
    _, tags, notes = convert_file(source, ".jpg")
    assert tags["XMP-dc:Title"] == "Café" and "'Broken'" in notes[0] and "'Shelf'" in notes[1]


def test_unknown_jpeg_segment_is_copied_or_named(jpeg):
    insert_segment(jpeg, 0xEC, b"Ducky\0\1\0\4\0\0\0\x50\0\0")
    assert convert_file(jpeg, ".jpg")[1]["Ducky:Quality"] == 80
    assert "APP12 Ducky" in convert_file(jpeg, ".png")[2][0]


def test_motion_photo_gets_a_note_and_loses_its_flag(jpeg):
    attributes = b'xmlns:Camera="http://ns.google.com/photos/1.0/camera/" Camera:MotionPhoto="1"'
    insert_segment(jpeg, 0xE1, XMP_HEADER + build_xmp(SOURCE, attributes))
    jpeg.write_bytes(jpeg.read_bytes() + b"\0\0\0\x18ftypmp42" + bytes(100))
    path, tags, notes = convert_file(jpeg, ".jpg")
    assert b"MotionPhoto" not in path.read_bytes() and tags["XMP-dc:Source"] == "Box 12" and "video" in notes[0]


@pytest.mark.parametrize("suffix", [".png", ".webp", ".gif"])
def test_animation_gets_a_note(tmp_path, photo, suffix):
    source = save_image(tmp_path / f"in{suffix}", photo, save_all=True, append_images=[Image.fromarray(photo[::-1])])
    assert "2 frames" in read_image(source).notes[0]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_unparsed_maker_note_keeps_its_offset(tmp_path, photo, suffix):
    exif, maker_note = Image.Exif(), b"Private maker note with absolute offsets"
    exif.endian = "<"
    exif.update({271: "Example", 316: "Host", 0x8769: {0x927C: maker_note}})
    source = save_image(tmp_path / "in.jpg", photo, exif=exif)
    path, tags, _ = convert_file(source, suffix)
    offsets = [data.index(maker_note) - data.index(b"II*\0") for data in (source.read_bytes(), path.read_bytes())]
    assert offsets[0] == offsets[1] and tags["IFD0:HostComputer"] == "Host"


def test_exif_that_exceeds_a_jpeg_segment_is_named(tmp_path, photo):
    tifffile.imwrite(
        tmp_path / "in.tif", photo, description="x" * 70000, extratags=[(315, "s", 0, "D. Lange")], metadata=None
    )
    _, tags, notes = convert_file(tmp_path / "in.tif", ".jpg")
    assert tags["IFD0:Artist"] == "D. Lange" and "ImageDescription" in notes[0]


def test_bigtiff_keeps_exif_and_gps(jpeg, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("colorops.files.codecs.tiff_writer.CLASSIC_BYTE_LIMIT", 1000)
        path, tags, notes = convert_file(write_tags(jpeg, CAMERA_TAGS), ".tif")
    assert run_exiftool("-s3", "-FileType", path).strip() == b"BTF" and not notes
    assert "2020:01:02 03:04:05" in tags.values() and CAMERA_TAGS.items() <= convert_file(path, ".jpg")[1].items()


def test_corrupted_metadata_never_raises(jpeg):
    tags = CAMERA_TAGS | {"IPTC:City": "Oslo", "XMP-dc:Subject": "cup", "Photoshop:URL": "x", "XMP-tiff:XResolution": 9}
    original = write_tags(jpeg, tags).read_bytes().replace(b" " * 100 + b"\n", b" " * 101)
    positions = [index for index in range(20, original.index(b"\xff\xdb")) if original[index] != ord(" ")]

    @settings(max_examples=100)
    @given(
        st.dictionaries(st.sampled_from(positions), st.integers(0, 255), max_size=12),
        st.sampled_from([JPEG, PNG, TIFF]),
    )
    def check_round_trip(changes, format):
        samples = Samples(np.zeros((2, 2, 3), np.uint8), "rgb")
        load_segments(samples, bytes(changes.get(index, byte) for index, byte in enumerate(original)))
        with jpeg.open("w+b") as file:
            encode_image(file, DecodedImage(samples.values, metadata=samples.metadata), Encoding(format, max_size=1))
        with Image.open(jpeg) as result:  # not Exiv2, which would register the corrupted namespaces for later tests
            assert np.asarray(result).shape == (1, 1, 3)

    check_round_trip()
