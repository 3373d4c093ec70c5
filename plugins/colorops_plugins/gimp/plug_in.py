#!/usr/bin/env python3
# Installed by colorops. `colorops plugins uninstall gimp` removes it.
"""Runs colorops on what is visible, and adds the result as a layer. GIMP's own Python runs this file."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gi

gi.require_version("Gimp", "3.0")
from gi.repository import Gimp, Gio, GLib, GObject  # noqa: E402

COMMAND = "@COMMAND@"
IS_FLATPAK = "FLATPAK_ID" in os.environ
COLORIZE, MATCH, RESTORE = "colorops-colorize", "colorops-match", "colorops-restore"
LABELS = {COLORIZE: "Colorize from a Reference", MATCH: "Match Colors to a Reference", RESTORE: "Restore Faded Colors"}
LAYER_NAMES = {COLORIZE: "Colorized", MATCH: "Matched", RESTORE: "Restored"}
READ_WRITE = GObject.ParamFlags.READWRITE


class PluginError(Exception):
    """An error with a message for the user."""


def export_visible(image: Any, path: Path, hidden: Any = None) -> None:
    """Save what is visible as one RGB layer. The image itself is not touched."""
    copy = image.duplicate()
    if hidden:
        find_duplicate_layer(hidden, copy).set_visible(False)
    if copy.get_base_type() != Gimp.ImageBaseType.RGB:
        copy.convert_rgb()
    save_layer(copy, Gimp.Layer.new_from_visible(copy, copy, "visible"), path)


def find_duplicate_layer(layer: Any, copy: Any) -> Any:
    """Return the layer at the same position in a duplicate of its image."""
    parent = layer.get_parent()
    siblings = find_duplicate_layer(parent, copy).get_children() if parent else copy.get_layers()
    return siblings[layer.get_image().get_item_position(layer)]


def export_layer(image: Any, layer: Any, path: Path) -> None:
    copy = image.duplicate()
    duplicate = Gimp.Layer.new_from_drawable(layer, copy)
    duplicate.set_visible(True)
    duplicate.set_opacity(100)
    duplicate.add_alpha()
    save_layer(copy, duplicate, path)


def save_layer(copy: Any, layer: Any, path: Path) -> None:
    """Replace the layers of the duplicate image `copy` with `layer`, save it, and delete it."""
    previous_layers = copy.get_layers()
    copy.insert_layer(layer, None, 0)
    for other in previous_layers:
        copy.remove_layer(other)
    layer.resize_to_image_size()
    # An orientation tag would rotate the result when it is loaded.
    copy.set_metadata(Gimp.Metadata.new())
    saved = Gimp.file_save(Gimp.RunMode.NONINTERACTIVE, copy, Gio.File.new_for_path(str(path)), None)
    copy.delete()
    if not saved:
        raise PluginError(f"GIMP could not write {path}. Check the free space there.")


def run_colorops(arguments: list[str]) -> None:
    # GIMP's bundles point these at their own Python, which would break the one that colorops runs in.
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
    prefix = ["flatpak-spawn", "--host"] if IS_FLATPAK else []
    try:
        process = subprocess.Popen(
            [*prefix, COMMAND, *arguments],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
            errors="replace",
        )
    except OSError as error:
        raise PluginError(
            f"Cannot start {COMMAND} ({error.strerror}). Run `colorops plugins install gimp` again."
        ) from error
    while True:
        try:
            message = process.communicate(timeout=0.2)[1]
            break
        except subprocess.TimeoutExpired:
            Gimp.progress_pulse()
    if process.returncode:
        raise PluginError(message.strip() or f"colorops ended with status {process.returncode}.")


def build_arguments(name: str, config: Any) -> list[str]:
    """Return the command and its own flags."""
    if name == RESTORE:
        return ["restore", "--negative"] if config.get_property("negative") else ["restore"]
    reference = config.get_property("reference")
    reference_path = reference.get_path() if reference else None
    if name == COLORIZE:
        flags = ["--ref", reference_path] if reference_path and config.get_property("use-reference") else []
        return ["batch-colorize", "--method", config.get_property("method"), *flags]
    if not reference_path:
        raise PluginError("Choose a reference photo.")
    return ["match", "--to", reference_path]


def add_result(name: str, image: Any, config: Any) -> None:
    arguments = build_arguments(name, config)
    hints = config.get_property("hints") if name == COLORIZE and config.get_property("use-hints") else None
    # A Flatpak's /tmp is private, but its cache directory has the same path outside the sandbox.
    with tempfile.TemporaryDirectory(
        prefix="colorops-", dir=GLib.get_user_cache_dir() if IS_FLATPAK else None
    ) as directory:
        source, scribbles, result = (Path(directory, file) for file in ("image.tif", "hints.tif", "result.tif"))
        export_visible(image, source, hints)
        if hints:
            export_layer(image, hints, scribbles)
            arguments += ["--hints", str(scribbles)]
        run_colorops(
            [*arguments, "--strength", str(config.get_property("strength")), "-q", "-o", str(result), str(source)]
        )

        image.undo_group_start()
        try:
            if image.get_base_type() != Gimp.ImageBaseType.RGB:
                image.convert_rgb()  # a gray image would turn the layer gray
            layer = Gimp.file_load_layer(Gimp.RunMode.NONINTERACTIVE, image, Gio.File.new_for_path(str(result)))
            layer.set_name(LAYER_NAMES[name])
            image.insert_layer(layer, None, 0)
        finally:
            image.undo_group_end()


def show_dialog(procedure: Any, config: Any) -> bool:
    gi.require_version("GimpUi", "3.0")
    from gi.repository import GimpUi

    GimpUi.init(procedure.get_name())
    dialog = GimpUi.ProcedureDialog.new(procedure, config, None)
    dialog.fill(None)
    is_accepted = bool(dialog.run())
    dialog.destroy()
    return is_accepted


def run_procedure(procedure: Any, run_mode: Any, image: Any, drawables: Any, config: Any, data: Any) -> Any:
    if run_mode == Gimp.RunMode.INTERACTIVE and not show_dialog(procedure, config):
        return procedure.new_return_values(Gimp.PDBStatusType.CANCEL, GLib.Error())
    Gimp.progress_init("colorops")
    try:
        add_result(procedure.get_name(), image, config)
    except PluginError as error:
        return procedure.new_return_values(Gimp.PDBStatusType.EXECUTION_ERROR, GLib.Error(str(error)))
    finally:
        Gimp.progress_end()
    Gimp.displays_flush()
    return procedure.new_return_values(Gimp.PDBStatusType.SUCCESS, GLib.Error())


class Colorops(Gimp.PlugIn):
    def do_query_procedures(self) -> list[str]:
        return list(LABELS)

    def do_set_i18n(self, name: str) -> bool:
        return False

    def do_create_procedure(self, name: str) -> Any:
        procedure = Gimp.ImageProcedure.new(self, name, Gimp.PDBProcType.PLUGIN, run_procedure, None)
        procedure.set_image_types("*")
        sensitive = Gimp.ProcedureSensitivityMask
        procedure.set_sensitivity_mask(sensitive.DRAWABLE | sensitive.DRAWABLES | sensitive.NO_DRAWABLES)
        label = LABELS[name]
        procedure.set_menu_label(f"{label}...")
        procedure.add_menu_path("<Image>/Colors")
        procedure.set_documentation(label, "Runs colorops on what is visible, and adds the result as a layer.", name)
        if name == RESTORE:
            procedure.add_boolean_argument("negative", "_Negative", "Invert a negative", False, READ_WRITE)
        else:
            description, action = "The photo whose colors are taken", Gimp.FileChooserAction.OPEN
            procedure.add_file_argument("reference", "_Reference", description, action, True, None, READ_WRITE)
        procedure.add_double_argument("strength", "Stren_gth", "1 is the full effect", 0, 2, 1, READ_WRITE)
        if name == COLORIZE:
            methods = Gimp.Choice.new()
            methods.add("semantic", 0, "Semantic", "Matches by what things are")
            methods.add("classic", 1, "Classic", "Matches by texture, and needs no download")
            procedure.add_choice_argument(
                "method", "_Method", "How regions are matched", methods, "semantic", READ_WRITE
            )
            # GIMP's layer chooser always holds a layer, so a switch turns it off.
            procedure.add_boolean_argument(
                "use-hints", "_Use hints", "Follow the scribbles on a layer", False, READ_WRITE
            )
            procedure.add_layer_argument(
                "hints", "H_ints", "A layer with scribbles of the right colors", True, READ_WRITE
            )
            procedure.add_boolean_argument(
                "use-reference", "Use r_eference", "Off: predict the colors", True, READ_WRITE
            )
        return procedure


if __name__ == "__main__":
    Gimp.main(Colorops.__gtype__, sys.argv)
