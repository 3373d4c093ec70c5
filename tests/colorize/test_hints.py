import cv2
import numpy as np
import pytest
from skimage.color import rgb2lab

from colorops.color.space import SRGB
from colorops.colorize import analyse_reference, estimate, render
from colorops.colorize.photograph import Photograph
from colorops.colorize.scribbles import find_scribbles
from colorops.pixels import to_rgb

BLUE = (70, 110, 190)
BLUE_AB = rgb2lab(np.uint8([[BLUE]]))[0, 0, 1:]


@pytest.fixture(scope="module")
def sepia(small_photos, to_lightness, age_print):
    return age_print(to_lightness(small_photos["chelsea"]))


@pytest.fixture(scope="module")
def colorize_scan(small_photos, method_arguments):
    reference = analyse_reference(small_photos["chelsea"], **method_arguments)
    return lambda scan, hints=None: render(scan, estimate(scan, [reference], **method_arguments, hints=hints))


@pytest.mark.parametrize("kind", ["copy", "jpeg", "gray copy", "opaque", "layer", "large layer", "large copy"])
def test_scribbles_are_found(sepia, to_lightness, compress_jpeg, kind):
    scribble = cv2.circle(np.zeros(sepia.shape[:2], np.uint8), (100, 80), 8, 255, -1)
    copy = np.where(scribble[..., None], np.uint8(BLUE), to_rgb(to_lightness(sepia)) if kind == "gray copy" else sepia)
    hints = np.dstack([copy, scribble]) if "layer" in kind else copy
    if kind == "jpeg":
        hints = compress_jpeg(copy, 80)
    elif kind == "opaque":
        hints = np.dstack([copy, np.full_like(scribble, 255)])
    elif "large" in kind:
        hints = cv2.resize(hints, None, fx=2.5, fy=2.5, interpolation=cv2.INTER_NEAREST_EXACT)
    scribbles = find_scribbles(hints, Photograph.locate(sepia, SRGB))
    painted = np.pad(cv2.resize(scribbles.mask.view(np.uint8), np.subtract(sepia.shape[1::-1], 24)), 12) > 0
    assert not painted[cv2.dilate(scribble, np.ones((3, 3))) == 0].any()
    assert painted[scribble > 0].mean() > 0.6
    np.testing.assert_allclose(scribbles.ab[scribbles.mask].mean(0), BLUE_AB, atol=4)


def test_an_unpainted_copy_changes_nothing(colorize_scan, sepia, compress_jpeg):
    assert np.array_equal(colorize_scan(sepia, compress_jpeg(sepia)), colorize_scan(sepia))


def test_a_scribble_fills_its_object_and_stops_at_the_edge(colorize_scan, small_photos, to_lightness):
    scan = cv2.circle(to_lightness(small_photos["chelsea"]) // 2, (150, 100), 55, 160, -1)
    hints = cv2.circle(np.zeros((*scan.shape, 4), np.uint8), (130, 90), 4, (*BLUE, 255), -1)
    before, after = (rgb2lab(colorize_scan(scan, layer))[..., 1:] for layer in (None, hints))
    radius = np.hypot(*(np.indices(scan.shape) - [[[100]], [[150]]]))
    assert np.linalg.norm(after[radius < 53] - BLUE_AB, axis=-1).mean() < 8
    assert np.linalg.norm((after - before)[(radius > 57) & (radius < 80)], axis=-1).mean() < 4


def test_twenty_true_scribbles_on_the_worst_spots_reduce_the_error(
    colorize_scan, method_arguments, small_photos, to_lightness, compute_delta_e
):
    truth = small_photos["astronaut"]
    before = colorize_scan(to_lightness(truth))
    error = cv2.GaussianBlur(np.linalg.norm(rgb2lab(before) - rgb2lab(truth), axis=-1), (0, 0), 3)
    hints = np.zeros((*error.shape, 4), np.uint8)
    for _ in range(20):
        y, x = map(int, np.unravel_index(error.argmax(), error.shape))
        cv2.circle(hints, (x, y), 3, (*truth[y, x].tolist(), 255), -1)
        cv2.circle(error, (x, y), 45, 0, -1)
    assert compute_delta_e(colorize_scan(to_lightness(truth), hints), truth) < {"semantic": 0.75, "classic": 0.85}[
        method_arguments["method"]
    ] * compute_delta_e(before, truth)
