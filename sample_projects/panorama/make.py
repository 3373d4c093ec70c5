"""Regenerates the tiles from a photograph that scikit-image ships."""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

# Each tile's left and top edges, and its stops of red, green and blue.
TILE_SETTINGS = (
    (0, 0, (-0.9, -0.8, -0.5)),
    (160, 4, (0.0, 0.0, 0.0)),
    (320, 0, (0.5, 0.3, 0.0)),
    (4, 150, (0.2, 0.4, 0.6)),
    (162, 156, (-0.5, -0.7, -0.9)),
    (316, 152, (-0.4, -0.2, -0.3)),
)
WIDTH, HEIGHT = 280, 244
VIGNETTING_STOPS = 0.7


def main() -> None:
    radiance = (skimage.data.coffee() / 255) ** 2.2
    y, x = np.mgrid[:HEIGHT, :WIDTH] - np.array([HEIGHT - 1, WIDTH - 1])[:, None, None] / 2
    falloff = VIGNETTING_STOPS * (x**2 + y**2) / (x**2 + y**2).max()
    output_directory = Path(__file__).parent / "tiles"
    output_directory.mkdir(exist_ok=True)
    for number, (left, top, stops) in enumerate(TILE_SETTINGS, 1):
        exposed = radiance[top : top + HEIGHT, left : left + WIDTH] * 2 ** (np.array(stops) - falloff[..., None])
        pixels = np.rint(255 * np.minimum(exposed, 1) ** (1 / 2.2)).astype(np.uint8)
        Image.fromarray(pixels).save(output_directory / f"tile{number}.jpg", quality=92)


if __name__ == "__main__":
    main()
