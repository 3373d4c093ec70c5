"""The stages of `hdr-align` on arrays: fit a bracket, then transform, merge or fuse its frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import DTypeLike

from colorops.color.apply import convert_image
from colorops.color.space import SRGB, ColorSpace
from colorops.errors import ArgumentError
from colorops.hdr.bracket import Bracket, Exposure, solve_bracket
from colorops.hdr.frame import MIN_PROXY_SIZE, PROXY_SIZE, Frame
from colorops.hdr.fusion import TONING_RANGES, Toning, fuse_radiance
from colorops.hdr.merge import merge_frames
from colorops.hdr.registration import warp_image
from colorops.hdr.rendering import (
    FULL_WINDOW,
    Window,
    apply_exposure_curves,
    build_exposure_curves,
    compute_common_window,
    compute_region_warp,
    get_window_slices,
    warp_region,
)
from colorops.pixels import to_dtype, to_rgb
from colorops.validation import (
    ImageLike,
    attach_alpha,
    validate_images,
    validate_index,
    validate_mask,
    validate_number,
    validate_type,
)

MAX_FRAME_SIZE = 32000
"""OpenCV's warps address pixels with 16 bits."""


@dataclass(frozen=True)
class FrameTransform:
    """Maps one frame to the geometry and the exposure of its anchor."""

    exposure: Exposure
    curves: np.ndarray | None
    """None leaves the values unchanged."""
    space: ColorSpace
    """The colour space in which `curves` apply."""
    window: Window

    def apply(self, pixels: np.ndarray, space: ColorSpace, dtype: DTypeLike, strength: float = 1) -> np.ndarray:
        """Transform uint8 or uint16 `pixels`, which are and stay in `space`. Curves render in `dtype`."""
        fill = self.exposure.border_fill.decode() if self.exposure.border_fill else None
        if self.curves is not None:
            identity = np.linspace(0, 1, len(self.curves))[:, None]
            curves = identity + strength * (self.curves - identity)
            pixels = convert_image(pixels, space, self.space)
            pixels = apply_exposure_curves(pixels, curves, dtype if space.is_equivalent(self.space) else np.uint16)
            pixels = convert_image(pixels, self.space, space)
            fill = None if fill is None else apply_exposure_curves(fill, curves, np.uint16)
        if fill is not None:
            pixels, fill = to_rgb(pixels), convert_image(fill, self.space, space)
        return warp_region(pixels, self.exposure, fill, *get_window_slices(self.window, pixels.shape))

    def warp_alpha(self, alpha: np.ndarray | None) -> np.ndarray | None:
        """Register an alpha channel. The area that the frame does not cover becomes transparent."""
        if alpha is None:
            return None
        geometry = compute_region_warp(self.exposure, alpha.shape, *get_window_slices(self.window, alpha.shape))
        return warp_image(alpha, *geometry, border=cv2.BORDER_CONSTANT)


@dataclass(frozen=True)
class BracketModel:
    """A fitted bracket, with the colour space of its response and the window of its results."""

    bracket: Bracket
    space: ColorSpace
    window: Window

    def get_transform(self, index: int, *, keep_exposure: bool) -> FrameTransform:
        exposure = self.bracket.exposures[index]
        keeps_values = keep_exposure or index == self.bracket.anchor
        curves = None if keeps_values else build_exposure_curves(exposure, self.bracket.response)
        # Only merging needs the maps, which would otherwise stay in memory for every frame of a batch.
        exposure = replace(exposure, weight_map=np.empty(0), drift_gain=None, moved_mask=np.empty(0))
        return FrameTransform(exposure, curves, self.space, self.window)

    def merge(self, read_frame: Callable[[int], np.ndarray]) -> np.ndarray:
        """Return the radiance. `read_frame` gives the uint8 or uint16 RGB frame of an index, in `space`."""
        return merge_frames(self.bracket, read_frame, self.window)

    def fuse(self, radiance: np.ndarray, dtype: DTypeLike, toning: Toning) -> np.ndarray:
        """Tone-map the result of `merge`."""
        return fuse_radiance(radiance, self.bracket, dtype, toning)

    def crop_alpha(self, alpha: np.ndarray | None) -> np.ndarray | None:
        """Crop the anchor's alpha channel to the window."""
        return None if alpha is None else alpha[get_window_slices(self.window, alpha.shape)].copy()


def fit_bracket(
    frames: Sequence[Frame],
    *,
    anchor: int | None,
    stops: Sequence[float] | None,
    crop: bool,
    space: ColorSpace,
    is_raw: bool = False,
    for_merging: bool = True,
) -> BracketModel:
    """Fit the proxies of one bracket; see `solve_bracket`."""
    bracket = solve_bracket(
        frames, anchor=anchor, nominal_stops=stops, space=space, is_raw=is_raw, for_merging=for_merging
    )
    return BracketModel(bracket, space, compute_common_window(bracket.exposures) if crop else FULL_WINDOW)


