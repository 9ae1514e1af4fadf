"""The networks as TensorFlow graphs, which are also the files that gradweave is timed on."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from networks import EPSILON, RATE, Array, Layer, Network, labels_for, near, weights


class Builder:
    def __init__(self, trains: bool) -> None:
        self.trains = trains

    def hold(self, value: Array) -> Array:
        return tf.Variable(value, use_resource=False) if self.trains else tf.constant(value)

    def dense(self, x: Array, width: int) -> Array:
        depth = x.shape[-1]
        sums = tf.reshape(x, (-1, depth)) @ self.hold(weights((depth, width), depth))
        return tf.reshape(tf.nn.bias_add(sums, self.hold(near(0, width))), (*x.shape[:-1], width))

    def conv(self, layer: Layer, x: Array) -> Array:
        taps, strides = (layer.size, layer.size), (1, layer.stride, layer.stride, 1)
        if layer.groups > 1:
            kernel = self.hold(weights((*taps, layer.width, 1), layer.size**2))
            return tf.nn.depthwise_conv2d_native(x, kernel, strides, "SAME")
        kernel = self.hold(weights((*taps, layer.before, layer.width), layer.size**2 * layer.before))
        return tf.nn.conv2d(x, kernel, strides, "SAME")

    def attention(self, layer: Layer, factors: list[Array]) -> Array:
        def swap(x: Array) -> Array:
            return tf.transpose(x, (0, 2, 1, 3))

        query, key, value = (swap(tf.reshape(x, (*x.shape[:2], layer.groups, -1))) for x in factors)
        scores = tf.matmul(query, key, adjoint_b=True) * query.shape[-1] ** -0.5
        if layer.kind == "causal_attention":
            scores += -1e9 * (1 - np.tri(layer.size, dtype=np.float32))
        return tf.reshape(swap(tf.nn.softmax(scores) @ value), factors[0].shape)

    def lstm(self, x: Array, width: int) -> Array:
        recurrent = self.hold(weights((width, 4 * width), width))
        memory = tf.zeros((x.shape[0], width))
        outputs = [memory]
        for projected in tf.unstack(self.dense(x, 4 * width), axis=1):
            admit, forget, candidate, show = tf.split(projected + outputs[-1] @ recurrent, 4, axis=1)
            memory = tf.sigmoid(forget) * memory + tf.sigmoid(admit) * tf.tanh(candidate)
            outputs.append(tf.sigmoid(show) * tf.tanh(memory))
        return tf.stack(outputs[1:], axis=1)

    def compute(self, _: int, layer: Layer, inputs: list[Array]) -> Array:
        x, width = inputs[0], layer.width
        match layer.kind:
            case "relu" | "relu6":
                return getattr(tf.nn, layer.kind)(x)
            case "silu":
                return x * tf.sigmoid(x)
            case "gelu":
                return 0.5 * x * (1 + tf.math.erf(x * 0.5**0.5))
            case "sum":
                return x + inputs[1]
            case "gate":
                return x * tf.reshape(tf.sigmoid(inputs[1]), (-1, 1, 1, width))
            case "concat":
                return tf.concat(inputs, axis=3)
            case "dense":
                return self.dense(x, width)
            case "conv":
                return self.conv(layer, x)
            case "upsample":
                kernel = self.hold(weights((2, 2, width, layer.before), layer.before))
                return tf.nn.conv2d_transpose(
                    x, kernel, (x.shape[0], 2 * x.shape[1], 2 * x.shape[2], width), 2
                )
            case "batch_norm":
                vectors = [
                    self.hold(near(centre, width)) for centre in (1, 0, 0, 1)[: 2 if self.trains else 4]
                ]
                return tf.nn.fused_batch_norm(x, *vectors, epsilon=EPSILON, is_training=self.trains)[0]
            case "layer_norm":
                deviation = x - tf.reduce_mean(x, -1, keepdims=True)
                variance = tf.reduce_mean(tf.square(deviation), -1, keepdims=True)
                normal = deviation * tf.math.rsqrt(variance + EPSILON)
                return normal * self.hold(near(1, width)) + self.hold(near(0, width))
            case "max_pool":
                return tf.nn.max_pool2d(x, layer.size, layer.stride, "SAME")
            case "image_mean":
                return tf.reduce_mean(x, (1, 2))
            case "by_pixel":
                return tf.reshape(x, (x.shape[0], -1, width))
            case "lookup":
                return tf.gather(self.hold(weights((layer.size, width), 1)), x)
            case "positions":
                return x + self.hold(weights((layer.size, width), width))
            case "last_step":
                return x[:, -1]
            case "attention" | "causal_attention":
                return self.attention(layer, inputs)
            case "lstm":
                return self.lstm(x, width)
        raise ValueError(layer.kind)


def make_step(network: Network, trains: bool, folder: Path) -> Callable[[], object]:
    """Leaves graph.pb in the folder, an array for each of its placeholders, and the logits of inference."""
    arrays = {"x": network.example()}
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(arrays["x"].dtype, network.shape, "x")
        goal = logits = tf.identity(network.apply(x, Builder(trains).compute), "logits")
        if trains:
            arrays["labels"] = labels_for(tuple(logits.shape))
            labels = tf.placeholder(tf.int32, arrays["labels"].shape, "labels")
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
            )
            variables = tf.trainable_variables()
            slopes = map(tf.convert_to_tensor, tf.gradients(loss, variables))
            goal = tf.train.AdamOptimizer(RATE).apply_gradients(
                zip(slopes, variables, strict=True), name="train"
            )
        session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=len(os.sched_getaffinity(0))))
        session.run(tf.global_variables_initializer())
        call = session.make_callable(goal, [f"{name}:0" for name in arrays])
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for name, array in arrays.items():
        np.save(folder / name, array)
    if not trains:
        np.save(folder / "logits", call(arrays["x"]))
    return lambda: call(*arrays.values())


tf.logging.set_verbosity(tf.logging.ERROR)
tf.disable_eager_execution()
tf.disable_resource_variables()
