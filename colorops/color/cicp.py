"""ICC profiles for the color codes of ITU-T H.273, which HEIC, AVIF (nclx) and PNG (cICP) use in place of a profile."""

from functools import lru_cache

import numpy as np

from colorops.color.space import D65, DISPLAY_P3, SRGB, build_rgb_profile
from colorops.errors import ColoropsError

PRIMARIES = {
    1: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),  # BT.709, sRGB
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08),  # BT.470 System M
    5: (0.64, 0.33, 0.29, 0.6, 0.15, 0.06),  # BT.601, 625 lines
    6: (0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # BT.601, 525 lines
    7: (0.63, 0.34, 0.31, 0.595, 0.155, 0.07),  # SMPTE 240M
    8: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # film
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
    22: (0.63, 0.34, 0.295, 0.605, 0.155, 0.077),  # EBU Tech 3213
}
_WHITE_POINTS = {4: (0.31, 0.316), 8: (0.31, 0.316), 11: (0.314, 0.351)}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}


@lru_cache(16)
def build_cicp_profile(primaries_code: int, transfer_code: int) -> bytes:
    """Return the ICC profile for a pair of codes. Raise `ColoropsError` for an HDR transfer function.

    Unspecified codes mean sRGB. So do the camera curves of BT.709 and BT.2020, which is how browsers display them.
    """
    if transfer_code in _HDR_TRANSFERS:
        raise ColoropsError(f"it is an HDR image ({_HDR_TRANSFERS[transfer_code]}). Export it for a standard display")
    code = primaries_code if primaries_code in PRIMARIES else 1
    white, name = _WHITE_POINTS.get(code, D65), "BT.2020" if code == 9 else f"CICP {code}/{transfer_code}"
    if transfer_code in _GAMMAS:
        return build_rgb_profile(white, PRIMARIES[code], name, gamma=_GAMMAS[transfer_code])
    if code in (1, 12):
        return (SRGB if code == 1 else DISPLAY_P3).icc
    return build_rgb_profile(white, PRIMARIES[code], name, transferfunction=np.float32(SRGB.curves[0, ::4]))
