import imagecodecs
import numpy as np
import pytest
import tifffile

import hosts
from colorops.pixels import to_dtype
from support import (
    SPECIAL_CHARACTER_NAME,
    compute_colorfulness,
    compute_mean_difference,
    grade_image,
    load_image,
    save_image,
    to_gray,
)

SCRIPT = """
import os
os.chdir(%r)
resolve_path, reference = os.path.abspath, os.path.abspath(%r)

scan = load_image(resolve_path("scan.png"))
results["colorize"] = call_procedure("colorops-colorize", scan, reference)
results["layers"] = [layer.get_name() for layer in scan.get_layers()]
save_image(scan, resolve_path("colorized.png"))

scribbles_file = Gio.File.new_for_path(resolve_path("scribbles.png"))
scribbles = Gimp.file_load_layer(Gimp.RunMode.NONINTERACTIVE, scan, scribbles_file)
scan.insert_layer(scribbles, None, 0)
scribbles.set_offsets(60, 150)
results["hints"] = call_procedure("colorops-colorize", scan, reference, use_hints=True, hints=scribbles)
save_image(scan, resolve_path("hinted.png"))

unguided = load_image(resolve_path("scan.png"))
results["no reference"] = call_procedure("colorops-colorize", unguided, None)
save_image(unguided, resolve_path("unguided.png"))

deep = load_image(resolve_path("deep.png"))
results["match"] = call_procedure("colorops-match", deep, resolve_path("target.png"))
save_image(deep, resolve_path("matched.tif"))

negative = load_image(resolve_path("negative.png"))
results["restore"] = call_procedure("colorops-restore", negative, None, negative=True)
save_image(negative, resolve_path("positive.png"))

results["failure"] = call_procedure("colorops-colorize", deep, resolve_path("scan.png"))
results["layers after failure"] = len(deep.get_layers())
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory, photo):
    directory = tmp_path_factory.mktemp("gimp")
    save_image(directory / "scan.png", to_gray(photo))
    save_image(directory / "scribbles.png", np.full((8, 8, 4), (40, 80, 200, 255), np.uint8))
    save_image(directory / "negative.png", 255 - to_gray(photo))
    save_image(directory / "target.png", grade_image(photo))
    save_image(directory / f"{SPECIAL_CHARACTER_NAME}.jpg", photo[:, ::-1])
    (directory / "deep.png").write_bytes(imagecodecs.png_encode(to_dtype(photo, np.uint16)))
    return directory, hosts.run_gimp(directory, SCRIPT % (str(directory), f"{SPECIAL_CHARACTER_NAME}.jpg"))


def test_colorize_adds_a_color_layer_to_a_gray_image(session, photo):
    directory, results = session
    assert (results["colorize"], results["layers"]) == ("success", ["Colorized", "Background"])
    assert compute_colorfulness(load_image(directory / "colorized.png")) > 0.6 * compute_colorfulness(photo)


def test_a_layer_of_hints_is_applied_at_its_offset(session):
    directory, results = session
    assert results["hints"] == "success"
    before, after = (load_image(directory / name)[154, 64].astype(int) for name in ("colorized.png", "hinted.png"))
    assert before[0] > before[2] and after[2] > after[0]


def test_colorize_needs_no_reference(session):
    directory, results = session
    assert results["no reference"] == "success" and compute_colorfulness(load_image(directory / "unguided.png")) > 5


def test_match_keeps_16_bits(session, photo):
    directory, results = session
    matched = tifffile.imread(directory / "matched.tif", key=0)
    assert results["match"] == "success" and len(np.unique(matched)) > 2000
    assert compute_mean_difference(to_dtype(matched, np.uint8), grade_image(photo)) < 1


def test_restore_inverts_a_negative(session, photo):
    directory, results = session
    positive = load_image(directory / "positive.png")[..., 1]
    assert results["restore"] == "success" and np.corrcoef(positive.ravel(), to_gray(photo).ravel())[0, 1] > 0.95


def test_a_failure_shows_colorops_own_message(session):
    _, results = session
    assert "scan.png: the reference has no colour" in results["failure"]
    assert results["layers after failure"] == 2
