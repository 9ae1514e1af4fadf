"""The layers of layers_driver.cc, exported with known and with free sizes, in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from running import assert_close, call, theirs

FOR_SEQUENCES = """conv1d conv1d_valid conv1d_causal conv1d_causal_strides max_pool1d avg_pool1d
global_max_pool rms_norm rotary rotary_attention cached_attention"""
FOR_IMAGES = """depthwise depthwise_dilated separable transposed transposed_valid transposed_gaps
transposed_dilated up_sampling up_sampling_bilinear resizing resizing_nearest resizing_antialias group_norm
flip crop rotation"""
SHAPES = dict.fromkeys(FOR_SEQUENCES.split(), (3, 7, 4)) | dict.fromkeys(FOR_IMAGES.split(), (3, 7, 6, 4))


@pytest.mark.parametrize("sizes", ["fixed", "free"])
@pytest.mark.parametrize("name", SHAPES)
def test_an_exported_layer_gives_our_result(tmp_path, name, sizes):
    x = np.random.default_rng(0).normal(size=SHAPES[name]).astype("f4")
    np.savez(tmp_path / "in.npz", x=x)
    call("layers_driver", name, sizes, tmp_path / "in.npz", tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert_close(theirs(tmp_path / "model.onnx", {"x": x})["y"], np.load(tmp_path / "inference.npy"))
