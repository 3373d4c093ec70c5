"""Reading training photographs, and their DINOv2 tokens."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from colorops.inference.tokens import compute_tokens, stretch_contrast
from colorops.inference.weights import prepare_model
from imaging import convert_to_lab, resize_image

IMAGE_SIZE, GRID_SIZE = 256, 18
MIN_COLOR_RESIDUAL = 2.5
"""A photograph whose a* and b* follow a cubic in L* more closely than this is monochrome or toned."""


def list_images(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if path.suffix.lower() in Image.registered_extensions())


def read_color_images(paths: list[Path]) -> Iterator[Tensor]:
    """Yield the central square of each color photograph, as (3, IMAGE_SIZE, IMAGE_SIZE) uint8."""
    for path in paths:
        with Image.open(path) as file:
            image = torch.tensor(np.asarray(ImageOps.fit(file.convert("RGB"), (IMAGE_SIZE,) * 2))).permute(2, 0, 1)
        if compute_color_residual(image) > MIN_COLOR_RESIDUAL:
            yield image


def compute_color_residual(image: Tensor) -> Tensor:
    lab = convert_to_lab(F.avg_pool2d(image[None] / 255, 8))[0].flatten(1).T
    powers = (lab[:, :1] / 50 - 1) ** torch.arange(4)
    residual = lab[:, 1:] - powers @ torch.linalg.lstsq(powers, lab[:, 1:]).solution
    return residual.square().sum(1).mean().sqrt()


def assemble_mosaic(tiles: Tensor) -> Tensor:
    """Arrange (n * n, C, H, W) `tiles` as one (C, n * H, n * W) image."""
    side_count = round(len(tiles) ** 0.5)
    return tiles.unflatten(0, (side_count, side_count)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)


def build_mosaic(tiles: Tensor) -> Tensor:
    """`assemble_mosaic` for uint8 images, at IMAGE_SIZE."""
    return resize_image(assemble_mosaic(tiles)[None].float(), IMAGE_SIZE, IMAGE_SIZE)[0].round().byte()


def tokenize_image(gray: Tensor, grid_size: int = GRID_SIZE) -> tuple[Tensor, Tensor]:
    """Return a (1, H, W) image with its contrast stretched, and its tokens from the int8 network that users run."""
    stretched = stretch_contrast(gray[0].numpy())
    return torch.tensor(stretched)[None], torch.tensor(compute_tokens(stretched, (grid_size,) * 2, prepare_model()))
