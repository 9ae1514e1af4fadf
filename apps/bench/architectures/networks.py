"""The architectures as lists of layers. Each peer turns such a list into a model of its own kind."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any
EPSILON = 1e-5
RATE = 1e-6


@dataclass(frozen=True)
class Layer:
    """Value 0 is the network's input, and value n the result of layer n - 1."""

    kind: str
    sources: tuple[int, ...]
    # The length of the last axis, before and after. Images have their channels there.
    before: int
    width: int
    size: int = 1
    stride: int = 1
    groups: int = 1


class Network:
    def __init__(self, shape: tuple[int, ...], vocabulary: int = 0) -> None:
        self.shape, self.vocabulary = shape, vocabulary
        self.layers: list[Layer] = []

    def width(self, value: int) -> int:
        return self.layers[value - 1].width if value else self.shape[-1]

    def add(self, kind: str, *sources: int, width: int = 0, **sizes: int) -> int:
        before = self.width(sources[0])
        self.layers.append(Layer(kind, sources, before, width or before, **sizes))
        return len(self.layers)

    def unit(self, x: int, width: int, activation: str = "", **sizes: int) -> int:
        """A convolution, its batch norm and perhaps an activation."""
        y = self.add("batch_norm", self.add("conv", x, width=width, **sizes))
        return self.add(activation, y) if activation else y

    def apply(self, x: Array, compute: Callable[[int, Layer, list[Array]], Array]) -> Array:
        values = [x]
        for place, layer in enumerate(self.layers):
            values.append(compute(place, layer, [values[source] for source in layer.sources]))
        return values[-1]

    def example(self) -> Array:
        generator = np.random.default_rng(7)
        if self.vocabulary:
            return generator.integers(self.vocabulary, size=self.shape, dtype=np.int32)
        return generator.normal(size=self.shape).astype(np.float32)


def weights(shape: tuple[int, ...], terms: int, centre: float = 0) -> Array:
    """Keeps a sum of so many terms at the size of its inputs."""
    return np.random.default_rng(shape).normal(centre, terms**-0.5, shape).astype(np.float32)


def near(centre: float, width: int) -> Array:
    return weights((width,), 2500, centre)


def labels_for(logits: tuple[int, ...]) -> Array:
    return np.random.default_rng(8).integers(logits[-1], size=logits[:-1], dtype=np.int32)


def resnet50(batch: int, side: int) -> Network:
    net = Network((batch, side, side, 3))
    x = net.add("max_pool", net.unit(0, 64, "relu", size=7, stride=2), size=3, stride=2)
    for stage, depth in enumerate((3, 4, 6, 3)):
        narrow = 64 << stage
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            shortcut = x if net.width(x) == 4 * narrow else net.unit(x, 4 * narrow, stride=stride)
            x = net.unit(net.unit(x, narrow, "relu"), narrow, "relu", size=3, stride=stride)
            x = net.add("relu", net.add("sum", net.unit(x, 4 * narrow), shortcut))
    net.add("dense", net.add("image_mean", x), width=1000)
    return net


def inverted_residuals(
    batch: int, side: int, stages: list[tuple[int, int, int, int]], excites: bool
) -> Network:
    """A stage is its width, depth, stride and filter size."""
    net = Network((batch, side, side, 3))
    activation = "silu" if excites else "relu6"
    x = net.unit(0, 32, activation, size=3, stride=2)
    for stage, (width, depth, first_stride, size) in enumerate(stages):
        for stride in [first_stride] + [1] * (depth - 1):
            inner = net.width(x) * (6 if stage else 1)
            y = net.unit(x, inner, activation) if stage else x
            y = net.unit(y, inner, activation, size=size, stride=stride, groups=inner)
            if excites:
                squeezed = net.add(
                    "silu", net.add("dense", net.add("image_mean", y), width=net.width(x) // 4)
                )
                y = net.add("gate", y, net.add("dense", squeezed, width=inner))
            y = net.unit(y, width)
            x = net.add("sum", y, x) if net.width(x) == width and stride == 1 else y
    net.add("dense", net.add("image_mean", net.unit(x, 1280, activation)), width=1000)
    return net


def mobilenet(batch: int, side: int) -> Network:
    widths, depths, strides = (16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), (1, 2, 2, 2, 1, 2, 1)
    return inverted_residuals(batch, side, list(zip(widths, depths, strides, [3] * 7, strict=True)), False)


def efficientnet(batch: int, side: int) -> Network:
    widths, depths, strides = (16, 24, 40, 80, 112, 192, 320), (1, 2, 2, 3, 3, 4, 1), (1, 2, 2, 2, 1, 2, 1)
    sizes = (3, 3, 5, 3, 5, 5, 3)
    return inverted_residuals(batch, side, list(zip(widths, depths, strides, sizes, strict=True)), True)


def unet(batch: int, side: int) -> Network:
    net = Network((batch, side, side, 3))

    def pair(x: int, width: int) -> int:
        return net.unit(net.unit(x, width, "relu", size=3), width, "relu", size=3)

    def level(x: int, width: int) -> int:
        x = pair(x, width)
        if width == 128:
            return x
        below = level(net.add("max_pool", x, size=2, stride=2), 2 * width)
        return pair(net.add("concat", net.add("upsample", below, width=width), x, width=2 * width), width)

    net.add("by_pixel", net.add("conv", level(0, 16), width=4))
    return net


def transformer(shape: tuple[int, int], vocabulary: int, width: int, depth: int, causal: bool) -> Network:
    net = Network(shape, vocabulary)
    x = net.add("positions", net.add("lookup", 0, width=width, size=vocabulary), size=shape[1])
    for _ in range(depth):
        normal = net.add("layer_norm", x)
        factors = [net.add("dense", normal) for _ in "qkv"]
        mixed = net.add(
            "causal_attention" if causal else "attention", *factors, size=shape[1], groups=width // 64
        )
        x = net.add("sum", x, net.add("dense", mixed))
        hidden = net.add("gelu", net.add("dense", net.add("layer_norm", x), width=4 * width))
        x = net.add("sum", x, net.add("dense", hidden, width=width))
    x = net.add("layer_norm", x)
    net.add("dense", x if causal else net.add("last_step", x), width=vocabulary if causal else 2)
    return net


def lstm(batch: int) -> Network:
    net = Network((batch, 100), 2000)
    x = net.add("lookup", 0, width=128, size=2000)
    net.add("dense", net.add("last_step", net.add("lstm", net.add("lstm", x, width=256))), width=2)
    return net


def wide(batch: int) -> Network:
    net = Network((batch, 2048))
    for _ in range(3):
        net.add("relu", net.add("dense", len(net.layers)))
    net.add("dense", len(net.layers), width=10)
    return net


# A name that ends in _train stands for a step of Adam.
NETWORKS = {
    "resnet50_infer1": resnet50(1, 224),
    "resnet50_infer16": resnet50(16, 224),
    "mobilenet_infer1": mobilenet(1, 224),
    "efficientnet_infer1": efficientnet(1, 224),
    "unet_infer1": unet(1, 256),
    "bert_infer1": transformer((1, 128), 2000, 768, 6, causal=False),
    "lstm_infer1": lstm(1),
    "resnet50_train": resnet50(8, 128),
    "mobilenet_train": mobilenet(16, 128),
    "efficientnet_train": efficientnet(16, 128),
    "unet_train": unet(4, 128),
    "gpt_train": transformer((8, 256), 256, 256, 4, causal=True),
    "lstm_train": lstm(32),
    "wide_train": wide(512),
}
