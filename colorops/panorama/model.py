"""The photometric model, from a tile's values to log radiance and from there to the anchor's values.

    log_radiance = response(value) + exposure + curves(value) + spatial_terms(x, y)
    spatial_terms = vignetting + lens_shading + shading + scene_gain + residual_map
    result = inverse_response(log_radiance + mixing(log_radiance))

The response, the vignetting and the lens shading are shared by all tiles. The solver fits all terms but the last two,
as linear combinations of basis functions, which are scaled so that coefficients of about 1 are typical of real cameras.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from colorops.color.response import (
    LEVELS,
    TYPICAL_CURVE,
    build_curve_basis,
    build_response_basis,
    enforce_min_slope,
    get_level_indices,
)
from colorops.color.vignetting import CameraFrame
from colorops.register.warp import sample_image

GAMMA = 2.2

RESPONSE_BASIS = build_response_basis().astype(np.float32)
TONE_BASIS = build_curve_basis(0.7, 0.35, 0.15, 0.07, 0.03, 0.015).astype(np.float32)
CHANNEL_BASIS = np.insert(build_curve_basis(0.04, 0.03, 0.015, 0.01), 0, 3.0, axis=1).astype(np.float32)
"""The first column is constant: it is the exposure and the white balance."""
MIXING_AMPLITUDE = 0.08
_SHADING_AMPLITUDE, _SHADING_GRID_SIZE, _SHADING_SIGMA = 0.02, 5, 0.8
_VIGNETTING_AMPLITUDES = np.array([0.4, 0.05, 0.02])
LENS_SHADING_COLORS = np.array([[1, 1, 1]] * 2 + [[1, 0, 0]] * 3 + [[0, 0, 1]] * 3, np.float32)
"""The channels on which each term acts: x and y for brightness; x, y and the squared radius for red and for blue."""
_LENS_SHADING_AMPLITUDES = np.array([0.0007, 0.0007, *[0.0007, 0.0007, 0.005] * 2])
"""A row cannot tell a slope across the frame from one across the scene, so the slopes have a narrow prior."""
LENS_SHADING_X_TERMS = [0, 2, 5]
FIELD_TERM_COUNT = 6
_MID_GRAY = 0.46
_INVERSE_TABLE_SIZE = 1 << 16
_CONTRAST_LEVELS = get_level_indices(np.array([0.25, 0.75]))
_SATURATION_DIRECTION = GAMMA / MIXING_AMPLITUDE * np.array([[2, -1], [-1, -1], [-1, 2]]).ravel() / 3
"""The mixing coefficients that double the differences between the channels of a nearly gray color."""


def _create_slices(*lengths: int) -> list[slice]:
    return [slice(int(end - length), int(end)) for length, end in zip(lengths, np.cumsum(lengths), strict=True)]


# The index ranges of the terms within the shared coefficients, and within those of one tile.
RESPONSE, VIGNETTING, LENS_SHADING = _create_slices(
    RESPONSE_BASIS.shape[1], len(_VIGNETTING_AMPLITUDES), len(LENS_SHADING_COLORS)
)
TONE, SHADING, CHANNELS, MIXING = _create_slices(
    TONE_BASIS.shape[1], _SHADING_GRID_SIZE**2, 3 * CHANNEL_BASIS.shape[1], 6
)
SHARED_COEFFICIENT_COUNT, TILE_COEFFICIENT_COUNT = LENS_SHADING.stop, MIXING.stop


@dataclass(frozen=True)
class SpatialBasis:
    """The basis functions of the spatial terms at n coordinates, each float32 (n, term count)."""

    vignetting: np.ndarray
    lens_shading: np.ndarray
    shading: np.ndarray


def compute_spatial_basis(frame: CameraFrame, coordinates: np.ndarray) -> SpatialBasis:
    radial = frame.compute_vignetting_basis(coordinates)
    x, y = frame.normalize_coordinates(coordinates).T
    lens_shading = np.column_stack([x, y, *[x, y, radial[:, 0]] * 2]) * _LENS_SHADING_AMPLITUDES
    shading = frame.compute_shading_basis(coordinates, _SHADING_GRID_SIZE, _SHADING_SIGMA) * _SHADING_AMPLITUDE
    return SpatialBasis(*(each.astype(np.float32) for each in (radial * _VIGNETTING_AMPLITUDES, lens_shading, shading)))


def compute_field_basis(frame: CameraFrame, coordinates: np.ndarray) -> np.ndarray:
    """Return the (n, FIELD_TERM_COUNT) terms of a quadratic around the frame's center, in units of its mean side."""
    sides = np.multiply(frame.half_size, (frame.aspect_ratio, 1))
    x, y = (frame.normalize_coordinates(coordinates).clip(-1.5, 1.5) * sides / sides.sum()).T
    return np.column_stack([np.ones_like(x), x, y, x * x / 2, x * y, y * y / 2])


def compute_chromaticity(log_radiance: np.ndarray) -> np.ndarray:
    """Return two bounded opponent coordinates of (n, 3) log radiance. They are 0 for gray, and tend to 0 near black."""
    red, green, blue = np.exp(log_radiance.T / GAMMA)
    return np.stack([red - green, blue - green], 1) / ((red + green + blue) / 3 + 0.05)[:, None]


