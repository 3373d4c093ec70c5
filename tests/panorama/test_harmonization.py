import numpy as np
import pytest

from colorops.color.space import SRGB
from colorops.errors import ColoropsError
from colorops.panorama import harmonize
from colorops.panorama.harmonization import fit_panorama
from colorops.panorama.placement import CanvasRectangle, build_placement_mappings
from colorops.panorama.search import find_overlaps
from colorops.panorama.tile import create_tile
from colorops.pixels import to_dtype
from panorama.synthetic_tiles import build_scene, crop_views, render_circle_views, simulate_auto_mode, simulate_tile
from support import compute_colorfulness, compute_mean_difference, to_gray


def compute_max_difference(results, views):
    return max(map(compute_mean_difference, results, views, strict=False))


def fit_images(images, anchor=0):
    tiles = list(map(create_tile, images))
    return fit_panorama(tiles, find_overlaps(tiles), anchor)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_exposure_white_balance_curves_and_vignetting_are_corrected(dtype):
    views = crop_views(4)
    images = simulate_auto_mode(views, vignetting=0.8)
    results = harmonize([to_dtype(image, dtype) for image in images], anchor=0)
    assert {result.dtype for result in results} == {np.dtype(dtype)}
    assert compute_max_difference(images, views) > 15
    assert compute_max_difference([to_dtype(result, np.uint8) for result in results], views) < 1.2


def test_the_correction_is_reported_in_stops():
    views = crop_views(3)
    model = fit_images(
        [simulate_tile(v, stops, vignetting=0.6) for v, stops in zip(views, (0, -1, (0.3, 0, -0.4)), strict=True)]
    )
    corrections = [each.correction for each in model.transforms]
    assert np.allclose([each.channel_stops for each in corrections], [[0, 0, 0], [1, 1, 1], [-0.3, 0, 0.4]], atol=0.08)
    assert corrections[0].vignetting_stops == pytest.approx(0.6, abs=0.06)
    assert all(seam.before > 5 and seam.after < 0.5 for seam in model.seams.values())


def test_consistent_tiles_are_unchanged():
    views = crop_views(3)
    assert max(np.abs(a.astype(int) - b).max() for a, b in zip(harmonize(views), views, strict=True)) <= 1


def test_saturation_is_matched():
    views = crop_views(2)
    images = [views[0], simulate_tile(views[1], -0.3, saturation=0.8)]
    assert compute_colorfulness(harmonize(images, anchor=0)[1]) == pytest.approx(
        compute_colorfulness(views[1]), rel=0.04
    )


def test_moving_objects_do_not_bias_the_fit():
    views = crop_views(4)
    for view, top in zip(views[1:], (0, 80, 150), strict=True):
        view[top : top + 90, :120] = build_scene()[100:190, 1000:1120, ::-1]
    assert compute_max_difference(harmonize(simulate_auto_mode(views, vignetting=0.5), anchor=0), views) < 1.5


def test_a_faint_colored_flare_in_an_overlap_is_removed():
    views = crop_views(2)
    y, x = np.mgrid[:240, :300]
    flare = np.exp(-((x - 60) ** 2 + (y - 120) ** 2) / (2 * 35**2))[..., None] * (0.1, 0, -0.1)
    images, flare_region = [views[0], simulate_tile(views[1], flare)], np.s_[95:145, 35:85]
    second = harmonize(images, anchor=0)[1]
    assert compute_mean_difference(second[flare_region], views[1][flare_region]) < 0.45 * compute_mean_difference(
        images[1][flare_region], views[1][flare_region]
    )
    assert not fit_images(images).transforms[0].correction.residual_map.any()


def test_noise_does_not_flatten_or_darken_a_long_chain():
    views, rng = crop_views(9, step=150), np.random.default_rng(1)
    images = [np.uint8(np.clip(image + rng.normal(0.5, 4, image.shape), 0, 255)) for image in simulate_auto_mode(views)]
    last = harmonize(images, anchor=0)[-1]
    assert np.allclose(last.mean((0, 1)), views[-1].mean((0, 1)), atol=3)
    assert last.std() == pytest.approx(views[-1].std(), rel=0.08)


def test_a_full_circle_closes():
    views = render_circle_views(12)
    images = simulate_auto_mode(views, seed=2, vignetting=0.7)
    model = fit_images(images)
    assert model.seams[0, 11].after < 0.6
    assert compute_max_difference(harmonize(images, anchor=0), views) < 1.5


