"""HEIC and AVIF. pillow-heif parses both containers and codes HEVC; libvips codes AV1."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pillow_heif

from colorops.color.cicp import build_cicp_profile
from colorops.files.formats import AVIF, Format, detect_format
from colorops.files.image import Samples, build_decode_error, check_size, describe_skipped_frames
from colorops.files.metadata.exif import encode_exif_block
from colorops.files.metadata.ifd import Entry, serialize_directory
from colorops.files.metadata.load import load_blocks
from colorops.pixels import unpremultiply_alpha

pillow_heif.options.SAVE_HDR_TO_12_BIT = True

_EXIF_TAG, _USER_COMMENT_TAG = 0x8769, 0x9286


@contextmanager
def _open_container(path: Path) -> Iterator[Any]:
    try:
        yield pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
    except (ValueError, RuntimeError, EOFError, SyntaxError) as error:
        raise build_decode_error(detect_format(path), error) from error


def read_size(path: Path) -> tuple[int, int]:
    with _open_container(path) as container:
        return container.size


def decode(path: Path, max_size: int | None = None) -> Samples:
    with _open_container(path) as container:
        check_size(*container.size)
        info, icc = container.info, container.info.get("icc_profile")
        if not icc and (nclx := info.get("nclx_profile")):
            icc = build_cicp_profile(nclx["color_primaries"], nclx["transfer_characteristics"])
        values = _decode_av1(path) if detect_format(path) is AVIF else np.atleast_3d(np.array(container))
    if container.premultiplied_alpha:
        unpremultiply_alpha(values)
    model, notes = "gray" if values.shape[2] < 3 else "rgb", describe_skipped_frames(len(container))
    if info.get("aux") or info.get("depth_images"):
        notes.append("its auxiliary images, such as an HDR gain map or a depth map, are not in the result")
    if b"mpvd" in path.read_bytes() and b"MotionPhoto" in (info.get("xmp") or b""):
        notes.append("its embedded motion photo video is not in the result. Keep the original file for it")
    samples = Samples(values, model, icc, subsampled=info.get("chroma") != 444, notes=notes)
    load_blocks(samples, exif=[info.get("exif") or b""], xmp=[info.get("xmp") or b""])
    samples.metadata.orientation = 1  # the decoder has applied the container's rotation
    return samples


def _decode_av1(path: Path) -> np.ndarray:
    import pyvips

    from colorops.files.codecs.vips import load_samples, translate_errors

    with translate_errors(AVIF):
        return load_samples(pyvips.Image.heifload_buffer(path.read_bytes(), fail_on="error")).values


def encode(file: BinaryIO, samples: Samples, format: Format, quality: int) -> list[str]:
    values, xmp = samples.values, samples.metadata.xmp
    exif, notes = encode_exif_block(samples.metadata)
    if format is AVIF:
        file.write(_encode_av1(samples, exif, quality, notes))
        return notes
    pillow_heif.encode(
        "RGBA"[: values.shape[2]] + (";16" if values.dtype == np.uint16 else ""),
        values.shape[1::-1],
        values.tobytes(),
        file,
        quality=quality,
        icc_profile=samples.icc,
        exif=b"Exif\0\0" + exif if exif else None,
        xmp=xmp or None,
        enc_params={"preset": "veryfast"},
    )
    return notes


def _encode_av1(samples: Samples, exif: bytes, quality: int, notes: list[str]) -> bytes:
    import pyvips

    from colorops.files.codecs.vips import wrap_samples

    image, keep = wrap_samples(samples), pyvips.enums.ForeignKeep.ICC | pyvips.enums.ForeignKeep.XMP
    if samples.metadata.xmp:
        image.set_type(pyvips.GValue.blob_type, "xmp-data", samples.metadata.xmp)
    if exif:
        # libvips rewrites EXIF and loses tags. So it gets a placeholder of the same size, which is overwritten below.
        placeholder = serialize_directory({_EXIF_TAG: {_USER_COMMENT_TAG: Entry(7, len(exif), bytes(len(exif)))}}, "<")
        image.set_type(pyvips.GValue.blob_type, "exif-data", b"Exif\0\0" + placeholder)
        keep |= pyvips.enums.ForeignKeep.EXIF
    bit_depth = 12 if samples.values.dtype == np.uint16 else 8
    encoded = image.heifsave_buffer(Q=quality, compression="av1", bitdepth=bit_depth, effort=2, keep=keep)
    if not exif:
        return encoded
    stored = (pillow_heif.open_heif(encoded).info["exif"] or b"").removeprefix(b"Exif\0\0")
    if len(stored) < len(exif):
        notes.append("its EXIF is too large for the AVIF encoder, and is not in the result. Use --format tif")
        return encoded
    return encoded.replace(stored, exif.ljust(len(stored), b"\0"), 1)
