"""The auxiliary input of `raw-match`: the camera's rendering of each RAW file."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from colorops.errors import ColoropsError
from colorops.files.find import FileIndex
from colorops.files.formats import HEIC, JPEG, get_format_by_suffix
from colorops.files.read import read_preview
from colorops.operators.auxiliary import AuxiliaryInput, Resolution, SearchContext, is_raw_file
from colorops.operators.protocol import AuxiliaryValue, Operator

PREVIEW_LABEL = "preview"


class CameraJpeg(AuxiliaryInput):
    """The first of these: the image of the same name in the flag's value, the JPEG beside the RAW, its preview."""

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        index = FileIndex(paths[0], recursive=context.recursive) if paths else None
        get_sibling_index = cache(lambda directory: FileIndex(directory, recursive=False))
        protected = list(index.files) if index else []

        def find_file(raw_path: Path, subdirectory: Path) -> Path | None:
            siblings = _select_camera_images(get_sibling_index(raw_path.parent).find_by_stem(raw_path.stem, Path()))
            protected.extend(siblings)  # they are originals, whether or not they are the reference
            named = index.find_by_stem(raw_path.stem, subdirectory, any_directory=True) if index else []
            found = _select_camera_images(named) or [path for path in named if not is_raw_file(path)]
            if len({path.parent for path in found}) > 1:
                raise ColoropsError(f"both {found[0]} and {found[-1]} could belong to it. Rename or remove one")
            return next(iter(found + siblings), None)

        resolution = Resolution.from_lookup(context, find_file)
        resolution.protected = protected
        return resolution

    def select(self, operator: Operator[Any], loaded: list[AuxiliaryValue], input_path: Path) -> list[AuxiliaryValue]:
        if loaded:
            return loaded
        preview = read_preview(input_path, operator.proxy_size)
        if preview is None:
            raise ColoropsError(
                f"it has no JPEG named {input_path.stem}, and no preview that can be read. "
                f"Name the JPEG with --{self.flag}, or render with --look"
            )
        return [AuxiliaryValue(preview, "its preview", PREVIEW_LABEL)]

    def describe(self, paths: Sequence[Path]) -> str:
        return str(paths[0]) if paths else PREVIEW_LABEL


def _select_camera_images(paths: list[Path]) -> list[Path]:
    """Return the files in the formats that cameras write beside a RAW, JPEGs first."""
    return [path for format in (JPEG, HEIC) for path in paths if get_format_by_suffix(path.suffix) is format]
