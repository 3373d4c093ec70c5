import re

import numpy as np
import pytest
from PIL import Image

from colorops.errors import UsageError
from colorops.operators import Options, colorize_files
from colorops.version import __version__
from support import (
    compute_colorfulness,
    compute_mean_difference,
    get_statuses,
    load_image,
    run_colorops,
    save_image,
    to_gray,
)


@pytest.fixture
def directory(tmp_path, photos):
    """Two scans, and an album that has a mirrored photograph of each."""
    for name in ("coffee", "rocket"):
        save_image(tmp_path / "scans" / f"{name}.png", to_gray(photos[name][::2, ::2]))
        save_image(tmp_path / "album" / f"ref-{name}.jpg", photos[name][:, ::-1])
    return tmp_path


def test_each_scan_finds_its_reference_and_says_so(directory, photos):
    save_image(directory / "album" / "gray.jpg", to_gray(photos["chelsea"]))
    report = colorize_files(directory / "scans", directory / "album")
    assert report.ok and "gray.jpg" in report.notes[0]
    for item in report.items:
        truth = photos[item.input.stem][::2, ::2]
        assert compute_mean_difference(load_image(item.output), truth) < 0.5 * compute_mean_difference(
            load_image(item.input), truth
        )
        assert item.details["references"][0].endswith(f"ref-{item.input.stem}.jpg")
        assert item.details["color_source"] == "reference"
        assert 0 < item.details["confidence"] <= 1
        with Image.open(item.output) as image:
            xmp = image.info["xmp"].decode()
        assert all(fact in xmp for fact in ("Colorized", "semantic", __version__, f"ref-{item.input.stem}.jpg"))
        assert "album" not in xmp


@pytest.mark.parametrize("method", ["semantic", "classic"])
def test_the_number_of_workers_changes_no_byte(directory, method):
    for jobs in (1, 2):
        run_colorops(
            "batch-colorize", "scans", "--ref", "album", "--method", method, "-j", jobs, "-o", jobs, cwd=directory
        )
    for name in ("coffee.png", "rocket.png"):
        assert (directory / "1" / name).read_bytes() == (directory / "2" / name).read_bytes()


def test_strength_scales_the_color(directory):
    scan, reference = directory / "scans" / "coffee.png", directory / "album" / "ref-coffee.jpg"
    none, half, full = (
        compute_colorfulness(load_image(colorize_files(scan, reference, strength=strength).items[0].output))
        for strength in (0, 0.5, 1)
    )
    assert none < 0.1 and 0.4 < half / full < 0.65


def test_a_gray_reference_stops_the_call(directory):
    with pytest.raises(UsageError, match="rocket.png: .*no colour"):
        colorize_files(
            directory / "scans" / "coffee.png",
            directory / "scans" / "rocket.png",
            options=Options(out=directory / "out"),
        )
    assert not (directory / "out").exists()


def test_without_the_model_the_other_method_is_named(directory):
    offline = {"HF_HUB_OFFLINE": 1, "HF_HOME": directory / "hub", "XDG_CACHE_HOME": directory / "cache"}
    assert "--method classic" in run_colorops(
        "batch-colorize", "scans", "--ref", "album", cwd=directory, env=offline, status=2
    )
    assert not (directory / "scans-colorized").exists()


def test_a_reference_among_the_scans_is_not_colorized(directory, photo):
    reference = save_image(directory / "scans" / "ref.jpg", photo)
    assert len(colorize_files(directory / "scans", reference, options=Options(dry_run=True)).items) == 2


def test_corrections_redo_only_their_scan(directory, photos):
    def run():
        return colorize_files(
            directory / "scans", directory / "album", hints=directory / "hints", options=Options(jobs=1)
        )

    (directory / "hints").mkdir()
    coffee, rocket = (item.output for item in run().items)
    scribbles = np.zeros((200, 300, 4), np.uint8)
    scribbles[150:158, 60:68] = (40, 80, 200, 255)
    save_image(directory / "hints" / "Coffee.png", scribbles)
    assert get_statuses(run()) == ["done", "skipped"]
    assert load_image(coffee)[154, 64].argmax() == 2

    save_image(directory / "hints" / "rocket.ref.jpg", photos["rocket"][..., ::-1])
    report = run()
    assert get_statuses(report) == ["skipped", "done"]
    assert report.items[1].details["references"] == [str(directory / "hints" / "rocket.ref.jpg")]
    assert load_image(rocket).mean((0, 1)).argmax() == 0

    save_image(directory / "album" / "another.jpg", photos["chelsea"])
    assert get_statuses(run()) == ["done", "skipped"]


def test_without_references_the_report_and_the_xmp_say_so(directory):
    review = directory / "review.html"
    item = colorize_files(directory / "scans" / "coffee.png", options=Options(review=review)).items[0]
    assert (item.details["color_source"], item.details["references"]) == ("network", [])
    assert compute_colorfulness(load_image(item.output)) > 20
    with Image.open(item.output) as image:
        assert re.search(r"ColorSource\W+network", image.info["xmp"].decode())
    assert "the uncertain regions" in review.read_text()


def test_the_classic_method_asks_for_a_reference(directory):
    assert "Add --ref" in colorize_files(directory / "scans", method="classic").items[0].error


def test_a_color_photograph_is_copied_unless_recolor_is_set(directory, photos):
    path = save_image(directory / "scans" / "color.jpg", photos["chelsea"])
    item = colorize_files(path, directory / "album").items[0]
    assert item.output.read_bytes() == path.read_bytes() and "--recolor" in item.notes[0]
    converted = colorize_files(path, options=Options(format="png")).items[0].output
    assert np.array_equal(load_image(converted), load_image(path)) and b"Colorized" not in converted.read_bytes()
    recolored = colorize_files(path, directory / "album", recolor=True).items[0]
    assert b"Colorized" in recolored.output.read_bytes() and not recolored.notes


def test_adding_a_scan_redoes_no_other(directory, photos):
    colorize_files(directory / "scans", directory / "album")
    save_image(directory / "scans" / "added.png", to_gray(photos["chelsea"]))
    assert get_statuses(colorize_files(directory / "scans", directory / "album")) == ["done", "skipped", "skipped"]


def test_scans_of_one_subject_agree_and_depend_on_no_other_scan(tmp_path, photos):
    scan = to_gray(photos["astronaut"][::2, ::2])
    paths = [save_image(tmp_path / "scans" / "a.png", scan), save_image(tmp_path / "scans" / "b.png", scan[:210, 40:])]

    def measure_disagreement(items):
        return compute_mean_difference(load_image(items[0].output)[:210, 40:], load_image(items[1].output))

    alone = [colorize_files(path, options=Options(out=tmp_path / "alone")).items[0] for path in paths]
    together = colorize_files(tmp_path / "scans").items
    assert [item.details["companions"] for item in together] == [[str(paths[1])], [str(paths[0])]]
    assert measure_disagreement(together) < 0.8 * measure_disagreement(alone)

    save_image(tmp_path / "scans" / "c.png", to_gray(photos["rocket"][::2, ::2]))
    assert get_statuses(colorize_files(tmp_path / "scans")) == ["skipped", "skipped", "done"]
    layer = np.zeros((*scan.shape, 4), np.uint8)
    layer[180:186, 60:66] = 40, 80, 200, 255
    save_image(tmp_path / "hints" / "a.png", layer)
    assert get_statuses(colorize_files(tmp_path / "scans", hints=tmp_path / "hints")) == ["done", "skipped", "skipped"]
