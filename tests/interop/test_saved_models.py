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


SEQUENCES, IMAGES, VOLUMES = (3, 6, 4), (2, 8, 8, 4), (2, 4, 6, 6, 2)
LAYERS = {
    "LSTM": (SEQUENCES, lambda k, x: k.LSTM(5)(k.LSTM(4, return_sequences=True, go_backwards=True)(x))),
    "Bidirectional": (
        SEQUENCES,
        lambda k, x: k.Bidirectional(k.GRU(5, return_sequences=True))(k.Masking()(x)),
    ),
    "MultiHeadAttention": (SEQUENCES, lambda k, x: k.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)),
    "Conv1D": (SEQUENCES, lambda k, x: k.Conv1D(3, 2, padding="causal", dilation_rate=2)(x)),
    "GRU": (SEQUENCES, lambda k, x: k.GRU(5, reset_after=False)(x)),
    "SimpleRNN": (SEQUENCES, lambda k, x: k.SimpleRNN(5, return_sequences=True)(x)),
    "RNN": (SEQUENCES, lambda k, x: k.RNN([k.LSTMCell(3), k.GRUCell(4)])(x)),
    "ConvLSTM2D": (VOLUMES, lambda k, x: k.ConvLSTM2D(3, 2, padding="same")(x)),
    "TimeDistributed": (VOLUMES, lambda k, x: k.TimeDistributed(k.Conv2D(3, 2))(x)),
    "Embedding": ((3, 6), lambda k, x: k.LSTM(3)(k.Embedding(9, 4, mask_zero=True)(k.ReLU()(x)))),
    "Dense": (SEQUENCES, lambda k, x: k.Dropout(0.5)(k.Dense(3, "gelu")(x))),
    "EinsumDense": (SEQUENCES, lambda k, x: k.EinsumDense("abc,cde->abde", (6, 2, 3), bias_axes="de")(x)),
    "Attention": (SEQUENCES, lambda k, x: k.AdditiveAttention()([k.Attention(use_scale=True)([x, x]), x])),
    "GroupQueryAttention": (SEQUENCES, lambda k, x: k.GroupQueryAttention(3, 4, 2)(x, x)),
    "Conv1DTranspose": (SEQUENCES, lambda k, x: k.Conv1DTranspose(3, 3, 2)(x)),
    "SeparableConv1D": (SEQUENCES, lambda k, x: k.SeparableConv1D(3, 2)(k.DepthwiseConv1D(2)(x))),
    "Pooling1D": (SEQUENCES, lambda k, x: k.GlobalMaxPool1D()(k.AvgPool1D(2, 1)(k.MaxPool1D(2)(x)))),
    "Reshaping1D": (SEQUENCES, lambda k, x: k.Cropping1D(1)(k.ZeroPadding1D(2)(k.UpSampling1D(2)(x)))),
    "Conv2D": (IMAGES, lambda k, x: k.Conv2D(4, 3, dilation_rate=2, padding="same")(k.Conv2D(6, 2, 2)(x))),
    "GroupedConv2D": (IMAGES, lambda k, x: k.Conv2D(6, 3, groups=2)(x)),
    "Conv2DTranspose": (IMAGES, lambda k, x: k.Conv2DTranspose(3, 3, 2, "same")(x)),
    "SeparableConv2D": (
        IMAGES,
        lambda k, x: k.SeparableConv2D(3, 2, dilation_rate=2)(k.DepthwiseConv2D(2)(x)),
    ),
    "Pooling2D": (IMAGES, lambda k, x: k.GlobalAvgPool2D()(k.AvgPool2D(2, 1)(k.MaxPool2D(3, 2, "same")(x)))),
    "UpSampling2D": (IMAGES, lambda k, x: k.UpSampling2D(2, interpolation="bilinear")(k.UpSampling2D(2)(x))),
    "Reshaping2D": (
        IMAGES,
        lambda k, x: k.Flatten()(k.Permute((3, 1, 2))(k.Cropping2D(1)(k.ZeroPadding2D(2)(x)))),
    ),
    "Conv3D": (
        VOLUMES,
        lambda k, x: k.UpSampling3D()(k.AvgPool3D(1)(k.MaxPool3D()(k.Conv3D(3, 2, padding="same")(x)))),
    ),
    "Normalizations": (
        IMAGES,
        lambda k, x: k.UnitNormalization()(
            k.GroupNormalization(2)(k.LayerNormalization()(k.BatchNormalization()(x)))
        ),
    ),
    "Activations": (
        SEQUENCES,
        lambda k, x: k.Softmax()(k.PReLU()(k.ELU(0.5)(k.LeakyReLU()(k.ReLU(2, 0.1, 0.2)(x))))),
    ),
    "Activation": (
        SEQUENCES,
        lambda k, x: k.Add()(
            [k.Activation(name)(x) for name in ["selu", "softsign", "mish", "hard_silu", "exponential"]]
        ),
    ),
    "Merging": (
        SEQUENCES,
        lambda k, x: k.Dot(2, normalize=True)(
            [k.Concatenate(1)([k.Multiply()([x, x]), k.Average()([x, -x / 2])]), k.Maximum()([x, -x])]
        ),
    ),
    "RepeatVector": ((3, 4), lambda k, x: k.Reshape((2, 6))(k.RepeatVector(3)(x))),
    "Preprocessing": (
        IMAGES,
        lambda k, x: k.CenterCrop(5, 5)(
            k.Resizing(7, 10)(k.Normalization(mean=1, variance=2, axis=None)(k.Rescaling(2, 1)(x)))
        ),
    ),
    "Noise": (IMAGES, lambda k, x: k.GaussianNoise(1)(k.SpatialDropout2D(0.5)(k.GaussianDropout(0.2)(x)))),
}


@pytest.mark.parametrize("name", list(LAYERS)[: None if os.environ.get("GRADWEAVE_ALL_MODELS") == "1" else 4])
def test_a_layer_of_keras(tf, run, tmp_path, name):
    tf.keras.utils.set_random_seed(0)
    shape, apply = LAYERS[name]
    x = np.random.default_rng(0).normal(1, 2, shape).astype("f")
    x[0, -2:] = 0
    source = tf.keras.Input((None, 4) if name in ("LSTM", "Bidirectional") else shape[1:])
    model = tf.keras.Model(source, apply(tf.keras.layers, source))
    model.export(tmp_path / "model", verbose=False)
    assert_close(ours(run, tmp_path / "model", [x]), model(x).numpy())


def test_the_variables_of_a_loop_get_tensorflows_gradients(tf, run, tmp_path):
    model = tf.keras.Sequential(
        [tf.keras.Input((None, 4), name="x"), tf.keras.layers.LSTM(3, name="lstm")], name="net"
    )
    model.export(tmp_path / "model", verbose=False)
    x = np.random.default_rng(0).normal(size=SEQUENCES).astype("f")
    with tf.GradientTape() as tape:
        y = model(x)
    tensors = json.loads(run("gradweave", "graph", tmp_path / "model", "--json").stdout)["tensors"]
    names = {tuple(tensor["shape"]): tensor["name"] for tensor in tensors if tensor["op"] == "VariableV2"}
    for weight, slope in zip(model.trainable_weights, tape.gradient(y, model.trainable_weights), strict=True):
        np.save(tmp_path / "x.npy", x)
        flags = ["--feed=x=x.npy", "--fetch=output_0", f"--gradient={names[tuple(weight.shape)]}=slope.npy"]
        run("gradweave", "run", "model", *flags, cwd=tmp_path)
        assert_close(np.load(tmp_path / "slope.npy"), slope)
