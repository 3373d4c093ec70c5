"""The base class of hosts: each has a plugin directory, and files that colorops installs there."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from colorops.atomic import write_atomically
from colorops.errors import UsageError

MARKER = "Installed by colorops"
"""Every installed file contains this text, which distinguishes it from the user's files."""

type Call = Sequence[str]
"""A command and its options, such as ("apply", "--look", "/looks/film.cube"), for hosts that have no dialog."""


def _find_own_command() -> Path:
    invoked = shutil.which(sys.argv[0]) if Path(sys.argv[0]).stem == "colorops" else None
    return Path(invoked or shutil.which("colorops", path=sysconfig.get_path("scripts")) or "colorops").absolute()


@dataclass(frozen=True)
class Machine:
    """The platform, the user's standard directories, and the path of the colorops command."""

    system: str = sys.platform
    home: Path = field(default_factory=Path.home)
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    command: Path = field(default_factory=_find_own_command)

    def get_directory(self, variable: str, default: str) -> Path:
        """Return the directory in the environment `variable`, or `default` relative to the home directory."""
        return Path(self.environment.get(variable) or self.home / default)

    @property
    def config_directory(self) -> Path:
        return self.get_directory("XDG_CONFIG_HOME", ".config")

    @property
    def application_data_directory(self) -> Path:
        if self.system == "win32":
            return self.get_directory("APPDATA", "AppData/Roaming")
        return self.home / "Library/Application Support" if self.system == "darwin" else self.config_directory


class Host:
    name: str
    usage: str
    """What the user does after installing."""
    flatpak_id: str | None = None

    def get_directory(self, machine: Machine) -> Path:
        """Return the directory from which the host loads plugins."""
        raise NotImplementedError

    def render_files(self, machine: Machine, directory: Path, calls: Sequence[Call]) -> dict[str, str]:
        """Return the content of each file, by its path relative to `directory`."""
        raise NotImplementedError

    def list_installed_files(self, machine: Machine, directory: Path) -> list[Path]:
        return [path for name in self.render_files(machine, directory, ()) if has_marker(path := directory / name)]

    def install(self, machine: Machine, directory: Path, calls: Sequence[Call] = ()) -> str:
        """Write the files, and return a message for the user."""
        contents = {directory / name: text for name, text in self.render_files(machine, directory, calls).items()}
        for path in contents:
            if os.path.lexists(path) and not has_marker(path):
                raise UsageError(f"{path} exists, and colorops did not write it. Move it away, and install again")
        for path, text in contents.items():
            write_file(path, os.fsencode(text), 0o755 if text.startswith("#!") else 0o644)
        return f"Installed in {directory}. {self.usage}{self.describe_flatpak_permission(machine)}"

    def uninstall(self, machine: Machine, directory: Path) -> str:
        """Remove the files, and return a message for the user."""
        paths = self.list_installed_files(machine, directory)
        for path in paths:
            path.unlink()
            if path.parent.name == "colorops" and not any(path.parent.iterdir()):
                path.parent.rmdir()
        return f"Removed from {directory}." if paths else f"No colorops plugin is installed in {directory}."

    def get_flatpak_directory(self, machine: Machine) -> Path | None:
        """Return the home of the host's Flatpak, if that has been started on this machine."""
        directory = machine.home / ".var/app" / (self.flatpak_id or "")
        return directory if self.flatpak_id and directory.is_dir() else None

    def describe_flatpak_permission(self, machine: Machine) -> str:
        """Return the instruction that lets `flatpak-spawn --host` work, or no text if there is no Flatpak."""
        if not self.get_flatpak_directory(machine):
            return ""
        command = f"flatpak override --user --talk-name=org.freedesktop.Flatpak {self.flatpak_id}"
        return f"\nThe Flatpak needs permission to run programs outside its sandbox. To grant it, run:\n{command}"

    def read_template(self, name: str) -> str:
        return files(type(self).__module__).joinpath(name).read_text("utf-8")


def has_marker(path: Path) -> bool:
    return path.is_file() and MARKER.encode() in path.read_bytes()[:300]


def write_file(path: Path, content: bytes, mode: int) -> None:
    with write_atomically(path) as file:
        os.chmod(file.name, mode)
        file.write(content)


def select_most_recent(directories: Sequence[Path]) -> Path:
    """Return the directory that was modified last, which the host in use writes to; the first if none exists."""
    return max(directories, key=lambda directory: directory.stat().st_mtime_ns if directory.is_dir() else -1)
