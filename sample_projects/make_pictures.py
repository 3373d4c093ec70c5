"""Runs the commands of docs/tasks.md on the samples, and writes that page's pictures."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from colorops import ColorSpace, read_image
from colorops.operators.conversion import convert_color_space
from colorops.pixels import to_dtype

SAMPLES_DIRECTORY = Path(__file__).parent
DOCS_DIRECTORY = SAMPLES_DIRECTORY.parent / "docs"
PANEL_WIDTH, MAX_PANEL_HEIGHT, GAP, BACKGROUND = 540, 420, 8, (38, 38, 38)
PANELS = {
    "shoebox": ("scans/lid.jpg", "out/lid-*.jpg"),
    "slides": ("slides/collins.jpg", "out/slides/collins.jpg"),
    "cameras": ("cameraB/IMG_7740.jpg", "out/cameraB/IMG_7740.jpg"),
    "frames": ("frames/7.jpg", "out/frames/7.jpg"),
    "panorama": ("tiles/*", "out/panorama.jpg"),
    "banded": ("phone.jpg", "out/phone.jpg"),
    "bracket": ("frames/*", "out/fused.jpg"),
    "raw": ("chelsea.dng", "out/chelsea.tif"),
    "web": ("scans/album.jpg", "out/web/album.webp"),
}
"""For each picture, the patterns of the files before and after."""


def list_tasks() -> Iterator[tuple[str, str, str]]:
    """Yield each task's sample, command and picture."""
    pattern = r"In\s`(\w+)`:\s+```sh\n(.*?)\n```.*?\(pictures/(\w+)\.jpg\)"
    yield from re.findall(pattern, (DOCS_DIRECTORY / "tasks.md").read_text(), re.DOTALL)


def compose_panel(paths: list[Path]) -> Image.Image:
    srgb = ColorSpace.load("srgb")
    images = [Image.fromarray(to_dtype(convert_color_space(read_image(path), srgb), np.uint8)) for path in paths]
    column_count = int(np.ceil(len(images) ** 0.5))
    width, height = images[0].size
    panel = Image.new("RGB", (width * column_count, height * -(-len(images) // column_count)), BACKGROUND)
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        panel.paste(ImageOps.pad(image, (width, height), color=BACKGROUND), (column * width, row * height))
    return ImageOps.contain(panel, (PANEL_WIDTH, MAX_PANEL_HEIGHT), Image.Resampling.LANCZOS)


def main() -> None:
    for sample, command, name in list_tasks():
        with tempfile.TemporaryDirectory() as scratch:
            directory = Path(scratch, sample)
            shutil.copytree(SAMPLES_DIRECTORY / sample, directory, ignore=shutil.ignore_patterns("out"))
            subprocess.run(command, shell=True, cwd=directory, check=True)
            panels = [compose_panel(sorted(directory.glob(pattern))) for pattern in PANELS[name]]
        height = max(panel.height for panel in panels)
        picture = Image.new("RGB", (sum(panel.width for panel in panels) + GAP, height), BACKGROUND)
        for panel, left in zip(panels, (0, panels[0].width + GAP), strict=True):
            picture.paste(panel, (left, (height - panel.height) // 2))
        picture.save(DOCS_DIRECTORY / "pictures" / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    main()
