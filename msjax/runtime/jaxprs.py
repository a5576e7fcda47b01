"""Running a finished jaxpr again, one equation at a time, so that some can be replaced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from msjax.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

# Calls that mean nothing once no derivative will be taken, and the parameter that holds each one's body.
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_SAME_ELEMENTS = ("optimization_barrier", "squeeze")


def call_body(equation: JaxprEqn) -> ClosedJaxpr | None:
    return equation.params.get(_CALLS.get(equation.primitive.name, ""))


def avals_in(equation: JaxprEqn) -> list[Any]:
    """Return the shape and dtype of each operand."""
    return [atom.aval for atom in equation.invars]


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


@dataclass(eq=False)
class _Result:
    """One result of an equation that has not run yet."""

    equation: JaxprEqn
    operands: list[Any]
    value: Any = None


def given_results(function: Callable[[], tuple[Any, Any]], known: Any) -> Any:
    """Return the second of a function's two results, computed with `known` wherever it used the first.

    Calls are opened, so what comes back must not be differentiated.
    """
    closed, shapes = jax.make_jaxpr(function, return_shape=True)()
    steps: list[list[_Result]] = []

    def put_off(equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
        if (body := call_body(equation)) is not None:
            return walk(body.jaxpr, [*body.consts, *operands], put_off)
        steps.append([_Result(equation, operands) for _ in equation.outvars])
        return steps[-1]

    def value_of(operand: Any) -> Any:
        return operand.value if isinstance(operand, _Result) else operand

    results, arrays = walk(closed.jaxpr, closed.consts, put_off), jax.tree.leaves(known)
    for result, array in zip(results, arrays, strict=False):
        while isinstance(result, _Result):
            result.value, equation = array, result.equation
            is_reshape = equation.primitive.name == "reshape" and equation.params["dimensions"] is None
            if len(equation.invars) > 1 or not (is_reshape or equation.primitive.name in _SAME_ELEMENTS):
                break
            result, array = result.operands[0], array.reshape(avals_in(equation)[0].shape)
    needed, kept = {id(x) for x in results[len(arrays) :]}, []
    for outputs in reversed(steps):
        if any(id(x) in needed and x.value is None for x in outputs):
            needed.update(map(id, outputs[0].operands))
            kept.append(outputs)
    for outputs in reversed(kept):
        equation, operands = outputs[0].equation, list(map(value_of, outputs[0].operands))
        for output, value in zip(outputs, bind(equation, operands, equation.params), strict=True):
            output.value = value
    return jax.tree.unflatten(jax.tree.structure(shapes[1]), map(value_of, results[len(arrays) :]))
