import json
import os
import pty
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from colorops.color.space import DISPLAY_P3, SRGB, convert_colors
from colorops.pixels import to_dtype, to_float
from colorops.version import __version__
from support import COMMAND, compute_mean_difference, run_colorops, save_image, to_gray, write_grade_look

COMMANDS = ["batch-colorize", "match", "apply", "raw-match", "pano-harmonize", "hdr-align", "convert", "run", "plugins"]


@pytest.fixture
def apply_arguments(tmp_path, photo, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_image(tmp_path / "in" / "a.jpg", photo)
    save_image(tmp_path / "in" / "b.png", photo)
    return "apply", "in", "--look", write_grade_look(tmp_path / "look.cube").name


def list_imports(*arguments):
    output = run_colorops(*arguments, env={"PYTHONPROFILEIMPORTTIME": 1})
    return {line.split("|")[-1].strip() for line in output.splitlines()}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"Example:\n    colorops {command} " in run_colorops(command, "--help")


def test_help_imports_nothing_heavy():
    assert "typer" in list_imports("--help") and not list_imports("--help") & {"numpy", "cv2", "joblib"}


def test_a_rerun_loads_no_decoder_and_no_model(tmp_path, photo):
    call = (
        "batch-colorize",
        save_image(tmp_path / "a.png", to_gray(photo)),
        "--ref",
        save_image(tmp_path / "ref.png", photo),
    )
    heavy = {"pyvips", "onnxruntime", "numba"}
    assert list_imports(*call) >= heavy and not list_imports(*call) & heavy


def test_version_and_completion():
    assert run_colorops("--version") == f"colorops {__version__}\n"
    completing = {"_COLOROPS_COMPLETE": "complete_bash", "COMP_WORDS": "colorops match --sa", "COMP_CWORD": 2}
    assert run_colorops(env=completing) == "--save-look\n"
    assert "_COLOROPS_COMPLETE" in run_colorops("--show-completion", "zsh")


def test_statuses_messages_and_the_report(apply_arguments, tmp_path):
    assert "2 done. Results are in in-graded" in run_colorops(*apply_arguments)
    (tmp_path / "in" / "c.jpg").write_bytes((tmp_path / "in" / "a.jpg").read_bytes()[:9000])
    output = run_colorops(*apply_arguments, "--report", "r.json", status=1)
    assert "Failed: in/c.jpg: the file is truncated" in output and "0 done, 2 skipped, 1 failed" in output
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["command"] == "apply"
    assert [(item["input"], item["output"], item["status"]) for item in report["items"]] == [
        ("in/a.jpg", "in-graded/a.jpg", "skipped"),
        ("in/b.png", "in-graded/b.png", "skipped"),
        ("in/c.jpg", None, "failed"),
    ]
    assert "absent.jpg does not exist" in run_colorops(*apply_arguments, "absent.jpg", status=2)


def test_quiet_and_dry_runs(apply_arguments, tmp_path):
    assert "in/a.jpg: would write in-graded/a.jpg; look: look.cube" in run_colorops(*apply_arguments, "--dry-run")
    assert not (tmp_path / "in-graded").exists()
    assert run_colorops(*apply_arguments, "-q") == ""
    assert "in/a.jpg: would skip" in run_colorops(*apply_arguments, "--dry-run")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_cannot_control_the_terminal(apply_arguments, tmp_path):
    name = os.fsdecode(b"caf\xe9\x1b[2J\n.jpg")
    (tmp_path / "in" / "a.jpg").rename(tmp_path / "in" / name)
    assert (
        "\x1b" not in run_colorops(*apply_arguments, "--report", "r.json") and (tmp_path / "in-graded" / name).exists()
    )


def test_a_phone_photo_is_delivered_in_one_call(tmp_path, photo):
    exif = Image.Exif()
    exif.update({272: "Phone", 0x8825: {1: "N", 2: (48.0, 51.0, 30.0)}})
    wide_gamut = to_dtype(convert_colors(to_float(photo), SRGB, DISPLAY_P3), np.uint8)
    heif = pillow_heif.from_pillow(Image.fromarray(wide_gamut))
    heif.save(tmp_path / "a.heic", quality=95, exif=exif.tobytes(), icc_profile=DISPLAY_P3.icc)
    run_colorops(*"convert a.heic -o a.jpg --profile srgb --max-size 150 --strip gps".split(), cwd=tmp_path)
    with Image.open(tmp_path / "a.jpg") as result:
        assert result.getexif()[272] == "Phone" and not result.getexif().get_ifd(0x8825)
        expected = np.asarray(Image.fromarray(photo).resize((150, 100), Image.Resampling.LANCZOS))
        assert compute_mean_difference(np.asarray(result), expected) < 4


def test_names_print_on_a_cp1252_console(apply_arguments, tmp_path):
    (tmp_path / "in" / "a.jpg").rename(tmp_path / "in" / "写真.jpg")
    for flags in (["--dry-run"], []):
        assert "\\u5199\\u771f.jpg" in run_colorops(*apply_arguments, *flags, env={"PYTHONIOENCODING": "cp1252"})


@pytest.mark.parametrize("flags", [["--look", "other.cube"], ["-o", "first", "-o", "second"]])
def test_a_repeated_flag_is_not_dropped(apply_arguments, flags):
    assert "takes one path, got 2" in run_colorops(*apply_arguments, *flags, status=2)


def test_a_terminal_gets_a_bar_with_the_time_left(apply_arguments):
    primary, secondary = pty.openpty()
    subprocess.run([COMMAND, *apply_arguments], stderr=secondary, env=os.environ | {"TERM": "xterm"}, check=True)
    output = os.read(primary, 1 << 16).decode()
    assert "Rendering" in output and "left" in output and "->" not in output


def test_the_first_run_says_what_it_compiles(apply_arguments, tmp_path):
    fresh = {"NUMBA_CACHE_DIR": tmp_path / "cache"}
    assert "Compiling" in run_colorops(*apply_arguments, env=fresh)
    assert "Compiling" not in run_colorops(*apply_arguments, "--overwrite", env=fresh)
