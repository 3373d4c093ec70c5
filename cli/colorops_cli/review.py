"""The `review` command."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from colorops.errors import ColoropsError


def review_results(
    directory: Annotated[
        Path, typer.Argument(metavar="OUTPUT_DIRECTORY", description="Of a finished or a running batch.")
    ],
    port: Annotated[int, typer.Option(metavar="N", description="By default a free one.", show_default=False)] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", description="Only print the address.")] = False,
) -> None:
    """Check and correct a batch's results in the browser.

    \b
    Example:
      colorops review scans-shoebox/
    """
    import webbrowser

    from colorops.review.server import ReviewServer
    from colorops_cli.console import escape_control_characters

    try:
        server = ReviewServer(directory, port)
    except ColoropsError as error:
        typer.echo(escape_control_characters(f"Error: {error}"), err=True)
        raise typer.Exit(2) from error
    print(server.address, flush=True)
    typer.echo(
        "Open this address to review the results. Corrections are kept as you make them. Ctrl-C stops.", err=True
    )
    if not no_browser:  # a browser that runs in the terminal would block
        threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run()
