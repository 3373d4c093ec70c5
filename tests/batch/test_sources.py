"""An output is replaced only by a newer rendering of the same sources, and is never mistaken for an input."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image as PillowImage

from colorops.batch.identity import PhotoIdentity
from colorops.errors import UsageError
from colorops.files.image import Image
from colorops.operators import Options, align_files, apply_files, harmonize_files, match_files
from hdr.make import create_radiance, simulate_frame
from panorama.synthetic_tiles import crop_views, simulate_auto_mode
from support import get_statuses, grade_image, load_image, save_image, snapshot_directory, write_grade_look

LOOK = Path("look.cube")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_grade_look(LOOK)


def write_bracket(directory, photo):
    radiance, rng = create_radiance(photo[::2, ::2][:150, :220]), np.random.default_rng(0)
    for name, stops in zip("abc", (0, -2, 2), strict=True):
        save_image(Path(directory, f"{name}.png"), simulate_frame(radiance, stops, rng))


def write_tiles(directory, start=0):
    for index, tile in enumerate(simulate_auto_mode(crop_views(3, start=start))):
        save_image(Path(directory, f"{index}.png"), tile)


def list_input_names(report):
    return [item.input.as_posix() for item in report.items]


@pytest.mark.parametrize(("flag", "name"), [("report", "notes.txt"), ("review", "page.html"), ("report", "a.json")])
def test_a_report_or_review_does_not_replace_a_file_of_the_users(photo, flag, name):
    source, path = save_image(Path("a.png"), photo), Path(name)
    path.write_text('{"command": "mine"}')
    with pytest.raises(UsageError, match="did not write it"):
        apply_files(source, LOOK, options=Options(**{flag: path}))
    assert path.read_text() == '{"command": "mine"}'
    assert apply_files(source, LOOK, options=Options(overwrite=True, **{flag: path})).ok
    assert apply_files(source, LOOK, options=Options(**{flag: path})).ok and "a.png" in path.read_text()


@pytest.mark.parametrize("second_directory", ["first", "second"], ids=["same names", "other names"])
@pytest.mark.parametrize("flag", ["fuse", "merge", "stitch", "save_look"])
def test_a_group_output_is_not_replaced_by_that_of_other_photographs(photos, flag, second_directory):
    path = Path({"merge": "m.exr", "save_look": "saved.cube"}.get(flag, "group.jpg"))

    def run_batch(directory, photo_name):
        options = Options(out=f"out-{photo_name}")
        if flag == "stitch":
            write_tiles(directory, start=0 if photo_name == "coffee" else 900)
            return harmonize_files(directory, stitch=path, options=options)
        if flag == "save_look":
            save_image(Path(directory, "a.png"), photos[photo_name][::2, ::2])
            target = save_image(Path("target.png"), grade_image(photos[photo_name]))
            return match_files(directory, target, save_look=path, options=options)
        write_bracket(directory, photos[photo_name])
        return align_files(directory, **{flag: path}, options=options)

    assert run_batch("first", "coffee").ok
    content = path.read_bytes()
    report = run_batch(second_directory, "astronaut")
    assert set(get_statuses(report)) == {"done"} and not report.ok
    assert f"{path} is kept, because it was made from" in report.products[0].error and path.read_bytes() == content


def test_a_reused_card_does_not_replace_earlier_results_but_an_edit_does(photos):
    def run_batch(pixels):
        save_image(Path("DCIM/IMG_0001.jpg"), pixels)
        return apply_files("DCIM", LOOK, options=Options(out="album")).items[0]

    run_batch(photos["coffee"])
    assert run_batch(photos["coffee"][40:, :520] // 2).status == "done"
    before = snapshot_directory(Path("album"))[Path("album/IMG_0001.jpg")]
    assert "another photograph" in run_batch(photos["rocket"]).error
    assert Path("album/IMG_0001.jpg").read_bytes() == before


def test_the_capture_time_tells_apart_shots_of_one_scene(photo):
    def run_batch(pixels, capture_time):
        exif = PillowImage.Exif()
        exif.get_ifd(0x8769)[0x9003] = capture_time
        save_image(Path("DCIM/a.jpg"), pixels, exif=exif)
        return get_statuses(apply_files("DCIM", LOOK))

    assert run_batch(photo, "2024:05:01 10:00:00") == ["done"]
    assert run_batch(photo, "1952:01:01 00:00:00") == ["done"]  # only the date was corrected
    assert run_batch(np.roll(photo, 2, 1), "2024:06:01 10:00:00") == ["failed"]


EDITS = {
    "inverted": lambda photo: 255 - photo,
    "rotated": np.rot90,
    "cropped": lambda photo: photo[len(photo) // 4 :, : photo.shape[1] * 4 // 5],
    "downscaled": lambda photo: cv2.resize(photo, (150, 100), interpolation=cv2.INTER_AREA),
    "half painted": lambda photo: np.vstack([np.full_like(photo[:150], 90), photo[150:]]),
    "straightened": lambda p: cv2.warpAffine(p, cv2.getRotationMatrix2D((250, 200), 2, 1.08), p.shape[1::-1]),
}


def create_identity(pixels):
    return PhotoIdentity.from_image(Image(np.ascontiguousarray(pixels)))


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_photograph_keeps_its_identity(photos, edit):
    assert all(create_identity(photo).is_same_photo(create_identity(EDITS[edit](photo))) for photo in photos.values())


@pytest.mark.parametrize("margins", [((30, 60), (30, 30)), ((60, 240), (50, 350))], ids=["border", "scanner lid"])
def test_a_shared_outline_does_not_make_two_prints_the_same(photos, margins):
    first, *others = (
        create_identity(np.pad(cv2.resize(photo, (300, 200)), (*margins, (0, 0)), constant_values=250))
        for photo in photos.values()
    )
    assert not any(first.is_same_photo(other) for other in others)


@pytest.mark.parametrize("is_edited", [False, True])
def test_another_command_keeps_the_first_commands_results(photo, is_edited):
    source, options = save_image(Path("in/a.png"), photo), Options(out="out")
    result = apply_files("in", LOOK, options=options).items[0].output
    content = (save_image(result, photo // 2) if is_edited else result).read_bytes()
    assert "another command, apply" in match_files("in", source, options=options).items[0].error
    assert result.read_bytes() == content


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:2000])])
@pytest.mark.parametrize("command", ["hdr-align", "pano-harmonize"])
def test_a_complete_group_output_is_not_replaced_by_a_partial_one(photos, command, damage):
    def run_batch(**options):
        if command == "hdr-align":
            return align_files("in", merge="group.tif", options=Options(**options))
        return harmonize_files("in", stitch="group.tif", options=Options(**options))

    write_bracket("in", photos["coffee"]) if command == "hdr-align" else write_tiles("in")
    run_batch()
    content, last_input = Path("group.tif").read_bytes(), max(Path("in").iterdir())
    damage(last_input)
    assert f"{last_input.name}, which is missing" in run_batch().products[0].error
    assert Path("group.tif").read_bytes() == content
    assert run_batch(overwrite=True).products[0].status == "done"


def test_results_beside_their_inputs_are_not_graded_again(photo):
    for name in "abc":
        save_image(Path(f"eq/{name}.jpg"), photo)
    reports = [apply_files("eq", LOOK, options=Options(out="eq", format="png")) for _ in range(3)]
    assert list(map(get_statuses, reports)) == [["done"] * 3, ["skipped"] * 3, ["skipped"] * 3]
    assert len(list(Path("eq").glob("[!.]*"))) == 6 and not reports[-1].notes


def test_an_earlier_output_directory_is_left_out_of_a_tree_unless_it_is_named(photo):
    save_image(Path("tree/a.png"), photo)
    apply_files("tree/a.png", LOOK)
    report = apply_files("tree", LOOK, options=Options(recursive=True))
    assert list_input_names(report) == ["tree/a.png"] and str(Path("tree/graded/a.png")) in report.notes[0]
    for _ in range(2):
        report = apply_files("tree/graded", LOOK, options=Options(out="tree/graded", format="tif"))
        assert list_input_names(report) == ["tree/graded/a.png"]
    assert np.abs(load_image("tree/graded/a.tif").astype(int) - grade_image(grade_image(photo))).max() <= 2


def test_a_merge_among_its_frames_is_not_a_frame(photos, monkeypatch):
    write_bracket("in", photos["coffee"])
    monkeypatch.chdir("in")
    assert align_files(".", merge="m.tif").ok
    for inputs in (".", sorted(Path().glob("[!.]*"))):
        report = align_files(inputs, merge="m.tif", options=Options(out="../in-aligned"))
        assert get_statuses(report) == ["skipped"] * 3 and report.products[0].status == "skipped"


def test_a_saved_look_is_recognized_from_another_output_directory(photo):
    source, target = save_image(Path("a.png"), photo), save_image(Path("t.png"), grade_image(photo))

    def save_look(output_directory, strength):
        options = Options(out=output_directory)
        return match_files(source, target, strength=strength, save_look="saved.cube", options=options).products[0]

    assert [save_look(*call).status for call in (("x", 1), ("y", 1), ("z", 0.5))] == ["done", "skipped", "done"]


def test_anchors_with_one_name_in_different_directories_differ(photos):
    write_bracket("in", photos["coffee"])
    for directory, name in (("x", "a"), ("y", "b")):
        Path(directory).mkdir()
        Path(f"in/{name}.png").rename(f"{directory}/1.png")
    for anchor in ("x/1.png", "y/1.png"):
        report = align_files(["x", "y", "in"], anchor=anchor, options=Options(out="out"))
        assert get_statuses(report) == ["done"] * 3 and Path(report.items[0].details["anchor"]) == Path(anchor)


def test_a_second_value_or_an_unpaired_file_is_not_dropped_silently(photo):
    source = save_image(Path("a.png"), photo)
    with pytest.raises(UsageError, match="to takes one path, got 2"):
        match_files(source, [source, source])
    for name in ("a.png", "misspelled.png"):
        save_image(Path("masks", name), photo)
    (note,) = match_files(source, source, mask="masks", options=Options(dry_run=True)).notes
    assert note == f"Not used, because no input has the same name: {Path('masks/misspelled.png')}."
