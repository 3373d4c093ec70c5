"""Recipes: lists of steps that share one decode and one encode."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from colorops.batch.options import Options
from colorops.batch.plan import create_encoding
from colorops.errors import ArgumentError, UsageError, add_error_context
from colorops.files.delivery import OUTPUT_PROFILES
from colorops.files.formats import get_format_by_suffix
from colorops.operators.auxiliary import Anchor
from colorops.operators.parameters import get_parameter_specs, validate_path, validate_paths
from colorops.operators.protocol import SplitOperator
from colorops.operators.registry import load_operator
from colorops.operators.step import Step, get_path_flags
from colorops.validation import suggest_name, validate_choice

_OUTPUT_KEYS = ("format", "depth", "quality", "profile", "max-size", "strip")


@dataclass(frozen=True)
class Recipe:
    """The content of a recipe file."""

    steps: Sequence[Step]
    output: dict[str, Any] = field(default_factory=dict)
    """Defaults for the fields of `Options`."""

    def merge_options(self, options: Options) -> Options:
        """Fill the fields of `options` that are None from `output`."""
        defaults = {name: value for name, value in self.output.items() if getattr(options, name) is None}
        output_name = Path(options.out or ".")
        named_format = None if output_name.is_dir() else get_format_by_suffix(output_name.suffix)
        if named_format:
            defaults.pop("format", None)
        format = named_format or get_format_by_suffix(f".{str(options.format).lstrip('.')}")
        if format and not format.has_16_bits:  # the recipe's depth belongs to the format that was overridden
            defaults.pop("depth", None)
        return replace(options, **defaults)


def find_recipe(name: Path) -> Path:
    """Return the built-in recipe called `name`, unless there is none or a file has that name."""
    built_in = {path.stem: path for path in Path(__file__).with_name("recipes").glob("*.toml")}
    if not name.exists() and not name.suffix and len(name.parts) == 1:
        return built_in[validate_choice("a recipe that is not a file", name.name, list(built_in))]
    return name if name.is_file() else built_in.get(str(name).lower(), name)


def read_recipe(path: Path) -> Recipe:
    """Read and validate a TOML recipe. Raises `UsageError`, naming the file, the step and the key."""
    with add_error_context(path, UsageError):
        try:
            document = tomllib.loads(path.read_text("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise UsageError("it is not UTF-8 text. Give a TOML recipe, saved as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            hint = ". Put paths with backslashes in single quotes" if "\\" in error.doc else ""
            raise UsageError(f"it is not valid TOML: {error}{hint}") from error
        _check_keys(document, ("step", "output"))
        tables = document.get("step")
        if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise UsageError("it has no steps. Begin each step with the line [[step]]")
    steps = [_parse_step(table, f"{path}: step {number}", path.parent) for number, table in enumerate(tables, 1)]
    validate_step_order(steps)
    with add_error_context(f"{path}: [output]", UsageError):
        return Recipe(steps, _parse_output(document.get("output", {}), path.parent))


def validate_step_order(steps: Sequence[Step]) -> None:
    """Raise `UsageError` if the steps cannot run in this order."""
    grouped_steps = [step for step in steps if step.operator.is_grouped]
    for step in grouped_steps[1:]:
        with step.add_error_context():
            names = f"{grouped_steps[0].operator.name} and {step.operator.name}"
            raise UsageError(f"only one step may work on groups, got {names}. Split the recipe in two")
    for step in steps[1:]:
        with step.add_error_context():
            if step.operator.raw_policy == "only":
                raise UsageError(f"{step.operator.name} reads RAW data, so it must be the first step")
            if isinstance(step.operator, SplitOperator):
                raise UsageError(f"{step.operator.name} divides its input, so it must be the first step")


def _parse_step(table: dict[str, Any], label: str, directory: Path) -> Step:
    with add_error_context(label, UsageError):
        arguments = {key.replace("_", "-"): value for key, value in table.items()}
        if "operator" not in arguments:
            misspelled = [key for key in arguments if suggest_name(key, ["operator"])]
            raise UsageError("it has no key 'operator'" + (f", got {misspelled[0]!r}" if misspelled else ""))
        operator_type = load_operator(arguments.pop("operator"))
    label = f"{label} ({operator_type.name})"
    with add_error_context(label, UsageError):
        for flag in arguments.keys() & get_path_flags(operator_type):
            # An anchor may be the bare name of an input, wherever the inputs are.
            is_anchor = any(isinstance(each, Anchor) and each.flag == flag for each in operator_type.auxiliary_inputs)
            paths = validate_paths(flag, arguments[flag])
            arguments[flag] = [p if is_anchor and len(p.parts) == 1 else _resolve_path(p, directory) for p in paths]
        for spec in get_parameter_specs(operator_type.Parameters):
            if spec.annotation is Path and spec.flag in arguments:
                arguments[spec.flag] = _resolve_path(validate_path(spec.flag, arguments[spec.flag]), directory)
            elif spec.annotation in (Path, str) and spec.envvar and spec.flag not in arguments:
                arguments[spec.flag] = os.environ.get(spec.envvar) or None
        step = Step(operator_type, **arguments)
    step.label = label
    return step


def _parse_output(table: Any, directory: Path) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError("it must be one table. Begin it with the line [output]")
    _check_keys({key.replace("_", "-"): value for key, value in table.items()}, _OUTPUT_KEYS)
    output = {key.replace("-", "_"): value for key, value in table.items()}
    if "profile" in output and str(output["profile"]).lower() not in OUTPUT_PROFILES:
        path = _resolve_path(validate_path("profile", output["profile"]), directory)
        if not path.is_file():
            message = f"profile must be one of {', '.join(OUTPUT_PROFILES)} or an ICC file, got {output['profile']!r}"
            raise ArgumentError(message + suggest_name(output["profile"], OUTPUT_PROFILES))
        output["profile"] = path
    create_encoding(Options(**output))
    return output


def _check_keys(table: dict[str, Any], valid_keys: Sequence[str]) -> None:
    for key in table:
        if key not in valid_keys:
            hint = suggest_name(key, valid_keys) or f". The valid keys are {', '.join(valid_keys)}"
            raise ArgumentError(f"there is no key {key!r}{hint}")


def _resolve_path(path: Path, directory: Path) -> Path:
    """Resolve a path relative to the recipe, which may have been written on Windows."""
    path = directory / path.expanduser()
    return path if path.exists() else Path(str(path).replace("\\", "/"))
