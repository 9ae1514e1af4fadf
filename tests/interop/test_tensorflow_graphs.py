"""Graphs that the installed TensorFlow builds, run by both."""

import json

import numpy as np
import pytest


@pytest.fixture
def v1(tf):
    with tf.Graph().as_default():
        yield tf.compat.v1


@pytest.mark.parametrize("form", ["binary", "text"])
@pytest.mark.parametrize("optimizer", ["GradientDescentOptimizer", "AdamOptimizer"])
def test_resource_variables_train_as_in_tensorflow(tf, v1, run, tmp_path, optimizer, form):
    random = np.random.default_rng(1)
    ids = v1.placeholder(tf.int32, [None], "ids")
    table = v1.get_variable("table", initializer=random.normal(size=(6, 4)).astype("f"), use_resource=True)
    weights = v1.get_variable(
        "weights", initializer=random.normal(size=(4, 3)).astype("f"), use_resource=True
    )
    # Adam has no op for single rows.
    rows = tf.gather(table, ids) if optimizer != "AdamOptimizer" else tf.one_hot(ids, 6) @ table
    loss = tf.reduce_mean(tf.square(tf.tanh(rows @ weights) - 1), name="loss")
    step = v1.train.get_or_create_global_step()
    train = getattr(v1.train, optimizer)(0.1).minimize(loss, global_step=step, name="train")
    init = v1.global_variables_initializer()
    v1.train.export_meta_graph(f"{tmp_path}/g.meta", as_text=form == "text")

    feed = {ids: [1, 4, 1]}
    np.save(tmp_path / "ids.npy", feed[ids])
    flags = ["--fetch=loss=loss.npy", "--fetch=table=table.npy", "--fetch=global_step=step.npy"]
    flags += [
        "--init=init",
        "--feed=ids=ids.npy",
        "--target=train",
        "--steps=4",
        "--gradient=weights=slope.npy",
    ]
    run("gradweave", "run", "g.meta", *flags, cwd=tmp_path)
    with v1.Session() as session:
        session.run(init)
        for _ in range(4):
            session.run(train, feed)
        wanted = {"loss": loss, "table": table, "step": step, "slope": tf.gradients(loss, weights)[0]}
        for name, value in session.run(wanted, feed).items():
            np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), value, atol=1e-5, err_msg=name)


def test_a_graph_with_loops_and_input_pipelines_is_listed(tf, v1, run, tmp_path):
    batch = v1.data.make_one_shot_iterator(tf.data.Dataset.from_tensors([1.0, 2.0])).get_next("batch")
    looped = tf.while_loop(lambda x: x[0] < 9, lambda x: [x * 2], [batch])[0]
    tf.identity(tf.math.lgamma(looped), "hard")
    tf.add(batch, 1, "easy")
    tf.io.write_graph(v1.get_default_graph(), str(tmp_path), "g.pbtxt")

    listing = json.loads(run("gradweave", "graph", tmp_path / "g.pbtxt", "--json").stdout)
    assert {"IteratorGetNext", "Lgamma"} <= set(listing["unsupported"])
    message = run("gradweave", "run", tmp_path / "g.pbtxt", "--fetch=hard", status=1).stderr
    assert all(op in message for op in ("IteratorGetNext", "Lgamma"))
    np.save(tmp_path / "batch.npy", [3.0, 4.0])
    result = run("gradweave", "run", "g.pbtxt", "--feed=batch=batch.npy", "--fetch=easy", cwd=tmp_path)
    assert result.stdout == "easy  float32 [2]\n[4, 5]\n"


def test_summary_ops_give_tensorflows_values(tf, v1, run, tmp_path):
    random = np.random.default_rng(2)
    signed = random.normal(size=(2, 5, 7, 3)).astype("f")
    spoilt = signed.copy()
    spoilt[0, 1, 2, 1] = np.nan
    v1.summary.histogram("histogram", np.append(signed * 1e3, [0, 0]).astype("f"))
    v1.summary.image("signed", signed)
    v1.summary.image("spoilt", spoilt)
    v1.summary.image("grey", np.abs(signed[..., :1]), max_outputs=1)
    v1.summary.image("zeros", np.zeros((1, 2, 2, 1), "f"))
    v1.summary.image("bytes", random.integers(0, 256, (1, 3, 2, 4), np.uint8))
    v1.summary.scalar("scalar", 1.5)
    merged = v1.summary.merge_all()
    tf.io.write_graph(v1.get_default_graph(), str(tmp_path), "g.pb", as_text=False)
    run("gradweave", "run", "g.pb", f"--fetch={merged.name}=ours.npy", cwd=tmp_path)

    with v1.Session() as session:
        ours, theirs = (
            v1.Summary.FromString(data).value
            for data in (np.load(tmp_path / "ours.npy").item(), merged.eval())
        )
        assert [value.tag for value in ours] == [value.tag for value in theirs]
        for our, their in zip(ours[1:-1], theirs[1:-1], strict=True):
            pixels = session.run(
                [tf.io.decode_png(value.image.encoded_image_string) for value in (our, their)]
            )
            np.testing.assert_array_equal(*pixels, err_msg=our.tag)
    assert ours[-1].simple_value == 1.5
    our, their = ours[0].histo, theirs[0].histo
    # TensorFlow has an empty bucket at each end.
    assert (our.bucket, our.bucket_limit) == (their.bucket[1:-1], their.bucket_limit[1:-1])
    assert (our.min, our.max, our.num) == (their.min, their.max, their.num)
    assert (our.sum, our.sum_squares) == pytest.approx((their.sum, their.sum_squares))


