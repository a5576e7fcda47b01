"""Rules for branches and loops."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
import onnx_ir as ir

from msjax.exporting.onnx.arrays import flipped
from msjax.exporting.onnx.builder import Builder, rule
from msjax.exporting.steps import Graph, Value

_COUNTER, _FLAG = jax.ShapeDtypeStruct((), np.int64), jax.ShapeDtypeStruct((), np.bool_)


@rule("cond")
def _branch(b: Builder, results: list[Value], which: Value, *, branches: list[Graph], **_: Any) -> list[ir.Value]:
    def choose(outer: Builder, last: int) -> list[ir.Value]:
        """Write the branches up to the one numbered `last`."""
        if last == 0:
            return outer.write(branches[0], [])
        taken, other = outer.child(), outer.child()
        return outer.ops(
            "If",
            [outer.op("GreaterOrEqual", which, which.dtype.type(last))],
            len(results),
            then_branch=taken.graph("then", [], taken.write(branches[last], []), results),
            else_branch=other.graph("else", [], choose(other, last - 1), results),
        )

    return choose(b, len(branches) - 1)


@rule("while")
def _while(b: Builder, results: list[Value], *first: Value, test: Graph, body: Graph, **_: Any) -> list[ir.Value]:
    """A `Loop` is given its first test, and its body makes each later one."""
    start, inner = list(map(b.array, first)), b.child()
    inputs = [inner.declare(like) for like in (_COUNTER, _FLAG, *first)]
    state = inner.write(body, inputs[2:])
    graph = inner.graph("body", inputs, [*inner.write(test, state), *state], [_FLAG, *first])
    return b.ops("Loop", [None, *b.write(test, start), *start], len(results), body=graph)


@rule("scan")
def _scan(
    b: Builder,
    results: list[Value],
    *operands: Value,
    body: Graph,
    num_carry: int,
    length: Any,
    reverse: bool,
    **_: Any,
) -> list[ir.Value]:
    arrays, inner = list(map(b.array, operands)), b.child()
    if length == 0:
        return [*arrays[:num_carry], *(b.empty(x) for x in results[num_carry:])]
    counter, flag, *state = (inner.declare(like) for like in (_COUNTER, _FLAG, *operands[:num_carry]))
    place = inner.op("Sub", b.size(length - 1), counter) if reverse else counter
    rows = [inner.op("Gather", array, place, axis=0) for array in arrays[num_carry:]]
    outputs = [flag, *inner.write(body, [*state, *rows])]
    graph = inner.graph("body", [counter, flag, *state], outputs, [_FLAG, *body.outputs])
    found = b.ops("Loop", [b.size(length), np.True_, *arrays[:num_carry]], len(results), body=graph)
    return [*found[:num_carry], *(flipped(b, x, [0]) if reverse else x for x in found[num_carry:])]
