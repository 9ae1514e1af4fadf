"""The workloads' models, written once against the few layers that each peer provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

Array = Any
Step = Callable[[int], object]
# Gives the model's next parameter, of this kind and, in TensorFlow's layout, this shape.
Parameter = Callable[[str, tuple[int, ...]], Array]

WIDTH, HEADS, VOCABULARY = 128, 4, 256
EPSILON = 1e-3


@dataclass(frozen=True)
class Workload:
    layers: str
    optimizer: str
    rate: float
    batches: list[tuple[Array, Array]]


class Layers(Protocol):
    def channels(self, x: Array) -> int: ...
    def conv(self, x: Array, weights: Array, bias: Array | None, stride: int, same: bool) -> Array: ...
    def pool(self, x: Array, size: int, stride: int) -> Array: ...
    def image_mean(self, x: Array) -> Array: ...
    def flatten(self, x: Array) -> Array: ...
    def dense(self, x: Array, weights: Array, bias: Array) -> Array: ...
    def dropout(self, x: Array, rate: float) -> Array: ...
    def relu(self, x: Array) -> Array: ...
    def gelu(self, x: Array) -> Array: ...
    def batch_norm(self, x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> Array: ...
    def layer_norm(self, x: Array, scale: Array, offset: Array) -> Array: ...
    def lookup(self, table: Array, tokens: Array) -> Array: ...
    def causal_attention(self, qkv: Array) -> Array: ...


def initial_value(kind: str, shape: tuple[int, ...]) -> Array:
    """The kinds are "weights", "table", "zeros", "ones" and "moving", which is not trained."""
    if kind in ("weights", "table"):
        scale = 0.02 if kind == "table" else np.sqrt(2 / np.prod(shape[:-1]))
        return (scale * np.random.default_rng(shape).normal(size=shape)).astype(np.float32)
    return np.full(shape, kind == "ones", np.float32)


class Model:
    def __init__(self, layers: Layers, parameter: Parameter) -> None:
        self.layers = layers
        self.parameter = parameter

    def logits(self, description: str, x: Array) -> Array:
        if description == "resnet20":
            return self.resnet20(x)
        return self.transformer(x) if description == "transformer" else self.stack(description.split(), x)

    def dense(self, x: Array, units: int) -> Array:
        weights = self.parameter("weights", (x.shape[-1], units))
        return self.layers.dense(x, weights, self.parameter("zeros", (units,)))

    def filter(self, x: Array, size: int, filters: int) -> Array:
        return self.parameter("weights", (size, size, self.layers.channels(x), filters))

    def stack(self, specs: list[str], x: Array) -> Array:
        for index, spec in enumerate(specs):
            kind, *words = spec.split(":")
            if kind == "pool":
                x = self.layers.pool(x, int(words[0]), int(words[1]))
            elif kind == "dropout":
                x = self.layers.dropout(x, float(words[0]))
            elif kind == "conv":
                weights = self.filter(x, int(words[0]), int(words[3]))
                bias = self.parameter("zeros", (int(words[3]),))
                x = self.layers.conv(x, weights, bias, int(words[1]), words[2] == "same")
            else:
                x = self.dense(self.layers.flatten(x) if len(x.shape) > 2 else x, int(words[0]))
            if kind in ("conv", "dense") and index + 1 < len(specs):
                x = self.layers.relu(x)
        return x

    def normalized_conv(self, x: Array, size: int, stride: int, filters: int) -> Array:
        x = self.layers.conv(x, self.filter(x, size, filters), None, stride, True)
        vectors = [self.parameter(kind, (filters,)) for kind in ("ones", "zeros", "moving", "moving")]
        return self.layers.batch_norm(x, *vectors)

    def resnet20(self, x: Array) -> Array:
        relu = self.layers.relu
        x = relu(self.normalized_conv(x, 3, 1, 16))
        for block in range(9):
            filters = 16 << (block // 3)
            stride = 1 if filters == self.layers.channels(x) else 2
            y = self.normalized_conv(relu(self.normalized_conv(x, 3, stride, filters)), 3, 1, filters)
            x = relu(y + (x if stride == 1 else self.normalized_conv(x, 1, 2, filters)))
        return self.dense(self.layers.image_mean(x), 10)

    def normalized(self, x: Array) -> Array:
        return self.layers.layer_norm(x, self.parameter("ones", (WIDTH,)), self.parameter("zeros", (WIDTH,)))

    def transformer(self, tokens: Array) -> Array:
        x = self.layers.lookup(self.parameter("table", (VOCABULARY, WIDTH)), tokens)
        x = x + self.parameter("table", (tokens.shape[1], WIDTH))
        for _ in range(4):
            x = x + self.dense(self.layers.causal_attention(self.dense(self.normalized(x), 3 * WIDTH)), WIDTH)
            x = x + self.dense(self.layers.gelu(self.dense(self.normalized(x), 4 * WIDTH)), WIDTH)
        return self.dense(self.normalized(x), VOCABULARY)


def handing_out(parameters: list[Array]) -> Parameter:
    """Gives existing parameters in the order in which the model first asked for them."""
    remaining = iter(parameters)
    return lambda _kind, _shape: next(remaining)
