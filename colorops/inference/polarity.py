"""Recognizing a negative by its content: things look wrong in it, and right in its inverse."""

from pathlib import Path

import numpy as np

from colorops.errors import ColoropsError
from colorops.inference.sessions import run_head
from colorops.inference.tokens import WIDTH, choose_grid_shape, compute_tokens

TOKEN_COUNT = 256
MIN_NEGATIVE_LOGIT, MAX_INVERSE_LOGIT = -1.0, -2.3
"""The image must be doubtful, and its inverse clearly a positive. A drawing, a micrograph or a texture is unfamiliar
either way, and so passes."""


class NegativeError(ColoropsError):
    """An image that must be a positive is a negative."""


def check_polarity(gray: np.ndarray, model: Path, tokens: np.ndarray | None = None) -> None:
    """Raise `NegativeError` if contrast-stretched `gray` is a negative. `tokens` are its own, if they are known."""
    if (
        _compute_logit(gray, model, tokens) > MIN_NEGATIVE_LOGIT
        and _compute_logit(1 - gray, model, None) < MAX_INVERSE_LOGIT
    ):
        raise NegativeError(
            "it is a negative. Invert it with `colorops restore --negative`, or add --positive if it is not one"
        )


def _compute_logit(gray: np.ndarray, model: Path, tokens: np.ndarray | None) -> float:
    if tokens is None:
        tokens = compute_tokens(gray, choose_grid_shape(gray.shape, TOKEN_COUNT), model)
    return float(run_head("negative-detector", tokens=tokens[..., -WIDTH:])[0][0])