@dataclass(frozen=True)
class TileCorrection:
    """The model with the coefficients of one tile."""

    shared_coefficients: np.ndarray
    tile_coefficients: np.ndarray
    frame: CameraFrame
    scene_gain: np.ndarray = field(default_factory=lambda: np.zeros((FIELD_TERM_COUNT, 3)))
    """The coefficients of `compute_field_basis` for a log gain on which overlapping tiles agree."""
    residual_map: np.ndarray = field(default_factory=lambda: np.zeros((1, 1, 3), np.float32))
    """A low-resolution log gain for each channel, which spans the tile."""
    layer_tone: np.ndarray = field(default_factory=lambda: np.zeros(TONE_BASIS.shape[1]))
    """In an exposure layer other than the anchor's, the tone coefficients of a typical tile."""

    @cached_property
    def response_curve(self) -> np.ndarray:
        return enforce_min_slope(TYPICAL_CURVE + RESPONSE_BASIS @ self.shared_coefficients[RESPONSE])

    @cached_property
    def anchor_curve(self) -> np.ndarray:
        """The log radiance that a result has at each of `LEVELS`."""
        return enforce_min_slope(self.response_curve + TONE_BASIS @ self.layer_tone)

    @cached_property
    def curves(self) -> np.ndarray:
        """(3, len(LEVELS)): this tile's log radiance for each channel."""
        channel_curves = self.tile_coefficients[CHANNELS].reshape(3, -1) @ CHANNEL_BASIS.T
        return enforce_min_slope(self.response_curve + TONE_BASIS @ self.tile_coefficients[TONE] + channel_curves)

    @property
    def channel_stops(self) -> np.ndarray:
        """(3,): the gain of mid-gray at the center of the frame."""
        index = get_level_indices(np.array(_MID_GRAY))
        center_gain = self.compute_spatial_gain(compute_spatial_basis(self.frame, np.array([self.frame.center])))
        return (self.curves[:, index] - self.anchor_curve[index] + center_gain[0] + self.scene_gain[0]) / np.log(2)

    @property
    def contrast(self) -> float:
        """The factor on the range of the mid-tones in stops."""
        return float(np.ptp(self.curves[1, _CONTRAST_LEVELS]) / np.ptp(self.anchor_curve[_CONTRAST_LEVELS]))

    @property
    def saturation(self) -> float:
        """The relative change in saturation by the mixing."""
        return float(self.tile_coefficients[MIXING] @ _SATURATION_DIRECTION / np.sum(_SATURATION_DIRECTION**2))

    def adjust_rendering(self, log_contrast: float, saturation: float) -> TileCorrection:
        """Return a correction with these amounts added to its log `contrast` and `saturation`, keeping mid-gray."""
        coefficients, slope_basis = self.tile_coefficients.copy(), TONE_BASIS[:, 0]
        slope = (
            np.expm1(log_contrast) * np.ptp(self.curves[1, _CONTRAST_LEVELS]) / np.ptp(slope_basis[_CONTRAST_LEVELS])
        )
        coefficients[TONE.start] += slope
        offset = slope * slope_basis[get_level_indices(np.array(_MID_GRAY))]
        coefficients[CHANNELS][:: CHANNEL_BASIS.shape[1]] -= offset / CHANNEL_BASIS[0, 0]
        coefficients[MIXING] += saturation * _SATURATION_DIRECTION
        return replace(self, tile_coefficients=coefficients)

    @property
    def vignetting_stops(self) -> float:
        """The gain of the corners."""
        return float(_VIGNETTING_AMPLITUDES[0] * self.shared_coefficients[VIGNETTING][0] / np.log(2))

    def compute_spatial_gain(self, basis: SpatialBasis) -> np.ndarray:
        """Return the (n, 3) log gain of the spatial terms that the solver fits."""
        gray = basis.vignetting @ self.shared_coefficients[VIGNETTING] + basis.shading @ self.tile_coefficients[SHADING]
        return gray[:, None] + basis.lens_shading * self.shared_coefficients[LENS_SHADING] @ LENS_SHADING_COLORS

    def compute_log_gain(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the (n, 3) log gain of all spatial terms, the residual map included, at (n, 2) `coordinates`."""
        points = np.asarray(coordinates * self.residual_map.shape[1::-1] - 0.5, np.float32)
        spatial_gain = self.compute_spatial_gain(compute_spatial_basis(self.frame, coordinates))
        scene_gain = compute_field_basis(self.frame, coordinates) @ self.scene_gain
        return spatial_gain + scene_gain + sample_image(self.residual_map, points[None])[0]

    def apply_mixing(self, log_radiance: np.ndarray) -> np.ndarray:
        """Give (n, 3) log radiance the hues and the saturation of the anchor."""
        matrix = MIXING_AMPLITUDE * self.tile_coefficients[MIXING].reshape(3, 2).T
        return log_radiance + compute_chromaticity(log_radiance) @ matrix

    def decode_colors(self, colors: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """Return the corrected log radiance of the tile's (n, 3) `colors` at (n, 2) `coordinates`."""
        log_radiance = self.curves[np.arange(3), get_level_indices(colors)]
        return self.apply_mixing(log_radiance + self.compute_log_gain(coordinates))

    def encode_radiance(self, log_radiance: np.ndarray) -> np.ndarray:
        """Return the anchor's values for `log_radiance`."""
        low, high = self.anchor_curve[[0, -1]].tolist()
        table = np.interp(np.linspace(low, high, _INVERSE_TABLE_SIZE), self.anchor_curve, LEVELS).astype(np.float32)
        positions = (log_radiance - low) * ((_INVERSE_TABLE_SIZE - 1) / (high - low)) + 0.5
        return table.take(positions.astype(np.int32), mode="clip")
