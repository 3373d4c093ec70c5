"""The slow first stage of a colorization: the features of references and of scans."""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import cast

import numpy as np

from colorops.color.space import SRGB, ColorSpace
from colorops.colorize.grain import remove_grain
from colorops.colorize.method import Method
from colorops.colorize.photograph import PROXY_SIZE as PROXY_SIZE
from colorops.colorize.photograph import Photograph
from colorops.colorize.toning import REFERENCE_THRESHOLD, has_color
from colorops.errors import ArgumentError, ColoropsError, UsageError
from colorops.validation import ImageLike, validate_choice, validate_image

METHODS = ("semantic", "classic")


@dataclass(frozen=True, eq=False)
class Reference:
    """A color photograph as one method has analysed it: small, picklable, and good for any number of scans."""

    method: str
    features: object = field(repr=False)


@dataclass(frozen=True, eq=False)
class ScanAnalysis:
    """A scan as one method has analysed it. It depends on neither the references nor the hints."""

    method: str
    photograph: Photograph = field(repr=False)
    features: object = field(repr=False)


def analyse_reference(image: ImageLike, *, method: str = "semantic", model: Path | None = None) -> Reference:
    """Analyse an sRGB color photograph. `model` comes from `prepare_model`; the classic method needs none.

    Raises ColoropsError if the photograph is gray or merely toned.
    """
    method, (pixels, alpha) = validate_choice("method", method, METHODS), validate_image("reference", image)
    implementation = load_method(method)
    lab = Photograph.locate(pixels, SRGB, alpha).lab
    if not has_color(lab, REFERENCE_THRESHOLD):
        raise ColoropsError("the reference has no colour: it is gray, or a toned print. Use a colour photograph")
    lab = np.dstack([remove_grain(lab[..., 0]), lab[..., 1:]])
    return Reference(method, implementation.extract_reference_features(lab, _validate_model(method, model)))


def analyse_scan(
    scan: ImageLike,
    *,
    method: str = "semantic",
    model: Path | None = None,
    space: ColorSpace = SRGB,
    alpha: np.ndarray | None = None,
    positive: bool = False,
) -> ScanAnalysis:
    """Analyse a scan that is encoded in `space`, ignoring the pixels whose `alpha` is 0.

    `estimate` takes the result in place of the scan, and then tries other hints or references without running DINOv2.
    The semantic method raises ColoropsError for a negative, unless `positive` is set.
    """
    pixels, own_alpha = validate_image("scan", scan)
    photograph = Photograph.locate(pixels, space, own_alpha if alpha is None else alpha)
    return analyse_photograph(photograph, method, model, positive)


def analyse_photograph(photograph: Photograph, method: str, model: Path | None, is_positive: bool) -> ScanAnalysis:
    method = validate_choice("method", method, METHODS)
    features = load_method(method).extract_scan_features(photograph, _validate_model(method, model), is_positive)
    return ScanAnalysis(method, photograph, features)


def load_method(name: str) -> Method:
    """Import a method on first use, since the classic one loads SciPy and scikit-image."""
    check_method_installed(name)
    return cast(Method, import_module(f"colorops.colorize.{name}"))


def check_method_installed(name: str) -> None:
    if name == "classic" and not find_spec("maxflow"):
        raise UsageError(
            '--method classic needs PyMaxflow. Install colorops with its extra "classic", which needs a C++ compiler: '
            'pip install ".[classic]"'
        )


def _validate_model(method: str, model: Path | None) -> Path | None:
    if method == "semantic" and model is None:
        raise ArgumentError("model must be the path that prepare_model() returns for the semantic method, got None")
    return model
