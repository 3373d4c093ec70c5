"""Fitting how a camera made its JPEG, by alternating between a look and a spatial gain."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import DTypeLike

from colorops.color.apply import apply_look
from colorops.color.look import FINE_SIZE, Look
from colorops.errors import ColoropsError
from colorops.numerics.resize import downscale_image, resize_image
from colorops.pixels import to_float
from colorops.raw.gain import GainModel, apply_gain
from colorops.register import Pair, pair_up
from colorops.transfer import Fit, fit_look
from colorops.validation import ImageLike, attach_alpha, validate_image, validate_mask

_ITERATION_COUNT = 2
_KNEE = 0.8
_MAX_ERROR_RATIO = 0.9
"""The gain is kept only if it leaves at most this fraction of the error."""


@dataclass(frozen=True, eq=False)
class Development:
    """How a camera rendered one RAW file."""

    pair: Pair = field(repr=False)
    """The neutral rendering and the JPEG, registered."""
    fit: Fit
    gain: np.ndarray | None = field(default=None, repr=False)
    """A small map for the camera's vignetting correction and local tone mapping, if it applied any."""

    def apply(self, neutral: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
        """Render a neutral rendering of any size, in the colour space of the JPEG."""
        return apply_look(neutral, self.fit.look, gain=self.gain, dtype=dtype)

    def get_uniform_pair(self) -> Pair:
        """Return `pair` with the gain applied about its median, for fitting a look that has no gain."""
        if self.gain is None:
            return self.pair
        return replace(self.pair, image=apply_gain(self.pair.image, self.gain / np.median(self.gain)))


def raw_match(neutral: ImageLike, reference: ImageLike) -> np.ndarray:
    """Render the neutral rendering of a RAW file in the look of the camera's JPEG.

    Parameters
    ----------
    neutral : ndarray or PIL.Image.Image
        (H, W, 3) with a pure gamma curve, such as ``read_image("shot.dng").pixels``; uint8, uint16, or floats from
        0 to 1.
    reference : ndarray or PIL.Image.Image
        The JPEG: (h, w), (h, w, 3) or (h, w, 4). It may be cropped, rotated, or as small as 160 x 120 pixels.

    Returns
    -------
    ndarray
        The size, dtype and alpha of `neutral`, in the colour space of `reference`.

    Raises
    ------
    ColoropsError
        If an argument is invalid, or if `reference` shows another scene.

    Examples
    --------
    >>> neutral = read_image("shot.dng").pixels
    >>> rendered = raw_match(neutral, read_image("shot.jpg").pixels)
    >>> rendered.shape == neutral.shape, rendered.dtype.name
    (True, 'uint16')
    """
    pixels, alpha = validate_image("neutral", neutral)
    jpeg, jpeg_alpha = validate_image("reference", reference)
    development = fit_development(pixels, jpeg, validate_mask("reference", None, jpeg_alpha))
    if development is None:
        raise ColoropsError("reference shows another scene than neutral, or has too little detail to be registered")
    return attach_alpha(development.apply(pixels), alpha)


def fit_development(
    neutral: np.ndarray, reference: np.ndarray, reference_mask: np.ndarray | None = None
) -> Development | None:
    """Fit a full-size neutral rendering to its JPEG. Returns None if they do not register or the fit fails."""
    pair = pair_up(neutral, reference, reference_mask=reference_mask)
    if pair is None:
        return None
    initial = _fit_with_gain(pair)
    first_look = _add_shoulder(initial.fit.look)
    # The camera toned each pixel before anything was averaged. Under a steep curve the other order gives other colours
    # in foliage and noise, so the last fit starts from a rendering at full size.
    rendered = downscale_image(apply_look(neutral, first_look, gain=initial.gain), 2 * max(pair.valid.shape))
    rendered_pair = replace(pair, image=resize_image(to_float(rendered), pair.valid.shape))
    fit = _refine_look(first_look, [rendered_pair])
    return None if fit.failed_indices else replace(initial, fit=fit)


def fit_camera_look(pairs: Sequence[Pair]) -> Look:
    """Fit one look to several pairs of a neutral rendering and its JPEG."""
    initial = _add_shoulder(fit_look(pairs).look)
    return _refine_look(initial, [replace(pair, image=apply_look(pair.image, initial)) for pair in pairs]).look


def _add_shoulder(look: Look) -> Look:
    """Compress the values that `look` would clip, so that the next fit can distinguish highlights from saturation."""
    table = look.baked(FINE_SIZE).table
    excess = np.maximum(table - _KNEE, 0) / (1 - _KNEE)
    curvature = 1 - 1 / np.maximum(excess[-1, -1, -1], 1)  # brings the sensor's white to 1 exactly
    return Look(np.minimum(table, _KNEE) + (1 - _KNEE) * excess / (1 + curvature * excess))


def _refine_look(look: Look, rendered: Sequence[Pair]) -> Fit:
    """Compose `look` with a fit of its residual. `fit_look` expects a mild change, and a camera's is not."""
    fit = fit_look(rendered)
    return replace(fit, look=Look(fit.look(look.table, clip=False)))


def _fit_with_gain(pair: Pair) -> Development:
    plain = fit = fit_look([pair])
    model = GainModel(pair)
    for _ in range(_ITERATION_COUNT):
        gain, predicted_ratio = model.update(fit)
        if fit is plain and predicted_ratio > _MAX_ERROR_RATIO:
            return Development(pair, plain)
        fit = fit_look([replace(pair, image=apply_gain(pair.image, gain))])
    inliers = fit.inliers[0] | plain.inliers[0]
    with_gain, without_gain = Development(pair, fit, gain), Development(pair, plain)
    if _compute_error(with_gain, inliers) > _MAX_ERROR_RATIO * _compute_error(without_gain, inliers):
        return without_gain
    return with_gain


def _compute_error(development: Development, where: np.ndarray) -> float:
    pair, rendered = development.pair, development.apply(development.pair.image)
    return float(np.minimum(np.abs(rendered - pair.reference)[where], 0.05).mean()) if where.any() else 0.0
