"""The look: a color mapping, stored as a 3D lookup table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from colorops.color.space import SRGB, ColorSpace, convert_colors
from colorops.errors import ArgumentError
from colorops.validation import validate_strength, validate_type

FINE_SIZE = 65
"""Nodes along each axis when a look is resampled."""


def build_lattice(size: int) -> np.ndarray:
    """Return the (size, size, size, 3) nodes of the identity, indexed [r, g, b]."""
    return np.moveaxis(np.indices((size,) * 3, np.float32), 0, -1) / np.float32(size - 1)


def find_tetrahedra(rgb: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices and the weights of the four lattice nodes around each of (n, 3) colors: both (n, 4)."""
    position = np.clip(rgb.T, 0, 1, order="C") * np.float32(size - 1)
    cell = np.minimum(position.astype(np.int32), size - 2)
    r, g, b = position - cell.astype(position.dtype)
    high, low = np.maximum(np.maximum(r, g), b), np.minimum(np.minimum(r, g), b)
    middle = r + g + b - high - low
    first = (cell[0] * size + cell[1]) * size + cell[2]
    last = first + (size * size + size + 1)
    second = first + np.where(r == high, size * size, np.where(g == high, size, 1))
    third = last - np.where(b == low, 1, np.where(g == low, size, size * size))
    return np.stack([first, second, third, last], 1), np.stack([1 - high, high - middle, middle - low, low], 1)


