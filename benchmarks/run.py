"""Time and memory of each command, library function and plugin, by the images' size and number.

python benchmarks/run.py commands --megapixels 0.3 24
python benchmarks/run.py counts --jobs apply --files 10 1000 10000
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from colorops import align_bracket, apply_look, harmonize, match, raw_match
from colorops.colorize import colorize
from colorops.operators.panorama import MAX_TILE_COUNT

PROJECT = Path(__file__).resolve().parent.parent
sys.path += [str(PROJECT / "tests"), str(PROJECT / "sample_projects")]

import hosts  # noqa: E402
import inputs  # noqa: E402
from support import COMMAND, run_colorops  # noqa: E402

Row = dict[str, object]

# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
_MEMORY_PROBE = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


def measure_command(directory: Path, job: str, *flags: str, cores: set[int] | None = None) -> tuple[float, float]:
    """A command's seconds, and the peak megabytes of its largest process."""
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-Sc", _MEMORY_PROBE, str(COMMAND), *inputs.CALLS[job], "in", "-o", "out", "-q", *flags],
        cwd=directory,
        preexec_fn=(lambda: os.sched_setaffinity(0, cores)) if cores else None,
    )
    return time.perf_counter() - start, int(peak) / 1024


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def list_cases(settings: argparse.Namespace) -> Iterator[tuple[str, float, str]]:
    for job, megapixels, suffix in itertools.product(settings.jobs, settings.megapixels, settings.formats):
        yield job, megapixels, f".{suffix}"


def benchmark_commands(settings: argparse.Namespace, directory: Path) -> Iterator[Row]:
    for job, megapixels, suffix in list_cases(settings):
        count = len(inputs.make(directory, job, megapixels, suffix))
        elapsed, peak = measure_command(directory, job, "--format", suffix[1:])
        decoded = megapixels * (6 if suffix == ".tif" or job == "raw" else 3) * 1e6 / 2**20
        yield {
            "job": job,
            "MP": megapixels,
            "format": suffix,
            "files": count,
            "s": elapsed,
            "MB": peak,
            "decoded MB": decoded,
        }


def benchmark_counts(settings: argparse.Namespace, directory: Path) -> Iterator[Row]:
    for job, count in itertools.product(settings.jobs, settings.files):
        if job == "pano" and count > MAX_TILE_COUNT:
            continue
        file_count = len(
            inputs.make(directory, job, 0.3, ".jpg", count - count % 3 if job in ("pano", "hdr") else count)
        )
        (elapsed, peak), (rerun, _) = measure_command(directory, job), measure_command(directory, job)
        yield {"job": job, "files": file_count, "s": elapsed, "MB": peak, "rerun s": rerun}


def benchmark_workers(settings: argparse.Namespace, directory: Path) -> Iterator[Row]:
    available = sorted(os.sched_getaffinity(0))
    for job in settings.jobs:
        file_count = len(inputs.make(directory, job, 24, ".jpg", 12 if job == "raw" else 36))
        times = []
        for count in (1, 2):
            shutil.rmtree(directory / "out", ignore_errors=True)
            times.append(measure_command(directory, job, "-j", str(count), cores=set(available[:count]))[0])
        yield {
            "job": job,
            "files": file_count,
            "one core s": times[0],
            "two workers s": times[1],
            "gain": times[0] / times[1],
        }


def benchmark_recipe(settings: argparse.Namespace, directory: Path) -> Iterator[Row]:
    """A match and two looks: as one recipe, and as three commands in a row."""
    for megapixels, suffix in itertools.product(settings.megapixels, settings.formats):
        inputs.make(directory, "match", megapixels, f".{suffix}")
        steps = [inputs.CALLS[job] for job in ("match", "apply", "apply")]
        tables = [f'[[step]]\noperator = "{name}"\n{flag[2:]} = "{value}"\n' for name, flag, value in steps]
        (directory / "recipe.toml").write_text("".join(tables))
        run_command = partial(run_colorops, cwd=directory)
        recipe_seconds = measure_seconds(partial(run_command, "run", "recipe.toml", "in"))
        sources = ["in", "out0", "out1"]
        command_seconds = sum(
            measure_seconds(partial(run_command, *step, source, "-o", f"out{index}"))
            for index, (step, source) in enumerate(zip(steps, sources, strict=True))
        )
        yield {"MP": megapixels, "format": suffix, "recipe s": recipe_seconds, "commands s": command_seconds}


