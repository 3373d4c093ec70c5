"""Optimal inlier maximization for the intensity curve and the colour rotation (Oskarsson 2021, section 3).

In both, a correspondence is an inlier where a quadric in three parameters is not positive. The parameters with the
most inliers form a region, and a linear objective has its extremum in that region at a critical point: where three
boundaries meet, or where two do and the objective is stationary along their intersection. Enumerating them
therefore finds the optimum.
"""

from collections.abc import Callable

import numpy as np

from colorops.jit import kernel
from colorops.transfer.quadrics import intersect_quadrics

# Critical points are computed for a slightly lower threshold, so that rounding cannot exclude their defining inliers.
_THRESHOLD_FACTOR = 1 - 1e-6
_BATCH_SIZE = 2000


def compute_curve_distances(curve: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each point's distance to the tangent, at its own x, of the cubic a x^3 + b x^2 + c x (equation 20)."""
    a, b, c = curve
    return np.abs(((a * x + b) * x + c) * x - y) / np.hypot(1, (3 * a * x + 2 * b) * x + c)


def is_monotone(curves: np.ndarray) -> np.ndarray:
    """Test whether cubics (3, ...) are non-decreasing from 0 to 1, by the Bernstein coefficients of their slope."""
    a, b, c = curves
    start, middle, end = c, b + c, 3 * a + 2 * b + c
    return (start >= 0) & (end >= 0) & ((middle >= 0) | (middle * middle <= start * end))


def fit_optimal_curve(x: np.ndarray, y: np.ndarray, threshold: float) -> np.ndarray:
    """Return (a, b, c) of the monotone cubic through the origin that is within `threshold` of the most points (x, y).

    The time grows with the fourth power of the number of points.
    """
    x, y = np.asarray(x, float), np.asarray(y, float)
    zero = np.zeros_like(x)
    residual = np.stack([x**3, x**2, x, -y], 1)
    slope = np.stack([3 * x**2, 2 * x, zero + 1, zero], 1)
    one = np.array([0.0, 0, 0, 1])

    def build_quadrics(limit: float) -> np.ndarray:
        return _multiply_forms(residual, residual) - limit**2 * (
            _multiply_forms(slope, slope) + _multiply_forms(one, one)
        )

    # The optimum may lie on the boundary of the monotone curves: zero slope at 0, at 1 or in between. The solver needs
    # quadrics, so each of the two planes is multiplied by an arbitrary other one.
    min_slope = 1e-7
    start, middle, end = np.array([[0, 0, 1, -min_slope], [0, 1, 1, -min_slope], [3, 2, 1, -min_slope]])
    constraints = [
        _multiply_forms(start, np.array([0.3, -0.5, 0.2, 9])),
        _multiply_forms(end, np.array([-0.4, 0.1, 0.6, 11])),
        _multiply_forms(middle, middle) - _multiply_forms(start, end),
    ]

    def is_feasible(points: np.ndarray) -> np.ndarray:
        return is_monotone(points[:3] * np.sign(points[3])) & (np.abs(points[3]) > 1e-9)

    # The objective is the curve's height at 1 (the paper's is a): among monotone curves that always has a minimum.
    best = _maximize_inliers(
        build_quadrics(threshold),
        np.concatenate([build_quadrics(threshold * _THRESHOLD_FACTOR), constraints]),
        objective=np.ones(3),
        initial_points=np.array([[0, 0, 1, 1], [0, 0, min_slope, 1]]).T,
        is_feasible=is_feasible,
    )
    return best[:3] / best[3]


def fit_optimal_rotation(directions: np.ndarray, targets: np.ndarray, threshold: float) -> np.ndarray:
    """Return the rotation that maps the most unit `directions` (n, 3) within `threshold` of the unit `targets`."""
    directions, targets = np.asarray(directions, float), np.asarray(targets, float)
    # For a unit quaternion q, with its scalar last, q A q is the cosine between the rotated and the target direction.
    cosines, normals = (directions * targets).sum(1)[:, None, None], np.cross(directions, targets)
    alignment = np.zeros((len(directions), 4, 4))
    alignment[:, :3, :3] = 2 * _multiply_forms(directions, targets) - cosines * np.eye(3)
    alignment[:, 3, :3] = alignment[:, :3, 3] = normals
    alignment[:, 3:, 3:] = cosines

    def build_quadrics(limit: float) -> np.ndarray:
        return (1 - limit**2 / 2) * np.eye(4) - alignment

    # Nearly parallel colours leave the rotation about their axis unconstrained. Their region is then a ring, on which
    # the objective has no extremum, but which every plane intersects.
    cutting_planes = _multiply_forms(np.array([0.5, 0.6, 0.62, 0.01]), np.array([0.7, -0.2, 0.4, 0.5]))
    # A rotation keeps the distance between two directions, so two correspondences that change it exclude each other.
    before, after = (np.linalg.norm(v[:, None] - v, axis=2) for v in (directions, targets))
    best = _maximize_inliers(
        build_quadrics(threshold),
        np.concatenate([build_quadrics(threshold * _THRESHOLD_FACTOR), [cutting_planes]]),
        objective=np.array([0.8, 0.5, 0.33]),
        initial_points=np.vstack([[0, 0, 0, 1], np.linalg.eigh([alignment.sum(0), *alignment])[1][..., -1]]).T,
        compatible=np.abs(before - after) <= 2 * threshold,
    )
    vector, scalar = np.split(best / np.linalg.norm(best), [3])
    cross_matrix = _make_cross_matrix(vector)
    return np.eye(3) + 2 * scalar * cross_matrix + 2 * cross_matrix @ cross_matrix


def _maximize_inliers(
    quadrics: np.ndarray,
    boundaries: np.ndarray,
    *,
    objective: np.ndarray,
    initial_points: np.ndarray,
    is_feasible: Callable[[np.ndarray], np.ndarray] | None = None,
    compatible: np.ndarray | None = None,
) -> np.ndarray:
    """Return the homogeneous point inside the most `quadrics`, among `initial_points` (4, k) and the critical points.

    `boundaries` are those of the quadrics, in order, followed by any constraints. `is_feasible` filters points.
    `compatible` is True where two quadrics overlap, and gives an upper bound on a critical point's inlier count.
    """
    count, upper = len(boundaries), np.triu_indices(4)
    terms = np.ascontiguousarray((quadrics * (2 - np.eye(4)))[:, upper[0], upper[1]].T)
    max_inlier_count, index = _find_max_inliers(terms, np.ascontiguousarray(initial_points))
    best = initial_points[:, index]

    # Where two boundaries are active, the third equation says that their gradients and the objective's are dependent.
    first, second = np.triu_indices(count, 1)
    dependence = boundaries[first, :, :3] @ _make_cross_matrix(objective) @ boundaries[second, :3]
    surfaces = np.concatenate([boundaries, dependence + dependence.swapaxes(1, 2)])
    pair, third = np.nonzero(second[:, None] < np.arange(count))
    triples = np.vstack(
        [
            np.column_stack([first, second, count + np.arange(len(first))]),
            np.column_stack([first[pair], second[pair], third]),
        ]
    )
    upper_bounds = np.full(len(triples), len(quadrics))
    if compatible is not None:
        compatibility = np.vstack([compatible, np.ones((len(surfaces) - len(quadrics), len(quadrics)), bool)])
        bits = np.packbits(compatibility, axis=1)
        upper_bounds = np.bitwise_count(bits[triples[:, 0]] & bits[triples[:, 1]] & bits[triples[:, 2]]).sum(1)

    for start in range(0, len(triples), _BATCH_SIZE):
        batch = triples[start : start + _BATCH_SIZE][upper_bounds[start : start + _BATCH_SIZE] > max_inlier_count]
        if not len(batch):
            continue
        points = intersect_quadrics(surfaces, batch)
        if is_feasible is not None:
            points = points.compress(is_feasible(points), 1)
        inlier_count, index = _find_max_inliers(terms, points)
        if inlier_count > max_inlier_count:
            max_inlier_count, best = inlier_count, points[:, index]
    return best


@kernel
def _find_max_inliers(terms: np.ndarray, points: np.ndarray) -> tuple[int, int]:
    """Return the highest inlier count among `points` (4, k), and its index, for quadrics given as `terms` (10, n)."""
    max_inlier_count, best = -1, 0
    for k in range(points.shape[1]):
        x, y, z, w = points[0, k], points[1, k], points[2, k], points[3, k]
        inlier_count = 0
        for i in range(terms.shape[1]):
            value = x * (terms[0, i] * x + terms[1, i] * y + terms[2, i] * z + terms[3, i] * w)
            value += y * (terms[4, i] * y + terms[5, i] * z + terms[6, i] * w)
            value += z * (terms[7, i] * z + terms[8, i] * w) + terms[9, i] * w * w
            inlier_count += value <= 0
        if inlier_count > max_inlier_count:
            max_inlier_count, best = inlier_count, k
    return max_inlier_count, best


def _multiply_forms(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the symmetric matrices of the products of linear forms (..., d)."""
    outer = first[..., :, None] * second[..., None, :]
    return (outer + outer.swapaxes(-1, -2)) / 2


def _make_cross_matrix(vector: np.ndarray) -> np.ndarray:
    """Return the matrix of the cross product with `vector`."""
    return np.cross(np.eye(3), vector)
