"""Train the colorization network on the views of `cache_views.py`."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from colorizer import ABSENT, OUTPUT_SCALE, Colorizer, to_sequence
from colorizer_samples import MAX_HINTS, ViewCache, draw_hints, recolor_objects, recolor_pairs
from dataset import GRID_SIZE
from imaging import compute_norm, draw_bernoulli, draw_normal
from loop import build_parser, train_network

PAIR_COUNT, UNPAIRED_COUNT = 6, 14
CONFIDENCE_TOLERANCE = 10


def compute_losses(
    network: Colorizer,
    cache: ViewCache,
    has_reference: bool,
    window_size: int,
    hint_fraction: float,
    is_validation: bool,
) -> dict[str, Tensor]:
    """Decode a random window of each scan, `window_size` tokens square. References are always whole."""
    if has_reference:
        indices, is_same_scene, is_unrelated = cache.draw_pairs(PAIR_COUNT, is_validation)
    else:
        indices = [cache.draw_index(is_validation) for _ in range(UNPAIRED_COUNT)]
    count, (tokens, gray, lab) = len(indices), cache.load_views(indices)
    truth = recolor_pairs(lab, is_same_scene, is_unrelated) if has_reference else lab[:, 1:]
    # Without a reference, scenes under a strong cast would teach the network that everything is sepia.
    weights = 1 if has_reference else (_compute_variety(truth) / (truth.mean((2, 3)).norm(dim=1) + 4)).clamp(0.4, 1.3)
    # Two photographs of one scene differ a little in white balance and saturation.
    reference_ab = F.avg_pool2d(truth, 4) * draw_normal(count, 0.04).exp() + draw_normal(count, 0.7, 2)
    if not is_validation:
        tokens = tokens + torch.randn_like(tokens[0]) * draw_normal(count, 0.3)
    encoding = network.encoder.encode(tokens, gray, reference_ab)

    partners, size = torch.arange(count) ^ 1, GRID_SIZE if has_reference else 1
    references = [to_sequence(_crop_window(image, 0, 0, size))[partners] for image in encoding]
    log_weights = torch.full((count, size * size), 0.0 if has_reference else ABSENT)
    top, left = torch.randint(GRID_SIZE - window_size + 1, (2,)).tolist()
    features, _, descriptors, colors, gray, truth, lab = (
        _crop_window(image, top, left, window_size) for image in (*encoding, gray, truth, lab)
    )
    inputs = features, descriptors, colors, gray, *references, log_weights
    hints = torch.tensor([0, 0, 0, 0, ABSENT]).expand(count, 1, 5)
    is_hinted = bool(torch.rand(()) < hint_fraction)
    if is_hinted:
        with torch.no_grad():
            first_pass = network.decoder(*inputs, hints)[0]
        seeds, is_edited = torch.randint((OUTPUT_SCALE * window_size) ** 2, (count,)), draw_bernoulli(count, 0.2)
        truth = torch.lerp(truth, recolor_objects(truth, lab[:, :1], descriptors.permute(0, 2, 3, 1), seeds), is_edited)
        hint_counts = 1 + torch.where(is_edited.flatten() > 0, 2, MAX_HINTS) * torch.rand(count)
        hints = draw_hints(truth, compute_norm(first_pass - truth), hint_counts.long(), seeds)
    predicted, confidence = network.decoder(*inputs, hints)

    error = compute_norm(predicted - truth).detach()
    calibration = F.binary_cross_entropy_with_logits(
        confidence, F.avg_pool2d((error < CONFIDENCE_TOLERANCE).float(), 4)
    )
    loss = (weights * _compute_color_loss(predicted, truth)).mean() + 2 * calibration
    name = "hinted" if is_hinted else "with reference" if has_reference else "no reference"
    return {"loss": loss * count / (2 * PAIR_COUNT + UNPAIRED_COUNT), name: error.mean()}


def _crop_window(image: Tensor, top: int, left: int, size: int) -> Tensor:
    scale = image.shape[2] // GRID_SIZE
    return image[..., scale * top : scale * (top + size), scale * left : scale * (left + size)]


def _compute_color_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """(B,): the error of the color, of its magnitude and spread (against dullness), and of its edges."""
    predicted_chroma, true_chroma = compute_norm(predicted), compute_norm(truth)
    # Like CIEDE2000, this weights errors near gray more: a tint on a white wall shows more than one on a red bus.
    companded = predicted * (30 / (predicted_chroma + 15)).sqrt() - truth * (30 / (true_chroma + 15)).sqrt()
    loss = (compute_norm(companded) + 0.45 * (predicted_chroma - true_chroma).abs()).mean((1, 2, 3))
    loss = loss + 0.2 * (_compute_variety(predicted) - _compute_variety(truth)).abs()
    for weight, pooling in (0.5, 1), (0.3, 4):
        difference = F.avg_pool2d(companded, pooling)
        loss = loss + sum(weight / 2 * compute_norm(difference.diff(dim=axis)).mean((1, 2, 3)) for axis in (2, 3))
    return loss


def _compute_variety(ab: Tensor) -> Tensor:
    return (ab.var((2, 3)).sum(1) + 0.25).sqrt()


def main() -> None:
    parser = build_parser(__doc__, minutes=80)
    parser.add_argument("--cache", type=Path, required=True, help="directory that cache_views.py writes")
    parser.add_argument("--window", type=int, default=11, help="tokens along each side of a scan's window")
    parser.add_argument("--hint-fraction", type=float, default=0.22, help="fraction of the batches that have hints")
    arguments = parser.parse_args()
    network = Colorizer()
    network.encoder.basis.load_state_dict(torch.load(arguments.cache / "basis.pt"))
    cache = ViewCache(arguments.cache, network.encoder.basis)

    def compute_batch_losses(progress: float, is_validation: bool) -> dict[str, Tensor]:
        cache.refresh()
        # Small windows show more photographs for the same work. Whole scans come last, since those are what users have.
        window_size = GRID_SIZE if is_validation or torch.rand(()) < (progress - 0.8) * 3 else arguments.window
        paired, unpaired = (
            compute_losses(network, cache, flag, window_size, arguments.hint_fraction, is_validation)
            for flag in (True, False)
        )
        return paired | unpaired | {"loss": paired["loss"] + unpaired["loss"]}

    train_network(network, compute_batch_losses, arguments)


if __name__ == "__main__":
    main()
