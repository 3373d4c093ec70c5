import io

import exiv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from colorops.color.space import ADOBE_RGB, SRGB
from colorops.files.metadata import set_xmp_properties
from colorops.files.read import read_image
from colorops.files.write import write_image
from colorops.pixels import to_dtype, to_float
from support import SPECIAL_CHARACTER_NAME, compute_mean_difference, load_image, save_image

pillow_heif.register_heif_opener()
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"]


def rewrite_file(source, suffix, image=None):
    path = source.with_name(f"out{suffix}")
    return path, write_image(path, image or read_image(source))


def read_with_exiv2(path):
    image = exiv2.ImageFactory.open(path.read_bytes())
    image.readMetadata()
    return image


@pytest.fixture
def captioned_jpeg(tmp_path, photo):
    """A JPEG in portrait orientation, with a thumbnail, EXIF, GPS, XMP and IPTC."""
    path = save_image(tmp_path / "in.jpg", photo, dpi=(600, 600), icc_profile=ADOBE_RGB.icc)
    image = exiv2.ImageFactory.open(str(path))
    image.readMetadata()
    exif = image.exifData()
    exif["Exif.Image.Artist"], exif["Exif.Image.Orientation"] = "D. Lange", 6
    exif["Exif.Photo.DateTimeOriginal"], exif["Exif.GPSInfo.GPSLatitude"] = "1936:03:06 10:00:00", "35/1 2/1 0/1"
    exiv2.ExifThumb(exif).setJpegThumbnail(save_image(tmp_path / "thumb.jpg", photo[:60, :80]).read_bytes())
    image.xmpData()["Xmp.dc.source"] = "Box 12"
    image.iptcData()["Iptc.Application2.Caption"] = "Pea pickers"
    image.writeMetadata()
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_keeps_look_and_metadata(captioned_jpeg, suffix):
    path, notes = rewrite_file(captioned_jpeg, suffix)
    with Image.open(io.BytesIO(path.read_bytes())) as image, Image.open(captioned_jpeg) as original:
        exif, info = image.getexif(), dict(image.info)
        assert exif[315] == "D. Lange"
        assert exif.get_ifd(0x8769)[0x9003] == "1936:03:06 10:00:00"
        assert exif.get_ifd(0x8825)[2] == (35, 2, 0)
        assert float(exif[282]) == pytest.approx(600, abs=0.1)
        assert info["icc_profile"] == ADOBE_RGB.icc and b"Box 12" in info["xmp"]
        assert compute_mean_difference(*(np.asarray(ImageOps.exif_transpose(each)) for each in (image, original))) < 2.5
    assert b"Pea pickers" in path.read_bytes()
    assert not any("Thumbnail" in datum.key() for datum in read_with_exiv2(path).exifData())
    assert compute_mean_difference(read_image(path).pixels, read_image(captioned_jpeg).pixels) < 2.5
    assert not notes


@pytest.mark.parametrize("intermediate", SUFFIXES)
def test_every_format_passes_metadata_to_the_next(captioned_jpeg, intermediate):
    source = rewrite_file(captioned_jpeg, intermediate)[0].rename(
        captioned_jpeg.with_name(f"intermediate{intermediate}")
    )
    result = read_with_exiv2(rewrite_file(source, ".jpg")[0])
    assert result.exifData()["Exif.Image.Artist"].toString() == "D. Lange"
    assert result.xmpData()["Xmp.dc.source"].toString() == "Box 12"
    assert read_image(source.with_name("out.jpg")).metadata.resolution == pytest.approx((600, 600), abs=0.1)


@pytest.mark.parametrize(("suffix", "tolerance"), [(".png", 0), (".tif", 0), (".avif", 0.01), (".heic", 0.01)])
def test_depth_and_alpha_survive(tmp_path, photo, suffix, tolerance):
    deep = to_dtype(to_float(photo) ** 1.1 * np.linspace(0.9, 1, photo.shape[1])[:, None], np.uint16)
    alpha = np.broadcast_to(np.linspace(9000, 65535, photo.shape[1]).astype(np.uint16), photo.shape[:2])
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(np.dstack([deep, alpha])))
    result = read_image(rewrite_file(tmp_path / "in.png", suffix)[0])
    assert len(np.unique(result.pixels)) > 2000
    assert np.abs(to_float(result.pixels) - to_float(deep)).mean() <= tolerance
    assert np.abs(to_float(result.alpha) - to_float(alpha)).max() <= tolerance


