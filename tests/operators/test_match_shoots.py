import cv2
import numpy as np
import pytest
import skimage.data

from colorops.errors import UsageError
from colorops.files.looks import read_look
from colorops.operators import Options, match_files, match_fitting
from colorops.register.retrieval import describe_scene, find_same_scenes
from support import compute_mean_difference, get_statuses, grade_image, load_image, save_image


def rotate_view(photo, degrees, scale):
    center = photo.shape[1] / 2, photo.shape[0] / 2
    return cv2.warpAffine(photo, cv2.getRotationMatrix2D(center, degrees, scale), photo.shape[1::-1])


@pytest.fixture(scope="module")
def tiles(photos):
    """Sixteen different views."""
    sources = [photos["astronaut"], photos["coffee"], photos["chelsea"], skimage.data.stereo_motorcycle()[0]]
    return [tile.copy() for each in sources for half in np.array_split(each, 2) for tile in np.array_split(half, 2, 1)]


def test_two_cameras_get_one_look_from_the_scenes_that_they_share(tmp_path, monkeypatch, tiles):
    for index in (0, 5, 12, 13):
        save_image(tmp_path / "b" / f"B{index:02}.png", tiles[index])
    for index in (0, 1, 2, 3, 6, 7, 8, 9, 12):
        save_image(tmp_path / "a" / f"A{index:02}.png", grade_image(rotate_view(tiles[index], 4, 1.15)))
    calls, compare_images = [], match_fitting.compare_images
    monkeypatch.setattr(match_fitting, "compare_images", lambda *a, **k: calls.append(1) or compare_images(*a, **k))
    report = match_files(tmp_path / "b", tmp_path / "a")
    targets = [item.details.get("target") for item in report.items]
    assert targets == [str(tmp_path / "a" / "A00.png"), None, str(tmp_path / "a" / "A12.png"), None]
    assert "B00.png with A00.png" in report.notes[0] and len(calls) <= 4
    for item in report.items:
        assert compute_mean_difference(load_image(item.output), grade_image(load_image(item.input))) < 2.5


def test_a_directory_without_a_shared_name_or_scene_is_an_error(tmp_path, tiles):
    save_image(tmp_path / "a" / "other.png", tiles[0])
    (item,) = match_files(save_image(tmp_path / "b.png", tiles[5]), tmp_path / "a").items
    assert "no image with the name or the scene" in item.error


def test_the_search_finds_each_scene_among_many(tiles):
    candidates = [describe_scene(grade_image(rotate_view(tile, -6, 1.2))) for tile in tiles]
    found = [find_same_scenes(describe_scene(tile), candidates)[:1] for tile in tiles]
    assert sum(each == [index] for index, each in enumerate(found)) >= 14


def test_frames_that_leave_the_target_behind_do_not_flicker(tmp_path, photos):
    frames = [photos["coffee"][60:300, left : left + 240] for left in range(0, 360, 40)]
    for index, frame in enumerate(frames):
        save_image(tmp_path / "in" / f"{index}.png", frame)
    save_image(tmp_path / "in" / "other.png", photos["astronaut"][::2, ::2])
    target = save_image(tmp_path / "target.png", grade_image(frames[0]))
    *items, other = match_files(tmp_path / "in", target).items
    transfers = [item.details["transfer"] for item in (items[0], items[-1], other)]
    assert transfers == ["registered", "neighbors", "grade"]
    for item, frame in zip(items, frames, strict=True):
        assert compute_mean_difference(load_image(item.output), grade_image(frame)) < 2

    save_image(tmp_path / "in" / "unrelated.png", photos["rocket"][::2, ::2])
    assert get_statuses(match_files(tmp_path / "in", target)) == ["skipped"] * 10 + ["done"]


def test_copies_with_different_casts_each_reach_the_target(tmp_path, photo):
    for index, offset in enumerate([(0, 0, 0), (4, 0, -4), (9, 9, 9)]):
        save_image(tmp_path / "in" / f"{index}.png", np.uint8(np.rint(20 + 0.8 * photo + offset)))
    for item in match_files(tmp_path / "in", save_image(tmp_path / "target.png", photo)).items:
        assert compute_mean_difference(load_image(item.output), photo) < 0.8
    save_image(tmp_path / "in" / "1.png", np.uint8(np.rint(22 + 0.8 * photo)))
    assert get_statuses(match_files(tmp_path / "in", tmp_path / "target.png")) == ["skipped", "done", "skipped"]


@pytest.mark.parametrize("degrees", [0, 8])
def test_a_mirrored_target_is_the_same_scene(tmp_path, photo, degrees):
    target = save_image(tmp_path / "t.png", grade_image(rotate_view(photo, degrees, 1 + degrees / 30))[:, ::-1])
    (item,) = match_files(save_image(tmp_path / "a.png", photo), target).items
    assert item.details["transfer"] == "registered"
    assert compute_mean_difference(load_image(item.output), grade_image(photo)) < 1.5


def test_a_region_limits_the_change_and_has_a_soft_edge(tmp_path, photos):
    photo, region = photos["coffee"], np.zeros((200, 300), np.uint8)
    region[:, 150:] = 255
    paths = [save_image(tmp_path / name, pixels) for name, pixels in [("a.png", photo), ("t.png", photo // 2)]]
    result = load_image(match_files(*paths, region=save_image(tmp_path / "r.png", region)).items[0].output)
    ratios = result.mean((0, 2)) / photo.mean((0, 2))
    assert np.array_equal(result[:, :299], photo[:, :299]) and np.allclose(ratios[312:], 0.5, atol=0.02)
    assert np.diff(ratios).min() > -0.25


@pytest.mark.parametrize(("name", "size"), [("look.cube", 33), ("look.cube", 17), ("look.png", 25)])
def test_look_size_sets_the_nodes(tmp_path, photo, name, size):
    paths = save_image(tmp_path / "a.png", photo), save_image(tmp_path / "t.png", grade_image(photo))
    assert match_files(*paths, save_look=tmp_path / name, look_size=size).ok
    look = read_look(tmp_path / name)
    assert len(look.table) == size and compute_mean_difference(255 * look(photo / 255), grade_image(photo)) < 1
    with pytest.raises(UsageError, match="--save-look"):
        match_files(*paths, look_size=size, options=Options(dry_run=True))
