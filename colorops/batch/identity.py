"""Whether two versions of a file show the same photograph. A reused card gives new photographs old names."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from colorops.files.image import Image
from colorops.files.metadata import get_exif_text
from colorops.pixels import to_dtype

THUMBNAIL_SIZE = 96
# Unrelated photographs correlate below these thresholds. A search over crops tries more positions, and so needs more.
_MIN_CORRELATION, _MIN_CROP_CORRELATION = 0.4, 0.5
_CROP_FRACTIONS = np.geomspace(0.5, 1, 21)
_TILT_DEGREES = (-5, -3.5, -2, -1, 1, 2, 3.5, 5)
_MIN_DETAIL = 0.02


@dataclass(frozen=True)
class PhotoIdentity:
    """What survives retouching, regrading, rotating and moderate cropping of a photograph."""

    capture_time: str
    thumbnail: str
    """A square gray JPEG in base64, of about 2 kB."""

    @classmethod
    def from_image(cls, image: Image) -> PhotoIdentity:
        row_step, column_step = (max(1, length // (5 * THUMBNAIL_SIZE)) for length in image.pixels.shape[:2])
        green = image.pixels if image.pixels.ndim == 2 else image.pixels[..., 1]
        samples = to_dtype(green[::row_step, ::column_step], np.uint16)
        thumbnail = cv2.resize(samples, (THUMBNAIL_SIZE,) * 2, interpolation=cv2.INTER_AREA)
        thumbnail = cv2.normalize(thumbnail, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        encoded = cv2.imencode(".jpg", thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
        return cls(get_capture_time(image), base64.b64encode(encoded.data).decode())

    def is_same_photo(self, other: PhotoIdentity) -> bool:
        if self.thumbnail == other.thumbnail:
            return True
        if self.capture_time and other.capture_time and self.capture_time[:19] != other.capture_time[:19]:
            return False
        if min(len(self.capture_time), len(other.capture_time)) > 19 and self.capture_time != other.capture_time:
            return False  # frames of one burst; the fraction of a second counts only if no editor dropped it
        first, second = self._decode_thumbnail(), other._decode_thumbnail()
        first_detail = _extract_detail(first)
        if max(first_detail.std(), _extract_detail(second).std()) < _MIN_DETAIL:
            return True
        orientations = [np.rot90(mirrored, turns).copy() for mirrored in (second, second.T) for turns in range(4)]
        if any(_correlate(first_detail, oriented, 1, 1) > _MIN_CORRELATION for oriented in orientations):
            return True
        return any(
            correlation > _MIN_CROP_CORRELATION
            for whole, part in ((first, second), (second, first))
            for correlation in _correlate_crops(whole, part)
        )

    def _decode_thumbnail(self) -> np.ndarray:
        encoded = np.frombuffer(base64.b64decode(self.thumbnail), np.uint8)
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.float32)


def get_capture_time(image: Image) -> str:
    """Return the EXIF capture time with its fraction of a second, as a sortable string; empty if there is none."""
    names = ("DateTimeOriginal", "SubSecTimeOriginal")
    return ".".join(filter(None, (get_exif_text(image.metadata, f"Exif.Photo.{name}") for name in names)))


def _extract_detail(thumbnail: np.ndarray) -> np.ndarray:
    """Band-pass with local contrast normalization, so that no single edge, such as a print's border, dominates."""
    detail = cv2.GaussianBlur(thumbnail, (0, 0), 0.8) - cv2.GaussianBlur(thumbnail, (0, 0), 1.6)
    normalized = detail / (np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 2)) + 1)
    # Unrelated prints on a scanner share their outlines, so horizontal and vertical edges get no weight.
    vertical, horizontal = (cv2.GaussianBlur(gradient**2, (0, 0), 2.5) for gradient in np.gradient(thumbnail))
    return normalized * (4 * vertical * horizontal / (vertical + horizontal + 1e-3) ** 2) ** 2


def _correlate_crops(whole: np.ndarray, part: np.ndarray) -> Iterator[float]:
    """Yield the correlation of `part` as a crop of `whole`: upright with any aspect ratio, or straightened."""
    detail = _extract_detail(whole)
    for fractions in product(_CROP_FRACTIONS[::-1], repeat=2):
        yield _correlate(detail, part, *fractions)
    for degrees in _TILT_DEGREES:
        matrix = cv2.getRotationMatrix2D((THUMBNAIL_SIZE / 2,) * 2, degrees, 1)
        detail = _extract_detail(cv2.warpAffine(whole, matrix, whole.shape, borderMode=cv2.BORDER_REPLICATE))
        yield from (_correlate(detail, part, fraction, fraction) for fraction in _CROP_FRACTIONS[-8:])


def _correlate(detail: np.ndarray, part: np.ndarray, width_fraction: float, height_fraction: float) -> float:
    """Return the best absolute correlation of `part`, scaled to the fractions of `detail`, over all positions."""
    size = round(THUMBNAIL_SIZE * width_fraction), round(THUMBNAIL_SIZE * height_fraction)
    template = _extract_detail(cv2.resize(part, size, interpolation=cv2.INTER_AREA))[3:-3, 3:-3]
    if template.std() < _MIN_DETAIL:
        return 0
    products = np.abs(cv2.matchTemplate(detail, template, cv2.TM_CCORR))
    energies = cv2.sqrBoxFilter(detail, -1, template.shape[::-1], anchor=(0, 0), normalize=False)
    energies = energies[: products.shape[0], : products.shape[1]]
    floor = _MIN_DETAIL**2 * template.size
    return float((products / np.sqrt(np.maximum(energies, floor) * np.square(template).sum())).max())
