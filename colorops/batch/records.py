"""Storage of resume records: one small JSON file for each output, in a hidden `.colorops` directory.

Separate files let workers on many machines, and concurrent runs, write without a shared index.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from colorops.atomic import write_atomically
from colorops.batch.digests import hash_value
from colorops.errors import ColoropsError
from colorops.version import __version__

FORMAT = 1
DIRECTORY_NAME = ".colorops"

type Record = dict[str, Any]


@dataclass(frozen=True)
class RecordDirectory:
    """The records of the files in and below `root`. Their paths are relative, so that an archive can move."""

    root: Path

    @property
    def path(self) -> Path:
        return self.root / DIRECTORY_NAME

    @cached_property
    def real_root(self) -> str:
        return os.path.realpath(self.root)

    def get_key(self, output: Path) -> str:
        try:
            return hash_value(os.path.relpath(output, self.root).replace(os.sep, "/"))
        except ValueError:  # another Windows drive
            return hash_value(os.path.abspath(output))

    def has_record(self, output: Path) -> bool:
        return os.path.isfile(os.path.join(self.root, DIRECTORY_NAME, f"{self.get_key(output)}.json"))

    def load(self, key: str) -> Record | None:
        """Return None if the record is missing or damaged. Raises `ColoropsError` if its format is newer."""
        path = self.path / f"{key}.json"
        try:
            record = dict(json.loads(path.read_bytes()))
        except OSError, ValueError, TypeError:
            return None
        if record.get("format", FORMAT) != FORMAT:
            raise ColoropsError(
                f"its resume record {path} has the format {record['format']}, from a newer version of colorops; "
                f"version {__version__} reads the format {FORMAT}. Update colorops, or add --overwrite"
            )
        return record

    def load_all(self) -> Iterator[Record]:
        for path in self.path.glob("?" * 32 + ".json"):
            if record := self.load(path.stem):
                yield record

    def save(self, key: str, record: Record) -> None:
        with write_atomically(self.path / f"{key}.json") as file:
            file.write(json.dumps({"format": FORMAT} | record).encode())

    def to_relative(self, path: Path) -> str:
        try:
            return os.path.relpath(os.path.realpath(path), self.real_root).replace(os.sep, "/")
        except ValueError:  # another Windows drive
            return os.path.realpath(path)

    def to_absolute(self, name: str) -> Path:
        return Path(os.path.normpath(os.path.join(self.real_root, name)))


def list_record_directories(directory: Path) -> list[RecordDirectory]:
    """Return the record directories that may describe the files of `directory`, the nearest first."""
    roots = [os.path.abspath(directory)]  # as strings, since pathlib would take a tenth of a small image's time
    while (parent := os.path.dirname(roots[-1])) != roots[-1]:
        roots.append(parent)
    return [RecordDirectory(Path(root)) for root in roots if os.path.isdir(os.path.join(root, DIRECTORY_NAME))]
