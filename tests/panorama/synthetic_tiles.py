"""A simulated camera that captures tiles of real photographs."""

from functools import cache

import cv2
import numpy as np
import skimage.data

HEIGHT, WIDTH = 240, 300


@cache
def build_scene():
    """Return four photographs side by side: 300 by about 1,650 pixels, with highlight headroom."""
    photos = [getattr(skimage.data, name)() for name in ("coffee", "astronaut", "chelsea", "rocket")]
    row = np.hstack([cv2.resize(p, (300 * p.shape[1] // len(p), 300), interpolation=cv2.INTER_AREA) for p in photos])
    return np.uint8(10 + 0.78 * row)


def crop_views(count, start=0, step=180):
    return [build_scene()[20 + n % 3 * 9 :, start + n * step :][:HEIGHT, :WIDTH].copy() for n in range(count)]


def render_circle_views(count):
    """Return views, 55 degrees wide, of the scene wrapped onto a cylinder around the camera."""
    y, x = np.mgrid[:200, :260] - np.array([99.5, 129.5])[:, None, None]
    radius = build_scene().shape[1] / (2 * np.pi)
    rows = np.float32(150 + radius * y / np.hypot(x, 250))
    columns = [np.float32(radius * (np.arctan(x / 250) + 2 * np.pi * n / count)) for n in range(count)]
    return [cv2.remap(build_scene(), each, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP) for each in columns]


def simulate_tile(view, stops=0.0, *, gamma=1.0, vignetting=0.0, saturation=1.0):
    """Return the 8-bit `view` at another exposure. `stops` may have a value for each channel."""
    y, x = (np.arange(side) - (side - 1) / 2 for side in view.shape[:2])
    squared_radius = (x**2 + y[:, None] ** 2) / (x[0] ** 2 + y[0] ** 2)
    radiance = (view / 255) ** 2.2 * 2 ** (np.asarray(stops) - vignetting * squared_radius[..., None])
    toned = np.minimum(radiance, 1) ** (gamma / 2.2)
    gray = toned.mean(2, keepdims=True)
    return np.uint8(np.rint(255 * np.clip(gray + saturation * (toned - gray), 0, 1)))


def simulate_auto_mode(views, seed=0, vignetting=0.0):
    """Give each view but the first a random exposure, white balance and tone curve."""
    rng = np.random.default_rng(seed)
    settings = [(rng.uniform(-1, 0.3) + rng.uniform(-0.3, 0.3, 3), rng.uniform(0.88, 1.12)) for _ in views[1:]]
    return [
        simulate_tile(view, stops, gamma=gamma, vignetting=vignetting)
        for view, (stops, gamma) in zip(views, [(0, 1), *settings], strict=True)
    ]
