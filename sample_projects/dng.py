"""A simulated camera, which creates DNG files and their JPEGs from an ordinary photograph."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

BAYER = np.array([[0, 1], [1, 2]])
X_TRANS = np.array([["RGB".index(c) for c in row] for row in "GGRGGB GGBGGR BRGRBG GGBGGR GGRGGB RBGBRG".split()])
_XYZ_TO_SRGB = np.array([[3.2405, -1.5371, -0.4985], [-0.9693, 1.8760, 0.0416], [0.0556, -0.2040, 1.0572]])
_SRGB_TO_SENSOR = np.array([[0.7, 0.25, 0.05], [0.1, 0.8, 0.1], [0.03, 0.27, 0.7]])
_NEUTRAL = np.array([0.55, 1, 0.7])
_WHITE_LEVEL = 16383


def photo_to_radiance(photo: np.ndarray) -> np.ndarray:
    """Return the linear radiance of an 8-bit photograph, with the headroom that cameras leave."""
    return 0.6 * (photo.astype(np.float32) / 255) ** 2.2


def render_camera_jpeg(radiance: np.ndarray) -> np.ndarray:
    """Return a warm, saturated, contrasty rendering, in 8 bits."""
    gray = radiance.mean(2, keepdims=True)
    vivid = np.maximum(gray + 1.15 * (radiance - gray), 0) * np.float32([1.08, 1, 0.9])
    toned = np.minimum(1.25 * vivid**1.25 / (vivid**1.25 + 0.13), 1)
    return np.rint(255 * toned ** (1 / 2.2)).astype(np.uint8)


def write_dng(
    path: Path,
    radiance: np.ndarray,
    previews: Sequence[np.ndarray] = (),
    *,
    pattern: np.ndarray | None = BAYER,
    orientation: int = 1,
    jpeg_previews: bool = True,
    tags: Sequence[tuple[object, ...]] = (),
) -> None:
    """Write linear sRGB `radiance` as a mosaic with the color filter `pattern`; with no pattern, as a linear DNG."""
    to_sensor = _NEUTRAL[:, None] * _SRGB_TO_SENSOR
    counts = np.rint(np.clip(radiance @ to_sensor.T.astype(np.float32), 0, 1) * _WHITE_LEVEL).astype(np.uint16)
    sensor_tags: list[tuple[object, ...]] = [(50717, "I", 1, _WHITE_LEVEL)]
    if pattern is not None:
        rows, columns = (np.arange(length) % len(pattern) for length in radiance.shape[:2])
        counts = np.take_along_axis(counts, pattern.astype(np.uint8)[rows][:, columns, None], 2)[..., 0]
        sensor_tags += [(33421, "H", 2, pattern.shape), (33422, "B", pattern.size, bytes(pattern.ravel().tolist()))]
    camera_tags = [
        (271, "s", 0, "Simulated"),
        (272, "s", 0, "Sample One"),
        (274, "H", 1, orientation),
        (50706, "B", 4, b"\1\4\0\0"),
        (50721, "2i", 9, _to_rationals(to_sensor @ _XYZ_TO_SRGB)),
        (50728, "2I", 3, _to_rationals(_NEUTRAL)),
        (50778, "H", 1, 21),
        *tags,
    ]
    with tifffile.TiffWriter(path) as tiff:
        for index, preview in enumerate(previews):
            options = {"extratags": camera_tags, "subifds": len(previews)} if index == 0 else {}
            if jpeg_previews:
                encoded = io.BytesIO()
                Image.fromarray(preview).save(encoded, "JPEG", quality=92)
                options |= {"shape": preview.shape, "dtype": "uint8", "compression": "jpeg"}
            data = iter([encoded.getvalue()]) if jpeg_previews else preview
            tiff.write(data, subfiletype=1, rowsperstrip=len(preview), metadata=None, **options)
        tiff.write(
            counts,
            photometric=34892 if pattern is None else "cfa",
            planarconfig="contig" if pattern is None else None,
            extratags=sensor_tags + ([] if previews else camera_tags),
            subfiletype=0,
            metadata=None,
        )


def _to_rationals(values: np.ndarray) -> list[int]:
    return [part for value in values.ravel() for part in (round(value * 10000), 10000)]
