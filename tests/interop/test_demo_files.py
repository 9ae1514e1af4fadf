"""What the demos leave in their log directories, in the hands of TensorFlow, OpenCV and TensorBoard."""

import gzip
import json
import os
import random
import signal
import struct
import subprocess
import time

import numpy as np
import pytest
from board import LOADERS, eventually, tensorboard

LOSSES = {
    "mnist_logreg": "cost/Neg:0",
    "mnist_summaries": "cross_entropy/Mean:0",
    "mnist_lenet": "loss/Mean:0",
}
LENET_SHAPES = {
    "conv1/weights": [5, 5, 1, 32],
    "conv1/bias": [32],
    "conv2/weights": [5, 5, 32, 64],
    "conv2/bias": [64],
    "hidden/weights": [3136, 1024],
    "hidden/bias": [1024],
    "logit/weights": [1024, 10],
    "logit/bias": [10],
}


@pytest.fixture(scope="module")
def data(fashion_mnist, tmp_path_factory):
    """The first 100 pictures of each set, so that a demo starts at once and soon ends an epoch."""
    folder = tmp_path_factory.mktemp("data")
    for path in fashion_mnist.glob("*-ubyte.gz"):
        with gzip.open(path) as file:
            magic, _ = struct.unpack(">II", file.read(8))
            rest = file.read(8 + 100 * 784 if "images" in path.name else 100)
        (folder / path.stem).write_bytes(struct.pack(">II", magic, 100) + rest)
    return folder


@pytest.fixture(scope="module")
def flags(data):
    return [f"--data={data}", "--batch-size=10", "--steps=20"]


@pytest.fixture(scope="module")
def logs(run, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for demo in LOSSES:
        run(demo, *flags, "--logdir", folder / demo)
    return folder


@pytest.fixture
def batch():
    draw = np.random.default_rng(1)
    return draw.random((8, 784), np.float32), np.eye(10, dtype=np.float32)[draw.integers(0, 10, 8)]


@pytest.fixture
def run_graph(run, tmp_path):
    """run_graph(graph, feeds, fetches, *flags) is `gradweave run` on arrays."""

    def call(graph, feeds, fetches, *flags):
        for index, value in enumerate(feeds.values()):
            np.save(tmp_path / f"feed{index}.npy", value)
        flags += tuple(f"--feed={name}=feed{index}.npy" for index, name in enumerate(feeds))
        flags += tuple(f"--fetch={name}={index}.npy" for index, name in enumerate(fetches))
        run("gradweave", "run", graph, *flags, cwd=tmp_path)
        return [np.load(tmp_path / f"{index}.npy") for index in range(len(fetches))]

    return call


def assert_close(ours, theirs, what):
    largest = np.abs(theirs).max()
    assert largest > 0, what
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * largest, err_msg=what)


@pytest.mark.parametrize("demo", LOSSES)
def test_tensorflow_computes_the_same_loss_and_gradients_from_the_logged_graph(
    tf, logs, batch, run_graph, tmp_path, demo
):
    events = (
        event
        for path in (logs / demo).rglob("*tfevents*")
        for event in tf.compat.v1.train.summary_iterator(str(path))
    )
    (graph_def,) = (tf.compat.v1.GraphDef.FromString(event.graph_def) for event in events if event.graph_def)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
        operations = graph.get_operations()
        updates = [op for op in operations if op.type.startswith("Apply")]
        variables = [op.inputs[0] for op in updates]
        loss = graph.get_tensor_by_name(LOSSES[demo])
        by_tensorflow = [loss, *tf.gradients(loss, variables)]
    for update in updates:
        # Else TensorFlow would race: its updates write in place, while other gradients read.
        (gate,) = update.control_inputs
        assert set(gate.control_inputs) == {op.inputs[-1].op for op in updates}
    by_us = [loss, *(op.inputs[-1] for op in updates)]

    draw = np.random.default_rng(2)
    weights = {variable.op.name: draw.normal(0, 0.1, variable.shape).astype("f") for variable in variables}
    tf.raw_ops.SaveV2(
        prefix=f"{tmp_path}/random",
        tensor_names=list(weights),
        shape_and_slices=[""] * len(weights),
        tensors=list(weights.values()),
    )
    placeholders = [op.outputs[0].name for op in operations if op.type == "Placeholder"]
    feeds = dict(zip(placeholders, [*batch, np.float32(0.9)], strict=False))
    for op in operations:
        if op.type == "RandomUniform" and op.name.startswith("dropout/"):
            feeds[op.outputs[0].name] = draw.random((8, 500), np.float32)

    ours = run_graph(logs / demo, feeds, [tensor.name for tensor in by_us], "--checkpoint=random")
    with tf.compat.v1.Session(graph=graph) as session:
        for key, value in weights.items():
            initializer = graph.get_operation_by_name(f"{key}/Assign")
            session.run(initializer, {initializer.inputs[1]: value})
        for fetches in (by_tensorflow, by_us):
            for our, their, tensor in zip(ours, session.run(fetches, feeds), fetches, strict=True):
                assert_close(our, their, tensor.name)


