"""Superpixels: the small regions that the classic method matches and colors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from skimage.segmentation import slic

COMPACTNESS = 0.3


@dataclass(frozen=True, eq=False)
class Superpixels:
    labels: np.ndarray
    """(H, W) integers from 0, with none left out."""

    @cached_property
    def areas(self) -> np.ndarray:
        return np.bincount(self.labels.ravel())

    def __len__(self) -> int:
        return len(self.areas)

    @cached_property
    def centers(self) -> np.ndarray:
        """(N, 2) row and column."""
        return self.compute_means(np.dstack(tuple(np.indices(self.labels.shape))))

    @cached_property
    def _crossings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which pairs of adjacent pixels cross a border, a code for each border, and the border of each crossing."""
        first, second = _pair_adjacent_pixels(self.labels.astype(np.int64))
        crossing = first != second
        first, second = first[crossing], second[crossing]
        codes = np.minimum(first, second) * len(self) + np.maximum(first, second)
        return crossing, *np.unique(codes, return_inverse=True)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The two ends of every border between superpixels, each border once."""
        return np.divmod(self._crossings[1], len(self))

    def compute_border_contrast(self, image: np.ndarray) -> np.ndarray:
        """For each of `pairs`, the mean step of an (H, W) image across their border."""
        crossing, _, border = self._crossings
        first, second = _pair_adjacent_pixels(image)
        return np.bincount(border, abs(first - second)[crossing]) / np.bincount(border)

    def compute_pair_distances(self, values: np.ndarray) -> np.ndarray:
        """For each of `pairs`, the squared distance between the (N,) or (N, D) `values` at its ends."""
        first, second = self.pairs
        step = (values[first] - values[second]).reshape(len(first), values[0].size)
        return np.einsum("ij,ij->i", step, step)

    def build_graph(self, weights: np.ndarray) -> sparse.csr_array:
        """The symmetric (N, N) matrix with one weight for each of `pairs`."""
        half = sparse.csr_array((weights, self.pairs), (len(self), len(self)))
        return half + half.T

    def compute_means(self, image: np.ndarray) -> np.ndarray:
        """(N,) or (N, C) float32 means of an (H, W) or (H, W, C) image."""
        if image.ndim == 3:
            return np.stack([self.compute_means(channel) for channel in np.moveaxis(image, -1, 0)], 1)
        return (np.bincount(self.labels.ravel(), image.ravel()) / self.areas).astype(np.float32)

    def compute_deviations(self, image: np.ndarray) -> np.ndarray:
        """(N,) standard deviations of an (H, W) image."""
        return np.sqrt(self.compute_means((image - self.compute_means(image)[self.labels]) ** 2))


def segment_superpixels(image: np.ndarray, count: int) -> Superpixels:
    """Cut an (H, W) or (H, W, C) float image into about `count` superpixels by SLIC (Achanta et al. 2012)."""
    labels = slic(np.atleast_3d(image), count, COMPACTNESS, max_num_iter=5, sigma=0.5, convert2lab=False, start_label=0)
    return Superpixels(labels)


def _pair_adjacent_pixels(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.append(image[:, 1:], image[1:]), np.append(image[:, :-1], image[:-1])
