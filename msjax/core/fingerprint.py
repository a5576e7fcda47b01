"""A digest of a jaxpr that is the same in every process, and differs whenever what the jaxpr computes may."""

from __future__ import annotations

import enum
import hashlib
import types
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Primitive, primitives

from msjax.core.jaxprs import call_body

# JAX's own. What anyone else's primitive computes can change while its name stays.
_PRIMITIVES = {p.name for module in (primitives, jax.lax) for p in vars(module).values() if isinstance(p, Primitive)}
_PRIMITIVES |= {"random_wrap", "random_unwrap", "stack", "unstack"}
_SAID_BY_REPR = (type(None), bool, int, float, complex, str, np.dtype, enum.Enum)


class Fingerprint(NamedTuple):
    digest: str
    equations: int  # a body that is called several times counts once


class _Opaque(Exception):
    """Something whose meaning no text here would capture."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class _Writer:
    def __init__(self) -> None:
        self.bodies: dict[Jaxpr, str] = {}

    def value(self, x: Any) -> Any:
        """Return a form of a parameter or constant whose `repr` says all of it."""
        if isinstance(x, (np.ndarray, np.generic, jax.Array)):
            if not isinstance(x.dtype, np.dtype):
                raise _Opaque
            return x.dtype.name, x.shape, digest(np.asarray(x).tobytes())
        if isinstance(x, _SAID_BY_REPR):
            return x
        if isinstance(x, (tuple, list)):
            return [self.value(item) for item in x]
        if isinstance(x, ClosedJaxpr):
            return self.value(x.jaxpr), self.value(x.consts)
        if isinstance(x, Jaxpr):
            if x not in self.bodies:
                self.bodies[x] = digest(repr(self._body(x)).encode())
            return self.bodies[x]
        if isinstance(x, Primitive) and x.name in _PRIMITIVES:
            return x.name
        if isinstance(x, types.FunctionType) and x.__module__.startswith("jax.") and not x.__closure__:
            return x.__module__, x.__qualname__
        if (isinstance(x, jax.sharding.Mesh) and x.empty) or type(x).__name__ == "UnspecifiedValue":
            return None
        raise _Opaque

    def _parameters(self, equation: JaxprEqn) -> Any:
        if equation.primitive.name.startswith("custom_") and (body := call_body(equation)) is not None:
            return self.value(body)  # no derivative will be taken, so its rule does not count
        return [(name, self.value(x)) for name, x in sorted(equation.params.items())]

    def _body(self, jaxpr: Jaxpr) -> list[Any]:
        if jaxpr.effects:
            raise _Opaque
        numbers: dict[Any, int] = {}

        def defined(variables: Any) -> list[Any]:
            return [(numbers.setdefault(x, len(numbers)), x.aval) for x in variables]

        def used(atoms: Any) -> list[Any]:
            return [(self.value(x.val), x.aval) if isinstance(x, Literal) else numbers[x] for x in atoms]

        lines: list[Any] = [defined(jaxpr.constvars), defined(jaxpr.invars)]
        for step in jaxpr.eqns:
            lines += self.value(step.primitive), self._parameters(step), step.ctx
            lines += used(step.invars), defined(step.outvars)
        return [*lines, used(jaxpr.outvars)]


def fingerprint(closed: ClosedJaxpr) -> Fingerprint | None:
    """Return None if the jaxpr has effects, or holds anything that is not known to be told apart."""
    writer = _Writer()
    try:
        text = repr(writer.value(closed))
    except _Opaque:
        return None
    return Fingerprint(digest(text.encode()), sum(len(body.eqns) for body in writer.bodies))
