import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image

import colorops
from dng import photo_to_radiance, render_camera_jpeg, write_dng
from hdr.make import create_radiance, simulate_frame
from panorama.synthetic_tiles import crop_views, simulate_auto_mode
from support import PROJECT_ROOT, compute_mean_difference, grade_image, save_image, to_gray, write_grade_look

CLASSES_WITH_EXAMPLES = ["ColorSpace", "Look", "Options", "Step"]
FUNCTIONS = [name for name in colorops.__all__ if inspect.isfunction(getattr(colorops, name))] + ["colorize"]


@pytest.fixture
def example_files(tmp_path, monkeypatch, photos, photo):
    """The files that the examples name, in the working directory."""
    monkeypatch.chdir(tmp_path)
    images = {"photo.jpg": photo, "garden.jpg": photo, "target.jpg": grade_image(photo), "scan.jpg": to_gray(photo)}
    images["scans/a.jpg"] = to_gray(photo)
    radiance = photo_to_radiance(cv2.GaussianBlur(photos["coffee"], (0, 0), 0.8))
    images["shot.jpg"] = render_camera_jpeg(radiance)
    images |= {f"tiles/{index}.png": tile for index, tile in enumerate(simulate_auto_mode(crop_views(2)))}
    images |= {
        f"bracket/{stops}.png": simulate_frame(create_radiance(photo), stops, np.random.default_rng(0))
        for stops in (0, 2)
    }
    for name, pixels in images.items():
        save_image(Path(name), pixels)
    write_dng(Path("shot.dng"), radiance)
    write_grade_look(Path("film.cube"))


def test_importing_the_package_loads_no_library():
    script = "import sys, colorops; print(*sys.modules)"
    assert not {"numpy", "cv2"} & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES_WITH_EXAMPLES)
def test_the_docstrings_example_runs(name, example_files):
    value = colorops.colorize.colorize if name == "colorize" else getattr(colorops, name)
    assert callable(getattr(colorops, name))
    assert name in CLASSES_WITH_EXAMPLES or re.search(r"Parameters\n *-{10}", value.__doc__)
    names = vars(inspect.getmodule(value)) | {"np": np, "skimage": skimage, "read_image": colorops.read_image}
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(value.__doc__, names, name, None, 0))
    assert result.attempted and not result.failed


def test_the_manuals_examples_run(example_files):
    for source in re.findall(r"```python\n(.*?)```", (PROJECT_ROOT / "docs/library.md").read_text(), re.DOTALL):
        exec(source, {})
    assert Path("colour/a.jpg").exists() and Path("restore.cube").exists() and Path("web.jpg").exists()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "CMYK", "L"])
def test_pillow_images_are_accepted(photo, mode):
    image = Image.fromarray(photo).convert(mode)
    expected = grade_image(np.asarray(image.convert("RGB")))
    result = colorops.match(image, Image.fromarray(expected))
    assert result.shape[2] == (4 if mode == "RGBA" else 3) and compute_mean_difference(result[..., :3], expected) < 1.5


def test_alpha_is_kept_and_transparent_pixels_are_not_fitted(photo):
    alpha = np.where(np.arange(300) < 190, 0, 255).astype(np.uint8)[None].repeat(200, 0)
    target = np.where(alpha[..., None], grade_image(photo), grade_image(photo)[..., ::-1])
    result = colorops.match(np.dstack([photo, alpha]), target)
    assert np.array_equal(result[..., 3], alpha)
    assert compute_mean_difference(result[:, 190:, :3], grade_image(photo)[:, 190:]) < 1


def test_tiles_and_frames_keep_their_alpha(photo):
    def add_alpha(pixels):
        return np.dstack([pixels, np.full_like(pixels[..., 0], 250)])

    results = colorops.harmonize([add_alpha(tile) for tile in crop_views(2)])
    aligned = colorops.align_bracket([add_alpha(photo), add_alpha(photo // 2)], anchor=0)
    assert all((result[..., 3] == 250).all() for result in [*results, aligned.frame(0), aligned.fuse()])


def test_raw_match_renders_an_array_as_the_camera_did(example_files):
    jpeg = colorops.read_image("shot.jpg").pixels
    result = colorops.raw_match(colorops.read_image("shot.dng").pixels, jpeg)
    assert compute_mean_difference(*(cv2.GaussianBlur(np.float32(p), (0, 0), 2) for p in (result / 257, jpeg))) < 1.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: colorops.match(p, p, strength=float("nan")), "strength .* got nan"),
        (lambda p: colorops.match(p, p, strength=-1), "strength must be at least 0, got -1"),
        (lambda p: colorops.match(p, p, model="papr"), "model .* got 'papr'"),
        (lambda p: colorops.match(p.transpose(2, 0, 1), p), r"image .* got \(3, 200, 300\)"),
        (lambda p: colorops.match(p, p[:0]), r"reference .* got \(0, 300, 3\)"),
        (lambda p: colorops.match(p.astype(int), p), "image .* got int64"),
        (lambda p: colorops.match(p.astype(float), p), "image must hold floats between 0 and 1"),
        (lambda p: colorops.match("a.jpg", p), "image .* got 'a.jpg'"),
        (lambda p: colorops.match(p, p, mask=np.ones(5, bool)), r"mask .* got \(5,\)"),
        (lambda p: colorops.raw_match(p, None), "reference .* got None"),
        (lambda p: colorops.harmonize(p), "images must be a sequence"),
        (lambda p: colorops.harmonize([p, p], anchor=2), "anchor .* got 2"),
        (lambda p: colorops.harmonize([p, p], masks=[None]), "masks .* got 1"),
        (lambda p: colorops.align_bracket([p, p[1:]]), r"images .* \(199, 300, 3\)"),
        (lambda p: colorops.align_bracket([p, p], stops=[0, float("inf")]), r"stops\[1\] .* got inf"),
        (lambda p: colorops.align_bracket([p, p], space="srgb"), "space .* got 'srgb'"),
        (lambda p: colorops.apply_files("a.jpg", "a.cube", strength=float("nan")), "strength .* got nan"),
        (lambda p: colorops.apply_files(3, "a.cube"), "inputs must be a path, got 3"),
        (lambda p: colorops.apply_files("a.jpg", "a.cube", options={"out": "x"}), "options .* got {'out'"),
    ],
)
def test_an_invalid_argument_is_named_with_its_value(photo, call, message):
    with pytest.raises(colorops.ColoropsError, match=message):
        call(photo)


def test_the_api_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: \S+\.(\w+)$", (PROJECT_ROOT / "docs/api.md").read_text(), re.MULTILINE))
    assert set(colorops.__all__) - listed == {"errors", "operators", "__version__"}
