"""Python numbers whose values are known only when a program runs, such as a counter that a branch on a tensor raises.

Among themselves and with Python's own they give Python's results. Where 64 bits cannot, or Python would raise, the
call is given up and runs eagerly. With a tensor they promote as numbers do.
"""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import jax.numpy as jnp
from jax import Array

from msjax.base.boxes import Number
from msjax.base.errors import Unstageable, is_library
from msjax.base.wide_types import widest_float, widest_int
from msjax.core.dispatch import Operation
from msjax.core.failure import fail_if
from msjax.core.state import current, read
from msjax.core.tensor import CLASS_OF_BOX, Tensor

_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_BITWISE = ("and", "or", "xor")
_DIVISIONS = ("truediv", "floordiv", "mod")
_GROWING = ("add", "sub", "mul", "pow", "lshift")
_SMALL = 2**30  # steps of this size need billions of iterations to overflow

Bounds = tuple[int, int] | None


def _function(name: str) -> Callable[..., Any]:
    return getattr(operator, f"__{name}__")


def _compute(first: Any, second: Any, *, name: str) -> tuple[Number, Array]:
    """Return the result, and whether it is not Python's."""
    a, b = (jnp.asarray(x.array if isinstance(x, Number) else x) for x in (first, second))
    kinds = [x.dtype.kind for x in (a, b)]
    mixed = [isinstance(x, Number) and x.mixed for x in (first, second)]
    is_float = "f" in kinds or name == "truediv"
    if not (name in _BITWISE and kinds == ["b", "b"]):
        a, b = (x.astype(widest_float() if is_float else widest_int()) for x in (a, b))
    result, wrong = _function(name)(a, b), jnp.asarray(False)
    if name in _DIVISIONS:
        wrong = b == 0
    elif is_float and name == "pow":
        wrong = ~jnp.isfinite(result)
    elif not is_float and name in (*_GROWING, "rshift"):
        x, y = a.astype(widest_float()), b.astype(widest_float())
        size = x * 2**y if name == "lshift" else x if name == "rshift" else _function(name)(x, y)
        wrong = ~(abs(size) < jnp.iinfo(a.dtype).max // 2) | ((b < 0) & (name in ("pow", "lshift", "rshift")))
    settled = name in (*_COMPARISONS, "truediv") or ("f", False) in zip(kinds, mixed, strict=True)
    return Number(result, any(mixed) and not settled and (is_float or name in _BITWISE)), wrong


_operation = Operation(_compute, ["name"])


def bounds_of(value: Any) -> Bounds:
    """Return the least and the greatest that a whole number can be, if those are known."""
    if isinstance(value, StagedNumber):
        return (0, 1) if value._value.dtype == bool else value._bounds
    return (value, value) if isinstance(value, int) else None


def _result_bounds(name: str, first: Bounds, second: Bounds) -> Bounds:
    if name == "mod" and second and second[0] > 0 and first:
        return 0, second[1] - 1
    if first and second and (name in ("add", "sub", "mul") or (name == "floordiv" and second[0] > 0)):
        corners = list(itertools.starmap(_function(name), itertools.product(first, second)))
        return (min(corners), max(corners)) if max(map(abs, corners)) < _SMALL else None
    return None


def _is_always_right(name: str, first: Any, second: Any, result: StagedNumber) -> bool:
    if name in _DIVISIONS:
        low, high = (second, second) if isinstance(second, float) else bounds_of(second) or (0, 0)
        return not low <= 0 <= high
    if name in (*_COMPARISONS, *_BITWISE) or result._bounds or (name != "pow" and result.is_floating_point()):
        return True
    small = (bounds and max(map(abs, bounds)) < _SMALL for bounds in map(bounds_of, (first, second)))
    return name in ("add", "sub") and any(small)


def _apply(name: str, first: Any, second: Any) -> StagedNumber:
    result, wrong = _operation(first, second, name=name)
    result._bounds = _result_bounds(name, bounds_of(first), bounds_of(second))
    if not _is_always_right(name, first, second, result):
        give_up_if(read(wrong))
    return result


def give_up_if(condition: Any) -> None:
    """As `fail_if`. A loop that may be unrolled is, since its numbers are then Python's own."""
    if current.scope is not None and current.scope.compilation.optional_scans:
        raise Unstageable("a loop whose numbers may not fit is better unrolled")
    fail_if(condition)


def _method(name: str, reflected: bool) -> Callable[[Any, Any], Any]:
    inherited = getattr(Tensor, f"__{'r' * reflected}{name}__")

    def _operator(self: StagedNumber, other: Any) -> Any:
        if isinstance(other, (StagedNumber, int, float)):
            return _apply(name, other, self) if reflected else _apply(name, self, other)
        if isinstance(other, Tensor) or other is None or (name in ("eq", "ne") and isinstance(other, str)):
            return inherited(self, other)
        return self._unknown(f"is combined with a {type(other).__name__}")

    return _operator


class StagedNumber(Tensor):
    """The Tensor that holds a `Number`."""

    _bounds: Bounds = None

    def _unknown(self, use: str) -> NoReturn:
        raise Unstageable(f"a number that depends on a tensor {use}")

    def example(self) -> Any:
        """Return a Python number of the same type."""
        if self._value.mixed:
            self._unknown("is asked for its type, which depends on that too")
        return self._value.dtype.type(0).item()

    def __neg__(self) -> Tensor:
        return self * -1

    def __pos__(self) -> Tensor:
        return self * 1

    def __abs__(self) -> Tensor:
        return self * ((self >= 0) * 2 - 1) + 0

    def __invert__(self) -> Tensor:
        return self ^ -1

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._only("round()"), ndigits)

    def __divmod__(self, other: Any) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Tensor, Tensor]:
        return other // self, other % self

    def __hash__(self) -> int:
        """msjax keeps Tensors in dicts by identity. To the user's code this one would have to hash as its value."""
        if not is_library(sys._getframe(1).f_globals.get("__name__") or ""):
            self._unknown("is the key of a dict or set")
        return id(self)

    def __repr__(self) -> str:
        return repr(self._only("turning a number into text"))

    __str__ = __repr__


for _name in (*_COMPARISONS, *_BITWISE, *_DIVISIONS, *_GROWING, "rshift"):
    setattr(StagedNumber, f"__{_name}__", _method(_name, False))
    if _name not in _COMPARISONS:
        setattr(StagedNumber, f"__r{_name}__", _method(_name, True))
CLASS_OF_BOX[Number] = StagedNumber
