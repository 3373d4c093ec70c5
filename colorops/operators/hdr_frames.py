"""The frames of `hdr-align`: their analysis, their grouping into brackets, and their report."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from colorops.batch.identity import get_capture_time
from colorops.color.space import ColorSpace
from colorops.files.image import Metadata
from colorops.files.metadata import get_exif_number
from colorops.hdr.alignment import FrameTransform, validate_frame_size
from colorops.hdr.bracket import Bracket
from colorops.hdr.filters import resample_table
from colorops.hdr.frame import Frame
from colorops.hdr.grouping import THUMBNAIL_SIZE, Pairs, create_closeup, find_brackets, is_same_subject, is_same_view
from colorops.operators.conversion import is_neutral_raw
from colorops.operators.evidence import encode_overlay
from colorops.operators.frame_orientation import reorient_frame
from colorops.operators.protocol import Description, ParallelMap
from colorops.operators.proxy import Proxy
from colorops.pixels import to_dtype, to_rgb
from colorops.register.warp import is_identity


@dataclass(frozen=True)
class FrameAnalysis:
    thumbnail: Frame | None
    closeup: Frame | None
    """Both are dropped once the frames are grouped."""
    proxy: Frame | None
    space: ColorSpace
    is_raw: bool
    is_anchor: bool
    stored_size: tuple[int, int]
    orientation: int
    exif_stops: float | None
    sort_key: tuple[PurePath, str, str]
    """The order of capture, as far as it is known."""


def analyse_frame(proxy: Proxy, *, is_anchor: bool, keeps_proxy: bool) -> FrameAnalysis:
    image, size, label = proxy.image, proxy.read_size(), PurePath(proxy.label)
    validate_frame_size("the frame", *size)
    frame = Frame(to_rgb(image.pixels), image.visible)
    thumbnail = frame.downscale(THUMBNAIL_SIZE)
    return FrameAnalysis(
        replace(thumbnail, pixels=to_dtype(thumbnail.pixels, np.uint8)),
        create_closeup(frame),
        frame if keeps_proxy else None,
        image.space,
        is_neutral_raw(image),
        is_anchor,
        size,
        image.metadata.orientation,
        _compute_exif_stops(image.metadata),
        (label.parent, get_capture_time(image), label.name),
    )


def group_frames(analyses: Sequence[FrameAnalysis], parallel_map: ParallelMap, *, one_bracket: bool) -> list[list[int]]:
    """Partition the frames into brackets. With `one_bracket`, only their size and their kind separate them."""
    order = sorted(range(len(analyses)), key=lambda index: analyses[index].sort_key)
    frames = [analyses[index] for index in order]
    orientations = choose_orientations(frames)
    thumbnails, closeups, keys = [], [], []
    for frame, orientation in zip(frames, orientations, strict=True):
        assert frame.thumbnail
        thumbnails.append(reorient_frame(frame.thumbnail, frame.orientation, orientation))
        closeups.append(frame.closeup and reorient_frame(frame.closeup, frame.orientation, orientation))
        keys.append((frame.is_raw, _get_upright_size(frame, orientation)))

    def match_pairs(pairs: Pairs) -> list[bool]:
        calls = [(thumbnails[a], thumbnails[b], closeups[a], closeups[b]) for a, b in pairs]
        return [outcome is True for outcome in parallel_map(_match_frames, calls)]

    if one_bracket:
        brackets = [[position for position, each in enumerate(keys) if each == key] for key in dict.fromkeys(keys)]
    else:
        brackets = find_brackets(thumbnails, keys, match_pairs)
    return [[order[position] for position in bracket] for bracket in brackets]


def choose_orientations(analyses: Sequence[FrameAnalysis]) -> list[int]:
    """Return, for each frame, the most common orientation among the frames of its stored size."""
    counts: dict[tuple[int, int], Counter[int]] = defaultdict(Counter)
    for each in analyses:
        counts[each.stored_size][each.orientation] += 1
    return [counts[each.stored_size].most_common(1)[0][0] for each in analyses]


def describe_frame(bracket: Bracket, index: int, transform: FrameTransform, anchor_label: str) -> Description:
    exposure = bracket.exposures[index]
    curves = resample_table(np.array([[0.0] * 3, [1.0] * 3]) if transform.curves is None else transform.curves, 33)
    overlay = encode_overlay("the pixels that moved", exposure.moved_mask)
    details = {
        "ev": round(exposure.ev, 3),
        "anchor": anchor_label,
        "scale": bracket.scale_source,
        "resampled": not is_identity(exposure.homography),
        "moved_share": round(float(exposure.moved_mask.mean()), 3),
        "residual": round(255 * exposure.residual, 2),
        "evidence": {"curves": curves.T.astype(float).round(3).tolist(), "overlay": overlay},
    }
    notes = []
    if bracket.exif_disagrees and index == bracket.anchor:
        notes.append("the exposures in the EXIF of its bracket disagree with the pixels, and were not used")
    if not exposure.is_measured:
        notes.append("it shares no well-exposed area with the next frame, so its stops are assumed, not measured")
    return Description(details, notes)


def _get_upright_size(frame: FrameAnalysis, orientation: int) -> tuple[int, int]:
    return frame.stored_size[::-1] if orientation > 4 else frame.stored_size


def _match_frames(thumbnail: Frame, other: Frame, closeup: Frame | None, other_closeup: Frame | None) -> bool:
    return bool(closeup and other_closeup and is_same_subject(closeup, other_closeup)) or is_same_view(thumbnail, other)


def _compute_exif_stops(metadata: Metadata) -> float | None:
    """Manual lenses record no aperture and old cameras no ISO, but a bracket seldom varies those."""
    time, aperture, iso = (
        get_exif_number(metadata, f"Exif.Photo.{name}") for name in ("ExposureTime", "FNumber", "ISOSpeedRatings")
    )
    return math.log2(time * (iso or 100) / (aperture or 1) ** 2) if time else None
