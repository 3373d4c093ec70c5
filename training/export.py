"""Export a checkpoint to the ONNX files that ship in `colorops/inference/heads`.

PyTorch's outputs for seeded inputs go to `tests/inference/expected`, where a test compares ONNX Runtime with them.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn
from torch.export import Dim

from colorizer import DESCRIPTOR_SIZE, TOKEN_SIZE, WIDTH, Colorizer
from colorops.colorize.semantic.faces import FACE_GRID_SIZE, FACE_MASK
from colorops.grading.statistics import KNOT_COUNT
from colorops.inference.tokens import WIDTH as LAST_BLOCK_WIDTH
from colorops.panorama.bands.features import FEATURE_COUNT
from look_estimator import PATCH_SIZE, SUMMARY_SIZE, LookEstimator
from train_band_estimator import BandEstimator
from train_color_detector import INPUT_SIZE, ColorDetector
from train_face_detector import FaceDetector
from train_face_refiner import FaceRefiner
from train_negative_detector import NegativeDetector

PROJECT_ROOT = Path(__file__).parent.parent
HEAD_DIRECTORY = PROJECT_ROOT / "colorops" / "inference" / "heads"
EXPECTED_DIRECTORY = PROJECT_ROOT / "tests" / "inference" / "expected"
SAMPLE_COUNT = 48

type Axis = int | tuple[str, int]
"""A fixed length, or a multiple of a named length."""
LENGTHS = {"rows": 5, "columns": 7, "references": 11, "hints": 3, "patches": 13}


def export_network(name: str, network: nn.Module, inputs: dict[str, tuple[list[Axis], float, float]]) -> None:
    """`inputs` gives each input's axes after the batch axis, and the range of its values."""
    rng = np.random.default_rng(0)
    shapes = {
        key: [axis if isinstance(axis, int) else LENGTHS[axis[0]] * axis[1] for axis in axes]
        for key, (axes, _, _) in inputs.items()
    }
    samples = tuple(torch.tensor(rng.uniform(*inputs[key][1:], [1, *shapes[key]])).float() for key in inputs)
    dynamic_shapes = tuple(
        {index: Dim.DYNAMIC for index, axis in enumerate(axes, 1) if not isinstance(axis, int)}
        for axes, _, _ in inputs.values()
    )
    network = network.eval().requires_grad_(False)
    program = torch.onnx.export(
        network, samples, input_names=list(inputs), dynamic_shapes=dynamic_shapes, verbose=False
    )
    model = program.model_proto
    _store_as_float16(model.graph)
    for element in [model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.initializer]:
        del element.metadata_props[:]  # source paths and stack traces
    del model.graph.value_info[:]
    HEAD_DIRECTORY.mkdir(exist_ok=True)
    onnx.save(model, HEAD_DIRECTORY / f"{name}.onnx")

    outputs = network(*samples)
    expected = {
        "inputs": {key: {"shape": shapes[key], "range": inputs[key][1:]} for key in inputs},
        "outputs": [
            np.round(
                output.flatten().double().numpy()[np.linspace(0, output.numel() - 1, SAMPLE_COUNT, dtype=int)], 5
            ).tolist()
            for output in (outputs if isinstance(outputs, tuple) else [outputs])
        ],
    }
    EXPECTED_DIRECTORY.mkdir(parents=True, exist_ok=True)
    (EXPECTED_DIRECTORY / f"{name}.json").write_text(json.dumps(expected) + "\n")


