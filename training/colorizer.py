"""The colorization network: an encoder for scans and references alike, and a decoder of a* and b*.

Inside the network, colors are a* and b* divided by CHROMA_SCALE. Resolutions are multiples of the token grid.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from colorops.inference import tokens as dinov2
from layers import TransformerBlock, build_mlp, merge_heads, split_heads

WIDTH, EARLY_SIZE, DESCRIPTOR_SIZE = 128, 128, 160
TOKEN_SIZE = dinov2.WIDTH * len(dinov2.OUTPUT_BLOCKS)
OUTPUT_SCALE = 8
CHROMA_SCALE = 25.0
VOTE_RAMP = (0.27, 0.9)
"""The cosine similarities over which the weight of the vote rises from 0 to 1."""
VOTE_SPREAD = 3.0
"""The spread of the voters' colors at which that weight is halved."""
CAST_WEIGHT = 0.55
CHROMA_GAINS = (1.17, 1.005, 1.06)
"""For the finished network without a reference, with one, and for the vote."""
UNCERTAINTY_GAIN = 0.42
"""A regression is duller than the truth where it is unsure, so the gain rises by this from confidence 1 to 0."""
FILM_WARMTH = (-0.4, 2.0)
"""The a* and b* added to a guess, since the training photographs are digital, and cooler than those on film."""
ABSENT = -100.0
"""The log weight of a placeholder for references or hints."""


def to_sequence(image: Tensor) -> Tensor:
    return image.flatten(2).mT


def to_image(sequence: Tensor, like: Tensor) -> Tensor:
    return sequence.mT.unflatten(2, like.shape[2:])


def upsample(image: Tensor, factor: int = 2) -> Tensor:
    return F.interpolate(image, scale_factor=factor, mode="bilinear")


def get_centers(length: int) -> Tensor:
    return (2 * torch.arange(length) + 1) / length - 1


def sample_points(image: Tensor, hints: Tensor) -> Tensor:
    """Return (B, K, C): the pixel of `image` under each hint."""
    height, width = image.shape[2:]
    x, y = (((hints[..., axis] + 1) * length / 2).long() for axis, length in ((0, width), (1, height)))
    return to_sequence(image).gather(1, (y * width + x)[..., None].expand(-1, -1, image.shape[1]))


def build_upsampler(gray: Tensor) -> Tensor:
    """Return the (B, 4 N, N) matrix of joint bilateral upsampling from the token grid to 2 ×.

    A patch may straddle an edge. Weighting by lightness gives a piece of sky beside a roof the tokens of the sky.
    """
    fine, coarse = F.avg_pool2d(gray, 4), F.avg_pool2d(gray, 8)
    rows, columns = (
        (-((torch.arange(2 * length)[:, None] / 2 - 0.25 - torch.arange(length)) ** 2).clamp(max=14) / 0.98).exp()
        for length in coarse.shape[2:]
    )
    spatial = (rows[:, None, :, None] * columns[None, :, None, :]).flatten(2).flatten(0, 1)
    difference = (16 * fine).flatten(1)[:, :, None] - (16 * coarse).flatten(1)[:, None]
    weights = spatial / (difference * difference + 1)
    return weights / weights.sum(2, keepdim=True)


