"""A seeded generator of functions that mix tensors with Python's own objects, under conditions and in long loops.

Each comes with a twin for eager mode, which spells out what a graph means by `+=`, a slice and `x[i] = v`.
"""

import numpy as np

HEADER = """
import collections
import numpy as np
from msjax import Tensor, ops

class Box:
    def __init__(self):
        self.scale, self.items, self.count = 1.0, [0.5], 0

    @property
    def twice(self):
        return self.scale * 2

box, factor, table, outer = Box(), 1.0, {"k": 0.25}, Tensor([0.5, -0.5])

def change(call):
    global factor
    if call == 2:
        box.scale, factor = 0.5, -1.0
    if call == 3:
        table["k"], box.items[0] = 0.75, -0.5

def scaled(x):
    return x * factor

def program(a, b, given):
    c, d = a * b, a - b
    n, r, flag = 1, 0.5, False
    items, names, array, queue = [c, 1], {"k": d}, np.ones(2, np.float32), collections.deque([1, 2])
    local, numbers = Box(), iter(range(1000))

    def note(value):
        items[1] = value

"""
FOOTER = """
    return a, b * 1, c, d, n, r, flag, items, names["k"], array.tolist(), list(queue), local.items, next(numbers)
"""


class Generator:
    """Writes `program(a, b, given)`, on two vectors of two elements and a dict."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.loops = 0
        self.kinds = [self.tensors, self.numbers, self.pick(self.aliases, self.containers, self.objects, self.reads)]
        self.kinds += [self.kinds[-1], self.pick(self.aliases, self.reads, self.containers)]

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def tensor(self):
        return self.pick("a", "b", "c", "c", "d", "d")

    def condition(self, counter):
        on_tensor = f"{self.tensor()}[{self.pick(0, 1)}] {self.pick('<', '>')} {self.rng.uniform(-0.7, 0.7):.3f}"
        on_number = self.pick("flag is True", "n % 2", "type(n) is int", "n in (1, 3)", f"{counter} % 7 == 3")
        return self.pick(on_tensor, on_tensor, on_tensor, on_number)

    def tensors(self, counter):
        x, y, z = self.tensor(), self.tensor(), self.tensor()
        return self.pick(f"{x} = ops.tanh({y} - {z} * 0.5)", f"{x} = ops.sin({y} * 0.5 + r + n % 3)")

    def numbers(self, counter):
        return self.pick(
            "n += 1",
            f"n = (n * 3 + {counter}) % 11",
            "n = flag + flag + n // 2",
            f"n = 7 // ({counter} % 3 + 1) - n",
            "n = 12 // (n % 3)",
            f"r = 2 ** -({counter} % 9) + r / 2",
            f"r = 1 / 3**{counter}",
            "r = abs(-r) ** 0.5",
            "flag = True",
            "flag = not flag",
            "r = {1: 0.1, 2: 0.2}.get(n, r)",
        )

    def aliases(self, counter):
        x, y = self.tensor(), self.tensor()
        return self.pick(
            f"{x} = {y}",
            f"{x}, {y} = {y}, {x}",
            f"{x}.mul_(0.9)",
            (f"{x} += ops.sin({y}) * 0.1", f"{x}.add_(ops.sin({y}) * 0.1)"),
            (f"{x} = {y}[::-1]", f"{x} = {y}[::-1].clone()"),
            (f"{x}[0] = {y}[1] * 0.5", f"{x} = ops.stack([{y}[1] * 0.5, {x}[1]])"),
            f"items[0] = {x}",
            "outer.mul_(-0.9)",
            f"{x} = outer * 1",
        )

    def containers(self, counter):
        x = self.tensor()
        return self.pick(
            f"items[0] = ops.tanh({x})",
            "items.append(n)",
            "items = [items[0] * 0.5, *items[1:]]",
            f"names['k'] = names['k'] * 0.5 + {x} * 0.1",
            f"{x} = ops.tanh(items[0] + names['k'])",
            "note(n + 1)",
            "given['n'] = given['n'] + 1",
            "local.items.append(1)",
            "local.items, items = items[1:], [items[0], *local.items]",
        )

    def objects(self, counter):
        x = self.tensor()
        return self.pick(
            "array += 1",
            "array[0] = -array[1]",
            "np.negative(array, out=array)",
            f"{x} = ops.tanh({x} * Tensor(array))",
            "queue.rotate()",
            "n = next(numbers)",
            "local.scale = local.scale * 0.5",
            "r = local.twice / 4",
            "box.count += 1",
            "box.items.append(box.items.pop() * -1)",
        )

    def reads(self, counter):
        x = self.tensor()
        value = self.pick("box.scale", "box.twice / 2", "box.items[0]", "table['k']", "factor", "getattr(box, 'scale')")
        return self.pick(f"{x} = {x} * {value}", f"{x} = scaled({x})", f"r = {value} ** 2")

    def block(self, depth, counter):
        lines = [line for _ in range(self.rng.integers(1, 4)) for line in self.statement(depth, counter)]
        return [tuple(f"    {form}" for form in line) for line in lines]

    def statement(self, depth, counter):
        kind = self.pick("plain", *(("plain", "if", "if", "for", "while") if depth else ()))
        if kind == "plain":
            line = self.pick(*self.kinds)(counter)
            return [line if isinstance(line, tuple) else (line, line)]
        if kind == "if" or counter != "2":
            lines = [(f"if {self.condition(counter)}:",) * 2, *self.block(depth - 1, counter)]
            return lines + self.pick([], [("else:",) * 2, *self.block(depth - 1, counter)])
        self.loops += 1
        i = f"i{self.loops}"
        head = [f"for {i} in range(34):"]
        if kind == "while":
            head = [f"{i} = 0", f"while {i} < abs({self.tensor()}[0]) * 4 and {i} < 3:", f"    {i} += 1"]
        return [*((line, line) for line in head), *self.block(depth - 1, i)]

    def sources(self):
        """Return the source for a graph, and that of its eager twin."""
        lines = [*self.block(2, "2"), *self.block(1, "2")]
        return [HEADER + "\n".join(forms) + FOOTER for forms in zip(*lines, strict=True)]
