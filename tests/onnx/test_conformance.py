"""The node and model tests of the onnx package."""

from collections import Counter

import conformance
import numpy as np
import onnx
import pytest
from running import assert_close, ours, theirs


def wrong(results):
    return [(case.name, message) for case, (verdict, message) in results if verdict == "wrong"]


@pytest.fixture(scope="module")
def nodes():
    return conformance.outcomes("node")


def test_no_node_test_is_wrong_and_most_pass(nodes):
    assert wrong(nodes) == []
    verdicts = Counter(verdict for case, (verdict, _) in nodes if case.dtypes <= conformance.OUR_DTYPES)
    assert verdicts["passed"] >= 0.95 * verdicts.total() > 1000


def test_the_manual_lists_what_is_not_covered(nodes):
    assert conformance.TABLE.search(conformance.MANUAL.read_text())[0] == conformance.table(nodes)


def test_node_tests_give_the_same_once_they_are_exported_again(nodes):
    again = conformance.outcomes("node", exports=True)
    assert wrong(again) == []
    lost = [
        case.name for (case, before), (_, after) in zip(nodes, again, strict=True) if before[0] != after[0]
    ]
    # The opset that we write has no CumProd, and ONNX's Transpose takes no order that is fed.
    assert [name for name in lost if not name.startswith(("test_cumprod", "test_dft"))] == []


@pytest.mark.parametrize("kind", ["simple", "pytorch-converted", "pytorch-operator"])
def test_small_models(kind):
    results = conformance.outcomes(kind)
    assert wrong(results) == []
    refusals = [message for _, (verdict, message) in results if verdict == "refused"]
    assert [message for message in refusals if "opset 6" not in message and "training" not in message] == []


@pytest.mark.parametrize("name", ["inception_v1", "inception_v2", "shufflenet", "squeezenet"])
def test_early_published_architectures(name):
    path = conformance.DATA / f"light/light_{name}.onnx"
    graph = onnx.load(path).graph
    (given,) = {value.name for value in graph.input} - {tensor.name for tensor in graph.initializer}
    feeds = {given: np.random.default_rng(0).random((1, 3, 224, 224), np.float32)}
    ((output, expected),) = theirs(path, feeds).items()
    assert_close(ours(path, feeds, [output])[0], expected)
