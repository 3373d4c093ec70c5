"""DINOv2-small (Oquab et al. 2023) as an ONNX graph, built from its published weights."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from colorops.inference.tokens import OUTPUT_BLOCKS, PATCH_SIZE, WIDTH

HEAD_COUNT, TRAINED_GRID_SIZE = 6, 37
IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CONTRIB_DOMAIN = "com.microsoft"


def build_network(weights_path: Path, *, quantize: bool = True) -> bytes:
    """Return the serialized graph for a `model.safetensors` file, with int8 matrix products if `quantize`.

    The graph takes `gray`, (1, 1, 14 rows, 14 columns) in 0..1, and gives `tokens`, (1, 1 + rows * columns, channels),
    with the class token first. The channels are the normalized outputs of `OUTPUT_BLOCKS`.
    """
    builder = _GraphBuilder(load_file(weights_path), quantize)
    tokens, outputs = builder.add_embedding("gray"), []
    for index in range(OUTPUT_BLOCKS[-1]):
        tokens = builder.add_block(tokens, f"encoder.layer.{index}")
        if index + 1 in OUTPUT_BLOCKS:
            outputs.append(builder.add_layer_norm(tokens, "layernorm"))
    graph = helper.make_graph(
        [*builder.nodes, helper.make_node("Concat", outputs, ["tokens"], axis=2)],
        "dinov2-small",
        [helper.make_tensor_value_info("gray", TensorProto.FLOAT, [1, 1, "height", "width"])],
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "count", WIDTH * len(outputs)])],
        builder.constants,
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


class _GraphBuilder:
    """Collects nodes. Each method returns the name of its output."""

    def __init__(self, weights: dict[str, np.ndarray], quantize: bool) -> None:
        self.weights, self.quantize = weights, quantize
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def add_node(self, operator: str, *inputs: str | np.ndarray, domain: str = "", **attributes: object) -> str:
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        node = helper.make_node(operator, names, [f"value{len(self.nodes)}"], domain=domain)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def add_embedding(self, gray: str) -> str:
        # Three equal channels and their ImageNet normalization fold into one channel's weights.
        name = "embeddings.patch_embeddings.projection"
        kernel = self.weights[f"{name}.weight"] / IMAGENET_STD[:, None, None]
        bias = (self.weights[f"{name}.bias"] - kernel.sum((2, 3)) @ IMAGENET_MEAN).astype(np.float32)
        kernel = kernel.sum(1, keepdims=True).astype(np.float32)
        patches = self.add_node("Conv", gray, kernel, bias, strides=[PATCH_SIZE, PATCH_SIZE])

        positions = self.weights["embeddings.position_embeddings"]
        grid = positions[0, 1:].T.reshape(1, WIDTH, TRAINED_GRID_SIZE, TRAINED_GRID_SIZE)
        resized = self.add_node("Resize", grid, "", "", self.add_node("Shape", patches), mode="cubic")
        patches = self.add_node("Reshape", self.add_node("Add", patches, resized), np.array([1, WIDTH, -1], np.int64))
        patches = self.add_node("Transpose", patches, perm=[0, 2, 1])
        return self.add_node("Concat", self.weights["embeddings.cls_token"] + positions[:, :1], patches, axis=1)

    def add_block(self, tokens: str, name: str) -> str:
        normalized = self.add_layer_norm(tokens, f"{name}.norm1")
        parts = [self.add_linear(normalized, f"{name}.attention.attention.{key}") for key in ("query", "key", "value")]
        attended = self.add_node("MultiHeadAttention", *parts, domain=CONTRIB_DOMAIN, num_heads=HEAD_COUNT)
        scale = self.weights[f"{name}.layer_scale1.lambda1"]
        tokens = self.add_node("Add", tokens, self.add_linear(attended, f"{name}.attention.output.dense", scale))

        hidden = self.add_linear(self.add_layer_norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = self.add_node("Gelu", hidden, domain=CONTRIB_DOMAIN)
        scale = self.weights[f"{name}.layer_scale2.lambda1"]
        return self.add_node("Add", tokens, self.add_linear(hidden, f"{name}.mlp.fc2", scale))

    def add_layer_norm(self, tokens: str, name: str) -> str:
        scale, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add_node("LayerNormalization", tokens, scale, bias, epsilon=1e-6)

    def add_linear(self, tokens: str, name: str, scale: np.ndarray | float = 1.0) -> str:
        matrix, bias = self.weights[f"{name}.weight"].T * scale, self.weights[f"{name}.bias"] * scale
        if not self.quantize:
            return self.add_node("Add", self.add_node("MatMul", tokens, matrix), bias)
        # Weights keep to 7 bits: x86 processors without VNNI saturate on sums of full 8-bit products.
        step = np.abs(matrix).max(0) / 63 + np.float32(1e-12)
        levels = np.rint(matrix / step).astype(np.int8)
        if not name.endswith("fc2"):
            return self.add_node("DynamicQuantizeMatMul", tokens, levels, step, "", bias, domain=CONTRIB_DOMAIN)
        # A few tokens have huge activations here. Scaling each by its own maximum keeps the others' precision.
        peaks = self.add_node("Max", self.add_node("ReduceMax", tokens, axes=[-1]), np.array([0.2], np.float32))
        scaled = self.add_node("Div", tokens, peaks)
        product = self.add_node("DynamicQuantizeMatMul", scaled, levels, step, domain=CONTRIB_DOMAIN)
        return self.add_node("Add", self.add_node("Mul", product, peaks), bias)