def test_a_tensor_above_2_gib_is_saved_and_resumed_in_little_more_memory(tf, run, tmp_path):
    count = 2**29 + 1000
    probe, peak_before, peak_after = map(int, run("large_checkpoint", tmp_path, count).stdout.split())
    try:
        assert probe == 321
        assert peak_after - peak_before < 32 * 2**20
        values = tf.train.load_variable(str(tmp_path), "large")
        assert (values.shape, values[-1], values.sum()) == ((count,), 300, 321)
    finally:
        (tmp_path / "model.ckpt-0.data-00000-of-00001").unlink()


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("kind", ["averages", "renamed", "swapped", "partitioned"])
def test_a_restore_gives_what_the_graphs_saver_gives(tf, v1, run, tmp_path, kind, use_resource):
    parts = v1.fixed_size_partitioner(2, axis=1) if kind == "partitioned" else None
    v = v1.get_variable("v", [3, 5], partitioner=parts, use_resource=use_resource)
    w = v1.get_variable("w", [3, 5], use_resource=use_resource)
    out = tf.identity(tf.convert_to_tensor(v) + (0 if kind == "renamed" else 2 * w), "out")
    averages = v1.train.ExponentialMovingAverage(0.5)
    setup = [v.assign_add(tf.ones([3, 5])), averages.apply([v, w])] if kind == "averages" else []
    plain = v1.train.Saver()
    names = {
        "averages": averages.variables_to_restore(),
        "renamed": {"weights": v},
        "swapped": {"v": w, "w": v},
    }
    saver = v1.train.Saver(names.get(kind))
    with v1.Session() as session:
        # The averages start from the variables, and TensorFlow does not order the two initializers.
        session.run(v1.variables_initializer(v1.trainable_variables()))
        for step in [v1.global_variables_initializer(), *setup]:
            session.run(step)
        (plain if kind == "averages" else saver).save(session, f"{tmp_path}/m")
        saver.export_meta_graph(f"{tmp_path}/m.meta")
        saver.restore(session, f"{tmp_path}/m")
        run("gradweave", "run", "m.meta", "--checkpoint=m", "--fetch=out=out.npy", cwd=tmp_path)
        np.testing.assert_allclose(np.load(tmp_path / "out.npy"), session.run(out), atol=1e-6)


@pytest.mark.parametrize("first_name", ["", "a"])
def test_variables_with_one_shared_name_are_one(tf, v1, run, tmp_path, first_name):
    a = tf.raw_ops.VariableV2(shape=[], dtype=tf.float32, shared_name=first_name, name="a")
    b = tf.raw_ops.VariableV2(shape=[], dtype=tf.float32, shared_name="a", name="b")
    v1.assign(a, 1.0, name="init")
    v1.assign_add(b, 2.0, name="add")
    v1.train.export_meta_graph(f"{tmp_path}/g.meta")
    with v1.Session() as session:
        assert [session.run(name) for name in ["init:0", "add:0", "a:0"]] == [1, 3, 3]
    result = run("gradweave", "run", "g.meta", "--init=init", "--target=add", "--fetch=a", cwd=tmp_path)
    assert result.stdout.split()[-1] == "3"


def test_what_tensorflow_has_no_kernel_for_is_exported_in_a_form_that_it_runs(tf, v1, run, tmp_path):
    run("export_driver", tmp_path)
    tf.import_graph_def(v1.GraphDef.FromString((tmp_path / "graph.pb").read_bytes()), name="")
    results = list(tmp_path.glob("*.npy"))
    assert len(results) == 7
    with v1.Session() as session:
        for file in results:
            np.testing.assert_allclose(
                session.run(f"{file.stem}:0"), np.load(file), atol=1e-4, err_msg=file.stem
            )


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_at_the_ends_of_their_range(tf, v1, run, tmp_path, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = np.array([low, low + 1, -7, -2, 1, 3, high - 1, high], dtype)
    x, y = tf.constant(edges[:, None]), tf.constant(edges)
    math = tf.math
    results = [
        op(x, y) for op in [math.floordiv, math.floormod, math.maximum, math.less, math.add, math.multiply]
    ]
    results += [op(y) for op in [tf.sign, tf.abs, tf.negative, tf.nn.relu, tf.argmax, tf.argmin, tf.cumsum]]
    results += [tf.cast(y, to) for to in ["uint8", "int32", "float32", "bool"]]
    results += [math.top_k(y, 3).indices, tf.one_hot(y, 4), tf.reduce_max(y), tf.reduce_sum(y)]
    v1.train.export_meta_graph(f"{tmp_path}/g.meta")
    fetches = [f"--fetch={result.name}={index}.npy" for index, result in enumerate(results)]
    run("gradweave", "run", "g.meta", *fetches, cwd=tmp_path)
    with v1.Session() as session:
        for index, expected in enumerate(session.run(results)):
            np.testing.assert_array_equal(np.load(tmp_path / f"{index}.npy"), expected, results[index].name)
