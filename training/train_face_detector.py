"""Train the head that finds faces, and their sizes, on the token grid. It needs no annotations.

A linear probe learns from faces pasted into scenes, and then labels the real faces of those scenes. The final network
learns those labels on reduced mosaics too, and so finds faces that are smaller than a token by the bodies under them.
"""

import argparse
import math
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from colorops.inference.tokens import WIDTH
from dataset import GRID_SIZE, IMAGE_SIZE, assemble_mosaic, build_mosaic, list_images, read_color_images, tokenize_image
from imaging import convert_to_lab, resize_image
from loop import build_parser, train_network

COMPOSITE_COUNT, SCENE_COUNT, MOSAIC_COUNT, BATCH_SIZE = 300, 800, 200, 16


class FaceDetector(nn.Module):
    def __init__(self, is_linear: bool = False) -> None:
        super().__init__()
        self.projection = nn.Sequential(nn.LayerNorm(WIDTH), nn.Dropout(0.2), nn.Linear(WIDTH, 32))
        hidden = [] if is_linear else [nn.GELU(), nn.Conv2d(32, 32, 3, padding=1, padding_mode="replicate"), nn.GELU()]
        self.head = nn.Sequential(*hidden, nn.Conv2d(32, 2, 1))

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (B, rows, columns, WIDTH) to (B, 2, rows, columns): the logit of a face, and its log2 size in tokens."""
        return self.head(self.projection(tokens).permute(0, 3, 1, 2))


def tokenize_images(images: Tensor) -> Tensor:
    grays = (convert_to_lab(image[None] / 255)[0, :1] / 100 for image in images)
    return torch.stack([tokenize_image(gray)[1][..., -WIDTH:].clone() for gray in grays])


def paste_faces(scenes: Tensor, faces: Tensor) -> tuple[Tensor, Tensor]:
    """Return composites and labels. Patches of scenes are pasted too, so that pasting is no evidence of a face."""
    composites, labels = scenes.float(), torch.zeros(len(scenes), 2, IMAGE_SIZE, IMAGE_SIZE)
    for composite, label in zip(composites, labels, strict=True):
        for index, size in enumerate(sorted((20 * 7 ** torch.rand(4)).long().tolist(), reverse=True)):
            is_face = (index + size) % 2
            source = (faces if is_face else scenes)[torch.randint(len(faces if is_face else scenes), (1,))]
            axis = torch.linspace(-1, 1, size)
            mask = (6 * (1 - torch.hypot(axis * 1.1, axis[:, None]))).clamp(0, 1)
            top, left = torch.randint(IMAGE_SIZE - size, (2,)).tolist()
            region = ..., slice(top, top + size), slice(left, left + size)
            composite[region].lerp_(resize_image(source.float(), size, size)[0], mask)
            values = is_face * torch.tensor([1, math.log2(size * GRID_SIZE / IMAGE_SIZE)])
            label[region].lerp_(values.view(2, 1, 1).expand(2, size, size), mask)
    labels = F.adaptive_avg_pool2d(labels, GRID_SIZE)
    return composites.byte(), torch.cat([(2 * labels[:, :1]).clamp(max=1), labels[:, 1:] / (labels[:, :1] + 1e-4)], 1)


def reduce_to_mosaics(scenes: Tensor, labels: Tensor, side_count: int) -> tuple[Tensor, Tensor]:
    """Return mosaics of `scenes`, mostly of those with faces, and their labels."""
    weights = labels[:, 0].amax((1, 2)) + 0.2
    groups = torch.multinomial(weights, MOSAIC_COUNT * side_count**2, replacement=True).view(MOSAIC_COUNT, -1)
    presence, size = torch.stack([assemble_mosaic(labels[group]) for group in groups]).split(1, 1)
    size = F.avg_pool2d(size * presence, side_count) / (F.avg_pool2d(presence, side_count) + 1e-4)
    labels = torch.cat([F.max_pool2d(presence, side_count), size - math.log2(side_count)], 1)
    return torch.stack([build_mosaic(scenes[group]) for group in groups]), labels


def fit_detector(network: FaceDetector, tokens: Tensor, labels: Tensor, arguments: argparse.Namespace) -> None:
    """`labels` is (N, 2, rows, columns): whether a face is there, and its log2 size in tokens."""
    splits = torch.randperm(len(tokens)).split([len(tokens) - len(tokens) // 10, len(tokens) // 10])

    def compute_losses(progress: float, is_validation: bool) -> dict[str, Tensor]:
        indices = splits[is_validation][torch.randint(len(splits[is_validation]), (BATCH_SIZE,))]
        (logits, sizes), (presence, true_sizes) = network(tokens[indices]).unbind(1), labels[indices].unbind(1)
        detection = 10 * F.binary_cross_entropy_with_logits(logits, presence)
        size_error = ((sizes - true_sizes).abs() * presence).sum() / (presence.sum() + 1)
        return {"loss": detection + 0.5 * size_error, "detection": detection, "size": size_error}

    train_network(network, compute_losses, arguments)


def main() -> None:
    parser = build_parser(__doc__, minutes=0.5)
    parser.add_argument("--scenes", type=Path, required=True, help="directory of color photographs")
    parser.add_argument("--faces", type=Path, required=True, help="directory of tightly cropped faces")
    arguments = parser.parse_args()
    scenes, faces = (
        torch.stack([*read_color_images(list_images(directory)[-SCENE_COUNT:])])
        for directory in (arguments.scenes, arguments.faces)
    )
    composites, labels = paste_faces(scenes[:COMPOSITE_COUNT], faces)
    probe = FaceDetector(is_linear=True)
    fit_detector(probe, tokenize_images(composites), labels, arguments)

    tokens = tokenize_images(scenes)
    with torch.no_grad():
        logits, sizes = probe.eval()(tokens).split(1, 1)
    # Real faces were negatives for the probe, so it underrates them.
    labels = torch.cat([(2.5 * (logits + 1)).sigmoid(), sizes], 1)
    parts = [(tokens, labels)]
    for side_count in 2, 3:
        mosaics, mosaic_labels = reduce_to_mosaics(scenes, labels, side_count)
        parts.append((tokenize_images(mosaics), mosaic_labels))
    tokens, labels = map(torch.cat, zip(*parts, strict=True))
    fit_detector(FaceDetector(), tokens, labels, arguments)


if __name__ == "__main__":
    main()
