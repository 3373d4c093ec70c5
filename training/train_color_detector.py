"""Train the classifier that tells color photographs, however faded, from toned or stained monochrome prints."""

import io
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from colorops.colorize.toning import INPUT_SIZE
from dataset import compute_color_residual, list_images, read_color_images
from fading import apply_random_fading
from imaging import (
    blur_image,
    compute_luma,
    convert_to_lab,
    draw_bernoulli,
    draw_normal,
    draw_uniform,
    resize_image,
    to_channels,
)
from loop import build_parser, train_network

PRINT_SIZE = 128
SCENE_COUNT, VALIDATION_COUNT, BATCH_SIZE = 7000, 1000, 64
MISSED_COLOR_COST = 4.0
"""Replacing true colors is worse than leaving a print as it is."""


class ColorDetector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for input_size, output_size, stride in (7, 16, 2), (16, 24, 1), (24, 48, 2), (48, 48, 2):
            layers += [nn.Conv2d(input_size, output_size, 3, stride, 1), nn.ReLU()]
        self.features = nn.Sequential(*layers)
        self.head = nn.Sequential(nn.Linear(96, 48), nn.ReLU(), nn.Linear(48, 1))

    def forward(self, lab: Tensor) -> Tensor:
        """Map (B, 3, INPUT_SIZE, INPUT_SIZE) CIELAB to the (B, 1) logit that it is a color photograph."""
        lightness, ab = lab[:, :1], lab[:, 1:]
        # A toner's color depends on lightness alone, so the evidence is what a curve over lightness leaves.
        weights = (-(((lightness.flatten(2) - 5 * torch.arange(21)[:, None]) / 4) ** 2)).clamp(min=-30).exp()
        curve = weights @ ab.flatten(2).mT / (weights.sum(2, keepdim=True) + 1e-3)
        residual = ab - (curve.mT @ (weights / weights.sum(1, keepdim=True))).view_as(ab)
        magnitude = (residual.square().sum(1, keepdim=True) + 1).sqrt()
        compressed = residual / (2 * magnitude.sqrt())
        inputs = [
            lightness / 25 - 2,
            ab / 20,
            compressed,
            compressed[:, :1] * 2 - compressed[:, 1:] / 2,
            magnitude.log(),
        ]
        features = self.features(torch.cat(inputs, 1))
        return self.head(torch.cat([4 * features.mean((2, 3)), features.amax((2, 3))], 1))


def tone_prints(rgb: Tensor) -> Tensor:
    """Gray, sepia, cyanotype or split-toned prints on yellowed paper."""
    count = len(rgb)
    gray = (compute_luma(rgb) ** draw_normal(count, 0.2).exp()) * draw_uniform(count, 0.6, 1)
    gray = torch.lerp(gray, torch.ones(1), draw_uniform(count, 0, 0.5) ** 2).clamp(min=1e-3)
    toner = torch.lerp(to_channels(-0.25, 0.0, 0.32), to_channels(0.75, 0.1, -0.55), draw_bernoulli(count, 0.2))
    exponents = toner * draw_uniform(count, -0.1, 1.3) + draw_normal(count, 0.07, 3) * draw_bernoulli(count, 0.6)
    split = draw_normal(count, 0.15, 3) * draw_bernoulli(count, 0.25) * (gray - 0.5)
    return gray ** (exponents + split).exp() * to_channels(1.0, 0.96, 0.85) ** draw_uniform(count, 0, 1.6)


