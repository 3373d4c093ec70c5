import pickle

import cv2
import numpy as np

from colorops.register.features import detect_features, match_features
from colorops.register.warp import make_pixel_grid, transform_points


def test_homography_is_recovered_in_full_size_pixels_across_four_stops(photos):
    photo = cv2.resize(photos["astronaut"], (1024, 1024), interpolation=cv2.INTER_CUBIC)
    expected = np.array([[0.85, 0.2, -30], [-0.18, 0.9, 120], [5e-5, -4e-5, 1]])
    darker = (cv2.warpPerspective(photo, expected, (900, 1000)) * 2 ** (-4 / 2.2)).round().astype(np.uint8)
    first = pickle.loads(pickle.dumps(detect_features(photo)))
    match = match_features(first, detect_features(darker))
    probes = make_pixel_grid(photo.shape)[200:800:100, 200:800:100].copy()
    assert np.abs(transform_points(match.homography, probes) - transform_points(expected, probes)).max() < 0.5
    assert len(match.points) > 200
    assert np.median(np.abs(transform_points(expected, match.points) - match.other_points)) < 0.5


def test_unrelated_and_flat_images_have_no_homography(photos):
    features = detect_features(photos["coffee"])
    assert match_features(features, detect_features(photos["chelsea"])) is None
    assert match_features(features, detect_features(np.zeros((50, 50, 3), np.uint8))) is None


def test_features_are_inside_the_mask(photos):
    points = detect_features(photos["coffee"], mask=np.array([[True, True, False, False]])).points
    assert len(points) > 50
    assert points[:, 0].max() < 300
