"""Train the head that tells a negative from a positive, by the vote of each token."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cache_views import TOKEN_SCALE, simulate_scans
from colorizer import EARLY_SIZE
from colorops.inference.tokens import WIDTH
from dataset import build_mosaic, list_images, read_color_images, tokenize_image
from imaging import draw_uniform
from layers import build_mlp
from loop import build_parser, train_network

SCENE_COUNT, FACE_COUNT, VALIDATION_COUNT, BATCH_SIZE, WINDOW_SIZE = 600, 200, 60, 32, 8


class NegativeDetector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH), nn.Dropout(0.3), build_mlp(WIDTH, 48, 1))

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (B, rows, columns, WIDTH) tokens of the last block to the (B, 1) logit of a negative."""
        return self.mlp(tokens).mean((1, 2))


def tokenize_negative(image: Tensor) -> Tensor:
    """The tokens of a negative: anything from a plain inversion to the transmittance of a dense film."""
    gray, flare = simulate_scans(image[None] / 255).clamp(0, 1), draw_uniform(1, -2.3, 1.5).exp()
    return tokenize_image((flare / (gray + flare))[0] ** draw_uniform(1, 0.4, 0.9)[0])[1][..., -WIDTH:].clone()


def main() -> None:
    parser = build_parser(__doc__, minutes=0.7)
    parser.add_argument("--scenes", type=Path, required=True, help="directory of color photographs")
    parser.add_argument("--faces", type=Path, required=True, help="directory of tightly cropped faces")
    parser.add_argument("--cache", type=Path, required=True, help="directory that cache_views.py writes")
    arguments = parser.parse_args()
    faces = torch.stack([*read_color_images(list_images(arguments.faces)[-FACE_COUNT:])])
    images = [*read_color_images(list_images(arguments.scenes)[-SCENE_COUNT:])]
    images += [build_mosaic(faces[index : index + (4 if index % 2 else 1)]) for index in range(0, len(faces) - 4, 3)]
    negatives = torch.stack([tokenize_negative(image) for image in images])[torch.randperm(len(images))]
    basis = torch.load(arguments.cache / "basis.pt")
    chunks = [torch.load(path, mmap=True)["tokens"] for path in sorted(arguments.cache.glob("views-*.pt"))]
    positives = [view for chunk in chunks for view in chunk]

    def draw_windows(views: list[Tensor] | Tensor, is_validation: bool) -> Tensor:
        bounds = (0, VALIDATION_COUNT) if is_validation else (VALIDATION_COUNT, len(views))
        top, left = torch.randint(len(views[0]) - WINDOW_SIZE + 1, (2,)).tolist()
        window = slice(top, top + WINDOW_SIZE), slice(left, left + WINDOW_SIZE)
        return torch.stack([views[index][window] for index in torch.randint(*bounds, (BATCH_SIZE,))])

    def compute_losses(progress: float, is_validation: bool) -> dict[str, Tensor]:
        positive = draw_windows(positives, is_validation)[..., EARLY_SIZE:] / TOKEN_SCALE
        positive = positive * basis["std"][-WIDTH:] + basis["mean"][-WIDTH:]
        logits = network.mlp(torch.cat([positive, draw_windows(negatives, is_validation)]))
        labels = torch.arange(2.0).repeat_interleave(BATCH_SIZE).view(-1, 1, 1, 1)
        loss = F.binary_cross_entropy_with_logits(logits, labels.expand_as(logits))
        return {"loss": loss, "error rate": ((logits.mean((1, 2, 3)) > 0) != labels.flatten()).float().mean()}

    network = NegativeDetector()
    train_network(network, compute_losses, arguments)


if __name__ == "__main__":
    main()
