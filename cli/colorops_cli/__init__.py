"""The `colorops` command."""

import gc
import os
import sys


def main() -> None:
    # The matrices here are small, so BLAS threads would only compete with the workers and keep them from being forked.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Importing creates many objects and no garbage, so collecting at the usual rate would only slow the start.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for names that cp1252 lacks
    from colorops_cli.app import app

    try:
        app(prog_name="colorops")
    except SystemExit as exit_request:
        psutil = sys.modules.get("psutil")
        # A normal exit ends loky's reusable workers, and frees the semaphores that its tracker would report as leaked.
        if psutil and psutil.Process().children():
            raise
        # Every file is closed and every worker has ended. Unloading the libraries would only add to the wait.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(int(exit_request.code or 0))
