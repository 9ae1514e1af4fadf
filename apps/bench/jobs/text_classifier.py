"""The Keras twin of apps/examples/text_classifier.cc. The texts are encoded once, and not in each epoch."""

import csv
import sys
from typing import Any

import keras
import numpy as np
import tensorflow as tf

JOB = {"arguments": ["{tables}/nouns-train.csv", "{tables}/nouns-test.csv", "{seed}"]}


def read_table(path: str) -> tuple[Any, list[str]]:
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    return tf.constant([row["text"] for row in rows]), [row["topic"] for row in rows]


train_path, test_path, seed = sys.argv[1:]
keras.utils.set_random_seed(int(seed))
(texts, labels), (test_texts, test_labels) = read_table(train_path), read_table(test_path)
topics, y = np.unique(labels, return_inverse=True)
test_y = np.searchsorted(topics, test_labels)

layers = keras.layers
# The same words as ours: punctuation parts them.
words = layers.TextVectorization(
    20002,
    lambda text: tf.strings.regex_replace(tf.strings.lower(text), "[^a-z0-9]", " "),
    output_sequence_length=24,
)
words.adapt(texts, batch_size=4096)
x, test_x = words(texts).numpy(), words(test_texts).numpy()

model = keras.Sequential(
    [
        layers.Embedding(words.vocabulary_size(), 32),
        layers.Flatten(),
        layers.Dropout(0.3),
        layers.Dense(len(topics)),
    ]
)
model.compile(
    keras.optimizers.Adam(3e-3),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=["accuracy", keras.metrics.SparseTopKCategoricalAccuracy(3)],
    steps_per_execution=32,
)
model.fit(x, y, epochs=4, batch_size=128, verbose=0)
model.save("topics.keras")
print("Accuracy:", model.evaluate(test_x, test_y, batch_size=128, verbose=0, return_dict=True)["accuracy"])
