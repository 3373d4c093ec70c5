"""Luminance remapping, intensity features and nearest-neighbor matching."""

import numpy as np

from colorops.colorize.classic.superpixels import Superpixels

BIN_COUNT = 25


def remap_luminance(reference: np.ndarray, scan: np.ndarray) -> np.ndarray:
    """Give the reference's intensities the mean and standard deviation of the scan's (Welsh et al. 2002)."""
    return (reference - reference.mean()) * (scan.std() / max(reference.std(), 1)) + scan.mean()


def compute_intensity_features(intensity: np.ndarray, superpixels: Superpixels) -> np.ndarray:
    """Return (N, 27) in 0..1: each superpixel's mean, the mean of its neighbors' means, and its histogram."""
    means = superpixels.compute_means(intensity) / 255
    graph = superpixels.build_graph(np.ones(len(superpixels.pairs[0])))
    neighbor_means = graph @ means / np.maximum(graph.sum(1), 1)
    bins = np.clip(intensity * (BIN_COUNT / 256), 0, BIN_COUNT - 1).astype(int)
    counts = np.bincount((superpixels.labels.astype(int) * BIN_COUNT + bins).ravel(), minlength=len(means) * BIN_COUNT)
    histograms = counts.reshape(-1, BIN_COUNT) / superpixels.areas[:, None]
    return np.column_stack([means, neighbor_means, histograms]).astype(np.float32)


def find_nearest_neighbors(queries: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the feature nearest to each query, and its Euclidean distance."""
    scores = queries @ (-2 * features.T)
    scores += (features**2).sum(1)
    indices = scores.argmin(1)
    return indices, np.linalg.norm(queries - features[indices], axis=1)


def apply_neighborhood_median(superpixels: Superpixels, ab: np.ndarray) -> np.ndarray:
    """Return each channel's median over each superpixel and its neighbors."""
    first, second = superpixels.pairs
    indices = np.arange(len(ab))
    centers, members = np.concatenate([indices, first, second]), np.concatenate([indices, second, first])
    counts = np.bincount(centers)
    starts = np.cumsum(counts) - counts
    ordered = np.stack([values[np.lexsort((values, centers))] for values in ab[members].T], 1)
    return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
