"""The `plugins` commands."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from colorops.errors import ColoropsError, format_error
from colorops_cli.batch_commands import get_single_path

plugins_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

HostName = Annotated[
    Literal["darktable", "gimp", "hugin", "digikam", "lightroom"], typer.Argument(case_sensitive=False)
]
HostDirectory = Annotated[
    Path | None, typer.Option("--folder", metavar="DIR", description="The host's directory, if not the usual one.")
]


def _create_job_option(metavar: str, action: str) -> Any:
    return typer.Option(metavar=metavar, description=f"For digiKam and Lightroom: {action}.")


@plugins_app.callback()
def handle_errors(context: typer.Context) -> None:
    """Put colorops into darktable, GIMP, Hugin, digiKam or Lightroom.

    \b
    Example:
      colorops plugins install darktable
    """
    context.with_resource(_exit_on_error())


@plugins_app.command("list")
def list_hosts() -> None:
    """Show the hosts, their directories, and whether the plugin is installed.

    \b
    Example:
      colorops plugins list
    """
    from colorops_plugins import HOSTS, Machine

    machine = Machine()
    for name, host in HOSTS.items():
        directory = host.get_directory(machine)
        state = "installed" if host.list_installed_files(machine, directory) else "not installed"
        typer.echo(f"{name:10} " + ("a line to paste" if name == "digikam" else f"{state:14} {directory}"))


@plugins_app.command("install")
def install_plugin(
    name: HostName,
    directory: HostDirectory = None,
    ref: Annotated[list[Path] | None, _create_job_option("FILE_OR_DIR", "colorize from this; repeatable")] = None,
    to: Annotated[list[Path] | None, _create_job_option("FILE_OR_DIR", "match to this")] = None,
    look: Annotated[list[Path] | None, _create_job_option("FILE", "apply this look")] = None,
    recipe: Annotated[list[Path] | None, _create_job_option("FILE.toml", "run this recipe")] = None,
) -> None:
    """Install or update a host's plugin.

    \b
    Example:
      colorops plugins install gimp
      colorops plugins install digikam --recipe web.toml
    """
    from colorops_plugins import HOSTS, Machine

    calls: list[Sequence[str]] = []
    if ref:
        calls.append(["batch-colorize", *(word for path in ref for word in ("--ref", str(path.resolve(strict=True))))])
    for command, flag, paths in (("match", "to", to), ("apply", "look", look)):
        if path := get_single_path(flag, paths):
            calls.append([command, f"--{flag}", str(path.resolve(strict=True))])
    if path := get_single_path("recipe", recipe):
        from colorops.operators.recipe import read_recipe

        read_recipe(path)  # the host would hide the message of a mistake
        calls.append(["run", str(path.resolve())])
    typer.echo(HOSTS[name].install(Machine(), directory or HOSTS[name].get_directory(Machine()), calls))


@plugins_app.command("uninstall")
def uninstall_plugin(name: HostName, directory: HostDirectory = None) -> None:
    """Remove a host's plugin.

    \b
    Example:
      colorops plugins uninstall gimp
    """
    from colorops_plugins import HOSTS, Machine

    typer.echo(HOSTS[name].uninstall(Machine(), directory or HOSTS[name].get_directory(Machine())))


@plugins_app.command("darktable-job", hidden=True)
def run_darktable_job(directory: Path) -> None:
    from colorops_plugins.darktable.job import run_job

    sys.exit(run_job(directory, _run_in_process))


@plugins_app.command("hugin-step", hidden=True)
def run_hugin_step(tiles: list[Path], report: Annotated[Path, typer.Option()]) -> None:
    from colorops_plugins.hugin.step import harmonize_remapped

    sys.exit(harmonize_remapped(tiles, report, _run_in_process))


@plugins_app.command("digikam-step", hidden=True)
def run_digikam_step(input_path: Path, output_path: Path, call: list[str]) -> None:
    from colorops_plugins.digikam.step import run_step

    sys.exit(run_step(input_path, output_path, call, _run_in_process))


def _run_in_process(arguments: Sequence[str]) -> int:
    """Return the exit status of `colorops ARGUMENTS`, without the cost of a second process."""
    from colorops_cli.app import app

    try:
        app(list(arguments), prog_name="colorops")
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    return 0


@contextmanager
def _exit_on_error() -> Iterator[None]:
    try:
        yield
    except (ColoropsError, OSError) as error:
        typer.echo(f"Error: {format_error(error)}", err=True)
        sys.exit(2)
