import numpy as np
import pytest

from colorops.errors import ColoropsError
from colorops.operators.panorama import harmonize_files
from colorops.panorama import harmonize
from panorama.synthetic_tiles import HEIGHT, WIDTH, build_scene, crop_views, simulate_tile
from support import compute_mean_difference, get_statuses, save_image


def crop_at(left):
    return build_scene()[20 : 20 + HEIGHT, left : left + WIDTH]


def test_a_handheld_bracket_fails_with_a_pointer_to_hdr_align_and_a_panorama_beside_it_succeeds(tmp_path):
    for index, (left, stops) in enumerate([(0, -2.5), (6, 0), (14, 2.5)]):
        save_image(tmp_path / f"in/bracket{index}.png", simulate_tile(crop_at(left), stops))
    for index, view in enumerate(crop_views(2, start=800)):
        save_image(tmp_path / f"in/tile{index}.png", simulate_tile(view, -index))
    report = harmonize_files(tmp_path / "in")
    assert get_statuses(report) == ["failed"] * 3 + ["done"] * 2
    assert all("are an exposure bracket" in item.error and "hdr-align" in item.error for item in report.items[:3])


def test_the_array_function_rejects_a_bracket():
    with pytest.raises(ColoropsError, match=r"1\.0 stops.*hdr-align"):
        harmonize([crop_at(0), simulate_tile(crop_at(0), -1)])


@pytest.mark.parametrize("lefts", [(0, 45), (0, 15, 30, 45)])
def test_panoramas_with_large_overlaps_are_harmonized(lefts):
    views = list(map(crop_at, lefts))
    results = harmonize([simulate_tile(view, -1.5 * (n % 2)) for n, view in enumerate(views)], anchor=0)
    assert max(map(compute_mean_difference, results, views, strict=True)) < 1


def test_one_view_at_one_exposure_is_matched_in_white_balance():
    view = crop_at(0)
    assert compute_mean_difference(harmonize([view, simulate_tile(view, (0.3, 0, -0.4))], anchor=0)[1], view) < 1


def test_tiles_on_an_uncropped_canvas_are_no_bracket():
    canvas, columns = build_scene()[:, :480], np.arange(480)[None].repeat(300, 0)
    results = harmonize([canvas, simulate_tile(canvas, -1)], anchor=0, masks=[columns < 300, columns >= 150])
    assert compute_mean_difference(results[1][:, 150:], canvas[:, 150:]) < 1


def test_a_bracket_at_each_position_keeps_its_exposure_layers():
    views, layers = crop_views(3), (-2, 0, 1)
    images = [
        simulate_tile(view, stops + error)
        for view, error in zip(views, (0, -0.4, 0.3), strict=True)
        for stops in layers
    ]
    expected = [simulate_tile(view, stops) for view in views for stops in layers]
    assert max(map(compute_mean_difference, harmonize(images, anchor=1), expected, strict=True)) < 3
