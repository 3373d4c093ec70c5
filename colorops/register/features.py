"""Exposure-invariant SIFT features, and RANSAC homographies between two sets of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from colorops.numerics.resize import downscale_image, resize_mask
from colorops.register.filters import normalize_contrast_uint8, to_gray
from colorops.register.warp import make_scaling_homography, transform_points

_MAX_DISTANCE_RATIO = 0.8
_MIN_INLIER_COUNT = 8
_MAX_HOMOGRAPHY_COUNT = 3
_MAX_ANISOTROPY = 4


@dataclass(frozen=True)
class Features:
    """The features of one image. They are picklable, so they are detected once for any number of matches."""

    points: np.ndarray
    """float32 (n, 2): coordinates in the image before downscaling."""
    descriptors: np.ndarray
    """uint8 (n, 128): RootSIFT."""
    shape: tuple[int, int]
    """Height and width of the image."""


@dataclass(frozen=True)
class FeatureMatch:
    """A homography from one image to another, and its inliers."""

    homography: np.ndarray
    points: np.ndarray
    """float32 (n, 2): the inliers in the first image."""
    other_points: np.ndarray
    """float32 (n, 2): the inliers in the second image."""


def detect_features(
    image: np.ndarray,
    *,
    mask: np.ndarray | None = None,
    max_size: int = 640,
    max_count: int = 1500,
    is_sorted: bool = False,
) -> Features:
    """Detect up to about `max_count` features where `mask` (any size) is True, after downscaling to `max_size`.

    SIFT runs after `normalize_contrast`, so that shadows yield as many features as highlights, at any exposure.
    With `is_sorted`, the largest features come first.
    """
    luma = to_gray(downscale_image(image, max_size))
    valid = None if mask is None else resize_mask(mask, luma.shape).astype(np.uint8)
    sift = cv2.SIFT.create(max_count, enable_precise_upscale=True)
    keypoints, descriptors = sift.detectAndCompute(
        normalize_contrast_uint8(luma, max(3.0, max(luma.shape) / 100)), valid
    )
    shape = image.shape[0], image.shape[1]
    if not keypoints:
        return Features(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8), shape)
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32)
    if is_sorted:
        order = np.argsort([-keypoint.size for keypoint in keypoints], kind="stable")
        points, descriptors = points[order], descriptors[order]
    roots = np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))
    return Features(
        transform_points(make_scaling_homography(luma.shape, shape), points),
        np.minimum(512 * roots + 0.5, 255).astype(np.uint8),
        shape,
    )


def mirror_features(features: Features) -> Features:
    """Return the features of the image flipped left to right. That reverses a descriptor's rows and orientations."""
    points = (features.points * (-1, 1) + (features.shape[1] - 1, 0)).astype(np.float32)
    descriptors = features.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
    return Features(points, descriptors.reshape(-1, 128), features.shape)


def match_features(first: Features, second: Features, *, tolerance: float = 0.005) -> FeatureMatch | None:
    """Return the first result of `generate_feature_matches`, or None if there is none."""
    return next(generate_feature_matches(first, second, tolerance=tolerance), None)


def generate_feature_matches(first: Features, second: Features, *, tolerance: float = 0.005) -> Iterator[FeatureMatch]:
    """Yield plausible homographies from `first` to `second` by sequential RANSAC, each fitted to the previous outliers.

    The first may belong to a caption that both images have, and the second to the scene. `tolerance` is the inlier
    threshold as a fraction of the second image's longest side. A result still has to pass `is_same_scene`.
    """
    if min(len(first.points), len(second.points)) < _MIN_INLIER_COUNT:
        return
    points, other_points = _find_mutual_matches(first, second)
    threshold = max(1.5, tolerance * max(second.shape))
    for _ in range(_MAX_HOMOGRAPHY_COUNT):
        if len(points) < _MIN_INLIER_COUNT:
            return
        homography, flags = cv2.findHomography(points, other_points, cv2.USAC_DEFAULT, threshold, maxIters=5000)
        if homography is None or np.count_nonzero(flags) < _MIN_INLIER_COUNT:
            return
        inliers = flags.ravel() > 0
        if _is_plausible(homography, points[inliers]):
            yield FeatureMatch(homography, points[inliers], other_points[inliers])
        points, other_points = points[~inliers], other_points[~inliers]


def _find_mutual_matches(first: Features, second: Features) -> tuple[np.ndarray, np.ndarray]:
    """Return the points that are mutual nearest neighbours and pass Lowe's ratio test."""
    queries, candidates = first.descriptors.astype(np.float32), second.descriptors.astype(np.float32)
    distances = queries @ (-2 * candidates.T)
    distances += (queries * queries).sum(1)[:, None]
    distances += (candidates * candidates).sum(1)
    rows, nearest = np.arange(len(queries)), distances.argmin(1)
    min_distances = distances[rows, nearest]
    is_mutual = min_distances <= distances.min(0)[nearest]
    distances[rows, nearest] = np.inf
    accepted = is_mutual & (min_distances < _MAX_DISTANCE_RATIO**2 * distances.min(1))
    # SIFT reports a point once for each of its orientations, which would count one match several times.
    matches = np.unique(np.hstack([first.points[accepted], second.points[nearest[accepted]]]), axis=0)
    return matches[:, :2].copy(), matches[:, 2:].copy()


def _is_plausible(homography: np.ndarray, points: np.ndarray) -> bool:
    """Return False if the Jacobian at any of `points` is a reflection or exceeds `_MAX_ANISOTROPY`."""
    mapped = transform_points(homography, points)
    steps = np.eye(2, dtype=np.float32)
    jacobians = np.stack([transform_points(homography, points + step) - mapped for step in steps], -1)
    largest, smallest = np.linalg.svd(jacobians, compute_uv=False).T
    return bool((np.linalg.det(jacobians) > 0).all() and (largest < _MAX_ANISOTROPY * smallest).all())
