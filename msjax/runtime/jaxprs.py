"""Running a finished jaxpr again, one equation at a time, so that some can be replaced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msjax.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

# Calls that mean nothing once no derivative will be taken, and the parameter that holds each one's body.
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def call_body(equation: JaxprEqn) -> ClosedJaxpr | None:
    return equation.params.get(_CALLS.get(equation.primitive.name, ""))


def bind(equation: JaxprEqn, operands: Sequence[Any], params: dict[str, Any]) -> Sequence[Any]:
    """Return the results of the equation's own primitive."""
    primitive = equation.primitive
    with equation.ctx.manager:
        result = primitive.bind(*operands, **primitive.get_bind_params(params))
    return result if primitive.multiple_results else [result]


def walk(jaxpr: Jaxpr, inputs: Sequence[Any], apply: Callable[[JaxprEqn, list[Any]], Sequence[Any]]) -> list[Any]:
    """Evaluate `jaxpr` on its constants and arguments, with `apply` to give each equation's results."""
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], inputs, strict=True))

    def look_up(atoms: Sequence[Any]) -> list[Any]:
        return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        values.update(zip(equation.outvars, apply(equation, look_up(equation.invars)), strict=True))
    return look_up(jaxpr.outvars)
