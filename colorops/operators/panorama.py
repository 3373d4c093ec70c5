"""The `pano-harmonize` command."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.errors import ColoropsError, UsageError
from colorops.files.formats import JPEG
from colorops.files.image import Image
from colorops.files.metadata.panorama import is_full_circle
from colorops.numerics.graph import find_components
from colorops.operators.auxiliary import Anchor
from colorops.operators.evidence import sample_tone_curves
from colorops.operators.hugin_project import PROJECT_ROLE, ProjectInput, ProjectOutput
from colorops.operators.outputs import ImageOutput
from colorops.operators.panorama_report import describe_bands, describe_tile, summarize_bands, summarize_seams
from colorops.operators.panorama_tiles import TileAnalysis, TileModel, analyse_tile
from colorops.operators.parameters import parameter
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
from colorops.operators.stitch import StitchModel, render_panorama
from colorops.panorama.bands.removal import BandModel, fit_bands, parse_seams
from colorops.panorama.harmonization import fit_panorama
from colorops.panorama.placement import Projection, build_placement_mappings
from colorops.panorama.search import find_overlaps, select_overlaps
from colorops.panorama.tile import PROXY_SIZE
from colorops.pixels import to_rgb

MAX_TILE_COUNT = 1000

_NO_OVERLAP_MESSAGE = (
    "no overlap with another tile was found. Leave it out if it belongs to no panorama here. If it shows only sky or "
    "water, position it in Hugin and give the project to --pto. For an exposure bracket, use hdr-align"
)


def harmonize_files(
    tiles: AnyPath | Iterable[AnyPath],
    *,
    anchor: AnyPath | None = None,
    pto: AnyPath | None = None,
    stitch: AnyPath | None = None,
    projection: Projection = "equirectangular",
    crop: bool | None = None,
    stitched: bool = False,
    seams: str | None = None,
    strength: float = 1.0,
    options: Options | None = None,
) -> Report:
    """Make overlapping tiles agree in colour. Separate panoramas among them are fitted separately.

    Parameters
    ----------
    tiles : path or iterable of paths
        Files and directories, in any order; may be empty with `pto`.
    anchor : path, optional
        The tile that keeps its look, apart from vignetting; by default a well-exposed one.
    pto : path, optional
        A Hugin project, whose tiles and geometry are used. A copy that refers to the results is written beside them.
    stitch : path, optional
        An image to write the finished panorama to.
    projection : {"equirectangular", "cylindrical", "mercator", "rectilinear"}
        That of `stitch`.
    crop : bool, optional
        Whether `stitch` is cropped to the largest rectangle without gaps; by default if it is a JPEG.
    stitched : bool
        Whether each input is a finished panorama, whose bands are to be removed.
    seams : str, optional
        With `stitched`, the approximate positions of the seams in percent of the length, such as "25,50,75".
    strength : float
        0 is no effect, and 1 the full effect.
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
    >>> all(item.details["seam_after"] < 1 for item in harmonize_files("tiles").items)
    True
    """
    flags = {"anchor": anchor, "pto": pto, "stitch": stitch, "projection": projection, "crop": crop}
    return run_operator(Harmonize, tiles, options=options, stitched=stitched, seams=seams, strength=strength, **flags)


class Harmonize(Operator[TileModel | BandModel]):
    """Make overlapping panorama tiles agree in colour, or remove bands from a panorama.

    Example:
      colorops pano-harmonize tiles/ --stitch panorama.jpg
      colorops pano-harmonize phone.jpg --stitched
    """

    @dataclass(frozen=True)
    class Parameters:
        stitched: bool = parameter(False, "Each input is a finished panorama: remove its bands.")
        seams: str | None = parameter(
            None, "With --stitched: the seams' approximate positions, in percent.", metavar="25,50,75"
        )
        strength: float = parameter(1.0, "0 is no effect, and 1 the full effect.", minimum=0, maximum=2, metavar="S")
        projection: Projection = parameter("equirectangular", "Of --stitch.")
        crop: bool | None = parameter(
            None, "Crop --stitch to the largest rectangle without gaps; by default if it is a JPEG."
        )

    name = "pano-harmonize"
    directory_name = "harmonized"
    input_name = "tiles"
    auxiliary_inputs = (
        Anchor("anchor", "anchor", "The tile that keeps its look; by default a well-exposed one.", metavar="TILE"),
        ProjectInput(
            PROJECT_ROLE,
            "pto",
            "Take the tiles and geometry from a Hugin project, and write a copy of it.",
            metavar="PROJECT",
        ),
    )
    group_outputs = (
        ProjectOutput("pto", "pto"),
        ImageOutput("stitch", "stitch", "Also write the finished panorama.", ignores_alpha_in_jpeg=True),
    )
    metrics = (
        Metric("seam_before", "Seam error before", "ΔE"),
        Metric("seam_after", "Seam error after", "ΔE", worse="higher", scale=5, headline="ΔE {:.1f}"),
        Metric("exposure", "Exposure correction", "stops"),
        Metric("red", "Red", "stops"),
        Metric("blue", "Blue", "stops"),
        Metric("contrast", "Contrast correction"),
        Metric("vignetting", "Vignetting", "stops"),
        Metric("anchor", "Anchor"),
        Metric("bands", "Bands removed", "stops", worse="higher", scale=2, headline="{:.2f} stops"),
    )
    proxy_size = PROXY_SIZE
    accepts_gray = True

    @property
    def is_grouped(self) -> bool:
        return not self.parameters.stitched

    def validate_input_count(self, image_count: int) -> None:
        parameters = self.parameters
        if parameters.stitched:
            parse_seams(parameters.seams or "")
            if self.output_kinds:
                raise UsageError(
                    "--stitched takes finished panoramas, and --stitch and --pto take tiles. Leave out one"
                )
            return
        if parameters.seams:
            raise UsageError("--seams describes a finished panorama. Add --stitched")
        if "stitch" not in self.output_kinds and (parameters.crop or parameters.projection != "equirectangular"):
            raise UsageError("--crop and --projection apply to the stitched panorama. Add --stitch FILE")
        if image_count == 1:
            raise UsageError(
                "the input is a single image. If it is a finished panorama with bands, add --stitched. Otherwise give "
                "all of its tiles"
            )
        if image_count > MAX_TILE_COUNT:
            raise UsageError(
                f"{image_count:,} tiles are over the limit of {MAX_TILE_COUNT:,}. Give each panorama its own run"
            )

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> BandModel:
        def fit_image() -> BandModel:
            image, seams = proxy.read(None), parse_seams(self.parameters.seams or "")
            return fit_bands(to_rgb(image.pixels), image.visible, image.space, seams, is_full_circle(image.metadata))

        return proxy.memoize("bands", fit_image).scale(self.parameters.strength)

    def analyse(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues, image_count: int) -> TileAnalysis:
        project_image = next((project.value for project in auxiliary_inputs[PROJECT_ROLE]), None)
        return analyse_tile(proxy, project_image, is_anchor=bool(auxiliary_inputs["anchor"]))

    def group(self, analyses: list[TileAnalysis], parallel_map: ParallelMap) -> list[list[int]]:
        tiles = [analysis.tile for analysis in analyses]
        overlaps = find_overlaps(
            tiles, build_placement_mappings(tiles, [each.placement for each in analyses]), parallel_map
        )
        # A project has one copy, however many components its tiles form.
        groups = [list(range(len(tiles)))] if "pto" in self.output_kinds else find_components(len(tiles), overlaps)
        for members in groups:
            analyses[members[0]] = replace(analyses[members[0]], overlaps=select_overlaps(members, overlaps))
        return groups

    def fit_group(
        self, proxies: Sequence[Proxy], analyses: Sequence[TileAnalysis]
    ) -> GroupModel[TileModel | BandModel]:
        no_overlap = ColoropsError(_NO_OVERLAP_MESSAGE)
        models: list[TileModel | ColoropsError] = [no_overlap] * len(analyses)
        components = []
        for members in find_components(len(analyses), analyses[0].overlaps):
            if len(members) == 1:
                continue
            tiles, overlaps = (
                [analyses[index].tile for index in members],
                select_overlaps(members, analyses[0].overlaps),
            )
            anchor = next((position for position, index in enumerate(members) if analyses[index].is_anchor), None)
            try:
                model = fit_panorama(tiles, overlaps, anchor)
            except ColoropsError as error:
                for index in members:
                    models[index] = error
                continue
            labels = [proxies[index].label for index in members]
            for position, index in enumerate(members):
                models[index] = TileModel(
                    model.transforms[position], tiles[position].space, describe_tile(model, position, labels)
                )
            placements = [analyses[index].placement for index in members]
            project_images = [analyses[index].project_image for index in members]
            components.append(StitchModel(members, model, overlaps, placements, project_images))
        if not components:
            raise next(
                (each for each in models if isinstance(each, ColoropsError) and each is not no_overlap), no_overlap
            )
        components.sort(key=lambda component: -len(component.members))
        return GroupModel(models, components[0].members[components[0].model.anchor], components)

    def apply(self, image: Image, model: TileModel | BandModel, dtype: np.dtype) -> Image:
        if isinstance(model, BandModel):
            return (
                replace(image, pixels=model.apply(to_rgb(image.pixels), image.space, dtype))
                if model.has_bands
                else image
            )
        pixels = model.transform.apply(image.pixels, model.look, dtype=dtype, strength=self.parameters.strength)
        return replace(image, pixels=pixels)

    def describe(self, model: TileModel | BandModel) -> Description:
        if isinstance(model, BandModel):
            return describe_bands(model)
        description, curves = model.description, sample_tone_curves(model.look)
        return replace(
            description,
            details=description.details | {"evidence": description.details["evidence"] | {"curves": curves}},
        )

    def render_output(
        self, kind: str, shared: list[StitchModel], proxies: Sequence[Proxy], dtype: np.dtype
    ) -> Image | dict[str, float]:
        if kind == "pto":
            layers = (zip(each.members, each.model.layer_stops, strict=True) for each in shared)
            return {proxies[index].label: stops for layer in layers for index, stops in layer}
        parameters = self.parameters
        crop = self.output_formats.get(kind) is JPEG if parameters.crop is None else parameters.crop
        return render_panorama(shared[0], proxies, dtype, parameters.projection, crop, parameters.strength)

    def summarize(self, results: Sequence[tuple[str, Details]]) -> list[str]:
        return summarize_bands(results) if self.parameters.stitched else summarize_seams(results)
