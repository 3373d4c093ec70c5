"""The report of a batch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from colorops.version import __version__

FORMAT = 1

Status = Literal["done", "skipped", "failed", "planned"]


@dataclass
class Item:
    """The outcome of one input, or of one group output such as a look or a merge."""

    input: Path
    """For a group output, the group's anchor."""
    output: Path | None
    status: Status
    """"planned" occurs only in a dry run."""
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """The command's metrics, such as "confidence" or "ev"."""

    @classmethod
    def failure(cls, input: Path, reason: str) -> Item:
        return cls(input, None, "failed", f"{input}: {reason}")

    def to_dict(self) -> dict[str, Any]:
        fields = {"input": str(self.input), "output": self.output and str(self.output), "status": self.status}
        messages = {name: value for name, value in (("error", self.error), ("notes", self.notes)) if value}
        return fields | messages | {name: value for name, value in self.details.items() if name != "evidence"}


@dataclass
class Report:
    """The outcome of a batch."""

    command: str
    out: Path
    items: list[Item]
    """One for each input, in the order of the inputs; one for each page, if pages get outputs of their own."""
    products: list[Item] = field(default_factory=list)
    """The group outputs: looks, panoramas, merges and projects."""
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False
    """Whether Ctrl-C stopped the batch; `items` then holds only what had ended."""

    def count(self, status: Status) -> int:
        return sum(item.status == status for item in self.items)

    @property
    def ok(self) -> bool:
        """Whether everything was done or was up to date."""
        return not self.interrupted and all(item.status != "failed" for item in self.items + self.products)

    def to_json(self) -> str:
        document = {
            "command": self.command,
            "format": FORMAT,
            "version": __version__,
            "out": str(self.out),
            "interrupted": self.interrupted,
            "notes": self.notes,
            "items": [item.to_dict() for item in self.items],
            "products": [item.to_dict() for item in self.products],
        }
        return json.dumps(document, indent=1) + "\n"
