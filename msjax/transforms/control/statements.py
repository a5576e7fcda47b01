"""All that rewritten code calls, and the choice of which functions to rewrite."""

from __future__ import annotations

import builtins
import contextlib
import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from msjax.base.errors import Unstageable, is_library
from msjax.core.guards import Watched
from msjax.core.primitive import Primitive
from msjax.core.state import current, touch
from msjax.core.tensor import Tensor, alias
from msjax.transforms.control.branching import Raised, and_, either, if_, not_, or_, truth
from msjax.transforms.control.builtin_functions import BUILTINS, is_, is_in
from msjax.transforms.control.looping import for_, while_
from msjax.transforms.control.reads import attribute, declared, guard_unseen, has_global, initial, is_users, variable
from msjax.transforms.control.safety import is_conditional, require_safe
from msjax.transforms.control.source import is_rewritten, rewrite
from msjax.transforms.control.variables import UNSET, Names
from msjax.transforms.control.writes import Attribute, Item, assignable, augmented, changing, check_key, item
from msjax.transforms.printing import Text

__all__ = [
    "UNSET", "SIGNALS", "INDEX", "Names", "Text", "Item", "Attribute",
    "if_", "either", "and_", "or_", "not_", "truth", "while_", "for_", "raising", "catching", "managed",
    "item", "is_", "is_in", "variable", "declared", "attribute", "has_global", "initial",
    "changing", "assignable", "augmented", "callee",
]  # fmt: skip

SIGNALS = (Unstageable, Raised)  # which the user's `except` must let through
INDEX = np.s_
_HIGHER_ORDER = {*map(id, (map, filter, sorted, functools.reduce, itertools.starmap, itertools.accumulate))}
_ALLOCATORS = [kind.__new__ for kind in (object, list, dict, set, SimpleNamespace)]
_CONTEXT_HELPER = contextlib.contextmanager(print).__code__  # type: ignore[arg-type]


def raising() -> None:
    """Called before each `raise`. On a path that only some values take, the program fails at run time instead."""
    if is_conditional():
        raise Raised


@contextlib.contextmanager
def catching() -> Iterator[None]:
    """The body of a `try` that has handlers."""
    if (scope := current.scope) is None:
        yield
        return
    scope.compilation.catching += 1
    try:
        yield
    finally:
        scope.compilation.catching -= 1


class _Managed:
    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def __enter__(self) -> Any:
        return callee(type(self._manager).__enter__)(self._manager)

    def __exit__(self, *exception: Any) -> Any:
        swallows = callee(type(self._manager).__exit__)(self._manager, *exception)
        return swallows and not isinstance(exception[1], SIGNALS)


def managed(manager: Any) -> Any:
    """Return the subject of a `with`, with the user's own methods rewritten."""
    return _Managed(manager) if is_users(getattr(type(manager), "__enter__", None)) else manager


def _users(function: FunctionType) -> Callable[..., Any]:
    if is_rewritten(function):
        return function
    if (scope := current.scope) is not None:
        scope.compilation.guards.enter((function.__defaults__, tuple((function.__kwdefaults__ or {}).values())))
    if (rewritten := rewrite(function, sys.modules[__name__], stages=scope is not None)) is not function:
        return rewritten
    if scope is not None and (is_conditional() or "print" in function.__code__.co_names):
        raise Unstageable(f"the source of '{function.__name__}' is not at hand")

    def _unseen(*args: Any, **kwargs: Any) -> Any:
        guard_unseen(function, (*args, *kwargs.values()))
        return function(*args, **kwargs)

    return _unseen


def _constructor(kind: Any) -> Callable[..., Any]:
    """Return a function that makes an instance, and notes that it belongs to this trace."""

    def _construct(*args: Any, **kwargs: Any) -> Any:
        instance = kind.__new__(kind)
        if current.scope is not None:
            current.scope.compilation.guards.made[id(instance)] = instance
        begin = kind.__init__
        is_generated = dataclasses.is_dataclass(kind) and is_users(begin) and begin.__code__.co_filename.startswith("<")
        (callee(begin) if is_users(begin) and not is_generated else begin)(instance, *args, **kwargs)
        return instance

    return _construct


