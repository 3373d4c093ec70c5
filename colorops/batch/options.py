"""The options that all commands share."""

from dataclasses import dataclass, field
from os import PathLike

from colorops.batch.report import Item

type AnyPath = str | PathLike[str]


class Progress:
    """Receives progress events in the calling process. Override its methods to display them."""

    def phase(self, name: str, total: int) -> None:
        """A phase of `total` steps has begun."""

    def step(self) -> None:
        """One step of the current phase has ended."""

    def item(self, item: Item) -> None:
        """The outcome of a file is final."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags that all commands share, under the same names.

    Examples
    --------
    >>> options = Options(out="web", format="jpg", profile="srgb", max_size=2048, strip="gps")
    """

    out: AnyPath | None = None
    """The output directory; by default one beside the inputs. With one input, it may name the result itself."""
    recursive: bool = False
    format: str | None = None
    """"jpg", "png", "tif", "webp", "avif" or "heic"; by default each input's own, and "jpg" for RAW."""
    depth: int | None = None
    quality: int | None = None
    """From 1 to 100, for lossy formats; by default 95."""
    profile: AnyPath | None = None
    """"srgb", "p3", "adobe-rgb", "prophoto" or an ICC file; by default each input's own."""
    max_size: int | None = None
    """The maximum width and height of a result."""
    strip: str | None = None
    """"gps" removes the location, and "all" every tag but the profile and the mark of invented colour."""
    dry_run: bool = False
    jobs: int | None = None
    """The worker count; by default as many as the cores and the free memory allow."""
    overwrite: bool = False
    report: AnyPath | None = None
    review: AnyPath | None = None
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers see the files under the same paths."""
    progress: Progress = field(default_factory=Progress)
