"""The grouped step of a batch: analyse each image, partition the analyses, fit each group and name its outputs."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from colorops.batch import tasks
from colorops.batch.corrections import CorrectionStore
from colorops.batch.digests import DigestCache, hash_value
from colorops.batch.job import Job
from colorops.batch.naming import choose_tagged_name
from colorops.batch.outcomes import Outcomes
from colorops.batch.pipeline import Pipeline
from colorops.batch.plan import Plan
from colorops.batch.records import RecordDirectory
from colorops.batch.report import Item
from colorops.batch.resume import Entry, Source
from colorops.batch.workers import Failure, Workers
from colorops.errors import ColoropsError, format_error
from colorops.files.find import normalize_name
from colorops.operators.outputs import GroupOutput
from colorops.operators.protocol import GroupModel


@dataclass
class GroupFitter:
    plan: Plan
    pipeline: Pipeline
    entries: dict[Path, Entry]
    """By output. The signatures do not include the groups."""
    digests: DigestCache
    outcomes: Outcomes
    has_other_groups: bool = False
    """Whether the batch has groups besides those of the jobs that are fitted."""
    sources: dict[Path, Source] = field(default_factory=dict)
    unwritten_results: dict[Path, Item] = field(default_factory=dict)
    """By the job's output, if the operator writes only group outputs."""

    def create_tasks(self, jobs: list[Job], workers: Workers) -> list[tasks.Task]:
        """Return the tasks of all outputs; group outputs first, since they take longest."""
        assert self.pipeline.group_index is not None
        operator = self.pipeline.operators[self.pipeline.group_index]
        image_count = len(self.plan.jobs)
        outcomes = workers.map("Analysing", tasks.analyse_job, [(self.pipeline, job, image_count) for job in jobs])
        members, analyses = [], []
        for job, outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, Failure):
                self.outcomes.add_failure(job, outcome.reason)
            else:
                members.append(job)
                analyses.append(outcome.value)
                self.sources[job.output] = outcome.source
                self.digests.update(outcome.digests)
        del outcomes
        groups = operator.group(analyses, partial(workers.map, "Matching")) if members else []
        calls = [(self.pipeline, [members[i] for i in group], [analyses[i] for i in group]) for group in groups]
        fitted_groups = []
        for (_, group_jobs, _), model in zip(calls, workers.map("Fitting", tasks.fit_group, calls), strict=True):
            if isinstance(model, Failure):
                for job in group_jobs:
                    self.outcomes.add_failure(job, model.reason)
            else:
                fitted_groups.append((group_jobs, model))
        all_tasks: list[tasks.Task] = []
        has_several = len(fitted_groups) > 1 or self.has_other_groups
        taken_names = {normalize_name(str(job.output)) for job in self.plan.jobs} if has_several else None
        for group_jobs, group_model in fitted_groups:
            all_tasks += self._create_group_tasks(group_jobs, group_model, taken_names)
        return sorted(all_tasks, key=lambda task: task.entry.kind is None)

    def _create_group_tasks(
        self, jobs: list[Job], group_model: GroupModel[Any], taken_names: set[str] | None
    ) -> list[tasks.Task]:
        """With several groups, `taken_names` is a set, and each group output is named after its anchor."""
        assert self.pipeline.group_index is not None
        operator = self.pipeline.operators[self.pipeline.group_index]
        contents = [[self.entries[job.output].signature, self.digests.get_digest(job.input)] for job in jobs]
        group_signature, anchor = hash_value(sorted(contents)), jobs[group_model.anchor]
        group_name = next((job.group_name for job in jobs if job.group_name), anchor.output.stem)
        links = {"group": self._save_group(jobs, has_others=taken_names is not None), "group_name": group_name}
        group_tasks: list[tasks.Task] = []
        results: dict[Path, Path] = {}
        sources: tuple[Source, ...] = ()
        for job, model in zip(jobs, group_model.models, strict=True):
            if isinstance(model, ColoropsError):
                self.outcomes.add_failure(job, str(model))
                continue
            entry, source = self.entries[job.output], self.sources[job.output]
            signature = hash_value([group_signature, entry.signature])
            entry = replace(entry, signature=signature, sources=(source,), links=entry.links | links)
            sources += (source,)
            if operator.writes_results:
                group_tasks.append(tasks.ResultTask(entry, job, model))
                results.setdefault(job.input, job.output)
            else:
                description = operator.describe(model)
                details = tasks.merge_details([description])
                item = Item(job.input, None, "done", notes=list(description.notes), details=details)
                self.unwritten_results[job.output] = item
        links |= {
            "invocation": self.entries[anchor.output].links["invocation"],
            "members": hash_value(sorted(self.entries[job.output].links.get("correction", "") for job in jobs)),
        }
        for output, path in self.plan.group_outputs:
            if taken_names is not None:
                path = choose_tagged_name(path, group_name, taken_names)
                taken_names.add(normalize_name(str(path)))
            signature = hash_value([group_signature, output.kind])
            entry = Entry(anchor.input, path, self.outcomes.program.owner, signature, sources, output.kind, links)
            try:
                group_tasks.append(self._create_output_task(entry, output, jobs, group_model, results))
            except (ColoropsError, OSError) as error:
                self.outcomes.add_product(Item.failure(anchor.input, format_error(error)))
        return group_tasks

    def _save_group(self, jobs: list[Job], *, has_others: bool) -> str:
        """Store the group for `colorops review`, and return its key."""
        records = RecordDirectory(self.plan.output_directory)
        members = [[records.to_relative(job.output), job.input.name] for job in jobs]
        key = hash_value(members)
        if (records.load(f"groups/{key}") or {}).get("has_others") != has_others:
            with suppress(OSError):  # a full disk fails each file with its own message
                records.save(f"groups/{key}", {"members": members, "has_others": has_others})
        return key

    def _create_output_task(
        self, entry: Entry, output: GroupOutput, jobs: list[Job], model: GroupModel[Any], results: dict[Path, Path]
    ) -> tasks.GroupOutputTask:
        if self.plan.is_protected(entry.output):
            raise ColoropsError(f"{entry.output} is an input. Choose another name")
        store = CorrectionStore(self.plan.output_directory)
        correction = store.find(entry.output, None)[1]
        job = store.correct_job(replace(jobs[model.anchor], parameters={}), self.outcomes.program.steps, correction)
        if digest := store.compute_digest(correction):
            signature = hash_value([entry.signature, digest])
            entry = replace(entry, signature=signature, links=entry.links | {"correction": digest})
        return tasks.GroupOutputTask(entry, output, jobs, job, model.shared, results)