class TokenBasis(nn.Module):
    """Reduces tokens to the early blocks' principal components and the standardized last block."""

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.std = nn.Buffer(torch.zeros(TOKEN_SIZE)), nn.Buffer(torch.ones(TOKEN_SIZE))
        self.early_components = nn.Buffer(torch.zeros(TOKEN_SIZE - dinov2.WIDTH, EARLY_SIZE))
        self.last_components = nn.Buffer(torch.zeros(dinov2.WIDTH, DESCRIPTOR_SIZE))

    def forward(self, tokens: Tensor) -> Tensor:
        early, last = ((tokens - self.mean) / self.std).split([TOKEN_SIZE - dinov2.WIDTH, dinov2.WIDTH], -1)
        return torch.cat([early @ self.early_components, last], -1)

    def describe(self, reduced: Tensor) -> Tensor:
        """Return short vectors whose dot products approximate the cosine similarity of the last block's tokens."""
        last = reduced[..., EARLY_SIZE:] * self.std[-dinov2.WIDTH :] + self.mean[-dinov2.WIDTH :]
        return F.normalize(last, dim=-1) @ self.last_components


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.basis = TokenBasis()
        self.projection, self.texture = nn.Linear(EARLY_SIZE + dinov2.WIDTH, WIDTH), nn.Linear(16, WIDTH)
        self.mlp, self.norm = build_mlp(WIDTH, 2 * WIDTH, WIDTH), nn.LayerNorm(WIDTH)
        self.color_embedding = build_mlp(30, 64, WIDTH)

    def forward(self, tokens: Tensor, gray: Tensor, ab: Tensor) -> tuple[Tensor, ...]:
        return self.encode(self.basis(tokens), gray, ab)

    def encode(self, reduced: Tensor, gray: Tensor, ab: Tensor) -> tuple[Tensor, ...]:
        """Encode (B, rows, columns, C) reduced tokens, `gray` at 8 × and, for a reference, `ab` at 2 ×.

        Returns images: features and color values at 1 ×, and descriptors and colors at 2 ×. The channels of the
        colors are a*, b*, chroma, tone and roughness.
        """
        reduced, ab, tone = reduced.flatten(1, 2), ab / CHROMA_SCALE, F.avg_pool2d(gray, 4)
        descriptors = F.normalize(build_upsampler(gray) @ self.basis.describe(reduced), dim=-1)
        roughness = (F.avg_pool2d(gray * gray, 4) - tone * tone).clamp(min=1e-5).sqrt()
        colors = torch.cat([ab, (ab.square().sum(1, keepdim=True) + 1e-4).sqrt(), 2 * tone - 1, 4 * roughness], 1)
        mean, local = colors.mean((2, 3), keepdim=True), F.pixel_unshuffle(colors, 2)
        statistics = torch.cat([mean, (colors - mean).abs().mean((2, 3), keepdim=True)], 1).expand_as(local[:, :10])
        x = self.projection(reduced) + self.texture(to_sequence(F.pixel_unshuffle(F.avg_pool2d(4 * gray - 2, 2), 4)))
        x = self.norm(x + self.mlp(x))
        values = 4 * self.color_embedding(to_sequence(torch.cat([local, statistics], 1))) + 0.5 * x
        return to_image(x, local), to_image(values, local), to_image(descriptors, tone), colors


def compute_vote(descriptors: Tensor, colors: Tensor, keys: Tensor, key_colors: Tensor, log_weights: Tensor) -> Tensor:
    """Let the references' points vote on each point of the scan, by a softmax of descriptor, tone and roughness.

    Returns 10 channels: the mean color, its correction along the voters' line of color over tone, their chroma, their
    spread, the difference of tone, the best similarity, the log of the number of voters, and 1. Nothing is learned.
    """

    def encode_appearance(values: Tensor) -> Tensor:
        angles = values[..., 3:4] * torch.tensor([1.5, 4, 0]) + values[..., 4:] * torch.tensor([0, 0, 2.5])
        return torch.cat([angles.cos(), angles.sin()], -1) * torch.tensor([0.45, 0.13, 0.27] * 2)

    penalty = 0.07 * (log_weights - log_weights.amax(1, keepdim=True))[..., None]
    queries = torch.cat([descriptors, encode_appearance(colors), torch.ones_like(colors[..., :1])], -1)
    scores = queries @ torch.cat([keys, encode_appearance(key_colors), penalty], -1).mT
    maximum = scores.amax(2, keepdim=True)
    similarity = maximum - 0.2923  # what the appearance adds to a perfect match
    weights = ((scores - maximum) / (0.14 * (1 - similarity).clamp(min=0.2))).clamp(min=-25).exp()
    ab, chroma, tone, _ = key_colors.split([2, 1, 1, 1], -1)
    sums = weights @ torch.cat([ab, chroma, chroma * chroma, tone, tone * tone, ab * tone, torch.ones_like(tone)], -1)
    ab, chroma, square, tone, tone_square, product, one = (sums / sums[..., 8:]).split([2, 1, 1, 1, 1, 2, 1], -1)
    offset, spread = colors[..., 3:4] - tone, (square - ab.square().sum(-1, keepdim=True)).clamp(min=1e-4).sqrt()
    slope = (product - ab * tone) / (tone_square - tone * tone + 0.01)
    return torch.cat(
        [ab, slope * offset, chroma, spread, offset, 4 * similarity - 2, sums[..., 8:].log() / 3 - 1, one], -1
    )


