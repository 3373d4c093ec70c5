"""Iteratively reweighted least squares (IRLS), and the weight functions of its M-estimators.

A weight function takes squared residuals and a scale in the unit of the residuals. It returns 1 for a residual of 0.
"""

from collections.abc import Callable, Iterable

import numpy as np

type WeightFunction = Callable[[np.ndarray, float], np.ndarray]

_FINITE_DIFFERENCE_STEP = 1e-4
_LINE_SEARCH_STEPS = (0, 0.25, 0.5, 1)


def compute_cauchy_weights(squared_residuals: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Return 1 / (1 + r² / scale²)."""
    return 1 / (1 + squared_residuals / scale**2)


def compute_geman_mcclure_weights(squared_residuals: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Return 1 / (1 + r² / scale²)²."""
    return compute_cauchy_weights(squared_residuals, scale) ** 2


def compute_tukey_weights(squared_residuals: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Return Tukey's biweight (1 - r² / scale²)², which is 0 for residuals above `scale`."""
    return np.maximum(1 - squared_residuals / scale**2, 0) ** 2


def solve_linear_irls(
    design: np.ndarray,
    targets: np.ndarray,
    *,
    prior_precision: np.ndarray,
    scales: Iterable[float],
    weight_function: WeightFunction = compute_cauchy_weights,
    weights: np.ndarray | float = 1.0,
    initial: np.ndarray | None = None,
) -> np.ndarray:
    """Robustly solve `design @ x = targets` under a zero-mean Gaussian prior, with one iteration per item of `scales`.

    `design` is (n, k) and `prior_precision` (k, k). `targets` is (n,), or (n, channels) with one robust weight per row.
    `weights` (n,) multiplies the robust weights. The first residuals are those of `initial`, which defaults to zero.
    """
    solution = np.zeros((design.shape[1], *targets.shape[1:])) if initial is None else initial
    for scale in scales:
        squared_residuals = np.square(design @ solution - targets).sum(tuple(range(1, targets.ndim)))
        weighted = design.T * (weights * weight_function(squared_residuals, scale))
        solution = np.linalg.solve(weighted @ design + prior_precision, weighted @ targets)
    return solution


def solve_nonlinear_irls(
    compute_residuals: Callable[[np.ndarray], np.ndarray], *, prior_precision: np.ndarray, scales: Iterable[float]
) -> np.ndarray:
    """Minimize the Cauchy loss of `compute_residuals(x)` under a zero-mean Gaussian prior, starting at x = 0.

    Each item of `scales` is one Gauss-Newton step with a finite-difference Jacobian and a line search. A step changes
    no parameter by more than 1. SciPy's `least_squares` would apply the robust loss to the prior too.
    """
    solution = np.zeros(len(prior_precision))

    def compute_cost(x: np.ndarray, scale: float) -> float:
        return float(scale**2 * np.log1p((compute_residuals(x) / scale) ** 2).sum() + x @ prior_precision @ x)

    for scale in scales:
        residuals = compute_residuals(solution)
        perturbed = solution + _FINITE_DIFFERENCE_STEP * np.eye(len(solution))
        jacobian = np.stack([compute_residuals(x) - residuals for x in perturbed]) / _FINITE_DIFFERENCE_STEP
        weighted = jacobian * compute_cauchy_weights(residuals**2, scale)
        gradient = weighted @ residuals + prior_precision @ solution
        step = -np.linalg.solve(weighted @ jacobian.T + prior_precision, gradient)
        step /= max(1, np.abs(step).max(initial=0))
        trials = (solution + fraction * step for fraction in _LINE_SEARCH_STEPS)
        solution = min(trials, key=lambda trial: compute_cost(trial, scale))
    return solution
