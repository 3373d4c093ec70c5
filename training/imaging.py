"""Batched image operations and random numbers. Images are (B, C, H, W) floats."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def to_channels(*values: float) -> Tensor:
    return torch.tensor(values).view(-1, 1, 1)


def draw_uniform(count: int, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.rand(count, channels, 1, 1) * (high - low) + low


def draw_normal(count: int, sigma: float, channels: int = 1) -> Tensor:
    return torch.randn(count, channels, 1, 1) * sigma


def draw_bernoulli(count: int, probability: float) -> Tensor:
    return (torch.rand(count, 1, 1, 1) < probability).float()


def mix_channels(image: Tensor, *weights: float) -> Tensor:
    return (image * to_channels(*weights)).sum(1, keepdim=True)


def compute_luma(rgb: Tensor) -> Tensor:
    return mix_channels(rgb, 0.299, 0.587, 0.114)


def decode_srgb(rgb: Tensor) -> Tensor:
    return torch.where(rgb > 0.04045, ((rgb.clamp(min=0.04) + 0.055) / 1.055) ** 2.4, rgb / 12.92)


def compress_lab(ratio: Tensor) -> Tensor:
    """The nonlinearity f of CIELAB."""
    return torch.where(ratio > 0.008856, ratio.clamp(min=0.008) ** (1 / 3), 7.787 * ratio + 4 / 29)


def convert_to_lab(rgb: Tensor) -> Tensor:
    linear = decode_srgb(rgb)
    rows = (0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0177, 0.1095, 0.8728)
    x, y, z = (compress_lab(mix_channels(linear, *row)) for row in rows)
    return torch.cat([116 * y - 16, 500 * (x - y), 200 * (y - z)], 1)


def compute_norm(vectors: Tensor, epsilon: float = 0.25) -> Tensor:
    """The length along dimension 1, with a finite gradient at zero."""
    return (vectors.square().sum(1, keepdim=True) + epsilon).sqrt()


def compute_color_difference(first: Tensor, second: Tensor) -> Tensor:
    """CIEDE2000 of two CIELAB images, without its terms that depend on hue."""
    mean_chroma = (compute_norm(first[:, 1:]) + compute_norm(second[:, 1:])).detach() / 2
    stretch = torch.cat([1.5 - 0.5 / (1 + (25 / mean_chroma) ** 7).sqrt(), torch.ones_like(mean_chroma)], 1)
    first_ab, second_ab = first[:, 1:] * stretch, second[:, 1:] * stretch
    chroma = (compute_norm(first_ab) - compute_norm(second_ab)).square()
    hue = ((first_ab - second_ab).square().sum(1, keepdim=True) - chroma).clamp(min=0)
    lightness = (first[:, :1] - second[:, :1]) / (1 + 0.0075 * (first[:, :1] + second[:, :1] - 100).abs().detach())
    return (lightness**2 + chroma / (1 + 0.045 * mean_chroma) ** 2 + hue / (1 + 0.015 * mean_chroma) ** 2 + 0.01).sqrt()


def resize_image(image: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(image, (height, width), mode="bilinear", antialias=height < image.shape[2])


def blur_image(image: Tensor, size: int = 3) -> Tensor:
    return F.avg_pool2d(image, size, 1, size // 2, count_include_pad=False)


def draw_crops(count: int, aspect_ratio: float, min_scale: float = 0.55) -> Tensor:
    """(count, 2, 3) affine maps from a view to its square source: cropped, slightly rotated, mirrored half the time."""
    scale = 1 - (1 - min_scale) * torch.rand(count, 1) ** 2
    extent = scale * to_channels(min(aspect_ratio, 1), min(1 / aspect_ratio, 1)).view(1, 2)
    extent = (extent * (0.08 * torch.randn(count, 2)).exp()).clamp(max=1)
    angle = torch.randn(count) * math.radians(20) * (1 - scale[:, 0])
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    offset = (1 - extent) * (2 * torch.rand(count, 2) - 1)
    extent[:, 0] *= torch.randint(2, (count,)) * 2 - 1
    return torch.cat([rotation * extent[:, None], offset[..., None]], 2)


def build_sampling_grid(crops: Tensor, height: int, width: int) -> Tensor:
    x, y = ((2 * torch.arange(length) + 1) / length - 1 for length in (width, height))
    columns = crops.mT[:, :, None, None]
    return columns[:, 0] * x[:, None] + columns[:, 1] * y[:, None, None] + columns[:, 2]


def sample_views(images: Tensor, crops: Tensor, height: int, width: int) -> Tensor:
    """The float views `crops` of uint8 `images`."""
    grid = build_sampling_grid(crops, height, width)
    return F.grid_sample(images / 255, grid, "bicubic", "reflection", align_corners=False).clamp(0, 1)
