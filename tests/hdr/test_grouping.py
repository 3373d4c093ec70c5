import cv2
import numpy as np
import pytest

from colorops.hdr.frame import Frame
from colorops.hdr.grouping import find_brackets, is_same_view
from hdr.make import create_radiance, sample_camera_shake, simulate_frame


@pytest.fixture(scope="module")
def scenes(photos):
    """Sixteen different radiance maps of one size."""
    small = [create_radiance(cv2.resize(photo, (240, 160), interpolation=cv2.INTER_AREA)) for photo in photos.values()]
    return [np.ascontiguousarray(radiance[::y, ::x]) for y in (1, -1) for x in (1, -1) for radiance in small]


def simulate_handheld_frames(radiance, stops, rng):
    return [Frame(simulate_frame(radiance, ev, rng, sample_camera_shake(radiance.shape, rng))) for ev in stops]


def group_frames(frames, keys=None, matched_pairs=None):
    def match_pairs(pairs):
        if matched_pairs is not None:
            matched_pairs.extend(pairs)
        return [is_same_view(frames[a], frames[b]) for a, b in pairs]

    return find_brackets(frames, keys or [0] * len(frames), match_pairs)


def test_shuffled_frames_are_grouped_without_matching_all_pairs(scenes, rng):
    frames = [frame for radiance in scenes[:-1] for frame in simulate_handheld_frames(radiance, (-3, 0, 2.5), rng)]
    frames += simulate_handheld_frames(scenes[-1], [0], rng)
    order, matched_pairs = rng.permutation(len(frames)), []
    brackets = group_frames([frames[index] for index in order], matched_pairs=matched_pairs)
    assert sorted(sorted(order[bracket].tolist()) for bracket in brackets) == [
        *np.arange(45).reshape(-1, 3).tolist(),
        [45],
    ]
    assert len(matched_pairs) < 4 * len(frames)


@pytest.mark.parametrize(
    ("stops", "expected"),
    [
        ((0, -2, 2, 0, -2, 2), [[0, 1, 2], [3, 4, 5]]),
        ((0, -2, 2, 0.4, -1.6, 2.4), [[0, 1, 2], [3, 4, 5]]),
        ((0, -2, 2, 0, -1, 1, -2, 2), [[0, 1, 2], [3, 4, 5, 6, 7]]),
        ((0, 0, -2, 2, -2, 2), [[0, 2, 3], [1, 4, 5]]),
        ((-3, -1, 1, -2, 0, 2), [[0, 1, 2, 3, 4, 5]]),
        ((0, 0, -2, 2), [[0, 1, 2, 3]]),
    ],
)
def test_repeated_brackets_of_one_scene_are_separated(scenes, rng, stops, expected):
    assert group_frames(simulate_handheld_frames(scenes[1], stops, rng)) == expected


def test_frames_with_different_keys_form_separate_brackets(scenes, rng):
    frames = simulate_handheld_frames(scenes[0], (0, 0, -2, -2), rng)
    assert group_frames(frames, ["raw", "jpeg"] * 2) == [[0, 2], [1, 3]]


def test_tiles_of_a_panorama_are_no_bracket(radiance, rng):
    tiles = [Frame(simulate_frame(radiance[100:300, left : left + 250], 0, rng)) for left in (50, 190)]
    assert group_frames(tiles) == [[0], [1]]


def test_a_white_frame_joins_only_a_bracket_that_is_nearly_white(scenes, rng):
    white, gray = (Frame(np.full((160, 240, 3), level, np.uint8)) for level in (255, 128))
    assert group_frames([*simulate_handheld_frames(scenes[2], (-2, 0), rng), white, gray, white]) == [
        [0, 1],
        [2],
        [3],
        [4],
    ]
    assert group_frames([*simulate_handheld_frames(scenes[2], (0, 2.5, 5), rng), white, gray]) == [[0, 1, 2, 3], [4]]
