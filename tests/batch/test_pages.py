"""Multi-page TIFFs, and results that an operator leaves unchanged."""

import numpy as np
import pytest
import tifffile

from colorops.operators import Description, Operator, Options, align_files, apply_files, match_files, run_operator
from hdr.make import create_radiance, simulate_frame
from support import compute_mean_difference, get_statuses, grade_image, load_image, save_image, write_grade_look


def write_pages(path, pages):
    for page in pages:
        tifffile.imwrite(path, page, append=True, metadata=None)
    return path


def read_pages(path):
    with tifffile.TiffFile(path) as tiff:
        return [page.asarray() for page in tiff.pages]


@pytest.fixture
def pages(photos):
    return [photos[name][::3, ::3].copy() for name in ("coffee", "rocket", "chelsea")]


@pytest.mark.parametrize("format", ["tif", "png"])
def test_every_page_is_processed(tmp_path, pages, format):
    path, look = write_pages(tmp_path / "a.tif", pages), write_grade_look(tmp_path / "look.cube")
    report = apply_files(path, look, options=Options(format=format))
    if format == "tif":
        assert report.items[0].details["page_count"] == 3
        results = read_pages(report.items[0].output)
    else:
        assert [(item.output.name, item.details["page"]) for item in report.items] == [
            (f"a-{number}.png", number) for number in (1, 2, 3)
        ]
        results = [load_image(item.output) for item in report.items]
    for result, page in zip(results, pages, strict=True):
        assert compute_mean_difference(result, grade_image(page)) < 0.5
    assert set(get_statuses(apply_files(path, look, options=Options(format=format)))) == {"skipped"}


def test_a_shared_look_reaches_every_page(tmp_path, pages):
    path, target = (
        write_pages(tmp_path / "a.tif", [pages[0]] * 2),
        save_image(tmp_path / "t.png", grade_image(pages[0])),
    )
    (item,) = match_files(path, target, save_look=tmp_path / "look.cube").items
    assert [compute_mean_difference(page, grade_image(pages[0])) < 1 for page in read_pages(item.output)] == [True] * 2


def test_the_pages_of_one_file_can_form_a_bracket(tmp_path, photo):
    rng = np.random.default_rng(0)
    path = write_pages(tmp_path / "a.tif", [simulate_frame(create_radiance(photo), stops, rng) for stops in (0, -2, 2)])
    report = align_files(path, fuse=tmp_path / "fused.jpg")
    assert report.ok and [item.details["ev"] for item in report.items] == pytest.approx([0, -2, 2], abs=0.3)
    assert get_statuses(align_files(path, fuse=tmp_path / "fused.jpg")) == ["skipped"] * 3


class PassThrough(Operator):
    name = "pass-through"

    def fit(self, proxy, auxiliary_inputs):
        return None

    def apply(self, image, model, dtype):
        return image

    def describe(self, model):
        return Description(notes=["it needs no change"])


@pytest.mark.parametrize("name", ["a.jpg", "gray.jpg", "pages.tif"])
def test_an_unchanged_image_is_copied(tmp_path, pages, name):
    path = tmp_path / name
    write_pages(path, pages) if name == "pages.tif" else save_image(
        path, pages[0][..., 0] if "gray" in name else pages[0]
    )
    (item,) = run_operator(PassThrough, path).items
    assert item.output.read_bytes() == path.read_bytes() and item.notes[0].endswith("it needs no change")


def test_an_unchanged_image_still_gets_the_output_options(tmp_path, photo):
    path = save_image(tmp_path / "a.jpg", photo)
    converted = run_operator(PassThrough, path, options=Options(format="png")).items[0].output
    assert converted.read_bytes().startswith(b"\x89PNG") and np.array_equal(load_image(converted), load_image(path))
    assert load_image(run_operator(PassThrough, path, options=Options(max_size=60)).items[0].output).shape[1] == 60
