"""SHA-256 digests of values and of files."""

import hashlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from colorops.atomic import write_atomically


def hash_value(value: object) -> str:
    """Return a digest of a JSON value. Other objects, such as paths, count by their `str`."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:32]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_file_stamp(path: Path) -> list[int]:
    """Return values that change whenever the file is written. A program can restore the mtime, but not the ctime."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


class DigestCache:
    """Digests by absolute path, each valid for one stamp. They spare a rerun from reading all of its files."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.entries: dict[str, list] = {}
        self.added: dict[str, list] = {}
        # On Windows the ctime is the time of creation, so a stamp from an earlier run proves nothing.
        if path and sys.platform != "win32":
            with suppress(OSError, ValueError, KeyError, TypeError):
                self.entries = dict(json.loads(path.read_bytes())["files"])

    def get_digest(self, path: Path) -> str:
        key, stamp = os.path.abspath(path), get_file_stamp(path)
        if self.entries.get(key, [None])[0] != stamp:
            self.update({key: [stamp, hash_file(path)]})
        return str(self.entries[key][1])

    def update(self, entries: dict[str, list]) -> None:
        """Add the `added` entries of another cache, such as a worker's."""
        self.entries.update(entries)
        self.added.update(entries)

    def save(self) -> None:
        """Write the cache if its directory exists. A failure only costs the next run some time."""
        if self.path and self.added and self.path.parent.is_dir():
            with suppress(OSError), write_atomically(self.path) as file:
                file.write(json.dumps({"format": 1, "files": self.entries}).encode())
