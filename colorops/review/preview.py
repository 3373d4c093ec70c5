"""Rendering a result with its current corrections. Models are fitted as in a run, and applied to a reduced copy."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from colorops.batch import tasks
from colorops.batch.digests import get_file_stamp
from colorops.batch.job import Job
from colorops.batch.pipeline import classify_image, prepare_image
from colorops.batch.workers import Failure
from colorops.color.look import Look
from colorops.errors import ColoropsError, format_error
from colorops.files.image import Image
from colorops.files.read import decode_image
from colorops.operators.protocol import GroupModel, GroupOperator
from colorops.operators.proxy import Proxy
from colorops.review.batch import Batch
from colorops.review.catalog import Result
from colorops.review.images import downscale

PREVIEW_SIZE = 2048
GROUP_PREVIEW_SIZE = 1600


class Memo:
    """Keeps the last value under each name, for as long as its key stays equal."""

    def __init__(self) -> None:
        self._entries: dict[object, tuple[object, Any]] = {}

    def get[T](self, name: object, key: object, compute: Callable[[], T]) -> T:
        if name not in self._entries or self._entries[name][0] != key:
            self._entries.pop(name, None)
            self._entries[name] = key, compute()
        return self._entries[name][1]


class GroupPreview:
    """The fit of one group. Only the stages that a correction affects run again."""

    def __init__(self, batch: Batch, jobs: list[Job]) -> None:
        assert batch.pipeline.group_index is not None
        self.batch, self.index, self.memo, self._jobs = batch, batch.pipeline.group_index, Memo(), jobs

    def fit(self, job: Job) -> tuple[list[Job], GroupModel[Any], object]:
        """Return the corrected jobs of the group that has `job`, their model, and a key that changes with it."""
        pipeline, jobs = self.batch.pipeline, list(map(self.batch.correct_job, self._jobs))
        keys = [[_get_step_key(each, index) for index in range(self.index + 1)] for each in jobs]
        # The analysis of a plain operator is its fit, and so depends on the strength.
        is_plain = not isinstance(pipeline.operators[self.index], GroupOperator)
        analysis_keys = [key if is_plain else [*key[:-1], key[-1][0]] for key in keys]

        def analyse(member: Job, key: object) -> Any:
            count = len(self.batch.plan.jobs)
            return self.memo.get(member.output, key, lambda: tasks.analyse_job(pipeline, member, count).value)

        def find_groups() -> tuple[list[Any], list[list[int]]]:
            analyses = list(map(analyse, jobs, analysis_keys, strict=True))
            return analyses, pipeline.operators[self.index].group(analyses, _map_serially)

        analyses, groups = self.memo.get("groups", analysis_keys, find_groups)
        group = next(group for group in groups if job.output in [jobs[index].output for index in group])
        members, selected = [jobs[index] for index in group], [analyses[index] for index in group]
        key = [keys, group]
        return members, self.memo.get("model", key, lambda: tasks.fit_group(pipeline, members, selected)), key

    def create_reduced_proxy(self, job: Job) -> Proxy:
        """Return a proxy whose full size is that of a preview."""

        def create() -> Proxy:
            proxy = self.batch.pipeline.create_group_proxy(job)
            read = cache(proxy.read)
            return replace(proxy, read=lambda size: _copy_metadata(read(size or GROUP_PREVIEW_SIZE)))

        return self.memo.get(("proxy", job.output), [_get_step_key(job, index) for index in range(self.index)], create)


class Preview:
    def __init__(self, batch: Batch, result: Result, group: GroupPreview | None) -> None:
        self.batch, self.result, self.group, self.memo = batch, result, group, Memo()
        self.pipeline, self._job = batch.pipeline, batch.get_job(result)
        self._first_index = group.index + 1 if group and result.is_product else int(self._job.part is not None)
        for step in batch.steps:
            step.operator.prepare()

    def render(self, max_size: int | None) -> Image:
        """Render at most `PREVIEW_SIZE` pixels long, or for None at full size."""
        job, models, key, reduced = self._fit_steps(max_size or PREVIEW_SIZE)
        if max_size:
            return reduced

        def render_full_size() -> Image:
            image = self._render_product(job, is_reduced=False)[0] if self.result.is_product else self._source
            for index, model in models.items():
                image = self._apply_step(index, image, model, job)
            return image

        return self.memo.get("full size", key, render_full_size)

    def extract_look(self, index: int) -> Look:
        model = self._fit_steps(PREVIEW_SIZE)[1].get(index)
        look = getattr(model, "look", model)
        if not isinstance(look, Look):
            raise ColoropsError(f"{self.batch.step_keys[index]} has fitted no look to it")
        return look

    @cached_property
    def _source(self) -> Image:
        job = self._job
        image = decode_image(job.input, None, job.pages.start)
        return image if job.part is None else self._apply_step(0, image, job.part, job)

    def _fit_steps(self, max_size: int) -> tuple[Job, dict[int, Any], list[object], Image]:
        """Return the corrected job, the models of the active steps, a key that changes with them, and the preview."""
        key: list[object] = []
        if self.result.is_product:
            job = self.batch.corrections.correct_job(self._job, self.batch.steps, self.result.find_correction()[1])
            reduced, product_key = self._render_product(job, is_reduced=True)
            image, key = reduced, [product_key]
        else:
            job, image = self.batch.correct_job(self._job), self._source
            # A later step is fitted to the preview of the earlier ones, which must then be as large as its proxy.
            is_last = self._first_index == len(self.pipeline.operators) - 1
            size = min(max_size, PREVIEW_SIZE) if is_last else PREVIEW_SIZE
            reduced = self.memo.get("reduced", size, lambda: downscale(image, size))
        models, kind = {}, None
        for index in range(self._first_index, len(self.pipeline.operators)):
            if self.pipeline.conditions[index] and not kind:
                kind = self.memo.get("kind", list(key), lambda image=image: classify_image(image))  # type: ignore[misc]
            if self.pipeline.is_step_active(index, job, kind):
                models[index], step_key = self._fit_step(index, image, job, list(key))
                key.append(step_key)
                applied = self._apply_step(index, reduced, models[index], job)
                if applied.pixels is not reduced.pixels:
                    image = reduced = applied
        return job, models, key, reduced

    def _fit_step(self, index: int, image: Image, job: Job, earlier_key: list[object]) -> tuple[Any, object]:
        operator, step_key = self.pipeline.get_operator(index, job), _get_step_key(job, index)
        if self.group and index == self.group.index:
            members, group_model, group_key = self.group.fit(job)
            model = group_model.models[[member.output for member in members].index(job.output)]
            if isinstance(model, ColoropsError):
                raise model
            if model is not None:
                return model, group_key

        def create_proxy() -> Proxy:
            return Proxy.from_image(prepare_image(operator, image), operator.proxy_size, job.label)

        def fit() -> Any:
            proxy = self.memo.get(("proxy", index), earlier_key, create_proxy)
            return operator.fit(proxy, self.pipeline.load_auxiliary_values(index, job, job.pages.start))

        return self.memo.get(("model", index), [earlier_key, step_key], fit), step_key

    def _apply_step(self, index: int, image: Image, model: Any, job: Job) -> Image:
        prepared = prepare_image(self.pipeline.operators[index], _copy_metadata(image))
        is_last = index == len(self.pipeline.operators) - 1 and not (image.profile or job.encoding.profile)
        return self.pipeline.apply_step(index, prepared, model, job, np.dtype(np.uint8 if is_last else np.uint16))

    def _render_product(self, job: Job, *, is_reduced: bool) -> tuple[Image, object]:
        assert self.group
        group, (members, model, group_key) = self.group, self.group.fit(job)
        key = [group_key, job.parameters.get(group.index)]

        def render() -> Image:
            create_proxy = group.create_reduced_proxy if is_reduced else self.pipeline.create_group_proxy
            operator, kind = self.pipeline.get_operator(group.index, *members, job), self.result.item.details["kind"]
            image = operator.render_output(kind, model.shared, list(map(create_proxy, members)), np.dtype(np.uint16))
            return downscale(image, 2 * PREVIEW_SIZE if is_reduced else None)

        return self.memo.get("product", key, render) if is_reduced else render(), key


def _get_step_key(job: Job, index: int) -> tuple[object, object]:
    """Return the state of a step's auxiliary files, and its overridden parameters."""
    files = {
        role: [(path, get_file_stamp(path)) for path in paths] for role, paths in job.auxiliary_files[index].items()
    }
    return {role: stamps for role, stamps in files.items() if stamps}, job.parameters.get(index)


def _copy_metadata(image: Image) -> Image:
    """Operators may add to the metadata of the image that they get."""
    return replace(image, metadata=copy(image.metadata))


def _map_serially(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
    outcomes = []
    for arguments in calls:
        try:
            outcomes.append(function(*arguments))
        except Exception as error:
            outcomes.append(Failure(format_error(error)))
    return outcomes
