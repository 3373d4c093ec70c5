"""Writing radiance: OpenEXR, Radiance RGBE and floating-point TIFF, each with its primaries."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np

from colorops.color.space import D65, ColorSpace, build_rgb_profile
from colorops.errors import UsageError
from colorops.pixels import split_rows

_D65 = np.array(D65)
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def check_radiance_name(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UsageError(f"{path} cannot hold radiance. End its name in .exr, .hdr or .tif")


def write_radiance(file: BinaryIO, radiance: np.ndarray, space: ColorSpace, suffix: str) -> None:
    """Write float32 (H, W, 3) radiance in the primaries of `space`, in the format that `suffix` names."""
    _WRITERS[suffix.lower()](file, radiance, _compute_chromaticities(space))


def _compute_chromaticities(space: ColorSpace) -> np.ndarray:
    """Return (4, 2) x and y of red, green, blue and white, adapted from the D50 of a profile to D65."""
    white = np.append(_D65, 1 - _D65.sum())
    cones = _BRADFORD @ space.to_xyz
    xyz = np.linalg.solve(_BRADFORD, cones * (_BRADFORD @ white / cones.sum(1))[:, None])
    return np.vstack([(xyz[:2] / xyz.sum(0)).T, _D65]).round(4)


def _write_exr(file: BinaryIO, radiance: np.ndarray, chromaticities: np.ndarray) -> None:
    import OpenEXR

    half_floats = np.empty(radiance.shape, np.float16)
    for rows in split_rows(radiance):
        half_floats[rows] = np.minimum(radiance[rows], np.finfo(np.float16).max)
    header = {"compression": OpenEXR.PIZ_COMPRESSION, "chromaticities": tuple(chromaticities.ravel().tolist())}
    OpenEXR.File(header, {"RGB": half_floats}).write(file)


def _write_rgbe(file: BinaryIO, radiance: np.ndarray, chromaticities: np.ndarray) -> None:
    primaries = " ".join(f"{value:.4f}" for value in chromaticities.ravel())
    height, width = radiance.shape[:2]
    file.write(f"#?RADIANCE\nPRIMARIES={primaries}\nFORMAT=32-bit_rle_rgbe\n\n-Y {height} +X {width}\n".encode())
    for rows in split_rows(radiance, 1 << 22):  # rows are coded independently, and the format has no negative numbers
        file.write(imagecodecs.rgbe_encode(np.maximum(radiance[rows], 0), header=False, rle=True))


def _write_tiff(file: BinaryIO, radiance: np.ndarray, chromaticities: np.ndarray) -> None:
    import tifffile

    *primaries, white = chromaticities.tolist()
    tifffile.imwrite(
        file,
        radiance,
        photometric="rgb",
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        iccprofile=build_rgb_profile(white, primaries, "Linear RGB", gamma=1.0),
        metadata=None,
        software=False,
        maxworkers=cv2.getNumThreads(),
        buffersize=1 << 24,
    )


_WRITERS: dict[str, Callable[[BinaryIO, np.ndarray, np.ndarray], None]] = {
    ".exr": _write_exr,
    ".hdr": _write_rgbe,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
}
