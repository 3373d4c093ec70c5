"""The batch: decide what is due, analyse and fit the groups, and write each output."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice, repeat
from pathlib import Path
from typing import Any, BinaryIO

from colorops.atomic import write_atomically
from colorops.batch import tasks
from colorops.batch.companions import CompanionFinder
from colorops.batch.corrections import CorrectionStore
from colorops.batch.digests import DigestCache, hash_value
from colorops.batch.groups import GroupFitter
from colorops.batch.invocation import InvocationWriter
from colorops.batch.job import Job, Program
from colorops.batch.manifest import Manifest
from colorops.batch.options import Options
from colorops.batch.outcomes import Outcomes
from colorops.batch.parts import PartFinder
from colorops.batch.pipeline import Pipeline
from colorops.batch.plan import create_plan
from colorops.batch.records import RecordDirectory
from colorops.batch.report import Item, Report
from colorops.batch.resume import Entry, ResumeStore, Source
from colorops.batch.workers import Failure, Workers
from colorops.errors import ColoropsError, UsageError, add_error_context, format_error
from colorops.files.delivery import hash_profile
from colorops.operators.protocol import Operator

type ReviewWriter = Callable[[BinaryIO, Report, Sequence[Operator[Any]], Workers], None]


@dataclass(frozen=True)
class Selection:
    """Limits a run to some jobs of an earlier invocation."""

    invocation_key: str
    outputs: frozenset[Path]
    """Those of the jobs. They make up whole groups."""
    replaceable_outputs: frozenset[str] = frozenset()
    """The real paths of outputs that the user has agreed to replace, although they were edited."""
    has_other_groups: bool = False


def run_batch(
    program: Program,
    paths: Sequence[Path],
    options: Options,
    write_review: ReviewWriter | None = None,
    selection: Selection | None = None,
) -> Report:
    """Run `program` on files and directories.

    A file that fails is an item of the report. `UsageError` means that the call is invalid and nothing was written.
    On Ctrl-C the report file is still written, and `KeyboardInterrupt` propagates.
    """
    batch = _Batch(program, paths, options, selection)
    try:
        batch.run(write_review)
    except KeyboardInterrupt:
        batch.finish(interrupted=True)
        raise
    return batch.finish()


class _Batch:
    def __init__(self, program: Program, paths: Sequence[Path], options: Options, selection: Selection | None) -> None:
        self.program, self.options, self.selection = program, options, selection
        first_steps = program.steps[:1] if program.is_splitting else program.steps
        self.plan = create_plan(replace(program, steps=first_steps), paths, options)
        self.records = RecordDirectory(self.plan.output_directory)
        self.digests = DigestCache(self.records.path / "digests.json")
        self.part_finder = PartFinder(program.steps[0], self.records, self.digests)
        if program.is_splitting:
            parts = self.part_finder.find(self.plan.jobs, self.create_workers, use_cache=not options.overwrite)
            self.plan = create_plan(program, paths, options, parts)
        self.companion_finder = CompanionFinder(program.steps[0], self.records, self.digests)
        self.plan.jobs = self.companion_finder.assign(self.plan.jobs, None if options.dry_run else self.create_workers)
        self.pipeline = Pipeline.from_plan(program, self.plan)
        replaceable_outputs = selection.replaceable_outputs if selection else frozenset()
        self.store = ResumeStore(self.plan.output_directory, options.overwrite, replaceable_outputs)
        self.invocation = InvocationWriter(program, paths, options, self.plan)
        self.outcomes = Outcomes(program, self.plan, options.progress)
        self.entries: dict[Path, Entry] = {}
        """By output. The signatures do not include the groups."""
        self.unfinished_outputs: set[Path] = set()

    def run(self, write_review: ReviewWriter | None) -> None:
        for item in () if self.selection else self.plan.failures:
            self.outcomes.add_result(item)
        jobs = self.select_due_jobs(self.create_entries())
        if self.options.dry_run:
            self.report_dry_run(jobs)
        elif jobs or self.options.review:
            with self.create_workers(jobs or self.plan.jobs) as workers:
                if jobs:
                    self.prepare_steps(jobs, workers)
                    self.part_finder.save()
                    self.companion_finder.save()
                    if not self.selection:
                        with suppress(OSError):  # a full disk fails each file with its own message
                            self.invocation.save_start()
                    self.process_jobs(jobs, workers)
                if self.options.review and write_review:
                    path = Path(self.options.review)
                    with add_error_context(path), write_atomically(path) as file:
                        write_review(file, self.outcomes.create_report(), self.pipeline.operators, workers)

    def create_entries(self) -> list[Job]:
        """Return the jobs with their corrections, and compute the signature of each."""

        @cache
        def hash_files(paths: tuple[Path, ...]) -> str:
            return hash_value([[path.name, self.digests.get_digest(path)] for path in paths])

        corrections = CorrectionStore(self.plan.output_directory)
        has_corrections, hash_icc, jobs = corrections.path.is_dir(), cache(hash_profile), []
        for job in self.plan.jobs:
            if self.selection and job.output not in self.selection.outputs:
                continue
            links = {"invocation": self.selection.invocation_key if self.selection else self.invocation.key}
            try:
                if has_corrections:
                    correction = corrections.find(job.output, job.input)[1]
                    job = corrections.correct_job(job, self.program.steps, correction)
                    links |= {"correction": digest} if (digest := corrections.compute_digest(correction)) else {}
                files = [{role: hash_files(paths) for role, paths in each.items()} for each in job.auxiliary_files]
            except (ColoropsError, OSError) as error:
                self.outcomes.add_failure(job, format_error(error))
                continue
            encoding = vars(job.encoding) | {"format": job.encoding.format.name}
            encoding["profile"] = hash_icc(job.encoding.profile)
            extras = filter(None, (job.part, links.get("correction")))
            signature = hash_value([self.pipeline.signature, encoding, files, job.pages, *extras])
            sources = (Source(job.input, job.pages.start),)
            self.entries[job.output] = Entry(job.input, job.output, self.program.owner, signature, sources, None, links)
            jobs.append(job)
        return jobs

    def select_due_jobs(self, jobs: list[Job]) -> list[Job]:
        """Return the jobs that are due, and record the outcome of the others."""
        if self.pipeline.group_index is None:
            return [job for job in jobs if self.check_due(self.entries[job.output])]
        # Groups follow from the pixels, so only an earlier run on the same files can tell what is up to date.
        stored = [] if self.options.overwrite or self.selection else self.create_manifest().load()
        outcomes = [(entry, item or self.store.check_output(entry, self.digests)) for entry, item in stored]
        finished = [(entry, item) for entry, item in outcomes if item and not item.error]
        if not stored or len(finished) < len(stored):
            return jobs
        for entry, item in finished:
            self.outcomes.add_outcome(item, entry)
        return []

    def create_manifest(self) -> Manifest:
        group_paths = [path for _, path in self.plan.group_outputs]
        return Manifest(self.records, list(self.entries.values()), group_paths, self.digests)

    def check_due(self, entry: Entry) -> bool:
        """Return whether `entry` is due. If not, record its outcome."""
        item = self.store.check_output(entry, self.digests)
        if item:
            self.outcomes.add_outcome(item, entry)
        return item is None

    def report_dry_run(self, jobs: list[Job]) -> None:
        writes_results = all(operator.writes_results for operator in self.pipeline.operators)
        for job in jobs:
            if not writes_results:
                self.outcomes.add_result(Item(job.input, None, "planned"), job)
            elif self.pipeline.group_index is None or self.check_due(self.entries[job.output]):
                details: dict[str, Any] = {}
                for role, paths in (pair for each in job.auxiliary_files for pair in each.items() if pair[1]):
                    details[role] = details.get(role, []) + list(map(str, paths))
                self.outcomes.add_result(Item(job.input, job.output, "planned", details=details), job)
        for _, path in self.plan.group_outputs if jobs else ():
            self.outcomes.add_product(Item(jobs[0].input, path, "planned"))

    def create_workers(self, jobs: list[Job]) -> Workers:
        count = min(self.options.jobs or len(jobs), len(jobs)) or 1
        if count > 1 and not self.options.jobs:
            from colorops.batch.capacity import choose_worker_count

            bytes_per_pixel = max(step.operator.bytes_per_pixel for step in self.program.steps)
            count = choose_worker_count([job.input for job in jobs], bytes_per_pixel)
        return Workers(count, self.options.progress, self.options.scheduler, self.plan.output_directory)

    def prepare_steps(self, jobs: list[Job], workers: Workers) -> None:
        """Load the files that all jobs use, so that a bad one stops the call before anything is written."""
        for step in self.program.steps:
            with step.add_error_context():
                step.operator.prepare()
        shared_analyses = {}
        for index, step in enumerate(self.program.steps):
            for declaration in step.operator.auxiliary_inputs:
                role, paths = declaration.role, self.plan.resolutions[index][declaration.role].common
                if not paths or not any(role in job.auxiliary_files[index] for job in jobs):
                    continue
                # Workers that would be idle repeat a file, and so fill their caches and load their models meanwhile.
                repeated = islice(cycle(paths), max(len(paths), workers.count))
                calls = [(self.pipeline, index, declaration, path) for path in repeated]
                outcomes = workers.map(f"Reading the {role}", tasks.load_common_file, calls)
                values = dict(zip(paths, outcomes, strict=False))
                failures = {path: values.pop(path).reason for path in paths if isinstance(values[path], Failure)}
                with step.add_error_context(declaration.flag):
                    for path, reason in failures.items():
                        if path in step.paths[declaration.flag]:
                            raise UsageError(reason)
                        if not values:
                            raise UsageError(f"none of the {role} can be used. {reason}")
                        self.outcomes.notes.append(f"Left out of the {role}: {reason}.")
                if declaration.is_shared:
                    shared_analyses[index, role] = values
        if shared_analyses:
            self.pipeline = replace(self.pipeline, get_shared_analyses=workers.share_value(shared_analyses).get)

    def process_jobs(self, jobs: list[Job], workers: Workers) -> None:
        if self.pipeline.group_index is None:
            self.write_outputs([tasks.ResultTask(self.entries[job.output], job) for job in jobs], workers)
            return
        has_other_groups = bool(self.selection and self.selection.has_other_groups)
        fitter = GroupFitter(self.plan, self.pipeline, self.entries, self.digests, self.outcomes, has_other_groups)
        all_tasks = fitter.create_tasks(jobs, workers)
        self.write_outputs([task for task in all_tasks if self.check_due(task.entry)], workers)
        for output, item in fitter.unwritten_results.items():
            self.outcomes.add_result(item, self.entries[output])
        finished_count = sum(not item.error for _, item in self.outcomes.items)
        if finished_count == len(jobs) and not self.selection and not any(p.error for p in self.outcomes.products):
            self.create_manifest().save([task.entry for task in all_tasks], fitter.unwritten_results)

    def write_outputs(self, pending: Sequence[tasks.Task], workers: Workers) -> None:
        """Outputs that a concurrent run is writing are deferred to a second pass, so that both runs stay busy."""
        self.unfinished_outputs = {task.entry.output for task in pending}
        for blocking in (False, True):
            deferred = []
            for task, outcome in self.run_tasks(pending, workers, blocking):
                entry = task.entry
                if isinstance(outcome, Failure):
                    self.outcomes.add_outcome(
                        Item.failure(entry.output if entry.kind else entry.input, outcome.reason), entry
                    )
                    continue
                item, digests = outcome
                self.digests.update(digests)
                if item:
                    self.unfinished_outputs.discard(entry.output)
                    self.outcomes.add_outcome(item, entry)
                else:
                    deferred.append(task)
            pending = deferred

    def run_tasks(
        self, pending: Sequence[tasks.Task], workers: Workers, blocking: bool
    ) -> Iterator[tuple[tasks.Task, Any]]:
        """Yield each task with its outcome, as the workers finish."""
        bundles = tasks.bundle_tasks(pending)
        calls = [(bundle, self.pipeline, self.store, blocking) for bundle in bundles]
        for index, outcomes in workers.map_unordered("Rendering", tasks.write_outputs, calls):
            yield from zip(
                bundles[index], repeat(outcomes) if isinstance(outcomes, Failure) else outcomes, strict=False
            )

    def finish(self, interrupted: bool = False) -> Report:
        for output in self.unfinished_outputs:
            self.store.discard_temporary_file(output)
        report = self.outcomes.create_report(interrupted)
        if not self.options.dry_run:
            self.digests.save()
            if not self.selection:
                with suppress(OSError):  # the results may be up to date in a read-only archive
                    self.invocation.save_end(report)
            if self.options.report:
                path = Path(self.options.report)
                with add_error_context(path), write_atomically(path) as file:
                    file.write(report.to_json().encode())
        return report
