"""The inversion of a negative, to a positive whose colors still need the restoration's correction."""

import numpy as np

from colorops.grading.statistics import TO_OPPONENT
from colorops.grading.view import View

SCAN_CODES = np.linspace(0, 1, 16384, dtype=np.float32)[:, None].repeat(3, 1)
"""The inputs of the inversion's curves. A dense negative in a linear scan occupies few of them."""
MARGIN = 0.06
"""This fraction of each side is left out, since a film holder and sprocket holes are no part of the exposure."""
RANGE_QUANTILES = (0.002, 0.998)
MIN_DENSITY_RANGE = 0.15
CURVATURES = np.linspace(-3, 4, 36)
TYPICAL_CURVATURE, TYPICAL_LUMA = 1.2, 0.45
HEADROOM = 0.02


def fit_inversion(view: View) -> np.ndarray:
    """Return (len(SCAN_CODES), 3) curves from a negative's encoded values to those of a positive.

    Each channel's density is stretched from the film base to the densest highlight, which removes the orange mask, the
    light source and the layers' different contrasts. Density is about the logarithm of exposure, so an exponential
    follows. Its curvature lies halfway between a typical film's and that which gives a typical mean luma.
    """
    top, left = (round(MARGIN * length) for length in view.valid.shape)
    inner = np.zeros_like(view.valid)
    inner[top : len(inner) - top, left : inner.shape[1] - left] = True
    colors = view.rgb[view.valid & inner if (view.valid & inner).any() else view.valid][::3]

    def compute_density(rgb: np.ndarray) -> np.ndarray:
        return np.asarray(-np.log10(view.space.decode(rgb) + 2e-4))

    base, densest = np.quantile(compute_density(colors), RANGE_QUANTILES, axis=0)
    extent = np.maximum(densest - base, MIN_DENSITY_RANGE)

    def render_positive(rgb: np.ndarray, curvature: float | np.ndarray) -> np.ndarray:
        exposure = ((compute_density(rgb) - base) / extent).clip(-0.5, 1.5)
        return np.asarray(np.expm1(curvature * exposure + 1e-9 * exposure) / np.expm1(curvature + 1e-9))

    lumas = (render_positive(colors[::8], CURVATURES[:, None, None]).clip(0, 1) @ TO_OPPONENT[0]).mean(1)
    curvature = (TYPICAL_CURVATURE + np.interp(-TYPICAL_LUMA, -lumas, CURVATURES)) / 2
    return np.asarray(HEADROOM + (1 - 2 * HEADROOM) * render_positive(SCAN_CODES, curvature), np.float32).clip(0, 1)
