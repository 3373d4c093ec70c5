"""Declarations of auxiliary inputs: the files, other than its input, on which a result depends.

An operator lists them in `auxiliary_inputs`. The runner uses them to find and to load the files.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from colorops.errors import ColoropsError, UsageError, format_error
from colorops.files.find import FileIndex
from colorops.files.formats import RAW, Format, get_format_by_suffix, sniff_format
from colorops.files.looks import read_look
from colorops.files.read import decode_image, read_image_size
from colorops.operators.protocol import AuxiliaryValue, Operator
from colorops.operators.proxy import Proxy


@dataclass(frozen=True)
class SearchContext:
    """What the planner knows when it looks for auxiliary files."""

    inputs: Mapping[Path, Path]
    """Each input, with its subdirectory within the directory that the user named."""
    recursive: bool
    output_directory: Path
    scan: Callable[[Sequence[Path]], Iterable[Path]]
    """Lists the images in files and directory trees, without earlier results."""
    output_format: Format | None
    is_resized: bool


@dataclass
class Resolution:
    """The files of one role."""

    files: dict[Path, tuple[Path, ...] | ColoropsError] = field(default_factory=dict)
    """By input. An error fails that input."""
    common: tuple[Path, ...] = ()
    """The files that all inputs use. They are loaded before any result is written."""
    protected: list[Path] = field(default_factory=list)
    """Further files that must never be replaced."""
    expected: list[Path] = field(default_factory=list)
    """Files that get a note if no input uses them."""
    requests_grouping: bool = False
    """Whether the inputs should be fitted jointly. The runner does so unless another step of the recipe is grouped."""

    @classmethod
    def from_lookup(cls, context: SearchContext, find: Callable[[Path, Path], Path | None]) -> Resolution:
        """Call `find` with each input and its subdirectory."""
        resolution = cls()
        for input_path, subdirectory in context.inputs.items():
            try:
                resolution.files[input_path] = (path,) if (path := find(input_path, subdirectory)) else ()
            except (ColoropsError, OSError) as error:
                resolution.files[input_path] = ColoropsError(format_error(error))
        return resolution


@dataclass(frozen=True)
class AuxiliaryInput:
    """One image for all inputs. Subclasses find or load their files in other ways."""

    role: str
    """The key in `fit`'s `auxiliary_inputs`, and the report field that names the file."""
    flag: str
    help: str = ""
    _: KW_ONLY
    metavar: str = "FILE"
    required: bool = False
    max_size: int | None = None
    """The size of the proxy; by default `Operator.proxy_size`."""
    replaces: str | None = None
    """A role that an input does not use if it has a file of this role."""
    first_page_only: bool = False
    """Whether the further pages of a TIFF are processed without it."""

    is_repeatable: ClassVar[bool] = False
    is_shared: ClassVar[bool] = False
    """Whether each file is analysed once per batch, and its value sent to all workers."""
    is_reported: ClassVar[bool] = True
    is_image: ClassVar[bool] = True
    pins_geometry: ClassVar[bool] = False
    """Whether the file refers to the inputs' stored pixels, so that results must keep their orientation."""

    def list_inputs(self, paths: Sequence[Path]) -> list[Path]:
        """Return further inputs that the files name."""
        return []

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        """Assign files to inputs. `paths` are the flag's values. Raises `UsageError` if they are invalid."""
        for path in paths:
            if not path.is_file():
                raise UsageError(f"the {self.role} {path} is not a file. Check the name")
        return Resolution(dict.fromkeys(context.inputs, tuple(paths)), tuple(paths))

    def load(self, operator: Operator[Any], path: Path) -> Any:
        """Read one file. Runs in a worker, which caches the value."""
        max_size = self.max_size or operator.proxy_size
        proxy = Proxy(str(path), max_size, partial(decode_image, path), partial(read_image_size, path))
        return operator.analyse_auxiliary(self.role, proxy)

    def select(self, operator: Operator[Any], loaded: list[AuxiliaryValue], input_path: Path) -> list[AuxiliaryValue]:
        """Return the values that the operator gets for one input."""
        return loaded

    def describe(self, paths: Sequence[Path]) -> str | None:
        """Return the value of the report field."""
        return str(paths[0]) if paths and self.is_reported else None


