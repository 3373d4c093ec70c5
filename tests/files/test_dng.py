import struct

import numpy as np
import pytest
import tifffile

from colorops.color.space import ADOBE_RGB, SRGB
from colorops.files.read import read_image, read_pixel_count, read_preview
from dng import photo_to_radiance, write_dng
from image_files import read_srgb

XYZ_TO_SRGB = np.array([[3.2405, -1.5371, -0.4985], [-0.9693, 1.876, 0.0416], [0.0556, -0.204, 1.0572]])
NEUTRAL, WHITE_LEVEL, GRAY = np.array([0.5, 1, 0.7]), 16383, 124
"""`GRAY` is 20 % reflectance in sRGB."""


def build_rational_tag(code, values):
    return code, "2i", np.size(values), [part for value in np.ravel(values) for part in (round(value * 1e4), 10000)]


def write_sensor_data(path, levels, *, is_mosaic=False, neutral=NEUTRAL, black_level=0, tags=(), **options):
    """Write (H, W, samples) `levels`, from 0 to 1, of a sensor with sRGB primaries and the sensitivities `NEUTRAL`."""
    codes = np.rint(black_level + levels * (WHITE_LEVEL - black_level)).astype(np.uint16)
    tags = [
        (50706, "B", 4, b"\1\4\0\0"),
        (50717, "I", 1, WHITE_LEVEL),
        (50778, "H", 1, 21),
        build_rational_tag(50721, NEUTRAL[:, None] * XYZ_TO_SRGB),
        *([] if neutral is None else [build_rational_tag(50728, neutral)]),
        *([(50714, "H", 1, black_level)] if black_level else []),
        *tags,
    ]
    if is_mosaic:
        codes = np.take_along_axis(codes, (np.indices(codes.shape[:2]) % 2).sum(0)[..., None], 2)[..., 0]
        tags += [(33421, "H", 2, (2, 2)), (33422, "B", 4, b"\0\1\1\2")]
    options |= {"photometric": "cfa"} if is_mosaic else {"photometric": 34892, "planarconfig": "contig"}
    tifffile.imwrite(path, codes, extratags=tags, subfiletype=0, metadata=None, **options)
    return path


def build_patches(right_levels):
    """Return sensor levels with a gray left half."""
    return np.hstack([np.full((64, 48, 3), 0.2 * NEUTRAL), np.full((64, 48, 3), right_levels)])


@pytest.mark.parametrize(("saturation", "black_level"), [(0.83, 0), (0.75, 2048), (0.95, 512), (1, 512)])
def test_early_saturation_gives_white_and_keeps_the_exposure(tmp_path, saturation, black_level):
    path = write_sensor_data(tmp_path / "a.dng", build_patches(saturation), is_mosaic=True, black_level=black_level)
    np.testing.assert_allclose(read_srgb(path)[32, [10, 80]], [[GRAY] * 3, [255] * 3], atol=1)


def test_bright_gray_surface_is_not_taken_for_saturation(tmp_path):
    path = write_sensor_data(tmp_path / "a.dng", build_patches(0.8 * NEUTRAL), is_mosaic=True)
    np.testing.assert_allclose(read_srgb(path)[32, 80], [231] * 3, atol=1)


@pytest.mark.parametrize("color", [(0.4, 0.1, 0.05), (0.05, 0.1, 0.4)])
def test_missing_white_balance_does_not_depend_on_content(tmp_path, color):
    path = write_sensor_data(tmp_path / "a.dng", build_patches(color), neutral=None)
    np.testing.assert_allclose(read_srgb(path)[32, 10], [GRAY] * 3, atol=1)


