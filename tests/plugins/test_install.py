import codecs
from pathlib import Path

import pytest

from colorops.errors import UsageError
from colorops.operators.protocol import Operator
from colorops.operators.registry import register_operator
from colorops_plugins import HOSTS
from colorops_plugins.host import Machine
from support import COMMAND, run_colorops, snapshot_directory


@pytest.mark.parametrize(
    ("host", "system", "directory"),
    [
        ("darktable", "linux", ".config/darktable"),
        ("darktable", "darwin", ".config/darktable"),
        ("darktable", "win32", "AppData/Local/darktable"),
        ("gimp", "linux", ".config/GIMP/3.0/plug-ins"),
        ("gimp", "darwin", "Library/Application Support/GIMP/3.0/plug-ins"),
        ("gimp", "win32", "AppData/Roaming/GIMP/3.0/plug-ins"),
        ("hugin", "linux", ".local/share/hugin"),
        ("hugin", "darwin", ".hugindata"),
        ("hugin", "win32", "AppData/Roaming/hugin"),
        ("lightroom", "darwin", "Library/Application Support/Adobe/Lightroom/Export Actions"),
        ("lightroom", "win32", "AppData/Roaming/Adobe/Lightroom/Export Actions"),
    ],
)
def test_installing_twice_and_uninstalling(tmp_path, host, system, directory):
    machine, plugin = Machine(system, tmp_path, {}, Path("/opt/tools/colorops")), HOSTS[host]
    assert plugin.get_directory(machine) == tmp_path / directory
    plugin.install(machine, tmp_path / directory)
    first = snapshot_directory(tmp_path)
    assert any(b"/opt/tools/colorops" in content for content in first.values())
    plugin.install(machine, tmp_path / directory)
    assert snapshot_directory(tmp_path) == first
    plugin.uninstall(machine, tmp_path / directory)
    assert not snapshot_directory(tmp_path)


def test_the_newest_gimp_and_a_flatpak_darktable_are_found(tmp_path):
    flatpak = tmp_path / ".var/app/org.darktable.Darktable/config/darktable"
    for directory in (flatpak, *(tmp_path / ".config/GIMP" / version for version in ("2.10", "3.2", "3.10"))):
        directory.mkdir(parents=True)
    machine = Machine("linux", tmp_path, {})
    assert HOSTS["darktable"].get_directory(machine) == flatpak
    assert HOSTS["gimp"].get_directory(machine).parent.name == "3.10"


@pytest.mark.parametrize("original", [b'require "mine"', b"-- caf\xe9\r\nreturn\r\n", codecs.BOM_UTF8 + b"x = 1\n"])
def test_the_users_luarc_is_restored_exactly(tmp_path, original):
    (tmp_path / "dotfiles").write_bytes(original)
    (tmp_path / "luarc").symlink_to("dotfiles")
    HOSTS["darktable"].install(Machine(), tmp_path)
    assert (tmp_path / "dotfiles").read_bytes().removeprefix(codecs.BOM_UTF8).startswith(b'require "colorops"')
    HOSTS["darktable"].uninstall(Machine(), tmp_path)
    assert (tmp_path / "luarc").is_symlink() and (tmp_path / "luarc").read_bytes() == original


def test_a_users_file_with_the_same_name_is_not_replaced(tmp_path):
    (tmp_path / "colorops.executor").write_text("mine")
    with pytest.raises(UsageError, match="did not write it"):
        HOSTS["hugin"].install(Machine(), tmp_path)
    HOSTS["hugin"].uninstall(Machine(), tmp_path)
    assert (tmp_path / "colorops.executor").read_text() == "mine"


def test_the_command_records_its_own_path(tmp_path):
    home = {"HOME": tmp_path, "XDG_DATA_HOME": ""}
    assert "hugin      not installed" in run_colorops("plugins", "list", env=home)
    run_colorops("plugins", "install", "Hugin", env=home)
    assert "hugin      installed" in run_colorops("plugins", "list", env=home)
    assert f"Program={COMMAND}\n" in next(tmp_path.rglob("*.executor")).read_text()
    assert "darktable" in run_colorops("plugins", "install", "photoshop", status=2)


def test_hugin_built_without_xdg_uses_its_legacy_directory(tmp_path):
    for name, content in (("bin/hugin_executor", ""), ("lib/hugin/libhuginbase.so.0.0", "\0.hugindata\0")):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o755)
    machine = Machine("linux", tmp_path, {"PATH": str(tmp_path / "bin")})
    assert HOSTS["hugin"].get_directory(machine) == tmp_path / ".hugindata"


def test_job_lists_include_other_operators(tmp_path, monkeypatch):
    class Invert(Operator):
        """Invert the "colors"."""

        name = "invert"

    monkeypatch.setattr("colorops.operators.registry._registered", {})
    register_operator(Invert)
    for host in ("darktable", "lightroom"):
        HOSTS[host].install(Machine("darwin"), tmp_path)
    assert 'command = "invert"' in (tmp_path / "lua/colorops.lua").read_text()
    actions = {path.stem.removeprefix("colorops ") for path in tmp_path.glob("*.sh")}
    assert {"invert", "hdr-align", "pano-harmonize"} <= actions and not {"match", "raw-match"} & actions
