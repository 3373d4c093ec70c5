import numpy as np
import pytest

from colorops.color.response import CameraResponse
from colorops.color.space import SRGB
from colorops.errors import ColoropsError
from colorops.hdr import align_bracket
from colorops.hdr.calibration import RESPONSE_VALUES
from colorops.hdr.comparagram import compute_comparagram
from colorops.hdr.frame import Frame
from colorops.hdr.noise import estimate_scale_from_noise
from colorops.numerics.resize import downscale_image
from colorops.pixels import to_dtype
from hdr.make import (
    apply_camera_curve,
    create_radiance,
    draw_ball,
    sample_camera_shake,
    simulate_frame,
    simulate_sensor,
)
from support import compute_mean_difference

STOPS = np.array([1.7, -4.0, 0.0, -1.5])


@pytest.fixture(scope="module")
def frames(radiance):
    rng = np.random.default_rng(1)
    return [simulate_frame(radiance, stops, rng) for stops in STOPS]


def compute_scale_free_error(ev, expected):
    ev = np.array(ev)
    return np.abs(ev * (ev @ expected) / (ev @ ev) - expected).max()


@pytest.mark.parametrize("name", ["astronaut", "chelsea"])
def test_stops_are_estimated_despite_moving_objects(photos, rng, name):
    radiance = create_radiance(photos[name])
    frames = [
        simulate_frame(draw_ball(radiance, 80 + 90 * i, 150, 60), stops, rng, sample_camera_shake(radiance.shape, rng))
        for i, stops in enumerate(STOPS)
    ]
    aligned = align_bracket(frames, anchor=2)
    assert aligned.model.bracket.scale_source == "pixels"
    assert compute_scale_free_error(aligned.ev, STOPS) < 0.03
    assert aligned.ev == pytest.approx(STOPS, rel=0.1)


def test_a_rendering_without_a_tone_curve_is_detected(radiance, rng):
    frames = [to_dtype(SRGB.encode(simulate_sensor(radiance, stops, rng)), np.uint8) for stops in STOPS]
    assert align_bracket(frames, anchor=2).ev == pytest.approx(STOPS, rel=0.025)


def test_photon_noise_reveals_a_wrong_exponent(photos, rng):
    radiance = create_radiance(photos["rocket"])
    ev, levels = np.array([-2.0, 0.0]), np.linspace(0, 1, 5000) ** 2
    frames = [Frame(simulate_frame(radiance, stops, rng)) for stops in ev]
    response = CameraResponse(RESPONSE_VALUES, np.log2(np.interp(RESPONSE_VALUES, apply_camera_curve(levels), levels)))
    estimated = estimate_scale_from_noise(
        frames, [compute_comparagram(frames, 0, 1, 1.0)], response.scale_stops(1.5), ev * 1.5
    )
    assert estimated.factor == pytest.approx(1 / 1.5, rel=0.08)


def test_nominal_stops_determine_the_scale_and_the_response(frames):
    aligned = align_bracket(frames, anchor=2, stops=STOPS + 7)
    assert (aligned.model.bracket.scale_source, aligned.model.bracket.exif_disagrees) == ("exif", False)
    assert aligned.ev == pytest.approx(STOPS, abs=0.03)
    levels = 2.0 ** np.arange(-7, 0)
    assert aligned.model.bracket.response.encode(levels) == pytest.approx(apply_camera_curve(levels), abs=0.01)


@pytest.mark.parametrize("nominal_stops", [STOPS / 2, STOPS * 2, STOPS * 0, -STOPS, STOPS + [0, 0, 0, 1]])
def test_nominal_stops_that_the_pixels_contradict_are_not_used(frames, nominal_stops):
    aligned = align_bracket(frames, anchor=2, stops=nominal_stops)
    assert (aligned.model.bracket.scale_source, aligned.model.bracket.exif_disagrees) == ("pixels", True)
    assert aligned.ev == pytest.approx(STOPS, rel=0.1)


def test_fifteen_frames_span_twelve_stops(radiance, rng):
    stops = rng.permutation(np.linspace(-7, 5, 15))
    aligned = align_bracket([simulate_frame(radiance[::2, ::2], ev, rng) for ev in stops], stops=stops)
    assert stops[aligned.model.bracket.anchor] == -1
    assert aligned.ev == pytest.approx(stops + 1, abs=0.15)


def test_black_and_white_levels_do_not_bias_the_stops(frames):
    scans = [np.rint(18 + frame * 0.85).astype(np.uint8) for frame in frames]
    assert compute_scale_free_error(align_bracket(scans, anchor=2).ev, STOPS) < 0.06


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_frames_take_the_anchors_exposure_and_white_balance(radiance, rng, dtype):
    anchor, warm = simulate_frame(radiance, 0, rng), simulate_frame(radiance * np.float32([1.06, 1, 0.92]), -2, rng)
    aligned = align_bracket([to_dtype(frame, dtype) for frame in (anchor, warm)], anchor=0)
    assert aligned.frame(1).dtype == dtype
    assert (
        compute_mean_difference(
            *(downscale_image(image, 100) for image in (to_dtype(aligned.frame(1), np.uint8), anchor))
        )
        < 1
    )
    assert np.array_equal(to_dtype(aligned.frame(0), np.uint8), anchor)
    assert np.array_equal(to_dtype(aligned.frame(1, keep_exposure=True), np.uint8), warm)


def test_clipped_pixels_stay_neutral_when_darkened(radiance, rng):
    cool = simulate_frame(radiance * np.float32([0.9, 1, 1.1]), 3, rng)
    darkened = align_bracket([simulate_frame(radiance, 0, rng), cool], anchor=0).frame(1)[cool.min(2) == 255]
    assert darkened.max() < 200 and not np.ptp(darkened, axis=1).any()


@pytest.mark.parametrize("levels", [(0, 255), (0, 0), (255, 255), (60, 120)])
def test_flat_frames_give_finite_results(levels):
    aligned = align_bracket([np.full((60, 80), level, np.uint8) for level in levels])
    assert np.isfinite(aligned.ev).all() and np.isfinite(aligned.merge()).all()
    assert aligned.fuse().shape == (60, 80, 3)


def test_invalid_arguments_are_rejected(frames):
    for count in (1, 16):
        with pytest.raises(ColoropsError, match="2 to 15 frames"):
            align_bracket(frames[:1] * count)
    with pytest.raises(ValueError, match="one size"):
        align_bracket([frames[0], frames[1][1:]])
    with pytest.raises(ValueError, match="minimum is 48"):
        align_bracket([frame[:20] for frame in frames])
