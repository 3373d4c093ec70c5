"""Linear models of a smooth log gain across a frame: radial vignetting, and shading of any shape."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CameraFrame:
    """The camera's frame within an image; by default the whole image.

    Coordinates are (n, 2) arrays of x and y, as fractions of the image's width and height.
    """

    aspect_ratio: float
    """The image's width divided by its height."""
    center: tuple[float, float] = (0.5, 0.5)
    half_size: tuple[float, float] = (0.5, 0.5)
    wraps_around: bool = False
    """Whether the frame crosses the right edge of a 360-degree canvas and continues at the left edge."""

    def normalize_coordinates(self, coordinates: np.ndarray) -> np.ndarray:
        """Return coordinates that run from -1 to 1 across the frame."""
        offsets = coordinates - self.center
        if self.wraps_around:
            offsets[:, 0] = (offsets[:, 0] + 0.5) % 1 - 0.5
        return offsets / self.half_size

    def compute_vignetting_basis(self, coordinates: np.ndarray) -> np.ndarray:
        """Return (n, 3) polynomials in the squared radius s: s, 2s(s - 1) and 4s(s - 1)(2s - 1).

        s is 1 in a corner, where the last two vanish, so the first coefficient is the log gain of the corners.
        """
        squared_sides = np.square(np.multiply(self.half_size, (self.aspect_ratio, 1)))
        s = np.minimum(self.normalize_coordinates(coordinates) ** 2 @ (squared_sides / squared_sides.sum()), 1)
        return np.column_stack([s, s * (s - 1) * 2, s * (s - 1) * (2 * s - 1) * 4])

    def compute_shading_basis(self, coordinates: np.ndarray, grid_size: int, sigma: float) -> np.ndarray:
        """Return (n, grid_size**2) Gaussians on a grid over the frame, row by row. `sigma` is in grid steps."""
        distances = self.normalize_coordinates(coordinates).T[..., None] - np.linspace(-1, 1, grid_size)
        x, y = np.exp(-0.5 * (distances / (sigma * 2 / (grid_size - 1))) ** 2)
        return (x[:, None] * y[..., None]).reshape(len(coordinates), -1)
