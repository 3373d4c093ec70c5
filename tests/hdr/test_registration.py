import cv2
import numpy as np
import pytest

from colorops.hdr.frame import Frame
from colorops.hdr.registration import register_frames
from colorops.register.warp import is_identity, make_pixel_grid, transform_points
from hdr.make import create_radiance, sample_camera_shake, simulate_frame


def estimate_homographies(frames, anchor):
    return [registration.homography for registration in register_frames(frames, anchor)]


def compute_pixel_error(estimated, expected, shape):
    grid = make_pixel_grid(shape)
    return np.linalg.norm(transform_points(estimated, grid) - transform_points(expected, grid), axis=2).mean()


@pytest.mark.parametrize("name", ["astronaut", "coffee", "rocket"])
def test_steps_of_four_and_a_half_stops_register_with_subpixel_accuracy(photos, rng, name):
    radiance = create_radiance(photos[name])
    homographies = [sample_camera_shake(radiance.shape, rng, 2), np.eye(3), sample_camera_shake(radiance.shape, rng, 2)]
    frames = [
        Frame(simulate_frame(radiance, stops, rng, homography))
        for stops, homography in zip((-6, -1.5, 3), homographies, strict=True)
    ]
    for estimated, expected in zip(estimate_homographies(frames, 1), homographies, strict=True):
        assert compute_pixel_error(estimated, expected, radiance.shape) < 0.25


def test_a_large_roll_and_zoom_are_estimated(radiance, rng):
    homography = np.vstack([cv2.getRotationMatrix2D((300, 200), 12, 1.1), [0, 0, 1]])
    frames = [Frame(simulate_frame(radiance, 0, rng)), Frame(simulate_frame(radiance, 2, rng, homography))]
    assert compute_pixel_error(estimate_homographies(frames, 0)[1], homography, radiance.shape) < 0.2


def test_the_background_is_registered_despite_a_sharper_moving_foreground(radiance, photos, rng):
    homography, frames = sample_camera_shake(radiance.shape, rng), []
    for stops, left, frame_homography in ((0, 100, None), (2, 130, homography)):
        composite = cv2.GaussianBlur(radiance, (0, 0), 1.5)
        composite[100:300, left : left + 200] = create_radiance(photos["astronaut"])[50:250, 130:330]
        frames.append(Frame(simulate_frame(composite, stops, rng, frame_homography)))
    assert compute_pixel_error(estimate_homographies(frames, 0)[1], homography, radiance.shape) < 0.25


def test_a_static_frame_is_distinguished_from_a_shift_of_a_third_of_a_pixel(radiance, rng):
    translation = np.array([[1, 0, 0.3], [0, 1, 0], [0, 0, 1]])
    frames = [
        Frame(simulate_frame(radiance, stops, rng, homography))
        for stops, homography in ((-3, None), (0, None), (2, translation))
    ]
    static, _, translated = estimate_homographies(frames, 1)
    assert is_identity(static)
    assert compute_pixel_error(translated, translation, radiance.shape) < 0.1
