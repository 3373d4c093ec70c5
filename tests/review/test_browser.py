"""The users' jobs, in Chromium at the narrowest supported width."""

import json
import os
import threading

import cv2
import numpy as np
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from colorops import Options, align_files, apply_look, match_files, read_look
from colorops.batch.records import RecordDirectory
from colorops.operators import run_operator
from fake_operator import FakeOperator
from hdr.make import create_radiance, simulate_frame
from review.clients import MARKUP_NAME, SUIT, is_blue
from support import compute_mean_difference, grade_image, load_image, save_image


def save_and_wait(page):
    page.wait_for_script("!document.getElementById('save').disabled")
    page.press("s")
    page.wait_for_text("#save", "Saved")


def test_accepting_flagging_and_filtering_by_keyboard(page, serve, run_graded, tmp_path, photo):
    save_image(tmp_path / "archive/in" / f"{MARKUP_NAME}.png", photo)
    (tmp_path / "archive/in/broken.png").write_text("cut")
    run_graded()
    address = serve(tmp_path / "archive/out").address
    page.open(address)
    page.wait_until(lambda: page.list_names() == ["broken.png", f"{MARKUP_NAME}.png", "a.png", "b.png"])
    page.press(Keys.RIGHT, "a", "x")
    page.wait_for_text("#filters", "Flagged1")
    page.open(address)
    page.wait_for_text("#filters", "Accepted1")
    page.find("#filters [value=Flagged]").click()
    assert page.list_names() == ["a.png"] and page.browser.title == "colorops review"
    page.find("#search").send_keys("B")
    assert "Nothing matches" in page.find("#empty").text
    page.find("#show-keys").click()
    assert "Accept" in page.find("dialog").text
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth && innerWidth <= 1024")


def test_a_sheet_of_ten_thousand_results_holds_only_the_visible_cells(page, serve, run_graded, tmp_path):
    records = RecordDirectory(tmp_path / "archive/out")
    record = records.load(records.get_key(records.root / "a.png"))
    for number in range(10_000 - 2):
        os.link(records.root / "a.png", output := records.root / f"{number}.png")
        copy = record | {"output": output.name, "input": f"../in/{output.name}"}
        (records.path / f"{records.get_key(output)}.json").write_text(json.dumps(copy))
    page.open(serve(records.root).address)
    page.wait_for_text("#filters", "All10,000")
    page.press(Keys.END)
    page.wait_for_script("document.querySelector('.cell[title=\"b.png\"] .loaded')")
    assert page.list_names()[-3:] == ["9997.png", "a.png", "b.png"] and len(page.list_names()) < 40


def test_results_appear_while_a_batch_runs(page, serve, tmp_path, photo):
    for name in ("a.png", "b-slow.png"):
        save_image(tmp_path / "in" / name, photo)
    (tmp_path / "out").mkdir()
    page.open(serve(tmp_path / "out").address)
    page.wait_for_text("#empty", "No results here yet")
    options = Options(out=tmp_path / "out", jobs=1)
    batch = threading.Thread(target=lambda: run_operator(FakeOperator, tmp_path / "in", options=options))
    batch.start()
    try:
        page.wait_for_text("#activity", "1 of 2")
        assert page.list_names() == ["a.png"]
    finally:
        (tmp_path / "in/b-slow.continue").touch()
        batch.join()
    page.wait_until(lambda: page.list_names() == ["a.png", "b-slow.png"] and not page.find("#activity").text)


