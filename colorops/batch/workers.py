"""Running tasks in other processes, so that a task that raises or kills its worker fails alone."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import cloudpickle
import cv2
import numpy as np

from colorops.batch.options import Progress
from colorops.errors import UsageError, format_error


@dataclass(frozen=True)
class Failure:
    """The outcome of a task that raised an exception or crashed."""

    reason: str


CRASH = Failure(
    "the worker crashed or was killed on it, also when it ran alone. The file may be damaged, or too large for the "
    "memory: check that other programs open it"
)


@dataclass(frozen=True)
class SharedValue[T]:
    """A large value in a file. Each worker maps its arrays into memory once, and no task has to carry it."""

    path: Path

    def get(self) -> T:
        return _load_shared_value(self.path)


class Workers:
    """The worker processes of one batch. They start with the first task."""

    def __init__(self, count: int, progress: Progress, scheduler: str | None = None, directory: Path | None = None):
        self.count, self.progress, self.scheduler = count, progress, scheduler
        self.directory = directory
        """A directory that the workers of a cluster can read."""
        self._cleanup = ExitStack()
        self._executor: Executor | None = None
        self._is_reusable = False

    def __enter__(self) -> Self:
        if self.scheduler:
            if not find_spec("distributed"):
                raise UsageError('--scheduler needs Dask. Install colorops with its extra: pip install ".[cluster]"')
            from colorops.batch.cluster import connect_cluster

            self._executor, self.count = self._cleanup.enter_context(connect_cluster(self.scheduler))
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type or not self._is_reusable:
            self._stop_executor()
        self._cleanup.close()

    def share_value[T](self, value: T) -> SharedValue[T]:
        """Make `value` available to all workers until the batch ends."""
        import joblib

        parent = self.directory if self.scheduler else None
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        directory = tempfile.TemporaryDirectory(prefix=".colorops-", dir=parent, ignore_cleanup_errors=True)
        path = Path(self._cleanup.enter_context(directory)).absolute() / "shared"
        # cloudpickle handles classes of a script, and joblib lets the workers share the arrays' memory.
        buffers: list[pickle.PickleBuffer] = []
        payload = cloudpickle.dumps(value, 5, buffers.append)
        joblib.dump((payload, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]), path)
        return SharedValue(path)

    def map[T](self, phase: str, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> list[T | Failure]:
        """Return `function(*task)` for each task, in order."""
        outcomes = dict(self.map_unordered(phase, function, tasks))
        return [outcomes[index] for index in range(len(tasks))]

    def map_unordered[T](
        self, phase: str, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, T | Failure]]:
        """Yield the index and the outcome of each task as it ends."""
        if tasks:
            self.progress.phase(phase, len(tasks))
        pending = {index: partial(function, *task) for index, task in enumerate(tasks)}
        for outcome in self._run_with_retry(pending):
            self.progress.step()
            yield outcome

    def _run_with_retry(self, pending: dict[int, Any]) -> Iterator[tuple[int, Any]]:
        """A worker's death loses all tasks that were dispatched. Each of them then runs again, alone."""
        while self.count > 1 and len(pending) > 1:
            dispatched: list[int] = []
            for index, payload in self._run_in_parallel(dict(pending), dispatched):
                del pending[index]
                yield index, pickle.loads(payload)
            if lost := [index for index in dispatched if index in pending]:
                self._stop_executor()
            for index in lost:
                yield index, self._run_alone(pending.pop(index), attempt_count=1)
        for index, task in pending.items():
            yield index, self._run_alone(task, attempt_count=2)

    def _run_in_parallel(self, tasks: dict[int, Any], dispatched: list[int]) -> Iterator[tuple[int, Any]]:
        from joblib import Parallel, delayed

        from colorops.batch.backend import ExecutorBackend

        backend = ExecutorBackend(self._submit_task)

        def generate_calls() -> Iterator[Any]:
            for index, task in tasks.items():
                if backend.is_broken:
                    return
                dispatched.append(index)
                yield delayed(self._wrap_task(index, task))()

        return filter(None, Parallel(self.count, backend, "generator_unordered", batch_size=1)(generate_calls()))

    def _run_alone(self, task: Callable[[], Any], attempt_count: int) -> Any:
        for _ in range(attempt_count):
            try:
                payload = self._submit_task(self._wrap_task(0, task)).result()[1]
            except Exception as error:
                if self.scheduler:
                    from colorops.batch.cluster import check_cluster_error

                    check_cluster_error(error)
                self._stop_executor()
            else:
                return pickle.loads(payload)
        return CRASH

    def _wrap_task(self, index: int, task: Callable[[], Any]) -> Callable[[], tuple[int, Any]]:
        """Pickle the task here, so that an error in pickling or unpickling is not mistaken for a crash."""
        try:
            payload = cloudpickle.dumps(task)
        except Exception as error:
            payload = pickle.dumps(partial(Failure, f"the task cannot be sent to a worker ({error})"))
        return partial(_run_task, index, payload, os.getcwd(), bool(self.scheduler))

    def _submit_task(self, task: Callable[[], Any]) -> Future[Any]:
        if self._executor is None:
            from colorops.batch.executors import create_executor

            self._executor, self._is_reusable = create_executor(self.count)
        try:
            return self._executor.submit(task)
        except RuntimeError as error:  # a worker has died since the previous task
            future: Future[Any] = Future()
            future.set_exception(error)
            return future

    def _stop_executor(self) -> None:
        if self._executor and not self.scheduler:
            executor: Any = self._executor
            self._executor = None
            executor.shutdown(kill_workers=True)


def _run_task(index: int, payload: bytes, working_directory: str, is_on_cluster: bool) -> tuple[int, bytes]:
    try:
        os.chdir(working_directory)  # relative paths mean what they meant to the caller
        if is_on_cluster:  # which has a worker for each core
            cv2.setNumThreads(1)
        return index, cloudpickle.dumps(pickle.loads(payload)())
    except Exception as error:
        return index, pickle.dumps(Failure(format_error(error)))


@lru_cache(1)
def _load_shared_value(path: Path) -> Any:
    import joblib

    payload, buffers = joblib.load(path, mmap_mode="c")
    return pickle.loads(payload, buffers=buffers)
