import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from colorops.transfer.optimal import compute_curve_distances, fit_optimal_curve, fit_optimal_rotation, is_monotone
from colorops.transfer.quadrics import intersect_quadrics
from colorops.transfer.roots import find_octic_roots

THRESHOLD = 0.03


def normalize_vectors(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def count_curve_inliers(curves, x, y):
    return (compute_curve_distances(curves[..., None], x, y) <= THRESHOLD).sum(-1)


def count_rotation_inliers(rotations, directions, targets):
    return (np.linalg.norm(directions @ rotations.swapaxes(-1, -2) - targets, axis=-1) <= THRESHOLD).sum(-1)


def search_curves(x, y, rng, count=60_000):
    """Return the best inlier count of a long RANSAC with perturbed samples, and of curves on the monotone boundary."""
    samples = rng.integers(len(x), size=(count, 3))
    sample_x = x[samples] + rng.normal(0, 1e-3, (count, 3))
    sample_y = y[samples] + rng.uniform(-2 * THRESHOLD, 2 * THRESHOLD, (count, 3))
    sampled_curves = np.linalg.solve(np.stack([sample_x**3, sample_x**2, sample_x], -1), sample_y[..., None])[..., 0].T
    start, end = rng.uniform(0, 2, (2, count)) ** 2 * (rng.random((2, count)) < 0.7)
    middle = -np.sqrt(start * end) * (1 - 1e-9) + rng.uniform(0, 3, count) * (start * end == 0)
    boundary_curves = np.array([(start - 2 * middle + end) / 3 + 1e-12, middle - start, start])
    curves = np.hstack([sampled_curves, boundary_curves])
    return count_curve_inliers(curves[:, is_monotone(curves)], x, y).max()


def search_rotations(directions, targets, rng, count=40_000):
    def build_frames(vector_pairs):
        first, second = (
            normalize_vectors(vector_pairs.sum(1)),
            normalize_vectors(vector_pairs[:, 0] - vector_pairs[:, 1]),
        )
        return np.stack([first, second, np.cross(first, second)], -1)

    samples = rng.integers(len(targets), size=(count, 2))
    source_frames, target_frames = (
        build_frames(normalize_vectors(v[samples] + rng.normal(0, THRESHOLD / 3, (count, 2, 3))))
        for v in (directions, targets)
    )
    return count_rotation_inliers(target_frames @ source_frames.swapaxes(1, 2), directions, targets).max()


def test_real_roots_are_returned_and_complex_roots_are_nan():
    real = np.array([-7, -0.5, 0.25, 0.26, 3, 40])
    roots = find_octic_roots(np.poly([*real, 1 + 1j, 1 - 1j])[::-1, None].repeat(70, 1))
    np.testing.assert_allclose(np.sort(roots, 0), np.r_[real, np.nan, np.nan][:, None].repeat(70, 1), rtol=1e-8)


def test_three_pairs_of_planes_meet_in_the_corners_of_a_box():
    quadrics = np.array([np.diag([1.0, 0, 0, -1]), np.diag([0, 1.0, 0, -4]), np.diag([0, 0, 1.0, -9])])
    points = intersect_quadrics(quadrics, np.array([[0, 1, 2]]))
    corners = {tuple(corner) for corner in (points[:3] / points[3]).T.round(9)}
    assert corners == {(x, y, z) for x in (-1, 1) for y in (-2, 2) for z in (-3, 3)}


def test_solver_finds_a_known_intersection_of_random_quadrics():
    rng, expected = np.random.default_rng(0), normalize_vectors(np.array([0.3, -0.8, 0.5, 1]))
    quadrics = rng.normal(size=(600, 4, 4))
    quadrics += quadrics.swapaxes(1, 2)
    quadrics -= (expected @ quadrics @ expected)[:, None, None] * np.eye(4)
    points = normalize_vectors(intersect_quadrics(quadrics, np.arange(600).reshape(-1, 3)).T)
    assert (np.linalg.norm(points * np.sign(points[:, 3:]) - expected, axis=1) < 1e-9).sum() == 200


CURVE_FUNCTIONS = [
    lambda x: x**1.7,
    lambda x: 3.6 * x * (1 - x),
    lambda x: x + 0.3 * np.sin(7 * x),
    lambda x: np.abs(x - 0.3),
]


@pytest.mark.parametrize("seed", range(16))
def test_no_search_finds_a_curve_with_more_inliers(seed):
    # All functions but the first decrease somewhere, so their best monotone curves lie on the boundary.
    rng = np.random.default_rng(seed)
    x = rng.random(14)
    y = np.where(rng.random(14) < 0.3, rng.random(14), CURVE_FUNCTIONS[seed % 4](x) + rng.normal(0, THRESHOLD, 14))
    curve = fit_optimal_curve(x, y, THRESHOLD)
    assert np.diff(np.polyval([*curve, 0], np.linspace(0, 1, 500))).min() > -1e-12
    assert count_curve_inliers(curve, x, y) >= search_curves(x, y, rng)


@pytest.mark.parametrize("seed", range(12))
def test_no_search_finds_a_rotation_with_more_inliers(seed):
    rng = np.random.default_rng(seed)
    directions = normalize_vectors(1 + rng.normal(0, [0.02, 0.3, 3][seed % 3], (14, 3)))
    targets = normalize_vectors(Rotation.random(None, rng).apply(directions) + rng.normal(0, 0.7 * THRESHOLD, (14, 3)))
    targets[:4] = normalize_vectors(targets[:4] + rng.normal(0, 0.2, (4, 3)))
    rotation = fit_optimal_rotation(directions, targets, THRESHOLD)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(rotation) > 0
    assert count_rotation_inliers(rotation, directions, targets) >= search_rotations(directions, targets, rng)


@pytest.mark.parametrize(
    ("x", "y", "expected_count"),
    [
        ([0.5], [0.2], 1),
        ([0.3, 0.8], [0.1, 0.4], 2),
        ([0.4] * 6, [0.7] * 6, 6),
        ([0.5] * 5, [0.1, 0.12, 0.14, 0.9, 0.91], 3),
        ([0, 0, 0], [0, 0, 0], 3),
        ([0.2, 0.5, 1], [0, 0, 0], 3),
        ([0.2, 0.2, 0.9, 0.9], [0.05, 0.05, 0.5, 0.5], 4),
        ([1, 1, 1], [0.6, 0.6, 0.6], 3),
    ],
)
def test_curves_through_degenerate_sets(x, y, expected_count):
    x, y = np.array(x, float), np.array(y, float)
    assert count_curve_inliers(fit_optimal_curve(x, y, THRESHOLD), x, y) >= expected_count


@pytest.mark.parametrize(
    ("directions", "targets", "expected_count"),
    [
        ([[1, 0, 0]], [[-1, 0, 0]], 1),
        ([[1, 1, 1]] * 5, [[1, 0.5, 0.2]] * 5, 5),
        ([[1, 1, 1]] * 5, [[1, 0, 0], [1, 0.055, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0]], 3),
        (np.eye(3), np.diag([1, -1, -1]), 3),
        (np.eye(3), np.diag([1, 1, -1]), 2),
    ],
)
def test_rotations_of_degenerate_sets(directions, targets, expected_count):
    directions, targets = normalize_vectors(np.array(directions, float)), normalize_vectors(np.array(targets, float))
    assert (
        count_rotation_inliers(fit_optimal_rotation(directions, targets, THRESHOLD), directions, targets)
        == expected_count
    )
