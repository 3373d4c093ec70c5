"""The operators that are available by name: the entry points of the group `colorops.operators`."""

import ast
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from colorops.errors import ArgumentError, UsageError

if TYPE_CHECKING:
    from colorops.operators.protocol import Operator

ENTRY_POINT_GROUP = "colorops.operators"

_registered: dict[str, type[Operator[Any]]] = {}


def register_operator[T: type[Operator[Any]]](operator_type: T) -> T:
    """Class decorator that makes an operator of a script or a notebook available to recipes under its `name`."""
    _registered[operator_type.name] = operator_type
    return operator_type


def get_operator_names() -> list[str]:
    """Return the names of all operators, without importing any."""
    return list(_find_entry_points() | _registered)


def load_operator(name: str) -> type[Operator[Any]]:
    """Import the operator called `name`. Raises `UsageError` if there is none, or if its package is broken."""
    from colorops.operators.protocol import Operator
    from colorops.validation import validate_choice

    name = validate_choice("operator", name, get_operator_names())
    if name in _registered:
        return _registered[name]
    entry_point = _find_entry_points()[name]
    try:
        loaded = entry_point.load()
    except Exception as error:
        raise UsageError(f"the operator {name} cannot be imported ({error!r}). Reinstall its package") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Operator) and getattr(loaded, "name", None) == name):
        raise ArgumentError(f"the entry point {entry_point.value} must be an Operator subclass with the name {name!r}")
    return loaded


def get_operator_summary(name: str) -> str:
    """Return the first line of an operator's docstring.

    The source is parsed where it is available, because importing every operator would make `--help` five times slower.
    """
    docstring = None
    with suppress(KeyError, ImportError, SyntaxError, AttributeError, TypeError):
        entry_point = _find_entry_points()[name]
        spec: Any = find_spec(entry_point.module)
        for node in ast.parse(spec.loader.get_source(entry_point.module)).body:
            if isinstance(node, ast.ClassDef) and node.name == entry_point.attr:
                docstring = ast.get_docstring(node)
    try:
        return (docstring or load_operator(name).__doc__ or "").strip().partition("\n")[0]
    except UsageError:
        return "Cannot be loaded; run it to see the cause."


def get_operator_version(name: str) -> str | None:
    """Return the version of the package that provides an operator, or None if no package does."""
    entry_point = None if name in _registered else _find_entry_points().get(name)
    return entry_point.dist.version if entry_point and entry_point.dist else None


@cache
def _find_entry_points() -> dict[str, EntryPoint]:
    found: dict[str, EntryPoint] = {}
    # The built-in operators come first, so that no other package can take over their names.
    for entry_point in sorted(
        entry_points(group=ENTRY_POINT_GROUP), key=lambda p: not p.module.startswith("colorops.")
    ):
        found.setdefault(entry_point.name, entry_point)
    return found
