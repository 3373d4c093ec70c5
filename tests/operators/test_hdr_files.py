import io
import shutil

import cv2
import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image

from colorops.color.space import ADOBE_RGB, SRGB, convert_colors, parse_profile
from colorops.errors import UsageError
from colorops.files.radiance import write_radiance
from colorops.operators import Options
from colorops.operators import hdr as operator
from colorops.operators.hdr import align_files
from colorops.pixels import to_dtype, to_float
from dng import write_dng
from hdr.make import create_radiance, sample_camera_shake, simulate_frame, simulate_sensor
from support import (
    compute_mean_difference,
    get_statuses,
    load_image,
    read_report_items,
    run_colorops,
    save_image,
    snapshot_directory,
)

STOPS = {"a": 0, "b": -2, "c": 2}


@pytest.fixture(scope="module")
def radiance(photos):
    return create_radiance(photos["coffee"][::2, ::2])


@pytest.fixture(scope="module")
def frames(radiance):
    rng = np.random.default_rng(0)
    return {
        name: simulate_frame(radiance, ev, rng, sample_camera_shake(radiance.shape, rng) if ev else None)
        for name, ev in STOPS.items()
    }


@pytest.fixture
def input_directory(frames, tmp_path):
    for name, frame in frames.items():
        save_image(tmp_path / "inputs" / f"{name}.png", frame)
    return tmp_path / "inputs"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


def create_exif(stops, orientation=1):
    tags = Image.Exif()
    tags[0x0110], tags[0x0112] = f"Camera at {stops}", orientation
    tags.get_ifd(0x8769)[0x829A] = 2.0**stops / 64
    return tags


def get_details(report, name):
    return [item.details.get(name) for item in report.items]


def crop_border(pixels):
    return pixels[12:-12, 12:-12]


def test_the_command_aligns_merges_and_fuses(input_directory, output_directory, frames):
    flags = "-o out --merge out/m.exr --fuse out/f.tif --report out/r.json --format tif --depth 16"
    run_colorops("hdr-align", input_directory, *flags.split(), cwd=output_directory.parent)
    items = read_report_items(output_directory / "r.json")
    assert [items[f"{name}.png"]["ev"] for name in STOPS] == pytest.approx(list(STOPS.values()), abs=0.25)
    assert {(item["anchor"], item["scale"]) for item in items.values()} == {(str(input_directory / "a.png"), "pixels")}
    assert (
        compute_mean_difference(
            crop_border(tifffile.imread(output_directory / "b.tif")) / 257, crop_border(frames["a"])
        )
        < 3
    )
    assert OpenEXR.File(str(output_directory / "m.exr")).channels()["RGB"].pixels.max() > 3
    with tifffile.TiffFile(output_directory / "f.tif") as fused:
        assert fused.pages.first.dtype == np.uint16 and SRGB.is_equivalent(parse_profile(fused.pages.first.iccprofile))


def test_each_bracket_gets_its_products_and_other_files_fail_individually(
    input_directory, output_directory, photos, frames, monkeypatch
):
    rng, other = np.random.default_rng(1), create_radiance(photos["chelsea"][50:250, 100:400])
    for name, stops in (("x", -2), ("y", 0), ("z", 1.5)):
        save_image(input_directory / f"{name}.jpg", simulate_frame(other, stops, rng))
    save_image(input_directory / "unrelated.png", photos["astronaut"][:200, :300])
    save_image(input_directory / "flat.png", np.full_like(frames["a"], 128))
    save_image(input_directory / "tiny.png", frames["a"][:3, :3])
    (input_directory / "truncated.png").write_bytes((input_directory / "a.png").read_bytes()[:5000])
    monkeypatch.setattr(operator, "MAX_KEPT_PROXIES", 4)
    report = align_files(input_directory, fuse=output_directory / "fused.jpg", options=Options(out=output_directory))
    errors = {item.input.stem: item.error for item in report.items if item.status == "failed"}
    assert sorted(errors) == ["flat", "tiny", "truncated", "unrelated"]
    assert "same scene" in errors["unrelated"] and "same scene" in errors["flat"] and "too small" in errors["tiny"]
    assert sorted(path.name for path in output_directory.glob("fused*")) == ["fused-a.jpg", "fused-y.jpg"]
    assert report.notes == ["The frames form 2 brackets."]


