"""The demos, run as a user runs them: their results on real data, and what they do with bad input."""

import gzip
import math
import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest

IMAGE_DEMOS = ["mnist_logreg", "mnist_summaries", "mnist_lenet", "fashion_sequential"]
DEMOS = [*IMAGE_DEMOS, "word2vec"]


def costs(result):
    return [float(cost) for cost in re.findall(r"^Epoch: \d{4} cost= (\S+)$", result.stdout, re.MULTILINE)]


def accuracy(result):
    return float(re.fullmatch(r"Accuracy: (\d\.\d{4})", result.stdout.splitlines()[-1])[1])


def saved(folder, step):
    return (folder / f"model.ckpt-{step}.data-00000-of-00001").read_bytes()


@pytest.fixture(scope="module")
def small(tmp_path_factory, fashion_mnist):
    """small[demo] are the flags that give it an epoch of a few steps."""
    folder = tmp_path_factory.mktemp("small")
    images = gzip.decompress((fashion_mnist / "t10k-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((fashion_mnist / "t10k-labels-idx1-ubyte.gz").read_bytes())
    x, y = np.frombuffer(images[16:], np.uint8).reshape(-1, 28, 28), np.frombuffer(labels[8:], np.uint8)
    np.savez(folder / "set.npz", x_train=x[:400], y_train=y[:400], x_test=x[400:450], y_test=y[400:450])
    (folder / "text.txt").write_text("the quick brown fox jumps over the lazy dog\n" * 30)
    return {demo: ["--data", folder / "set.npz"] for demo in IMAGE_DEMOS} | {
        "word2vec": ["--text", folder / "text.txt"]
    }


def test_logreg_prints_the_costs_of_tensorflow(run, mnist, tmp_path):
    result = run("mnist_logreg", "--no-shuffle", "--data", mnist, "--logdir", tmp_path)
    expected = [29.8605, 21.7911, 20.7758, 20.2228, 19.8515, 19.5757, 19.3584, 19.1803, 19.0303, 18.9014]
    assert costs(result) == pytest.approx(expected, abs=0.02)
    assert accuracy(result) == pytest.approx(0.9108, abs=0.002)


def test_logreg_stays_finite_on_fashion_mnist(run, fashion_mnist, tmp_path):
    result = run("mnist_logreg", "--data", fashion_mnist, "--logdir", tmp_path)
    assert len(costs(result)) == 10
    assert all(map(math.isfinite, costs(result)))
    assert accuracy(result) > 0.7


@pytest.mark.parametrize(("demo", "least"), [("mnist_summaries", 0.965), ("mnist_lenet", 0.955)])
def test_accuracy_on_mnist(run, mnist, tmp_path, demo, least):
    assert accuracy(run(demo, "--data", mnist, "--logdir", tmp_path)) >= least


def test_sequential_reaches_its_accuracy(run, fashion_mnist, tmp_path):
    result = run("fashion_sequential", "--data", fashion_mnist, "--logdir", tmp_path)
    assert len(costs(result)) == 5
    assert accuracy(result) >= 0.85


def test_sequential_lists_its_tensors(run, small, tmp_path):
    def listed(*prefix):
        result = run(
            "fashion_sequential", "--list-tensors", *prefix, *small["fashion_sequential"], cwd=tmp_path
        )
        return {line.split()[0]: " ".join(line.split()[1:]) for line in result.stdout.splitlines()}

    model, everything = listed("sequential"), listed()
    assert model["sequential/dense/MatMul:0"] == "[?, 32] float32"
    assert model["sequential/dense_1/kernel:0"] == "[32, 10] float32"
    assert all(re.match("sequential/(?!.*(Adam|Initializer|Assign))", name) for name in model)
    assert {name.split("/")[0] for name in everything} >= {"sequential", "loss", "metrics", "train"}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("demo", DEMOS)
def test_the_weights_have_the_same_bytes_at_any_thread_count(run, small, tmp_path, demo):
    for threads in ["1", "2", "3", "8"]:
        run(demo, *small[demo], "--steps", 5, "--threads", threads, "--logdir", tmp_path / threads)
        assert saved(tmp_path / threads, 5) == saved(tmp_path / "1", 5)
    run(demo, *small[demo], "--steps", 5, "--seed", 1, "--logdir", tmp_path / "other")
    assert saved(tmp_path / "other", 5) != saved(tmp_path / "1", 5)


@pytest.mark.parametrize("demo", DEMOS)
def test_a_resumed_run_ends_like_one_that_was_left_alone(run, small, tmp_path, demo):
    whole = run(demo, *small[demo], "--steps", 15, "--logdir", tmp_path / "whole")
    flags = [*small[demo], "--resume", "--logdir", tmp_path / "parts"]
    parts = [run(demo, *flags, "--steps", steps) for steps in [3, 9, 15, 15]]
    assert saved(tmp_path / "parts", 15) == saved(tmp_path / "whole", 15)
    assert [cost for part in parts for cost in costs(part)] == costs(whole) != []
    assert parts[-1].stdout.splitlines()[-1] == whole.stdout.splitlines()[-1]


@pytest.mark.parametrize("demo", ["mnist_logreg", "fashion_sequential"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run(program, run, small, tmp_path, demo, stop):
    command = [program(demo), *small[demo], "--epochs", "1000000", "--logdir", tmp_path / "a"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(stop)
        assert "--resume" in process.communicate()[1]
    assert process.returncode == 128 + stop
    steps = max(int(file.stem.split("-")[1]) for file in (tmp_path / "a").glob("*.index")) + 2
    assert (
        "Resuming" in run(demo, *small[demo], "--steps", steps, "--resume", "--logdir", tmp_path / "a").stderr
    )
    run(demo, *small[demo], "--steps", steps, "--logdir", tmp_path / "b")
    assert saved(tmp_path / "a", steps) == saved(tmp_path / "b", steps)


def test_no_earlier_run_is_overwritten(run, small, tmp_path):
    flags = [*small["mnist_logreg"], "--epochs", 1]
    for _ in range(2):
        run("mnist_logreg", *flags, cwd=tmp_path)
    first, _ = (tmp_path / "runs").iterdir()
    before = {file: file.read_bytes() for file in first.iterdir()}
    assert "add --resume" in run("mnist_logreg", *flags, "--logdir", first, status=1).stderr
    assert {file: file.read_bytes() for file in first.iterdir()} == before


def test_lenet_leaves_its_files_and_fits_other_images(run, tmp_path):
    x, y = np.random.default_rng(0).integers(0, 256, (60, 9, 6, 3), np.uint8), np.arange(60) % 13
    np.savez(tmp_path / "set.npz", x_train=x, y_train=y, x_test=x[:7], y_test=y[:7])
    flags = ["--data", tmp_path / "set.npz", "--steps", 3, "--checkpoint-every", 2, "--profile"]
    assert "GFLOP/s" in run("mnist_lenet", *flags, "--logdir", tmp_path / "run").stderr
    names = {file.name for file in (tmp_path / "run").iterdir()}
    assert names >= {
        "graph.pbtxt",
        "lenet.pb",
        "model.ckpt-2.index",
        "model.ckpt-3.index",
        "projector_config.pbtxt",
    }


@pytest.mark.parametrize("demo", ["mnist_logreg", "fashion_sequential"])
def test_a_terminal_gets_a_bar_with_rate_and_time_left(program, fashion_mnist, tmp_path, demo):
    ours, theirs = pty.openpty()
    command = [program(demo), "--data", fashion_mnist, "--batch-size", "1", "--logdir", tmp_path]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        while not re.search(rb"\r.*\[[# ]{16}\] \d+/\d+, [\d.]+ steps/s, \d+:\d\d", shown):
            shown += os.read(ours, 1000)
        process.kill()
    os.close(ours)


@pytest.mark.parametrize(
    "flags",
    [
        ["--epochs", "0"],
        ["--steps", "-1"],
        ["--batch-size", "1.5"],
        ["--learning-rate", "nan"],
        ["--data", ""],
        ["--resume"],
        ["--what"],
    ],
    ids=" ".join,
)
def test_a_wrong_call(run, tmp_path, flags):
    assert flags[0] in run("mnist_lenet", *flags, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("demo", IMAGE_DEMOS)
def test_bad_input_is_an_error_and_never_a_fallback(run, small, fashion_mnist, tmp_path, demo):
    def problem(*flags):
        result = run(demo, *flags, status=1, cwd=tmp_path)
        assert "Accuracy" not in result.stdout
        return result.stderr

    assert "'nowhere': No such file" in problem("--data", "nowhere")
    assert "train-images-idx3-ubyte" in problem("--data", tmp_path)
    for file in fashion_mnist.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes()[:100000])
    assert "is cut short" in problem("--data", tmp_path)
    assert not (tmp_path / "runs").exists()
    assert "cannot create the folder" in problem(*small[demo], "--logdir", "train-labels-idx1-ubyte.gz/logs")
    assert "learning" in problem(*small[demo], "--learning-rate", "1e38")


def neighbours(result):
    return {
        word: others.split()
        for word, others in re.findall(r"^Nearest to (.+): (.*)$", result.stdout, re.MULTILINE)
    }


def test_word2vec_finds_neighbours_that_make_sense(run, tmp_path):
    if not os.path.exists("/usr/share/wordnet/data.noun"):
        pytest.skip("Debian's wordnet-base is not installed")
    near = neighbours(run("word2vec", "--epochs", 2, "--logdir", tmp_path))
    assert len(set(near["three"]) & {"two", "four", "five", "six", "seven", "eight", "nine", "ten"}) >= 3
    colours = ("yellow", "white", "blue", "purpl", "pink", "scarlet", "orange", "green", "olive", "brown")
    assert sum(word.startswith(colours) for word in near["red"]) >= 3
    assert (tmp_path / "projector_config.pbtxt").read_text().count("token_embedding/W/step_") >= 2
    assert len(list(tmp_path.glob("model.ckpt-*.index"))) == 2


@pytest.mark.parametrize(
    ("text", "message"), [("", "no words"), ("12, 13!", "no words"), ("Word word\n", "only the word 'word'")]
)
def test_word2vec_needs_two_words(run, tmp_path, text, message):
    (tmp_path / "text").write_text(text)
    assert message in run("word2vec", "--text", "text", status=1, cwd=tmp_path).stderr


def test_word2vec_reads_any_script_line_end_and_encoding(run, tmp_path):
    text = "Größe «ÉTÉ» été\n"
    text += "Привет—мир 猫\nहिन्दी\n"
    plain = None
    for encoding, line_end in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]:
        (tmp_path / "text").write_bytes(text.replace("\n", line_end).encode(encoding))
        result = run("word2vec", "--text", "text", cwd=tmp_path, env=os.environ | {"LC_ALL": "C"})
        assert set(neighbours(result)) == {"größe", "été", "привет", "мир", "猫", "हिन्दी"}
        assert result.stdout == (plain := plain or result.stdout)


def test_word2vec_stays_finite_on_a_long_text_of_two_words(run, tmp_path):
    (tmp_path / "text").write_text("tick tock " * 100000)
    result = run("word2vec", "--text", "text", cwd=tmp_path)
    assert costs(result)[-1] < costs(result)[0] < 4.2
