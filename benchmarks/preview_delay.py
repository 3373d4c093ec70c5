"""The time from a click to the new preview, in Chromium, on a photograph that is enlarged to a 24-megapixel scan.

python benchmarks/preview_delay.py PHOTO
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

from review.clients import Page, start_browser
from support import COMMAND, run_colorops

# From releasing the button to the frame that shows the decoded preview.
_PROBE = """
window.delays = [];
let start = 0;
stage.addEventListener("pointerup", (event) => { start = event.timeStamp; });
new MutationObserver(() => requestAnimationFrame(() => delays.push(performance.now() - start)))
  .observe(document.getElementById("after"), { childList: true });
"""


def measure_clicks(page: Page, address: str, click_count: int) -> list[float]:
    page.open(address, "scan.jpg")
    page.wait_for_script("performance.getEntriesByType('resource').some((entry) => entry.name.includes('/preview'))")
    page.find("#palette [title=Blue]").click()
    page.browser.execute_script(_PROBE)
    for point in np.random.default_rng(0).uniform(0.1, 0.9, (click_count, 2)):
        page.drag(point)
        time.sleep(1.5)  # polling would take a core from the server
    return page.evaluate("delays")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photo")
    parser.add_argument("--clicks", type=int, default=12)
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        gray = cv2.imread(settings.photo, cv2.IMREAD_GRAYSCALE)
        scale = (24e6 / gray.size) ** 0.5
        cv2.imwrite(f"{directory}/scan.jpg", cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))
        run_colorops("batch-colorize", "scan.jpg", "-o", "out", cwd=directory)
        command = [COMMAND, "review", os.path.join(directory, "out"), "--no-browser"]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
            start_browser(shutil.which("chromium"), shutil.which("chromedriver"), "1440,1000") as browser,
        ):
            try:
                delays = measure_clicks(Page(browser), server.stdout.readline(), settings.clicks)
            finally:
                server.terminate()
    print(f"{len(delays)} clicks: median {statistics.median(delays):.0f} ms, maximum {max(delays):.0f} ms")


if __name__ == "__main__":
    main()