def test_a_jpeg_does_not_expose_what_was_transparent(tmp_path, photo):
    path, notes = rewrite_file(
        save_image(tmp_path / "in.png", np.dstack([photo, np.zeros_like(photo[..., 0])])), ".jpg"
    )
    assert load_image(path).min() == 255 and "transparen" in notes[0]


def test_a_linear_file_keeps_its_profile(tmp_path, photo):
    primaries = (0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1)
    linear = imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, gamma=1.0)
    values = to_dtype(SRGB.decode(to_float(photo)), np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", values, iccprofile=linear)
    with tifffile.TiffFile(rewrite_file(tmp_path / "in.tif", ".tif")[0]) as tiff:
        assert tiff.pages[0].iccprofile == linear
        assert np.abs(tiff.asarray().astype(int) - values).max() < 12


@pytest.mark.parametrize("big", [False, True])
def test_tiff_position_and_text_tags_are_kept(tmp_path, photo, big):
    tags = [(286, "2I", 1, (7, 3)), (287, "2I", 1, (1, 2)), (33300, "I", 1, 4000), (315, "s", 0, "D. Lange")]
    tifffile.imwrite(tmp_path / "in.tif", photo, bigtiff=big, resolution=(59, 59), resolutionunit=3, extratags=tags)
    with tifffile.TiffFile(rewrite_file(tmp_path / "in.tif", ".tif")[0]) as tiff:
        page = tiff.pages[0]
        assert [page.tags[number].value for number in (286, 287, 33300, 315)] == [(7, 3), (1, 2), 4000, "D. Lange"]
        assert (page.resolution, page.resolutionunit) == ((59, 59), 3)


def test_png_text_is_kept(tmp_path, photo):
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "Café, 1952")
    with Image.open(rewrite_file(save_image(tmp_path / "in.png", photo, pnginfo=text), ".png")[0]) as image:
        assert image.text["Title"] == "Café, 1952"


@pytest.mark.parametrize("name", [SPECIAL_CHARACTER_NAME, 'type="Bag" x', "type=1.jpg"])
def test_names_stay_text_in_xmp(tmp_path, photo, name):
    image = read_image(save_image(tmp_path / "in.png", photo))
    set_xmp_properties(image.metadata, {"Xmp.colorops.References": [name, "b.jpg"]})
    result = read_with_exiv2(rewrite_file(tmp_path / "in.png", ".jpg", image)[0])
    assert list(result.xmpData()["Xmp.colorops.References"].value()) == [name, "b.jpg"]


def test_a_long_editing_history_becomes_extended_xmp(tmp_path, photo):
    image = read_image(save_image(tmp_path / "in.png", photo))
    ancestors = [f"xmp.did:{number:040}" for number in range(2000)]
    set_xmp_properties(image.metadata, {"Xmp.photoshop.DocumentAncestors": ancestors, "Xmp.dc.source": "Box 12"})
    path, notes = rewrite_file(tmp_path / "in.png", ".jpg", image)
    assert b"Box 12" in path.read_bytes() and not notes


def test_a_tiff_has_one_page_and_a_bigtiff_keeps_its_captions(captioned_jpeg, monkeypatch):
    with tifffile.TiffFile(rewrite_file(captioned_jpeg, ".tif")[0]) as tiff:
        assert len(tiff.pages) == 1 and not tiff.is_bigtiff
    monkeypatch.setattr("colorops.files.codecs.tiff_writer.CLASSIC_BYTE_LIMIT", 1000)
    path, notes = rewrite_file(captioned_jpeg, ".tif")
    with tifffile.TiffFile(path) as tiff:
        assert tiff.is_bigtiff and tiff.pages[0].tags["Artist"].value == "D. Lange" and not notes
    assert np.array_equal(read_image(path).pixels, read_image(captioned_jpeg).pixels)


@pytest.mark.parametrize(("suffix", "encoding"), [(".jpg", "latin-1"), (".tif", "latin-1"), (".webp", "utf-8")])
def test_old_latin_1_captions_survive(captioned_jpeg, suffix, encoding):
    with_comment = captioned_jpeg.read_bytes().replace(b"\xff\xe1", b"\xff\xfe\0\6Caf\xe9\xff\xe1", 1)
    captioned_jpeg.write_bytes(
        with_comment.replace(b"Pea pickers", b"Cr\xe9mieux 36").replace(b"D. Lange", b"D. L\xe4nge")
    )
    written = rewrite_file(captioned_jpeg, suffix)[0].read_bytes()
    assert "Crémieux 36".encode(encoding) in written and b"D. L\xe4nge" in written
    assert suffix != ".jpg" or b"Caf\xe9" in written
