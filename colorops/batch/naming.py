"""The names of outputs."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from colorops.files.find import normalize_name
from colorops.files.formats import RAW, get_format_by_suffix

_MAX_NAME_BYTES = 255
_MAX_TAG_BYTES = 200


def truncate_filename(directory: Path, stem: str, suffix: str) -> Path:
    """Join the parts, and shorten `stem` until the name fits the file system."""
    while len(os.fsencode(stem + suffix)) > _MAX_NAME_BYTES and stem:
        stem = stem[:-1]
    return directory / (stem + suffix)


def is_image_name(path: Path) -> bool:
    """Whether the value of -o names one result, and not a directory."""
    return get_format_by_suffix(path.suffix) not in (None, RAW) and not path.is_dir()


def get_default_directory(first_input: Path, directory_name: str) -> Path:
    """Return the output directory beside `first_input`, which is a file or a directory."""
    if not first_input.is_dir():
        return first_input.parent / directory_name
    directory = first_input if first_input.name not in ("", "..") else first_input.resolve()
    return truncate_filename(directory.parent, directory.name, f"-{directory_name}")


def add_name_tag(path: Path, tag: str) -> Path:
    """Return NAME-tag.ext for NAME.ext."""
    return truncate_filename(path.parent, path.stem, f"-{tag}{path.suffix}")


def disambiguate_outputs(inputs: Sequence[Path], outputs: Sequence[Path]) -> list[Path]:
    """Add the input's suffix or directory to outputs that would share a name on any file system."""
    keys = [normalize_name(str(output)) for output in outputs]
    key_counts = Counter(keys)
    suffix_counts = Counter((key, path.suffix.lower()) for key, path in zip(keys, inputs, strict=True))
    taken_keys, distinct_outputs = {key for key, count in key_counts.items() if count == 1}, []
    for key, input_path, output in zip(keys, inputs, outputs, strict=True):
        if key_counts[key] > 1:
            suffix = input_path.suffix.lower()
            tag = suffix[1:] if suffix_counts[key, suffix] == 1 else input_path.absolute().parent.name
            output = choose_tagged_name(output, tag[:40], taken_keys)
            taken_keys.add(normalize_name(str(output)))
        distinct_outputs.append(output)
    return distinct_outputs


def choose_tagged_name(path: Path, tag: str, taken_keys: Collection[str]) -> Path:
    """Return NAME-tag.ext, or NAME-tag-2.ext and so on if its normalized name is in `taken_keys`."""
    while len(os.fsencode(tag)) > _MAX_TAG_BYTES:
        tag = tag[:-1]
    candidate, number = add_name_tag(path, tag), 1
    while normalize_name(str(candidate)) in taken_keys:
        number += 1
        candidate = add_name_tag(path, f"{tag}-{number}")
    return candidate
