"""Inputs of any size and number for each job, made from a photograph that scikit-image ships."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import skimage.data

from colorops.color.apply import apply_look
from colorops.color.look import Look
from colorops.files.formats import get_format_by_suffix
from colorops.files.image import Image
from colorops.files.looks import write_look
from colorops.files.write import Encoding, encode_image
from colorops.numerics.resize import downscale_image
from colorops.pixels import split_rows, to_dtype
from dng import photo_to_radiance, render_camera_jpeg, write_dng

CALLS = {
    "colorize": ["batch-colorize", "--ref", "reference.jpg"],
    "match": ["match", "--to", "reference.jpg"],
    "apply": ["apply", "--look", "look.cube"],
    "raw": ["raw-match"],
    "pano": ["pano-harmonize"],
    "hdr": ["hdr-align"],
}
"""Each job's command line, less the folder `in`."""
GRADE = Look.sample(lambda rgb: 0.05 + 0.85 * rgb ** np.float32([0.85, 1, 1.2]))


def scene(number: int) -> np.ndarray:
    """A photograph, or past the first, a dead-leaves picture that shares nothing with any other."""
    if number == 0:
        return skimage.data.coffee()
    rng, picture = np.random.default_rng(number), np.full((400, 600, 3), 128, np.uint8)
    for radius in np.sort(8 / rng.uniform(0.005, 1, 500) ** 0.5)[::-1]:
        colour = rng.uniform(20, 190) + rng.uniform(0, 60, 3)
        cv2.circle(picture, rng.integers((600, 400)), int(radius), colour.tolist(), cv2.FILLED, cv2.LINE_AA)
    return picture


def enlarged(photo: np.ndarray, megapixels: float, dtype: type) -> np.ndarray:
    """With grain, so that it does not compress better than a real photograph."""
    scale = (megapixels * 1e6 / photo[..., 0].size) ** 0.5
    large = cv2.resize(to_dtype(photo, dtype), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    rng = np.random.default_rng(0)
    for rows in split_rows(large):
        grain = rng.integers(0, np.iinfo(dtype).max // 50, large[rows].shape, dtype)
        large[rows] = cv2.add(large[rows], grain)
    return large


def pictures(job: str, megapixels: float, dtype: type, number: int = 0) -> Iterator[np.ndarray]:
    """One input of a job: a picture, or the three of a panorama or a bracket."""
    photo = scene(number)
    for step in (-1, 0, 1) if job in ("pano", "hdr") else (0,):
        view = photo
        if job == "pano":
            view = apply_look(photo[:, 150 * (step + 1) :][:, :300], Look.sample(lambda x, s=step: x * (0.9 + 0.1 * s)))
        elif job == "hdr":
            moved = cv2.warpAffine(
                photo, cv2.getRotationMatrix2D((0, 0), 0.4 * step, 1), photo.shape[1::-1], None, 2, 2
            )
            view = apply_look(moved, Look.sample(lambda x, s=step: x * 2 ** (0.8 * s - 0.3)))
        large = enlarged(view, megapixels, dtype)
        yield cv2.cvtColor(large, cv2.COLOR_RGB2GRAY) if job == "colorize" else large


def make(folder: Path, job: str, megapixels: float, suffix: str, count: int = 1) -> list[Path]:
    """Write at least `count` files into `folder/in`, and the reference and the look beside it."""
    (folder / "in").mkdir(parents=True)
    write_look(folder / "look.cube", GRADE)
    _write(folder / "reference.jpg", apply_look(scene(0), GRADE))
    dtype = np.uint16 if suffix == ".tif" else np.uint8
    names = (folder / "in" / f"{n:05}{'.dng' if job == 'raw' else suffix}" for n in itertools.count())
    paths: list[Path] = []
    while len(paths) < count:
        if paths and job not in ("pano", "hdr"):
            paths.append(next(names))
            os.link(paths[0], paths[-1])
        elif job == "raw":
            paths.append(next(names))
            light = photo_to_radiance(next(pictures(job, megapixels, np.uint8)))
            write_dng(paths[-1], light, [render_camera_jpeg(downscale_image(light, 1600))])
        else:
            for pixels in pictures(job, megapixels, dtype, len(paths)):
                paths.append(next(names))
                _write(paths[-1], pixels)
    return paths


def _write(path: Path, pixels: np.ndarray) -> None:
    if pixels.ndim == 2:  # colorops writes only RGB
        cv2.imwrite(str(path), pixels)
        return
    format = get_format_by_suffix(path.suffix)
    assert format
    with path.open("w+b") as file:
        encode_image(file, Image(pixels, depth=8 * pixels.itemsize, subsampled=True), Encoding(format))
