"""The examples for tables, text and a VAE, briefly, on real data. `./run bench jobs` runs them in full."""

import numpy as np


def score(result, name):
    assert "warning" not in result.stderr.lower()
    return float(result.stdout.removeprefix(f"{name}: "))


def test_a_table_with_words_and_gaps(run, tf, tables, tmp_path):
    files = [tables / f"routes-{part}.csv" for part in ["train", "test"]]
    assert score(run("table_auc", *files, "Codeshare", 0, 3, cwd=tmp_path), "AUC") > 0.9
    # The encoder in the file does not keep TensorFlow from running the network.
    graph = tf.compat.v1.GraphDef.FromString((tmp_path / "table.pb").read_bytes())
    with tf.Graph().as_default() as imported, tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        rows = np.zeros([2, imported.get_tensor_by_name("encoded:0").shape[1]])
        assert session.run("output:0", {"encoded:0": rows}).shape == (2, 1)


def test_a_text_classifier(run, tables, tmp_path):
    files = [tables / f"nouns-{part}.csv" for part in ["train", "test"]]
    assert score(run("text_classifier", *files, 0, 1, cwd=tmp_path), "Accuracy") > 0.65


def test_a_variational_autoencoder(run, fashion_mnist, tmp_path):
    # The mean picture alone takes about 380 nats.
    assert 200 < score(run("vae", fashion_mnist, 0, 1, cwd=tmp_path), "Loss") < 290
    samples = np.load(tmp_path / "samples.npy")
    assert samples.shape == (64, 784)
    assert samples.std(axis=0).mean() > 0.1
