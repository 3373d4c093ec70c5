"""The stored form of a call, from which `colorops review` repeats parts of it. Its paths are relative to the output."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from colorops.batch.digests import hash_value
from colorops.batch.job import Program
from colorops.batch.options import Options
from colorops.batch.plan import Plan
from colorops.batch.records import Record, RecordDirectory
from colorops.batch.report import Report
from colorops.files.delivery import OUTPUT_PROFILES
from colorops.operators.auxiliary import Anchor
from colorops.operators.step import Step

DIRECTORY_NAME = "invocations"
_OPTION_NAMES = ("recursive", "format", "depth", "quality", "max_size", "strip")


class InvocationWriter:
    """Stores a call while it runs, and its failures and group outputs when it ends, since no record lists those."""

    def __init__(self, program: Program, paths: Sequence[Path], options: Options, plan: Plan) -> None:
        self.records, self.job_count = RecordDirectory(plan.output_directory), len(plan.jobs)
        settings = {name: getattr(options, name) for name in _OPTION_NAMES}
        settings["out"] = self._encode(Path(options.out) if options.out else plan.output_directory)
        is_named = options.profile is None or str(options.profile).lower() in OUTPUT_PROFILES
        settings["profile"] = options.profile if is_named else self._encode(Path(str(options.profile)))
        steps = []
        for step, resolutions in zip(program.steps, plan.resolutions, strict=True):
            arguments = asdict(step.operator.parameters) | step.paths
            for declaration in step.operator.auxiliary_inputs:
                if isinstance(declaration, Anchor):  # its value may be a bare name
                    arguments[declaration.flag] = list(resolutions[declaration.role].files)
            steps.append({"operator": step.operator.name, "when": step.when, "arguments": self._encode(arguments)})
        inputs = self._encode(list(paths))
        call = {"command": program.command, "owner": program.owner, "steps": steps, "inputs": inputs}
        self.call = call | {"options": {name: self._encode(value) for name, value in settings.items()}}
        self.key = hash_value(self.call)

    def save_start(self) -> None:
        self._save({"pid": os.getpid()})

    def save_end(self, report: Report) -> None:
        if self.records.path.is_dir():
            failures = [item for item in report.items + report.products if item.error]
            self._save(
                {
                    "failures": [{"input": self.records.to_relative(i.input), "error": i.error} for i in failures],
                    "products": [self.records.to_relative(item.output) for item in report.products if item.output],
                }
            )

    def _save(self, state: Record) -> None:
        self.records.save(f"{DIRECTORY_NAME}/{self.key}", self.call | {"job_count": self.job_count} | state)

    def _encode(self, value: Any) -> Any:
        if isinstance(value, Path):  # a link to a file keeps its own name, after which its result is named
            directory, name = (value, "") if value.is_dir() else (value.parent, value.name)
            return {"path": f"{self.records.to_relative(directory)}/{name}"}
        if isinstance(value, dict):
            return {key: self._encode(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._encode, value))
        return value.item() if hasattr(value, "item") else value  # NumPy's scalars


@dataclass(frozen=True)
class Invocation:
    program: Program
    paths: list[Path]
    options: Options

    @classmethod
    def decode(cls, record: Record, records: RecordDirectory) -> Invocation:
        """Raises `UsageError` if an operator is not installed. Inputs that are gone are left out."""

        def decode_value(value: Any) -> Any:
            if isinstance(value, dict) and value.keys() == {"path"} and isinstance(value["path"], str):
                return _shorten_path(records.to_absolute(value["path"]))
            if isinstance(value, dict):
                return {key: decode_value(item) for key, item in value.items()}
            return list(map(decode_value, value)) if isinstance(value, list) else value

        steps = [Step(s["operator"], when=s["when"], **decode_value(s["arguments"])) for s in record["steps"]]
        paths = [path for path in decode_value(record["inputs"]) if path.exists()]
        program = Program(steps, record["command"], record["owner"], record["command"])
        return cls(program, paths, Options(**decode_value(record["options"])))


def _shorten_path(path: Path) -> Path:
    """Paths become labels in reports and review pages, which should not disclose the user's home directory."""
    try:
        return Path(os.path.relpath(path))
    except ValueError:  # another Windows drive
        return path
