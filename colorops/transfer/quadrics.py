"""The minimal solver of both optimal fits: the intersection of three quadrics.

A quadric is a symmetric 4 x 4 matrix G, and contains the homogeneous points v with v G v = 0.
"""

import numpy as np

from colorops.jit import kernel
from colorops.transfer.roots import LANE_COUNT, copy_lanes, find_octic_roots

# The elimination fails on degenerate coordinates, which both fits produce. A random rotation makes them generic.
_FRAME = np.linalg.qr(np.random.default_rng(7).normal(size=(4, 4)))[0]
# With v = (x, y, z, 1), the order of a quadric's terms: yy, zz, yz, then y, xy, z, xz, then 1, x, xx.
_ROWS = np.array([1, 2, 1, 1, 0, 2, 0, 3, 0, 0])
_COLUMNS = np.array([1, 2, 2, 3, 1, 3, 2, 3, 3, 0])
_TERMS = np.kron(_FRAME, _FRAME)[:, 4 * _ROWS + _COLUMNS] * np.where(_ROWS == _COLUMNS, 1, 2)
# Rows of the flat buffer, which has a lane for each triple as in `roots`. The equations' terms come first.
_NULL, _X, _Y, _Z = 30, 47, 48, 49
_NEWTON_STEP_COUNT = 3

Row = tuple[np.ndarray, np.ndarray, np.ndarray]


def intersect_quadrics(quadrics: np.ndarray, triples: np.ndarray) -> np.ndarray:
    """Return the real intersections (4, k) of `triples` (m, 3) of `quadrics` (n, 4, 4): up to eight per triple.

    A triple that meets in a whole curve yields arbitrary points, or none.

    With x held fixed, the equations give yy, zz and yz as linear in y and z. The identities between those three
    products then form a linear system for (y, z, 1), whose determinant is a polynomial of degree eight in x.
    """
    terms = quadrics.reshape(-1, 16) @ _TERMS
    terms /= np.sqrt(np.einsum("ij,ij->i", terms, terms))[:, None] + 1e-300
    equations = terms.T.take(triples.T, 1).swapaxes(0, 1).copy()
    with np.errstate(all="ignore"):
        first, second, third = _build_linear_system(equations)
        null = _compute_cross_product(first, second)
        determinant = (
            _multiply_polynomials(third[0], null[0])
            + _multiply_polynomials(third[1], null[1])
            + _multiply_polynomials(third[2], null[2])
        )
        determinant /= np.abs(determinant).max(0)
        x = find_octic_roots(np.nan_to_num(determinant, nan=1.0, posinf=1.0, neginf=1.0))
        points = _complete_solutions(x, np.concatenate([*equations, *null])).reshape(4, -1)
    return _FRAME @ points.compress(np.abs(points.sum(0)) < 1e12, 1)


def _build_linear_system(equations: np.ndarray) -> tuple[Row, Row, Row]:
    """Return three rows of polynomials in x, each (terms, m), that vanish on (y, z, 1)."""
    first, second, third = (tuple(equation[:3, None]) for equation in equations)
    adjugate = np.array(
        [
            _compute_cross_product(second, third),
            _compute_cross_product(third, first),
            _compute_cross_product(first, second),
        ]
    )[:, :, 0]
    solved = np.einsum("eim,ejm->ijm", adjugate / -(adjugate[0] * equations[0, :3]).sum(0), equations[:, 3:])
    # yy = a1 y + a2 z + a3, and likewise b for zz and c for yz.
    (a1, a2, a3), (b1, b2, b3), (c1, c2, c3) = (np.split(row, [2, 4]) for row in solved)
    p1 = _multiply_polynomials(a2, b1) - _multiply_polynomials(c1, c2) - c3
    p2 = _multiply_polynomials(a1 - c2, c2) + _multiply_polynomials(a2, b2 - c1) + a3
    p3 = _multiply_polynomials(a1 - c2, c3) + _multiply_polynomials(a2, b3) - _multiply_polynomials(c1, a3)
    q1 = _multiply_polynomials(b2 - c1, c1) + _multiply_polynomials(b1, a1 - c2) + b3
    q3 = _multiply_polynomials(b2 - c1, c3) + _multiply_polynomials(b1, a3) - _multiply_polynomials(c2, b3)
    return (
        (p1, p2, p3),  # yy z = yz y
        (q1, p1, q3),  # zz y = yz z
        (
            _multiply_polynomials(p1, c1) + _multiply_polynomials(p2, b1),
            _multiply_polynomials(p1, c2) + _multiply_polynomials(p2, b2) + p3,
            _multiply_polynomials(p1, c3) + _multiply_polynomials(p2, b3),
        ),
    )


