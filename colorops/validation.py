"""Validation of public functions' arguments. Failures raise `ArgumentError`, naming the parameter and the value."""

import difflib
import math
import numbers
import reprlib
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from colorops.errors import ArgumentError
from colorops.pixels import to_dtype, to_float

if TYPE_CHECKING:
    import PIL.Image

type ImageLike = np.ndarray | PIL.Image.Image


def validate_image(name: str, value: ImageLike) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the pixels of an array or a Pillow image, (H, W) or (H, W, 3), and its (H, W) alpha channel or None."""
    image = _convert_to_array(name, value)
    if image.ndim not in (2, 3) or not image.size or image.shape[2:] > (4,):
        raise ArgumentError(f"{name} must have the shape (H, W), (H, W, 3) or (H, W, 4), got {image.shape}")
    if image.dtype not in (np.uint8, np.uint16) and image.dtype.kind != "f":
        raise ArgumentError(f"{name} must have the dtype uint8, uint16 or float, got {image.dtype}")
    # A few values above 1 are highlights. A majority means that the scale is wrong, and the result would be white.
    if image.dtype.kind == "f" and np.mean((samples := image[::7, ::7]) > 1.5) > 0.5:
        raise ArgumentError(f"{name} must hold floats between 0 and 1, got values up to {np.nanmax(samples):g}")
    if image.shape[2:] in ((), (3,)):
        return image, None
    pixels = np.ascontiguousarray(image[..., :3] if image.shape[2] == 4 else image[..., 0])
    return pixels, None if image.shape[2] == 1 else np.ascontiguousarray(image[..., -1])


def validate_images(name: str, values: Iterable[ImageLike]) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Apply `validate_image` to each item of a sequence."""
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise ArgumentError(f"{name} must be a sequence of images, got {reprlib.repr(values)}")
    if isinstance(values, np.ndarray) and (values.ndim < 3 or values.ndim == 3 and values.shape[2] <= 4):
        raise ArgumentError(f"{name} must be a sequence of images, got one array of the shape {values.shape}")
    return [validate_image(f"{name}[{index}]", value) for index, value in enumerate(values)]


def attach_alpha(pixels: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Append the alpha channel that `validate_image` split off, in the dtype of `pixels`."""
    return pixels if alpha is None else np.dstack([pixels, to_dtype(alpha, pixels.dtype)])


def validate_mask(name: str, value: ImageLike | None, alpha: np.ndarray | None = None) -> np.ndarray | None:
    """Return a boolean (h, w) map that is True where `value` is white or True and `alpha` is opaque; None for all."""
    opaque = None if alpha is None else to_float(alpha) > 0.5
    if value is None:
        return opaque
    mask = _convert_to_array(name, value)
    if mask.dtype.kind in "bi" or (mask.dtype.kind == "u" and mask.size and mask.max() <= 1):
        mask = (mask > 0).astype(np.float32)
    pixels, own_alpha = validate_image(name, mask)
    mask = np.atleast_3d(to_float(pixels)).mean(2) > 0.5
    if own_alpha is not None:
        mask &= to_float(own_alpha) > 0.5
    if opaque is None:
        return mask
    return opaque & (cv2.resize(mask.view(np.uint8), opaque.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0)


def validate_number(name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf) -> float:
    """Return `value` as a finite float between `minimum` and `maximum`, inclusive."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ArgumentError(f"{name} must be a finite number, got {reprlib.repr(value)}")
    if not minimum <= float(value) <= maximum:
        bounds = f"at least {minimum:g}" if maximum == math.inf else f"between {minimum:g} and {maximum:g}"
        raise ArgumentError(f"{name} must be {bounds}, got {value}")
    return float(value)


def validate_integer(name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf) -> int:
    """Return `value` as an int between `minimum` and `maximum`, inclusive."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ArgumentError(f"{name} must be an integer, got {reprlib.repr(value)}")
    return int(validate_number(name, value, minimum, maximum))


def validate_index(name: str, value: Any, count: int) -> int:
    """Return `value` as a non-negative index into `count` items. Negative values count from the end."""
    return validate_integer(name, value, -count, count - 1) % count


def validate_strength(value: Any) -> float:
    """Return the strength of an effect: 0 is none, 1 is the full effect, and more exaggerates."""
    return validate_number("strength", value, 0)


def validate_choice[T](name: str, value: Any, choices: Sequence[T]) -> T:
    """Return the item of `choices` that equals `value`. Strings are compared without regard to letter case."""
    for choice in choices:
        if isinstance(value, str | numbers.Real) and str(value).lower() == str(choice).lower():
            return choice
    message = f"{name} must be one of {', '.join(map(str, choices))}, got {reprlib.repr(value)}"
    raise ArgumentError(message + suggest_name(str(value), list(map(str, choices))))


def validate_type[T](name: str, value: Any, expected_type: type[T]) -> T:
    """Return `value` if it is an instance of `expected_type`."""
    if not isinstance(value, expected_type):
        raise ArgumentError(f"{name} must be of the type {expected_type.__name__}, got {reprlib.repr(value)}")
    return value


def suggest_name(name: str, valid_names: Collection[str]) -> str:
    """Return a sentence to append to a message, with the valid name nearest to `name`; empty if none is near."""
    nearest = difflib.get_close_matches(name.lower(), valid_names, 1, 0.5)
    return f". The nearest valid name is {nearest[0]!r}" if nearest else ""


def _convert_to_array(name: str, value: Any) -> np.ndarray:
    if hasattr(value, "getbands"):  # a Pillow image; an isinstance test would import Pillow for every call
        if value.mode not in ("L", "LA", "RGB", "RGBA", "F") and not value.mode.startswith("I"):
            value = value.convert("RGBA" if value.has_transparency_data else "RGB")
    elif not hasattr(value, "__array__"):
        raise ArgumentError(f"{name} must be a NumPy array or a Pillow image, got {reprlib.repr(value)}")
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
