"""Corrections as files: what the server writes, what it previews, and what a later run makes of them."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from colorops import Options, align_files, harmonize_files, raw_match_files, write_image
from colorops.operators import run_operator
from hdr.make import create_radiance, simulate_frame
from panorama.synthetic_tiles import crop_views, simulate_auto_mode
from review.clients import BLUE, SUIT, is_blue
from support import PROJECT_ROOT, compute_mean_difference, get_statuses, load_image, save_image, snapshot_directory

STROKE = {"points": [SUIT], "radius": 0.01, "color": BLUE}


def test_a_later_run_of_a_moved_archive_redoes_only_what_is_corrected(serve, run_graded, tmp_path, photo):
    client = serve(tmp_path / "archive/out")
    client.put_edit("a.png", "apply", parameters={"strength": 0})
    client.call("PUT", f"{client.get_path('b.png')}/verdict", json={"verdict": "flagged"})
    moved = (tmp_path / "archive").rename(tmp_path / "moved")
    client = serve(moved / "out")
    assert client.get_rows()["a.png"]["isUnsaved"] and client.get_rows()["b.png"]["verdict"] == "flagged"
    assert client.get_edit("a.png", "apply")["parameters"] == {"strength": 0}
    assert get_statuses(run_graded(moved)) == ["done", "skipped"]
    assert compute_mean_difference(load_image(moved / "out/a.png"), photo) < 0.1
    assert not client.get_rows()["a.png"]["isUnsaved"]
    assert compute_mean_difference(load_image(run_graded(moved, format="tif").items[0].output), photo) < 0.1


def test_save_renders_what_a_run_would_and_a_reset_restores_the_result(serve, run_graded, tmp_path):
    client, output = serve(tmp_path / "archive/out"), tmp_path / "archive/out/a.png"
    original = output.read_bytes()
    client.put_edit("a.png", "apply", parameters={"strength": 2})
    client.save("a.png")
    assert output.read_bytes() != original and get_statuses(run_graded()) == ["skipped"] * 2
    client.put_edit("a.png", "apply")
    client.save("a.png")
    assert output.read_bytes() == original


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Update colorops"),
        ({"verdict": "maybe"}, "is invalid"),
        ({"steps": {"apply": {"files": {"look": ["../../look.cube"]}}}}, "outside"),
        ({"steps": {"apply": {"parameters": {"strenght": 1}}}}, "strength"),
    ],
)
def test_an_invalid_correction_fails_its_result_only(run_graded, tmp_path, change, message):
    path = tmp_path / "archive/out/colorops-corrections/a.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"format": 1, "input": "a.png"} | change))
    first, second = run_graded().items
    assert message in first.error and second.status == "skipped"


def test_inputs_that_share_a_stem_keep_their_own_corrections(serve, run_graded, tmp_path, photo):
    save_image(tmp_path / "archive/in/a.jpg", photo)
    run_graded()
    client = serve(tmp_path / "archive/out")
    for name, strength in (("a.png", 0.2), ("a.jpg", 0.7)):
        client.put_edit(name, "apply", parameters={"strength": strength})
    assert [client.get_edit(name, "apply")["parameters"]["strength"] for name in ("a.png", "a.jpg")] == [0.2, 0.7]


def test_the_preview_is_what_save_renders_and_hints_reads_the_same_files(serve, run_colorized, tmp_path):
    output = run_colorized().items[0].output
    client = serve(tmp_path / "out")
    assert not is_blue(client.get_image("a.png"))
    client.put_edit("a.png", "batch-colorize", strokes=[STROKE])
    preview, region = client.get_image("a.png"), client.get_image("a.png", box="0.25,0.5,0.75,1")
    client.save("a.png")
    assert is_blue(preview) and compute_mean_difference(preview, load_image(output)) < 2
    assert compute_mean_difference(region, load_image(output)[256:, 128:384]) < 2
    by_flag = run_colorized(out="other", hints=tmp_path / "out/colorops-corrections/hints").items[0].output
    assert np.array_equal(load_image(by_flag), load_image(output))
    further = run_operator("convert", tmp_path / "out", options=Options(recursive=True, dry_run=True))
    assert [item.input for item in further.items] == [output]


def test_hints_that_were_made_elsewhere_stay_under_new_strokes(serve, run_colorized, tmp_path):
    layer = np.zeros((512, 512, 4), np.uint8)
    layer[20:30, 20:30] = (200, 30, 30, 255)
    run_colorized(hints=save_image(tmp_path / "hints/a.png", layer).parent)
    client, path = serve(tmp_path / "out"), tmp_path / "out/colorops-corrections/hints/a.png"
    client.put_edit("a.png", "batch-colorize", strokes=[STROKE])
    edited = np.array(Image.open(path))
    edited[900:920, 900:920] = (30, 200, 30, 255)
    save_image(path, edited)
    assert client.get_edit("a.png", "batch-colorize")["strokes"] == []
    client.put_edit("a.png", "batch-colorize", strokes=[STROKE | {"points": [(0.5, 0.1)]}])
    colors = np.array(Image.open(path))[[50, 910, 635, 102], [50, 910, 307, 512], :3]
    assert colors.tolist() == [[200, 30, 30], [30, 200, 30], BLUE, BLUE]


def test_a_reference_can_be_dropped_and_a_gray_one_is_refused(serve, run_colorized, tmp_path, photos):
    reference = save_image(tmp_path / "blue.png", photos["astronaut"][..., ::-1].copy())
    assert is_blue(load_image(run_colorized(references=reference).items[0].output))
    client = serve(tmp_path / "out")
    client.put_edit("a.png", "batch-colorize", reference="none")
    assert not is_blue(client.get_image("a.png"))
    assert run_colorized(references=reference).items[0].details["color_source"] == "network"
    path, params = f"/api/{client.get_path('a.png')}/references", {"step": "batch-colorize", "name": "../gray.png"}
    response = client.send("POST", path, params, content=(tmp_path / "in/a.png").read_bytes())
    assert "gray.png: the reference has no colour" in response.json()["error"]


def test_an_operator_without_a_strength_is_blended_with_its_input(serve, tmp_path):
    output = raw_match_files(shutil.copy(PROJECT_ROOT / "sample_projects/raw/chelsea.dng", tmp_path)).items[0].output
    client, full = serve(output.parent), load_image(output)
    neutral = client.get_image("chelsea.dng", "before")
    client.put_edit("chelsea.dng", "raw-match", parameters={"strength": 0.5})
    client.save("chelsea.dng")
    assert (
        compute_mean_difference(full, neutral)
        > 8
        > 2.5
        > compute_mean_difference(load_image(output), full / 2 + neutral / 2)
    )


@pytest.mark.parametrize(("flag", "suffix"), [("fuse", ".png"), ("merge", ".exr")])
def test_another_anchor_changes_its_own_bracket_only(serve, tmp_path, photos, flag, suffix):
    for name in ("coffee", "chelsea"):
        radiance = create_radiance(photos[name][::2, ::2])
        for stops in (-2, 0, 2):
            save_image(
                tmp_path / "in" / f"{name}{stops}.png", simulate_frame(radiance, stops, np.random.default_rng(0))
            )

    def run_batch():
        return align_files(
            tmp_path / "in", **{flag: tmp_path / f"whole{suffix}"}, options=Options(out=tmp_path / "out")
        )

    run_batch()
    client, before = serve(tmp_path / "out"), snapshot_directory(tmp_path)
    (control,) = client.call("GET", f"{client.get_path('coffee0.png')}/editor")["controls"]
    client.put_edit("coffee0.png", "hdr-align", anchor=control["anchors"].index("coffee2.png"))
    preview = client.get_image("coffee0.png")
    client.save("coffee0.png")
    after = snapshot_directory(tmp_path)
    changed = {path.name for path in after if path.suffix in (".png", suffix) and after[path] != before.get(path)}
    assert changed == {"coffee-2.png", "coffee0.png", "coffee2.png", f"whole-coffee0{suffix}"}
    assert compute_mean_difference(preview, load_image(tmp_path / "out/coffee0.png")) < 3
    report = run_batch()
    assert {item.status for item in report.items + report.products} == {"skipped"}
    assert [round(item.details["ev"]) for item in report.items if "coffee" in item.input.name] == [-4, -2, 0]


def test_a_panorama_follows_the_chosen_anchor(serve, tmp_path):
    for index, tile in enumerate(simulate_auto_mode(crop_views(2))):
        save_image(tmp_path / "in" / f"{index}.png", tile)
    report = harmonize_files(tmp_path / "in", stitch=tmp_path / "out/wide.png", options=Options(out=tmp_path / "out"))
    other, original = 1 - int(Path(report.items[0].details["anchor"]).stem), load_image(tmp_path / "out/wide.png")
    client = serve(tmp_path / "out")
    client.put_edit("wide.png", "pano-harmonize", anchor=other)
    assert all(row["isUnsaved"] for row in client.get_rows().values())
    preview = client.get_image("wide.png").mean((0, 1))
    client.save("wide.png")
    saved = load_image(tmp_path / "out/wide.png").mean((0, 1))
    assert np.abs(saved - original.mean((0, 1))).max() > 3 and not client.get_rows()["wide.png"]["isUnsaved"]
    assert np.abs(np.diff(preview) - np.diff(saved)).max() < 3


def test_previews_of_a_wide_gamut_carry_a_profile_and_no_metadata(serve, tmp_path, photo):
    write_image(tmp_path / "a.tif", photo, profile="prophoto", depth=16)
    client = serve(run_operator("convert", tmp_path / "a.tif").out)
    image = Image.open(io.BytesIO(client.call("GET", f"{client.get_path('a.tif')}/after")))
    shown = ImageCms.profileToProfile(image, io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB"))
    managed, unmanaged, expected = (np.asarray(each.reduce(4)) for each in (shown, image, Image.fromarray(photo)))
    assert compute_mean_difference(managed, expected) < 1.5 and compute_mean_difference(unmanaged, expected) > 4
    assert not image.getexif() and "xmp" not in image.info


def test_results_of_version_0_1_can_be_browsed_and_flagged(serve, tmp_path):
    client = serve(shutil.copytree(PROJECT_ROOT / "tests/stored/v1", tmp_path / "v1") / "out")
    assert client.get_image("a.png", "before").shape == client.get_image("a.png", "after").shape
    client.call("PUT", f"{client.get_path('a.png')}/verdict", json={"verdict": "flagged"})
    assert client.get_rows()["a.png"]["verdict"] == "flagged"
    assert "Run its batch again" in client.send("GET", f"/api/{client.get_path('a.png')}/editor").json()["error"]


def test_a_bracket_without_frames_is_corrected_through_its_fused_image(serve, tmp_path, photo):
    for stops in (-2, 0, 2):
        save_image(
            tmp_path / f"in/{stops}.png", simulate_frame(create_radiance(photo), stops, np.random.default_rng(0))
        )
    fused = tmp_path / "out/fused.png"

    def run_batch():
        return run_operator("hdr-align", tmp_path / "in", fuse=fused, frames=False, options=Options(out=fused.parent))

    run_batch()
    client, original = serve(fused.parent), load_image(fused)
    client.put_edit("fused.png", "hdr-align", parameters={"exposure": -1})
    preview = client.get_image("fused.png")
    assert [run_batch().products[0].status for _ in range(2)] == ["done", "skipped"]
    assert compute_mean_difference(preview, load_image(fused)) < 3 and preview.mean() < original.mean() - 10
    client.put_edit("fused.png", "hdr-align", parameters={"exposure": -1}, anchor=0)
    assert client.get_rows()["fused.png"]["isUnsaved"]
    client.save("fused.png")
    assert list(client.get_rows()) == ["fused.png"] and run_batch().products[0].status == "skipped"


@pytest.mark.parametrize("command", ["match", "restore"])
@pytest.mark.parametrize("save_look", [None, "look.cube"])
def test_the_strength_of_jointly_fitted_images_is_previewed_and_saved(serve, tmp_path, photos, command, save_look):
    faded = {
        name: (photos[name][::2, ::2] * [0.6, 0.5, 0.45] + [90, 45, 60]).astype(np.uint8)
        for name in ("coffee", "chelsea")
    }
    for name, pixels in faded.items():
        save_image(tmp_path / f"in/{name}.png", pixels)
    flags = {"to": save_image(tmp_path / "to.png", photos["coffee"][::2, ::2])} if command == "match" else {}

    def run_batch():
        return run_operator(command, tmp_path / "in", **flags, save_look=save_look and tmp_path / save_look)

    output = run_batch().items[1].output
    assert compute_mean_difference(load_image(output), faded["coffee"]) > 10
    client = serve(output.parent)
    client.put_edit("coffee.png", command, parameters={"strength": 0})
    assert compute_mean_difference(client.get_image("coffee.png"), faded["coffee"]) < 3  # the preview is a JPEG
    client.save("coffee.png")
    assert compute_mean_difference(load_image(output), faded["coffee"]) < 0.5
    assert get_statuses(run_batch()) == ["skipped"] * 2
