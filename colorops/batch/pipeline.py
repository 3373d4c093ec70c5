"""Taking decoded images through the steps of a program. This runs in the workers."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from colorops.batch.digests import get_file_stamp, hash_value
from colorops.batch.job import Job, Program
from colorops.batch.plan import Plan
from colorops.color.apply import convert_image
from colorops.errors import ColoropsError, format_error
from colorops.files.image import Image
from colorops.files.read import decode_image, read_image_size
from colorops.files.write import Encoding
from colorops.operators.auxiliary import AuxiliaryInput
from colorops.operators.conversion import convert_raw_output
from colorops.operators.protocol import AuxiliaryValue, AuxiliaryValues, Description, Operator
from colorops.operators.proxy import Proxy
from colorops.pixels import to_dtype, to_rgb
from colorops.version import __version__

type SharedAnalyses = Mapping[tuple[int, str], Mapping[Path, Any]]
"""The analysed images of each `ImageSet`, by step index and role."""


@dataclass(frozen=True)
class Pipeline:
    """The operators of a batch. It is pickled with every task."""

    operators: Sequence[Operator[Any]]
    signature: str
    group_index: int | None
    """The index of the step that fits images jointly."""
    conditions: Sequence[str | None]
    """The `when` of each step."""
    get_shared_analyses: Callable[[], SharedAnalyses] | None = None

    @classmethod
    def from_plan(cls, program: Program, plan: Plan) -> Pipeline:
        steps = program.steps
        signature = hash_value([__version__, [step.get_signature() for step in steps]])
        grouped = [index for index, step in enumerate(steps) if step.operator.is_grouped]
        grouped += [i for i, each in enumerate(plan.resolutions) if any(r.requests_grouping for r in each.values())]
        return cls(
            [step.operator for step in steps], signature, next(iter(grouped), None), [step.when for step in steps]
        )

    def get_operator(self, index: int, *jobs: Job) -> Operator[Any]:
        """Return the operator of a step, with the parameters that the corrections of `jobs` override."""
        operator = self.operators[index]
        values = {name: value for job in jobs for name, value in job.parameters.get(index, {}).items()}
        if values := {name: value for name, value in values.items() if hasattr(operator.parameters, name)}:
            operator = copy(operator)
            operator.parameters = replace(operator.parameters, **values)
        return operator

    def run_steps(
        self, image: Image, job: Job, page: int, steps: range, encoding: Encoding | None, group_model: Any = None
    ) -> tuple[Image, list[Description]]:
        """Fit and apply `steps`. Returns `image` itself if no step changed it.

        Only the last step renders in the dtype of `encoding`; all others render in 16 bits.
        """
        descriptions, kind = [], None
        for index in steps:
            kind = kind or (self.conditions[index] and classify_image(image))
            if not self.is_step_active(index, job, kind):
                descriptions.append(Description({"skipped": True}))
                continue
            operator = self.get_operator(index, job)
            prepared = prepare_image(operator, image)
            model = group_model if index == self.group_index else None if index else job.part
            if model is None:
                proxy = Proxy.from_image(prepared, operator.proxy_size, job.label)
                model = operator.fit(proxy, self.load_auxiliary_values(index, job, page))
            dtype = encoding.get_working_dtype(prepared) if encoding and index == steps[-1] else np.dtype(np.uint16)
            result = self.apply_step(index, prepared, model, job, dtype)
            if result is not prepared or prepared.space is not image.space:
                image = result
            descriptions.append(self._describe_step(index, job, model))
        return image, descriptions

    def is_step_active(self, index: int, job: Job, kind: str | None) -> bool:
        """`kind` is the result of `classify_image`."""
        return self.conditions[index] in (None, kind) or index in job.forced_steps

    def apply_step(self, index: int, prepared: Image, model: Any, job: Job, dtype: np.dtype) -> Image:
        """Apply a step to the result of `prepare_image`, which is returned itself if the step changes nothing."""
        operator = self.get_operator(index, job)
        result = operator.apply(prepared, model, dtype)
        if result is prepared:
            return prepared
        result = _validate_result(operator, result, dtype)
        strength = job.parameters.get(index, {}).get("strength", 1)
        return (
            result if strength == 1 or hasattr(operator.parameters, "strength") else _blend(prepared, result, strength)
        )

    def create_group_proxy(self, job: Job, on_decode: Callable[[Image], None] | None = None) -> Proxy:
        """Return a lazy view of the job's image as it arrives at the grouped step."""
        assert self.group_index is not None
        earlier_steps, operator, page = range(self.group_index), self.operators[self.group_index], job.pages.start

        def read(max_size: int | None) -> Image:
            # Earlier steps see the full image here as they do when rendering, and so fit the same models.
            image = decode_image(job.input, None if earlier_steps else max_size, page)
            if on_decode:
                on_decode(image)
            if earlier_steps:
                image = self.run_steps(image, job, page, earlier_steps, None)[0]
                image = Proxy.from_image(image, operator.proxy_size).read(max_size)
            return prepare_image(operator, image)

        return Proxy(job.label, operator.proxy_size, read, lambda: read_image_size(job.input, page))

    def load_auxiliary_values(self, index: int, job: Job, page: int) -> AuxiliaryValues:
        """Load the auxiliary inputs of the step `index`."""
        operator, files = self.operators[index], job.auxiliary_files[index]
        values: dict[str, list[AuxiliaryValue]] = {}
        for declaration in operator.auxiliary_inputs:
            role = declaration.role
            if role not in files or (page and declaration.first_page_only):
                values[role] = []
                continue
            shared = self.get_shared_analyses().get((index, role)) if self.get_shared_analyses else None
            if shared is None:
                loaded = {path: self.load_auxiliary_file(index, declaration, path) for path in files[role]}
            else:
                loaded = {path: shared[path] for path in files[role] if path in shared}
            labelled = [AuxiliaryValue(value, str(path), path.name) for path, value in loaded.items()]
            values[role] = declaration.select(operator, labelled, job.input)
        return values

    def load_auxiliary_file(self, index: int, declaration: AuxiliaryInput, path: Path) -> Any:
        """Load one file through this worker's cache. An error's message begins with `path`."""
        try:
            key = (self.signature, index, declaration.role, path.absolute(), *get_file_stamp(path))
            return _load_cached(_LoadRequest(key, lambda: declaration.load(self.operators[index], path)))
        except Exception as error:
            raise ColoropsError(f"{path}: {format_error(error).removeprefix(f'{path}: ')}") from error

    def _describe_step(self, index: int, job: Job, model: Any) -> Description:
        operator, files = self.operators[index], job.auxiliary_files[index]
        labels = {d.role: d.describe(files[d.role]) for d in operator.auxiliary_inputs if d.role in files}
        description = operator.describe(model)
        details = {role: label for role, label in labels.items() if label} | description.details
        return replace(description, details=details)


