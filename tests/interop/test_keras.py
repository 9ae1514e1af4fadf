"""Layers, optimizers and schedules against Keras's. keras_driver.cc has our side of each case."""

import numpy as np
import pytest


@pytest.fixture
def ours(run, tmp_path):
    def call(kind, name, **arrays):
        np.savez(tmp_path / "in.npz", **arrays)
        run("keras_driver", kind, name, tmp_path / "in.npz", tmp_path)
        return {file.stem: np.load(file) for file in tmp_path.glob("*.npy")}

    return call


def assert_close(actual, expected):
    expected = np.asarray(expected)
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=2e-5 * np.abs(expected).max())


def cross_attention(layers):
    layer = layers.MultiHeadAttention(2, 3)
    return layer, lambda x, training: layer(x, x[:, :3], attention_mask=np.array([[[True, False, True]]]))


def masked(layer, states):
    def call(x, training):
        import tensorflow as tf

        output, *final = layer(x, mask=x[:, :, 0] > 0.7, initial_state=[tf.constant(x[:, 0, :3])] * states)
        return output + tf.reduce_sum(final[-1])

    return layer, call


def causal_attention(layers, causal=True):
    layer = layers.MultiHeadAttention(2, 3)
    return layer, lambda x, training: layer(x, x, use_causal_mask=causal)


IMAGES, SEQUENCES = (3, 7, 6, 2), (3, 5, 4)
LAYERS = [
    ("dense", (3, 4), lambda k: [k.Dense(5, "tanh")]),
    ("dense", SEQUENCES, lambda k: [k.Dense(5, "tanh")]),
    ("conv", IMAGES, lambda k: [k.Conv2D(4, (3, 2), 2, "same", activation="relu")]),
    ("dilated", IMAGES, lambda k: [k.Conv2D(4, 2, dilation_rate=2, use_bias=False)]),
    (
        "pools",
        IMAGES,
        lambda k: [k.Conv2D(2, 1), k.MaxPool2D(padding="same"), k.AvgPool2D(3, 1, "same"), k.Flatten()],
    ),
    ("global_pool", IMAGES, lambda k: [k.Dense(3), k.GlobalAvgPool2D()]),
    ("batch_norm", (6, 4), lambda k: [k.BatchNormalization(momentum=0.9)]),
    ("batch_norm", IMAGES, lambda k: [k.BatchNormalization(momentum=0.9)]),
    ("layer_norm", SEQUENCES, lambda k: [k.LayerNormalization()]),
    ("embedding", (3, 5), lambda k: [k.Embedding(7, 3)]),
    ("lstm", SEQUENCES, lambda k: [k.LSTM(3)]),
    ("lstm_sequences", SEQUENCES, lambda k: [k.LSTM(3, return_sequences=True)]),
    ("gru", SEQUENCES, lambda k: [k.GRU(3)]),
    ("gru_backwards", SEQUENCES, lambda k: [k.GRU(3, return_sequences=True, go_backwards=True)]),
    ("masked_lstm", SEQUENCES, lambda k: masked(k.LSTM(3, return_sequences=True, return_state=True), 2)),
    ("masked_gru", SEQUENCES, lambda k: masked(k.GRU(3, return_state=True), 1)),
    (
        "bidirectional_lstm",
        SEQUENCES,
        lambda k: masked(k.Bidirectional(k.LSTM(3, return_sequences=True, return_state=True)), 4),
    ),
    ("bidirectional_gru", SEQUENCES, lambda k: [k.Bidirectional(k.GRU(3))]),
    ("attention", SEQUENCES, lambda k: causal_attention(k, causal=False)),
    ("causal_attention", SEQUENCES, causal_attention),
    ("cross_attention", SEQUENCES, cross_attention),
]


