"""Python's own functions and tests, for values that are known only when the program runs."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import jax.numpy as jnp
from jax import lax

from msjax.base.boxes import Number, unbox
from msjax.base.dtypes import is_inexact
from msjax.base.errors import Unstageable
from msjax.base.wide_types import available
from msjax.core.numbers import StagedNumber, give_up_if
from msjax.core.state import current, read
from msjax.core.tensor import Tensor, wrap
from msjax.transforms.control.branching import and_, either, or_, truth
from msjax.transforms.control.looping import TensorRange
from msjax.transforms.control.reads import attribute, guard_attribute
from msjax.transforms.control.writes import assignable, check_key, is_unknown
from msjax.transforms.printing import graph_print
from msjax.transforms.program import traceable


def _quantifier(combine: Callable[..., Any], start: bool) -> Callable[[Iterable[Any]], Any]:
    def _decide(items: Iterable[Any]) -> Any:
        result: Any = start
        for value in items:
            if (result := truth(combine(result, lambda value=value: value, True))) is (not start):
                break
        return result

    return _decide


_any, _all = _quantifier(or_, False), _quantifier(and_, True)


def _is_same(first: Any, second: Any) -> Any:
    """Whether two items match. A tensor of several elements matches only an equal tensor of its shape."""
    if first is second:
        return True
    if not any(isinstance(x, Tensor) and x.size != 1 for x in (first, second)):
        return first == second
    both = isinstance(first, Tensor) and isinstance(second, Tensor)
    return both and first.shape == second.shape and (first == second).all()


def is_in(value: Any, container: Any) -> Any:
    if isinstance(container, Tensor) and isinstance(value, (Tensor, int, float)):
        return truth((container == value).any())
    by_equality = isinstance(container, (tuple, list)) and any(
        isinstance(x, Tensor) or is_unknown(x) for x in (value, *container)
    )
    if by_equality or (isinstance(value, StagedNumber) and isinstance(container, (set, frozenset, dict))):
        return _any(_is_same(option, value) for option in container)
    if not isinstance(container, (tuple, list, range)):
        check_key(value)
    return value in container


def is_(first: Any, second: Any) -> Any:
    if first is second or current.scope is None:
        return first is second
    number, other = (first, second) if isinstance(first, StagedNumber) else (second, first)
    if isinstance(number, StagedNumber) and isinstance(other, (StagedNumber, int, float)):
        kinds = {type(_seen(number)), type(_seen(other))}
        if len(kinds) == 1 and kinds != {bool}:
            raise Unstageable("`is` compares numbers that depend on a tensor")
        return len(kinds) == 1 and number == other
    origins = current.scope.compilation.choices.origins
    if isinstance(first, Tensor) and isinstance(second, Tensor) and origins(first) & origins(second):
        raise Unstageable("`is` compares a tensor that a branch or loop picked")
    return False


def _seen(value: Any) -> Any:
    """A number that has become a tensor is still a number to the code that made it."""
    return value.example() if isinstance(value, StagedNumber) else value


def _isinstance(value: Any, kinds: Any) -> bool:
    if (
        isinstance(value, StagedNumber)
        and value._value.mixed
        and len({isinstance(x, kinds) for x in (True, 1, 1.0)}) < 2
    ):
        return isinstance(1, kinds)
    return isinstance(_seen(value), kinds)


def _hasattr(owner: Any, name: str) -> bool:
    guard_attribute(owner, name)
    return hasattr(_seen(owner), name)


def _getattr(owner: Any, name: str, *default: Any) -> Any:
    return attribute(owner, name) if not default or _hasattr(owner, name) else default[0]


def _vars(owner: Any) -> Any:
    if current.scope is not None and id(owner) not in current.scope.compilation.guards.made:
        current.scope.compilation.guards.enter(tuple(current.scope.compilation.guards.fields(owner)))
    return vars(owner)


def _range(*bounds: Any) -> Any:
    return TensorRange(*bounds) if any(map(is_unknown, bounds)) else range(*bounds)


def _converter(kind: type) -> Callable[..., Any]:
    def _convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or not is_unknown(args[0]) or args[0].size != 1:
            return kind(*args, **kwargs)
        value, dtype = read(args[0]), available(kind)
        array = lax.stop_gradient(jnp.real(value.array if isinstance(value, Number) else unbox(value)).reshape(()))
        if kind is int and is_inexact(array.dtype):
            give_up_if(~(abs(array.astype(available(float))) < jnp.iinfo(dtype).max // 2))
        return wrap(Number(array.astype(dtype)))

    return _convert


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def _find(*args: Any, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if options.get("key"):
            options["key"] = traceable(options["key"])
        if options or not any(map(is_unknown, items)):
            return builtin(items, **options)
        return functools.reduce(lambda best, new: either(beats(new, best), lambda: new, lambda: best), items)

    return _find


BUILTINS: dict[int, Callable[..., Any]] = {
    id(print): graph_print,
    id(range): _range,
    id(bool): lambda value=False: truth(value),
    id(int): _converter(int),
    id(float): _converter(float),
    id(max): _extreme(max, operator.gt),
    id(min): _extreme(min, operator.lt),
    id(any): _any,
    id(all): _all,
    id(isinstance): _isinstance,
    id(type): lambda *args, **options: type(_seen(*args)) if len(args) == 1 else type(*args, **options),
    id(hasattr): _hasattr,
    id(getattr): _getattr,
    id(setattr): lambda owner, name, value: setattr(assignable(owner, name), name, value),
    id(delattr): lambda owner, name: delattr(assignable(owner, name), name),
    id(vars): _vars,
}
