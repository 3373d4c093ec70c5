"""The registration strategy for images of one scale that overlap in part, such as the tiles of a panorama."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import cv2
import numpy as np

from colorops.register.agreement import measure_agreement
from colorops.register.driver import Registration, RegistrationProblem
from colorops.register.features import Features, generate_feature_matches
from colorops.register.flow import refine_coordinates
from colorops.register.warp import make_pixel_grid, project_points, sample_image, sample_mask

type PointMapping = Callable[[np.ndarray], np.ndarray]
"""Maps float32 (..., 2) coordinates in one image to those in another, or to NaN."""

# Mild parallax and lens distortion are within this RANSAC threshold; optical flow removes them afterwards.
_INLIER_TOLERANCE = 0.01
_MIN_OVERLAP_SIZE = 6
_MAX_COORDINATE = 1e4


@dataclass(frozen=True)
class OverlapStrategy:
    """Yields one candidate for each of `mappings`, cropped to the overlap and refined by optical flow if that helps."""

    mappings: Iterable[PointMapping]

    @classmethod
    def from_features(cls, features: Features, other_features: Features) -> Self:
        """Return a single-use strategy whose mappings are the RANSAC homographies between the features."""
        matches = generate_feature_matches(features, other_features, tolerance=_INLIER_TOLERANCE)
        return cls(partial(project_points, match.homography) for match in matches)

    def __call__(self, problem: RegistrationProblem) -> Iterator[Registration]:
        grid = make_pixel_grid(problem.mask.shape)
        for mapping in self.mappings:
            coordinates = np.nan_to_num(mapping(grid), nan=-_MAX_COORDINATE).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
            valid = problem.mask & sample_mask(problem.other_mask, coordinates)
            left, top, width, height = cv2.boundingRect(valid.astype(np.uint8))
            if min(width, height) < _MIN_OVERLAP_SIZE:
                continue
            box = np.s_[top : top + height, left : left + width]
            coordinates = coordinates[box].copy()
            warped = sample_image(problem.other, coordinates)
            candidate = Registration(problem.image[box], warped, valid[box], points=grid[box], other_points=coordinates)
            if problem.requires_verification(candidate):
                candidate = _refine_candidate(problem, candidate, coordinates)
            yield candidate


def _refine_candidate(problem: RegistrationProblem, candidate: Registration, coordinates: np.ndarray) -> Registration:
    agreement = measure_agreement(candidate.image, candidate.warped, candidate.valid)
    if agreement.is_aligned:
        return candidate
    coordinates = refine_coordinates(candidate.image, problem.other, coordinates)
    warped = sample_image(problem.other, coordinates)
    valid = candidate.valid & sample_mask(problem.other_mask, coordinates)
    if measure_agreement(candidate.image, warped, valid).matched.sum() <= agreement.matched.sum():
        return candidate
    return replace(candidate, warped=warped, valid=valid, other_points=coordinates)
