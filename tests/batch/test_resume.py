import json
import os
import shutil

import pytest

from colorops.batch import digests
from colorops.batch.records import RecordDirectory
from colorops.operators import Options, run_operator
from fake_operator import FakeGroupOperator, FakeOperator
from support import get_statuses, load_image, save_image, snapshot_directory


@pytest.fixture
def run_batch(tmp_path, photo):
    save_image(tmp_path / "in" / "a.png", photo)

    def run_batch(value=0, directory="in", **options):
        options = Options(out=tmp_path / "out", **options)
        return run_operator(FakeOperator, tmp_path / directory, value=value, options=options)

    return run_batch


def overwrite_keeping_mtime(path, content):
    status = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_only_what_changed_is_redone(run_batch, tmp_path, photo):
    assert get_statuses(run_batch()) == ["done"]
    assert get_statuses(run_batch()) == ["skipped"]
    assert get_statuses(run_batch(1)) == ["done"]
    assert get_statuses(run_batch(1, depth=16)) == ["done"]
    save_image(tmp_path / "in" / "b.png", photo)
    assert get_statuses(run_batch(1, depth=16)) == ["skipped", "done"]
    save_image(tmp_path / "in" / "b.png", photo[::-1])
    assert get_statuses(run_batch(1, depth=16)) == ["skipped", "done"]
    (tmp_path / "out" / "a.png").unlink()
    assert get_statuses(run_batch(1, depth=16)) == ["done", "skipped"]


@pytest.mark.parametrize("delivery", [{"profile": "p3"}, {"max_size": 100}, {"strip": "gps"}])
def test_delivery_options_are_part_of_the_signature(run_batch, delivery):
    run_batch()
    assert [get_statuses(run_batch(**delivery)) for _ in range(2)] == [["done"], ["skipped"]]


def test_a_retouched_result_is_kept_until_overwrite(run_batch, photo):
    result = save_image(run_batch().items[0].output, photo // 2)
    item = run_batch(1).items[0]
    assert item.status == "skipped" and "--overwrite" in item.notes[0] and (load_image(result) == photo // 2).all()
    assert get_statuses(run_batch(1, overwrite=True)) == ["done"]


def test_a_change_that_keeps_the_size_and_mtime_of_a_result_still_protects_it(run_batch):
    result = run_batch().items[0].output
    modified = result.read_bytes()[:-4] + bytes(4)
    overwrite_keeping_mtime(result, modified)
    assert get_statuses(run_batch(1)) != ["done"] and result.read_bytes() == modified


def test_a_file_of_the_users_is_not_replaced(run_batch, tmp_path, photo):
    path = save_image(tmp_path / "out" / "a.png", photo[::-1])
    assert "did not write it" in run_batch().items[0].error
    assert (load_image(path) == photo[::-1]).all()


def test_the_result_of_another_directorys_input_is_not_replaced(run_batch, tmp_path, photo):
    run_batch()
    save_image(tmp_path / "roll2" / "a.png", photo[::-1])
    assert "another input" in run_batch(directory="roll2").items[0].error


def test_an_input_that_is_edited_in_place_with_the_same_size_and_mtime_is_redone(run_batch, tmp_path, photo):
    path = save_image(tmp_path / "tiffs" / "a.tif", photo)
    run_batch(directory="tiffs")
    content = bytearray(path.read_bytes())
    content[20000:20003] = b"\1\2\3"
    overwrite_keeping_mtime(path, content)
    assert get_statuses(run_batch(directory="tiffs")) == ["done"]


def test_a_copy_of_the_archive_is_up_to_date(run_batch, tmp_path, tmp_path_factory):
    run_batch()
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "archive", copy_function=shutil.copyfile)
    reports = [run_operator(FakeOperator, copy / "in", value=n, options=Options(out=copy / "out")) for n in (0, 1)]
    assert list(map(get_statuses, reports)) == [["skipped"], ["done"]]


def test_a_rerun_hashes_no_file(run_batch, monkeypatch):
    run_batch()
    monkeypatch.setattr(digests, "hash_file", pytest.fail)
    assert get_statuses(run_batch()) == ["skipped"]


def test_a_kill_between_the_record_and_the_result_is_recovered(run_batch, monkeypatch):
    result = run_batch().items[0].output
    save_record = RecordDirectory.save

    def save_and_interrupt(*arguments):
        save_record(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RecordDirectory, "save", save_and_interrupt)
        run_batch(7)
    assert get_statuses(run_batch(7)) == ["done"] and load_image(result)[0, 0, 0] == 7


@pytest.mark.parametrize("format", ["png", "jpg", "tif"])
@pytest.mark.parametrize("fraction", [0.001, 0.6])
def test_a_truncated_result_is_a_failure_and_not_an_edit(run_batch, format, fraction):
    result = run_batch(format=format).items[0].output
    os.truncate(result, int(result.stat().st_size * fraction))
    assert "cut short" in run_batch(format=format).items[0].error
    result.unlink()
    assert get_statuses(run_batch(format=format)) == ["done"]


def test_a_record_of_a_newer_format_is_named_as_such(run_batch, tmp_path):
    run_batch()
    (path,) = (tmp_path / "out" / ".colorops").glob("?" * 32 + ".json")
    path.write_text(json.dumps({"format": 2}))
    assert "newer version of colorops" in run_batch().items[0].error
    assert get_statuses(run_batch(overwrite=True)) == ["done"]


def test_a_dry_run_writes_nothing(run_batch, tmp_path):
    before = snapshot_directory(tmp_path)
    assert get_statuses(run_batch(dry_run=True, report=tmp_path / "r.json", review=tmp_path / "r.html")) == ["planned"]
    assert snapshot_directory(tmp_path) == before and not (tmp_path / "out").exists()


def test_groups_are_redone_whole_and_alone(tmp_path, photo):
    for name in ("a1", "a2", "b1", "b2"):
        save_image(tmp_path / "in" / f"{name}.png", photo)

    def run_batch():
        (tmp_path / "in" / "analysed").unlink(missing_ok=True)
        options = Options(out=tmp_path / "out", report=tmp_path / "r.json")
        return run_operator(FakeGroupOperator, tmp_path / "in", listing=tmp_path / "list.txt", options=options)

    assert get_statuses(run_batch()) == ["done"] * 4
    assert (tmp_path / "list-b1.txt").read_text() == "b1.png b2.png"
    assert get_statuses(run_batch()) == ["skipped"] * 4 and not (tmp_path / "in" / "analysed").exists()
    (tmp_path / "list-a1.txt").unlink()
    assert [product.status for product in run_batch().products] == ["skipped", "done"]
    for name in ("b3", "c1"):
        save_image(tmp_path / "in" / f"{name}.png", photo)
    assert get_statuses(run_batch()) == ["skipped", "skipped", "done", "done", "done", "failed"]
    assert (tmp_path / "list-b1.txt").read_text() == "b1.png b2.png b3.png"
    report = json.loads((tmp_path / "r.json").read_text())
    assert [item.get("group_size") for item in report["items"]] == [2, 2, 3, 3, 3, None]
    assert report["items"][-1]["error"].endswith("c1.png: it is alone")