@pytest.mark.parametrize(("name", "shape", "make"), LAYERS, ids=[case[0] for case in LAYERS])
def test_a_layer_gives_the_same_outputs_and_takes_the_same_step(tf, ours, name, shape, make):
    random = np.random.default_rng(0)
    x = random.integers(0, 7, shape) if name == "embedding" else random.normal(1, 1, shape).astype("f4")
    made = make(tf.keras.layers)
    layer, call = made if isinstance(made, tuple) else [tf.keras.Sequential(made)] * 2
    slope = random.normal(size=call(x, training=False).shape).astype("f4")
    for weight in layer.weights:
        weight.assign(random.uniform(0.5 if "variance" in weight.name else -1, 1, weight.shape))
    before = {f"w{index}": weight.numpy() for index, weight in enumerate(layer.weights)}
    result = ours("layer", name, x=x, slope=slope, **before)

    assert_close(result["inference"], call(x, training=False))
    with tf.GradientTape() as tape:
        training = call(x, training=True)
        total = tf.reduce_sum(training * slope)
    assert result["training"].shape == training.shape
    assert_close(result["training"], training)
    tf.keras.optimizers.SGD(1.0).apply(tape.gradient(total, layer.trainable_weights), layer.trainable_weights)
    assert len(result) == len(layer.weights) + 2
    for index, weight in enumerate(layer.weights):
        expected = weight.numpy()
        if weight.name == "moving_variance":
            # We apply Bessel's correction to the batch's share, as TensorFlow's op does and Keras 3 does not.
            expected += (expected - 0.9 * before[f"w{index}"]) / (x.size / shape[-1] - 1)
        assert_close(result[f"w{index}"], expected)


def warm_cosine(k, rate, steps, warm_up):
    return k.schedules.CosineDecay(0.0, steps, warmup_target=rate, warmup_steps=warm_up)


OPTIMIZERS = {
    "sgd": lambda k: k.SGD(),
    "momentum": lambda k: k.SGD(momentum=0.9),
    "nesterov": lambda k: k.SGD(momentum=0.9, nesterov=True),
    "adam": lambda k: k.Adam(0.05, epsilon=0.1),
    "adamw": lambda k: k.AdamW(0.05, weight_decay=0.5, epsilon=1e-8),
    "rmsprop": lambda k: k.RMSprop(0.05, epsilon=0.1),
    "rmsprop_momentum": lambda k: k.RMSprop(0.01, rho=0.8, momentum=0.5),
    "adagrad": lambda k: k.Adagrad(0.1, epsilon=0),
    "clip_value": lambda k: k.SGD(clipvalue=2),
    "clip_norm": lambda k: k.SGD(global_clipnorm=15),
    "scheduled_adamw": lambda k: k.AdamW(warm_cosine(k, 0.05, 6, 3), weight_decay=0.5, epsilon=1e-8),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_takes_the_same_ten_steps(tf, ours, name):
    random = np.random.default_rng(0)
    rows, start = random.normal(size=(10, 19)).astype("f4"), random.normal(size=19).astype("f4")
    result = ours("optimizer", name, x=rows, a=start, b=np.float32(0.5))

    a, b = tf.keras.Variable(start), tf.keras.Variable(0.5)
    optimizer = OPTIMIZERS[name](tf.keras.optimizers)
    for row in rows:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(a * row + b))
        optimizer.apply(tape.gradient(loss, [a, b]), [a, b])
    assert_close(result["a"] - start, a.numpy() - start)
    assert_close(result["b"] - 0.5, b.numpy() - 0.5)


SCHEDULES = {
    "step": lambda k: k.schedules.ExponentialDecay(0.1, 7, 0.5, staircase=True),
    "exponential": lambda k: k.schedules.ExponentialDecay(0.1, 7, 0.5),
    "cosine": lambda k: k.schedules.CosineDecay(0.1, 20, alpha=0.1),
    "warm_cosine": lambda k: warm_cosine(k, 0.1, 20, 5),
    "warm_up": lambda k: k.schedules.PolynomialDecay(0.0, 5, 0.1),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_gives_the_same_rates(tf, ours, name):
    schedule = SCHEDULES[name](tf.keras.optimizers)
    assert_close(ours("schedule", name, steps=np.arange(30))["rates"], [schedule(step) for step in range(30)])
