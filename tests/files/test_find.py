from pathlib import Path

import pytest

from colorops.errors import ColoropsError
from colorops.files.find import FileIndex, find_images
from support import save_image


def test_sidecars_and_system_files_are_skipped(tmp_path, photo):
    jpeg = save_image(tmp_path / "a.JPG", photo).read_bytes()
    for name in ("._a.JPG", "a.THM", "scan 1952", "@eaDir/a.jpg", ".cache/a.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(jpeg)
    for name in ("Thumbs.db", "a.JPG.xmp", "notes.txt", "broken.tif"):
        (tmp_path / name).write_text("text")
    assert [path.name for path in find_images([tmp_path], recursive=True)] == ["a.JPG", "broken.tif", "scan 1952"]


def test_files_are_deduplicated_and_symlink_cycles_terminate(tmp_path, photo):
    path = save_image(tmp_path / "roll" / "a.jpg", photo)
    (tmp_path / "roll" / "again").symlink_to(tmp_path)
    assert find_images([tmp_path, path], recursive=True) == {path: Path("roll")}


def test_file_index_ignores_case_and_unicode_normalization(tmp_path, photo):
    target = save_image(tmp_path / "E\u0301TE\u0301.PNG", photo)
    assert FileIndex(tmp_path, recursive=False).find_for_input(Path("in/été.jpg"), Path()) == target


def test_file_index_matches_subdirectories_and_rejects_ambiguity(tmp_path, photo):
    first, _ = (save_image(tmp_path / "targets" / year / "a.jpg", photo) for year in ("1952", "1953"))
    targets, image = FileIndex(tmp_path / "targets", recursive=True), save_image(tmp_path / "a.jpg", photo)
    assert targets.find_for_input(image, Path("1952")) == first
    assert targets.find_for_input(image, Path("1960")) is None
    with pytest.raises(ColoropsError, match="both"):
        targets.find_for_input(image, Path("1960"), any_directory=True)
