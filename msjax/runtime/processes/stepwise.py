"""Running a jaxpr in pieces, so that each collective is a program of its own and what lies between is local."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from msjax.base.errors import unsupported
from msjax.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, Literal
from msjax.runtime.jaxprs import bind, call_body
from msjax.runtime.processes.exchange import exchange_p, exchanges

Run = Callable[..., Sequence[Any]]


def _look_up(values: dict[Any, Any], atoms: Sequence[Any]) -> list[Any]:
    return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]


class Stepwise:
    """Turns jaxprs into functions. `collective(kind=..., ranks=...)` gives the function that runs one exchange."""

    def __init__(self, collective: Callable[..., Run], options: dict[str, Any] | None) -> None:
        self._collective, self._options = collective, options

    def function(self, body: ClosedJaxpr | Jaxpr) -> Run:
        jaxpr, constants = (body.jaxpr, body.consts) if isinstance(body, ClosedJaxpr) else (body, [])
        runs = itertools.groupby(jaxpr.eqns, lambda equation: any(exchanges([equation])))
        needed = {atom for atom in jaxpr.outvars if not isinstance(atom, Literal)}
        pieces: list[tuple[Run, Sequence[Any], Sequence[Any]]] = []  # the last first
        for communicates, equations in reversed([(key, list(group)) for key, group in runs]):
            if communicates:
                pieces += [(self._step(x), x.invars, x.outvars) for x in reversed(equations)]
            else:
                pieces.append(self._local(equations, needed))
            needed.update(atom for x in equations for atom in x.invars if not isinstance(atom, Literal))

        def run(*args: Any) -> list[Any]:
            values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *args], strict=True))
            for piece, inputs, outputs in reversed(pieces):
                values.update(zip(outputs, piece(*_look_up(values, inputs)), strict=True))
            return [jnp.asarray(x) for x in _look_up(values, jaxpr.outvars)]

        return run

    def _local(self, equations: list[JaxprEqn], needed: set[Any]) -> tuple[Run, list[Any], list[Any]]:
        """Compile equations that hold no collective. Return that, the variables it takes, and those it gives."""
        made = dict.fromkeys(variable for x in equations for variable in x.outvars)
        read = dict.fromkeys(atom for x in equations for atom in x.invars if not isinstance(atom, Literal))
        inputs, outputs = [x for x in read if x not in made], [x for x in made if x in needed]

        def piece(*args: Any) -> list[Any]:
            values = dict(zip(inputs, args, strict=True))
            for x in equations:
                values.update(zip(x.outvars, bind(x, _look_up(values, x.invars), x.params), strict=True))
            return _look_up(values, outputs)

        return jax.jit(piece, compiler_options=self._options), inputs, outputs

    def _step(self, equation: JaxprEqn) -> Run:
        """Return the function for a collective, or for a call, branch or loop that holds one."""
        name, params = equation.primitive.name, equation.params
        if equation.primitive is exchange_p:
            return self._collective(**params)
        if (body := params["jaxpr"] if name == "remat2" else call_body(equation)) is not None:
            return self.function(body)
        if name == "cond":
            branches = [self.function(branch) for branch in params["branches"]]
            return lambda index, *args: branches[int(index)](*args)
        if name == "while":
            test, step = self.function(params["cond_jaxpr"]), self.function(params["body_jaxpr"])
            return functools.partial(_while, test, step, params["cond_nconsts"], params["body_nconsts"])
        if name == "scan":
            return functools.partial(_scan, equation, self.function(params["jaxpr"]))
        raise unsupported(f"a collective inside {name!r}, in a program that differs between the ranks")


def _while(test: Run, step: Run, for_test: int, for_step: int, *args: Any) -> Sequence[Any]:
    fixed = for_test + for_step
    carry: Sequence[Any] = args[fixed:]
    while test(*args[:for_test], *carry)[0]:
        carry = step(*args[for_test:fixed], *carry)
    return carry


def _scan(equation: JaxprEqn, step: Run, *args: Any) -> Sequence[Any]:
    """What is scanned over or stacked has one axis more than in the body, and comes after what is carried."""
    body, order = equation.params["jaxpr"], -1 if equation.params["reverse"] else 1
    results: list[Any] = [variable.aval for variable in equation.outvars]
    whole = sum(jnp.ndim(x) == aval.ndim for x, aval in zip(args, body.in_avals, strict=True))
    carried = sum(x.ndim == aval.ndim for x, aval in zip(results, body.out_avals, strict=True))
    carry, rows = args[whole - carried : whole], []
    for i in range(equation.params["length"])[::order]:
        outputs = step(*args[: whole - carried], *carry, *(x[i] for x in args[whole:]))
        carry = tuple(outputs[:carried])
        rows.append(outputs[carried:])
    if not rows:
        return [*carry, *(jnp.zeros(x.shape, x.dtype) for x in results[carried:])]
    return [*carry, *map(jnp.stack, zip(*rows[::order], strict=True))]
