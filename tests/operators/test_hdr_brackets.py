"""Which files form a bracket, and which results are written."""

from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image

from colorops.errors import UsageError
from colorops.files.image import Image as ImageValue
from colorops.hdr import alignment
from colorops.operators import Options, align_files
from colorops.operators.hdr import Align
from colorops.operators.proxy import Proxy
from hdr.make import create_radiance, simulate_frame
from support import compute_mean_difference, get_statuses, load_image, save_image

STOPS = (-2, 0, 2)


@pytest.fixture(scope="module")
def frames(photos):
    radiance, rng = create_radiance(photos["coffee"][::2, ::2]), np.random.default_rng(0)
    return [simulate_frame(radiance, stops, rng) for stops in STOPS]


def save_frames(directory, frames):
    return [save_image(directory / f"{index}.png", frame) for index, frame in enumerate(frames)]


def get_stops(report):
    return [item.details.get("ev") for item in report.items]


@pytest.mark.parametrize("tags", [(1, 1, 6), (8, 3, 8)])
def test_a_frame_with_another_orientation_tag_takes_that_of_its_bracket(frames, tmp_path, tags):
    for index, (frame, tag) in enumerate(zip(frames, tags, strict=True)):
        exif = Image.Exif()
        exif[0x0112] = tag
        save_image(tmp_path / f"in/{index}.jpg", frame, exif=exif)
    report = align_files(tmp_path / "in", fuse=tmp_path / "fused.jpg")
    assert get_stops(report) == pytest.approx(STOPS, abs=0.4)
    for item in report.items + report.products:
        with Image.open(item.output) as result:
            assert (result.size, result.getexif().get(0x0112, 1)) == ((300, 200), tags[0])
    assert compute_mean_difference(load_image(report.items[0].output), frames[1]) < 5


def test_a_frame_that_was_rotated_losslessly_stays_in_its_bracket(frames, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save_frames(tmp_path / "in", frames[:2])
    save_image(tmp_path / "in/2.jpg", np.rot90(frames[2]), exif=exif)
    assert get_stops(align_files(tmp_path / "in")) == pytest.approx(STOPS, abs=0.4)


@pytest.mark.parametrize("diameter", [60, 200])
def test_a_drifting_moon_on_a_black_sky_is_a_bracket(tmp_path, diameter):
    rng, y, x = np.random.default_rng(0), *np.indices((diameter, diameter)) - (diameter - 1) / 2
    surface = cv2.resize(cv2.equalizeHist(skimage.data.moon()), (diameter, diameter), interpolation=cv2.INTER_AREA)
    disc = (0.1 + surface / 500) * np.clip(diameter / 2 - np.hypot(x, y), 0, 1)
    skies = np.full((3, 600, 900, 3), 2e-4, np.float32)
    for index, sky in enumerate(skies):
        sky[200 + 7 * index :, 400 - 11 * index :][:diameter, :diameter] += disc[..., None]
    paths = save_frames(tmp_path / "in", [simulate_frame(sky, ev, rng) for sky, ev in zip(skies, STOPS, strict=True)])
    report = align_files(paths, anchor=paths[1], fuse=tmp_path / "fused.png")
    moon = np.s_[207 : 207 + diameter, 389 : 389 + diameter]
    assert (
        report.ok and compute_mean_difference(load_image(report.items[0].output)[moon], load_image(paths[1])[moon]) < 5
    )
    fused = load_image(tmp_path / "fused.png")
    assert fused[:150].mean() < 12 and np.corrcoef(fused[moon][..., 1].ravel(), disc.ravel())[0, 1] > 0.9


def test_one_bracket_joins_frames_without_texture(tmp_path):
    rng, ramp = np.random.default_rng(0), np.geomspace(0.01, 1, 300)[:, None] * np.ones((200, 1, 3))
    paths = save_frames(tmp_path / "in", [simulate_frame(ramp, stops, rng) for stops in STOPS])
    assert all("--one-bracket" in item.error for item in align_files(paths).items)
    small = save_image(tmp_path / "in/small.png", np.zeros((100, 100, 3), np.uint8))
    report = align_files([*paths, small], one_bracket=True)
    assert get_stops(report)[:3] == pytest.approx(STOPS, abs=0.5) and "its size" in report.items[3].error


def test_no_frames_writes_only_the_fused_image_and_an_adjustment_redoes_it(frames, tmp_path):
    def fuse_frames(**adjustments):
        report = align_files(
            paths, frames=False, fuse=tmp_path / "out/f.png", options=Options(out=tmp_path / "out"), **adjustments
        )
        assert get_statuses(report) == ["done"] * 3 and get_stops(report) == pytest.approx(STOPS, abs=0.4)
        return load_image(tmp_path / "out/f.png").mean()

    paths = save_frames(tmp_path / "in", frames)
    assert fuse_frames(exposure=-1) < fuse_frames() - 15
    assert [path.name for path in (tmp_path / "out").glob("*.png")] == ["f.png"]


def test_a_strength_of_zero_keeps_the_exposures(frames, tmp_path):
    report = align_files(save_frames(tmp_path / "in", frames), strength=0)
    assert all(np.array_equal(load_image(item.output), frame) for item, frame in zip(report.items, frames, strict=True))


@pytest.mark.parametrize("arguments", [{"frames": False}, {"exposure": 1}])
def test_flags_that_need_a_fused_image_say_so(frames, tmp_path, arguments):
    with pytest.raises(UsageError, match="Add --fuse FILE"):
        align_files(save_frames(tmp_path, frames), **arguments)


def test_the_fused_and_the_merged_file_share_one_merge(frames, tmp_path, monkeypatch):
    paths, proxies = (
        save_frames(tmp_path / "in", frames),
        [Proxy.from_image(ImageValue(frame), 1024) for frame in frames],
    )
    operator = Align(output_kinds=["fuse", "merge"])
    analyses = [operator.analyse(proxy, {"anchor": []}, 3) for proxy in proxies]
    shared = operator.fit_group(proxies, analyses).shared
    monkeypatch.setattr(alignment, "merge_frames", merge := Mock(wraps=alignment.merge_frames))
    fused, radiance = (operator.render_output(kind, shared, proxies, np.dtype(np.uint8)) for kind in ("fuse", "merge"))
    assert merge.call_count == 1
    monkeypatch.undo()
    assert align_files(paths, fuse=tmp_path / "f.png", merge=tmp_path / "m.tif").ok
    assert np.array_equal(load_image(tmp_path / "f.png"), fused.pixels)
    assert np.array_equal(tifffile.imread(tmp_path / "m.tif"), radiance.pixels)
