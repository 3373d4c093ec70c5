"""The `hdr-align` command."""

import pickle
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, cast

import numpy as np

from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.color.apply import convert_image
from colorops.color.space import SRGB
from colorops.errors import ColoropsError, UsageError
from colorops.files.image import Image
from colorops.hdr.alignment import BracketModel, FrameTransform, fit_bracket
from colorops.hdr.bracket import FrameFitError, validate_frame_count
from colorops.hdr.frame import MAX_FRAME_COUNT, PROXY_SIZE, Frame
from colorops.hdr.fusion import TONING_RANGES, Toning
from colorops.operators.auxiliary import Anchor
from colorops.operators.conversion import convert_raw_output, is_neutral_raw
from colorops.operators.evidence import FIT_METRICS
from colorops.operators.frame_orientation import reorient_frame, reorient_image
from colorops.operators.hdr_frames import (
    FrameAnalysis,
    analyse_frame,
    choose_orientations,
    describe_frame,
    group_frames,
)
from colorops.operators.outputs import ImageOutput, Radiance, RadianceOutput
from colorops.operators.parameters import parameter
from colorops.operators.protocol import (
    AuxiliaryValues,
    Description,
    Details,
    GroupModel,
    GroupOperator,
    Metric,
    ParallelMap,
)
from colorops.operators.proxy import Proxy
from colorops.operators.run import run_operator

MAX_KEPT_PROXIES = 45
"""Up to this many frames, their proxies stay in memory. In a larger batch, each bracket decodes its own again."""


def align_files(
    brackets: AnyPath | Iterable[AnyPath],
    *,
    anchor: AnyPath | None = None,
    merge: AnyPath | None = None,
    fuse: AnyPath | None = None,
    crop: bool = False,
    keep_exposure: bool = False,
    frames: bool = True,
    one_bracket: bool = False,
    strength: float = 1.0,
    exposure: float = 0.0,
    highlights: float = 1.0,
    temperature: float = 0.0,
    tint: float = 0.0,
    options: Options | None = None,
) -> Report:
    """Split frames into exposure brackets, and bring each frame to the geometry and exposure of its anchor.

    Parameters
    ----------
    brackets : path or iterable of paths
        Files and directories, with any number of brackets in any order.
    anchor : path, optional
        The frame that the others of its bracket follow. Every other bracket follows its middle exposure.
    merge : path, optional
        An .exr, .hdr or .tif file to write linear radiance to.
    fuse : path, optional
        A finished image to write. With several brackets, the anchor's name is added to this and to `merge`.
    crop : bool
        Whether all results are cropped to the area that all frames of the bracket cover.
    keep_exposure : bool
        Whether the frames are only registered.
    frames : bool
        Whether the aligned frames are written, besides `merge` and `fuse`.
    one_bracket : bool
        Whether the inputs are one bracket, without a test of whether they show one scene.
    strength : float
        How far the frames are brought to the anchor's exposure, from 0 to 1.
    exposure : float
        Stops by which `fuse` is brighter than its metered exposure, from -4 to 4.
    highlights : float
        How much of the highlights' range `fuse` keeps, from 0 to 1.
    temperature, tint : float
        The white balance of `fuse`: stops of red over blue, and of magenta over green, from -2 to 2.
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
    >>> [item.details["kind"] for item in align_files("bracket", fuse="fused.jpg").products]
    ['fuse']
    """
    flags: dict[str, Any] = {
        "anchor": anchor,
        "merge": merge,
        "fuse": fuse,
        "crop": crop,
        "keep_exposure": keep_exposure,
    }
    flags |= {"frames": frames, "one_bracket": one_bracket, "strength": strength}
    toning = Toning(exposure, highlights, temperature, tint)
    return run_operator(Align, brackets, options=options, **flags, **vars(toning))


@dataclass(frozen=True)
class FrameModel:
    transform: FrameTransform
    orientation: int
    description: Description


def _declare_toning(name: str, help: str, metavar: str) -> Any:
    minimum, maximum = TONING_RANGES[name]
    return parameter(float(getattr(Toning, name)), help, minimum=minimum, maximum=maximum, metavar=metavar)