def _operator(function: Callable[..., Any]) -> Callable[..., Any]:
    """In a graph an operator gives a new tensor, even where it has nothing to do. A later `+=` would tell."""

    def _apply(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        given = (getattr(function, "__self__", None), *args)
        is_input = isinstance(result, Tensor) and not result._is_state and any(result is x for x in given)
        return alias(result) if is_input else result

    return _apply


def _is_operator(function: Any) -> bool:
    if isinstance(function, Primitive):
        function = type(function).__call__
    module = getattr(getattr(function, "__func__", function), "__globals__", {}).get("__name__") or ""
    name = getattr(function, "__name__", "")
    rooms = ("msjax.ops", "msjax.core", "msjax.mint", "msjax.numpy")
    return module.startswith(rooms) and ".graph." not in module and (name == "__call__" or not name.endswith("_"))


def _with_callbacks(function: Callable[..., Any]) -> Callable[..., Any]:
    def _call(*args: Any, **options: Any) -> Any:
        given = [callee(arg) if callable(arg) and not hasattr(arg, "__iter__") else arg for arg in args]
        return function(
            *given, **{name: callee(arg) if name == "key" and arg else arg for name, arg in options.items()}
        )

    return _call


def _touching(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that is not rewritten may change the object that it is bound to, or any that it is given."""

    def _call(*args: Any, **kwargs: Any) -> Any:
        touch(getattr(function, "__self__", None), *args, *kwargs.values())
        return function(*args, **kwargs)

    return _call


def _with_key(method: Callable[..., Any]) -> Callable[..., Any]:
    def _call(*args: Any, **kwargs: Any) -> Any:
        check_key(args[:1] if method.__name__ != "update" or isinstance(method.__self__, set) else ())  # type: ignore[attr-defined]
        if method.__name__ not in ("get", "keys", "values", "items"):
            touch(method.__self__)  # type: ignore[attr-defined]
        return method(*args, **kwargs)

    return _call


def callee(function: Any) -> Any:
    """Return what to call in place of `function`: the user's own code rewritten, and anything else checked."""
    if not callable(function):
        return function
    if id(function) in BUILTINS:
        return BUILTINS[id(function)]
    if id(function) in _HIGHER_ORDER:
        return _with_callbacks(function)
    if is_users(function):
        return _users(function)
    if isinstance(function, MethodType) and (is_users(function.__func__) or _is_users_context(function.__func__)):
        return MethodType(callee(function.__func__), function.__self__)
    if _is_users_context(function):
        return contextlib.contextmanager(callee(function.__wrapped__))
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if is_users(type(function).__call__):
        return MethodType(callee(type(function).__call__), function)
    if isinstance(function, type) and _is_plain_class(function):
        return _constructor(function)
    require_safe(function)
    if isinstance(function, BuiltinMethodType) and isinstance(function.__self__, (dict, set)):
        return _with_key(function)
    if _is_operator(function):
        return _operator(function)
    owner = getattr(function, "__self__", function)  # a Cell says for itself when it changes
    return (
        function
        if isinstance(owner, (Watched, type)) or owner is builtins or current.scope is None
        else _touching(function)
    )


def _is_users_context(function: Any) -> bool:
    return getattr(function, "__code__", None) is _CONTEXT_HELPER and is_users(function.__wrapped__)


def _is_plain_class(kind: Any) -> bool:
    """Whether calling a class makes a new object and runs `__init__`, and does nothing else."""
    if kind.__new__ not in _ALLOCATORS or type(kind).__call__ is not type.__call__ or issubclass(kind, Tensor):
        return False
    is_others = is_library(kind.__module__) or kind.__module__ in sys.stdlib_module_names
    return issubclass(kind, Watched) or kind is SimpleNamespace or not is_others