def benchmark_library(settings: argparse.Namespace, directory: Path) -> Iterator[Row]:
    reference = apply_look(inputs.scene(0), inputs.GRADE)

    def align_frames(frames: list[np.ndarray]) -> list[np.ndarray]:
        aligned = align_bracket(frames)
        return [aligned.frame(index) for index in range(len(frames))]

    functions: dict[str, Callable[[list[np.ndarray]], object]] = {
        "colorize": lambda images: colorize(images[0], reference),
        "match": lambda images: match(images[0], reference),
        "apply": lambda images: apply_look(images[0], inputs.GRADE),
        "raw": lambda images: raw_match(images[0], reference),
        "pano": harmonize,
        "hdr": align_frames,
    }
    for job, megapixels, suffix in list_cases(settings):
        dtype = np.uint16 if suffix == ".tif" else np.uint8
        functions[job](list(inputs.pictures(job, 0.3, dtype)))
        images = list(inputs.pictures(job, megapixels, dtype))
        elapsed = measure_seconds(partial(functions[job], images))
        yield {"job": job, "MP": megapixels, "bits": 8 * images[0].itemsize, "s": elapsed}


def benchmark_plugins(settings: argparse.Namespace, directory: Path) -> Iterator[Row]:
    """Each time includes starting the host, and loading the images in it."""
    reference = directory / "reference.jpg"

    def call_darktable(job: str, paths: list[Path]) -> None:
        ((message, results),) = hosts.run_darktable(
            directory, [(inputs.CALLS[job][0], reference if job in ("colorize", "match") else None, paths)]
        )
        assert len(results) >= len(paths), message

    def call_gimp(job: str, paths: list[Path]) -> None:
        script = f"results[0] = call_procedure('colorops-{job}', load_image({str(paths[0])!r}), {str(reference)!r})"
        assert hosts.run_gimp(directory, script) == {"0": "success"}

    def call_hugin(job: str, paths: list[Path]) -> None:
        done = hosts.run_hugin(directory / "project.pto", "panorama")
        assert done.returncode == 0, done.stdout

    def call_digikam(job: str, paths: list[Path]) -> None:
        line = run_colorops("plugins", "install", "digikam", *inputs.CALLS[job][1:], cwd=directory).splitlines()[-1]
        names = {"INPUT": str(paths[0]), "OUTPUT": f"result{paths[0].suffix}"}
        subprocess.run(line, shell=True, cwd=directory, env=os.environ | names, check=True)

    def call_lightroom(job: str, paths: list[Path]) -> None:
        run_colorops("plugins", "install", "lightroom", "--folder", ".", *inputs.CALLS[job][1:], cwd=directory)
        subprocess.run([directory / f"colorops {inputs.CALLS[job][0]}.sh", *paths], check=True)

    round_trips = {
        "colorize": (call_darktable, call_gimp),
        "match": (call_darktable, call_gimp),
        "apply": (call_digikam, call_lightroom),
        "raw": (call_darktable,),
        "pano": (call_darktable, call_hugin),
        "hdr": (call_darktable,),
    }
    for job, megapixels, suffix in list_cases(settings):
        for round_trip in round_trips[job]:
            paths = inputs.make(directory, job, megapixels, suffix)
            if round_trip is call_hugin:
                hosts.create_hugin_project(paths, directory / "project.pto")
            elapsed = measure_seconds(partial(round_trip, job, paths))
            yield {
                "host": round_trip.__name__.removeprefix("call_"),
                "job": job,
                "MP": megapixels,
                "format": suffix,
                "s": elapsed,
            }


def main() -> None:
    suites = {
        name.removeprefix("benchmark_"): suite for name, suite in globals().items() if name.startswith("benchmark_")
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--jobs", nargs="+", choices=inputs.CALLS, default=list(inputs.CALLS))
    parser.add_argument("--megapixels", nargs="+", type=float, default=[0.3, 24, 240])
    parser.add_argument("--formats", nargs="+", choices=["jpg", "tif"], default=["jpg", "tif"], help="tif has 16 bits")
    parser.add_argument("--files", nargs="+", type=int, default=[10, 1000, 10000])
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, "case")
        for number, row in enumerate(suites[settings.suite](settings, directory)):
            if number == 0:
                print(f"| {' | '.join(row)} |\n|{' --- |' * len(row)}")
            cells = [
                f"{value:.{2 * (value < 100)}f}" if isinstance(value, float) else str(value) for value in row.values()
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
            shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main()
