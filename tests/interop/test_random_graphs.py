"""TensorFlow judges values, gradients and training steps on random graphs.

Each recipe is built with TensorFlow's API and run by TensorFlow. These must agree with that:
  built      the same recipe, built with gradweave's API and run by gradweave
  exported   that graph, with gradweave's gradients and optimizers, run by TensorFlow
  reimported the same file run by gradweave, where new gradients and steps must give the original's bits
  imported   TensorFlow's graph, with its gradients and optimizers, run by gradweave
  derived    gradweave's gradients of TensorFlow's graph
Where there are loops or branches, TensorFlow's file is without its gradients, and ours has other nodes once
it is read again.
GRADWEAVE_GRAPHS=FIRST:END tries other seeds.
"""

import json
import os
from collections import Counter

import numpy as np
import pytest
from recipe_moves import CONTROL_MOVES, NETWORK_MOVES, SMOOTH_MOVES
from recipe_ops import build_step, spellings
from recipes import Recipe, draw_recipe

SEEDS = range(*map(int, os.environ.get("GRADWEAVE_GRAPHS", "0:600").split(":")))
OPTIMIZERS = ["sgd", "adam", "momentum", "adagrad", "rmsprop"]
RATE = 1 / 128
TOLERANCE = {"float32": 1e-4, "float64": 1e-9}


def has_bodies(recipe):
    return recipe.seed % 21 in (2, 3)


