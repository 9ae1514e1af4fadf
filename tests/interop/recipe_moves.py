"""The ways in which a recipe can go on. Each move adds a step or a few, and returns their real results."""

import numpy as np

# Those that TensorFlow and gradweave differentiate twice, and those that they differentiate once.
SMOOTH_MOVES = []
NETWORK_MOVES = []
CONTROL_MOVES = []


def move(*variants, into=SMOOTH_MOVES):
    """Lists a move, once for each variant."""

    def register(function):
        into.extend(lambda cook, variant=variant: function(cook, variant) for variant in variants)

    return register


def real_type(cook):
    return cook.tf.as_dtype(cook.recipe.dtype).as_datatype_enum


def as_real(cook, x):
    return cook.step("cast", [x], [real_type(cook)], exact=True)


@move("negative", "square", "exp", "sin", "cos", "erf", "tanh", "sigmoid", "softplus", "gelu", "silu")
def smooth(cook, op):
    return cook.step(op, [cook.operand()])


@move("stop_gradient", "zeros_like", "ones_like")
def constant(cook, op):
    x = cook.operand()
    return cook.step("add", [cook.step(op, [x]), x])


@move("sqrt", "rsqrt", "reciprocal", "log", "log1p")
def of_positive(cook, op):
    x = cook.step("softplus", [cook.operand()])
    cook.require(x.array > 0.1)
    return cook.step(op, [x])


@move("abs", "sign", "floor", "ceil", "round", "relu", "relu6", "leaky_relu", "elu", "clip_by_value")
def kinked(cook, op):
    x = cook.operand()
    cook.require_clear(x.array * 2 - np.round(x.array * 2), x)
    return cook.step(op, [x], exact=op != "elu")


@move("add", "subtract", "multiply", "squared_difference", "maximum", "minimum")
def binary(cook, op):
    x = cook.operand()
    y = cook.partner(x)
    cook.require_clear(x.array - y.array, x, y)
    return cook.step(op, [x, y] if cook.chance(0.5) else [y, x])


@move("divide", "divide_no_nan", "floor_divide", "floor_mod", "pow")
def with_positive(cook, op):
    x = cook.operand()
    y = cook.partner(x, 0.5, 3)
    cook.require_clear(x.array / y.array - np.round(x.array / y.array), x, y)
    return cook.step(op, [y, x] if op == "pow" else [x, y])


@move("floor_divide", "floor_mod", "multiply", "maximum")
def of_integers(cook, op):
    a = cook.ints(cook.dims(cook.number(0, 2)), -9, 9)
    b = cook.input(np.asarray(cook.choice([-4, -1, 3]), a.array.dtype))
    return as_real(cook, cook.step(op, [a, b]))


