"""The look estimator: whether one photograph is graded or faded, what its grade is, and what undoes its fading."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from colorops.grading.statistics import KNOT_COUNT, TO_OPPONENT
from colorops.inference import tokens as dinov2
from layers import TransformerBlock, build_mlp

WIDTH, COMPONENT_COUNT = 96, 112
PATCH_SIZE, SUMMARY_SIZE = 36, 243
UNTOUCHED, GRADED, FADED = range(3)
OPPONENT, INVERSE_OPPONENT = torch.tensor(TO_OPPONENT), torch.tensor(TO_OPPONENT).inverse()


def evaluate_curves(curves: Tensor, values: Tensor) -> Tensor:
    """Interpolate (B, 3, K) knots from 0 to 1 at (B, 3, N) `values`, and extrapolate linearly."""
    positions = values * (curves.shape[2] - 1)
    indices = positions.detach().floor().clamp(0, curves.shape[2] - 2).long()
    return torch.lerp(curves.gather(2, indices), curves.gather(2, indices + 1), positions - indices)


def _build_ramps(logits: Tensor) -> Tensor:
    """Increasing knots from 0 to 1."""
    return F.pad(logits.softmax(-1).cumsum(-1), (1, 0))


def _build_matrix(rows: Tensor) -> Tensor:
    """The RGB matrix that keeps grays, and whose (B, 3, 2) `rows` say what chroma adds to luma and becomes."""
    luma_column = torch.tensor([[1.0], [0.0], [0.0]]).expand_as(rows[..., :1])
    return INVERSE_OPPONENT @ torch.cat([luma_column, rows], 2) @ OPPONENT


class LookEstimator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token_mean = nn.Buffer(torch.zeros(dinov2.WIDTH))
        self.components = nn.Buffer(torch.zeros(dinov2.WIDTH, COMPONENT_COUNT))
        self.content, self.color = nn.Linear(COMPONENT_COUNT, WIDTH), nn.Linear(PATCH_SIZE, WIDTH)
        self.summary, self.context = build_mlp(SUMMARY_SIZE, 256, 192), nn.Linear(192, WIDTH)
        self.blocks, self.norm = nn.ModuleList(TransformerBlock(WIDTH) for _ in range(3)), nn.LayerNorm(WIDTH)
        self.pooling = nn.Linear(WIDTH, 3)
        self.merge, self.mlp = nn.Linear(3 * WIDTH + 192, 256), build_mlp(256, 256, 256)
        self.output = nn.Linear(256, 3 + 6 + 4 * KNOT_COUNT - 1 + 17 + 4 * (KNOT_COUNT - 1))
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(
        self, tokens: Tensor, patches: Tensor, summary: Tensor, levels: Tensor, tint: Tensor
    ) -> tuple[Tensor, ...]:
        return self.estimate((tokens - self.token_mean) @ self.components, patches, summary, levels, tint)

    def estimate(
        self, content: Tensor, patches: Tensor, summary: Tensor, levels: Tensor, tint: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the logits of the classes, the grade's matrix, tone and tint, and the restoration's curves and matrix.

        A grade is the matrix, the tone curve and the tint curves, in that order. A restoration is a stretch of `levels`
        to 0..1, the curves and the matrix.
        """
        summary = self.summary(summary)
        # The product lets the first layer compare a thing's color with the color that is expected of it.
        content, color = self.content(content), self.color(patches)
        x = content + color + 0.5 * content * color.roll(1, -1) + self.context(summary)[:, None]
        for block in self.blocks:
            x = block(x)
        x = self.norm(x)
        x = self.merge(torch.cat([(self.pooling(x).softmax(1).mT @ x).flatten(1), summary], 1))
        outputs = self.output(F.layer_norm(x + self.mlp(F.gelu(x)), (256,)))
        logits, grade, restoration = outputs.split([3, 5 + 4 * KNOT_COUNT, 17 + 4 * (KNOT_COUNT - 1)], 1)
        return logits, *self._decode_grade(grade, levels, tint), *self._decode_restoration(restoration)

    def _decode_grade(self, outputs: Tensor, levels: Tensor, tint: Tensor) -> tuple[Tensor, ...]:
        saturation, shear, ends, steps, share, offsets = outputs.split([1, 3, 2, KNOT_COUNT - 1, KNOT_COUNT, 18], 1)
        stretch, upper, lower = (0.15 * shear).unbind(1)
        chroma = torch.stack([0 * upper, 0 * upper, 1 + stretch, upper, lower, 1 - stretch], 1).unflatten(1, (3, 2))
        matrix = _build_matrix(chroma * F.softplus(1 + 0.3 * saturation, 12)[..., None])
        # No grade's black is lighter than the darkest pixel, nor its white darker than the lightest.
        black, white = (OPPONENT[:1] @ levels).clamp(0, 1).unbind(2)
        black, white = black * ends[:, :1].sigmoid(), 1 - (1 - white) * (ends[:, 1:] - 1).sigmoid()
        tone = black + (white - black) * _build_ramps(0.3 * steps)
        tint = (share[:, None] - 1).sigmoid() * tint + 0.015 * offsets.unflatten(1, (2, -1))
        return matrix, tone, INVERSE_OPPONENT[:, 1:] @ tint + torch.linspace(0, 1, KNOT_COUNT)

    def _decode_restoration(self, outputs: Tensor) -> tuple[Tensor, ...]:
        saturation, mixing, ends, gammas, steps = outputs.split([1, 6, 6, 4, 4 * (KNOT_COUNT - 1)], 1)
        ends = INVERSE_OPPONENT @ (ends.unflatten(1, (3, 2)) * torch.tensor([[0.05], [0.025], [0.025]]))
        steps = steps.unflatten(1, (4, -1)) + 1.5 * gammas[..., None] * torch.linspace(-1, 1, KNOT_COUNT - 1)
        ramps = _build_ramps(0.2 * steps[:, :1] + 0.08 * steps[:, 1:])
        curves = torch.lerp(ends[..., :1], 1 + ends[..., 1:], ramps)
        rows = 0.06 * mixing.unflatten(1, (3, 2)) + torch.tensor([[0.0, 0], [1, 0], [0, 1]])
        return curves, _build_matrix(rows * (0.2 * saturation[..., None] + 0.15).exp())


def apply_grade(pixels: Tensor, matrix: Tensor, tone: Tensor, tint: Tensor) -> Tensor:
    toned = evaluate_curves(tone[:, None].expand(-1, 3, -1), (matrix @ pixels).clamp(0, 1))
    return evaluate_curves(tint, toned)


def apply_restoration(pixels: Tensor, levels: Tensor, curves: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ evaluate_curves(curves, (pixels - levels[..., :1]) / (levels[..., 1:] - levels[..., :1]))
