from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data

from colorops.split import Rectangle, extract_rectangle, find_prints
from pages import Style, add_pale_sky, compose_page, compute_iou, place_prints
from support import PROJECT_ROOT, load_image

WHITE, BLACK, PAPER = Style(), Style(background=(14, 14, 16)), Style(background=(120, 84, 60), texture=3)
PRINT = Rectangle(100, 110, 120, 85, 7)


@pytest.fixture
def scan_prints(photos):
    def scan_prints(rectangles, style, pictures=None):
        pictures = pictures or [list(photos.values())[index % 4] for index in range(len(rectangles))]
        return compose_page(pictures, rectangles, style, np.random.default_rng(0), 120)

    return scan_prints


def assert_all_found(layout, truths):
    assert len(layout.prints) == len(truths)
    for truth in truths:
        found = max((each.rectangle for each in layout.prints), key=lambda each: compute_iou(each, truth))
        assert compute_iou(found, truth) > 0.97 and abs(found.angle - truth.angle) < 0.3


@pytest.mark.parametrize(
    ("count", "style"),
    [
        (1, WHITE),
        (4, replace(WHITE, border=4)),
        (12, replace(WHITE, border=3, shadow_depth=0.4, shadow_width=1)),
        (2, Style((250,) * 3, 0, 5, (250,) * 3, shadow_depth=0.3, shadow_width=0.2, shadow_offset=(0.8, 0.8))),
        (6, replace(BLACK, border=3)),
        (9, replace(PAPER, shadow_depth=0.3, shadow_width=0.3)),
    ],
)
def test_prints_that_lie_3_mm_apart_are_found(scan_prints, count, style):
    scan, truths = scan_prints(place_prints(np.random.default_rng(count), count, 20), style)
    layout = find_prints(scan)
    assert_all_found(layout, truths)
    assert not layout.notes


def test_a_grid_that_shadows_join_comes_out_in_reading_order(scan_prints):
    grid = [Rectangle(58 + 93 * column, 70 + 63 * row, 90, 60) for row in range(3) for column in range(2)]
    scan, truths = scan_prints(grid, replace(WHITE, shadow_depth=0.45, shadow_width=1.1))
    found = [each.rectangle for each in find_prints(scan).prints]
    assert min(map(compute_iou, found, truths, strict=True)) > 0.97


def test_a_print_in_the_scanners_corner_is_found(scan_prints):
    scan, truths = scan_prints([Rectangle(60, 42.5, 120, 85), Rectangle(120, 200, 100, 70, -12)], WHITE)
    assert_all_found(find_prints(scan), truths)


@pytest.mark.parametrize("seed", range(3))
def test_a_pale_sky_on_a_white_lid_is_not_cut_off(scan_prints, photos, seed):
    scan, truths = scan_prints([PRINT], WHITE, [add_pale_sky(photos["coffee"], np.random.default_rng(seed))])
    assert_all_found(find_prints(scan), truths)


def test_a_sky_with_the_lids_own_colour_is_kept_and_reported(scan_prints, photos):
    picture = photos["coffee"].copy()
    cv2.fillPoly(picture, [np.array([[0, 0], [600, 0], [600, 150], [400, 90], [250, 170], [0, 110]])], WHITE.background)
    scan, (truth,) = scan_prints([PRINT], replace(WHITE, texture=0), [picture])
    (found,) = find_prints(scan).prints
    assert found.rectangle.compute_overlap(truth) > 0.99 * truth.area
    assert compute_iou(found.rectangle, truth) > 0.97 or "not visible" in found.notes[0]


def test_overlapping_prints_are_separated_and_reported(scan_prints):
    scan, truths = scan_prints([PRINT, Rectangle(125, 180, 110, 75, -9)], replace(BLACK, border=3))
    layout = find_prints(scan)
    assert_all_found(layout, truths)
    assert all("overlaps" in each.notes[0] for each in layout.prints)


def test_two_prints_that_form_one_rectangle_are_reported(scan_prints):
    (found,) = find_prints(scan_prints([Rectangle(100, 80, 120, 80), Rectangle(100, 160, 120, 80)], WHITE)[0]).prints
    assert "two prints" in found.notes[0]


