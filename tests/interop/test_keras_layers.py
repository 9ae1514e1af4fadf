"""The layers for sequences and images against Keras's, with known and with free sizes.

layers_driver.cc has our side of each case.
"""

import numpy as np
import pytest

IMAGES, SEQUENCES = (3, 7, 6, 4), (3, 7, 4)


@pytest.fixture(params=["fixed", "free"])
def ours(run, tmp_path, request):
    def call(name, **arrays):
        np.savez(tmp_path / "in.npz", **arrays)
        weights = run("layers_driver", name, request.param, tmp_path / "in.npz", tmp_path).stdout.splitlines()
        result = {file.stem: np.load(file) for file in tmp_path.glob("*.npy")}
        known = slice(1 if request.param == "fixed" else -1, None)
        assert tuple(result["known_shape"][known]) == result["training"].shape[known]
        return result | {"weights": weights}

    return call


def assert_close(actual, expected):
    expected = np.asarray(expected)
    np.testing.assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max(), strict=True)


def turned(tf, x, first, wavelength):
    """Rotary positions along axis 1, as a product of complex numbers. Keras has no such layer."""
    half = x.shape[-1] // 2
    angles = np.outer(first + np.arange(x.shape[1]), wavelength ** (-np.arange(half) / half))
    phases = np.exp(1j * angles).astype("c8").reshape(-1, *[1] * (len(x.shape) - 3), half)
    product = tf.complex(x[..., :half], x[..., half:]) * phases
    return tf.concat([tf.math.real(product), tf.math.imag(product)], -1)


def rotary_attention(tf):
    class Rotary(tf.keras.layers.MultiHeadAttention):
        def _compute_attention(self, query, key, *others, **options):
            query, key = turned(tf, query, 0, 100), turned(tf, key, 0, 100)
            return super()._compute_attention(query, key, *others, **options)

    layer = Rotary(2, 4)
    return layer, lambda x: layer(x, x, use_causal_mask=True)


LAYERS = [
    ("conv1d", SEQUENCES, lambda k: k.Conv1D(3, 4, 2, "same", activation="tanh")),
    ("conv1d_valid", SEQUENCES, lambda k: k.Conv1D(3, 2, dilation_rate=2, use_bias=False)),
    ("conv1d_causal", SEQUENCES, lambda k: k.Conv1D(3, 3, 1, "causal", dilation_rate=2)),
    ("conv1d_causal_strides", SEQUENCES, lambda k: k.Conv1D(3, 3, 2, "causal")),
    ("max_pool1d", SEQUENCES, lambda k: k.MaxPool1D(padding="same")),
    ("avg_pool1d", SEQUENCES, lambda k: k.AvgPool1D(3, 2)),
    ("global_max_pool", SEQUENCES, lambda k: k.GlobalMaxPool1D()),
    ("depthwise", IMAGES, lambda k: k.DepthwiseConv2D((3, 2), 2, "same", 2, activation="tanh")),
    ("depthwise_dilated", IMAGES, lambda k: k.DepthwiseConv2D(2, dilation_rate=2, use_bias=False)),
    (
        "separable",
        IMAGES,
        lambda k: k.SeparableConv2D(5, 3, 2, "same", depth_multiplier=2, activation="tanh"),
    ),
    ("transposed", IMAGES, lambda k: k.Conv2DTranspose(3, (3, 5), 2, "same", activation="tanh")),
    ("transposed_valid", IMAGES, lambda k: k.Conv2DTranspose(3, (3, 2), (2, 3))),
    ("transposed_gaps", IMAGES, lambda k: k.Conv2DTranspose(3, (1, 2), 3, "same")),
    (
        "transposed_dilated",
        IMAGES,
        lambda k: k.Conv2DTranspose(3, (3, 2), 1, "same", dilation_rate=2, use_bias=False),
    ),
    ("up_sampling", IMAGES, lambda k: k.UpSampling2D((2, 3))),
    ("up_sampling_bilinear", IMAGES, lambda k: k.UpSampling2D((3, 2), interpolation="bilinear")),
    ("resizing", IMAGES, lambda k: k.Resizing(3, 11)),
    ("resizing_nearest", IMAGES, lambda k: k.Resizing(10, 4, "nearest")),
    ("resizing_antialias", IMAGES, lambda k: k.Resizing(2, 11, antialias=True)),
    ("group_norm", IMAGES, lambda k: k.GroupNormalization(2)),
    ("group_norm", (3, 8), lambda k: k.GroupNormalization(2)),
    ("rms_norm", SEQUENCES, lambda k: k.RMSNormalization()),
]


def compare(tf, ours, name, shape, layer, call):
    random = np.random.default_rng(0)
    x = tf.Variable(random.normal(1, 1, shape).astype("f4"))
    slope = random.normal(size=call(tf.identity(x)).shape).astype("f4")
    for weight in layer.weights:
        weight.assign(random.uniform(-1, 1, weight.shape))
    weights = {f"w{index}": weight.numpy() for index, weight in enumerate(layer.weights)}
    result = ours(name, x=x.numpy(), slope=slope, **weights)

    with tf.GradientTape() as tape:
        y = call(tf.identity(x))
        total = tf.reduce_sum(y * slope)
    assert_close(result["training"], y)
    assert_close(result["inference"], y)
    # As one vector, since a key's bias may have a gradient that is all rounding.
    expected = [np.ravel(gradient) for gradient in tape.gradient(total, [x, *layer.weights])]
    actual = [result[f"gradient{index}"].ravel() for index in range(len(expected))]
    assert_close(np.concatenate(actual), np.concatenate(expected))
    return result


