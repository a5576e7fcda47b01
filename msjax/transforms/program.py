"""Staging: tracing Python that reads and writes Tensors into a pure JAX function."""

from __future__ import annotations

import gc
import traceback
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from msjax.base.boxes import Value, aval_of, is_traced
from msjax.base.dtypes import string
from msjax.base.errors import Unstageable, is_library
from msjax.base.jax_internals import ClosedJaxpr, eval_jaxpr, take_current_trace
from msjax.base.wide_types import narrowed
from msjax.core.parameter import Parameter
from msjax.core.state import Compilation, Scope, current, read, setting, write
from msjax.core.tensor import CLASS_OF_BOX, Tensor, wrap
from msjax.transforms.structure import Structure, flatten, statics, unflatten

_F = TypeVar("_F", bound=Callable[..., Any])


class Program:
    """A traced function: from the values of the Tensors that it reads, to its outputs and what it writes."""

    def __init__(self, closed: ClosedJaxpr, shapes: Any, scope: Scope, structure: Structure) -> None:
        self.structure = structure
        self.outputs: list[Any] = shapes[0]  # the aval of each Tensor in the result
        self.writes: dict[Tensor, Any] = dict(zip(scope.writes, shapes[1], strict=True))
        self._jaxpr, self._tree = closed.jaxpr, jax.tree.structure(shapes)
        places = {
            id(array): (tensor, i)
            for tensor, value in scope.reads.items()
            for i, array in enumerate(jax.tree.leaves(value))
        }
        self._inputs = [places.get(id(const)) for const in closed.consts]
        self._constants = [None if place else const for place, const in zip(self._inputs, closed.consts, strict=True)]
        self.reads = dict.fromkeys(place[0] for place in self._inputs if place).keys()  # `in` must not call ==

    @property
    def closes_over_tracers(self) -> bool:
        return is_traced(self._constants)

    def __call__(
        self, values: Mapping[Tensor, Value], evaluate: Callable[..., Any] = eval_jaxpr
    ) -> tuple[list[Value], dict[Tensor, Value]]:
        inputs = [
            constant if place is None else narrowed(jax.tree.leaves(values[place[0]])[place[1]])
            for place, constant in zip(self._inputs, self._constants, strict=True)
        ]
        results = evaluate(self._jaxpr, inputs)  # an output that is a literal is not yet an array
        outputs, written = jax.tree.unflatten(
            self._tree, [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in results]
        )
        return outputs, dict(zip(self.writes, written, strict=True))

    def values(self, given: Mapping[Tensor, Any] | None = None) -> dict[Tensor, Value]:
        """Return what the program reads, as it is now: from `given`, or else from the Tensors themselves."""
        given = given or {}
        return {tensor: read(tensor) for tensor in self.reads if tensor not in given} | dict(given)

    def result(self, outputs: Iterable[Value]) -> Any:
        return unflatten(self.structure, map(wrap, outputs))


def stage(
    function: Callable[[], Any],
    inputs: Mapping[Tensor, Any] | None = None,
    *,
    compilation: Compilation | None = None,
    differentiated: bool = False,
    conditional: bool = False,
    met: list[Any] | None = None,
) -> Program:
    """Trace `function` once. Each Tensor in `inputs` reads as an unknown with the given shapes and dtypes.

    The objects in `met` keep their identity in the result.
    """
    shared = compilation or active_scope().compilation
    failure: BaseException | None = None
    structure: Structure = None
    programs: list[Program] = []

    def traced(scope: Scope) -> Any:
        nonlocal structure
        for tensor, like in (inputs or {}).items():
            scope.declare(tensor, like)
        leaves, structure = flatten(function(), _is_numeric, met)
        _refuse_hidden_tensors(structure, scope)
        return [read(leaf) for leaf in leaves], list(scope.writes.values())

    def body(scope: Scope) -> Any:
        nonlocal failure
        try:
            return setting(scope=scope, tape=None).run(traced, scope)
        except BaseException as error:  # raised again below, clear of JAX's frames
            failure = error
            return None

    def placeholders() -> None:
        with take_current_trace() as trace:
            scope = Scope(trace, shared, differentiated, conditional)
        closed, shapes = jax.make_jaxpr(lambda: body(scope), return_shape=True)()
        if failure is None:
            programs.append(Program(closed, shapes, scope, structure))

    jax.make_jaxpr(placeholders)()
    if failure is not None:
        raise failure
    return programs[0]


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype is not string


def _refuse_hidden_tensors(structure: Structure, scope: Scope) -> None:
    """Look through all that the other objects of a result hold, unless they come from outside."""
    seen = dict(scope.compilation.guards.outer) if any(map(gc.is_tracked, statics(structure))) else {}
    for value in statics(structure):
        pending = [value]
        while pending:
            if id(held := pending.pop()) in seen or isinstance(held, (type, ModuleType)):
                continue
            seen[id(held)] = held
            if isinstance(held, FunctionType):
                pending += [held.__closure__, held.__defaults__]
            elif not isinstance(held, Tensor):
                pending += gc.get_referents(held)
            elif held._scope is scope and is_traced(held._value):
                raise Unstageable(f"it returns tensors inside a {type(value).__name__}, which is not a plain container")


def explained(error: Exception, compilation: Compilation) -> Unstageable:
    """An error may come of staging alone, and the eager run will tell."""
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [(frame, line) for frame, line in frames if not is_library(frame.f_globals.get("__name__") or "")]
    frame, line = (theirs or frames)[-1]
    reason = f"staging it raised {type(error).__name__}: {str(error).rstrip('.')}"
    if isinstance(error, NameError):
        reason = next((why for name, why in compilation.dropped.items() if f"'{name}'" in str(error)), reason)
    return Unstageable(reason, (frame.f_code.co_filename, line))


def active_scope() -> Scope:
    assert current.scope is not None, "this runs only while tracing"
    return current.scope


def commit(written: Mapping[Tensor, Value]) -> None:
    """Carry out a program's writes in the enclosing scope."""
    for tensor, value in written.items():
        write(tensor, wrap(value))


def stand_in(like: Any, original: Tensor | None = None) -> Tensor:
    """Return a Tensor with a shape and dtype but no data, to be an input of `stage`."""
    tensor = object.__new__(Parameter if isinstance(original, Parameter) else CLASS_OF_BOX.get(type(like), Tensor))
    if isinstance(original, Parameter):
        vars(tensor).update(original._extras())
    tensor._value = aval_of(like)
    return tensor


def traceable(function: _F) -> _F:
    """Return the form of a user's function to call here: in a graph, its rewrite."""
    return function if current.graph is None else current.graph(function)
