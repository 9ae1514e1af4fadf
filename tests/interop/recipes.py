"""Seeded random programs that TensorFlow's API and gradweave's can both build.

A recipe is a list of steps, each an op's name, the numbers of its operands and some parameters. It is drawn
while TensorFlow computes it eagerly, so every step is valid, stays finite and keeps clear of kinks, at which
a rounding error would decide the result. Exact ties are wanted, and come from inputs in steps of a half.
"""

from dataclasses import dataclass, field

import numpy as np
from recipe_ops import build_step


class Unsuitable(Exception):
    """The operands that were drawn do not suit the op."""


@dataclass
class Value:
    number: int
    array: np.ndarray
    exact: bool  # Both frameworks hold the same bits.

    @property
    def shape(self):
        return list(self.array.shape)

    @property
    def rank(self):
        return self.array.ndim


@dataclass
class Step:
    op: str
    operands: list
    parameters: list  # For an input: its shape, with -1 where the graph is not told.
    array: np.ndarray = None


@dataclass
class Recipe:
    seed: int
    dtype: str
    order: int = 1
    optimizer: str = "none"
    steps: list = field(default_factory=list)
    outputs: list = field(default_factory=list)
    loss: int = 0

    def text(self, with_values=True):
        """What recipe_driver.cc reads. Each list is its length and then its entries."""

        def listed(entries):
            return " ".join(map(str, [len(entries), *entries]))

        lines = [f"{self.order} {self.optimizer} {self.loss} {listed(self.outputs)}"]
        for step in self.steps:
            lines.append(f"{step.op} {listed(step.operands)} {listed(step.parameters)}")
            if step.op == "input":
                values = step.array.astype(float).ravel().tolist() if with_values else []
                lines[-1] += f" {step.array.dtype} {listed(step.array.shape)} {listed(values)}"
        return "\n".join(lines) + "\n"


class Cook:
    """Draws the steps of one recipe."""

    def __init__(self, tf, recipe):
        self.tf, self.recipe = tf, recipe
        self.random = np.random.default_rng(recipe.seed)
        self.values = []
        self.results = []
        self.unknown_dims = recipe.optimizer == "none" and self.chance(0.5)

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def choice(self, options):
        return options[self.number(0, len(options) - 1)]

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def axes(self, rank):
        return [axis - rank * self.chance(0.5) for axis in self.random.permutation(rank).tolist()][
            : self.number(0, rank)
        ]

    def dims(self, rank, empty=True):
        return [
            0 if empty and self.chance(0.02) else self.choice([1, 1, 2, 2, 3, 3, 4, 5, 7, 17])
            for _ in range(rank)
        ]

    def input(self, array, known=False):
        if array.size > 3000:
            raise Unsuitable
        declared = [
            -1 if self.unknown_dims and not known and self.chance(0.6) else dim for dim in array.shape
        ]
        self.recipe.steps.append(Step("input", [], declared, array))
        self.values.append(Value(len(self.values), array, True))
        return self.values[-1]

    def real(self, shape, low=-2.0, high=2.0, known=False):
        array = self.random.uniform(low, high, shape)
        if self.recipe.optimizer == "none" and self.chance(0.25):
            array = np.round(array * 2) / 2
        return self.input(np.asarray(array, self.recipe.dtype), known)

    def ints(self, shape, low, high):
        return self.input(
            np.asarray(self.random.integers(low, high + 1, shape), self.choice(["int32", "int64"]))
        )

    def operand(self, least_rank=0, most_rank=4, empty=True):
        """A recent result that fits, or else a new input."""
        fits = [x for x in self.results[-3:] if least_rank <= x.rank <= most_rank and (empty or x.array.size)]
        return self.choice(fits) if fits else self.real(self.dims(self.number(least_rank, most_rank), empty))

    def partner(self, x, low=-2.0, high=2.0):
        """An operand that broadcasts with `x`."""
        twins = [y for y in self.results if y.shape == x.shape and y is not x]
        if twins and low < 0 and self.chance(0.5):
            return self.choice(twins)
        shape = [1 if self.chance(0.3) else self.choice([1, 3]) if dim == 1 else dim for dim in [1, *x.shape]]
        return self.real(shape[self.number(x.rank > 3, len(shape)) :], low, high)

    def require(self, condition):
        if not np.all(condition):
            raise Unsuitable

    def require_clear(self, distances, *operands):
        self.require(all(x.exact for x in operands) or np.abs(distances) > 1e-4)

    def require_distinct(self, x):
        self.require_clear(np.diff(np.sort(x.array, axis=None)), x)

    def step(self, op, operands, parameters=(), exact=False):
        """`exact` says that the op does not round."""
        parameters = [int(parameter) for parameter in parameters]
        tensors = build_step(self.tf, op, [self.tf.constant(x.array) for x in operands], parameters)
        self.recipe.steps.append(Step(op, [x.number for x in operands], parameters))
        exact = exact and self.recipe.optimizer == "none" and all(x.exact for x in operands)
        for tensor in tensors:
            array = np.asarray(tensor.numpy())
            self.require(array.size <= 6000 and array.ndim <= 5 and np.abs(array.astype(float)) < 300)
            self.values.append(Value(len(self.values), array, exact))
        return self.values[-1] if len(tensors) == 1 else self.values[-len(tensors) :]

    def attempt(self, move):
        steps, values = len(self.recipe.steps), len(self.values)
        try:
            made = move(self)
        except Unsuitable:
            del self.recipe.steps[steps:], self.values[values:]
            return False
        self.results += made if isinstance(made, list) else [made]
        return True

    def finish(self):
        """The outputs are the results that nothing reads, and the loss is a weighted sum of them."""
        read = {number for step in self.recipe.steps for number in step.operands}
        outputs = [x for x in self.results if x.number not in read]
        self.recipe.outputs = [x.number for x in outputs]
        self.recipe.steps.append(Step("loss", self.recipe.outputs, []))
        self.recipe.loss = len(self.values)


def draw_recipe(tf, recipe, moves):
    cook = Cook(tf, recipe)
    wanted = cook.number(2, 6)
    while wanted > 0 or all(step.array.dtype.kind != "f" for step in recipe.steps if step.op == "input"):
        wanted -= cook.attempt(cook.choice(moves))
    cook.finish()
    return recipe
