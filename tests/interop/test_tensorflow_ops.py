"""TensorFlow's ops that are lowered at import, and its loops and branches: values and gradients."""

import json
import re

import numpy as np
import pytest

IMAGES, VOLUMES, ROWS = (2, 7, 6, 4), (2, 5, 4, 6, 3), (3, 5, 4)


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f") / 2


def channels_first(tf, x, function):
    return function(tf.transpose(x, [0, 3, 1, 2]))


def early_batch_norm(tf, x, op, training):
    mean, variance = ([], []) if training else (weights(4), weights(4) ** 2 + 1)
    return op(x=x, scale=weights(4), offset=weights(4), mean=mean, variance=variance, is_training=training)[0]


def second_derivative(tf, x, y):
    return tf.gradients(tf.sin(y), x)[0]


def dequantized(tf, mode):
    steps = tf.constant(np.arange(0, 256, 51, dtype="u1").view(tf.quint8.as_numpy_dtype), tf.quint8)
    return tf.reduce_sum(tf.quantization.dequantize(steps, -0.7, 2.3, mode) * weights(6))


def integers(tf, x):
    return tf.cast(x * 3, tf.int32)


def byte_products(tf, x):
    levels = tf.cast(x * 30, tf.int8)
    return tf.cast(tf.matmul(levels, levels, transpose_b=True, output_type=tf.int32), tf.float32)


