"""Unrelated photographs with a common overlay form neither a bracket nor a panorama; related ones still do."""

import pytest

from colorops.operators import Options
from colorops.operators.hdr import align_files
from colorops.operators.panorama import harmonize_files
from overlays import add_border, add_caption, add_logo, resize_photo
from panorama.synthetic_tiles import simulate_tile
from support import get_statuses, save_image


def save_with_overlay(directory, images, add_overlay):
    for index, image in enumerate(images):
        save_image(directory / f"{index}.jpg", add_overlay(resize_photo(image)))
    return directory


@pytest.mark.parametrize("add_overlay", [add_caption, add_logo, add_border])
@pytest.mark.parametrize(("process_files", "message"), [(align_files, "same scene"), (harmonize_files, "no overlap")])
def test_a_shared_overlay_does_not_relate_photographs(photos, tmp_path, add_overlay, process_files, message):
    images = list(photos.values())
    input_directory = save_with_overlay(tmp_path / "in", images, add_overlay)
    report = process_files(input_directory, options=Options(out=tmp_path / "out"))
    assert get_statuses(report) == ["failed"] * len(images)
    assert all(message in item.error for item in report.items)


def test_a_bracket_with_a_caption_is_registered_by_its_scene(photos, tmp_path):
    images = [simulate_tile(photos["coffee"][50:350, 60 + 9 * n :][:, :450], -1.5 * n) for n in range(2)]
    report = align_files(save_with_overlay(tmp_path / "in", images, add_caption))
    assert [item.details.get("resampled") for item in report.items].count(True) == 1


def test_a_panorama_with_a_caption_is_matched_by_its_scene(photos, tmp_path):
    images = [simulate_tile(photos["coffee"][50:350, 150 * n :][:, :450], -n) for n in range(2)]
    report = harmonize_files(save_with_overlay(tmp_path / "in", images, add_caption), anchor="1.jpg")
    # With the darker tile as the anchor, the white caption needs no protection from clipping.
    assert report.items[0].details["exposure"] == pytest.approx(-1, abs=0.15)
