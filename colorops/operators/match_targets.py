"""The targets of `match`: one file, a directory with the inputs' names, or a directory in which to search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from colorops.errors import UsageError
from colorops.files.find import FileIndex
from colorops.files.image import Image
from colorops.operators.auxiliary import AuxiliaryInput, PairedImage, Resolution, SearchContext
from colorops.operators.conversion import convert_raw_output
from colorops.register import PROXY_SIZE
from colorops.register.features import Features

if TYPE_CHECKING:
    from colorops.grading.grade import Grade


@dataclass
class Target:
    """A target that is decoded and judged at most once in a process. It is pickled without its pixels."""

    label: str
    read: Callable[[int | None], Image]
    features: Features | None = None
    """Only for a candidate of a search."""
    _image: Image | None = field(default=None, repr=False)
    _grade: Grade | None = field(default=None, repr=False)

    def load_image(self) -> Image:
        image = self._image or convert_raw_output(self.read(PROXY_SIZE))
        if self.features is None:  # candidates are too many to keep
            self._image = image
        return image

    def estimate_grade(self, model: Path) -> Grade:
        from colorops.grading.grade import Grade

        if self._grade is None:
            image = self.load_image()
            self._grade = Grade.estimate(image.pixels, image.space, image.visible, model)
        return self._grade

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Target, (self.label, self.read, self.features)


@dataclass(frozen=True, kw_only=True)
class NamedTarget(PairedImage):
    """One target for all inputs, which are then fitted jointly, or a target of the same name for each."""

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        if _list_candidates(paths[0], context):
            return Resolution()
        resolution = super().resolve(paths, context)
        resolution.requests_grouping = not paths[0].is_dir() and len(context.inputs) > 1
        return resolution


class CandidateTargets(AuxiliaryInput):
    """All images of a directory in which no input has a namesake."""

    is_shared, is_reported = True, False

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        files = _list_candidates(paths[0], context)
        if paths[0].is_dir() and not files and not FileIndex(paths[0], recursive=context.recursive).files:
            raise UsageError(f"no images for --{self.flag} in {paths[0]}. Add -r if they are in subdirectories")
        return Resolution(dict.fromkeys(context.inputs, files), files, requests_grouping=bool(files))


def _list_candidates(path: Path, context: SearchContext) -> tuple[Path, ...]:
    if not path.is_dir():
        return ()
    index = FileIndex(path, recursive=context.recursive)
    has_namesake = any(
        index.find_by_stem(input_path.stem, subdirectory, any_directory=True)
        for input_path, subdirectory in context.inputs.items()
    )
    return () if has_namesake else tuple(index.files)
