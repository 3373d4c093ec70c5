"""Random grades, as photographers and colorists make them."""

import math

import torch
from torch import Tensor

from imaging import compute_luma, draw_bernoulli, draw_normal, draw_uniform, mix_channels, to_channels

WARM, MAGENTA = to_channels(1.0, 0.0, -1.15), to_channels(0.55, -0.55, 0.55)


def apply_random_grade(rgb: Tensor) -> Tensor:
    """A quarter of the grades have a style (black and white, toning, two-tone color); all have basic adjustments."""
    count = len(rgb)
    strength = (draw_normal(count, 0.35) - 0.03).exp()

    def draw_amount(probability: float, sigma: float, channels: int = 1) -> Tensor:
        return draw_bernoulli(count, probability) * draw_normal(count, sigma, channels) * strength

    style = draw_uniform(count, 0, 1)
    is_monochrome, is_two_tone = (style < 0.08).float(), ((style > 0.08) & (style < 0.27)).float()
    gains = draw_amount(0.8, 0.07) * WARM + draw_amount(0.8, 0.07) * MAGENTA + draw_amount(0.3, 0.05, 3)
    gains = gains - 0.7 * compute_luma(gains)  # exposure is the photograph's own
    rgb = (rgb * gains.exp()).clamp(0, 1)
    rgb = _shape_hues(rgb, draw_amount(0.25, 0.12), draw_amount(0.2, 0.3), is_two_tone * draw_uniform(count, 0.55, 1))
    saturation = (draw_amount(0.85, 0.27) - 0.03).exp().clamp(max=1.7)
    saturation = saturation * (1 - draw_bernoulli(count, 0.07) * draw_uniform(count, 0.3, 0.8)) * (1 - is_monochrome)
    rgb = torch.lerp(compute_luma(rgb), rgb, saturation).clamp(0, 1)

    contrast = (draw_amount(0.85, 0.42) + 0.1).clamp(-0.8, 1.1)
    bend = rgb * (1 - rgb)
    rgb = rgb + bend * ((2 * rgb - 1) * (contrast + draw_amount(0.08, 0.4, 3)) + draw_amount(0.3, 0.15))
    luma = compute_luma(rgb).clamp(0, 1)
    tone = torch.lerp(luma, rgb.clamp(0, 1), draw_bernoulli(count, 0.4))
    is_tinted = 1 - is_monochrome * draw_bernoulli(count, 0.7)
    tint = draw_amount(0.7, 0.04, 3) * (1 - tone) ** 2 + draw_amount(0.7, 0.04, 3) * tone**2
    tint = tint + draw_amount(0.25, 0.1, 3) * tone * (1 - tone)
    teal_shadows = to_channels(-0.16, 0.04, 0.09) * (1 - luma) ** 2 * (8 * luma + 0.3).clamp(max=1)
    tint = tint + is_two_tone * draw_uniform(count, 0.3, 1.3) * teal_shadows
    tint = tint + is_two_tone * draw_uniform(count, -0.3, 1) * to_channels(0.25, 0, -0.35) * luma**2 * (1.1 - luma)
    toner = torch.lerp(to_channels(0.4, -0.06, -0.55), draw_normal(count, 0.35, 3), draw_bernoulli(count, 0.3))
    toner = is_monochrome * draw_bernoulli(count, 0.55) * draw_uniform(count, 0.2, 1.4) * toner
    rgb = (rgb + is_tinted * tint + toner * (luma + 0.05) * (1.15 - luma)).clamp(0, 1)

    crush = draw_bernoulli(count, 0.15) * draw_uniform(count, 0, 0.08)
    rgb = ((rgb - crush) / (1 - crush)).clamp(min=0)
    black = draw_bernoulli(count, 0.55) * draw_uniform(count, 0, 0.14) * strength
    white = 1 - draw_bernoulli(count, 0.5) * draw_uniform(count, 0, 0.12) * strength
    # A matte finish either compresses all tones, or lifts the deepest shadows alone.
    toe = (1 - rgb) * torch.lerp(torch.ones_like(rgb), (1 - rgb) ** 3, draw_bernoulli(count, 0.35))
    return (white * rgb + black * (1 + is_tinted * draw_amount(0.25, 0.3, 3)) * toe).clamp(0, 1)


def _shape_hues(rgb: Tensor, rotation: Tensor, selective_gain: Tensor, two_tone: Tensor) -> Tensor:
    """Rotate all hues, scale the chroma of one range of hues, and pull hues toward the axis of teal and orange."""
    luma = compute_luma(rgb)
    red, blue = mix_channels(rgb, 1, 0, 0) - luma, mix_channels(rgb, 0, 0, 1) - luma
    hue = draw_uniform(len(rgb), 0, 2 * math.pi)
    alignment = (red * hue.cos() + blue * hue.sin()) / (torch.hypot(red, blue) + 0.02)
    gain = 1 + selective_gain.clamp(-0.8, 0.6) * alignment.clamp(min=0) ** 2
    cosine, sine = gain * rotation.cos(), gain * rotation.sin()
    red, blue = red * cosine - blue * sine, red * sine + blue * cosine
    angle = draw_normal(len(rgb), 0.15) - 0.7
    chroma, along = torch.hypot(red, blue), red * angle.cos() + blue * angle.sin()
    # A colorist's hue curves keep the chroma that a projection onto the axis loses.
    along = torch.lerp(along, chroma * (3 * along / (chroma + 1e-3) - 1).tanh(), draw_uniform(len(rgb), 0, 1))
    # Teal is greener than the opposite of orange.
    red = torch.lerp(red, along * angle.cos(), two_tone)
    blue = torch.lerp(blue, along * angle.sin() + draw_uniform(len(rgb), 0, 0.4) * along.clamp(max=0), two_tone)
    return luma + torch.cat([red, -(0.299 * red + 0.114 * blue) / 0.587, blue], 1)
