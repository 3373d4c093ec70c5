"""Pixelwise registration of an image and a reference of any size, crop, rotation or perspective, mirrored or not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from colorops.numerics.resize import downscale_image, resize_image, resize_mask
from colorops.pixels import to_float, to_rgb
from colorops.register.agreement import compute_local_correlation, measure_agreement
from colorops.register.driver import Registration, RegistrationProblem, register_pair
from colorops.register.features import detect_features, generate_feature_matches, mirror_features
from colorops.register.filters import to_gray
from colorops.register.flow import refine_coordinates
from colorops.register.warp import make_pixel_grid, make_scaling_homography, sample_image, sample_mask, transform_points

PROXY_SIZE = 768
"""`pair_up` downscales its inputs to this width and height."""

# Half of PROXY_SIZE: averaging removes most of the differences in noise, sharpening and chroma subsampling.
_PAIR_SIZE = 384
# Lens distortion and mild warps are within this RANSAC threshold; optical flow removes them afterwards.
_INLIER_TOLERANCE = 0.02
_MAX_LETTERBOX_LUMA = 0.04


@dataclass(frozen=True)
class Pair:
    """A downscaled image, and its reference in the same geometry and at the same sharpness."""

    image: np.ndarray
    """float32 (h, w, 3), the whole frame."""
    reference: np.ndarray
    """float32 (h, w, 3)."""
    valid: np.ndarray
    """bool (h, w): True where both images have valid pixels, outliers included."""


def pair_up(
    image: np.ndarray,
    reference: np.ndarray,
    *,
    mask: np.ndarray | None = None,
    reference_mask: np.ndarray | None = None,
) -> Pair | None:
    """Register `reference` to `image`, or return None if they show different scenes.

    The images are (h, w, 3) or (h, w), of any size, as uint8, uint16 or floats from 0 to 1. The masks are of any size,
    and True where their image is valid.
    """
    image, reference = (to_rgb(to_float(downscale_image(each, PROXY_SIZE))) for each in (image, reference))
    result = register_pair(image, reference, _generate_candidates, mask=mask, other_mask=reference_mask)
    if result is None:
        # Ramps and charts have no texture for the same-scene test.
        masks = resize_mask(mask, image.shape), resize_mask(reference_mask, reference.shape)
        result = _match_sharpness(_resize_to_same_frame(image, reference, *masks))
        if not _is_color_function(result):
            return None
    return Pair(result.image, result.warped, result.valid)


def _generate_candidates(problem: RegistrationProblem) -> Iterator[Registration]:
    """The strategy of `pair_up`: no warp if the images are aligned, then homographies refined by optical flow."""
    same_frame = _resize_to_same_frame(problem.image, problem.other, problem.mask, problem.other_mask)
    is_aligned = measure_agreement(same_frame.image, same_frame.warped, same_frame.valid).is_aligned
    if is_aligned:
        yield (reduced := _match_sharpness(same_frame))
        if reduced is not same_frame:
            yield same_frame  # a halved thumbnail may have too few blocks for the same-scene test
    content = _find_letterbox_content(problem.other)
    inputs = problem.image, problem.other[content], problem.mask, problem.other_mask[content]
    for homography in _generate_homographies(*inputs):
        if candidate := _warp_reference(*inputs, homography):
            yield _match_sharpness(candidate)
    if not is_aligned:
        yield _match_sharpness(same_frame)


def _resize_to_same_frame(
    image: np.ndarray, reference: np.ndarray, mask: np.ndarray, reference_mask: np.ndarray
) -> Registration:
    small = downscale_image(image, min(_PAIR_SIZE, max(reference.shape[:2])))
    valid = resize_mask(mask, small.shape) & resize_mask(reference_mask, small.shape)
    return Registration(small, resize_image(reference, small.shape), valid)


def _generate_homographies(
    image: np.ndarray, reference: np.ndarray, mask: np.ndarray, reference_mask: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield estimates of the homography from `image` to `reference`, the most probable first."""
    # A thumbnail has only the coarsest features of a large image, which is therefore downscaled for the first attempt.
    # A small crop has only the finest.
    smaller_size = min(max(image.shape[:2]), max(reference.shape[:2]))
    for max_size in (min(512, 3 * smaller_size // 2), PROXY_SIZE):
        features, reference_features = (
            detect_features(pixels, mask=valid, max_size=max_size, max_count=3 * max_size)
            for pixels, valid in ((image, mask), (reference, reference_mask))
        )
        for match in generate_feature_matches(features, reference_features, tolerance=_INLIER_TOLERANCE):
            yield match.homography
    yield (scaling := make_scaling_homography(image.shape, reference.shape))
    flip = np.array([[-1, 0, reference.shape[1] - 1], [0, 1, 0], [0, 0, 1]])
    for match in generate_feature_matches(features, mirror_features(reference_features), tolerance=_INLIER_TOLERANCE):
        yield flip @ match.homography
    mirrored = _resize_to_same_frame(image, reference[:, ::-1].copy(), mask, reference_mask[:, ::-1])
    if measure_agreement(mirrored.image, mirrored.warped, mirrored.valid).is_aligned:
        yield flip @ scaling


def _warp_reference(
    image: np.ndarray, reference: np.ndarray, mask: np.ndarray, reference_mask: np.ndarray, homography: np.ndarray
) -> Registration | None:
    """Warp `reference` by `homography` and dense optical flow. Return None if the images do not overlap."""
    probes = transform_points(homography, make_pixel_grid(image.shape)[::8, ::8].copy())
    overlap = sample_mask(np.ones(reference.shape[:2], bool), probes)
    if min(overlap.shape) < 2 or not overlap.any():
        return None
    areas = np.abs(np.linalg.det(np.stack(np.gradient(probes, 8, axis=(0, 1)), -1)[overlap]))
    magnification = float(np.sqrt(np.median(areas)))
    # A small overlap is downscaled less, but neither image is ever upscaled.
    size = max(image.shape[:2])
    scale = min(_PAIR_SIZE / size / np.sqrt(overlap.mean()), magnification, 1.0)
    small = downscale_image(image, max(1, round(size * scale)))
    other = downscale_image(reference, max(1, round(max(reference.shape[:2]) * scale / magnification)))
    to_other = make_scaling_homography(reference.shape, other.shape)
    homography = to_other @ homography @ make_scaling_homography(small.shape, image.shape)
    coordinates = refine_coordinates(small, other, transform_points(homography, make_pixel_grid(small.shape)))
    valid = resize_mask(mask, small.shape) & sample_mask(resize_mask(reference_mask, other.shape), coordinates)
    return Registration(small, np.clip(sample_image(other, coordinates), 0, 1), valid)


def _match_sharpness(candidate: Registration) -> Registration:
    """Halve the size while only one image has detail at the finest scale, as when the other is out of focus."""
    while min(candidate.valid.shape) >= 96:
        shape = [length // 2 for length in candidate.valid.shape]
        images = resize_image(candidate.image, shape), resize_image(candidate.warped, shape)
        half = Registration(*images, resize_mask(candidate.valid, shape))
        if _compute_similarity(half) < max(0.4, 1.2 * _compute_similarity(candidate)):
            break
        candidate = half
    return candidate


def _compute_similarity(candidate: Registration) -> float:
    correlation = compute_local_correlation(candidate.image, candidate.warped)
    return float(correlation.sum(where=candidate.valid)) / max(int(candidate.valid.sum()), 1)


def _find_letterbox_content(image: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns between black bars. Unlike a night sky, bars have equal widths on opposite edges."""
    is_content = to_gray(image) > _MAX_LETTERBOX_LUMA
    ranges = []
    for has_content in (is_content.mean(1) > 0.05, is_content.mean(0) > 0.05):
        before, after = int(has_content.argmax()), int(has_content[::-1].argmax())
        has_bars = min(before, after) > 0 and abs(before - after) <= 2
        ranges.append(slice(before, len(has_content) - after) if has_bars else slice(None))
    return ranges[0], ranges[1]


def _is_color_function(candidate: Registration) -> bool:
    """Return True if a cubic polynomial of the image's colours explains 99 % of the reference's variance."""
    if np.array_equal(candidate.image, candidate.warped):
        return bool(candidate.valid.any())
    colors, targets = (each[candidate.valid][::5].astype(np.float64) for each in (candidate.image, candidate.warped))
    if len(colors) < 50:
        return False
    design = np.hstack([np.ones((len(colors), 1)), colors, colors**2, colors**3, colors * np.roll(colors, 1, 1)])
    residual_variance = (design @ np.linalg.lstsq(design, targets, rcond=1e-6)[0] - targets).var(0).sum()
    return bool(residual_variance < 0.01 * targets.var(0).sum() - 1e-9)
