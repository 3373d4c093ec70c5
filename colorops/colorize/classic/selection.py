"""Feature selection by graph cut on a Markov random field (MRF): sections 3.2 and 3.3 of the paper."""

import maxflow
import numpy as np
from scipy.special import expit, gammaln

from colorops.colorize.classic.superpixels import Superpixels

UNIFORM, NON_UNIFORM = (0.9544, 2.3424), (2.8295, 9.8095)
"""Shape and scale of the paper's Gamma distributions of the standard deviation, for intensities in 0..255."""
SIGMA_DISTANCE, SIGMA_INTENSITY = 100, 1
"""The distance is in pixels of an image of one megapixel."""
SMOOTHNESS = 1.0
"""λ, for which the paper gives no value."""


def compute_uniformity(deviation: np.ndarray) -> np.ndarray:
    """Equation 1: the posterior probability that superpixels with these standard deviations are uniform."""
    deviation = np.maximum(deviation, 1e-3)

    def compute_log_density(shape: float, scale: float) -> np.ndarray:
        return (shape - 1) * np.log(deviation) - deviation / scale - shape * np.log(scale) - gammaln(shape)

    return expit(compute_log_density(*UNIFORM) - compute_log_density(*NON_UNIFORM)).astype(np.float32)


def compute_pairwise_costs(superpixels: Superpixels, intensity: np.ndarray) -> np.ndarray:
    """Equation 6: what it costs to give neighbors different labels."""
    distance = (
        superpixels.compute_pair_distances(superpixels.centers)
        * 1e6
        / superpixels.labels.size
        / (2 * SIGMA_DISTANCE**2)
    )
    return SMOOTHNESS * np.exp(-distance - superpixels.compute_pair_distances(intensity) / (2 * SIGMA_INTENSITY**2))


def select_texture(uniform: np.ndarray, pairs: tuple[np.ndarray, np.ndarray], costs: np.ndarray) -> np.ndarray:
    """Equation 3: True to match texture, False to match intensity. The MRF is submodular: one cut is exact."""
    graph = maxflow.Graph[float]()
    nodes = graph.add_nodes(len(uniform))
    graph.add_grid_tedges(nodes, uniform, 1 - uniform)
    graph.add_edges(*pairs, costs, costs)
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def apply_majority_vote(labels: np.ndarray, fine: Superpixels, coarse: Superpixels) -> np.ndarray:
    """Give each fine superpixel the majority label of the coarse ones that it lies in."""
    majority = coarse.compute_means(labels[fine.labels]) > 0.5
    return fine.compute_means(majority[coarse.labels]) > 0.5
