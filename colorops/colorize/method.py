"""The interface between the pipeline and a colorization method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from colorops.colorize.photograph import Photograph
from colorops.colorize.scribbles import Scribbles


class Prediction(NamedTuple):
    """The colors of a photograph. The fields are those of `Colorization`, over the photograph alone."""

    grid: np.ndarray
    confidence: float
    references: tuple[int, ...]
    uncertainty: np.ndarray | None = None


class Method(Protocol):
    """The functions of a method's package. Features are picklable values that only that method interprets."""

    def extract_reference_features(self, lab: np.ndarray, model: Path | None) -> Any: ...

    def extract_scan_features(self, photograph: Photograph, model: Path | None, is_positive: bool) -> Any: ...

    def predict_colors(
        self, scan: Any, references: Sequence[Any], scribbles: Scribbles | None, companions: Sequence[Any]
    ) -> Prediction: ...
