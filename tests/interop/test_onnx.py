"""ONNX's ops reach TensorFlow, and TensorFlow's graphs come back from ONNX."""

import json

import numpy as np
from conftest import ROOT


def test_a_frozen_graph_goes_to_onnx_and_back_and_tensorflow_runs_it(tf, run, tmp_path):
    original = ROOT / "tests/fixtures/tensorflow/convnet_frozen.pb"
    ends = json.loads(run("gradweave", "graph", original, "--json").stdout)
    run("gradweave", "freeze", original, "--out", tmp_path / "model.onnx")
    run("gradweave", "freeze", tmp_path / "model.onnx", "--out", tmp_path / "back.pb")

    def results(path):
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
            source = graph.get_tensor_by_name(ends["inputs"][0])
            x = np.random.default_rng(0).random([3, *source.shape[1:]])
            return session.run(ends["outputs"], {source: x})

    np.testing.assert_allclose(results(tmp_path / "back.pb"), results(original), atol=1e-6)
