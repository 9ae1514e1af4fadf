"""Objectives, metrics and the options of `fit` against Keras's. objectives_driver.cc has our side."""

import numpy as np
import pytest

ROWS = 200


@pytest.fixture(scope="module")
def keras(tf):
    return pytest.importorskip("keras")


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 5)).astype("float32")
    noisy = x + random.normal(size=x.shape).astype("float32")
    return {
        "x": x,
        "kind": noisy[:, :4].argmax(1),
        "size": 2 * noisy[:, 4:],
        "flag": (noisy[:, :1] > 0.5).astype("float32"),
        "weight": random.uniform(0, 2, ROWS).astype("float32"),
    }


@pytest.fixture
def ours(run, data, tmp_path):
    """The scores of each epoch, those of `evaluate` in batches of 7, and the weights."""

    def call(case, **changes):
        np.savez(tmp_path / "in.npz", **data | changes)
        lines = run("objectives_driver", case, tmp_path / "in.npz", tmp_path).stdout.splitlines()
        pairs = [(word.split("=") for word in line.split()) for line in lines]
        *epochs, last = [{name: float(value) for name, value in scores} for scores in pairs]
        return epochs, last, [np.load(tmp_path / f"{name}.npy") for name in ["kernel", "bias"]]

    return call


def make_model(keras, names, **dense_options):
    x = keras.Input([5])
    values = keras.layers.Dense(6, kernel_initializer="zeros", **dense_options)(x)
    parts = {"kind": (0, 4, "softmax"), "size": (4, 5, "linear"), "flag": (5, 6, "sigmoid")}
    outputs = [
        keras.layers.Activation(parts[n][2], name=n)(values[:, parts[n][0] : parts[n][1]]) for n in names
    ]
    return keras.Model(x, outputs if len(outputs) > 1 else outputs[0])


def fit(model, x, y, epochs=2, **options):
    return model.fit(x, y, epochs=epochs, batch_size=50, shuffle=False, verbose=0, **options).history


def assert_same_weights(weights, model):
    for own, theirs in zip(weights, model.get_weights(), strict=True):
        np.testing.assert_allclose(own, theirs, atol=1e-5)


def assert_same_training(result, model, history):
    epochs, _, weights = result
    assert_same_weights(weights, model)
    assert set(history) == set(epochs[0])
    for name, values in history.items():
        np.testing.assert_allclose([scores[name] for scores in epochs], values, rtol=1e-5, err_msg=name)


SPARSE = "sparse_categorical_crossentropy"


def test_several_outputs(keras, data, ours):
    model = make_model(keras, ["kind", "size"])
    metrics = [["accuracy"], ["mean_absolute_error"]]
    model.compile(keras.optimizers.SGD(0.5), [SPARSE, "huber"], loss_weights=[1, 0.25], metrics=metrics)
    assert_same_training(ours("outputs"), model, fit(model, data["x"], [data["kind"], data["size"]]))


def test_class_weights(keras, data, ours):
    model = make_model(keras, ["kind"])
    model.compile(keras.optimizers.SGD(0.5), SPARSE)
    history = fit(model, data["x"], data["kind"], class_weight=dict(enumerate([3, 1, 0.5, 2])))
    assert_same_training(ours("class_weights"), model, history)


def test_row_weights(keras, data, ours):
    model = make_model(keras, ["size", "flag"])
    metrics = [["mean_absolute_error"], ["accuracy", keras.metrics.Precision(name="precision")]]
    model.compile(keras.optimizers.SGD(0.5), ["mse", "binary_crossentropy"], weighted_metrics=metrics)
    history = fit(model, data["x"], [data["size"], data["flag"]], sample_weight=[data["weight"]] * 2)
    assert_same_training(ours("row_weights"), model, history)


def test_an_ignored_label(keras, data, ours):
    model = make_model(keras, ["kind"])
    iou = keras.metrics.MeanIoU(4, ignore_class=3, sparse_y_pred=False)
    model.compile(
        keras.optimizers.SGD(0.5), keras.losses.SparseCategoricalCrossentropy(ignore_class=3), metrics=[iou]
    )
    fit(model, data["x"], data["kind"])
    _, scores, weights = ours("ignored")
    assert_same_weights(weights, model)
    # Keras's loss is a mean over batches, so only a single batch gives that over the targets.
    expected = model.evaluate(data["x"], data["kind"], batch_size=ROWS, verbose=0)
    np.testing.assert_allclose([scores["loss"], scores["iou"]], expected, rtol=1e-5)


def test_label_smoothing(keras, data, ours):
    one_hot = np.eye(4, dtype="float32")[data["kind"]]
    losses = [
        keras.losses.CategoricalCrossentropy(label_smoothing=0.2),
        keras.losses.BinaryCrossentropy(label_smoothing=0.3),
    ]
    model = make_model(keras, ["kind", "flag"])
    model.compile(keras.optimizers.SGD(0.5), losses)
    history = fit(model, data["x"], [one_hot, data["flag"]])
    assert_same_training(ours("smoothing"), model, history)
    epochs, _, _ = ours("one_hot_smoothing", kind=one_hot)
    np.testing.assert_allclose([scores["loss"] for scores in epochs], history["kind_loss"], rtol=1e-5)


