import numpy as np

from colorops.color.response import LEVELS, TYPICAL_CURVE, CameraResponse, enforce_min_slope
from colorops.color.space import SRGB


def test_the_response_of_srgb_encodes_18_percent_gray_as_46_percent():
    response = CameraResponse.from_color_space(SRGB, LEVELS[1:])
    assert np.allclose([response.encode(0.18), response.encode_stops(np.log2(0.18))], 0.4614, atol=1e-3)
    assert np.allclose(response.scale_stops(2).decode(0.4614), 0.18**2, atol=1e-3)


def test_only_a_curve_below_the_minimum_slope_is_changed():
    curves = enforce_min_slope(np.array([TYPICAL_CURVE, -TYPICAL_CURVE]))
    assert np.allclose(curves[0], TYPICAL_CURVE)
    assert np.allclose(np.diff(curves[1]), 0.25 * np.diff(TYPICAL_CURVE))
