"""Running a finished jaxpr again, with the rules of `layout` and `windows` in place of its primitives.

It comes after every transform, so gradients of any order and batched forms need no rules of their own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from msjax.core.cpu import layout, windows
from msjax.core.cpu.layout import Turned, upright

# Calls that mean nothing once no derivative will be taken, and the parameter that holds each one's body.
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def call_body(equation: JaxprEqn) -> ClosedJaxpr | None:
    return equation.params.get(_CALLS.get(equation.primitive.name, ""))


def _gains(equation: JaxprEqn) -> bool:
    """Whether a rule may apply to the equation, or inside it, when no operand is turned."""
    if (body := call_body(equation)) is not None:
        return any(map(_gains, body.jaxpr.eqns))
    return equation.primitive.name in windows.RULES


def _apply(equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    primitive, params, result = equation.primitive, equation.params, None
    any_turned = any(isinstance(operand, Turned) for operand in operands)
    if (body := call_body(equation)) is not None and (any_turned or _gains(equation)):
        return _evaluate(body.jaxpr, [*body.consts, *operands])
    if primitive.name in windows.RULES:
        result = windows.RULES[primitive.name](primitive, operands, params, equation.outvars[0].aval)
    elif any_turned and primitive.name in layout.RULES:
        result = layout.RULES[primitive.name](primitive, operands, params)
    if result is None:
        with equation.ctx.manager:
            result = primitive.bind(*map(upright, operands), **primitive.get_bind_params(params))
    return result if primitive.multiple_results else [result]


def _evaluate(jaxpr: Jaxpr, inputs: Sequence[Any]) -> list[Any]:
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], inputs, strict=True))

    def look_up(atoms: Sequence[Any]) -> list[Any]:
        return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        values.update(zip(equation.outvars, _apply(equation, look_up(equation.invars)), strict=True))
    return look_up(jaxpr.outvars)


def evaluate(jaxpr: Jaxpr, consts: Sequence[Any], *args: Any) -> list[Any]:
    """Do as `jax.core.eval_jaxpr` does, with results that must not be differentiated."""
    if not any(map(_gains, jaxpr.eqns)):
        return jax.core.eval_jaxpr(jaxpr, consts, *args)
    return list(map(upright, _evaluate(jaxpr, [*consts, *args])))


def rewritten(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` as `evaluate` runs it. Its keyword arguments are static."""

    def run(*args: Any, **static: Any) -> Any:
        closed, shapes = jax.make_jaxpr(lambda: function(*args, **static), return_shape=True)()
        return jax.tree.unflatten(jax.tree.structure(shapes), evaluate(closed.jaxpr, closed.consts))

    run.__name__ = function.__name__
    return run