BOXES = [[0.1, 0.2, 0.8, 0.9], [0.9, -0.2, 0.13, 1.1], [0, 0, 1, 1]]
OPS = {
    "depth_to_space": (IMAGES, lambda tf, x: tf.nn.depth_to_space(x, 2)),
    "space_to_depth": ((2, 6, 9, 2), lambda tf, x: tf.nn.space_to_depth(x, 3)),
    "space_to_batch": (IMAGES, lambda tf, x: tf.space_to_batch(x, [2, 3], [[1, 0], [2, 1]])),
    "batch_to_space": ((6, 3, 2, 2), lambda tf, x: tf.batch_to_space(x, [3, 2], [[1, 2], [0, 1]])),
    "atrous": (IMAGES, lambda tf, x: tf.nn.atrous_conv2d(x, weights(3, 2, 4, 5), 2, "SAME")),
    "atrous_depthwise": (
        IMAGES,
        lambda tf, x: tf.nn.depthwise_conv2d(x, weights(3, 3, 4, 2), [1] * 4, "SAME", dilations=[2, 3]),
    ),
    "atrous_line": (
        ROWS,
        lambda tf, x: tf.compat.v1.nn.convolution(x, weights(2, 4, 3), "SAME", dilation_rate=[3]),
    ),
    "grouped": (IMAGES, lambda tf, x: tf.nn.conv2d(x, weights(3, 3, 2, 6), 1, "SAME")),
    "bilinear": (IMAGES, lambda tf, x: tf.image.resize(x, (11, 4))),
    "bilinear_early": (IMAGES, lambda tf, x: tf.compat.v1.image.resize_bilinear(x, (10, 13))),
    "bilinear_aligned": (IMAGES, lambda tf, x: tf.compat.v1.image.resize_bilinear(x, (1, 13), True)),
    "nearest": (IMAGES, lambda tf, x: tf.image.resize(x, (11, 4), "nearest")),
    "nearest_aligned": (IMAGES, lambda tf, x: tf.compat.v1.image.resize_nearest_neighbor(x, (13, 4), True)),
    "crop": (
        IMAGES,
        lambda tf, x: tf.image.crop_and_resize(x, BOXES, [1, 0, 1], (4, 5), extrapolation_value=3),
    ),
    "crop_nearest": (IMAGES, lambda tf, x: tf.image.crop_and_resize(x, BOXES, [1, 0, 1], (1, 3), "nearest")),
    "einsum": (ROWS, lambda tf, x: tf.einsum("...ij,jkl->l...ik", x, weights(4, 2, 3))),
    "pad_with_value": (ROWS, lambda tf, x: tf.pad(x, [[0, 1], [2, 0], [1, 1]], constant_values=2.5)),
    "reflect": (ROWS, lambda tf, x: tf.pad(x, [[0, 1], [4, 0], [1, 3]], "REFLECT")),
    "symmetric": (ROWS, lambda tf, x: tf.pad(x, [[0, 1], [5, 0], [1, 4]], "SYMMETRIC")),
    "gather_by_batch": (ROWS, lambda tf, x: tf.gather(x, [[0, 3], [1, 1], [2, 0]], axis=2, batch_dims=1)),
    "gather_by_two": (ROWS, lambda tf, x: tf.gather(x, tf.argsort(x), batch_dims=2)),
    "band": (ROWS, lambda tf, x: tf.linalg.band_part(x, 1, -1)),
    "reverse_sequence": (ROWS, lambda tf, x: tf.reverse_sequence(x, [2, 5, 0], 1, 0)),
    "partition": (ROWS, lambda tf, x: tf.dynamic_partition(x, [1, 0, 1], 2)[1]),
    "segment_sum": (ROWS, lambda tf, x: tf.math.segment_sum(x, [0, 2, 2])),
    "scatter_add": (ROWS, lambda tf, x: tf.tensor_scatter_nd_add(x, [[1], [1]], x[:2])),
    "activations": (ROWS, lambda tf, x: tf.nn.selu(x) + tf.nn.softsign(x) + tf.math.expm1(x)),
    "xlogy": (ROWS, lambda tf, x: tf.math.xlogy(tf.nn.relu(x), x * x) + tf.math.xdivy(x, x * x + 1)),
    "xlogy_at_zero": (ROWS, lambda tf, x: tf.math.xlogy(p := tf.nn.relu(x), p) + tf.math.xdivy(p * p, p)),
    "lrn": (IMAGES, lambda tf, x: tf.nn.lrn(x, 1, 2, 0.3, 0.75)),
    "conv3d": (VOLUMES, lambda tf, x: tf.nn.conv3d(x, weights(2, 3, 2, 3, 4), [1, 2, 1, 2, 1], "SAME")),
    "pool3d": (VOLUMES, lambda tf, x: tf.nn.avg_pool3d(tf.nn.max_pool3d(x, 2, 1, "VALID"), 3, 2, "SAME")),
    "first_conv": (
        IMAGES,
        lambda tf, x: channels_first(
            tf,
            x,
            lambda y: tf.nn.bias_add(
                tf.nn.conv2d(y, weights(3, 2, 4, 5), [2, 1], "SAME", "NCHW"), weights(5), "NCHW"
            ),
        ),
    ),
    "first_pools": (
        IMAGES,
        lambda tf, x: channels_first(
            tf,
            x,
            lambda y: tf.nn.avg_pool2d(tf.nn.max_pool2d(y, (3, 2), 1, "SAME", "NCHW"), 2, 2, "VALID", "NCHW"),
        ),
    ),
    "first_norm": (
        IMAGES,
        lambda tf, x: channels_first(
            tf,
            x,
            lambda y: tf.compat.v1.nn.fused_batch_norm(y, weights(4), weights(4), data_format="NCHW")[0],
        ),
    ),
    "batch_norm_1": (IMAGES, lambda tf, x: early_batch_norm(tf, x, tf.raw_ops.FusedBatchNorm, False)),
    "batch_norm_2": (IMAGES, lambda tf, x: early_batch_norm(tf, x, tf.raw_ops.FusedBatchNormV2, True)),
    "norm_twice": (
        IMAGES,
        lambda tf, x: second_derivative(tf, x, early_batch_norm(tf, x, tf.raw_ops.FusedBatchNorm, True)),
    ),
    "pool_twice": (IMAGES, lambda tf, x: second_derivative(tf, x, tf.nn.max_pool2d(x, 3, 2, "SAME"))),
    "dequantize": (
        ROWS,
        lambda tf, x: x * [dequantized(tf, mode) for mode in ["MIN_FIRST", "MIN_COMBINED", "SCALED"] * 2][:4],
    ),
    "integer_power": (ROWS, lambda tf, x: x * tf.cast(integers(tf, x) ** tf.range(4), tf.float32)),
    "integer_product": (
        ROWS,
        lambda tf, x: (
            x[:, :, :1] * tf.cast(tf.matmul(integers(tf, x), integers(tf, x), transpose_b=True), tf.float32)
        ),
    ),
    "byte_product": (ROWS, lambda tf, x: x[:, :, :1] * byte_products(tf, x)),
    "remainder": (
        ROWS,
        lambda tf, x: (
            x * tf.cast(tf.truncatemod(integers(tf, x), -3) + tf.truncatediv(integers(tf, x), 2), tf.float32)
        ),
    ),
    "suppression": (
        (9, 4),
        lambda tf, x: tf.gather(
            x, tf.raw_ops.NonMaxSuppressionV2(boxes=x, scores=x[:, 0], max_output_size=5, iou_threshold=0.1)
        ),
    ),
}


