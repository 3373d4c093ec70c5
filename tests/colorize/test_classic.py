import itertools

import numpy as np
import pytest
from scipy import stats

from colorops.colorize.classic.matching import (
    apply_neighborhood_median,
    compute_intensity_features,
    find_nearest_neighbors,
    remap_luminance,
)
from colorops.colorize.classic.selection import (
    apply_majority_vote,
    compute_pairwise_costs,
    compute_uniformity,
    select_texture,
)
from colorops.colorize.classic.superpixels import Superpixels, segment_superpixels
from colorops.colorize.classic.surf import compute_dense_surf, compute_texture_features


def build_tiles(rows, columns, size=4):
    return Superpixels(np.arange(rows * columns).reshape(rows, columns).repeat(size, 0).repeat(size, 1))


def build_stripes(period=8):
    return np.tile(np.sin(np.arange(64, dtype=np.float32) * 2 * np.pi / period), (64, 1))


def test_remapping_undoes_a_change_of_brightness_and_contrast(small_photos):
    scan = small_photos["chelsea"][..., 1].astype(np.float32)
    np.testing.assert_allclose(remap_luminance(0.5 * scan + 40, scan), scan, atol=1e-2)


def test_superpixels_keep_to_one_side_of_an_edge():
    disc = np.hypot(*(np.indices((120, 120)) - 60.0)) < 37
    superpixels = segment_superpixels(disc.astype(np.float32), 200)
    assert 150 < len(superpixels) < 250
    assert np.mean((superpixels.compute_means(disc) > 0.5)[superpixels.labels] != disc) < 0.002


def test_neighbors_and_the_contrast_between_them():
    superpixels = build_tiles(2, 2)
    image = np.float32([0, 1, 3, 7])[superpixels.labels]
    assert list(zip(*superpixels.pairs, strict=True)) == [(0, 1), (0, 2), (1, 3), (2, 3)]
    assert superpixels.compute_border_contrast(image).tolist() == [1, 3, 6, 4]


def test_intensity_features_are_mean_neighbors_and_histogram():
    superpixels = build_tiles(1, 3)
    image = np.float32([0, 102, 255])[superpixels.labels]
    image[:2, 4:8] = 204
    expected = np.zeros(27)
    expected[[0, 1, 2 + 9, 2 + 19]] = 0.6, 0.5, 0.5, 0.5
    np.testing.assert_allclose(compute_intensity_features(image, superpixels)[1], expected, atol=1e-6)


def test_surf_of_a_ramp_has_only_its_gradient():
    ramp = np.tile(np.arange(64, dtype=np.float32), (64, 1))
    rising, falling = (compute_dense_surf(image)[8, 8].reshape(16, 8) for image in (ramp, -ramp))
    assert np.linalg.norm(rising) == pytest.approx(1)
    assert (rising[:, [1, 3]] > 0).all() and not rising[:, [0, 2, 4, 5, 6, 7]].any()
    np.testing.assert_allclose(falling, rising * [1, -1, 1, 1, 1, 1, 1, 1])


def test_texture_features_tell_direction_and_ignore_contrast():
    vertical, faint, horizontal = (
        compute_texture_features(im, build_tiles(4, 4, 16))[5]
        for im in (build_stripes(), build_stripes() / 4, build_stripes().T)
    )
    np.testing.assert_allclose(faint, vertical, atol=1e-5)
    assert vertical @ horizontal < 0.01 < vertical @ vertical


def test_uniformity_is_the_posterior_of_the_papers_gamma_distributions():
    deviation = np.array([0.5, 3, 7, 12, 40])
    uniform, other = stats.gamma.pdf(deviation, 0.9544, scale=2.3424), stats.gamma.pdf(deviation, 2.8295, scale=9.8095)
    np.testing.assert_allclose(compute_uniformity(deviation), uniform / (uniform + other), rtol=1e-5)
    assert compute_uniformity(np.zeros(1)) > 0.999


def test_pair_costs_follow_equation_6():
    costs = compute_pairwise_costs(build_tiles(10, 10, 100), np.tile(np.arange(10.0), 10))
    np.testing.assert_allclose(costs[:2], [np.exp(-1), np.exp(-0.5)], rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_graph_cut_minimizes_the_mrf_energy(seed):
    rng = np.random.default_rng(seed)
    first, second = pairs = build_tiles(3, 3).pairs
    uniform, costs = rng.random(9), 0.3 * rng.random(12)

    def compute_energy(labels):
        return np.where(labels, uniform, 1 - uniform).sum() + costs[labels[first] != labels[second]].sum()

    minimum = min(compute_energy(np.array(labels)) for labels in itertools.product([False, True], repeat=9))
    assert compute_energy(select_texture(uniform, pairs, costs)) == pytest.approx(minimum)


def test_voting_overrules_a_lone_label():
    labels = np.array([1, 1, 0, 0, 1, 0, 0, 1], bool)
    assert apply_majority_vote(labels, build_tiles(2, 4), build_tiles(1, 2, 8)).tolist() == [1, 1, 0, 0, 1, 1, 0, 0]


def test_matching_finds_the_nearest_feature():
    indices, distances = find_nearest_neighbors(np.float32([[0, 0], [9, 9]]), np.float32([[9, 8], [3, 4], [20, 20]]))
    assert indices.tolist() == [1, 0] and distances.tolist() == [5, 1]


def test_the_median_removes_an_outlier_and_keeps_a_step():
    ab = np.float32([[1, 1, 50, 1, 1, 9, 9], [0, 2, 4, 6, 8, 10, 12]]).T
    assert apply_neighborhood_median(build_tiles(1, 7), ab).T.tolist() == [
        [1, 1, 1, 1, 1, 9, 9],
        [1, 2, 4, 6, 8, 10, 11],
    ]
