"""Train the head that colors a face's lips, teeth, eyes and brows, relative to the color of its skin."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cache_views import simulate_scans
from colorizer import TOKEN_SIZE, upsample
from colorops.colorize.semantic.faces import FACE_GRID_SIZE, FACE_MASK
from colorops.inference.tokens import PATCH_SIZE
from dataset import list_images, read_color_images, tokenize_image
from imaging import build_sampling_grid, compute_norm, convert_to_lab, resize_image
from loop import build_parser, train_network

FACE_COUNT, VALIDATION_COUNT, BATCH_SIZE = 3000, 150, 16


class FaceRefiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Sequential(nn.LayerNorm(TOKEN_SIZE), nn.Dropout(0.1), nn.Linear(TOKEN_SIZE, 96), nn.GELU())
        self.subpixels = nn.Linear(96, 4 * 24)
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(size + 5, hidden, 3, padding=1), nn.GELU(), nn.Conv2d(hidden, output, kernel, padding="same")
            )
            for size, hidden, output, kernel in ((24, 32, 20, 3), (20, 24, 12, 3), (12, 12, 3, 1))
        )

    def forward(self, tokens: Tensor, gray: Tensor) -> Tensor:
        """Return (B, 3, H, W) at the size of `gray`, 8 × the grid: a gain on the skin's color, and offsets."""
        x = F.pixel_shuffle(self.subpixels(self.projection(tokens)).permute(0, 3, 1, 2), 2)
        for stage, pooling in zip(self.stages, (4, 2, 1), strict=True):
            level = F.avg_pool2d(gray, pooling)
            contrasts = [
                8 * (level - F.avg_pool2d(level, size, 1, size // 2, count_include_pad=False)) for size in (3, 5)
            ]
            contrasts += [4 * (level - level.mean((2, 3), keepdim=True)), 4 * level * level - 1]
            x = stage(torch.cat([x if pooling == 4 else upsample(x), 4 * level - 2, *contrasts], 1))
        return torch.cat([1 + 0.5 * x[:, :1], 6 * x[:, 1:]], 1)


def prepare_face(image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the tokens, gray and a* and b* of a view that is as far off center as the detector's boxes are."""
    crop = torch.eye(2, 3) * (0.12 * torch.randn(())).exp() + 0.07 * torch.randn(2, 3)
    grid = build_sampling_grid(crop[None], *[PATCH_SIZE * FACE_GRID_SIZE] * 2)
    rgb = F.grid_sample(resize_image(image[None] / 255, 144, 144), grid, padding_mode="border", align_corners=False)
    gray, tokens = tokenize_image(simulate_scans(rgb)[0], FACE_GRID_SIZE)
    small = resize_image(torch.cat([gray[None], convert_to_lab(rgb)[:, 1:]], 1), *FACE_MASK.shape)[0]
    return tokens.half(), small[:1], small[1:]


def main() -> None:
    parser = build_parser(__doc__, minutes=5, learning_rate=3e-3)
    parser.add_argument("--faces", type=Path, required=True, help="directory of tightly cropped faces")
    arguments = parser.parse_args()
    faces = map(prepare_face, read_color_images(list_images(arguments.faces)[:FACE_COUNT]))
    tokens, gray, ab = map(torch.stack, zip(*faces, strict=True))
    mask = torch.tensor(FACE_MASK)
    skin = (ab * mask).sum((2, 3), keepdim=True) / mask.sum()
    network = FaceRefiner()

    def compute_losses(progress: float, is_validation: bool) -> dict[str, Tensor]:
        rows = torch.randint(*((0, VALIDATION_COUNT) if is_validation else (VALIDATION_COUNT, len(ab))), (BATCH_SIZE,))
        gain, offset = network.train(not is_validation)(tokens[rows].float(), gray[rows]).split([1, 2], 1)
        # Lips and teeth are a small part of a face, so pixels count by how far they are from the skin's color.
        weights = mask * (compute_norm(ab[rows] - skin[rows]) / 5).clamp(1, 3)
        return {"loss": (weights * compute_norm(gain * skin[rows] + offset - ab[rows])).sum() / weights.sum()}

    train_network(network, compute_losses, arguments)


if __name__ == "__main__":
    main()
