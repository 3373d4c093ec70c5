"""Simulated panoramas with bands: photographs side by side, times the gain that a stitcher leaves."""

from pathlib import Path

import cv2
import numpy as np

from colorops.panorama.bands.features import (
    CELL_WIDTH,
    ROW_COUNT,
    TO_OPPONENT,
    build_hints,
    compute_features,
    mirror_features,
)

type Sample = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The features, the true gradient of the gain per cell, and the map of the transitions."""

WIDTH, BAND_COUNT = 3 * ROW_COUNT, 8
LOG_VALUE_PER_STOP = np.log(2) / 2.2
CLEAN_FRACTION, HINT_FRACTION = 0.3, 0.15
_NOISE = np.random.default_rng(0).normal(0, 1, (2 * ROW_COUNT, WIDTH, 3)).astype(np.float32)


def read_scenes(paths: list[Path], count: int) -> list[np.ndarray]:
    """Return `count` photographs. Panoramas are mostly landscapes, so those with a sky are preferred."""
    scenes = []
    for index, path in enumerate(paths):
        small = cv2.imread(str(path), cv2.IMREAD_REDUCED_COLOR_8).astype(np.float32)
        top = small[: len(small) // 5]
        has_sky = (
            top.mean() > 110 and (top[..., 0] - top[..., 2]).mean() > 3 and np.abs(np.diff(top, axis=1)).mean() < 6
        )
        if has_sky or index % 4 == 0:
            scenes.append(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))
        if len(scenes) == count:
            break
    return scenes


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_scene(scenes: list[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a row of photographs, and a mask without the columns where they meet."""
    parts, mask, width = [], np.ones((ROW_COUNT, WIDTH), bool), 0
    while width < WIDTH:
        scene = scenes[rng.integers(len(scenes))]
        height, margin = rng.integers(len(scene) * 5 // 8, len(scene) + 1), rng.integers(1, 20)
        top = rng.integers(len(scene) - height + 1)
        crop = scene[top : top + height, margin:-margin]
        part = cv2.resize(crop, (int(crop.shape[1] * ROW_COUNT / height * rng.uniform(0.9, 1.5)), ROW_COUNT))
        parts.append(cv2.flip(part, 1) if rng.random() < 0.5 else part)
        width += part.shape[1]
        if rng.random() < 0.15:  # the symmetry of a corridor or a street
            parts.append(cv2.flip(parts[-1], 1))
            width += part.shape[1]
        mask[:, width - 1 : width + 1] = False
    table = (np.arange(256) / 255) ** draw_log_uniform(rng, 0.6, 1.2) * rng.uniform(0.7, 1)
    image = cv2.GaussianBlur(
        cv2.LUT(np.hstack(parts)[:, :WIDTH], table.astype(np.float32)), (3, 3), rng.uniform(0.2, 0.8)
    )
    if rng.random() < 0.15:  # an uncropped panorama
        x, y = np.arange(WIDTH) / ROW_COUNT, np.linspace(-1, 1, ROW_COUNT)[:, None]
        mask &= np.abs(y) < 1 - rng.uniform(0, 0.3) * np.abs(np.sin(x * rng.uniform(1, 8) + rng.uniform(0, 7)))
    return image, mask


def draw_lighting(rng: np.random.Generator) -> np.ndarray:
    """Return a (32, WIDTH / 3, 3) log gain that belongs to the scene: glows, lit walls, shadows and trunks."""
    x, y = np.linspace(0, 3, WIDTH // 3), np.linspace(0, 1, 32)[:, None]
    lighting = np.zeros((len(y), len(x), 3), np.float32)
    for _ in range(rng.integers(5)):
        offsets = x - rng.uniform(0, 3) - rng.normal(0, 0.15) * y
        rows, radius = y - rng.uniform(-0.1, 1.1), draw_log_uniform(rng, 0.04, 0.6)
        if rng.random() < 0.6:
            shape = 1 / (1 + (offsets / radius) ** 2 + (rows / min(radius * rng.uniform(0.7, 3), 0.35)) ** 2)
        else:
            edges = np.tanh((radius - np.abs(offsets)) / draw_log_uniform(rng, 0.005, 0.1))
            shape = (0.5 + 0.5 * edges) * (np.abs(rows) < rng.uniform(0.1, 0.35))
        lighting += shape[..., None] * rng.normal(0, 0.2) * rng.normal(1, 0.15, 3)
    return lighting


def draw_gain(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (BAND_COUNT, WIDTH, 3) log gain, the map of its transitions, and the seams' positions in heights."""
    x, y = (np.arange(WIDTH) + 0.5) / ROW_COUNT, np.linspace(-0.5, 0.5, BAND_COUNT)[:, None]
    spacing = draw_log_uniform(rng, 0.28, 1.3)
    count = int(3 / spacing) + 3
    centers = (np.arange(count) - rng.uniform(0.5, 1.5) + rng.normal(0, rng.uniform(0, 0.1), count)) * spacing
    positions = (centers[1:] + centers[:-1]) / 2 + rng.normal(0, rng.uniform(0, 0.15), count - 1) * spacing
    frequencies, phases = np.array([0.3, 1, 2])[:, None, None, None], rng.uniform(0, 7, (3, count - 1, 1, 1))
    waves = np.sin(2 * np.pi * frequencies * y + phases) * rng.normal(0, 1, phases.shape) / (0.3 + frequencies)
    offsets = (
        x
        - positions[:, None, None]
        - (waves - waves.mean(2, keepdims=True)).sum(0) * draw_log_uniform(rng, 0.004, 0.04)
    )
    width = 0.005 if rng.random() < 0.08 else min(draw_log_uniform(rng, 0.025, 0.33), 0.6 * spacing)
    ramps = np.clip(offsets / (width * rng.uniform(0.85, 1.15, (count - 1, 1, 1))) + 0.5, 0, 1)
    if rng.random() < 0.4:  # multi-band blending has no corners
        ramps = 0.5 + 0.5 * np.tanh(2.2 * offsets / width)
    weights = -np.diff(ramps, axis=0, prepend=1, append=0)

    exposures = rng.normal(0, rng.uniform(0.08, 0.38), count)
    exposures = 1.2 * np.cumsum(exposures * (rng.random(count) < 0.75)) if rng.random() < 0.3 else exposures
    exposures *= rng.random() > 0.08  # manual exposure
    stops = exposures[:, None] + rng.normal(0, rng.uniform(0, 0.09), (count, 3)) * (1, 0.3, 1)
    gain = np.einsum("tyx,tc->yxc", weights, stops)
    if rng.random() < 0.5 or not exposures.any():
        falloff = rng.uniform(0.05, 0.55) * (2 * (x - centers[:, None, None]) / spacing).clip(-2, 2) ** 2
        gain -= (weights * falloff).sum(0)[..., None]
    # A camera's curve compresses the sky more than the ground.
    gain *= LOG_VALUE_PER_STOP * (1 + rng.uniform(-0.1, 0.6) * rng.integers(2) * y[..., None])
    return gain.astype(np.float32), np.exp(-((offsets / (0.5 * width + 0.01)) ** 4)).max(0), positions


def draw_sample(scenes: list[np.ndarray], rng: np.random.Generator) -> Sample:
    image, mask = draw_scene(scenes, rng)
    gain, transitions, positions = draw_gain(rng)
    if rng.random() < CLEAN_FRACTION:
        gain, transitions = 0 * gain, 0 * transitions
    positions = (positions + rng.normal(0, 0.04, len(positions))) * ROW_COUNT / CELL_WIDTH
    hints = build_hints(positions if rng.random() < HINT_FRACTION else positions[:0], WIDTH // CELL_WIDTH)
    image *= cv2.resize(np.exp(gain - gain.mean()), (WIDTH, ROW_COUNT))
    image *= cv2.resize(np.exp(draw_lighting(rng)), (WIDTH, ROW_COUNT))
    image = cv2.scaleAdd(_NOISE[rng.integers(ROW_COUNT) :][:ROW_COUNT], rng.uniform(0.0003, 0.002), image).clip(0, 1)
    gradient = np.gradient(gain @ TO_OPPONENT.T, axis=1).reshape(BAND_COUNT, -1, CELL_WIDTH, 3).sum(2)
    seams = transitions.reshape(BAND_COUNT, -1, CELL_WIDTH).mean(2, dtype=np.float32)
    return compute_features(image, mask, hints), gradient.transpose(2, 0, 1), seams


def mirror_sample(sample: Sample) -> Sample:
    features, gradient, seams = sample
    return mirror_features(features), -gradient[..., ::-1], seams[..., ::-1]
