"""The parts into which a `SplitOperator` divides each input. They are cached, so that a rerun decodes nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from colorops.batch import tasks
from colorops.batch.digests import DigestCache, hash_value
from colorops.batch.job import Job, Parts
from colorops.batch.records import RecordDirectory
from colorops.batch.workers import Failure, Workers
from colorops.errors import ColoropsError
from colorops.operators.protocol import Details
from colorops.operators.step import Step
from colorops.version import __version__


class PartFinder:
    def __init__(self, step: Step, records: RecordDirectory, digests: DigestCache) -> None:
        self.step, self.records, self.digests = step, records, digests
        self.signature = [__version__, step.get_signature()]
        self.unsaved: dict[str, Sequence[Details]] = {}

    def load_cached(self, jobs: Sequence[Job]) -> Parts:
        parts: Parts = {}
        for job in jobs:
            with suppress(ColoropsError, OSError, KeyError):
                parts[job.input, job.pages.start] = (self.records.load(self._compute_key(job)) or {})["parts"]
        return parts

    def find(self, jobs: Sequence[Job], create_workers: Callable[[list[Job]], Workers], *, use_cache: bool) -> Parts:
        parts = self.load_cached(jobs) if use_cache else {}
        if missing := [job for job in jobs if (job.input, job.pages.start) not in parts]:
            with create_workers(missing) as workers:
                outcomes = workers.map("Splitting", tasks.find_parts, [(self.step.operator, job) for job in missing])
            for job, outcome in zip(missing, outcomes, strict=True):
                parts[job.input, job.pages.start] = outcome.reason if isinstance(outcome, Failure) else outcome
                if not isinstance(outcome, Failure):
                    self.unsaved[self._compute_key(job)] = outcome
        return parts

    def save(self) -> None:
        for key, parts in self.unsaved.items():
            self.records.save(key, {"parts": parts})

    def _compute_key(self, job: Job) -> str:
        return f"parts/{hash_value([self.signature, self.digests.get_digest(job.input), job.pages.start])}"
