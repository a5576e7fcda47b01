"""A whole graph: one trace of a function with its guards, or one eager run with the same meanings."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, ItemsView, Iterator, MappingView
from contextvars import ContextVar
from typing import Any

import jax

from msjax.base.errors import SideEffect
from msjax.base.wide_types import widest_int
from msjax.core.state import Compilation, current, setting, transaction
from msjax.core.tensor import Tensor
from msjax.runtime import context
from msjax.transforms.control.statements import callee
from msjax.transforms.program import Program, explained, stage, stand_in, traceable
from msjax.transforms.structure import map_tensors

_arguments: ContextVar[tuple[Any, ...]] = ContextVar("arguments", default=())


def new_compilation() -> Compilation:
    flags = [stand_in(jax.ShapeDtypeStruct(*like)) for like in (((), bool), ((2,), widest_int()), ((), bool))]
    for flag in flags:
        flag._is_state = True
    return Compilation(flags[0], flags[1], flags[2])


def stage_graph(
    body: Callable[[], Any],
    inputs: dict[Tensor, Any],
    compilation: Compilation,
    *,
    differentiated: bool,
    met: list[Any] | None = None,
    may_change: bool = False,
) -> Program:
    """Trace `body`, or raise Unstageable if running it eagerly may still work.

    Unless it `may_change` Python objects from outside, that ends the trace too. A trace that ends changes nothing.
    """
    guards, flags = compilation.guards, {flag: flag._value for flag in compilation.flags()}
    for option in ("device_target", "check_bprop"):
        guards.entry(context.options, option, f"the option {option}")
    try:
        program = setting(graph=callee).run(
            stage, body, inputs | flags, compilation=compilation, differentiated=differentiated, met=met
        )
        if compilation.stop is not None:
            raise compilation.stop
        if not may_change and (changed := guards.change()) is not None:
            raise SideEffect(f"it changes {changed} outside it")
    except BaseException as error:
        guards.restore()
        if isinstance(error, Exception) and compilation.stages_control:
            raise explained(error, compilation) from error
        raise
    finally:
        guards.close()
    return program


def _is_lazy(value: Any) -> bool:
    lazy = isinstance(value, (Iterator, Generator, MappingView, range))
    return lazy and type(value).__module__ in ("builtins", "collections")


def _listed(value: Any) -> Any:
    return map_tensors(_listed, (list if isinstance(value, (filter, Generator, ItemsView)) else tuple)(value), _is_lazy)


def call_as_graph(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call `function`. An iterator or a view in its result becomes a tuple or list, as in MindSpore."""
    token = _arguments.set((*args, *kwargs.values()))
    try:
        return map_tensors(_listed, traceable(function)(*args, **kwargs), _is_lazy)
    finally:
        _arguments.reset(token)


def _without_dicts(value: Any) -> Any:
    return map_tensors(lambda x: tuple(map(_without_dicts, x.values())), value, lambda x: isinstance(x, dict))


def by_syntax_level(result: Any, level: str = "") -> Any:
    """Return a graph's result. At the level "STRICT", its own or else the process's, a dict gives only its values."""
    if isinstance(result, (dict, tuple, list)) and current.graph is None:
        is_strict = level == "STRICT" if level else context.options["jit_syntax_level"] == context.STRICT
        if os.environ.get("MS_DEV_JIT_SYNTAX_LEVEL", "0" if is_strict else "") == "0":
            return _without_dicts(result)
    return result


def is_argument(value: Any) -> bool:
    """Whether this very object was given to the graph that is running."""
    return any(value is argument for argument in _arguments.get())


def run_eagerly(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Do what the compiled function would. An exception leaves every Tensor as it was."""
    return transaction().run(setting(graph=callee).run, call_as_graph, function, args, kwargs)
