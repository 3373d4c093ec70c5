import cv2
import numpy as np
import pytest

from colorops.color.lab import to_lab
from colorops.colorize.toning import has_color
from colorops.pixels import to_dtype, to_rgb

NAMES = ["astronaut", "chelsea", "coffee", "portrait", "motorcycle"]
TONERS = {"sepia": (0.8, 1.0, 1.3), "cyanotype": (2.0, 1.2, 0.6), "selenium": (0.9, 1.05, 0.97), "gray": (1, 1, 1)}


def add_stains(image):
    mask = np.zeros(image.shape[:2], np.float32)
    cv2.ellipse(mask, (60, 50), (70, 40), 20, 0, 360, 1, -1)
    cv2.circle(mask, (190, 150), 18, 0.8, -1)
    return image * (1 - cv2.GaussianBlur(mask, (0, 0), 5)[..., None] * (0.05, 0.14, 0.35))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("toner", TONERS)
def test_a_toned_print_has_no_color_with_or_without_stains(small_photos, to_lightness, compress_jpeg, name, toner):
    toned = (0.1 + 0.8 * to_rgb(to_lightness(small_photos[name])) / 255) ** TONERS[toner]
    for image in toned, add_stains(toned):
        assert not has_color(to_lab(compress_jpeg(to_dtype(image, np.uint8))))


@pytest.mark.parametrize("name", NAMES)
def test_a_photograph_has_color_however_faded(small_photos, name):
    photo = small_photos[name] / np.float32(255)
    for image in photo, (0.1 + 0.9 * photo) ** (0.4, 0.7, 0.6) * (1, 0.9, 0.75):
        assert has_color(to_lab(image))


def test_one_colored_object_in_a_gray_scene_is_color(small_photos, to_lightness):
    image = to_rgb(to_lightness(small_photos["motorcycle"]))
    image[70:130, 110:190] = small_photos["motorcycle"][70:130, 110:190]
    assert has_color(to_lab(image))
