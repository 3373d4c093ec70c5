"""The units of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from colorops.files.write import Encoding
from colorops.operators.protocol import Details, SplitOperator
from colorops.operators.step import Step

type AuxiliaryFiles = Mapping[str, tuple[Path, ...]]
type Parts = dict[tuple[Path, int], list[Details] | str]
"""By input and page: the models of a `SplitOperator`, or the reason why it failed."""


@dataclass(frozen=True)
class Program:
    """The steps of a batch: one for a command, or those of a recipe."""

    steps: Sequence[Step]
    command: str
    """The report's `command`."""
    owner: str
    """Identifies the command or the recipe in resume records."""
    directory_name: str
    protected: Sequence[Path] = ()

    @property
    def is_splitting(self) -> bool:
        return isinstance(self.steps[0].operator, SplitOperator)


@dataclass(frozen=True)
class Job:
    """One output, and what it is made from."""

    input: Path
    pages: range
    output: Path
    encoding: Encoding
    auxiliary_files: Sequence[AuxiliaryFiles]
    """For each step, the files by role."""
    is_split: bool = False
    """Whether other jobs have the other pages of `input`."""
    part: Details | None = None
    """The model of a first step that is a `SplitOperator`."""
    part_number: int | None = None
    parameters: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    """The values that a correction overrides, by step index."""
    forced_steps: frozenset[int] = frozenset()
    """The steps for which a correction gives a file. They run whatever their condition."""
    group_name: str | None = None
    """That of its correction."""

    @property
    def label(self) -> str:
        tags = [f"page {self.pages.start + 1}"] * self.is_split + [f"part {self.part_number}"] * bool(self.part_number)
        return f"{self.input} ({', '.join(tags)})" if tags else str(self.input)
