"""The networks in ONNX Runtime, for inference. They use ONNX's largest ops, which it has kernels for."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from networks import EPSILON, Array, Layer, Network, near, weights
from onnx import helper, numpy_helper
from onnxruntime import quantization


class Builder:
    def __init__(self, has_free_length: bool) -> None:
        self.has_free_length = has_free_length
        self.nodes: list[Array] = []
        self.constants: list[Array] = []

    def name(self, operand: Array) -> str:
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def op(self, kind: str, *operands: Array, **attributes: Array) -> str:
        result = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [self.name(x) for x in operands], [result], **attributes))
        return result

    def attention(self, layer: Layer, factors: list[Array]) -> str:
        query, key, value = (
            self.op("Transpose", self.op("Reshape", x, [0, 0, layer.groups, -1]), perm=order)
            for x, order in zip(factors, ((0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)), strict=True)
        )
        scores = self.op(
            "Mul", self.op("MatMul", query, key), np.float32((layer.width / layer.groups) ** -0.5)
        )
        mixed = self.op("MatMul", self.op("Softmax", scores), value)
        return self.op("Reshape", self.op("Transpose", mixed, perm=(0, 2, 1, 3)), [0, 0, layer.width])

    def compute(self, _: int, layer: Layer, inputs: list[Array]) -> str:
        op, x, before, width, size = self.op, inputs[0], layer.before, layer.width, layer.size
        window = {"kernel_shape": [size] * 2, "strides": [layer.stride] * 2, "pads": [(size - 1) // 2] * 4}
        match layer.kind:
            case "relu" | "gelu":
                return op(layer.kind.title(), x)
            case "relu6":
                return op("Clip", x, np.float32(0), np.float32(6))
            case "silu":
                return op("Mul", x, op("Sigmoid", x))
            case "sum":
                return op("Add", *inputs)
            case "gate":
                return op("Mul", x, op("Unsqueeze", op("Sigmoid", inputs[1]), [2, 3]))
            case "concat":
                return op("Concat", *inputs, axis=1)
            case "dense":
                return op("Add", op("MatMul", x, weights((before, width), before)), near(0, width))
            case "conv":
                depth = before // layer.groups
                return op(
                    "Conv",
                    x,
                    weights((width, depth, size, size), depth * size**2),
                    group=layer.groups,
                    **window,
                )
            case "upsample":
                return op("ConvTranspose", x, weights((before, width, 2, 2), before), strides=[2, 2])
            case "batch_norm":
                return op(
                    "BatchNormalization",
                    x,
                    *(near(centre, width) for centre in (1, 0, 0, 1)),
                    epsilon=EPSILON,
                )
            case "layer_norm":
                return op("LayerNormalization", x, near(1, width), near(0, width), epsilon=EPSILON)
            case "max_pool":
                return op("MaxPool", x, **window)
            case "image_mean":
                return op("Flatten", op("GlobalAveragePool", x))
            case "by_pixel":
                return op("Transpose", op("Reshape", x, [0, 0, -1]), perm=(0, 2, 1))
            case "lookup":
                return op("Gather", weights((size, width), 1), x)
            case "positions":
                table = weights((size, width), width)
                if self.has_free_length:
                    table = op("Slice", table, [0], op("Shape", x, start=1, end=2))
                return op("Add", x, table)
            case "last_step":
                return op("Gather", x, -1, axis=1)
            case "attention":
                return self.attention(layer, inputs)
            case "lstm":
                matrices = [weights((1, 4 * width, depth), depth) for depth in (before, width)]
                by_step = op("Transpose", x, perm=(1, 0, 2))
                states = op("LSTM", by_step, *matrices, near(0, 8 * width)[None], hidden_size=width)
                return op("Transpose", op("Squeeze", states, [1]), perm=(1, 0, 2))
        raise ValueError(layer.kind)


def example_of(network: Network) -> Array:
    x = network.example()
    return x.transpose(0, 3, 1, 2).copy() if x.ndim == 4 else x


def serialized(network: Network, free_axis: int | None = None) -> bytes:
    x = example_of(network)
    builder = Builder(free_axis == 1)
    builder.nodes.append(helper.make_node("Identity", [network.apply("x", builder.compute)], ["logits"]))
    result = helper.make_empty_tensor_value_info("logits")
    shape = ["free" if axis == free_axis else size for axis, size in enumerate(x.shape)]
    source = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), shape)
    graph = helper.make_graph(builder.nodes, "network", [source], [result], builder.constants)
    return bytes(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString()
    )


class Example(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, x: Array) -> None:
        self.batches = iter([{"x": x}])

    def get_next(self) -> Array:
        return next(self.batches, None)


def make_int8_step(network: Network, _trains: bool, folder: Path) -> Callable[[], object]:
    """Leaves int8.onnx, its input and its logits. Images get fixed ranges, and text those of each run."""
    x, whole, small = example_of(network), folder / "float.onnx", folder / "int8.onnx"
    # Its quantiser wants batch norms folded into the convolutions.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(whole)
    onnxruntime.InferenceSession(serialized(network), options)
    kinds = quantization.QuantType
    if x.ndim == 4:
        quantization.quantize_static(
            whole, small, Example(x), per_channel=True, activation_type=kinds.QUInt8, weight_type=kinds.QInt8
        )
    else:
        quantization.quantize_dynamic(whole, small, ["MatMul"], per_channel=True, weight_type=kinds.QInt8)
    # Without VNNI its sums saturate by default. That form is timed, and the exact one gives the logits.
    exact = onnxruntime.SessionOptions()
    exact.add_session_config_entry("session.x64quantprecision", "1")
    np.save(folder / "x", x)
    np.save(folder / "logits", onnxruntime.InferenceSession(small, exact).run(None, {"x": x})[0])
    return step_of(small.read_bytes(), x)


def make_step(network: Network, _trains: bool, _folder: Path) -> Callable[[], object]:
    return step_of(serialized(network), example_of(network))


def step_of(model: bytes, x: Array) -> Callable[[], Array]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model, options)
    return lambda: session.run(None, {"x": x})