def counted(tf, x):
    def step(count, state):
        return count + 1, tf.tanh(state @ weights(4, 4)) + x

    return tf.while_loop(lambda count, _: count < tf.shape(x)[1], step, [0, x])[1]


def nested(tf, x):
    def step(count, state):
        inner = tf.cond(tf.equal(count % 2, 0), lambda: counted(tf, state), lambda: tf.sin(state) * x)
        return count + 1, inner

    return tf.while_loop(lambda count, _: count < 3, step, [0, x])[1]


def branches(tf, x):
    flag = tf.reduce_sum(x) > 0
    first, second = tf.cond(flag, lambda: (x * 2, tf.exp(x)), lambda: (x, -x))
    third = tf.cond(
        flag, lambda: tf.cond(x[0, 0, 0] > 0, lambda: first, lambda: second), lambda: first * second
    )
    return tf.cond(tf.logical_not(flag), lambda: tf.cos(third), lambda: third + first)


def growing(tf, x):
    def step(count, rows):
        return count + 1, tf.concat([rows, rows[:1] * 2], 0)

    invariants = [tf.TensorShape([]), tf.TensorShape([None, 5, 4])]
    return tf.stop_gradient(tf.while_loop(lambda count, _: count < 2, step, [0, x[:1]], invariants)[1]) * x


def growing_by_a_constant_branch(tf, x):
    always = tf.constant(True)

    def step(count, rows):
        return count + 1, tf.concat([rows, tf.cond(always, lambda: x * 2, lambda: x)], 0)

    invariants = [tf.TensorShape([]), tf.TensorShape([None, 5, 4])]
    return (
        tf.stop_gradient(
            tf.while_loop(lambda count, _: count < 2, step, [0, tf.zeros([1, 5, 4])], invariants)[1]
        )[-3:]
        * x
    )


def read_and_written(tf, x):
    def step(count, array):
        return count + 1, array.write(count, array.read(count - 1) * x[0] + array.read(0))

    array = tf.TensorArray(tf.float32, 4, clear_after_read=False, element_shape=[5, 4]).write(0, x[1])
    return tf.while_loop(lambda count, _: count < 4, step, [1, array])[1].stack()


def appended(tf, x):
    def step(count, array):
        return count + 1, array.write(count, x[count] * 2)

    array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return tf.while_loop(lambda count, _: count < 3, step, [0, array])[1]


def replaced(tf, x):
    def fresh():
        return tf.TensorArray(tf.float32, 3, element_shape=[5, 4])

    last = tf.while_loop(
        lambda at, _: at < 3, lambda at, _: (at + 1, fresh().write(at, x[at])), [0, fresh()]
    )[1]
    return tf.stop_gradient(last.stack()) * x


def asserted(tf, x):
    with tf.control_dependencies([tf.debugging.assert_less(x, 100.0)]):
        return x * 2


