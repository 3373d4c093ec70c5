"""Propagating scribbles over superpixels by geodesic distance."""

import cv2
import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from colorops.colorize.classic.superpixels import Superpixels
from colorops.colorize.scribbles import Scribbles

RECOLORING_SCALE = 30.0
"""A scribble that changes a* and b* by much more than this says little about anything but its own object."""


def propagate_scribbles(
    ab: np.ndarray, superpixels: Superpixels, lightness: np.ndarray, scribbles: Scribbles
) -> np.ndarray:
    """Return the (N, 2) colors `ab` of the superpixels, corrected by `scribbles`.

    A scribble fills its surface up to the edges. It also shows how the reference errs on that kind of surface, so
    similar surfaces nearby move a part of the way.
    """
    painted = np.dstack([scribbles.ab, np.ones(scribbles.mask.shape, np.float32)]) * scribbles.mask[..., None]
    painted = superpixels.compute_means(cv2.resize(painted, lightness.shape[::-1], interpolation=cv2.INTER_AREA))
    seeds = _select_seeds(superpixels, painted[:, 2])
    coverage = painted[seeds, 2]
    colors = painted[seeds, :2] / coverage[:, None]
    tone, texture = superpixels.compute_means(lightness) / 100, superpixels.compute_deviations(lightness) / 100
    tone_distance = abs(tone[:, None] - tone[seeds])
    dissimilarity = 3 * tone_distance + 15 * abs(texture[:, None] - texture[seeds])

    # Neither of the paper's features tells one object from another, so proximity stands in for that.
    positions = superpixels.centers * (8 / max(lightness.shape))
    affinity = np.exp(-4 * cdist(positions, positions[seeds], "sqeuclidean") - dissimilarity - 5 * tone_distance)
    corrected = ab + _estimate_bias(affinity * coverage, colors - ab[seeds])

    # Distance grows where a path crosses an edge, and a scribble's radius is a distance of about 1.
    contrast = superpixels.compute_border_contrast(cv2.GaussianBlur(lightness / 100, (0, 0), 1))
    edges = contrast**2 + superpixels.compute_pair_distances(tone)
    costs = 100 * edges + 2 * superpixels.compute_pair_distances(positions) + 0.005
    distance = dijkstra(superpixels.build_graph(costs), indices=seeds).T + dissimilarity + 0.02
    weights = coverage / distance**2
    weights /= weights.sum(1, keepdims=True)
    fraction = 1 / (1 + (weights * distance).sum(1, keepdims=True) ** 3)
    return np.asarray(corrected + fraction * (weights @ colors - corrected), np.float32)


def _estimate_bias(affinity: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return for each superpixel the mean error at similar seeds, shrunk where those are few or disagree."""
    squares = (errors**2).sum(1, keepdims=True)
    weights = affinity / (1 + squares.T / RECOLORING_SCALE**2)
    total, weight = weights @ errors, weights.sum(1, keepdims=True) + 1e-9
    scatter = weights @ squares - (total**2).sum(1, keepdims=True) / weight
    return total / (weight + 0.1 + scatter / 150)


def _select_seeds(superpixels: Superpixels, coverage: np.ndarray) -> np.ndarray:
    """Return the painted superpixels, less those that a scribble barely touches: it may have crossed an edge."""
    first, second = superpixels.pairs
    neighbor_maximum = np.zeros_like(coverage)
    np.maximum.at(neighbor_maximum, np.append(first, second), coverage[np.append(second, first)])
    return np.flatnonzero(coverage > neighbor_maximum / 2)
