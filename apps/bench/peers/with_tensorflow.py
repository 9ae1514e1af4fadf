"""TensorFlow: a graph in a session with oneDNN's kernels, or the whole step compiled by XLA."""

import numpy as np
import tensorflow.compat.v1 as tf
from models import EPSILON, HEADS, WIDTH, Array, Model, Step, Workload, handing_out, initial_value


class TensorFlowLayers:
    def __init__(self) -> None:
        self.updates: list[Array] = []

    def channels(self, x: Array) -> int:
        return int(x.shape[-1])

    def conv(self, x: Array, weights: Array, bias: Array | None, stride: int, same: bool) -> Array:
        y = tf.nn.conv2d(x, weights, strides=stride, padding="SAME" if same else "VALID")
        return y if bias is None else tf.nn.bias_add(y, bias)

    def pool(self, x: Array, size: int, stride: int) -> Array:
        return tf.nn.max_pool2d(x, size, stride, "VALID")

    def image_mean(self, x: Array) -> Array:
        return tf.reduce_mean(x, (1, 2))

    def flatten(self, x: Array) -> Array:
        return tf.reshape(x, (x.shape[0], -1))

    def dense(self, x: Array, weights: Array, bias: Array) -> Array:
        if len(x.shape) == 2:
            return tf.nn.bias_add(tf.matmul(x, weights), bias)
        return tf.reshape(self.dense(tf.reshape(x, (-1, x.shape[-1])), weights, bias), (*x.shape[:-1], -1))

    def dropout(self, x: Array, rate: float) -> Array:
        return tf.nn.dropout(x, rate=rate)

    def relu(self, x: Array) -> Array:
        return tf.nn.relu(x)

    def gelu(self, x: Array) -> Array:
        return 0.5 * x * (1 + tf.math.erf(x * 0.5**0.5))

    def batch_norm(self, x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> Array:
        y, *fresh = tf.nn.fused_batch_norm(x, scale, offset, epsilon=EPSILON)
        for moving, value in zip((mean, variance), fresh, strict=True):
            self.updates.append(moving.assign_sub(0.1 * (moving - value), read_value=False))
        return y

    def layer_norm(self, x: Array, scale: Array, offset: Array) -> Array:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + EPSILON) * scale + offset

    def lookup(self, table: Array, tokens: Array) -> Array:
        return tf.gather(table, tokens)

    def causal_attention(self, qkv: Array) -> Array:
        batch, length = qkv.shape[:2]
        q, k, v = tf.unstack(tf.transpose(tf.reshape(qkv, (batch, length, 3, HEADS, -1)), (2, 0, 3, 1, 4)))
        future = np.triu(np.full((length, length), -1e30, np.float32), 1)
        weights = tf.nn.softmax(tf.matmul(q * (WIDTH / HEADS) ** -0.5, k, transpose_b=True) + future)
        return tf.reshape(tf.transpose(tf.matmul(weights, v), (0, 2, 1, 3)), (batch, length, WIDTH))


def make_step(workload: Workload, compiled: bool) -> Step:
    parameters: list[Array] = []
    rule = tf.train.GradientDescentOptimizer if workload.optimizer == "sgd" else tf.train.AdamOptimizer
    optimizer = rule(workload.rate)

    def create(kind: str, shape: tuple[int, ...]) -> Array:
        parameters.append(tf.Variable(initial_value(kind, shape), kind != "moving", use_resource=True))
        return parameters[-1]

    def result(x: Array, y: Array) -> Array:
        layers = TensorFlowLayers()
        logits = Model(layers, handing_out(parameters)).logits(workload.layers, x)
        if workload.optimizer == "none":
            return tf.nn.softmax(logits)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
        trained = [value for value in parameters if value.trainable]
        gradients = [tf.convert_to_tensor(gradient) for gradient in tf.gradients(loss, trained)]
        update = optimizer.apply_gradients(zip(gradients, trained, strict=True))
        with tf.control_dependencies([update, *layers.updates]):
            return tf.identity(loss)

    with tf.Graph().as_default():
        feeds = [tf.placeholder(value.dtype, value.shape) for value in workload.batches[0]]
        Model(TensorFlowLayers(), create).logits(workload.layers, feeds[0])
        fetch = (tf.function(result, jit_compile=True, autograph=False) if compiled else result)(*feeds)
        session = tf.Session()
        session.run(tf.global_variables_initializer())
        call = session.make_callable(fetch, feeds)
    return lambda index: call(*workload.batches[index % len(workload.batches)])
