"""One guess for a person or a place that recurs in several scans.

Among the scans of one subject, the first few in a fixed order are anchors. Every scan moves to the mean of the anchors'
colors, wherever it shows the same things. So the scans agree, and each depends on a few others at most.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from colorops.colorize.semantic.network import Encoding
from colorops.colorize.subjects import ANCHOR_COUNT

FOLLOWER_WEIGHT = 0.1
"""Of a scan's own colors if it is no anchor."""
SIMILARITY_RAMP = (0.6, 0.8)
"""Over this range of a point's best match, a companion's weight there rises from 0 to 1."""
TEMPERATURE, TONE_COST = 0.03, 0.25


def compute_correction(
    own: tuple[Encoding, np.ndarray], companions: Sequence[tuple[Encoding, np.ndarray]]
) -> np.ndarray:
    """Return what moves a scan's (H, W, 2) colors to the consensus. Each scan is an encoding with its colors."""
    encoding, colors = own
    # Matching blurs colors. The scan's match with itself has the same blur, which therefore cancels.
    blurred = _transfer_colors(encoding, *own)[0]
    total = np.zeros_like(blurred)
    weights = np.full_like(blurred, FOLLOWER_WEIGHT if len(companions) >= ANCHOR_COUNT else 1)
    for companion in companions:
        transferred, similarities = _transfer_colors(encoding, *companion)
        weight = np.interp(similarities, SIMILARITY_RAMP, (0, 1)).astype(np.float32) ** 2
        total += weight * (transferred - blurred)
        weights += weight
    return cv2.resize((total / weights).reshape(*encoding.descriptors.shape[1:], 2), colors.shape[1::-1])


def _transfer_colors(query: Encoding, source: Encoding, colors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each point of `query`, the mean color of its matches in `source` and the best similarity."""

    def build_keys(encoding: Encoding) -> np.ndarray:
        tone = encoding.colors[3]
        keys = np.concatenate([encoding.descriptors, (2 * TONE_COST) ** 0.5 * np.stack([np.cos(tone), np.sin(tone)])])
        return np.asarray(keys.reshape(len(keys), -1), np.float32)

    scores = build_keys(query).T @ build_keys(source)
    best = scores.max(1, keepdims=True)
    weights = np.exp(np.maximum(scores - best, -0.6) * np.float32(1 / TEMPERATURE))
    values = cv2.resize(colors, source.descriptors.shape[:0:-1], interpolation=cv2.INTER_AREA).reshape(-1, 2)
    return weights @ values / weights.sum(1, keepdims=True), best - 2 * TONE_COST
