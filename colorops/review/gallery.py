"""The server's images of results and inputs, with the caches that keep scrolling and panning quick."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from colorops.batch.digests import get_file_stamp
from colorops.files.image import Image
from colorops.files.read import read_image_size
from colorops.review.catalog import Result
from colorops.review.images import Box, ImageSource, crop, downscale, encode_for_display

type Side = Literal["before", "after"]

MAX_THUMBNAIL_SIZE = 512


@dataclass(frozen=True)
class _Request:
    source: ImageSource = field(compare=False)
    key: str

    @classmethod
    def create(cls, source: ImageSource) -> _Request:
        return cls(source, repr([source, get_file_stamp(source.path)]))


class Gallery:
    def __init__(self) -> None:
        self._read_full_size = lru_cache(2)(lambda request: request.source.read(None))
        self._read_shape = lru_cache(256)(lambda request: request.source.read(MAX_THUMBNAIL_SIZE).pixels.shape)
        self._encode_thumbnail = lru_cache(4096)(lambda request, size: request.source.encode(size))

    def get_source(self, result: Result, side: Side) -> ImageSource:
        return ImageSource(result.output) if side == "after" else ImageSource.from_input(result.item, result.operators)

    def encode(self, source: ImageSource, max_size: int, box: Box | None = None) -> bytes:
        if box:
            return encode_region(self._read_full_size(_Request.create(source)), max_size, box)
        if max_size <= MAX_THUMBNAIL_SIZE:
            return self._encode_thumbnail(_Request.create(source), max_size)
        return source.encode(max_size, 92)

    def read_input_shape(self, result: Result) -> tuple[int, ...]:
        """Return the shape of a reduced copy of the image on which the user paints."""
        return self._read_shape(_Request.create(self.get_source(result, "before")))

    def read_full_size(self, result: Result) -> int:
        """Return the longer side of the result."""
        return max(read_image_size(result.output))


def encode_region(image: Image, max_size: int, box: Box) -> bytes:
    return encode_for_display(downscale(crop(image, box), max_size), 95)
