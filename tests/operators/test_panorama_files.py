import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from colorops.color.space import SRGB, WIDE, convert_colors, parse_profile
from colorops.errors import UsageError
from colorops.files.pto import read_project
from colorops.operators import Options, panorama
from colorops.operators.panorama import harmonize_files
from dng import photo_to_radiance, write_dng
from panorama.synthetic_tiles import crop_views, render_circle_views, simulate_auto_mode, simulate_tile
from support import (
    compute_mean_difference,
    find_program,
    get_statuses,
    load_image,
    read_report_items,
    run_colorops,
    save_image,
    snapshot_directory,
)


def save_tiles(directory, images, name="{}.png"):
    return [save_image(directory / name.format(n), image) for n, image in enumerate(images)]


def run_program(name, *arguments, cwd):
    subprocess.run([find_program(name), *map(str, arguments)], cwd=cwd, check=True, capture_output=True)


def write_project(path, names, lenses=None):
    """Write a project of the first views of `render_circle_views(10)`, with photometric values of its own."""
    lenses = lenses or ["w260 h200 v54.95 r0"] * len(names)
    lines = [
        f'i f0 {lens} y{36 * n} p0 Eev{n / 2} Er1.2 Eb1 Va1 Vb-0.5 Vm5 n"{name}"'
        for n, (name, lens) in enumerate(zip(names, lenses, strict=True))
    ]
    path.write_text("\n".join(['p f2 w1500 h750 v360 E1 R0 n"TIFF_m c:LZW r:CROP"', "m i0", *lines, ""]))
    return path


def blend_project(project, name):
    run_program("nona", "-m", "TIFF_m", "-o", name, project.name, cwd=project.parent)
    run_program("enblend", "-o", f"{name}.tif", *sorted(project.parent.glob(f"{name}0*.tif")), cwd=project.parent)
    return load_image(project.parent / f"{name}.tif")


def test_the_command_corrects_reports_stitches_and_resumes(tmp_path):
    views = crop_views(3)
    tiles = save_tiles(
        tmp_path / "in", [simulate_tile(v, ev, vignetting=0.6) for v, ev in zip(views, (0, -1, 0.4), strict=True)]
    )
    before = snapshot_directory(tmp_path / "in")
    arguments = ["pano-harmonize", "in", "--anchor", "0.png", "--stitch", "stitched.png", "--report", "r.json"]
    assert f"the anchor, {Path('in/0.png')}" in run_colorops(*arguments, cwd=tmp_path)
    assert snapshot_directory(tmp_path / "in") == before
    assert all(
        compute_mean_difference(load_image(tmp_path / "in-harmonized" / t.name), v) < 1.2
        for t, v in zip(tiles, views, strict=True)
    )
    middle_item = read_report_items(tmp_path / "r.json")["1.png"]
    assert [middle_item[key] for key in ("exposure", "red", "contrast", "vignetting")] == pytest.approx(
        [1, 0, 1, 0.6], abs=0.08
    )
    assert middle_item["seam_before"] > 5 and middle_item["seam_after"] < 0.5 and len(middle_item["overlaps"]) == 2
    assert load_image(tmp_path / "stitched.png").shape[1] == pytest.approx(660, abs=4)
    run_colorops(*arguments, cwd=tmp_path)
    assert {item["status"] for item in read_report_items(tmp_path / "r.json").values()} == {"skipped"}


def test_panoramas_are_fitted_separately_and_bad_files_fail_individually(tmp_path):
    save_tiles(tmp_path / "in", simulate_auto_mode(crop_views(2)), "a{}.png")
    save_tiles(tmp_path / "in", simulate_auto_mode(crop_views(2, start=800)), "b{}.png")
    save_image(tmp_path / "in/flat.png", np.zeros((200, 200, 3), np.uint8))
    save_image(tmp_path / "in/unrelated.png", crop_views(1, start=1340)[0])
    save_image(tmp_path / "in/tiny.png", np.zeros((2, 2, 3), np.uint8))
    (tmp_path / "in/truncated.png").write_bytes((tmp_path / "in/a0.png").read_bytes()[:3000])
    report = harmonize_files(tmp_path / "in", anchor=tmp_path / "in/b1.png", stitch=tmp_path / "stitched.jpg")
    assert get_statuses(report) == ["done"] * 4 + ["failed"] * 4
    for item, cause in zip(report.items[4:], ("no overlap", "too small", "damaged", "no overlap"), strict=True):
        assert item.input.name in item.error and cause in item.error
    anchors = [Path(item.details["anchor"]).stem for item in report.items[:4]]
    assert anchors[0] == anchors[1] != anchors[2] == anchors[3] == "b1"
    assert {path.name for path in tmp_path.glob("*.jpg")} == {f"stitched-{anchor}.jpg" for anchor in anchors}
    assert report.items[0].details["evidence"]["seams"][0]["with"] == "a1.png"