def test_losses_that_layers_add(keras, data, ours):
    class MeanSquare(keras.layers.Layer):
        def call(self, values):
            self.add_loss(0.3 * keras.ops.mean(values**2))
            return values[:, :4]

    dense = keras.layers.Dense(
        6, kernel_initializer="zeros", kernel_regularizer=keras.regularizers.L1L2(0.01, 0.1)
    )
    model = keras.Sequential([keras.Input([5]), dense, MeanSquare(), keras.layers.Activation("softmax")])
    model.compile(keras.optimizers.SGD(0.5), SPARSE, metrics=["accuracy"])
    result = ours("added_losses")
    assert_same_training(result, model, fit(model, data["x"], data["kind"]))
    assert result[1]["loss"] == pytest.approx(model.evaluate(data["x"], data["kind"], verbose=0)[0], rel=1e-5)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("accumulate", {"gradient_accumulation_steps": 2, "global_clipnorm": 0.3}),
        ("average", {"use_ema": True, "ema_momentum": 0.8}),
    ],
)
def test_options_of_the_step(keras, data, ours, case, options):
    model = make_model(keras, ["kind"])
    model.compile(keras.optimizers.SGD(0.5, **options), SPARSE, metrics=["accuracy"])
    assert_same_training(ours(case), model, fit(model, data["x"], data["kind"]))


def test_the_rate_falls_on_a_plateau(keras, data, ours):
    model = make_model(keras, ["kind"])
    model.compile(keras.optimizers.SGD(0.5), SPARSE, metrics=["accuracy"])
    plateau = keras.callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=2, min_delta=0.05, min_lr=0.1)
    history = fit(model, data["x"], data["kind"], epochs=12, callbacks=[plateau])
    assert len(set(history["learning_rate"])) == 4
    assert_same_training(ours("plateau"), model, history)


def test_metrics_over_an_epoch(keras, data, ours):
    exact = pytest.importorskip("sklearn.metrics")
    _, scores, (kernel, bias) = ours("metrics")
    values = data["x"] @ kernel + bias
    kinds, flags = np.array(keras.ops.softmax(values[:, :4])), np.array(keras.ops.sigmoid(values[:, 5:]))
    kind, flag, metrics = data["kind"], data["flag"], keras.metrics
    expected = {
        "kind_f1": metrics.F1Score("macro")(np.eye(4)[kind], kinds),
        "kind_iou": metrics.MeanIoU(4, sparse_y_pred=False)(kind, kinds),
        "kind_top_2_accuracy": metrics.SparseTopKCategoricalAccuracy(2)(kind, kinds),
        "kind_precision": exact.precision_score(kind, kinds.argmax(1), average="macro"),
        "kind_recall_1": metrics.Recall(top_k=1, class_id=1)(np.eye(4)[kind], kinds),
        "flag_precision": metrics.Precision()(flag, flags),
        "flag_recall": metrics.Recall(0.6)(flag, flags),
        "flag_f1": metrics.F1Score("micro", threshold=0.5)(flag, flags),
        "flag_iou": metrics.BinaryIoU()(flag, flags),
    }
    for name, value in expected.items():
        assert scores[name] == pytest.approx(float(value), abs=1e-6), name
    # Both count the curve in steps, so scikit-learn's exact area is the judge, and Keras's must be near.
    areas = {
        "flag_auc": exact.roc_auc_score(flag, flags),
        "kind_auc": exact.roc_auc_score(kind, kinds, multi_class="ovr"),
        "kind_auc_2": exact.roc_auc_score(kind == 2, kinds[:, 2]),
    }
    for name, value in areas.items():
        assert scores[name] == pytest.approx(value, abs=5e-4), name
    assert scores["flag_auc"] == pytest.approx(float(metrics.AUC()(flag, flags)), abs=2e-3)


def test_the_encoder_numbers_and_scales_as_keras_does(keras, run, tmp_path):
    random = np.random.default_rng(1)
    numbers = random.normal(50, 3, 90).round(3)
    towns = random.choice(["Oslo", "Lima", "Accra", "Pune", "Bern"], 90)
    words = ["Red", "green", "BLUE!", "one,", "two", "3", "four.", "five"]
    texts = [" ".join(random.choice(words, random.integers(1, 7))) for _ in range(90)]
    lines = [f'{number},{town},"{text}"' for number, town, text in zip(numbers, towns, texts, strict=True)]
    (tmp_path / "table.csv").write_text("\n".join(["number,town,text", *lines]))
    run("encoder_driver", tmp_path / "table.csv", tmp_path)

    scale, one_hot = keras.layers.Normalization(), keras.layers.StringLookup(4, output_mode="one_hot")
    number_words = keras.layers.TextVectorization(8, output_sequence_length=4)
    for layer, values in [(scale, numbers[:, None]), (one_hot, towns), (number_words, texts)]:
        layer.adapt(values)
    expected = np.hstack([scale(numbers[:, None]), one_hot(towns)])
    np.testing.assert_allclose(np.load(tmp_path / "encoded.npy"), expected, atol=1e-5)
    np.testing.assert_array_equal(np.load(tmp_path / "words.npy"), number_words(texts))
