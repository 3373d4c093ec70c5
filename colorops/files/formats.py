"""The file formats, and their detection by content."""

import re
from dataclasses import dataclass
from pathlib import Path

from colorops.errors import ColoropsError


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    """In lower case. The first is used for results."""
    signature: bytes
    """A regular expression for the file's first bytes."""
    has_16_bits: bool = False
    """Whether the format supports more than 8 bits per sample."""
    max_size: int = 2**31 - 1

    def __reduce__(self) -> str:
        return self.name.upper()  # unpickles as the module constant, so that `is` comparisons work in workers


JPEG = Format("JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), rb"\xff\xd8\xff", max_size=65500)
PNG = Format("PNG", (".png",), rb"\x89PNG", has_16_bits=True)
TIFF = Format("TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", has_16_bits=True)
WEBP = Format("WebP", (".webp",), rb"RIFF....WEBP", max_size=16383)
AVIF = Format("AVIF", (".avif",), rb"....ftyp(....){0,6}avi[fs]", has_16_bits=True, max_size=16384)
HEIC = Format("HEIC", (".heic", ".heif", ".hif"), rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", has_16_bits=True)
RAW = Format(
    "RAW",
    tuple(
        f".{suffix}"
        for suffix in "dng 3fr arq arw bay cr2 cr3 crw cs1 dc2 dcr erf fff gpr iiq k25 kdc mdc mef mos mrw nef nrw orf "
        "ori pef ptx raf raw rdc rw2 rwl sr2 srf srw sti x3f".split()
    ),
    rb"II\*\0....CR|II\x1a\0\0\0HEAPCCDR|....ftypcrx |FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb",
    has_16_bits=True,
)
BMP = Format("BMP", (".bmp",), rb"BM....\0\0\0\0")
GIF = Format("GIF", (".gif",), rb"GIF8[79]a")
PNM = Format("PNM", (".pnm", ".ppm", ".pgm", ".pbm"), rb"P[1-6]\s+[#\d]", has_16_bits=True)
JP2 = Format("JP2", (".jp2", ".jpf", ".jpx"), rb"\0\0\0\x0cjP  ", has_16_bits=True)
J2K = Format("J2K", (".j2k",), rb"\xff\x4f\xff\x51", has_16_bits=True)
"""JPEG 2000 without its container."""
_UNSUPPORTED_SUFFIXES = {
    ".jxl": "JPEG XL", ".psd": "Photoshop PSD", ".psb": "Photoshop PSB", ".pcd": "Photo CD", ".pcx": "PCX",
    ".tga": "TGA",
}  # fmt: skip
UNSUPPORTED = Format("unsupported", tuple(_UNSUPPORTED_SUFFIXES), rb"\0\0\0\x0cJXL |8BPS")
"""Photographs that a directory scan reports as failures, instead of skipping them as sidecars."""
_UNSUPPORTED_SIGNATURES = {
    "JPEG XL": rb"\0\0\0\x0cJXL |\xff\x0a",
    "Photoshop PSD": rb"8BPS\0\x01",
    "Photoshop PSB": rb"8BPS\0\x02",
    "JPEG XR": rb"II\xbc",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "PFM": rb"P[Ff]\s",
    "PAM": rb"P7\s",
    "GIMP XCF": rb"gimp xcf",
    "PDF": rb"%PDF",
    "PostScript": rb"%!PS|\xc5\xd0\xd3\xc6",
    "DjVu": rb"AT&TFORM",
    "SVG": rb".*<svg",
    "QOI": rb"qoif",
    "ICO": rb"\0\0\x01\0",
    "DDS": rb"DDS ",
    "DPX": rb"SDPX|XPDS",
    "FITS": rb"SIMPLE  =",
    "DICOM": rb".{128}DICM",
    "SGI": rb"\x01\xda",
    "PCX": rb"\x0a[\0-\x05]\x01",
    "MP4 or QuickTime video": rb"....(ftyp|moov|mdat)",
    "AVI video": rb"RIFF....AVI ",
    "Matroska video": rb"\x1aE\xdf\xa3",
    "HTML": rb"(?i)\s*<(!doctype html|html)",
    "ZIP": rb"PK\x03\x04",
}
WRITABLE = (JPEG, PNG, TIFF, WEBP, AVIF, HEIC)
LEGACY = (BMP, GIF, PNM, JP2, J2K)
_KNOWN = (RAW, *WRITABLE, *LEGACY, UNSUPPORTED)


def get_format_by_suffix(suffix: str) -> Format | None:
    """Return the format for a suffix, such as ".JPG"."""
    return next((format for format in _KNOWN if suffix.lower() in format.suffixes), None)


def get_output_format(input_format: Format) -> Format:
    """Return the default format of a result."""
    return input_format if input_format in WRITABLE else JPEG if input_format is RAW else TIFF


def sniff_format(path: Path) -> Format | None:
    """Return the format whose signature the file starts with."""
    with path.open("rb") as file:
        header = file.read(40)
    return next((format for format in _KNOWN if re.match(format.signature, header, re.DOTALL)), None)


def detect_format(path: Path) -> Format:
    """Return the format to decode, or raise `ColoropsError`. Most RAW files are TIFFs, so their suffix decides."""
    format = sniff_format(path)
    if path.stat().st_size == 0:
        raise ColoropsError("the file is empty. Restore it from a backup, or scan it again")
    if format in (TIFF, None) and get_format_by_suffix(path.suffix) is RAW:
        return RAW
    if format is None or format is UNSUPPORTED:
        if name := _identify_unsupported_format(path):
            raise ColoropsError(f"it is in the {name} format, which colorops does not read. Convert it to TIFF")
        if expected := get_format_by_suffix(path.suffix):
            raise ColoropsError(
                f"it does not start like a {expected.name} file or any other image, so it is damaged or misnamed. "
                "Restore it from a backup. If a photo editor opens it, save it as TIFF"
            )
        raise ColoropsError(
            "it is not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, JPEG 2000, BMP, GIF, PNM or RAW image. "
            "If a photo editor opens it, save it as TIFF"
        )
    return format


def _identify_unsupported_format(path: Path) -> str | None:
    with path.open("rb") as file:
        header = file.read(256)
    names = (name for name, signature in _UNSUPPORTED_SIGNATURES.items() if re.match(signature, header, re.DOTALL))
    return next(names, _UNSUPPORTED_SUFFIXES.get(path.suffix.lower()))