def test_writing_beside_the_prints_is_reported(scan_prints):
    scan, truths = scan_prints([PRINT], WHITE)
    cv2.putText(scan, "Summer 1952", (300, 900), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, 1.2, (30, 30, 90), 2)
    layout = find_prints(scan)
    assert_all_found(layout, truths)
    assert "writing" in layout.notes[0]


def test_the_prints_of_an_album_page_on_the_lid_are_found(scan_prints):
    page, truths = scan_prints([Rectangle(100, 70, 120, 85, 3), Rectangle(110, 200, 120, 85, -4)], PAPER)
    scan = cv2.copyMakeBorder(page, 60, 90, 40, 70, cv2.BORDER_CONSTANT, value=(245, 245, 245))
    assert_all_found(find_prints(scan), [replace(each, x=each.x + 40, y=each.y + 60) for each in truths])


@pytest.mark.parametrize("name", "astronaut coffee chelsea rocket camera coins text page hubble_deep_field".split())
@pytest.mark.parametrize("border", [0, 30])
def test_one_photograph_is_not_split(name, border):
    photo = cv2.copyMakeBorder(getattr(skimage.data, name)(), *[border] * 4, cv2.BORDER_CONSTANT, value=(250,) * 3)
    assert not find_prints(photo).prints


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (400, 400)])
def test_a_blank_or_tiny_scan_is_whole(shape):
    assert not find_prints(np.full(shape, 200, np.uint8)).prints


def test_extraction_has_no_seam_between_its_tiles():
    y, x = np.indices((400, 5000), np.float32)
    rectangle = Rectangle(2500, 200, 4400, 100, 2)
    along = extract_rectangle(x * np.cos(np.radians(2)) - y * np.sin(np.radians(2)), rectangle, cv2.INTER_LINEAR)
    assert along.shape == (100, 4400) and np.allclose(np.diff(along), 1, atol=0.05)


def test_the_edge_of_a_gray_picture_is_not_taken_for_a_shadow(scan_prints):
    textures = [np.dstack([getattr(skimage.data, name)()] * 3) for name in ("grass", "gravel", "brick", "moon")]
    scan, truths = scan_prints(place_prints(np.random.default_rng(3), 8, 20), WHITE, textures * 2)
    assert_all_found(find_prints(scan), truths)


def test_borders_that_resemble_their_shadows_leave_each_picture_whole(scan_prints):
    style = Style((252,) * 3, border=4, paper=(246, 245, 244), shadow_depth=0.18, shadow_width=0.8)
    scan, truths = scan_prints(place_prints(np.random.default_rng(12), 12, 20), style)
    found = [each.rectangle for each in find_prints(scan).prints]
    assert len(found) == 12
    for truth in truths:
        best, picture = max(found, key=truth.compute_overlap), truth.expand(*[-4 / 25.4 * 120] * 4)
        assert best.compute_overlap(picture) > 0.999 * picture.area and compute_iou(best, truth) > 0.85


def test_a_faint_shadow_on_dark_paper_is_not_taken_for_a_border():
    scan = load_image(PROJECT_ROOT / "sample_projects/shoebox/scans/album.jpg")
    sizes = [(each.rectangle.width, each.rectangle.height) for each in find_prints(scan).prints]
    assert np.allclose(sizes, np.multiply([(110, 110), (140, 96)], 170 / 25.4), atol=2)


@pytest.mark.parametrize("paper_level", [243, 245])
def test_a_border_one_level_from_the_lid_is_included(scan_prints, paper_level):
    style = Style((244,) * 3, border=5, paper=(paper_level,) * 3, noise=3)
    scan, truths = scan_prints(place_prints(np.random.default_rng(4), 4, 20), style)
    assert_all_found(find_prints(scan), truths)


def test_a_border_on_a_lid_clipped_to_white_is_reported(scan_prints):
    scan, _ = scan_prints([PRINT], Style((270,) * 3, border=5, paper=(270,) * 3))
    (found,) = find_prints(scan).prints
    assert "clipped to white" in found.notes[0]


def test_a_sky_that_passes_through_the_lids_colour_gives_one_print(scan_prints, photos):
    picture = photos["coffee"].copy()
    picture[:70], picture[70:150] = np.subtract(WHITE.background, 8), WHITE.background
    scan, truths = scan_prints([PRINT], WHITE, [picture])
    assert_all_found(find_prints(scan), truths)
