"""The plan's rules on graphs that TensorFlow built: they are found there, and give TensorFlow's numbers."""

import numpy as np
import pytest


def inverted_residual(tf, weight, training):
    def normalised(x):
        width = int(x.shape[-1])
        moving = [] if training else [weight(width), 1 + tf.square(weight(width))]
        return tf.nn.fused_batch_norm(x, 1 + weight(width), weight(width), *moving, is_training=training)[0]

    x = weight(2, 11, 9, 8, fed=True)
    y = tf.square(tf.nn.relu(normalised(tf.nn.conv2d(x, weight(1, 1, 8, 40), 1, "SAME"))))
    y = normalised(tf.nn.depthwise_conv2d_native(y, weight(5, 5, 40, 1), [1, 2, 2, 1], "SAME"))
    return tf.nn.conv2d_transpose(y * tf.sigmoid(y), weight(2, 2, 8, 40), x.shape, 2) + x


def transformer(tf, weight, _):
    x = weight(2, 61, 32, fed=True)
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    normal = tf.reshape((x - mean) * tf.rsqrt(variance + 1e-5) * weight(32) + weight(32), [-1, 32])
    q, k, v = (tf.transpose(tf.reshape(normal @ weight(32, 32), [2, 61, 4, 8]), [0, 2, 1, 3]) for _ in "qkv")
    scores = tf.matmul(q, k, adjoint_b=True) / 8**0.5 - 1e9 * (1 - np.tri(61, dtype="f"))
    return x + tf.reshape(tf.transpose(tf.nn.softmax(scores) @ v, [0, 2, 1, 3]), x.shape)


def recurrence(tf, weight, _):
    x, recurrent = weight(3, 12, 48, fed=True), weight(24, 48)
    state = tf.zeros([3, 24])
    for step in range(12):
        gate, candidate = tf.split(x[:, step] + state @ recurrent, 2, 1)
        state = tf.sigmoid(gate) * state + tf.tanh(candidate)
    return state


def grouped(tf, weight, _):
    return tf.nn.conv2d(weight(2, 7, 6, 12, fed=True), weight(3, 3, 4, 18), 1, "SAME")


@pytest.mark.parametrize(
    ("network", "training", "kernels"),
    [
        (inverted_residual, False, ["Product+Bias+Relu", "DepthwiseConv+Bias", "SumPatches"]),
        (inverted_residual, True, ["DepthwiseConvGradients", "BatchNormGradientFactors"]),
        (transformer, False, ["Attention"]),
        (transformer, True, ["AttentionGradients"]),
        (recurrence, True, ["Product+Add", "+ConcatV2", "Accumulate"]),
        (grouped, False, ["DirectConv"]),
    ],
)
def test_results_and_gradients_match(tf, run, tmp_path, network, training, kernels):
    tf = tf.compat.v1
    generator = np.random.default_rng(0)
    sources, feeds = [], {}

    def weight(*shape, fed=False):
        value = generator.normal(0, 0.3, shape).astype("f")
        sources.append(tf.placeholder("float32", shape, "x") if fed else tf.constant(value))
        if fed:
            feeds[sources[-1]] = value
            np.save(tmp_path / "x.npy", value)
        return sources[-1]

    with tf.Graph().as_default() as graph, tf.Session() as session:
        result = network(tf, weight, training)
        fetches = [result, *(tf.gradients(tf.sin(result), sources) if training else [])]
        expected = session.run(fetches, feeds)
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())

    wanted = [f"--fetch={fetch.name}={place}.npy" for place, fetch in enumerate(fetches)]
    profile = run(
        "gradweave", "run", "graph.pb", "--feed", "x=x.npy", *wanted, "--profile", cwd=tmp_path
    ).stdout
    for place, value in enumerate(expected):
        np.testing.assert_allclose(
            np.load(tmp_path / f"{place}.npy"), value, rtol=0, atol=1e-4 * np.abs(value).max()
        )
    assert [kernel for kernel in kernels if kernel not in profile] == []
    assert "MB of weights" in profile


def test_the_serving_example_takes_several_callers(tf, run, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.identity(tf.compat.v1.placeholder("float32", [None, 4], "x") @ tf.ones([4, 3]), "y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert "requests a second" in run("serve", tmp_path / "graph.pb", 4, 50).stdout
    assert "usage" in run("serve", tmp_path / "graph.pb", "many", status=2).stderr
    assert "usage" in run("serve", status=2).stderr
