"""One function for each command: files in, files out, and the report returned."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from colorops.batch.options import Options, Progress
from colorops.batch.report import Item, Report

if TYPE_CHECKING:
    from colorops.operators.apply import apply_files as apply_files
    from colorops.operators.colorize import colorize_files as colorize_files
    from colorops.operators.hdr import align_files as align_files
    from colorops.operators.match import match_files as match_files
    from colorops.operators.panorama import harmonize_files as harmonize_files
    from colorops.operators.raw import raw_match_files as raw_match_files

_MODULES = {
    "align_files": "hdr",
    "apply_files": "apply",
    "colorize_files": "colorize",
    "harmonize_files": "panorama",
    "match_files": "match",
    "raw_match_files": "raw",
}
__all__ = ["Item", "Options", "Progress", "Report", *_MODULES]


def __getattr__(name: str) -> Any:
    """Load an operator when it is asked for, so that a command does not wait for the other five."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
