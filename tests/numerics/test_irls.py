import numpy as np
import pytest

from colorops.numerics.irls import (
    compute_cauchy_weights,
    compute_geman_mcclure_weights,
    compute_tukey_weights,
    solve_linear_irls,
    solve_nonlinear_irls,
)

X = np.linspace(0, 1, 200)
SCALES = (3, 1, 0.3, 0.1, 0.03, 0.03, 0.03)


def add_outliers(values):
    result = values.copy()
    result[::3] += 2
    return result


@pytest.mark.parametrize(
    ("weight_function", "expected"),
    [
        (compute_cauchy_weights, [1, 0.8, 0.2]),
        (compute_geman_mcclure_weights, [1, 0.64, 0.04]),
        (compute_tukey_weights, [1, 0.5625, 0]),
    ],
)
def test_weight_functions(weight_function, expected):
    np.testing.assert_allclose(weight_function(np.square([0.0, 1, 4]), 2), expected)


@pytest.mark.parametrize("expected", [np.array([0.5, -0.2]), np.array([[0.5, 0.1], [-0.2, 0.3]])])
def test_linear_irls_ignores_outliers(expected):
    design = np.column_stack([X, np.ones_like(X)])
    solution = solve_linear_irls(
        design, add_outliers(design @ expected), prior_precision=1e-6 * np.eye(2), scales=SCALES
    )
    np.testing.assert_allclose(solution, expected, atol=0.002)


def test_nonlinear_irls_ignores_outliers():
    observed = add_outliers(np.exp(0.7 * X) - 0.3)
    solution = solve_nonlinear_irls(
        lambda x: np.exp(x[0] * X) + x[1] - observed, prior_precision=1e-6 * np.eye(2), scales=SCALES
    )
    np.testing.assert_allclose(solution, [0.7, -0.3], atol=0.002)
