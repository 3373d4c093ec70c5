"""Properties of the trained method. The references show other scenes than the scans."""

import cv2
import numpy as np
import pytest
import skimage.data

from colorops.color.lab import to_lab
from colorops.colorize import analyse_reference, analyse_scan, colorize, estimate, render
from colorops.colorize.scribbles import Scribbles
from colorops.colorize.semantic.network import MAX_HINT_POINTS, sample_hints
from colorops.colorize.semantic.references import MAX_REFERENCES, ReferenceFeatures, weigh_references
from colorops.colorize.semantic.smoothing import smooth_colors
from colorops.pixels import to_dtype

CHEEK, BACKDROP = np.s_[118:130, 192:204], np.s_[70:130, 305:325]
LIPS, TEETH = np.s_[149:151, 218:230], np.s_[144:147, 218:230]
"""In the astronaut's photograph."""


def get_mean_ab(image, region):
    return to_lab(image[region])[..., 1:].mean((0, 1))


def rotate_hues(photo, degrees):
    lab = to_lab(photo)
    lab[..., 1:] = cv2.transform(lab[..., 1:], cv2.getRotationMatrix2D((0, 0), degrees, 1))
    return to_dtype(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), np.uint8)


@pytest.fixture(scope="module")
def astronaut(photos, to_lightness):
    return to_lightness(photos["astronaut"])


@pytest.fixture(scope="module")
def analysis(astronaut, model):
    return analyse_scan(astronaut, model=model)


@pytest.fixture(scope="module")
def album(small_photos, model):
    names = "portrait", "chelsea", "coffee", "rocket", "motorcycle_right"
    return {name: analyse_reference(small_photos[name], model=model) for name in names}


@pytest.mark.parametrize("names", [[], ["portrait"], ["rocket"]])
def test_a_face_has_skin_lips_and_teeth_and_no_halo(astronaut, analysis, album, names):
    result = render(astronaut, estimate(analysis, [album[name] for name in names]))
    cheek, lips, teeth, backdrop = (get_mean_ab(result, region) for region in (CHEEK, LIPS, TEETH, BACKDROP))
    assert 6 < cheek[0] < 25 and 6 < cheek[1] < 30
    assert lips[0] > cheek[0] and teeth[0] < 0.7 * lips[0]
    assert backdrop[0] < 0.35 * cheek[0]


def test_without_a_reference_grass_is_green_and_the_sky_is_not():
    result = colorize(skimage.data.camera())
    grass, sky = get_mean_ab(result, np.s_[250:350, 400:500]), get_mean_ab(result, np.s_[10:100, 350:500])
    assert grass[0] < -3 and grass[1] > 8 and sky[1] < 3


def test_a_second_view_of_the_scene_wins_even_in_unusual_colors(small_photos, to_lightness, compute_delta_e):
    truth, reference = (rotate_hues(small_photos[name], 140) for name in ("motorcycle", "motorcycle_right"))
    scan = to_lightness(truth)
    assert compute_delta_e(colorize(scan, reference), truth) < 0.45 * compute_delta_e(colorize(scan), truth)


def test_small_faces_in_a_group_get_the_color_that_one_gets_alone(astronaut):
    head = astronaut[10:290, 110:350]
    single = colorize(head)
    group = colorize(np.tile(cv2.resize(head, (120, 140), interpolation=cv2.INTER_AREA), (3, 7)))
    expected = get_mean_ab(single, np.s_[80:150, 90:140])
    errors = [
        np.linalg.norm(get_mean_ab(group, np.s_[top + 40 : top + 75, left + 45 : left + 70]) - expected)
        for top in range(0, 420, 140)
        for left in range(0, 840, 120)
    ]
    assert np.mean(errors) < 0.25 * np.linalg.norm(expected)


def test_a_print_on_a_large_lid_gets_the_color_that_it_gets_alone(small_photos, to_lightness, compute_delta_e):
    scan = to_lightness(small_photos["chelsea"])
    result = colorize(np.pad(scan, ((20, 400), (20, 600)), constant_values=240))
    assert compute_delta_e(result[20:-400, 20:-600], colorize(scan)) < 1
    assert np.ptp(result[-390:], axis=2).max() == 0


def test_a_crop_and_a_darker_copy_agree_with_the_scan(small_photos, to_lightness, album, model, compute_delta_e):
    scan = to_lightness(small_photos["motorcycle"])
    references = [album[name] for name in ("portrait", "chelsea", "coffee", "rocket")]
    expected = render(scan, estimate(scan, references, model=model))
    cropped = render(scan[8:, 16:], estimate(scan[8:, 16:], references, model=model))
    darker = render(scan, estimate(to_dtype(0.8 * scan / 255, np.uint8), references, model=model))
    assert compute_delta_e(cropped, expected[8:, 16:]) < 2 and compute_delta_e(darker, expected) < 2


