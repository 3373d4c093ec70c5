"""The stages of a colour transfer: compare images with their references, fit a look, and apply it."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from colorops.color.apply import apply_look
from colorops.color.space import SRGB, ColorSpace, convert_colors
from colorops.errors import ColoropsError
from colorops.inference.weights import ModelUnavailableError, prepare_model
from colorops.numerics.resize import downscale_image, resize_mask
from colorops.pixels import to_float, to_rgb
from colorops.register import PROXY_SIZE, Pair, pair_up
from colorops.transfer.distribution import fit_distribution_look
from colorops.transfer.fit import Fit
from colorops.transfer.pooling import downscale_pair
from colorops.validation import (
    ImageLike,
    attach_alpha,
    validate_choice,
    validate_image,
    validate_mask,
    validate_strength,
)

log = logging.getLogger(__name__)

ModelName = Literal["auto", "paper", "distribution"]
MODELS: tuple[str, ...] = get_args(ModelName)

# `fit_distribution_look` does not downscale an image of this width and height.
_SAMPLE_GRID_SIZE = 256
_PAPER_REMEDY = "Use the model 'auto', which then transfers the grade"
_MIN_REGION_PIXEL_COUNT = 400


@dataclass(frozen=True)
class Comparison:
    """What an image and its reference have in common, in the colour space `space`."""

    space: ColorSpace
    pair: Pair | None
    """None if registration failed."""
    samples: tuple[np.ndarray, np.ndarray] | None
    """(n, 3) colours of the image and of the reference, if the model is "distribution"."""


def match(
    image: ImageLike,
    reference: ImageLike,
    *,
    model: str = "auto",
    strength: float = 1.0,
    mask: ImageLike | None = None,
    model_dir: str | os.PathLike[str] | None = None,
) -> np.ndarray:
    """Give an image the colours of a reference.

    Parameters
    ----------
    image, reference : ndarray or PIL.Image.Image
        (H, W), (H, W, 3) or (H, W, 4), of any two sizes and in one colour space; uint8, uint16, or floats from 0 to 1.
        Transparent pixels are left out of the fit.
    model, model_dir
        See `estimate_look`.
    strength : float
        0 changes nothing, 1 is the full match, and more exaggerates.
    mask : ndarray or PIL.Image.Image, optional
        Of any size; True or white where `image` may be used for the fit.

    Returns
    -------
    ndarray
        (H, W, 3) in the size and dtype of `image`; (H, W, 4) if it has alpha.

    Raises
    ------
    ColoropsError
        If an argument is invalid, or if `model` is "paper" and the images show different scenes.

    Examples
    --------
    >>> photo = skimage.data.coffee()
    >>> restored = match(photo // 2 + 40, photo)
    >>> bool(np.abs(restored.astype(int) - photo).mean() < 1)
    True
    """
    (pixels, alpha), strength = validate_image("image", image), validate_strength(strength)
    look = estimate_look(image, reference, model=model, mask=mask, model_dir=model_dir).look
    return attach_alpha(apply_look(pixels, look.scaled(strength)), alpha)


def estimate_look(
    image: ImageLike,
    reference: ImageLike,
    *,
    model: str = "auto",
    mask: ImageLike | None = None,
    reference_mask: ImageLike | None = None,
    model_dir: str | os.PathLike[str] | None = None,
) -> Fit:
    """Register two images, and fit the look that gives `image` the colours of `reference`.

    Parameters
    ----------
    image, reference : ndarray or PIL.Image.Image
        As for `match`.
    model : {"auto", "paper", "distribution"}
        "auto" fits a smooth 3D lookup table to all inliers. If the images do not register or the fit fails, it
        transfers the grade of `reference`, which a network judges in sRGB. "distribution" then transfers the colour
        distribution instead. "paper" is the method of Oskarsson (2021).
    mask, reference_mask : ndarray or PIL.Image.Image, optional
        Of any size; True or white where their image may be used.
    model_dir : path, optional
        A directory with the weights of facebook/dinov2-small, in place of the Hugging Face hub.

    Returns
    -------
    Fit
        With `look`, `related`, `inlier_share` and `residual`.

    Raises
    ------
    ColoropsError
        If an argument is invalid, or if `model` is "paper" and the images show different scenes.

    Examples
    --------
    >>> photo = skimage.data.coffee()
    >>> estimate_look(photo // 2 + 40, photo).related
    True
    """
    model = validate_choice("model", model, MODELS)
    pixels, alpha = validate_image("image", image)
    reference_pixels, reference_alpha = validate_image("reference", reference)
    masks = [validate_mask("mask", mask, alpha)]
    reference_mask = validate_mask("reference_mask", reference_mask, reference_alpha)
    comparison = compare_images(pixels, reference_pixels, masks, reference_mask, model=model)
    if fit := fit_comparisons([comparison], model=model)[0]:
        return fit
    from colorops.grading.grade import Grade, build_grade_look

    network, images = prepare_grade_model(model_dir), ((pixels, masks[0]), (reference_pixels, reference_mask))
    return Fit(build_grade_look(*(Grade.estimate(each, SRGB, valid, network) for each, valid in images)))


def prepare_grade_model(directory: str | os.PathLike[str] | None) -> Path:
    """Return the network that judges grades. Only unrelated images need it."""
    try:
        return prepare_model(directory, log.info)
    except ModelUnavailableError as error:
        reason = "it shows another scene than the target, and judging a grade needs a network"
        raise ModelUnavailableError(f"{reason}: {error}, or use --model distribution") from error


def compare_images(
    image: np.ndarray,
    reference: np.ndarray,
    masks: Sequence[np.ndarray | None],
    reference_mask: np.ndarray | None,
    *,
    model: str,
    space: ColorSpace = SRGB,
    max_size: int = PROXY_SIZE,
    reference_label: str = "the reference",
    region: np.ndarray | None = None,
) -> Comparison:
    """Register two images in `space`, and keep at most `max_size` squared pixels. All `masks` apply to `image`.

    The whole image is registered, but only its `region` is fitted, unless too little of that is in the reference.
    """
    image, reference = downscale_image(image, PROXY_SIZE), downscale_image(reference, PROXY_SIZE)
    valid = np.logical_and.reduce([resize_mask(mask, image.shape) for mask in masks])
    reference_valid = resize_mask(reference_mask, reference.shape)
    if not (valid.any() and reference_valid.any()):
        raise ColoropsError("no pixels are left to compare. A mask is white, and alpha opaque, where pixels count")
    pair = pair_up(image, reference, mask=valid, reference_mask=reference_valid)
    if pair is None and model == "paper":
        raise ColoropsError(
            f"nothing in the image corresponds to {reference_label}, and the model 'paper' needs two images of one "
            f"scene. {_PAPER_REMEDY}"
        )
    if pair and (inside := pair.valid & resize_mask(region, pair.valid.shape)).sum() >= _MIN_REGION_PIXEL_COUNT:
        pair = replace(pair, valid=inside)
    count, samples = min(max_size, _SAMPLE_GRID_SIZE) ** 2, None
    if model == "distribution":
        samples = _sample_colors(image, valid, count), _sample_colors(reference, reference_valid, count)
    return Comparison(space, downscale_pair(pair, max_size) if pair else None, samples)


def fit_comparisons(comparisons: Sequence[Comparison], *, model: str) -> tuple[Fit | None, list[int]]:
    """Fit one look in the widest of the colour spaces. Return it with the indices of the pairs that it was fitted to.

    A pair whose fit fails counts as unrelated. If no pair is left, the look is fitted to the colour distributions
    if the comparisons have samples, and otherwise there is none.
    """
    space = max((each.space for each in comparisons), key=lambda space: abs(np.linalg.det(space.to_xyz)))

    def convert_to_fit_space(rgb: np.ndarray, source: ColorSpace) -> np.ndarray:
        return np.clip(convert_colors(rgb, source, space), 0, 1)

    pairs = {
        index: Pair(
            convert_to_fit_space(pair.image, each.space), convert_to_fit_space(pair.reference, each.space), pair.valid
        )
        for index, each in enumerate(comparisons)
        if (pair := each.pair)
    }
    while pairs:
        fit = fit_look(list(pairs.values()), model=model)
        if not fit.failed_indices:
            break
        pairs = dict(item for position, item in enumerate(pairs.items()) if position not in fit.failed_indices)
    else:
        if model == "paper":
            raise ColoropsError(f"the model 'paper' found no look that fits the registered images. {_PAPER_REMEDY}")
        samples = [[convert_to_fit_space(rgb, c.space) for rgb in c.samples] for c in comparisons if c.samples]
        if not samples:
            return None, []
        pooled = (_resample_rows(np.concatenate(each), _SAMPLE_GRID_SIZE**2) for each in zip(*samples, strict=True))
        fit = Fit(fit_distribution_look(*(colors.reshape(_SAMPLE_GRID_SIZE, -1, 3) for colors in pooled)))
    return replace(fit, look=replace(fit.look, source=space, target=space)), list(pairs)


def fit_look(pairs: Sequence[Pair], *, model: str = "auto") -> Fit:
    """Robustly fit one look that takes the image of every pair to its reference.

    Raises `ColoropsError` if there is no pair, or if one has no valid pixel.
    """
    model = validate_choice("model", model, MODELS)
    if not pairs or not all(pair.valid.any() for pair in pairs):
        raise ColoropsError("no pixels are left to compare. A mask is white where pixels count")
    # Both modules import Numba.
    if model == "paper":
        from colorops.transfer.paper import fit_paper

        return fit_paper(pairs)
    from colorops.transfer.auto import fit_auto

    return fit_auto(pairs)


def _sample_colors(image: np.ndarray, valid: np.ndarray, count: int) -> np.ndarray:
    small = to_float(to_rgb(downscale_image(image, _SAMPLE_GRID_SIZE)))
    colors = small[resize_mask(valid, small.shape)]
    return _resample_rows(colors if len(colors) else to_float(to_rgb(image))[valid], count)


def _resample_rows(colors: np.ndarray, count: int) -> np.ndarray:
    return np.asarray(colors[np.linspace(0, len(colors) - 1, count).astype(int)])
