"""Train the look estimator on the views of `cache_views.py`."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cache_views import TOKEN_SCALE
from colorizer import EARLY_SIZE
from colorops.grading.statistics import PATCH_SIDE, compute_statistics
from dataset import GRID_SIZE
from fading import apply_random_fading, apply_random_scanning, imitate_film
from grades import apply_random_grade
from imaging import compute_color_difference, compute_norm, convert_to_lab, draw_bernoulli, draw_normal, draw_uniform
from look_estimator import COMPONENT_COUNT, FADED, GRADED, UNTOUCHED, LookEstimator, apply_grade, apply_restoration
from loop import build_parser, train_network

CLASS_COUNTS = (9, 19, 20)
VALIDATION_COUNT = 600
PROBE_COUNT = 96
MIN_VISIBLE_DIFFERENCE = 2.5
"""A look that changes less than this ΔE counts as none."""


def load_views(directory: Path, network: LookEstimator) -> tuple[list[Tensor], list[Tensor]]:
    """Return the principal components of each view's tokens, and its pixels. Sets the components of `network`."""
    basis, contents, images, directions = torch.load(directory / "basis.pt"), [], [], None
    for path in sorted(directory.glob("views-*.pt")):
        chunk = torch.load(path, mmap=True)
        tokens = chunk["tokens"][..., EARLY_SIZE:] / TOKEN_SCALE
        if directions is None:
            flat = tokens.flatten(0, 2)
            variances, directions = torch.linalg.eigh(flat.T @ flat / len(flat))
            directions = (directions * variances**-0.25)[:, -COMPONENT_COUNT:]
        contents += (tokens @ directions).half().unbind()
        images += chunk["rgb"].unbind()
    network.token_mean = basis["mean"][-len(directions) :].clone()
    network.components = directions / basis["std"][-len(directions) :, None]
    return contents, images


def draw_patches(contents: list[Tensor], images: list[Tensor], indices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return a random window of `size` tokens: pooled tokens (B, N, C) and pixels (B, 3, N, PATCH_SIDE ** 2)."""
    top, left = torch.randint(GRID_SIZE - size + 1, (2,)).tolist()
    content = torch.stack([contents[index][top : top + size, left : left + size] for index in indices]).float()
    content = content.view(len(indices), size // 2, 2, size // 2, 2, -1).mean((2, 4)).flatten(1, 2)
    rows, columns = (slice(8 * start + int(torch.randint(2, ())), 8 * (start + size), 2) for start in (top, left))
    rgb = torch.stack([images[index][:, rows, columns] for index in indices])
    rgb = rgb.view(len(indices), 3, size // 2, PATCH_SIDE, size // 2, PATCH_SIDE).transpose(3, 4)
    return content, rgb.reshape(len(indices), 3, -1, PATCH_SIDE**2) / 255


def compute_losses(
    network: LookEstimator, contents: list[Tensor], images: list[Tensor], size: int, is_validation: bool
) -> dict[str, Tensor]:
    classes = torch.arange(3).repeat_interleave(torch.tensor(CLASS_COUNTS) * (4 if is_validation else 1))
    count = len(classes)
    indices = torch.randint(*((0, VALIDATION_COUNT) if is_validation else (VALIDATION_COUNT, len(images))), (count,))
    content, rgb = draw_patches(contents, images, indices, size)
    # Exposure is no part of a look. These small changes also keep the network from memorizing photographs.
    rgb = (rgb * (draw_normal(count, 0.05) + draw_normal(count, 0.01, 3) + 0.01).exp()).clamp(0, 1)
    # Film's own rendering is no grade and no fading, and what has faded was mostly film.
    is_faded = (classes == FADED).view(-1, 1, 1, 1)
    rgb = imitate_film(rgb, torch.where(is_faded, draw_bernoulli(count, 0.6), 0.8 * draw_bernoulli(count, 0.33)))
    if not is_validation:
        content = content + torch.randn(content.shape[1:]) * draw_normal(count, 0.5)[..., 0]
        content = content + 0.25 * content.mean(1, keepdim=True)[torch.randperm(count)] * torch.randn(count, 1, 1)
    # A grade is scored on the pixels of other photographs, so that it cannot carry content.
    probe_indices = torch.randint(rgb[0, 0].numel(), (PROBE_COUNT,))
    own = rgb.flatten(2)[..., probe_indices]
    others = torch.cat([part.roll(index + 1, 0) for index, part in enumerate(own.chunk(4, 2))], 2)
    originals = torch.cat([rgb.flatten(2), others], 2)[..., None]
    untouched, graded, faded = (originals[classes == index] for index in range(3))
    faded = apply_random_scanning(faded, apply_random_fading(faded))
    changed = torch.cat([untouched, apply_random_grade(graded), faded])[..., 0]
    image, expected = changed.split([rgb[0, 0].numel(), PROBE_COUNT], 2)
    noise = torch.randn(image.shape[1:]) * (draw_bernoulli(count, 0.5) * draw_uniform(count, 0, 0.08) ** 2)[..., 0]
    image = (image + noise).clamp(0, 1)

    statistics = {key: torch.tensor(value) for key, value in compute_statistics(image.view(rgb.shape).numpy()).items()}
    logits, *looks = network.estimate(content, *statistics.values())
    grade_loss, grade_error = _compare_colors(apply_grade(others, *looks[:3]), expected)
    restored = apply_restoration(image[..., probe_indices], statistics["levels"], *looks[3:])
    restoration_loss, restoration_error = _compare_colors(restored, own)
    is_visible = _compare_colors(others, expected)[1] > MIN_VISIBLE_DIFFERENCE
    classification = F.cross_entropy(logits, classes * is_visible)
    # Each look is mostly conditional on its class, but does little harm to a photograph that is misclassified.
    loss = grade_loss * torch.tensor([0.5, 1, 0.15])[classes] + restoration_loss * torch.tensor([0.2, 0.1, 1])[classes]
    return {
        "loss": loss.mean() + 2 * classification,
        "classification": classification,
        "graded": grade_error[classes == GRADED].mean(),
        "ungraded": grade_error[classes == UNTOUCHED].mean(),
        "faded": restoration_error[classes == FADED].mean(),
        "unfaded": restoration_error[classes == UNTOUCHED].mean(),
    }


def _compare_colors(predicted: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (B,) loss and ΔE. The loss also counts the error of mean chroma, since ΔE rewards dullness."""
    first, second = (convert_to_lab(pixels[..., None].clamp(-0.05, 1.05)) for pixels in (predicted, expected))
    error = compute_color_difference(first, second).mean((1, 2, 3))
    chroma_error = (compute_norm(first[:, 1:]) - compute_norm(second[:, 1:])).mean((1, 2, 3)).abs()
    return error + 0.15 * chroma_error, error.detach()


def main() -> None:
    parser = build_parser(__doc__, minutes=45, learning_rate=1.5e-3)
    parser.add_argument("--cache", type=Path, required=True, help="directory that cache_views.py writes")
    arguments = parser.parse_args()
    network = LookEstimator()
    contents, images = load_views(arguments.cache, network)

    def compute_batch_losses(progress: float, is_validation: bool) -> dict[str, Tensor]:
        size = GRID_SIZE if is_validation else 2 * int(torch.randint(7, 10 if progress > 0.6 else 9, ()))
        return compute_losses(network, contents, images, size, is_validation)

    train_network(network, compute_batch_losses, arguments)


if __name__ == "__main__":
    main()
