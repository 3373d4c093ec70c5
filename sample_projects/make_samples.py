"""Regenerates the images of the samples from photographs that scikit-image ships."""

from pathlib import Path

import cv2
import matplotlib.cbook
import numpy as np
import skimage.data
from PIL import Image

from colorops.pixels import to_dtype
from colorops.split import Rectangle
from dng import photo_to_radiance, render_camera_jpeg, write_dng
from pages import Style, compose_page

SAMPLES_DIRECTORY = Path(__file__).parent


def save_sample(name: str, pixels: np.ndarray) -> None:
    (SAMPLES_DIRECTORY / name).parent.mkdir(parents=True, exist_ok=True)
    stored = pixels if pixels.dtype == np.uint8 else np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
    Image.fromarray(stored).save(SAMPLES_DIRECTORY / name, quality=92)


def rotate_and_zoom(photo: np.ndarray, degrees: float, zoom: float) -> np.ndarray:
    height, width = photo.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    return cv2.warpAffine(photo, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def create_colorize_sample() -> None:
    """Write a faded sepia print with a border, and a mirrored and rotated color reference."""
    photo = skimage.data.astronaut()
    faded = 0.08 + 0.84 * cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) / 255
    grainy = np.clip(faded + np.random.default_rng(0).normal(0, 0.012, faded.shape), 0, 1)
    save_sample("colorize/scans/collins.jpg", np.pad(grainy, 18, constant_values=0.95)[..., None] ** [0.88, 1, 1.2])
    save_sample("colorize/reference.jpg", rotate_and_zoom(photo[:, ::-1], 6, 1.12))


def create_match_sample() -> None:
    """Write a faded slide, and an unfaded print of it that is cropped, rotated and partly occluded."""
    photo = skimage.data.coffee()
    save_sample("match/faded.jpg", [0.22, 0.14, 0.2] + [0.74, 0.68, 0.62] * (photo / 255) ** [0.8, 1.1, 0.9])
    reference = rotate_and_zoom(photo, -4, 1.12)
    reference[230:390, 10:250] = skimage.data.rocket()[150:310, 200:440]
    save_sample("match/print.jpg", reference)


def create_restore_sample() -> None:
    """Write two slides that have lost dye, and a color negative."""
    left = skimage.data.stereo_motorcycle()[0]
    for name, photo, remaining in (
        ("collins", skimage.data.astronaut(), [0.4, 0.8, 0.6]),
        ("garage", left, [0.75, 0.45, 0.7]),
    ):
        save_sample(f"restore/slides/{name}.jpg", [0.96, 0.9, 0.8] * (0.05 + 0.95 * photo / 255) ** remaining)
    save_sample("restore/negatives/garage.jpg", [0.92, 0.62, 0.44] * (0.14 / (left / 255 + 0.14)) ** [0.5, 0.56, 0.6])


def create_shoot_sample() -> None:
    """Write two cameras' pictures with one scene in common, and the frames of a pan with its first frame graded."""
    left, right, _ = (each / 255 for each in skimage.data.stereo_motorcycle())

    def imitate_camera_b(photo: np.ndarray) -> np.ndarray:
        return 0.04 + [0.8, 0.9, 0.95] * (0.75 * photo + 0.25 * photo.mean(2, keepdims=True)) ** [1.1, 0.95, 0.9]

    save_sample("shoot/cameraA/DSC_0412.jpg", left)
    save_sample("shoot/cameraA/DSC_0419.jpg", skimage.data.rocket())
    save_sample("shoot/cameraB/IMG_7731.jpg", imitate_camera_b(rotate_and_zoom(right, 3, 1.1).clip(0, 1)))
    save_sample("shoot/cameraB/IMG_7740.jpg", imitate_camera_b(skimage.data.astronaut() / 255))
    frames = [right[100:340, start : start + 320] for start in range(0, 421, 60)]
    for index, frame in enumerate(frames):
        save_sample(f"shoot/frames/{index}.jpg", frame)
    gray = frames[0].mean(2, keepdims=True)
    save_sample("shoot/graded.jpg", frames[0] + [-0.1, 0.03, 0.08] * (1 - gray) ** 2 + [0.2, 0.03, -0.2] * gray**2)


def create_banded_sample() -> None:
    """Write a wide crop in four strips, each with its own exposure and white balance."""
    photo = cv2.resize(skimage.data.rocket()[90:330], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC) / 255
    gains = np.array([[1, 1, 1], [1.16, 1.13, 1.06], [0.9, 0.93, 0.98], [1.1, 1.12, 1.14]])
    save_sample("banded/phone.jpg", photo * gains[np.searchsorted([350, 590, 930], np.arange(photo.shape[1]))])


def create_raw_sample() -> None:
    radiance = photo_to_radiance(cv2.GaussianBlur(skimage.data.chelsea()[:, :450], (0, 0), 0.6))
    write_dng(SAMPLES_DIRECTORY / "raw/chelsea.dng", radiance, [render_camera_jpeg(radiance)])


def create_shoebox_sample() -> None:
    """Write two flatbed scans with sepia, black-and-white, faded and well-kept prints."""

    def tone(photo: np.ndarray, exponents: list[float]) -> np.ndarray:
        gray = photo if photo.ndim == 2 else cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
        return to_dtype((0.05 + 0.9 * gray[..., None] / 255) ** exponents, np.uint8)

    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:
        hopper = np.asarray(Image.open(file))
    collins, sepia, neutral = skimage.data.astronaut(), [0.88, 1, 1.2], [1.0, 1, 1]
    scans = {
        "lid": (
            [tone(collins, sepia), tone(hopper, neutral), skimage.data.rocket(), skimage.data.coffee()],
            [(54, 58, 92, 92, 4), (157, 64, 84, 97, -3), (70, 162, 116, 80, -5), (140, 253, 112, 77, 2)],
            Style(border=4, shadow_depth=0.25),
        ),
        "album": (
            [tone(collins[:380, 30:410][:, ::-1], neutral), tone(skimage.data.chelsea(), sepia)],
            [(80, 80, 110, 110, -8), (116, 214, 140, 96, 6)],
            Style(background=(58, 66, 60), texture=2, border=4, shadow_depth=0.3),
        ),
    }
    for name, (photos, positions, style) in scans.items():
        scan, truths = compose_page(
            photos, [Rectangle(*each) for each in positions], style, np.random.default_rng(0), 170
        )
        if name == "lid":  # the rocket has faded, together with its border
            is_faded = np.zeros(scan.shape[:2], np.uint8)
            truths[2].draw(is_faded, 1)
            faded = [0.3, 0.16, 0.2] + [0.68, 0.76, 0.7] * (scan[is_faded > 0] / 255) ** [0.7, 1, 0.95]
            scan[is_faded > 0] = to_dtype(faded, np.uint8)
        Image.fromarray(scan).save(SAMPLES_DIRECTORY / f"shoebox/scans/{name}.jpg", quality=85, dpi=(170, 170))


if __name__ == "__main__":
    create_colorize_sample()
    create_match_sample()
    create_restore_sample()
    create_shoot_sample()
    create_banded_sample()
    create_raw_sample()
    create_shoebox_sample()
