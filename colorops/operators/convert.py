"""The `convert` command."""

import numpy as np

from colorops.files.image import Image
from colorops.operators.protocol import AuxiliaryValues, Operator
from colorops.operators.proxy import Proxy


class Convert(Operator[None]):
    """Change only the format, profile, size or metadata.

    Example:
      colorops convert phone/ --format jpg --profile srgb --max-size 2048 --strip gps
    """

    name = "convert"
    directory_name = "converted"
    accepts_gray = True
    changes_colors = False

    def fit(self, proxy: Proxy, auxiliary_inputs: AuxiliaryValues) -> None:
        return None

    def apply(self, image: Image, model: None, dtype: np.dtype) -> Image:
        return image
