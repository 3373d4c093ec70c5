"""The color statistics that the look estimator reads. Training uses the same code, so arrays have a batch axis."""

import numpy as np

PATCH_SIDE = 8
"""A patch covers 2 × 2 tokens, and is sampled at PATCH_SIDE × PATCH_SIDE pixels."""
TO_OPPONENT = np.array([[0.299, 0.587, 0.114], [0.701, -0.587, -0.114], [-0.299, -0.587, 0.886]], np.float32)
"""From encoded RGB to luma, R - luma and B - luma."""
QUANTILE_LEVELS = np.array([0.001, 0.005, 0.02, 0.06, 0.15, 0.3, 0.5, 0.7, 0.85, 0.94, 0.98, 0.995, 0.999])
KNOT_COUNT = 9
MIN_RANGE = 0.08
_ANGLES = np.arange(6) * np.pi / 6
_HUE_AXES = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1).astype(np.float32)
_KNOTS = np.linspace(0, 1, KNOT_COUNT, dtype=np.float32)[:, None]


def compute_statistics(patches: np.ndarray) -> dict[str, np.ndarray]:
    """Describe (B, 3, N, PATCH_SIDE ** 2) encoded sRGB pixels, as the network's inputs by name.

    Most figures are given twice: as they are, and after each channel is stretched to its own range. A cast or fading
    is obvious in the first, and the second shows what is left of it after auto levels.
    """
    count, pixels = len(patches), patches.reshape(len(patches), 3, -1)
    quantiles = _compute_quantiles(pixels)
    low, high = quantiles[..., :1], np.maximum(quantiles[..., -1:], quantiles[..., :1] + MIN_RANGE)
    raw, leveled = TO_OPPONENT @ pixels, TO_OPPONENT @ ((pixels - low) / (high - low))
    tint, raw_summary = _describe_tones(raw)
    summary = [
        *raw_summary,
        *_describe_tones(leveled)[1],
        *(_center(TO_OPPONENT @ values) for values in (quantiles, (quantiles - low) / (high - low))),
        np.log(np.concatenate([low, np.maximum(1 - high, 0), high - low], 1) + 0.02) + 2,
    ]
    local = [_describe_patches(values.reshape(patches.shape)) for values in (raw, leveled)]
    return {
        "patches": np.concatenate(local, 1).transpose(0, 2, 1),
        "summary": np.concatenate([values.reshape(count, -1) for values in summary], 1),
        "levels": np.concatenate([low, high], 2),
        "tint": tint,
    }


def _compute_quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., np.rint(QUANTILE_LEVELS * (values.shape[-1] - 1)).astype(int)]


def _compress(chroma: np.ndarray) -> np.ndarray:
    """Spread out the small values, among which a cast is decided."""
    return np.arcsinh(14 * chroma)


def _center(opponent: np.ndarray) -> np.ndarray:
    return np.concatenate([4 * opponent[:, :1] - 2, _compress(opponent[:, 1:])], 1)


def _describe_tones(opponent: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the mean chroma at each knot of luma, and figures of the luma and of the chroma around those means."""
    luma, chroma = opponent[:, :1], opponent[:, 1:]
    weights = np.maximum(1 - abs(luma.clip(0, 1) - _KNOTS) * (KNOT_COUNT - 1), 0)
    fractions = weights.mean(2, keepdims=True)
    steps = np.diff(np.eye(KNOT_COUNT, dtype=np.float32), axis=0)
    gram = weights @ weights.mT / luma.shape[2] + 2e-3 * steps.T @ steps  # the second term bridges unused knots
    tint = np.linalg.solve(gram, weights @ chroma.mT / luma.shape[2]).mT
    residual = chroma - tint @ weights
    covariance = residual @ residual.mT / luma.shape[2]
    gamut = _compute_quantiles(_HUE_AXES @ chroma)[..., [1, 4, 6, 8, 11]]
    return tint, [
        _compress(tint),
        np.sqrt(9 * fractions) - 1,
        np.log(np.maximum(np.linalg.eigvalsh(covariance), 0) + 1e-5) / 2 + 3,
        np.log(((_HUE_AXES @ covariance) * _HUE_AXES).sum(-1) + 1e-5) / 2 + 3,
        _compress(gamut),
        4 * _compute_quantiles(luma) - 2,
    ]


def _describe_patches(opponent: np.ndarray) -> np.ndarray:
    """Return (B, 18, N): the mean, darkest and lightest color, the dispersion, and how chroma follows luma."""
    mean = opponent.mean(3, keepdims=True)
    luma, offsets = opponent[:, :1], opponent - mean
    extremes = [np.take_along_axis(opponent, find(luma, 3, keepdims=True), 3) for find in (np.argmin, np.argmax)]
    variances = np.einsum("bcnp,bcnp->bcn", offsets, offsets) / opponent.shape[3]
    products = np.einsum("bcnp,bnp->bcn", offsets[:, 1:], offsets[:, 0]) / opponent.shape[3]
    slopes = products / (variances[:, :1] + 1e-3)
    return np.concatenate(
        [
            *(_center(color[..., 0]) for color in (mean, *extremes)),
            np.log(variances + 2e-5) / 2 + 3.5,
            _compress(slopes / 2),
            np.log(np.maximum(variances[:, 1:] - slopes * products, 0) + 2e-5) / 2 + 4,
            _compress(np.hypot(mean[:, 1:2, :, 0], mean[:, 2:, :, 0])) - 1,
            np.log(mean[:, :1, :, 0].clip(0, None) + 0.03) + 1,
        ],
        1,
    )
