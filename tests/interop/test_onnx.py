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


def test_tensorflow_runs_a_quantised_graph_also_beyond_the_samples_range(tf, run, tmp_path):
    original = ROOT / "tests/fixtures/tensorflow/convnet_frozen.pb"
    ends = json.loads(run("gradweave", "graph", original, "--json").stdout)
    source, output = ends["inputs"][0], ends["outputs"][0]
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(original.read_bytes()), name="")
    x = np.random.default_rng(0).random([40, *graph.get_tensor_by_name(source).shape[1:]], np.float32)
    small, feed = tmp_path / "int8.pb", f"{source}={tmp_path}/x.npy"
    np.save(tmp_path / "x.npy", x)
    assert "moved by" in run("gradweave", "quantize", original, "--feed", feed, "--out", small).stdout

    np.save(tmp_path / "x.npy", 2 * x - 0.5)
    run("gradweave", "run", small, "--feed", feed, "--fetch", f"{output}={tmp_path}/y.npy")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(small.read_bytes()), name="")
        expected = session.run(output, {source: 2 * x - 0.5})
    assert np.linalg.norm(np.load(tmp_path / "y.npy") - expected) < 1e-3 * np.linalg.norm(expected)
