"""`--stitch`, and what a Hugin project adds to it."""

import json
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

from colorops.errors import UsageError
from colorops.operators import Options, harmonize_files
from colorops.operators.panorama_report import describe_tile, summarize_seams
from colorops.panorama.harmonization import Seam, fit_panorama
from colorops.panorama.search import find_overlaps
from colorops.panorama.tile import create_tile
from panorama.synthetic_tiles import crop_views, render_circle_views, simulate_tile
from support import compute_mean_difference, find_program, load_image, run_colorops, save_image


def write_project(directory, images, yaws, fields=(), lines=()):
    """Save views of `render_circle_views` and their project. `fields` adds to the first image lines."""
    for index, image in enumerate(images):
        save_image(directory / f"{index}.png", image)
    extras = [*fields, *[""] * len(images)]
    image_lines = [f'i f0 w260 h200 v54.95 y{yaw} Eev3 {extras[n]} n"{n}.png"' for n, yaw in enumerate(yaws)]
    (directory / "my.pto").write_text("\n".join(["p f2 w1500 h750 v360 E3", *image_lines, *lines]))
    return directory / "my.pto"


def test_a_jpeg_is_cropped_upright_and_has_the_anchors_metadata_and_gpano_tags(tmp_path):
    for index, view in enumerate(render_circle_views(10)[:4]):
        exif = Image.Exif()
        exif[0x0110], exif[0x0112] = f"Camera {index}", 6
        exif.get_ifd(0x8769).update({0x9003: f"2020:01:02 03:04:0{index}", 0x9214: (10, 10)})
        exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 30.0, 0.0)})
        save_image(tmp_path / f"in/{index}.jpg", np.rot90(view), exif=exif)
    assert harmonize_files(tmp_path / "in", anchor="1.jpg", stitch=tmp_path / "p.jpg").ok
    (tags,) = json.loads(subprocess.check_output([find_program("exiftool"), "-j", "-n", tmp_path / "p.jpg"]))
    pixels = load_image(tmp_path / "p.jpg")
    assert pixels.max(2)[[0, -1]].min() > 2 and 170 < len(pixels) < 195
    assert (tags["Model"], tags["DateTimeOriginal"], tags["GPSLatitude"]) == ("Camera 1", "2020:01:02 03:04:01", 48.5)
    assert tags["Orientation"] == 1 and "SubjectArea" not in tags and tags["ProjectionType"] == "equirectangular"
    assert (tags["CroppedAreaImageHeightPixels"], tags["CroppedAreaImageWidthPixels"]) == pixels.shape[:2]
    assert tags["FullPanoWidthPixels"] == 2 * tags["FullPanoHeightPixels"] == pytest.approx(1571, rel=0.03)
    assert 2 * tags["CroppedAreaTopPixels"] + len(pixels) == pytest.approx(tags["FullPanoHeightPixels"], abs=6)


@pytest.mark.parametrize(
    ("name", "flags", "is_cropped"),
    [("p.png", [], False), ("p.png", ["--crop"], True), ("p.jpg", ["--no-crop"], False)],
)
def test_the_crop_follows_the_format_unless_it_is_chosen(tmp_path, name, flags, is_cropped):
    for index, view in enumerate(crop_views(2)):
        save_image(tmp_path / f"in/{index}.png", view)
    run_colorops("pano-harmonize", "in", "--stitch", name, "-j", "1", *flags, cwd=tmp_path)
    assert len(load_image(tmp_path / name)) == pytest.approx(229 if is_cropped else 249, abs=4)


@pytest.mark.parametrize(
    ("fields", "lines"),
    [(["S0,260,130,200"], []), ([], ['k i0 t0 p"-5 -5 265 -5 265 130 -5 130"'])],
    ids=["crop", "mask"],
)
def test_what_a_project_excludes_is_neither_compared_nor_stitched(tmp_path, fields, lines):
    views = render_circle_views(10)[:2]
    images = [simulate_tile(views[0], -0.5), views[1]]
    images[0][:128] = simulate_tile(views[0], (-3, -3, 0))[:128]
    project = write_project(tmp_path, images, (0, 36), fields, lines)
    report = harmonize_files([], pto=project, anchor="1.png", stitch=tmp_path / "p.png")
    assert compute_mean_difference(load_image(report.items[0].output)[130:], views[0][130:]) < 1.5
    alpha = np.asarray(Image.open(tmp_path / "p.png"))[..., 3]
    assert not alpha[:110, :150].any() and alpha[140:180, 10:-10].all()


def test_an_include_mask_puts_its_object_into_the_panorama(tmp_path):
    views = render_circle_views(10)[:2]
    views[0][90:110, 205:225] = (0, 255, 0)
    green_counts = []
    for lines in [], ['k i0 t1 p"200 85 230 85 230 115 200 115"']:
        project = write_project(tmp_path, views, (0, 36), lines=lines)
        assert harmonize_files([], pto=project, stitch=tmp_path / "p.png", options=Options(overwrite=True)).ok
        green_counts.append(np.sum(np.abs(load_image(tmp_path / "p.png") - np.array((0, 255, 0))).max(2) < 60))
    assert green_counts[1] > 250 and green_counts[1] >= green_counts[0]


def test_the_copy_of_a_bracketed_project_keeps_its_exposure_layers(tmp_path):
    views, layers = render_circle_views(10)[:3], (-2, 0, 1)
    images = [simulate_tile(view, stops) for view in views for stops in layers]
    project = write_project(tmp_path / "in", images, np.repeat((0, 36, 72), 3))
    report = harmonize_files(
        [], pto=project, anchor="4.png", stitch=tmp_path / "p.png", options=Options(out=tmp_path / "out")
    )
    assert [item.details["layer"] for item in report.items] == pytest.approx(layers * 3, abs=0.35)
    assert all(
        compute_mean_difference(load_image(a.output), b) < 1.5 for a, b in zip(report.items, images, strict=True)
    )
    exposure_values = re.findall(r"Eev(\S+)", (tmp_path / "out/my.pto").read_text())
    assert list(map(float, exposure_values)) == pytest.approx([2, 0, -1] * 3, abs=0.35)
    assert any("only the anchor's exposure layer" in note for item in report.products for note in item.notes)


def test_a_project_with_two_lenses_in_one_file_names_that_cause(tmp_path):
    save_image(tmp_path / "dual.png", crop_views(1)[0])
    (tmp_path / "my.pto").write_text('i f2 y0 S0,150,0,150 n"dual.png"\ni f2 y180 S150,300,0,150 n"dual.png"')
    with pytest.raises(UsageError, match="different crops of dual.png"):
        harmonize_files([], pto=tmp_path / "my.pto")


def test_a_seam_that_got_worse_is_named():
    tiles, labels = list(map(create_tile, crop_views(3))), ["in/a.jpg", "in/b.jpg", "in/c.jpg"]
    model = fit_panorama(tiles, find_overlaps(tiles), 0)
    model.seams[1, 2] = Seam(1, 4, 0.3)
    descriptions = [describe_tile(model, index, labels) for index in range(3)]
    assert [len(each.notes) for each in descriptions] == [0, 1, 1] and "c.jpg got worse" in descriptions[1].notes[0]
    results = [(label[3:], each.details) for label, each in zip(labels, descriptions, strict=True)]
    assert summarize_seams(results)[1] == "These seams are worse than before: b.jpg and c.jpg."
