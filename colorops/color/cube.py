"""The .cube format of Adobe and Resolve."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from colorops.color.look import IDENTITY, Look
from colorops.color.space import SRGB, ColorSpace, decode_recorded_space
from colorops.errors import ColoropsError

SIZE_LIMITS = {"LUT_1D_SIZE": 65536, "LUT_3D_SIZE": 256}
_LINE_LIMIT = 20_000_000
_RANGES = {"DOMAIN_MIN": 3, "DOMAIN_MAX": 3, "LUT_1D_INPUT_RANGE": 2, "LUT_3D_INPUT_RANGE": 2}
_KEYWORD = re.compile(r"(?!nan\b|inf\b)[a-z][a-z0-9_]*\b", re.IGNORECASE)
_PROFILE_LINE = re.compile(r"# colorops (input|output)-profile (\S+)")
_SHAPER_KNOTS = np.linspace(0, 1, 65536)


def format_cube(look: Look) -> str:
    """Return the look as the text of a .cube file for the domain 0 to 1."""
    table = np.clip(look.table, 0, 1)
    lines = ['TITLE "colorops look"']
    for role, space in (("input", look.source), ("output", look.target)):
        lines.append(
            f"# {role} colour space: {'sRGB' if space.is_equivalent(SRGB) else 'the ICC profile below, in base64'}"
        )
        if not space.is_equivalent(SRGB):  # short lines, since readers have small buffers
            lines += [f"# colorops {role}-profile {part}" for part in base64.encodebytes(space.icc).decode().split()]
    lines.append(f"LUT_3D_SIZE {len(table)}")
    # Red changes fastest.
    rows = "%.6f %.6f %.6f\n" * len(table) ** 3 % tuple(table.transpose(2, 1, 0, 3).ravel().tolist())
    return "\n".join([*lines, rows])


def parse_cube(text: str) -> Look:
    """Read a 3D table, a 1D table, or a 1D table followed by a 3D one. Errors give the line number."""
    if max(map(text.count, "\r\n")) > _LINE_LIMIT:
        raise _build_line_error(_LINE_LIMIT, "the file has more lines than the largest table needs")
    lines = re.split(r"\r\n|\r|\n", text) if "\r" in text else text.split("\n")
    header: dict[str, np.ndarray] = {}
    profiles = {"input": "", "output": ""}
    start = len(lines)
    for line_number, line in enumerate(lines, 1):
        if profile := _PROFILE_LINE.match(line):
            profiles[profile[1]] += profile[2]
        words = line.partition("#")[0].split()
        if words and not _KEYWORD.match(words[0]):
            start = line_number - 1
            break
        keyword = words[0].upper() if words else ""
        if keyword in SIZE_LIMITS:
            header[keyword] = _parse_size(keyword, words[1:], line_number)
        elif keyword in _RANGES:
            header[keyword] = _parse_numbers(words[1:], _RANGES[keyword], line_number)
    curve_size, cube_size = (int(header.get(keyword, [0])[0]) for keyword in SIZE_LIMITS)
    if not curve_size and not cube_size:
        raise _build_line_error(min(start + 1, len(lines)), "LUT_3D_SIZE or LUT_1D_SIZE must come before the table")
    rows = _parse_rows(lines, start, curve_size + cube_size**3)

    shaper = None
    if curve_size:
        inputs = _normalize_to_domain(_SHAPER_KNOTS[:, None], header, "LUT_1D_INPUT_RANGE", True, start)
        knots = np.linspace(0, 1, curve_size)
        shaper = np.stack([np.interp(inputs[:, c], knots, rows[:curve_size, c]) for c in range(3)], 1)
    table = IDENTITY.table
    if cube_size:
        table = rows[curve_size:].reshape(cube_size, cube_size, cube_size, 3).transpose(2, 1, 0, 3)
        ends = np.array([[0.0] * 3, [1.0] * 3])
        shaper = _normalize_to_domain(
            ends if shaper is None else shaper, header, "LUT_3D_INPUT_RANGE", not curve_size, start
        )
        shaper = None if np.array_equal(shaper, ends) else shaper
    return Look(np.ascontiguousarray(table, np.float32), shaper, *map(_decode_space, profiles.values()))


def _build_line_error(line_number: int, problem: str) -> ColoropsError:
    return ColoropsError(f"line {line_number}: {problem}. Correct the line, or export the look again")


def _parse_numbers(words: list[str], count: int, line_number: int) -> np.ndarray:
    with suppress(ValueError):
        values = np.array([float(word) for word in words])
        if len(values) == count and (np.abs(values) < 1e9).all():
            return values
    found = " ".join(words)[:60]
    hint = ", with points for decimals" if "," in found else ""
    raise _build_line_error(line_number, f"expected {count} number{'s' * (count > 1)}{hint}, got {found!r}")


def _parse_size(keyword: str, words: list[str], line_number: int) -> np.ndarray:
    size = _parse_numbers(words, 1, line_number)
    if size[0] % 1 or not 2 <= size[0] <= SIZE_LIMITS[keyword]:
        raise _build_line_error(
            line_number, f"{keyword} must be an integer from 2 to {SIZE_LIMITS[keyword]}, got {size[0]:g}"
        )
    return size


def _parse_rows(lines: list[str], start: int, count: int) -> np.ndarray:
    if start < len(lines):
        with suppress(ValueError):
            rows = np.loadtxt(lines[start:], ndmin=2)
            if rows.shape == (count, 3) and (np.abs(rows) < 1e9).all():
                return rows
    return np.array(list(_iterate_valid_rows(lines, start, count)))


def _iterate_valid_rows(lines: list[str], start: int, count: int) -> Iterable[np.ndarray]:
    """Parse line by line, which is slow but locates the invalid line."""
    row_count, last_line_number = 0, start
    for line_number, line in enumerate(lines[start:], start + 1):
        if words := line.partition("#")[0].split():
            yield _parse_numbers(words, 3, line_number)
            row_count, last_line_number = row_count + 1, line_number
            if row_count > count:
                raise _build_line_error(line_number, f"the table has more than the {count} rows that its size requires")
    if row_count < count:
        raise _build_line_error(last_line_number, f"the table ends after {row_count} of its {count} rows")


def _normalize_to_domain(
    values: np.ndarray, header: dict[str, np.ndarray], keyword: str, is_first: bool, line_number: int
) -> np.ndarray:
    """Return `values` as positions from 0 to 1 in a table's domain. DOMAIN_MIN and DOMAIN_MAX bound the first table."""
    low, high = np.zeros(3), np.ones(3)
    if keyword in header:
        low, high = header[keyword][:, None].repeat(3, 1)
    elif is_first:
        low, high = header.get("DOMAIN_MIN", low), header.get("DOMAIN_MAX", high)
    if (high - low < 1e-6).any():
        raise _build_line_error(line_number, "the domain's maximum, given above, must exceed its minimum")
    return np.asarray((values - low) / (high - low))


def _decode_space(encoded: str) -> ColorSpace:
    return decode_recorded_space(encoded) if encoded else SRGB
