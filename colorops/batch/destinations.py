"""Checks of the files and directories that a call names besides its results."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from colorops.batch.options import Options
from colorops.errors import UsageError
from colorops.files.formats import get_format_by_suffix
from colorops.operators.parameters import validate_path

if TYPE_CHECKING:
    from colorops.batch.plan import Plan

# How the reports and the review pages of every version begin.
_OWN_DOCUMENT = re.compile(
    rb'\{\s*"command": "[^"]*",\s*"format": \d+,\s*"version"|<!doctype html>.*<title>colorops review</title>', re.DOTALL
)


def check_destinations(plan: Plan, options: Options) -> None:
    """Raise `UsageError` if a group output, the report or the review page cannot or must not be written."""
    flags = {"report": options.report, "review": options.review}
    documents = [validate_path(flag, path) for flag, path in flags.items() if path is not None]
    paths = [*(path for _, path in plan.group_outputs), *documents]
    taken = {os.path.abspath(job.output) for job in plan.jobs}
    for path in paths:
        if plan.is_protected(path) or path.is_dir() or os.path.abspath(path) in taken:
            raise UsageError(f"{path} is an input, a directory or another result. Choose another name")
        taken.add(os.path.abspath(path))
    for path in documents:
        if get_format_by_suffix(path.suffix):
            raise UsageError(f"{path} is the name of an image. A report ends in .json, and a review in .html")
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file. Choose another name")
        if path.exists() and not options.overwrite and not _is_own_document(path):
            raise UsageError(f"{path} exists, and colorops did not write it. Choose another name, or add --overwrite")
    for directory in {plan.output_directory, *(path.parent for path in paths)}:
        existing = next(path for path in (directory, *directory.absolute().parents) if os.path.lexists(path))
        if not existing.is_dir():
            raise UsageError(f"{directory} cannot be created, because {existing} is not a directory. Choose another")
        if not os.access(existing, os.W_OK):
            raise UsageError(f"{existing} is read-only. Choose another output directory with -o")


def _is_own_document(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1024)
    return not start or bool(_OWN_DOCUMENT.match(start))
