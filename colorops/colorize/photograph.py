"""The photograph within a scan: without the scanner's lid and the print's border, at the sizes that analysis needs."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from colorops.color.lab import to_lab
from colorops.color.space import ColorSpace
from colorops.colorize.border import Border, find_border
from colorops.numerics.resize import downscale_image

PROXY_SIZE = 2048
"""The longer side of the largest copy that is analysed. Only small prints and small faces need this much."""
WORKING_SIZE = 512

type Box = tuple[float, float, float, float]
"""Top, left, height and width, as fractions of an image."""


def get_slices(box: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Return the rows and columns of `box` in an image of `shape`; at least one of each."""
    rows, columns = (
        slice(first := min(round(start * length), length - 1), max(round((start + extent) * length), first + 1))
        for start, extent, length in zip(box[:2], box[2:], shape, strict=False)
    )
    return rows, columns


@dataclass(frozen=True, eq=False)
class Photograph:
    proxy: np.ndarray
    """The whole scan, at most PROXY_SIZE long and encoded in `space`."""
    space: ColorSpace
    border: Border
    box: Box
    """The upright rectangle of `proxy` that holds only photograph."""
    lab: np.ndarray
    """That rectangle in CIELAB, at most WORKING_SIZE long."""

    @classmethod
    def locate(cls, scan: np.ndarray, space: ColorSpace, alpha: np.ndarray | None = None) -> Self:
        """Find the photograph in `scan`. Pixels whose `alpha` is 0 count as white paper."""
        proxy = downscale_image(scan, PROXY_SIZE)
        if proxy.dtype.kind == "f":
            proxy = np.nan_to_num(proxy).clip(0, 1)
        if alpha is not None:
            is_visible = downscale_image((alpha > 0).view(np.uint8) * np.uint8(255), PROXY_SIZE) == 255
            white = 1 if proxy.dtype.kind == "f" else np.iinfo(proxy.dtype).max
            proxy = np.where(is_visible.reshape(*proxy.shape[:2], *[1] * (proxy.ndim - 2)), proxy, white)
        lab = to_lab(downscale_image(proxy, WORKING_SIZE), space)
        border = find_border(lab[..., 0])
        rows, columns = border.get_slices(lab.shape)
        height, width = lab.shape[:2]
        lab = lab[rows, columns]
        box = rows.start / height, columns.start / width, lab.shape[0] / height, lab.shape[1] / width
        photograph = cls(proxy, space, border, box, lab)
        if max(lab.shape) < 0.75 * WORKING_SIZE < max(proxy.shape):
            return replace(photograph, lab=photograph.crop((0, 0, 1, 1), WORKING_SIZE))
        return photograph

    def crop(self, box: Box, max_size: int) -> np.ndarray:
        """Return `box`, in fractions of the photograph, as CIELAB from the best resolution that there is."""
        pixels = self.proxy[get_slices(self.box, self.proxy.shape)]
        return to_lab(downscale_image(pixels[get_slices(box, pixels.shape)], max_size), self.space)

    def pad_to_scan(self, values: np.ndarray) -> np.ndarray:
        """Return a map over the photograph as one over the whole scan, with zeros on the border."""
        scale = max(values.shape) / max(self.proxy.shape[:2])
        result = np.zeros([max(1, round(scale * length)) for length in self.proxy.shape[:2]], np.float32)
        region = get_slices(self.box, result.shape)
        result[region] = cv2.resize(values, result[region].shape[::-1], interpolation=cv2.INTER_AREA)
        return result
