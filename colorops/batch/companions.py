"""Giving each job its companions: the other inputs that show its subject. A rerun finds them without decoding."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from colorops.batch.digests import DigestCache
from colorops.batch.job import Job
from colorops.batch.records import RecordDirectory
from colorops.batch.workers import Failure, Workers
from colorops.errors import ColoropsError
from colorops.operators.auxiliary import Companions
from colorops.operators.step import Step
from colorops.version import __version__

_KEY = "companions"


class CompanionFinder:
    """Only a first step has companions, since a later one would see them without the earlier steps' changes."""

    def __init__(self, step: Step, records: RecordDirectory, digests: DigestCache) -> None:
        self.step, self.records, self.digests = step, records, digests
        self.descriptors: dict[str, str] = {}
        """By the digest of the input."""
        self.is_modified = False

    def assign(self, jobs: Sequence[Job], create_workers: Callable[[list[Job]], Workers] | None) -> list[Job]:
        """Return `jobs` with their companions. Without `create_workers`, only the cached descriptors count."""
        operator = self.step.operator
        declaration = next((each for each in operator.auxiliary_inputs if isinstance(each, Companions)), None)
        if not declaration or not declaration.is_enabled(operator) or len(jobs) < 2:
            return list(jobs)
        digests = {}
        for job in jobs:
            with suppress(OSError):  # the job itself will fail with this error
                if len(job.pages) == 1 and not job.is_split:
                    digests[job.input] = self.digests.get_digest(job.input)
        with suppress(ColoropsError):
            record = self.records.load(_KEY) or {}
            self.descriptors = dict(record["descriptors"]) if record.get("version") == __version__ else {}
        missing = [job for job in jobs if job.input in digests and digests[job.input] not in self.descriptors]
        if missing and create_workers:
            with self.step.add_error_context():
                operator.prepare()
            with create_workers(missing) as workers:
                outcomes = workers.map("Comparing", declaration.describe_input, [(operator, j.input) for j in missing])
            for job, outcome in zip(missing, outcomes, strict=True):
                self.descriptors[digests[job.input]] = "" if isinstance(outcome, Failure) else outcome
            self.is_modified = True

        # In the order of the digests, the choice depends on neither the files' names nor unrelated inputs.
        paths = {digest: path for path, digest in reversed(digests.items()) if self.descriptors.get(digest)}
        order = sorted(paths)
        chosen = dict(zip(order, declaration.choose([self.descriptors[digest] for digest in order]), strict=True))
        results = []
        for job in jobs:
            first, *later = job.auxiliary_files
            files = tuple(paths[order[index]] for index in chosen.get(digests.get(job.input, ""), ()))
            results.append(replace(job, auxiliary_files=[{**first, declaration.role: files}, *later]))
        return results

    def save(self) -> None:
        if self.is_modified:
            with suppress(OSError):  # it only costs the next run some time
                self.records.save(_KEY, {"version": __version__, "descriptors": self.descriptors})