class ImageSet(AuxiliaryInput):
    """Any number of images and directories."""

    is_repeatable = is_shared = True
    is_reported = False

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        files = tuple(context.scan(paths))
        if paths and not files:
            raise UsageError(f"no images for --{self.flag} in {', '.join(map(str, paths))}. Check the name")
        return Resolution(dict.fromkeys(context.inputs, files), files)


@dataclass(frozen=True, kw_only=True)
class PairedImage(AuxiliaryInput):
    """One image for all inputs, or a directory with an image of the same name for each."""

    metavar: str = "FILE_OR_DIR"
    name_suffix: str = ""
    """Follows the input's stem in the name, as ".ref" does in NAME.ref.jpg. It applies to directories only."""
    file_fits_all: bool = True
    """Whether a single file may serve several inputs."""

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        if not paths or (self.name_suffix and not paths[0].is_dir()):
            return Resolution()
        (path,) = paths
        # Targets may well be earlier results, so only optional files skip the output directory.
        index = FileIndex(
            path, recursive=context.recursive, excluded_directory=None if self.required else context.output_directory
        )
        if not path.is_dir():
            if not self.file_fits_all and len(context.inputs) > 1:
                raise UsageError(f"{path} is for one input, got {len(context.inputs)}. Give --{self.flag} a directory")
            return super().resolve(paths, context)

        def find_file(input_path: Path, subdirectory: Path) -> Path | None:
            found = index.find_for_input(
                input_path, subdirectory, name_suffix=self.name_suffix, any_directory=self.required
            )
            if self.required and not found:
                name = input_path.stem
                raise ColoropsError(f"{path} has no {self.role} named {name}. Add one, or give --{self.flag} a file")
            return found

        resolution = Resolution.from_lookup(context, find_file)
        resolution.protected = list(index.files)
        resolution.expected = [] if self.required else list(index.files)
        return resolution


class Companions(AuxiliaryInput):
    """Other inputs of the batch, which the runner chooses by their content. It ignores the values of `flag`."""

    is_reported = False

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        return Resolution()

    def is_enabled(self, operator: Operator[Any]) -> bool:
        return True

    def describe_input(self, operator: Operator[Any], path: Path) -> str:
        """Return a short descriptor, or no text for an input that takes no part. Runs in a worker, and is cached."""
        raise NotImplementedError

    def choose(self, descriptors: Sequence[str]) -> list[list[int]]:
        """Return the indices of each input's companions."""
        raise NotImplementedError


class LookFile(AuxiliaryInput):
    """A .cube file or a Hald CLUT, loaded as a `Look`."""

    is_image = False

    def load(self, operator: Operator[Any], path: Path) -> Any:
        return read_look(path)


class Anchor(AuxiliaryInput):
    """Marks one of the inputs, which is named by its path or its file name. Only that input gets a value."""

    is_image = is_reported = False

    def resolve(self, paths: Sequence[Path], context: SearchContext) -> Resolution:
        if not paths:
            return Resolution()
        anchor = paths[0].resolve()
        found = [path for path in context.inputs if path.resolve() == anchor]
        found = found or [path for path in context.inputs if path.name == str(paths[0])]
        if len(found) != 1:
            raise UsageError(f"the anchor {paths[0]} is not one of the inputs. Give --{self.flag} the path of one")
        return Resolution({found[0]: (found[0],)})

    def load(self, operator: Operator[Any], path: Path) -> Any:
        return True


def is_raw_file(path: Path) -> bool:
    with suppress(OSError):
        return get_format_by_suffix(path.suffix) is RAW or sniff_format(path) is RAW
    return False
