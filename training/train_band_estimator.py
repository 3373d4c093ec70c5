"""Train the network that estimates the gradient of the gain that a stitcher left in a panorama."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from band_samples import BAND_COUNT, Sample, draw_sample, mirror_sample, read_scenes
from colorops.panorama.bands.features import FEATURE_COUNT, GRADIENT_COUNT
from dataset import list_images
from loop import build_parser, train_network

SCENE_COUNT, VALIDATION_COUNT, BATCH_SIZE = 6000, 400, 12
FINE_WIDTH, BAND_WIDTH, TRUNK_WIDTH = 16, 24, 64
LOSS_OFFSETS = 3, 12, 32
"""The distances, in cells, across which the error of the gain is measured."""


class TrunkBlock(nn.Module):
    """A gated, dilated convolution along the panorama, with the mean over all columns as context."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation, self.norm = dilation, nn.RMSNorm(TRUNK_WIDTH, 1e-4)
        self.expand = nn.Linear(3 * TRUNK_WIDTH, 2 * TRUNK_WIDTH)
        self.project, self.context = nn.Linear(TRUNK_WIDTH, TRUNK_WIDTH), nn.Linear(TRUNK_WIDTH, TRUNK_WIDTH)

    def forward(self, columns: Tensor) -> Tensor:
        normalized, shift = self.norm(columns), 2 * self.dilation
        padded = F.pad(normalized, (0, 0, self.dilation, self.dilation))
        values, gates = self.expand(torch.cat([padded[:, :-shift], normalized, padded[:, shift:]], 2)).chunk(2, 2)
        hidden = values * F.silu(gates)
        return columns + self.project(hidden) + self.context(hidden.mean(1, keepdim=True))


