import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest

from colorops.color.look import Look, build_lattice
from colorops.color.space import ADOBE_RGB, WIDE
from colorops.errors import ColoropsError
from colorops.files.looks import CUBE_BYTE_LIMIT, read_look, write_look
from colorops.operators import Options, apply_files
from colorops.pixels import to_dtype, to_float
from support import apply_grade, find_program, load_image, save_image, write_grade_look


def run_ffmpeg(*arguments):
    subprocess.run([find_program("ffmpeg"), "-v", "error", *map(str, arguments)], check=True)


@pytest.mark.parametrize("name", ["look.cube", "look.png", "LOOK.CUBE"])
def test_a_saved_look_round_trips_with_its_color_spaces(tmp_path, photo, name):
    look = replace(Look.sample(apply_grade), source=WIDE, target=ADOBE_RGB)
    write_look(tmp_path / name, look)
    loaded = read_look(tmp_path / name)
    assert loaded.source.is_equivalent(WIDE) and loaded.target.is_equivalent(ADOBE_RGB)
    assert np.abs(loaded(to_float(photo)) - look(to_float(photo))).max() < 0.003


@pytest.mark.parametrize("name", ["look.cube", "look.png"])
def test_ffmpeg_agrees_to_one_step(tmp_path, photos, name):
    source, look = save_image(tmp_path / "in.png", photos["astronaut"]), tmp_path / name
    write_look(look, Look.sample(lambda rgb: 1.3 * apply_grade(rgb) - 0.3 * rgb[:, ::-1] ** 2))
    reader = ["-vf", f"lut3d={look}"] if name == "look.cube" else ["-i", look, "-filter_complex", "haldclut"]
    run_ffmpeg("-i", source, *reader, "-pix_fmt", "rgb24", tmp_path / "expected.png")
    apply_files(source, look, options=Options(out=tmp_path / "actual.png"))
    assert np.abs(load_image(tmp_path / "actual.png").astype(int) - load_image(tmp_path / "expected.png")).max() <= 1


def test_ffmpegs_8_bit_hald_is_the_identity(tmp_path, photo):
    run_ffmpeg("-f", "lavfi", "-i", "haldclutsrc=4", "-frames:v", 1, "-pix_fmt", "rgb24", tmp_path / "hald.png")
    assert np.abs(read_look(tmp_path / "hald.png")(to_float(photo)) * 255 - photo).max() < 1.01


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_cube_with_windows_encoding_and_line_endings_is_read(tmp_path, encoding):
    clean = write_grade_look(tmp_path / "clean.cube")
    (tmp_path / "w.cube").write_text(clean.read_text().replace("colorops look", "Été"), encoding, newline="\r\n")
    assert np.array_equal(read_look(tmp_path / "w.cube").table, read_look(clean).table)


def test_a_photograph_is_not_a_look(tmp_path, photo):
    with pytest.raises(ColoropsError, match="photo.png: .*Hald.*colorops match"):
        read_look(save_image(tmp_path / "photo.png", photo))


def test_an_oversized_cube_is_refused_unread(tmp_path):
    with (tmp_path / "huge.cube").open("wb") as file:
        file.truncate(CUBE_BYTE_LIMIT + 1)
    with pytest.raises(ColoropsError, match="huge.cube: .*limit"):
        read_look(tmp_path / "huge.cube")


def apply_hue_rotation(rgb):
    return 0.6 * rgb + 0.4 * rgb[:, [1, 2, 0]] ** 2


def convert_to_monochrome(rgb):
    return (rgb @ np.float32([[0.6], [0.3], [0.1]])).repeat(3, 1)


@pytest.mark.parametrize("function", [np.asarray, apply_hue_rotation, convert_to_monochrome, lambda rgb: 1 - rgb])
@pytest.mark.parametrize(
    ("node_count", "column_count"), [(64, None), (16, None), (64, 8), (16, 4), (32, 32), (16, 1), (32, 8)]
)
def test_hald_tiled_and_strip_layouts_are_detected(tmp_path, photo, function, node_count, column_count):
    table = to_dtype(Look.sample(function, node_count).table.transpose(2, 1, 0, 3), np.uint8)
    if column_count:
        pixels = np.vstack([np.hstack(row) for row in np.split(table, node_count // column_count)])
    else:
        pixels = table.reshape(round(node_count**1.5), -1, 3)
    rgb = to_float(photo).reshape(-1, 3)
    assert np.abs(read_look(save_image(tmp_path / "lut.png", pixels))(rgb) - function(rgb)).max() < 0.005


def test_strip_with_green_from_the_bottom_is_flipped(tmp_path):
    strip = to_dtype(np.hstack(build_lattice(16).transpose(2, 1, 0, 3))[::-1], np.uint8)
    np.testing.assert_allclose(read_look(save_image(tmp_path / "lut.png", strip)).table, build_lattice(16), atol=0.003)


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea", "rocket"])
def test_photograph_with_the_size_of_a_hald_is_refused(tmp_path, photos, name):
    with pytest.raises(ColoropsError, match="no lookup table"):
        read_look(save_image(tmp_path / "photo.jpg", cv2.resize(photos[name], (512, 512))))


@pytest.mark.parametrize(("header", "max_code"), [("", 1023), ("# comment\r\n", 4095), ("3DMESH\nMesh 4 16\n", 65535)])
def test_3dl_is_read_at_each_bit_depth(tmp_path, header, max_code):
    table = Look.sample(apply_hue_rotation, 17).table
    levels = " ".join(str(min(64 * index, 1023)) for index in range(17))
    rows = "".join("{:.0f} {:.0f} {:.0f}\n".format(*row) for row in table.reshape(-1, 3) * max_code)
    (tmp_path / "look.3DL").write_text(f"{header}{levels}\n{rows}LUT8\ngamma 1.0\n")
    np.testing.assert_allclose(read_look(tmp_path / "look.3DL")(build_lattice(17)), table, atol=0.001)
    (tmp_path / "look.3DL").write_text(f"{levels}\n{rows}1 2\n")
    with pytest.raises(ColoropsError, match="line 4915: expected 3 integers"):
        read_look(tmp_path / "look.3DL")


def test_unsupported_lut_format_is_named(tmp_path):
    (tmp_path / "film.csp").write_text("CSPLUTV100\n3D\n")
    with pytest.raises(ColoropsError, match="Cinespace.*Export the look as .cube"):
        read_look(tmp_path / "film.csp")
