"""The .3dl format of Autodesk Lustre and Flame, which Photoshop also exports."""

import re

import numpy as np

from colorops.color.look import Look
from colorops.errors import ColoropsError

_REMEDY = "Correct the file, or export the look as .cube"


def parse_3dl(text: str) -> Look:
    """Parse a line of N input levels, followed by N x N x N rows of integers in which blue changes fastest."""
    rows: list[list[str]] = []
    output_bits = None
    for line_number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        if mesh := re.match(r"\s*mesh\s+\d+\s+(\d\d?)\b", line, re.IGNORECASE):
            output_bits = int(mesh[1])
        elif words and not re.match(r"3DMESH|[a-z<]", words[0], re.IGNORECASE):
            if not all(re.fullmatch(r"-?[0-9]{1,9}", word) for word in words) or rows and len(words) != 3:
                raise ColoropsError(f"line {line_number}: expected 3 integers, got {line.strip()[:60]!r}. {_REMEDY}")
            rows.append(words)
    node_count = round(len(rows) ** (1 / 3))
    has_levels = len(rows) == node_count**3 + 1
    if node_count < 2 or not has_levels and (len(rows) != node_count**3 or len(rows[0]) != 3):
        raise ColoropsError(
            f"it has {len(rows)} lines of numbers, but a .3dl table has N x N x N and one more. {_REMEDY}"
        )
    table = np.array(rows[has_levels:], np.float32).reshape(*[node_count] * 3, 3)
    shaper = None
    levels = np.array(rows[0], float)
    if has_levels and len(levels) == node_count and (np.diff(levels) > 0).all():
        levels, even_levels = levels / _infer_max_code(levels), np.linspace(0, 1, node_count)
        if not np.allclose(levels, even_levels, atol=0.002):  # writers round even levels in several ways
            shaper = np.interp(np.linspace(0, 1, 4096), levels, even_levels)[:, None].repeat(3, 1)
    return Look(table / np.float32(2**output_bits - 1 if output_bits else _infer_max_code(table)), shaper)


def _infer_max_code(values: np.ndarray) -> int:
    """The format states no bit depth. Like OpenColorIO, allow values up to twice the range of each usual depth."""
    return 2 ** next((bits for bits in (8, 10, 12) if values.max() < 2 ** (bits + 1)), 16) - 1
