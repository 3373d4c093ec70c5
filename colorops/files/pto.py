"""Hugin's project files: reading the tiles and their geometry, and writing a copy for corrected tiles."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from colorops.errors import ColoropsError

# A key of letters, then a quoted text or a bare value.
_FIELD = re.compile(r'(?<!\S)([A-Za-z]+)("[^"]*"|\S*)')
_LINE = re.compile(r"[^\r\n]+")
_GEOMETRY = ("w", "h", "f", "v", "y", "p", "r", "a", "b", "c", "d", "e", "g", "t", "TrX", "TrY", "TrZ", "Tpy", "Tpp")
_NEUTRAL = {
    "i": dict.fromkeys(("Eev", "Ra", "Rb", "Rc", "Rd", "Re", "Vb", "Vc", "Vd", "Vx", "Vy"), "0")
    | {"Er": "1", "Eb": "1", "Va": "1", "Vm": "5"},
    "p": {"E": "0"},
}
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# By a mask's type: whether it includes its region, and the link of the other images to which it applies.
_MASK_TYPES = {"0": (False, None), "1": (True, None), "2": (False, "y"), "3": (True, "y"), "4": (False, "v")}
_REMEDY = "Open the project in Hugin, and save it again"

type Polygon = list[float]
"""x and y of each vertex in turn, in stored pixels."""


@dataclass(frozen=True)
class ProjectImage:
    name: str
    """As the project spells it: absolute, or relative to the project's directory."""
    geometry: dict[str, float]
    """By Panotools' keys, such as "y" for yaw, with links to other images resolved. Absent keys are 0."""
    crop: tuple[float, ...] | None = None
    """Left, right, top and bottom, in stored pixels."""
    excluded: list[Polygon] = field(default_factory=list)
    included: list[Polygon] = field(default_factory=list)
    """Its masks: the regions that a stitcher must not use, and those that it must take from this image."""
    links: dict[str, int] = field(default_factory=dict)
    """The index of the image whose lens ("v") or position ("y") it shares."""

    def path(self, directory: Path) -> Path:
        """Return the path of the file, for a project in `directory`. A relative name may come from Windows."""
        return directory / (self.name if (directory / self.name).exists() else self.name.replace("\\", "/"))


@dataclass(frozen=True)
class Project:
    text: str
    images: list[ProjectImage]


def read_project(path: Path) -> Project:
    """Raises `ColoropsError` or `OSError`, neither of which names the file."""
    return parse_project(path.read_bytes().decode("utf-8-sig", "surrogateescape"))


def parse_project(text: str) -> Project:
    """Raises `ColoropsError`, with the line's number, for invalid syntax."""
    if "\0" in text:
        raise ColoropsError(f"it is not a Hugin project, which is text in UTF-8. {_REMEDY}")
    images: list[ProjectImage] = []
    lines = enumerate(re.split(r"\r\n|\r|\n", text), 1)
    for line_number, line in sorted(lines, key=lambda item: _get_line_type(item[1]) == "k"):
        try:
            if _get_line_type(line) == "i":
                images.append(_parse_image_line(line, images))
            elif _get_line_type(line) == "k":
                _add_mask(line, images)
        except ValueError as error:
            raise ColoropsError(f"line {line_number} {error}. {_REMEDY}") from error
    if not images:
        raise ColoropsError("it lists no images. Give a .pto file that Hugin saved, with the tiles added")
    return Project(text, images)


def format_harmonized_project(project: Project, names: Sequence[str], layer_stops: Sequence[float] = ()) -> bytes:
    """Return the project with `names` for its images, and with neutral photometric parameters.

    `layer_stops` are the exposures of a bracketed project's images, from which Hugin forms its layers. Everything
    else, such as control points and masks, is unchanged.
    """
    for name in names:
        if re.search(r'["\r\n\0]', name):
            raise ColoropsError(f"a Hugin project cannot hold the name {name!r}. Rename the file or its directory")
    remaining = zip_longest(names, layer_stops, fillvalue=0)

    def rewrite_line(match: re.Match[str]) -> str:
        line_type = _get_line_type(match[0])
        if line_type not in _NEUTRAL:
            return match[0]
        values = _NEUTRAL[line_type]
        if line_type == "i":
            name, stops = next(remaining)
            values = values | {"n": f'"{name}"', "Eev": f"{0 - float(stops):.4g}"}

        def rewrite_field(found: re.Match[str]) -> str:
            # A link records which images share a lens, and refers to a value that is reset as well.
            keep = found[1] not in values or (found[1] != "n" and found[2].startswith("="))
            return found[0] if keep else found[1] + values[found[1]]

        return _FIELD.sub(rewrite_field, match[0])

    return _LINE.sub(rewrite_line, project.text).encode("utf-8", "surrogateescape")


def get_relative_name(directory: Path, path: Path) -> str:
    """Return `path` relative to `directory`, so that a project and its tiles can be moved together."""
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, directory.resolve())).as_posix()
    except ValueError:  # another Windows drive
        return str(path.absolute())


def _get_line_type(line: str) -> str:
    return next(iter(line.split(maxsplit=1)), "")


def _parse_image_line(line: str, previous_images: list[ProjectImage]) -> ProjectImage:
    fields = dict(_FIELD.findall(line))
    if not re.fullmatch(r'"[^"]+"', fields.get("n", "")):
        raise ValueError('names no file, as n"tile.jpg" would')
    geometry = {key: _parse_value(key, fields.get(key, "0"), previous_images) for key in _GEOMETRY}
    crop = _parse_numbers(fields.get("S", ""))
    links = {key: int(fields[key][1:]) if fields.get(key, "").startswith("=") else len(previous_images) for key in "vy"}
    return ProjectImage(fields["n"][1:-1], geometry, tuple(crop) if len(crop) == 4 else None, links=links)


def _add_mask(line: str, images: list[ProjectImage]) -> None:
    fields = dict(_FIELD.findall(line))
    owner = next((image for index, image in enumerate(images) if str(index) == fields.get("i")), None)
    polygon = _parse_numbers(fields.get("p", ""))
    if owner is None or fields.get("t") not in _MASK_TYPES or len(polygon) % 2:
        raise ValueError('is not a mask of one of the images, as k i0 t0 p"0 0 90 0 0 90" would be')
    is_included, link = _MASK_TYPES[fields["t"]]
    for image in images:
        if len(polygon) >= 6 and (image is owner or (link and image.links[link] == owner.links[link])):
            (image.included if is_included else image.excluded).append(polygon)


def _parse_numbers(text: str) -> list[float]:
    return [float(word) for word in re.findall(_NUMBER, text)]


def _parse_value(key: str, text: str, previous_images: list[ProjectImage]) -> float:
    if text.startswith("="):
        if not re.fullmatch(r"=[0-9]{1,9}", text) or int(text[1:]) >= len(previous_images):
            raise ValueError(f"has the link {(key + text)[:40]!r}, which leads to no earlier image")
        return previous_images[int(text[1:])].geometry[key]
    if not re.fullmatch(_NUMBER, text) or math.isinf(float(text)):
        raise ValueError(f"has {(key + text)[:40]!r}, where {key} takes a number such as 12.5")
    return float(text)
