"""JAX: the whole step is one compiled function that is given its own state to overwrite."""

import jax
import jax.numpy as jnp
from models import EPSILON, HEADS, Array, Model, Step, Workload, handing_out, initial_value


class JaxLayers:
    def __init__(self, key: Array) -> None:
        self.key = key
        self.moved: list[Array] = []

    def channels(self, x: Array) -> int:
        return int(x.shape[-1])

    def conv(self, x: Array, weights: Array, bias: Array | None, stride: int, same: bool) -> Array:
        padding, layout = "SAME" if same else "VALID", ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, weights, (stride, stride), padding, dimension_numbers=layout)
        return y if bias is None else y + bias

    def pool(self, x: Array, size: int, stride: int) -> Array:
        window, strides = (1, size, size, 1), (1, stride, stride, 1)
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, "VALID")

    def image_mean(self, x: Array) -> Array:
        return x.mean((1, 2))

    def flatten(self, x: Array) -> Array:
        return x.reshape(x.shape[0], -1)

    def dense(self, x: Array, weights: Array, bias: Array) -> Array:
        return (x.reshape(-1, x.shape[-1]) @ weights + bias).reshape(*x.shape[:-1], -1)

    def dropout(self, x: Array, rate: float) -> Array:
        return jnp.where(jax.random.bernoulli(self.key, 1 - rate, x.shape), x / (1 - rate), 0)

    def relu(self, x: Array) -> Array:
        return jax.nn.relu(x)

    def gelu(self, x: Array) -> Array:
        return jax.nn.gelu(x, approximate=False)

    def batch_norm(self, x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> Array:
        fresh_mean = x.mean((0, 1, 2))
        fresh_variance = jnp.maximum(jnp.square(x).mean((0, 1, 2)) - jnp.square(fresh_mean), 0)
        self.moved += [0.9 * mean + 0.1 * fresh_mean, 0.9 * variance + 0.1 * fresh_variance]
        return (x - fresh_mean) * (scale * jax.lax.rsqrt(fresh_variance + EPSILON)) + offset

    def layer_norm(self, x: Array, scale: Array, offset: Array) -> Array:
        return jax.nn.standardize(x, epsilon=EPSILON) * scale + offset

    def lookup(self, table: Array, tokens: Array) -> Array:
        return table[tokens]

    def causal_attention(self, qkv: Array) -> Array:
        q, k, v = (part.reshape(*qkv.shape[:2], HEADS, -1) for part in jnp.split(qkv, 3, -1))
        return jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(*qkv.shape[:2], -1)


def adam(rate: float, count: Array, weight: Array, gradient: Array, moments: Array) -> tuple[Array, Array]:
    mean, square = 0.9 * moments[0] + 0.1 * gradient, 0.999 * moments[1] + 0.001 * jnp.square(gradient)
    corrected = rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    return weight - corrected * mean / (jnp.sqrt(square) + 1e-8), (mean, square)


def make_step(workload: Workload, _compiled: bool) -> Step:
    batches = [(jnp.asarray(x), jnp.asarray(y)) for x, y in workload.batches]
    trained: list[Array] = []
    moving: list[Array] = []

    def create(kind: str, shape: tuple[int, ...]) -> Array:
        group = moving if kind == "moving" else trained
        group.append(jnp.asarray(initial_value(kind, shape)))
        return group[-1]

    def logits_of(weights: Array, statistics: Array, x: Array, layers: JaxLayers) -> Array:
        weight, statistic = handing_out(weights), handing_out(statistics)
        model = Model(layers, lambda kind, shape: (statistic if kind == "moving" else weight)(kind, shape))
        return model.logits(workload.layers, x)

    def loss_of(weights: Array, statistics: Array, x: Array, y: Array, count: Array) -> tuple[Array, Array]:
        layers = JaxLayers(jax.random.key(count))
        logs = jax.nn.log_softmax(logits_of(weights, statistics, x, layers))
        return -jnp.take_along_axis(logs, y[..., None], -1).mean(), layers.moved

    def train(state: Array, x: Array, y: Array) -> tuple[Array, Array]:
        weights, statistics, moments, count = state
        (loss, moved), gradients = jax.value_and_grad(loss_of, has_aux=True)(weights, statistics, x, y, count)
        if workload.optimizer == "sgd":
            weights = [w - workload.rate * g for w, g in zip(weights, gradients, strict=True)]
        else:
            pairs = [
                adam(workload.rate, count, *parts) for parts in zip(weights, gradients, moments, strict=True)
            ]
            weights, moments = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        return (weights, moved, moments, count + 1), loss

    Model(JaxLayers(jax.random.key(0)), create).logits(workload.layers, batches[0][0])
    if workload.optimizer == "none":
        infer = jax.jit(lambda weights, x: jax.nn.softmax(logits_of(weights, [], x, JaxLayers(None))))
        return lambda index: infer(trained, batches[index % len(batches)][0]).block_until_ready()

    zeros = [(jnp.zeros_like(w), jnp.zeros_like(w)) for w in trained if workload.optimizer == "adam"]
    states = [(trained, moving, zeros, jnp.asarray(1))]
    compiled = jax.jit(train, donate_argnums=0)

    def step(index: int) -> object:
        states[0], loss = compiled(states[0], *batches[index % len(batches)])
        return loss.block_until_ready()

    return step
