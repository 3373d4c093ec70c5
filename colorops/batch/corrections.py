"""Corrections: what a user has changed about single results. `colorops review` writes them, and every run reads them.

They lie among the results, so that they move with them. `docs/review.md` describes the format.
"""

import json
import os
import posixpath
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from colorops.atomic import write_atomically
from colorops.batch.digests import hash_file, hash_value
from colorops.batch.job import Job
from colorops.errors import ColoropsError, add_error_context
from colorops.files.find import CORRECTIONS_DIRECTORY_NAME
from colorops.operators.auxiliary import Anchor
from colorops.operators.parameters import get_adjustable_specs
from colorops.operators.step import Step
from colorops.validation import validate_choice

FORMAT = 1

type Verdict = Literal["accepted", "flagged"]


@dataclass(frozen=True)
class Stroke:
    """A click or a brush stroke. Coordinates are fractions of the width and height, and `radius` of the longer side."""

    points: list[tuple[float, float]]
    radius: float
    color: tuple[int, int, int]


@dataclass(frozen=True)
class Painting:
    """The editable source of a hints layer or a mask. A run reads only the image that was rendered from it."""

    strokes: list[Stroke]
    sha256: str
    """Of the rendered image, to detect that another program has edited it."""
    base: str | None = None
    """The image under the strokes."""


@dataclass(frozen=True)
class StepCorrection:
    parameters: dict[str, float] = field(default_factory=dict)
    files: dict[str, list[str]] = field(default_factory=dict)
    """Replaces the auxiliary files of each role. Paths are relative to the directory of corrections."""
    is_anchor: bool | None = None
    painting: Painting | None = None


@dataclass(frozen=True)
class Correction:
    input: str | None = None
    """The input's file name; None for a group output."""
    verdict: Verdict | None = None
    group_name: str | None = None
    """The tag in the names of the group's outputs, so that they keep their names under another anchor."""
    steps: dict[str, StepCorrection] = field(default_factory=dict)
    """By the keys of `get_step_keys`."""


def get_step_keys(steps: Sequence[Step]) -> list[str]:
    """Return the operators' names, numbered from their second use. Unlike indices, they survive editing a recipe."""
    names = [step.operator.name for step in steps]
    return [name + (f"-{count + 1}" if (count := names[:i].count(name)) else "") for i, name in enumerate(names)]


@dataclass(frozen=True)
class CorrectionStore:
    """The corrections of the results in `output_directory`."""

    output_directory: Path

    @property
    def path(self) -> Path:
        return self.output_directory / CORRECTIONS_DIRECTORY_NAME

    def find(self, output: Path, input_path: Path | None) -> tuple[str, Correction]:
        """Return the key and the correction of a result, or of a group output if `input_path` is None.

        A result's key lacks its suffix, so that it survives another --format, unless another input has that key.
        """
        if input_path is None:
            return output.name, self.load(output.name) or Correction()
        name = os.path.relpath(output, self.output_directory).replace(os.sep, "/")
        stem = posixpath.splitext(name)[0]
        by_stem = self.load(stem)
        if by_stem and by_stem.input == input_path.name:
            return stem, by_stem
        by_name = self.load(name)
        if by_name and by_name.input == input_path.name:
            return name, by_name
        return name if by_stem else stem, Correction(input_path.name)

    def load(self, key: str) -> Correction | None:
        """Raises `ColoropsError` if the file is damaged, since rendering without it would discard the user's work."""
        path = self.path / f"{key}.json"
        if not os.path.isfile(path):
            return None
        try:
            document = dict(json.loads(path.read_bytes()))
            if (format := document.pop("format", None)) != FORMAT:
                raise ColoropsError(f"its correction {path} has the format {format}, not {FORMAT}. Update colorops")
            return _create_validator().validate_python(document)
        except (ValueError, TypeError) as error:
            reason = " ".join(str(error).split())[:120]
            raise ColoropsError(f"its correction {path} is invalid ({reason}). Repair or delete that file") from error

    def save(self, key: str, correction: Correction) -> None:
        fields = asdict(correction, dict_factory=lambda pairs: {k: v for k, v in pairs if v not in (None, {})})
        with write_atomically(self.path / f"{key}.json") as file:
            file.write(json.dumps({"format": FORMAT} | fields).encode() + b"\n")

    def resolve_file(self, name: str) -> Path:
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            raise ColoropsError(f"its correction names {name}, which is outside {self.path}. Copy the file there")
        return self.path / name

    def compute_digest(self, correction: Correction) -> str | None:
        """Return a digest of what `correction` changes in the image, or None if it changes nothing."""
        changes = {}
        for key, step in sorted(correction.steps.items()):
            files = {role: [hash_file(self.resolve_file(name)) for name in names] for role, names in step.files.items()}
            if files or step.parameters or step.is_anchor is not None:
                changes[key] = [sorted(step.parameters.items()), sorted(files.items()), step.is_anchor]
        return hash_value(changes) if changes else None

    def correct_job(self, job: Job, steps: Sequence[Step], correction: Correction) -> Job:
        """Return `job` with the parameters and the auxiliary files of `correction`."""
        if not correction.steps:
            return job
        auxiliary_files, parameters, forced_steps = [], [], set()
        for index, (key, step) in enumerate(zip(get_step_keys(steps), steps, strict=True)):
            change, files = correction.steps.get(key, StepCorrection()), dict(job.auxiliary_files[index])
            for declaration in step.operator.auxiliary_inputs:
                if isinstance(declaration, Anchor) and change.is_anchor is not None:
                    files[declaration.role] = (job.input,) * change.is_anchor
                elif declaration.role in change.files:
                    files[declaration.role] = tuple(map(self.resolve_file, change.files[declaration.role]))
                    if files[declaration.role]:
                        files.pop(declaration.replaces or "", None)
                        forced_steps.add(index)
            specs = {spec.name: spec for spec in get_adjustable_specs(step.operator)}
            with add_error_context(f"its correction in {self.path} is invalid"):
                names = [validate_choice("parameter", name, list(specs)) for name in sorted(change.parameters)]
                parameters.append({name: specs[name].validate(change.parameters[name]) for name in names})
            auxiliary_files.append(files)
        return replace(
            job,
            auxiliary_files=auxiliary_files,
            parameters={index: values for index, values in enumerate(parameters) if values},
            forced_steps=frozenset(forced_steps),
            group_name=correction.group_name,
        )


@cache
def _create_validator() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Correction)
