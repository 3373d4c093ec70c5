"""The fit of one bracket to the proxies of its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from colorops.color.response import CameraResponse
from colorops.color.space import SRGB, ColorSpace
from colorops.errors import ColoropsError
from colorops.hdr.borders import BorderFill
from colorops.hdr.calibration import RESPONSE_VALUES, fit_response
from colorops.hdr.comparagram import Comparagram, compute_comparagram
from colorops.hdr.drift import estimate_drift_gain
from colorops.hdr.frame import MAX_FRAME_COUNT, Frame, estimate_stops
from colorops.hdr.ghosts import detect_ghosts
from colorops.hdr.noise import estimate_scale_from_noise
from colorops.hdr.radiance_tables import fit_radiance_tables
from colorops.hdr.registration import order_from_anchor, register_frames, warp_frame
from colorops.hdr.scale import estimate_blind_scale, estimate_scale_from_exif
from colorops.register.handheld import is_handheld
from colorops.register.warp import is_identity

_COMPARAGRAM_SIZE = 320
_RAW_WHITE_LEVEL = 0.9
"""LibRaw's color matrix maps a channel that saturated alone to less than white."""
_MAX_SCALE_ERROR, _MAX_RAW_SCALE_ERROR = 1.4, 1.1
"""The factor by which the measured stops may be wrong. EXIF values that differ by more are rejected."""
_MAX_RESIDUAL = 12 / 255
# For a frame that the same-scene test did not confirm.
_MAX_UNVERIFIED_RESIDUAL, _MAX_UNVERIFIED_MOVED_FRACTION = 5 / 255, 0.25


class FrameFitError(ColoropsError):
    """The frame `index` could not be aligned. The rest of its bracket may fit without it."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(index, reason)
        self.index, self.reason = index, reason

    def __str__(self) -> str:
        return f"images[{self.index}]: {self.reason}"


@dataclass(frozen=True)
class Exposure:
    """The estimates for one frame of a bracket. The maps are small, and in the anchor's geometry."""

    ev: float
    """Stops from the anchor; brighter is positive."""
    homography: np.ndarray
    """From the anchor's pixels to the frame's, for images of `proxy_shape`."""
    proxy_shape: tuple[int, ...]
    radiance_table: np.ndarray
    """(k, 3): the radiance at evenly spaced values, with the anchor's white at 1."""
    weight_map: np.ndarray
    """float16: 1 where the frame has the anchor's content, and 0 in a ghost."""
    drift_gain: np.ndarray | None
    """float16: the gain for merging a frame that is brighter than the anchor."""
    moved_mask: np.ndarray
    border_fill: BorderFill | None
    """None if the frame covers the anchor."""
    residual: float
    """The median distance from the fitted curve to the adjacent frame, as a fraction of full scale."""
    is_measured: bool
    """False if `ev` is assumed, because two frames between it and the anchor share no well-exposed pixels."""


@dataclass(frozen=True)
class Bracket:
    exposures: list[Exposure]
    """In the order in which the frames were given."""
    anchor: int
    response: CameraResponse
    white_level: float
    """The value from which a frame counts as clipped."""
    scale_source: str
    """What determined the scale of the stops: "raw", "exif" or "pixels"."""
    exif_disagrees: bool


def solve_bracket(
    frames: Sequence[Frame],
    *,
    anchor: int | None = None,
    nominal_stops: Sequence[float] | None = None,
    space: ColorSpace = SRGB,
    is_raw: bool = False,
    for_merging: bool = True,
) -> Bracket:
    """Estimate the geometry, stops, response and ghosts of frames of one size, in any order.

    `nominal_stops` come from EXIF, and have any origin. If `is_raw`, the response is the transfer curve of `space`.
    Unless `for_merging`, ghosts are detected at a low resolution. Raises `FrameFitError` if a frame does not fit.
    """
    validate_frame_count(len(frames))
    order = sorted(range(len(frames)), key=lambda index: frames[index].brightness)
    frames = [frames[index] for index in order]
    anchor = _select_anchor(frames) if anchor is None else order.index(anchor)
    registrations = register_frames(frames, anchor)
    aligned = [warp_frame(frame, each.homography) for frame, each in zip(frames, registrations, strict=True)]
    small = [frame.to_uint16().downscale(_COMPARAGRAM_SIZE) for frame in aligned]

    white_level = _RAW_WHITE_LEVEL if is_raw else _estimate_white_level(small)
    pairs = [(i, j) for i in range(len(small)) for j in range(i + 1, min(i + 3, len(small)))]
    comparagrams = [compute_comparagram(small, i, j, white_level) for i, j in pairs]
    initial_ev = np.cumsum([0, *(estimate_stops(*pair) for pair in pairwise(small))])
    nominal_ev = None if nominal_stops is None else np.array(nominal_stops)[order]
    response, ev, scale_source, exif_disagrees = _calibrate_bracket(
        aligned, comparagrams, initial_ev, nominal_ev, space, white_level, is_raw
    )
    ev = ev - ev[anchor]

    tables = fit_radiance_tables(response, ev, comparagrams, anchor)
    ghosts = detect_ghosts(aligned if for_merging else small, tables, anchor, white_level)
    drift_gains = {
        i: estimate_drift_gain(small[i], small[anchor], tables[i], ghosts[i].weights, response, white_level)
        for i in range(anchor + 1, len(frames))
        if for_merging
    }
    border_fills = {
        i: BorderFill.estimate(frame, aligned[anchor], (tables[i], tables[anchor]), white_level)
        for i, frame in enumerate(aligned)
        if not frame.mask.all() and not is_identity(registrations[i].homography)
    }
    measured_steps = {each.first for each in comparagrams if each.second == each.first + 1 and each.counts.size}
    exposures = [
        Exposure(
            ev=float(ev[i]),
            homography=registrations[i].homography,
            proxy_shape=frames[i].pixels.shape[:2],
            radiance_table=tables[i],
            weight_map=ghosts[i].weights.astype(np.float16),
            drift_gain=drift_gains[i].astype(np.float16) if i in drift_gains else None,
            moved_mask=ghosts[i].moved,
            border_fill=border_fills.get(i),
            residual=ghosts[i].residual,
            is_measured=measured_steps >= set(range(min(i, anchor), max(i, anchor))),
        )
        for i in range(len(frames))
    ]
    for index, _ in order_from_anchor(len(frames), anchor):
        if reason := _diagnose_failure(exposures[index], is_verified=registrations[index].is_verified):
            raise FrameFitError(order[index], reason)
    exposures = [exposures[index] for index in np.argsort(order)]
    return Bracket(exposures, order[anchor], response, white_level, scale_source, exif_disagrees)


