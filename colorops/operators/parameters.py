"""The fields of an operator's `Parameters` dataclass: their declaration and their validation."""

import dataclasses
import math
import os
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from colorops.errors import ArgumentError
from colorops.validation import validate_choice, validate_integer, validate_number, validate_type

if TYPE_CHECKING:
    from colorops.operators.protocol import Operator

REQUIRED: Any = dataclasses.MISSING


@dataclass(frozen=True)
class ParameterSpec:
    """One field of a `Parameters` dataclass."""

    name: str
    annotation: Any
    """bool, int, float, str, Path or a `Literal`."""
    default: Any
    help: str = ""
    minimum: float = -math.inf
    maximum: float = math.inf
    metavar: str | None = None
    envvar: str | None = None

    @property
    def flag(self) -> str:
        return self.name.replace("_", "-")

    @property
    def choices(self) -> tuple[Any, ...]:
        return typing.get_args(self.annotation) if typing.get_origin(self.annotation) is Literal else ()

    def validate(self, value: Any) -> Any:
        """Return `value` in the field's type, or raise `ArgumentError`."""
        if self.choices:
            return validate_choice(self.flag, value, self.choices)
        if self.annotation is float:
            return validate_number(self.flag, value, self.minimum, self.maximum)
        if self.annotation is int:
            return validate_integer(self.flag, value, self.minimum, self.maximum)
        if self.annotation is Path:
            return validate_path(self.flag, value)
        return validate_type(self.flag, value, self.annotation)


def parameter(
    default: Any = REQUIRED,
    help: str = "",
    *,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    metavar: str | None = None,
    envvar: str | None = None,
) -> Any:
    """Declare a field of a `Parameters` dataclass, with the help text and the bounds of its flag."""
    metadata = {"help": help, "minimum": minimum, "maximum": maximum, "metavar": metavar, "envvar": envvar}
    return dataclasses.field(default=default, metadata={"colorops": metadata})


def declare_strength() -> Any:
    """Declare the usual `strength` field."""
    return parameter(1.0, "0 is no effect, and 1 the full effect.", minimum=0, metavar="S")


def get_parameter_specs(parameters_type: type) -> list[ParameterSpec]:
    """Describe the fields of a `Parameters` dataclass. `X | None` counts as `X`."""
    annotations, specs = typing.get_type_hints(parameters_type), []
    for field in dataclasses.fields(parameters_type):
        annotation = annotations[field.name]
        if typing.get_origin(annotation) is typing.Union:
            annotation = next(member for member in typing.get_args(annotation) if member is not type(None))
        specs.append(ParameterSpec(field.name, annotation, field.default, **field.metadata.get("colorops", {})))
    return specs


def get_adjustable_specs(operator: Operator[Any]) -> list[ParameterSpec]:
    """Return the parameters that a correction may override: the floats, and a strength for blending with the input."""
    specs = [spec for spec in get_parameter_specs(operator.Parameters) if spec.annotation is float]
    if operator.changes_colors and not operator.is_grouped and not hasattr(operator.parameters, "strength"):
        specs.append(ParameterSpec("strength", float, 1.0, minimum=0))
    return specs


def validate_path(name: str, value: Any) -> Path:
    """Return `value` as a `Path`, or raise `ArgumentError`."""
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise ArgumentError(f"{name} must be a path, got {value!r:.80}")
    return Path(value)


def validate_paths(name: str, value: Any) -> list[Path]:
    """Return one path, or an iterable of paths, as a list."""
    is_sequence = isinstance(value, typing.Iterable) and not isinstance(value, str | bytes | dict)
    return [validate_path(name, item) for item in (value if is_sequence else [value])]
