"""The group output `--save-look`, and its `--look-size`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from colorops.color.look import FINE_SIZE, Look
from colorops.errors import UsageError
from colorops.files.looks import MAX_SAVED_SIZE, check_look_name, encode_look
from colorops.operators.outputs import GroupOutput, OutputRequest
from colorops.operators.parameters import parameter


class SizedLook(NamedTuple):
    look: Look
    size: int | None
    """The nodes along each axis of the file."""


class LookOutput(GroupOutput):
    """A `Look` or a `SizedLook`, as a .cube file or a Hald CLUT."""

    def validate_path(self, path: Path) -> None:
        check_look_name(path)

    def write(self, file: BinaryIO, request: OutputRequest) -> list[str]:
        value = request.render(request.encoding)
        look, size = value if isinstance(value, SizedLook) else (value, None)
        encode_look(file, look, request.path.suffix, size)
        return []


def declare_look_size() -> Any:
    description = f"Nodes along each axis of the saved look; by default {FINE_SIZE}. Cameras take at most 33."
    return parameter(None, description, minimum=2, maximum=MAX_SAVED_SIZE, metavar="N")


def validate_look_flags(flags: Collection[str]) -> None:
    if "look-size" in flags and "save-look" not in flags:
        raise UsageError("--look-size applies to a saved look. Add --save-look FILE")
