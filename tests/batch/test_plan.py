import os

import pytest

from colorops.errors import UsageError
from colorops.operators import Options, run_operator
from fake_operator import FakeOperator
from support import save_image


def plan_batch(paths, **options):
    return run_operator(FakeOperator, paths, options=Options(dry_run=True, **options))


def list_outputs(paths, **options):
    report = plan_batch(paths, **options)
    return [item.output.relative_to(report.out).as_posix() for item in report.items]


def test_the_default_directory_is_beside_the_inputs(tmp_path, photo):
    path = save_image(tmp_path / "scans" / "a.jpg", photo)
    assert plan_batch([path.parent]).out == tmp_path / "scans-fake"
    assert plan_batch([path]).out == tmp_path / "scans" / "fake"


def test_subdirectories_are_mirrored_and_the_output_is_not_entered(tmp_path, photo):
    for name in ("A.JPG", "1952/b.png", "out/old.jpg"):
        save_image(tmp_path / name, photo)
    assert list_outputs([tmp_path], recursive=True, out=tmp_path / "out") == ["1952/b.png", "A.JPG"]


def test_clashing_names_are_disambiguated(tmp_path, photo):
    names = ("one/a.jpg", "one/a.png", "one/b.png", "two/B.png", "one/a-png.tif")
    outputs = list_outputs([save_image(tmp_path / name, photo) for name in names], format="tif")
    assert outputs == ["a-jpg.tif", "a-png-2.tif", "b-one.tif", "B-two.tif", "a-png.tif"]


def test_the_longest_names_still_fit(tmp_path, photo):
    paths = [save_image(tmp_path / f"{'n' * 251}.{suffix}", photo) for suffix in ("jpg", "png")]
    outputs = list_outputs(paths, format="webp")
    assert len(set(outputs)) == 2 and max(len(os.fsencode(name)) for name in outputs) == 255


def test_a_result_never_replaces_an_input_under_any_of_its_names(tmp_path, photo):
    path = save_image(tmp_path / "in" / "a.jpg", photo)
    (tmp_path / "link").symlink_to("in")
    (item,) = plan_batch([path], out=tmp_path / "link", overwrite=True).items
    assert "replace the input" in item.error


def test_a_result_cannot_be_named_for_a_format_that_is_only_read(tmp_path, photo):
    with pytest.raises(UsageError, match="format must be one of .* got 'bmp'"):
        list_outputs([save_image(tmp_path / "a.jpg", photo)], out=tmp_path / "result.bmp")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "one.png"}, "2 inputs"),
        ({"format": "gif"}, "gif"),
        ({"format": "jpg", "depth": 16}, "8 bits"),
        ({"quality": 0}, "quality"),
        ({"jobs": 0}, "jobs"),
        ({"max_size": 0}, "max-size must be at least 1, got 0"),
        ({"strip": "gsp"}, "nearest valid name is 'gps'"),
        ({"profile": "absent.icc"}, "absent.icc"),
        ({"report": "a.jpg"}, "is an input"),
        ({"out": "a.jpg/out"}, "not a directory"),
    ],
)
def test_wrong_calls(tmp_path, photo, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        list_outputs([save_image(tmp_path / name, photo) for name in ("a.jpg", "b.jpg")], **options)
