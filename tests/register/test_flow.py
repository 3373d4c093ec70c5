import numpy as np

from colorops.register.agreement import measure_agreement
from colorops.register.flow import refine_coordinates
from colorops.register.warp import make_pixel_grid, sample_image


def test_flow_recovers_a_warp_and_interpolates_across_an_occlusion(photos):
    other = photos["chelsea"].astype(np.float32) / 255
    grid = make_pixel_grid(other.shape)
    expected = grid + 5 * np.sin(grid[..., ::-1] / 70)
    image = sample_image(other, expected).clip(0, 1) ** 2
    image[120:160, 200:240] = 0.5
    errors = np.linalg.norm(refine_coordinates(image, other, grid) - expected, axis=2)
    assert np.median(errors) < 0.25
    assert errors[120:160, 200:240].mean() < 1


def test_block_matching_distinguishes_aligned_shifted_and_unrelated_images(photos):
    photo, valid = photos["chelsea"][:280, :380], np.ones((280, 380), bool)
    assert measure_agreement(photo, photo // 3, valid).is_aligned
    shifted = measure_agreement(photo, photos["chelsea"][1:281, :380], valid)
    assert shifted.matched.mean() > 0.5 and not shifted.is_aligned
    assert measure_agreement(photo, photos["coffee"][:280, :380], valid).matched.mean() < 0.01
