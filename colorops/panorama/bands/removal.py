"""The stages of `pano-harmonize --stitched` on arrays: estimate the gain that the stitcher left, and divide it out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import DTypeLike

from colorops.color.perceptual import from_perceptual, to_perceptual
from colorops.color.space import SRGB, ColorSpace
from colorops.errors import ArgumentError
from colorops.numerics.resize import downscale_image, resize_image, resize_mask
from colorops.panorama.bands.cuts import Cut, find_cuts, refine_cut, render_cuts, resample_rows
from colorops.panorama.bands.ends import has_matching_ends, measure_end_step
from colorops.panorama.bands.features import MAX_USABLE_VALUE, TO_RGB
from colorops.panorama.bands.smooth_gain import MAX_ASPECT_RATIO, estimate_gradient, integrate_gradient
from colorops.panorama.model import GAMMA
from colorops.pixels import get_max_value, to_dtype, to_float, to_rgb
from colorops.validation import ImageLike, attach_alpha, validate_image, validate_mask, validate_number

MIN_SIZE = 32
_CUT_ROW_COUNT = 640
_GAIN_ROW_COUNT = 32


@dataclass(frozen=True)
class BandModel:
    """The log gain in a panorama, on the axes of `TO_OPPONENT`. That of a vertical panorama is transposed."""

    smooth: np.ndarray
    """(rows, columns, 3)."""
    cuts: Sequence[Cut]
    is_circle: bool
    is_vertical: bool

    @property
    def has_bands(self) -> bool:
        return bool(self.cuts) or bool(self.smooth.any())

    def compute_stops(self) -> np.ndarray:
        """Return a small (h, w, 3) map of the stops that are removed from red, green and blue."""
        shape = self.smooth.shape[1] // 2, self.smooth.shape[1]
        stops = (resize_image(self.smooth, shape) + render_cuts(self.cuts, shape)) @ TO_RGB.T * GAMMA / np.log(2)
        return stops.swapaxes(0, 1) if self.is_vertical else stops

    def scale(self, strength: float) -> BandModel:
        cuts = [replace(cut, steps=strength * cut.steps) for cut in self.cuts if strength]
        return replace(self, smooth=strength * self.smooth, cuts=cuts)

    def apply(self, image: np.ndarray, space: ColorSpace, dtype: DTypeLike) -> np.ndarray:
        """Correct a uint8 or uint16 (H, W, 3) `image` in `space`, into either of those types."""
        from colorops.panorama.bands.kernels import apply_gain

        codes = np.ascontiguousarray(cv2.transpose(image) if self.is_vertical else image)
        height, width = codes.shape[:2]
        levels, fine_levels = (
            np.linspace(0, 1, get_max_value(each) + 1, dtype=np.float32)[:, None].repeat(3, 1)
            for each in (codes.dtype, np.uint16)
        )
        # Cubic interpolation, because the corners of a bilinear one would show in a clear sky.
        log_gain = cv2.resize(self.smooth @ -TO_RGB.T, (width, _GAIN_ROW_COUNT), interpolation=cv2.INTER_CUBIC)
        positions = np.empty((height, len(self.cuts)))
        cut_gains = np.empty((height, len(self.cuts), 3), np.float32)
        for index, cut in enumerate(self.cuts):
            positions[:, index] = resample_rows(cut.positions, height) * width
            cut_gains[:, index] = np.exp(resample_rows(cut.steps, height) @ -TO_RGB.T)
        decoding = np.ascontiguousarray(to_perceptual(levels, space).T, np.float32)
        encoding = np.ascontiguousarray(to_dtype(from_perceptual(fine_levels, space), dtype).T)
        result = np.empty(codes.shape, dtype)
        apply_gain(codes, decoding, np.exp(log_gain, dtype=np.float32), positions, cut_gains, encoding, result)
        return cv2.transpose(result) if self.is_vertical else result


def remove_bands(image: ImageLike, *, strength: float = 1.0, seams: Sequence[float] = ()) -> np.ndarray:
    """Remove the bands of exposure and color that a stitcher left in a finished panorama.

    Parameters
    ----------
    image : ndarray or PIL.Image.Image
        An sRGB panorama: (H, W), (H, W, 3) or (H, W, 4); uint8, uint16, or floats from 0 to 1.
    strength : float
        0 is no effect, and 1 the full effect.
    seams : sequence of float
        The approximate positions of the seams, in percent of the longer side. By default they are detected.

    Returns
    -------
    ndarray
        (H, W, 3) in the image's dtype; (H, W, 4) if it has alpha. Without bands, the values are unchanged.

    Raises
    ------
    ColoropsError
        If an argument is invalid.

    Examples
    --------
    >>> photo = skimage.data.rocket()
    >>> banded = np.hstack([photo[:, :200], np.uint8(photo[:, 200:] * 0.85)])
    >>> left, right = remove_bands(banded, seams=[31])[:100, 199:201].mean((0, 2))
    >>> bool(abs(left - right) < 1)
    True
    """
    pixels, alpha = validate_image("image", image)
    codes = to_rgb(pixels if pixels.dtype == np.uint8 else to_dtype(pixels, np.uint16))
    positions = [validate_number(f"seams[{index}]", value, 0, 100) for index, value in enumerate(seams)]
    strength = validate_number("strength", strength, 0, 2)
    model = fit_bands(codes, validate_mask("image", None, alpha), SRGB, positions).scale(strength)
    result = to_dtype(model.apply(codes, SRGB, codes.dtype), pixels.dtype) if model.has_bands else to_rgb(pixels).copy()
    return attach_alpha(result, alpha)


def fit_bands(
    image: np.ndarray, mask: np.ndarray | None, space: ColorSpace, seams: Sequence[float], is_circle: bool | None = None
) -> BandModel:
    """Estimate the bands of a full-size uint8 or uint16 (H, W, 3) `image`. `seams` are in percent of its longer side.

    Unless `is_circle` is given, it is true if the two ends of the image continue each other.
    """
    if min(image.shape[:2]) < MIN_SIZE:
        raise ArgumentError(f"a panorama must be at least {MIN_SIZE} pixels a side, got {image.shape[1::-1]}")
    is_vertical, positions = len(image) > image.shape[1], np.array(seams) / 100
    scale = min(1, _CUT_ROW_COUNT / min(image.shape[:2]), _CUT_ROW_COUNT * MAX_ASPECT_RATIO / max(image.shape[:2]))
    proxy = downscale_image(image, round(scale * max(image.shape[:2])))
    mask = resize_mask(mask, proxy.shape)
    if is_vertical:
        image, proxy, mask = image.swapaxes(0, 1), cv2.transpose(proxy), mask.T.copy()
    values = to_perceptual(to_float(proxy), space)
    is_circle = not is_vertical and (has_matching_ends(values, mask) if is_circle is None else is_circle)

    def read_pixels(columns: np.ndarray) -> np.ndarray:
        return to_perceptual(to_float(image[np.arange(len(image))[:, None], columns]), space)

    cuts = find_cuts(values, mask, positions)
    end_step = measure_end_step(values, mask) if is_circle else np.zeros(3, np.float32)
    if cuts or end_step.any():
        log_gain = render_cuts(cuts, mask.shape)
        if is_circle:  # the network sees both ends side by side
            log_gain -= np.linspace(0, 1, mask.shape[1], dtype=np.float32)[:, None] * (end_step + log_gain[:, -1:])
        values = np.where(values < MAX_USABLE_VALUE, values * np.exp(cv2.transform(log_gain, -TO_RGB)), 1)
    gradient = estimate_gradient(values, mask, positions, is_circle=is_circle, has_cuts=bool(cuts))
    cuts = [refine_cut(cut, (len(image), image.shape[1]), read_pixels) for cut in cuts]
    return BandModel(integrate_gradient(gradient, cuts, end_step if is_circle else None), cuts, is_circle, is_vertical)


def parse_seams(text: str) -> list[float]:
    """Return the percentages of a `--seams` value, such as "25, 50%, 75"."""
    words = re.findall(r"[^,;%\s]+", text)
    if not all(re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", word) and float(word) <= 100 for word in words):
        raise ArgumentError(
            f"seams must be percentages of the length from 0 to 100, such as 25,50,75, got {text!r:.80}"
        )
    return list(map(float, words))
