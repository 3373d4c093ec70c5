"""Camera RAW files, through LibRaw."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import rawpy

from colorops.color.space import WIDE
from colorops.errors import ColoropsError
from colorops.files.codecs import get_codec
from colorops.files.codecs.dng import Dng, apply_opcodes, inspect_dng, transcode_dng
from colorops.files.formats import JPEG, RAW
from colorops.files.image import Samples, build_decode_error, check_size
from colorops.files.metadata.load import load_container
from colorops.pixels import split_rows, to_dtype, to_rgb

_GAMMA = 2.2
_ORIENTATIONS = {1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
"""The EXIF orientation for each LibRaw flip code."""
_SAMPLE_STRIDE = 7  # coprime with the periods of Bayer and X-Trans mosaics
_MIN_SATURATION, _SHOULDER_START = 0.7, 0.7


@contextmanager
def _open_raw(path: Path, dng: Dng | None) -> Iterator[rawpy.RawPy]:
    try:
        with io.BytesIO(transcode_dng(path)) if dng and dng.needs_transcoding else path.open("rb") as file:
            raw = rawpy.imread(file)
        with raw:
            yield raw
    except (rawpy.LibRawFileUnsupportedError, rawpy.NotSupportedError) as error:
        library = f"LibRaw {'.'.join(map(str, rawpy.libraw_version))}"
        if dng:
            remedy = "Convert it with Adobe DNG Converter, set to Camera Raw 7.1, or develop it to a 16-bit TIFF"
            raise ColoropsError(f"it is a kind of DNG that {library} cannot decode. {remedy}") from error
        raise ColoropsError(
            f"{library} does not recognize it as a {path.suffix[1:].upper()} RAW file of a supported camera. "
            "If the camera is recent, update rawpy or convert the file to DNG; otherwise restore it from a backup"
        ) from error
    except rawpy.LibRawError as error:
        detail = error.args[0] if error.args else type(error).__name__
        raise build_decode_error(RAW, detail.decode() if isinstance(detail, bytes) else detail) from error


def read_size(path: Path) -> tuple[int, int]:
    if (dng := inspect_dng(path)) and dng.needs_transcoding:
        return dng.size
    with _open_raw(path, dng) as raw:
        return raw.sizes.width, raw.sizes.height


def decode(path: Path, max_size: int | None = None) -> Samples:
    """Return the neutral rendering: upright, in `WIDE`, with the camera's white balance and white at saturation.

    Below the highlights it does not depend on the image's content, so one look fits every file of a camera.
    """
    dng = inspect_dng(path)
    with _open_raw(path, dng) as raw:
        check_size(raw.sizes.width, raw.sizes.height)
        # Without a stored white balance, LibRaw estimates one from the content. That is right only where the first
        # multiplier is -1: some early cameras mark their own automatic balance that way, without storing it.
        has_camera_balance, is_automatic = min(raw.camera_whitebalance[:3]) > 0, raw.camera_whitebalance[0] < 0
        multipliers = dng.multipliers if dng else None
        balance = multipliers or (raw.camera_whitebalance if has_camera_balance else raw.daylight_whitebalance)
        saturation = _estimate_saturation(raw, balance)
        black_level = min(raw.black_level_per_channel)
        usable_range = raw.white_level - black_level
        if dng:
            apply_opcodes(raw, dng.opcode_lists)
        values = raw.postprocess(
            half_size=max_size is not None and max(raw.sizes.width, raw.sizes.height) >= 2 * max_size,
            use_camera_wb=(has_camera_balance or is_automatic) and not multipliers,
            user_wb=multipliers,
            # LibRaw applies this limit after it has subtracted the black level.
            user_sat=round(saturation * usable_range) if saturation else None,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            output_color=rawpy.ColorSpace.ProPhoto,
            gamma=(_GAMMA, 0),
            output_bps=16,
        )
    if saturation:
        _restore_exposure(values, saturation)
    values = to_rgb(values[..., 0]) if values.shape[2] == 1 else _smooth_chroma(values)
    samples = Samples(values, "rgb", WIDE.icc, subsampled=True)
    load_container(samples, path)
    samples.metadata.orientation = 1  # LibRaw has applied it
    return samples


def _estimate_saturation(raw: rawpy.RawPy, balance: list[float]) -> float | None:
    """Return the fraction of the stated range at which the sensor clips, if that is early enough to tint highlights.

    Clipping shows as a spike in the histogram, with almost no samples above it.
    """
    black_level, step = min(raw.black_level_per_channel), _SAMPLE_STRIDE
    levels = (raw.raw_image_visible[::step, ::step] - np.float32(black_level)) / (raw.white_level - black_level)
    counts, edges = np.histogram(levels, 240, (0, 1.2))
    significant_count = max(4, 1e-4 * levels.size)
    top = int(np.flatnonzero(counts[::-1].cumsum()[::-1] >= significant_count).max(initial=0))
    if not _MIN_SATURATION <= edges[top] < 0.99:
        return None
    peak = top - 3 + int(counts[top - 3 : top + 1].argmax())
    if counts[peak] < 5 * counts[peak - 12 : peak - 2].mean():
        return None
    saturation = float(np.quantile(levels[(levels >= edges[peak - 1]) & (levels < edges[peak + 2])], 0.1))
    # A uniform gray surface gives a spike too, but only clipping leaves the other channels brighter after balancing.
    colors = np.indices(levels.shape)[2] if levels.ndim == 3 else raw.raw_colors_visible[::step, ::step]
    gains = np.array([gain or balance[1] or 1 for gain in balance])
    brighter_count = np.count_nonzero(levels * (gains / gains.min())[colors] > 1.05 * saturation)
    return saturation if brighter_count >= significant_count else None


def _restore_exposure(values: np.ndarray, saturation: float) -> None:
    """Undo in place the gain of 1 / `saturation` that the lower white level caused, except in the highlights."""
    linear = np.linspace(0, 1, 65536) ** _GAMMA
    shoulder = np.maximum(linear - _SHOULDER_START, 0) / (1 - _SHOULDER_START)
    table = to_dtype((saturation * linear + (1 - saturation) * shoulder**2) ** (1 / _GAMMA), np.uint16)
    for rows in split_rows(values):
        values[rows] = table[values[rows]]


def _smooth_chroma(values: np.ndarray) -> np.ndarray:
    """Suppress false color, as cameras do: a mosaic cannot resolve chroma at single pixels."""
    result = np.empty_like(values)
    for rows in split_rows(values, 1 << 19):
        top = max(rows.start - 2, 0)
        sharp = cv2.cvtColor(values[top : rows.stop + 2], cv2.COLOR_RGB2YCrCb)
        smooth = cv2.GaussianBlur(sharp, (5, 5), 0)  # sigma 0 selects a binomial kernel, which is three times as fast
        cv2.mixChannels([sharp], [smooth], [0, 0])
        cv2.cvtColor(smooth[rows.start - top : rows.stop - top], cv2.COLOR_YCrCb2RGB, result[rows])
    return result


def decode_preview(path: Path, max_size: int | None = None) -> Samples | None:
    """Return the largest preview inside the file, or None if there is none that can be decoded."""
    dng = inspect_dng(path)
    with _open_raw(path, dng) as raw:
        try:
            data = raw.extract_thumb().data
        except rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError:
            data = None
        orientation = _ORIENTATIONS.get(raw.sizes.flip, 1)
    if data is None and (data := dng.decode_preview() if dng else None) is None:
        return None
    if isinstance(data, bytes):
        jpeg = get_codec(JPEG).decode_bytes(data, max_size)
        samples = Samples(jpeg.values, jpeg.model, jpeg.icc)
    else:
        samples = Samples(np.atleast_3d(data), "rgb" if data.shape[2:] == (3,) else "gray")
    samples.icc = samples.icc or (dng.preview_profile if dng else None)
    # Previews seldom have metadata, so the color space and orientation of the shot apply.
    load_container(samples, path)
    samples.metadata.orientation = orientation
    return samples
