"""Workers on a Dask cluster. Importing this module needs the `cluster` extra."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from distributed import Client, KilledWorker

from colorops.errors import ColoropsError, UsageError
from colorops.version import __version__

TIMEOUT_SECONDS = 20
"""How long to wait for the scheduler, and for its first worker."""


@contextmanager
def connect_cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """Yield the cluster's executor, and the number of tasks that it runs at once."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no Dask scheduler answers at {address}. Start one with `dask scheduler`") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
            versions = set(client.run(_get_version).values())
        except Exception as error:
            raise UsageError(f"{address} has no workers with colorops. Start some with `dask worker`") from error
        if versions != {__version__}:
            raise UsageError(f"the workers of {address} run another version of colorops. Install {__version__} there")
        yield client.get_executor(pure=False), sum(client.nthreads().values())


def check_cluster_error(error: BaseException) -> None:
    """Raise `ColoropsError` unless `error` only means that one task killed every worker that ran it."""
    if not isinstance(error, KilledWorker):
        raise ColoropsError("the cluster was lost. What was finished is kept; restart it, and run again") from error


def _get_version() -> str:
    return __version__
