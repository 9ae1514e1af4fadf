"""Each step of a recipe, as a user of TensorFlow would write it. recipe_ops.cc has gradweave's spelling."""

import functools

UNARY = (
    "negative abs sign floor ceil round square sqrt rsqrt reciprocal exp log log1p sin cos erf tanh sigmoid "
    "softplus relu relu6 elu silu softmax log_softmax stop_gradient zeros_like ones_like logical_not "
    "is_finite"
)
BINARY = (
    "add subtract multiply divide divide_no_nan pow maximum minimum squared_difference equal not_equal less "
    "less_equal greater greater_equal logical_and logical_or bias_add"
)
REDUCTIONS = "reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_all reduce_any"
EPSILON = 0.125


@functools.cache
def spellings(tf):
    def named(name):
        return next(getattr(module, name) for module in (tf.math, tf.nn, tf) if hasattr(module, name))

    def padding(valid):
        return "VALID" if valid else "SAME"

    def strided_slice(x, p):
        # Each axis is a kind (0: a range, 1: a range without ends, 2: one element), begin, end and stride.
        axes = zip(*[iter(p)] * 4, strict=True)
        return x[0][tuple([slice(b, e, s), slice(None, None, s), b][kind] for kind, b, e, s in axes)]

    def moments(x, axes, keep):
        # tf.nn.moments stops the gradient at the mean, which makes its second derivative wrong.
        mean = tf.reduce_mean(x, axes, True)
        return tf.reduce_mean(x, axes, keep), tf.reduce_mean(tf.math.squared_difference(x, mean), axes, keep)

    def gelu(x, _):
        # tf.nn.gelu rounds its constant to float32.
        return tf.nn.gelu(x[0]) if x[0].dtype == tf.float32 else x[0] * (1 + tf.math.erf(x[0] / 2**0.5)) / 2

    def layer_norm(x, _):
        mean, variance = moments(x[0], [-1], True)
        return tf.nn.batch_normalization(x[0], mean, variance, x[2], x[1], EPSILON)

    def attention(x, p):
        scores = tf.matmul(x[0], x[1], transpose_b=True) / tf.sqrt(tf.cast(tf.shape(x[0])[-1], x[0].dtype))
        visible = tf.range(tf.shape(scores)[-2])[:, None] >= tf.range(tf.shape(scores)[-1])
        return tf.matmul(tf.nn.softmax(tf.where(visible, scores, -1e9) if p[0] else scores), x[2])

    def conv2d_transpose(x, p):
        shape = [tf.shape(x[0])[0], p[3], p[4], tf.shape(x[1])[2]]
        return tf.nn.conv2d_transpose(x[0], x[1], shape, p[:2], padding(p[2]))

    def huber_loss(x, _):
        error = tf.abs(x[0] - x[1])
        return tf.reduce_mean(tf.where(error <= 1, tf.square(error) / 2, error - 0.5))

    def cond(x, _):
        return tf.cond(tf.reduce_sum(x[0]) > 0, lambda: tf.sin(x[0]) * x[1], lambda: x[0] + tf.square(x[1]))

    def while_loop(x, p):
        def step(count, state):
            return count + 1, tf.ensure_shape(cond([state, x[1]], p) / 2, state.shape)

        return tf.while_loop(lambda count, _: count < p[0], step, [0, x[0]])[1]

    def scan(x, p):
        def step(state, row):
            return tf.ensure_shape(tf.tanh(state @ x[2] + row), state.shape)

        return tf.scan(step, x[1], x[0], reverse=bool(p[0]))

    def loss(x, _):
        """Each element has a weight of its own."""
        weights = [tf.cos(tf.cast(tf.range(tf.size(y)), y.dtype)) for y in x]
        return tf.add_n([tf.reduce_sum(tf.reshape(y, [-1]) * w) for y, w in zip(x, weights, strict=True)])

    fused_batch_norm = tf.compat.v1.nn.fused_batch_norm
    table = {name: lambda x, _, name=name: named(name)(*x) for name in f"{UNARY} {BINARY}".split()}
    table |= {
        name: lambda x, p, name=name: named(name)(x[0], p[1:], bool(p[0])) for name in REDUCTIONS.split()
    }
    return table | {
        "leaky_relu": lambda x, _: tf.nn.leaky_relu(x[0], 0.25),
        "floor_divide": lambda x, _: x[0] // x[1],
        "floor_mod": lambda x, _: x[0] % x[1],
        "clip_by_value": lambda x, _: tf.clip_by_value(x[0], -1.0, 0.5),
        "add_n": lambda x, _: tf.add_n(x),
        "select": lambda x, _: tf.where(*x),
        "cast": lambda x, p: tf.cast(x[0], tf.as_dtype(p[0])),
        "matmul": lambda x, p: tf.matmul(*x, bool(p[0]), bool(p[1])),
        "moments": lambda x, p: moments(x[0], p[1:], bool(p[0])),
        "gelu": gelu,
        "argmax": lambda x, p: tf.argmax(x[0], p[0]),
        "argmin": lambda x, p: tf.argmin(x[0], p[0]),
        "top_k": lambda x, p: tf.math.top_k(x[0], p[0]).values,
        "cumsum": lambda x, p: tf.cumsum(x[0], p[0], bool(p[1]), bool(p[2])),
        "reshape": lambda x, p: tf.reshape(x[0], tf.constant(p, tf.int32)),
        "expand_dims": lambda x, p: tf.expand_dims(x[0], p[0]),
        "squeeze": lambda x, p: tf.squeeze(x[0], p),
        "transpose": lambda x, p: tf.transpose(x[0], p),
        "broadcast_to": lambda x, p: tf.broadcast_to(x[0], p),
        "tile": lambda x, p: tf.tile(x[0], p),
        "reverse": lambda x, p: tf.reverse(x[0], tf.constant(p, tf.int32)),
        "slice": lambda x, p: tf.slice(x[0], p[::2], p[1::2]),
        "strided_slice": strided_slice,
        "pad": lambda x, p: tf.pad(x[0], list(zip(p[::2], p[1::2], strict=True))),
        "concat": lambda x, p: tf.concat(x, p[0]),
        "split": lambda x, p: tf.split(x[0], p[1], p[0]),
        "split_sizes": lambda x, p: tf.split(x[0], p[1:], p[0]),
        "stack": lambda x, p: tf.stack(x, p[0]),
        "unstack": lambda x, p: tf.unstack(x[0], axis=p[0]),
        "gather": lambda x, p: tf.gather(x[0], x[1], axis=p[0]),
        "embedding_lookup": lambda x, _: tf.nn.embedding_lookup(*x),
        "segment_sum": lambda x, p: tf.math.unsorted_segment_sum(*x, p[0]),
        "one_hot": lambda x, p: tf.one_hot(x[0], p[0], dtype=tf.as_dtype(p[1])),
        "fill": lambda x, _: tf.fill(tf.shape(x[0]), x[1]),
        "conv2d": lambda x, p: tf.nn.conv2d(*x, p[:2], padding(p[2]), dilations=p[3:]),
        "depthwise_conv2d": lambda x, p: tf.nn.depthwise_conv2d(*x, [1, *p[:2], 1], padding(p[2])),
        "conv2d_transpose": conv2d_transpose,
        "max_pool": lambda x, p: tf.nn.max_pool2d(x[0], p[3:], p[:2], padding(p[2])),
        "avg_pool": lambda x, p: tf.nn.avg_pool2d(x[0], p[3:], p[:2], padding(p[2])),
        "batch_norm": lambda x, _: fused_batch_norm(*x, epsilon=EPSILON)[0],
        "batch_norm_with": lambda x, _: tf.nn.batch_normalization(x[0], x[3], x[4], x[2], x[1], EPSILON),
        "layer_norm": layer_norm,
        "attention": attention,
        "softmax_cross_entropy": lambda x, _: tf.nn.softmax_cross_entropy_with_logits(x[1], x[0]),
        "sparse_softmax_cross_entropy": lambda x, _: tf.nn.sparse_softmax_cross_entropy_with_logits(
            x[1], x[0]
        ),
        "sigmoid_cross_entropy": lambda x, _: tf.nn.sigmoid_cross_entropy_with_logits(x[1], x[0]),
        "mean_squared_error": lambda x, _: tf.reduce_mean(tf.math.squared_difference(*x)),
        "huber_loss": huber_loss,
        "cond": cond,
        "while_loop": while_loop,
        "scan": scan,
        "loss": loss,
    }


def build_step(tf, op, operands, parameters):
    result = spellings(tf)[op](operands, parameters)
    return list(result) if isinstance(result, list | tuple) else [result]
