"""Rules for the primitives that work element by element. They give XLA's results where C leaves them open."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from msjax.base.dtypes import is_float, is_integer
from msjax.runtime.host.sizes import Size
from msjax.runtime.host.writer import Expression, Fresh, NoRule, Ufunc, Value, Writer, count_of, is_key, rule

# By the primitive's name: the ufunc, the kinds of dtype for which it gives the same, and its cost.
_UFUNCS: dict[str, tuple[Any, str, float]] = {
    "add": (np.add, "iufc", 1), "add_any": (np.add, "iufc", 1), "sub": (np.subtract, "iufc", 1),
    "mul": (np.multiply, "biufc", 1), "neg": (np.negative, "iufc", 1),
    "square": (np.square, "iufc", 1),
    "eq": (np.equal, "biufc", 1), "ne": (np.not_equal, "biufc", 1), "lt": (np.less, "biuf", 1),
    "le": (np.less_equal, "biuf", 1), "gt": (np.greater, "biuf", 1), "ge": (np.greater_equal, "biuf", 1),
    "and": (np.bitwise_and, "biu", 1), "or": (np.bitwise_or, "biu", 1), "xor": (np.bitwise_xor, "biu", 1),
    "not": (np.invert, "biu", 1), "shift_left": (np.left_shift, "iu", 2), "is_finite": (np.isfinite, "f", 1),
    "floor": (np.floor, "f", 1), "ceil": (np.ceil, "f", 1), "sqrt": (np.sqrt, "f", 2), "cbrt": (np.cbrt, "f", 40),
    "exp": (np.exp, "fc", 6), "exp2": (np.exp2, "f", 15), "expm1": (np.expm1, "f", 40), "log": (np.log, "fc", 8),
    "log1p": (np.log1p, "f", 40), "sin": (np.sin, "fc", 8), "cos": (np.cos, "fc", 8), "tan": (np.tan, "f", 40),
    "tanh": (np.tanh, "f", 10), "sinh": (np.sinh, "f", 40), "cosh": (np.cosh, "f", 40), "asin": (np.arcsin, "f", 40),
    "acos": (np.arccos, "f", 40), "atan": (np.arctan, "f", 40), "asinh": (np.arcsinh, "f", 40),
    "acosh": (np.arccosh, "f", 40), "atanh": (np.arctanh, "f", 40), "atan2": (np.arctan2, "f", 40),
    "log2": (np.log2, "f", 15), "nextafter": (np.nextafter, "f", 10), "conj": (np.conjugate, "fc", 1),
}  # fmt: skip
_SPECIAL = {
    "erfc": "erfc", "erf_inv": "erfinv", "bessel_i0e": "i0e", "bessel_i1e": "i1e",
}  # fmt: skip


_IN_MATH, _FEW = {"erf": math.erf, "erfc": math.erfc}, 256  # so few elements need no import of SciPy


def require(value: Value, kinds: str) -> str:
    """Return the kind of a value's dtype, if it is among `kinds`. bfloat16 counts as a float."""
    kind = "" if is_key(value.dtype) else "f" if is_float(value.dtype) else value.dtype.kind
    if not kind or kind not in kinds:
        raise NoRule
    return kind


def _typed(writer: Writer, value: Value) -> Any:
    return Expression(writer.call(value.dtype.type, value)) if value.is_number else value


def _ufunc_rule(function: Any, kinds: str, writer: Writer, result: Value, *inputs: Value, **_: Any) -> Ufunc:
    require(inputs[0], kinds)
    if len({x.dtype for x in inputs}) > 1 or (result.dtype != inputs[0].dtype and result.dtype.kind not in "bf"):
        raise NoRule
    return Ufunc(function, [_typed(writer, x) for x in inputs])


for _name, (_function, _kinds, _cost) in _UFUNCS.items():
    rule(_name, broadcasts=True, cost=_cost)(functools.partial(_ufunc_rule, _function, _kinds))


def _extreme_rule(function: Any, neutral: float, writer: Writer, result: Value, *inputs: Value) -> Any:
    written = _ufunc_rule(function, "biuf", writer, result, *inputs)
    for x, other in (inputs, inputs[::-1]):
        if x.is_constant and not x.held and not other.is_number and writer.names[x.name] == neutral:
            return other
    if result.held and not all(x.held for x in inputs):  # for which NumPy has no loop with vector instructions
        writer.costs[count_of(result.held)] += 4
    return written


rule("max", broadcasts=True)(functools.partial(_extreme_rule, np.maximum, -np.inf))
rule("min", broadcasts=True)(functools.partial(_extreme_rule, np.minimum, np.inf))


