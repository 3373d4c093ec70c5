"""Declarations of group outputs: files that are made from a whole group, such as a merge or a look.

An operator lists them in `group_outputs`, and returns their values from `render_output`. The runner writes them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import cv2
import numpy as np

from colorops.color.space import ColorSpace, parse_profile
from colorops.errors import ColoropsError, UsageError
from colorops.files.formats import JPEG, WRITABLE, Format, get_format_by_suffix
from colorops.files.radiance import check_radiance_name, write_radiance
from colorops.files.write import Encoding, encode_image
from colorops.numerics.resize import downscale_image


@dataclass(frozen=True)
class Radiance:
    """Linear light: float32 (H, W, 3), in the primaries of `space`."""

    pixels: np.ndarray
    space: ColorSpace

    def convert_primaries(self, space: ColorSpace) -> Radiance:
        """Convert `pixels` in place. Colours outside the gamut of `space` get negative values."""
        cv2.transform(self.pixels, np.linalg.solve(space.to_xyz, self.space.to_xyz), self.pixels)
        return Radiance(self.pixels, space)


@dataclass(frozen=True)
class OutputRequest:
    """What `GroupOutput.write` needs."""

    path: Path
    encoding: Encoding
    """That of the group's results."""
    render: Callable[[Encoding], Any]
    """Calls `Operator.render_output`. An `Image` also passes through the later steps of a recipe."""
    results: Mapping[Path, Path]
    """The output of each input of the group that has a model."""
    auxiliary_files: Mapping[str, Sequence[Path]]


@dataclass(frozen=True)
class GroupOutput(ABC):
    """A file that the user requests with `flag`."""

    kind: str
    """The argument of `render_output`, and the report's `kind`."""
    flag: str
    help: str = ""

    is_image: ClassVar[bool] = False

    def validate_path(self, path: Path) -> None:  # noqa: B027
        """Raise `UsageError` if the flag's value is no valid name."""

    def get_path(self, value: Path, output_directory: Path) -> Path:
        """Return the file to write for the flag's `value`."""
        return value

    @abstractmethod
    def write(self, file: BinaryIO, request: OutputRequest) -> list[str]:
        """Encode the output into `file`, and return notes for the user."""


@dataclass(frozen=True)
class ImageOutput(GroupOutput):
    """An `Image`, in the format of its file name and with the batch's depth, quality and delivery options."""

    ignores_alpha_in_jpeg: bool = False
    """Whether a JPEG shows the pixels under transparency, and not white."""

    is_image = True

    def validate_path(self, path: Path) -> None:
        _get_writable_format(path)

    def write(self, file: BinaryIO, request: OutputRequest) -> list[str]:
        encoding = replace(request.encoding, format=_get_writable_format(request.path))
        image = request.render(encoding)
        if self.ignores_alpha_in_jpeg and encoding.format is JPEG:
            image = replace(image, alpha=None)
        return image.notes + encode_image(file, image, encoding)


class RadianceOutput(GroupOutput):
    """A `Radiance`. It takes the primaries of `--profile` and stays linear. It has no metadata to strip."""

    def validate_path(self, path: Path) -> None:
        check_radiance_name(path)

    def write(self, file: BinaryIO, request: OutputRequest) -> list[str]:
        encoding = request.encoding
        space = parse_profile(encoding.profile) if encoding.profile else None
        if encoding.profile and not space:
            raise ColoropsError("radiance needs primaries, and the output profile has none. Use a matrix profile")
        radiance = request.render(encoding)
        if encoding.max_size:
            radiance = replace(radiance, pixels=downscale_image(radiance.pixels, encoding.max_size))
        if space:
            radiance = radiance.convert_primaries(space)
        write_radiance(file, radiance.pixels, radiance.space, request.path.suffix)
        return []


def _get_writable_format(path: Path) -> Format:
    format = get_format_by_suffix(path.suffix)
    if format is None or format not in WRITABLE:
        raise UsageError(f"{path} is not the name of an image. End it in .jpg, .png, .tif, .webp, .avif or .heic")
    return format
