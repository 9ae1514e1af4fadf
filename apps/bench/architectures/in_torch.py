"""The networks in PyTorch, with channels-last images, its fused attention and LSTM, and fused Adam."""

from collections.abc import Callable
from pathlib import Path

import torch
from networks import EPSILON, RATE, Array, Layer, Network, labels_for
from torch import nn
from torch.nn import functional

MODULES: dict[str, Callable[[Layer], Array]] = {
    "relu": lambda _: nn.ReLU(inplace=True),
    "relu6": lambda _: nn.ReLU6(inplace=True),
    "silu": lambda _: nn.SiLU(),
    "gelu": lambda _: nn.GELU(),
    "dense": lambda it: nn.Linear(it.before, it.width),
    "conv": lambda it: nn.Conv2d(it.before, it.width, it.size, it.stride, it.size // 2, 1, it.groups, False),
    "upsample": lambda it: nn.ConvTranspose2d(it.before, it.width, 2, 2, bias=False),
    "batch_norm": lambda it: nn.BatchNorm2d(it.width, EPSILON),
    "layer_norm": lambda it: nn.LayerNorm(it.width, EPSILON),
    "max_pool": lambda it: nn.MaxPool2d(it.size, it.stride, (it.size - 1) // 2),
    "lookup": lambda it: nn.Embedding(it.size, it.width),
    "positions": lambda it: nn.Embedding(it.size, it.width),
    "lstm": lambda it: nn.LSTM(it.before, it.width, batch_first=True),
}


def compute(module: Array, layer: Layer, inputs: list[Array]) -> Array:
    x = inputs[0]
    match layer.kind:
        case "sum":
            return x + inputs[1]
        case "gate":
            return x * inputs[1].sigmoid()[:, :, None, None]
        case "concat":
            return torch.cat(inputs, 1)
        case "image_mean":
            return x.mean((2, 3))
        case "by_pixel":
            return x.permute(0, 2, 3, 1).flatten(1, 2)
        case "positions":
            return x + module.weight
        case "last_step":
            return x[:, -1]
        case "lstm":
            return module(x)[0]
        case "attention" | "causal_attention":
            heads = [factor.unflatten(2, (layer.groups, -1)).transpose(1, 2) for factor in inputs]
            mixed = functional.scaled_dot_product_attention(*heads, is_causal=layer.kind != "attention")
            return mixed.transpose(1, 2).flatten(2)
    return module(x)


def make_bf16_step(network: Network, trains: bool, folder: Path) -> Callable[[], object]:
    """Trains under autocast, and infers with all in bfloat16, which is quicker."""
    return make_step(network, trains, folder, torch.bfloat16)


def make_step(network: Network, trains: bool, _: Path, dtype: Array = torch.float32) -> Callable[[], object]:
    modules = nn.ModuleList(MODULES.get(layer.kind, nn.Identity)(layer) for layer in network.layers)
    modules.train(trains).to(memory_format=torch.channels_last)
    x = torch.from_numpy(network.example())
    x = x.permute(0, 3, 1, 2) if x.ndim == 4 else x
    if not trains:
        modules.to(dtype)
        x = x.to(dtype) if x.is_floating_point() else x

    def logits() -> Array:
        with torch.autocast("cpu", torch.bfloat16, enabled=trains and dtype == torch.bfloat16):
            return network.apply(x, lambda place, layer, inputs: compute(modules[place], layer, inputs))

    if not trains:
        inference: Callable[[], object] = torch.inference_mode()(logits)
        return inference
    labels = torch.from_numpy(labels_for(tuple(logits().shape))).flatten().long()
    optimizer = torch.optim.Adam(modules.parameters(), RATE, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(logits().float().flatten(0, -2), labels).backward()
        optimizer.step()

    return step
