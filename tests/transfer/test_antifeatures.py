import cv2
import numpy as np
from scipy.spatial.distance import pdist

from colorops.transfer.antifeatures import detect_antifeatures


def test_antifeatures_avoid_corners_and_respect_radius_and_mask(photos):
    photo = photos["astronaut"].astype(np.float32) / 255
    valid = np.ones(photo.shape[:2], bool)
    valid[:100] = False
    points = detect_antifeatures(photo, valid, 10)
    cornerness = cv2.cornerMinEigenVal(photo.max(2), 5)
    assert len(points) > 300
    assert points[:, 0].min() >= 100
    assert pdist(points).min() >= 10
    assert cornerness[tuple(points.T)].mean() < 0.3 * cornerness[valid].mean()
