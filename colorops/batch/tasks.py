"""The tasks that the runner sends to its workers."""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from colorops.batch.digests import DigestCache, get_file_stamp
from colorops.batch.identity import PhotoIdentity
from colorops.batch.job import Job
from colorops.batch.pipeline import Pipeline, prepare_image
from colorops.batch.report import Item
from colorops.batch.resume import Entry, OutputBusyError, ResumeStore, Source
from colorops.batch.workers import Failure
from colorops.errors import ColoropsError, add_error_context, format_error
from colorops.files.image import Image
from colorops.files.read import decode_image, read_image_size
from colorops.files.write import Encoding, encode_image, encode_pages
from colorops.operators.auxiliary import AuxiliaryInput
from colorops.operators.outputs import GroupOutput, OutputRequest
from colorops.operators.protocol import Description, Details, GroupModel, SplitOperator
from colorops.operators.proxy import Proxy


@dataclass(frozen=True)
class Analysis:
    """The result of `analyse_job`."""

    value: Any
    source: Source
    digests: dict[str, list]


@dataclass(frozen=True)
class ResultTask:
    """Writes the result of one job."""

    entry: Entry
    job: Job
    group_model: Any = None

    def run(self, pipeline: Pipeline, store: ResumeStore, digests: DigestCache) -> Item:
        start_time, job = time.perf_counter(), self.job
        digests.get_digest(job.input)  # before decoding, so that a file that changes meanwhile is redone later
        pending = [_decode_first_page(job)]
        source = Source(job.input, job.pages.start, PhotoIdentity.from_image(pending[0]))
        notes: list[str] = []
        step_notes: list[str] = []
        page_details: list[Details] = []
        can_copy = not job.is_split

        def render_pages() -> Iterator[Image]:
            nonlocal can_copy
            for page in job.pages:
                image = pending.pop() if pending else decode_image(job.input, None, page)
                steps = range(len(pipeline.operators))
                result, descriptions = pipeline.run_steps(image, job, page, steps, job.encoding, self.group_model)
                can_copy &= result is image and _keeps_encoding(image, job.encoding)
                del image
                prefix = f"page {page + 1}: " if len(job.pages) > 1 else ""
                notes.extend(prefix + note for note in result.notes)
                step_notes.extend(prefix + note for each in descriptions for note in each.notes)
                page_details.append(merge_details(descriptions))
                yield _pin_orientation(pipeline, job, result)

        def write(file: BinaryIO) -> Item:
            if len(job.pages) > 1:
                notes.extend(encode_pages(file, render_pages(), len(job.pages), job.encoding))
            else:
                (image,) = render_pages()
                notes.extend([] if can_copy else encode_image(file, image, job.encoding))
            if can_copy:
                notes.clear()
                file.seek(0)
                file.truncate()
                with job.input.open("rb") as input_file:
                    shutil.copyfileobj(input_file, file)
            details = page_details[0] | {"seconds": round(time.perf_counter() - start_time, 3)}
            details |= {"page": job.pages.start + 1} if job.is_split else {}
            details |= {"page_count": len(job.pages)} if len(job.pages) > 1 else {}
            return Item(job.input, job.output, "done", notes=notes + step_notes, details=details)

        return store.write_output(replace(self.entry, sources=(source,)), digests, write)


@dataclass(frozen=True)
class GroupOutputTask:
    """Writes one group output."""

    entry: Entry
    declaration: GroupOutput
    jobs: Sequence[Job]
    anchor_job: Job
    """With the parameters of the output's own correction."""
    shared: Any
    results: dict[Path, Path]
    proxies: list[Proxy] = field(default_factory=list)
    """Filled on first use. The outputs of one group share the list, and so what `render_output` memoizes."""

    def run(self, pipeline: Pipeline, store: ResumeStore, digests: DigestCache) -> Item:
        index, anchor_job = pipeline.group_index, self.anchor_job
        assert index is not None
        later_steps = range(index + 1, len(pipeline.operators))
        notes: list[str] = []

        def render(encoding: Encoding) -> Any:
            deep_image = Image(np.empty((1, 1, 3), np.uint16), depth=16)
            dtype = np.dtype(np.uint16) if later_steps else encoding.get_working_dtype(deep_image)
            self.proxies[:] = self.proxies or [_create_named_proxy(pipeline, job) for job in self.jobs]
            operator = pipeline.get_operator(index, *self.jobs, anchor_job)
            value = operator.render_output(self.declaration.kind, self.shared, self.proxies, dtype)
            if isinstance(value, Image):
                value, descriptions = pipeline.run_steps(value, anchor_job, 0, later_steps, encoding)
                notes.extend(note for each in descriptions for note in each.notes)
            return value

        def write(file: BinaryIO) -> Item:
            output, auxiliary_files = self.entry.output, anchor_job.auxiliary_files[index]
            request = OutputRequest(output, anchor_job.encoding, render, self.results, auxiliary_files)
            notes.extend(self.declaration.write(file, request))
            return Item(self.entry.input, output, "done", notes=notes, details={"kind": self.declaration.kind})

        return store.write_output(self.entry, digests, write)


type Task = ResultTask | GroupOutputTask


def bundle_tasks(all_tasks: Sequence[Task]) -> list[list[Task]]:
    """Put the outputs of each group into one list, for one worker. Every other task is alone in its list."""
    bundles: dict[int, list[Task]] = {}
    for task in all_tasks:
        bundles.setdefault(id(task.jobs if isinstance(task, GroupOutputTask) else task), []).append(task)
    return list(bundles.values())


