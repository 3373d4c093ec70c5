"""Each case turns a photograph, and a second one, into a trial whose right result is known."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import degradations
import numpy as np
import peers
from skimage.color import deltaE_ciede2000

import colorops
from colorops.color.lab import to_lab
from colorops.color.space import SRGB
from colorops.operators.conversion import convert_color_space
from colorops.pixels import to_float
from dng import photo_to_radiance, render_camera_jpeg, write_dng
from hdr.make import apply_camera_curve, create_radiance, sample_camera_shake, simulate_frame

MARGIN = 12
"""Of the results, in pixels. Warps and demosaicing leave no truth there."""


@dataclass(frozen=True)
class Trial:
    truth: np.ndarray
    unchanged: np.ndarray
    methods: dict[str, Callable[[], np.ndarray]]

    def compute_error(self, result: np.ndarray) -> float:
        """Return the mean CIEDE2000."""
        inner = (slice(MARGIN, -MARGIN, 3),) * 2
        labs = (to_lab(to_float(image[inner]).astype(np.float32).clip(0, 1)) for image in (result, self.truth))
        return float(deltaE_ciede2000(*labs).mean())


def create_colorize_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    gray = degradations.to_gray(photo)
    return Trial(photo, gray, {"colorops": lambda: colorops.colorize(gray)})


def create_reference_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    """One half of a photograph is the other's reference, so they share their setting and no pixel."""
    truth, reference = (half.copy() for half in np.array_split(photo, 2, axis=int(photo.shape[1] > len(photo))))
    gray = degradations.to_gray(truth)
    methods = {
        "colorops": lambda: colorops.colorize(gray, reference),
        "Li, Lai and Rosin 2017": lambda: colorops.colorize(gray, reference, method="classic"),
        "the reference's mean tint": lambda: peers.apply_mean_tint(gray, reference),
    }
    return Trial(truth, gray, methods)


def create_match_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    """The target is graded, half covered by another photograph, and a JPEG."""
    truth = degradations.apply_grade(photo, rng.integers(1 << 30))
    target = degradations.compress_jpeg(degradations.cover_with_patches(truth, other, rng, 0.5))
    methods = {
        "colorops": lambda: colorops.match(photo, target),
        "Oskarsson 2021": lambda: colorops.match(photo, target, model="paper"),
    }
    return Trial(truth, photo, methods | peers.list_matchers(photo, target))


def create_grade_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    """The target is another scene under the grade that the truth has."""
    seed = rng.integers(1 << 30)
    truth, target = (degradations.apply_grade(each, seed) for each in (photo, other))
    return Trial(truth, photo, {"colorops": lambda: colorops.match(photo, target)} | peers.list_matchers(photo, target))


def create_ungraded_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    return Trial(photo, photo, {"colorops": lambda: colorops.match(photo, other)} | peers.list_matchers(photo, other))


def create_restore_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    faded = degradations.fade_print(photo, rng)
    methods = {"colorops": lambda: colorops.restore(faded), "auto levels": lambda: peers.apply_auto_levels(faded)}
    return Trial(photo, faded, methods)


def create_unfaded_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    methods = {"colorops": lambda: colorops.restore(photo), "auto levels": lambda: peers.apply_auto_levels(photo)}
    return Trial(photo, photo, methods)


def create_negative_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    negative = degradations.expose_negative(photo, rng)
    methods = {
        "colorops": lambda: colorops.restore(negative, negative=True),
        "inversion and auto levels": lambda: peers.apply_auto_levels(1 - negative),
    }
    return Trial(photo, negative, methods)


def create_raw_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    """A simulated DNG, whose camera JPEG has half the size and a random picture style."""
    even = photo[: len(photo) // 2 * 2, : photo.shape[1] // 2 * 2]
    radiance = photo_to_radiance(255 * cv2.GaussianBlur(even, (0, 0), 0.8))
    truth = degradations.apply_grade(to_float(render_camera_jpeg(radiance)), rng.integers(1 << 30))
    jpeg = degradations.compress_jpeg(cv2.resize(truth, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    with TemporaryDirectory() as directory:
        write_dng(path := Path(directory, "shot.dng"), radiance)
        image = colorops.read_image(path)
    neutral = to_float(convert_color_space(image, SRGB))
    methods = {"colorops": lambda: colorops.raw_match(image.pixels, jpeg)}
    return Trial(truth, neutral, methods | peers.list_matchers(neutral, jpeg))


def create_panorama_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    """Three tiles that overlap by half, with vignetting. The middle one has the true exposure."""
    width, vignetting = photo.shape[1] // 2, rng.uniform(0, 0.35)
    lefts = [0, width // 2, width]
    views = [photo[:, left : left + width] for left in lefts]
    tiles = [degradations.expose_tile(view, rng, vignetting, index == 1) for index, view in enumerate(views)]
    methods = {
        "colorops": lambda: np.hstack(colorops.harmonize(tiles, anchor=1)),
        "OpenCV's channel gains": lambda: np.hstack(peers.compensate_gains(tiles, lefts, 1)),
    }
    return Trial(np.hstack(views), np.hstack(tiles), methods)


def create_bracket_trial(photo: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Trial:
    """A handheld frame, 1.5 to 2.5 stops darker, is brought to its anchor's geometry and exposure."""
    radiance = create_radiance(255 * photo)
    anchor = to_float(simulate_frame(radiance, 0, rng))
    dark = to_float(simulate_frame(radiance, -rng.uniform(1.5, 2.5), rng, sample_camera_shake(photo.shape, rng, 0.7)))
    methods = {
        "colorops": lambda: colorops.align_bracket([anchor, dark], anchor=0).frame(1),
        "OpenCV's alignment and a gain": lambda: peers.align_exposure(dark, anchor),
    }
    return Trial(apply_camera_curve(radiance), dark, methods)


CASES = {
    name.removeprefix("create_").removesuffix("_trial"): function
    for name, function in list(globals().items())
    if name.startswith("create_") and name.endswith("_trial")
}
