"""Color codes, unusual profiles and JPEG variants."""

import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile

from colorops.color.space import ADOBE_RGB, SRGB
from colorops.errors import ColoropsError
from colorops.files.read import read_image
from colorops.files.write import write_image
from colorops.pixels import to_dtype, to_float
from image_files import insert_chunk, read_srgb
from support import compute_mean_difference, load_image, save_image, to_gray

PATCH = np.full((64, 64, 3), (200, 80, 60), np.uint8)


def write_with_color_codes(path, primaries, transfer):
    if path.suffix == ".png":
        insert_chunk(save_image(path, PATCH), b"cICP", bytes([primaries, transfer, 0, 1]))
    elif path.suffix == ".avif":
        path.write_bytes(imagecodecs.avif_encode(PATCH, level=95, primaries=primaries, transfer=transfer, matrix=6))
    else:
        codes = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
        pillow_heif.encode("RGB", (64, 64), PATCH.tobytes(), path, quality=95, save_nclx_profile=True, **codes)
    return path


@pytest.mark.parametrize("suffix", [".png", ".avif", ".heic"])
@pytest.mark.parametrize(
    ("primaries", "transfer", "expected"),
    [(1, 13, (200, 80, 60)), (12, 13, (216, 69, 50)), (9, 13, (244, 37, 50)), (1, 8, (229, 152, 133))],
)
def test_color_codes_are_applied(tmp_path, suffix, primaries, transfer, expected):
    source = write_with_color_codes(tmp_path / f"in{suffix}", primaries, transfer)
    write_image(tmp_path / f"out{suffix}", read_image(source))
    for path in (source, tmp_path / f"out{suffix}"):
        np.testing.assert_allclose(read_srgb(path)[9, 9], expected, atol=3)


@pytest.mark.parametrize("suffix", [".png", ".avif", ".heic"])
@pytest.mark.parametrize(("transfer", "name"), [(16, "PQ"), (18, "HLG")])
def test_hdr_transfer_is_refused(tmp_path, suffix, transfer, name):
    with pytest.raises(ColoropsError, match=f"HDR image .{name}"):
        read_image(write_with_color_codes(tmp_path / f"in{suffix}", 9, transfer))


def test_premultiplied_heic_is_unpremultiplied(tmp_path):
    pillow_heif.encode("RGBa", (64, 64), bytes([100, 40, 30, 128] * 4096), tmp_path / "a.heic", quality=100)
    np.testing.assert_allclose(read_srgb(tmp_path / "a.heic")[9, 9], (200, 80, 60), atol=3)


def test_premultiplied_avif_is_unpremultiplied(tmp_path):
    path = save_image(
        tmp_path / "a.avif", np.dstack([PATCH, PATCH[..., 0] // 2]), quality=100, alpha_premultiplied=True
    )
    np.testing.assert_allclose(read_srgb(path)[9, 9], (200, 80, 60), atol=4)


def build_scanner_profile(gamma, crosstalk):
    """Return an input profile that has only an A2B0 table."""
    rgb = np.indices((9, 9, 9)).reshape(3, -1).T / 8
    xyz = (rgb * (1 - crosstalk * np.ptp(rgb, axis=1, keepdims=True))) @ SRGB.to_xyz.T
    curves = [np.tile(np.linspace(0, 1, 256) ** exponent * 65535, 3) for exponent in (gamma, 1)]
    table = struct.pack(">4s4x3Bx9i2H", b"mft2", 3, 3, 9, *np.eye(3, dtype=int).ravel() << 16, 256, 256)
    table += np.concatenate([curves[0], xyz.ravel() * 32768, curves[1]]).round().astype(">u2").tobytes()
    header = struct.pack(
        ">I4xI12s12x4s28x3I48x", 144 + len(table), 0x2100000, b"scnrRGB XYZ ", b"acsp", 63190, 65536, 54061
    )
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize(("gamma", "crosstalk"), [(1, 0), (2.2, 0), (2.2, 0.2)])
@pytest.mark.parametrize("suffix", [".tif", ".jpg"])
def test_input_profile_needs_no_inverse_table(tmp_path, photo, gamma, crosstalk, suffix):
    values = to_dtype(SRGB.decode(to_float(photo)) ** (1 / gamma), np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", values, iccprofile=build_scanner_profile(gamma, crosstalk))
    write_image(tmp_path / f"out{suffix}", read_image(tmp_path / "in.tif"))
    assert compute_mean_difference(read_srgb(tmp_path / f"out{suffix}"), read_srgb(tmp_path / "in.tif")) < 2.5
    assert crosstalk or compute_mean_difference(read_srgb(tmp_path / "in.tif"), photo) < 0.5


def test_bmp_keeps_its_embedded_profile(tmp_path):
    data = save_image(tmp_path / "a.bmp", PATCH).read_bytes()
    header = bytearray(data[:54] + bytes(84))
    struct.pack_into("<II", header, 10, 138, 124)
    struct.pack_into("<4s52xII", header, 70, b"DEBM", 124 + len(data) - 54, len(ADOBE_RGB.icc))
    (tmp_path / "a.bmp").write_bytes(header + data[54:] + ADOBE_RGB.icc)
    assert read_srgb(tmp_path / "a.bmp")[0, 0].tolist() == [230, 79, 56]


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_without_end_marker_is_read_only_if_complete(tmp_path, photo, progressive):
    path = save_image(tmp_path / "a.jpg", photo, progressive=progressive)
    data, expected = path.read_bytes(), load_image(path)
    path.write_bytes(data[:-2])
    assert np.array_equal(read_srgb(path), expected)
    for end in (len(data) - 20, data.rindex(b"\xff\xc4"), data.rindex(b"\xff\xda")):
        path.write_bytes(data[:end])
        with pytest.raises(ColoropsError, match="damaged"):
            read_image(path)


def test_ultra_hdr_jpeg_gives_its_base_image(tmp_path, photo):
    radiance = np.dstack([4 * to_float(to_gray(photo)) ** 2.2] * 3 + [np.ones(photo.shape[:2])]).astype(np.float16)
    (tmp_path / "a.jpg").write_bytes(imagecodecs.ultrahdr_encode(radiance))
    image = read_image(tmp_path / "a.jpg")
    assert compute_mean_difference(image.pixels, load_image(tmp_path / "a.jpg")) < 1 and "gain map" in image.notes[0]


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (imagecodecs.jpegxl_encode(PATCH), "JPEG XL"),
        (imagecodecs.rgbe_encode(to_float(PATCH)), "Radiance HDR"),
        (imagecodecs.jpeg8_encode(PATCH.astype(np.uint16) * 16, bitspersample=12), "JPEG feature"),
        (b"%PDF-1.7\n", "PDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_format_is_named(tmp_path, data, name):
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(ColoropsError, match=name) as caught:
        read_image(tmp_path / "a.jpg")
    assert "damaged" not in str(caught.value)