def test_a_named_anchor_sets_the_exposure_and_a_change_redoes_the_bracket(input_directory, output_directory, frames):
    def run_batch(anchor):
        return align_files(
            input_directory, anchor=anchor, merge=output_directory / "m.hdr", options=Options(out=output_directory)
        )

    assert get_details(run_batch(input_directory / "b.png"), "ev") == pytest.approx([2, 0, 4], abs=0.4)
    assert np.array_equal(load_image(output_directory / "b.png"), frames["b"])
    assert get_statuses(run_batch(input_directory / "b.png")) == ["skipped"] * 3
    assert get_statuses(run_batch("c.png")) == ["done"] * 3


def test_keep_exposure_leaves_tripod_frames_unchanged(radiance, tmp_path, output_directory):
    rng = np.random.default_rng(3)
    paths = [save_image(tmp_path / f"{stops}.png", simulate_frame(radiance, stops, rng)) for stops in (-2, 1)]
    report = align_files(paths, keep_exposure=True, crop=True, options=Options(out=output_directory))
    assert get_details(report, "resampled") == [False, False]
    assert all(np.array_equal(load_image(output_directory / path.name), load_image(path)) for path in paths)


def test_all_results_share_one_crop(input_directory, output_directory):
    align_files(
        input_directory,
        crop=True,
        merge=output_directory / "m.tif",
        fuse=output_directory / "f.png",
        options=Options(out=output_directory),
    )
    (shape,) = {load_image(path).shape for path in output_directory.glob("*.png")} | {
        tifffile.imread(output_directory / "m.tif").shape
    }
    assert 180 < shape[0] < 200 and 280 < shape[1] < 300


@pytest.mark.parametrize(("factor", "scale"), [(1, "exif"), (0.5, "pixels")])
def test_exif_is_used_if_it_agrees_and_is_copied_to_the_results(frames, tmp_path, output_directory, factor, scale):
    paths = [
        save_image(tmp_path / f"{name}.jpg", frames[name], exif=create_exif(ev * factor, 6))
        for name, ev in STOPS.items()
    ]
    report = align_files(
        paths, merge=output_directory / "m.tif", fuse=output_directory / "f.jpg", options=Options(out=output_directory)
    )
    assert get_details(report, "scale") == [scale] * 3
    assert get_details(report, "ev") == pytest.approx([0, -2, 2], abs=0.04 if scale == "exif" else 0.3)
    assert any("disagree" in note for note in report.items[0].notes) == (scale == "pixels")
    with Image.open(output_directory / "f.jpg") as fused:
        assert (fused.size, fused.getexif()[0x0112]) == ((300, 200), 6)
        assert fused.getexif()[0x0110] == f"Camera at {0 * factor}"
    assert tifffile.imread(output_directory / "m.tif").shape == (300, 200, 3)


def test_raw_frames_are_linear_and_grouped_separately_from_their_jpegs(radiance, frames, tmp_path, output_directory):
    rng, input_directory = np.random.default_rng(4), tmp_path / "inputs"
    for name, stops in STOPS.items():
        save_image(input_directory / f"{name}.jpg", frames[name])
        write_dng(input_directory / f"{name}.dng", simulate_sensor(radiance, stops - 1, rng), pattern=None)
    report = align_files(
        input_directory,
        merge=output_directory / "m.tif",
        fuse=output_directory / "f.png",
        options=Options(out=output_directory, format="png"),
    )
    raw_items = [item for item in report.items if item.input.suffix == ".dng"]
    assert report.ok and [item.details["scale"] for item in raw_items] == ["raw"] * 3
    assert [item.details["ev"] for item in raw_items] == pytest.approx([0, -2, 2], abs=0.03)
    assert compute_mean_difference(load_image(raw_items[1].output), to_dtype(SRGB.encode(radiance / 2), np.uint8)) < 4
    ratio = tifffile.imread(output_directory / "m-a-dng.tif") / radiance
    assert np.median(ratio, (0, 1)) == pytest.approx([0.5] * 3, rel=0.05)
    assert np.median(ratio[(radiance > 2.5) & (radiance < 5)]) == pytest.approx(0.5, rel=0.1)
    with Image.open(output_directory / "f-a-dng.png") as fused:
        assert SRGB.is_equivalent(parse_profile(fused.info["icc_profile"]))


