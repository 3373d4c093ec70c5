"""digiKam: a line for the user script of the Batch Queue Manager."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from colorops.errors import UsageError
from colorops_plugins.host import Call, Host, Machine


class DigiKam(Host):
    name = "digikam"
    flatpak_id = "org.kde.digikam"

    def get_directory(self, machine: Machine) -> Path:
        return Path()

    def render_files(self, machine: Machine, directory: Path, calls: Sequence[Call]) -> dict[str, str]:
        return {}

    def install(self, machine: Machine, directory: Path, calls: Sequence[Call] = ()) -> str:
        if len(calls) != 1:
            raise UsageError(f"digiKam needs exactly one of --ref, --to, --look and --recipe, got {len(calls)}")
        command, *arguments = (_quote_argument(word, machine.system) for word in (str(machine.command), *calls[0]))
        prefix = "${FLATPAK_ID:+flatpak-spawn --host} " if self.get_flatpak_directory(machine) else ""
        # digiKam quotes both paths itself.
        line = f"{prefix}{command} plugins digikam-step -- $INPUT $OUTPUT {' '.join(arguments)}"
        usage = 'In the Batch Queue Manager, add the tool "User Shell Script" and paste this line into it:'
        return f"{self.describe_flatpak_permission(machine)}\n{usage}\n{line}".lstrip()

    def uninstall(self, machine: Machine, directory: Path) -> str:
        return "digiKam stores the line in its own queue. Remove the tool there."


def _quote_argument(word: str, system: str) -> str:
    """Quote for the shell, and split any "$INPUT" in a name so that digiKam does not substitute it."""
    if system == "win32":
        return '"' + word.replace("%", "%%").replace("$", '$""') + '"'  # digiKam runs the line as a batch file
    return shlex.quote(word).replace("$", "$''")
