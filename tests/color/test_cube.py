import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colorops.color.cube import format_cube, parse_cube
from colorops.color.look import Look
from colorops.color.space import ADOBE_RGB, WIDE
from colorops.errors import ColoropsError

SWAP = "0 0 0\n0 0 1\n0 1 0\n0 1 1\n1 0 0\n1 0 1\n1 1 0\n1 1 1\n"
"""With red changing fastest, these rows swap red and blue."""
COLOUR = np.float32([0.2, 0.4, 0.8])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("LUT_3D_SIZE 2\n" + SWAP, [0.8, 0.4, 0.2]),
        ('# by me\nTITLE "No. #1"\n\n lut_3d_size\t2 # small\nLUT_IN_VIDEO_RANGE\n' + SWAP + "#end", [0.8, 0.4, 0.2]),
        (("LUT_3D_SIZE 2\n" + SWAP.replace("1", "1.0E+00").replace(" ", "\t")).replace("\n", "\r\n"), [0.8, 0.4, 0.2]),
        (("LUT_3D_SIZE 2\n" + SWAP).replace("\n", "\r"), [0.8, 0.4, 0.2]),
        ("LUT_3D_SIZE 2\nDOMAIN_MIN 0 0 0\nDOMAIN_MAX 2 4 1\n" + SWAP, [0.8, 0.1, 0.1]),
        ("DOMAIN_MIN .3 .3 .3\nDOMAIN_MAX .7 .7 .7\nLUT_3D_SIZE 2\n" + SWAP, [1, 0.25, 0]),
        ("LUT_3D_SIZE 2\nLUT_3D_INPUT_RANGE -1 1\n" + SWAP, [0.9, 0.7, 0.6]),
        ("LUT_1D_SIZE 3\n0 1 0\n1 .5 .25\n1 0 1\n", [0.4, 0.6, 0.7]),
        ("LUT_1D_SIZE 2\nLUT_1D_INPUT_RANGE 0 2\n0 0 0\n1 1 1\n", [0.1, 0.2, 0.4]),
        ("LUT_1D_SIZE 2\nLUT_3D_SIZE 2\nLUT_3D_INPUT_RANGE 0 4\n0 0 0\n2 2 2\n" + SWAP, [0.4, 0.2, 0.1]),
    ],
)
def test_cube_dialects_are_parsed(text, expected):
    assert parse_cube(text)(COLOUR) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: LUT_3D_SIZE"),
        ("# nothing\n" + SWAP, "line 2: LUT_3D_SIZE"),
        ("LUT_3D_SIZE 100000\n" + SWAP, "line 1: .* 2 to 256"),
        ("LUT_3D_SIZE two\n" + SWAP, "line 1: expected 1 number"),
        ("LUT_3D_SIZE 2\n" + SWAP[:-6], "line 8: the table ends after 7 of its 8"),
        ("LUT_3D_SIZE 2\n" + SWAP + "0 0 0", "line 10: the table has more"),
        ("LUT_3D_SIZE 2\n" + SWAP.replace("0 1 0", "0 1"), "line 4: expected 3"),
        ("LUT_3D_SIZE 2\n" + SWAP.replace("0 1 0", "0 nan 0"), "line 4: expected 3"),
        ("LUT_3D_SIZE 2\n" + SWAP.replace("0 1 0", "0,0 1,0 0,0"), "line 4: .*points for decimals"),
        ("LUT_3D_SIZE 2\nDOMAIN_MAX 1 0 1\n" + SWAP, "line 2: the domain"),
    ],
)
def test_invalid_file_error_names_the_line(text, message):
    with pytest.raises(ColoropsError, match=message):
        parse_cube(text)


def test_color_spaces_are_recorded_in_short_lines():
    text = format_cube(replace(Look.sample(lambda rgb: rgb, 2), source=WIDE, target=ADOBE_RGB))
    look = parse_cube(text)
    assert look.source.is_equivalent(WIDE) and look.target.is_equivalent(ADOBE_RGB)
    assert max(map(len, text.splitlines())) < 120


@given(st.integers(2, 6), st.integers(0, 2**32))
def test_writing_and_reading_round_trips_the_table(size, seed):
    table = np.random.default_rng(seed).random((size, size, size, 3), np.float32)
    assert np.abs(parse_cube(format_cube(Look(table))).table - table).max() < 1e-6


WORDS = "LUT_3D_SIZE LUT_1D_SIZE DOMAIN_MIN DOMAIN_MAX LUT_3D_INPUT_RANGE TITLE # 0 1 2 -1 1e99 nan 0.5 x".split()
LINES = st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join) | st.text(max_size=8)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), LINES), max_size=3))
def test_an_edited_file_is_a_finite_look_or_an_error_with_a_line(edits):
    lines = ("LUT_3D_SIZE 2\n" + SWAP).split("\n")
    for position, replaces, line in edits:
        lines[position : position + replaces] = [line]
    try:
        assert np.isfinite(parse_cube("\n".join(lines))(COLOUR)).all()
    except ColoropsError as error:
        assert re.match(r"line [1-9]\d*: ", str(error))
