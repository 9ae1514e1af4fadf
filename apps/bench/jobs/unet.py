"""The Keras twin of apps/examples/unet.cc. Like that, it decodes each picture once and keeps it."""

import sys
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from keras import layers

JOB = {
    "prepare": ["prepare_files.py", "masks", "{scratch}"],
    "arguments": ["{scratch}/pictures", "{scratch}/masks", "3", "{seed}"],
}
SIZE, EPOCHS, BATCH_SIZE = (48, 48), 6, 8


def decode(picture: Any, mask: Any) -> tuple[Any, Any]:
    image = tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(picture), 3), SIZE, antialias=True) / 255
    return image, tf.image.resize(tf.io.decode_png(tf.io.read_file(mask), 1), SIZE, "nearest")[..., 0]


def convolutions(x: Any, filters: int) -> Any:
    for _ in range(2):
        x = layers.Conv2D(filters, 3, padding="same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    return x


def level(x: Any, filters: int, depth: int) -> Any:
    fine = convolutions(x, filters)
    if depth == 0:
        return fine
    coarse = level(layers.MaxPool2D()(fine), 2 * filters, depth - 1)
    return convolutions(layers.Concatenate()([fine, layers.Conv2DTranspose(filters, 2, 2)(coarse)]), filters)


classes, seed = map(int, sys.argv[3:])
keras.utils.set_random_seed(seed)
files = tf.data.Dataset.from_tensor_slices(
    tuple(sorted(map(str, Path(folder).iterdir())) for folder in sys.argv[1:3])
)
cut = len(files) * 4 // 5
train, test = (part.map(decode, tf.data.AUTOTUNE) for part in (files.take(cut), files.skip(cut)))

images = keras.Input([*SIZE, 3])
model = keras.Model(images, layers.Conv2D(classes, 1)(level(images, 8, 3)))
model.compile(
    keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(5e-3, EPOCHS * cut // BATCH_SIZE + 1)),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=[keras.metrics.MeanIoU(classes, sparse_y_pred=False)],
    steps_per_execution=25,
)
model.fit(train.cache().shuffle(cut).batch(BATCH_SIZE).prefetch(tf.data.AUTOTUNE), epochs=EPOCHS, verbose=0)
print("IoU:", model.evaluate(test.batch(128), verbose=0)[1])
