"""The restoration of faded photographs and of negatives."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from colorops.color.apply import apply_look
from colorops.color.look import IDENTITY, Look, build_lattice
from colorops.color.space import SRGB, ColorSpace, convert_colors
from colorops.colorize.toning import has_color
from colorops.errors import ArgumentError
from colorops.grading.estimator import CURVE_INPUTS, Estimate, compute_ramp, evaluate_curve, run_estimator
from colorops.grading.negative import fit_inversion
from colorops.grading.statistics import TO_OPPONENT
from colorops.grading.view import View
from colorops.inference.polarity import check_polarity
from colorops.inference.tokens import stretch_contrast
from colorops.inference.weights import prepare_model
from colorops.validation import (
    ImageLike,
    attach_alpha,
    validate_image,
    validate_mask,
    validate_strength,
    validate_type,
)

FADING_RAMP = (1.3, 3.2)
"""The log odds over which a restoration goes from none to whole."""
KNEE_WIDTH = 0.04
MONOCHROME_LEVELS = (0.03, 0.96)
MONOCHROME_RANGE_RAMP = (0.72, 0.86)
"""A monochrome photograph whose luma spans more than this is left as it is."""
MAX_MONOCHROME_GAIN = 3.0


@dataclass(frozen=True, eq=False)
class Restoration:
    """The result of `estimate_restoration`."""

    look: Look
    kind: Literal["faded", "unfaded", "monochrome", "negative", "monochrome negative"]
    weight: float
    """The fraction of the estimated correction that `look` holds. At 0 it changes nothing."""

    def scale(self, strength: float) -> Restoration:
        """Return a fraction of the restoration. Of a negative's, only the correction after its inversion is scaled."""
        look = self.look
        if self.kind == "monochrome negative" or validate_strength(strength) == 1:
            return self
        if self.kind != "negative":
            return replace(self, look=look.scaled(strength))
        uncorrected = convert_colors(build_lattice(len(look.table)), SRGB, look.target)
        return replace(self, look=replace(look, table=uncorrected + np.float32(strength) * (look.table - uncorrected)))


def restore(
    image: ImageLike,
    *,
    negative: bool = False,
    positive: bool = False,
    strength: float = 1.0,
    mask: ImageLike | None = None,
    model_dir: str | os.PathLike[str] | None = None,
) -> np.ndarray:
    """Restore a faded photograph, or invert a negative.

    Parameters
    ----------
    image : ndarray or PIL.Image.Image
        sRGB of the shape (H, W), (H, W, 3) or (H, W, 4); uint8, uint16, or floats from 0 to 1.
    negative : bool
        Whether `image` is a color or a black-and-white negative.
    positive : bool
        Whether to accept `image` even if it resembles a negative.
    strength : float
        0 changes nothing, and 1 is the full restoration. A negative is inverted at any strength.
    mask : ndarray or PIL.Image.Image, optional
        Of any size; True or white where `image` may be used for the estimate.
    model_dir : path, optional
        A directory with the weights of facebook/dinov2-small, in place of the Hugging Face hub.

    Returns
    -------
    ndarray
        (H, W, 3) in the size and dtype of `image`; (H, W, 4) if it has alpha.

    Raises
    ------
    ColoropsError
        If an argument is invalid, the model cannot be obtained, or `image` is a negative and `negative` is False.

    Examples
    --------
    >>> faded = skimage.data.astronaut() // np.uint8([3, 2, 2]) + np.uint8([150, 90, 70])
    >>> bool(np.ptp(restore(faded), axis=(0, 1)).min() > 200)
    True
    """
    (pixels, alpha), strength = validate_image("image", image), validate_strength(strength)
    restoration = estimate_restoration(image, negative=negative, positive=positive, mask=mask, model_dir=model_dir)
    return attach_alpha(apply_look(pixels, restoration.scale(strength).look), alpha)


