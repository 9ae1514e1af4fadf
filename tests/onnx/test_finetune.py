"""The example, on a network that PyTorch has trained."""

import gzip
from pathlib import Path

import models
import numpy as np
import torch
from running import call, theirs
from torch import nn

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def read(part):
    def content(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION_MNIST / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    return content("images-idx3", 16).reshape(-1, 1, 28, 28).astype(np.float32) / 255, content(
        "labels-idx1", 8
    ).astype(np.int64)


def export(model, path):
    inputs, others = {"x": torch.zeros(2, 1, 28, 28)}, {"x": torch.zeros(3, 1, 28, 28)}
    return models.export(model, inputs, others, path, dynamo=False)


def test_fine_tuning_beats_the_same_steps_from_scratch_and_onnx_runtime_serves_it(tmp_path):
    torch.manual_seed(0)
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        for a, b in [(1, 16), (16, 32), (32, 64)]
    ]
    model = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(576, 5))
    untrained = export(model, tmp_path / "untrained.onnx")
    x, y = map(torch.from_numpy, read("train"))
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for images, labels in zip(x[y < 5].split(64), y[y < 5].split(64), strict=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    def accuracy(path, frozen_epochs):
        return float(
            call("finetune", path, "/3/Flatten_output_0", tmp_path / "out.onnx", frozen_epochs).split()[-1]
        )

    from_scratch = max(accuracy(untrained, frozen_epochs) for frozen_epochs in (0, 2))
    tuned = accuracy(export(model, tmp_path / "trained.onnx"), 2)
    print(f"fine-tuned {tuned}, from scratch {from_scratch}")
    assert tuned > from_scratch

    x, y = read("t10k")
    served = theirs(tmp_path / "out.onnx", {"input": x[y >= 5]})["output"]
    assert abs((served.argmax(1) == y[y >= 5] - 5).mean() - tuned) < 1e-3
