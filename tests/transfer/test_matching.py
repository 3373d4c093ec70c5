import cv2
import numpy as np
import pytest

from colorops.color.look import build_lattice
from colorops.errors import ColoropsError
from colorops.register import pair_up
from colorops.transfer import estimate_look, fit_distribution_look, fit_look, match
from colorops.transfer.matching import compare_images, fit_comparisons
from colorops.transfer.regression import fit_gaussian_process

LUMA = [0.299, 0.587, 0.114]
RAMP = np.linspace(0, 1, 256, dtype=np.float32)[:, None].repeat(3, 1)


def apply_test_look(rgb):
    mixed = rgb @ np.array([[0.9, 0.08, 0], [0.1, 0.8, 0.1], [0, 0.05, 0.75]])
    return (0.6 * mixed + 0.4 * np.sin(mixed * np.pi / 2) ** 2).astype(np.float32)


def compress_jpeg(rgb):
    stored = (np.clip(rgb, 0, 1) * 255).round().astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", stored[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1], 1)[..., ::-1]


def occlude_image(rgb, fraction, other):
    """Occlude a fraction of the image's tiles, half behind flat colours and half behind another image."""
    rng, size = np.random.default_rng(1), rgb.shape[1::-1]
    tiles = cv2.resize(rng.permutation(120).reshape(10, 12) / 120, size, interpolation=cv2.INTER_NEAREST)[..., None]
    flat = cv2.resize(rng.random((10, 12, 3)), size, interpolation=cv2.INTER_NEAREST)
    occluded = np.where(tiles < fraction / 2, flat, np.where(tiles < fraction, cv2.resize(other, size) / 255, rgb))
    return occluded, tiles[..., 0] < fraction


def compute_psnr(first, second):
    return -10 * np.log10(np.mean(np.square(first - second)))


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea", "rocket"])
@pytest.mark.parametrize(
    ("model", "fraction", "min_psnr"), [("auto", 0, 47), ("auto", 0.5, 45), ("auto", 0.8, 40), ("paper", 0.6, 30)]
)
def test_look_is_recovered_despite_outliers(photos, name, model, fraction, min_psnr):
    photo = photos[name] / np.float32(255)
    reference, _ = occlude_image(apply_test_look(photo), fraction, photos["coffee" if name != "coffee" else "chelsea"])
    assert compute_psnr(match(photo, compress_jpeg(reference), model=model), apply_test_look(photo)) > min_psnr


def test_look_is_recovered_from_a_blurred_rotated_reference(photos):
    photo = photos["coffee"] / np.float32(255)
    rotated = cv2.warpAffine(apply_test_look(photo), cv2.getRotationMatrix2D((300, 200), 9, 0.7), (600, 400))
    assert (
        compute_psnr(match(photo, compress_jpeg(cv2.GaussianBlur(rotated, (0, 0), 0.7))), apply_test_look(photo)) > 45
    )


def test_the_fit_reports_its_inliers_and_their_noise(photos):
    photo = photos["chelsea"][:, :384] / np.float32(255)
    reference, occluded = occlude_image(apply_test_look(photo), 0.4, photos["coffee"])
    fit = estimate_look(photo, reference + np.random.default_rng(0).normal(0, 2 / 255, photo.shape))
    assert fit.related
    assert (fit.inliers[0] != occluded).mean() > 0.95
    assert fit.inlier_share == pytest.approx(0.6, abs=0.04)
    assert fit.residual == pytest.approx(2, abs=0.2)


def test_recolored_region_is_an_outlier_unless_the_mask_selects_it(photos):
    photo = photos["chelsea"] / np.float32(255)
    left = np.zeros(photo.shape[:2], bool)
    left[:, :140] = True
    reference = np.where(left[..., None], photo * 0.6, apply_test_look(photo))
    assert compute_psnr(match(photo, reference), apply_test_look(photo)) > 40
    assert compute_psnr(match(photo, reference, mask=left), photo * 0.6) > 40


