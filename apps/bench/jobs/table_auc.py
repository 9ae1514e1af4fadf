"""The Keras twin of apps/examples/table_auc.cc. The table is encoded once, which is Keras's fastest way."""

import csv
import sys
from typing import Any

import keras
import numpy as np

JOB = {"arguments": ["{tables}/routes-train.csv", "{tables}/routes-test.csv", "Codeshare", "{seed}"]}


def read_columns(path: str) -> dict[str, Any]:
    with open(path, newline="") as file:
        return {name: np.array(cells) for name, *cells in zip(*csv.reader(file), strict=True)}


train_path, test_path, target, seed = sys.argv[1:]
keras.utils.set_random_seed(int(seed))
train, test = read_columns(train_path), read_columns(test_path)
y, test_y = ((columns.pop(target) == "Y").astype("float32") for columns in [train, test])

parts = []
for name, cells in train.items():
    if np.char.isdigit(cells).all():
        encode = keras.layers.Normalization()
        both = [columns[name].astype("float32")[:, None] for columns in [train, test]]
        encode.adapt(both[0])
    else:
        values, counts = np.unique(cells, return_counts=True)
        known = values[np.argsort(counts, kind="stable")[::-1][:1000]]
        encode = keras.layers.StringLookup(vocabulary=known, output_mode="one_hot")
        both = [cells, test[name]]
    parts.append([encode(values) for values in both])
x, test_x = (np.concatenate(columns, axis=1, dtype="float32") for columns in zip(*parts, strict=True))

layers = keras.layers
model = keras.Sequential([layers.Dense(64, "relu"), layers.Dropout(0.3), layers.Dense(1, "sigmoid")])
model.compile("adam", "binary_crossentropy", metrics=[keras.metrics.AUC()], steps_per_execution=32)
model.fit(x, y, epochs=20, batch_size=64, verbose=0)
model.save("table.keras")
print("AUC:", model.evaluate(test_x, test_y, batch_size=128, verbose=0)[1])
