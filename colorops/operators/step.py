"""An operator together with the values of its flags."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from colorops.errors import ArgumentError, ColoropsError, UsageError
from colorops.files.formats import get_format_by_suffix
from colorops.operators.outputs import GroupOutput
from colorops.operators.parameters import REQUIRED, get_parameter_specs, validate_paths
from colorops.operators.protocol import Operator, SplitOperator
from colorops.operators.registry import get_operator_version, load_operator
from colorops.validation import suggest_name, validate_choice


class Step:
    """One step of a recipe.

    Parameters
    ----------
    operator : str or type
        The name of a command, or a subclass of `Operator`.
    when : {"color", "monochrome"}, optional
        Run the step only on colour photographs, or only on gray and toned ones. Each image is classified once, as it
        arrives at the first step that has a condition.
    **arguments
        The command's flags, with underscores for hyphens. None stands for a flag that is not given.

    Raises
    ------
    UsageError
        If a key is unknown or missing, or a value is invalid.

    Examples
    --------
    >>> Step("apply", look="film.cube", strength=0.5).operator.parameters.strength
    0.5
    """

    def __init__(self, operator: str | type[Operator[Any]], /, *, when: str | None = None, **arguments: Any) -> None:
        is_class = isinstance(operator, type) and issubclass(operator, Operator)
        operator_type: Any = operator if is_class else load_operator(operator)  # type: ignore[arg-type]
        if not isinstance(getattr(operator_type, "name", None), str) or inspect.isabstract(operator_type):
            raise ArgumentError(f"operator must define name, fit and apply, got {operator_type.__name__}")
        values = {key.replace("_", "-"): value for key, value in arguments.items() if value is not None}
        specs = {spec.flag: spec for spec in get_parameter_specs(operator_type.Parameters)}
        path_flags = get_path_flags(operator_type)
        for flag in sorted(values.keys() - {*specs, *path_flags}):
            valid_flags = [*specs, *path_flags]
            hint = suggest_name(flag, valid_flags) or f". The valid keys are {', '.join(valid_flags) or 'none'}"
            raise ArgumentError(f"{operator_type.name} has no key {flag!r}{hint}")

        self.paths: dict[str, list[Path]] = {flag: validate_paths(flag, values.get(flag, ())) for flag in path_flags}
        """The values of the auxiliary inputs' and the group outputs' flags."""
        repeatable_flags = {each.flag for each in operator_type.auxiliary_inputs if each.is_repeatable}
        for flag, paths in self.paths.items():
            if len(paths) > 1 and flag not in repeatable_flags:
                raise ArgumentError(f"{flag} takes one path, got {len(paths)}: {', '.join(map(str, paths))}")
        given_flags = {flag for flag in values if flag in specs or self.paths[flag]}
        required_flags = [each.flag for each in operator_type.auxiliary_inputs if each.required]
        for flag in [*required_flags, *(flag for flag, spec in specs.items() if spec.default is REQUIRED)]:
            if flag not in given_flags:
                raise ArgumentError(f"{operator_type.name} needs a value for {flag!r}")
        operator_type.validate_flags(given_flags)

        self.outputs: list[tuple[GroupOutput, Path]] = [
            (output, path) for output in operator_type.group_outputs for path in self.paths[output.flag]
        ]
        """The group outputs that are requested, with their flags' values."""
        for output, path in self.outputs:
            output.validate_path(path)
        fields = {spec.name: spec.validate(values[flag]) for flag, spec in specs.items() if flag in values}
        output_kinds = [output.kind for output, _ in self.outputs]
        self.operator: Operator[Any] = operator_type(operator_type.Parameters(**fields), output_kinds)
        formats = {output.kind: get_format_by_suffix(path.suffix) for output, path in self.outputs if output.is_image}
        self.operator.output_formats = {kind: format for kind, format in formats.items() if format}
        self.when = None if when is None else validate_choice("when", when, ("color", "monochrome"))
        if self.when and (self.operator.is_grouped or isinstance(self.operator, SplitOperator)):
            raise ArgumentError(f"when needs a step with one result for each single image, got {operator_type.name}")
        self.label: str | None = None
        """The position in a recipe, for messages."""

    def get_signature(self) -> object:
        """Return the values on which the step's results depend, besides files."""
        operator = self.operator
        version = get_operator_version(operator.name) or _read_source(operator)
        return [operator.name, version, operator.get_signature(), *filter(None, [self.when])]

    @contextmanager
    def add_error_context(self, flag: str | None = None) -> Iterator[None]:
        """Re-raise a `ColoropsError` as a `UsageError` that names the recipe's step and key, if there is a recipe."""
        try:
            yield
        except ColoropsError as error:
            context = f"{self.label}{f', key {flag!r}' if flag else ''}: " if self.label else ""
            raise UsageError(f"{context}{error}") from error


def get_path_flags(operator_type: type[Operator[Any]]) -> list[str]:
    """Return the flags of the auxiliary inputs and of the group outputs, each once."""
    auxiliary_flags = [each.flag for each in operator_type.auxiliary_inputs]
    return list(dict.fromkeys(auxiliary_flags + [each.flag for each in operator_type.group_outputs]))


def _read_source(operator: Operator[Any]) -> list[str]:
    """Stand in for the version of an operator of a script or a notebook, so that editing it redoes its results."""
    sources = []
    for function in filter(inspect.isfunction, vars(type(operator)).values()):
        with suppress(OSError):
            sources.append(inspect.getsource(function))
    return sources
