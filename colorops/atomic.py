"""Atomic file replacement."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: Path, temporary_path: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file that is renamed to `path` when the block ends without an exception."""
    temporary_path = temporary_path or path.with_name(f".colorops-{os.urandom(8).hex()}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with temporary_path.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # otherwise a power cut can leave a truncated file under the final name
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
