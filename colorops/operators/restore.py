"""The `restore` command."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.color.look import average_looks
from colorops.color.space import SRGB
from colorops.errors import UsageError
from colorops.files.image import Image
from colorops.grading.restoration import Restoration, estimate_restoration
from colorops.grading.view import PROXY_SIZE
from colorops.inference.sessions import Device, select_device
from colorops.inference.weights import prepare_model
from colorops.operators.auxiliary import PairedImage
from colorops.operators.conversion import convert_raw_output, is_neutral_raw, transform_image
from colorops.operators.evidence import sample_tone_curves
from colorops.operators.look_output import LookOutput, SizedLook, declare_look_size, validate_look_flags
from colorops.operators.masks import find_valid_pixels
from colorops.operators.networks import declare_device, declare_model_directory, get_result_parameters
from colorops.operators.parameters import declare_strength, parameter
from colorops.operators.protocol import AuxiliaryValues, Description, Details, GroupModel, Metric, Operator
from colorops.operators.proxy import Proxy
from colorops.operators.run import run_operator

log = logging.getLogger(__name__)


def restore_files(
    images: AnyPath | Iterable[AnyPath],
    *,
    negative: bool = False,
    positive: bool = False,
    strength: float = 1.0,
    mask: AnyPath | None = None,
    save_look: AnyPath | None = None,
    look_size: int | None = None,
    model_dir: AnyPath | None = None,
    device: str = "cpu",
    options: Options | None = None,
) -> Report:
    """Restore faded photographs, or invert negatives.

    Parameters
    ----------
    images : path or iterable of paths
        Files and directories.
    negative, positive, strength, model_dir
        As for `restore`.
    mask : path, optional
        An image, or a directory of images by name, that is black where an input is left out of the estimate.
    save_look : path, optional
        A .cube or Hald .png file to write. All inputs then get the mean of their looks.
    look_size : int, optional
        The nodes along each axis of the saved look.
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
    >>> restore_files("scan.jpg").items[0].details["restoration"]
    'monochrome'
    """
    flags = {"negative": negative, "positive": positive, "strength": strength, "mask": mask}
    return run_operator(
        Restore,
        images,
        **flags,
        save_look=save_look,
        look_size=look_size,
        model_dir=model_dir,
        device=device,
        options=options,
    )


class Restore(Operator[Restoration]):
    """Restore faded prints and slides, or invert negatives.

    Example:
      colorops restore slides/ -o restored/
    """

    @dataclass(frozen=True)
    class Parameters:
        negative: bool = parameter(False, "Invert colour or black-and-white negatives.")
        positive: bool = parameter(False, "Accept images that resemble negatives.")
        strength: float = declare_strength()
        look_size: int | None = declare_look_size()
        model_dir: Path | None = declare_model_directory()
        device: Device = declare_device()

    name = "restore"
    directory_name = "restored"
    auxiliary_inputs = (PairedImage("mask", "mask", "Black where an image is left out of the estimate."),)
    group_outputs = (LookOutput("look", "save-look", "Give all images one look, and save it as .cube or Hald .png."),)
    metrics = (
        Metric("restoration", "Judged to be", headline="{}"),
        Metric("correction", "Fraction of the estimated correction that was applied", worse="higher", scale=2),
    )
    proxy_size = PROXY_SIZE
    accepts_gray = True
    raw_policy = "neutral"

    @classmethod
    def validate_flags(cls, flags: Collection[str]) -> None:
        validate_look_flags(flags)

    def get_signature(self) -> object:
        return get_result_parameters(self.parameters)

    def prepare(self) -> None:
        if self.parameters.negative and self.parameters.positive:
            raise UsageError("--negative and --positive exclude each other. Give one of them")
        select_device(self.parameters.device)
        prepare_model(self.parameters.model_dir, log.info)

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> Restoration:
        select_device(self.parameters.device)
        # The orange mask lies partly outside sRGB, so a RAW negative is inverted before its conversion.
        image = proxy.image if self.parameters.negative else convert_raw_output(proxy.image)
        flags = {name: getattr(self.parameters, name) for name in ("negative", "positive", "model_dir")}
        masks = auxiliary_inputs["mask"]
        restoration = proxy.memoize(
            "restoration",
            lambda: estimate_restoration(
                image.pixels, **flags, mask=find_valid_pixels(image, masks), space=image.space
            ),
            *(mask.value for mask in masks),
        ).scale(self.parameters.strength)
        if is_neutral_raw(image):
            return replace(restoration, look=restoration.look.convert_output(SRGB))
        return restoration

    def fit_group(self, proxies: Sequence[Proxy], analyses: Sequence[Restoration]) -> GroupModel[Restoration]:
        look, weight = average_looks([each.look for each in analyses]), max(each.weight for each in analyses)
        return GroupModel([replace(each, look=look, weight=weight) for each in analyses], shared=look)

    def apply(self, image: Image, model: Restoration, dtype: np.dtype) -> Image:
        if self.parameters.negative and is_neutral_raw(image):
            return transform_image(image, model.look.between(image.space, SRGB), dtype)
        image = convert_raw_output(image)
        if not model.weight:
            return image
        result = transform_image(image, model.look.between(image.space, image.space), dtype)
        is_gray = image.pixels.ndim == 2 and model.kind.startswith("monochrome")
        return replace(result, pixels=np.ascontiguousarray(result.pixels[..., 1])) if is_gray else result

    def describe(self, model: Restoration) -> Description:
        details = {"restoration": model.kind, "correction": round(model.weight, 2)}
        return Description(details | {"evidence": {"curves": sample_tone_curves(model.look)}})

    def render_output(self, kind: str, shared: Any, proxies: Sequence[Proxy], dtype: np.dtype) -> SizedLook:
        return SizedLook(shared, self.parameters.look_size)

    def summarize(self, results: Sequence[tuple[str, Details]]) -> list[str]:
        count = Counter(details.get("correction") for _, details in results)[0]
        return [f"{count} of {len(results)} showed no fading, and are unchanged."] if count else []
