"""Colour transfer between unrelated images, by matching their colour distributions."""

import cv2
import numpy as np

from colorops.color.look import Look
from colorops.color.opponent import LUMA_OPPONENT_AXES
from colorops.errors import ColoropsError
from colorops.numerics.resize import downscale_image, resize_mask
from colorops.pixels import to_float, to_rgb
from colorops.transfer.safeguards import CLIPPING_LEVEL

_SAMPLE_SIZE = 256
_LEVELS = np.linspace(0, 1, 256)
# A steeper curve amplifies noise and banding, and a flatter one loses detail.
_SLOPE_RANGE = 0.4, 2.2
_CHROMA_SCALE_RANGE = 0.0, 1.5


def fit_distribution_look(
    image: np.ndarray,
    reference: np.ndarray,
    *,
    mask: np.ndarray | None = None,
    reference_mask: np.ndarray | None = None,
) -> Look:
    """Return a smooth look that gives `image` the tones, the casts and the colourfulness of `reference`.

    Luma follows a smoothed histogram match of limited slope. Chroma is moved from the image's mean at each tone to the
    reference's, and its spread around that mean is matched by the linear Monge-Kantorovich map.

    The images and masks are as for `estimate_look`. Raises ColoropsError if a mask leaves nothing.
    """
    source, target = _sample_opponent_colors(image, mask), _sample_opponent_colors(reference, reference_mask)
    curve = _fit_tone_curve(source[:, 0], target[:, 0])

    def apply_tone_curve(colors: np.ndarray) -> np.ndarray:
        """Scale chroma down with luma, to avoid oversaturation, but never up, which would amplify shadow noise."""
        luma = np.interp(colors[:, 0], _LEVELS, curve)
        return np.column_stack([luma, colors[:, 1:] * np.minimum((luma + 0.02) / (colors[:, 0] + 0.02), 1)[:, None]])

    source = apply_tone_curve(source)
    source_cast, target_cast = _estimate_cast(source), _estimate_cast(target)
    chroma_matrix = _fit_monge_kantorovich(
        *(x[:, 1:] - _interpolate_cast(x[:, 0], cast) for x, cast in ((source, source_cast), (target, target_cast)))
    )

    def map_colors(rgb: np.ndarray) -> np.ndarray:
        colors = apply_tone_curve(rgb @ LUMA_OPPONENT_AXES.T)
        luma = colors[:, 0]
        deviation = colors[:, 1:] - _interpolate_cast(luma, source_cast)
        chroma = deviation @ chroma_matrix + _interpolate_cast(luma, target_cast)
        return np.column_stack([luma, chroma]) @ np.linalg.inv(LUMA_OPPONENT_AXES).T

    return Look.sample(map_colors)


def _sample_opponent_colors(image: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Return (n, 3): the valid pixels in opponent coordinates."""
    small = to_rgb(to_float(downscale_image(image, _SAMPLE_SIZE)))
    colors = small[resize_mask(mask, small.shape)]
    if not len(colors):
        raise ColoropsError("no pixels are left to compare. A mask is white where pixels count")
    return np.clip(colors, 0, 1) @ LUMA_OPPONENT_AXES.T


def _blur_curve(values: np.ndarray, sigma: float) -> np.ndarray:
    """Blur a function of `_LEVELS`; `sigma` is in luma."""
    return cv2.GaussianBlur(values[None], (0, 1), sigma * len(_LEVELS), borderType=cv2.BORDER_REFLECT)[0]


def _interpolate_cast(luma: np.ndarray, cast: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(luma, _LEVELS, channel) for channel in cast])


def _fit_tone_curve(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return a monotone curve over `_LEVELS` that maps the quantiles of `source` near those of `target`."""
    from scipy.optimize import lsq_linear  # Slow to import, and related images never need it.

    quantiles = np.linspace(0.002, 0.998, 250)
    # The fraction of clipped pixels carries no information on the tone curve.
    unclipped = (luma[luma < CLIPPING_LEVEL] if (luma < CLIPPING_LEVEL).any() else luma for luma in (source, target))
    source_values, target_values = (np.quantile(luma, quantiles) for luma in unclipped)
    knots = np.linspace(0, 1, 17)
    # The unknowns are the value at black and the slope between each two knots.
    ramps = np.column_stack([np.ones(len(_LEVELS)), np.clip(_LEVELS[:, None] - knots[:-1], 0, knots[1])])
    design = np.column_stack([np.interp(source_values, _LEVELS, ramp) for ramp in ramps.T]) / np.sqrt(len(quantiles))
    identity = np.r_[0, np.ones(len(knots) - 1)]
    curvature = 0.03 * np.diff(np.eye(len(knots))[1:], axis=0)
    endpoints = np.array([[0.1], [0.3]]) * ramps[[0, -1]]
    priors = np.vstack([curvature, endpoints])
    lower, upper = (
        np.r_[black, np.full(len(knots) - 1, slope)] for black, slope in zip((0, 1), _SLOPE_RANGE, strict=True)
    )
    system, right_hand_side = (
        np.vstack([design, priors]),
        np.r_[target_values / np.sqrt(len(quantiles)), priors @ identity],
    )
    curve = ramps @ lsq_linear(system, right_hand_side, (lower - 1e-9, upper), method="bvls").x
    return np.minimum(curve, 1)


def _estimate_cast(colors: np.ndarray) -> np.ndarray:
    """Return (2, levels): the mean chroma at each luma, tapered to zero at black and white."""

    def compute_chroma_limit(luma: np.ndarray) -> np.ndarray:
        return np.clip(4 * luma * (1 - luma), 0, 1)

    level, weight = np.rint(colors[:, 0] * (len(_LEVELS) - 1)).astype(np.intp), compute_chroma_limit(colors[:, 0])
    sums = [np.bincount(level, weight * values, len(_LEVELS)) for values in (weight, *colors[:, 1:].T)]
    # Levels without pixels default to the overall mean.
    count, *chroma = (_blur_curve(values, 0.15) + 0.2 * values.mean() for values in sums)
    return compute_chroma_limit(_LEVELS) * np.array(chroma) / (count + 1e-9)


def _fit_monge_kantorovich(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the symmetric matrix, of limited scale, that gives centred `source` (n, 2) the covariance of `target`."""

    def compute_square_root(matrix: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(matrix)
        return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T

    source_covariance, target_covariance = (x.T @ x / len(x) + 1e-9 * np.eye(2) for x in (source, target))
    square_root = compute_square_root(source_covariance)
    inverse = np.linalg.inv(square_root)
    values, vectors = np.linalg.eigh(
        inverse @ compute_square_root(square_root @ target_covariance @ square_root) @ inverse
    )
    return vectors * np.clip(values, *_CHROMA_SCALE_RANGE) @ vectors.T
