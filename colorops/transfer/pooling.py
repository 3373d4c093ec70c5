"""Fitting one look to many pairs, in memory that does not grow with their number."""

import math

from colorops.numerics.resize import downscale_image, resize_mask
from colorops.register import Pair

_POOLED_PIXEL_COUNT = 1_500_000


def get_pooled_size(pair_count: int) -> int:
    """Return the maximum width and height at which each of `pair_count` pairs is kept."""
    return max(32, math.isqrt(_POOLED_PIXEL_COUNT // pair_count))


def downscale_pair(pair: Pair, max_size: int) -> Pair:
    image = downscale_image(pair.image, max_size)
    return Pair(image, downscale_image(pair.reference, max_size), resize_mask(pair.valid, image.shape))
