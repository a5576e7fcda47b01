"""What rewritten code calls to read a variable or an attribute, which becomes a guard of the program."""

from __future__ import annotations

import builtins
import contextlib
import sys
from collections.abc import Iterable
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

import numpy as np

from msjax.base.errors import is_library
from msjax.core.guards import MISSING, Guards
from msjax.core.state import current, touch
from msjax.core.tensor import Tensor
from msjax.transforms.control.source import names_in
from msjax.transforms.program import traceable

_UNCHANGING = (str, bytes, int, float, bool, type(None), tuple, list, dict, set, slice, range)


def is_users(function: Any) -> TypeGuard[FunctionType]:
    """Whether a value is a Python function of neither msjax, the libraries under it, nor Python itself."""
    return isinstance(function, FunctionType) and _is_users_module(function.__globals__)


def _is_users_module(variables: dict[str, Any]) -> bool:
    module, path = variables.get("__name__") or "", variables.get("__file__") or sys.base_prefix
    in_standard_library = module.partition(".")[0] in sys.stdlib_module_names and path.startswith(sys.base_prefix)
    return not (is_library(module) or in_standard_library)


def _guard_variable(guards: Guards, function: FunctionType, name: str) -> Any:
    described, value = f"the variable '{name}'", MISSING
    if name in function.__code__.co_freevars and function.__closure__:
        cell = function.__closure__[function.__code__.co_freevars.index(name)]
        guards.slot(cell, "cell_contents", described)
        with contextlib.suppress(ValueError):
            value = cell.cell_contents
    elif name in function.__globals__ or not hasattr(builtins, name):
        guards.entry(function.__globals__, name, described)
        value = function.__globals__.get(name, MISSING)
    guards.enter(value)
    return value


def variable(function: FunctionType, name: str, value: Any = None) -> Any:
    """Return `value`, which `function` has taken from its module or its closure."""
    if (scope := current.scope) is not None:
        _guard_variable(scope.compilation.guards, function, name)
    return value


def has_global(function: FunctionType, name: str) -> bool:
    variable(function, name)
    return name in function.__globals__


def initial(function: FunctionType, name: str) -> Any:
    """Return the global that a local variable of the same name starts from. `+=` must not grow the module's list."""
    value = function.__globals__[name]
    return value.copy() if type(value) in (list, dict, set, np.ndarray) else value


def declared(function: FunctionType, name: str) -> None:
    """Guard a `global` or `nonlocal` variable, which `function` may assign."""
    variable(function, name)
    touch(function.__globals__, *(function.__closure__ or ()))


def guard_attribute(owner: Any, name: str) -> Any:
    """Guard an attribute of an object from outside the trace, and return what is stored for it."""
    if (scope := current.scope) is None or id(owner) in (guards := scope.compilation.guards).made:
        return getattr(type(owner), name, MISSING)
    if type(owner) in _UNCHANGING or (isinstance(owner, ModuleType) and not _is_users_module(vars(owner))):
        return MISSING
    if isinstance(owner, Tensor):
        if owner._scope is not None:
            return MISSING
        guards.signature(owner)
        if hasattr(Tensor, name):
            return MISSING
    guards.enter(owner)
    guards.enter(stored := guards.attribute(owner, name))
    return stored


def attribute(owner: Any, name: str) -> Any:
    """Return `owner.name`."""
    stored = guard_attribute(owner, name)
    if name == "has_key" and isinstance(owner, dict) and not hasattr(owner, name):  # which only a graph's dicts have
        return owner.__contains__
    if isinstance(stored, property) and is_users(getter := stored.fget) and getattr(type(owner), name, None) is stored:
        try:
            return traceable(getter)(owner)
        except AttributeError:
            if not is_users(fallback := getattr(type(owner), "__getattr__", None)):
                raise
            return traceable(fallback)(owner, name)
    return getattr(owner, name)


def guard_unseen(function: Any, arguments: Iterable[Any]) -> None:
    """Guard all that a function which runs as it stands can reach by the names in its code."""
    if (scope := current.scope) is None:
        return
    names: set[str] = set()
    reached: dict[int, Any] = {}
    pending, done = [function, *arguments], set()
    while pending:
        for value in pending:
            if id(value) not in reached:
                reached[id(value)] = value
        pending = []
        for key, value in list(reached.items()):
            if is_users(value) and key not in done:
                done.add(key)
                variables, attributes = names_in(value.__code__)
                names |= attributes
                touch(value.__globals__, *(value.__closure__ or ()))
                pending += [_guard_variable(scope.compilation.guards, value, name) for name in variables]
            elif isinstance(value, (MethodType, property)) and key not in done:
                done.add(key)
                pending += [value.fget] if isinstance(value, property) else [value.__func__, value.__self__]
        for key, value in reached.items():
            if not isinstance(value, (Tensor, FunctionType, MethodType, property)) and value is not MISSING:
                found = [name for name in names if (key, name) not in done and _has_stored(value, name)]
                done.update((key, name) for name in found)  # type: ignore[misc]
                pending += [guard_attribute(value, name) for name in found]
    touch(*reached.values())


def _has_stored(owner: Any, name: str) -> bool:
    return name in getattr(owner, "__dict__", ()) or (hasattr(type(owner), name) and not name.startswith("__"))