def test_one_inconsistent_overlap_does_not_bias_the_circle():
    views = render_circle_views(10)
    views[5][:, :110] = (
        simulate_tile(views[5], (0.8, 0, -0.8), gamma=0.7)[:, :110] * np.linspace(0.4, 1, 200)[:, None, None] ** 2
    )
    assert compute_max_difference(harmonize(simulate_auto_mode(views), anchor=0)[:5], views[:5]) < 1.5


def test_results_are_invariant_to_tile_order_and_rotation():
    views = crop_views(4)
    images = simulate_auto_mode(views, vignetting=0.6)
    results = harmonize([np.rot90(images[2]), images[0], images[3], np.rot90(images[1], 2)], anchor=1)
    assert compute_max_difference(results, [np.rot90(views[2]), views[0], views[3], np.rot90(views[1], 2)]) < 1.2


def test_a_clipped_sky_stays_white():
    views = crop_views(2)
    images = [views[0], simulate_tile(views[1], (0.7, 0.4, 0.1))]
    images[1][:40] = 255
    images[1][40:50] = 251, 253, 251
    result = harmonize(images, anchor=0)[1]
    assert result[:40].min() == 255
    assert np.ptp(result[40:50], axis=2).max() <= 2
    assert compute_mean_difference(result[50:], views[1][50:]) < 1.5


def test_a_clipped_blue_channel_is_recovered():
    views = crop_views(2)
    views[0][:70], views[1][:61] = (130, 170, 235), (130, 170, 235)
    images = [views[0], simulate_tile(views[1], 1)]
    assert images[1][:61, :, 2].min() == 255
    assert np.allclose(harmonize(images, anchor=0)[1][:50].mean((0, 1)), (130, 170, 235), atol=6)


def test_a_gray_tile_stays_gray_and_does_not_desaturate_others():
    views = crop_views(3)
    images = simulate_auto_mode(views)
    results = harmonize([images[0], images[1], to_gray(simulate_tile(views[2], -1))], anchor=0)
    assert compute_colorfulness(results[2]) == 0
    assert compute_mean_difference(results[2][..., 0], to_gray(views[2])) < 3
    assert compute_mean_difference(results[1], views[1]) < 1.5


def test_masked_pixels_are_not_compared():
    views = crop_views(2)
    images, mask = simulate_auto_mode(views), np.ones(views[1].shape[:2], bool)
    images[1][:160] //= 2
    mask[:160] = False
    assert compute_mean_difference(harmonize(images, anchor=0, masks=[None, mask])[1][160:], views[1][160:]) < 1.5


def test_the_default_anchor_is_well_exposed_and_neutral():
    settings = (2.2, (0.8, 0, -0.8), -2.5, 0.2, -2)
    assert (
        fit_images(
            [simulate_tile(view, stops) for view, stops in zip(crop_views(5), settings, strict=True)], None
        ).anchor
        == 3
    )


def test_inputs_that_form_no_panorama_are_rejected():
    with pytest.raises(ColoropsError, match="at least two"):
        harmonize(crop_views(1))
    with pytest.raises(ColoropsError, match=r"\[\[0, 1\], \[2\]\]"):
        harmonize([*crop_views(2), np.full((100, 100, 3), 90, np.uint8)])
    with pytest.raises(ColoropsError, match="too small"):
        harmonize([crop_views(1)[0], np.zeros((1, 1, 3), np.uint8)])


@pytest.mark.parametrize("levels", [(0, 0), (255, 255), (0, 255), (90, 200)])
def test_flat_tiles_with_known_placements_get_finite_corrections(levels):
    images = [np.full((60, 80, 3), level, np.uint8) for level in levels]
    tiles = list(map(create_tile, images))
    mappings = build_placement_mappings(tiles, [CanvasRectangle((0, 0), (80, 60)), CanvasRectangle((30, 0), (80, 60))])
    model = fit_panorama(tiles, find_overlaps(tiles, mappings), 0)
    results = [each.apply(image, each.build_look(SRGB)) for each, image in zip(model.transforms, images, strict=True)]
    assert model.seams[0, 1].after <= model.seams[0, 1].before + 1e-6
    assert np.abs(results[1].astype(int) - (255 if levels[1] == 255 else levels[0])).max() <= 3
