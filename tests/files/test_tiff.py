import weakref

import numpy as np
import pytest
import tifffile

from colorops.errors import ColoropsError
from colorops.files.formats import TIFF
from colorops.files.metadata import get_exif_text
from colorops.files.metadata.ifd import LONG, SHORT, Layout, serialize_directory
from colorops.files.orientation import apply_orientation
from colorops.files.read import read_image, read_page_count, read_pixel_count
from colorops.files.write import Encoding, encode_pages
from colorops.pixels import to_float
from image_files import read_srgb, read_tags, write_tags
from support import to_gray


def write_single_strip(path, payload, width, height, tags):
    tags = {256: [width], 257: [height], 258: [8] * 3, 259: [1], 262: [2], 277: [3], 278: [height]} | tags
    directory = {tag: Layout().pack_integers(SHORT, *values) for tag, values in tags.items()}
    directory |= {273: Layout().pack_integers(LONG, 8), 279: Layout().pack_integers(LONG, len(payload))}
    path.write_bytes(serialize_directory(directory, "<", payload))
    return path


@pytest.mark.parametrize("is_big", [False, True])
def test_pages_round_trip_with_their_own_metadata(tmp_path, photo, is_big):
    source, pages = tmp_path / "in.tif", [photo, to_gray(photo)[:50], photo[::-1, :99]]
    with tifffile.TiffWriter(source, bigtiff=is_big) as writer:
        for index, page in enumerate(pages):
            tags = [(285, "s", 0, f"Page {index}"), (274, "H", 1, 1 + 5 * (index == 2))]
            writer.write(page, resolution=(100 + index,) * 2, extratags=tags, metadata=None)
            writer.write(page[::8, ::8], subfiletype=1, metadata=None)
            writer.write(np.ones(page.shape[:2], bool), subfiletype=4, photometric="mask", metadata=None)
    assert (read_page_count(source), read_pixel_count(source, 1)) == (3, 50 * 300)
    references = []

    def read_page(index):
        assert all(reference() is None for reference in references)  # earlier pages have been released
        image = read_image(source, page=index)
        references.append(weakref.ref(image.pixels))
        return image

    with (tmp_path / "out.tif").open("w+b") as file:
        assert not encode_pages(file, map(read_page, range(3)), 3, Encoding(TIFF))
    with tifffile.TiffFile(tmp_path / "out.tif") as tiff:
        assert [page.tags["PageName"].value for page in tiff.pages] == ["Page 0", "Page 1", "Page 2"]
        assert [page.resolution[0] for page in tiff.pages] == [100, 101, 102]
        assert np.array_equal(tiff.pages[2].asarray(), pages[2]) and tiff.pages[2].tags["Orientation"].value == 6
    assert "ExifTool:Warning" not in read_tags(tmp_path / "out.tif")
    with pytest.raises(ColoropsError, match="page must be between .* and 2, got 3"):
        read_image(source, page=3)


def test_truncated_chain_of_pages_gets_a_note(tmp_path, photo):
    for _ in range(2):
        tifffile.imwrite(tmp_path / "a.tif", photo, append=True)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        end = tiff.pages[1].offset
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:end])
    assert "truncated" in read_image(tmp_path / "a.tif").notes[0]


def test_image_in_a_subifd_is_read_instead_of_its_thumbnail(tmp_path, photo):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(photo[::8, ::8], subfiletype=1, subifds=1, extratags=[(315, "s", 0, "D. Lange")], metadata=None)
        writer.write(photo, subfiletype=0, metadata=None)
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image.pixels, photo) and get_exif_text(image.metadata, "Exif.Image.Artist") == "D. Lange"


def test_untagged_fourth_sample_is_not_alpha(tmp_path):
    image = read_image(
        write_single_strip(tmp_path / "a.tif", bytes([200, 80, 60, 100] * 4), 2, 2, {258: [8] * 4, 277: [4]})
    )
    assert image.alpha is None and (image.pixels == (200, 80, 60)).all() and "infrared" in image.notes[0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_subsampled_ycbcr_is_decoded(tmp_path, orientation):
    luma = np.arange(60, 180, 20, np.uint8).reshape(2, 3)
    payload = b"".join(bytes([value] * 4 + [128, 148]) for value in luma.ravel())
    path = write_single_strip(tmp_path / "a.tif", payload, 6, 4, {262: [6], 530: [2, 2], 274: [orientation]})
    expected = luma.repeat(2, 0).repeat(2, 1)[..., None] + np.array([28, -14, 0])
    np.testing.assert_allclose(read_srgb(path), apply_orientation(expected.astype(np.uint8), orientation), atol=1)


def test_dcf_adobe_rgb_mark_applies_to_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((8, 8, 3), (200, 80, 60), np.uint8))
    write_tags(tmp_path / "a.tif", {"ExifIFD:ColorSpace": 65535, "InteropIFD:InteropIndex": "R03"})
    assert read_srgb(tmp_path / "a.tif")[0, 0].tolist() == [230, 79, 56]


@pytest.mark.parametrize("scale", [1, 257])
def test_floats_that_are_cast_integers_are_rescaled(tmp_path, photo, scale):
    tifffile.imwrite(tmp_path / "a.tif", photo.astype(np.float32) * scale, photometric="rgb")
    assert np.array_equal(read_srgb(tmp_path / "a.tif"), photo)


def test_floats_above_white_fail_with_the_cause(tmp_path, photo):
    tifffile.imwrite(tmp_path / "a.tif", 4 * to_float(photo), photometric="rgb")
    with pytest.raises(ColoropsError, match="floating-point samples reach 4"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "rowsperstrip": 20}, {"tile": (64, 64)}])
def test_missing_strips_are_reported_as_damage(tmp_path, photo, options):
    tifffile.imwrite(tmp_path / "a.tif", photo, **options)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+b") as tiff:
        tiff.pages[0].tags["ImageLength"].overwrite(2 * len(photo))
    with pytest.raises(ColoropsError, match="damaged"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("tags", [{259: [32809]}, {262: [32845]}, {339: [2] * 3}])
def test_unsupported_variant_is_not_called_damaged(tmp_path, tags):
    with pytest.raises(ColoropsError, match="TIFF feature") as caught:
        read_image(write_single_strip(tmp_path / "a.tif", bytes(12), 2, 2, tags))
    assert "damaged" not in str(caught.value).partition("a.tif")[2]
