"""The fits of `match`: of one image, of near copies that must not flicker, and of one look for a whole batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from colorops.color.look import Look, average_looks
from colorops.color.space import ColorSpace
from colorops.errors import ColoropsError
from colorops.inference.weights import ModelUnavailableError
from colorops.operators.conversion import convert_color_space, convert_raw_output
from colorops.operators.evidence import describe_fit
from colorops.operators.masks import PackedRegion, find_valid_pixels
from colorops.operators.match_targets import Target
from colorops.operators.protocol import AuxiliaryValues, Details
from colorops.operators.proxy import Proxy
from colorops.register.retrieval import describe_scene, find_same_scenes
from colorops.transfer import Fit
from colorops.transfer.matching import Comparison, compare_images, fit_comparisons, prepare_grade_model
from colorops.transfer.pooling import get_pooled_size
from colorops.transfer.sequence import create_thumbnail, find_near_copies, smooth_looks

MAX_REGISTRATION_COUNT = 2
"""Of each image, in a search for its scene."""
MAX_EXPECTED_PAIR_COUNT = 150
"""In a search few images may find a pair, so each keeps at least the pixels that so many pairs would."""
MAX_GRADE_COUNT = 16
"""How many images' grades are averaged for a shared look."""
MAX_FINE_LOOK_COUNT, COARSE_LOOK_SIZE = 250, 17
"""The looks of a batch with one target are all in memory, so a larger batch gets coarser tables."""


@dataclass(frozen=True)
class MatchModel:
    look: Look
    space: ColorSpace
    """That in which the image was compared: its own, or for a RAW the target's."""
    details: Details
    region: PackedRegion | None


class ComparedImage(NamedTuple):
    """An image after its comparison with a target."""

    comparison: Comparison
    target: Target | None
    """None if a search found none."""
    region: PackedRegion | None
    mask: PackedRegion
    is_searched: bool


class Frame(NamedTuple):
    """An image with its own model, before near copies are evened out."""

    thumbnail: np.ndarray
    match: ComparedImage
    outcome: MatchModel | ColoropsError | None
    """None for a file of several pages, each of which is fitted on its own."""
    support: float = 0
    """The fraction of the frame that agrees with the target."""


@dataclass(frozen=True)
class Matcher:
    model: str
    model_directory: Path | None

    def compare_image(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues, image_count: int) -> ComparedImage:
        """Register an image with its target, or with the candidates that seem to show its scene."""
        valid = find_valid_pixels(proxy.image, auxiliary_inputs["mask"])
        region = next((PackedRegion.from_mask(each.value) for each in auxiliary_inputs["region"]), None)
        targets = [each.value for each in auxiliary_inputs["target"]]
        if candidates := [each.value for each in auxiliary_inputs["candidates"]]:
            found = find_same_scenes(describe_scene(proxy.image.pixels, valid), [each.features for each in candidates])
            targets = [candidates[index] for index in found[:MAX_REGISTRATION_COUNT]]
            image_count = min(image_count, MAX_EXPECTED_PAIR_COUNT)
        mask = PackedRegion.from_weights(valid)
        for target in targets:
            reference = target.load_image()
            image = convert_raw_output(proxy.image, reference.space)
            comparison = compare_images(
                image.pixels,
                convert_color_space(reference, image.space),
                [valid],
                reference.visible,
                model="auto" if candidates else self.model,
                space=image.space,
                max_size=get_pooled_size(image_count),
                reference_label=target.label,
                region=region.unpack() > 127 if region else None,
            )
            if comparison.pair or not candidates:
                return ComparedImage(comparison, target, region, mask, bool(candidates))
        return ComparedImage(Comparison(convert_raw_output(proxy.image).space, None, None), None, region, mask, True)

    def fit_image(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> MatchModel:
        return self.fit_shared_look([proxy], [self.compare_image(proxy, auxiliary_inputs, 1)])[0]

    def fit_frame(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues, image_count: int) -> Frame:
        match = self.compare_image(proxy, auxiliary_inputs, 1)
        light_match = match._replace(comparison=Comparison(match.comparison.space, None, None))
        frame = Frame(create_thumbnail(proxy.image.pixels), light_match, None)
        if proxy.image.page_count > 1:
            return frame
        try:
            (model,) = self.fit_shared_look([proxy], [match])
        except ModelUnavailableError as error:  # a near copy may still lend its look
            return frame._replace(outcome=error)
        if image_count > MAX_FINE_LOOK_COUNT:
            model = replace(model, look=model.look.baked(COARSE_LOOK_SIZE))
        overlap = float(match.comparison.pair.valid.mean()) if match.comparison.pair else 0
        return frame._replace(outcome=model, support=overlap * model.details.get("inlier_share", 0))

    def fit_shared_look(self, proxies: Sequence[Proxy], matches: Sequence[ComparedImage]) -> list[MatchModel]:
        """Fit one look to all registered pairs. If there is none, transfer the grade or the distribution."""
        if matches[0].is_searched and not any(match.target for match in matches):
            raise ColoropsError(
                "--to has no image with the name or the scene of an input. Give it one file, to transfer its grade"
            )
        fit, fitted_indices = fit_comparisons([match.comparison for match in matches], model=self.model)
        transfer = "grade" if fit is None else "shared look" if fit.related else "distribution"
        fit = fit or Fit(self._estimate_grade_look(proxies, matches))
        pair_indices, models = {index: pair_index for pair_index, index in enumerate(fitted_indices)}, []
        for index, match in enumerate(matches):
            details: Details = {"transfer": transfer}
            if match.target and match.comparison.pair and index in pair_indices:
                details = {"transfer": "registered"} | describe_fit(
                    fit, pair_indices[index], match.comparison.pair.valid
                )
                details |= {"target": match.target.label, "paired_by": "scene"} if match.is_searched else {}
            models.append(MatchModel(fit.look, match.comparison.space, details, match.region))
        return models

    def _estimate_grade_look(self, proxies: Sequence[Proxy], matches: Sequence[ComparedImage]) -> Look:
        from colorops.grading.grade import Grade, build_grade_look

        network = prepare_grade_model(self.model_directory)
        members = [(proxy, match, match.target) for proxy, match in zip(proxies, matches, strict=True) if match.target]
        looks = []
        for proxy, match, target in members[:: -(-len(members) // MAX_GRADE_COUNT)]:
            image = convert_raw_output(proxy.image)
            own = Grade.estimate(image.pixels, image.space, match.mask.unpack() > 0, network)
            looks.append(build_grade_look(own, target.estimate_grade(network)))
        return average_looks(looks)


def smooth_frames(frames: Sequence[Frame]) -> list[MatchModel | ColoropsError | None]:
    """Even out the looks of a connected group of near copies."""
    models = [frame.outcome if isinstance(frame.outcome, MatchModel) else None for frame in frames]
    if len(frames) == 1 or not any(models):
        return [frame.outcome for frame in frames]
    # Neighbours in the whole batch may lie outside this group, so its own pairs need not connect all of it.
    couplings = {(index, index + 1): 1e-6 for index in range(len(frames) - 1)}
    couplings |= find_near_copies([frame.thumbnail for frame in frames])
    supports = [frame.support for frame in frames]
    looks = smooth_looks([model.look if model else None for model in models], supports, couplings)
    outcomes: list[MatchModel | ColoropsError | None] = []
    for frame, model, look in zip(frames, models, looks, strict=True):
        details = model.details if model and (frame.support or not any(supports)) else {"transfer": "neighbors"}
        outcomes.append(frame.outcome and MatchModel(look, frame.match.comparison.space, details, frame.match.region))
    return outcomes
