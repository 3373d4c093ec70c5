"""Application of a tile's correction at full size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import DTypeLike

from colorops.color.apply import apply_look, convert_image
from colorops.color.look import Look
from colorops.color.opponent import LUMA
from colorops.color.perceptual import from_perceptual, to_perceptual
from colorops.color.response import LEVELS
from colorops.color.space import ColorSpace, convert_colors
from colorops.panorama.highlights import restore_highlights
from colorops.panorama.model import GAMMA, TileCorrection
from colorops.pixels import to_dtype, to_rgb
from colorops.register.warp import make_pixel_grid

_GAIN_MAP_SHAPE = 64, 128
_LUT_SIZE = 49
_HEADROOM = 0.15
"""The log radiance by which the LUT extends beyond white, where channel mixing can still lower a channel."""


@dataclass(frozen=True)
class TileTransform:
    """The parameters that render one tile."""

    correction: TileCorrection
    highlight_tables: np.ndarray
    """See `fit_highlight_tables`."""
    space: ColorSpace
    """The color space in which `correction` was fitted."""
    is_gray: bool

    def build_look(self, tile_space: ColorSpace) -> Look:
        """Return the correction without its spatial terms, from `space` to `tile_space`.

        Between the shaper and the LUT, values are a power of radiance, so that a gain there removes vignetting.
        """
        correction = self.correction
        log_white = correction.anchor_curve[-1] + _HEADROOM
        values = to_perceptual(np.linspace(0, 1, 4096)[:, None].repeat(3, 1), self.space)
        log_radiance = np.column_stack([np.interp(values[:, c], LEVELS, correction.curves[c]) for c in range(3)])
        black, toe = np.exp((correction.anchor_curve[[0, 8]] - log_white) / GAMMA)

        def evaluate_nodes(nodes: np.ndarray) -> np.ndarray:
            mixed = correction.apply_mixing(GAMMA * np.log(np.maximum(nodes, 1e-6)) + np.float32(log_white))
            rgb = correction.encode_radiance(mixed)
            # Linear extrapolation below black avoids a discontinuous slope between two nodes.
            rgb += np.minimum(nodes - black, 0) * (LEVELS[8] / (toe - black))
            rgb = (rgb @ LUMA)[:, None].repeat(3, 1) if self.is_gray else rgb
            return convert_colors(from_perceptual(rgb, self.space), self.space, tile_space)

        shaper = np.exp((log_radiance - log_white) / GAMMA).astype(np.float32)
        return replace(Look.sample(evaluate_nodes, _LUT_SIZE), shaper=shaper, source=self.space, target=tile_space)

    def apply(
        self, image: np.ndarray, look: Look, *, dtype: DTypeLike | None = None, strength: float = 1
    ) -> np.ndarray:
        """Correct an (H, W, 3) or (H, W) tile of any size with its `build_look`. It is and stays in `look.target`."""
        coordinates = (make_pixel_grid(_GAIN_MAP_SHAPE).reshape(-1, 2) + 0.5) / _GAIN_MAP_SHAPE[::-1]
        gain = np.exp(self.correction.compute_log_gain(coordinates) / GAMMA).reshape(*_GAIN_MAP_SHAPE, 3)
        is_in_space = look.target.is_equivalent(self.space)
        source = image if is_in_space else convert_image(image, look.target, self.space, np.uint16)
        result = apply_look(source, look, gain=gain, dtype=dtype or image.dtype)
        restore_highlights(image, result, self.highlight_tables, look.target)
        if strength != 1:
            cv2.addWeighted(result, strength, to_rgb(to_dtype(image, result.dtype)), 1 - strength, 0, result)
        return result
