import cv2
import numpy as np
import pytest

from colorops.errors import ColoropsError
from colorops.hdr import align_bracket
from hdr.make import create_radiance, simulate_frame

WALL, WINDOW = np.s_[20:150, 20:200], np.s_[50:170, 260:400]
STOPS = (-5, -2.5, 0, 2.5)


@pytest.fixture(scope="module")
def interior(photos):
    """A white wall above furniture, with a window whose view is five stops brighter."""
    rng = np.random.default_rng(0)
    radiance = 0.05 * (
        1 + 0.3 * np.linspace(-1, 1, 450)[:, None] + cv2.blur(rng.normal(0, 0.1, (300, 450)), (3, 3))[..., None]
    ).repeat(3, 2)
    radiance[190:] = 0.04 * create_radiance(photos["coffee"][200:310, 50:500])
    radiance[40:180, 250:410] = 10 * create_radiance(
        cv2.resize(photos["chelsea"], (160, 140), interpolation=cv2.INTER_AREA)
    )
    return radiance, [simulate_frame(radiance, stops, rng) for stops in STOPS]


@pytest.fixture(scope="module")
def aligned(interior):
    return align_bracket(interior[1], anchor=2, stops=STOPS)


@pytest.mark.parametrize("anchor", [1, 2, 3])
def test_a_wall_is_bright_and_the_view_is_kept_whichever_frame_is_the_anchor(interior, anchor):
    radiance, frames = interior
    fused = align_bracket(frames, anchor=anchor, stops=STOPS).fuse()
    assert 170 < fused[WALL].mean() < 215
    assert np.mean(fused[WINDOW] > 250) < 0.02 and fused[WINDOW][..., 1].std() > 15
    assert np.corrcoef(fused[WINDOW][..., 1].ravel(), np.log(radiance[WINDOW][..., 1]).ravel())[0, 1] > 0.8
    assert np.quantile(fused[190:], 0.05) < 25


def test_the_wall_has_no_dark_halo_around_the_window(aligned):
    profile = aligned.fuse()[60:160, 20:246].mean((0, 2))
    assert profile[-15:].min() > profile.max() - 12


def test_each_adjustment_has_its_effect(aligned):
    def measure_wall(**adjustments):
        return aligned.fuse(**adjustments)[WALL].mean((0, 1))

    neutral = measure_wall()
    assert (measure_wall(exposure=-1) < neutral - 25).all() and (measure_wall(exposure=1) > neutral + 10).all()
    assert np.sign(measure_wall(temperature=0.5) - neutral)[[0, 2]].tolist() == [1, -1]
    assert np.sign(measure_wall(tint=0.5) - neutral).tolist() == [1, -1, 1]
    assert aligned.fuse(highlights=0)[WINDOW].mean() > 245 > aligned.fuse(highlights=0.7)[WINDOW].mean()
    with pytest.raises(ColoropsError, match="highlights"):
        aligned.fuse(highlights=2)


def test_a_border_that_a_frame_does_not_cover_has_no_streaks(radiance, rng):
    translation = np.array([[1.0, 0, 0.5], [0, 1, -25.5], [0, 0, 1]])
    bright = radiance.copy()
    bright[:80] = 4 * 2 ** cv2.blur(rng.normal(0, 0.6, (80, 600)), (3, 3))[..., None]
    frames = [simulate_frame(bright, -3, rng, translation), simulate_frame(bright, 0, rng)]
    border = align_bracket(frames, anchor=1, stops=(-3, 0)).fuse()[:20, 10:-10].astype(int)
    assert np.abs(np.diff(border.mean(0), axis=0)).mean() < 0.3

    frames = [simulate_frame(radiance, -1, rng, translation), simulate_frame(radiance, 0, rng)]
    aligned = align_bracket(frames, anchor=1, stops=(-1, 0))
    assert np.abs(aligned.frame(0)[:25].astype(int) - frames[1][:25]).mean() < 1
    expected = simulate_frame(radiance, -1, rng)[:25]
    assert np.abs(aligned.frame(0, keep_exposure=True)[:25].astype(int) - expected).mean() < 4
