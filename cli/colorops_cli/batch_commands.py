"""The commands that process images: one for each operator, and `run`."""

import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from colorops.errors import ArgumentError, UsageError, format_error
from colorops.operators.registry import load_operator
from colorops_cli.flags import create_argument, create_common_options, create_operator_options

if TYPE_CHECKING:
    from colorops.operators import Options, Report

EXIT_INTERRUPTED = 130


def create_operator_command(name: str) -> Any:
    """Import an operator, and build its command from its declarations."""
    from colorops.operators.auxiliary import AuxiliaryInput
    from colorops.operators.run import run_operator

    operator_type = load_operator(name)
    lists_inputs = any(
        type(each).list_inputs is not AuxiliaryInput.list_inputs for each in operator_type.auxiliary_inputs
    )
    metavar = operator_type.input_name.upper()
    inputs = create_argument("inputs", list[Path] | None, metavar, "Files and directories.", required=not lists_inputs)

    def run(inputs: list[Path] | None, options: Options, **arguments: Any) -> Report:
        return run_operator(operator_type, inputs or [], options=options, **arguments)

    return _create_command(name, operator_type.__doc__ or "", [inputs, *create_operator_options(operator_type)], run)


def create_recipe_command() -> Any:
    def run(recipe: Path, inputs: list[Path] | None, options: Options) -> Report:
        """Run the steps of a recipe, with one decode and one encode.

        Example:
          colorops run web.toml shoot/ -o web/
        """
        from colorops.operators.run import run_recipe

        return run_recipe(recipe, inputs or [], options=options)

    recipe = create_argument(
        "recipe", Path, "RECIPE", "A TOML file, or shoebox: split, restore and colorize scans of prints."
    )
    inputs = create_argument("inputs", list[Path] | None, "INPUTS", "Files and directories.", required=False)
    return _create_command("run", run.__doc__ or "", [recipe, inputs], run)


def _create_command(
    name: str, docstring: str, parameters: Sequence[inspect.Parameter], run: Callable[..., Report]
) -> Any:
    common_options = create_common_options()
    if clashes := {each.name for each in parameters} & {each.name for each in common_options}:
        raise UsageError(f"the operator {name} declares {clashes.pop()!r}, which is a common flag. Rename it")

    def run_command(**arguments: Any) -> None:
        from colorops.batch.options import Options
        from colorops_cli.console import Console

        flags = {each.name: arguments.pop(each.name) for each in common_options}
        with Console(quiet=flags.pop("quiet"), dry_run=flags["dry_run"]) as console:
            try:
                flags |= {flag: get_single_path(flag, flags[flag]) for flag in ("out", "report", "review")}
                report = run(**arguments, options=Options(**flags, progress=console))
            except KeyboardInterrupt:
                console.print_error("Stopped. What was finished is kept; run the same command again to continue.")
                sys.exit(EXIT_INTERRUPTED)
            except Exception as error:
                console.print_error(f"Error: {format_error(error)}")
                sys.exit(2 if isinstance(error, UsageError) else 1)
            console.print_summary(report, flags["review"])
        sys.exit(0 if report.ok else 1)

    function: Any = run_command
    function.__signature__ = inspect.Signature([*parameters, *common_options])
    function.__annotations__ = {each.name: each.annotation for each in function.__signature__.parameters.values()}
    command_app = typer.Typer(add_completion=False, rich_markup_mode=None)
    description = inspect.cleandoc(docstring).replace("\nExample:", "\n\b\nExample:")  # \b keeps the line breaks
    command_app.command(name, description=description)(function)
    return typer.main.get_command(command_app)


def get_single_path(flag: str, paths: Sequence[Path] | None) -> Path | None:
    """Return the value of a flag that may be given once."""
    if paths and len(set(paths)) > 1:
        raise ArgumentError(f"--{flag} takes one path, got {len(paths)}: {', '.join(map(str, paths))}")
    return paths[0] if paths else None
