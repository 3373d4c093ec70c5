"""The images that the front end shows: colour-managed JPEGs without their files' metadata."""

import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from colorops.batch.report import Item
from colorops.color.apply import convert_image
from colorops.color.space import DISPLAY_P3, SRGB
from colorops.errors import ColoropsError
from colorops.files.formats import JPEG
from colorops.files.image import Image, Metadata
from colorops.files.read import decode_image, read_preview
from colorops.files.write import Encoding, encode_image
from colorops.operators.conversion import convert_raw_output
from colorops.operators.protocol import Details, SplitOperator
from colorops.operators.proxy import Proxy
from colorops.pixels import to_dtype, to_float
from colorops.review.presentation import OperatorTypes

type Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions."""

_TRANSPARENT_GRAY = 0.2
_PART_OVERSAMPLING = 4


@dataclass(frozen=True)
class ImageSource:
    """A page of a file, or the part of it that a `SplitOperator` extracts."""

    path: Path
    page: int = 0
    part: tuple[type[Any], Details] | None = None
    is_raw_preview: bool = False

    @classmethod
    def from_input(cls, item: Item, operators: OperatorTypes) -> Self:
        """Return what the colour steps of a result started from."""
        is_split = len(operators) > 1 and issubclass(operators[0], SplitOperator) and "steps" in item.details
        part = (operators[0], item.details["steps"][0]) if is_split and "kind" not in item.details else None
        return cls(item.input, item.details.get("page", 1) - 1, part)

    def read(self, max_size: int | None) -> Image:
        if self.is_raw_preview:
            if preview := read_preview(self.path, max_size):
                return preview
            raise ColoropsError(f"{self.path} has no preview")
        if not self.part:
            return decode_image(self.path, max_size, self.page)
        operator_type, model = self.part
        scan = decode_image(self.path, max_size and _PART_OVERSAMPLING * max_size, self.page)
        return downscale(operator_type().apply(scan, model, scan.pixels.dtype), max_size)

    def encode(self, max_size: int, quality: int = 80) -> bytes:
        return encode_for_display(self.read(max_size), quality)


def downscale(image: Image, max_size: int | None) -> Image:
    return Proxy.from_image(image, 0).read(max_size)


def crop(image: Image, box: Box) -> Image:
    height, width = image.pixels.shape[:2]
    left, top, right, bottom = np.rint(np.multiply(box, (width, height) * 2)).astype(int).tolist()
    left, top = min(left, width - 1), min(top, height - 1)
    window = np.s_[top : max(bottom, top + 1), left : max(right, left + 1)]
    return replace(image, pixels=image.pixels[window], alpha=None if image.alpha is None else image.alpha[window])


def encode_for_display(image: Image, quality: int = 92) -> bytes:
    """Return a JPEG with its profile: sRGB, or Display P3 for any other space, so that a wide screen shows more."""
    image = convert_raw_output(image)
    space = SRGB if image.space.is_equivalent(SRGB) else DISPLAY_P3
    pixels = to_dtype(convert_image(np.ascontiguousarray(image.pixels), image.space, space), np.uint8)
    if image.alpha is not None:
        opacity = to_float(image.alpha)[..., None]
        pixels = to_dtype(_TRANSPARENT_GRAY + (to_float(pixels) - _TRANSPARENT_GRAY) * opacity, np.uint8)
    file = io.BytesIO()
    encode_image(file, Image(pixels, space, metadata=Metadata(), subsampled=quality < 90), Encoding(JPEG, 8, quality))
    return file.getvalue()
