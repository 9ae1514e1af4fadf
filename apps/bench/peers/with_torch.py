"""PyTorch: channels-last images, fused attention and optimizers; eager, or compiled."""

import torch
from models import EPSILON, HEADS, Array, Model, Step, Workload, handing_out, initial_value
from torch.nn import functional


class TorchLayers:
    def channels(self, x: Array) -> int:
        return int(x.shape[1])

    def conv(self, x: Array, weights: Array, bias: Array | None, stride: int, same: bool) -> Array:
        size = weights.shape[-1]
        if same and stride == 1 and size % 2 == 0:
            return functional.conv2d(x, weights, bias, padding="same")
        return functional.conv2d(x, weights, bias, stride, (size - 1) // 2 if same else 0)

    def pool(self, x: Array, size: int, stride: int) -> Array:
        return functional.max_pool2d(x, size, stride)

    def image_mean(self, x: Array) -> Array:
        return x.mean((2, 3))

    def flatten(self, x: Array) -> Array:
        return x.permute(0, 2, 3, 1).reshape(len(x), -1)

    def dense(self, x: Array, weights: Array, bias: Array) -> Array:
        return functional.linear(x, weights, bias)

    def dropout(self, x: Array, rate: float) -> Array:
        return functional.dropout(x, rate)

    def relu(self, x: Array) -> Array:
        return x.relu_()

    def gelu(self, x: Array) -> Array:
        return functional.gelu(x)

    def batch_norm(self, x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> Array:
        return functional.batch_norm(x, mean, variance, scale, offset, training=True, eps=EPSILON)

    def layer_norm(self, x: Array, scale: Array, offset: Array) -> Array:
        return functional.layer_norm(x, scale.shape, scale, offset, EPSILON)

    def lookup(self, table: Array, tokens: Array) -> Array:
        return functional.embedding(tokens, table)

    def causal_attention(self, qkv: Array) -> Array:
        q, k, v = qkv.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)


def make_step(workload: Workload, compiled: bool) -> Step:
    trains = workload.optimizer != "none"
    batches = [(torch.from_numpy(x), torch.from_numpy(y).flatten()) for x, y in workload.batches]
    batches = [(x.permute(0, 3, 1, 2) if x.ndim == 4 else x, y) for x, y in batches]
    parameters: list[Array] = []

    def create(kind: str, shape: tuple[int, ...]) -> Array:
        value = torch.from_numpy(initial_value(kind, shape))
        if kind == "weights" and value.ndim == 4:
            value = value.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        elif kind == "weights":
            value = value.t().contiguous()
        parameters.append(value.requires_grad_(trains and kind != "moving"))
        return value

    def result(x: Array, y: Array) -> Array:
        logits = Model(TorchLayers(), handing_out(parameters)).logits(workload.layers, x)
        return functional.cross_entropy(logits.flatten(0, -2), y) if trains else logits.softmax(-1)

    Model(TorchLayers(), create).logits(workload.layers, batches[0][0])
    torch.compiler.reset()
    compute = torch.compile(result, fullgraph=True, dynamic=False) if compiled else result
    if not trains:
        return lambda index: compute(*batches[index % len(batches)])
    rule = torch.optim.SGD if workload.optimizer == "sgd" else torch.optim.Adam
    optimizer = rule([value for value in parameters if value.requires_grad], lr=workload.rate, fused=True)

    def step(index: int) -> object:
        optimizer.zero_grad(set_to_none=True)
        loss = compute(*batches[index % len(batches)])
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
