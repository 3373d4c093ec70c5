"""Layers that several networks use."""

from torch import Tensor, nn
from torch.nn import functional as F

HEAD_COUNT = 4


def split_heads(x: Tensor) -> Tensor:
    return x.unflatten(2, (HEAD_COUNT, -1)).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def build_mlp(input_size: int, hidden_size: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(input_size, hidden_size), nn.GELU(), nn.Linear(hidden_size, output_size))


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projections = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.output = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), build_mlp(width, 2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = map(split_heads, self.projections(x).chunk(3, -1))
        x = x + self.output(merge_heads(F.scaled_dot_product_attention(query, key, value)))
        return x + self.mlp(x)
