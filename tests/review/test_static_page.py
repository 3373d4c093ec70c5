import shutil

import pytest
from selenium.webdriver import Keys

from colorops import Options, match_files
from review.clients import MARKUP_NAME
from support import grade_image, save_image


@pytest.fixture(scope="module")
def address(tmp_path_factory, photo):
    """A review of results that were all skipped, moved away from its images."""
    directory = tmp_path_factory.mktemp("review")
    covered = grade_image(photo)
    covered[:, :150] = 99
    for name, target in ((MARKUP_NAME, grade_image(photo)), ("covered", covered), ("broken", covered)):
        save_image(directory / "in" / f"{name}.png", photo)
        save_image(directory / "to" / f"{name}.png", target)
    (directory / "in" / "broken.png").write_text("cut")
    match_files(directory / "in", directory / "to")
    match_files(directory / "in", directory / "to", options=Options(review=directory / "review.html"))
    moved = (directory / "review.html").rename(tmp_path_factory.mktemp("moved") / "review.html")
    shutil.rmtree(directory)
    return moved.as_uri()


def test_failures_and_poor_fits_come_first_and_names_stay_text(page, address):
    page.open(address)
    page.wait_until(lambda: page.list_names() == ["broken.png", "covered.png", f"{MARKUP_NAME}.png"])
    page.press(Keys.ENTER)
    page.wait_for_text("#stage-message", "it is damaged")
    page.press(Keys.END)
    page.wait_for_text("#information", MARKUP_NAME)
    assert page.find("#name").text == f"{MARKUP_NAME}.png" and page.browser.title == "colorops review"
    assert not page.find("#verdicts").is_displayed() and not page.list_texts("#tools *")


def test_the_keyboard_compares_and_shows_the_overlay(page, address):
    page.open(address)
    page.wait_until(page.list_names)
    page.press(Keys.RIGHT, Keys.ENTER, "o")
    page.wait_for_script("[...document.querySelectorAll('.layer img, figure img')].filter((i) => i.naturalWidth)[2]")
    page.press(Keys.RIGHT, Keys.RIGHT, modifiers=[Keys.SHIFT])
    assert "30%" in page.find("#before").value_of_css_property("clip-path")
    assert "Residual" in page.list_texts("#information")[0] and "Curves" in page.list_texts("#information")[0]
    page.wait_until(page.find("#overlay").is_displayed)
    opacity = "overlay.getContext('2d').getImageData(arguments[0], 50, 1, 1).data[3]"
    assert page.evaluate(opacity, 30) > 100 and page.evaluate(opacity, 130) == 0