def test_invalid_calls_write_nothing(tmp_path, monkeypatch):
    tiles = save_tiles(tmp_path / "in", crop_views(3))
    missing, present = write_project(tmp_path / "a.pto", ["missing.jpg"]), write_project(tmp_path / "b.pto", tiles)
    before = snapshot_directory(tmp_path)
    for message, inputs, arguments in [
        ("add --stitched", tiles[0], {}),
        ("Add --stitched", tiles, {"seams": "50"}),
        ("seams must be percentages", tiles, {"stitched": True, "seams": "50,120"}),
        ("Leave out one", tiles, {"stitched": True, "stitch": tmp_path / "stitched.jpg"}),
        ("Add --stitch FILE", tiles, {"projection": "mercator"}),
        ("not one of the inputs", tiles[:2], {"anchor": tiles[2]}),
        ("not the name of an image", tiles, {"stitch": tmp_path / "stitched.pdf"}),
        ("is an input", tiles, {"stitch": tiles[0]}),
        ("missing.jpg is missing", [], {"pto": missing}),
        ("not a Hugin project", [], {"pto": tiles[0]}),
        ("is an input", [], {"pto": present, "options": Options(out=tmp_path)}),
        ("Hugin cannot read", [], {"pto": present, "options": Options(format="webp")}),
    ]:
        with pytest.raises(UsageError, match=message):
            harmonize_files(inputs, **arguments)
    monkeypatch.setattr(panorama, "MAX_TILE_COUNT", 2)
    with pytest.raises(UsageError, match="over the limit"):
        harmonize_files(tiles)
    assert snapshot_directory(tmp_path) == before


def test_tiles_may_differ_in_size_profile_and_depth(tmp_path):
    views = crop_views(3)
    images = simulate_auto_mode(views)
    primaries = (0.708, 0.292, 1, 0.17, 0.797, 1, 0.131, 0.046, 1)
    linear = parse_profile(
        imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, gamma=1.0)
    )
    save_image(
        tmp_path / "in/0.png", np.asarray(Image.fromarray(images[0]).resize((450, 360), Image.Resampling.LANCZOS))
    )
    for n, space in ((1, WIDE), (2, linear)):
        pixels = np.uint16(convert_colors(images[n] / np.float32(255), SRGB, space).clip(0, 1) * 65535 + 0.5)
        tifffile.imwrite(tmp_path / f"in/{n}.tif", pixels, iccprofile=space.icc)
    report = harmonize_files(tmp_path / "in", anchor="0.png")
    assert compute_mean_difference(load_image(report.items[0].output), load_image(tmp_path / "in/0.png")) < 0.6
    for n, space in ((1, WIDE), (2, linear)):
        result = tifffile.imread(report.items[n].output)
        assert result.dtype == np.uint16
        assert compute_mean_difference(convert_colors(result / np.float32(65535), space, SRGB) * 255, views[n]) < 2.5


def test_raw_tiles_are_converted(tmp_path):
    for n, view in enumerate(crop_views(2)):
        write_dng(tmp_path / f"{n}.dng", photo_to_radiance(view) / 2**n)
    report = harmonize_files(sorted(tmp_path.glob("*.dng")), anchor="0.dng")
    assert report.items[1].details["exposure"] == pytest.approx(1, abs=0.15)
    assert (
        compute_mean_difference(
            load_image(report.items[0].output)[9:, 180:], load_image(report.items[1].output)[:-9, :120]
        )
        < 4
    )


