"""An image in memory, with its color space and metadata."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from colorops.color.space import SRGB, ColorSpace
from colorops.errors import ColoropsError
from colorops.files.formats import Format

PIXEL_LIMIT = 1_000_000_000
COLOR_CHANNEL_COUNTS = {"gray": 1, "rgb": 3, "lab": 3, "cmyk": 4}
_UNSUPPORTED_FEATURE = re.compile(
    r"unsupported (?!marker)|not supported|not implemented|no decoding plugin|requested feature was omitted", re.I
)


@dataclass(frozen=True)
class OpaqueBlock:
    """A JPEG segment or PNG chunk that is copied unparsed, and only into a file of the same format."""

    format: Format
    kind: bytes
    data: bytes
    description: str


@dataclass
class Metadata:
    exif: Any = None
    """An `exiv2.ExifData`."""
    byte_order: Any = None
    """The byte order of the EXIF block, on which unparsed maker notes depend."""
    maker_note_offset: int | None = None
    """The position of the maker note in the source's EXIF block, if it can be copied there unchanged."""
    xmp: bytes = b""
    """A well-formed XMP packet."""
    iptc: bytes = b""
    """IPTC-IIM data sets."""
    resources: dict[int, tuple[bytes, bytes]] = field(default_factory=dict)
    """The name and data of each Photoshop image resource, such as a clipping path, by identifier."""
    comments: list[bytes] = field(default_factory=list)
    text: dict[str, str] = field(default_factory=dict)
    """PNG text chunks."""
    opaque_blocks: list[OpaqueBlock] = field(default_factory=list)
    resolution: tuple[float, float] = (72, 72)
    unit: int = 2
    """The resolution unit, as TIFF encodes it: 1 none, 2 inch, 3 centimeter."""
    has_resolution: bool = False
    """False if the file states no resolution, so that `resolution` is the default."""
    orientation: int = 1
    """The EXIF orientation in which the file stores its pixels."""

    def set_resolution(self, x: float, y: float, unit: int = 2) -> None:
        """Set the resolution, unless `x` or `y` is outside the plausible range."""
        if 1e-3 < min(x, y) <= max(x, y) < 1e6:
            self.resolution, self.unit, self.has_resolution = (x, y), unit if unit in (1, 2, 3) else 2, True


@dataclass
class Image:
    """Decoded pixels with their color space, alpha channel and metadata."""

    pixels: np.ndarray
    """(H, W, 3), or (H, W) for gray; uint8 or uint16; upright; encoded in `space`."""
    space: ColorSpace = SRGB
    alpha: np.ndarray | None = None
    """(H, W), not premultiplied."""
    metadata: Metadata = field(default_factory=Metadata, repr=False)
    format: Format | None = None
    """The format of the source file."""
    depth: int = 8
    """Bits per sample in the source file, rounded up to 8 or 16."""
    profile: bytes | None = field(default=None, repr=False)
    """The file's RGB profile, if it is linear or table-based and `space` replaces it. Encoding converts back."""
    subsampled: bool = False
    """Whether the source had chroma subsampling, so that a JPEG result can have it too."""
    notes: list[str] = field(default_factory=list)
    """Messages for the user about data that was not read."""
    page_count: int = 1
    """The number of pages in the source file, of which this image is one."""

    @property
    def visible(self) -> np.ndarray | None:
        """The mask of pixels that are more than half opaque, or None if there is no alpha channel."""
        return None if self.alpha is None else self.alpha > np.iinfo(self.alpha.dtype).max // 2


@dataclass
class Samples:
    """A decoder's output or an encoder's input: values as stored, without color management or rotation."""

    values: np.ndarray
    """(H, W, channels): uint8, uint16, or floats from 0 to 1. Alpha, if present, is the last channel."""
    model: str
    """"gray", "rgb", "cmyk" or "lab"."""
    icc: bytes | None = None
    metadata: Metadata = field(default_factory=Metadata)
    subsampled: bool = False
    notes: list[str] = field(default_factory=list)
    page_count: int = 1


def check_size(width: int, height: int) -> None:
    """Raise `ColoropsError` if the dimensions in a header exceed `PIXEL_LIMIT`."""
    if width * height > PIXEL_LIMIT:
        raise ColoropsError(
            f"its header states {width} x {height} pixels, over the limit of {PIXEL_LIMIT // 10**6:,} megapixels. "
            "If the header is not damaged, downscale or split the image"
        )


def build_decode_error(format: Format, detail: object) -> ColoropsError:
    """Classify a decoder's message as an unsupported feature of `format` or as a damaged file."""
    reason = " ".join(str(detail).split())[-160:]
    if _UNSUPPORTED_FEATURE.search(reason):
        return ColoropsError(
            f"it uses a {format.name} feature that colorops cannot decode ({reason}). "
            "Save it as an 8-bit or 16-bit RGB TIFF with LZW or ZIP compression"
        )
    return ColoropsError(f"the file is truncated or damaged ({reason}). Restore it from a backup, or copy it again")


def describe_skipped_frames(frame_count: int) -> list[str]:
    """Return the note for an animation or a burst, or no note if `frame_count` is 1."""
    note = f"it has {frame_count} frames, and only the first was processed. Export the others as separate files"
    return [note] if frame_count > 1 else []
