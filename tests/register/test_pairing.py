import pickle

import cv2
import numpy as np
import pytest

from colorops.register import pair_up


def apply_test_look(photo):
    return (np.clip((photo / 255) ** 1.5 * [1.1, 0.9, 0.7], 0, 1) * 255).round().astype(np.uint8)


def rotate_image(image, degrees):
    height, width = image.shape[:2]
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 0.9), (width, height))


def apply_perspective(image):
    homography = np.array([[0.9, 0.12, 10], [0.02, 1.0, 5], [2e-4, 3e-4, 1]])
    return cv2.warpPerspective(image, homography, image.shape[1::-1])


def distort_image(image, shift):
    height, width = image.shape[:2]
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)
    dx, dy = shift(x, y)
    return cv2.remap(image, (x + dx + 1) * (width - 1) / 2, (y + dy + 1) * (height - 1) / 2, cv2.INTER_CUBIC)


def make_thumbnail(image):
    small = cv2.resize(image, (160, 106), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(small, 7, 7, 0, 0, cv2.BORDER_CONSTANT)


GEOMETRIES = {
    "resized": lambda image: cv2.resize(image, None, fx=1.7, fy=1.7, interpolation=cv2.INTER_CUBIC),
    "shifted": lambda image: image[2:, 3:],
    "cropped": lambda image: image[100:300, 150:420],
    "rotated by 90 degrees": np.rot90,
    "rotated": lambda image: rotate_image(image, 143),
    "perspective": apply_perspective,
    "barrel": lambda image: distort_image(
        image, lambda x, y: (-0.06 * x * (x * x + y * y), -0.06 * y * (x * x + y * y))
    ),
    "wavy": lambda image: distort_image(image, lambda x, y: (0.03 * np.sin(3 * y), 0.03 * np.cos(4 * x))),
    "letterboxed thumbnail": make_thumbnail,
}


def compute_upper_quartile_error(pair):
    return np.quantile(np.abs(apply_test_look(pair.image * 255) - pair.reference * 255).mean(2)[pair.valid], 0.75)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_reference_is_registered_to_the_image(photos, geometry):
    photo = photos["coffee"]
    pair = pair_up(photo, GEOMETRIES[geometry](apply_test_look(photo)))
    assert pair.image.dtype == pair.reference.dtype == np.float32
    assert pair.image.shape == pair.reference.shape == (*pair.valid.shape, 3)
    assert compute_upper_quartile_error(pair) < (4.5 if "thumbnail" in geometry else 3)
    assert 0.2 < pair.valid.mean() < 0.23 if geometry == "cropped" else pair.valid.mean() > 0.7


@pytest.mark.parametrize("change", [lambda x: x * 0.15, lambda x: x * 2.5, lambda x: x[..., 0] ** 2])
def test_registration_is_invariant_to_exposure_and_color(photos, change):
    photo = photos["astronaut"]
    pair = pair_up(photo, rotate_image((np.clip(change(photo / 255), 0, 1) * 255).round().astype(np.uint8), 12))
    expected = np.atleast_3d(np.clip(change(pair.image), 0, 1))
    assert np.median(np.abs(expected - pair.reference)[pair.valid]) < 0.01


def test_aligned_reference_is_not_resampled_even_when_mostly_occluded(photos):
    photo = photos["chelsea"][:256, :384]
    occluded = np.random.default_rng(0).random((8, 12)).repeat(32, 0).repeat(32, 1) < 0.8
    reference = np.where(occluded[..., None], photos["coffee"][:256, :384], apply_test_look(photo))
    np.testing.assert_allclose(pair_up(photo, reference).reference * 255, reference, atol=1e-3)


def test_a_blurred_reference_is_paired_at_its_own_sharpness(photos):
    photo = photos["coffee"]
    sharp, blurred = (pair_up(photo, cv2.GaussianBlur(apply_test_look(photo), (0, 0), sigma)) for sigma in (0.3, 4))
    assert (len(sharp.valid), len(blurred.valid)) == (256, 64)


def test_a_ramp_without_texture_pairs_with_its_graded_copy():
    y, x = np.mgrid[0:1:200j, 0:1:300j]
    ramp = np.dstack([x, y, 1 - x * y]).astype(np.float32)
    assert pair_up(ramp, ramp**2).valid.all()


def test_each_mask_is_warped_with_its_image(photos):
    photo = photos["coffee"]
    top = np.arange(10)[:, None].repeat(10, 1) < 5
    pair = pair_up(photo, np.rot90(apply_test_look(photo)), mask=top, reference_mask=top)
    rows, columns = (length // 2 for length in pair.valid.shape)
    # A quarter turn to the left brings the image's right half to the top.
    assert pair.valid[:rows, columns:].mean() > 0.85
    assert not pair.valid[rows + 1 :].any()
    assert not pair.valid[:, : columns - 1].any()


def test_pairs_are_deterministic_and_picklable(photos):
    photo = photos["chelsea"]
    first, second = (pair_up(photo, rotate_image(apply_test_look(photo), 20)) for _ in range(2))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).reference, second.reference)
