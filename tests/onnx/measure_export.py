"""Times ONNX Runtime on our export of a network and on PyTorch's export of the same, in turns."""

import tempfile
import time
from pathlib import Path

import models
import numpy as np
import torch
from running import call, runtime_session
from torch import nn


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.ModuleList(nn.Linear(256, 256) for _ in range(4))

    def forward(self, x):
        q, k, v = (part(x).reshape(-1, 128, 4, 64).transpose(1, 2) for part in self.parts[:3])
        return self.parts[3](
            nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(-1, 128, 256)
        )


def convolution(channels, filters):
    return nn.Conv2d(channels, filters, 3, padding=1, bias=False), nn.BatchNorm2d(filters)


def network(name):
    """As in tests/summary/onnx_driver.cc, with the shape of a row."""
    layers = []
    if name == "transformer":
        for _ in range(4):
            layers += [
                Residual(nn.LayerNorm(256), Attention()),
                Residual(nn.LayerNorm(256), nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256)),
            ]
        return nn.Sequential(*layers), (128, 256)
    if name == "lstm":
        parts = nn.ModuleList([nn.LSTM(64, 256, batch_first=True), nn.Linear(256, 10)])
        return models.Wrapped(parts, lambda m, x: m[1](m[0](x)[0][:, -1]).softmax(-1)), (32, 64)
    for a, b in [(3, 32), (32, 64), (64, 128)]:
        layers += [
            *convolution(a, b),
            nn.ReLU(),
            nn.MaxPool2d(2),
            Residual(*convolution(b, b), nn.ReLU(), *convolution(b, b)),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10)), (3, 96, 96)


def milliseconds(path, batch):
    session = runtime_session(path)
    (given,) = session.get_inputs()
    feeds, times = {given.name: np.random.default_rng(0).random([batch, *given.shape[1:]], np.float32)}, []
    while sum(times) < 0.4:
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    return 1e3 * np.median(times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in ("convolutional", "transformer", "lstm"):
            model, row = network(name)
            call("onnx_driver", "network", name, ours := Path(folder, "ours.onnx"))
            paths = [
                ours,
                models.export(
                    model,
                    {"x": torch.rand(2, *row)},
                    {"x": torch.rand(3, *row)},
                    Path(folder, "theirs.onnx"),
                    False,
                ),
            ]
            for batch in (1, 8):
                mine, other = np.min(
                    [[milliseconds(path, batch) for path in paths] for _ in range(3)], axis=0
                )
                print(
                    f"{name}, batch {batch}: {mine:.2f} ms over PyTorch's {other:.2f} ms = {mine / other:.2f}"
                )
