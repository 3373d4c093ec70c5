"""A stored call, planned again, so that single results can be previewed and rendered as the batch would."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from colorops.batch.companions import CompanionFinder
from colorops.batch.corrections import CorrectionStore, get_step_keys
from colorops.batch.digests import DigestCache
from colorops.batch.invocation import Invocation
from colorops.batch.job import Job
from colorops.batch.parts import PartFinder
from colorops.batch.pipeline import Pipeline, SharedAnalyses
from colorops.batch.plan import create_plan
from colorops.errors import ColoropsError
from colorops.review.catalog import Result, StoredCall


class Batch:
    def __init__(self, call: StoredCall) -> None:
        """Raises `UsageError` if the call is no longer valid, as when a reference is gone."""
        self.key, self.invocation = call.key, Invocation.decode(call.record, call.records)
        program, paths, options = self.invocation.program, self.invocation.paths, self.invocation.options
        self.digests, parts = DigestCache(call.records.path / "digests.json"), None
        if program.is_splitting:
            scans = create_plan(replace(program, steps=program.steps[:1]), paths, options).jobs
            parts = PartFinder(program.steps[0], call.records, self.digests).load_cached(scans)
        self.plan, self.steps = create_plan(program, paths, options, parts), program.steps
        self.plan.jobs = CompanionFinder(self.steps[0], call.records, self.digests).assign(self.plan.jobs, None)
        self.step_keys = get_step_keys(self.steps)
        self.corrections = CorrectionStore(self.plan.output_directory)
        pipeline = Pipeline.from_plan(program, self.plan)
        self.pipeline = replace(pipeline, get_shared_analyses=cache(lambda: self._analyse_shared_files(pipeline)))
        self._jobs = {os.path.realpath(job.output): job for job in self.plan.jobs}

    def has_result(self, result: Result) -> bool:
        members = result.list_members()
        return bool(members) and all(str(output) in self._jobs for output, _ in members)

    def list_jobs(self, result: Result) -> list[Job]:
        """Return the jobs of the group of `result`, or its own, without their corrections."""
        return [self._jobs[str(output)] for output, _ in result.list_members()]

    def get_job(self, result: Result) -> Job:
        """Return the job of `result` without its correction. A group output gets that of its anchor."""
        if not result.is_product:
            return self._jobs[str(result.output)]
        jobs = self.list_jobs(result)
        return next((job for job in jobs if os.path.realpath(job.input) == str(result.item.input)), jobs[0])

    def correct_job(self, job: Job) -> Job:
        return self.corrections.correct_job(job, self.steps, self.corrections.find(job.output, job.input)[1])

    def _analyse_shared_files(self, pipeline: Pipeline) -> SharedAnalyses:
        analyses: dict[tuple[int, str], dict[Path, Any]] = {}
        for index, step in enumerate(self.steps):
            for declaration in (each for each in step.operator.auxiliary_inputs if each.is_shared):
                for path in self.plan.resolutions[index][declaration.role].common:
                    values = analyses.setdefault((index, declaration.role), {})
                    with suppress(ColoropsError):  # the batch has left it out too
                        values[path] = pipeline.load_auxiliary_file(index, declaration, path)
        return analyses
