"""The methods that colorops is compared with. All take and return float sRGB."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec

import cv2
import numpy as np
from skimage.exposure import match_histograms

from colorops.color.lab import to_lab
from colorops.color.space import SRGB
from colorops.pixels import to_dtype, to_float


def list_matchers(image: np.ndarray, target: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    """scikit-image's histogram matching, and color-matcher's Monge-Kantorovich transfer if that is installed."""
    matchers = {"scikit-image histograms": lambda: match_histograms(image, target, channel_axis=-1)}
    if find_spec("color_matcher"):
        from color_matcher import ColorMatcher

        images = image.astype(float), cv2.resize(target, image.shape[1::-1]).astype(float)
        matchers["color-matcher"] = lambda: np.real(ColorMatcher().transfer(*images, method="mkl"))
    return matchers


def apply_mean_tint(gray: np.ndarray, reference: np.ndarray) -> np.ndarray:
    lab = to_lab(gray)
    lab[..., 1:] = to_lab(reference)[..., 1:].mean((0, 1))
    return cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)


def apply_auto_levels(rgb: np.ndarray) -> np.ndarray:
    """Stretch each channel, as scanner software does."""
    black, white = np.percentile(rgb.reshape(-1, 3), (0.3, 99.7), axis=0)
    return np.asarray((rgb - black) / (white - black + 1e-6))


def compensate_gains(tiles: Sequence[np.ndarray], lefts: Sequence[int], anchor: int) -> list[np.ndarray]:
    """OpenCV's gain for each channel of each tile, given the tiles' true positions."""
    compensator = cv2.detail.ChannelsCompensator(3)
    masks = [np.full(tile.shape[:2], 255, np.uint8) for tile in tiles]
    compensator.feed([(left, 0) for left in lefts], [to_dtype(tile, np.uint8) for tile in tiles], masks)
    gains = [gain.ravel()[:3] for gain in compensator.getMatGains()]
    return [tile * gain / gains[anchor] for tile, gain in zip(tiles, gains, strict=True)]


def align_exposure(frame: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """OpenCV's median threshold alignment, then the median ratio of the pixels as if the response were sRGB."""
    aligner = cv2.createAlignMTB(4)
    grays = (cv2.cvtColor(to_dtype(each, np.uint8), cv2.COLOR_RGB2GRAY) for each in (anchor, frame))
    linear = SRGB.decode(to_float(aligner.shiftMat(to_dtype(frame, np.uint8), aligner.calculateShift(*grays))))
    ratios = (SRGB.decode(anchor) + 1e-4) / (linear + 1e-4)
    return SRGB.encode(linear * np.median(ratios[anchor < 0.95]))
