import weakref

import cv2
import numpy as np
import pytest

from colorops.hdr import align_bracket
from colorops.hdr.merge import merge_frames
from colorops.hdr.rendering import get_window_slices
from hdr.make import draw_ball, sample_camera_shake, simulate_frame
from support import compute_mean_difference

STOPS = (-5, -2.5, 0, 2.5)
BALL_POSITIONS = (90, 220, 350, 480)


@pytest.fixture(scope="module")
def aligned(radiance):
    rng = np.random.default_rng(2)
    frames = [
        simulate_frame(
            draw_ball(radiance, x, 340), stops, rng, sample_camera_shake(radiance.shape, rng) if stops else None
        )
        for stops, x in zip(STOPS, BALL_POSITIONS, strict=True)
    ]
    return align_bracket(frames, anchor=2, stops=STOPS)


def compute_error_stops(radiance, expected):
    return np.abs(np.log2(np.maximum(radiance, 1e-6) / expected))


def test_the_merge_is_linear_beyond_the_anchors_range(aligned, radiance):
    expected = draw_ball(radiance, BALL_POSITIONS[2], 340)
    errors = compute_error_stops(aligned.merge(), expected)
    assert np.median(errors[expected > 2]) < 0.06
    anchor_errors = compute_error_stops(aligned.model.bracket.response.decode(aligned.images[2] / 255), expected)
    shadows = expected.max(2) < 0.03
    assert np.median(errors[shadows]) < 0.7 * np.median(anchor_errors[shadows])


def test_only_the_anchors_ball_is_in_the_merge(aligned, radiance):
    errors = compute_error_stops(
        cv2.blur(aligned.merge(), (5, 5)), cv2.blur(draw_ball(radiance, BALL_POSITIONS[2], 340), (5, 5))
    )
    for x in BALL_POSITIONS:
        assert np.quantile(errors[305:375, x - 35 : x + 35, 0], 0.95) < 0.25
    moved_mask = aligned.model.bracket.exposures[3].moved_mask
    assert moved_mask[340, BALL_POSITIONS[3]] and moved_mask[340, BALL_POSITIONS[2]] and moved_mask.mean() < 0.05


def test_a_lamp_that_is_lit_only_in_the_anchor_stays_bright(radiance, rng):
    with_lamp = radiance.copy()
    with_lamp[10, 10] = 30
    merged = align_bracket([simulate_frame(radiance, -6, rng), simulate_frame(with_lamp, 0, rng)], anchor=1).merge()
    assert merged[10, 10].min() > 0.9


def test_illumination_drift_in_the_long_exposure_is_removed(radiance, rng):
    sky = radiance.copy()
    sky[:150] = 0.02
    cloud = 1 + 0.12 * np.sin(np.arange(600) / 25)[:, None] * (np.arange(400) < 150)[:, None, None]
    merged = align_bracket(
        [simulate_frame(sky, 0, rng), simulate_frame(sky * cloud, 3, rng)], anchor=0, stops=(0, 3)
    ).merge()
    column_means = merged[20:130].mean((0, 2))
    assert column_means.std() / column_means.mean() < 0.4 * cloud[0].std()


def test_a_clipped_border_outside_the_darker_frame_is_extrapolated(radiance, rng):
    sky = radiance.copy()
    sky[:100] = 4
    translation = np.array([[1.0, 0, 0], [0, 1, -12], [0, 0, 1]])
    merged = align_bracket(
        [simulate_frame(sky, -3, rng, translation), simulate_frame(sky, 0, rng)], anchor=1, stops=(-3, 0)
    ).merge()
    assert merged[:12].mean() == pytest.approx(4, rel=0.1)


def test_frames_are_read_once_and_not_retained(aligned):
    references = []

    def read_frame(index):
        assert all(frame() is None for frame in references)
        pixels = aligned.images[index].copy()
        references.append(weakref.ref(pixels))
        return pixels

    assert np.array_equal(merge_frames(aligned.model.bracket, read_frame), aligned.merge())
    assert len(references) == len(STOPS)


def test_the_fused_image_recovers_highlights_and_keeps_shadows(aligned, radiance):
    fused, anchor = aligned.fuse(), aligned.images[2]
    clipped, dark = anchor == 255, anchor.max(2) < 40
    assert np.mean(fused[clipped] == 255) < 0.2
    assert np.corrcoef(fused[clipped], np.log(radiance[clipped]))[0, 1] > 0.5
    assert fused[dark].mean() > 0.8 * anchor[dark].mean()


def test_the_crop_is_the_area_that_every_frame_covers(radiance, rng):
    homographies = [np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]]) for x, y in ((10.5, -4.5), (0, 0), (-6.5, 8.5))]
    frames = [
        simulate_frame(radiance, stops, rng, homography)
        for stops, homography in zip((-2, 0, 2), homographies, strict=True)
    ]
    uncropped, cropped = (align_bracket(frames, crop=crop) for crop in (False, True))
    region = get_window_slices(cropped.model.window, radiance.shape)
    assert region == (slice(5, 391), slice(7, 589))
    assert np.array_equal(cropped.frame(1), frames[1][region])
    assert compute_mean_difference(cropped.frame(0), uncropped.frame(0)[region]) < 0.1
    assert np.median(compute_error_stops(cropped.merge(), uncropped.merge()[region])) < 1e-3
