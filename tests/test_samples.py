"""Every sample, as a new user meets it: installed from a wheel or a git URL, and run outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from make_pictures import PANELS, list_tasks
from support import PROJECT_ROOT, find_program

SAMPLES = sorted(path.parent.name for path in PROJECT_ROOT.glob("sample_projects/*/README.md"))
PIP = [sys.executable, "-m", "pip", "--quiet"]
OWN_PACKAGE_ONLY = ["--no-deps", "--no-index"]


@pytest.fixture(scope="module", params=["wheel", "git URL"])
def environment(request, tmp_path_factory):
    directory, source = tmp_path_factory.mktemp("user"), PROJECT_ROOT
    if request.param == "git URL":
        if not (PROJECT_ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        find_program("git")
        source = f"git+{PROJECT_ROOT.as_uri()}"
    subprocess.run([*PIP, "wheel", *OWN_PACKAGE_ONLY, "--no-build-isolation", "-w", directory, source], check=True)
    venv.create(directory / "venv")
    subprocess.run(
        [*PIP, "--python", directory / "venv/bin/python", "install", *OWN_PACKAGE_ONLY, *directory.glob("*.whl")],
        check=True,
    )
    # The dependencies are borrowed. A path in a .pth file does not bring along the editable install that lies there.
    (next(directory.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return os.environ | {"PATH": f"{directory / 'venv/bin'}:{os.environ['PATH']}", "PYTHONPATH": ""}


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_commands_work(environment, sample, tmp_path):
    directory = shutil.copytree(PROJECT_ROOT / "sample_projects" / sample, tmp_path / sample, ignore=lambda *_: ["out"])
    commands = re.search(r"```sh\n(.*?)```", (directory / "README.md").read_text(), re.DOTALL)[1]
    completed = subprocess.run(["sh", "-ec", commands], cwd=directory, env=environment, capture_output=True, text=True)
    assert completed.returncode == 0 and " done. Results are in out" in completed.stderr, completed.stderr
    assert all((directory / path).exists() for path in re.findall(r"out/\S+", commands))


@pytest.mark.parametrize("environment", ["wheel"], indirect=True)
@pytest.mark.parametrize("name", PANELS)
def test_the_manuals_tasks_work(environment, name, tmp_path):
    ((sample, command),) = [task[:2] for task in list_tasks() if task[2] == name]
    directory = shutil.copytree(PROJECT_ROOT / "sample_projects" / sample, tmp_path / sample, ignore=lambda *_: ["out"])
    subprocess.run(["sh", "-ec", command], cwd=directory, env=environment, check=True)
    assert list(directory.glob(PANELS[name][1]))


@pytest.mark.parametrize("host", ["darktable", "gimp", "hugin"])
def test_the_plugins_ship(environment, host, tmp_path):
    command = shutil.which("colorops", path=environment["PATH"])
    subprocess.run([command, "plugins", "install", host, "--folder", tmp_path], env=environment, check=True)
    assert any(command in path.read_text() for path in Path(tmp_path).rglob("colorops.*"))
