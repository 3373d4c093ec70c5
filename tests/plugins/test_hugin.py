import os
import re
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

import hosts
from colorops_plugins import HOSTS, Machine
from support import COMMAND, find_program, load_image, run_colorops, save_image


@pytest.fixture(scope="module")
def project(tmp_path_factory, photos):
    """Two tiles, the second a stop darker."""
    directory = tmp_path_factory.mktemp("l'été 100%")
    scene = cv2.resize(photos["coffee"], (1200, 800), interpolation=cv2.INTER_CUBIC)
    tiles = [
        save_image(directory / "left é.jpg", scene[:, :750]),
        save_image(directory / "right $HOME.jpg", (0.7 * scene[:, 450:]).astype(np.uint8)),
    ]
    return hosts.create_hugin_project(tiles, directory / "project.pto")


def test_the_sequence_blends_tiles_that_agree(project, photos):
    find_program("enblend")
    command = project.parent / "my $PATH's tools" / "colorops"
    command.parent.mkdir()
    command.symlink_to(COMMAND)
    before = set(project.parent.iterdir())
    process = hosts.run_hugin(project, "the été", command)
    assert process.returncode == 0, process.stdout
    assert {path.name for path in set(project.parent.iterdir()) - before} == {"the été.tif", "colorops.executor"}

    def compute_balance(image):
        quarter = image.shape[1] // 4
        return image[:, -quarter:].mean() / image[:, :quarter].mean()

    assert compute_balance(load_image(project.with_name("the été.tif"))) == pytest.approx(
        compute_balance(photos["coffee"]), rel=0.06
    )


def test_a_failure_stops_hugin_with_colorops_own_message(project, photos):
    save_image(project.with_name("rocket.jpg"), cv2.resize(photos["rocket"], (750, 800)))
    apart = project.with_name("apart.pto")
    moved = re.sub(r' y\S+(.*) n"right.*"', r' y20\1 n"rocket.jpg"', project.read_text())
    apart.write_text(re.sub(r"(?m)^p .*", "p f2 w3000 h600 v60 E0 R0", moved))
    process = hosts.run_hugin(apart, "apart")
    assert process.returncode != 0 and "Failed: apart0000.tif" in process.stdout, process.stdout


def test_the_step_never_replaces_a_users_own_tiles(project):
    tile = next(project.parent.glob("left*"))
    assert "temporary tiles" in run_colorops("plugins", "hugin-step", "--report", "p_colorops.json", tile, status=2)


def test_sequence_is_installed_where_the_installed_hugin_looks(project, tmp_path):
    (tmp_path / ".hugindata").mkdir()
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    # This stores a database in Hugin's user data directory.
    subprocess.run([find_program("hugin_lensdb"), "--compress"], env=environment, capture_output=True, check=True)
    (database,) = tmp_path.rglob("*.db")
    assert HOSTS["hugin"].get_directory(Machine("linux", tmp_path, environment)) == database.parent


def test_flatpak_sequence_starts_the_command_outside_the_sandbox(tmp_path):
    (tmp_path / ".var/app/net.sourceforge.Hugin").mkdir(parents=True)
    machine = Machine("linux", tmp_path, {}, Path(COMMAND))
    directory = HOSTS["hugin"].get_directory(machine)
    assert "--talk-name=org.freedesktop.Flatpak net.sourceforge.Hugin" in HOSTS["hugin"].install(machine, directory)
    program = re.search("Program=(.*)", (directory / "colorops.executor").read_text())[1]
    subprocess.run([program, "--version"], env=hosts.install_fake_flatpak_spawn(tmp_path), check=True)
    assert (tmp_path / "spawn.log").read_text() == f"{COMMAND} --version\n"
