"""Loops, choices, printing and assertions as operators.

The loops are ordinary Python here. While tracing, they go through the same rewrite as a user's own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.failure import fail_if
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.transforms.control import statements
from msjax.transforms.control.branching import truth
from msjax.transforms.control.source import rewrite
from msjax.transforms.printing import lines, staged_print
from msjax.transforms.program import traceable

__all__ = ["WhileLoop", "ForiLoop", "Scan", "switch", "print_", "print", "Print", "Assert"]


def _staged(function: Any) -> Any:
    return function if current.scope is None else rewrite(function, statements, stages=True)


def _while_loop(cond_func: Callable[[Any], Any], loop_func: Callable[[Any], Any], value: Any) -> Any:
    while cond_func(value):
        value = loop_func(value)
    return value


def _fori_loop(lower: Any, upper: Any, loop_func: Callable[[Any, Any], Any], value: Any) -> Any:
    for i in range(lower, upper):
        value = loop_func(i, value)
    return value


class WhileLoop(Primitive):
    """Applies `loop_func` to a value for as long as `cond_func` of it holds."""

    def __call__(self, cond_func: Callable[[Any], Any], loop_func: Callable[[Any], Any], init_val: Any) -> Any:
        return _staged(_while_loop)(cond_func, loop_func, init_val)


class ForiLoop(Primitive):
    """Applies `loop_func(i, value)` for `i` from `lower` up to `upper`. msjax chooses by length whether to unroll."""

    def __call__(
        self, lower: Any, upper: Any, loop_func: Callable[..., Any], init_val: Any, unroll: bool = True
    ) -> Any:
        check_bool("unroll", unroll)
        return _staged(_fori_loop)(lower, upper, loop_func, init_val)


class Scan(Primitive):
    """Calls `loop_func(carry, x)` for each of `xs`, and returns the last carry and a list of the second results."""

    def __call__(
        self, loop_func: Callable[..., Any], init: Any, xs: Any, length: int | None = None, unroll: bool = True
    ) -> tuple[Any, list[Any]]:
        check_bool("unroll", unroll)
        items = [None] * check_int("length", length, 0) if xs is None else [xs[i] for i in range(len(xs))]
        if length is not None and length != len(items):
            raise bad_value(f"'length' is {length}, but 'xs' has {len(items)} items.")
        results = []
        for item in items:
            init, result = traceable(loop_func)(init, item)
            results.append(result)
        return init, results


def switch(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return one of two values or functions."""
    if callable(if_true) and callable(if_false):
        return lambda *args: statements.either(
            condition, lambda: traceable(if_true)(*args), lambda: traceable(if_false)(*args)
        )
    return statements.either(condition, lambda: if_true, lambda: if_false)


def print_(*input_x: Any) -> None:
    """Print each value on a line of its own, at every call, in compiled code too."""
    staged_print(statements.Text(lines, input_x), flush=True)


print = print_


class Print(Primitive):
    """Operator form of `print_`."""

    def __call__(self, *args: Any) -> None:
        print_(*args)


class Assert(Primitive):
    """Raises RuntimeError, with the first `summarize` elements of each of `input_data`, unless `condition` holds."""

    @prim_attr_register
    def __init__(self, summarize: int = 3) -> None:
        self.summarize = check_int("summarize", summarize)

    def __call__(self, condition: Any, input_data: Sequence[Tensor]) -> None:
        check_type("input_data", input_data, tuple, list)
        holds = truth(check_type("condition", condition, bool, Tensor))
        if current.scope is not None and holds is not True:
            fail_if(True if holds is False else ~holds.__jax_array__())
        elif not holds:
            shown = [
                x.asnumpy().ravel()[: self.summarize if self.summarize >= 0 else None].tolist() for x in input_data
            ]
            raise RuntimeError(f"For 'Assert', the assert failed: the condition is false. The input data is {shown}.")
