"""The `batch-colorize` command."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from colorops import colorize
from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.color.space import SRGB
from colorops.colorize.analysis import analyse_photograph, check_method_installed
from colorops.colorize.photograph import Photograph
from colorops.colorize.toning import has_color
from colorops.errors import ColoropsError
from colorops.files.image import Image
from colorops.files.metadata import set_xmp_properties
from colorops.inference.polarity import check_polarity
from colorops.inference.sessions import Device, select_device
from colorops.inference.tokens import stretch_contrast
from colorops.inference.weights import ModelUnavailableError
from colorops.operators.auxiliary import ImageSet, PairedImage
from colorops.operators.colorize_companions import SameSubject
from colorops.operators.conversion import convert_color_space, convert_raw_output
from colorops.operators.evidence import encode_overlay
from colorops.operators.networks import declare_device, declare_model_directory, get_result_parameters
from colorops.operators.parameters import declare_strength, parameter
from colorops.operators.protocol import AuxiliaryValue, AuxiliaryValues, Description, Details, Metric, Operator
from colorops.operators.proxy import Proxy
from colorops.operators.run import run_operator
from colorops.validation import attach_alpha
from colorops.version import __version__

log = logging.getLogger(__name__)


def colorize_files(
    scans: AnyPath | Iterable[AnyPath],
    references: AnyPath | Iterable[AnyPath] | None = None,
    *,
    method: str = "semantic",
    strength: float = 1.0,
    hints: AnyPath | None = None,
    model_dir: AnyPath | None = None,
    device: str = "cpu",
    recolor: bool = False,
    positive: bool = False,
    options: Options | None = None,
) -> Report:
    """Colorize black-and-white scans, from colour photographs of similar things if there are any.

    Parameters
    ----------
    scans : path or iterable of paths
        Files and directories.
    references : path or iterable of paths, optional
        Each scan uses the references that suit it. Without any, things get their usual colours.
    method : {"semantic", "classic"}
        "classic" needs a reference, and no download.
    strength : float
        Scales the chroma.
    hints : path, optional
        A directory in which NAME.* holds colour scribbles for the scan NAME, and NAME.ref.* is its own reference.
        With one scan, it may be the image of scribbles itself.
    model_dir : path, optional
        A directory with the weights of facebook/dinov2-small, in place of the Hugging Face hub.
    recolor : bool
        Whether to replace the colours of colour photographs too. By default they are written unchanged.
    positive : bool
        Whether to accept scans that resemble negatives.
    device : {"cpu", "gpu"}
        Where the networks run.
    options : Options, optional
        The flags that all commands share.

    Returns
    -------
    Report
        It has an item for each input, also for those that failed.

    Raises
    ------
    UsageError
        If the call is invalid. Nothing has been written then.

    Examples
    --------
    >>> colorize_files("scan.jpg", "photo.jpg", method="classic").items[0].details["references"]
    ['photo.jpg']
    """
    flags = {"ref": references, "method": method, "strength": strength, "hints": hints, "model_dir": model_dir}
    return run_operator(Colorize, scans, options=options, recolor=recolor, device=device, positive=positive, **flags)


@dataclass(frozen=True)
class ColorizeModel:
    colorization: colorize.Colorization
    references: list[AuxiliaryValue]
    """Those that gave colour, best first."""
    is_hinted: bool
    companions: list[str]

    @property
    def color_source(self) -> str:
        return "reference" if self.references else "network"


class Colorize(Operator[ColorizeModel | None]):
    """Colorize black-and-white scans, with or without reference photos.

    Example:
      colorops batch-colorize scans/ --ref garden.jpg -o colour/
    """

    @dataclass(frozen=True)
    class Parameters:
        method: Literal["semantic", "classic"] = parameter("semantic", "classic needs --ref, and no download.")
        strength: float = declare_strength()
        recolor: bool = parameter(False, "Replace the colours of colour photographs too.")
        positive: bool = parameter(False, "Accept scans that resemble negatives.")
        model_dir: Path | None = declare_model_directory()
        device: Device = declare_device()

    name = "batch-colorize"
    directory_name = "colorized"
    input_name = "scans"
    auxiliary_inputs = (
        ImageSet("references", "ref", "A colour photo of similar things; repeatable.", metavar="FILE_OR_DIR"),
        PairedImage(
            "hints",
            "hints",
            "Corrections: NAME.* holds colour scribbles, and NAME.ref.* is a scan's own reference.",
            metavar="DIR",
            max_size=colorize.PROXY_SIZE,
            file_fits_all=False,
            first_page_only=True,
        ),
        PairedImage("own_reference", "hints", name_suffix=".ref", replaces="references"),
        SameSubject("companions", "ref"),
    )
    metrics = (
        Metric(
            "confidence", "Confidence: the expected fraction of true colours", worse="lower", best=1, headline="{:.2f}"
        ),
    )
    proxy_size = colorize.PROXY_SIZE
    accepts_gray = True

    def get_signature(self) -> object:
        return get_result_parameters(self.parameters)

    def prepare(self) -> None:
        check_method_installed(self.parameters.method)
        self._prepare_model()

    def analyse_auxiliary(self, role: str, proxy: Proxy) -> Any:
        if role == "companions":
            image = convert_raw_output(proxy.image)
            photograph = Photograph.locate(image.pixels, image.space, image.alpha)
            return analyse_photograph(photograph, "semantic", self._prepare_model(), is_positive=True)
        pixels = attach_alpha(convert_color_space(proxy.image, SRGB), proxy.image.alpha)
        if role == "hints":
            return pixels
        return colorize.analyse_reference(pixels, method=self.parameters.method, model=self._prepare_model())

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> ColorizeModel | None:
        """Return None for a colour photograph that keeps its colours."""
        references = auxiliary_inputs["own_reference"] or auxiliary_inputs["references"]
        hints = next((each.value for each in auxiliary_inputs["hints"]), None)
        image, method, is_positive = proxy.image, self.parameters.method, self.parameters.positive
        photograph = proxy.memoize("photograph", lambda: Photograph.locate(image.pixels, image.space, image.alpha))
        # A correction that names this scan asks for new colors as clearly as --recolor does.
        is_requested = self.parameters.recolor or hints is not None or auxiliary_inputs["own_reference"]
        if not is_requested and has_color(photograph.lab):
            if not is_positive and (model := self._prepare_model()):
                check_polarity(stretch_contrast(photograph.lab[..., 0] / 100), model)
            return None
        if method == "classic" and not references:
            raise ColoropsError("--method classic needs a reference. Add --ref, or use the default method")
        analysis = proxy.memoize(
            "analysis", lambda: analyse_photograph(photograph, method, self._prepare_model(), is_positive)
        )
        values = [reference.value for reference in references]
        companions = [companion.value for companion in auxiliary_inputs["companions"]]
        colorization = proxy.memoize(
            "colors",
            lambda: colorize.estimate(analysis, values, hints=hints, companions=companions),
            *(hints, *values, *companions),
        )
        used = [references[index] for index in colorization.references]
        return ColorizeModel(
            colorization, used, hints is not None, [each.label for each in auxiliary_inputs["companions"]]
        )

    def apply(self, image: Image, model: ColorizeModel | None, dtype: np.dtype) -> Image:
        if model is None:
            return image
        strength = self.parameters.strength
        pixels = colorize.render(image.pixels, model.colorization, space=image.space, strength=strength, dtype=dtype)
        set_xmp_properties(
            image.metadata,
            {
                "Xmp.colorops.Colorized": "True",
                "Xmp.colorops.Method": self.parameters.method,
                "Xmp.colorops.Version": __version__,
                "Xmp.colorops.ColorSource": model.color_source,
                "Xmp.colorops.References": [reference.name for reference in model.references],
                "Xmp.colorops.Hinted": str(model.is_hinted),
            },
        )
        return replace(image, pixels=pixels)

    def describe(self, model: ColorizeModel | None) -> Description:
        if model is None:
            note = "it is a colour photograph, and keeps its colours. --recolor replaces them"
            return Description({"color_source": "original", "references": []}, [note])
        details: Details = {
            "confidence": round(model.colorization.confidence, 3),
            "color_source": model.color_source,
            "references": [each.label for each in model.references],
        }
        details |= {"companions": model.companions} if model.companions else {}
        if model.colorization.uncertainty is not None:
            details["evidence"] = {"overlay": encode_overlay("the uncertain regions", model.colorization.uncertainty)}
        return Description(details)

    def summarize(self, results: Sequence[tuple[str, Details]]) -> list[str]:
        ranked = sorted((details["confidence"], name) for name, details in results if "confidence" in details)
        names = ", ".join(f"{name} ({confidence:.2f})" for confidence, name in ranked[: min(len(ranked) // 3, 3)])
        return [f"Least confident, so check these first: {names}."] if names else []

    def _prepare_model(self) -> Path | None:
        select_device(self.parameters.device)
        # Every machine of a cluster keeps its own copy.
        try:
            is_needed = self.parameters.method == "semantic"
            return colorize.prepare_model(self.parameters.model_dir, log.info) if is_needed else None
        except ModelUnavailableError as error:
            raise ModelUnavailableError(f"{error}, or use --method classic") from error
