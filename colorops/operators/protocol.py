"""The interface of an operator. An operator works on images in memory; only the runner reads and writes files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from colorops.errors import ColoropsError
from colorops.files.formats import Format
from colorops.files.image import Image, Metadata
from colorops.operators.proxy import Proxy

if TYPE_CHECKING:
    from colorops.operators.auxiliary import AuxiliaryInput
    from colorops.operators.outputs import GroupOutput

type Details = dict[str, Any]
"""JSON values for the report, by field name. Those under "evidence" go to the review page only."""
type AuxiliaryValues = Mapping[str, Sequence[AuxiliaryValue]]
"""The loaded auxiliary inputs by role. A role without a file has an empty sequence."""
type ParallelMap = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]
"""Calls a function with each tuple of arguments on the workers. A call that fails gives a `Failure`."""


@dataclass(frozen=True)
class AuxiliaryValue:
    """One loaded auxiliary input."""

    value: Any
    label: str
    """The file as the user named it, for reports and messages."""
    name: str
    """The file's name without its directory."""


@dataclass(frozen=True)
class Metric:
    """A report field that the review page shows and sorts by."""

    name: str
    label: str
    unit: str = ""
    worse: Literal["higher", "lower", "different"] | None = None
    """The direction, from `best`, in which a result needs checking sooner. None leaves the order alone."""
    best: float | str = 0
    scale: float = 1
    """The distance from `best` that counts as a bad result. It makes metrics comparable."""
    headline: str | None = None
    """A format string, such as "{:.2f}". The first metric that has one is shown beside the file's name."""

    def compute_severity(self, value: Any) -> float:
        """Return 0 for the best value, and about 1 for a bad one."""
        if value is None or self.worse is None:
            return 0
        if self.worse == "different":
            return float(value != self.best)
        return float((value - self.best) / self.scale * (1 if self.worse == "higher" else -1))


@dataclass(frozen=True)
class Description:
    """What the report says about one result."""

    details: Details = field(default_factory=dict)
    notes: Sequence[str] = ()
    """Clauses about what the user should check, such as "it has colour already"."""


@dataclass(frozen=True)
class GroupModel[Model]:
    """The result of `Operator.fit_group`."""

    models: Sequence[Model | ColoropsError | None]
    """One for each image. An error fails that image only, and None has the runner call `fit` for it."""
    anchor: int = 0
    """The index of the image after which the group outputs are named, if there are several groups."""
    shared: Any = None
    """The argument of `render_output`."""


