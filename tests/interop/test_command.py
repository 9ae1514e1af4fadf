"""The `gradweave` command's output, and its exit status on bad input and wrong calls."""

import json
import pickle
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/tensorflow"


@pytest.fixture
def gradweave(run, tmp_path):
    """Runs a line of arguments in a folder that has links to the fixtures."""
    for path in FIXTURES.iterdir():
        (tmp_path / path.name).symlink_to(path)
    np.save(tmp_path / "images.npy", np.ones((2, 64)))
    np.save(tmp_path / "wide.npy", np.ones((2, 65)))
    (tmp_path / "labels.txt").write_text("a\nb\n")
    return lambda line, status=0: run("gradweave", *line.split(), status=status, cwd=tmp_path)


@pytest.mark.parametrize("source", ["tf1_convnet/model.ckpt-3.meta", "tf1_convnet", "events_tf1"])
def test_graph_lists_tensors_inputs_and_outputs(gradweave, source):
    lines = gradweave(f"graph {source} --prefix fc/").stdout.splitlines()
    assert ["fc/logits:0", "BiasAdd", "float32", "[?,", "3]"] in [line.split() for line in lines]
    assert all(line.startswith("fc/") for line in lines[:-4])
    assert lines[-3:] == ["inputs: input:0 y_:0", "outputs: out:0 loss:0", "unsupported: RestoreV2 SaveV2"]


def test_graph_counts_parameters_and_arithmetic_by_scope(gradweave):
    listing = json.loads(gradweave("graph convnet_frozen.pb --json").stdout)
    shapes = {tensor["name"]: tensor["shape"] for tensor in listing["tensors"]}
    whole, *scopes = listing["scopes"]
    (dense,) = (scope for scope in scopes if scope["name"] == "fc")
    weights = np.prod(shapes["fc/W:0"])
    assert dense == {"name": "fc", "parameters": weights + 3, "flops": 2 * weights, "output": [None, 3]}
    assert whole["flops"] > dense["flops"]
    assert whole["parameters"] == sum(scope["parameters"] for scope in scopes if "/" not in scope["name"])
    rows = [line.split() for line in gradweave("graph convnet_frozen.pb --scope fc").stdout.splitlines()]
    assert rows[0] == ["scope", "parameters", "FLOP", "output"]
    assert rows[1][:2] == ["fc", str(weights + 3)]
    assert "nothing in a scope 'fd'" in gradweave("graph convnet_frozen.pb --scope fd", status=1).stderr


def test_checkpoint_prints_a_tensor(gradweave):
    assert gradweave("checkpoint tf1_sharded --tensor c:0").stdout == "c:0  int32 [4]\n[0, 1, 2, 3]\n"
    assert gradweave("checkpoint tf1_sharded").stdout.splitlines()[0].split() == ["a", "float32", "[2,", "3]"]


def test_events_lists_tags_and_prints_scalars(gradweave):
    rows = [line.split() for line in gradweave("events events_tf2").stdout.splitlines()]
    assert [".", "metrics/acc", "scalars", "3", "0..2", "0.5"] in rows
    rows = [line.split(",") for line in gradweave("events events_tf2 --tag loss").stdout.splitlines()]
    assert [(row[2], row[4]) for row in rows] == [
        ("step", "value"),
        ("0", "1"),
        ("1", "0.5"),
        ("2", "0.33333334"),
    ]


def test_run_differentiates_and_times(gradweave, tmp_path):
    line = "run convnet_frozen.pb --feed input=images.npy --fetch fc/logits --gradient fc/b=slope.npy --time"
    assert json.loads(gradweave(line).stdout.splitlines()[-1])["ms"] > 0
    assert np.load(tmp_path / "slope.npy").tolist() == [2, 2, 2]


