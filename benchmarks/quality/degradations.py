"""Random changes of float sRGB photographs. No network was trained on these generators."""

import cv2
import numpy as np

from colorops.color.space import SRGB
from colorops.pixels import to_dtype, to_float

LUMINANCE = np.float32([0.2126, 0.7152, 0.0722])


def to_gray(rgb: np.ndarray) -> np.ndarray:
    return SRGB.encode((SRGB.decode(rgb) @ LUMINANCE)[..., None].repeat(3, 2)).clip(0, 1)


def compress_jpeg(rgb: np.ndarray, quality: int = 90) -> np.ndarray:
    encoded = cv2.imencode(".jpg", to_dtype(rgb, np.uint8)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return to_float(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def apply_grade(rgb: np.ndarray, seed: int) -> np.ndarray:
    """Lift, gamma, gain and saturation, as on a colorist's wheels."""
    rng = np.random.default_rng(seed)
    lift = (rng.uniform(-0.02, 0.12) + rng.normal(0, 0.025, 3)).clip(0)
    gamma, gain = np.exp(rng.normal(0, 0.08, 3)), rng.uniform(0.9, 1.02) * np.exp(rng.normal(0, 0.05, 3))
    graded = lift + (gain - lift) * rgb**gamma
    luma = (graded @ LUMINANCE)[..., None]
    return (luma + np.exp(rng.normal(-0.1, 0.3)) * (graded - luma)).clip(0, 1).astype(np.float32)


def fade_print(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each dye decays at its own rate, the base yellows, and the scanner adds flare."""
    remaining = np.exp(-rng.uniform(0.3, 1) * rng.uniform([0.4, 0.05, 0.1], [1.1, 0.6, 0.8]))
    transmittance = (SRGB.decode(rgb) + 0.006) ** remaining * np.exp(-rng.uniform(0, 1) * np.array([0.1, 0.25, 0.6]))
    return compress_jpeg(SRGB.encode(0.01 + 0.98 * transmittance).clip(0, 1), 95)


def expose_negative(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Three layers of different contrast, with a toe, on an orange base."""
    density = rng.uniform(0.5, 0.7, 3) * np.log10(1 + SRGB.decode(rgb) / rng.uniform(0.005, 0.03))
    return SRGB.encode(10 ** -(density + np.array([0.15, 0.5, 0.8]) * rng.uniform(0.8, 1.2))).clip(0, 1)


def cover_with_patches(rgb: np.ndarray, other: np.ndarray, rng: np.random.Generator, fraction: float) -> np.ndarray:
    """Replace `fraction` of the cells of a 6 × 6 grid by another photograph."""
    cells = (rng.permutation(36) < 36 * fraction).reshape(6, 6).astype(np.uint8)
    is_covered = cv2.resize(cells, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
    return np.where(is_covered[..., None], cv2.resize(other, rgb.shape[1::-1]), rgb)


def expose_tile(rgb: np.ndarray, rng: np.random.Generator, vignetting: float, is_anchor: bool) -> np.ndarray:
    """A camera's own exposure and white balance, and its lens's falloff."""
    y, x = np.indices(rgb.shape[:2]) - (np.array(rgb.shape[:2]) - 1)[:, None, None] / 2
    falloff = 1 - vignetting * (x * x + y * y) / (x * x + y * y).max()
    gain = 1 if is_anchor else 2 ** (rng.uniform(-0.7, 0.1) + rng.normal(0, 0.08, 3))
    return compress_jpeg(SRGB.encode(SRGB.decode(rgb) * gain * falloff[..., None]).clip(0, 1), 95)
