"""Running any operator or recipe on files."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from colorops.batch.job import Program
from colorops.batch.options import AnyPath, Options, Progress
from colorops.batch.report import Item, Report
from colorops.batch.runner import run_batch
from colorops.errors import ArgumentError
from colorops.operators.parameters import validate_paths
from colorops.operators.protocol import Operator
from colorops.operators.recipe import find_recipe, read_recipe, validate_step_order
from colorops.operators.step import Step
from colorops.validation import validate_type

__all__ = ["Item", "Options", "Progress", "Report", "run_operator", "run_recipe"]


def run_operator(
    operator: str | type[Operator[Any]],
    inputs: AnyPath | Iterable[AnyPath],
    /,
    *,
    options: Options | None = None,
    **arguments: Any,
) -> Report:
    """Run one operator on files and directories.

    Parameters
    ----------
    operator : str or type
        The name of a command, or a subclass of `Operator`, which may be defined in a script or a notebook.
    inputs : path or iterable of paths
        Files and directories.
    options : Options, optional
        The flags that all commands share.
    **arguments
        The operator's own flags, with underscores for hyphens.

    Returns
    -------
    Report
        It has an item for each input, also for those that failed.

    Raises
    ------
    UsageError
        If the call is invalid. Nothing has been written then.

    Examples
    --------
    >>> run_operator("apply", "photo.jpg", look="film.cube", strength=0.5).ok
    True
    """
    step = Step(operator, **arguments)
    name = step.operator.name
    return _run_program(Program([step], name, name, step.operator.directory_name or name), inputs, options)


def run_recipe(
    recipe: AnyPath | Sequence[Step], inputs: AnyPath | Iterable[AnyPath], *, options: Options | None = None
) -> Report:
    """Run several operators in a row, with one decode and one encode for each file and 16 bits in between.

    Parameters
    ----------
    recipe : path or sequence of Step
        A TOML file, the name of the built-in recipe "shoebox", or the steps.
    inputs : path or iterable of paths
        Files and directories.
    options : Options, optional
        The flags that all commands share. Those that are set override the file's ``[output]`` table.

    Returns
    -------
    Report
        It has an item for each input, also for those that failed.

    Raises
    ------
    UsageError
        If the recipe or the call is invalid. Nothing has been written then.

    Examples
    --------
    >>> steps = [Step("match", to="target.jpg"), Step("apply", look="film.cube")]
    >>> report = run_recipe(steps, "photo.jpg", options=Options(out="web", max_size=100))
    >>> report.items[0].output.as_posix()
    'web/photo.jpg'
    """
    options = validate_type("options", options or Options(), Options)
    if isinstance(recipe, str | os.PathLike):
        path = find_recipe(Path(recipe))
        content = read_recipe(path)
        program = Program(content.steps, "run", f"run {path.name}", path.stem, protected=[path])
        return _run_program(program, inputs, content.merge_options(options))
    steps: list[Any] = list(recipe) if isinstance(recipe, Sequence) else []
    if not (steps and all(isinstance(step, Step) for step in steps)):
        raise ArgumentError(f"recipe must be a path or a non-empty sequence of Step, got {recipe!r:.80}")
    validate_step_order(steps)
    names = "+".join(step.operator.name for step in steps)
    return _run_program(Program(steps, "run", f"run {names}", names), inputs, options)


def _run_program(program: Program, inputs: AnyPath | Iterable[AnyPath], options: Options | None) -> Report:
    options = validate_type("options", options or Options(), Options)
    paths = validate_paths("inputs", inputs)
    if not options.review:
        return run_batch(program, paths, options)
    from colorops.review.page import write_review

    return run_batch(program, paths, options, write_review)
