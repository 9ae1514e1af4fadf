"""Files that TensorFlow wrote read as tests/fixtures/tensorflow/expected.json says."""

import json
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/tensorflow"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
CONVNET = FIXTURES / "tf1_convnet/model.ckpt-3"


def array(entry):
    return np.array(entry["values"], np.float32).reshape(entry["shape"])


def stored_bytes(values, entry):
    if entry["dtype"] == "string":
        # NumPy drops the zeros at a string's end.
        return b"".join(
            text.ljust(size, b"\0") for text, size in zip(values.flat, entry["lengths"], strict=True)
        )
    if entry["dtype"] == "bfloat16":
        return (values.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    return values.tobytes()


@pytest.mark.parametrize("prefix", EXPECTED["checkpoints"])
def test_checkpoint(run, tmp_path, prefix):
    expected = EXPECTED["checkpoints"][prefix]
    listing = json.loads(run("gradweave", "checkpoint", FIXTURES / prefix, "--json").stdout)
    assert listing == [
        {"name": key, "dtype": entry["dtype"], "shape": entry["shape"]}
        for key, entry in sorted(expected.items())
    ]
    flags = [f"--tensor={key}={tmp_path}/{index}.npy" for index, key in enumerate(expected)]
    run("gradweave", "checkpoint", (FIXTURES / prefix).parent, *flags)
    for index, (key, entry) in enumerate(expected.items()):
        values = np.load(tmp_path / f"{index}.npy")
        assert list(values.shape) == entry["shape"], key
        assert zlib.crc32(stored_bytes(values, entry)) == entry["crc32"], key


@pytest.mark.parametrize("name", ["convnet_frozen.pb", "convnet_frozen.pbtxt", "keras_frozen.pb"])
def test_frozen_graph(run, tmp_path, name):
    expected = EXPECTED["graphs"][name.removesuffix("txt")]
    listing = json.loads(run("gradweave", "graph", FIXTURES / name, "--json").stdout)
    assert Counter(tensor["op"] for tensor in listing["tensors"]) == Counter(expected["ops"]) - Counter(
        NoOp=1
    )
    assert listing["inputs"] == list(expected["inputs"])
    assert listing["outputs"] == list(expected["outputs"])[:1]
    assert listing["unsupported"] == []

    ((feed, value),) = expected["inputs"].items()
    np.save(tmp_path / "in.npy", array(value))
    for fetch, value in expected["outputs"].items():
        run(
            "gradweave",
            "run",
            FIXTURES / name,
            f"--feed={feed}=in.npy",
            f"--fetch={fetch}=out.npy",
            cwd=tmp_path,
        )
        np.testing.assert_allclose(np.load(tmp_path / "out.npy"), array(value), atol=1e-5)


def check_value(value, expected):
    data = bytes.fromhex(value.get("bytes", ""))
    found = {**value, "crc32": zlib.crc32(data), "png_crc32": zlib.crc32(data)}
    if expected["kind"] == "simple_value":
        found["value"] = float(np.frombuffer(data, np.float32)[0])
    # The checksum covers a tensor's values.
    fields = expected.keys() - {"kind", "values", "values_hex", "lengths"}
    assert {field: found[field] for field in fields} == {field: expected[field] for field in fields}


@pytest.mark.parametrize("name", EXPECTED["events"])
def test_event_file(run, name):
    events = [json.loads(line) for line in run("dump_events", FIXTURES / name).stdout.splitlines()]
    for event, expected in zip(events, EXPECTED["events"][name], strict=True):
        assert (event["step"], event["kind"]) == (expected["step"], expected["kind"])
        assert event["nodes"] == expected.get("nodes", 0)
        if "value" in expected:
            assert bytes.fromhex(event["content"]).decode() == expected["value"]
        for value, expected_value in zip(event["values"], expected.get("values", []), strict=True):
            check_value(value, expected_value)


@pytest.fixture
def batch():
    images = array(EXPECTED["graphs"]["convnet_frozen.pb"]["inputs"]["input:0"])
    return {
        "input:0": images,
        "y_:0": np.eye(3, dtype=np.float32)[EXPECTED["tf1_convnet_training"]["labels"]],
    }


@pytest.fixture
def train_convnet(run, tmp_path, batch):
    """train_convnet(steps, fetches, *flags) runs the fixture's training graph, and then the fetches."""
    for index, value in enumerate(batch.values()):
        np.save(tmp_path / f"feed{index}.npy", value)

    def train(steps, fetches, *flags):
        flags += tuple(f"--feed={name}=feed{index}.npy" for index, name in enumerate(batch))
        flags += tuple(f"--fetch={name}={index}.npy" for index, name in enumerate(fetches))
        run("gradweave", "run", f"{CONVNET}.meta", "--target=Adam", f"--steps={steps}", *flags, cwd=tmp_path)
        return [np.load(tmp_path / f"{index}.npy") for index in range(len(fetches))]

    return train


def test_replaying_tensorflows_training_gives_its_losses_and_its_checkpoint(tf, tmp_path, train_convnet):
    training = EXPECTED["tf1_convnet_training"]
    names, values = list(training["initial"]), [array(entry) for entry in training["initial"].values()]
    tf.raw_ops.SaveV2(
        prefix=f"{tmp_path}/first", tensor_names=names, shape_and_slices=[""] * 6, tensors=values
    )
    start = ["--init=init", "--checkpoint=first"]
    losses = [train_convnet(steps, ["loss"], *start)[0] for steps in range(3)]
    np.testing.assert_allclose(losses, training["loss_before_each_step"], atol=1e-5)

    keys = list(EXPECTED["checkpoints"]["tf1_convnet/model.ckpt-3"])
    for key, value in zip(keys, train_convnet(3, keys, *start), strict=True):
        np.testing.assert_allclose(value, tf.train.load_variable(str(CONVNET), key), atol=1e-5, err_msg=key)


def test_training_goes_on_from_tensorflows_checkpoint_as_in_tensorflow(tf, batch, train_convnet):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.import_meta_graph(f"{CONVNET}.meta").restore(session, str(CONVNET))
        for steps in range(5):
            loss, step = train_convnet(steps, ["loss", "global_step"], f"--checkpoint={CONVNET}")
            assert loss == pytest.approx(session.run("loss:0", batch), abs=1e-5)
            assert step == 3 + steps
            session.run("Adam", batch)


def test_freezing_gives_tensorflows_frozen_graph(tf, run, tmp_path):
    run(
        "gradweave",
        "freeze",
        f"{CONVNET}.meta",
        "--checkpoint",
        CONVNET,
        "--output=out",
        "--out",
        tmp_path / "g.pb",
    )

    def nodes(path):
        return {
            node.name: (
                node.op,
                list(node.input),
                node.op == "Const" and tf.make_ndarray(node.attr["value"].tensor).tolist(),
            )
            for node in tf.compat.v1.GraphDef.FromString(path.read_bytes()).node
        }

    assert nodes(tmp_path / "g.pb") == nodes(FIXTURES / "convnet_frozen.pb")
