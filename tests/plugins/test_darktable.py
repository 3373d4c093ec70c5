import numpy as np
import pytest
import tifffile

import hosts
from colorops.pixels import to_dtype
from dng import photo_to_radiance, render_camera_jpeg, write_dng
from image_files import read_tags, write_tags
from support import (
    COMMAND,
    SPECIAL_CHARACTER_NAME,
    compute_colorfulness,
    compute_mean_difference,
    grade_image,
    save_image,
    to_gray,
    write_grade_look,
)

COLORIZE, MATCH, PANORAMA, HDR, RAW = "batch-colorize", "match", "pano-harmonize", "hdr-align", "raw-match"

TAGS = {
    "XMP-dc:Title": "Cup & saucer",
    "XMP-dc:Subject": "coffee",
    "XMP-photoshop:Credit": "Archive",
    "IPTC:City": "Oslo",
}
CHECK_LIBRARY = """
local found
for _, image in ipairs(dt.database) do
  if image.filename == "tagged-graded.tif" then found = image end
end
assert(found.title == "Cup & saucer", found.title)
assert(#dt.tags.find("coffee") == 2)
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory, photos, photo):
    """One run of darktable, with one job for each entry of `requests`."""
    directory, scene = tmp_path_factory.mktemp("darktable"), photos["coffee"]
    roll = directory / "roll é $1"
    scans = [save_image(parent / f"{SPECIAL_CHARACTER_NAME}.jpg", to_gray(photo)) for parent in (roll, roll / "2")]
    reference = save_image(directory / f"ref {SPECIAL_CHARACTER_NAME}.png", grade_image(photo))
    tiles = [
        save_image(roll / f"tile{n}.png", (scene[:, 200 * n :][:, :400] * (1 - 0.3 * n)).astype(np.uint8))
        for n in (0, 1)
    ]
    frames = [
        save_image(roll / f"frame{n}.png", render_camera_jpeg(photo_to_radiance(scene) * 3.0 ** (n - 1)))
        for n in range(3)
    ]
    write_dng(roll / "shot.dng", photo_to_radiance(scene), [render_camera_jpeg(photo_to_radiance(scene))])
    requests = {
        "colorize": (COLORIZE, reference, scans),
        "match": (MATCH, reference, [save_image(roll / "plain.png", photo)]),
        "panorama": (PANORAMA, None, tiles),
        "hdr": (HDR, None, frames),
        "raw": (RAW, None, [roll / "shot.dng"]),
        "no reference": (COLORIZE, None, scans[:1]),
        "look": (
            "apply",
            write_grade_look(directory / "film.cube"),
            [write_tags(save_image(roll / "tagged.jpg", photo), TAGS)],
        ),
        "failure": (COLORIZE, scans[0], [roll / "plain.png"]),
    }
    command = directory / f"tools {SPECIAL_CHARACTER_NAME}" / "colorops"
    command.parent.mkdir()
    command.symlink_to(COMMAND)
    outcomes = hosts.run_darktable(directory, list(requests.values()), command, teardown=CHECK_LIBRARY)
    return directory, dict(zip(requests, outcomes, strict=True))


def read_pixels(path):
    stored = tifffile.imread(path)
    assert stored.dtype == np.uint16
    return to_dtype(stored, np.uint8)


def test_photos_with_equal_names_are_colorized_and_grouped_each_with_its_original(session):
    message, results = session[1]["colorize"]
    assert message == "2 imported" and list(results.values()) == [f"{SPECIAL_CHARACTER_NAME}.jpg"] * 2
    assert sorted(path.parent.name for path in results) == ["2", "roll é $1"]
    assert all(compute_colorfulness(read_pixels(path)) > 30 for path in results)


def test_match_job(session, photo):
    (result,) = session[1]["match"][1]
    assert result.name == "plain-matched.tif" and compute_mean_difference(read_pixels(result), grade_image(photo)) < 1.5


def test_panorama_job(session):
    left, right = map(read_pixels, sorted(session[1]["panorama"][1]))
    assert compute_mean_difference(left[:, 200:], right[:, :200]) < 2


def test_hdr_job(session):
    results = session[1]["hdr"][1]
    assert sorted(path.name for path in results)[1:3] == ["frame1-aligned.tif", "frame1-fused.tif"]
    dark, anchor, _ = (read_pixels(path) for path in sorted(results) if "aligned" in path.name)
    assert compute_mean_difference(dark, anchor) < 3


def test_raw_job(session, photos):
    (result,) = session[1]["raw"][1]
    assert compute_mean_difference(read_pixels(result), render_camera_jpeg(photo_to_radiance(photos["coffee"]))) < 5


def test_a_failure_shows_colorops_own_message_and_nothing_is_left_behind(session):
    directory, outcomes = session
    message, results = outcomes["failure"]
    assert f"{SPECIAL_CHARACTER_NAME}.jpg: the reference has no colour" in message and not results
    assert not list(directory.glob("tmp/colorops*"))


def test_colorize_needs_no_reference(session):
    (result,) = session[1]["no reference"][1]
    assert compute_colorfulness(read_pixels(result)) > 5
    assert not read_tags(result).get("XMP-colorops:References")


def test_result_keeps_title_keywords_and_iptc(session, photo):
    (result,) = session[1]["look"][1]
    assert TAGS.items() <= read_tags(result).items()
    assert compute_mean_difference(read_pixels(result), grade_image(photo)) < 2.5


def test_flatpak_job_and_deferred_registration(tmp_path, photo):
    """The flag and the sandbox are simulated, in a real darktable."""
    source = save_image(tmp_path / "a.png", photo)
    setup = f"""
    darktable_gui_safe = false
    local dt = require "darktable"
    local image = dt.database.import({hosts.quote_lua(source)})
    image.title, image.latitude, image.longitude = "Library title", -33.5, 18.25
    dt.tags.attach(dt.tags.create("places|Cape Town"), image)
    dt.control.dispatch(function()
      dt.control.sleep(4000)
      had_widgets_early = require("colorops").job_selector ~= nil
      darktable_gui_safe = true
    end)
    """
    teardown = "assert(had_widgets_early == false and dt.gui.libs.colorops)"
    environment, look = hosts.install_fake_flatpak_spawn(tmp_path), write_grade_look(tmp_path / "film.cube")
    ((message, results),) = hosts.run_darktable(
        tmp_path, [("apply", look, [source])], environment=environment, setup=setup, teardown=teardown
    )
    assert message == "1 imported" and f"darktable-job {tmp_path}/cache/" in (tmp_path / "spawn.log").read_text()
    tags = read_tags(*results)
    assert (tags["XMP-dc:Title"], tags["XMP-lr:HierarchicalSubject"]) == ("Library title", "places|Cape Town")
    assert (float(tags["XMP-exif:GPSLatitude"]), float(tags["XMP-exif:GPSLongitude"])) == (-33.5, 18.25)
