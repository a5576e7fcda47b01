"""Running a finished jaxpr again, with the rules of this folder in place of its primitives.

It comes after every transform, so gradients of any order and batched forms need no rules of their own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from msjax.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, eval_jaxpr
from msjax.runtime.cpu import lapack, layout, loops, products, sorting, windows
from msjax.runtime.cpu.layout import Turned, upright
from msjax.runtime.jaxprs import bind, call_body, walk

# Each rule that replaces an equation whatever its operands' layout, under the test for where it applies.
_WHOLE: dict[Callable[[JaxprEqn], bool], Callable[[JaxprEqn, list[Any]], Any]] = {
    sorting.may_pack: sorting.packed_sort,
    products.is_turned: products.swapped,
    lapack.may_deadlock: lapack.one_by_one,
}


def _body(equation: JaxprEqn) -> ClosedJaxpr | None:
    """A recomputation that a loop keeps apart from the first needs no barrier, and so is a plain call by now."""
    if equation.primitive.name == "remat2" and equation.params["prevent_cse"] is False:
        return ClosedJaxpr(equation.params["jaxpr"], ())
    return call_body(equation)


def _gains(equation: JaxprEqn) -> bool:
    """Whether a rule may apply to the equation, or inside it, when no operand is turned."""
    if (body := _body(equation)) is not None:
        return any(map(_gains, body.jaxpr.eqns))
    if (body := loops.scan_body(equation)) is not None:
        return loops.is_costly(body) or any(map(_gains, body.jaxpr.eqns))
    return equation.primitive.name in windows.RULES or any(applies(equation) for applies in _WHOLE)


def _apply(calls: dict[Jaxpr, Callable[..., Any]], equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    """`calls` holds a `jax.jit` for each body, so that the layers that share one are rewritten and lowered once."""
    primitive, params, result = equation.primitive, equation.params, None
    any_turned = any(isinstance(operand, Turned) for operand in operands)
    if (body := _body(equation)) is not None and (any_turned or _gains(equation)):
        if (jaxpr := body.jaxpr) not in calls:
            calls[jaxpr] = jax.jit(lambda inputs: walk(jaxpr, inputs, functools.partial(_apply, calls)))
        return calls[jaxpr]([*body.consts, *operands])
    if primitive.name == "scan" and _gains(equation):
        params = params | {"jaxpr": loops.tuned_body(equation, evaluate)}
    elif rule := next((rule for applies, rule in _WHOLE.items() if applies(equation)), None):
        result = rule(equation, operands)
    elif primitive.name in windows.RULES:
        result = windows.RULES[primitive.name](primitive, operands, params, equation.outvars[0].aval)
    elif any_turned and primitive.name in layout.RULES:
        result = layout.RULES[primitive.name](primitive, operands, params)
    if result is None:
        return bind(equation, list(map(upright, operands)), params)
    return result if primitive.multiple_results else [result]


def evaluate(jaxpr: Jaxpr, consts: Sequence[Any], *args: Any) -> list[Any]:
    """Do as JAX's `eval_jaxpr` does, with results that must not be differentiated."""
    if not any(map(_gains, jaxpr.eqns)):
        return eval_jaxpr(jaxpr, consts, *args)
    return list(map(upright, walk(jaxpr, [*consts, *args], functools.partial(_apply, {}))))


def rewritten(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` as `evaluate` runs it. Its keyword arguments are static."""

    def run(*args: Any, **static: Any) -> Any:
        closed, shapes = jax.make_jaxpr(lambda: function(*args, **static), return_shape=True)()
        return jax.tree.unflatten(jax.tree.structure(shapes), evaluate(closed.jaxpr, closed.consts))

    run.__name__ = function.__name__
    return run
