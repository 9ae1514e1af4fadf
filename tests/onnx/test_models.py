"""Exports of torchvision and transformers, beside ONNX Runtime and PyTorch."""

import json
import os
import re

import models
import numpy as np
import onnx
import pytest
import safetensors.numpy
from running import assert_close, call, ours, theirs

EVERY = [
    (name, dynamo)
    for name in models.CLASSIFIERS + models.SEGMENTERS + models.OTHERS
    for dynamo in (False, True)
    # torch.export takes neither SSD's box filtering nor an LSTM of free length.
    if not (dynamo and name in ("ssd", "recurrent"))
]
# Where convolutions share an input, onnxscript 0.5.6 gives them all one folded bias, of whatever length.
MISOPTIMIZED = {"fcn_resnet50", "googlenet", "inception_v3", "resnext50_32x4d", "wide_resnet50_2"}
QUICK = [
    (name, False)
    for name in [
        "shufflenet_v2_x0_5",
        "lraspp_mobilenet_v3_large",
        "ssd",
        "vit",
        "gpt2",
        "wav2vec2",
        "recurrent",
    ]
]
QUICK += [("mobilenet_v3_small", True), ("bert", True), ("gpt2", True)]


@pytest.mark.parametrize(
    ("name", "dynamo"), EVERY if os.environ.get("GRADWEAVE_ALL_MODELS") == "1" else QUICK
)
def test_a_model_matches_onnx_runtime_also_after_we_export_it(tmp_path, name, dynamo):
    model, inputs, others = models.build(name)
    options = {"optimize": False} if dynamo and name in MISOPTIMIZED else {}
    path = models.export(model, inputs, others, tmp_path / "model.onnx", dynamo, **options)
    feeds = models.arrays(others)
    expected = theirs(path, feeds)
    assert all(value.size > 0 for value in expected.values())
    for actual, (output, value) in zip(ours(path, feeds, expected), expected.items(), strict=True):
        assert_close(actual, value, output)

    call("gradweave", "freeze", path, "--out", again := tmp_path / "again.onnx")
    onnx.checker.check_model(again, full_check=True)
    exported = theirs(again, feeds)
    assert list(exported) == list(expected)
    for output, value in expected.items():
        assert_close(exported[output], value, output)


@pytest.mark.parametrize(
    ("name", "dynamo"), [("resnet18", False), ("bert", False), ("bert", True), ("recurrent", False)]
)
def test_each_weight_is_a_variable_with_pytorchs_gradient(tmp_path, name, dynamo):
    model, inputs, others = models.build(name)
    if name == "resnet18":
        inputs, others = {"x": models.images(2, 64)}, {"x": models.images_off_the_kinks(model, 3, 64)}
    # Folding would merge batch norms into filters, and give transposed weights new names.
    options = {"optimize": False} if dynamo else {"do_constant_folding": False}
    path = models.export(model, inputs, others, tmp_path / "model.onnx", dynamo, **options)
    for key, value in models.arrays(others).items():
        np.save(tmp_path / f"{key}.npy", value)
    call(
        "onnx_driver",
        "gradients",
        path,
        "out.safetensors",
        *(f"{key}={key}.npy" for key in others),
        cwd=tmp_path,
    )
    found = {
        key.replace("/", "."): value
        for key, value in safetensors.numpy.load_file(tmp_path / "out.safetensors").items()
    }

    model.double()
    model(*(x.double() if x.is_floating_point() else x for x in others.values())).square().sum().backward()
    expected = {key: weight.grad.float().numpy() for key, weight in model.named_parameters()}
    assert sorted(found) == sorted(expected)
    for key, value in expected.items():
        if key.endswith("key.bias"):
            # Softmax ignores a shift, so this gradient is zero but for rounding.
            assert np.abs(found[key]).max() < 1e-4 * np.abs(expected[key.replace("key", "query")]).max()
        else:
            assert_close(found[key], value, key)


@pytest.mark.parametrize("dynamo", [False, True])
def test_modules_become_scopes_and_the_plan_keeps_one_transpose(tmp_path, dynamo):
    model, _, _ = models.build("resnet18")
    inputs = {"x": models.images(2, 64)}
    path = models.export(model, inputs, inputs, tmp_path / "model.onnx", dynamo, output_names=["scores"])
    listing = json.loads(call("gradweave", "graph", path, "--json", "--logdir", tmp_path / "run"))
    assert (listing["inputs"], listing["outputs"], listing["unsupported"]) == (["x"], ["scores"], [])
    assert any(
        tensor["name"].startswith("layer2/0/conv1/") and tensor["op"] == "Conv2D"
        for tensor in listing["tensors"]
    )
    assert "layer2/0/conv1/" in call("gradweave", "graph", tmp_path / "run")

    np.save(tmp_path / "x.npy", inputs["x"].numpy())
    profile = call(
        "gradweave", "run", path, "--feed=x=x.npy", "--fetch=scores=out.npy", "--profile", cwd=tmp_path
    )
    steps = [
        line for line in profile.split("By step:")[1].splitlines() if re.search(r"\bTranspose {2}", line)
    ]
    assert len(steps) == 1, steps