def test_hugin_stitches_the_copy_of_a_project_without_correcting_twice(tmp_path):
    views = render_circle_views(10)[:3]
    names = [
        path.relative_to(tmp_path) for path in save_tiles(tmp_path / "in", simulate_auto_mode(views), "l'été {}.png")
    ]
    project = write_project(tmp_path / "my.pto", names)
    report = harmonize_files([], pto=project, anchor=names[0].name, options=Options(out=tmp_path / "out", format="tif"))
    assert report.ok and [image.name for image in read_project(tmp_path / "out/my.pto").images][1] == "l'été 1.tif"
    save_tiles(tmp_path / "in", views, "l'été {}.png")
    run_program("pto_var", "--set", "Eev=1,Er=1,Vb=0", "-o", "true.pto", "my.pto", cwd=tmp_path)
    assert (
        compute_mean_difference(
            blend_project(tmp_path / "out/my.pto", "corrected"), blend_project(tmp_path / "true.pto", "true")
        )
        < 2
    )


def test_a_project_positions_featureless_and_rotated_tiles_and_keeps_failed_ones(tmp_path):
    ramp = np.linspace(90, 170, 200, dtype=np.uint8)[:, None, None].repeat(260, 1).repeat(3, 2)
    exif = Image.Exif()
    exif[274] = 6
    save_image(tmp_path / "0.png", ramp)
    save_image(tmp_path / "1.jpg", np.rot90(simulate_tile(ramp, -1)), exif=exif)
    (tmp_path / "2.png").write_bytes(b"")
    lenses = ["w260 h200 v54.95 r0", "w200 h260 v43.6 r90", "w260 h200 v54.95 r0"]
    project = write_project(tmp_path / "my.pto", ["0.png", "1.jpg", "2.png"], lenses)
    report = harmonize_files([], pto=project, anchor="0.png", options=Options(format="png"))
    assert get_statuses(report) == ["done", "done", "failed"]
    assert compute_mean_difference(load_image(report.items[1].output), np.rot90(ramp)) < 2
    assert [image.name for image in read_project(report.products[0].output).images] == ["0.png", "1.png", "../2.png"]
    assert "uncorrected" in report.products[0].notes[0]


def test_remapped_tiles_of_a_circle_keep_their_positions_and_blend(tmp_path):
    views = render_circle_views(10)
    for name, images in (("true", views), ("shot", simulate_auto_mode(views, vignetting=0.6))):
        write_project(tmp_path / "a.pto", save_tiles(tmp_path / name, images))
        run_program("pto_var", "--set", "Eev=1,Er=1,Vb=0", "-o", f"{name}.pto", "a.pto", cwd=tmp_path)
    expected, uncorrected = blend_project(tmp_path / "true.pto", "true"), blend_project(tmp_path / "shot.pto", "shot")
    tiles = sorted(tmp_path.glob("shot0*.tif"))
    report = harmonize_files(tiles, anchor=tiles[0], stitch=tmp_path / "stitched.tif")
    for item in report.items:
        with Image.open(item.input) as source, Image.open(item.output) as result:
            assert [result.tag_v2[code] for code in (282, 286, 287)] == [
                source.tag_v2[code] for code in (282, 286, 287)
            ]
            assert result.getchannel("A").tobytes() == source.getchannel("A").tobytes()
    run_program("enblend", "-o", "corrected.tif", *(item.output for item in report.items), cwd=tmp_path)
    assert (
        compute_mean_difference(load_image(tmp_path / "corrected.tif"), expected) < 2
        and compute_mean_difference(uncorrected, expected) > 10
    )
    assert compute_mean_difference(load_image(tmp_path / "stitched.tif"), expected) < 3


def test_a_small_tile_that_wraps_around_a_wide_canvas_is_corrected(tmp_path):
    views = crop_views(2)
    wrapping_tile = np.zeros((240, 16000, 4), np.uint8)
    wrapping_tile[:, :300] = np.dstack([simulate_tile(views[0], -1), np.full((240, 300), 255)])
    adjacent_tile = np.dstack([views[1], np.full((240, 300), 255, np.uint8)])
    for name, pixels, origin in (("a", np.roll(wrapping_tile, -100, 1), (0, 0)), ("b", adjacent_tile, (80, 9))):
        tags = [(code, "2I", 1, (offset, 150)) for code, offset in zip((286, 287), origin, strict=True)]
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, extrasamples=[2], resolution=(150, 150), extratags=tags)
    report = harmonize_files(tmp_path, anchor="b.tif", options=Options(out=tmp_path / "out"))
    assert compute_mean_difference(np.roll(tifffile.imread(report.items[0].output), 100, 1)[:, :300, :3], views[0]) < 2
