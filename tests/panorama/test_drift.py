"""Long rows and circles: no slow drift in color, and an exposure that follows a scene of a wide range."""

import numpy as np
import pytest

from colorops.panorama import harmonize, normal_equations
from colorops.panorama.harmonization import fit_panorama
from colorops.panorama.search import find_overlaps
from colorops.panorama.tile import create_tile
from panorama.synthetic_tiles import build_scene, crop_views, render_circle_views, simulate_tile
from support import compute_mean_difference


def simulate_shaded_tiles(views):
    """The camera's red rises, and its blue falls, by 0.1 stop across the frame. Its white balance varies a little."""
    rng, shading = np.random.default_rng(0), np.linspace(-0.05, 0.05, views[0].shape[1])[:, None] * (1, 0, -1)
    settings = [0, *(rng.uniform(-0.8, 0.2) + rng.uniform(-0.02, 0.02, 3) for _ in views[1:])]
    return [simulate_tile(view, stops + shading) for view, stops in zip(views, settings, strict=True)]


@pytest.mark.parametrize("is_circle", [False, True])
def test_color_shading_does_not_add_up(is_circle):
    views = render_circle_views(12) if is_circle else crop_views(9, step=160)
    results = harmonize(simulate_shaded_tiles(views), anchor=0)
    assert max(map(compute_mean_difference, results, views, strict=True)) < 1.5


def test_a_change_of_white_balance_within_a_row_is_corrected_and_is_no_drift():
    views = crop_views(8, step=160)
    images = [simulate_tile(view, (-0.6, 0, 0.3) if index > 3 else 0) for index, view in enumerate(views)]
    assert max(map(compute_mean_difference, harmonize(images, anchor=0), views, strict=True)) < 1.2


def test_light_that_changed_during_a_circle_is_spread_over_all_seams():
    fading = np.linspace(0, -0.45, 260)[:, None]
    views = render_circle_views(12)
    views[5] = simulate_tile(views[5], fading)
    tiles = list(map(create_tile, views))
    assert max(seam.after for seam in fit_panorama(tiles, find_overlaps(tiles), 0).seams.values()) < 1


def test_a_scene_with_five_stops_of_light_keeps_both_ends():
    """Each tile is metered for its part of the scene, and the anchor is in the middle."""
    lefts, light = range(0, 1121, 160), np.linspace(-2.5, 2.5, 1420)[:, None]
    views = [build_scene()[30:270, left : left + 300] for left in lefts]
    images = [
        simulate_tile(view, light[left : left + 300] - light[left + 150])
        for view, left in zip(views, lefts, strict=True)
    ]
    results = harmonize(images, anchor=3)
    assert np.mean(results[-1].max(2) > 250) < np.mean(images[-1].max(2) > 250) + 0.03
    assert np.median(results[0].max(2)) > 70 and results[-1].mean() > images[-1].mean() * 0.95
    assert (
        max(compute_mean_difference(a[:, 160:], b[:, :140]) for a, b in zip(results, results[1:], strict=False)) < 1.5
    )


def test_the_iterative_solver_gives_the_results_of_the_banded_one(monkeypatch):
    images = [simulate_tile(view, -0.3 * (index % 3)) for index, view in enumerate(crop_views(6, step=40))]
    expected = harmonize(images, anchor=0)
    monkeypatch.setattr(normal_equations, "_MAX_BANDED_BLOCK_COUNT", 0)
    assert max(map(compute_mean_difference, harmonize(images, anchor=0), expected, strict=True)) < 0.1
