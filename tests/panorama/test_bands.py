"""`--stitched`: bands in a finished panorama."""

import cv2
import numpy as np
import pytest
import skimage.data

from colorops.color.space import SRGB, WIDE, convert_colors
from colorops.errors import ColoropsError
from colorops.files.image import Image
from colorops.files.metadata import get_xmp_text
from colorops.files.metadata.panorama import set_photo_sphere
from colorops.files.read import read_image
from colorops.files.write import write_image
from colorops.operators import Options, harmonize_files
from colorops.panorama import remove_bands
from colorops.panorama.bands.removal import fit_bands
from colorops.pixels import to_dtype, to_float
from support import compute_mean_difference, load_image, run_colorops, save_image

HEIGHT, WIDTH = 300, 1000
SEAMS = (0.22, 0.47, 0.76)
TILE_STOPS = np.array([(0, 0, 0), (-0.55, -0.5, -0.42), (0.1, 0.05, 0), (-0.4, -0.4, -0.4)])


@pytest.fixture(scope="module")
def landscape():
    """The rocket under its sky, and its mirror image, so that the two ends continue each other."""
    half = cv2.resize(skimage.data.rocket(), (WIDTH // 2, HEIGHT), interpolation=cv2.INTER_AREA)
    return np.uint8(20 + 0.8 * np.roll(np.hstack([half, half[:, ::-1]]), 60, 1))


def add_bands(image, feather_pixels):
    y, x = np.indices(image.shape[:2])
    ramps = [np.clip((x - WIDTH * seam - 6 * np.sin(y / 50)) / feather_pixels + 0.5, 0, 1) for seam in SEAMS]
    stops = np.dstack(ramps) @ np.diff(TILE_STOPS, axis=0)
    return np.uint8(np.rint(image * 2 ** (stops / 2.2)))


def measure_bands(image, clean):
    """Return the root mean square change of the log gain across 60 columns."""
    log_gain = cv2.blur(np.log(to_float(image) / to_float(clean)), (5, 5))
    return np.sqrt(np.mean((log_gain[:, 60:] - log_gain[:, :-60]) ** 2))


@pytest.mark.parametrize(("feather_pixels", "max_fraction"), [(1, 0.45), (30, 0.6)])
def test_bands_are_reduced(landscape, feather_pixels, max_fraction):
    banded = add_bands(landscape, feather_pixels)
    assert measure_bands(remove_bands(banded), landscape) < max_fraction * measure_bands(banded, landscape)


def test_a_cut_leaves_no_line_in_an_image_that_is_larger_than_its_proxy(landscape):
    large = cv2.resize(landscape[:, :400], None, fx=5, fy=5)
    y, x = np.indices(large.shape[:2])
    banded = np.uint8(np.rint(large * np.where(x > 900 + 30 * np.sin(y / 200), 0.85, 1)[..., None]))
    errors = remove_bands(banded).astype(float) - large
    assert np.mean(np.abs(np.diff(errors[:1000], axis=1)).max((1, 2)) > 5) < 0.03


@pytest.mark.parametrize("name", ["rocket", "coffee", "chelsea", "astronaut", "brick"])
def test_an_image_without_bands_is_unchanged(name):
    photo = getattr(skimage.data, name)()
    assert np.array_equal(remove_bands(photo)[..., 0], np.atleast_3d(photo)[..., 0])


def test_a_glow_a_wall_and_a_trunk_are_no_bands(landscape):
    y, x = np.indices(landscape.shape[:2])
    scene = landscape * (1 + 0.6 / (1 + ((x - 700) ** 2 + (y - 60) ** 2) / 70**2))[..., None]
    scene[140:, 150:400] *= 0.75
    scene[:, 520:534] = (50, 38, 25)
    scene = np.uint8(scene.clip(0, 255))
    assert np.array_equal(remove_bands(scene), scene)


def test_given_seams_are_corrected_where_detection_finds_none(landscape):
    gain = np.interp(np.arange(WIDTH), (350, 410), (1, 0.95))[:, None]
    banded = np.uint8(np.rint(landscape * gain))[:, :800]
    assert np.array_equal(remove_bands(banded), banded)
    steps = to_float(remove_bands(banded, seams=[48.5])) / to_float(banded)
    assert 1.015 < steps[:, 430].mean() / steps[:, 330].mean() < 1.08


def test_a_full_circle_closes(landscape):
    result = remove_bands(add_bands(landscape, 1)).astype(float)
    assert (
        fit_bands(landscape, None, SRGB, []).is_circle and not fit_bands(landscape[:, :800], None, SRGB, []).is_circle
    )
    assert np.mean(result[:, -1] / landscape[:, -1]) == pytest.approx(np.mean(result[:, 0] / landscape[:, 0]), abs=0.02)


def test_strength_scales_the_correction_and_white_stays_white(landscape):
    banded = add_bands(landscape, 1)
    banded[:20] = 255
    none, half, full = (remove_bands(banded, strength=strength) for strength in (0, 0.5, 1))
    assert np.array_equal(none, banded) and full[:20].min() == 255
    assert compute_mean_difference(half, (full + banded.astype(float)) / 2) < 0.5 < compute_mean_difference(half, full)


def test_a_vertical_panorama_is_corrected_like_a_horizontal_one(landscape):
    banded = add_bands(landscape, 1)[:, :900]
    assert compute_mean_difference(remove_bands(banded.swapaxes(0, 1)).swapaxes(0, 1), remove_bands(banded)) < 0.1


@pytest.mark.parametrize("shape", [(32, 32), (33, 4000), (200, 300, 4)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_images_are_unchanged_even_with_seams(shape, level):
    image = np.full(shape, level, np.uint8)
    assert np.abs(remove_bands(image, seams=[0, 50, 100]).astype(int) - level).max() <= 1


def test_a_tiny_image_is_rejected():
    with pytest.raises(ColoropsError, match="at least 32 pixels"):
        remove_bands(np.zeros((8, 400, 3), np.uint8))


def test_a_file_keeps_its_alpha_profile_depth_and_gpano_tags(landscape, tmp_path):
    banded, alpha = add_bands(landscape, 1), np.full((HEIGHT, WIDTH), 65535, np.uint16)
    alpha[:40, 300:600] = 0
    pixels = to_dtype(convert_colors(to_float(banded), SRGB, WIDE), np.uint16) * (alpha > 0)[..., None]
    image = Image(pixels, WIDE, alpha, depth=16)
    set_photo_sphere(image.metadata, (WIDTH, HEIGHT), WIDTH, (-WIDTH / 2, -HEIGHT / 2))
    write_image(tmp_path / "banded.tif", image)
    (item,) = harmonize_files(tmp_path / "banded.tif", stitched=True, options=Options(out=tmp_path / "out")).items
    result = read_image(item.output)
    assert np.array_equal(result.alpha, alpha) and result.depth == 16 and result.space.is_equivalent(WIDE)
    assert get_xmp_text(result.metadata, "Xmp.GPano.CroppedAreaTopPixels") == "100"
    corrected = convert_colors(to_float(result.pixels), WIDE, SRGB)
    assert measure_bands(corrected[40:], landscape[40:]) < 0.5 * measure_bands(banded[40:], landscape[40:])
    assert item.details["full_circle"] and item.details["bands"] == pytest.approx(0.6, abs=0.25)
    assert all(min(abs(np.array(item.details["cuts"]) - 100 * seam)) < 1 for seam in SEAMS)


def test_the_command_copies_a_clean_panorama_and_shows_what_it_removed_from_another(landscape, tmp_path):
    clean, banded = (
        save_image(tmp_path / "in/clean.jpg", landscape),
        save_image(tmp_path / "in/b.jpg", add_bands(landscape, 1)),
    )
    printed = run_colorops("pano-harmonize", "in", "--stitched", "-o", "out", "--review", "r.html", cwd=tmp_path)
    assert "No bands were removed from clean.jpg" in printed
    assert (tmp_path / "out/clean.jpg").read_bytes() == clean.read_bytes()
    assert compute_mean_difference(load_image(tmp_path / "out/b.jpg"), load_image(banded)) > 2
    assert (tmp_path / "r.html").read_text().count("the bands that were removed") == 1
