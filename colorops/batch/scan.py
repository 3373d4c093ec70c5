"""Finding the inputs of a batch without taking earlier results for originals."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from colorops.batch.records import RecordDirectory, list_record_directories
from colorops.errors import ColoropsError
from colorops.files.find import find_images


class InputScanner:
    """Lists images. It leaves out the results that a directory scan finds, unless there is nothing else."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.skipped_results: list[Path] = []
        self._list_record_directories = cache(list_record_directories)

    def scan(self, paths: Sequence[Path], *, recursive: bool) -> dict[Path, Path]:
        """Return each image once, with its subdirectory relative to the directory that was named."""
        found: dict[str, tuple[Path, Path]] = {}
        for path in paths:
            images = find_images([path], recursive=recursive, excluded_directory=self.output_directory)
            excluded = self._select_results(list(images)) if path.is_dir() else set()
            self.skipped_results += [image for image in images if image in excluded]
            for image, subdirectory in images.items():
                if image not in excluded:
                    found.setdefault(os.path.realpath(image), (image, subdirectory))
        return dict(found.values())

    def find_records(self, path: Path) -> RecordDirectory | None:
        """Return the directory that has a resume record of `path`, if `path` is a result."""
        candidates = [*self._list_record_directories(path.parent), RecordDirectory(self.output_directory)]
        return next((records for records in candidates if records.has_record(path)), None)

    def _select_results(self, images: list[Path]) -> set[Path]:
        results = {image: records for image in images if (records := self.find_records(image))}
        if len(results) < len(images):
            return set(results)
        # A directory of nothing but results was named on purpose, for a further step. Results of that step stay out.
        real_paths = {Path(os.path.realpath(image)) for image in images}
        derived = set()
        for image, records in results.items():
            with suppress(ColoropsError, KeyError):
                if records.to_absolute((records.load(records.get_key(image)) or {})["input"]) in real_paths:
                    derived.add(image)
        return derived
