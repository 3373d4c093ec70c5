"""The result of fitting a look."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from colorops.color.apply import apply_look
from colorops.color.look import Look
from colorops.register import Pair
from colorops.register.filters import to_gray

_MIN_INLIER_FRACTION = 0.02
# The limit of the inliers' RMS luma residual, as a fraction of their standard deviation in the reference. It is clipped
# to a range, since noise dominates a low-contrast image and no usable fit exceeds the upper end.
_MAX_RELATIVE_RESIDUAL = 0.6
_MAX_RESIDUAL_RANGE = 10 / 255, 25 / 255


@dataclass(frozen=True, eq=False)
class Fit:
    """A look, and its errors on the pairs that it was fitted to."""

    look: Look
    inliers: tuple[np.ndarray, ...] = field(default=(), repr=False)
    """One bool (h, w) map for each pair."""
    inlier_share: float = 0.0
    """The fraction of the valid pixels that are inliers."""
    residual: float = 0.0
    """The root mean square error over the inliers, in 8-bit steps."""
    failed_indices: tuple[int, ...] = ()
    """The pairs whose residual or lack of inliers shows that the look does not describe them."""

    @property
    def related(self) -> bool:
        """False if no pair was registered and fitted, so that only the grade or colour distribution was transferred."""
        return bool(self.inliers)

    @classmethod
    def measure(cls, look: Look, pairs: Sequence[Pair], inliers: Sequence[np.ndarray]) -> Fit:
        """Compute the errors of `look`, given one inlier map for each pair."""
        squared_error, failed_indices = 0.0, []
        for index, (pair, mask) in enumerate(zip(pairs, inliers, strict=True)):
            residuals = apply_look(pair.image, look) - pair.reference
            squared_error += float(np.square(residuals).sum(where=mask[..., None], dtype=np.float64))
            if _has_failed(pair, residuals, mask):
                failed_indices.append(index)
        inlier_count = sum(int(mask.sum()) for mask in inliers)
        valid_count = sum(int(pair.valid.sum()) for pair in pairs)
        residual = 255 * (squared_error / max(3 * inlier_count, 1)) ** 0.5
        return cls(look, tuple(inliers), inlier_count / valid_count, residual, tuple(failed_indices))


def _has_failed(pair: Pair, residuals: np.ndarray, inliers: np.ndarray) -> bool:
    """Test luma only: no look predicts a colour reference's chroma from a gray image, yet its tones are a result."""
    if inliers.sum() <= _MIN_INLIER_FRACTION * pair.valid.sum():
        return True
    limit = np.clip(_MAX_RELATIVE_RESIDUAL * to_gray(pair.reference)[inliers].std(), *_MAX_RESIDUAL_RANGE)
    return bool(np.square(to_gray(residuals)[inliers]).mean() > limit**2)