def test_no_stray_node_clutters_the_top_level(run, logs):
    tensors = json.loads(run("gradweave", "graph", logs / "mnist_summaries", "--json").stdout)["tensors"]
    # TensorBoard does not draw a merge.
    boxes = {tensor["name"].split("/")[0] for tensor in tensors if tensor["op"] != "MergeSummary"}
    assert boxes == {
        "input",
        "input_reshape",
        "layer1",
        "dropout",
        "layer2",
        "cross_entropy",
        "train",
        "accuracy",
    }


def test_tensorflow_reads_lenets_variables_and_slots(tf, run, logs, tmp_path):
    reader = tf.train.load_checkpoint(str(logs / "mnist_lenet"))
    shapes = {
        key: shape
        for key, shape in reader.get_variable_to_shape_map().items()
        if not key.startswith("gradweave/")
    }
    assert shapes == {
        **{key + slot: shape for key, shape in LENET_SHAPES.items() for slot in ("", "/Adam", "/Adam_1")},
        "train/beta1_power": [],
        "train/beta2_power": [],
    }
    assert reader.get_tensor("train/beta1_power") == pytest.approx(0.9**21)
    flags = [f"--tensor={key}={index}.npy" for index, key in enumerate(shapes)]
    run("gradweave", "checkpoint", logs / "mnist_lenet", *flags, cwd=tmp_path)
    for index, key in enumerate(shapes):
        np.testing.assert_array_equal(reader.get_tensor(key), np.load(tmp_path / f"{index}.npy"))

    # The frozen graph got its values from the live session, and not from the checkpoint.
    frozen = tf.compat.v1.GraphDef.FromString((logs / "mnist_lenet/lenet.pb").read_bytes())
    constants = {node.name: node.attr["value"].tensor for node in frozen.node}
    for key in LENET_SHAPES:
        np.testing.assert_array_equal(reader.get_tensor(key), tf.make_ndarray(constants[key]))


def test_tensorflow_trains_on_from_lenets_meta_file_and_hands_back(
    tf, run, logs, flags, batch, run_graph, tmp_path
):
    prefix = f"{logs}/mnist_lenet/model.ckpt-20"
    feeds = dict(zip(["input:0", "y_:0"], batch, strict=True))
    loss = LOSSES["mnist_lenet"]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        saver = tf.compat.v1.train.import_meta_graph(f"{prefix}.meta")
        saver.restore(session, prefix)
        assert {variable.op.name for variable in tf.compat.v1.trainable_variables()} == set(LENET_SHAPES)
        first = session.run(loss, feeds)
        for _ in range(3):
            session.run("train/Adam", feeds)
        last = session.run(loss, feeds)
        saver.save(session, f"{tmp_path}/back/model.ckpt", global_step=23)
    assert last < 0.9 * first
    (ours,) = run_graph(
        f"{prefix}.meta", feeds, [loss], f"--checkpoint={prefix}", "--target=train/Adam", "--steps=3"
    )
    assert_close(ours, last, "the loss after three more steps")

    resumed = run("mnist_lenet", *flags, "--steps=25", "--resume", "--logdir", tmp_path / "back")
    assert "after step 23" in resumed.stderr
    assert tf.train.load_variable(f"{tmp_path}/back", "train/beta1_power") == pytest.approx(0.9**26)


OPENCV = """
import cv2, numpy, sys
network = cv2.dnn.readNetFromTensorflow(sys.argv[1])
network.setInput(numpy.load("feed0.npy").reshape(-1, 1, 28, 28))  # It takes pictures, channels first.
numpy.save("opencv.npy", network.forward())
"""


def test_tensorflow_opencv_and_the_command_agree_on_lenet_pb(tf, logs, batch, run_graph, tmp_path):
    python = os.environ.get("GRADWEAVE_OPENCV_PYTHON") or pytest.skip(
        "OpenCV is not installed: use ./run test"
    )
    frozen = logs / "mnist_lenet/lenet.pb"
    images = batch[0] / 10  # Brighter noise would leave one class with all the probability.
    (ours,) = run_graph(frozen, {"input": images}, ["out"])
    assert np.sort(ours)[:, -2].min() > 0.01
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(frozen.read_bytes()), name="")
        assert_close(ours, session.run("out:0", {"input:0": images}), "TensorFlow")
    subprocess.run([python, "-c", OPENCV, frozen], cwd=tmp_path, check=True)
    assert_close(ours, np.load(tmp_path / "opencv.npy"), "OpenCV")


