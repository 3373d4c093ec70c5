from concurrent.futures import ThreadPoolExecutor

import pytest
import skimage.data
from hypothesis import settings

from colorops.batch import executors

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def photos():
    """Public-domain and CC0 photographs that scikit-image ships, as uint8 RGB."""
    return {name: getattr(skimage.data, name)() for name in ("astronaut", "coffee", "chelsea", "rocket")}


@pytest.fixture(scope="session")
def photo(photos):
    """A small image, for tests that are about files rather than colours."""
    return photos["coffee"][::2, ::2].copy()


class InProcessExecutor(ThreadPoolExecutor):
    """Runs the tasks in one thread. They and their outcomes are still pickled, as they are for a worker."""

    def shutdown(self, kill_workers):
        super().shutdown(cancel_futures=True)


@pytest.fixture(scope="session", autouse=True)
def in_process_workers():
    """Spare each call of a file function the start of a worker process. Yields the function that this replaces."""
    create_executor = executors.create_executor
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executors, "create_executor", lambda worker_count: (InProcessExecutor(1), False))
        yield create_executor


@pytest.fixture
def worker_processes(in_process_workers, monkeypatch):
    """Make the file functions use real worker processes."""
    monkeypatch.setattr(executors, "create_executor", in_process_workers)
