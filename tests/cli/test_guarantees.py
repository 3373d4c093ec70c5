"""What every command promises about files, checked on each of them."""

import io
import os

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from colorops.color.space import ADOBE_RGB, SRGB, convert_colors
from colorops.files.read import read_image
from colorops.pixels import to_dtype, to_float
from dng import photo_to_radiance, render_camera_jpeg, write_dng
from support import (
    SPECIAL_CHARACTER_NAME,
    compute_mean_difference,
    grade_image,
    load_image,
    read_report_items,
    run_colorops,
    save_image,
    snapshot_directory,
    to_gray,
    write_grade_look,
)

GROUP_COMMANDS = {"pano-harmonize": "--stitch", "hdr-align": "--fuse"}


@pytest.fixture(params=["batch-colorize", "match", "apply", "pano-harmonize", "hdr-align"])
def job(request, tmp_path, photos, monkeypatch):
    """A command line, and three images for it. The first is the anchor, where there is one."""
    monkeypatch.chdir(tmp_path)
    scene = photos["coffee"]
    save_image(tmp_path / "target.png", grade_image(scene))
    views = [scene[:, 100 * n :][:, :400] for n in range(3)]
    return {
        "batch-colorize": (["--ref", "target.png"], [np.dstack([to_gray(view)] * 3) for view in views]),
        "match": (["--to", "target.png"], views),
        "apply": (["--look", write_grade_look(tmp_path / "look.cube")], views),
        "pano-harmonize": ([], [(view * (1 - 0.1 * n)).astype(np.uint8) for n, view in enumerate(views)]),
        "hdr-align": ([], [render_camera_jpeg(photo_to_radiance(scene) * gain) for gain in (1, 0.3, 3)]),
    }[request.param] + (request.param,)


def run_command(job, directory, *extra_flags, **expectations):
    flags, _, command = job
    anchor = ["--anchor", next(directory.glob("0*"))] if command in GROUP_COMMANDS else []
    documents = ["--report", f"{directory}.json", "--review", f"{directory}.html"]
    arguments = [directory, *flags, *anchor, "-o", f"{directory}-out", *documents, *extra_flags]
    return run_colorops(command, *arguments, **expectations)


def read_as_srgb(path):
    image = read_image(path)
    return convert_colors(to_float(image.pixels), image.space, SRGB).clip(0, 1) * 255


def test_files_as_users_save_them_give_the_results_of_clean_ones(job, tmp_path):
    clean, real = tmp_path / "clean", tmp_path / "real"
    first, rotated, deep = job[1]
    for index, pixels in enumerate(job[1]):
        save_image(clean / f"{index}.png", pixels)
    exif = Image.Exif()
    exif.update({274: 6, 315: "D. Lange"})
    names = ["0.JPG", os.fsdecode(b"caf\xe9 ") + f"{SPECIAL_CHARACTER_NAME}.tif", "2.tif"]
    save_image(real / "0.png", np.dstack([first, np.full_like(first[..., 0], 254)])).rename(real / names[0])
    save_image(real / names[1], np.rot90(rotated), exif=exif, dpi=(600, 600))
    tifffile.imwrite(
        real / names[2], to_dtype(convert_colors(to_float(deep), SRGB, ADOBE_RGB), np.uint16), iccprofile=ADOBE_RGB.icc
    )
    (real / "cut.png").write_bytes((clean / "0.png").read_bytes()[:30000])
    (real / "._0.JPG").write_bytes(b"\0\5\x16\7")
    originals = snapshot_directory(real)

    run_command(job, clean)
    assert "cut.png: the file is truncated" in run_command(job, real, status=1)
    report = read_report_items(tmp_path / "real.json")
    assert report.pop("cut.png")["status"] == "failed" and len(report) == 3
    results = [tmp_path / report[name]["output"] for name in names]
    for index, result in enumerate(results):
        assert compute_mean_difference(read_as_srgb(result), load_image(tmp_path / "clean-out" / f"{index}.png")) < 1.5
    assert (read_image(results[0]).alpha == 254).all()
    with Image.open(io.BytesIO(results[1].read_bytes())) as image:
        assert image.getexif()[315] == "D. Lange" and image.info["dpi"] == (600, 600) and image.info["icc_profile"]
    assert read_image(results[2]).space.is_equivalent(ADOBE_RGB) and len(np.unique(tifffile.imread(results[2]))) > 500
    assert snapshot_directory(real) == originals
    assert "0 done, 3 skipped, 1 failed" in run_command(job, real, status=1)


