"""Li, Lai and Rosin 2017, "Example-based Image Colorization via Automatic Feature Selection and Fusion"."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from colorops.colorize.classic.hints import propagate_scribbles
from colorops.colorize.classic.matching import (
    apply_neighborhood_median,
    compute_intensity_features,
    find_nearest_neighbors,
    remap_luminance,
)
from colorops.colorize.classic.selection import (
    apply_majority_vote,
    compute_pairwise_costs,
    compute_uniformity,
    select_texture,
)
from colorops.colorize.classic.superpixels import Superpixels, segment_superpixels
from colorops.colorize.classic.surf import compute_texture_features
from colorops.colorize.grain import remove_grain
from colorops.colorize.method import Prediction
from colorops.colorize.photograph import Photograph
from colorops.colorize.scribbles import Scribbles
from colorops.numerics.guided_filter import fit_guided_filter

SUPERPIXEL_COUNT = 4000
MAX_CANDIDATES = 8
"""Only the references with the nearest global descriptors are compared in full."""
FILTER_RADIUS, FILTER_EPSILON = 0.05, 1e-3
"""Of the guided filter; the radius is a fraction of the longer side."""


@dataclass(frozen=True, eq=False)
class ReferenceFeatures:
    """The intensity features are left to `predict_colors`, since luminance remapping depends on the scan."""

    intensity: np.ndarray
    """(H, W) uint8."""
    labels: np.ndarray
    texture: np.ndarray
    global_descriptor: np.ndarray
    ab: np.ndarray


@dataclass(frozen=True, eq=False)
class ScanFeatures:
    lightness: np.ndarray
    superpixels: Superpixels
    features: tuple[np.ndarray, np.ndarray]
    """Intensity and texture features, each with the posterior of uniformity appended."""
    uses_texture: np.ndarray
    global_descriptor: np.ndarray


def extract_reference_features(lab: np.ndarray, model: Path | None) -> ReferenceFeatures:
    superpixels = segment_superpixels(lab, SUPERPIXEL_COUNT)
    intensity = _convert_to_intensity(lab[..., 0])
    texture = compute_texture_features(intensity, superpixels)
    return ReferenceFeatures(
        np.rint(intensity).astype(np.uint8),
        superpixels.labels.astype(np.uint16),
        texture.astype(np.float16),
        _compute_global_descriptor(texture),
        superpixels.compute_means(lab[..., 1:]),
    )


def extract_scan_features(photograph: Photograph, model: Path | None, is_positive: bool) -> ScanFeatures:
    lightness = remove_grain(photograph.lab[..., 0])
    intensity = _convert_to_intensity(lightness)
    superpixels = segment_superpixels(intensity, SUPERPIXEL_COUNT)
    texture = compute_texture_features(intensity, superpixels)
    uniformity = compute_uniformity(superpixels.compute_deviations(intensity))
    costs = compute_pairwise_costs(superpixels, superpixels.compute_means(intensity))
    uses_texture = select_texture(uniformity, superpixels.pairs, costs)
    uses_texture = apply_majority_vote(uses_texture, superpixels, segment_superpixels(intensity, SUPERPIXEL_COUNT // 4))
    features = (
        np.column_stack([compute_intensity_features(intensity, superpixels), uniformity]),
        np.column_stack([texture, uniformity]),
    )
    return ScanFeatures(lightness, superpixels, features, uses_texture, _compute_global_descriptor(texture))


def predict_colors(
    scan: ScanFeatures,
    references: Sequence[ReferenceFeatures],
    scribbles: Scribbles | None,
    companions: Sequence[object],
) -> Prediction:
    descriptors = np.array([reference.global_descriptor for reference in references])
    order = np.argsort(np.linalg.norm(descriptors - scan.global_descriptor, axis=1), kind="stable")
    candidates, indices = order[:MAX_CANDIDATES].tolist(), np.arange(len(scan.superpixels))
    if len(candidates) > 1:
        candidates.sort(key=lambda index: _transfer_colors(scan, references[index], indices[::8])[1])
    matched, distance = _transfer_colors(scan, references[candidates[0]], indices)
    # A poor match does harm in proportion to the spread of the reference's colors.
    confidence = float(np.exp(-distance * np.linalg.norm(matched - matched.mean(0), axis=1).mean() / 10))
    ab = apply_neighborhood_median(scan.superpixels, matched)
    if scribbles:
        ab = propagate_scribbles(ab, scan.superpixels, scan.lightness, scribbles)
    return Prediction(_build_guided_grid(scan.lightness, ab[scan.superpixels.labels]), confidence, (candidates[0],))


def _transfer_colors(scan: ScanFeatures, reference: ReferenceFeatures, indices: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the colors for the superpixels `indices`, and the mean distance to their matches."""
    superpixels = Superpixels(reference.labels)
    remapped = remap_luminance(reference.intensity.astype(np.float32), _convert_to_intensity(scan.lightness))
    uniformity = compute_uniformity(superpixels.compute_deviations(remapped))
    ab, total_distance = np.zeros((len(scan.superpixels), 2), np.float32), 0.0
    for label, features in enumerate((compute_intensity_features(remapped, superpixels), reference.texture)):
        rows = indices[scan.uses_texture[indices] == label]
        matches, distances = find_nearest_neighbors(scan.features[label][rows], np.column_stack([features, uniformity]))
        ab[rows] = reference.ab[matches]
        total_distance += float(distances.sum())
    return ab, total_distance / len(indices)


def _build_guided_grid(lightness: np.ndarray, ab: np.ndarray) -> np.ndarray:
    """Return (H, W, 2, 2). The guided filter makes chroma linear in lightness, so two levels hold it exactly."""
    size = 2 * round(FILTER_RADIUS * max(lightness.shape)) + 1
    slope, offset = fit_guided_filter(
        lightness[..., None] / 100, ab, lambda image: cv2.blur(image, (size, size)).reshape(image.shape), FILTER_EPSILON
    )
    return np.stack([offset, offset + slope], 2)


def _convert_to_intensity(lightness: np.ndarray) -> np.ndarray:
    return np.clip(lightness * 2.55, 0, 255)


def _compute_global_descriptor(texture: np.ndarray) -> np.ndarray:
    return np.concatenate([texture.mean(0), texture.std(0)])
