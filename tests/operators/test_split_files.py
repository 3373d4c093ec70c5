import json
import shutil
import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image

from colorops import Options, Step, UsageError, read_image, run_recipe, split_files, write_image
from colorops.batch import tasks
from colorops.split import Rectangle
from pages import Style, compose_page
from support import (
    PROJECT_ROOT,
    compute_colorfulness,
    compute_mean_difference,
    find_program,
    get_statuses,
    load_image,
    save_image,
)


@pytest.fixture(scope="module")
def scan(photos):
    """The coffee cup above the cat, each at the resolution of its original."""
    rectangles = [Rectangle(100, 75, 152.4, 101.6, 8), Rectangle(110, 215, 114.55, 76.2, -15)]
    pictures = [photos["coffee"], photos["chelsea"]]
    return compose_page(pictures, rectangles, Style(noise=0.5), np.random.default_rng(0), 100)[0]


def assert_shows(path, photo):
    result = np.asarray(
        Image.fromarray((read_image(path).pixels >> 8 * (read_image(path).depth == 16)).astype(np.uint8))
    )
    assert np.abs(np.subtract(result.shape, photo.shape)).max() <= 2
    resized = np.asarray(Image.fromarray(result).resize(photo.shape[1::-1]))
    assert compute_mean_difference(resized, photo) < 5


def test_prints_keep_the_scans_resolution_depth_profile_and_metadata(tmp_path, scan, photos):
    exiftool, path = find_program("exiftool"), tmp_path / "page.tif"
    write_image(path, scan.astype(np.uint16) * 257, profile="srgb")
    tags = ["-Artist=Ada", "-XResolution=100", "-YResolution=100", "-ResolutionUnit=inches", "-RegionName=Grandmother"]
    subprocess.run([exiftool, "-q", "-overwrite_original", *tags, path], check=True)
    outputs = [item.output for item in split_files(path).items]
    assert [output.name for output in outputs] == ["page-1.tif", "page-2.tif"]
    assert_shows(outputs[0], photos["coffee"])
    assert_shows(outputs[1], photos["chelsea"])
    for fields in json.loads(subprocess.check_output([exiftool, "-json", *outputs])):
        assert (fields["Artist"], fields["XResolution"], fields["BitsPerSample"]) == ("Ada", 100, "16 16 16")
        assert "ProfileDescription" in fields and "RegionName" not in fields


def test_a_scan_that_is_stored_rotated_gives_the_same_prints(tmp_path, scan, photos):
    exif = Image.Exif()
    exif[0x112] = 6
    report = split_files(save_image(tmp_path / "page.jpg", np.rot90(scan).copy(), exif=exif))
    assert [round(item.details["angle"]) for item in report.items] == [8, -15]
    assert_shows(report.items[0].output, photos["coffee"])


def test_each_page_of_a_tiff_is_split_and_one_photograph_is_kept_whole(tmp_path, scan, photo):
    with tifffile.TiffWriter(tmp_path / "album.tif") as writer:
        writer.write(scan)
        writer.write(photo)
    single = save_image(tmp_path / "single.jpg", photo)
    outputs = [item.output for item in split_files(tmp_path).items]
    assert [path.stem for path in outputs] == ["album-1-1", "album-1-2", "album-2-1", "single-1"]
    assert np.array_equal(load_image(outputs[2]), photo) and outputs[3].read_bytes() == single.read_bytes()


def test_a_rerun_decodes_nothing_and_a_damaged_scan_fails_alone(tmp_path, scan, monkeypatch):
    path = save_image(tmp_path / "in" / "a.jpg", scan)
    assert get_statuses(split_files(path, options=Options(dry_run=True))) == ["planned"] * 2
    assert list(path.parent.iterdir()) == [path]
    (tmp_path / "in" / "b.jpg").write_bytes(path.read_bytes()[:5000])
    assert get_statuses(split_files(tmp_path / "in")) == ["done", "done", "failed"]
    (tmp_path / "in-split" / "a-2.jpg").unlink()
    assert get_statuses(split_files(tmp_path / "in")) == ["skipped", "done", "failed"]
    monkeypatch.setattr(tasks, "decode_image", None)
    assert get_statuses(split_files(tmp_path / "in"))[:2] == ["skipped"] * 2


def test_later_steps_find_auxiliary_files_by_the_prints_names(tmp_path, scan, photos):
    save_image(tmp_path / "to" / "page-1.png", photos["coffee"][..., ::-1].copy())
    save_image(tmp_path / "to" / "page-2.png", photos["chelsea"])
    report = run_recipe([Step("split"), Step("match", to=tmp_path / "to")], save_image(tmp_path / "page.png", scan))
    means = [load_image(item.output).mean((0, 1)) for item in report.items]
    assert means[0][2] > means[0][0] + 50 and means[1][0] > means[1][2] + 30


def test_misplaced_steps_and_unknown_recipes_are_refused(tmp_path):
    with pytest.raises(UsageError, match="must be the first step"):
        run_recipe([Step("convert"), Step("split")], tmp_path)
    with pytest.raises(UsageError, match="when must be one of color, monochrome"):
        Step("convert", when="sepia")
    with pytest.raises(UsageError, match="shoebox"):
        run_recipe("shoebx", tmp_path)


def test_shoebox_colorizes_restores_or_keeps_each_print(tmp_path):
    path = shutil.copy(PROJECT_ROOT / "sample_projects/shoebox/scans/lid.jpg", tmp_path)
    options = {"format": "png"}
    prints = [load_image(item.output) for item in split_files(path, options=Options(**options)).items]
    items = run_recipe("shoebox", path, options=Options(**options)).items
    results = [load_image(item.output) for item in items]
    assert ["confidence" in item.details for item in items] == [True, True, False, False]
    assert compute_colorfulness(results[1]) > compute_colorfulness(prints[1]) + 8
    assert results[2][100:-100, 100:-100].min() < prints[2][100:-100, 100:-100].min() - 15
    assert np.array_equal(results[3], prints[3]) and not any(item.notes for item in items)
