import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from colorops.color.space import ADOBE_RGB, SRGB, convert_colors
from colorops.files.looks import read_look
from colorops.files.read import read_image, read_preview
from colorops.numerics.resize import downscale_image
from colorops.operators import Options, match_files, raw_match_files
from colorops.pixels import to_dtype, to_float
from dng import BAYER, X_TRANS, photo_to_radiance, render_camera_jpeg, write_dng
from support import compute_mean_difference, load_image, run_colorops, save_image, snapshot_directory, to_gray


@pytest.fixture(scope="module")
def radiance(photos):
    return photo_to_radiance(cv2.GaussianBlur(photos["coffee"], (0, 0), 0.8))


def compute_blurred_difference(a, b):
    return compute_mean_difference(cv2.GaussianBlur(a, (0, 0), 2), cv2.GaussianBlur(np.ascontiguousarray(b), (0, 0), 2))


def develop_raw(raw, **arguments):
    item = raw_match_files(raw, options=Options(format="png", depth=8), **arguments).items[0]
    assert item.status == "done", item.error
    return load_image(item.output), item.details


@pytest.mark.parametrize("pattern", [BAYER, X_TRANS, None], ids=["Bayer", "X-Trans", "linear"])
def test_sensor_patterns(tmp_path, radiance, pattern):
    radiance = cv2.resize(radiance, (900, 600))  # LibRaw takes no smaller X-Trans image
    write_dng(tmp_path / "A.DNG", radiance, [downscale_image(render_camera_jpeg(radiance), 300)], pattern=pattern)
    result, details = develop_raw(tmp_path / "A.DNG")
    assert compute_blurred_difference(result, render_camera_jpeg(radiance)) < 1.5 and details["reference"] == "preview"
    assert not details["spatial_gain"]


def distort_barrel(jpeg):
    camera = np.array([[500, 0, 300], [0, 500, 200], [0, 0, 1.0]])
    return cv2.undistort(jpeg, camera, np.array([-0.08, 0, 0, 0]))


def retouch_image(jpeg):
    return cv2.circle(jpeg.copy(), (150, 250), 130, (30, 90, 220), -1)


@pytest.mark.parametrize(
    "modify",
    [
        lambda jpeg: jpeg[31:369],
        lambda jpeg: np.pad(downscale_image(jpeg, 160), ((6, 7), (0, 0), (0, 0))),
        lambda jpeg: np.rot90(jpeg),
        distort_barrel,
        retouch_image,
    ],
    ids=["16:9", "letterboxed thumbnail", "rotated", "distortion", "retouched"],
)
def test_transformed_references(tmp_path, radiance, modify):
    write_dng(tmp_path / "a.dng", radiance)
    save_image(tmp_path / "A.JPG", modify(render_camera_jpeg(radiance)))
    result, details = develop_raw(tmp_path / "a.dng")
    assert compute_blurred_difference(result, render_camera_jpeg(radiance)) < 2.5 and details["reference"].endswith(
        "A.JPG"
    )


def test_a_black_and_white_reference(tmp_path, radiance):
    write_dng(tmp_path / "a.dng", radiance)
    result, _ = develop_raw(
        tmp_path / "a.dng", jpg=save_image(tmp_path / "mono.jpg", to_gray(render_camera_jpeg(radiance)))
    )
    assert (
        np.ptp(result, axis=2).max() <= 1
        and compute_blurred_difference(result[..., 1], to_gray(render_camera_jpeg(radiance))) < 1
    )


def test_vignetting_correction_is_fitted_and_saturated_pixels_stay_white(tmp_path, radiance):
    y, x = np.ogrid[-2 / 3 : 2 / 3 : 400j, -1:1:600j]
    saturated = radiance.copy()
    saturated[20:60, 20:80] = 9
    write_dng(tmp_path / "a.dng", saturated * 2 ** -(x * x + y * y)[..., None], [render_camera_jpeg(saturated)])
    result, details = develop_raw(tmp_path / "a.dng")
    assert details["spatial_gain"] and compute_blurred_difference(result, render_camera_jpeg(saturated)) < 2
    assert result[30:50, 30:70].min() >= 253


def test_an_adobe_rgb_reference_gives_an_adobe_rgb_result(tmp_path, radiance):
    write_dng(tmp_path / "a.dng", radiance)
    adobe = to_dtype(convert_colors(to_float(render_camera_jpeg(radiance)), SRGB, ADOBE_RGB), np.uint8)
    save_image(tmp_path / "a.jpg", adobe, icc_profile=ADOBE_RGB.icc)
    result = read_image(raw_match_files(tmp_path).items[0].output)
    assert result.space.is_equivalent(ADOBE_RGB) and compute_blurred_difference(result.pixels, adobe) < 1.5


