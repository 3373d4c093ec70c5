"""Which scans of a batch show the same subject. A rerun needs only this, so it loads no compiled code."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from colorops.inference.tokens import choose_grid_shape, compute_class_token, stretch_contrast

SUBJECT_TOKEN_COUNT = 100
MIN_SUBJECT_SIMILARITY = 0.65
"""Of class tokens. Two photographs of one place mostly lie above it, and unrelated ones below 0.55."""
ANCHOR_COUNT = 3


def describe_subject(lightness: np.ndarray, model: Path) -> np.ndarray:
    """Return the int8 direction of the class token of an image of L*."""
    gray = stretch_contrast(lightness / 100)
    token = compute_class_token(gray, choose_grid_shape(gray.shape, SUBJECT_TOKEN_COUNT), model)
    return np.asarray(np.rint(127 * token / abs(token).max()), np.int8)


def choose_companions(subjects: Sequence[np.ndarray]) -> list[list[int]]:
    """Return, for each of the results of `describe_subject`, the indices of its anchors other than itself."""
    if not subjects:
        return []
    directions = np.array(subjects, np.float32)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    companions: list[list[int]] = []
    for start in range(0, len(directions), 256):
        for index, row in enumerate(directions[start : start + 256] @ directions.T > MIN_SUBJECT_SIMILARITY, start):
            companions.append([other for other in np.flatnonzero(row)[:ANCHOR_COUNT].tolist() if other != index])
    return companions
