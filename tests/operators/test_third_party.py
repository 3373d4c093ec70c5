"""The manual's example operator, as an installed package and as part of a script."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from support import PROJECT_ROOT, load_image, run_colorops, save_image, write_grade_look

MANUAL = (PROJECT_ROOT / "docs/operators.md").read_text()
OPERATOR_SOURCE, SCRIPT_SOURCE = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[:2]


@pytest.fixture
def project(tmp_path, photo):
    save_image(tmp_path / "scans" / "warm.png", photo // 2)
    save_image(tmp_path / "scans" / "neutral.png", photo[..., 1] // 2)
    return tmp_path


def assert_is_balanced(path):
    assert np.ptp(load_image(path).mean((0, 1))) < 1


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    (directory / "gray_world.py").write_text(OPERATOR_SOURCE)
    (directory / "pyproject.toml").write_text(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    flags = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", directory / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, directory], check=True)
    return {"PYTHONPATH": directory / "site"}


def test_an_installed_operator_has_help(environment):
    assert re.search(r"gray-world +Remove a colour cast", run_colorops("--help", env=environment))
    assert "--strength" in run_colorops("gray-world", "--help", env=environment)


def test_an_installed_operator_is_a_command_with_a_review_page(environment, project):
    run_colorops("gray-world", "scans", "--review", "r.html", cwd=project, env=environment)
    assert_is_balanced(project / "scans-gray-world" / "warm.png")
    data = json.loads(re.search(r'id="data">(.*?)</script>', (project / "r.html").read_text())[1])
    assert data["items"][0]["details"]["fields"][0][0] == "Colour cast, stops"
    assert [item["row"]["name"] for item in data["items"]] == ["warm.png", "neutral.png"]
    output = run_colorops("gray-world", "scans", "--strength", 3, cwd=project, env=environment, status=2)
    assert "strength must be between 0 and 1, got 3" in output


def test_an_installed_operator_is_a_recipe_step(environment, project):
    write_grade_look(project / "film.cube")
    (project / "r.toml").write_text('step = [{operator = "apply", look = "film.cube"}, {operator = "gray-world"}]')
    run_colorops("run", "r.toml", "scans", cwd=project, env=environment)
    assert_is_balanced(project / "scans-r" / "neutral.png")


def test_a_broken_package_disables_only_its_own_command(project):
    (metadata_directory := project / "broken-1.dist-info").mkdir()
    (metadata_directory / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text("[colorops.operators]\nbroken = absent:A\napply = absent:B\n")
    environment = {"PYTHONPATH": project}
    assert "Apply a saved look" in run_colorops("--help", env=environment)
    assert "broken cannot be imported" in run_colorops("broken", "scans", env=environment, status=2)


@pytest.mark.parametrize("has_thread", [False, True])
def test_an_operator_of_a_script_runs_in_the_workers(project, has_thread):
    thread = "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n" * has_thread
    script, result = project / "script.py", project / "scans-gray-world" / "warm.png"
    script.write_text(thread + OPERATOR_SOURCE + SCRIPT_SOURCE.replace("0.8", "1"))
    completed = subprocess.run([sys.executable, script], cwd=project, capture_output=True, text=True)
    assert (completed.returncode, completed.stderr) == (0, "")
    assert_is_balanced(result)

    script.write_text(script.read_text().replace("* model", "* model / 2"))
    brightness = load_image(result).mean()
    subprocess.run([sys.executable, script], cwd=project, check=True)
    assert load_image(result).mean() == pytest.approx(brightness / 2, abs=1)