def follow_vote(ab: Tensor, vote: Tensor) -> Tensor:
    """Move the finished network's (B, N, 2) colors toward the vote.

    Among training photographs, a close match is often another animal or room of another color. A user's reference
    must win where it matches closely and its voters agree, and when it differs from the network by a uniform cast.
    """
    difference = CHROMA_GAINS[2] * (vote[..., :2] + vote[..., 2:4]) - ab
    low, high = VOTE_RAMP
    similarity, spread = (vote[..., 7:8] + 2) / 4, vote[..., 5:6] * CHROMA_SCALE
    local = ((similarity - low) / (high - low)).clamp(0, 1) / (1 + (spread / VOTE_SPREAD) ** 2)
    energy = difference.square().sum(2, keepdim=True).mean(1, keepdim=True)
    uniformity = difference.mean(1, keepdim=True).square().sum(2, keepdim=True) / (energy + 1e-6)
    return ab + (1 - (1 - local) * (1 - CAST_WEIGHT * uniformity**2)) * difference


class ReferenceAttention(nn.Module):
    """Cross-attention on cosine similarity. Scan and reference share one projection, so like things match at once."""

    def __init__(self) -> None:
        super().__init__()
        self.key, self.query = (
            nn.Linear(WIDTH, WIDTH, bias=False),
            nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)),
        )
        self.log_scales = nn.Parameter(torch.tensor([4.0, 8, 12, 20]).log())
        self.value, self.gate, self.output = (nn.Linear(WIDTH, WIDTH) for _ in range(3))

    def forward(self, x: Tensor, features: Tensor, keys: Tensor, values: Tensor, log_weights: Tensor) -> Tensor:
        query = F.normalize(split_heads(self.key(features) + 0.2 * self.query(x)), dim=-1)
        scores = query * self.log_scales.exp().view(-1, 1, 1) @ F.normalize(split_heads(self.key(keys)), dim=-1).mT
        retrieved = (scores + log_weights[:, None, None]).softmax(-1) @ split_heads(self.value(values))
        return self.output(merge_heads(retrieved) * self.gate(x).sigmoid())


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vote_embedding, self.hint_embedding = build_mlp(45, WIDTH, WIDTH), build_mlp(4, 64, WIDTH)
        self.attentions = nn.ModuleList(ReferenceAttention() for _ in range(2))
        self.blocks, self.norm = nn.ModuleList(TransformerBlock(WIDTH) for _ in range(3)), nn.LayerNorm(WIDTH)
        self.reduction, self.subpixels, self.local = nn.Linear(WIDTH, 64), nn.Linear(2 * WIDTH, 64), nn.Linear(45, 64)
        self.point_mlp, self.point_output = nn.Sequential(nn.GELU(), nn.Linear(64, 64), nn.GELU()), nn.Linear(64, 38)
        self.refine4 = nn.Sequential(nn.Conv2d(20, 24, 3, padding=1), nn.GELU(), nn.Conv2d(24, 12, 3, padding=1))
        self.refine8 = nn.Sequential(nn.Conv2d(14, 16, 1), nn.GELU(), nn.Conv2d(16, 4, 1))
        self.hint_log_scales = nn.Parameter(torch.tensor([10.0, 5, 8, 2, 3, 5, 6, 2, 1.5, 0.67, 0.67, 0.67]).log())

    def forward(
        self,
        features: Tensor,
        descriptors: Tensor,
        colors: Tensor,
        gray: Tensor,
        reference_features: Tensor,
        reference_values: Tensor,
        reference_descriptors: Tensor,
        reference_colors: Tensor,
        log_weights: Tensor,
        hints: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return a* and b* at 8 ×, and at 2 × the logit of the probability that they are within 10 of the truth.

        The references' encodings are concatenated sequences, with a log weight for each token. `hints` is (B, K, 5):
        x and y from -1 to 1, a*, b* and a log weight.
        """
        coarse, fine = F.avg_pool2d(gray, 8), F.avg_pool2d(gray, 4)
        has_reference = (log_weights.amax(1) > ABSENT / 2).float().view(-1, 1, 1)
        point_log_weights = log_weights[..., None].expand(-1, -1, 4).flatten(1)
        inputs = (
            to_sequence(descriptors),
            to_sequence(colors),
            reference_descriptors,
            reference_colors,
            point_log_weights,
        )
        # One sample at a time, the scores stay in the processor's cache.
        vote = has_reference * torch.cat([compute_vote(*(x[i : i + 1] for x in inputs)) for i in range(len(gray))])
        mean_color = has_reference * (point_log_weights.softmax(1)[:, None] @ reference_colors)

        features = to_sequence(features)
        votes = to_sequence(F.pixel_unshuffle(to_image(vote, fine), 2))
        x = features + 2 * self.vote_embedding(torch.cat([votes, mean_color.expand(-1, votes.shape[1], -1)], -1))
        x = x + self._embed_hints(hints, gray, coarse)
        for attention, block in zip(self.attentions, self.blocks, strict=False):
            x = block(x + has_reference * attention(x, features, reference_features, reference_values, log_weights))
        x = self.norm(self.blocks[-1](x))

        upsampler, tone = build_upsampler(gray), to_sequence(fine)
        subpixels = F.pixel_shuffle(to_image(self.subpixels(torch.cat([x, features], -1)), coarse), 2)
        texture = 4 * (to_sequence(F.pixel_unshuffle(gray, 4)) - tone)
        contrasts = [8 * (tone - upsampler @ to_sequence(coarse)), 8 * (tone - to_sequence(upsample(coarse)))]
        local = self.local(torch.cat([vote, to_sequence(subpixels), texture, 4 * tone - 2, *contrasts], -1))
        points = upsampler @ self.reduction(x) + local
        outputs = self.point_output(points + self.point_mlp(points)).split([2, 1, 1, 1, 16, 1, 16], -1)
        residual, vote_gate, slope_gate, confidence, embedding, hint_gate, detail = outputs
        ab = residual + vote_gate.sigmoid() * vote[..., :2] + slope_gate.sigmoid() * vote[..., 2:4]
        if not self.training:
            warmth = (8 * tone * (1 - tone)).clamp(0, 1) * torch.tensor(FILM_WARMTH) / CHROMA_SCALE
            unguided = CHROMA_GAINS[0] * ab + warmth
            guided = CHROMA_GAINS[1] * ab * (1 + UNCERTAINTY_GAIN * (0.6 - confidence.sigmoid())) + 0.45 * warmth
            ab = torch.lerp(unguided, follow_vote(guided, vote), has_reference)
        ab, logits = self._correct_bias(ab, hints, F.normalize(embedding, dim=-1), hint_gate, descriptors, fine)

        ab, gray4 = to_image(ab, fine), F.avg_pool2d(gray, 2)
        detail = upsample(torch.cat([to_image(detail, fine), ab], 1))
        detail = self.refine4(torch.cat([detail, 6 * (gray4 - upsample(fine)), 4 * gray4 - 2], 1))
        contrast = 6 * (gray - upsample(fine, 4))
        offset, slope = self.refine8(torch.cat([upsample(detail), contrast, 4 * gray - 2], 1)).chunk(2, 1)
        ab = upsample(ab, 4) + offset + 0.3 * slope * contrast
        return CHROMA_SCALE * self._fill_objects(ab, hints, to_image(logits, fine), gray), to_image(confidence, fine)

    def _embed_hints(self, hints: Tensor, gray: Tensor, coarse: Tensor) -> Tensor:
        """Splat each hint's color and tone bilinearly onto the token grid."""
        rows, columns = (
            (1 - (get_centers(length) - hints[..., axis, None]).abs() * length / 2).clamp(min=0)
            for axis, length in ((1, coarse.shape[2]), (0, coarse.shape[3]))
        )
        weights = ((rows[..., None] * columns[:, :, None]).flatten(2) * (hints[..., 4:] > ABSENT / 2)).mT
        tone = sample_points(gray, hints)
        inputs = torch.cat([hints[..., 2:4] * (2 / CHROMA_SCALE), 4 * tone - 2, torch.ones_like(tone)], -1)
        return 5 * (weights / (weights.sum(2, keepdim=True) + 0.25)) @ self.hint_embedding(inputs)

    def _correct_bias(
        self, ab: Tensor, hints: Tensor, embedding: Tensor, gate: Tensor, descriptors: Tensor, fine: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Move points by the error at similar hints. Also return the logits that a point is on each hint's object."""
        y, x = torch.meshgrid(get_centers(fine.shape[2]), get_centers(fine.shape[3]), indexing="ij")
        distance = (
            (x.reshape(-1, 1) - hints[:, None, :, 0]) ** 2 + (y.reshape(-1, 1) - hints[:, None, :, 1]) ** 2
        ).sqrt()
        learned = embedding @ sample_points(to_image(embedding, fine), hints).mT - 1
        semantic = to_sequence(descriptors) @ sample_points(descriptors, hints).mT - 1
        tone = (to_sequence(fine) - sample_points(fine, hints).mT).abs()
        scales, log_weights = self.hint_log_scales.exp(), hints[:, None, :, 4]
        # One hint means a whole object. Many hints mean spots, and that what lies between them is right.
        log_count = log_weights.exp().sum(2, keepdim=True).clamp(min=1).log()
        similar = scales[4] * learned + scales[5] * semantic - scales[6] * tone + scales[8] - 1
        similar = similar - scales[7] * (1 + scales[9] * log_count) * distance
        fill = scales[0] * learned + scales[1] * semantic + 2 * gate + 2 - scales[10] * log_count
        if not self.training:  # the loss prefers a half-filled object to a risk; a user who paints one dab does not
            fill = fill + 2 * (1 - log_count / 2).clamp(min=0)
        fill = fill - scales[3] * (1 + scales[11] * log_count) * distance
        errors = hints[..., 2:4] / CHROMA_SCALE - sample_points(to_image(ab, fine), hints)
        ab = ab + F.pad(similar + log_weights, (1, 0)).softmax(-1)[..., 1:] @ errors
        return ab, fill + log_weights

    def _fill_objects(self, ab: Tensor, hints: Tensor, logits: Tensor, gray: Tensor) -> Tensor:
        """Replace `ab` by the hints' colors on their objects. The difference of tone keeps lips and teeth apart."""
        tone = (gray - sample_points(gray, hints)[..., None]).abs()
        logits = upsample(logits, 4) - self.hint_log_scales[2].exp() * tone
        weights = torch.cat([torch.zeros_like(gray), logits], 1).softmax(1)
        return weights[:, :1] * ab + to_image(to_sequence(weights[:, 1:]) @ hints[..., 2:4] / CHROMA_SCALE, gray)


class Colorizer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(), Decoder()
