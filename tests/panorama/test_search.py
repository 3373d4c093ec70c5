import cv2
import numpy as np

from colorops.numerics.graph import find_components
from colorops.panorama import search
from colorops.panorama.overlap import find_overlap
from colorops.panorama.placement import CanvasRectangle, build_placement_mappings
from colorops.panorama.search import find_overlaps
from colorops.panorama.tile import create_tile
from panorama.synthetic_tiles import build_scene, crop_views, render_circle_views, simulate_auto_mode


def test_a_large_grid_is_connected_without_matching_every_pair():
    scene, matched_pairs = cv2.resize(build_scene(), None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC), []
    corners = np.random.default_rng(0).permutation([(x, y) for x in range(0, 1600, 130) for y in (0, 125, 250)])
    tiles = [create_tile(image) for image in simulate_auto_mode([scene[y : y + 200, x : x + 210] for x, y in corners])]

    def map_tasks(function, tasks):
        matched_pairs.extend(tasks if function is find_overlap else [])
        return [function(*task) for task in tasks]

    overlaps = find_overlaps(tiles, map_tasks=map_tasks)
    steps = [tuple(np.abs(corners[i] - corners[j])) for i, j in overlaps]
    assert len(find_components(len(tiles), overlaps)) == 1
    assert set(steps) <= {(130, 0), (0, 125), (130, 125)}
    assert steps.count((130, 0)) + steps.count((0, 125)) >= 60  # of 62
    assert len(matched_pairs) <= 5 * len(tiles)


def test_a_circle_has_each_neighbour_and_nothing_behind_the_camera():
    overlaps = find_overlaps(list(map(create_tile, simulate_auto_mode(render_circle_views(10)))))
    assert set(overlaps) == {(n, n + 1) for n in range(9)} | {(0, 9)}


def test_separate_panoramas_and_unrelated_images_are_separate_components():
    first, second = crop_views(2), crop_views(2, start=800)
    views = [first[0], second[0], np.zeros((200, 200, 3), np.uint8), first[1], second[1], first[0][:, ::-1]]
    assert find_components(6, find_overlaps(list(map(create_tile, views)))) == [[0, 3], [1, 4], [2], [5]]


def test_optical_flow_compensates_parallax():
    views = crop_views(2)
    y, x = np.indices(views[1].shape[:2], np.float32)
    views[1] = cv2.remap(views[1], x + 4 * np.sin(y / 45), y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    overlap = find_overlap(*map(create_tile, views))
    assert np.abs(np.subtract(*overlap.colors)).mean() < 1.5 / 255


def test_placements_connect_featureless_tiles_and_wrong_ones_are_rejected():
    rng = np.random.default_rng(0)
    sky = [create_tile(np.uint8(rng.normal(level, 2, (240, 300, 3)))) for level in (120, 160)]
    rectangles = [CanvasRectangle((0, 0), (300, 240)), CanvasRectangle((100, 0), (300, 240))]
    assert not find_overlaps(sky)
    assert find_overlaps(sky, build_placement_mappings(sky, rectangles))[0, 1].area_fraction > 0.6
    tiles = list(map(create_tile, crop_views(2)))
    coordinates = find_overlaps(tiles, build_placement_mappings(tiles, rectangles))[0, 1].coordinates
    assert np.allclose(np.median(coordinates[0] - coordinates[1], axis=0) * (300, 240), (180, 9), atol=0.5)


def test_a_tile_of_moving_texture_is_connected_by_its_placement():
    waves = np.uint8(cv2.resize(np.random.default_rng(0).uniform(60, 160, (60, 40, 3)), (300, 240)))
    tiles = list(map(create_tile, [*crop_views(2), waves]))
    rectangles = [CanvasRectangle((180 * n, 9 * n), (300, 240)) for n in range(3)]
    assert set(find_overlaps(tiles, build_placement_mappings(tiles, rectangles))) == {(0, 1), (1, 2)}
    assert set(find_overlaps(tiles, build_placement_mappings(tiles, rectangles[:1] * 3))) == {(0, 1)}


def test_the_frame_of_a_remapped_tile_wraps_around_the_canvas():
    opaque = np.zeros((100, 400), bool)
    opaque[20:80, :30] = opaque[20:80, 350:] = True
    frame = create_tile(build_scene()[:100, :400], mask=opaque, is_remapped=True).frame
    coordinates = np.array([[390 / 400, 0.5], [30 / 400, 0.8]])
    assert np.allclose(frame.normalize_coordinates(coordinates), [[0, 0], [1, 1]], atol=0.01)
    assert np.allclose(frame.compute_vignetting_basis(coordinates)[:, 0], [0, 1], atol=0.01)


def test_a_pair_that_registers_in_only_one_direction_is_found(monkeypatch):
    tiles = list(map(create_tile, crop_views(7)))
    expected = find_overlaps(tiles)[2, 3]
    monkeypatch.setattr(search, "find_overlap", lambda a, b: None if a is tiles[2] else find_overlap(a, b))
    overlap = find_overlaps(tiles)[2, 3]
    assert np.allclose(overlap.coordinates.mean(1), expected.coordinates.mean(1), atol=0.02)
    assert np.allclose(overlap.homography / overlap.homography[2, 2], expected.homography, atol=0.5)