def test_one_look_fits_several_pairs(photos):
    images = [photos[name] / np.float32(255) for name in ("coffee", "rocket")]
    pairs = [pair_up(image, compress_jpeg(apply_test_look(image))) for image in images]
    joint_fit, single_fit = fit_look(pairs), fit_look(pairs[:1])
    assert [inliers.shape for inliers in joint_fit.inliers] == [pair.valid.shape for pair in pairs]
    scores = [compute_psnr(fit.look(images[1]), apply_test_look(images[1])) for fit in (joint_fit, single_fit)]
    assert scores[0] > max(48, scores[1] + 3)
    assert compute_psnr(fit_look(pairs, model="paper").look(images[1]), apply_test_look(images[1])) > 35


def test_dark_low_contrast_image_matches_a_normal_reference(photos):
    photo = photos["astronaut"] / np.float32(255)
    dark = (0.3 * (0.6 * photo + 0.4 * photo.mean(2, keepdims=True)) ** 0.7 * 65535).astype(np.uint16)
    result = match(dark, compress_jpeg(photo))
    assert result.dtype == np.uint16
    assert compute_psnr(result / 65535, photo) > 42


@pytest.mark.parametrize("name", ["chelsea", "rocket"])
def test_look_is_smooth_and_monotone_at_unobserved_colors(photos, name):
    photo, other = photos[name] / np.float32(255), photos["astronaut"] / np.float32(255)
    look = estimate_look(photo, compress_jpeg(occlude_image(apply_test_look(photo), 0.5, photos["coffee"])[0])).look
    assert compute_psnr(look(other), apply_test_look(other)) > 28
    luma = look(build_lattice(33)) @ LUMA
    assert (luma[1:, 1:, 1:] - luma[:-1, :-1, :-1]).min() > -1e-5
    assert np.abs(np.diff(look(RAMP), 2, axis=0)).max() < 1 / 255


def test_gray_axis_is_monotone_despite_a_non_monotone_reference(photos):
    photo = photos["chelsea"] / np.float32(255)
    look = estimate_look(photo, photo - 1.5 * np.maximum(photo - 0.55, 0) ** 1.2).look
    assert np.diff(look(build_lattice(33)[(range(33),) * 3]) @ LUMA).min() > -1e-5


def test_gray_reference_gives_a_gray_look(photos):
    look = estimate_look(photos["chelsea"], photos["chelsea"][..., 0]).look
    assert np.ptp(look(build_lattice(9)), axis=-1).max() < 1e-6


@pytest.mark.parametrize("model", ["auto", "paper"])
@pytest.mark.parametrize("clipped", [False, True])
def test_clipped_whites_stay_white_under_a_change_of_white_balance(photos, model, clipped):
    scene = photos["chelsea"] / np.float32(255)
    if clipped:
        scene[:60] = 3
    look = estimate_look(scene.clip(0, 1), (scene * [1.15, 1, 0.8]).clip(0, 1), model=model).look
    assert look(RAMP)[-1].min() > 0.98
    np.testing.assert_allclose(look(RAMP)[128], [0.577, 0.502, 0.402], atol=0.015)


def test_whites_are_tinted_where_the_reference_shows_it(photos):
    photo = photos["chelsea"] / np.float32(255)
    photo[:60] = 1
    np.testing.assert_allclose(match(photo, photo * [1, 0.93, 0.8])[0, 0], [1, 0.93, 0.8], atol=0.005)


def make_degenerate_images():
    rng = np.random.default_rng(0)
    two_tone = np.zeros((60, 80, 3), np.uint8)
    two_tone[:, 40:] = 200, 30, 30
    noise = {f"{w}x{h}": rng.integers(256, size=(h, w, 3), dtype=np.uint8) for w, h in ((1, 1), (3, 2), (4000, 6))}
    flat = {"flat": (9, 99, 199), "black": 0, "white": 255}
    return (
        noise | {name: np.full((50, 60, 3), value, np.uint8) for name, value in flat.items()} | {"two-tone": two_tone}
    )