class Operator[Model](ABC):
    """An image operation that is available as a command, as a recipe step and from Python.

    A subclass sets `name`, and implements `fit` and `apply`. The first line of its docstring is the command's summary.
    If `is_grouped` is true, the runner calls `analyse`, `group` and `fit_group` in place of `fit`.

    Instances and models are pickled to worker processes. A `ColoropsError` from any method fails the current file
    or group, and the runner adds the file's name to its message.
    """

    @dataclass(frozen=True)
    class Parameters:
        """The options. Flags, recipe keys, validation and the resume signature derive from the fields."""

    name: ClassVar[str]
    """The name of the command, and of the entry point."""
    directory_name: ClassVar[str | None] = None
    """The default output directory; `name` if None."""
    input_name: ClassVar[str] = "images"
    """The name of the command's positional argument."""
    auxiliary_inputs: ClassVar[Sequence[AuxiliaryInput]] = ()
    group_outputs: ClassVar[Sequence[GroupOutput]] = ()
    metrics: ClassVar[Sequence[Metric]] = ()
    proxy_size: ClassVar[int] = 512
    """The maximum width and height of `Proxy.image`."""
    bytes_per_pixel: ClassVar[int] = 24
    """The peak memory of a worker, which limits the default worker count."""
    accepts_gray: ClassVar[bool] = False
    """Whether pixels may have the shape (H, W). If not, the runner expands gray to RGB."""
    raw_policy: ClassVar[Literal["srgb", "neutral", "only"]] = "srgb"
    """RAW files arrive converted to sRGB, or as their neutral rendering; "only" also ignores all other inputs."""
    splits_pages: ClassVar[bool] = True
    """Whether each page of a TIFF is a member of a group. If not, all pages get the model of the first."""
    changes_colors: ClassVar[bool] = True
    """Whether a strength has a meaning. Without a parameter `strength`, a correction blends with the input."""

    def __init__(self, parameters: Any = None, output_kinds: Collection[str] = ()) -> None:
        self.parameters: Any = parameters or self.Parameters()
        self.output_kinds = frozenset(output_kinds)
        """The kinds of the group outputs that the user requested."""
        self.output_formats: Mapping[str, Format] = {}
        """The formats of those that are images, by kind."""

    @abstractmethod
    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> Model:
        """Estimate a small model from the downscaled `proxy.image`."""

    @abstractmethod
    def apply(self, image: Image, model: Model, dtype: np.dtype) -> Image:
        """Apply `model` at full size, and return `dataclasses.replace(image, pixels=...)`.

        The new pixels have the type `dtype`, or are floats from 0 to 1. Return `image` itself to leave it unchanged:
        the runner then copies the input's bytes if the encoding allows it.
        """

    def describe(self, model: Model) -> Description:
        """Return the report fields and notes of one result."""
        return Description()

    def summarize(self, results: Sequence[tuple[str, Details]]) -> list[str]:
        """Return sentences for the closing message, given the file name and the details of each result."""
        return []

    @classmethod  # noqa: B027
    def validate_flags(cls, flags: Collection[str]) -> None:
        """Raise `UsageError` if the given `flags`, such as "save-look", exclude each other."""

    def validate_input_count(self, image_count: int) -> None:  # noqa: B027
        """Raise `UsageError` if the batch has too few or too many images."""

    def get_signature(self) -> object:
        """Return the values on which results depend, besides the files. A change redoes the results."""
        return asdict(self.parameters)

    def prepare(self) -> None:  # noqa: B027
        """Acquire resources such as a model. Runs once in the calling process, and only if there is work."""

    def analyse_auxiliary(self, role: str, proxy: Proxy) -> Any:
        """Return the `AuxiliaryValue.value` of an auxiliary image. The value is cached and must not be modified."""
        return replace(proxy.image, metadata=Metadata())

    @property
    def is_grouped(self) -> bool:
        """Whether images are fitted jointly."""
        return bool(self.output_kinds)

    @property
    def writes_results(self) -> bool:
        """Whether each image of a group gets a result. If not, only the group outputs are written."""
        return True

    def analyse(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues, image_count: int) -> Any:
        """Return what grouping and fitting need of one image. All `image_count` analyses are in memory at once."""
        return self.fit(proxy, auxiliary_inputs)

    def group(self, analyses: list[Any], parallel_map: ParallelMap) -> list[list[int]]:
        """Partition the indices of `analyses`. Runs in the calling process, and may replace items of `analyses`."""
        return [list(range(len(analyses)))]

    def fit_group(self, proxies: Sequence[Proxy], analyses: Sequence[Any]) -> GroupModel[Model]:
        """Estimate the models of one group. The proxies decode their files only if they are accessed."""
        return GroupModel(analyses, shared=analyses)

    def render_output(self, kind: str, shared: Any, proxies: Sequence[Proxy], dtype: np.dtype) -> Any:
        """Return the value of the group output `kind`: an `Image`, a `Look` or a `Radiance`."""
        raise NotImplementedError(f"{type(self).__name__}.render_output")


class GroupOperator[Model](Operator[Model]):
    """An operator that has no meaning for a single image."""

    @property
    def is_grouped(self) -> bool:
        return True

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> Model:
        raise ColoropsError(f"{self.name} needs a group of images, got one")


class SplitOperator(Operator[Details]):
    """An operator that divides an image into parts, NAME-1, NAME-2 and so on. It can only be a recipe's first step."""

    changes_colors = False

    @abstractmethod
    def find_parts(self, proxy: Proxy) -> Sequence[Details]:
        """Return the model of each part, as JSON values. `describe` must keep them, and `apply` take any image size."""

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> Details:
        raise ColoropsError(f"{self.name} has a model for each part. Call find_parts")