@dataclass(frozen=True)
class _LoadRequest:
    key: tuple[object, ...]
    load: Callable[[], Any] = field(compare=False)


@lru_cache(12)
def _load_cached(request: _LoadRequest) -> Any:
    return request.load()


def classify_image(image: Image) -> str:
    """Return "color", or "monochrome" for a gray, toned or stained print."""
    from colorops.colorize.photograph import Photograph
    from colorops.colorize.toning import has_color

    return "color" if has_color(Photograph.locate(image.pixels, image.space, image.alpha).lab) else "monochrome"


def _blend(source: Image, result: Image, strength: float) -> Image:
    if source.pixels.shape[:2] != result.pixels.shape[:2]:
        raise ColoropsError("its correction has a strength, which needs a result of the input's size. Reset it")
    pixels = to_rgb(result.pixels)
    baseline = convert_image(source.pixels, source.space, result.space, pixels.dtype)
    return replace(result, pixels=cv2.addWeighted(pixels, strength, baseline, 1 - strength, 0))


def prepare_image(operator: Operator[Any], image: Image) -> Image:
    """Return `image` as `operator` declares that it takes it."""
    if operator.raw_policy == "srgb":
        image = convert_raw_output(image)
    return image if operator.accepts_gray or image.pixels.ndim == 3 else replace(image, pixels=to_rgb(image.pixels))


def _validate_result(operator: Operator[Any], result: Any, dtype: np.dtype) -> Image:
    if not isinstance(result, Image):
        raise ColoropsError(f"{type(operator).__name__}.apply must return an Image, got {type(result).__name__}")
    pixels = result.pixels
    if pixels.shape[2:] not in ((), (3,)) or pixels.ndim < 2:
        raise ColoropsError(f"{type(operator).__name__}.apply must return (H, W, 3) pixels, got {pixels.shape}")
    return replace(result, pixels=to_dtype(pixels, dtype)) if pixels.dtype.kind == "f" else result
