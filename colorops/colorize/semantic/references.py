"""Choosing among references with weights that vary smoothly with the scan, so that similar scans get similar colors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from colorops.colorize.semantic.network import ABSENT, Encoding

MAX_REFERENCES = 4
TEMPERATURE = 0.05
"""Of the softmax over the references, in units of cosine similarity."""
MIN_WEIGHT = 0.04
"""Relative to the best reference."""
PLACEHOLDER_SHAPES = {
    "reference_features": (1, 128),
    "reference_values": (1, 128),
    "reference_descriptors": (4, 160),
    "reference_colors": (4, 5),
}
"""The decoder's inputs for a reference of one token."""


@dataclass(frozen=True, eq=False)
class ReferenceFeatures:
    """Stored as float16, so that a large directory of references stays small."""

    descriptors: np.ndarray
    sequences: dict[str, np.ndarray]
    """The decoder's inputs by name, each (positions, channels)."""

    @classmethod
    def compress(cls, encoding: Encoding, tokens: np.ndarray) -> Self:
        sequences = (image.reshape(len(image), -1).T.astype(np.float16, order="C") for image in encoding)
        return cls(pool_tokens(tokens, 3), dict(zip(PLACEHOLDER_SHAPES, sequences, strict=False)))


def pool_tokens(tokens: np.ndarray, factor: int) -> np.ndarray:
    """Return (N, C) unit vectors: the means of about `factor` × `factor` tokens."""
    rows, columns = (-(-length // factor) for length in tokens.shape[:2])
    row_weights, column_weights = (
        cv2.resize(np.eye(length, dtype=np.float32), (length, count), interpolation=cv2.INTER_AREA)
        for length, count in zip(tokens.shape, (rows, columns), strict=False)
    )
    pooled = (column_weights @ np.tensordot(row_weights, tokens, 1)).reshape(rows * columns, -1)
    return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))


def weigh_references(descriptors: np.ndarray, references: Sequence[ReferenceFeatures]) -> dict[int, float]:
    """Return the weights of the references that show most of the scan, by index and best first. They sum to 1."""
    if not references:
        return {}
    similarities = np.array([(descriptors @ reference.descriptors.T).max(1).mean() for reference in references])
    order = np.argsort(-similarities, kind="stable")
    weights = np.exp((similarities[order] - similarities[order[0]]) / TEMPERATURE)
    # Each weight reaches 0 just as its reference leaves the selection, so a change of rank causes no jump.
    cutoff = np.clip(weights[MAX_REFERENCES:].max(initial=0), MIN_WEIGHT, 0.99)
    weights = weights[:MAX_REFERENCES][weights[:MAX_REFERENCES] > cutoff] - cutoff
    return dict(zip(order.tolist(), (weights / weights.sum()).tolist(), strict=False))


def build_context(references: Sequence[ReferenceFeatures], weights: Sequence[float]) -> dict[str, np.ndarray]:
    """Return the decoder's inputs that describe the references."""
    if not references:
        return {name: np.ones(shape) for name, shape in PLACEHOLDER_SHAPES.items()} | {
            "log_weights": np.array([ABSENT])
        }
    context = {
        name: np.concatenate([reference.sequences[name] for reference in references], dtype=np.float32)
        for name in PLACEHOLDER_SHAPES
    }
    token_counts = [len(reference.sequences["reference_features"]) for reference in references]
    return context | {"log_weights": np.repeat(np.log(weights), token_counts)}
