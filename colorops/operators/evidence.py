"""Values for a result's "evidence" detail, which the review page draws."""

import base64

import cv2
import numpy as np

from colorops.color.look import Look
from colorops.numerics.resize import downscale_image
from colorops.operators.protocol import Details, Metric
from colorops.pixels import to_dtype
from colorops.transfer import Fit

_OVERLAY_SIZE = 160

FIT_METRICS = (
    Metric("inlier_share", "Fraction of pixels that follow the fit", worse="lower", best=1, headline="{:.0%}"),
    Metric("residual", "Residual", "8-bit steps", worse="higher", scale=20),
)


def sample_tone_curves(look: Look) -> list[list[float]]:
    """Return the evidence "curves": the red, green and blue outputs of `look` for 33 evenly spaced grays."""
    ramp = np.linspace(0, 1, 33, dtype=np.float32)[:, None].repeat(3, 1)
    return list(look(ramp).T.astype(float).round(3).tolist())


def encode_overlay(label: str, opacity: np.ndarray) -> dict[str, str]:
    """Return the evidence "overlay": a bool map, or floats from 0 to 1, that covers the frame at any resolution.

    `label` completes "Mark ...", as "the outliers" does. The map is stored as a PNG of a few kilobytes at most.
    """
    small = downscale_image(to_dtype(opacity.astype(np.float32), np.uint8), _OVERLAY_SIZE)
    levels = (small > 127).astype(np.uint8) if opacity.dtype == bool else small // 16 * 17
    flags = [cv2.IMWRITE_PNG_BILEVEL, int(opacity.dtype == bool), cv2.IMWRITE_PNG_COMPRESSION, 6]
    return {"label": label, "png": base64.b64encode(cv2.imencode(".png", levels, flags)[1].data).decode()}


def describe_fit(fit: Fit, pair_index: int, valid: np.ndarray) -> Details:
    """Return the details of one of the pairs of `fit`, whose valid pixels are `valid`."""
    inliers = fit.inliers[pair_index]
    overlay = encode_overlay("the pixels left out of the fit", ~inliers)
    return {
        "inlier_share": round(float(inliers.sum() / max(valid.sum(), 1)), 3),
        "residual": round(fit.residual, 2),
        "evidence": {"curves": sample_tone_curves(fit.look), "overlay": overlay},
    }
