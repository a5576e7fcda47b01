"""Rules for branches and loops. A branch is a `Switch` between two functions, and a loop's body calls its test."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from msjax.exporting.mindir.writing.arrays import put_rows, size_tensor, take
from msjax.exporting.mindir.writing.builder import Builder, Term, rule
from msjax.exporting.mindir.writing.elementwise import each
from msjax.exporting.steps import Graph, Value

_BOOL = np.dtype(bool)
_Part = Callable[[Builder], Term]  # adds the nodes of a function, and returns its result


def _either(b: Builder, condition: Term, first: _Part, second: _Part, likes: Sequence[Any]) -> Term:
    options = []
    for stem, write in (("then", first), ("else", second)):
        arm = b.child(stem)
        arm.finish(write(arm))
        options.append(b.node("Partial", [arm.reference], frozenset([arm.function.name])))
    choice = b.node("Switch", [condition, *options], options[0].declared | options[1].declared)
    return b.call(choice, [], likes)


@rule("cond")
def _branch(b: Builder, results: list[Value], which: Value, *, branches: list[Graph], **_: Any) -> list[Term]:
    def among(first: int, end: int) -> _Part:
        if end - first == 1:
            return lambda inner: inner.tuple_of(inner.write(branches[first], []))
        middle = (first + end) // 2

        def choose(inner: Builder) -> Term:
            condition = each(inner, "Less", which, which.dtype.type(middle), dtype=_BOOL)
            return _either(inner, condition, among(first, middle), among(middle, end), results)

        return choose

    return b.items(among(0, len(branches))(b), results)


def _loop(
    b: Builder,
    start: list[Term],
    test: Callable[[Builder, list[Term]], Term],
    step: Callable[[Builder, list[Term]], list[Term]],
) -> list[Term]:
    header = b.child("while")
    state = list(map(header.parameter, start))

    def again(body: Builder) -> Term:
        return body.call(header.reference, step(body, state), start)

    header.finish(_either(header, test(header, state), again, lambda after: after.tuple_of(state), start))
    return b.items(b.call(header.reference, start, start), start)


@rule("while")
def _while(b: Builder, results: list[Value], *first: Value, test: Graph, body: Graph, **_: Any) -> list[Term]:
    return _loop(
        b,
        list(map(b.term, first)),
        lambda inner, state: inner.write(test, state)[0],
        lambda inner, state: inner.write(body, state),
    )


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
) -> list[Term]:
    """The state is a counter, the scan's own, and the arrays that are being filled."""
    terms = list(map(b.term, operands))
    start = [*terms[:num_carry], *(b.broadcast(b.term(np.zeros((), x.dtype)), x.shape) for x in results[num_carry:])]
    if length == 0:
        return start
    count = size_tensor(b, length)

    def step(inner: Builder, state: list[Term]) -> list[Term]:
        following = each(inner, "Add", state[0], np.int64(1))
        place = each(inner, "Sub", count, following) if reverse else state[0]
        rows = [take(inner, None, array, place, axis=0) for array in terms[num_carry:]]
        found, where = inner.write(body, [*state[1 : 1 + num_carry], *rows]), inner.reshape(place, [1])
        filled = [
            inner.cast(
                put_rows(inner, None, array, where, inner.reshape(row, (1, *row.shape)), combine="set"), row.dtype
            )
            for array, row in zip(state[1 + num_carry :], found[num_carry:], strict=True)
        ]
        return [following, *found[:num_carry], *filled]

    def test(inner: Builder, state: list[Term]) -> Term:
        return each(inner, "Less", state[0], count, dtype=_BOOL)

    return _loop(b, [b.term(np.int64(0)), *start], test, step)[1:]
