"""The quality of each operator beside its peers, on any directory of color photographs.

python benchmarks/quality PHOTOS
python benchmarks/quality PHOTOS --cases restore grade --count 100 --seed 7

Each photograph is degraded in a known way, so that the right result is known. A method that fails scores as unchanged.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from colorops import ColoropsError, read_image
from colorops.color.lab import to_lab
from colorops.color.space import SRGB
from colorops.colorize.toning import has_color
from colorops.files.find import find_images
from colorops.operators.conversion import convert_color_space
from colorops.pixels import to_float

sys.path.append(str(Path(__file__).resolve().parents[2] / "sample_projects"))

from cases import CASES

MAX_SIZE = 640


def read_photographs(directory: Path, count: int) -> list[np.ndarray]:
    """Return the first `count` color photographs by name, as sRGB floats."""
    photographs: list[np.ndarray] = []
    for path in find_images([directory], recursive=True):
        if len(photographs) < count:
            pixels = to_float(convert_color_space(read_image(path, MAX_SIZE), SRGB))
            photographs += [pixels] * has_color(to_lab(pixels), threshold=2)
    return photographs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photographs", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    photographs = read_photographs(arguments.photographs, arguments.count)
    if len(photographs) < 2:
        parser.error(f"{arguments.photographs} must hold at least 2 color photographs, got {len(photographs)}")
    print("| case | method | mean ΔE | 90th percentile | failures |\n| --- | --- | --- | --- | --- |")
    for name in arguments.cases:
        errors: dict[str, list[tuple[float, bool]]] = {}
        for index, photograph in enumerate(photographs):
            trial = CASES[name](photograph, photographs[index - 1], np.random.default_rng([arguments.seed, index]))
            for method, run in ({"unchanged": lambda trial=trial: trial.unchanged} | trial.methods).items():
                try:
                    outcome = trial.compute_error(run()), False
                except ColoropsError:
                    outcome = trial.compute_error(trial.unchanged), True
                errors.setdefault(method, []).append(outcome)
        for method, outcomes in errors.items():
            values, failures = np.transpose(outcomes)
            figures = f"{values.mean():.2f} | {np.quantile(values, 0.9):.2f} | {failures.sum():.0f}"
            print(f"| {name} | {method} | {figures} |", flush=True)


main()
