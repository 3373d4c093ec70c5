"""Worker processes on this machine, through loky."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import Executor

import cv2
import psutil

# loky restarts a worker whose memory has grown by 300 MB, which a model or one large image does without any leak.
os.environ.setdefault("LOKY_MAX_MEMORY_LEAK_SIZE", "1e15")

import loky

_IDLE_TIMEOUT_SECONDS = 30


def get_core_count() -> int:
    """Return the number of cores that this process may use, within a container's quota."""
    return int(loky.cpu_count())


def create_executor(worker_count: int) -> tuple[Executor, bool]:
    """Return a process pool, and whether it may stay alive for the next batch."""
    thread_count = max(1, get_core_count() // worker_count)
    log_level = logging.getLogger("colorops").getEffectiveLevel()
    options = {"initializer": _initialize_worker, "initargs": (os.getpid(), thread_count, log_level, list(sys.path))}
    # Forking saves each worker its imports. It is safe only while no other thread, of Python or of a library such as
    # OpenMP, holds locks that the child would inherit.
    if sys.platform == "linux" and psutil.Process().num_threads() == 1:
        return loky.ProcessPoolExecutor(worker_count, context=multiprocessing.get_context("fork"), **options), False
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
    if threading.current_thread() is not threading.main_thread():  # concurrent batches must not share a pool
        return loky.ProcessPoolExecutor(worker_count, env=environment, **options), False
    # A script that calls a file function in a loop pays for the workers' imports once.
    return loky.get_reusable_executor(worker_count, timeout=_IDLE_TIMEOUT_SECONDS, env=environment, **options), True


def _initialize_worker(parent_pid: int, thread_count: int, log_level: int, module_paths: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    warnings.filterwarnings("ignore", "rawpy is being used in a process")  # forking happens only where it is safe
    sys.path[:] = module_paths
    os.environ["OMP_NUM_THREADS"] = str(thread_count)
    if not os.environ.get("COLOROPS_DEBUG"):
        os.environ["PYTHONFAULTHANDLER"] = ""  # otherwise loky prints a stack dump when a decoder crashes
    cv2.setNumThreads(thread_count)
    if not logging.getLogger("colorops").hasHandlers():
        logging.basicConfig(format="%(message)s")
        logging.getLogger("colorops").setLevel(log_level)


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid and psutil.pid_exists(parent_pid):
        time.sleep(0.2)
    os._exit(1)
