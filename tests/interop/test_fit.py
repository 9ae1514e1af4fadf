"""`fit` across processes, and what it leaves for TensorFlow. fit_driver.cc has the model."""

import signal
from pathlib import Path

import numpy as np
import pytest
from board import LOADERS, eventually, tensorboard


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 256, (180, 8, 8), np.uint8), random.integers(0, 3, 180)
    path = tmp_path_factory.mktemp("data") / "set.npz"
    np.savez(path, x_train=images[:150], y_train=labels[:150], x_test=images[150:], y_test=labels[150:])
    return path


@pytest.fixture(scope="module")
def left_alone(run, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "whole"
    run("fit_driver", data, folder, 1)
    return folder


def test_killed_in_mid_epoch_and_resumed_it_ends_with_the_same_bits(run, data, left_alone, tmp_path):
    for step, threads in [(3, 1), (7, 2), (15, 3), (22, 2)]:
        run("fit_driver", data, tmp_path, threads, step, status=-signal.SIGKILL)
    assert "Resuming after step 20" in run("fit_driver", data, tmp_path, 8).stderr
    for name in ["model.ckpt-30.data-00000-of-00001", "model.pb"]:
        assert (tmp_path / name).read_bytes() == (left_alone / name).read_bytes()


def test_tensorflow_predicts_the_same_from_the_frozen_model(tf, data, left_alone):
    graph = tf.compat.v1.GraphDef.FromString((left_alone / "model.pb").read_bytes())
    assert not [
        node.name for node in graph.node if any(word in node.op for word in ["Random", "Assign", "Var"])
    ]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        theirs = session.run("output:0", {"input:0": np.load(data)["x_test"][..., None] / 255})
    np.testing.assert_allclose(np.load(left_alone / "predictions.npy"), theirs, atol=1e-5)


def test_tensorflow_trains_on_from_the_checkpoint_and_moves_the_statistics(tf, data, left_alone):
    arrays, prefix = np.load(data), str(left_alone / "model.ckpt-30")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        before = session.run("sequential/batch_norm/moving_mean:0")
        session.run("train/AdamW", {"input:0": arrays["x_test"][..., None], "target:0": arrays["y_test"]})
        assert session.run("global_step:0") == 31
        assert (session.run("sequential/batch_norm/moving_mean:0") != before).all()


@pytest.mark.parametrize("loader", LOADERS)
def test_the_hparams_table_has_the_validation_scores(tensorboard_program, left_alone, loader):
    query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
    wanted = {(run, tag) for run in ["train", "validation"] for tag in ["loss", "accuracy"]}
    with tensorboard(tensorboard_program, left_alone.parent, loader) as board:

        def metrics():
            groups = board.get("hparams/session_groups", query)["sessionGroups"]
            return {
                (value["name"]["group"], value["name"]["tag"])
                for group in groups
                for value in group["metricValues"]
            }

        assert eventually(lambda: metrics() == wanted, "the four scores")


def test_a_logged_graph_has_lines_but_no_folders_and_is_the_same_each_time(tf, run, tmp_path):
    def logged(folder):
        run("board_driver", folder)
        (path,) = folder.rglob("*tfevents*")
        return next(e.graph_def for e in tf.compat.v1.train.summary_iterator(str(path)) if e.graph_def)

    first = logged(tmp_path / "first")
    assert first == logged(tmp_path / "second")
    graph = tf.compat.v1.GraphDef.FromString(first)
    lines = {node.name: node.attr["_gradweave_line"].s.decode() for node in graph.node}
    source = (Path(__file__).parents[1] / "optim/drivers/board_driver.cc").read_text().splitlines()
    name, number = lines["model/dense/MatMul"].split(":")
    assert name == "board_driver.cc"
    assert "gw::Dense(1)" in source[int(number) - 1]
    assert lines["train/gradients/model/dense/MatMul_grad/MatMul"] == lines["model/dense/MatMul"]
    assert b"drivers" not in first
    with tf.Graph().as_default():
        tf.import_graph_def(graph, name="")
