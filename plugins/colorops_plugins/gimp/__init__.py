"""GIMP 3: two entries in the Colors menu."""

import re
from collections.abc import Sequence
from pathlib import Path

from colorops_plugins.host import Call, Host, Machine, select_most_recent


class Gimp(Host):
    name = "gimp"
    usage = "Restart GIMP, and look in the Colors menu."
    flatpak_id = "org.gimp.GIMP"

    def get_directory(self, machine: Machine) -> Path:
        """Return the plug-ins directory of the newest GIMP 3 that has been started on this machine."""
        if profile := machine.environment.get("GIMP3_DIRECTORY"):
            return machine.home / profile / "plug-ins"
        roots = [machine.application_data_directory / "GIMP"]
        if flatpak := self.get_flatpak_directory(machine):
            roots.append(flatpak / "config/GIMP")
        root = select_most_recent([root for root in roots if any(root.glob("3.*"))] or roots)
        minor_versions = [int(path.name[2:]) for path in root.glob("3.*") if re.fullmatch(r"3\.\d+", path.name)]
        return root / f"3.{max(minor_versions, default=0)}" / "plug-ins"

    def render_files(self, machine: Machine, directory: Path, calls: Sequence[Call]) -> dict[str, str]:
        return {
            "colorops/colorops.py": self.read_template("plug_in.py").replace('"@COMMAND@"', ascii(str(machine.command)))
        }
