"""Random fading of color photographs."""

import torch
from torch import Tensor

from imaging import compute_luma, draw_bernoulli, draw_normal, draw_uniform, to_channels


def apply_random_fading(rgb: Tensor) -> Tensor:
    """Dye loss and staining of a print or slide, in densities, and then what a scanner makes of it."""
    count = len(rgb)
    severity = draw_uniform(count, 0.1, 1.25) ** 0.5
    flare = draw_uniform(count, 0.015, 0.1)
    density = -2.2 * (flare + (1 - flare) * rgb).log10()
    crosstalk = draw_uniform(count, 0, 1, 9).view(count, 3, 3, 1, 1) * draw_uniform(count, 0.03, 0.25)[..., None]
    density = density + (crosstalk * (density[:, None] - density[:, :, None])).sum(2)
    # Cyan is the least stable dye of most materials, which leaves red or magenta.
    loss = draw_uniform(count, 0, 0.68, 3) + draw_bernoulli(count, 0.4) * to_channels(0.15, -0.12, -0.03)
    density = 1.2 * (density.clamp(min=0) / 1.2) ** draw_normal(count, 0.12, 3).exp()
    density = density * (1 - severity * loss.clamp(0, 0.74))
    # Light removes the same amount of dye everywhere, so the highlights go first.
    density = (density - draw_bernoulli(count, 0.12) * draw_uniform(count, 0, 0.15, 3)).clamp(min=0)
    stain = draw_uniform(count, 0, 1, 3) * to_channels(0.12, 0.17, 0.3)
    stain = stain + draw_bernoulli(count, 0.18) * draw_uniform(count, 0, 1) * to_channels(0.08, 0.2, 0.55)
    density = density + severity * stain
    # An archive's scan is calibrated. Anyone else's has an exposure and levels of the scanner's choice.
    is_automatic = draw_bernoulli(count, 0.45)
    exposure = is_automatic * draw_bernoulli(count, 0.35) * draw_uniform(count, 0, 0.4)
    rgb = 10 ** (-(density + exposure) / 2.2)
    black = rgb.amin((1, 2, 3), keepdim=True) * draw_bernoulli(count, 0.55) * draw_uniform(count, 0.2, 1)
    white = 1 - (1 - rgb.amax((1, 2, 3), keepdim=True)) * draw_bernoulli(count, 0.5)
    scanned = ((rgb - black) / (white - black + 1e-3)).clamp(0, 1) ** draw_normal(count, 0.1).exp()
    return torch.lerp(rgb, scanned, is_automatic)


def imitate_film(rgb: Tensor, amounts: Tensor) -> Tensor:
    """Give digital photographs `amounts` of the softer blacks, lighter midtones and stronger colors of film."""
    count = len(rgb)
    film = torch.lerp(compute_luma(rgb), rgb, (draw_normal(count, 0.13) + 0.2).exp()).clamp(1e-4, 1)
    film = film ** (draw_normal(count, 0.14) - 0.04).exp()
    black = draw_uniform(count, 0, 0.13) * (1 + draw_normal(count, 0.25, 3))
    return torch.lerp(rgb, film + black * (1 - film) ** 2, amounts).clamp(0, 1)


def apply_random_scanning(rgb: Tensor, faded: Tensor) -> Tensor:
    """Vary `faded` further: colors that were never vivid, a mere cast, or levels that software has already set."""
    count = len(rgb)
    is_cast = draw_bernoulli(count, 0.07)
    cast = rgb.clamp(min=1e-4) ** draw_normal(count, 0.15, 3).exp() * (draw_normal(count, 0.15, 3) - 0.08).exp()
    faded = torch.lerp(faded, cast.clamp(0, 1), is_cast)
    dullness = draw_bernoulli(count, 0.18) * draw_uniform(count, 0, 0.55)
    low, high = faded.amin((2, 3), keepdim=True), faded.amax((2, 3), keepdim=True)
    leveled = (faded - low) / (high - low + 1e-3)
    leveled = torch.lerp(leveled, compute_luma(leveled), dullness)
    curved = leveled.clamp(min=1e-4) ** (draw_normal(count, 0.15) + draw_normal(count, 0.1, 3)).exp()
    return torch.lerp(low + leveled * (high - low), curved, draw_bernoulli(count, 0.07))
