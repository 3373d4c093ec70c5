"""Exceptions whose messages are shown to users."""

import errno
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class ColoropsError(Exception):
    """An operation failed. The message names the cause and the remedy."""


class UsageError(ColoropsError):
    """The call as a whole is invalid, and nothing was written."""


class ArgumentError(UsageError, ValueError):
    """One argument is invalid. The message names the parameter and the value."""


def format_error(error: Exception) -> str:
    """Return a one-line message with the cause of `error` and a remedy."""
    if isinstance(error, ColoropsError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory for it. Run again with fewer workers, such as -j 1"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"its result cannot be written ({error.strerror}). Free some space, and run again"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f' ({error.filename})' if error.filename else ''}. Check the name and permissions"
    if os.environ.get("COLOROPS_DEBUG"):
        traceback.print_exception(error)
    detail = " ".join(str(error).split())[:200]
    return f"unexpected {type(error).__name__} ({detail}). If other programs open the file, please report this"


@contextmanager
def add_error_context(subject: Path | str, kind: type[ColoropsError] = ColoropsError) -> Iterator[None]:
    """Re-raise any exception as `kind`, with `subject` in front of its message."""
    try:
        yield
    except Exception as error:
        raise kind(f"{subject}: {format_error(error)}") from error
