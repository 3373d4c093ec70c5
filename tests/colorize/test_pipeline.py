import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
from skimage.color import rgb2lab

from colorops.color.space import ADOBE_RGB, SRGB, convert_colors
from colorops.colorize import analyse_reference, colorize, estimate, render
from colorops.errors import ColoropsError
from colorops.pixels import to_dtype, to_float, to_rgb


@pytest.fixture(scope="module")
def references_by_name(small_photos, method_arguments):
    """Each photograph from another viewpoint: mirrored, and cropped."""
    return {name: analyse_reference(photo[10:, :20:-1], **method_arguments) for name, photo in small_photos.items()}


@pytest.fixture(scope="module")
def colorize_scan(references_by_name, method_arguments):
    return lambda scan, **options: render(
        scan, estimate(scan, [references_by_name["coffee"]], **method_arguments, **options)
    )


@pytest.fixture(scope="module")
def scan(small_photos, to_lightness):
    return to_lightness(small_photos["coffee"])


@pytest.fixture(scope="module")
def result(colorize_scan, scan):
    return colorize_scan(scan)


def compute_chroma(image):
    return np.linalg.norm(rgb2lab(image)[..., 1:], axis=-1)


def test_colors_come_close_to_the_truth_and_lightness_stays(
    result, scan, small_photos, method_arguments, compute_delta_e
):
    assert compute_delta_e(result, small_photos["coffee"]) < {"semantic": 3.5, "classic": 6}[method_arguments["method"]]
    assert 0.85 < compute_chroma(result).mean() / compute_chroma(small_photos["coffee"]).mean() < 1.15
    assert abs(rgb2lab(result) - rgb2lab(to_rgb(scan)))[..., 0].max() < 0.5


def test_an_aged_print_gets_its_colors_and_a_neutral_border(colorize_scan, result, scan, age_print):
    old = colorize_scan(age_print(scan))
    inside = np.pad(np.ones(scan.shape, bool), 12)
    assert compute_chroma(old)[~inside].max() < 0.5
    ab, expected = rgb2lab(old)[inside][:, 1:], rgb2lab(result).reshape(-1, 3)[:, 1:]
    assert np.linalg.norm(ab - expected, axis=1).mean() < 0.25 * compute_chroma(result).mean()


def test_jpeg_compression_hardly_moves_the_result(colorize_scan, result, scan, compress_jpeg):
    assert (
        np.linalg.norm((rgb2lab(colorize_scan(compress_jpeg(scan))) - rgb2lab(result))[..., 1:], axis=-1).mean() < 2.5
    )


def test_the_color_space_and_depth_of_a_scan_do_not_matter(
    references_by_name, method_arguments, result, scan, compute_delta_e
):
    wide = to_dtype(convert_colors(to_float(to_rgb(scan)), SRGB, ADOBE_RGB), np.uint16)
    painted = render(
        wide, estimate(wide, [references_by_name["coffee"]], **method_arguments, space=ADOBE_RGB), space=ADOBE_RGB
    )
    assert compute_delta_e(convert_colors(to_float(painted), ADOBE_RGB, SRGB).clip(0, 1), result) < 1


def test_transparent_pixels_are_ignored(colorize_scan, scan):
    alpha = np.full_like(scan, 255)
    alpha[40:120, 60:200] = 0
    first, second = (colorize_scan(np.where(alpha, scan, np.uint8(hidden)), alpha=alpha) for hidden in (0, 200))
    assert np.array_equal(first[alpha > 0], second[alpha > 0])


@pytest.mark.parametrize("name", ["astronaut", "chelsea"])
def test_a_scan_finds_its_reference_among_many(references_by_name, method_arguments, small_photos, to_lightness, name):
    others = [reference for other, reference in references_by_name.items() if other != name] * 2
    assert estimate(
        to_lightness(small_photos[name]), [*others, references_by_name[name], *others], **method_arguments
    ).references[0] == len(others)


def test_a_second_reference_gives_what_the_first_lacks(small_photos, to_lightness, model, compute_delta_e):
    truth = np.hstack([small_photos["chelsea"][:190], small_photos["coffee"][:190]])
    references = [analyse_reference(small_photos[name], model=model) for name in ("rocket", "chelsea", "coffee")]
    scan = to_lightness(truth)
    pooled = estimate(scan, references, model=model)
    assert sorted(pooled.references) == [1, 2]
    single = estimate(scan, [references[pooled.references[0]]], model=model)
    assert compute_delta_e(render(scan, pooled), truth) < 0.85 * compute_delta_e(render(scan, single), truth)


def test_an_unrelated_reference_lowers_the_confidence(references_by_name, method_arguments, small_photos, to_lightness):
    right, wrong = (
        estimate(to_lightness(small_photos["chelsea"]), [references_by_name[name]], **method_arguments)
        for name in ("chelsea", "astronaut")
    )
    assert 0 < wrong.confidence < right.confidence - 0.1 < 0.9


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (4000, 6), (6, 4000)])
def test_extreme_shapes(colorize_scan, scan, size):
    thin = cv2.resize(scan, size)
    assert abs(rgb2lab(colorize_scan(thin)) - rgb2lab(to_rgb(thin)))[..., 0].max() < 0.5


@pytest.mark.parametrize("value", [0, 255])
def test_black_and_white_stay_so(colorize_scan, value):
    assert (colorize_scan(np.full((60, 90), value, np.uint8)) == value).all()


def test_threads_and_pickling_change_nothing(references_by_name, method_arguments, scan):
    threads, grids = cv2.getNumThreads(), []
    try:
        for count, reference in (
            (1, references_by_name["coffee"]),
            (3, pickle.loads(pickle.dumps(references_by_name["coffee"]))),
        ):
            cv2.setNumThreads(count)
            grids.append(estimate(scan, [reference], **method_arguments).grid)
    finally:
        cv2.setNumThreads(threads)
    assert np.array_equal(*grids)


def test_the_array_function_runs_the_same_stages(result, scan, small_photos, method_arguments):
    assert np.array_equal(
        colorize(scan, small_photos["coffee"][10:, :20:-1], method=method_arguments["method"]), result
    )


def test_a_gray_or_toned_reference_is_refused(scan, age_print, compress_jpeg):
    for reference in scan, to_rgb(scan), compress_jpeg(age_print(scan)):
        with pytest.raises(ColoropsError, match="no colour"):
            colorize(scan, reference, method="classic")


def test_a_missing_graph_cut_library_names_the_extra(scan, small_photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "maxflow", None)
    with pytest.raises(ColoropsError, match=r"PyMaxflow.*\.\[classic\]"):
        colorize(scan, small_photos["coffee"], method="classic")


@pytest.mark.parametrize(
    "change, message",
    [
        ({"method": "neural"}, "semantic, classic"),
        ({"references": []}, "at least one colour photograph"),
        ({"scan": np.zeros((5, 5, 7), np.uint8)}, "shape"),
        ({"strength": -1}, "strength"),
        ({"hints": np.zeros((90, 30, 3), np.uint8)}, "not cropped or turned"),
    ],
)
def test_wrong_arguments_are_explained(scan, small_photos, change, message):
    with pytest.raises(ColoropsError, match=message):
        colorize(**{"scan": scan, "references": small_photos["coffee"], "method": "classic"} | change)


def test_importing_and_finding_the_cached_model_load_no_slow_library(model):
    program = "import sys, colorops.colorize as c; c.prepare_model(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"onnx", "onnxruntime", "numba", "scipy", "skimage", "huggingface_hub"} & set(loaded)
