"""The flags of the batch commands: those that all share, and those that an operator declares."""

import dataclasses
import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from colorops.operators.protocol import Operator


def create_option(
    name: str, annotation: Any, description: str, *declarations: str, default: Any = None, **settings: Any
) -> inspect.Parameter:
    """Return the function parameter from which Typer builds the option `--name`."""
    flag = name.replace("_", "-")
    is_negatable = default is True or annotation == bool | None
    declarations = (*declarations, f"--{flag}/--no-{flag}" if is_negatable else f"--{flag}")
    option = typer.Option(*declarations, description=description, readable=False, case_sensitive=False, **settings)
    annotated: Any = Annotated[annotation, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotated)


def create_argument(
    name: str, annotation: Any, metavar: str, description: str, *, required: bool = True
) -> inspect.Parameter:
    """Return the function parameter of a positional argument. The library checks the paths, one by one."""
    annotated: Any = Annotated[annotation, typer.Argument(metavar=metavar, description=description, readable=False)]
    default = inspect.Parameter.empty if required else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotated)


def create_common_options() -> list[inspect.Parameter]:
    """Return an option for each field of `Options`, and `quiet`."""

    def create_switch(name: str, description: str, *declarations: str) -> inspect.Parameter:
        return create_option(name, bool, description, *declarations, default=False)

    paths = list[Path] | None  # a repeated flag is an error, and must not be dropped silently
    return [
        create_option("out", paths, "The output directory; by default one beside the inputs.", "-o", metavar="DIR"),
        create_switch("recursive", "Descend into subdirectories.", "-r"),
        create_option(
            "format", str | None, "By default the input's own; jpg for RAW.", metavar="jpg|png|tif|webp|avif|heic"
        ),
        create_option("depth", int | None, "Bits; by default the input's own.", metavar="8|16"),
        create_option("quality", int | None, "Of lossy formats, from 1 to 100; by default 95.", metavar="N"),
        create_option(
            "profile",
            str | None,
            "Convert to srgb, p3, adobe-rgb, prophoto or an ICC file; by default the input's own.",
            metavar="NAME|FILE",
        ),
        create_option("max_size", int | None, "Reduce the longer side to this; never enlarge.", metavar="PIXELS"),
        create_option("strip", str | None, "Remove the location, or all metadata.", metavar="gps|all"),
        create_switch("dry_run", "List what would be done, and write nothing."),
        create_option("jobs", int | None, "Workers; by default what the cores and memory allow.", "-j", metavar="N"),
        create_switch("overwrite", "Redo everything, and replace edited or foreign files. Never an input."),
        create_option("report", paths, "Write a machine-readable report.", metavar="FILE.json"),
        create_option("review", paths, "Write a page of before and after images.", metavar="FILE.html"),
        create_option("scheduler", str | None, "Run on this Dask cluster.", metavar="ADDRESS"),
        create_switch("quiet", "Print errors only.", "-q"),
    ]


def create_operator_options(operator_type: type[Operator[Any]]) -> list[inspect.Parameter]:
    """Return the options for an operator's auxiliary inputs, parameters and group outputs."""
    from colorops.operators.parameters import get_parameter_specs

    options: dict[str, inspect.Parameter] = {}

    def add_path_option(flag: str, description: str, metavar: str, *, required: bool = False) -> None:
        name, default = flag.replace("-", "_"), inspect.Parameter.empty if required else None
        annotation = list[Path] if required else list[Path] | None
        options.setdefault(flag, create_option(name, annotation, description, default=default, metavar=metavar))

    for auxiliary in operator_type.auxiliary_inputs:
        add_path_option(auxiliary.flag, auxiliary.help, auxiliary.metavar, required=auxiliary.required)
    for spec in get_parameter_specs(operator_type.Parameters):
        default = inspect.Parameter.empty if spec.default is dataclasses.MISSING else spec.default
        annotation = Literal[spec.choices] if spec.choices else spec.annotation
        options[spec.flag] = create_option(
            spec.name,
            annotation | None if default is None else annotation,
            spec.help,
            default=default,
            metavar=spec.metavar,
            envvar=spec.envvar,
        )
    for output in operator_type.group_outputs:
        add_path_option(output.flag, output.help, "FILE")
    return list(options.values())
