"""The Keras twin of apps/examples/vae.cc."""

import gzip
import sys
from typing import Any

import keras
import numpy as np
from keras import layers, ops

JOB = {"arguments": ["/usr/share/datasets/fashion-mnist", "{seed}"], "higher_is_better": False}
CODE_SIZE, PIXELS = 16, 784


class SampleCode(layers.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.mean, self.log_variance = layers.Dense(CODE_SIZE), layers.Dense(CODE_SIZE)
        self.seeds = keras.random.SeedGenerator()

    def call(self, x: Any) -> Any:
        mean, log_variance = self.mean(x), self.log_variance(x)
        self.add_loss(0.5 * ops.mean(ops.sum(mean**2 + ops.exp(log_variance) - log_variance - 1, -1)))
        return mean + ops.exp(0.5 * log_variance) * keras.random.normal(ops.shape(mean), seed=self.seeds)


def read_pictures(path: str) -> Any:
    with gzip.open(path) as file:
        return np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, PIXELS) / np.float32(255)


folder, seed = sys.argv[1:]
keras.utils.set_random_seed(int(seed))
train, test = (read_pictures(f"{folder}/{part}-images-idx3-ubyte.gz") for part in ["train", "t10k"])

decoder = keras.Sequential([layers.Dense(256, "relu"), layers.Dense(PIXELS)])
model = keras.Sequential([keras.Input([PIXELS]), layers.Dense(256, "relu"), SampleCode(), decoder])
loss = keras.losses.BinaryCrossentropy(from_logits=True)
model.compile("adam", loss, loss_weights=float(PIXELS), steps_per_execution=32)
model.fit(train, train, epochs=3, batch_size=128, verbose=0)

np.save("samples.npy", ops.sigmoid(decoder(keras.random.normal([64, CODE_SIZE]))))
print("Loss:", model.evaluate(test, test, batch_size=128, verbose=0))
