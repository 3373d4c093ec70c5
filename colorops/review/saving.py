"""Saving: running the batch again for the results whose corrections have changed, in the background."""

import os
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from colorops.batch.runner import Selection, run_batch
from colorops.errors import format_error
from colorops.review.batch import Batch
from colorops.review.catalog import Result


class Saver:
    def __init__(self, on_saved: Callable[[], None]) -> None:
        self.pending: list[Sequence[Result]] = []
        self.errors: dict[str, str] = {}
        """Why the last save of a result failed, by identifier."""
        self._on_saved = on_saved
        self._executor = ThreadPoolExecutor(1, "save")

    def list_pending_ids(self) -> list[str]:
        return [result.id for results in list(self.pending) for result in results]

    def submit(self, batch: Batch, results: Sequence[Result], replaceable: Collection[Result]) -> None:
        """`results` make up whole groups. Of those that were retouched, only the `replaceable` are replaced."""
        one_per_group = {result.links.get("group", result.id): result for result in results}.values()
        selection = Selection(
            batch.key,
            frozenset(job.output for result in one_per_group for job in batch.list_jobs(result)),
            frozenset(str(result.output) for result in replaceable),
            has_other_groups=any(result.load_group().get("has_others") for result in one_per_group),
        )
        for result in results:
            self.errors.pop(result.id, None)
        self.pending.append(results)
        self._executor.submit(self._run, batch, results, selection)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _run(self, batch: Batch, results: Sequence[Result], selection: Selection) -> None:
        call = batch.invocation
        try:
            report = run_batch(call.program, call.paths, call.options, selection=selection)
            items = report.items + report.products
            written = {os.path.realpath(item.output) for item in items if item.output}
            errors = {os.path.realpath(item.input): item.error for item in items if item.error}
            for result in results:
                if str(result.output) not in written:
                    reason = next(iter(errors.values()), "the batch no longer writes this file. Run it again")
                    self.errors[result.id] = errors.get(str(result.item.input), reason)
        except Exception as error:
            self.errors |= {result.id: format_error(error) for result in results}
        finally:
            self._on_saved()
            self.pending.pop(0)
