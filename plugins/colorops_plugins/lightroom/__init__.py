"""Lightroom Classic: after-export actions. Each gets the exported files as its only arguments."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from colorops_plugins.host import MARKER, Call, Host, Machine, has_marker
from colorops_plugins.jobs import list_jobs

# Lightroom shows nothing of an action's output, so the script opens the error log in an editor.
_SHELL_TEMPLATE = """#!/bin/sh
# {mark}.
log="${{TMPDIR:-/tmp}}/colorops-$$.txt"
if {call} -q -- "$@" 2> "$log"; then rm "$log"; else open -e "$log"; exit 1; fi
"""
_BATCH_TEMPLATE = """@echo off
rem {mark}.
chcp 65001 > nul
{call} -- %* || (pause & exit /b 1)
"""


class Lightroom(Host):
    name = "lightroom"
    usage = "In the Export dialog, choose one under Post-Processing > After Export."

    def get_directory(self, machine: Machine) -> Path:
        return machine.application_data_directory / "Adobe/Lightroom/Export Actions"

    def render_files(self, machine: Machine, directory: Path, calls: Sequence[Call]) -> dict[str, str]:
        actions = {}
        default_calls = [[job.command] for job in list_jobs() if not (job.is_file_required or job.needs_raw_input)]
        for call in (*default_calls, *calls):
            name = f"colorops run {Path(call[1]).stem}" if call[0] == "run" else f"colorops {call[0]}"
            words = (str(machine.command), *call)
            if machine.system == "win32":
                line = " ".join('"' + word.replace("%", "%%") + '"' for word in words)
                actions[f"{name}.bat"] = _BATCH_TEMPLATE.format(mark=MARKER, call=line).replace("\n", "\r\n")
            else:
                actions[f"{name}.sh"] = _SHELL_TEMPLATE.format(mark=MARKER, call=shlex.join(words))
        return actions

    def list_installed_files(self, machine: Machine, directory: Path) -> list[Path]:
        return sorted(filter(has_marker, directory.glob("colorops *")))