def estimate_restoration(
    image: ImageLike,
    *,
    negative: bool = False,
    positive: bool = False,
    mask: ImageLike | None = None,
    model_dir: str | os.PathLike[str] | None = None,
    space: ColorSpace = SRGB,
) -> Restoration:
    """Estimate the look that `restore` applies. It raises the same errors.

    Parameters
    ----------
    image, negative, positive, mask, model_dir
        As for `restore`.
    space : ColorSpace
        That in which `image` is encoded, and in which the look works.

    Returns
    -------
    Restoration
        With `look`, `kind` and `weight`.

    Examples
    --------
    >>> estimate_restoration(skimage.data.astronaut()).kind
    'unfaded'
    """
    pixels, alpha = validate_image("image", image)
    if validate_type("negative", negative, bool) & validate_type("positive", positive, bool):
        raise ArgumentError("negative and positive exclude each other, got True for both")
    view = View.locate(pixels, validate_type("space", space, ColorSpace), validate_mask("mask", mask, alpha))
    if negative:
        return _restore_negative(view, prepare_model(model_dir))
    restoration = _restore_positive(view.convert_to_srgb(), prepare_model(model_dir), not positive)
    return replace(restoration, look=restoration.look.between(space, space))


def _restore_positive(view: View, model: Path, rejects_negative: bool) -> Restoration:
    if not has_color(lab := view.compute_lab()):
        if rejects_negative:
            check_polarity(stretch_contrast(lab[..., 0] / 100), model)
        return _restore_contrast(view)
    estimate = run_estimator(view, model, rejects_negative=rejects_negative)
    weight = compute_ramp(estimate.compute_log_odds(is_faded_only=True), FADING_RAMP)
    return Restoration(_build_look(estimate, weight), "faded" if weight else "unfaded", weight)


def _restore_negative(view: View, model: Path) -> Restoration:
    inversion = Look(IDENTITY.table, fit_inversion(view))
    positive = View(inversion(view.rgb), view.valid, SRGB)
    is_color = has_color(positive.compute_lab())
    if is_color:
        look = _build_look(run_estimator(positive, model), 1)
    else:  # the tint of a film's base is no toning
        look = Look.sample(lambda rgb: (rgb @ TO_OPPONENT[0])[:, None].repeat(3, 1))
    table = convert_colors(look(build_lattice(49)), SRGB, view.space)
    look = Look(table, inversion.shaper, view.space, view.space)
    return Restoration(look, "negative" if is_color else "monochrome negative", 1)


def _build_look(estimate: Estimate, weight: float) -> Look:
    curves = []
    for knots, (low, high) in zip(estimate.restoration_curves, estimate.levels, strict=True):
        curve = np.maximum.accumulate(evaluate_curve(knots, (CURVE_INPUTS - low) / (high - low)))
        curves.append(CURVE_INPUTS + weight * (_clip_softly(curve) - CURVE_INPUTS))
    matrix = np.eye(3) + weight * (estimate.restoration_matrix - np.eye(3))
    return Look((IDENTITY.table @ matrix.T).astype(np.float32), np.stack(curves, 1).astype(np.float32))


def _restore_contrast(view: View) -> Restoration:
    """Stretch the luma. Each tone keeps its tint, which fades out only where there is no room for it."""
    low, high = np.quantile(view.rgb[view.valid] @ TO_OPPONENT[0], (0.001, 0.999))
    weight = 1 - compute_ramp(high - low, MONOCHROME_RANGE_RAMP)
    black, white = min(low, MONOCHROME_LEVELS[0]), max(high, MONOCHROME_LEVELS[1])
    # If the gain is limited, both ends get the same fraction of their way.
    fraction = weight * min(1, (MAX_MONOCHROME_GAIN - 1) * (high - low) / (white - black - high + low + 1e-6))
    black, white = low + fraction * (black - low), high + fraction * (white - high)
    curve = _clip_softly(black + (CURVE_INPUTS - low) * (white - black + 1e-6) / (high - low + 1e-6))

    def map_colors(rgb: np.ndarray) -> np.ndarray:
        luma = (rgb @ TO_OPPONENT[0])[:, None]
        stretched = np.interp(luma, CURVE_INPUTS, curve)
        room = (stretched * (1 - stretched) + 1e-4) / (np.minimum(luma * (1 - luma), 0.12) + 1e-4)
        return np.asarray(stretched + (rgb - luma) * room.clip(0, 1))

    return Restoration(Look.sample(map_colors, 49), "monochrome", weight)


def _clip_softly(curve: np.ndarray) -> np.ndarray:
    """Bend an increasing curve into 0..1, so that details beyond the levels of a small copy stay distinct."""
    for _ in range(2):
        knee = min(KNEE_WIDTH, -curve[0])
        if knee > 1e-4:
            curve = np.where(curve < knee, knee * np.exp(np.minimum(curve / knee - 1, 0)), curve)
        curve = 1 - curve[::-1]
    return curve.clip(0, 1)
