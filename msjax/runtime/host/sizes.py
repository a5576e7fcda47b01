"""Sizes that stay open while a kernel is traced, so that one trace serves many shapes.

An open size knows its value in the call that is being traced. Each comparison is answered from that value, and
recorded as a condition under which the trace holds. JAX's own symbolic sizes would call `n == 3` false for every n.
"""

from __future__ import annotations

import collections
import itertools
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from msjax.base.jax_internals import Primitive, integer_aval, register_size_type

_Terms = dict[tuple[str, ...], int]  # the coefficient of each product of factors

size_p = Primitive("msjax_size")
size_p.def_abstract_eval(lambda size: integer_aval())


class Sizes:
    """The open sizes of one trace. Equal ones share a name, and 0 and 1 are never open."""

    def __init__(self) -> None:
        self.conditions: dict[str, None] = {}
        self.is_open = True
        self._by_value: dict[int, Size] = {}

    def of(self, name: str, value: int) -> Size | int:
        """Return what to trace with for the variable `name`, which holds `value` now."""
        if value < 2:
            self.require(f"{name} == {value}")
            return value
        if value not in self._by_value:
            self._by_value[value] = Size(self, {(name,): 1}, value)
            self.require(f"{name} > 1")
        else:
            self.require(f"{name} == {self._by_value[value]}")
        return self._by_value[value]

    def require(self, condition: str) -> None:
        if self.is_open:
            self.conditions[condition] = None


def _terms(size: Any) -> _Terms:
    return size.terms if isinstance(size, Size) else {(): int(size)}


def _combined(symbol: str, a: Any, b: Any) -> _Terms:
    """Return the terms of a sum, a product, or a quotient or remainder, which is a new factor unless it is exact."""
    first, second, total = _terms(a), _terms(b), collections.Counter[tuple[str, ...]]()
    if symbol in ("+", "-"):
        total.update(first)
        (total.update if symbol == "+" else total.subtract)(second)
    elif symbol == "*":
        for (x, m), (y, n) in itertools.product(first.items(), second.items()):
            total[tuple(sorted(x + y))] += m * n
    else:
        bool(b)  # so that the conditions, taken in order, never divide by zero
        (divisor, n), *others = second.items()
        for factors, m in first.items():
            left = collections.Counter(factors)
            left.subtract(divisor)
            if others or m % n or min(left.values(), default=0) < 0:
                return {(f"({a} {symbol} {b})",): 1}
            total[tuple(sorted(left.elements()))] = m // n if symbol == "//" else 0
    return {factors: count for factors, count in sorted(total.items()) if count}


def _arithmetic(symbol: str, function: Callable[[Any, Any], Any], reflected: bool = False) -> Any:
    def apply(self: Size, other: Any) -> Any:
        if isinstance(other, (list, tuple)):
            return function(other, int(self))
        if not isinstance(other, (Size, int, np.integer)) or symbol == "/":
            value = self.dimension_as_value()
            other = other.dimension_as_value() if isinstance(other, Size) else other
            return function(other, value) if reflected else function(value, other)
        a, b = (other, self) if reflected else (self, other)
        value, terms = int(function(value_of(a), value_of(b))), _combined(symbol, a, b)
        return Size(self.sizes, terms, value) if any(terms) else value

    return apply


def _comparison(symbol: str, function: Callable[[Any, Any], bool]) -> Any:
    def compare(self: Size, other: Any) -> Any:
        if isinstance(other, Size):
            if other.text == self.text or other.sizes is not self.sizes:  # JAX's caches hold those of other traces
                return function(0, 0 if other.sizes is self.sizes else 1)
        elif not isinstance(other, (int, float, np.number)):
            return function(self.dimension_as_value(), other) if hasattr(other, "aval") else NotImplemented
        elif not self.sizes.is_open and symbol in ("==", "!="):
            return symbol == "!="
        answer = bool(function(self.value, value_of(other)))
        if isinstance(other, Size) or self.low is None or other >= self.low:
            self.sizes.require(f"{'' if answer else 'not '}{self} {symbol} {other}")
        return answer

    return compare


class Size:
    """A size as a polynomial, with its present value and, if one is known, the least that it can be."""

    __slots__ = ("low", "sizes", "terms", "text", "value")
    __array_priority__ = 1000

    def __init__(self, sizes: Sizes, terms: _Terms, value: int) -> None:
        self.sizes, self.terms, self.value = sizes, terms, value
        parts = [[str(count)] * (count != 1 or not factors) + list(factors) for factors, count in terms.items()]
        text = " + ".join(map(" * ".join, parts))
        self.text = text if len(parts) == len(parts[0]) == 1 else f"({text})"
        grows = all(
            (count > 0 or not factors) and all(map(str.isidentifier, factors)) for factors, count in terms.items()
        )
        self.low = sum(count * 2 ** len(factors) for factors, count in terms.items()) if grows else None

    def dimension_as_value(self) -> Any:
        """JAX knows a symbolic size by this method."""
        return size_p.bind(size=self)

    __jax_array__ = dimension_as_value
    __add__, __radd__ = _arithmetic("+", operator.add), _arithmetic("+", operator.add, True)
    __sub__, __rsub__ = _arithmetic("-", operator.sub), _arithmetic("-", operator.sub, True)
    __mul__, __rmul__ = _arithmetic("*", operator.mul), _arithmetic("*", operator.mul, True)
    __mod__, __rmod__ = _arithmetic("%", operator.mod), _arithmetic("%", operator.mod, True)
    __floordiv__, __rfloordiv__ = _arithmetic("//", operator.floordiv), _arithmetic("//", operator.floordiv, True)
    __truediv__, __rtruediv__ = _arithmetic("/", operator.truediv), _arithmetic("/", operator.truediv, True)
    __eq__, __ne__ = _comparison("==", operator.eq), _comparison("!=", operator.ne)
    __lt__, __le__ = _comparison("<", operator.lt), _comparison("<=", operator.le)
    __gt__, __ge__ = _comparison(">", operator.gt), _comparison(">=", operator.ge)

    def __pow__(self, exponent: Any) -> Any:
        return self * self ** (exponent - 1) if type(exponent) is int and exponent > 1 else self._power(exponent)

    def _power(self, exponent: Any) -> Any:
        return self if type(exponent) is int and exponent == 1 else self.dimension_as_value() ** exponent

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __int__(self) -> int:
        self.sizes.require(f"{self} == {self.value}")
        return self.value

    def __index__(self) -> int:
        """Where a kernel needs a number, the trace holds for that one alone. JAX asks only to tell which it has."""
        if sys._getframe(1).f_globals.get("__name__", "").startswith("jax"):
            raise TypeError(f"The size {self} is open.")
        return int(self)

    def max(self, other: Any) -> Any:
        return self if self >= other else other

    def min(self, other: Any) -> Any:
        return self if self <= other else other

    rmax, rmin = max, min

    def __hash__(self) -> int:
        return hash((id(self.sizes), self.text))

    def __repr__(self) -> str:
        return self.text


def value_of(size: Any) -> Any:
    return size.value if isinstance(size, Size) else size


register_size_type(Size)