@pytest.mark.parametrize("format", ["jpg", "tif"])
def test_orientation_is_applied_once_and_exif_is_kept(tmp_path, radiance, format):
    write_dng(
        tmp_path / "a.dng",
        radiance,
        [render_camera_jpeg(radiance)],
        orientation=6,
        tags=[(306, "s", 0, "2020:01:02 03:04:05")],
    )
    output = raw_match_files(tmp_path / "a.dng", options=Options(format=format)).items[0].output
    with Image.open(output) as image:
        exif = image.getexif()
        assert (exif[274], exif[272], exif[306]) == (1, "Sample One", "2020:01:02 03:04:05") and 50706 not in exif
    assert compute_blurred_difference(load_image(output), np.rot90(render_camera_jpeg(radiance), -1)) < 2
    assert format == "jpg" or len(np.unique(tifffile.imread(output))) > 5000


@pytest.mark.parametrize("jpeg_previews", [True, False])
def test_largest_preview_is_selected(tmp_path, radiance, jpeg_previews):
    previews = [downscale_image(render_camera_jpeg(radiance), size) for size in (120, 450, 240)]
    write_dng(tmp_path / "a.dng", radiance, previews, jpeg_previews=jpeg_previews)
    assert compute_blurred_difference(read_preview(tmp_path / "a.dng").pixels, previews[1]) < 1


def test_invalid_inputs_fail_individually(tmp_path, radiance, photos):
    for name in ("good", "swapped", "bare", "cut"):
        write_dng(tmp_path / f"{name}.dng", radiance)
    for name, jpeg in (
        ("good", render_camera_jpeg(radiance)),
        ("swapped", photos["rocket"]),
        ("cut", render_camera_jpeg(radiance)),
    ):
        save_image(tmp_path / f"{name}.jpg", jpeg)
    (tmp_path / "cut.dng").write_bytes((tmp_path / "cut.dng").read_bytes()[:300_000])
    (tmp_path / "unknown.nef").write_bytes(bytes(range(256)) * 999)
    snapshot = snapshot_directory(tmp_path)
    output = run_colorops("raw-match", tmp_path, "-o", tmp_path / "out", status=1)
    for cause in (
        "swapped.jpg shows another scene",
        "bare.dng: it has no JPEG",
        "cut.dng: the file is truncated",
        "unknown.nef: LibRaw",
    ):
        assert cause in output
    assert [path.name for path in tmp_path.glob("out/*.jpg")] == ["good.jpg"]
    run_colorops(
        "raw-match", tmp_path / "good.dng", "--jpg", tmp_path / "cut.jpg", "-o", tmp_path, "--overwrite", status=1
    )
    assert snapshot.items() <= snapshot_directory(tmp_path).items()


def test_a_saved_look_renders_a_raw_that_has_no_jpeg(tmp_path, radiance, photos):
    (tmp_path / "card").mkdir()
    for name, scene in (("a", radiance), ("b", photo_to_radiance(photos["rocket"]))):
        write_dng(tmp_path / "card" / f"{name}.dng", scene, [render_camera_jpeg(scene)])
    assert raw_match_files(tmp_path / "card", save_look=tmp_path / "camera.cube").ok
    assert not read_look(tmp_path / "camera.cube").source.is_equivalent(SRGB)
    other = photo_to_radiance(photos["astronaut"])
    write_dng(tmp_path / "other.dng", other)
    result, _ = develop_raw(tmp_path / "other.dng", look=tmp_path / "camera.cube")
    assert compute_blurred_difference(result, render_camera_jpeg(other)) < 5


def test_match_accepts_a_raw_input(tmp_path, radiance):
    write_dng(tmp_path / "a.dng", radiance)
    output = (
        match_files(tmp_path / "a.dng", save_image(tmp_path / "t.png", render_camera_jpeg(radiance))).items[0].output
    )
    assert output.suffix == ".jpg" and compute_blurred_difference(load_image(output), render_camera_jpeg(radiance)) < 2


def test_a_raw_that_crashes_the_decoder_fails_alone(tmp_path, radiance):
    for name in ("good", "crash"):
        write_dng(tmp_path / f"{name}.dng", radiance, [render_camera_jpeg(radiance)])
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, rawpy\n"
        "read = rawpy.imread\n"
        "rawpy.imread = lambda file: ctypes.string_at(0) if file.name.endswith('crash.dng') else read(file)\n"
    )
    for inputs, summary in (([tmp_path / "crash.dng"], "0 done, 1 failed"), ([tmp_path], "1 done, 1 failed")):
        output = run_colorops("raw-match", *inputs, "-j", 1, env={"PYTHONPATH": tmp_path}, status=1)
        assert "crash.dng: the worker crashed" in output and summary in output
