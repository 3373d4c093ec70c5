"""The registration strategy for frames of one size and nearly one framing, such as those of a handheld bracket.

The images are float32 (h, w), and their tones are already matched.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from colorops.numerics.resize import downscale_image, resize_mask
from colorops.register.direct import refine_homography
from colorops.register.driver import Registration, RegistrationProblem, Verification
from colorops.register.features import detect_features, generate_feature_matches
from colorops.register.filters import normalize_contrast
from colorops.register.warp import make_pixel_grid, rescale_homography, sample_image, sample_mask, transform_points

_SEARCH_SIZE = 320
_MIN_OVERLAP_FRACTION = 0.6
_MAX_ROLL = np.radians(20)
_MIN_SCALE, _MAX_SCALE = 0.75, 1.3
# Unrelated images reach a support of about 0.04.
_MIN_VERIFIED_SUPPORT = 0.06
# Below either limit, noise explains the motion.
_MIN_MOTION_PIXELS, _MIN_CHI_SQUARE = 0.05, 40


def generate_handheld_candidates(problem: RegistrationProblem) -> Iterator[Registration]:
    """Yield homographies from direct alignment at up to `_SEARCH_SIZE` pixels; `refine_handheld` completes one."""
    image, other = downscale_image(problem.image, _SEARCH_SIZE), downscale_image(problem.other, _SEARCH_SIZE)
    joint_mask = problem.mask & problem.other_mask
    mask, other_mask = resize_mask(problem.mask, image.shape), resize_mask(problem.other_mask, image.shape)
    min_support = 0 if problem.verification is Verification.NEVER else _MIN_VERIFIED_SUPPORT
    for initial, coarsest_size in _generate_initial_homographies(image, other, joint_mask):
        refinement = refine_homography(image, other, initial, mask=joint_mask, coarsest_size=coarsest_size)
        if refinement.support > min_support and is_handheld(refinement.homography, image.shape):
            coordinates = transform_points(refinement.homography, make_pixel_grid(image.shape))
            yield Registration(
                image,
                sample_image(other, coordinates),
                mask & sample_mask(other_mask, coordinates),
                homography=rescale_homography(refinement.homography, image.shape, problem.image.shape),
                support=refinement.support,
            )


def refine_handheld(
    image: np.ndarray, other: np.ndarray, initial: np.ndarray, *, mask: np.ndarray | None = None
) -> np.ndarray:
    """Refine a candidate's homography at full size. Return the exact identity if the motion is insignificant."""
    refinement = refine_homography(image, other, initial, mask=mask, coarsest_size=400)
    is_static = refinement.motion < _MIN_MOTION_PIXELS or refinement.significance < _MIN_CHI_SQUARE
    return np.eye(3) if is_static or not is_handheld(refinement.homography, image.shape) else refinement.homography


def is_handheld(homography: np.ndarray, shape: Sequence[int]) -> bool:
    """Return True if overlap, roll and scale are within the limits of a handheld sequence, unlike a panorama's."""
    linear = homography[:2, :2] / homography[2, 2]
    scales = np.linalg.svd(linear, compute_uv=False)
    is_level = np.trace(linear) > np.cos(_MAX_ROLL) * scales.sum()
    mapped = transform_points(homography, make_pixel_grid(shape)[::16, ::16].copy())
    overlap = ((mapped > -1) & (mapped < shape[1::-1])).all(2).mean()
    return bool(overlap >= _MIN_OVERLAP_FRACTION and is_level and scales[0] < _MAX_SCALE and scales[1] > _MIN_SCALE)


def _generate_initial_homographies(
    image: np.ndarray, other: np.ndarray, mask: np.ndarray
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield estimates, the cheapest first, each with the image size at which its error is at most 2 pixels."""
    translations = _generate_translations(image, other)
    yield next(translations), 80
    yield np.eye(3), 160
    for match in generate_feature_matches(
        *(detect_features(each, mask=mask, max_count=600) for each in (image, other))
    ):
        yield match.homography, 160
    for translation in translations:
        yield translation, 160


def _generate_translations(image: np.ndarray, other: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the four highest peaks of the cross-correlation, since a moving object has a peak of its own."""
    first, second = (normalize_contrast(downscale_image(each, 128)) for each in (image, other))
    radius = max(first.shape) // 6
    padded = cv2.copyMakeBorder(second, radius, radius, radius, radius, cv2.BORDER_CONSTANT)
    scores = cv2.matchTemplate(padded, first, cv2.TM_CCORR)
    for _ in range(4):
        y, x = divmod(int(scores.argmax()), scores.shape[1])
        translation = np.array([[1.0, 0, x - radius], [0, 1, y - radius], [0, 0, 1]])
        yield rescale_homography(translation, first.shape, image.shape)
        scores[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = -np.inf
