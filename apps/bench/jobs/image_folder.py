"""The Keras twin of apps/examples/image_folder.cc. Like that, it decodes each picture once and keeps it."""

import sys
from typing import Any

import keras
import tensorflow as tf
from keras import layers

JOB = {
    "prepare": ["prepare_files.py", "classes", "{scratch}"],
    "arguments": ["{scratch}/train", "{scratch}/test", "{seed}"],
}


def read(folder: str) -> Any:
    pictures = keras.utils.image_dataset_from_directory(
        folder, image_size=(32, 32), batch_size=None, shuffle=False
    )
    return pictures.map(lambda image, label: (image / 255, label)).cache(), len(pictures.class_names)


keras.utils.set_random_seed(int(sys.argv[3]))
(train, classes), (test, _) = read(sys.argv[1]), read(sys.argv[2])
model = keras.Sequential(
    [
        layers.RandomFlip("horizontal"),
        layers.Conv2D(32, 3, padding="same", activation="relu"),
        layers.MaxPool2D(),
        layers.Conv2D(64, 3, padding="same", activation="relu"),
        layers.MaxPool2D(),
        layers.Flatten(),
        layers.Dropout(0.3),
        layers.Dense(classes),
    ]
)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile("adam", loss, metrics=["accuracy"], steps_per_execution=25)
model.fit(train.shuffle(len(train)).batch(32).prefetch(tf.data.AUTOTUNE), epochs=4, verbose=0)
print("Accuracy:", model.evaluate(test.batch(128).prefetch(tf.data.AUTOTUNE), verbose=0)[1])