def damage_prints(rgb: Tensor) -> Tensor:
    """Stains, foxing, silver mirroring, ink and a mount, none of which is evidence of color."""
    count = len(rgb)

    def draw_field(cell_count: int) -> Tensor:
        weights = F.interpolate(torch.eye(cell_count)[None, None], (PRINT_SIZE, cell_count), mode="bicubic")[0, 0]
        return weights @ torch.randn(count, 1, cell_count, cell_count) @ weights.T

    def draw_stain() -> Tensor:
        return to_channels(0.15, 0.42, 1.0) + draw_normal(count, 0.1, 3)

    brown = draw_stain()
    for cell_count, threshold, probability in (3, 0.0, 0.5), (6, 0.9, 0.45), (28, 2.0, 0.25):
        mask = ((draw_field(cell_count) - threshold) * draw_uniform(count, 0, 3).exp()).sigmoid()
        rgb = rgb * (1 - mask * brown * draw_bernoulli(count, probability) * draw_uniform(count, 0.02, 0.5))
    luma = compute_luma(rgb)
    rgb = torch.lerp(
        rgb, luma, (2 * draw_field(3)).sigmoid() * draw_bernoulli(count, 0.2) * draw_uniform(count, 0, 0.8)
    )
    mirroring = draw_field(4).clamp(0, 1) * (1 - luma) ** 3 * draw_bernoulli(count, 0.2)
    rgb = rgb + mirroring * to_channels(0.1, 0.14, 0.19)
    rgb = rgb * (1 + draw_field(2) * draw_normal(count, 0.015, 3))
    strokes = (draw_field(9).abs() < 0.05) * (draw_field(4) > 1.1) * draw_bernoulli(count, 0.3)
    rgb = torch.lerp(rgb, draw_uniform(count, 0.1, 0.9) + draw_normal(count, 0.13, 3), 0.8 * strokes)
    position = torch.linspace(-1, 1, PRINT_SIZE)
    distance = torch.maximum(
        (position + draw_normal(count, 0.03)).abs(), (position[:, None] + draw_normal(count, 0.03)).abs()
    )
    mount = (distance > draw_uniform(count, 0.7, 1)) * draw_bernoulli(count, 0.3)
    paper = draw_uniform(count, 0.05, 1.1) * (
        1 - draw_stain() * draw_uniform(count, -0.05, 0.3) + draw_normal(count, 0.04, 3)
    )
    return torch.lerp(rgb, paper, mount)


def scan_prints(rgb: Tensor) -> Tensor:
    """Color noise, a shift between the sensor's rows, and JPEG compression."""
    count = len(rgb)
    rgb = torch.lerp(rgb, rgb.roll(1, 2), draw_bernoulli(count, 0.2) * draw_uniform(count, 0, 0.25, 3))
    rgb = rgb + blur_image(torch.randn_like(rgb)) * draw_uniform(count, 0, 0.2) ** 2
    images = (255 * rgb.clamp(0, 1)).round().byte().permute(0, 2, 3, 1).contiguous().numpy()
    for image, quality in zip(images, torch.randint(70, 130, (count,)).tolist(), strict=True):
        if quality <= 100:
            Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=quality)
            image[:] = np.asarray(Image.open(buffer))
    return torch.as_tensor(images).permute(0, 3, 1, 2) / 255


def compute_losses(network: ColorDetector, images: Tensor, weights: Tensor, count: int) -> dict[str, Tensor]:
    rgb = F.avg_pool2d(images[torch.multinomial(weights, count)] / 255, 2)
    photographs, faded, monochrome = rgb.split([count // 4, count // 4, count // 2])
    saturation = draw_uniform(count // 4, 0.5, 1.5).clamp(max=1)
    photographs = (
        torch.lerp(compute_luma(photographs), photographs, saturation) * draw_normal(count // 4, 0.08, 3).exp()
    )
    prints = torch.cat([photographs, apply_random_fading(faded), tone_prints(monochrome)])
    labels = (torch.arange(count) < count // 2).float()
    is_damaged = (torch.rand(count) < 0.8 - 0.45 * labels).view(-1, 1, 1, 1)
    prints = scan_prints(torch.where(is_damaged, damage_prints(prints), prints))
    logits = network(convert_to_lab(resize_image(prints, INPUT_SIZE, INPUT_SIZE)))[:, 0]
    missed, false = ((logits > 0) != labels).float().mul(100).chunk(2)
    loss = F.binary_cross_entropy_with_logits(logits, labels, pos_weight=torch.tensor(MISSED_COLOR_COST))
    return {"loss": loss, "% color missed": missed.mean(), "% monochrome missed": false.mean()}


def main() -> None:
    parser = build_parser(__doc__, minutes=15)
    parser.add_argument("--scenes", type=Path, required=True, help="directory of color photographs")
    parser.add_argument("--faces", type=Path, required=True, help="directory of tightly cropped faces")
    arguments = parser.parse_args()
    paths = list_images(arguments.scenes)[:SCENE_COUNT] + list_images(arguments.faces)[: SCENE_COUNT // 8]
    images = torch.stack([*read_color_images(paths)])
    # Photographs of nearly one hue, such as a desert or the sea, are the hard ones.
    weights = torch.stack([*map(compute_color_residual, images)]) ** -1.5
    splits = [(images[rows], weights[rows]) for rows in (slice(VALIDATION_COUNT, None), slice(VALIDATION_COUNT))]
    network = ColorDetector()
    train_network(
        network, lambda _, is_validation: compute_losses(network, *splits[is_validation], BATCH_SIZE), arguments
    )


if __name__ == "__main__":
    main()
