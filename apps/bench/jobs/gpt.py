"""The Keras twin of apps/examples/gpt.cc. Keras has no cache, so its sampler reads all places anew."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

JOB = {"prepare": ["prepare_files.py", "text", "{scratch}"], "arguments": ["{scratch}/text.txt", "{seed}"]}
PLACES, WIDTH, HEADS, BATCH_SIZE, STEPS = 64, 64, 4, 32, 600
HALF = WIDTH // HEADS // 2
ANGLES = np.outer(np.arange(PLACES), 10000 ** (-np.arange(HALF) / HALF)).astype("float32")[:, None]


def turned(x: Any) -> Any:
    a, b = ops.split(x, 2, -1)
    return ops.concatenate(
        [a * np.cos(ANGLES) - b * np.sin(ANGLES), b * np.cos(ANGLES) + a * np.sin(ANGLES)], -1
    )


def attention(x: Any) -> Any:
    """Of Dense layers like ours. MultiHeadAttention has no rotary positions."""
    queries, keys, values = (layers.Reshape([PLACES, HEADS, -1])(layers.Dense(WIDTH)(x)) for _ in range(3))
    mixed = ops.dot_product_attention(turned(queries), turned(keys), values, is_causal=True)
    return layers.Dense(WIDTH)(layers.Reshape([PLACES, WIDTH])(mixed))


keras.utils.set_random_seed(int(sys.argv[2]))
text = np.frombuffer(Path(sys.argv[1]).read_bytes(), np.uint8).astype("int32")
rows = (len(text) - 1) // PLACES
cut = rows - rows // 20
given, following = (text[first : first + rows * PLACES].reshape(rows, PLACES) for first in (0, 1))

tokens = keras.Input([PLACES], dtype="int32")
x = layers.Embedding(256, WIDTH)(tokens)
for _ in range(2):
    x = x + attention(layers.RMSNormalization()(x))
    x = x + layers.Dense(WIDTH)(layers.Dense(4 * WIDTH, "gelu")(layers.RMSNormalization()(x)))
model = keras.Model(tokens, layers.Dense(256)(layers.RMSNormalization()(x)))
rate = keras.optimizers.schedules.CosineDecay(
    0.0, STEPS - STEPS // 10, warmup_target=1e-2, warmup_steps=STEPS // 10
)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(rate), loss, metrics=["accuracy"], steps_per_execution=25)
chosen = np.random.permutation(cut)[: STEPS * BATCH_SIZE]
model.fit(given[chosen], following[chosen], BATCH_SIZE, verbose=0)

draw = tf.function(lambda row, place: tf.random.categorical(model(row)[:, place] / 0.7, 1)[0, 0])
for _ in range(3):
    row = np.array([list(b"the ".ljust(PLACES))], "int32")
    for place in range(4, PLACES):
        row[0, place] = draw(row, np.int32(place - 1))
    print(bytes(row[0].tolist()).decode(errors="replace"))
print("Accuracy:", model.evaluate(given[cut:], following[cut:], 128, verbose=0)[1])