def recipe_for(tf, seed):
    recipe = Recipe(seed, "float32" if seed % 2 else "float64")
    if seed % 7 == 0:
        recipe.optimizer = OPTIMIZERS[seed // 7 % len(OPTIMIZERS)]
    elif seed % 7 == 1:
        recipe.order = 2
    if has_bodies(recipe):
        return draw_recipe(tf, recipe, SMOOTH_MOVES + CONTROL_MOVES * 20)
    return draw_recipe(tf, recipe, SMOOTH_MOVES + (NETWORK_MOVES * 2 if recipe.order == 1 else []))


def optimizer_for(tf, name):
    """TensorFlow rounds these settings to float32, so they are exact in it."""
    train = tf.compat.v1.train
    return {
        "sgd": lambda: train.GradientDescentOptimizer(RATE),
        "adam": lambda: train.AdamOptimizer(RATE, 0.75, 0.875, 0.125),
        "momentum": lambda: train.MomentumOptimizer(RATE, 0.75),
        "adagrad": lambda: train.AdagradOptimizer(RATE, 0.125),
        "rmsprop": lambda: train.RMSPropOptimizer(RATE, 0.75, 0.0, 0.125),
    }[name]()


def build_graph(tf, recipe, path):
    """Inputs are named xN. The results are outN and gradN, or outN after `init` and two runs of `train`."""
    v1 = tf.compat.v1
    trains = recipe.optimizer != "none"
    values, reals = [], []
    for step in recipe.steps:
        if step.op != "input":
            values += build_step(tf, step.op, [values[number] for number in step.operands], step.parameters)
            continue
        name, is_real = f"x{len(values)}", step.array.dtype.kind == "f"
        if trains and is_real:
            reals.append(v1.Variable(step.array, name=name, use_resource=recipe.seed % 3 == 0))
            # Except under plain descent, a sparse gradient would bring in Unique, which we do not run.
            values.append(reals[-1] if recipe.optimizer == "sgd" else reals[-1] * 1)
        else:
            values.append(
                v1.placeholder(step.array.dtype, [None if d < 0 else d for d in step.parameters], name)
            )
            reals += values[-1:] * is_real

    def gradients(y):
        return [tf.convert_to_tensor(g) for g in tf.gradients(y, reals, unconnected_gradients="zero")]

    loss = values[recipe.loss]
    if recipe.order == 2:
        [loss] = build_step(tf, "loss", gradients(loss), [])
    if trains:
        # An optimizer needs at least one variable with a gradient.
        loss += build_step(tf, "loss", [tf.square(reals[0])], [])[0]
        optimizer = optimizer_for(tf, recipe.optimizer)
        tf.group(optimizer.minimize(loss, gate_gradients=optimizer.GATE_GRAPH), name="train")
        # gradweave's RMSProp starts from zero, as Keras's does.
        starts = [
            x.assign(tf.zeros(x.shape, x.dtype.base_dtype)) if "RMSProp" in x.name else x.initializer
            for x in v1.global_variables()
        ]
        tf.group(starts, name="init")
    tf.identity(loss, "loss")
    results = {
        f"out{i}": x for i, x in enumerate([values[number] for number in recipe.outputs] + reals * trains)
    }
    names = [tf.identity(x, name).op.name for name, x in results.items()]
    without_gradients = loss.graph.as_graph_def()
    names += [tf.identity(x, f"grad{i}").op.name for i, x in enumerate([] if trains else gradients(loss))]
    path.write_bytes(
        (without_gradients if has_bodies(recipe) else loss.graph.as_graph_def()).SerializeToString()
    )
    return names


def run_graph(tf, graph, recipe, names):
    # Without Grappler, TensorFlow runs the graph as it was written.
    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    placeholders = [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]
    arrays = [step.array for step in recipe.steps if step.op == "input"]
    arrays = [array for array in arrays if recipe.optimizer == "none" or array.dtype.kind != "f"]
    feeds = dict(zip(placeholders, arrays, strict=True))
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        for target in ["init", "train", "train"] * (recipe.optimizer != "none"):
            session.run(target, feeds)
        return session.run({name: f"{name}:0" for name in names}, feeds)


def run_exported(tf, path, recipe, names):
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
            return run_graph(tf, graph, recipe, names)
        except (OSError, ValueError, tf.errors.OpError) as error:
            return str(error)[:600]


@pytest.fixture(scope="module")
def trials(tf, run, tmp_path_factory):
    """For each recipe, the expected results, and for each way the results or an error message."""
    folder = tmp_path_factory.mktemp("graphs")
    found = {}
    for seed in SEEDS:
        recipe = recipe_for(tf, seed)
        with tf.Graph().as_default() as graph:
            names = build_graph(tf, recipe, folder / f"{seed}.tf.pb")
        (folder / f"{seed}.txt").write_text(recipe.text())
        found[seed] = {"recipe": recipe, "expected": run_graph(tf, graph, recipe, names)}

    for line in run("recipe_driver", folder, *SEEDS).stdout.splitlines():
        seed, way, kind, rest = line.split(" ", 3)
        found[int(seed)][way] = (
            rest
            if kind == "error"
            else {
                name: np.array(values, dtype).reshape(shape)
                for name, (dtype, shape, values) in json.loads(rest).items()
            }
        )
    for seed, trial in found.items():
        trial["exported"] = run_exported(tf, folder / f"{seed}.ours.pb", trial["recipe"], trial["expected"])
    return list(found.values())


def disagreement(trial, way):
    results, recipe = trial[way], trial["recipe"]
    if isinstance(results, str):
        return results
    for name, expected in trial["expected"].items():
        if way == "imported" and has_bodies(recipe) and name.startswith("grad"):
            continue
        actual, expected = np.asarray(results[name]), np.asarray(expected)
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return f"{name} is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
        error, scale = np.abs(actual - expected).max(initial=0), np.abs(expected).max(initial=1)
        if not error <= TOLERANCE[recipe.dtype] * scale:
            return f"{name} is off by {error:.3g}, at a scale of {scale:.3g}"
    return None


@pytest.mark.parametrize("way", ["built", "exported", "reimported", "imported", "derived"])
def test_results_agree_with_tensorflow(trials, way):
    problems = [
        f"seed {trial['recipe'].seed}: {problem}\n{trial['recipe'].text(with_values=False)}"
        for trial in trials
        if (way != "derived" or trial["recipe"].optimizer == "none") and (problem := disagreement(trial, way))
    ]
    if problems:
        pytest.fail(
            f"{len(problems)} of {len(trials)} graphs disagree\n" + "\n".join(problems), pytrace=False
        )


def test_the_graphs_cover_every_op_and_the_awkward_shapes(tf, trials):
    steps = [step for trial in trials for step in trial["recipe"].steps]
    uses = Counter(step.op for step in steps)
    assert [op for op in spellings(tf) if uses[op] < 2] == []
    inputs = [step for step in steps if step.op == "input"]
    assert sum(step.array.ndim == 0 for step in inputs) >= 50
    assert sum(step.array.size == 0 for step in inputs) >= 20
    assert sum(-1 in step.parameters for step in inputs) >= 200
