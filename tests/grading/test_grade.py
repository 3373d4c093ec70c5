import numpy as np
import pytest

import colorops
from colorops.inference import weights
from colorops.pixels import to_dtype
from support import save_image

LUMA = np.float32([0.299, 0.587, 0.114])
GRADES = {
    "black and white": lambda rgb: (rgb @ LUMA)[..., None].repeat(3, 2),
    "sepia": lambda rgb: (rgb @ LUMA)[..., None] ** np.float32([0.8, 1, 1.35]),
    "cool and matte": lambda rgb: np.float32([0.1, 0.13, 0.2]) + np.float32([0.72, 0.78, 0.8]) * rgb,
}


@pytest.mark.parametrize("name", GRADES)
def test_a_strong_grade_arrives_once(scenes, compute_delta_e, name):
    image, target = scenes["astronaut"], GRADES[name](scenes["motorcycle"])
    expected = GRADES[name](image)
    limit = 0.45 * compute_delta_e(image, expected)
    assert compute_delta_e(colorops.match(image, target), expected) < limit
    assert compute_delta_e(colorops.match(expected, target), expected) < limit


def test_black_and_white_leaves_no_color(scenes):
    result = colorops.match(scenes["astronaut"], GRADES["black and white"](scenes["motorcycle"]))
    assert np.ptp(result, axis=2).max() < 0.01


@pytest.mark.parametrize("target", ["motorcycle", "portrait"])
def test_the_content_of_an_ungraded_target_is_not_copied(scenes, compute_delta_e, target):
    image = scenes["astronaut"]
    assert compute_delta_e(colorops.match(image, scenes[target]), image) < 2.5
    assert compute_delta_e(colorops.match(image, scenes[target], model="distribution"), image) > 5


def test_the_look_keeps_tones_in_order(scenes):
    table = colorops.estimate_look(scenes["coffee"], GRADES["cool and matte"](scenes["portrait"])).look.table @ LUMA
    assert (table[1:, 1:, 1:] > table[:-1, :-1, :-1]).all()


def test_only_an_unrelated_target_needs_the_network(tmp_path, monkeypatch, scenes):
    monkeypatch.setattr(weights.platformdirs, "user_cache_dir", lambda name: tmp_path / "cache")
    paths = [save_image(tmp_path / f"{name}.png", to_dtype(scenes[name], np.uint8)) for name in ("coffee", "rocket")]
    related, unrelated = colorops.match_files(paths, paths[0], model_dir=tmp_path).items
    assert related.details["transfer"] == "registered" and "--model distribution" in unrelated.error
