import numpy as np
import pytest

from colorops.errors import ColoropsError
from colorops.hdr import align_bracket
from colorops.operators import Options
from colorops.operators.hdr import align_files
from hdr.make import create_radiance, simulate_frame
from support import compute_mean_difference, get_statuses, load_image, save_image

WIDTH, STEP = 260, 70  # adjacent crops overlap by 73 %, and the outer two by 46 %


def crop_view(radiance, position):
    return radiance[100:300, 100 + position * STEP :][:, :WIDTH]


@pytest.mark.parametrize(
    ("stops", "expected_statuses"),
    [
        ((-2, 0, 2), ["done", "done", "done"]),
        ((0, -2, 2), ["done", "done", "failed"]),
        ((-2, 2, 0), ["failed", "done", "done"]),
    ],
)
def test_shifted_crops_register_or_fail_without_a_double_image(radiance, rng, tmp_path, stops, expected_statuses):
    views = [crop_view(radiance, position) for position in range(3)]
    paths = [save_image(tmp_path / f"{n}.png", simulate_frame(views[n], stops[n], rng)) for n in range(3)]
    report = align_files(paths, fuse=tmp_path / "fused.png", options=Options(out=tmp_path / "out"))
    assert get_statuses(report) == expected_statuses
    anchor = next(n for n, item in enumerate(report.items) if item.details.get("ev") == 0)
    for item in report.items:
        if item.status == "failed":
            assert "pano-harmonize" in item.error and not (tmp_path / "out" / item.input.name).exists()
        else:
            assert item.details["residual"] < 2
            assert item.details["ev"] == pytest.approx(stops[paths.index(item.input)] - stops[anchor], abs=0.5)
    fused, expected = load_image(tmp_path / "fused.png"), load_image(paths[anchor])
    fused_gradient, expected_gradient = (np.diff(image.mean(2)).ravel() for image in (fused, expected))
    assert np.corrcoef(fused_gradient, expected_gradient)[0, 1] > 0.85


def test_a_frame_registers_through_the_anchor_if_it_does_not_overlap_its_neighbor(radiance, rng):
    frames = [simulate_frame(crop_view(radiance, position), ev, rng) for position, ev in ((1, 0), (0, -1.5), (2, -3))]
    aligned = align_bracket(frames, anchor=0)
    assert compute_mean_difference(aligned.frame(2)[:, STEP + 5 :], frames[0][:, STEP + 5 :]) < 5


def test_an_unrelated_image_is_rejected_by_its_index(radiance, photos, rng):
    frames = [simulate_frame(crop_view(radiance, 0), ev, rng) for ev in (0, -2)]
    frames.append(simulate_frame(crop_view(create_radiance(photos["astronaut"]), 0), 1, rng))
    with pytest.raises(ColoropsError, match=r"images\[2\]: it could not be registered"):
        align_bracket(frames, anchor=0)


def test_a_registered_frame_with_a_large_residual_fails(photos, rng):
    view = create_radiance(photos["chelsea"])
    y, x = np.indices(view.shape[:2])
    relit = view * 2 ** (np.sin(x / 25) + np.sin(y / 25))[..., None]
    with pytest.raises(ColoropsError, match=r"images\[1\]: .* its residual is"):
        align_bracket([simulate_frame(view, 0, rng), simulate_frame(relit, 0, rng)], anchor=0)
