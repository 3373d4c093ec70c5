"""The default worker count, from the cores and the free memory of this machine or container."""

import heapq
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from colorops.batch.executors import get_core_count
from colorops.files.formats import RAW, detect_format
from colorops.files.image import PIXEL_LIMIT
from colorops.files.read import read_pixel_count

WORKER_BYTES = 500 * 2**20
"""The memory of a worker that holds no image: its libraries and the model."""
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
)


def get_free_memory(cgroup: Path = _CGROUP) -> int:
    free = psutil.virtual_memory().available
    for files in _CGROUP_FILES:
        with suppress(OSError, ValueError):  # no such controller, or its limit is "max"
            limit, used, statistics = ((cgroup / name).read_text() for name in files)
            # The kernel counts cached files as used, but frees them on demand.
            counts = dict(line.split() for line in statistics.splitlines())
            cached = sum(int(counts.get(name, 0)) for name in ("inactive_file", "active_file"))
            free = min(free, int(limit) - int(used) + cached)
    return int(free)


def choose_worker_count(inputs: Sequence[Path], bytes_per_pixel: int) -> int:
    """Return the core count, reduced until the largest images fit in memory at the same time."""
    max_count, free = min(get_core_count(), len(inputs)), get_free_memory()
    if max_count == 1:
        return 1
    # Only the largest files' headers are read. If a small file holds a huge image, its worker dies and it is retried.
    largest = heapq.nlargest(2 * max_count, inputs, key=lambda path: path.stat().st_size)
    count = 0
    for pixels in sorted(map(_estimate_pixel_count, largest), reverse=True)[:max_count]:
        free -= WORKER_BYTES + bytes_per_pixel * pixels
        count += free > 0
    return max(count, 1)


def _estimate_pixel_count(path: Path) -> int:
    try:
        # A RAW decoder can crash on a header, and so runs only in workers. RAW files take about a byte a pixel.
        pixels = 2 * path.stat().st_size if detect_format(path) is RAW else read_pixel_count(path)
    except Exception:  # the worker reports the error
        return 0
    return pixels if pixels <= PIXEL_LIMIT else 0
