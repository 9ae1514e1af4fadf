"""Runs ONNX models in gradweave and in ONNX Runtime."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRADWEAVE_BUILD", ROOT / "build/release")).resolve()


class Refusal(Exception):
    """The program has ended with its status for bad input."""


def call(program, *arguments, **options):
    path = next(path for folder in ("bin", "tests/bin") if (path := BUILD / folder / program).exists())
    done = subprocess.run(
        [path, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode in (0, 1), f"{arguments}: status {done.returncode}\n{done.stderr}"
    if done.returncode:
        raise Refusal(done.stderr.strip())
    return done.stdout


def ours(model, feeds, outputs, *flags, gradients=()):
    with tempfile.TemporaryDirectory() as folder:
        arguments = list(flags)
        for place, (name, value) in enumerate(feeds.items()):
            np.save(f"{folder}/in{place}.npy", value)
            arguments += ["--feed", f"{name}={folder}/in{place}.npy"]
        wanted = [("--fetch", name) for name in outputs] + [("--gradient", name) for name in gradients]
        for place, (flag, name) in enumerate(wanted):
            arguments += [flag, f"{name}={folder}/out{place}.npy"]
        call("gradweave", "run", model, *arguments)
        return [np.load(f"{folder}/out{place}.npy") for place in range(len(wanted))]


def runtime_session(model, optimizes=True):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 2
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options)


def theirs(model, feeds):
    """By output name."""
    session = runtime_session(model)
    results = session.run(None, {given.name: feeds[given.name] for given in session.get_inputs()})
    return {output.name: result for output, result in zip(session.get_outputs(), results, strict=True)}


def assert_close(actual, expected, what="", tolerance=1e-4):
    """Within `tolerance` of the largest value. Integers must be equal."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    if expected.dtype.kind != "f":
        return np.testing.assert_array_equal(actual, expected, err_msg=what)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest, err_msg=what)
