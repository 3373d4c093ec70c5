"""The stages of a colorization, in order."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from colorops.color.space import SRGB, ColorSpace
from colorops.colorize.analysis import METHODS, Reference, ScanAnalysis, analyse_reference, analyse_scan, load_method
from colorops.colorize.colorization import Colorization, render
from colorops.colorize.scribbles import find_scribbles
from colorops.errors import ArgumentError
from colorops.inference.weights import prepare_model
from colorops.validation import ImageLike, attach_alpha, validate_choice, validate_image, validate_strength


def colorize(
    scan: ImageLike,
    references: ImageLike | Sequence[ImageLike] | None = None,
    *,
    method: str = "semantic",
    strength: float = 1.0,
    hints: ImageLike | None = None,
    model_dir: str | os.PathLike[str] | None = None,
    positive: bool = False,
) -> np.ndarray:
    """Colorize a black-and-white image.

    All images are sRGB: Pillow images, or arrays of uint8, uint16 or floats from 0 to 1, with or without alpha.

    Parameters
    ----------
    scan : (H, W), (H, W, 3) or (H, W, 4)
        Only its lightness is used, so it may be toned. A color photograph gets new colors too.
    references : (h, w, 3), or a sequence of them, optional
        Color photographs of similar things. Without any, things get their usual colors.
    method : {"semantic", "classic"}
        "semantic" is a network on DINOv2 features. "classic" is Li, Lai and Rosin 2017, which needs a reference and
        no download.
    strength : float
        Scales the chroma.
    hints : (h, w, 3) or (h, w, 4), optional
        A copy of the scan with colors painted on, or a transparent layer of them, at any size. Each scribble sets the
        color of the object that it touches.
    model_dir : path, optional
        A directory with the weights of facebook/dinov2-small, in place of the Hugging Face hub.
    positive : bool
        Whether to accept `scan` even if it resembles a negative.

    Returns
    -------
    numpy.ndarray
        (H, W, 3), or (H, W, 4) if `scan` has alpha, with the dtype and the lightness of `scan`.

    Raises
    ------
    ColoropsError
        If an argument is invalid, `scan` is a negative, a reference has no color, or the model cannot be obtained.

    Examples
    --------
    >>> import skimage.data
    >>> import colorops
    >>> colorops.colorize(skimage.data.camera()).shape
    (512, 512, 3)
    """
    method, strength = validate_choice("method", method, METHODS), validate_strength(strength)
    pixels, alpha = validate_image("scan", scan)
    model = prepare_model(model_dir) if method == "semantic" else None
    images = [] if references is None else references if isinstance(references, Sequence) else [references]
    analysed = [analyse_reference(image, method=method, model=model) for image in images]
    analysis = analyse_scan(pixels, method=method, model=model, alpha=alpha, positive=positive)
    colorization = estimate(analysis, analysed, hints=hints)
    return attach_alpha(render(pixels, colorization, strength=strength), alpha)


def estimate(
    scan: ImageLike | ScanAnalysis,
    references: Sequence[Reference] = (),
    *,
    method: str = "semantic",
    model: Path | None = None,
    space: ColorSpace = SRGB,
    alpha: np.ndarray | None = None,
    hints: ImageLike | None = None,
    companions: Sequence[ScanAnalysis] = (),
) -> Colorization:
    """Find the colors of a scan; `render` applies them. `hints` are as for `colorize`.

    `method`, `model`, `space` and `alpha` go to `analyse_scan`, and are not needed if `scan` is its result.
    `companions` are other scans of the same person or place. The semantic method moves to the mean of their colors and
    its own; with three or more, to theirs alone.
    """
    if not isinstance(scan, ScanAnalysis):
        scan = analyse_scan(scan, method=method, model=model, space=space, alpha=alpha)
    if others := {*(each.method for each in references), *(each.method for each in companions)} - {scan.method}:
        raise ArgumentError(f"references must be analysed for the method {scan.method!r}, got {others.pop()!r}")
    if scan.method == "classic" and not references:
        raise ArgumentError("references must hold at least one colour photograph for the classic method, got none")
    photograph = scan.photograph
    scribbles = None if hints is None else find_scribbles(attach_alpha(*validate_image("hints", hints)), photograph)
    features = [reference.features for reference in references]
    companion_features = [companion.features for companion in companions]
    prediction = load_method(scan.method).predict_colors(scan.features, features, scribbles, companion_features)
    grid, confidence, used, uncertainty = prediction
    uncertainty = None if uncertainty is None else photograph.pad_to_scan(uncertainty)
    return Colorization(grid, photograph.box, photograph.border, confidence, used, uncertainty)
