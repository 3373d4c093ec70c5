"""The compiled loops of `apply_look` and `convert_image`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import float32, int32

from colorops.jit import kernel

_BLOCK_SIZE = 256


@intrinsic
def _blend_nodes(typing: Any, table: Any, nodes: Any, weights: Any, mapped: Any, offset: Any) -> Any:
    """`mapped[offset:offset + 4] = sum(weight * table[node:node + 4])`, as SIMD, which Numba does not generate."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type, lane = ir.VectorType(ir.FloatType(), 4), ir.IntType(32)

        def get_pointer(array: int, index: Any) -> Any:
            data = context.make_array(signature.args[array])(context, builder, arguments[array]).data
            return builder.bitcast(builder.gep(data, [index]), vector_type.as_pointer())

        total = vector_type(None)
        for corner in range(4):
            weight = builder.insert_element(vector_type(None), builder.extract_value(arguments[2], corner), lane(0))
            weight = builder.shuffle_vector(weight, weight, ir.VectorType(lane, 4)(None))
            color = builder.load(get_pointer(0, builder.extract_value(arguments[1], corner)), align=4, typ=vector_type)
            total = builder.fadd(total, builder.fmul(color, weight, flags=["fast"]), flags=["fast"])
        builder.store(total, get_pointer(3, arguments[4]), align=4)

    return types.void(table, nodes, weights, mapped, offset), generate_code


@kernel
def interpolate_tetrahedral(
    codes: np.ndarray, positions: np.ndarray, gain: np.ndarray, table: np.ndarray, size: int, max_value: float,
    result: np.ndarray,
) -> None:  # fmt: skip
    """Tetrahedral interpolation of interleaved RGB rows; `color.look.find_tetrahedra` states the same rule in NumPy.

    `positions` holds each code's lattice coordinate, for each channel; or one number, the coordinate of code 1, if
    they are proportional. `gain` is (rows, 1 or 3 channels, width), or empty.
    Each block of pixels takes several short loops, because one long one does not vectorize.
    """
    height, width = codes.shape[0], codes.shape[1] // 3
    max_coordinate, zero, last_cell = float32(size - 1), float32(0), float32(size - 2)
    step_r, step_g, step_b = float32(4 * size * size), float32(4 * size), float32(4)
    diagonal, unit = step_r + step_g + step_b, positions[0, 0]
    red, green, blue = (
        np.empty(_BLOCK_SIZE, np.float32),
        np.empty(_BLOCK_SIZE, np.float32),
        np.empty(_BLOCK_SIZE, np.float32),
    )
    first, second, third = (
        np.empty(_BLOCK_SIZE, np.int32),
        np.empty(_BLOCK_SIZE, np.int32),
        np.empty(_BLOCK_SIZE, np.int32),
    )
    mapped = np.empty(3 * _BLOCK_SIZE + 1, np.float32)
    for y in range(height):
        row = min(max((y + 0.5) * len(gain) / height - 0.5, 0.0), len(gain) - 1.0)
        row_weight = float32(row - int(row))
        for left in range(0, width, _BLOCK_SIZE):
            count = min(_BLOCK_SIZE, width - left)
            source, target = codes[y, 3 * left :], result[y, 3 * left :]
            if positions.size == 1:
                for i in range(count):
                    red[i], green[i] = float32(source[3 * i]) * unit, float32(source[3 * i + 1]) * unit
                    blue[i] = float32(source[3 * i + 2]) * unit
            else:
                for i in range(count):
                    red[i], green[i] = positions[0, source[3 * i]], positions[1, source[3 * i + 1]]
                    blue[i] = positions[2, source[3 * i + 2]]
            if len(gain):
                for channel, values in enumerate((red, green, blue)):
                    plane = min(channel, gain.shape[1] - 1)
                    above, below = gain[int(row), plane, left:], gain[min(int(row) + 1, len(gain) - 1), plane, left:]
                    for i in range(count):
                        values[i] *= above[i] + row_weight * (below[i] - above[i])
            for i in range(count):
                r, g, b = (
                    min(max(red[i], zero), max_coordinate),
                    min(max(green[i], zero), max_coordinate),
                    min(max(blue[i], zero), max_coordinate),
                )
                # Indices stay floats, which hold these multiples of 4 exactly; Numba would widen integers to 64 bits.
                cell_r, cell_g = min(np.floor(r), last_cell), min(np.floor(g), last_cell)
                cell_b = min(np.floor(b), last_cell)
                r, g, b = r - cell_r, g - cell_g, b - cell_b
                high, low = max(r, g, b), min(r, g, b)
                node = cell_r * step_r + cell_g * step_g + cell_b * step_b
                first[i] = int32(node)
                second[i] = int32(node + (step_r if r == high else step_g if g == high else step_b))
                third[i] = int32(node + diagonal - (step_b if b == low else step_g if g == low else step_r))
                red[i], green[i], blue[i] = high, r + g + b - high - low, low
            diagonal_step = int32(diagonal)
            for i in range(count):
                nodes = first[i], second[i], third[i], int32(first[i] + diagonal_step)
                weights = float32(1) - red[i], red[i] - green[i], green[i] - blue[i], blue[i]
                _blend_nodes(table, nodes, weights, mapped, 3 * i)  # type: ignore[call-arg]
            for i in range(3 * count):
                target[i] = min(max(mapped[i], zero), max_value)


@kernel
def convert_matrix_shaper(
    codes: np.ndarray, decoding: np.ndarray, matrix: np.ndarray, encoding: np.ndarray, result: np.ndarray
) -> None:
    """Convert flat, interleaved RGB `codes` through the `decoding` curves, `matrix` and the `encoding` curves.

    `encoding` is indexed by the square root of the linear value, which keeps 16-bit accuracy in the shadows.
    """
    pixel_count, last_index = len(codes) // 3, float32(encoding.shape[1] - 1)
    linear, indices = np.empty((3, _BLOCK_SIZE), np.float32), np.empty((3, _BLOCK_SIZE), np.uint16)
    red, green, blue = linear[0], linear[1], linear[2]
    for start in range(0, pixel_count, _BLOCK_SIZE):
        count = min(_BLOCK_SIZE, pixel_count - start)
        source, target = codes[3 * start :], result[3 * start :]
        for i in range(count):
            red[i], green[i] = decoding[0, source[3 * i]], decoding[1, source[3 * i + 1]]
            blue[i] = decoding[2, source[3 * i + 2]]
        for channel in range(3):
            weights, channel_indices = (matrix[channel, 0], matrix[channel, 1], matrix[channel, 2]), indices[channel]
            for i in range(count):
                value = weights[0] * red[i] + weights[1] * green[i] + weights[2] * blue[i]
                channel_indices[i] = int32(np.sqrt(min(max(value, float32(0)), float32(1))) * last_index + float32(0.5))
        for i in range(count):
            for channel in range(3):
                target[3 * i + channel] = encoding[channel, indices[channel, i]]
