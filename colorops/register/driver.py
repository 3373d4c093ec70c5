"""The registration of a pair of images: a strategy generates candidates, and the driver verifies and selects one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from colorops.numerics.resize import resize_mask
from colorops.register.filters import blur_image, to_gray
from colorops.register.scene import is_same_scene

# A moving object cannot account for this much support, so the remaining candidates are skipped.
_CONCLUSIVE_SUPPORT = 0.3
# Earlier candidates are more probable, so a later one must exceed their support by this factor.
_MIN_SUPPORT_RATIO = 1.05
# A clear sky has less band-pass contrast than this nearly everywhere.
_MIN_TEXTURE_CONTRAST = 0.008
_MIN_TEXTURE_FRACTION = 0.02


class Verification(Enum):
    """When a candidate must pass `is_same_scene`."""

    ALWAYS = auto()
    IF_TEXTURED = auto()
    """For a mapping from an independent source, which an overlap without texture can neither confirm nor refute."""
    NEVER = auto()


@dataclass(frozen=True)
class Registration:
    """Two images in one geometry. A strategy may have cropped or downscaled the first."""

    image: np.ndarray
    """float32 (h, w) or (h, w, 3)."""
    warped: np.ndarray
    """The second image, resampled to the geometry of `image`."""
    valid: np.ndarray
    """bool (h, w): True where both images have valid pixels."""
    homography: np.ndarray | None = None
    """From the first input image to the second. Set by `generate_handheld_candidates`."""
    points: np.ndarray | None = None
    """float32 (h, w, 2): each pixel's coordinates in the first input image. Set by `OverlapStrategy`."""
    other_points: np.ndarray | None = None
    """As `points`, in the second input image."""
    support: float = 1.0
    """The strategy's score from 0 to 1. With the default, the first verified candidate is selected."""


@dataclass(frozen=True)
class RegistrationProblem:
    """The arguments of `register_pair`. Each mask has the height and width of its image."""

    image: np.ndarray
    other: np.ndarray
    mask: np.ndarray
    other_mask: np.ndarray
    verification: Verification

    def requires_verification(self, candidate: Registration) -> bool:
        if self.verification is Verification.IF_TEXTURED:
            return _has_texture(candidate)
        return self.verification is Verification.ALWAYS


type Strategy = Callable[[RegistrationProblem], Iterable[Registration]]
"""Lazily generates refined candidates, the most probable first."""


def register_pair(
    image: np.ndarray,
    other: np.ndarray,
    strategy: Strategy,
    *,
    mask: np.ndarray | None = None,
    other_mask: np.ndarray | None = None,
    verification: Verification = Verification.ALWAYS,
) -> Registration | None:
    """Register `other` to `image`. Return the verified candidate with the most support, or None if there is none.

    The images are float32. The masks are of any size, and True where their image is valid.
    """
    masks = resize_mask(mask, image.shape), resize_mask(other_mask, other.shape)
    problem = RegistrationProblem(image, other, *masks, verification)
    best = None
    for candidate in strategy(problem):
        if best is not None and candidate.support <= _MIN_SUPPORT_RATIO * best.support:
            continue
        if problem.requires_verification(candidate) and not is_same_scene(
            candidate.image, candidate.warped, candidate.valid
        ):
            continue
        best = candidate
        if best.support > _CONCLUSIVE_SUPPORT:
            break
    return best


def _has_texture(candidate: Registration) -> bool:
    interior = cv2.erode(candidate.valid.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    lumas = to_gray(candidate.image), to_gray(candidate.warped)
    contrast = np.maximum(*(np.abs(blur_image(luma, 0.8) - blur_image(luma, 2)) for luma in lumas))
    return bool((contrast[interior] > _MIN_TEXTURE_CONTRAST).sum() > _MIN_TEXTURE_FRACTION * interior.sum())
