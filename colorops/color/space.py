"""RGB color spaces, read from ICC profiles through Little CMS."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np

from colorops.errors import ArgumentError, ColoropsError
from colorops.validation import validate_choice

_KNOTS = np.linspace(0, 1, 4097)
D65, _D50 = (0.3127, 0.329), (0.3457, 0.3585)


@dataclass(frozen=True, eq=False)
class ColorSpace:
    """An RGB color space of three primaries and three transfer curves, which nearly every RGB profile describes.

    Get one from `Image.space` or `ColorSpace.load`. Pixels in a space are its encoded values, from 0 to 1.

    Attributes
    ----------
    icc : bytes
        The ICC profile.
    to_xyz : ndarray
        (3, 3), from linear RGB to XYZ under D50.
    curves : ndarray
        (3, K), the linear values at evenly spaced encoded values.

    Examples
    --------
    >>> srgb = ColorSpace.load("srgb")
    >>> [round(value, 3) for value in srgb.decode(np.array([0.0, 0.5, 1.0])).tolist()]
    [0.0, 0.214, 1.0]
    >>> srgb.is_equivalent(ColorSpace.load("p3"))
    False
    """

    icc: bytes = field(repr=False)
    to_xyz: np.ndarray
    curves: np.ndarray = field(repr=False)

    @staticmethod
    def load(profile: str | bytes) -> ColorSpace:
        """Return the space named "srgb", "p3", "adobe-rgb" or "prophoto", or that of an RGB ICC profile's bytes."""
        if not isinstance(profile, bytes):
            return NAMED_SPACES[validate_choice("profile", profile, list(NAMED_SPACES))]
        if get_profile_model(profile) != "rgb" or (space := parse_profile(profile)) is None:
            raise ArgumentError(
                f"profile must be an RGB ICC profile of primaries and curves, got {len(profile)} other bytes"
            )
        return space

    def decode(self, rgb: np.ndarray) -> np.ndarray:
        """Return the linear values of encoded (..., 3) floats, extrapolated beyond 0 and 1."""
        return np.stack([_interpolate_curve(rgb[..., c], _KNOTS, curve) for c, curve in enumerate(self.curves)], -1)

    def encode(self, linear: np.ndarray) -> np.ndarray:
        """Return the encoded values of linear (..., 3) floats: the inverse of `decode`."""
        return np.stack([_interpolate_curve(linear[..., c], curve, _KNOTS) for c, curve in enumerate(self.curves)], -1)

    def is_equivalent(self, other: ColorSpace) -> bool:
        """Return whether both define the same colors. Vendors' profiles of one space differ in their last digits."""
        return self.icc == other.icc or (
            np.allclose(self.to_xyz, other.to_xyz, atol=1e-3) and np.allclose(self.curves, other.curves, atol=3e-4)
        )

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return parse_profile, (self.icc,)


