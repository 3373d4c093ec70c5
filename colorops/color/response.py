"""The camera response function, which maps sensor radiance to pixel values, and a linear model of its shape."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from colorops.color.space import ColorSpace


@dataclass(frozen=True)
class CameraResponse:
    """A strictly increasing curve between pixel values from 0 to 1 and radiance, shared by all channels."""

    values: np.ndarray
    """From the black level to the white level."""
    stops: np.ndarray
    """log2 of the radiance at each of `values`."""

    @classmethod
    def from_color_space(cls, space: ColorSpace, values: np.ndarray) -> Self:
        """Sample the transfer curve of `space` at positive `values`: the response of a camera without a tone curve."""
        return cls(values, np.log2(space.decode(values[:, None].repeat(3, 1))[:, 1].astype(float)))

    @property
    def black_level(self) -> float:
        return float(self.values[0])

    @property
    def white_level(self) -> float:
        return float(self.values[-1])

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Convert pixel values to linear radiance."""
        return np.interp(values, self.values, 2**self.stops)

    def encode(self, radiance: np.ndarray) -> np.ndarray:
        """Convert linear radiance to pixel values, clipped to the black and white levels."""
        return np.interp(radiance, 2**self.stops, self.values)

    def decode_stops(self, values: np.ndarray) -> np.ndarray:
        """Convert pixel values to log2 radiance."""
        return np.interp(values, self.values, self.stops)

    def encode_stops(self, stops: np.ndarray) -> np.ndarray:
        """Convert log2 radiance to pixel values, clipped to the black and white levels."""
        return np.interp(stops, self.stops, self.values)

    def scale_stops(self, factor: float) -> Self:
        """Return the response whose radiance is raised to the power `factor`."""
        return replace(self, stops=self.stops * factor)


LEVELS = np.linspace(0, 1, 2048)
"""The pixel values at which the curves below are sampled. Those curves are natural logarithms of radiance."""
TYPICAL_CURVE = 2.0 * np.log(LEVELS + 0.012) - 0.2 * np.log(1.06 - LEVELS)
"""A gamma curve with a soft shoulder, as most cameras have."""

# Curvature is highest in the toe and the shoulder, so the polynomials use an axis that stretches both.
_LOGITS = np.log((LEVELS + 0.04) / (1.1 - LEVELS))
_POLYNOMIAL_AXIS = 2 * (_LOGITS - _LOGITS[0]) / np.ptp(_LOGITS) - 1


def get_level_indices(values: np.ndarray) -> np.ndarray:
    """Return the index of the nearest of `LEVELS` for each value."""
    return (np.clip(values, 0, 1) * (len(LEVELS) - 1) + 0.5).astype(np.intp)


def build_curve_basis(*amplitudes: float) -> np.ndarray:
    """Return (len(LEVELS), len(amplitudes)) Legendre polynomials from degree 1 upwards, times their amplitudes."""
    return legvander(_POLYNOMIAL_AXIS, len(amplitudes))[:, 1:] * amplitudes


def build_response_basis() -> np.ndarray:
    """Return basis functions for the deviation of a camera from `TYPICAL_CURVE`, with coefficients of about 1.

    Pixel values determine a response only up to an exponent, so all functions are constrained to 0 at two levels.
    """
    basis, fixed_indices = build_curve_basis(0.6, 0.6, 0.3, 0.15, 0.08, 0.04), [len(LEVELS) // 4, 3 * len(LEVELS) // 4]
    null_space = np.column_stack([np.ones_like(TYPICAL_CURVE), TYPICAL_CURVE])
    return basis - null_space @ np.linalg.solve(null_space[fixed_indices], basis[fixed_indices])


def enforce_min_slope(curves: np.ndarray) -> np.ndarray:
    """Raise the slope along the last axis to at least a quarter of the typical one. The middle level is unchanged."""
    min_steps = 0.25 * np.diff(TYPICAL_CURVE, prepend=TYPICAL_CURVE[0])
    increasing = np.cumsum(np.maximum(np.diff(curves, prepend=curves[..., :1]), min_steps), -1)
    return increasing + (curves - increasing)[..., len(LEVELS) // 2, None]
