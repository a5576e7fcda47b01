"""A seeded generator of small functions with nested control flow on tensors."""

import numpy as np

HEADER = """
from msjax import ops

def helper(u, v):
    if u > v:
        return u - v
    return v * 0.5

def program(a, b, state):
    c = a * b
"""


class Generator:
    """Writes `program(a, b, state)`. Values stay bounded and loops end, whatever the inputs."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.loops = 0

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def variable(self):
        return self.pick("a", "b", "c")

    def number(self):
        return f"{self.rng.uniform(-1, 1):.3f}"

    def condition(self, depth=1):
        if depth and self.rng.random() < 0.3:
            first, second = self.condition(0), self.condition(0)
            return self.pick(f"{first} and {second}", f"{first} or {second}", f"not {first}", "-0.3 < a < 0.6")
        return f"{self.variable()} {self.pick('<', '>')} {self.number()}"

    def expression(self):
        x, y = self.variable(), self.variable()
        return self.pick(
            f"ops.sin({x} * 2 + {y})",
            f"ops.tanh({x} * {y} + {self.number()})",
            f"ops.cos({x} + state)",
            f"helper({x}, {y} * 0.9)",
            f"({x} * 0.7 if {self.condition()} else ops.sin({y}))",
        )

    def block(self, depth, in_loop):
        return [f"    {line}" for _ in range(self.rng.integers(1, 3)) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        kind = self.pick("assign", "write", "jump", *(("if", "if", "while", "for") if depth else ("assign",)))
        if kind == "assign":
            return [f"{self.variable()} = {self.expression()}"]
        if kind == "write":
            return [f"ops.assign_add(state, {self.variable()} * 0.1)"]
        if kind == "jump":
            jump = self.pick(f"return {self.expression()}", *(("break", "continue") * 2 if in_loop else ()))
            return [f"if {self.condition()}:", f"    {jump}"]
        if kind == "if":
            lines = [f"if {self.condition()}:", *self.block(depth - 1, in_loop)]
            for clause in self.pick([], ["else:"], [f"elif {self.condition()}:", "else:"]):
                lines += [clause, *self.block(depth - 1, in_loop)]
            return lines
        self.loops += 1
        i, body = f"i{self.loops}", self.block(depth - 1, True)
        if kind == "for":
            head = [f"for {i} in range({self.pick('2', '(abs(a) * 3).int()')}):"]
        else:
            head = [f"{i} = 0", f"while {i} < abs({self.variable()}) * 3 and {i} < 4:", f"    {i} += 1"]
        tail = self.pick([], [], ["else:", *self.block(0, in_loop)])
        return [*head, f"    c = c * 0.5 + {i} * 0.1", *body, *tail]

    def source(self):
        return HEADER + "\n".join([*self.block(2, False), *self.block(2, False), "    return a + b * c\n"])
