"""A joblib back end for the executors of loky and of Dask.

joblib's built-in back ends do not isolate a crash: that of loky discards finished results when a worker dies, and that
of Dask waits without end for a task that has killed its workers.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib import ParallelBackendBase


class ExecutorBackend(ParallelBackendBase):
    """A task that the executor loses gives None, and sets `is_broken`."""

    supports_retrieve_callback = True

    def __init__(self, submit_task: Callable[[Callable[[], Any]], Future[Any]]) -> None:
        super().__init__()
        self.submit_task = submit_task
        self.is_broken = False

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None] | None = None) -> Future[Any]:
        future = self.submit_task(func)
        if callback:
            future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        if future.cancelled() or future.exception():
            self.is_broken = True
            return [None]
        return future.result()
