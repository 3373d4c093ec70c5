import threading

import pytest

from colorops import Options, apply_files, colorize_files
from colorops.review.server import ReviewServer
from review.clients import Client, Page, start_browser
from support import find_program, save_image, to_gray, write_grade_look


@pytest.fixture(scope="session")
def browser():
    with start_browser(find_program("chromium"), find_program("chromedriver"), "1024,840") as driver:
        yield driver


@pytest.fixture
def page(browser):
    """Fails the test if a script has thrown, or if the content security policy has blocked something."""
    yield Page(browser)
    browser.get("about:blank")
    assert not [entry for entry in browser.get_log("browser") if entry["source"] != "network"]


@pytest.fixture
def serve():
    """Starts a server for a directory, and returns its client."""
    running = []

    def serve(directory):
        server = ReviewServer(directory)
        running.append((server, threading.Thread(target=server.run)))
        running[-1][1].start()
        return Client(server.address)

    yield serve
    for server, thread in running:
        server.stop()
        thread.join()


@pytest.fixture
def run_graded(tmp_path, photo):
    """Applies a look to a.png and b.png of an archive, and has done so once."""
    save_image(tmp_path / "archive/in/a.png", photo)
    save_image(tmp_path / "archive/in/b.png", photo[::-1])
    write_grade_look(tmp_path / "archive/look.cube")

    def run_graded(root=tmp_path / "archive", **options):
        return apply_files(root / "in", root / "look.cube", options=Options(out=root / "out", **options))

    run_graded()
    return run_graded


@pytest.fixture
def run_colorized(tmp_path, photos):
    """Colorizes the given scans, of which the first two show one person."""
    scans = {"a": photos["astronaut"], "b": photos["astronaut"][:420, ::-1][:, 60:], "c": photos["coffee"]}

    def run_colorized(names="a", out="out", **arguments):
        paths = [save_image(tmp_path / "in" / f"{name}.png", to_gray(scans[name])) for name in names]
        return colorize_files(paths, **arguments, options=Options(out=tmp_path / out))

    return run_colorized