@move("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
def choose(cook, op):
    x = cook.operand()
    y = cook.partner(x)
    cook.require_clear(x.array - y.array, x, y)
    condition = cook.step(op, [x, y])
    if cook.chance(0.5):
        other = cook.step("logical_not", [cook.step("is_finite", [y])])
        condition = cook.step(cook.choice(["logical_and", "logical_or"]), [condition, other])
    if cook.chance(0.4):
        condition = cook.step(
            cook.choice(["reduce_all", "reduce_any"]), [condition], [1, *cook.axes(condition.rank)]
        )
    return cook.step("select", [condition, x, y], exact=True)


@move("add_n", "fill")
def of_one_shape(cook, op):
    x = cook.operand()
    return cook.step(op, [x, cook.real([])] if op == "fill" else [x, cook.real(x.shape), x])


@move("matmul", "matmul", "matmul")
def matmul(cook, op):
    x = cook.operand(2)
    flips = [cook.chance(0.3), cook.chance(0.3)]
    matrix = [x.shape[-2 if flips[0] else -1], *cook.dims(1)]
    batch = [cook.choice([1, dim]) for dim in x.shape[cook.number(0, x.rank - 2) : -2]]
    return cook.step(op, [x, cook.real(batch + (matrix[::-1] if flips[1] else matrix))], flips)


@move("reduce_sum", "reduce_mean", "reduce_prod", "reduce_max", "reduce_min", "moments")
def reduction(cook, op):
    x = cook.operand()
    if op in ("reduce_max", "reduce_min"):
        cook.require_distinct(x)
    axes = cook.axes(x.rank)
    cook.require(axes or op != "moments")
    return cook.step(op, [x], [cook.chance(0.5), *axes])


@move("argmax", "argmin", "top_k")
def search(cook, op):
    x = cook.operand(1, empty=False)
    cook.require_distinct(x)
    if op == "top_k":
        return cook.step(op, [x], [cook.number(1, x.shape[-1])])
    return cook.step("one_hot", [cook.step(op, [x], [cook.axis(x.rank)])], [3, real_type(cook)])


@move("cumsum", "reshape", "expand_dims", "squeeze", "transpose", "broadcast_to", "tile", "reverse", "pad")
def rearrange(cook, op):
    x = cook.operand(1)
    order = cook.random.permutation(x.rank).tolist()
    parameters = {
        "cumsum": [cook.axis(x.rank), cook.chance(0.5), cook.chance(0.5)],
        "reshape": [-1 if x.array.size else x.shape[order[0]], *(x.shape[axis] for axis in order[1:])],
        "expand_dims": [cook.axis(x.rank + 1)],
        "squeeze": [axis for axis in cook.axes(x.rank) if x.shape[axis] == 1],
        "transpose": order,
        "broadcast_to": [2] * cook.number(0, 1) + [3 if dim == 1 else dim for dim in x.shape],
        "tile": [cook.number(1, 3) for _ in x.shape],
        "reverse": cook.axes(x.rank),
        "pad": [cook.number(0, 2) for _ in x.shape * 2],
    }[op]
    cook.require(len(parameters) > 0)
    return cook.step(op, [x], parameters, exact=op != "cumsum")


@move("slice", "strided_slice", "strided_slice")
def cut(cook, op):
    x = cook.operand(1)
    parameters = []
    for dim in x.shape if op == "slice" else x.shape[: cook.number(1, x.rank)]:
        begin = cook.number(0, dim // 2)
        if op == "slice":
            parameters += [begin, cook.choice([-1, cook.number((dim - begin) // 2, dim - begin)])]
        elif dim and cook.chance(0.25):
            parameters += [2, cook.axis(dim), 0, 1]
        else:
            ends = [cook.choice([begin, begin - dim, -99]), cook.choice([dim - 1, -1, 99])]
            stride = cook.choice([1, 1, 2, 3, -1, -2])
            parameters += [cook.chance(0.3), *(ends if stride > 0 else ends[::-1]), stride]
    return cook.step(op, [x], parameters, exact=True)


@move("concat", "stack")
def join(cook, op):
    x = cook.operand(op == "concat")
    axis = cook.axis(x.rank + (op == "stack"))
    shape = x.shape
    if op == "concat":
        shape[axis] = cook.number(0, 3)
    return cook.step(op, [x, cook.real(shape), x][: cook.number(2, 3)], [axis], exact=True)


@move("split", "split_sizes", "unstack")
def take_apart(cook, op):
    x = cook.real(cook.dims(cook.number(1, 3)), known=True) if op == "unstack" else cook.operand(1)
    axis = cook.axis(x.rank)
    dim = x.shape[axis]
    cook.require(1 < dim < 8)
    parameters = {
        "split": [2 if dim % 2 == 0 else dim],
        "split_sizes": [cook.number(0, dim), -1],
        "unstack": [],
    }
    return cook.step(op, [x], [axis, *parameters[op]], exact=True)[cook.number(0, 1) :]


@move("gather", "gather", "embedding_lookup")
def look_up(cook, op):
    # TensorFlow takes a sparse gradient through concat with Where, whose shape depends on data.
    cook.require(all(step.op != "concat" for step in cook.recipe.steps))
    x = cook.operand(1, 3, empty=False)
    axis = cook.axis(x.rank) if op == "gather" else 0
    return cook.step(
        op, [x, cook.ints(cook.dims(cook.number(0, 2)), 0, x.shape[axis] - 1)], [axis], exact=True
    )


@move("segment_sum")
def segment_sum(cook, op):
    x = cook.operand(1)
    return cook.step(op, [x, cook.ints(x.shape[: cook.number(1, x.rank)], -1, 2)], [4])


@move("softmax", "log_softmax", "bias_add", "layer_norm")
def along_channels(cook, op):
    x = cook.operand(2, empty=False)
    return cook.step(
        op, [x] + [cook.real(x.shape[-1:]) for _ in range({"bias_add": 1, "layer_norm": 2}.get(op, 0))]
    )


@move("attention")
def attention(cook, op):
    q = cook.operand(2, empty=False)
    keys = cook.real([*q.shape[:-2], cook.number(1, 5), q.shape[-1]])
    return cook.step(op, [q, keys, cook.real([*keys.shape[:-1], 3])], [cook.chance(0.5)])


@move(
    "sigmoid_cross_entropy",
    "mean_squared_error",
    "huber_loss",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
    into=NETWORK_MOVES,
)
def loss(cook, op):
    x = cook.operand(2, empty=False)
    if op == "sparse_softmax_cross_entropy":
        return cook.step(op, [x, cook.ints(x.shape[:-1], 0, x.shape[-1] - 1)])
    labels = cook.real(x.shape, 0, 1)
    return cook.step(op, [x, cook.step("softmax", [labels]) if op == "softmax_cross_entropy" else labels])


@move(
    "conv2d",
    "conv2d",
    "conv2d",
    "depthwise_conv2d",
    "conv2d_transpose",
    "max_pool",
    "max_pool",
    "avg_pool",
    into=NETWORK_MOVES,
)
def slide(cook, op):
    x = cook.operand(4, empty=False)
    window, strides, valid = (
        [cook.number(1, 4), cook.number(1, 4)],
        [cook.number(1, 3), cook.number(1, 3)],
        cook.chance(0.4),
    )
    if op == "conv2d_transpose":
        sizes = [
            (dim - 1) * s + (w if valid else 1) + cook.number(0, s - 1)
            for dim, s, w in zip(x.shape[1:3], strides, window, strict=True)
        ]
        return cook.step(op, [x, cook.real([*window, 3, x.shape[3]], -1, 1)], [*strides, valid, *sizes])
    # TensorFlow differentiates a dilated convolution only in float32.
    dilations = (
        [cook.number(1, 2), 2]
        if op == "conv2d" and cook.recipe.dtype == "float32" and cook.chance(0.5)
        else [1, 1]
    )
    cook.require(not valid or (np.array(window) - 1) * dilations < x.shape[1:3])
    if op.endswith("pool"):
        cook.require_distinct(x)
        return cook.step(op, [x], [*strides, valid, *window])
    if op == "depthwise_conv2d":
        strides[1] = strides[0]
    return cook.step(
        op,
        [x, cook.real([*window, x.shape[3], cook.choice([1, 2, 5, 16])], -1, 1)],
        [*strides, valid, *dilations],
    )


@move("batch_norm", "batch_norm", "batch_norm_with", into=NETWORK_MOVES)
def batch_norm(cook, op):
    # TensorFlow's fused op takes only images in float32.
    cook.require(cook.recipe.dtype == "float32")
    x = cook.operand(4, empty=False)
    return cook.step(
        op, [x] + [cook.real(x.shape[-1:], 0.5, 2) for _ in range(2 if op == "batch_norm" else 4)]
    )


@move("cond", "while_loop", into=CONTROL_MOVES)
def with_a_branch(cook, op):
    x = cook.operand()
    cook.require_clear(x.array.sum(), x)
    return cook.step(op, [x, cook.real(x.shape)], [cook.number(0, 3)])


@move("scan", into=CONTROL_MOVES)
def recurrence(cook, op):
    x = cook.operand(2, 2, empty=False)
    rows, weights = cook.real([cook.number(1, 4), *x.shape]), cook.real([x.shape[1]] * 2, -0.7, 0.7)
    return cook.step(op, [x, rows, weights], [cook.chance(0.5)])
