"""Pairs of cached views that serve as each other's references, and the colors and hints that they are trained with."""

import math
import random
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cache_views import TOKEN_SCALE
from colorizer import ABSENT, TokenBasis
from imaging import (
    blur_image,
    compute_norm,
    convert_to_lab,
    draw_bernoulli,
    draw_normal,
    draw_uniform,
    resize_image,
    to_channels,
)

CANDIDATE_COUNT = 20
VALIDATION_COUNT = 200
"""The first views are never trained on."""
MAX_HINTS = 24


class ViewCache:
    """The views that `cache_views.py` has written so far."""

    def __init__(self, directory: Path, basis: TokenBasis) -> None:
        self.directory, self.basis, self.chunk_count = directory, basis, 0
        self.views: dict[str, list[Tensor]] = {"tokens": [], "rgb": [], "gray": [], "is_second": []}
        self.summaries: list[tuple[Tensor, Tensor]] = []
        self.refresh()

    def refresh(self) -> None:
        """Load new chunks, and rank each view's similar photographs by how well their colors agree with its own."""
        paths = sorted(self.directory.glob("views-*.pt"))[self.chunk_count :]
        if len(paths) <= self.chunk_count // 8:
            return
        self.chunk_count += len(paths)
        for path in paths:
            chunk = torch.load(path, mmap=True)
            for key, views in self.views.items():
                views += chunk[key].unbind()
            tokens = F.avg_pool2d((chunk["tokens"] / TOKEN_SCALE).permute(0, 3, 1, 2), 3).flatten(2).mT
            colors = F.avg_pool2d(convert_to_lab(F.avg_pool2d(chunk["rgb"] / 255, 4))[:, 1:], 6).flatten(2).mT
            self.summaries.append((F.normalize(self.basis.describe(tokens)[..., -96:], dim=2), colors))
        descriptors, colors = map(torch.cat, zip(*self.summaries, strict=True))
        is_second = torch.stack(self.views["is_second"])
        self.second_views = [index for index in is_second.nonzero()[:, 0].tolist() if index > VALIDATION_COUNT]
        means, chroma, neighbors = F.normalize(descriptors.mean(1), dim=1), colors.norm(dim=-1).mean(-1), []
        for rows in torch.arange(len(means)).split(128):
            similarity = means[rows] @ means.T
            similarity[:, :VALIDATION_COUNT] = similarity[:, is_second] = -1
            similarity[torch.arange(len(rows))[:, None], rows[:, None] - torch.arange(2)] = -1
            candidates = similarity.topk(CANDIDATE_COUNT).indices
            weights = (20 * descriptors[rows, None] @ descriptors[candidates].mT).softmax(-1)
            errors = (weights @ colors[candidates] - colors[rows, None]).norm(dim=-1).mean(-1)
            # Without the second term, dull photographs would be everyone's best reference.
            errors += 0.4 * (chroma[candidates] - chroma[rows, None]).abs()
            neighbors.append(candidates.gather(1, errors.argsort(1)))
        self.neighbors = torch.cat(neighbors)

    def draw_index(self, is_validation: bool) -> int:
        return int(
            torch.randint(*((0, VALIDATION_COUNT) if is_validation else (VALIDATION_COUNT, len(self.neighbors))), ())
        )

    def draw_pairs(self, count: int, is_validation: bool) -> tuple[list[int], Tensor, Tensor]:
        """Return the indices of `count` pairs in a row, and for each whether it shows one scene or unrelated ones."""
        kinds, indices = torch.rand(count), []
        is_same_scene, is_unrelated = (kinds < 0.25) & (not is_validation), kinds > 0.92
        for same_scene, unrelated in zip(is_same_scene, is_unrelated, strict=True):
            first = random.choice(self.second_views) if same_scene else self.draw_index(is_validation)
            neighbor = int(self.neighbors[first, int(CANDIDATE_COUNT * torch.rand(()) ** 4)])
            indices += [first, first - 1 if same_scene else self.draw_index(is_validation) if unrelated else neighbor]
        return indices, is_same_scene, is_unrelated

    def load_views(self, indices: list[int]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the reduced tokens, the gray images and the CIELAB images."""
        tokens, rgb, gray = (
            torch.stack([self.views[key][index] for index in indices]) for key in ("tokens", "rgb", "gray")
        )
        return tokens / TOKEN_SCALE, gray / 255, convert_to_lab(rgb / 255)


def recolor_pairs(lab: Tensor, is_same_scene: Tensor, is_unrelated: Tensor) -> Tensor:
    """Return a* and b* after a change that both views of a pair share, so that only a reference can reveal it."""
    count = len(is_same_scene)

    def share(values: Tensor) -> Tensor:
        return (values * ~is_unrelated.view(-1, 1, 1, 1)).repeat_interleave(2, 0)

    rotates = torch.rand(count, 1, 1, 1) < torch.where(is_same_scene, 0.3, 0.07).view(-1, 1, 1, 1)
    angle = share(torch.where(rotates, draw_uniform(count, -math.pi, math.pi), draw_normal(count, 0.08)))
    a, b = lab[:, 1:2], lab[:, 2:]
    # Turning one range of hues alone imitates an object of unusual color among ordinary ones.
    selection = (6 * ((torch.atan2(b, a) - share(draw_uniform(count, 0, 2 * math.pi))).cos() - 1)).exp()
    angle = angle + selection * share(draw_bernoulli(count, 0.15) * draw_normal(count, 1.2))
    ab = torch.cat([a * angle.cos() - b * angle.sin(), a * angle.sin() + b * angle.cos()], 1)
    cast = draw_bernoulli(count, 0.7) * draw_normal(count, 1, 2) * to_channels(4.0, 7.0)
    envelope = (lab[:, :1] * (104 - lab[:, :1]) / 2000).clamp(0, 1)
    return ab * share(draw_normal(count, 0.15) + 0.04).exp() + share(cast) * envelope


def recolor_objects(ab: Tensor, lightness: Tensor, descriptors: Tensor, seeds: Tensor) -> Tensor:
    """Give a random color to the pixels that resemble pixel `seeds` in color and descriptor, as a user's hint would."""
    count, _, height, width = ab.shape

    def get_seed_values(image: Tensor) -> Tensor:
        return image.flatten(2).gather(2, seeds.view(-1, 1, 1).expand(-1, image.shape[1], -1))[..., None]

    features = F.normalize(descriptors, dim=-1)
    rows, columns = seeds // width * features.shape[1] // height, seeds % width * features.shape[2] // width
    similarity = (features * features[torch.arange(count), rows, columns][:, None, None]).sum(-1)[:, None]
    smooth = blur_image(ab)
    seed_ab = get_seed_values(smooth)
    distance = compute_norm(smooth - seed_ab) / (7 + 0.35 * compute_norm(seed_ab))
    distance = torch.hypot(distance, (lightness - get_seed_values(lightness)) / 45)
    mask = (10 * (1 - distance)).sigmoid() * (30 * (resize_image(similarity, height, width) - 0.42)).sigmoid()
    envelope = (lightness * (104 - lightness) / 1600).clamp(0.1, 1)
    return torch.lerp(ab, draw_normal(count, 24, 2) * envelope, mask)


def draw_hints(ab: Tensor, error: Tensor, hint_counts: Tensor, seeds: Tensor) -> Tensor:
    """(B, MAX_HINTS, 5) hints of the colors `ab`: first at `seeds`, then spread out, mostly where `error` is high."""
    count, _, height, width = ab.shape
    score = blur_image(error + 1, 3).log() * draw_uniform(count, 0, 30)
    score = score + resize_image(torch.randn(count, 1, height // 4, width // 4), height, width)
    is_peak = score == F.max_pool2d(F.max_pool2d(score, (13, 1), 1, (6, 0)), (1, 13), 1, (0, 6))
    indices = torch.cat([seeds[:, None], (score + 100 * is_peak).flatten(1).topk(MAX_HINTS - 1).indices], 1)
    colors = blur_image(ab).flatten(2).gather(2, indices[:, None].expand(-1, 2, -1)).mT
    positions = torch.stack([(2 * (indices % width) + 1) / width - 1, (2 * (indices // width) + 1) / height - 1], -1)
    log_weights = ABSENT * (torch.arange(MAX_HINTS) >= hint_counts[:, None])
    return torch.cat([positions, colors, log_weights[..., None]], -1)
