"""Files from ONNX Runtime's quantiser in gradweave, and files from ours in ONNX Runtime."""

import re

import models
import numpy as np
import onnx
import pytest
import torch
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from running import call, ours, runtime_session
from torch import nn

IMAGES = np.random.default_rng(0).normal(size=(24, 3, 16, 16)).astype(np.float32)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.body = nn.Sequential(
            nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.ReLU6(), nn.Conv2d(32, 32, 1), nn.LeakyReLU()
        )
        self.last = nn.Sequential(nn.Conv2d(64, 96, 3, stride=2), nn.AvgPool2d(2, 1), nn.AdaptiveAvgPool2d(1))
        self.head = nn.Linear(96, 10)

    def forward(self, x):
        x = self.stem(x)
        y = torch.cat([x + self.body(x), x * x.sigmoid()], 1)
        return self.head(self.last(y).flatten(1)).softmax(1)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"x": IMAGES}])

    def get_next(self):
        return next(self.batches, None)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    torch.manual_seed(0)
    model = Network().eval()
    # So that the pictures get different answers.
    model.head.weight.data *= 30
    inputs, others = {"x": torch.zeros(2, 3, 16, 16)}, {"x": torch.zeros(3, 3, 16, 16)}
    return models.export(model, inputs, others, tmp_path_factory.mktemp("float") / "model.onnx", dynamo=False)


def answers_and_kernels(path):
    """Ours, ONNX Runtime's with each node as it is written, and the names of our kernels."""
    session = runtime_session(path, optimizes=False)
    output = session.get_outputs()[0].name
    np.save(path.with_suffix(".npy"), IMAGES)
    table = call(
        "gradweave", "run", path, "--feed", f"x={path.with_suffix('.npy')}", "--fetch", output, "--profile"
    )
    return ours(path, {"x": IMAGES}, [output])[0], session.run(None, {"x": IMAGES})[0], table


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def assert_on_integers(table):
    assert all(kernel in table for kernel in ("IntegerConv", "IntegerDepthwiseConv", "IntegerProduct")), table
    assert not re.search(
        r"\b(DirectConv|WinogradConv|DepthwiseConv|Product|Conv2D|MatMul)\S* +\d", table.split("By step")[0]
    ), table


# The weights keep to 7 bits, with which ONNX Runtime's own sums cannot saturate on any processor.
@pytest.mark.parametrize(
    ("form", "data", "weights", "per_channel"),
    [
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QInt8, True),
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, False),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8, True),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8, False),
        ("dynamic", None, QuantType.QUInt8, False),
    ],
)
def test_their_files_run_on_integer_kernels(original, tmp_path, form, data, weights, per_channel):
    path = tmp_path / "int8.onnx"
    options = {"weight_type": weights, "per_channel": per_channel, "reduce_range": weights == QuantType.QInt8}
    if form == "dynamic":
        quantization.quantize_dynamic(original, path, **options)
    else:
        quantization.quantize_static(original, path, Samples(), form, activation_type=data, **options)
    found, expected, table = answers_and_kernels(path)
    assert_on_integers(table)
    # A level that lies halfway may go either way, which moves far less than quantising does.
    exact = runtime_session(original).run(None, {"x": IMAGES})[0]
    assert distance(found, expected) < distance(expected, exact) / 4


def test_onnx_runtime_runs_what_the_command_quantises(original, tmp_path):
    path = tmp_path / "int8.onnx"
    np.save(tmp_path / "x.npy", IMAGES)
    report = call("gradweave", "quantize", original, "--feed", f"x={tmp_path}/x.npy", "--out", path)
    assert "5 of 5 layers are in int8" in report
    onnx.checker.check_model(path, full_check=True)
    assert path.stat().st_size < original.stat().st_size / 3

    found, expected, table = answers_and_kernels(path)
    assert_on_integers(table)
    exact = runtime_session(original).run(None, {"x": IMAGES})[0]
    moved = float(re.search(r"moved by ([\d.]+)%", report)[1]) / 100
    assert moved == pytest.approx(distance(found, exact), abs=1e-4)
    assert distance(found, expected) < moved / 4
    assert distance(runtime_session(path).run(None, {"x": IMAGES})[0], exact) < 0.05
