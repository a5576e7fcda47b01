"""All that rewritten code calls, and the choice of which functions to rewrite."""

from __future__ import annotations

import builtins
import functools
import operator
import sys
from collections.abc import Callable, Iterable
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import jax
import jax.numpy as jnp

from msjax.base.boxes import Number, unbox
from msjax.base.errors import Unstageable, is_library
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.parameter import Parameter
from msjax.core.state import current, is_known, read
from msjax.core.tensor import Tensor, wrap
from msjax.transforms.control.branching import Raised, and_, choose, either, if_, not_, or_, truth
from msjax.transforms.control.looping import TensorRange, for_, while_
from msjax.transforms.control.source import rewrite
from msjax.transforms.control.variables import UNSET, Names
from msjax.transforms.printing import Text, staged_print

__all__ = [
    "UNSET", "SIGNALS", "Names", "Text",
    "if_", "either", "and_", "or_", "not_", "while_", "for_", "raising", "item", "is_in", "assignable", "callee",
]  # fmt: skip

SIGNALS = (Unstageable, Raised)  # which the user's `except` must let through


def _is_unknown(value: Any) -> bool:
    return isinstance(value, Tensor) and current.scope is not None and not is_known(value)


def raising() -> None:
    """Called before each `raise`. On a path that only some values take, the program fails at run time instead."""
    if current.scope is not None and current.scope.conditional:
        raise Raised


def item(container: Any, index: Any) -> Any:
    return choose(container, index) if isinstance(container, (tuple, list)) and _is_unknown(index) else container[index]


def _is_counter(value: Any) -> bool:
    """Whether a value is a Python number to the user's code, and so would hash as one."""
    return _is_unknown(value) and isinstance(value._value, Number)


def is_in(value: Any, container: Any) -> Any:
    if isinstance(container, Tensor) and isinstance(value, (Tensor, int, float)):
        return truth((container == value).any())
    by_equality = isinstance(container, (tuple, list)) and any(map(_is_unknown, (value, *container)))
    if by_equality or (_is_counter(value) and isinstance(container, (set, frozenset, dict))):
        return _BUILTINS[id(any)](option is value or option == value for option in container)
    return value in container


def _hashing(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and _is_counter(args[0]):
            raise Unstageable("a number that depends on a tensor is the key of a dict or set")
        return method(*args, **kwargs)

    return call


def assignable(owner: Any, attribute: str) -> Any:
    """Return the object whose attribute is about to be assigned, if that can happen on this path."""
    is_state = hasattr(type(owner), "_revision") and isinstance(vars(owner).get(attribute), Parameter)
    if current.scope is not None and current.scope.conditional and not is_state:
        raise Unstageable(f"it assigns to the attribute '{attribute}', which is not a Parameter, on a tensor's value")
    return owner


def _range(*bounds: Any) -> Any:
    return TensorRange(*bounds) if any(map(_is_unknown, bounds)) else range(*bounds)


def _converter(kind: type, dtype: Any) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and _is_unknown(args[0]) and args[0].size == 1:
            value = read(args[0])
            array = value.array if isinstance(value, Number) else unbox(value)
            return wrap(Number(jax.lax.stop_gradient(jnp.real(array).reshape(()).astype(dtype))))
        return kind(*args, **kwargs)

    return convert


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def find(*args: Any, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if options or not any(map(_is_unknown, items)):
            return builtin(items, **options)
        return functools.reduce(lambda best, new: either(beats(new, best), lambda: new, lambda: best), items)

    return find


def _quantifier(combine: Callable[..., Any], start: bool) -> Callable[[Iterable[Any]], Any]:
    def decide(items: Iterable[Any]) -> Any:
        result: Any = start
        for value in items:
            if (result := truth(combine(result, lambda value=value: value, True))) is (not start):
                break
        return result

    return decide


def _isinstance(value: Any, kinds: Any) -> bool:
    """A number that has become a tensor is still a number to the code that made it."""
    if isinstance(value, Tensor) and isinstance(value._value, Number):
        value = value._value.dtype.type(0).item()
    return isinstance(value, kinds)


_BUILTINS: dict[int, Callable[..., Any]] = {
    id(builtins.print): staged_print,
    id(range): _range,
    id(bool): lambda value=False: truth(value),
    id(int): _converter(int, widest_int()),
    id(float): _converter(float, widest_float()),
    id(max): _extreme(max, operator.gt),
    id(min): _extreme(min, operator.lt),
    id(any): _quantifier(or_, False),
    id(all): _quantifier(and_, True),
    id(isinstance): _isinstance,
}


def _is_users(function: Any) -> bool:
    if not isinstance(function, FunctionType):
        return False
    module = function.__globals__.get("__name__") or ""
    path = function.__globals__.get("__file__") or ""
    in_standard_library = module.partition(".")[0] in sys.stdlib_module_names and path.startswith(sys.base_prefix)
    return not (is_library(module) or in_standard_library)


def callee(function: Any) -> Any:
    """Return what to call in place of `function`: the user's own code rewritten, and anything else as it is."""
    if id(function) in _BUILTINS:
        return _BUILTINS[id(function)]
    if isinstance(function, BuiltinMethodType) and isinstance(function.__self__, (dict, set)):
        return _hashing(function)
    if _is_users(function):
        return rewrite(function, sys.modules[__name__])
    if isinstance(function, MethodType) and _is_users(function.__func__):
        return MethodType(callee(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if callable(function) and _is_users(type(function).__call__):
        return MethodType(callee(type(function).__call__), function)
    return function
