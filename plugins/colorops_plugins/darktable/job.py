"""The part of a darktable job that runs outside Lua: calling the command, and moving and tagging the results."""

import itertools
import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from colorops.errors import ColoropsError

_NAME_SUFFIXES = {
    "batch-colorize": "colorized",
    "match": "matched",
    "restore": "restored",
    "restore --negative": "positive",
    "pano-harmonize": "harmonized",
    "hdr-align": "aligned",
    "raw-match": "camera",
    "apply": "graded",
}


@dataclass(frozen=True)
class Photo:
    """One image of a request: two paths, and its fields in darktable's library."""

    input: str
    original: str
    title: str
    description: str
    creator: str
    publisher: str
    rights: str
    rating: str
    latitude: str
    longitude: str
    tags: str
    """One hierarchical tag per line, such as "places|Oslo"."""


def run_job(directory: Path, run_colorops: Callable[[Sequence[str]], int]) -> int:
    """Execute `directory/request`, and write to `directory/results` each result's photo number and path.

    Both files hold NUL-separated fields. A request is the command, a flag and its file, and the fields of each `Photo`.
    """
    command, flag, file, *values = (os.fsdecode(part) for part in (directory / "request").read_bytes().split(b"\0"))
    photos = [Photo(*row) for row in itertools.batched(values, len(fields(Photo)), strict=True)]
    inputs, report_path = [str(Path(photo.input)) for photo in photos], directory / "report.json"
    options = ["-o", str(directory / "out"), "--format", "tif", "--depth", "16", "--report", str(report_path)]
    if command == "hdr-align":
        options += ["--fuse", str(directory / "fused.tif")]
    status = run_colorops([*command.split(), *([flag, file] if file else []), *options, "--", *inputs])
    if report_path.exists():
        report = json.loads(report_path.read_bytes())
        with (directory / "results").open("wb") as results:
            for suffix, items in (
                (_NAME_SUFFIXES.get(command, command), report["items"]),
                ("fused", report["products"]),
            ):
                for item in (item for item in items if item["output"]):
                    index = inputs.index(item["input"])
                    status = max(status, _copy_metadata(photos[index], Path(item["output"])))
                    path = _move_beside_original(Path(item["output"]), Path(photos[index].original), suffix)
                    results.write(b"%d\0%b\0" % (index + 1, os.fsencode(path)))
    return status


def _copy_metadata(photo: Photo, result: Path) -> int:
    """Add to `result` what darktable's Lua export omits: XMP, IPTC and the library's fields. Return an exit status."""
    from colorops.files.image import Metadata
    from colorops.files.metadata import set_xmp_properties
    from colorops.files.read import read_image
    from colorops.files.retag import add_descriptive_metadata

    try:
        metadata, status = read_image(photo.original, max_size=16).metadata, 0
    except ColoropsError as error:
        sys.stderr.write(f"Error: the result has only the library's metadata. {error}\n")
        metadata, status = Metadata(), 1
    tags = [tag for tag in photo.tags.splitlines() if not tag.startswith("darktable|")]
    values: dict[str, str | list[str]] = {
        "Xmp.dc.title": photo.title,
        "Xmp.dc.description": photo.description,
        "Xmp.dc.creator": photo.creator,
        "Xmp.dc.publisher": photo.publisher,
        "Xmp.dc.rights": photo.rights,
        "Xmp.xmp.Rating": photo.rating,
        "Xmp.exif.GPSLatitude": _format_coordinate(photo.latitude, "NS"),
        "Xmp.exif.GPSLongitude": _format_coordinate(photo.longitude, "EW"),
        "Xmp.dc.subject": list(dict.fromkeys(keyword for tag in tags for keyword in tag.split("|"))),
        "Xmp.lr.hierarchicalSubject": tags,
    }
    set_xmp_properties(metadata, {key: value for key, value in values.items() if value})
    add_descriptive_metadata(result, metadata)
    return status


def _format_coordinate(text: str, hemispheres: str) -> str:
    """Convert signed degrees to XMP's form, such as "59,54.600000N". Lua may write a decimal comma."""
    if not text or "nan" in text:
        return ""
    value = float(text.replace(",", "."))
    degrees, minutes = divmod(abs(value) * 60, 60)
    return f"{degrees:.0f},{minutes:.6f}{hemispheres[value < 0]}"


def _move_beside_original(result: Path, original: Path, suffix: str) -> Path:
    """Move `result` into the directory of `original` under an unused name, and return its new path."""
    for number in itertools.count(1):
        path = original.with_name(f"{original.stem}-{suffix}{f'-{number}' * (number > 1)}.tif")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        try:
            shutil.move(result, path)
        except OSError:
            path.unlink()
            raise
        break
    return path
