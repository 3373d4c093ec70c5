import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from colorops.color.space import ADOBE_RGB, SRGB
from colorops.errors import ColoropsError
from colorops.files.read import read_image
from colorops.pixels import to_dtype, to_float
from image_files import read_srgb
from support import compute_mean_difference, save_image, to_gray

D50 = (0.3457, 0.3585, 1)
LINEAR = imagecodecs.cms_profile(
    "rgb", whitepoint=(0.3127, 0.329, 1), primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1), gamma=1.0
)


def encode_lab(photo):
    lab = imagecodecs.cms_transform(
        to_float(photo), SRGB.icc, imagecodecs.cms_profile("lab4"), colorspace="rgb", outcolorspace="lab", intent=1
    )
    return np.rint(lab * [655.35, 256, 256]).astype(int).astype(np.uint16)


TIFFS = {
    "big-endian": lambda p: (to_dtype(p, np.uint16), {"byteorder": ">"}),
    "planar": lambda p: (np.moveaxis(p, 2, 0), {"planarconfig": "separate", "photometric": "rgb"}),
    "tiled zstd": lambda p: (p, {"tile": (64, 64), "compression": "zstd"}),
    "BigTIFF": lambda p: (p, {"bigtiff": True}),
    "32-bit": lambda p: (p.astype(np.uint32) * 0x01010101, {"photometric": "rgb"}),
    "float": lambda p: (to_float(p), {"photometric": "rgb"}),
    "linear float": lambda p: (SRGB.decode(to_float(p)), {"photometric": "rgb", "iccprofile": LINEAR}),
    "linear 16-bit": lambda p: (to_dtype(SRGB.decode(to_float(p)), np.uint16), {"iccprofile": LINEAR}),
    "Lab": lambda p: (encode_lab(p), {"photometric": "cielab"}),
    "plain CMYK": lambda p: (np.dstack([255 - p, 0 * p[..., 0]]), {"photometric": "separated"}),
    "infrared": lambda p: (np.dstack([p, p[..., 0]]), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
}


@pytest.mark.parametrize("variant", TIFFS)
def test_tiff_variants_decode_to_the_same_image(tmp_path, photo, variant):
    values, options = TIFFS[variant](photo)
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    assert compute_mean_difference(read_srgb(tmp_path / "a.tif"), photo) < 0.2
    assert read_image(tmp_path / "a.tif").alpha is None


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("mode", ["1", "P", "L", "LA"])
def test_simple_modes_read_as_pillow_shows_them(tmp_path, photo, name, mode):
    image = Image.fromarray(photo).convert(mode)
    image.save(tmp_path / name, **({"compression": "group4"} if (mode, name) == ("1", "a.tif") else {}))
    assert np.array_equal(read_srgb(tmp_path / name), np.asarray(image.convert("RGB")))


def test_min_is_white_tiff_is_inverted(tmp_path, photo):
    tifffile.imwrite(tmp_path / "a.tif", ~to_dtype(to_gray(photo), np.uint16), photometric="miniswhite")
    assert np.array_equal(read_srgb(tmp_path / "a.tif")[..., 0], to_gray(photo))


def test_a_gray_profile_is_applied(tmp_path):
    profile = imagecodecs.cms_profile("gray", whitepoint=D50, gamma=1.0)
    path = save_image(tmp_path / "a.png", np.full((8, 8), 128, np.uint8), icc_profile=profile)
    assert read_srgb(path)[0, 0, 0] == 188


def test_a_cameras_adobe_rgb_mark_counts_as_a_profile(tmp_path, photo):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    assert read_image(save_image(tmp_path / "a.jpg", photo, exif=exif)).space.is_equivalent(ADOBE_RGB)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, photo, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    with Image.open(save_image(tmp_path / "a.png", photo, exif=exif)) as image:
        assert np.array_equal(read_srgb(tmp_path / "a.png"), np.asarray(ImageOps.exif_transpose(image)))


def test_content_decides_the_format(tmp_path, photo):
    assert np.array_equal(read_srgb(save_image(tmp_path / "a.png", photo).rename(tmp_path / "a.jpg")), photo)


def test_transparent_pixels_contribute_no_color_when_downscaled(tmp_path):
    layer = np.zeros((64, 64, 4), np.uint8)
    layer[:, :31] = (200, 10, 10, 255)
    assert tuple(read_image(save_image(tmp_path / "a.png", layer), 16).pixels[0, 7]) == (200, 10, 10)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.avif"])
@pytest.mark.parametrize("fraction", [0.01, 0.7])
def test_a_truncated_file_is_refused(tmp_path, photo, name, fraction):
    data = save_image(tmp_path / name, photo).read_bytes()
    (tmp_path / name).write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(ColoropsError, match="damaged"):
        read_image(tmp_path / name)


def test_a_jpeg_with_missing_data_is_refused(tmp_path, photo):
    data = save_image(tmp_path / "a.jpg", photo).read_bytes()
    (tmp_path / "a.jpg").write_bytes(data[:5000] + data[9000:])
    with pytest.raises(ColoropsError, match="damaged"):
        read_image(tmp_path / "a.jpg")


def test_padding_between_jpeg_segments_is_harmless(tmp_path, photo):
    data = save_image(tmp_path / "a.jpg", photo).read_bytes()
    (tmp_path / "b.jpg").write_bytes(data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1))
    assert np.array_equal(read_srgb(tmp_path / "b.jpg"), read_srgb(tmp_path / "a.jpg"))


def test_too_many_pixels_are_refused_from_the_header(tmp_path, photo):
    data = bytearray(cv2.imencode(".png", photo)[1])
    struct.pack_into(">II", data, 16, 50000, 50000)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ColoropsError, match="50000 x 50000 .* limit"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(("gamma", "expected"), [(100000, 188), (45455, 128)])
def test_a_pngs_gamma_is_applied(tmp_path, channels, gamma, expected):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", gamma.to_bytes(4))
    assert (
        read_srgb(save_image(tmp_path / "a.png", np.full((8, 8, *channels), 128, np.uint8), pnginfo=chunks)) == expected
    ).all()