BODIES = {
    "while": counted,
    "nested": nested,
    "cond": branches,
    "growing": growing,
    "constant_branch": growing_by_a_constant_branch,
    "map": lambda tf, x: tf.map_fn(lambda row: tf.nn.softmax(row @ weights(4, 3)), x),
    "scan": lambda tf, x: tf.scan(lambda state, row: tf.tanh(state * row + 1), x, reverse=True),
    "read_and_written": read_and_written,
    "appended": lambda tf, x: appended(tf, x).stack(),
    "joined": lambda tf, x: tf.stop_gradient(appended(tf, x).concat()) * x[0, 0],
    "assert": asserted,
}


def check(tf, run, folder, shape, build):
    """Returns the kernels that ran. The file has none of TensorFlow's gradients."""
    value = np.random.default_rng(1).normal(size=shape).astype("f")
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, (None, *shape[1:]), "x")
        y = tf.identity(build(tf, x), "y")
        slopes = tf.cos(tf.cast(tf.range(tf.size(y)), tf.float32))
        loss = tf.reduce_sum(tf.reshape(y, [-1]) * slopes, name="loss")
        (folder / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
        expected = session.run({"y": y, "dx": tf.convert_to_tensor(tf.gradients(loss, x)[0])}, {x: value})
    np.save(folder / "x.npy", value)
    flags = ["--feed=x=x.npy", "--fetch=loss", "--fetch=y=y.npy", "--gradient=x=dx.npy"]
    run("gradweave", "run", "g.pb", *flags, cwd=folder)
    for name, array in expected.items():
        np.testing.assert_allclose(
            np.load(folder / f"{name}.npy"), array, atol=1e-4 * np.abs(array).max(), strict=True
        )
    return json.loads(run("gradweave", "graph", folder / "g.pb", "--json").stdout)


@pytest.mark.parametrize("name", OPS)
def test_a_lowered_op(tf, run, tmp_path, name):
    assert check(tf, run, tmp_path, *OPS[name])["unsupported"] == []


@pytest.fixture(params=["frames", "functions"])
def control_flow(tf, request):
    (
        tf.compat.v1.disable_control_flow_v2
        if request.param == "frames"
        else tf.compat.v1.enable_control_flow_v2
    )()
    yield
    tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("name", BODIES)
def test_a_loop_or_a_branch(tf, run, tmp_path, control_flow, name):
    listing = check(tf, run, tmp_path, ROWS, BODIES[name])
    assert listing["unsupported"] == []
    # TensorFlow leaves a loop's last states and a list's size in the file, whether they are used or not.
    assert [name for name in listing["outputs"] if not re.search("Exit|Identity|Size", name)] == ["loss"]


def test_a_list_that_a_body_replaces_forgets_earlier_steps(tf, run, tmp_path):
    check(tf, run, tmp_path, ROWS, replaced)


@pytest.mark.parametrize(
    "guarded",
    [
        lambda tf, x: x * 2,
        lambda tf, x: tf.cond(
            tf.compat.v1.get_default_graph().get_tensor_by_name("flag:0"), lambda: tf.sin(x), lambda: x
        ),
        lambda tf, x: tf.while_loop(lambda y: y[0, 0, 0] > 500, lambda y: [tf.sin(y)], [x])[0],
    ],
)
def test_a_failed_assertion_stops_the_run(tf, run, tmp_path, control_flow, guarded):
    def build(tf, x):
        tf.greater(tf.reduce_sum(x), 0, "flag")
        with tf.control_dependencies([tf.debugging.assert_less(x, 100.0)]):
            return guarded(tf, x)

    check(tf, run, tmp_path, ROWS, build)
    np.save(tmp_path / "x.npy", np.full(ROWS, 101))
    assert (
        "does not hold"
        in run("gradweave", "run", "g.pb", "--feed=x=x.npy", "--fetch=y", cwd=tmp_path, status=1).stderr
    )


@pytest.mark.parametrize("name", ["atrous", "atrous_depthwise", "atrous_line"])
def test_blocks_around_a_convolution_become_its_dilation(tf, run, tmp_path, name):
    check(tf, run, tmp_path, *OPS[name])
    profile = run("gradweave", "run", "g.pb", "--feed=x=x.npy", "--fetch=y", "--profile", cwd=tmp_path).stdout
    assert b"SpaceToBatchND" in (tmp_path / "g.pb").read_bytes()
    assert "Conv" in profile and "Transpose" not in profile


def test_a_refusal_lists_the_ops_in_bodies_and_says_what_to_feed(tf, run, tmp_path):
    with tf.Graph().as_default() as graph:
        spectrum = tf.abs(tf.signal.rfft(tf.compat.v1.placeholder(tf.float32, [8], "x")), "spectrum")
        tf.identity(tf.while_loop(lambda x: x[0] < 9, lambda x: [tf.math.lgamma(x)], [spectrum])[0], "y")
        (tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
    message = run("gradweave", "run", tmp_path / "g.pb", "--fetch=y", status=1).stderr
    assert all(word in message for word in ("RFFT", "ComplexAbs", "Lgamma", "Feed 'spectrum:0'"))


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("optimizer", ["Adagrad", "Momentum", "RMSProp", "Adam"])
def test_sparse_updates(tf, run, tmp_path, optimizer, resource):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph, v1.Session() as session:
        table = v1.get_variable("table", initializer=weights(6, 4), use_resource=resource)
        loss = tf.reduce_sum(tf.sin(tf.gather(table, [1, 4, 1])))
        settings = (0.1, 0.5) if optimizer == "Momentum" else (0.1,)
        train = getattr(v1.train, optimizer + "Optimizer")(*settings).minimize(loss, name="train")
        session.run(v1.global_variables_initializer())
        (tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
        for _ in range(3):
            session.run(train)
        flags = ["--init=init", "--target=train", "--steps=3", "--fetch=table=table.npy"]
        run("gradweave", "run", "g.pb", *flags, cwd=tmp_path)
        np.testing.assert_allclose(np.load(tmp_path / "table.npy"), session.run(table), atol=1e-5)


def test_writes_are_seen_in_a_constant_branch_and_do_not_undo_each_other(tf, run, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        v = v1.get_variable("v", initializer=[0.0, 0.0, 0.0], use_resource=True)
        v1.global_variables_initializer()
        with tf.control_dependencies(
            [v.scatter_update(tf.IndexedSlices([place + 1.0], [place])).op for place in (0, 1)]
        ):
            tf.identity(tf.cond(tf.constant(True), lambda: v * 2, lambda: -v), "y")
        (tmp_path / "g.pb").write_bytes(graph.as_graph_def().SerializeToString())
    run("gradweave", "run", "g.pb", "--init=init", "--fetch=y=y.npy", cwd=tmp_path)
    assert np.load(tmp_path / "y.npy").tolist() == [2, 4, 0]


def test_our_own_assertions_go_back_to_tensorflow(tf, run, tmp_path):
    check(tf, run, tmp_path, *OPS["integer_power"])
    run("gradweave", "freeze", "g.pb", "--output=y", "--out=again.pb", cwd=tmp_path)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "again.pb").read_bytes()), name="")
        np.testing.assert_allclose(
            session.run("y:0", {"x:0": np.load(tmp_path / "x.npy")}), np.load(tmp_path / "y.npy")
        )


def test_the_names_of_outputs_are_tensorflows(tf, run, tmp_path):
    from tensorflow.python.framework import op_def_registry

    listed = dict(line.split() for line in run("export_driver", "--output-names").stdout.splitlines())
    assert len(listed) > 150
    for op, name in listed.items():
        definition = op_def_registry.get(op)
        if definition and definition.output_arg and not definition.output_arg[0].is_ref:
            assert name == definition.output_arg[0].name + ":0", op
