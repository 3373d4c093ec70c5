import cv2
import numpy as np
from skimage.color import rgb2lab

from colorops.colorize import Colorization, render
from colorops.colorize.border import Border
from colorops.colorize.upsampling import build_bilateral_grid
from colorops.numerics.guided_filter import fit_guided_filter
from colorops.numerics.resize import downscale_image


def blur_box(image):
    return cv2.blur(image, (3, 3))


def test_the_guided_filter_keeps_a_linear_function_of_its_guide():
    guide = np.random.default_rng(0).random((40, 40), np.float32)
    slope, offset = fit_guided_filter(guide, 30 * guide - 10, blur_box, 1e-7)
    np.testing.assert_allclose(np.dstack([slope, offset]), np.broadcast_to([30, -10], (40, 40, 2)), atol=0.01)


def test_the_guided_filter_is_a_blur_where_its_guide_is_flat():
    target = np.zeros((21, 21), np.float32)
    target[10, 10] = 81
    slope, offset = fit_guided_filter(np.full_like(target, 0.5), target, blur_box, 1e-3)
    np.testing.assert_allclose((0.5 * slope + offset)[10, 8:13], [3, 6, 9, 6, 3], atol=0.01)


def test_color_follows_edges_finer_than_the_analysis_without_a_halo():
    y, x = np.indices((800, 800))
    sky = (np.hypot(y - 400, x - 400) > 250) | ((x % 40 < 2) & (abs(np.hypot(y - 400, x - 400) - 240) < 10))
    scan = np.where(sky, 180, 70).astype(np.uint8)
    lightness = rgb2lab(np.dstack([downscale_image(scan, 200)] * 3))[..., 0].astype(np.float32)
    ab = downscale_image(np.where(sky[..., None], np.float32([0, -25]), np.float32([-15, 20])), 200)
    colorization = Colorization(build_bilateral_grid(lightness, ab), (0, 0, 1, 1), Border(), 1, (0,))
    error = rgb2lab(render(scan, colorization))[..., 1:] - np.where(sky[..., None], (0, -25), (-15, 20))
    # The two colors are 47 apart, and the gaps of sky are half a pixel wide in the analysis.
    assert np.linalg.norm(error, axis=-1).max() < 4.5
