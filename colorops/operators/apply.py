"""The `apply` command."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.color.look import Look
from colorops.color.space import ColorSpace
from colorops.files.image import Image
from colorops.operators.auxiliary import LookFile
from colorops.operators.conversion import is_neutral_raw, transform_image
from colorops.operators.parameters import declare_strength
from colorops.operators.protocol import AuxiliaryValues, Operator
from colorops.operators.proxy import Proxy
from colorops.operators.run import run_operator


def apply_files(
    images: AnyPath | Iterable[AnyPath], look: AnyPath, *, strength: float = 1.0, options: Options | None = None
) -> Report:
    """Apply a saved look to files and directories.

    Parameters
    ----------
    images : path or iterable of paths
        Files and directories.
    look : path
        A .cube file or a Hald CLUT.
    strength : float
        0 changes nothing, 1 is the full look, and more exaggerates.
    options : Options, optional
        The flags that all commands share.

    Returns
    -------
    Report
        It has an item for each input, also for those that failed.

    Raises
    ------
    UsageError
        If the call is invalid. Nothing has been written then.

    Examples
    --------
    >>> apply_files("photo.jpg", "film.cube").items[0].output.as_posix()
    'graded/photo.jpg'
    """
    return run_operator(Apply, images, look=look, strength=strength, options=options)


class Apply(Operator[Look]):
    """Apply a saved look.

    Example:
      colorops apply shoot/ --look restore.cube -o graded/
    """

    @dataclass(frozen=True)
    class Parameters:
        strength: float = declare_strength()

    name = "apply"
    directory_name = "graded"
    auxiliary_inputs = (LookFile("look", "look", "A .cube file or a Hald CLUT, from any program.", required=True),)
    accepts_gray = True
    raw_policy = "neutral"

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> Look:
        return auxiliary_inputs["look"][0].value

    def apply(self, image: Image, model: Look, dtype: np.dtype) -> Image:
        return apply_saved_look(image, model, dtype, self.parameters.strength)


def apply_saved_look(image: Image, look: Look, dtype: np.dtype, strength: float = 1.0) -> Image:
    """Apply a look of any colour spaces. An image stays in its own space; a RAW has none, and takes the look's."""
    target = look.target if is_neutral_raw(image) else image.space
    return transform_image(image, _adapt_look(look, image.space, target, strength), dtype)


@lru_cache(8)
def _adapt_look(look: Look, source: ColorSpace, target: ColorSpace, strength: float) -> Look:
    return look.scaled(strength).between(source, target)