@pytest.mark.parametrize("model", ["auto", "paper"])
def test_image_matched_to_itself_is_unchanged(photos, model):
    for image in (photos["astronaut"], photos["coffee"][..., [1, 1, 1]], *make_degenerate_images().values()):
        np.testing.assert_array_equal(match(image, image, model=model), image)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", make_degenerate_images())
def test_degenerate_images_give_finite_looks(photos, name):
    degenerate, photo = make_degenerate_images()[name], photos["chelsea"][::2, ::2]
    for image, reference in ((degenerate, photo), (photo, degenerate), (degenerate, 255 - degenerate // 2)):
        assert np.isfinite(estimate_look(image, reference).look.table).all()


def test_strength_interpolates_and_results_are_deterministic(photos):
    photo = photos["chelsea"] / np.float32(255)
    full = match(photo, apply_test_look(photo))
    np.testing.assert_array_equal(match(photo, apply_test_look(photo)), full)
    np.testing.assert_allclose(match(photo, apply_test_look(photo), strength=0.5), (photo + full) / 2, atol=0.005)


def test_unrelated_images_use_distribution_transfer_or_raise(photos):
    image, reference = photos["rocket"], photos["coffee"]
    fit = estimate_look(image, reference, model="distribution")
    assert not fit.related
    before, after = (
        np.abs(x.mean((0, 1)) - reference.mean((0, 1)) / 255) for x in (image / 255, fit.look(image / 255))
    )
    assert after.max() < 0.25 * before.max()
    steps = np.diff(fit.look(RAMP), axis=0)
    assert (steps @ LUMA).min() > -1e-6
    assert np.abs(steps).max() < 4 / 255
    with pytest.raises(ColoropsError, match="corresponds"):
        estimate_look(image, reference, model="paper")


def test_the_distribution_of_a_mirrored_copy_gives_its_look(photos):
    photo = photos["coffee"] / np.float32(255)
    assert compute_psnr(fit_distribution_look(photo, photo[:, ::-1])(photo), photo) > 55
    assert (
        compute_psnr(fit_distribution_look(photo, apply_test_look(photo)[:, ::-1])(photo), apply_test_look(photo)) > 34
    )


def test_empty_mask_and_unknown_model_raise(photos):
    photo = photos["chelsea"]
    with pytest.raises(ColoropsError, match="mask"):
        match(photo, photo, mask=np.zeros((4, 4), bool))
    with pytest.raises(ColoropsError, match="one of auto, paper, distribution, got 'best'"):
        match(photo, photo, model="best")


def replace_tones(photo):
    """Keep the fine detail of `photo`, which registers, on random large-scale tones, which no look predicts."""
    tones = cv2.resize(np.random.default_rng(0).random((12, 18, 3), np.float32), photo.shape[1::-1])
    return np.clip(tones + photo - cv2.GaussianBlur(photo, (0, 0), 3), 0, 1)


def test_failed_fit_counts_as_unrelated(photos):
    photo = photos["coffee"] / np.float32(255)
    reference = replace_tones(photo)
    assert fit_look([pair_up(photo, reference)]).failed_indices == (0,)
    assert not estimate_look(photo, reference).related


def test_shared_look_is_refitted_without_a_failed_pair(photos):
    coffee, chelsea = (photos[name] / np.float32(255) for name in ("coffee", "chelsea"))
    comparisons = [
        compare_images(image, reference, [None], None, model="auto")
        for image, reference in ((coffee, replace_tones(coffee)), (chelsea, apply_test_look(chelsea)))
    ]
    fit, fitted_indices = fit_comparisons(comparisons, model="auto")
    assert fitted_indices == [1] and compute_psnr(fit.look(chelsea), apply_test_look(chelsea)) > 45


def test_gray_image_is_related_to_its_color_original(photos):
    assert estimate_look(photos["astronaut"][..., 1], photos["astronaut"]).related


def test_failed_cholesky_factorization_raises():
    centroids = np.random.default_rng(0).random((5, 3))
    with pytest.raises(ColoropsError, match="positive definite"):
        fit_gaussian_process(centroids, centroids / 2, np.full((5, 3), -1.0), 1.0)