def test_the_weights_of_references_do_not_jump_when_their_ranks_change():
    def point_at(angle):
        return np.array([[np.cos(angle), np.sin(angle)]])

    references = [ReferenceFeatures(point_at(angle), {}) for angle in np.linspace(0, 1.2, 2 * MAX_REFERENCES)]
    rows = [weigh_references(point_at(angle), references) for angle in np.linspace(0, 1.2, 600)]
    weights = np.array([[row.get(index, 0) for index in range(len(references))] for row in rows])
    assert set(weights.argmax(1)) == set(range(len(references))) and max(map(len, rows)) == MAX_REFERENCES
    assert abs(np.diff(weights, axis=0)).max() < 0.02


def test_a_hint_on_one_shoulder_colors_both_and_spares_the_face(small_photos, to_lightness):
    scan = to_lightness(small_photos["astronaut"])
    hints = cv2.circle(np.zeros((*scan.shape, 4), np.uint8), (45, 175), 3, (60, 130, 190, 255), -1)
    result = colorize(scan, hints=hints)
    assert get_mean_ab(result, np.s_[165:185, 35:55])[1] < -22 and get_mean_ab(result, np.s_[170:190, 180:195])[1] < -15
    assert get_mean_ab(result, np.s_[68:76, 112:120])[1] > 6


def test_a_hint_on_the_lips_spares_the_teeth(astronaut, analysis):
    hints = cv2.circle(np.zeros((*astronaut.shape, 4), np.uint8), (224, 150), 1, (200, 60, 90, 255), -1)
    before, after = (render(astronaut, estimate(analysis, hints=layer)) for layer in (None, hints))
    lips, teeth, cheek = ((get_mean_ab(after, area) - get_mean_ab(before, area))[0] for area in (LIPS, TEETH, CHEEK))
    assert lips > 10 and teeth < 0.35 * lips and cheek < 0.2 * lips


def test_other_hints_and_references_do_not_run_dinov2_again(astronaut, analysis, album, monkeypatch):
    monkeypatch.setattr("colorops.inference.tokens.run_network", pytest.fail)
    hints = cv2.circle(np.zeros((*astronaut.shape, 4), np.uint8), (80, 300), 5, (60, 130, 190, 255), -1)
    assert not np.array_equal(estimate(analysis, [album["portrait"]], hints=hints).grid, estimate(analysis).grid)


def test_confidence_and_uncertainty_follow_the_error(small_photos, to_lightness, album, model):
    scan, truth = to_lightness(small_photos["motorcycle"]), to_lab(small_photos["motorcycle"])
    analysis = analyse_scan(scan, model=model)
    confidences = []
    for references in [], [album["motorcycle_right"]]:
        colorization = estimate(analysis, references)
        is_wrong = np.linalg.norm(to_lab(render(scan, colorization)) - truth, axis=-1) > 10
        uncertainty = cv2.resize(colorization.uncertainty, scan.shape[::-1])
        assert colorization.confidence == pytest.approx(1 - is_wrong.mean(), abs=0.25)  # calibrated on average only
        assert uncertainty[is_wrong].mean() > uncertainty[~is_wrong].mean() + 0.05
        confidences.append(colorization.confidence)
    assert confidences[1] > confidences[0] + 0.1


def test_a_dot_gives_one_point_and_a_painted_layer_a_limited_number():
    mask = cv2.circle(np.zeros((400, 600), np.uint8), (450, 100), 4, 1, -1) > 0
    ab = np.full((400, 600, 2), 20, np.float32)
    np.testing.assert_allclose(sample_hints(Scribbles(mask, ab)), [[0.5, -0.5, 20, 20, 0]], atol=0.01)
    assert sample_hints(Scribbles(mask, ab), (0.5, 0, 0.5, 1)) is None
    assert 50 < len(sample_hints(Scribbles(np.ones_like(mask), ab))) <= MAX_HINT_POINTS


def test_smoothing_evens_out_a_flat_region_and_stops_at_its_edge():
    lightness = np.float32([[20, 80]]).repeat(100, 1).repeat(120, 0)
    truth = np.where(lightness > 50, np.float32([[[0]], [[-30]]]), np.float32(20))
    noisy = truth + np.random.default_rng(0).normal(0, 8, truth.shape).astype(np.float32)
    assert abs(smooth_colors(noisy, lightness) - truth).max() < 2.5
