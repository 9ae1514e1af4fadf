"""Writes the files of a job, from Debian's Fashion-MNIST or WordNet.

prepare_files.py classes|masks|text FOLDER
"""

import gzip
import sys
from pathlib import Path
from typing import Any

import numpy as np


def fashion(part: str) -> tuple[Any, Any]:
    def content(name: str, header: int) -> Any:
        packed = Path(f"/usr/share/datasets/fashion-mnist/{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return content("images-idx3", 16).reshape(-1, 28, 28), content("labels-idx1", 8)


def save(path: Path, grey: Any) -> None:
    import tensorflow as tf

    encode = tf.io.encode_png if path.suffix == ".png" else tf.io.encode_jpeg
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(grey[..., None]).numpy())


def write_classes(folder: Path) -> None:
    for name, part, count in [("train", "train", 20000), ("test", "t10k", 10000)]:
        images, labels = fashion(part)
        for number in range(count):
            save(folder / f"{name}/{labels[number]}/{number}.{['png', 'jpg'][number % 2]}", images[number])


def write_masks(folder: Path) -> None:
    """Each scene has two articles, which may overlap. The classes: background, clothes, shoes or bags."""
    images, labels = fashion("train")
    kinds = np.array([1, 1, 1, 1, 1, 2, 1, 2, 2, 2])[labels]
    random = np.random.default_rng(0)
    for number in range(2500):
        scene, mask = np.zeros((2, 48, 48), np.uint8)
        for article in (2 * number, 2 * number + 1):
            top, left = random.integers(0, 21, 2)
            window, shows = np.s_[top : top + 28, left : left + 28], images[article] > 20
            scene[window][shows], mask[window][shows] = images[article][shows], kinds[article]
        save(folder / f"pictures/{number:04}.jpg", scene)
        save(folder / f"masks/{number:04}.png", mask)


def write_text(folder: Path) -> None:
    """The definitions of nouns, shuffled, so that those which are held out are like the others."""
    lines = Path("/usr/share/wordnet/data.noun").read_text().splitlines()
    definitions = [line.partition(" | ")[2].strip() for line in lines if " | " in line]
    order = np.random.default_rng(0).permutation(len(definitions))[:30000]
    (folder / "text.txt").write_text("".join(f"{definitions[place]}\n" for place in order))


if __name__ == "__main__":
    {"classes": write_classes, "masks": write_masks, "text": write_text}[sys.argv[1]](Path(sys.argv[2]))
