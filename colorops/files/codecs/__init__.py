"""One back end for each format, imported on first use.

Each has `read_size(path)` and `decode(path, max_size)`. Those of writable formats have
`encode(file, samples, format, quality)`, which returns notes on what the format cannot hold.
"""

from importlib import import_module
from types import ModuleType

from colorops.files.formats import AVIF, HEIC, JPEG, PNG, RAW, TIFF, WEBP, Format

_MODULES = {JPEG: "jpeg", PNG: "png", WEBP: "webp", AVIF: "heif", HEIC: "heif", TIFF: "tiff", RAW: "raw"}


def get_codec(format: Format) -> ModuleType:
    return import_module("." + _MODULES.get(format, "legacy"), __name__)
