"""Undirected graphs, given as a node count and pairs of node indices."""

from collections.abc import Iterable

import numpy as np


def label_components(node_count: int, edges: Iterable[tuple[int, int]]) -> np.ndarray:
    """Return the label of each node's connected component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = np.array(list(edges), np.int32).reshape(-1, 2).T
    adjacency = coo_array((np.ones(len(first)), (first, second)), (node_count, node_count))
    return connected_components(adjacency, directed=False)[1]


def find_components(node_count: int, edges: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Return the connected components in ascending order. A node without edges is a component of its own."""
    labels = label_components(node_count, edges)
    return sorted(np.flatnonzero(labels == label).tolist() for label in np.unique(labels))


def solve_node_values(node_count: int, edges: Iterable[tuple[int, int]], differences: np.ndarray) -> np.ndarray:
    """Return zero-mean node values for which first minus second matches each edge's difference in least squares."""
    incidence = np.zeros((len(differences), node_count))
    for row, edge in enumerate(edges):
        incidence[row, list(edge)] = 1, -1
    return np.linalg.lstsq(incidence, differences)[0]
