"""digiKam and Lightroom cannot run here, so these tests call the scripts as their documentation says they do."""

import os
import shlex
import subprocess

import hosts
from dng import photo_to_radiance, write_dng
from support import (
    SPECIAL_CHARACTER_NAME,
    compute_mean_difference,
    grade_image,
    load_image,
    run_colorops,
    save_image,
    write_grade_look,
)


def run_digikam_script(source, result, *options, env=None):
    """Substitute the paths as digiKam does, and run the line in bash."""
    line = run_colorops("plugins", "install", "digikam", *options, env=env).splitlines()[-1]
    result.touch()
    script = line.replace("$OUTPUT", shlex.quote(str(result))).replace("$INPUT", shlex.quote(str(source)))
    subprocess.run(["bash", "-c", script], env=os.environ | (env or {}), check=True)


def write_recipe(directory):
    write_grade_look(directory / "film.cube")
    recipe = '[[step]]\noperator = "apply"\nlook = "film.cube"\n[output]\nformat = "png"\nmax-size = 150\n'
    (directory / "web.toml").write_text(recipe)
    return directory / "web.toml"


def test_digikam_script_writes_only_its_output(tmp_path, photo):
    look = write_grade_look(tmp_path / f"$INPUT {SPECIAL_CHARACTER_NAME}.cube")
    source = save_image(tmp_path / "album" / f"{SPECIAL_CHARACTER_NAME}.jpg", photo)
    run_digikam_script(source, result := source.with_name("BatchTool-x.digikamtempfile.jpg"), "--look", look)
    assert compute_mean_difference(load_image(result), grade_image(load_image(source))) < 2.5
    assert set(source.parent.iterdir()) == {source, result}


def test_digikam_flatpak_runs_a_recipe_on_a_raw_input(tmp_path, photo):
    write_dng(tmp_path / "a.dng", photo_to_radiance(photo))
    (tmp_path / ".var/app/org.kde.digikam").mkdir(parents=True)
    environment = hosts.install_fake_flatpak_spawn(tmp_path) | {"HOME": str(tmp_path)}
    result = tmp_path / "BatchTool-x.digikamtempfile.dng"
    run_digikam_script(tmp_path / "a.dng", result, "--recipe", write_recipe(tmp_path), env=environment)
    assert load_image(result).shape == (100, 150, 3) and "digikam-step" in (tmp_path / "spawn.log").read_text()


def test_lightroom_action_runs_a_recipe(tmp_path, photo):
    run_colorops("plugins", "install", "lightroom", "--folder", tmp_path, "--recipe", write_recipe(tmp_path))
    subprocess.run([tmp_path / "colorops run web.sh", save_image(tmp_path / "export/a.jpg", photo)], check=True)
    (result,) = tmp_path.glob("export/*/a.png")
    assert load_image(result).shape == (100, 150, 3)


def test_lightroom_action_processes_exports_and_shows_failures(tmp_path, photo):
    run_colorops(
        "plugins",
        "install",
        "lightroom",
        "--folder",
        tmp_path,
        "--look",
        write_grade_look(tmp_path / f"{SPECIAL_CHARACTER_NAME}.cube"),
    )
    exported = [save_image(tmp_path / "export" / name, photo) for name in (f"{SPECIAL_CHARACTER_NAME}.png", "b.png")]
    subprocess.run([tmp_path / "colorops apply.sh", *exported], check=True)
    assert all(
        compute_mean_difference(load_image(path.parent / "graded" / path.name), grade_image(photo)) < 1
        for path in exported
    )

    viewer = tmp_path / "open"
    viewer.write_text('#!/bin/sh\ncat "$2"\n')
    viewer.chmod(0o755)
    exported[1].write_text("cut")
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    process = subprocess.run(
        [tmp_path / "colorops apply.sh", *exported], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 1 and "b.png: it does not start like a PNG" in process.stdout
