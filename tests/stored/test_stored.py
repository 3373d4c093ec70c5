"""What users stored with a release opens in every later one. The specimens are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from colorops.color.space import ADOBE_RGB, WIDE
from colorops.files.looks import read_look
from colorops.operators import Options, align_files, apply_files, match_files
from support import apply_grade, get_statuses, load_image, save_image, snapshot_directory

SPECIMENS = Path(__file__).parent / "v1"


@pytest.mark.parametrize(("name", "function"), [("look.cube", apply_grade), ("look.png", np.asarray)])
def test_looks(name, function):
    look, color = read_look(SPECIMENS / name), np.float32([0.5, 1, 0])
    assert look.source.is_equivalent(WIDE) and look.target.is_equivalent(ADOBE_RGB)
    assert look(color) == pytest.approx(function(color), abs=1e-4)


@pytest.mark.parametrize("retouched", [False, True])
def test_resume_records_still_tell_a_result_from_a_retouch(tmp_path, retouched):
    directory = shutil.copytree(SPECIMENS, tmp_path / "archive")
    if retouched:
        save_image(directory / "out/a.png", load_image(directory / "out/a.png") // 2)
    report = apply_files(
        directory / "in", directory / "look.cube", strength=0.5, options=Options(out=directory / "out")
    )
    assert get_statuses(report) == ["skipped" if retouched else "done"]


def test_records_protect_results_from_another_command_and_another_photograph(tmp_path, photos):
    directory = shutil.copytree(SPECIMENS, tmp_path / "archive")
    options, result = Options(out=directory / "out"), (directory / "out/a.png").read_bytes()
    assert "another command" in match_files(directory / "in", directory / "in/a.png", options=options).items[0].error
    save_image(directory / "in/a.png", photos["rocket"])
    assert (
        "another photograph" in apply_files(directory / "in", directory / "look.cube", options=options).items[0].error
    )
    assert (directory / "out/a.png").read_bytes() == result


@pytest.fixture
def bracket_archive(tmp_path, monkeypatch):
    """Version 0.1.0 ran `hdr-align in -o out --fuse fused.jpg --quality 80 --report out/report.json` here."""
    monkeypatch.chdir(shutil.copytree(SPECIMENS.with_name("v1-groups"), tmp_path / "archive"))
    return Path()


def fuse_bracket():
    return align_files("in", fuse="fused.jpg", options=Options(out="out", report="out/report.json"))


def test_a_group_is_redone_except_for_its_retouched_results(bracket_archive):
    retouched = save_image(bracket_archive / "out/b.jpg", load_image("out/b.jpg") // 2).read_bytes()
    report = fuse_bracket()
    assert get_statuses(report) == ["done", "skipped", "done"] and report.products[0].status == "done"
    assert Path("out/b.jpg").read_bytes() == retouched
    assert get_statuses(fuse_bracket()) == ["skipped"] * 3


def test_a_complete_group_output_is_not_replaced_by_a_partial_one(bracket_archive):
    fused = Path("fused.jpg").read_bytes()
    (bracket_archive / "in/c.jpg").unlink()
    for _ in range(2):
        assert "c.jpg, which is missing" in fuse_bracket().products[0].error
    assert Path("fused.jpg").read_bytes() == fused


def test_results_are_not_taken_as_inputs(bracket_archive):
    before = snapshot_directory(bracket_archive)
    report = align_files(".", options=Options(out="out", recursive=True, dry_run=True))
    assert [item.input.as_posix() for item in report.items] == ["in/a.jpg", "in/b.jpg", "in/c.jpg"]
    assert snapshot_directory(bracket_archive) == before
