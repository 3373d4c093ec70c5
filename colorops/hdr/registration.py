"""Registration of a bracket's frames to the anchor, through the frames of the nearest exposures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from colorops.hdr.frame import Frame, match_tones
from colorops.hdr.subject import find_subject
from colorops.numerics.resize import resize_image
from colorops.register.driver import Registration, RegistrationProblem, Verification, register_pair
from colorops.register.handheld import generate_handheld_candidates, refine_handheld
from colorops.register.warp import make_scaling_homography, rescale_homography, transform_points

_MIN_COMPARABLE_OVERLAP = 0.9
"""With less overlap, the histograms of two whole frames describe different content."""
_CLOSEUP_SIZE = 192


@dataclass(frozen=True)
class FrameRegistration:
    homography: np.ndarray
    """From the anchor's pixels to the frame's. It is exactly the identity if the frame did not move measurably."""
    is_verified: bool
    """False if the frame passed the same-scene test with no registered frame, which also happens without texture."""


def register_frames(frames: Sequence[Frame], anchor: int) -> list[FrameRegistration]:
    """Register `frames`, which are ordered from dark to bright, along a spanning tree from the anchor (Prim).

    Pairs with a small difference in exposure are tried first. If no pair can be verified, the next frame gets the
    best unverified estimate against its neighbor.
    """
    registrations = {anchor: FrameRegistration(np.eye(3), is_verified=True)}
    order, rejected_pairs = order_from_anchor(len(frames), anchor), set()
    while pending := [(index, neighbor) for index, neighbor in order if index not in registrations]:
        pairs = [(i, j) for i, _ in pending for j in registrations if (i, j) not in rejected_pairs]
        index, reference = min(pairs, key=lambda pair: abs(pair[0] - pair[1]), default=pending[0])
        verification = Verification.ALWAYS if pairs else Verification.NEVER
        homography = _estimate_homography(frames[reference], frames[index], verification)
        if homography is None:
            rejected_pairs.add((index, reference))
        else:
            registrations[index] = FrameRegistration(homography @ registrations[reference].homography, bool(pairs))
    return [registrations[index] for index in range(len(frames))]


def order_from_anchor(frame_count: int, anchor: int) -> list[tuple[int, int]]:
    """Return every index but `anchor`, paired with its neighbor on the anchor's side, which always precedes it."""
    return [(i, i + 1) for i in reversed(range(anchor))] + [(i, i - 1) for i in range(anchor + 1, frame_count)]


def register_exposures(frame: Frame, other: Frame, verification: Verification) -> Registration | None:
    """Coarsely register two frames of one size, at any exposures."""

    def generate_candidates(problem: RegistrationProblem) -> Iterator[Registration]:
        for candidate in generate_handheld_candidates(problem):
            is_partial = candidate.valid.mean() < _MIN_COMPARABLE_OVERLAP
            yield _match_tones_in_overlap(frame, other, candidate) if is_partial else candidate

    images = match_tones(frame, other)
    return register_pair(
        *images, generate_candidates, mask=frame.visible, other_mask=other.visible, verification=verification
    )


def register_subjects(frame: Frame, other: Frame) -> np.ndarray | None:
    """Return the translation between two frames of any size that show one subject on black, and otherwise None."""
    if not ((subject := find_subject(frame)) and (other_subject := find_subject(other))):
        return None
    size = round(1.4 * max(subject.diameter, other_subject.diameter))
    closeups = [
        Frame(resize_image(each.pixels, (_CLOSEUP_SIZE, _CLOSEUP_SIZE)))
        for each in (subject.crop(frame, size), other_subject.crop(other, size))
    ]
    candidate = register_exposures(closeups[0], closeups[1], Verification.ALWAYS)
    if candidate is None or candidate.homography is None:
        return None
    # So small an area determines no perspective.
    center = np.full(2, _CLOSEUP_SIZE / 2, np.float32)
    shift = (transform_points(candidate.homography, center) - center) * size / _CLOSEUP_SIZE
    return make_translation(*(other_subject.center - subject.center + shift))


def _match_tones_in_overlap(frame: Frame, other: Frame, candidate: Registration) -> Registration:
    assert candidate.homography is not None
    shape = candidate.valid.shape
    pixels, other_pixels = resize_image(frame.pixels, shape), resize_image(other.pixels, shape)
    other_pixels = warp_image(other_pixels, rescale_homography(candidate.homography, frame.pixels.shape, shape), shape)
    image, warped = match_tones(Frame(pixels, candidate.valid), Frame(other_pixels, candidate.valid))
    return replace(candidate, image=image, warped=warped)


def _estimate_homography(frame: Frame, other: Frame, verification: Verification) -> np.ndarray | None:
    """Return the homography from `frame` to `other`. It is None only if the `verification` fails."""
    candidate = register_exposures(frame, other, verification)
    if candidate is None and verification is not Verification.NEVER:
        return register_subjects(frame, other)
    initial = np.eye(3) if candidate is None or candidate.homography is None else candidate.homography
    return refine_handheld(*match_tones(frame, other), initial, mask=frame.mask & other.mask)


def warp_image(
    pixels: np.ndarray, homography: np.ndarray, shape: Sequence[int], border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """Interpolate `pixels` bicubically where `homography` maps an image of `shape`. An integer crop is a view."""
    left, top = np.rint(homography[:2, 2]).astype(int)
    if min(left, top) >= 0 and np.array_equal(homography, [[1, 0, left], [0, 1, top], [0, 0, 1]]):
        crop = pixels[top : top + shape[0], left : left + shape[1]]
        if crop.shape[:2] == tuple(shape[:2]):
            return crop
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(pixels, homography, (shape[1], shape[0]), flags=flags, borderMode=border)


def upsample_region(image: np.ndarray, shape: Sequence[int], rows: slice, columns: slice) -> np.ndarray:
    """Return one region of the float32 `image` resized bilinearly to `shape`, without computing the rest."""
    matrix = make_scaling_homography(shape, image.shape)[:2] @ make_translation(columns.start, rows.start)
    size, flags = (columns.stop - columns.start, rows.stop - rows.start), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def make_translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def warp_frame(frame: Frame, homography: np.ndarray) -> Frame:
    """Return `frame` in the anchor's geometry, visible only where it covers the anchor."""
    shape, flags = frame.pixels.shape, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    coverage = cv2.warpPerspective(frame.mask.astype(np.float32), homography, shape[1::-1], flags=flags)
    return Frame(warp_image(frame.pixels, homography, shape), coverage > 0.99)
