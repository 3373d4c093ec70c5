"""Driving the real darktable, GIMP and Hugin with the plugins installed. The benchmarks use this too."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from colorops_plugins import HOSTS
from colorops_plugins.host import Machine
from support import COMMAND, PROJECT_ROOT, SCRIPTS, find_program

_DARKTABLE_SCRIPT = """
local dt, colorops = require "darktable", require "colorops"
local record = io.open(%s, "wb")
-- Chooses a job and a file in the module, selects photos, runs the job, and records the outcome.
local function run_job(job, reference, paths)
  local images = {}
  for index, path in ipairs(paths) do images[index] = dt.database.import(path) end
  dt.gui.selection(images)
  for index, candidate in ipairs(colorops.jobs) do
    if candidate.command == job then colorops.job_selector.selected = index end
  end
  colorops.file_switch.value = reference ~= nil
  if reference then
    colorops.file_chooser.value = reference
    while colorops.file_chooser.value ~= reference do dt.control.sleep(50) end
  end
  local results, message = colorops.run_on_selection()
  record:write(message)
  for _, result in ipairs(results) do
    record:write("\\0", result.path, "/", result.filename, "\\0", result.group_leader.filename)
  end
  record:write("\\1")
end
dt.control.dispatch(function()
  while not colorops.job_selector do dt.control.sleep(100) end
  dt.control.sleep(500)
  local completed, lua_error = pcall(function() %s end)
  if not completed then print(lua_error) end
  record:close()
  os.exit(completed and 0 or 1)
end)
"""


def quote_lua(value):
    if isinstance(value, list):
        return "{" + ", ".join(map(quote_lua, value)) + "}"
    return "nil" if value is None else '"' + "".join(f"\\{byte:03}" for byte in os.fsencode(value)) + '"'


def run_darktable(directory, requests, command=COMMAND, *, environment=None, setup="", teardown=""):
    """Run each (command, reference, photos). Return the message shown, and each result with its group's leader.

    `setup` is Lua that runs before the plugin loads, and `teardown` is Lua that runs after the jobs.
    """
    config, record = directory / "darktable", directory / "record"
    HOSTS["darktable"].install(Machine(command=Path(command)), config)
    steps = "\n".join(
        f"run_job({quote_lua(job)}, {quote_lua(reference)}, {quote_lua(paths)})" for job, reference, paths in requests
    )
    script = _DARKTABLE_SCRIPT % (quote_lua(record), f"{steps}\n{teardown}")
    (config / "luarc").write_text(f"{setup}\n{(config / 'luarc').read_text()}{script}")
    (directory / "tmp").mkdir()
    process = subprocess.run(
        [
            find_program("xvfb-run"),
            "-a",
            find_program("darktable"),
            "--configdir",
            config,
            "--cachedir",
            directory / "cache",
        ]
        + ["--tmpdir", directory / "tmp", "--library", ":memory:", "--disable-opencl", "-d", "lua"]
        + ["--conf", "ui/show_welcome_screen=FALSE", "--conf", "write_sidecar_files=never"],
        env=os.environ | (environment or {}),
        capture_output=True,
        errors="replace",
        timeout=400,
    )
    outcomes = [part.split("\0") for part in record.read_text().split("\1")[:-1]] if record.exists() else []
    assert len(outcomes) == len(requests) and process.returncode == 0, process.stdout + process.stderr
    return [(message, dict(zip(map(Path, rest[::2]), rest[1::2], strict=True))) for message, *rest in outcomes]


_GIMP_SCRIPT = """
import json
from gi.repository import Gimp, Gio

def load_image(path):
    return Gimp.file_load(Gimp.RunMode.NONINTERACTIVE, Gio.File.new_for_path(path))

def save_image(image, path):
    copy = image.duplicate()
    copy.flatten()
    Gimp.file_save(Gimp.RunMode.NONINTERACTIVE, copy, Gio.File.new_for_path(path), None)

def call_procedure(name, image, reference, **properties):
    procedure = Gimp.get_pdb().lookup_procedure(name)
    config = procedure.create_config()
    properties.update(run_mode=Gimp.RunMode.NONINTERACTIVE, image=image)
    if reference:
        properties["reference"] = Gio.File.new_for_path(reference)
    for key, value in properties.items():
        config.set_property(key.replace("_", "-"), value)
    config.set_core_object_array("drawables", image.get_layers()[:1])
    status = procedure.run(config).index(0)
    return "success" if status == Gimp.PDBStatusType.SUCCESS else Gimp.get_pdb().get_last_error()

results = {}
%s
open(%r, "w").write(json.dumps(results))
"""


def run_gimp(directory, script):
    """Run `script` in batch mode, with the functions of `_GIMP_SCRIPT` defined. Return its `results`."""
    has_chroot = Path("/opt/colorops-gimp/usr/bin/gimp-console").exists() and os.geteuid() == 0
    console = (
        PROJECT_ROOT / ".ci/gimp-console"
        if has_chroot
        else shutil.which("gimp-console") or find_program("gimp-console-3.0")
    )
    HOSTS["gimp"].install(Machine(command=Path(COMMAND)), directory / "gimp/plug-ins")
    (directory / "drive.py").write_text(_GIMP_SCRIPT % (script, str(directory / "results.json")))
    process = subprocess.run(
        [console, "-i", "-d", "-f", "--batch-interpreter=python-fu-eval", "--quit"]
        + ["-b", f"exec(open({str(directory / 'drive.py')!r}).read(), {{}})"],
        env=os.environ | {"GIMP3_DIRECTORY": str(directory / "gimp"), "PATH": f"{SCRIPTS}:{os.environ['PATH']}"},
        capture_output=True,
        errors="replace",
        timeout=400,
    )
    assert (directory / "results.json").exists(), process.stdout + process.stderr
    return json.loads((directory / "results.json").read_text())


def create_hugin_project(tiles, path):
    """Let Hugin find the tiles' geometry, without photometric optimization."""
    for step in (
        ["pto_gen", "-f", "12", "-o", path, *tiles],
        ["cpfind", "--sieve2size", "2", "-o", path, path],
        ["autooptimiser", "-p", "-o", path, path],
        ["pano_modify", "--center", "--fov=AUTO", "--canvas=AUTO", "--crop=AUTO", "-o", path, path],
    ):
        subprocess.run([find_program(step[0]), *step[1:]], check=True, capture_output=True)
    return path


def run_hugin(project, prefix, command=COMMAND):
    """Stitch a project through the colorops output sequence."""
    HOSTS["hugin"].install(Machine(command=Path(command)), project.parent)
    sequence = project.with_name("colorops.executor")
    return subprocess.run(
        [
            find_program("hugin_executor"),
            "--stitching",
            f"--prefix={prefix}",
            f"--user-defined-output={sequence}",
            project,
        ],
        cwd=project.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=400,
    )


def install_fake_flatpak_spawn(directory):
    """Return the environment of a Flatpak whose `flatpak-spawn --host` logs its arguments to `directory`/spawn.log."""
    script = directory / "flatpak-spawn"
    log = shlex.quote(str(directory / "spawn.log"))
    script.write_text(f'#!/bin/sh\n[ "$1" = --host ] || exit 99\nshift\necho "$@" >> {log}\nexec "$@"\n')
    script.chmod(0o755)
    return {"FLATPAK_ID": "org.example.Host", "PATH": f"{directory}:{os.environ['PATH']}"}
