"""The `raw-match` command."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.color.look import Look
from colorops.color.space import WIDE, ColorSpace, convert_colors
from colorops.errors import ColoropsError, UsageError
from colorops.files.image import Image
from colorops.operators.apply import apply_saved_look
from colorops.operators.auxiliary import LookFile
from colorops.operators.camera_jpeg import CameraJpeg
from colorops.operators.evidence import FIT_METRICS, describe_fit
from colorops.operators.look_output import LookOutput
from colorops.operators.protocol import AuxiliaryValues, Description, GroupModel, Metric, Operator
from colorops.operators.proxy import Proxy
from colorops.operators.run import run_operator
from colorops.raw import Development, fit_camera_look, fit_development
from colorops.register import PROXY_SIZE, Pair
from colorops.transfer.pooling import downscale_pair, get_pooled_size


def raw_match_files(
    raws: AnyPath | Iterable[AnyPath],
    *,
    jpg: AnyPath | None = None,
    save_look: AnyPath | None = None,
    look: AnyPath | None = None,
    options: Options | None = None,
) -> Report:
    """Render RAW files at full size in the look of the camera's JPEG.

    Parameters
    ----------
    raws : path or iterable of paths
        Files and directories. Images that are not RAW files are ignored.
    jpg : path, optional
        The JPEG, or a directory of them by name. By default the one beside each RAW, or else its embedded preview.
    save_look : path, optional
        A .cube or Hald .png file to write, fitted to all pairs.
    look : path, optional
        A saved look to render with, in place of any JPEG.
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
    >>> raw_match_files("shot.dng").items[0].details["reference"]
    'shot.jpg'
    """
    return run_operator(RawMatch, raws, jpg=jpg, save_look=save_look, look=look, options=options)


@dataclass(frozen=True)
class RawModel:
    development: Development
    space: ColorSpace
    """That of the JPEG."""


class RawMatch(Operator[RawModel | Look]):
    """Render RAW files in the look of the camera's JPEG.

    Example:
      colorops raw-match card/ --format tif --save-look camera.cube
    """

    name = "raw-match"
    directory_name = "developed"
    input_name = "raws"
    auxiliary_inputs = (
        CameraJpeg(
            "reference",
            "jpg",
            "The JPEGs; by default those beside the RAWs, else their previews.",
            metavar="FILE_OR_DIR",
        ),
        LookFile("look", "look", "Render with this saved look instead.", replaces="reference"),
    )
    group_outputs = (LookOutput("look", "save-look", "Fit one look to all pairs, and save it as .cube or Hald .png."),)
    metrics = (*FIT_METRICS, Metric("spatial_gain", "Vignetting or local tones corrected"))
    proxy_size = PROXY_SIZE
    bytes_per_pixel = 30
    raw_policy = "only"

    @classmethod
    def validate_flags(cls, flags: Collection[str]) -> None:
        if "look" in flags and ("jpg" in flags or "save-look" in flags):
            raise UsageError("--look renders without a JPEG, and so goes with neither --jpg nor --save-look")

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> RawModel | Look:
        if auxiliary_inputs["look"]:
            return auxiliary_inputs["look"][0].value
        return _fit_model(proxy.read(None), auxiliary_inputs)  # the last iteration renders at full size

    def apply(self, image: Image, model: RawModel | Look, dtype: np.dtype) -> Image:
        if isinstance(model, Look):
            return apply_saved_look(image, model, dtype)
        return replace(image, pixels=model.development.apply(image.pixels, dtype), space=model.space)

    def describe(self, model: RawModel | Look) -> Description:
        if isinstance(model, Look):
            return Description()
        development = model.development
        details = describe_fit(development.fit, 0, development.pair.valid)
        return Description({"spatial_gain": development.gain is not None} | details)

    def analyse(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues, image_count: int) -> tuple[Pair, ColorSpace]:
        model = _fit_model(proxy.image, auxiliary_inputs)
        return downscale_pair(model.development.get_uniform_pair(), get_pooled_size(image_count)), model.space

    def fit_group(
        self, proxies: Sequence[Proxy], analyses: Sequence[tuple[Pair, ColorSpace]]
    ) -> GroupModel[RawModel | Look]:
        """The shared look is only saved. Each result still follows its own JPEG."""
        target = analyses[0][1]
        pairs = [replace(p, reference=convert_colors(p.reference, space, target).clip(0, 1)) for p, space in analyses]
        return GroupModel([None] * len(analyses), shared=replace(fit_camera_look(pairs), source=WIDE, target=target))

    def render_output(self, kind: str, shared: Any, proxies: Sequence[Proxy], dtype: np.dtype) -> Look:
        return shared


def _fit_model(neutral: Image, auxiliary_inputs: AuxiliaryValues) -> RawModel:
    (reference,) = auxiliary_inputs["reference"]
    development = fit_development(neutral.pixels, reference.value.pixels, reference.value.visible)
    if development is None:
        raise ColoropsError(
            f"{reference.label} shows another scene, or too little detail to tell. "
            "Name the right JPEG with --jpg, or render with --look"
        )
    return RawModel(development, reference.value.space)