def write_outputs(
    bundle: Sequence[Task], pipeline: Pipeline, store: ResumeStore, blocking: bool
) -> list[tuple[Item | None, dict[str, list]] | Failure]:
    """Run the tasks of one of `bundle_tasks` in order. An error fails only its own task."""
    outcomes: list[tuple[Item | None, dict[str, list]] | Failure] = []
    proxies: list[Proxy] = []
    for task in bundle:
        task = replace(task, proxies=proxies) if isinstance(task, GroupOutputTask) else task
        try:
            outcomes.append(_write_output(task, pipeline, store, blocking))
        except Exception as error:
            outcomes.append(Failure(format_error(error)))
    return outcomes


def _write_output(
    task: Task, pipeline: Pipeline, store: ResumeStore, blocking: bool
) -> tuple[Item | None, dict[str, list]]:
    """Run `task` under its output's lock. Return the outcome, or None if the lock is taken, and the new digests."""
    digests = DigestCache()
    try:
        with store.lock_output(task.entry.output, blocking=blocking):
            # A concurrent run may have written the output since this run planned it.
            item = store.check_output(task.entry, digests) or task.run(pipeline, store, digests)
    except OutputBusyError:
        item = None
    return item, digests.added


def load_common_file(pipeline: Pipeline, index: int, declaration: AuxiliaryInput, path: Path) -> Any:
    """Load a file that all jobs use. Only the values of shared roles are returned."""
    value = pipeline.load_auxiliary_file(index, declaration, path)
    return value if declaration.is_shared else None


def find_parts(operator: SplitOperator, job: Job) -> list[Details]:
    def read(max_size: int | None) -> Image:
        return prepare_image(operator, decode_image(job.input, max_size, job.pages.start))

    proxy = Proxy(job.label, operator.proxy_size, read, lambda: read_image_size(job.input, job.pages.start))
    return list(json.loads(json.dumps(list(operator.find_parts(proxy)), default=_convert_to_json)))


def analyse_job(pipeline: Pipeline, job: Job, image_count: int) -> Analysis:
    assert pipeline.group_index is not None
    digests, identities = DigestCache(), []
    digests.get_digest(job.input)
    proxy = pipeline.create_group_proxy(job, lambda image: identities.append(PhotoIdentity.from_image(image)))
    auxiliary_values = pipeline.load_auxiliary_values(pipeline.group_index, job, job.pages.start)
    value = pipeline.get_operator(pipeline.group_index, job).analyse(proxy, auxiliary_values, image_count)
    return Analysis(value, Source(job.input, job.pages.start, next(iter(identities), None)), digests.added)


def fit_group(pipeline: Pipeline, jobs: Sequence[Job], analyses: Sequence[Any]) -> GroupModel[Any]:
    assert pipeline.group_index is not None
    proxies = [_create_named_proxy(pipeline, job) for job in jobs]
    return pipeline.get_operator(pipeline.group_index, *jobs).fit_group(proxies, analyses)


def _decode_first_page(job: Job) -> Image:
    if job.part is None:
        return decode_image(job.input, None, job.pages.start)
    image = _decode_cached(job.input.absolute(), job.pages.start, *get_file_stamp(job.input))
    return replace(image, metadata=copy(image.metadata))


@lru_cache(1)
def _decode_cached(path: Path, page: int, *stamp: int) -> Image:
    """The parts of an input are dispatched in a row, so each worker decodes it once."""
    return decode_image(path, None, page)


def _create_named_proxy(pipeline: Pipeline, job: Job) -> Proxy:
    """Return a proxy whose errors name its file, for tasks that read several files."""
    proxy = pipeline.create_group_proxy(job)

    def read(max_size: int | None) -> Image:
        with add_error_context(job.label):
            return proxy.read(max_size)

    return replace(proxy, read=read)


def _keeps_encoding(image: Image, encoding: Encoding) -> bool:
    is_delivered = encoding.profile or encoding.max_size or encoding.strip
    return encoding.format is image.format and encoding.depth in (None, image.depth) and not is_delivered


def _pin_orientation(pipeline: Pipeline, job: Job, image: Image) -> Image:
    """The writer rotates pixels upright when the format changes, but a project refers to them as they are stored."""
    for operator, files in zip(pipeline.operators, job.auxiliary_files, strict=True):
        if any(each.pins_geometry and files.get(each.role) for each in operator.auxiliary_inputs):
            return replace(image, format=job.encoding.format)
    return image


def merge_details(descriptions: Sequence[Description]) -> Details:
    """Merge the steps' details; later steps win. A recipe's "steps" field keeps them apart as well."""
    merged: Details = {}
    evidence: Details = {}
    for description in descriptions:
        merged |= {name: value for name, value in description.details.items() if name != "skipped"}
        evidence |= description.details.get("evidence", {})
    if evidence:
        merged["evidence"] = evidence
    if len(descriptions) > 1:
        merged["steps"] = [{k: v for k, v in each.details.items() if k != "evidence"} for each in descriptions]
    return dict(json.loads(json.dumps(merged, default=_convert_to_json)))


def _convert_to_json(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ColoropsError(f"an operator's details must be JSON values, got {type(value).__name__}")
