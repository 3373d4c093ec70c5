import numpy as np
import pytest
from skimage.color import rgb2lab

from colorops.color.lab import to_lab
from colorops.color.space import DISPLAY_P3, SRGB, WIDE
from colorops.colorize import Colorization, render
from colorops.colorize.border import Border
from colorops.pixels import to_dtype, to_rgb

RAMP = np.arange(65536, dtype=np.uint16).reshape(256, 256)


def build_tint(a, b):
    return Colorization(np.tile(np.float32([a, b]), (2, 3, 2, 1)), (0, 0, 1, 1), Border(), 1, (0,))


def test_lab_agrees_with_scikit_image(small_photos):
    np.testing.assert_allclose(to_lab(small_photos["astronaut"]), rgb2lab(small_photos["astronaut"]), atol=0.1)


@pytest.mark.parametrize("space", [SRGB, DISPLAY_P3, WIDE])
@pytest.mark.parametrize("strength", [0.5, 1, 1.5])
def test_a_color_within_the_gamut_is_exact(space, strength):
    scan = RAMP[90:170]
    lab = to_lab(render(scan, build_tint(10, -14), space=space, strength=strength), space)
    np.testing.assert_allclose(lab - to_lab(scan, space), np.tile([0, 10, -14], (80, 256, 1)) * strength, atol=0.03)


@pytest.mark.parametrize("ab", [(90, 70), (-90, 80), (40, -110)])
def test_a_color_outside_the_gamut_loses_chroma_and_keeps_lightness(ab):
    result = render(RAMP, build_tint(*ab))
    lab = to_lab(result)
    assert abs(lab - to_lab(RAMP))[..., 0].max() < 0.01
    assert (np.sign(lab[10:-10, :, 1:]) == np.sign(ab)).all()
    assert result[0, 0].tolist() == [0] * 3 and result[-1, -1].tolist() == [65535] * 3


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("expand", [np.asarray, to_rgb])
def test_no_strength_returns_every_gray_level(dtype, expand):
    scan = to_dtype(RAMP, dtype)
    result = render(expand(scan), build_tint(30, 30), strength=0)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, to_rgb(scan), rtol=0, atol=1e-5)


def test_eight_bits_can_be_rendered_to_sixteen():
    scan = to_dtype(RAMP, np.uint8)
    deep = render(scan, build_tint(10, 10), dtype=np.uint16)
    assert (deep % 257).any()
    np.testing.assert_allclose(deep / 257, render(scan, build_tint(10, 10)), atol=0.55)


def test_the_grid_is_interpolated_over_its_box():
    grid = np.zeros((2, 2, 2, 2), np.float32)
    grid[:, 1, :, 0] = grid[1, :, :, 1] = 20
    scan = np.full((2000, 800), 30000, np.uint16)
    lab = to_lab(render(scan, Colorization(grid, (0, 0.5, 1, 0.5), Border(), 1, (0,)))[::10, ::10])
    np.testing.assert_allclose(lab[0, [0, 50, 60, 70], 1], [0, 0, 10, 20], atol=0.1)
    np.testing.assert_allclose(lab[[50, 100, 140, 199], 0, 2], [0, 10, 18, 20], atol=0.1)