def validate_frame_count(frame_count: int) -> None:
    if not 2 <= frame_count <= MAX_FRAME_COUNT:
        raise ColoropsError(
            f"a bracket must have 2 to {MAX_FRAME_COUNT} frames, got {frame_count}. Give the frames of one bracket"
        )


def _diagnose_failure(exposure: Exposure, *, is_verified: bool) -> str | None:
    """Return the cause and the remedy if a frame's fit has failed, and otherwise None."""
    if not is_handheld(exposure.homography, exposure.proxy_shape):
        return "its framing differs too much from the anchor's. For the tiles of a panorama, use pano-harmonize"
    has_moved = exposure.is_measured and exposure.moved_mask.mean() > _MAX_UNVERIFIED_MOVED_FRACTION
    if not is_verified and (has_moved or exposure.residual > _MAX_UNVERIFIED_RESIDUAL):
        return "it could not be registered to any other frame of its bracket. Leave it out"
    if exposure.residual > _MAX_RESIDUAL:
        return (
            f"it does not fit its bracket: its residual is {255 * exposure.residual:.0f} of 255, and the maximum is "
            f"{255 * _MAX_RESIDUAL:.0f}. Leave it out if most of the scene or its lighting has changed"
        )
    return None


def _select_anchor(frames: Sequence[Frame]) -> int:
    """Return the middle index. Of two, select the better exposed frame; a clipped pixel counts as two dark ones."""

    def compute_score(index: int) -> float:
        values = frames[index].quantiles
        return float(np.mean(values > 0.1) - 2 * np.mean(values > 0.95))

    return max((len(frames) - 1) // 2, len(frames) // 2, key=compute_score)


def _estimate_white_level(frames: Sequence[Frame]) -> float:
    """Scans and edited files can saturate below full scale. Their highest quantiles are then equal."""
    top, below_top = frames[-1].quantiles[[-3, -20]].max(1)
    is_shared = frames[-2].quantiles[-2].max() > top - 0.02
    return float(top) if top > 0.7 and top - below_top < 0.01 and is_shared else 1.0


def _calibrate_bracket(
    frames: Sequence[Frame],
    comparagrams: Sequence[Comparagram],
    initial_ev: np.ndarray,
    nominal_ev: np.ndarray | None,
    space: ColorSpace,
    white_level: float,
    is_raw: bool,
) -> tuple[CameraResponse, np.ndarray, str, bool]:
    """Return the response, the stops, the source of their scale, and whether `nominal_ev` contradicts them."""
    space_response, has_exif = CameraResponse.from_color_space(space, RESPONSE_VALUES), nominal_ev is not None

    def estimate_exif_factor(ev: np.ndarray, max_factor: float) -> float | None:
        return None if nominal_ev is None else estimate_scale_from_exif(ev, nominal_ev, max_factor)

    if is_raw:
        response, ev = fit_response(comparagrams, space_response, initial_ev, fit_curve=False)
        return response, ev, "raw", has_exif and not estimate_exif_factor(ev, _MAX_RAW_SCALE_ERROR)
    response, ev = fit_response(comparagrams, replace(space_response, values=RESPONSE_VALUES * white_level), initial_ev)
    noise_estimate = estimate_scale_from_noise(frames, comparagrams, response, ev)
    factor = estimate_blind_scale(response, space_response, comparagrams, noise_estimate)
    exif_factor = estimate_exif_factor(ev * factor, _MAX_SCALE_ERROR)
    factor *= exif_factor or 1
    return response.scale_stops(factor), ev * factor, "exif" if exif_factor else "pixels", has_exif and not exif_factor