class BandEstimator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine_input = nn.Conv2d(FEATURE_COUNT + 3, FINE_WIDTH, 3, padding=1)
        self.fine = nn.Conv2d(FINE_WIDTH, FINE_WIDTH, (1, 3), padding=(0, 2), dilation=(1, 2))
        self.pooling_weights = nn.Conv2d(FINE_WIDTH, GRADIENT_COUNT, 1)
        self.band_input = nn.Conv2d(FINE_WIDTH + 3 * GRADIENT_COUNT + 1, BAND_WIDTH, (1, 3), padding=(0, 1))
        self.encoder = nn.Conv2d(BAND_WIDTH, BAND_WIDTH, 3, padding=(1, 2), dilation=(1, 2))
        self.trunk_input = nn.Linear(2 * (3 * BAND_WIDTH + 2 * GRADIENT_COUNT), TRUNK_WIDTH)
        self.trunk = nn.Sequential(*(TrunkBlock(dilation) for dilation in (1, 2, 4, 8, 16)))
        self.trunk_output = nn.Linear(TRUNK_WIDTH, 2 * (BAND_WIDTH + 4))
        self.decoder = nn.Conv2d(BAND_WIDTH, BAND_WIDTH, 3, padding=1)
        self.output = nn.Conv2d(BAND_WIDTH, 4, (3, 3), padding=1)
        self.classifier = nn.Linear(TRUNK_WIDTH, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map (B, FEATURE_COUNT, 32, 2 n) features to the gain's gradient (B, 3, BAND_COUNT, 2 n), the logit of a seam
        in each of those cells, and the (B, 1) logit that the panorama has bands."""
        gradients, others = features[:, :GRADIENT_COUNT], features[:, GRADIENT_COUNT:]
        compressed = compress_gradient(gradients)
        inputs = torch.cat([compressed, compressed[:, 1:4].abs(), others], 1)
        fine = F.relu(self.fine_input(inputs.contiguous(memory_format=torch.channels_last)))
        fine = fine + F.relu(self.fine(fine))

        # A seam has one gradient in all rows, so a weighted mean over the rows is its natural estimator.
        logits = 3 * (self.pooling_weights(fine) + 0.5 * others[:, 1:2] - others[:, -2:-1]).contiguous()
        weights = logits.clamp(-12, 8).exp().unflatten(2, (BAND_COUNT, -1))
        weight_sums, sums = weights.sum(3), (weights * gradients.clamp(-0.2, 0.2).unflatten(2, (BAND_COUNT, -1))).sum(3)
        band_means = compress_gradient(sums / (weight_sums + 1e-3))
        column_weights = weight_sums.sum(2, keepdim=True) + 1e-3
        column_means = compress_gradient(sums.sum(2, keepdim=True) / column_weights)
        pooled = [
            F.avg_pool2d(fine, (4, 1)),
            band_means,
            column_means.expand_as(band_means),
            (weight_sums + 1e-3).log() / 4,
            others[:, -1:, :BAND_COUNT],
        ]
        bands = F.relu(self.band_input(torch.cat(pooled, 1).contiguous(memory_format=torch.channels_last)))
        bands = bands + F.relu(self.encoder(bands))

        halves = [half.mean(2) for half in bands.chunk(2, 2)]
        columns = torch.cat([*halves, bands.amax(2), 2 * column_means[:, :, 0], column_weights[:, :, 0].log() / 4], 1)
        columns = self.trunk(self.trunk_input(columns.mT.reshape(len(features), -1, 2 * columns.shape[1])))
        context = self.trunk_output(columns).reshape(len(features), -1, BAND_WIDTH + 4).mT[:, :, None]
        outputs = self.output(F.relu(self.decoder(F.relu(bands + context[:, 4:])))) + context[:, :4]
        seam_logits = outputs[:, 3:]
        gradient = (
            0.01 * outputs[:, :3] * (0.3 + 2 * seam_logits.sigmoid()) * torch.tensor([1, 0.4, 0.4])[:, None, None]
        )
        return gradient, seam_logits, self.classifier(columns.mean(1))


def compress_gradient(gradient: Tensor) -> Tensor:
    return gradient * (60 * (gradient.abs() * 100 + 1).rsqrt())


def measure_bands(gradient: Tensor) -> Tensor:
    """Return each sample's root mean square change of the gain across `LOSS_OFFSETS`, in percent."""
    gain = 100 * gradient.cumsum(3) * torch.tensor([1, 1, 0.8])[:, None, None]
    changes = [(gain[..., offset:] - gain[..., :-offset]).square().sum(1).mean((1, 2)) for offset in LOSS_OFFSETS]
    return (changes[0] + changes[1] + 0.25 * changes[2] + 0.05).sqrt()


def compute_losses(network: BandEstimator, samples: list[Sample]) -> dict[str, Tensor]:
    features, target, seams = (torch.tensor(np.stack(each)) for each in zip(*samples, strict=True))
    gradient, seam_logits, logit = network(features)
    has_bands = target.flatten(1).any(1, keepdim=True).float()
    error = measure_bands(gradient - target).mean()
    seam_loss = F.binary_cross_entropy_with_logits(seam_logits[:, 0], seams)
    class_loss = F.binary_cross_entropy_with_logits(logit, has_bands)
    return {
        "loss": 0.1 * error + 2 * seam_loss + 0.3 * class_loss,
        "error": error,
        "unchanged": measure_bands(target).mean(),
        "seams": 10 * seam_loss,
        "class": class_loss,
    }


def main() -> None:
    parser = build_parser(__doc__, minutes=15, learning_rate=4e-3)
    parser.add_argument("--scenes", type=Path, required=True, help="directory of color photographs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    scenes, rng = read_scenes(list_images(arguments.scenes), SCENE_COUNT), np.random.default_rng(arguments.seed)
    training_scenes, validation_scenes = scenes[VALIDATION_COUNT:], scenes[:VALIDATION_COUNT]
    # A sample costs as much to simulate as to learn from, so each is used about three times.
    replay_buffer = deque((draw_sample(training_scenes, rng) for _ in range(100)), maxlen=1500)

    def draw_batch(is_validation: bool) -> list[Sample]:
        if is_validation:
            return [draw_sample(validation_scenes, rng) for _ in range(4 * BATCH_SIZE)]
        replay_buffer.extend(draw_sample(training_scenes, rng) for _ in range(BATCH_SIZE // 3))
        samples = [replay_buffer[index] for index in rng.integers(len(replay_buffer), size=BATCH_SIZE)]
        return [mirror_sample(sample) if rng.random() < 0.5 else sample for sample in samples]

    network = BandEstimator()
    train_network(network, lambda _, is_validation: compute_losses(network, draw_batch(is_validation)), arguments)


if __name__ == "__main__":
    main()
