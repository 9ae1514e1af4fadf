"""docs/tutorial.md, followed step by step."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)


def test_the_programs_are_those_that_are_built():
    assert blocks("cpp") == [
        (ROOT / f"apps/examples/tutorial_{name}.cc").read_text() for name in ["train", "serve"]
    ]


def test_the_commands_print_what_the_page_says(program, tables, tmp_path):
    path = f"{program('tutorial_train').parent}:{os.environ['PATH']}"
    shutil.copy(tables / "titanic.csv", tmp_path)
    trained, served = (
        subprocess.check_output(command, shell=True, text=True, cwd=tmp_path, env=os.environ | {"PATH": path})
        for command in blocks("sh")
    )
    assert float(trained.removeprefix("AUC: ")) > 0.8
    assert [served] == blocks("text")

    # The command makes the same model of the log directory, and of a quantised one counts the bytes too.
    def command(words):
        return subprocess.check_output([program("gradweave"), *words.split()], text=True, cwd=tmp_path)

    command("freeze runs/titanic --checkpoint runs/titanic --out logged.pb")
    assert command("graph logged.pb") == command("graph titanic.pb")
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(64, 9)))
    command("quantize titanic.pb --feed encoded=rows.npy --tolerance 1 --out small.onnx")
    real, small = (
        json.loads(command(f"graph {file} --json"))["scopes"][0]["parameters"]
        for file in ("titanic.pb", "small.onnx")
    )
    assert small >= real > 150


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_batch_norm_as_the_first_layer_learns_small_real_tables(run, tmp_path, name):
    table = getattr(pytest.importorskip("sklearn.datasets"), f"load_{name}")()
    rows = [[*row, table.target_names[label]] for row, label in zip(table.data, table.target, strict=True)]
    lines = [",".join(map(str, row)) for row in [[*table.feature_names, "state"], *rows]]
    (tmp_path / "table.csv").write_text("\n".join(lines))
    results = [run("table_driver", tmp_path / "table.csv", seed) for seed in range(5)]
    assert [result.stderr for result in results] == [""] * 5
    assert min(float(result.stdout) for result in results) >= 0.9