def test_run_initialises_all_variables_and_feeds_plain_numbers(gradweave):
    result = gradweave(
        "run tf1_convnet --init-all --feed Adam/value=5 --fetch global_step --fetch Adam/value"
    )
    assert result.stdout.split("\n")[1::2] == ["0", "5"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"a"\r\nb\r\n\r\n', '"a"\nb\n'),
        ("\nb", "(blank)\nb\n"),
        ("x\ty\na\t1\n \n\t\nb\n", "x\ty\na\t1\nb\t(blank)\n"),
        ('"x"\t"y"\n"say ""é"""\t1\n"b"\t2\n', 'x\ty\nsay "é"\t1\nb\t2\n'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_projector_reads_labels_as_people_save_them(gradweave, tmp_path, text, expected, encoding):
    (tmp_path / "labels.txt").write_bytes(text.encode(encoding))
    gradweave("projector out --tensor a --checkpoint tf1_sharded --labels labels.txt")
    (labels,) = (tmp_path / "out/projector").glob("*labels.tsv")
    assert labels.read_text("utf-8") == expected


def test_names_from_a_file_cannot_control_the_terminal(gradweave, tmp_path):
    (tmp_path / "g.pbtxt").write_text(r'node { name: "a" op: "Odd\033[2J\"\377" }')
    assert r'Odd\x1b[2J"\xff' in gradweave("graph g.pbtxt").stdout
    assert json.loads(gradweave("graph g.pbtxt --json").stdout)["unsupported"] == ['Odd\033[2J"\377']


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("graph nothing.pb", "'nothing.pb': No such file"),
        ("graph images.npy", "is not a GraphDef"),
        ("graph dtypes", "no event file with a graph"),
        ("graph convnet_frozen.pb --prefix zz", "begins with 'zz'"),
        ("checkpoint events_tf1", "no checkpoint in the folder"),
        ("checkpoint tf1_convnet --tensor W", "did you mean 'conv1/W'"),
        ("checkpoint tf1_convnet --tensor fc/b=no/b.npy", "no/b.npy"),
        ("events dtypes", "no event file"),
        ("events events_tf2 --tag note", "scalars with the tag 'note'"),
        ("freeze tf1_convnet --checkpoint tf1_sharded --output out --out g.pb", "'fc/b' is missing"),
        ("freeze tf1_convnet --checkpoint tf1_convnet --output out Adam --out g.pb", "writes a variable"),
        ("run convnet_frozen.pb --fetch out", "'input' (float32 [?, 64]) was not fed"),
        ("run convnet_frozen.pb --feed input=wide.npy --fetch out", "was fed [2, 65]"),
        ("run convnet_frozen.pb --feed input=images.npy --fetch logits", "did you mean 'fc/logits'"),
        ("run tf1_convnet --feed input=images.npy --fetch out", "has no value"),
        ("run tf1_convnet --checkpoint tf1_convnet --target save/control_dependency", "cannot run: SaveV2"),
        ("projector out --tensor emb --checkpoint tf1_partitioned --labels labels.txt", "200 points, but"),
        ("projector out --tensor plain --checkpoint tf1_partitioned", "at least 2 points"),
    ],
)
def test_bad_input_gets_one_message_and_status_1(gradweave, tmp_path, line, message):
    before = set(tmp_path.iterdir())
    (complaint,) = gradweave(line, status=1).stderr.splitlines()
    assert message in complaint
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    "line",
    [
        "",
        "nonsense",
        "graph",
        "graph a b",
        "freeze g.pb --output out",
        "run g.pb",
        "run g.pb --fetch a --steps -1",
        "run g.pb --fetch a --feed x",
        "run g.pb --target a --gradient x",
        "fetch imagenet",
    ],
)
def test_a_wrong_call_gets_status_2(gradweave, line):
    assert gradweave(line, status=2).stderr


@pytest.mark.parametrize("name", ["graph", "checkpoint", "events", "freeze", "run", "projector", "fetch"])
def test_help(gradweave, name):
    assert f"  {name} " in gradweave("--help").stdout
    assert f"Usage: gradweave {name}" in gradweave(f"{name} --help").stdout


def test_output_that_cannot_be_written_is_no_signal(program):
    command = [program("gradweave"), "graph", FIXTURES / "tf1_convnet"]
    with open("/dev/full", "w") as full:
        assert subprocess.run(command, stdout=full, stderr=subprocess.DEVNULL).returncode == 1
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_events_follows_links_and_says_what_it_leaves_out(tf, gradweave, tmp_path):
    with tf.summary.create_file_writer(f"{tmp_path}/elsewhere").as_default():
        for step in [0, 1, 2, 0, 1, 2]:
            tf.summary.scalar("loss", 1, step)
        tf.summary.flush()
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "logs/circle").symlink_to(tmp_path / "logs")
    result = gradweave("events logs --csv")
    assert [line.split(",")[0] for line in result.stdout.splitlines()] == ["run"] + ["linked"] * 3
    assert "3 points are left out" in result.stderr


def test_a_format_that_is_not_read_is_named_with_a_way_to_convert_it(tf, gradweave, tmp_path):
    model = tf.keras.Sequential([tf.keras.Input([2]), tf.keras.layers.Dense(1)])
    model.save(tmp_path / "m.keras")
    model.save(tmp_path / "m.h5")
    with zipfile.ZipFile(tmp_path / "m.pt", "w") as archive:
        archive.writestr("m/data.pkl", pickle.dumps({}))
    double = tf.function(lambda x: 2 * x).get_concrete_function(tf.TensorSpec([1]))
    (tmp_path / "m.tflite").write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([double]).convert())
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        session.run(v1.Variable(1.0).initializer)
        for sharded in [False, True]:
            (tmp_path / str(sharded)).mkdir()
            v1.train.Saver(write_version=1, sharded=sharded).save(session, f"{tmp_path}/{sharded}/m.ckpt")

    for name, kind in {"m.keras": "Keras", "m.h5": "HDF5", "m.pt": "PyTorch", "m.tflite": "Lite"}.items():
        for subcommand in ["graph", "checkpoint"]:
            assert kind in gradweave(f"{subcommand} {name}", status=1).stderr.partition("does not read")[0]
    for path in ["False", "False/m.ckpt", "True", "True/m.ckpt"]:
        assert "V1 format" in gradweave(f"checkpoint {path}", status=1).stderr
