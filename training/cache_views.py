"""Cache the DINOv2 tokens of simulated scans, for `train_colorizer.py`, which may start while this still runs."""

import argparse
import itertools
import random
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from colorizer import DESCRIPTOR_SIZE, EARLY_SIZE, OUTPUT_SCALE, TokenBasis
from colorops.inference.tokens import PATCH_SIZE, WIDTH
from dataset import GRID_SIZE, build_mosaic, list_images, read_color_images, tokenize_image
from imaging import (
    blur_image,
    compress_lab,
    decode_srgb,
    draw_bernoulli,
    draw_crops,
    draw_normal,
    draw_uniform,
    resize_image,
    sample_views,
    to_channels,
)

CHUNK_SIZE = 220
TOKEN_SCALE = 20
"""Standardized tokens are stored as int8 in steps of 1 / TOKEN_SCALE."""
FACE_FRACTION, SECOND_VIEW_FRACTION = 0.125, 0.25


def simulate_scans(rgb: Tensor) -> Tensor:
    """The gray input: mostly L*, otherwise with another film's spectral response, curve, blur and grain."""
    count, _, height, width = rgb.shape
    response = to_channels(0.2126, 0.7152, 0.0722).expand(count, -1, -1, -1)
    film = (draw_normal(count, 1.0, 3) + to_channels(-0.3, 0.3, 0.0)).softmax(1)
    response = torch.lerp(response, film, draw_bernoulli(count, 0.22))
    gray = 1.16 * compress_lab((decode_srgb(rgb) * response).sum(1, keepdim=True)) - 0.16
    gray = gray * (draw_normal(count, 0.12) * draw_bernoulli(count, 0.3)).exp()
    gray = gray.clamp(0, 1) ** (draw_normal(count, 0.22) * draw_bernoulli(count, 0.5)).exp()
    is_aged = draw_bernoulli(count, 0.35)
    gray = torch.lerp(gray, gray * gray * (3 - 2 * gray), is_aged * draw_uniform(count, -0.5, 0.8))
    gray = torch.lerp(gray, blur_image(blur_image(gray)), is_aged * draw_uniform(count, 0, 1) ** 2)
    gray = gray + (gray - blur_image(gray)) * draw_bernoulli(count, 0.3) * draw_uniform(count, 0, 1)
    shading = F.interpolate(torch.randn(count, 1, 4, 4), (height, width), mode="bicubic")
    grain = torch.randn_like(gray) + 2 * blur_image(torch.randn_like(gray)) * draw_uniform(count, 0, 1)
    return gray + is_aged * (shading * draw_uniform(count, 0, 0.04) + grain * draw_uniform(count, 0, 0.16) ** 2)


def generate_views(scenes: list[Path], faces: list[Path]) -> Iterator[dict[str, Tensor]]:
    """Yield a view of each scene and of some face mosaics. Some are followed by a second view of the same image."""
    face_images = read_color_images(random.sample(faces, len(faces)))
    for scene in read_color_images(scenes):
        images, tile_count = [scene], random.choice([1, 4, 4, 9])
        if (
            random.random() < FACE_FRACTION
            and len(tiles := list(itertools.islice(face_images, tile_count))) == tile_count
        ):
            images.append(build_mosaic(torch.stack(tiles)))
        for image in images:
            for is_second in [False, True][: 1 + (random.random() < SECOND_VIEW_FRACTION)]:
                crop = draw_crops(1, 1, 0.5 if is_second else 0.7)
                rgb = sample_views(image[None], crop, PATCH_SIZE * GRID_SIZE, PATCH_SIZE * GRID_SIZE)
                gray, tokens = tokenize_image(simulate_scans(rgb)[0])
                small = resize_image(torch.cat([rgb, gray[None]], 1), *[OUTPUT_SCALE * GRID_SIZE] * 2)[0]
                small = (255 * small).round().byte()
                yield {"tokens": tokens, "rgb": small[:3], "gray": small[3:], "is_second": torch.tensor(is_second)}


def fit_basis(tokens: Tensor) -> TokenBasis:
    """Fit the principal components of (N, channels) `tokens`."""
    basis = TokenBasis()
    basis.std, basis.mean = torch.std_mean(tokens, 0)
    early = ((tokens - basis.mean) / basis.std)[:, :-WIDTH]
    variances, directions = torch.linalg.eigh(early.T @ early / len(early))
    basis.early_components = directions[:, -EARLY_SIZE:] / variances[-EARLY_SIZE:].sqrt()
    last = F.normalize(tokens[:, -WIDTH:], dim=1)
    basis.last_components = torch.linalg.eigh(last.T @ last).eigenvectors[:, -DESCRIPTOR_SIZE:]
    return basis


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, required=True, help="directory of color photographs")
    parser.add_argument("--faces", type=Path, required=True, help="directory of tightly cropped faces")
    parser.add_argument("--cache", type=Path, required=True, help="new directory; it takes 250 kB for each view")
    parser.add_argument("--count", type=int, default=20_000, help="number of views")
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    arguments.cache.mkdir(parents=True)
    views = generate_views(list_images(arguments.scenes), list_images(arguments.faces))
    for index, batch in enumerate(
        itertools.batched(itertools.islice(views, arguments.count), CHUNK_SIZE, strict=False)
    ):
        chunk = {key: torch.stack([view[key] for view in batch]) for key in batch[0]}
        if index == 0:
            basis = fit_basis(chunk["tokens"].flatten(0, 2))
            torch.save(basis.state_dict(), arguments.cache / "basis.pt")
        chunk["tokens"] = (TOKEN_SCALE * basis(chunk["tokens"])).round().clamp(-127, 127).to(torch.int8)
        torch.save(chunk, partial := arguments.cache / "partial")
        partial.rename(arguments.cache / f"views-{index:04}.pt")


if __name__ == "__main__":
    main()
