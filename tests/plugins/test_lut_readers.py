"""The manual's steps for using a saved look in other programs. ffmpeg's are in tests/files/test_looks.py."""

import subprocess

from colorops.color.space import SRGB
from support import compute_mean_difference, find_program, grade_image, load_image, save_image, write_grade_look


def test_rawtherapee_shows_a_hald_as_colorops_does(tmp_path, photo):
    look, source = write_grade_look(tmp_path / "look.png"), save_image(tmp_path / "in.tif", photo, icc_profile=SRGB.icc)
    (tmp_path / "look.pp3").write_text(f"[Film Simulation]\nEnabled=true\nClutFilename={look}\nStrength=100\n")
    subprocess.run(
        [
            find_program("rawtherapee-cli"),
            "-o",
            tmp_path / "out.tif",
            "-p",
            tmp_path / "look.pp3",
            "-t",
            "-b8",
            "-c",
            source,
        ],
        env={"HOME": str(tmp_path)},
        check=True,
    )
    assert compute_mean_difference(load_image(tmp_path / "out.tif"), grade_image(photo)) < 0.5