@dataclass(frozen=True, eq=False)
class Look:
    """A color mapping: a 3D lookup table from encoded RGB in `source` to encoded RGB in `target`.

    Parameters
    ----------
    table : ndarray
        (N, N, N, 3) floats, indexed [r, g, b], for evenly spaced inputs from 0 to 1. Nodes may lie outside that
        range, because clipping follows the interpolation.
    shaper : ndarray, optional
        (M, 3) curves over evenly spaced inputs, applied before the table.
    source, target : ColorSpace, default sRGB
        The color spaces of the input and of the output.

    Raises
    ------
    ColoropsError
        If `table` or `shaper` has the wrong shape or values that are not finite.

    Examples
    --------
    >>> darker = Look.sample(lambda rgb: rgb / 2)
    >>> darker(np.array([1.0, 0.5, 0.0])).tolist()
    [0.5, 0.25, 0.0]
    >>> darker.scaled(0.5)(np.array([1.0, 0.5, 0.0])).tolist()
    [0.75, 0.375, 0.0]
    """

    table: np.ndarray = field(repr=False)
    shaper: np.ndarray | None = field(default=None, repr=False)
    source: ColorSpace = field(default=SRGB, repr=False)
    target: ColorSpace = field(default=SRGB, repr=False)

    def __post_init__(self) -> None:
        shape = validate_type("table", self.table, np.ndarray).shape
        if len(shape) != 4 or shape != (shape[0],) * 3 + (3,) or shape[0] < 2:
            raise ArgumentError(f"table must have the shape (N, N, N, 3) with N of 2 or more, got {shape}")
        if self.shaper is not None and (np.shape(self.shaper)[1:] != (3,) or len(self.shaper) < 2):
            raise ArgumentError(f"shaper must have the shape (M, 3) with M of 2 or more, got {np.shape(self.shaper)}")
        for name, values in (("table", self.table), ("shaper", self.shaper)):
            if values is not None and not np.isfinite(values).all():
                raise ArgumentError(f"{name} must hold finite numbers, got {values[~np.isfinite(values)][0]}")
        validate_type("source", self.source, ColorSpace)
        validate_type("target", self.target, ColorSpace)

    @classmethod
    def sample(cls, function: Callable[[np.ndarray], np.ndarray], size: int = 33) -> Look:
        """Return the look that samples `function`, which maps (n, 3) colors, on a lattice of `size` nodes a side."""
        nodes = build_lattice(size)
        return cls(np.asarray(function(nodes.reshape(-1, 3)), np.float32).reshape(nodes.shape))

    def __call__(self, rgb: np.ndarray, *, clip: bool = True) -> np.ndarray:
        """Map (..., 3) floats by tetrahedral interpolation. For whole images, `apply_look` is far faster."""
        nodes, weights = find_tetrahedra(self.apply_shaper(rgb.reshape(-1, 3)), len(self.table))
        mapped = np.einsum("nk,nkc->nc", weights, self.table.reshape(-1, 3).take(nodes, 0)).reshape(rgb.shape)
        return (np.clip(mapped, 0, 1) if clip else mapped).astype(np.float32, copy=False)

    def apply_shaper(self, rgb: np.ndarray) -> np.ndarray:
        """Map (n, 3) colors through the shaper only."""
        if self.shaper is None:
            return rgb
        knots = np.linspace(0, 1, len(self.shaper))
        return np.stack([np.interp(rgb[:, c], knots, self.shaper[:, c]) for c in range(3)], 1).astype(np.float32)

    def between(self, source: ColorSpace, target: ColorSpace) -> Look:
        """Return the same change of appearance for images that are read in `source` and written in `target`.

        A color outside the look's gamut keeps its offset from the nearest color inside, so it is not clipped.
        """
        if source.is_equivalent(self.source) and target.is_equivalent(self.target):
            return self
        matrix = np.linalg.solve(self.target.to_xyz, self.source.to_xyz).T

        def map_colors(rgb: np.ndarray) -> np.ndarray:
            converted = convert_colors(rgb, source, self.source)
            clipped = np.clip(converted, 0, 1)
            before, after = self.source.decode(clipped), self.target.decode(self(clipped))
            # The excess follows the look's gain and its change of saturation, so a black-and-white look stays so.
            saturation_ratio = np.clip((np.ptp(after, axis=1) + 1e-5) / (np.ptp(before, axis=1) + 1e-5), 0, 2)
            excess = (self.source.decode(converted) - before) @ matrix * saturation_ratio[:, None]
            return convert_colors(self.target.encode(after + excess), self.target, target)

        return replace(Look.sample(map_colors, FINE_SIZE), source=source, target=target)

    def convert_output(self, target: ColorSpace) -> Look:
        """Return the look with its output converted to `target`. The table must be fine enough for that conversion."""
        return replace(self, table=convert_colors(self.table, self.target, target), target=target)

    def scaled(self, strength: float) -> Look:
        """Return the look at a fraction of its effect: `strength` 0 changes no color, and 1 is the look itself."""
        if validate_strength(strength) == 1:
            return self
        look = self.baked()
        unchanged = convert_colors(build_lattice(len(look.table)), self.source, self.target)
        return replace(look, table=(unchanged + strength * (look.table - unchanged)).astype(np.float32))

    def baked(self, size: int | None = None) -> Look:
        """Return the look as one table of `size` nodes a side without a shaper; by default itself, if it has none."""
        if self.shaper is None and size in (None, len(self.table)):
            return self
        return replace(self, table=self(build_lattice(size or FINE_SIZE), clip=False), shaper=None)


IDENTITY = Look(build_lattice(2))


def average_looks(looks: Sequence[Look]) -> Look:
    """Return the mean of `looks`, in the color spaces of the first."""
    first = looks[0]
    if len(looks) == 1:
        return first
    table = sum(look.between(first.source, first.target).baked(FINE_SIZE).table for look in looks)
    return Look(np.asarray(table) / len(looks), source=first.source, target=first.target)


@lru_cache(8)
def build_conversion_look(source: ColorSpace, target: ColorSpace) -> Look:
    """Return the look that converts from `source` to `target` and changes no color."""
    nodes = IDENTITY.table if source.is_equivalent(target) else convert_colors(build_lattice(FINE_SIZE), source, target)
    return Look(nodes, source=source, target=target)