def _composite(names: str, kinds: str, cost: float) -> Callable[[Any], Any]:
    """Make a rule of a function of arrays."""

    def register(function: Callable[..., Any]) -> Any:
        def write(writer: Writer, result: Value, *inputs: Value, **_: Any) -> str:
            require(inputs[0], kinds)
            return writer.call(function, *(_typed(writer, x) for x in inputs))

        rule(names, broadcasts=True, cost=cost)(write)
        return function

    return register


def _truncated_quotient(x: Any, y: Any) -> Any:
    return np.where(y == 0, ~np.zeros((), x.dtype), (x - np.fmod(x, y)) // y)


@rule("div", broadcasts=True, cost=2)
def _div(writer: Writer, result: Value, *inputs: Value) -> Any:
    typed = [_typed(writer, x) for x in inputs]
    return Ufunc(np.divide, typed) if require(result, "iufc") in "fc" else writer.call(_truncated_quotient, *typed)


@_composite("rem", "iuf", 20)
def _rem(x: Any, y: Any) -> Any:
    return np.where(y == 0, x, np.fmod(x, y)) if x.dtype.kind in "iu" else np.fmod(x, y)


@_composite("pow", "f", 20)
def _pow(x: Any, y: Any) -> Any:
    return np.power(x, y if y.dtype == x.dtype else y.astype(np.float64)).astype(x.dtype, copy=False)


def _raised(x: Any, exponent: int) -> Any:
    """Square and multiply, as XLA does."""
    result, left = None, abs(exponent)
    while left:
        if left & 1:
            result = x if result is None else result * x
        if left := left >> 1:
            x = x * x
    return np.ones_like(x) if result is None else result if exponent > 0 else np.reciprocal(result)


@rule("integer_pow", broadcasts=True, cost=2)
def _integer_pow(writer: Writer, result: Value, x: Value, *, y: int) -> Any:
    require(x, "iufc")
    return Ufunc(np.square, [_typed(writer, x)]) if y == 2 else writer.call(_raised, _typed(writer, x), y)


@_composite("one_minus_square", "iufc", 3)
def _one_minus_square(x: Any) -> Any:
    one = x.dtype.type(1)
    return (one + x) * (one - x)


@_composite("polynomial", "iufc", 12)
def _polynomial(x: Any, *coefficients: Any) -> Any:
    """The constant term comes first."""
    return functools.reduce(lambda total, c: total * x + c, coefficients[-2::-1], coefficients[-1] * np.ones_like(x))


@_composite("fmuladd", "f", 2)
def _multiply_add(x: Any, y: Any, z: Any) -> Any:
    return x * y + z


@_composite("rsqrt", "f", 6)
def _rsqrt(x: Any) -> Any:
    return np.reciprocal(np.sqrt(x))


@_composite("logistic", "f", 10)
def _logistic(x: Any) -> Any:
    return np.reciprocal(np.exp(-x) + x.dtype.type(1))


@_composite("sign", "iuf", 6)
def _sign(x: Any) -> Any:
    return np.sign(x) if x.dtype.kind in "iu" else np.copysign(np.sign(x), x)


@rule("round", broadcasts=True, cost=2)
def _round(writer: Writer, result: Value, x: Value, *, rounding_method: Any) -> Any:
    return Ufunc(np.rint, [_typed(writer, x)]) if int(rounding_method) else writer.call(_round_away, _typed(writer, x))


def _round_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


@_composite("clamp", "iuf", 2)
def _clamp(low: Any, x: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


def _shift_right(kind: str, x: Any, count: Any) -> Any:
    dtype = np.dtype(f"{kind}{x.dtype.itemsize}")
    return np.right_shift(x.view(dtype), count.view(dtype)).view(x.dtype)


def _shift_rule(kind: str, writer: Writer, result: Value, *inputs: Value) -> Any:
    """NumPy shifts signed integers arithmetically, and unsigned ones logically."""
    typed = [_typed(writer, x) for x in inputs]
    return Ufunc(np.right_shift, typed) if require(result, "iu") == kind else writer.call(_shift_right, kind, *typed)


rule("shift_right_logical", broadcasts=True)(functools.partial(_shift_rule, "u"))
rule("shift_right_arithmetic", broadcasts=True)(functools.partial(_shift_rule, "i"))
_composite("real", "c", 1)(np.real)
_composite("imag", "c", 1)(np.imag)


@_composite("population_count", "iu", 2)
def _population_count(x: Any) -> Any:
    return np.bitwise_count(x.view(f"u{x.dtype.itemsize}")).astype(x.dtype)


@_composite("complex", "f", 2)
def _complex(real: Any, imaginary: Any) -> Any:
    result = np.empty(np.broadcast(real, imaginary).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


@functools.cache
def _special(name: str) -> Any:
    return getattr(importlib.import_module("scipy.special"), name)  # which takes long, and few programs need


def _through_scipy(name: str, x: Any) -> Any:
    if name in _IN_MATH and x.size <= _FEW:
        return np.array([*map(_IN_MATH[name], x.ravel().tolist())], x.dtype).reshape(x.shape)
    return _special(name)(x if x.dtype.itemsize > 2 else x.astype(np.float32)).astype(x.dtype, copy=False)


for _name, _theirs in (_SPECIAL | {"erf": "erf"}).items():
    _composite(_name, "f", 60)(functools.partial(_through_scipy, _theirs))


@_composite("lgamma", "f", 60)
def _lgamma(x: Any) -> Any:
    return _through_scipy("gammaln", np.where(np.isinf(x), abs(x), x))


def _magnitude(z: Any) -> Any:
    """NumPy calls a number with an infinite part infinite even if the other is NaN."""
    return np.where(np.isnan(z), z.real.dtype.type(np.nan), np.absolute(z))


@rule("abs", broadcasts=True)
def _abs(writer: Writer, result: Value, x: Value) -> Any:
    typed = _typed(writer, x)
    return writer.call(_magnitude, typed) if require(x, "iufc") == "c" else Ufunc(np.absolute, [typed])


def _chosen(which: Any, *cases: Any) -> Any:
    return np.choose(which, cases, mode="clip")


class _Masked(Expression):
    cost = 2


def _masked(x: Any, mask: Any) -> Any:
    """`np.where` branches at each element. Multiplying the bits by the mask does not, and leaves no NaN behind."""
    return np.multiply(x.view(f"u{x.itemsize}"), mask).view(x.dtype)


@rule("select_n", broadcasts=True, cost=8)
def _select(writer: Writer, result: Value, which: Value, *cases: Value) -> Any:
    """Most choices guard against a rare value, such as NaN or a negative index. Where none is found, nothing moves."""
    require(result, "biufc")
    typed = [_typed(writer, x) for x in cases]
    if len(cases) > 2 or which.dtype != bool:
        return writer.call(_chosen, which, *typed)
    fills = [bool(x.held) and str(x.held) == str(result.held) for x in cases]
    zero = [x.is_constant and not np.asarray(writer.names[x.name]).tobytes().strip(b"\0") for x in cases]
    if not any(fills):
        return Fresh(writer.call(np.where, which, *typed[::-1]))
    if which.is_constant and not which.held and fills[chosen := int(writer.names[which.name])]:
        return cases[chosen]
    usual, count = fills.index(True), writer.call(np.count_nonzero, which)
    guarded = f"{typed[usual]} if {count} == {count_of(which.held) if usual else 0} else "
    if zero[1 - usual] and result.dtype.kind in "iuf":
        return _Masked(guarded + writer.call(_masked, typed[usual], which if usual else Expression(f"~{which}")))
    if all(fills) and not which.held:
        return f"{typed[1]} if {which} else {typed[0]}"
    if not cases[1 - usual].is_number:
        typed[1 - usual] = writer.deferred(cases[1 - usual])
    return guarded + writer.call(np.where, which, *typed[::-1])


_ends = functools.cache(np.iinfo)


def _saturated(x: Any, dtype: np.dtype) -> Any:
    """NaN becomes 0, and what is out of range the nearest end of it."""
    ends, wide = _ends(dtype), np.asarray(x, np.float64 if x.dtype.itemsize < 4 else x.dtype)
    if wide.size and ends.min - 1 < float(wide.min()) and float(wide.max()) < ends.max:
        return wide.astype(dtype)
    inside = np.where((wide > ends.min) & (wide < float(ends.max + 1)), wide, 0).astype(dtype)
    return np.where(wide >= float(ends.max + 1), dtype.type(ends.max), np.where(wide <= ends.min, ends.min, inside))


@rule("convert_element_type", broadcasts=True, cost=1)
def _convert(writer: Writer, result: Value, x: Value, **_: Any) -> Any:
    old, new = require(x, "biufc"), require(result, "biufc")
    if x.is_number and (new == "b" or (new in "fc" and old != "c" and result.dtype.kind != "V")):
        return writer.call(result.dtype.type, x)
    typed = _typed(writer, x)
    if x.dtype == result.dtype:
        return x if typed is x else str(typed)
    if old == "c" and new not in "cb":
        typed = Expression(f"{typed}.real")
    if old in "fc" and is_integer(result.dtype):
        return writer.call(_saturated, typed, result.dtype)
    return f"{typed}.astype({writer.name(result.dtype)})"


@rule("bitcast_convert_type", broadcasts=True, cost=0)
def _bitcast(writer: Writer, result: Value, x: Value, **_: Any) -> str:
    if x.dtype.itemsize != result.dtype.itemsize:
        raise NoRule
    return f"{_typed(writer, x)}.view({writer.name(result.dtype)})"


@rule("msjax_size", broadcasts=True, cost=0)
def _size(writer: Writer, result: Value, *, size: Size) -> str:
    return writer.call(result.dtype.type, size)