def test_zooming_to_100_percent_shows_the_files_own_pixels(page, serve, tmp_path):
    stripes = np.tile(np.uint8([0, 255]), (2000, 2000))
    page.open(serve(run_operator("convert", save_image(tmp_path / "fine.png", stripes)).out).address)
    page.wait_for_script("document.querySelector('#after img') && document.querySelector('#information dd')")
    page.press("c", "z")
    page.wait_for_script("document.querySelector('#after .detail')")
    shown = cv2.imdecode(np.frombuffer(page.find("#stage").screenshot_as_png, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert page.find("#zoom").text == "100 %" and np.abs(np.diff(shown[200, 100:400].astype(int))).min() > 230


def test_a_retouched_result_is_replaced_only_after_asking(page, serve, run_graded, tmp_path, photo):
    output = save_image(tmp_path / "archive/out/a.png", photo // 2)
    page.open(serve(output.parent).address, "a.png")
    page.press(*"-" * 10, "s")
    page.wait_for_text("dialog", "a.png")
    page.press(Keys.ENTER)  # the default is to cancel
    page.wait_for_script("!document.querySelector('dialog')")
    assert run_graded().items[0].status == "skipped" and np.array_equal(load_image(output), photo // 2)
    page.press("s")
    page.wait_for_text("dialog", "a.png")
    page.find("dialog .primary").click()
    page.wait_for_text("#save", "Saved")
    assert compute_mean_difference(load_image(output), photo) < 0.1


def test_painting_moving_undoing_and_carrying_a_colour(page, serve, run_colorized, tmp_path):
    run_colorized("abc")
    client = serve(tmp_path / "out")
    page.open(client.address, "a.png")

    def wait_for_points(*expected):
        def has_points():
            points = [stroke["points"][0] for stroke in client.get_edit("a.png", "batch-colorize")["strokes"]]
            return len(points) == len(expected) and np.allclose(points, expected, atol=0.01)

        page.wait_until(has_points)

    page.find("#palette [title=Blue]").click()
    page.drag((0.6, 0.1))
    page.drag((0.6, 0.1), SUIT)
    wait_for_points(SUIT)
    page.press(Keys.DELETE)
    wait_for_points()
    page.press("zz", modifiers=[Keys.CONTROL])
    wait_for_points((0.6, 0.1))
    page.press("z", modifiers=[Keys.CONTROL, Keys.SHIFT])
    wait_for_points(SUIT)
    page.open(client.address, "a.png")
    page.wait_until(lambda: is_blue(page.capture_image(), (0.6, 0.6)))

    page.find("#carry").click()
    page.wait_for_text("dialog", "Searched 2 scans")
    assert page.list_texts("#matches label:has(:checked)") == ["b.png"]
    page.find("dialog .primary").click()
    page.wait_for_text("#save-all", "(2)")
    page.find("#save-all").click()
    page.wait_for_text("#save", "Saved")
    assert is_blue(load_image(tmp_path / "out/b.png"), (0.66, 0.76))
    assert [item.status for item in run_colorized("abc").items] == ["skipped"] * 3


def test_dropping_a_reference_and_picking_a_colour_from_it(page, serve, run_colorized, tmp_path, photos):
    output = run_colorized().items[0].output
    page.open(serve(tmp_path / "out").address, "a.png")
    content = save_image(tmp_path / "blue.jpg", photos["astronaut"][::2, ::2, ::-1].copy()).read_bytes()
    script = """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(arguments[0])], arguments[1]));
        stage.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));"""
    page.browser.execute_script(script, list(content), f"{MARKUP_NAME}.jpg")
    page.wait_for_script("document.querySelector('#references [aria-pressed=true] img') && picker.naturalWidth")
    page.evaluate("picker.scrollIntoView()")
    page.drag(SUIT, selector="#picker")
    red, _, blue = bytes.fromhex(page.find("#color").get_property("value")[1:])
    save_and_wait(page)
    assert blue > red + 60 and is_blue(load_image(output))


def test_painting_a_mask_and_downloading_the_look(page, serve, tmp_path, photo):
    # Most of the target has another grade, which the fit follows until it is painted over.
    target = grade_image(photo)
    target[:, 100:] = photo[:, 100:] // 2
    item = match_files(save_image(tmp_path / "a.png", photo), save_image(tmp_path / "to.png", target)).items[0]
    assert compute_mean_difference(load_image(item.output)[:, :90], target[:, :90]) > 20
    page.open(serve(item.output.parent).address, "a.png")
    page.press("p", *"]" * 6)
    for x in (0.42, 0.6, 0.78, 0.94):
        page.drag((x, 0.01), (x, 0.5), (x, 0.99))
    save_and_wait(page)
    assert compute_mean_difference(load_image(item.output)[:, :90], target[:, :90]) < 2
    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.find("#download-look").click()
    page.wait_until(lambda: (tmp_path / "a.cube").exists() and not list(tmp_path.glob("*.crdownload")))
    assert compute_mean_difference(apply_look(photo, read_look(tmp_path / "a.cube")), load_image(item.output)) < 1


def test_changing_the_fused_exposure_and_the_anchor(page, serve, tmp_path, photo):
    for stops in (-2, 0, 2):
        save_image(
            tmp_path / "in" / f"{stops}.png", simulate_frame(create_radiance(photo), stops, np.random.default_rng(0))
        )
    fused, frame = tmp_path / "out/fused.png", tmp_path / "out/0.png"
    align_files(tmp_path / "in", fuse=fused, options=Options(out=tmp_path / "out"))
    brightness, frame_stamp = load_image(fused).mean(), frame.stat().st_mtime_ns
    page.open(serve(tmp_path / "out").address, "fused.png")
    page.drag((0.65, 0.5), selector="input[name=exposure]")
    save_and_wait(page)
    assert load_image(fused).mean() > brightness + 10 and frame.stat().st_mtime_ns == frame_stamp
    Select(page.find("#anchor")).select_by_visible_text("-2.png")
    save_and_wait(page)
    assert abs(np.median(load_image(frame)) - np.median(load_image(tmp_path / "in/-2.png"))) < 4
