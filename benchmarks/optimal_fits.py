"""The two optimal fits against RANSAC, on 50 correspondences: time and inliers.

RANSAC is the usual loop over NumPy calls, with 1,000 iterations for each fit. Both get the same points and thresholds.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np

from colorops.transfer.optimal import compute_curve_distances, fit_optimal_curve, fit_optimal_rotation, is_monotone
from colorops.transfer.paper import CORRESPONDENCE_COUNT, INTENSITY_THRESHOLD, ROTATION_THRESHOLD

RANSAC_ITERATION_COUNT = 1000


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def make_problem(outlier_fraction: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return colours, and their targets after a gamma, a cast and noise, with a fraction replaced at random."""
    shape = CORRESPONDENCE_COUNT, 3
    colors = np.clip(rng.uniform(0.1, 0.9, (CORRESPONDENCE_COUNT, 1)) + rng.normal(0, 0.1, shape), 0.01, 1)
    targets = colors ** rng.uniform(1, 1.6) * rng.uniform(0.75, 1, 3) + rng.normal(0, 0.02, shape)
    outlier_count = round(outlier_fraction * CORRESPONDENCE_COUNT)
    targets[:outlier_count] = rng.random((outlier_count, 3))
    return colors, np.clip(targets, 0.01, 1)


def count_curve_inliers(curve: np.ndarray, x: np.ndarray, y: np.ndarray) -> int:
    return int((compute_curve_distances(curve, x, y) <= INTENSITY_THRESHOLD).sum())


def count_rotation_inliers(rotation: np.ndarray, directions: np.ndarray, targets: np.ndarray) -> int:
    return int((np.linalg.norm(directions @ rotation.T - targets, axis=1) <= ROTATION_THRESHOLD).sum())


def run_curve_ransac(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> int:
    powers, max_count = np.stack([x**3, x**2, x], 1), 0
    for _ in range(RANSAC_ITERATION_COUNT):
        sample = rng.choice(len(x), 3, replace=False)
        curve = np.linalg.solve(powers[sample], y[sample])
        if is_monotone(curve):
            max_count = max(max_count, count_curve_inliers(curve, x, y))
    return max_count


def run_rotation_ransac(directions: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> int:
    max_count = 0
    for _ in range(RANSAC_ITERATION_COUNT):
        sample = rng.choice(len(targets), 2, replace=False)
        left, _, right = np.linalg.svd(targets[sample].T @ directions[sample])
        left[:, 2] *= np.linalg.det(left @ right)
        max_count = max(max_count, count_rotation_inliers(left @ right, directions, targets))
    return max_count


def time_fit(fit: Callable[[], int]) -> tuple[int, float]:
    start = time.process_time()
    return fit(), 1000 * (time.process_time() - start)


def compare_fits(outlier_fraction: float, rng: np.random.Generator) -> list[tuple[int, float]]:
    """Return inliers and milliseconds of the optimal curve, the optimal rotation, and RANSAC's curve and rotation."""
    colors, targets = make_problem(outlier_fraction, rng)
    x, y = (np.linalg.norm(values, axis=1) / np.sqrt(3) for values in (colors, targets))
    directions, target_directions = normalize_vectors(colors), normalize_vectors(targets)
    return [
        time_fit(lambda: count_curve_inliers(fit_optimal_curve(x, y, INTENSITY_THRESHOLD), x, y)),
        time_fit(
            lambda: count_rotation_inliers(
                fit_optimal_rotation(directions, target_directions, ROTATION_THRESHOLD), directions, target_directions
            )
        ),
        time_fit(lambda: run_curve_ransac(x, y, rng)),
        time_fit(lambda: run_rotation_ransac(directions, target_directions, rng)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=20, help="problems for each fraction of outliers")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    compare_fits(0.5, rng)  # Loads the compiled solvers.
    print("| outliers | optimal ms | RANSAC ms | optimal inliers | RANSAC inliers | fits won / tied / lost |")
    print("| --- | --- | --- | --- | --- | --- |")
    for outlier_fraction in (0, 0.2, 0.4, 0.6, 0.8):
        inliers, times = np.array([compare_fits(outlier_fraction, rng) for _ in range(args.problems)]).T
        differences = inliers[:2] - inliers[2:]
        cells = [
            " + ".join(f"{v:.1f}" for v in column.mean(1))
            for column in (times[:2], times[2:], inliers[:2], inliers[2:])
        ]
        outcomes = " / ".join(str(each.sum()) for each in (differences > 0, differences == 0, differences < 0))
        print(f"| {outlier_fraction:.0%} | {' | '.join(cells)} | {outcomes} |")


if __name__ == "__main__":
    main()
