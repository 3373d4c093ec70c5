"""The two ways in which the tests use the review app: over HTTP, and in Chromium."""

import io
import os
import time

import httpx2
import numpy as np
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from support import load_image, wait_until

MARKUP_NAME = "<img src=x onerror=document.title='run'><!--<script> & \"é\" $data"
BLUE = [53, 87, 155]
SUIT = (0.3, 0.62)
"""A point on the astronaut's suit."""


def start_browser(chromium, chromedriver, window_size):
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic disable-background-networking disable-component-update disable-sync"
    for flag in [*flags.split(), f"window-size={window_size}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(chromedriver))


def sample_color(pixels, point):
    row, column = int(point[1] * pixels.shape[0]), int(point[0] * pixels.shape[1])
    return pixels[row - 8 : row + 8, column - 8 : column + 8].mean((0, 1))


def is_blue(pixels, point=SUIT):
    red, _, blue = sample_color(pixels, point)
    return blue > red + 20


class Client:
    def __init__(self, address):
        self.address, url = address, httpx2.URL(address)
        self.origin, self.token = f"http://{url.host}:{url.port}", url.params["token"]

    def send(self, method, path, params=(), **arguments):
        params = {"token": self.token, **dict(params)}
        with httpx2.Client(trust_env=False, verify=False, timeout=120) as client:
            return client.request(method, self.origin + path, params=params, **arguments)

    def call(self, method, path, **arguments):
        response = self.send(method, f"/api/{path}", **arguments)
        assert response.status_code == 200, response.text
        return response.json() if "json" in response.headers["content-type"] else response.content

    def get_rows(self):
        return {row["name"]: row for row in self.call("GET", "batch")["rows"] if "name" in row}

    def get_path(self, name):
        return f"items/{self.get_rows()[name]['id']}"

    def put_edit(self, name, step, **edit):
        self.call("PUT", f"{self.get_path(name)}/edits", json={step: edit})

    def get_edit(self, name, step):
        return self.call("GET", f"{self.get_path(name)}/editor")["edits"][step]

    def get_image(self, name, side="preview", **params):
        return load_image(io.BytesIO(self.call("GET", f"{self.get_path(name)}/{side}", params=params)))

    def save(self, name):
        """Return the identifiers of the retouched results, if those keep it from saving."""
        retouched_ids = self.call("POST", "save", json={"ids": [self.get_rows()[name]["id"]]})["retouchedIds"]
        wait_until(lambda: time.sleep(0.05) or not self.call("GET", "batch")["savingIds"])
        assert not self.call("GET", "batch")["saveErrors"]
        return retouched_ids


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, address, name=None):
        self.browser.get(address)
        if name:
            self.wait_for_script("document.querySelector('.cell')")
            if self.find("#sheet").is_displayed():
                self.find(f"#sheet .cell[title='{name}']").click()
            self.wait_for_script("document.querySelector('#after img') && document.querySelector('#tools section')")

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def list_texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector)

    def list_names(self):
        """Return the names on the contact sheet, in order."""
        cells = "[...document.querySelectorAll('#sheet .cell')].sort((a, b) => a.ariaPosInSet - b.ariaPosInSet)"
        return self.evaluate(f"{cells}.map((cell) => cell.title)")

    def wait_until(self, condition):
        wait_until(lambda: condition() or time.sleep(0.05), 60)

    def wait_for_script(self, expression):
        self.wait_until(lambda: self.evaluate(f"Boolean({expression})"))

    def wait_for_text(self, selector, text):
        self.wait_until(lambda: any(text in each for each in self.list_texts(selector)))

    def press(self, *keys, modifiers=()):
        actions = ActionChains(self.browser)
        for modifier in modifiers:
            actions.key_down(modifier)
        actions.send_keys(*keys)
        for modifier in modifiers:
            actions.key_up(modifier)
        actions.perform()

    def drag(self, *points, selector="#frame"):
        """Press at the first point and release at the last. They are fractions of the element."""
        element, actions = self.find(selector), ActionChains(self.browser, duration=0)
        size = np.array([element.size["width"], element.size["height"]])
        for index, point in enumerate(points):
            actions.move_to_element_with_offset(element, *((np.array(point) - 0.5) * size).astype(int).tolist())
            if index == 0:
                actions.click_and_hold()
        actions.release().perform()

    def capture_image(self):
        """Return the image as the screen shows it."""
        return load_image(io.BytesIO(self.find("#frame").screenshot_as_png))
