"""What the tests of files and commands share. Pillow is the reader and writer that is independent of colorops."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from colorops.color.look import Look
from colorops.files.looks import write_look

SCRIPTS = sysconfig.get_path("scripts")
COMMAND = shutil.which("colorops", path=SCRIPTS)
PROJECT_ROOT = Path(__file__).parent.parent
SPECIAL_CHARACTER_NAME = 'l\'été "52" $HOME 100% `id` & <b>'
"""A name that breaks whatever treats it as code."""


def run_colorops(*arguments, status=0, cwd=None, env=None, **options):
    """Run the installed command, check its exit status, and return all that it printed."""
    completed = subprocess.run(
        [COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        timeout=300,
        **options,
    )
    assert completed.returncode == status and not re.search(r"Traceback|Warning: ", completed.stdout), completed.stdout
    return completed.stdout


def find_program(name):
    """The path of an external program. Its absence skips the test, except in CI."""
    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **({"quality": 95} if path.suffix.lower() == ".jpg" else {}) | options)
    return path


def load_image(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def to_gray(photo):
    return np.asarray(Image.fromarray(photo).convert("L"))


def apply_grade(rgb):
    """A known look on floats."""
    return np.float32([0.9, 0.85, 0.75]) * rgb ** np.float32([0.85, 1.0, 1.2]) + np.float32([0.05, 0.03, 0.1])


def grade_image(photo):
    return np.rint(apply_grade(photo / np.float32(255)) * 255).astype(np.uint8)


def write_grade_look(path):
    write_look(path, Look.sample(apply_grade))
    return path


def compute_mean_difference(a, b):
    """The mean absolute difference of two 8-bit images."""
    assert a.shape == b.shape
    return float(np.abs(a.astype(float) - b).mean())


def compute_colorfulness(rgb):
    return float(np.ptp(rgb, axis=2).mean())


def read_report_items(report):
    """A report file's items, by the input's name."""
    return {Path(item["input"]).name: item for item in json.loads(report.read_bytes())["items"]}


def get_statuses(report):
    return [item.status for item in report.items]


def snapshot_directory(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def wait_until(condition, timeout_seconds=120):
    """The timeout only keeps a broken test from hanging."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
