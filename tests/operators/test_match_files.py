import numpy as np
import pytest
import tifffile

from colorops.color.space import ADOBE_RGB, SRGB, WIDE, convert_colors
from colorops.errors import UsageError
from colorops.files.looks import read_look
from colorops.operators import Options, apply_files, match_files
from colorops.pixels import to_dtype, to_float
from support import (
    apply_grade,
    compute_mean_difference,
    get_statuses,
    grade_image,
    load_image,
    save_image,
    write_grade_look,
)


def test_images_pair_with_targets_by_name(tmp_path, photo):
    occluded = grade_image(photo)
    occluded[:, :90] = (20, 200, 40)
    save_image(tmp_path / "targets" / "A.jpg", occluded)
    images = [save_image(tmp_path / name, photo) for name in ("a.png", "b.png")]
    matched, unpaired = match_files(images, tmp_path / "targets").items
    assert compute_mean_difference(load_image(matched.output), grade_image(photo)) < 1.5
    assert matched.details["inlier_share"] == pytest.approx(0.7, abs=0.06) and matched.details["residual"] < 5
    assert "no target named b" in unpaired.error


@pytest.mark.parametrize("mask_source", ["mask", "alpha"])
def test_mask_or_alpha_excludes_the_majority_of_pixels(tmp_path, photo, mask_source):
    target, mask_values = grade_image(photo)[..., ::-1].copy(), np.zeros(photo.shape[:2], np.uint8)
    target[:, 190:], mask_values[:, 190:] = grade_image(photo)[:, 190:], 255
    image = save_image(tmp_path / "a.png", np.dstack([photo, mask_values]) if mask_source == "alpha" else photo)
    mask = save_image(tmp_path / "mask.png", mask_values) if mask_source == "mask" else None
    result = match_files(image, save_image(tmp_path / "t.png", target), mask=mask).items[0].output
    assert compute_mean_difference(load_image(result)[:, 190:], grade_image(photo)[:, 190:]) < 1


def test_unrelated_images_are_reported(tmp_path, photo, photos):
    image, target = save_image(tmp_path / "a.png", photo), save_image(tmp_path / "t.png", photos["rocket"])
    assert match_files(image, target).items[0].details["transfer"] == "grade"
    report = match_files(image, target, model="distribution")
    assert report.items[0].details["transfer"] == "distribution" and "distribution" in report.notes[0]
    assert load_image(report.items[0].output).mean((0, 1)).argmax() == 2
    assert "one scene" in match_files(image, target, model="paper").items[0].error


def test_images_are_compared_after_profile_conversion(tmp_path, photo):
    def write_tiff(name, rgb, space):
        tifffile.imwrite(tmp_path / name, to_dtype(convert_colors(rgb, SRGB, space), np.uint16), iccprofile=space.icc)
        return tmp_path / name

    image, target = (
        write_tiff("a.tif", to_float(photo), WIDE),
        write_tiff("t.tif", apply_grade(to_float(photo)), ADOBE_RGB),
    )
    result = tifffile.imread(match_files(image, target).items[0].output)
    assert len(np.unique(result)) > 5000
    assert compute_mean_difference(convert_colors(to_float(result), WIDE, SRGB) * 255, grade_image(photo)) < 1


@pytest.mark.parametrize("name", ["look.cube", "look.png"])
def test_one_look_is_fitted_to_several_pairs(tmp_path, photos, name):
    for scene in ("coffee", "rocket"):
        save_image(tmp_path / "in" / f"{scene}.png", photos[scene])
        save_image(tmp_path / "to" / f"{scene}.png", grade_image(photos[scene]))
    report = match_files(tmp_path / "in", tmp_path / "to", save_look=tmp_path / name)
    look = read_look(tmp_path / name)
    assert compute_mean_difference(look(to_float(photos["astronaut"])) * 255, grade_image(photos["astronaut"])) < 1.5
    for matched, applied in zip(report.items, apply_files(tmp_path / "in", tmp_path / name).items, strict=True):
        assert compute_mean_difference(load_image(matched.output), load_image(applied.output)) < 0.3


def test_half_strength_gives_the_mean_of_input_and_result(tmp_path, photo):
    image = save_image(tmp_path / "a.png", photo)
    reports = (
        match_files(image, save_image(tmp_path / "t.png", grade_image(photo)), strength=0.5),
        apply_files(image, write_grade_look(tmp_path / "look.cube"), strength=0.5),
    )
    for report in reports:
        assert compute_mean_difference(load_image(report.items[0].output), photo / 2 + grade_image(photo) / 2) < 0.6


def test_modified_look_invalidates_the_results(tmp_path, photo):
    image, look = save_image(tmp_path / "a.png", photo), write_grade_look(tmp_path / "look.cube")
    assert [get_statuses(apply_files(image, look)) for _ in range(2)] == [["done"], ["skipped"]]
    look.write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    assert np.array_equal(load_image(apply_files(image, look).items[0].output), 255 - photo)


def test_invalid_look_or_target_raises_usage_error(tmp_path, photo):
    image, options = save_image(tmp_path / "a.png", photo), Options(out=tmp_path / "out")
    (tmp_path / "broken").write_text("LUT_3D_SIZE 2\n0 0 zero\n")
    with pytest.raises(UsageError, match="broken: line 2"):
        apply_files(image, tmp_path / "broken", options=options)
    with pytest.raises(UsageError, match="broken: it is not a JPEG"):
        match_files(image, tmp_path / "broken", options=options)
    assert not (tmp_path / "out").exists()


def test_a_target_is_never_replaced(tmp_path, photo):
    image, target = save_image(tmp_path / "a.png", photo), save_image(tmp_path / "to" / "a.png", grade_image(photo))
    assert get_statuses(match_files(image, target.parent, options=Options(out=target.parent, overwrite=True))) == [
        "failed"
    ]
    with pytest.raises(UsageError, match="is an input"):
        match_files(image, target, save_look=target, options=Options(overwrite=True))
