"""What TensorBoard without TensorFlow serves from our files, under both of its loaders."""

import csv
import io
import sys
from pathlib import Path

import numpy as np
import pytest
from board import LOADERS, eventually, tensorboard


@pytest.fixture(scope="module")
def logdir(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    run("log_samples", folder / "before")
    return (folder / "before").rename(folder / 'moved "here" ü')


@pytest.fixture(scope="module", params=LOADERS)
def board(request, tensorboard_program, logdir):
    with tensorboard(tensorboard_program, logdir, request.param) as served:
        # The projector looks for its files only when the set of runs changes.
        eventually(lambda: len(served.get("scalars/tags")) == 6, "all runs")
        yield served


def test_tensorflow_accepts_every_checksum(tf, logdir):
    counts = [
        len(list(tf.compat.v1.train.summary_iterator(str(path)))) for path in logdir.rglob("*tfevents*")
    ]
    assert sorted(counts) == [3, 3, 3, 7, 11, 23, 151]


def test_tags_stay_text(board):
    assert set(board.get("scalars/tags")["plain"]) == {'größe, "a b"', "=1+1", "caf\ufffd"}
    assert board.curve("plain", 'größe, "a b"', 1) == [(1, 1.5)]


def test_tags_stay_text_in_csv(run, logdir):
    rows = list(csv.reader(io.StringIO(run("gradweave", "events", logdir / "plain", "--csv").stdout)))
    assert rows[0] == ["run", "tag", "step", "wall_time", "value"]
    assert [(row[1], row[4]) for row in rows[1:]] == [
        ("'=1+1", "2"),
        ("caf\ufffd", "3"),
        ('größe, "a b"', "1.5"),
    ]


def test_a_resumed_run_has_one_point_per_step(board):
    assert board.curve("resumed", "attempt", 120) == [
        (step, 1 if step <= 100 else 2) for step in range(1, 121)
    ]


@pytest.mark.parametrize(
    ("tag", "count"), [("partly_finite", 2), ("all_nan", 0), ("empty", 0), ("all_equal", 3)]
)
def test_odd_histograms(board, tag, count):
    ((_, _, buckets),) = board.get("histograms/histograms", run="plain", tag=tag)
    assert sum(bucket[2] for bucket in buckets) == count
    assert all(left <= right for left, right, _ in buckets)
    assert len(board.get("distributions/distributions", run="plain", tag=tag)) == 1


def test_text_is_literal_and_markdown_is_not(board):
    literal = board.get("text/text", run="plain", tag="literal")[0]["text"]
    assert "*not bold* &lt;b&gt;x&lt;/b&gt;\n```\n# y" in literal
    assert "<strong>bold</strong>" in board.get("text/text", run="plain", tag="formatted")[0]["text"]


def test_pr_curve(board):
    (curve,) = board.get("pr_curves/pr_curves", run="plain", tag="curve")["plain"]
    assert curve["thresholds"] == [0, 0.5, 1]
    assert curve["precision"] == pytest.approx([3 / 4, 2 / 3, 1])
    assert curve["recall"] == pytest.approx([1, 2 / 3, 1 / 3])


def test_a_sweep_is_a_table_with_its_metrics(board):
    query = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
    groups = board.get("hparams/session_groups", query)["sessionGroups"]
    assert [(group["hparams"], group["metricValues"][0]["value"]) for group in groups] == [
        ({"width": 16, "optimizer": "sgd", "shuffle": False}, 0.125),
        ({"width": 32, "optimizer": "adam", "shuffle": False}, 0.25),
        ({"width": 64, "optimizer": "adam", "shuffle": True}, 0.5),
    ]


def test_a_profile_names_the_users_nodes(board):
    stats = board.raw("graphs/run_metadata", run="model", tag="step_3").decode()
    assert 'node_name: "x"' in stats
    assert all(
        text in stats for text in ('"hidden/MatMul"', '"hidden/activation"', "total_bytes: 256", "CPU:0")
    )


def test_the_projector_serves_every_epoch_after_a_move(tf, board):
    embeddings = board.get("projector/info", run="model")["embeddings"]
    assert [entry["tensorName"] for entry in embeddings] == [
        f"spiral/step_{epoch:08}" for epoch in (1, 2, 10)
    ]
    for entry, epoch in zip(embeddings, (1, 2, 10), strict=True):
        where = {"run": "model", "name": entry["tensorName"]}
        points = np.frombuffer(board.raw("projector/tensor", **where), np.float32).reshape(
            entry["tensorShape"]
        )
        np.testing.assert_allclose(points[:, 1], np.sin(0.05 * epoch * np.arange(60)), atol=1e-5)

    labels = board.raw("projector/metadata", **where).decode().splitlines()
    assert (len(labels), labels[:3]) == (60, ["pöint 0", "(blank)", "pöint 2"])
    assert entry["sprite"]["singleImageDim"] == [6, 4]
    sheet = tf.io.decode_png(board.raw("projector/sprite_image", **where)).numpy()
    assert sheet[::4, ::6, 0].flatten().tolist() == [*range(0, 240, 4), 0, 0, 0, 0]


def test_the_command_projects_each_of_tensorflows_checkpoints(tf, run, tensorboard_program, tmp_path):
    table = tf.Variable(np.zeros((3, 2), np.float32))
    for step in (1, 2):
        table.assign_add([[1, 2], [3, 4], [5, 6]])
        tf.compat.v1.train.Saver({"words/W": table}).save(
            None, f"{tmp_path}/run/model.ckpt", global_step=step
        )
    (tmp_path / "labels.tsv").write_bytes("\ufeffword\tcount\r\nthé\t3\r\n\t2\r\nend\t1\r\n\r\n".encode())
    names = run(
        "gradweave", "projector", "run", "--tensor=words/W", "--labels=labels.tsv", cwd=tmp_path
    ).stdout.split()
    assert names == ["words/W/model.ckpt-1", "words/W/model.ckpt-2"]

    with tensorboard(tensorboard_program, tmp_path) as board:
        assert board.get("projector/runs") == ["run"]
        for step, name in enumerate(names, 1):
            points = np.frombuffer(board.raw("projector/tensor", run="run", name=name), np.float32)
            assert points.tolist() == [step * value for value in range(1, 7)]
        labels = board.raw("projector/metadata", run="run", name=name).decode()
        assert labels == "word\tcount\nthé\t3\n(blank)\t2\nend\t1\n"


def test_the_classic_config_shows_a_chosen_checkpoint_where_tensorflow_is_installed(run, tmp_path):
    folder = tmp_path / 'a "b" ü'
    run("log_samples", folder, "classic")
    with tensorboard(Path(sys.executable).with_name("tensorboard"), folder) as board:
        (entry,) = board.get("projector/info", run=".")["embeddings"]
        points = np.frombuffer(board.raw("projector/tensor", run=".", name=entry["tensorName"]), np.float32)
    assert (entry["tensorName"], points.tolist()) == ("table", [1] * 6)