def _compute_cross_product(u: tuple[np.ndarray, ...], v: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    return [_multiply_polynomials(u[i], v[j]) - _multiply_polynomials(u[j], v[i]) for i, j in ((1, 2), (2, 0), (0, 1))]


@kernel
def _multiply_polynomials(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Multiply polynomials (terms, m)."""
    product = np.zeros((len(first) + len(second) - 1, first.shape[1]))
    for i in range(len(first)):
        for j in range(len(second)):
            for m in range(first.shape[1]):
                product[i + j, m] += first[i, m] * second[j, m]
    return product


@kernel(fastmath={"contract"})
def _complete_solutions(roots: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return (4, 8, m): each root x with its y and z, polished by Newton's method.

    The rows of `coefficients` are the terms of the three equations, then of the polynomials for (y, z, 1) up to scale.
    """
    count = roots.shape[1]
    points = np.ones((4, len(roots), count))
    buffer = np.zeros((_Z + 1) * LANE_COUNT)
    for first in range(0, count, LANE_COUNT):
        lanes = slice(first, min(first + LANE_COUNT, count))
        for row in range(len(coefficients)):
            copy_lanes(coefficients[row, lanes], buffer[row * LANE_COUNT :])
        for slot in range(len(roots)):
            copy_lanes(roots[slot, lanes], buffer[_X * LANE_COUNT :])
            _back_substitute(buffer)
            for _ in range(_NEWTON_STEP_COUNT):
                _apply_newton_step(buffer)
            for axis in range(3):
                copy_lanes(buffer[(_X + axis) * LANE_COUNT :], points[axis, slot, lanes])
    return points


@kernel(fastmath={"contract"})
def _back_substitute(buffer: np.ndarray) -> None:
    for lane in range(LANE_COUNT):
        x = buffer[_X * LANE_COUNT + lane]
        scale = 1 / _evaluate_horner(buffer, _NULL + 12, 5, lane, x)
        buffer[_Y * LANE_COUNT + lane] = _evaluate_horner(buffer, _NULL, 6, lane, x) * scale
        buffer[_Z * LANE_COUNT + lane] = _evaluate_horner(buffer, _NULL + 6, 6, lane, x) * scale


@kernel(fastmath={"contract"})
def _apply_newton_step(buffer: np.ndarray) -> None:
    for lane in range(LANE_COUNT):
        x, y, z = buffer[_X * LANE_COUNT + lane], buffer[_Y * LANE_COUNT + lane], buffer[_Z * LANE_COUNT + lane]
        f, fx, fy, fz = _linearize(buffer, lane, x, y, z)
        g, gx, gy, gz = _linearize(buffer, 10 * LANE_COUNT + lane, x, y, z)
        h, hx, hy, hz = _linearize(buffer, 20 * LANE_COUNT + lane, x, y, z)
        u, v, w = gy * hz - gz * hy, hy * fz - hz * fy, fy * gz - fz * gy
        scale = 1 / (fx * u + gx * v + hx * w)
        x -= scale * (f * u + g * v + h * w)
        y -= scale * (f * (gz * hx - gx * hz) + g * (hz * fx - hx * fz) + h * (fz * gx - fx * gz))
        z -= scale * (f * (gx * hy - gy * hx) + g * (hx * fy - hy * fx) + h * (fx * gy - fy * gx))
        buffer[_X * LANE_COUNT + lane], buffer[_Y * LANE_COUNT + lane], buffer[_Z * LANE_COUNT + lane] = x, y, z


@kernel(inline="always")
def _evaluate_horner(buffer: np.ndarray, row: int, terms: int, lane: int, x: float) -> float:
    value = 0.0
    for index in range(terms):
        value = value * x + buffer[(row + terms - 1 - index) * LANE_COUNT + lane]
    return value


@kernel(inline="always")
def _linearize(buffer: np.ndarray, offset: int, x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """Return the value and the gradient of the equation whose first term is `buffer[offset]`."""
    yy, zz, yz = buffer[offset], buffer[offset + LANE_COUNT], buffer[offset + 2 * LANE_COUNT]
    y1, xy, z1, xz = (
        buffer[offset + 3 * LANE_COUNT],
        buffer[offset + 4 * LANE_COUNT],
        buffer[offset + 5 * LANE_COUNT],
        buffer[offset + 6 * LANE_COUNT],
    )
    constant, x1, xx = buffer[offset + 7 * LANE_COUNT], buffer[offset + 8 * LANE_COUNT], buffer[offset + 9 * LANE_COUNT]
    dx, dy, dz = 2 * xx * x + xy * y + xz * z + x1, xy * x + 2 * yy * y + yz * z + y1, xz * x + yz * y + 2 * zz * z + z1
    return (x * (dx + x1) + y * (dy + y1) + z * (dz + z1)) / 2 + constant, dx, dy, dz
