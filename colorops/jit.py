"""The Numba settings of all kernels. Import this module late, since importing Numba is slow."""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event

log = logging.getLogger(__name__)

_BLAS_MODULE = "scipy.linalg.cython_blas"


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function on first use, and cache it on disk. `options` go to `numba.njit`."""
    if function is None:
        return partial(kernel, **options)
    defaults: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}
    return numba.njit(**defaults | options)(function)


class _CompilationListener(event.Listener):
    """Explains the pause of a first run, and serializes writes to the cache. A cache hit raises no event."""

    def __init__(self) -> None:
        self.announced_modules: set[str] = set()

    def on_start(self, compilation: event.Event) -> None:
        _unblock_blas()
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("colorops.") and module not in self.announced_modules:
            self.announced_modules.add(module)
            log.info("Compiling %s for this processor; later runs reuse it.", module)

    def on_end(self, compilation: event.Event) -> None:
        dispatcher = compilation.data["dispatcher"]
        if (dispatcher.py_func.__module__ or "").startswith("colorops.") and dispatcher.stats.cache_path:
            _cache_lock.acquire(Path(dispatcher.stats.cache_path))


class _CacheLock(event.Listener):
    """Holds a file lock from the end of a compilation until Numba, having saved it, releases its compiler lock.

    Numba's cache has no lock. Two workers that save two signatures at once could index each other's machine code.
    """

    def __init__(self) -> None:
        self.locks = ExitStack()

    def acquire(self, cache_directory: Path) -> None:
        from filelock import FileLock

        with suppress(OSError):
            self.locks.enter_context(FileLock(cache_directory / "numba.lock"))

    def on_start(self, locking: event.Event) -> None:
        pass

    def on_end(self, locking: event.Event) -> None:
        self.locks.close()


class _BlasProbeBlocker(event.Listener):
    """Keeps Numba's first cache lookup from importing SciPy's BLAS, which takes longer than the rest of the lookup.

    The import only selects an implementation of `np.correlate`. Kernels that need BLAS still import it when compiled.
    """

    def __init__(self) -> None:
        self.depth = 0

    def on_start(self, locking: event.Event) -> None:
        if self.depth == 0 and "scipy.linalg" not in sys.modules:
            sys.modules[_BLAS_MODULE] = None  # type: ignore[assignment]  # makes the import raise ImportError
        self.depth += 1

    def on_end(self, locking: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            _unblock_blas()


def _unblock_blas() -> None:
    if sys.modules.get(_BLAS_MODULE, ...) is None:
        del sys.modules[_BLAS_MODULE]


_cache_lock = _CacheLock()
event.register("numba:compile", _CompilationListener())
event.register("numba:compiler_lock", _cache_lock)
event.register("numba:compiler_lock", _BlasProbeBlocker())
