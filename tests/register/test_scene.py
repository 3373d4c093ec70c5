import cv2
import numpy as np
import pytest
import skimage.data

from colorops.numerics.resize import downscale_image
from colorops.pixels import to_float
from colorops.register import pair_up
from colorops.register.driver import Verification, register_pair
from colorops.register.features import detect_features
from colorops.register.filters import to_gray
from colorops.register.handheld import generate_handheld_candidates
from colorops.register.overlap import OverlapStrategy
from overlays import OVERLAYS, add_caption, add_date_stamp, resize_photo
from support import grade_image


@pytest.fixture(scope="module")
def scenes(photos):
    return {name: resize_photo(photo) for name, photo in photos.items()}


def register_tiles(first, second):
    first, second = (to_float(downscale_image(tile, 400)) for tile in (first, second))
    return register_pair(first, second, OverlapStrategy.from_features(detect_features(first), detect_features(second)))


def register_frames(first, second):
    return register_pair(to_gray(first), to_gray(second), generate_handheld_candidates)


@pytest.mark.parametrize("add_overlay", OVERLAYS)
@pytest.mark.parametrize(
    ("register", "names"),
    [
        (pair_up, ("astronaut", "coffee")),
        (register_tiles, ("chelsea", "rocket")),
        (register_frames, ("coffee", "chelsea")),
    ],
)
def test_shared_overlay_does_not_relate_different_scenes(scenes, add_overlay, register, names):
    assert register(*(add_overlay(scenes[name]) for name in names)) is None


@pytest.mark.parametrize("add_overlay", OVERLAYS)
def test_shifted_frames_register_by_the_scene_and_not_by_the_overlay(scenes, add_overlay):
    photo = scenes["coffee"]
    result = register_frames(add_overlay(photo), add_overlay(np.roll(photo, (9, 14), (0, 1))))
    np.testing.assert_allclose(result.homography @ [300, 200, 1], [314, 209, 1], atol=0.7)


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea"])
@pytest.mark.parametrize("visible", [np.s_[:, :120], np.s_[-80:], np.s_[110:290, 166:433]], ids=str)
def test_pair_with_80_percent_occlusion_is_related(scenes, name, visible):
    reference = scenes["rocket"].copy()
    reference[visible] = grade_image(scenes[name])[visible]
    assert pair_up(scenes[name], reference) is not None


@pytest.mark.parametrize("add_overlay", [np.copy, add_caption])
@pytest.mark.parametrize("name", ["astronaut", "coffee"])
def test_tiles_that_overlap_by_a_fifth_are_related(photos, name, add_overlay):
    panorama = cv2.resize(photos[name], (1080, 400), interpolation=cv2.INTER_CUBIC)
    result = register_tiles(add_overlay(panorama[:, :600]), add_overlay(grade_image(panorama[:, 480:])))
    offsets = (result.points - result.other_points)[result.valid]
    np.testing.assert_allclose(np.median(offsets, axis=0), [320, 0], atol=1)


def test_document_that_is_all_text_is_related_to_its_copy():
    page = np.dstack([skimage.data.page()] * 3)
    assert pair_up(page, grade_image(page)[5:, 8:]) is not None


def test_verification_of_a_given_mapping(scenes):
    def is_accepted(first, second, verification):
        return register_pair(first, second, OverlapStrategy([np.copy]), verification=verification) is not None

    textured = [to_float(downscale_image(scenes[name], 300)) for name in ("coffee", "chelsea")]
    flat = [np.full((200, 300, 3), value, np.float32) for value in (0.4, 0.6)]
    modes = Verification.ALWAYS, Verification.IF_TEXTURED, Verification.NEVER
    assert [is_accepted(*textured, mode) for mode in modes] == [False, False, True]
    assert [is_accepted(*flat, mode) for mode in modes] == [False, True, True]


def test_night_frames_are_related_by_their_lights_and_not_by_a_date_stamp():
    def render_lights(layout_seed, noise_seed):
        frame = np.full((400, 600, 3), 6, np.uint8)
        for x, y, radius in np.random.default_rng(layout_seed).integers((30, 30, 3), (570, 300, 9), (45, 3)).tolist():
            cv2.circle(frame, (x, y), radius, (240, 230, 200), cv2.FILLED, cv2.LINE_AA)
        return frame + np.random.default_rng(noise_seed).integers(6, size=frame.shape, dtype=np.uint8)

    assert register_frames(render_lights(0, 1), render_lights(0, 2)) is not None
    assert register_frames(add_date_stamp(render_lights(0, 1)), add_date_stamp(render_lights(3, 2))) is None
