"""3D lookup tables stored as images: Hald CLUTs, and the tiles and strips of OBS and game engines."""

import itertools
import math

import numpy as np

from colorops.color.look import Look, build_lattice
from colorops.errors import ColoropsError
from colorops.pixels import to_dtype, to_float, to_rgb

HALD_LEVEL = 8
MAX_NODE_COUNT = 256
_MIN_EXPLAINED_FRACTION, _MIN_RED_GREEN_FRACTION = 0.5, 0.1
_REMEDY = "To copy a photograph's colours, use `colorops match`"


def encode_hald(look: Look, level: int = HALD_LEVEL) -> np.ndarray:
    """Return the look as a 16-bit Hald CLUT, `level` ** 3 pixels wide and with `level` ** 2 nodes along each axis."""
    table = look.baked(level**2).table
    return to_dtype(table.transpose(2, 1, 0, 3).reshape(level**3, level**3, 3), np.uint16)


def compute_node_count(width: int, height: int) -> int:
    """Return the nodes along each axis of a table with these dimensions. Raise `ColoropsError` if none has them."""
    node_count = round(math.cbrt(width * height))
    if (
        node_count**3 != width * height
        or not 4 <= node_count <= MAX_NODE_COUNT
        or width % node_count
        or height % node_count
    ):
        raise ColoropsError(
            f"it has {width} x {height} pixels, but a Hald CLUT or tiled LUT has N x N x N, with N from 4 to "
            f"{MAX_NODE_COUNT}: for example 512 x 512, 1728 x 1728 or 1024 x 32. {_REMEDY}"
        )
    return node_count


def decode_image_lut(pixels: np.ndarray, *, is_hald: bool = False) -> Look:
    """Return the look in an image. Unless `is_hald` is set, the layout is the one that gives the smoothest table."""
    height, width = pixels.shape[:2]
    node_count, rgb = compute_node_count(width, height), to_rgb(pixels)
    # Indexed [b, g, r]. Tiles hold one level of blue each, in reading order.
    tiled = rgb.reshape(height // node_count, node_count, -1, node_count, 3).swapaxes(1, 2)
    tables = [each.reshape(*[node_count] * 3, 3) for each in (rgb, tiled)[0 if width == height else 1 :]]
    index = 0
    if not is_hald:
        explained, red_green = np.transpose([_score_table(table) for table in tables])
        index = int(explained.argmax())
        # In a photograph, only the slowest axis (blue) follows anything: the change from top to bottom.
        if explained[index] < _MIN_EXPLAINED_FRACTION or red_green[index] < _MIN_RED_GREEN_FRACTION:
            raise ColoropsError(
                f"it has the size of a Hald CLUT or tiled LUT, but its pixels are no lookup table. {_REMEDY}"
            )
    table = to_float(np.ascontiguousarray(tables[index].transpose(2, 1, 0, 3)))
    # Unity's strips count green from the bottom. A negative would invert red as well.
    if width > height and table[:, 0].mean() > table[:, -1].mean() and table[-1].mean() > table[0].mean():
        table = np.ascontiguousarray(table[:, ::-1])
    return Look(table)


def _score_table(table: np.ndarray) -> tuple[float, float]:
    """Return the fraction of variance that a cubic polynomial explains, and the part of it due to red and green."""
    indices = np.linspace(0, len(table) - 1, min(len(table), 19)).round().astype(int)
    values = to_float(table[np.ix_(indices, indices, indices)]).reshape(-1, 3).astype(float)
    nodes = build_lattice(len(indices)).reshape(-1, 3)
    exponents = np.array([each for each in itertools.product(range(4), repeat=3) if sum(each) <= 3])
    basis = (nodes[:, None] ** exponents).prod(2)
    fitted = (basis @ np.linalg.lstsq(basis, values)[0]).reshape(len(indices), -1, 3)
    variance = values.var(0).sum() + 1e-9
    return fitted.reshape(-1, 3).var(0).sum() / variance, fitted.var(1).mean(0).sum() / variance
