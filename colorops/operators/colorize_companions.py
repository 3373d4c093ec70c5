"""The companions of a scan in `batch-colorize`: other scans of the same person or place."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from colorops.colorize.photograph import WORKING_SIZE, Photograph
from colorops.colorize.subjects import choose_companions, describe_subject
from colorops.colorize.toning import has_color
from colorops.files.read import decode_image
from colorops.inference.sessions import select_device
from colorops.inference.weights import prepare_model
from colorops.operators.auxiliary import Companions
from colorops.operators.conversion import convert_raw_output
from colorops.operators.protocol import Operator


class SameSubject(Companions):
    def is_enabled(self, operator: Operator[Any]) -> bool:
        return bool(operator.parameters.method == "semantic")

    def describe_input(self, operator: Operator[Any], path: Path) -> str:
        select_device(operator.parameters.device)
        image = convert_raw_output(decode_image(path, WORKING_SIZE))
        lab = Photograph.locate(image.pixels, image.space, image.alpha).lab
        if has_color(lab):
            return ""
        subject = describe_subject(lab[..., 0], prepare_model(operator.parameters.model_dir))
        return base64.b64encode(subject.data).decode()

    def choose(self, descriptors: Sequence[str]) -> list[list[int]]:
        return choose_companions([np.frombuffer(base64.b64decode(each), np.int8) for each in descriptors])