def _interpolate_curve(values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    magnitude, slope = np.abs(values), (y[-1] - y[-65]) / (x[-1] - x[-65])
    return np.copysign(np.interp(magnitude, x, y) + np.maximum(magnitude - x[-1], 0) * slope, values).astype(np.float32)


def convert_colors(rgb: np.ndarray, source: ColorSpace, target: ColorSpace) -> np.ndarray:
    """Convert (..., 3) floats to `target`. Out-of-gamut colors are not clipped to the range 0 to 1."""
    if source.is_equivalent(target):
        return rgb
    return target.encode(source.decode(rgb) @ np.linalg.solve(target.to_xyz, source.to_xyz).T.astype(np.float32))


def get_profile_model(icc: bytes) -> str:
    """Return the profile's color model: "rgb", "gray", "cmyk" or "lab"."""
    return icc[16:20].decode("latin-1").strip().lower()


def transform_profile(samples: np.ndarray, source: bytes, target: bytes) -> np.ndarray:
    """Convert an image between any two profiles, with the relative colorimetric intent."""
    try:
        return imagecodecs.cms_transform(
            samples,
            source,
            target,
            colorspace=get_profile_model(source),
            outcolorspace=get_profile_model(target),
            intent=1,
        )
    except (imagecodecs.CmsError, ValueError) as error:
        raise ColoropsError("its ICC profile is damaged. Assign the right profile in a photo editor") from error


@lru_cache(16)
def parse_profile(icc: bytes) -> ColorSpace | None:
    """Return the space of an RGB profile, or None for a table-based profile that no primaries and curves describe."""

    def compute_xyz(rgb: np.ndarray) -> np.ndarray:
        return transform_profile(rgb[None].astype(np.float32), icc, imagecodecs.cms_profile("xyz"))[0].astype(float)

    to_xyz = compute_xyz(np.eye(3)).T
    if abs(np.linalg.det(to_xyz)) < 1e-3:
        return None
    curves = np.linalg.solve(to_xyz, compute_xyz(_KNOTS[:, None].repeat(3, 1)).T)
    # A strictly rising curve has an inverse, also where a profile's table starts with a run of zeros.
    space = ColorSpace(icc, to_xyz, np.maximum.accumulate(curves, 1) + 1e-9 * _KNOTS)
    probes = np.indices((5, 5, 5)).reshape(3, -1).T / 4
    return space if np.allclose(space.decode(probes) @ to_xyz.T, compute_xyz(probes), atol=2e-3) else None


@lru_cache(16)
def is_output_profile(icc: bytes) -> bool:
    """Return whether colors can be converted into an RGB profile. A scanner's table-based profile may be one-way."""
    try:
        return (
            parse_profile(icc) is not None or transform_profile(np.zeros((1, 1, 3), np.float32), SRGB.icc, icc).size > 0
        )
    except ColoropsError:
        return False


def decode_recorded_space(text: str) -> ColorSpace:
    """Return the space whose profile a look file records in base64."""
    try:
        space = parse_profile(base64.b64decode(text))
    except ValueError, ColoropsError:
        space = None
    if space is None:
        raise ColoropsError("the colour space recorded in it is damaged. Save the look again")
    return space


def build_rgb_profile(
    white: Sequence[float], primaries: Sequence[float], name: str = "Custom RGB", **curve: Any
) -> bytes:
    """Build a profile from the xy of white and of red, green and blue, and a `gamma` or a `transferfunction`."""
    xyy = np.insert(np.reshape(primaries, (3, 2)), 2, 1, axis=1).ravel().tolist()
    icc = imagecodecs.cms_profile("rgb", whitepoint=(*white, 1), primaries=xyy, **curve)
    return _reset_timestamp(icc).replace("RGB built-in".encode("utf-16-be"), name[:12].ljust(12).encode("utf-16-be"))


def _reset_timestamp(icc: bytes) -> bytes:
    """Little CMS stamps the time into a profile, which would make equal results differ."""
    return icc[:24] + bytes([7, 208, 0, 1, 0, 1]) + bytes(6) + icc[36:]


def _build_space(icc: bytes) -> ColorSpace:
    space = parse_profile(icc)
    assert space
    return space


SRGB = _build_space(_reset_timestamp(imagecodecs.cms_profile("srgb")))
ADOBE_RGB = _build_space(build_rgb_profile(D65, (0.64, 0.33, 0.21, 0.71, 0.15, 0.06), "Adobe RGB", gamma=563 / 256))
DISPLAY_P3 = _build_space(
    build_rgb_profile(
        D65, (0.68, 0.32, 0.265, 0.69, 0.15, 0.06), "Display P3", transferfunction=np.float32(SRGB.curves[0, ::4])
    )
)
_PROPHOTO_PRIMARIES = (0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001)
PROPHOTO = _build_space(build_rgb_profile(_D50, _PROPHOTO_PRIMARIES, "ProPhoto RGB", gamma=1.8))
WIDE = _build_space(build_rgb_profile(_D50, _PROPHOTO_PRIMARIES, "ProPhoto 2.2", gamma=2.2))
"""ProPhoto's primaries with a pure gamma of 2.2: it contains the gamut of sensors and scanners, and a gain on its
encoded values is a gain on the linear values."""
NAMED_SPACES = {"srgb": SRGB, "p3": DISPLAY_P3, "adobe-rgb": ADOBE_RGB, "prophoto": PROPHOTO}
