"""What we export, in ONNX's checker and in ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
from running import assert_close, call, theirs


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return folder, call("onnx_driver", "export", folder)


def test_every_op_case_and_layer_gives_our_result_in_onnx_runtime(exported):
    faults, folders = [], sorted(exported[0].iterdir())
    for folder in folders:
        try:
            model = onnx.load(folder / "model.onnx")
            onnx.checker.check_model(model, full_check=True)
            feeds = {value.name: np.load(folder / f"{value.name}.npy") for value in model.graph.input}
            for name, value in theirs(folder / "model.onnx", feeds).items():
                assert_close(value, np.load(folder / f"{name}.npy"), name)
        except Exception as error:
            faults.append(f"{folder.name}: {' '.join(str(error).split())[:200]}")
    assert faults == []
    assert len(folders) > 150


def test_only_the_helpers_of_gradients_are_refused(exported):
    refused = set(re.findall(r"(?:ONNX:|;) (\w+) '", exported[1]))
    assert refused == {"SoftplusGrad", "ListDiff", "ConcatOffset", "DynamicStitch"}


def test_no_transpose_is_left_between_convolutions(exported):
    graph = onnx.load(exported[0] / "convolutional/model.onnx").graph
    assert [list(node.input) for node in graph.node if node.op_type == "Transpose"] == [["input"]]
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"


def test_composed_layers_become_the_ops_that_onnx_runtime_has_kernels_for(exported):
    def types(name):
        return [node.op_type for node in onnx.load(exported[0] / name / "model.onnx").graph.node]

    assert (types("stacked").count("LSTM"), types("stacked").count("Sigmoid")) == (2, 0)
    assert types("transformer").count("LayerNormalization") == 8
