from dataclasses import replace

import cv2
import numpy as np
import pytest

from colorops.color.apply import apply_look
from colorops.color.look import IDENTITY, Look, build_conversion_look
from colorops.color.space import ADOBE_RGB, DISPLAY_P3, SRGB, WIDE, convert_colors
from colorops.numerics.resize import downscale_image
from colorops.pixels import to_dtype, to_float
from support import apply_grade


def build_random_look(size):
    return Look(np.random.default_rng(size).uniform(-0.1, 1.1, (size, size, size, 3)).astype(np.float32))


@pytest.mark.parametrize("size", [2, 5, 33])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_the_kernel_agrees_with_numpy(photos, size, dtype):
    image, look = to_dtype(photos["astronaut"], dtype), build_random_look(size)
    result = apply_look(image, look)
    assert result.dtype == dtype
    assert np.abs(to_float(result) - look(to_float(image))).max() < (0.502 / 255 if dtype == np.uint8 else 3e-5)


def test_the_identity_keeps_every_16_bit_value():
    image = np.random.default_rng(0).permutation(3 * 65536).astype(np.uint16).reshape(256, 256, 3)
    assert np.array_equal(apply_look(image, Look.sample(lambda rgb: rgb)), image)


def test_grays_depend_on_the_diagonal_alone():
    look = build_random_look(4)
    look.table[range(4), range(4), range(4)] = np.linspace(0, 1, 4)[:, None]
    ramp = np.arange(256, dtype=np.uint8)[None]
    assert np.array_equal(apply_look(ramp, look), np.dstack([ramp] * 3))


def test_a_gain_map_is_interpolated_over_the_image(photos):
    image, gain = to_float(photos["coffee"]), np.float32([[0.5, 1, 0.8], [1.2, 0.7, 1]])
    expected = np.clip(image * cv2.resize(gain, image.shape[1::-1])[..., None], 0, 1)
    assert np.abs(apply_look(image, IDENTITY, gain=gain) - expected).max() < 1e-4
    coloured = np.dstack([gain, gain[::-1], gain[:, ::-1]])
    expected = np.clip(image * cv2.resize(coloured, image.shape[1::-1]), 0, 1)
    assert np.abs(apply_look(image, IDENTITY, gain=coloured) - expected).max() < 1e-4


def test_strength_blends_with_the_unchanged_image(photos):
    image, look = to_float(photos["coffee"]), Look.sample(apply_grade)
    assert np.abs(look.scaled(0.25)(image) - (0.75 * image + 0.25 * look(image))).max() < 1e-5


def test_srgb_red_has_its_published_value_in_other_spaces():
    red = np.float32([1, 0, 0])
    assert convert_colors(red, SRGB, ADOBE_RGB) * 255 == pytest.approx([219, 0, 0], abs=3)
    assert convert_colors(red, SRGB, DISPLAY_P3) == pytest.approx([0.9175, 0.2003, 0.1386], abs=2e-3)


def test_a_look_has_the_same_effect_in_another_space(photos):
    image, look = to_float(photos["coffee"]), Look.sample(apply_grade)
    there = look.between(WIDE, WIDE)(convert_colors(image, SRGB, WIDE))
    assert np.abs(convert_colors(there, WIDE, SRGB) - look(image)).mean() < 0.002


def test_an_srgb_look_does_not_clip_wider_colors():
    vivid = np.float32([[0, 0.9, 0], [0.95, 0.05, 0.05]])
    assert np.abs(IDENTITY.between(DISPLAY_P3, DISPLAY_P3)(vivid) - vivid).max() < 0.01


def test_a_black_and_white_look_leaves_no_wide_color():
    mono = Look.sample(lambda rgb: rgb.mean(1, keepdims=True).repeat(3, 1))
    assert np.ptp(mono.between(DISPLAY_P3, DISPLAY_P3)(np.float32([0, 0.9, 0]))) < 0.005


def test_zero_strength_still_converts_between_the_looks_spaces(photos):
    image = convert_colors(to_float(photos["coffee"]), SRGB, WIDE)
    look = replace(Look.sample(apply_grade, 65), source=WIDE).scaled(0)
    assert np.abs(look(image) - build_conversion_look(WIDE, SRGB)(image)).max() < 1e-4


def test_downscaling_an_odd_size_shifts_nothing():
    ramp = np.tile((np.arange(4007, dtype=np.float32) + 0.5) / 4007, (999, 1))
    small = downscale_image(ramp, 100)
    assert np.abs(small[5, 1:-1] - (np.arange(1, 99) + 0.5) / 100).max() < 2e-4
