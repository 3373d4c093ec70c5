"""darktable: a Lua module in the lighttable."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from colorops_plugins.host import MARKER, Call, Host, Machine, has_marker, select_most_recent, write_file
from colorops_plugins.jobs import list_jobs

_SCRIPT_NAME = "lua/colorops.lua"
_REQUIRE_LINE = f'require "colorops" -- {MARKER}\n'.encode()
_INSTALLED_REQUIRE = re.compile(re.escape(_REQUIRE_LINE[:-1]) + rb"\r?\n?")
_ANY_REQUIRE = re.compile(rb"""^[ \t]*require[ \t(]*["']colorops["']""", re.MULTILINE)
_LABELS = {
    "batch-colorize": "colorize",
    "match": "match colours",
    "restore": "restore faded photos",
    "restore --negative": "invert negatives",
    "pano-harmonize": "harmonize panorama tiles",
    "hdr-align": "align HDR brackets",
    "raw-match": "RAW as the camera's JPEG",
    "apply": "apply a look",
}
"""In menu order. Other operators follow under their own names."""


class Darktable(Host):
    name = "darktable"
    usage = "Restart darktable, and open the colorops module on the right of the lighttable."
    flatpak_id = "org.darktable.Darktable"

    def get_directory(self, machine: Machine) -> Path:
        if machine.system == "win32":
            return machine.get_directory("LOCALAPPDATA", "AppData/Local") / "darktable"
        candidates = [machine.config_directory / "darktable"]
        if flatpak := self.get_flatpak_directory(machine):
            candidates.append(flatpak / "config/darktable")
        return select_most_recent(candidates)

    def render_files(self, machine: Machine, directory: Path, calls: Sequence[Call]) -> dict[str, str]:
        order = {command: index for index, command in enumerate(_LABELS)}
        jobs = list_jobs()
        jobs += [replace(job, command="restore --negative") for job in jobs if job.command == "restore"]
        rows = [
            f"  {{ command = {_quote_lua(job.command)}, label = {_quote_lua(_LABELS.get(job.command, job.command))},"
            f" summary = {_quote_lua(job.summary)}, file_flag = {_quote_lua(job.file_flag)},"
            f" is_file_required = {str(job.is_file_required).lower()},"
            f" needs_raw_input = {str(job.needs_raw_input).lower()} }},"
            for job in sorted(jobs, key=lambda job: order.get(job.command, len(order)))
        ]
        values = {'"@COMMAND@"': _quote_lua(str(machine.command)), "-- @JOBS@": "\n".join(rows)}
        return {
            _SCRIPT_NAME: re.sub("|".join(values), lambda match: values[match[0]], self.read_template("colorops.lua"))
        }

    def list_installed_files(self, machine: Machine, directory: Path) -> list[Path]:
        return [path for path in [directory / _SCRIPT_NAME] if has_marker(path)]

    def install(self, machine: Machine, directory: Path, calls: Sequence[Call] = ()) -> str:
        message = super().install(machine, directory, calls)
        luarc = directory / "luarc"
        text = luarc.read_bytes() if luarc.exists() else b""
        body = text.removeprefix(codecs.BOM_UTF8)
        if not _ANY_REQUIRE.search(body):
            # At the end, the line could follow a `return`, an open comment or a missing line break.
            _rewrite_luarc(luarc, text[: len(text) - len(body)] + _REQUIRE_LINE + body)
        return message

    def uninstall(self, machine: Machine, directory: Path) -> str:
        luarc = directory / "luarc"
        if luarc.exists() and _INSTALLED_REQUIRE.search(text := luarc.read_bytes()):
            remainder = _INSTALLED_REQUIRE.sub(b"", text)
            if remainder or luarc.is_symlink():
                _rewrite_luarc(luarc, remainder)
            else:
                luarc.unlink()
        return super().uninstall(machine, directory)


def _quote_lua(text: str) -> str:
    characters = (chr(byte) if re.match(rb"[\w/. :-]", bytes([byte])) else f"\\{byte:03}" for byte in os.fsencode(text))
    return f'"{"".join(characters)}"'


def _rewrite_luarc(luarc: Path, content: bytes) -> None:
    write_file(luarc.resolve(), content, luarc.stat().st_mode if luarc.exists() else 0o644)