def _store_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the file. ONNX Runtime folds the casts when it loads it."""
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 256 and np.array_equal(values, values.astype(np.float16)):
            graph.node.insert(0, helper.make_node("Cast", [f"{tensor.name}.half"], [tensor.name], to=tensor.data_type))
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{tensor.name}.half"))


def load_network[T: nn.Module](network: T, checkpoint: Path) -> T:
    """Load the weights, rounded to float16."""
    network.load_state_dict(torch.load(checkpoint, "cpu"))
    return network.half().float()


def export_colorizer(checkpoint: Path) -> None:
    network = load_network(Colorizer(), checkpoint)

    def get_axes(channel_count: int, scale: int) -> list[Axis]:
        return [channel_count, ("rows", scale), ("columns", scale)]

    encoder_inputs = {
        "tokens": ([("rows", 1), ("columns", 1), TOKEN_SIZE], -2, 2),
        "gray": (get_axes(1, 8), 0, 1),
        "ab": (get_axes(2, 2), -30, 30),
    }
    export_network("colorizer-encoder", network.encoder, encoder_inputs)
    decoder_inputs = {
        "features": (get_axes(WIDTH, 1), -1, 1),
        "descriptors": (get_axes(DESCRIPTOR_SIZE, 2), -0.13, 0.13),
        "colors": (get_axes(5, 2), 0, 1),
        "gray": (get_axes(1, 8), 0, 1),
        "reference_features": ([("references", 1), WIDTH], -1, 1),
        "reference_values": ([("references", 1), WIDTH], -1, 1),
        "reference_descriptors": ([("references", 4), DESCRIPTOR_SIZE], -0.13, 0.13),
        "reference_colors": ([("references", 4), 5], -1, 1),
        "log_weights": ([("references", 1)], -1, 0),
        "hints": ([("hints", 1), 5], -0.9, 0.9),
    }
    export_network("colorizer-decoder", network.decoder, decoder_inputs)


def export_color_detector(checkpoint: Path) -> None:
    network = load_network(ColorDetector(), checkpoint)
    export_network("color-detector", network, {"lab": ([3, INPUT_SIZE, INPUT_SIZE], 0, 30)})


def export_face_detector(checkpoint: Path) -> None:
    network = load_network(FaceDetector(), checkpoint)
    export_network("face-detector", network, {"tokens": ([("rows", 1), ("columns", 1), LAST_BLOCK_WIDTH], -2, 2)})


def export_face_refiner(checkpoint: Path) -> None:
    inputs = {"tokens": ([FACE_GRID_SIZE, FACE_GRID_SIZE, TOKEN_SIZE], -2, 2), "gray": ([1, *FACE_MASK.shape], 0, 1)}
    export_network("face-refiner", load_network(FaceRefiner(), checkpoint), inputs)


def export_look_estimator(checkpoint: Path) -> None:
    inputs = {
        "tokens": ([("patches", 1), LAST_BLOCK_WIDTH], -2, 2),
        "patches": ([("patches", 1), PATCH_SIZE], -1, 1),
        "summary": ([SUMMARY_SIZE], -1, 1),
        "levels": ([3, 2], 0, 1),
        "tint": ([2, KNOT_COUNT], -0.1, 0.1),
    }
    export_network("look-estimator", load_network(LookEstimator(), checkpoint), inputs)


def export_negative_detector(checkpoint: Path) -> None:
    inputs = {"tokens": ([("rows", 1), ("columns", 1), LAST_BLOCK_WIDTH], -2, 2)}
    export_network("negative-detector", load_network(NegativeDetector(), checkpoint), inputs)


def export_band_estimator(checkpoint: Path) -> None:
    inputs = {"features": ([FEATURE_COUNT, 32, ("columns", 6)], -0.05, 0.05)}
    export_network("band-estimator", load_network(BandEstimator(), checkpoint), inputs)


EXPORTERS = {
    "look-estimator": export_look_estimator,
    "negative-detector": export_negative_detector,
    "band-estimator": export_band_estimator,
    "face-refiner": export_face_refiner,
    "colorizer": export_colorizer,
    "color-detector": export_color_detector,
    "face-detector": export_face_detector,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=EXPORTERS)
    parser.add_argument("checkpoint", type=Path)
    arguments = parser.parse_args()
    EXPORTERS[arguments.network](arguments.checkpoint)