class Align(GroupOperator[FrameModel]):
    """Register exposure brackets, and bring them to one exposure.

    Example:
      colorops hdr-align card/ --merge radiance.exr --fuse fused.jpg
    """

    @dataclass(frozen=True)
    class Parameters:
        crop: bool = parameter(False, "Crop to the area that all frames cover.")
        keep_exposure: bool = parameter(False, "Only register the frames.")
        frames: bool = parameter(True, "Write the aligned frames, besides --merge and --fuse.")
        one_bracket: bool = parameter(False, "Take all inputs as one bracket.")
        strength: float = parameter(
            1.0, "How far the frames take the anchor's exposure.", minimum=0, maximum=1, metavar="S"
        )
        exposure: float = _declare_toning("exposure", "Brighten or darken the fused image.", "STOPS")
        highlights: float = _declare_toning(
            "highlights", "1 keeps the fused image's highlights; 0 lets them clip.", "H"
        )
        temperature: float = _declare_toning("temperature", "Make the fused image warmer, or below 0 cooler.", "STOPS")
        tint: float = _declare_toning("tint", "Make the fused image more magenta, or below 0 greener.", "STOPS")

    name = "hdr-align"
    directory_name = "aligned"
    input_name = "brackets"
    auxiliary_inputs = (
        Anchor("anchor", "anchor", "The frame whose geometry and exposure the others take.", metavar="FRAME"),
    )
    group_outputs = (
        ImageOutput("fuse", "fuse", "Also write a finished image."),
        RadianceOutput("merge", "merge", "Also write linear radiance: .exr, .hdr or float .tif."),
    )
    metrics = (
        Metric("ev", "Exposure from the anchor", "stops", headline="{:+.2f} EV"),
        FIT_METRICS[1],
        Metric("moved_share", "Fraction of pixels that moved"),
        Metric("scale", "Scale of the stops"),
        Metric("anchor", "Anchor"),
    )
    proxy_size = PROXY_SIZE
    bytes_per_pixel = 40
    accepts_gray = True
    raw_policy = "neutral"

    @property
    def writes_results(self) -> bool:
        return bool(self.parameters.frames)

    def validate_input_count(self, image_count: int) -> None:
        if not (self.parameters.frames or self.output_kinds):
            raise UsageError("--no-frames leaves nothing to write. Add --fuse FILE or --merge FILE")
        if self._get_toning() != Toning() and "fuse" not in self.output_kinds:
            raise UsageError(
                "--exposure, --highlights, --temperature and --tint adjust the fused image. Add --fuse FILE"
            )
        if self.parameters.one_bracket and image_count > MAX_FRAME_COUNT:
            raise UsageError(f"--one-bracket takes at most {MAX_FRAME_COUNT} frames, got {image_count}. Leave it out")

    def analyse(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues, image_count: int) -> FrameAnalysis:
        return analyse_frame(
            proxy, is_anchor=bool(auxiliary_inputs["anchor"]), keeps_proxy=image_count <= MAX_KEPT_PROXIES
        )

    def group(self, analyses: list[FrameAnalysis], parallel_map: ParallelMap) -> list[list[int]]:
        groups = group_frames(analyses, parallel_map, one_bracket=self.parameters.one_bracket)
        analyses[:] = [replace(analysis, thumbnail=None, closeup=None) for analysis in analyses]
        return groups

    def fit_group(self, proxies: Sequence[Proxy], analyses: Sequence[FrameAnalysis]) -> GroupModel[FrameModel]:
        if len(analyses) == 1:
            if self.parameters.one_bracket:
                raise ColoropsError("no other frame has its size and kind. Leave it out")
            raise ColoropsError(
                "no other frame of its size and kind shows the same scene. Add the rest of its bracket, or leave it "
                "out. If the inputs are one bracket, add --one-bracket"
            )
        validate_frame_count(len(analyses))
        anchor = next((index for index, analysis in enumerate(analyses) if analysis.is_anchor), None)
        space, frames = analyses[anchor or 0].space, []
        orientations = choose_orientations(analyses)
        for proxy, analysis, orientation in zip(proxies, analyses, orientations, strict=True):
            frame = analysis.proxy or Frame(proxy.image.pixels, proxy.image.visible)
            frame = reorient_frame(frame, analysis.orientation, orientation)
            frames.append(Frame(convert_image(frame.pixels, analysis.space, space), frame.visible))
        members = list(range(len(frames)))
        models: list[FrameModel | ColoropsError | None] = [None] * len(frames)
        while True:
            stops = [value for index in members if (value := analyses[index].exif_stops) is not None]
            try:
                model = fit_bracket(
                    [frames[index] for index in members],
                    anchor=None if anchor is None else members.index(anchor),
                    stops=stops if len(stops) == len(members) else None,
                    crop=self.parameters.crop,
                    space=space,
                    is_raw=analyses[0].is_raw,
                    for_merging=bool(self.output_kinds),
                )
                break
            except FrameFitError as error:
                rejected = members.pop(error.index)
                models[rejected] = ColoropsError(error.reason)
                if len(members) == 1:
                    name = PurePath(proxies[rejected].label).name
                    raise ColoropsError(
                        f"no two frames of its bracket could be aligned. {name}: {error.reason}"
                    ) from error
        anchor = members[model.bracket.anchor]
        for position, index in enumerate(members):
            transform = model.get_transform(position, keep_exposure=self.parameters.keep_exposure)
            description = describe_frame(model.bracket, position, transform, proxies[anchor].label)
            models[index] = FrameModel(transform, orientations[index], description)
        # All brackets of a batch wait in memory to be merged, and their maps are constant almost everywhere.
        shared = zlib.compress(pickle.dumps((members, orientations, model)), 1) if self.output_kinds else None
        return GroupModel(models, anchor, shared)

    def apply(self, image: Image, model: FrameModel, dtype: np.dtype) -> Image:
        image, dtype = reorient_image(image, model.orientation), np.dtype(np.uint16) if is_neutral_raw(image) else dtype
        pixels = model.transform.apply(image.pixels, image.space, dtype, self.parameters.strength)
        return convert_raw_output(replace(image, pixels=pixels, alpha=model.transform.warp_alpha(image.alpha)))

    def describe(self, model: FrameModel) -> Description:
        return model.description

    def render_output(self, kind: str, shared: bytes, proxies: Sequence[Proxy], dtype: np.dtype) -> Radiance | Image:
        members, orientations, model = cast(
            "tuple[list[int], list[int], BracketModel]", pickle.loads(zlib.decompress(shared))
        )
        anchors: list[Image] = []

        def read_frame(position: int) -> np.ndarray:
            image = reorient_image(proxies[members[position]].read(None), orientations[members[position]])
            if position == model.bracket.anchor:
                anchors.append(replace(image, pixels=np.empty(0), alpha=model.crop_alpha(image.alpha), notes=[]))
            return convert_image(image.pixels, image.space, model.space)

        # Fusing leaves the radiance for the merged file, whose writer may change it in place.
        merges: list[tuple[Radiance, Image]] = proxies[0].memoize("merge", list, shared)
        if not merges:
            merges.append((Radiance(model.merge(read_frame), model.space), anchors[0]))
        radiance, anchor = merges.pop() if kind == "merge" else merges[0]
        if kind == "merge":
            # Many programs ignore the recorded primaries, and floats can hold colours outside those of sRGB.
            return radiance.convert_primaries(SRGB) if is_neutral_raw(anchor) else radiance
        needs_conversion = is_neutral_raw(anchor) or anchor.profile or not anchor.space.is_equivalent(model.space)
        pixels = model.fuse(radiance.pixels, np.uint16 if needs_conversion else dtype, self._get_toning())
        return convert_raw_output(replace(anchor, pixels=convert_image(pixels, model.space, anchor.space)))

    def summarize(self, results: Sequence[tuple[str, Details]]) -> list[str]:
        bracket_count = len({details.get("anchor") for _, details in results})
        return [f"The frames form {bracket_count} brackets."] if bracket_count > 1 else []

    def _get_toning(self) -> Toning:
        return Toning(**{name: getattr(self.parameters, name) for name in TONING_RANGES})
