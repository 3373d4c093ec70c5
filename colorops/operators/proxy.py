"""An operator's view of an image while it fits a model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from colorops.files.image import Image
from colorops.numerics.resize import downscale_image, resize_mask


@dataclass
class Proxy:
    """A downscaled image that is produced on first access, with access to higher resolutions."""

    label: str
    """The file as the user named it, for reports and messages."""
    max_size: int
    read: Callable[[int | None], Image]
    """Returns the image with at most the given width and height; for None, at full size."""
    read_size: Callable[[], tuple[int, int]]
    """Returns the full width and height, in the stored orientation."""
    _memos: dict[str, tuple[tuple[object, ...], Any]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def image(self) -> Image:
        """The image with a width and height of at most `max_size`."""
        return self.read(self.max_size)

    def memoize[T](self, name: str, compute: Callable[[], T], *dependencies: object) -> T:
        """Return `compute()`, or its last result under `name` if the `dependencies` are the same objects as then.

        `colorops review` fits one proxy again after each correction, which may change the auxiliary inputs and the
        `strength`. The value of an auxiliary file that has not changed stays the same object.
        """
        memo = self._memos.get(name)
        if memo is None or list(map(id, memo[0])) != list(map(id, dependencies)):
            memo = self._memos[name] = dependencies, compute()
        return memo[1]

    @classmethod
    def from_image(cls, image: Image, max_size: int, label: str = "image") -> Proxy:
        """Create the proxy of an image in memory."""
        height, width = image.pixels.shape[:2]
        size = (height, width) if image.metadata.orientation > 4 else (width, height)
        return cls(label, max_size, partial(_downscale_with_alpha, image), lambda: size)


def _downscale_with_alpha(image: Image, max_size: int | None) -> Image:
    if max_size is None or max(image.pixels.shape[:2]) <= max_size:
        return image
    pixels = downscale_image(image.pixels, max_size)
    if image.alpha is None:
        return replace(image, pixels=pixels)
    # A pixel that has averaged in transparent pixels' colours becomes transparent itself.
    alpha = downscale_image(image.alpha, max_size) * resize_mask(image.visible, pixels.shape)
    return replace(image, pixels=pixels, alpha=alpha)
