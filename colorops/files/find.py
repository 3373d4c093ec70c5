"""Finding image files in the paths that a user gives."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from colorops.errors import ColoropsError, UsageError
from colorops.files.formats import RAW, get_format_by_suffix, sniff_format

CORRECTIONS_DIRECTORY_NAME = "colorops-corrections"

# Thumbnails and scanner by-products that have an image signature. Other sidecars have none.
_SIDECAR_SUFFIXES = {".thm", ".tn", ".thumb", ".lrprev", ".part", ".tmp", ".bak", ".jpg_original", ".tif_original"}
_SYSTEM_DIRECTORIES = {"@eadir", "__macosx", "$recycle.bin", "system volume information", "#recycle", "lost+found"}


def find_images(
    paths: Iterable[Path], *, recursive: bool = False, excluded_directory: Path | None = None
) -> dict[Path, Path]:
    """Map each image in `paths`, once, to its subdirectory within the directory that was given.

    A file in `paths` is included unless it is a known sidecar. `excluded_directory` is not entered.
    """
    found: dict[Path, tuple[Path, Path]] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist. Check the name")
        try:
            for file in (
                _walk_directory(path, recursive, excluded_directory and excluded_directory.resolve())
                if path.is_dir()
                else [path]
            ):
                if not (file.name.startswith("._") or file == path and _is_sidecar(file)):
                    subdirectory = Path() if file == path else file.parent.relative_to(path)
                    found.setdefault(Path(os.path.realpath(file)), (file, subdirectory))
        except OSError as error:
            raise UsageError(f"{error.filename} cannot be listed ({error.strerror}). Check its permissions") from error
    return dict(found.values())


class FileIndex:
    """One image for all inputs, or a directory of images that are matched to inputs by name."""

    def __init__(self, path: Path, *, recursive: bool, excluded_directory: Path | None = None) -> None:
        self.path, self.is_directory = path, path.is_dir()
        self.files = find_images([path], recursive=recursive, excluded_directory=excluded_directory)
        self._files_by_stem = defaultdict(list)
        for file in self.files:
            self._files_by_stem[normalize_name(file.stem)].append(file)

    def find_by_stem(self, stem: str, subdirectory: Path, *, any_directory: bool = False) -> list[Path]:
        """Return the images named `stem` in `subdirectory`; if there are none and `any_directory` is set, in any."""
        if not self.is_directory:
            return list(self.files)
        candidates = self._files_by_stem.get(normalize_name(stem), [])
        mirrored = [file for file in candidates if self.files[file] == subdirectory]
        return mirrored or (candidates if any_directory else [])

    def find_for_input(
        self, input_path: Path, subdirectory: Path, *, name_suffix: str = "", any_directory: bool = False
    ) -> Path | None:
        """Return the image for `input_path`. Of several, prefer the only non-RAW, then the only one of its format."""
        found = self.find_by_stem(input_path.stem + name_suffix, subdirectory, any_directory=any_directory)
        if len(found) > 1:
            others = [file for file in found if not file.samefile(input_path)]
            same_format = [
                file for file in others if get_format_by_suffix(file.suffix) is get_format_by_suffix(input_path.suffix)
            ]
            non_raw = [file for file in others if get_format_by_suffix(file.suffix) is not RAW]
            found = next((choice for choice in (non_raw, same_format, others) if len(choice) == 1), found)
        if len(found) > 1:
            raise ColoropsError(f"both {found[0]} and {found[1]} could belong to it. Rename or remove one")
        return found[0] if found else None


def normalize_name(name: str) -> str:
    """Return a key that ignores letter case and Unicode normalization."""
    return unicodedata.normalize("NFC", name).casefold()


def _walk_directory(
    directory: Path, recursive: bool, excluded_directory: Path | None, ancestors: tuple[Path, ...] = ()
) -> Iterator[Path]:
    ancestors = (*ancestors, directory.resolve())
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        path = directory / entry.name
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            if (entry.is_file() or not path.exists()) and _is_image(path):
                yield path
        elif (
            recursive
            and entry.name.lower() not in (*_SYSTEM_DIRECTORIES, CORRECTIONS_DIRECTORY_NAME)
            and path.resolve() not in (excluded_directory, *ancestors)
        ):
            yield from _walk_directory(path, recursive, excluded_directory, ancestors)


def _is_image(path: Path) -> bool:
    """An image suffix is sufficient, so that a damaged file is reported instead of skipped."""
    if get_format_by_suffix(path.suffix):
        return True
    with suppress(OSError):
        return path.suffix.lower() not in _SIDECAR_SUFFIXES and sniff_format(path) is not None
    return False


def _is_sidecar(path: Path) -> bool:
    """Return whether `path` is a non-image file that a shell's `*` typically matches."""
    suffixes = (".xmp", ".pp3", ".dop", ".aae", ".txt", ".json", ".xml", ".md5", ".pto", ".ini", ".db", ".ds_store")
    return path.name.lower().endswith((*suffixes, ".thm"))
