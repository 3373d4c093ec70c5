import numpy as np
import pytest
import tifffile

import colorops
from colorops.color.space import PROPHOTO, SRGB, convert_colors
from colorops.pixels import to_dtype, to_float
from dng import write_dng
from support import compute_mean_difference, load_image, save_image


@pytest.mark.parametrize("name", ["astronaut", "motorcycle", "portrait"])
def test_fading_is_undone_and_an_unfaded_photograph_is_kept(scenes, fade, compute_delta_e, name):
    photo = scenes[name]
    assert compute_delta_e(colorops.restore(fade(photo)), photo) < 0.4 * compute_delta_e(fade(photo), photo)
    assert compute_delta_e(colorops.restore(photo), photo) < 1


def test_the_look_keeps_grays_in_order(scenes, fade):
    look = colorops.estimate_restoration(fade(scenes["astronaut"])).look
    luma = look(np.linspace(0, 1, 256)[:, None].repeat(3, 1)) @ [0.299, 0.587, 0.114]
    assert np.diff(luma).min() > -1e-3 and luma[0] < 0.05 and luma[-1] > 0.95


@pytest.mark.parametrize("tone", [0.0, 0.98])
def test_a_border_is_left_out(scenes, fade, compute_delta_e, tone):
    faded = fade(scenes["motorcycle"])
    framed = np.pad(faded, ((20, 20), (20, 20), (0, 0)), constant_values=tone)
    assert compute_delta_e(colorops.restore(framed)[20:-20, 20:-20], colorops.restore(faded)) < 2


def test_a_mask_leaves_pixels_out(scenes, fade, compute_delta_e):
    faded, mask = fade(scenes["motorcycle"]), np.ones(scenes["motorcycle"].shape[:2], bool)
    marked = faded.copy()
    marked[80:120, 100:160], mask[80:120, 100:160] = (0, 0, 1), False
    expected = colorops.restore(faded)[:70]
    masked_error, error = (compute_delta_e(colorops.restore(marked, mask=m)[:70], expected) for m in (mask, None))
    assert masked_error < 2 < error


def test_a_toned_print_gets_its_contrast_back_and_keeps_its_hue(scenes):
    gray = scenes["astronaut"].mean(2, keepdims=True)
    toned = (0.3 + 0.5 * gray) * np.float32([1, 0.92, 0.8])
    restoration = colorops.estimate_restoration(toned)
    result = restoration.look(toned)
    assert restoration.kind == "monochrome" and np.ptp(result[..., 1]) > 0.85
    midtones = abs(gray[..., 0] - 0.5) < 0.2
    assert np.allclose(np.diff(result[midtones]), np.diff(toned[midtones]), atol=0.01)


@pytest.mark.parametrize("name", ["astronaut", "motorcycle"])
def test_a_color_negative_is_refused_without_the_flag_and_inverted_with_it(scenes, to_negative, compute_delta_e, name):
    negative = to_dtype(to_negative(scenes[name]), np.uint16)
    with pytest.raises(colorops.ColoropsError, match="restore --negative"):
        colorops.restore(negative)
    assert compute_delta_e(colorops.restore(negative, negative=True), scenes[name]) < 10


def test_a_black_and_white_negative_comes_out_neutral(scenes, to_negative):
    gray = scenes["portrait"].mean(2, keepdims=True)
    negative = to_negative(gray)[..., :1] * np.float32([0.95, 0.9, 1])
    for operation in (colorops.restore, colorops.colorize):
        with pytest.raises(colorops.ColoropsError, match="restore --negative"):
            operation(negative)
    result = colorops.restore(negative, negative=True)
    assert np.ptp(result, axis=2).max() < 0.002 and abs(result - gray).mean() < 0.12
    assert colorops.colorize(negative, positive=True).shape == negative.shape


def test_files_keep_their_depth_and_profile(tmp_path, scenes, fade, compute_delta_e):
    faded = fade(scenes["astronaut"])
    encoded = to_dtype(convert_colors(faded, SRGB, PROPHOTO), np.uint16)
    tifffile.imwrite(tmp_path / "slide.tif", encoded, iccprofile=PROPHOTO.icc)
    result = tifffile.imread(colorops.restore_files(tmp_path / "slide.tif").items[0].output)
    assert len(np.unique(result)) > 20_000
    assert compute_delta_e(convert_colors(to_float(result), PROPHOTO, SRGB).clip(0, 1), colorops.restore(faded)) < 1


def test_a_batch_reports_each_kind_and_goes_on_after_a_negative(tmp_path, scenes, fade, to_negative):
    photo = scenes["astronaut"]
    for name, pixels in {"a.jpg": photo, "b.png": to_negative(photo), "c.png": fade(photo)}.items():
        save_image(tmp_path / "in" / name, to_dtype(pixels, np.uint8))
    unfaded, negative, faded = colorops.restore_files(tmp_path / "in").items
    assert unfaded.output.read_bytes() == unfaded.input.read_bytes()
    assert (unfaded.details["restoration"], faded.details["restoration"]) == ("unfaded", "faded")
    assert "b.png" in negative.error and "restore --negative" in negative.error
    assert "restore --negative" in colorops.colorize_files(negative.input).items[0].error


def test_a_saved_look_reproduces_the_result(tmp_path, scenes, fade):
    image = save_image(tmp_path / "a.png", to_dtype(fade(scenes["astronaut"]), np.uint8))
    restored = colorops.restore_files(image, save_look=tmp_path / "a.cube", look_size=33).items[0].output
    applied = colorops.apply_files(image, tmp_path / "a.cube").items[0].output
    assert "LUT_3D_SIZE 33" in (tmp_path / "a.cube").read_text()
    assert compute_mean_difference(load_image(restored), load_image(applied)) < 0.6


def test_a_raw_negative_is_inverted(tmp_path, scenes, to_negative, compute_delta_e):
    photo = scenes["astronaut"]
    write_dng(tmp_path / "film.dng", 0.6 * SRGB.decode(to_negative(photo)))
    result = load_image(colorops.restore_files(tmp_path / "film.dng", negative=True).items[0].output)
    assert compute_delta_e(result, photo) < 11


def test_a_recipe_restores_before_another_step(tmp_path, scenes, fade, compute_delta_e):
    image = save_image(tmp_path / "a.png", to_dtype(fade(scenes["astronaut"]), np.uint8))
    (tmp_path / "slides.toml").write_text('[[step]]\noperator = "restore"\n[[step]]\noperator = "convert"\n')
    result = load_image(colorops.run_recipe(tmp_path / "slides.toml", image).items[0].output)
    assert compute_delta_e(result, colorops.restore(load_image(image))) < 0.5
