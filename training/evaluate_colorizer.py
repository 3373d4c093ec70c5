"""Score the installed colorizer on photographs that it was not trained on. It needs no PyTorch."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from skimage.color import deltaE_ciede2000, lab2rgb

from colorops import read_image
from colorops.color.lab import to_lab
from colorops.colorize import Reference, analyse_reference, analyse_scan, estimate, prepare_model, render
from colorops.colorize.toning import has_color
from colorops.numerics.resize import downscale_image
from colorops.pixels import to_dtype

ALBUM_SIZE = 30


def read_photographs(paths: list[Path], count: int) -> list[np.ndarray]:
    """Return the first `count` color photographs among `paths`."""
    photographs = []
    for path in paths:
        if len(photographs) < count and has_color(to_lab(pixels := read_image(path, 1024).pixels), threshold=2):
            photographs.append(pixels)
    return photographs


def to_gray(photograph: np.ndarray) -> np.ndarray:
    return to_dtype(lab2rgb(to_lab(photograph) * (1, 0, 0))[..., 1], np.uint8)


def colorize_scan(scan: np.ndarray, references: list[Reference]) -> np.ndarray:
    return to_lab(render(scan, estimate(scan, references, model=prepare_model())))


def compute_delta_e(first: np.ndarray, second: np.ndarray) -> float:
    return float(deltaE_ciede2000(first[::2, ::2], second[::2, ::2]).mean())


def evaluate_scenes(photographs: list[np.ndarray]) -> None:
    """Each photograph is colorized without references, and with all the others as its references."""
    album = [analyse_reference(photograph, model=prepare_model()) for photograph in photographs]
    rows = defaultdict(list)
    for index, photograph in enumerate(photographs):
        scan, truth = to_gray(photograph), to_lab(photograph)
        analysis = analyse_scan(scan, model=prepare_model())
        for name, references in ("no reference", []), ("album", album[:index] + album[index + 1 :]):
            colorization = estimate(analysis, references)
            result = to_lab(render(scan, colorization))
            chromas = [np.linalg.norm(lab[..., 1:], axis=-1).mean() for lab in (result, truth)]
            spreads = [lab[..., 1:].var((0, 1)).sum() ** 0.5 for lab in (result, truth)]
            fraction = np.mean(np.linalg.norm((result - truth)[..., 1:], axis=-1) < 10)
            rows[name].append([compute_delta_e(result, truth), *chromas, *spreads, colorization.confidence, fraction])
    for name, values in rows.items():
        delta_e, chroma, true_chroma, spread, true_spread, *_ = np.mean(values, 0)
        print(f"{name}: ΔE {delta_e:.2f}, chroma {chroma / true_chroma:.2f}, variety {spread / true_spread:.2f}")
    table = np.concatenate(list(rows.values()))
    for quarter in np.array_split(table[table[:, -2].argsort()], 4):
        delta_e, *_, confidence, fraction = quarter.mean(0)
        print(f"confidence {confidence:.2f}: fraction within 10 {fraction:.2f}, ΔE {delta_e:.1f}")

    differences = defaultdict(list)
    for photograph in photographs[ALBUM_SIZE : ALBUM_SIZE + 20]:
        scan = to_gray(downscale_image(photograph, 512))
        crop = slice(len(scan) // 20, -len(scan) // 20), slice(scan.shape[1] // 10, None)
        for name, references in ("no reference", []), (f"{ALBUM_SIZE} references", album[:ALBUM_SIZE]):
            expected = colorize_scan(scan, references)
            differences[f"crop, {name}"].append(compute_delta_e(colorize_scan(scan[crop], references), expected[crop]))
            darker = colorize_scan(to_dtype(0.85 * (scan / 255) ** 1.15, np.uint8), references)
            darker[..., 0] = expected[..., 0]
            differences[f"darker, {name}"].append(compute_delta_e(darker, expected))
    for name, values in differences.items():
        print(f"{name}: ΔE {np.mean(values):.2f} from the unchanged scan's result, at most {max(values):.2f}")


def evaluate_faces(labels_path: Path, count: int) -> None:
    groups = defaultdict(list)
    with labels_path.open() as file:
        for row in csv.DictReader(file):
            groups[row["race"]].append(labels_path.parent / row["file"])
    for name, paths in sorted(groups.items()):
        errors = [
            compute_delta_e(colorize_scan(to_gray(face), []), to_lab(face)) for face in read_photographs(paths, count)
        ]
        print(f"{name}: ΔE {np.mean(errors):.2f} ± {np.std(errors) / len(errors) ** 0.5:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, help="directory of color photographs; the last ones by name are used")
    parser.add_argument("--faces", type=Path, help="FairFace's val_labels.csv")
    parser.add_argument("--count", type=int, default=100, help="photographs, and faces in each group")
    arguments = parser.parse_args()
    if arguments.scenes:
        evaluate_scenes(read_photographs(sorted(arguments.scenes.iterdir(), reverse=True), arguments.count))
    if arguments.faces:
        evaluate_faces(arguments.faces, arguments.count)
