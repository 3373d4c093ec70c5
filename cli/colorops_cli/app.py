"""The command group. An operator is imported only when its command runs, so that `--help` is quick."""

import sys
from typing import Annotated, Any, Literal

import typer
import typer.completion
from typer.core import TyperCommand, TyperGroup

from colorops.errors import UsageError
from colorops.operators.registry import get_operator_names, get_operator_summary
from colorops.version import __version__
from colorops_cli.batch_commands import create_operator_command, create_recipe_command
from colorops_cli.plugins import plugins_app
from colorops_cli.review import review_results


class RegistryGroup(TyperGroup):
    """Has a command for each operator of the registry."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.operator_names = [name for name in get_operator_names() if name not in ("run", *self.commands)]
        placeholders = {name: TyperCommand(name) for name in (*self.operator_names, "run")}
        self.commands = placeholders | dict(self.commands)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for name in self.operator_names:
            self.commands[name] = TyperCommand(name, help=get_operator_summary(name))
        self.commands["run"] = create_recipe_command()
        super().format_commands(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        try:
            if args[0] in self.operator_names:
                self.commands[args[0]] = create_operator_command(args[0])
            elif args[0] == "run":
                self.commands["run"] = create_recipe_command()
        except UsageError as error:
            typer.echo(f"Error: {error}", err=True)
            sys.exit(2)
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=RegistryGroup,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("review")(review_results)
app.add_typer(plugins_app, name="plugins")
typer.completion.completion_init()


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"colorops {__version__}")
        raise typer.Exit


def _print_completion_script(shell: str | None) -> None:
    if shell:
        script = typer.completion.get_completion_script(
            prog_name="colorops", complete_var="_COLOROPS_COMPLETE", shell=shell
        )
        typer.echo(script)
        raise typer.Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, description="Print the version.")
    ] = False,
    show_completion: Annotated[
        Literal["bash", "zsh", "fish"] | None,
        typer.Option(callback=_print_completion_script, is_eager=True, description="Print a completion script."),
    ] = None,
) -> None:
    """Batch colour tools for photographers and archivists. Inputs are never changed."""