def test_frames_may_differ_in_profile_and_depth(input_directory, output_directory, frames):
    (input_directory / "b.png").unlink()
    wide = to_dtype(convert_colors(to_float(frames["b"]), SRGB, ADOBE_RGB), np.uint16)
    tifffile.imwrite(input_directory / "b.tif", wide, photometric="rgb", iccprofile=ADOBE_RGB.icc)
    assert align_files(input_directory, fuse=output_directory / "f.jpg", options=Options(out=output_directory)).ok
    converted = convert_colors(to_float(tifffile.imread(output_directory / "b.tif")), ADOBE_RGB, SRGB)
    assert compute_mean_difference(crop_border(to_dtype(converted, np.uint8)), crop_border(frames["a"])) < 3


def test_gray_frames_with_a_transparent_part_are_measured_without_it(frames, tmp_path, output_directory):
    paths, alpha = [], np.where(np.arange(300) < 60, 0, 255).astype(np.uint8)[None].repeat(200, 0)
    for name, frame in frames.items():
        values = np.where(alpha, frame[..., 1], frames["a"][..., 1])
        paths.append(save_image(tmp_path / f"{name}.png", np.dstack([values, alpha])))
    report = align_files(paths, fuse=output_directory / "f.png", options=Options(out=output_directory))
    assert get_details(report, "ev") == pytest.approx([0, -2, 2], abs=0.4)
    for name in ("b.png", "f.png"):
        result_alpha = np.asarray(Image.open(output_directory / name))[..., 3]
        assert result_alpha[:, :45].max() == 0 and result_alpha[15:-15, 75:-15].min() == 255


def test_too_many_frames_are_rejected(input_directory, output_directory):
    for number in range(13):
        shutil.copy(input_directory / "a.png", input_directory / f"copy{number}.png")
    report = align_files(input_directory, options=Options(out=output_directory))
    assert all("2 to 15 frames" in item.error for item in report.items)


@pytest.mark.parametrize("arguments", [{"merge": "m.jpg"}, {"fuse": "f.exr"}, {"anchor": "elsewhere.png"}])
def test_an_invalid_call_writes_nothing(input_directory, tmp_path, arguments):
    before = snapshot_directory(tmp_path)
    with pytest.raises(UsageError):
        align_files(input_directory, **{flag: tmp_path / name for flag, name in arguments.items()})
    assert snapshot_directory(tmp_path) == before


def test_radiance_files_store_values_and_primaries(radiance):
    def encode_radiance(suffix):
        write_radiance(file := io.BytesIO(), radiance, ADOBE_RGB, suffix)
        return file.getvalue()

    primaries = pytest.approx([0.64, 0.33, 0.21, 0.71, 0.15, 0.06, 0.3127, 0.329], abs=5e-4)
    exr = OpenEXR.File(io.BytesIO(encode_radiance(".exr")))
    assert np.allclose(exr.channels()["RGB"].pixels, radiance, rtol=1e-3)
    assert list(exr.header()["chromaticities"]) == primaries

    rgbe = encode_radiance(".HDR")
    decoded = cv2.imdecode(np.frombuffer(rgbe, np.uint8), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert (np.abs(decoded - radiance) < 0.01 * radiance.max(2, keepdims=True)).all()
    assert [float(word) for word in rgbe.splitlines()[1].removeprefix(b"PRIMARIES=").split()] == primaries

    with tifffile.TiffFile(io.BytesIO(encode_radiance(".tif"))) as tiff:
        space = parse_profile(tiff.pages.first.iccprofile)
        assert np.array_equal(tiff.asarray(), radiance)
    assert np.allclose(space.to_xyz, ADOBE_RGB.to_xyz, atol=1e-3)
    assert space.decode(np.full(3, 0.25)) == pytest.approx(0.25, abs=1e-3)