def test_the_command_freezes_lenet_as_the_demo_does(run, logs, tmp_path):
    folder = logs / "mnist_lenet"
    run(
        "gradweave",
        "freeze",
        folder / "graph.pbtxt",
        "--checkpoint",
        folder,
        "--output=out",
        "--out=g.pb",
        cwd=tmp_path,
    )
    assert (tmp_path / "g.pb").read_bytes() == (folder / "lenet.pb").read_bytes()
    run(
        "gradweave",
        "freeze",
        folder,
        "--checkpoint",
        folder,
        "--output",
        "out",
        "y_",
        "--out=g.pb",
        cwd=tmp_path,
    )
    assert json.loads(run("gradweave", "graph", tmp_path / "g.pb", "--json").stdout)["inputs"] == [
        "input:0",
        "y_:0",
    ]


def kill_after_a_change(command, folder, pattern, delay):
    """Kills the command `delay` seconds after it makes a file like `pattern`. False if it ends first."""
    before = set(folder.glob(pattern))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None and set(folder.glob(pattern)) <= before:
            time.sleep(0.001)
        time.sleep(delay)
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
    return process.returncode != 0


@pytest.fixture(scope="module")
def harried(program, run, flags, logs):
    """LeNet's log directory after kills as it starts, trains and saves."""
    folder = logs / "harried"
    arguments = [*flags, f"--logdir={folder}", "--resume", "--checkpoint-every=3"]
    draw = random.Random(3)
    moments = 4 * [("*tfevents*", 0.02), ("*.meta", 0.02), ("*.index", 0.04), (".gradweave-*", 0.04)]
    kills = sum(
        kill_after_a_change([program("mnist_lenet"), *arguments], folder, pattern, draw.uniform(0, longest))
        for pattern, longest in moments
    )
    assert kills >= 4
    run("mnist_lenet", *arguments)
    return folder


def test_kills_and_resumes_end_in_the_same_bits(logs, harried):
    for name in ("model.ckpt-20.data-00000-of-00001", "model.ckpt-20.index", "lenet.pb"):
        assert (harried / name).read_bytes() == (logs / "mnist_lenet" / name).read_bytes(), name
    assert not list(harried.glob("*.tmp"))


@pytest.fixture(scope="module", params=LOADERS)
def board(request, tensorboard_program, logs, harried):
    with tensorboard(tensorboard_program, logs, request.param) as served:
        yield served


def test_kills_and_resumes_leave_one_unbroken_curve(board):
    expected = board.curve("mnist_lenet", "Cross_Entropy", 20)
    assert [step for step, _ in expected] == list(range(1, 21))
    assert board.curve("harried", "Cross_Entropy", 20) == expected


def test_tensorboard_serves_the_graph_scalars_histograms_and_images(tf, board):
    train = "mnist_summaries/train"
    assert len(board.curve(train, "layer1/weights/summaries/stddev", 20)) == 20
    assert [step for step, _ in board.curve("mnist_summaries/test", "accuracy/accuracy", 20)] == [10, 20]
    for name in (train, "mnist_logreg", "mnist_lenet", "harried"):
        assert b'key: "_output_shapes"' in eventually(
            lambda name=name: board.raw("graphs/graph", run=name), name
        )

    _, _, buckets = board.get("histograms/histograms", run=train, tag="layer1/weights/summaries/histogram")[0]
    assert sum(count for _, _, count in buckets) == pytest.approx(784 * 500)
    image = board.get("images/images", run=train, tag="input_reshape/input/image/9")[0]
    key = image["query"].removeprefix("blob_key=")
    pixels = tf.io.decode_png(board.raw("images/individualImage", blob_key=key)).numpy()
    assert (pixels.shape, pixels.min()) == ((28, 28, 1), 0)
    assert pixels.max() >= 254


@pytest.mark.parametrize("loader", LOADERS)
def test_a_running_tensorboard_follows_a_running_training(
    program, tensorboard_program, data, tmp_path, loader
):
    command = [
        program("mnist_lenet"),
        f"--data={data}",
        f"--logdir={tmp_path}/run",
        "--steps=1000000",
        "--threads=1",
    ]
    with tensorboard(tensorboard_program, tmp_path, loader) as board, subprocess.Popen(command) as training:
        try:

            def last_step():
                return board.get("scalars/scalars", run="run", tag="Cross_Entropy")[-1][1]

            first = last_step()
            assert eventually(lambda: last_step() > first, "a new point")
            assert training.poll() is None
        finally:
            training.kill()
