"""Hugin: a user-defined output sequence."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from colorops_plugins.host import MARKER, Call, Host, Machine, select_most_recent

_LIBRARY_PATTERNS = ("lib*/hugin/libhuginbase.so*", "lib*/*/hugin/libhuginbase.so*", "lib*/libhuginbase.so*")
_FLATPAK_WRAPPER = "colorops-flatpak.sh"


class Hugin(Host):
    name = "hugin"
    usage = "In Hugin's Stitcher tab, choose Output > User defined output sequences > colorops."
    flatpak_id = "net.sourceforge.Hugin"

    def get_directory(self, machine: Machine) -> Path:
        if machine.system == "win32":
            return machine.application_data_directory / "hugin"
        legacy_directory = machine.home / ".hugindata"
        if machine.system == "darwin":
            return legacy_directory
        # A build option selects between the two directories, so only the library tells which one Hugin reads.
        library = _read_hugin_library(machine)
        if b".hugindata" in library and b"XDG_DATA_HOME" not in library:
            candidates = [legacy_directory]
        else:
            candidates = [machine.get_directory("XDG_DATA_HOME", ".local/share") / "hugin"]
        if flatpak := self.get_flatpak_directory(machine):
            candidates = [*(candidates if library else ()), flatpak / "data/hugin"]
        return select_most_recent(candidates)

    def render_files(self, machine: Machine, directory: Path, calls: Sequence[Call]) -> dict[str, str]:
        contents, program = {}, machine.command
        if self.flatpak_id in directory.parts:
            command = shlex.quote(str(machine.command))
            contents[_FLATPAK_WRAPPER] = f'#!/bin/sh\n# {MARKER}.\nexec flatpak-spawn --host {command} "$@"\n'
            program = directory.absolute() / _FLATPAK_WRAPPER
        # wxWidgets reads a backslash as an escape, and expands $NAME unless that is escaped too.
        escaped = program.as_posix().replace("\\", "\\\\").replace("$", "\\\\$")
        return contents | {"colorops.executor": self.read_template("colorops.executor").replace("@COMMAND@", escaped)}


def _read_hugin_library(machine: Machine) -> bytes:
    """Return the base library of the Hugin on PATH, its executable if it has none, or no bytes if there is no Hugin."""
    found = shutil.which("hugin_executor", path=machine.environment.get("PATH", ""))
    if not found:
        return b""
    executable = Path(found).resolve()
    libraries = (path for pattern in _LIBRARY_PATTERNS for path in executable.parents[1].glob(pattern))
    return next(libraries, executable).read_bytes()