def test_degenerate_images_end_in_a_result_or_a_message(job, tmp_path):
    for index, shape in enumerate([(1, 1), (2, 3), (6, 4000), (200, 300), (200, 300)]):
        save_image(tmp_path / "odd" / f"{index}.png", np.full(shape, 255 * (index % 2), np.uint8))
    output = run_command(job, tmp_path / "odd", status=0 if job[0] else 1)
    assert "unexpected" not in output


def test_raw_files_as_users_save_them_give_the_results_of_clean_ones(tmp_path, photos):
    """RAW files have no profile or alpha, but an orientation, odd names, and JPEGs that were saved in any way."""
    job, clean, real = ([], None, "raw-match"), tmp_path / "clean", tmp_path / "real"
    radiance = photo_to_radiance(cv2.GaussianBlur(photos["coffee"], (0, 0), 0.8))
    jpeg, stem = render_camera_jpeg(radiance), os.fsdecode(b"caf\xe9 ") + SPECIAL_CHARACTER_NAME
    save_image(clean / "0.jpg", jpeg)
    write_dng(clean / "0.dng", radiance)
    adobe_jpeg = to_dtype(convert_colors(to_float(jpeg), SRGB, ADOBE_RGB), np.uint8)
    save_image(real / "0.JPG", adobe_jpeg, icc_profile=ADOBE_RGB.icc)
    write_dng(real / "0.DNG", radiance)
    exif = Image.Exif()
    exif[274] = 6
    save_image(real / f"{stem}.jpg", np.rot90(jpeg), exif=exif)
    write_dng(real / f"{stem}.dng", np.rot90(radiance), orientation=6, tags=[(315, "s", 0, "D. Lange")])
    (real / "cut.dng").write_bytes((clean / "0.dng").read_bytes()[:300_000])
    (real / "._0.DNG").write_bytes(b"\0\5\x16\7")
    originals = snapshot_directory(real)

    run_command(job, clean)
    assert "Failed: " + str(real / "cut.dng") in run_command(job, real, status=1)
    expected = cv2.GaussianBlur(read_as_srgb(tmp_path / "clean-out" / "0.jpg"), (0, 0), 1.5)
    for name in ("0", stem):
        result = cv2.GaussianBlur(read_as_srgb(tmp_path / "real-out" / f"{name}.jpg"), (0, 0), 1.5)
        assert compute_mean_difference(result, expected) < 1.5
    with Image.open(io.BytesIO((tmp_path / "real-out" / f"{stem}.jpg").read_bytes())) as image:
        assert image.getexif()[315] == "D. Lange" and image.info["icc_profile"]
    assert snapshot_directory(real) == originals
    assert "0 done, 2 skipped, 1 failed" in run_command(job, real, status=1)


def test_degenerate_raw_files_end_in_a_message(tmp_path):
    for index, shape in enumerate([(2, 2, 3), (24, 4000, 3), (200, 300, 3), (200, 300, 3)]):
        radiance = np.full(shape, index % 2, np.float32)
        save_image(tmp_path / "odd" / f"{index}.jpg", render_camera_jpeg(radiance))
        write_dng(tmp_path / "odd" / f"{index}.dng", radiance)
    output = run_command(([], None, "raw-match"), tmp_path / "odd", status=1)
    assert "unexpected" not in output and len(read_report_items(tmp_path / "odd.json")) == 4


def test_delivery_flags_apply_to_results_and_group_outputs(job, tmp_path):
    exif = Image.Exif()
    exif.update({315: "D. Lange", 0x8825: {1: "N", 2: (48.0, 51.0, 30.0)}})
    for index, pixels in enumerate(job[1]):
        save_image(tmp_path / "in" / f"{index}.jpg", pixels, exif=exif)
    group_output = [GROUP_COMMANDS[job[2]], "in-out/group.jpg"] if job[2] in GROUP_COMMANDS else []
    run_command(job, tmp_path / "in", "--profile", "adobe-rgb", "--max-size", 120, "--strip", "gps", *group_output)
    paths = sorted(tmp_path.glob("in-out/*.jpg"))
    assert len(paths) == 3 + bool(group_output)
    for path in paths:
        assert read_image(path).space.is_equivalent(ADOBE_RGB)
        with Image.open(path) as image:
            assert max(image.size) == 120 and not image.getexif().get_ifd(0x8825)
            assert path.stem == "group" or image.getexif()[315] == "D. Lange"
