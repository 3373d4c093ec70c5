"""The model of Oskarsson (2021), "Robust image-to-image color transfer using optimal inlier maximization".

The steps: antifeature detection, optimal inlier maximization (in place of RANSAC) for a monotone intensity curve and
then for a colour rotation, and a least-squares affine refinement on the inliers.
"""

from collections.abc import Callable, Sequence

import numpy as np

from colorops.color.apply import apply_look
from colorops.color.look import Look
from colorops.register import Pair
from colorops.register.agreement import compute_local_correlation
from colorops.register.filters import blur_image
from colorops.transfer.antifeatures import detect_antifeatures
from colorops.transfer.fit import Fit
from colorops.transfer.optimal import compute_curve_distances, fit_optimal_curve, fit_optimal_rotation
from colorops.transfer.safeguards import CLIPPING_LEVEL, neutralize_white

INTENSITY_THRESHOLD = 5e-4**0.5
ROTATION_THRESHOLD = 1e-2**0.5
# The first inlier threshold is the author's. It admits outliers that the later iterations reject.
_AFFINE_THRESHOLDS = (2e-2**0.5, 0.08, 0.07, 0.07, 0.07)
CORRESPONDENCE_COUNT = 50
# Half the author's radius of 10 pixels and sigma of 1.5, since a pair has about half the size of the paper's images.
_INHIBITION_RADIUS = 5
_DESCRIPTOR_SIGMA = 0.75


def fit_paper(pairs: Sequence[Pair]) -> Fit:
    """Fit the intensity curve and the colour rotation optimally to 50 antifeatures, then refine on all of them."""
    colors, targets, similarity = (
        np.concatenate(parts, dtype=float) for parts in zip(*map(_extract_correspondences, pairs), strict=True)
    )
    selected = _select_correspondences(_compute_intensity(colors), similarity)
    apply_curve, curve_inliers = _fit_intensity_curve(colors[selected], targets[selected])
    selected = selected[curve_inliers] if curve_inliers.any() else selected
    directions = _compute_direction(colors[selected]), _compute_direction(targets[selected])
    affine = _refine_affine(fit_optimal_rotation(*directions, ROTATION_THRESHOLD), apply_curve(colors), targets)
    look = Look.sample(lambda rgb: apply_curve(rgb) @ affine[:3] + affine[3])
    inliers = [
        pair.valid & (np.linalg.norm(apply_look(pair.image, look) - pair.reference, axis=2) <= _AFFINE_THRESHOLDS[-1])
        for pair in pairs
    ]
    return Fit.measure(neutralize_white(look, pairs, inliers), pairs, inliers)


def _extract_correspondences(pair: Pair) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each antifeature's colour in the image and in the reference, and the local correlation around it."""
    # Regions that are clipped in both images are perfectly flat, and would be the majority of the antifeatures.
    unclipped = pair.valid & (np.minimum(pair.image, pair.reference) < CLIPPING_LEVEL).any(2)
    points = tuple(detect_antifeatures(pair.image, unclipped if unclipped.any() else pair.valid, _INHIBITION_RADIUS).T)
    colors, targets = (blur_image(image, _DESCRIPTOR_SIGMA)[points] for image in (pair.image, pair.reference))
    return colors, targets, compute_local_correlation(pair.image, pair.reference, 4.0)[points]


def _select_correspondences(intensity: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """Return the index of the highest `similarity` in each of 50 intensity bins, to constrain the whole curve."""
    bins = np.array_split(np.argsort(intensity, kind="stable"), min(CORRESPONDENCE_COUNT, len(intensity)))
    return np.array([indices[similarity[indices].argmax()] for indices in bins])


def _compute_intensity(colors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(colors, axis=-1) / np.sqrt(3)


def _compute_direction(colors: np.ndarray) -> np.ndarray:
    """Return unit vectors. Black has the direction of gray."""
    nonzero = colors + 1e-9
    return nonzero / np.linalg.norm(nonzero, axis=-1, keepdims=True)


def _fit_intensity_curve(
    colors: np.ndarray, targets: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """Return the function that scales colours to the target intensity, and its inliers.

    A cubic approximates darkening better than brightening, so a brightening curve is fitted as its inverse.
    """
    x, y = _compute_intensity(colors), _compute_intensity(targets)
    is_brightening = y.mean() > x.mean()
    if is_brightening:
        x, y = y, x
    curve = fit_optimal_curve(x, y, INTENSITY_THRESHOLD)
    levels = np.linspace(0, 1, 1024)
    graph = levels, np.polyval([*curve, 0], levels)
    inputs, outputs = graph[::-1] if is_brightening else graph

    def apply_curve(rgb: np.ndarray) -> np.ndarray:
        return _compute_direction(rgb) * np.sqrt(3) * np.interp(_compute_intensity(rgb), inputs, outputs)[:, None]

    return apply_curve, compute_curve_distances(curve, x, y) <= INTENSITY_THRESHOLD


def _refine_affine(rotation: np.ndarray, colors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the (4, 3) least-squares affine map of the inliers (equation 29), starting from `rotation`."""
    design = np.column_stack([colors, np.ones(len(colors))])
    affine = np.eye(4, 3) @ rotation.T
    for threshold in _AFFINE_THRESHOLDS:
        residuals = targets - design @ affine
        inliers = np.linalg.norm(residuals, axis=1) <= threshold
        # Solving for the update keeps the rotation along directions that the colours do not span.
        affine += np.linalg.lstsq(design[inliers], residuals[inliers], rcond=1e-4)[0]
    return affine
