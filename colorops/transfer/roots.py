"""The real roots of many polynomials of degree eight at once."""

import numpy as np

from colorops.jit import kernel

_DEGREE = 8
# Polynomials are iterated side by side in one flat array, so that the compiler can give each a lane of a vector
# register. It holds a row for each coefficient's real part, then for each imaginary part, then the root's two parts.
LANE_COUNT = 32
_IMAGINARY = (_DEGREE + 1) * LANE_COUNT
_X = 2 * _IMAGINARY
_Y = _X + LANE_COUNT
_MAX_STEP_COUNT = 24


def find_octic_roots(polynomials: np.ndarray) -> np.ndarray:
    """Return the roots (8, m) of finite `polynomials` (9, m), constant term first. Complex roots are NaN."""
    real, imaginary = _find_complex_roots(polynomials)
    # Rounding can push a double root off the real axis.
    real[~(np.abs(imaginary) < 1e-4 * (1 + np.abs(real)))] = np.nan
    return real


@kernel
def copy_lanes(source: np.ndarray, target: np.ndarray) -> None:
    """Copy at most one row of lanes. Numba's slice assignment is far slower, and slow to compile."""
    for lane in range(min(len(source), len(target), LANE_COUNT)):
        target[lane] = source[lane]


@kernel
def _find_complex_roots(polynomials: np.ndarray) -> np.ndarray:
    """Laguerre's method with deflation. Each search starts at zero, so small roots come first, which is stable."""
    count = polynomials.shape[1]
    roots = np.empty((2, _DEGREE, count))
    buffer = np.empty(_Y + LANE_COUNT)
    for first in range(0, count, LANE_COUNT):
        for power in range(_DEGREE + 1):
            for lane in range(LANE_COUNT):
                buffer[power * LANE_COUNT + lane] = polynomials[power, min(first + lane, count - 1)]
                buffer[_IMAGINARY + power * LANE_COUNT + lane] = 0.0
        for degree in range(_DEGREE, 0, -1):
            for lane in range(LANE_COUNT):
                buffer[_X + lane] = buffer[_Y + lane] = 0.0
            for step in range(_MAX_STEP_COUNT):
                # An occasional short step breaks the rare cycles.
                if _apply_laguerre_step(buffer, float(degree), 0.6 if step % 8 == 7 else 1.0) == 0:
                    break
            for lane in range(min(LANE_COUNT, count - first)):
                roots[0, degree - 1, first + lane] = buffer[_X + lane]
                roots[1, degree - 1, first + lane] = buffer[_Y + lane]
            _deflate(buffer)
    return roots


@kernel
def _apply_laguerre_step(buffer: np.ndarray, degree: float, step_fraction: float) -> int:
    """Update every lane's root, and return how many have not converged."""
    unconverged_count = 0
    for lane in range(LANE_COUNT):
        z = complex(buffer[_X + lane], buffer[_Y + lane])
        value = slope = curvature = 0j
        for index in range(_DEGREE + 1):
            offset = (_DEGREE - index) * LANE_COUNT + lane
            curvature = curvature * z + slope
            slope = slope * z + value
            value = value * z + complex(buffer[offset], buffer[_IMAGINARY + offset])
        discriminant = (degree - 1) * ((degree - 1) * slope * slope - 2 * degree * value * curvature)
        # Complex roots and quotients are spelled out, since the library's versions branch.
        modulus = np.sqrt(discriminant.real**2 + discriminant.imag**2)
        large = np.sqrt((modulus + abs(discriminant.real)) / 2)
        small = discriminant.imag / (2 * large + 1e-150)
        root = complex(large, small) if discriminant.real >= 0 else complex(small, large)
        divisor = slope + root if (slope * root.conjugate()).real >= 0 else slope - root
        update = value * divisor.conjugate() * (step_fraction * degree / (divisor.real**2 + divisor.imag**2 + 1e-300))
        buffer[_X + lane], buffer[_Y + lane] = z.real - update.real, z.imag - update.imag
        # Convergence is cubic, so a step this small leaves an error near that of rounding.
        unconverged_count += update.real**2 + update.imag**2 > 1e-10 * (1 + z.real**2 + z.imag**2)
    return unconverged_count


@kernel
def _deflate(buffer: np.ndarray) -> None:
    """Divide every lane's polynomial by its root's linear factor."""
    for lane in range(LANE_COUNT):
        z, carry = complex(buffer[_X + lane], buffer[_Y + lane]), 0j
        for index in range(_DEGREE + 1):
            offset = (_DEGREE - index) * LANE_COUNT + lane
            coefficient = complex(buffer[offset], buffer[_IMAGINARY + offset])
            buffer[offset], buffer[_IMAGINARY + offset] = carry.real, carry.imag
            carry = carry * z + coefficient
