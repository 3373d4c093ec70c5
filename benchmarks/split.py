"""Accuracy of `split` on composed pages, and its false splits on single photographs.

python benchmarks/split.py pages PHOTOS --count 60 --seed 1
python benchmarks/split.py touching PHOTOS
python benchmarks/split.py singles PHOTOS
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from colorops import read_image
from colorops.files.find import find_images
from colorops.pixels import to_dtype, to_rgb
from colorops.split import PROXY_SIZE, Layout, Rectangle, find_prints

sys.path.append(str(Path(__file__).resolve().parent.parent / "sample_projects"))

import pages

MIN_IOU, MAX_ANGLE_ERROR = 0.97, 0.3


def create_page(paths: list[Path], seed: tuple[int, int], dpi: float, gap: float) -> tuple[np.ndarray, list[Rectangle]]:
    """A third of the prints are gray, and a fifth have an almost white sky. The scan is a JPEG of quality 90."""
    rng = np.random.default_rng(seed)
    style = pages.choose_style(rng, list(pages.BACKGROUNDS)[seed[1] % 3])
    rectangles = pages.place_prints(rng, rng.integers(*((1, 13) if gap >= 3 else (2, 5))), rng.choice([1, 6, 20]), gap)
    photos = []
    for index in rng.integers(len(paths), size=len(rectangles)):
        photo = to_rgb(to_dtype(read_image(paths[index], 1000).pixels, np.uint8))
        photo = pages.add_pale_sky(photo, rng) if rng.random() < 0.2 else photo
        photos.append(to_rgb(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)) if rng.random() < 1 / 3 else photo)
    scan, truths = pages.compose_page(photos, rectangles, style, rng, dpi)
    return cv2.imdecode(cv2.imencode(".jpg", scan, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_COLOR), truths


def score_page(layout: Layout, truths: list[Rectangle]) -> Iterator[tuple[str, float]]:
    """Yield the outcome of each print with its angle's error, and "extra" for each surplus result."""
    for truth in truths:
        best = max(layout.prints, key=lambda each: pages.compute_iou(each.rectangle, truth), default=None)
        error = abs(best.rectangle.angle - truth.angle) if best else np.inf
        if best and pages.compute_iou(best.rectangle, truth) >= MIN_IOU and error <= MAX_ANGLE_ERROR:
            yield "found", error
        elif layout.notes or (best and best.notes):
            yield "missed and reported", error
        else:
            is_cut = best is not None and best.rectangle.compute_overlap(truth) < MIN_IOU * truth.area
            yield "cut without a note" if is_cut else "too large without a note", error
    yield from [("extra", 0)] * (len(layout.prints) - len(truths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=["pages", "touching", "singles"])
    parser.add_argument("photos", type=Path, help="A directory of photographs, which is searched recursively.")
    parser.add_argument("--count", type=int, default=60, help="Of pages.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--dpi", type=float, default=200)
    settings = parser.parse_args()
    paths, outcomes, errors = list(find_images([settings.photos], recursive=True)), Counter[str](), []
    if settings.suite == "singles":
        for path in paths:
            layout = find_prints(read_image(path, PROXY_SIZE).pixels)
            outcome = "split" if layout.prints else "whole, with a note" if layout.notes else "whole"
            outcomes[outcome] += 1
            if outcome != "whole":
                print(f"{outcome}: {path}")
    for index in range(settings.count * (settings.suite != "singles")):
        gap = 3 if settings.suite == "pages" else [0.01, -8][index % 2]
        scan, truths = create_page(paths, (settings.seed, index), settings.dpi, gap)
        for outcome, error in score_page(find_prints(scan), truths):
            outcomes[outcome] += 1
            errors += [error] * (outcome == "found")
    for outcome, count in outcomes.most_common():
        print(f"{outcome}: {count} ({count / (outcomes.total() - outcomes['extra']):.1%})")
    if errors:
        print(f"angle error of those found: median {np.median(errors):.3f}, maximum {max(errors):.3f} degrees")


if __name__ == "__main__":
    main()
