import cv2
import numpy as np
import pytest

from colorops.color.lab import to_lab
from colorops.colorize.border import find_border
from colorops.colorize.grain import estimate_grain, remove_grain


@pytest.fixture(scope="module")
def lightness(small_photos):
    return to_lab(small_photos["chelsea"])[..., 0]


def find_photograph_mask(lightness):
    start, stop = find_border(lightness).compute_spans(lightness.shape).T[..., None]
    columns = np.arange(lightness.shape[1])
    return (columns >= start) & (columns < stop)


@pytest.mark.parametrize("tone", [92, 3])
@pytest.mark.parametrize("widths", [((10, 10), (10, 10)), ((8, 45), (9, 12)), ((0, 12), (12, 12))])
def test_a_border_is_found(lightness, tone, widths):
    framed = np.pad(lightness.clip(15, 80), widths, constant_values=tone)
    assert np.array_equal(find_photograph_mask(framed), np.pad(np.ones(lightness.shape, bool), widths))
    assert framed[find_border(framed).get_slices(framed.shape)].shape == lightness.shape


@pytest.mark.parametrize("degrees", [-2, 3])
def test_a_tilted_print_is_followed(lightness, degrees):
    framed = np.pad(lightness, 25, constant_values=95)
    rotation = cv2.getRotationMatrix2D((175, 125), degrees, 1)
    tilted = cv2.warpAffine(framed, rotation, framed.shape[::-1], flags=cv2.INTER_NEAREST, borderValue=95)
    assert np.mean(find_photograph_mask(tilted) != (tilted != 95)) < 0.005


def test_a_captioned_border_on_a_dark_scanner_lid(lightness):
    scan = np.pad(np.pad(lightness, 20, constant_values=90), 10, constant_values=5)
    scan[-24:-16, 120:200:3] = 20
    assert np.array_equal(find_photograph_mask(scan), np.pad(np.ones(lightness.shape, bool), 30))


def test_a_white_sky_that_runs_into_the_paper(lightness):
    scan = np.pad(lightness, 10, constant_values=95)
    scan[:80] = 95
    assert np.array_equal(find_photograph_mask(scan), np.pad(np.ones(lightness.shape, bool), 10))


def test_photographs_blank_skies_and_backdrops_are_no_border(small_photos, lightness):
    sky = np.pad(lightness, ((40, 0), (0, 0)), constant_values=95)
    backdrop = np.where(np.hypot(*(np.indices(lightness.shape) - [[[100]], [[150]]])) < 90, lightness, np.float32(95))
    for image in sky, backdrop, *(to_lab(photo)[..., 0] for photo in small_photos.values()):
        assert find_photograph_mask(image).all()


def test_grain_is_measured_and_smoothed_and_edges_stay():
    clean = np.repeat(np.float32([[30, 70]]), 100, 1).repeat(200, 0)
    grainy = clean + np.random.default_rng(0).normal(0, 2, clean.shape).astype(np.float32)
    assert estimate_grain(grainy) == pytest.approx(2, rel=0.05)
    error = remove_grain(grainy) - clean
    assert error.std() < 1 and abs(error.mean(0)).max() < 0.5


@pytest.mark.parametrize("tone", [94, 4])
@pytest.mark.parametrize("widths", [((6, 200), (6, 320)), ((0, 180), (0, 300)), ((150, 60), (250, 80))])
def test_a_small_print_is_found_on_a_large_lid(lightness, tone, widths):
    image = lightness[::2, ::2].clip(15, 80)
    scan = np.pad(image, widths, constant_values=tone)
    scan[-20:-18, -30:-27] = 50  # dust
    assert np.array_equal(find_photograph_mask(scan), np.pad(np.ones(image.shape, bool), widths))
    assert scan[find_border(scan).get_slices(scan.shape)].shape == image.shape


def test_a_small_subject_on_a_plain_backdrop_is_no_print(lightness):
    scan = np.pad(lightness, 150)
    distance = np.hypot(*(np.indices(scan.shape) - [[[250]], [[300]]]))
    assert find_photograph_mask(np.where(distance < 80, scan, np.float32(90))).all()
