"""The body of a scan, in a form that XLA's CPU backend vectorises.

XLA fuses the slicing of a step's rows into the loops that use them. A loop that uses a row twice then loads the step's
number again for each element, and LLVM leaves it scalar. That matters where the loop computes exponentials.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from msjax.base.jax_internals import ClosedJaxpr, JaxprEqn
from msjax.runtime.cpu.layout import fenced
from msjax.runtime.jaxprs import call_body

SHORTEST_ROW = 256  # elements: for fewer, the copy costs more than it saves
_COSTLY = frozenset({"erf", "exp", "expm1", "log", "log1p", "logistic", "tanh"})


def scan_body(equation: JaxprEqn) -> ClosedJaxpr | None:
    """Return the body if the equation is a scan with no effects."""
    return equation.params["jaxpr"] if equation.primitive.name == "scan" and not equation.effects else None


def is_costly(body: ClosedJaxpr | None) -> bool:
    return body is not None and any(e.primitive.name in _COSTLY or is_costly(call_body(e)) for e in body.jaxpr.eqns)


def tuned_body(equation: JaxprEqn, evaluate: Callable[..., Sequence[Any]]) -> ClosedJaxpr:
    """Return a body of the same signature that runs through `evaluate`, on copies of its rows if it is costly."""
    body = equation.params["jaxpr"]
    costly = is_costly(body)
    pairs: Iterable[tuple[Any, Any]] = zip(equation.invars, body.in_avals, strict=True)
    copied = [costly and whole.aval.ndim > part.ndim for whole, part in pairs]

    @jax.jit  # so that any constants stay inside
    def step(*inputs: Any) -> Sequence[Any]:
        rows = (fenced(x, SHORTEST_ROW) if copy else x for x, copy in zip(inputs, copied, strict=True))
        return evaluate(body.jaxpr, body.consts, *rows)

    return jax.make_jaxpr(step)(*body.in_avals)