def validate_frame_size(name: str, width: int, height: int) -> None:
    """Raise `ArgumentError` unless a frame of this size can be registered and warped."""
    if max(width, height) > MAX_FRAME_SIZE:
        raise ArgumentError(f"{name} must be at most {MAX_FRAME_SIZE:,} pixels long, got {width}x{height}. Reduce it")
    if round(min(width, height) * min(1, PROXY_SIZE / max(width, height))) < MIN_PROXY_SIZE:
        raise ArgumentError(
            f"{name} is too small or too narrow to register, at {width}x{height} pixels. The minimum is "
            f"{MIN_PROXY_SIZE} pixels, and the maximum aspect ratio {PROXY_SIZE // MIN_PROXY_SIZE}"
        )


@dataclass(frozen=True)
class Aligned:
    """The result of `align_bracket`, which renders on request."""

    images: Sequence[np.ndarray]
    alphas: Sequence[np.ndarray | None]
    model: BracketModel

    @property
    def ev(self) -> list[float]:
        """Each image's stops from the anchor; brighter is positive."""
        return [exposure.ev for exposure in self.model.bracket.exposures]

    def frame(self, index: int, *, keep_exposure: bool = False) -> np.ndarray:
        """Return one image as RGB in its own dtype and with its alpha, in the anchor's geometry and exposure."""
        index = validate_index("index", index, len(self.images))
        pixels = _to_integer_rgb(self.images[index])
        transform = self.model.get_transform(index, keep_exposure=keep_exposure)
        pixels = to_dtype(transform.apply(pixels, self.model.space, pixels.dtype), self.images[index].dtype)
        return attach_alpha(pixels, transform.warp_alpha(self.alphas[index]))

    def merge(self) -> np.ndarray:
        """Return linear radiance without ghosts: float32 (H, W, 3), with the anchor's white at 1."""
        return self.model.merge(lambda index: _to_integer_rgb(self.images[index]))

    def fuse(
        self, *, exposure: float = 0, highlights: float = 1, temperature: float = 0, tint: float = 0
    ) -> np.ndarray:
        """Return a finished image without ghosts, in the anchor's dtype and with its alpha.

        The arguments are those of `align_files`.
        """
        values = {"exposure": exposure, "highlights": highlights, "temperature": temperature, "tint": tint}
        toning = Toning(**{name: validate_number(name, value, *TONING_RANGES[name]) for name, value in values.items()})
        anchor = self.model.bracket.anchor
        pixels = to_dtype(self.model.fuse(self.merge(), np.uint16, toning), self.images[anchor].dtype)
        return attach_alpha(pixels, self.model.crop_alpha(self.alphas[anchor]))


def align_bracket(
    images: Sequence[ImageLike],
    *,
    anchor: int | None = None,
    stops: Sequence[float] | None = None,
    crop: bool = False,
    space: ColorSpace = SRGB,
) -> Aligned:
    """Register the exposures of one scene, and estimate their stops and the camera's response.

    Parameters
    ----------
    images : sequence of ndarray or PIL.Image.Image
        2 to 15 images of one size, in any order: (H, W), (H, W, 3) or (H, W, 4); uint8, uint16, or floats from 0 to 1.
    anchor : int, optional
        The index of the image whose geometry and exposure the others take; by default the middle exposure.
    stops : sequence of float, optional
        The nominal stops of the images, from any origin. If the pixels agree with them, they fix the scale.
    crop : bool
        Whether results are cropped to the area that all images cover.
    space : ColorSpace
        The colour space of the images.

    Returns
    -------
    Aligned
        With `ev`, `frame(index)`, `merge()` and `fuse()`.

    Raises
    ------
    ColoropsError
        If an argument is invalid, or if there are too few or too many images, or if one cannot be aligned.

    Examples
    --------
    >>> photo = skimage.data.coffee()
    >>> aligned = align_bracket([photo, photo // 2], anchor=0)
    >>> aligned.ev[1] < 0, aligned.merge().dtype.name, aligned.fuse().shape
    (True, 'float32', (400, 600, 3))
    """
    validated = validate_images("images", images)
    sizes = {pixels.shape[:2] for pixels, _ in validated}
    if len(sizes) > 1:
        raise ArgumentError(f"images must be of one size, got {[pixels.shape for pixels, _ in validated]}")
    for height, width in sizes:
        validate_frame_size("each of images", width, height)
    if stops is not None:
        stops = [validate_number(f"stops[{index}]", value) for index, value in enumerate(stops)]
        if len(stops) != len(validated):
            raise ArgumentError(f"stops must have one item for each of the {len(validated)} images, got {len(stops)}")
    anchor = None if anchor is None else validate_index("anchor", anchor, len(validated))
    frames = [
        Frame(_to_integer_rgb(pixels), validate_mask("images", None, alpha)).downscale(PROXY_SIZE)
        for pixels, alpha in validated
    ]
    model = fit_bracket(frames, anchor=anchor, stops=stops, crop=crop, space=validate_type("space", space, ColorSpace))
    return Aligned([pixels for pixels, _ in validated], [alpha for _, alpha in validated], model)


def _to_integer_rgb(image: np.ndarray) -> np.ndarray:
    return to_rgb(image if image.dtype == np.uint8 else to_dtype(image, np.uint16))
