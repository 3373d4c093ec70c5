"""The `match` command."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.files.image import Image
from colorops.inference.sessions import Device, select_device
from colorops.numerics.graph import find_components
from colorops.operators.auxiliary import PairedImage
from colorops.operators.conversion import convert_raw_output, transform_image
from colorops.operators.evidence import FIT_METRICS, sample_tone_curves
from colorops.operators.look_output import LookOutput, SizedLook, declare_look_size, validate_look_flags
from colorops.operators.masks import REGION_SIZE, blend_region
from colorops.operators.match_fitting import Frame, Matcher, MatchModel, smooth_frames
from colorops.operators.match_targets import CandidateTargets, NamedTarget, Target
from colorops.operators.networks import declare_device, declare_model_directory, get_result_parameters
from colorops.operators.parameters import declare_strength, parameter
from colorops.operators.protocol import (
    AuxiliaryValues,
    Description,
    Details,
    GroupModel,
    Metric,
    Operator,
    ParallelMap,
)
from colorops.operators.proxy import Proxy
from colorops.operators.run import run_operator
from colorops.register import PROXY_SIZE
from colorops.register.retrieval import describe_scene
from colorops.transfer.matching import ModelName
from colorops.transfer.sequence import find_near_copies

_MIN_INDEPENDENT_SUPPORT = 0.7
"""Two frames that agree with the target on this fraction need nothing of each other, so neither redoes the other."""
_OUTCOMES = {
    "grade": "took on its grade",
    "distribution": "took on its colour distribution",
    "neighbors": "got the look of the frames that they resemble",
    "shared look": "got the other pairs' look",
}


def match_files(
    images: AnyPath | Iterable[AnyPath],
    to: AnyPath,
    *,
    model: str = "auto",
    strength: float = 1.0,
    mask: AnyPath | None = None,
    region: AnyPath | None = None,
    save_look: AnyPath | None = None,
    look_size: int | None = None,
    model_dir: AnyPath | None = None,
    device: str = "cpu",
    options: Options | None = None,
) -> Report:
    """Give image files the colours of their targets.

    Parameters
    ----------
    images : path or iterable of paths
        Files and directories.
    to : path
        One target for all, or a directory with a target of the same name for each. If no names pair up, one look
        is fitted to the images that show the same scenes.
    model, model_dir
        As for `estimate_look`.
    strength : float
        0 changes nothing, 1 is the full match, and more exaggerates.
    mask : path, optional
        An image, or a directory of images by name, that is black where an input is left out of the fit.
    region : path, optional
        As `mask`, and white where an input may change.
    save_look : path, optional
        A .cube or Hald .png file to write. One look is then fitted to all pairs, and applied to all inputs.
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
    >>> match_files("photo.jpg", "target.jpg").items[0].details["transfer"]
    'registered'
    """
    flags = {"to": to, "model": model, "strength": strength, "mask": mask, "region": region, "model_dir": model_dir}
    return run_operator(
        Match, images, options=options, save_look=save_look, look_size=look_size, device=device, **flags
    )


class Match(Operator[MatchModel]):
    """Give images the colours of another image.

    Example:
      colorops match shoot/ --to favourite.jpg --save-look shoot.cube
    """

    @dataclass(frozen=True)
    class Parameters:
        model: ModelName = parameter(
            "auto", "From another scene, auto takes the grade and distribution all colours. paper is Oskarsson 2021."
        )
        strength: float = declare_strength()
        look_size: int | None = declare_look_size()
        model_dir: Path | None = declare_model_directory()
        device: Device = declare_device()

    name = "match"
    directory_name = "matched"
    auxiliary_inputs = (
        NamedTarget("target", "to", "The target, or a directory of targets to pair by name or scene.", required=True),
        CandidateTargets("candidates", "to"),
        PairedImage("mask", "mask", "Black where an image is left out of the fit."),
        PairedImage("region", "region", "White where an image may change.", max_size=REGION_SIZE),
    )
    group_outputs = (LookOutput("look", "save-look", "Fit one look to all pairs, and save it as .cube or Hald .png."),)
    metrics = (*FIT_METRICS, Metric("transfer", "Transfer", worse="different", best="registered", headline="{}"))
    proxy_size = PROXY_SIZE
    accepts_gray = True
    raw_policy = "neutral"
    splits_pages = False

    @classmethod
    def validate_flags(cls, flags: Collection[str]) -> None:
        validate_look_flags(flags)

    def get_signature(self) -> object:
        return get_result_parameters(self.parameters)

    def prepare(self) -> None:
        select_device(self.parameters.device)

    def analyse_auxiliary(self, role: str, proxy: Proxy) -> Any:
        if role not in ("target", "candidates"):
            return super().analyse_auxiliary(role, proxy)
        target = Target(proxy.label, proxy.read)
        image = target.load_image()
        if role == "candidates":
            return Target(proxy.label, proxy.read, describe_scene(image.pixels, image.visible))
        return target

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> MatchModel:
        values = [each.value for role in sorted(auxiliary_inputs) for each in auxiliary_inputs[role]]
        model = proxy.memoize("match", lambda: self._create_matcher().fit_image(proxy, auxiliary_inputs), *values)
        return self._scale_model(model)

    def analyse(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues, image_count: int) -> Any:
        if self.output_kinds or auxiliary_inputs["candidates"]:
            return self._create_matcher().compare_image(proxy, auxiliary_inputs, image_count)
        return self._create_matcher().fit_frame(proxy, auxiliary_inputs, image_count)

    def group(self, analyses: list[Any], parallel_map: ParallelMap) -> list[list[int]]:
        if not isinstance(analyses[0], Frame):
            return super().group(analyses, parallel_map)
        pairs = find_near_copies([frame.thumbnail for frame in analyses])
        is_independent = [frame.support >= _MIN_INDEPENDENT_SUPPORT for frame in analyses]
        return find_components(
            len(analyses), [(i, j) for i, j in pairs if not (is_independent[i] and is_independent[j])]
        )

    def fit_group(self, proxies: Sequence[Proxy], analyses: Sequence[Any]) -> GroupModel[MatchModel]:
        if isinstance(analyses[0], Frame):
            outcomes = smooth_frames(analyses)
            return GroupModel([self._scale_model(each) if isinstance(each, MatchModel) else each for each in outcomes])
        models = self._create_matcher().fit_shared_look(proxies, analyses)
        look = models[0].look.scaled(self.parameters.strength)
        return GroupModel([replace(model, look=look) for model in models], shared=look)

    def apply(self, image: Image, model: MatchModel, dtype: np.dtype) -> Image:
        image = convert_raw_output(image, model.space)
        result = transform_image(image, model.look.between(image.space, image.space), dtype)
        return result if model.region is None else blend_region(image, result, model.region)

    def describe(self, model: MatchModel) -> Description:
        evidence = model.details.get("evidence", {}) | {"curves": sample_tone_curves(model.look)}
        return Description(model.details | {"evidence": evidence})

    def render_output(self, kind: str, shared: Any, proxies: Sequence[Proxy], dtype: np.dtype) -> SizedLook:
        return SizedLook(shared, self.parameters.look_size)

    def summarize(self, results: Sequence[tuple[str, Details]]) -> list[str]:
        counts = Counter(details.get("transfer") for _, details in results)
        pairs = [f"{name} with {Path(each['target']).name}" for name, each in results if each.get("paired_by")]
        listed = ", ".join(pairs[:5]) + f" and {len(pairs) - 5} more" * (len(pairs) > 5)
        return [f"One look was fitted to the images that show the same scenes: {listed}."] * bool(pairs) + [
            f"{counts[transfer]} of {len(results)} had nothing in common with the target, and {outcome}."
            for transfer, outcome in _OUTCOMES.items()
            if counts[transfer]
        ]

    def _create_matcher(self) -> Matcher:
        select_device(self.parameters.device)
        return Matcher(self.parameters.model, self.parameters.model_dir)

    def _scale_model(self, model: MatchModel) -> MatchModel:
        return replace(model, look=model.look.scaled(self.parameters.strength))