@pytest.mark.parametrize(("name", "shape", "make"), LAYERS, ids=[case[0] for case in LAYERS])
def test_a_layer_has_the_same_weights_outputs_and_gradients(tf, ours, name, shape, make):
    layer = make(tf.keras.layers)
    listed = [line.split("/")[-1] for line in compare(tf, ours, name, shape, layer, layer)["weights"]]
    assert listed == [f"{weight.name} {list(weight.shape)}" for weight in layer.weights]


def test_rotary_positions(tf, ours):
    compare(tf, ours, "rotary", SEQUENCES, tf.keras.layers.Identity(), lambda x: turned(tf, x, 3, 10000))


@pytest.mark.parametrize("name", ["rotary_attention", "cached_attention"])
def test_attention_with_rotary_positions_gives_the_same_at_once_and_through_a_cache(tf, ours, name):
    compare(tf, ours, name, (3, 6, 4), *rotary_attention(tf))


def copies(count, shape):
    image = np.random.default_rng(0).uniform(0.1, 1, shape).astype("f4")
    return image, np.stack([image] * count)


def counts_of(images, candidates):
    """How often each candidate occurs. Nothing else does."""
    counts = [int((images == candidate).all((1, 2, 3)).sum()) for candidate in candidates]
    assert sum(counts) == len(images)
    return counts


def test_each_image_is_flipped_on_its_own(ours):
    image, x = copies(400, (5, 4, 3))
    result = ours("flip", x=x)
    assert min(counts_of(result["training"], [image, image[::-1], image[:, ::-1], image[::-1, ::-1]])) > 70
    np.testing.assert_array_equal(result["inference"], x)


def test_every_crop_is_as_likely_and_inference_takes_the_middle(ours):
    image, x = copies(1200, (7, 7, 3))
    scales = 2.0 ** (np.arange(1200, dtype="f4") % 7).reshape(-1, 1, 1, 1)
    result, padded = ours("crop", x=x * scales), np.pad(image, [(1, 1), (0, 0), (0, 0)])
    crops = [padded[top : top + 6, left : left + 5] for top in range(4) for left in range(3)]
    assert min(counts_of(result["training"] / scales, crops)) > 70
    assert counts_of(result["inference"] / scales, [padded[1:7, 1:6]]) == [1200]


def assert_spread(draws, low, high):
    assert low - 1e-4 <= draws.min() < low + 0.1 * (high - low)
    assert high + 1e-4 >= draws.max() > high - 0.1 * (high - low)


def test_a_rotation_is_that_of_keras_at_the_same_angle(tf, ours):
    # The first two channels are a pixel's place, from which the angle can be read.
    x = np.random.default_rng(0).uniform(size=(60, 9, 13, 3)).astype("f4")
    x[..., 0], x[..., 1] = np.mgrid[-4:5, -6:7]
    result = ours("rotation", x=x)
    turns = np.arctan2(*result["training"][:, 4, 8, :2].T.astype("f8")) / (2 * np.pi)
    assert_spread(turns, -0.1, 0.1)
    for image, actual, turn in zip(x[:8], result["training"], turns.tolist(), strict=False):
        assert_close(actual, tf.keras.layers.RandomRotation((turn, turn))(image, training=True))
    np.testing.assert_array_equal(result["inference"], x)


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation"])
def test_a_colour_change_scales_the_distance_from_black_or_grey(ours, name):
    image, x = copies(100, (5, 4, 3))
    grey = image @ np.float32([[0.299], [0.587], [0.114]])
    base = {"brightness": 0, "contrast": grey.mean(), "saturation": grey}[name]
    result = ours(name, x=x)
    factors = ((result["training"] - base) * (image - base)).sum((1, 2, 3)) / np.square(image - base).sum()
    assert_spread(factors, 0.7, 1.3)
    assert_close(result["training"], base + factors.reshape(-1, 1, 1, 1) * (image - base))
    np.testing.assert_array_equal(result["inference"], x)


def test_a_change_of_hue_turns_all_colours_alike_in_yiq(tf, ours):
    _, x = copies(100, (5, 4, 3))
    before, after = (tf.image.rgb_to_yiq(images).numpy() for images in (x, ours("hue", x=x)["training"]))
    assert_close(after[..., 0], before[..., 0])
    ratios = (after[..., 1:] @ [1, 1j] / (before[..., 1:] @ [1, 1j])).reshape(100, -1)
    # The two take the colour space's matrix from tables that differ in the fourth digit.
    np.testing.assert_allclose(ratios, np.exp(1j * np.angle(ratios[:, :1])).repeat(20, 1), atol=2e-3)
    assert_spread(np.angle(ratios[:, 0]) / (2 * np.pi), -0.1, 0.1)