@pytest.mark.parametrize("is_mosaic", [False, True])
def test_white_balance_follows_as_shot_white_xy(tmp_path, is_mosaic):
    x, y = 0.4, 0.39
    illuminant = NEUTRAL * (XYZ_TO_SRGB @ [x, y, 1 - x - y])
    levels, tags = np.full((64, 96, 3), 0.2 * illuminant / illuminant.max()), [build_rational_tag(50729, [x, y])]
    path = write_sensor_data(tmp_path / "a.dng", levels, is_mosaic=is_mosaic, neutral=None, tags=tags)
    np.testing.assert_allclose(read_srgb(path)[32, 48], [GRAY] * 3, atol=1)


@pytest.mark.parametrize(
    ("sample_count", "options"),
    [(4, {}), (4, {"byteorder": ">"}), (3, {"compression": 52546, "tile": (32, 32)}), (1, {"compression": 52546})],
)
def test_infrared_and_jpeg_xl_data_decode_like_plain_data(tmp_path, sample_count, options):
    levels = build_patches((0.2, 0.1, 0.035))
    expected = read_srgb(write_sensor_data(tmp_path / "plain.dng", levels, is_mosaic=sample_count == 1))
    levels = np.dstack([levels, np.full((64, 96), 0.9)]) if sample_count == 4 else levels
    path = write_sensor_data(tmp_path / "a.dng", levels, is_mosaic=sample_count == 1, **options)
    assert np.array_equal(read_srgb(path), expected) and read_pixel_count(path) == 64 * 96


def build_opcode_list(tag, opcodes):
    parts = [struct.pack(">4I", identifier, 0x1030000, 0, len(data)) + data for identifier, data in opcodes]
    data = len(parts).to_bytes(4) + b"".join(parts)
    return tag, 7, len(data), data


def build_gain_map(area, right_gains):
    header = struct.pack(">8I2I4dI", *area, 1, 2, 1, 1, 0, 0, len(right_gains))
    return 9, header + np.array([[1] * len(right_gains), right_gains], ">f4").tobytes()


@pytest.mark.parametrize("variant", ["each Bayer site", "after demosaicing", "linear"])
def test_gain_map_corrects_lens_shading(tmp_path, variant):
    right_gains = np.array([3, 2, 1.5])
    levels = np.full((64, 96, 3), 0.2 * NEUTRAL) / (1 + (right_gains - 1) * (np.arange(96)[:, None] + 0.5) / 96)
    if variant == "each Bayer site":
        opcodes = [build_gain_map((y, x, 64, 96, 0, 1, 2, 2), [right_gains[y + x]]) for y, x in np.ndindex(2, 2)]
    else:
        opcodes = [build_gain_map((0, 0, 64, 96, 0, 3, 1, 1), right_gains)]
    tags = [build_opcode_list(51022 if variant == "after demosaicing" else 51009, opcodes)]
    path = write_sensor_data(tmp_path / "a.dng", levels, is_mosaic=variant != "linear", black_level=256, tags=tags)
    np.testing.assert_allclose(read_srgb(path), GRAY, atol=1)


def test_polynomial_opcode_linearizes_samples(tmp_path):
    tags = [build_opcode_list(51009, [(8, struct.pack(">9I3d", 0, 0, 64, 96, 0, 3, 1, 1, 2, 0, 0, 1))])]
    path = write_sensor_data(tmp_path / "a.dng", np.sqrt(build_patches(0.2 * NEUTRAL)), tags=tags)
    np.testing.assert_allclose(read_srgb(path), GRAY, atol=1)


@pytest.mark.parametrize("jpeg_previews", [False, True])
@pytest.mark.parametrize(("code", "space"), [(2, SRGB), (3, ADOBE_RGB)])
def test_preview_has_its_stated_color_space(tmp_path, photo, jpeg_previews, code, space):
    write_dng(
        tmp_path / "a.dng", photo_to_radiance(photo), [photo], jpeg_previews=jpeg_previews, tags=[(50970, "I", 1, code)]
    )
    assert read_preview(tmp_path / "a.dng").space.is_equivalent(space)
    assert read_image(tmp_path / "a.dng").pixels.shape == photo.shape
