"""SavedModels of TensorFlow and Keras. GRADWEAVE_ALL_MODELS=1 tries each family of keras.applications."""

import json
import os

import numpy as np
import pytest

FAMILIES = [
    "ConvNeXtTiny",
    "DenseNet121",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "InceptionResNetV2",
    "InceptionV3",
    "MobileNet",
    "MobileNetV2",
    "MobileNetV3Small",
    "NASNetMobile",
    "ResNet50",
    "ResNet50V2",
    "VGG16",
    "Xception",
]


def ours(run, model, feeds, *flags):
    ends = json.loads(run("gradweave", "graph", model, "--json", *flags).stdout)
    folder = model.parent
    for name, value in zip(ends["inputs"], feeds, strict=True):
        np.save(folder / f"{name}.npy", value)
    fed = [f"--feed={name}={name}.npy" for name in ends["inputs"]]
    run("gradweave", "run", model, *flags, *fed, f"--fetch={ends['outputs'][0]}=result.npy", cwd=folder)
    return np.load(folder / "result.npy")


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    "family", FAMILIES if os.environ.get("GRADWEAVE_ALL_MODELS") == "1" else ["MobileNet"]
)
def test_an_application_of_keras(tf, run, tmp_path, family):
    tf.keras.utils.set_random_seed(0)
    model = getattr(tf.keras.applications, family)(weights=None, include_top=False, input_shape=(96, 96, 3))
    x = np.random.default_rng(0).random((2, 96, 96, 3), np.float32)
    model.export(tmp_path / "model", verbose=False)
    expected = model(x).numpy()
    assert np.abs(expected).max() > 1e-30
    assert_close(ours(run, tmp_path / "model", [x]), expected)


def test_signatures_nested_functions_gradients_and_conversion(tf, run, tmp_path):
    class Module(tf.Module):
        def __init__(self):
            self.w = tf.Variable([[1.0, 2.0], [3.0, -4.0]], name="w")
            self.shift = tf.Variable([0.5, 0.25], trainable=False, name="shift")

        @tf.function
        def layer(self, x):
            return tf.tanh(x @ self.w) + self.shift, tf.math.top_k(x).indices

        @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
        def twice(self, x):
            return {"y": self.layer(self.layer(x)[0])[0]}

        @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
        def place(self, x):
            return {"place": self.layer(x)[1]}

    module, x, path = Module(), np.array([[0.1, 0.2], [0.3, -0.1]], np.float32), tmp_path / "model"
    tf.saved_model.save(module, path, {"serving_default": module.twice, "place": module.place})
    with tf.GradientTape() as tape:
        y = module.twice(x)["y"]
    assert_close(ours(run, path, [x]), y)
    assert ours(run, path, [x], "--signature=place").tolist() == [[1], [0]]
    run(
        "gradweave",
        "run",
        path / "saved_model.pb",
        "--feed=x=x.npy",
        "--fetch=y",
        "--gradient=w=dw.npy",
        cwd=tmp_path,
    )
    assert_close(np.load(tmp_path / "dw.npy"), tape.gradient(y, module.w))
    for name in ("frozen.onnx", "frozen.pb"):
        run("gradweave", "freeze", path, "--out", tmp_path / name)
        run("gradweave", "run", name, "--feed=x=x.npy", "--fetch=y=y.npy", cwd=tmp_path)
        assert_close(np.load(tmp_path / "y.npy"), y)
    assert "shift/.ATTRIBUTES" in run("gradweave", "checkpoint", path).stdout
    assert (
        "choose one of 'place', 'serving_default'"
        in run("gradweave", "graph", path, "--signature=other", status=1).stderr
    )
    (path / "variables/variables.index").unlink()
    assert "variables.index' does not exist" in run("gradweave", "graph", path, status=1).stderr


def test_a_saved_model_of_tensorflow_1(tf, run, tmp_path):
    v1, x = tf.compat.v1, np.ones((2, 3), np.float32)
    with tf.Graph().as_default(), v1.Session() as session:
        source = v1.placeholder(tf.float32, [None, 3])
        parts = v1.get_variable(
            "w", [3, 4], partitioner=v1.fixed_size_partitioner(2, axis=1), use_resource=False
        )
        y = tf.nn.softmax(source @ tf.convert_to_tensor(parts))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"rows": source}, {"scores": y})
        assert_close(ours(run, tmp_path / "model", [x]), session.run(y, {source: x}))
