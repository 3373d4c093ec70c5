"""Luma, blur and local contrast normalization, which removes exposure, tone curve and colour from an image."""

import cv2
import numpy as np

from colorops.pixels import to_float

# Contrast below this fraction of the highlight level is mostly quantization noise, and is not amplified.
_NOISE_FLOOR = 0.004


def blur_image(image: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian blur, truncated at 2.5 sigma."""
    kernel_size = 2 * max(1, round(2.5 * sigma)) + 1
    return cv2.GaussianBlur(image, (kernel_size, kernel_size), sigma)


def to_gray(image: np.ndarray) -> np.ndarray:
    """Return the float32 luma of an RGB (h, w, 3) or gray (h, w) image of any dtype."""
    pixels = to_float(image)
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def normalize_contrast(image: np.ndarray, sigma: float = 2.0) -> np.ndarray:
    """Subtract the local mean from luma and divide by the local standard deviation, both over `sigma` pixels.

    Returns float32 (h, w): of about unit variance where the image has texture, and zero where it is flat.
    """
    luma = to_gray(image)
    highlights = max(float(np.quantile(luma[::4, ::4], 0.99)), 0.02)
    detail = luma - blur_image(luma, sigma)
    return detail / np.sqrt(blur_image(detail * detail, sigma) + np.float32(_NOISE_FLOOR * highlights) ** 2)


def normalize_contrast_uint8(image: np.ndarray, sigma: float) -> np.ndarray:
    """Return `normalize_contrast` as uint8 around 128, for the OpenCV algorithms that require 8 bits."""
    return np.clip(128.5 + 48 * normalize_contrast(image, sigma), 0, 255).astype(np.uint8)
