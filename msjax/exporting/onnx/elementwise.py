"""Rules for the primitives that work on each element."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from msjax.base.dtypes import is_float
from msjax.exporting.onnx.builder import Builder, Held, NoRule, rule, working_type
from msjax.exporting.steps import Value

_PLAIN = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "max": "Max", "min": "Min", "neg": "Neg", "abs": "Abs", "sign": "Sign",
    "floor": "Floor", "ceil": "Ceil", "round": "Round", "sqrt": "Sqrt", "exp": "Exp", "log": "Log", "tanh": "Tanh",
    "logistic": "Sigmoid", "sin": "Sin", "cos": "Cos",
}  # fmt: skip
# onnxruntime has none of these in double precision.
_SINGLE = {
    name: name.title() for name in ("erf", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
}
_COMPARISONS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}


def each(b: Builder, operands: Sequence[Value], compute: Callable[..., ir.Value]) -> Held:
    """Apply a function that broadcasts to its operands as they are held."""
    held = list(map(b.held, operands))
    shape: tuple[Any, ...] = ()
    for _, other in held:
        rank = max(len(shape), len(other))
        pairs = zip(*((1,) * (rank - len(sizes)) + sizes for sizes in (shape, other)), strict=True)
        shape = tuple(second if first == 1 else first for first, second in pairs)
    return Held(compute(*(array for array, _ in held)), shape)


def _computed(b: Builder, result: Value, operands: Sequence[Value], compute: Callable[..., ir.Value]) -> Held:
    """As `each`, in the working dtype of the result."""

    def run(*arrays: ir.Value) -> ir.Value:
        wide = [b.cast(array, x.dtype, working_type(result.dtype)) for array, x in zip(arrays, operands, strict=True)]
        return b.narrowed(compute(*wide), result)

    return each(b, operands, run)


def _plain(kind: str, b: Builder, result: Value, *operands: Value, **_: Any) -> Held:
    if kind in _SINGLE.values() and result.dtype == np.float64:
        raise NoRule("in float64")
    return _computed(b, result, operands, functools.partial(b.op, kind))


def _compare(kind: str, b: Builder, result: Value, x: Value, y: Value) -> Held:
    wide = x.dtype if x.dtype == np.uint64 else working_type(x.dtype)
    return each(b, (x, y), lambda *arrays: b.op(kind, *(b.cast(array, x.dtype, wide) for array in arrays)))


def _logic(kind: str, b: Builder, result: Value, *operands: Value) -> Held:
    return each(b, operands, functools.partial(b.op, kind if result.dtype == bool else f"Bitwise{kind}"))


for _name, _kind in (_PLAIN | _SINGLE).items():
    rule(_name)(functools.partial(_plain, _kind))
for _name, _kind in _COMPARISONS.items():
    rule(_name)(functools.partial(_compare, _kind))
for _name in ("and", "or", "xor", "not"):
    rule(_name)(functools.partial(_logic, _name.title()))


@rule("ne")
def _not_equal(b: Builder, result: Value, x: Value, y: Value) -> Held:
    equal, shape = _compare("Equal", b, result, x, y)
    return Held(b.op("Not", equal), shape)


@rule("rsqrt")
def _rsqrt(b: Builder, result: Value, x: Value, **_: Any) -> Held:
    return _computed(b, result, [x], lambda array: b.op("Reciprocal", b.op("Sqrt", array)))


@rule("pow")
def _power(b: Builder, result: Value, x: Value, y: Value) -> Held:
    return _computed(b, result, (x, y), functools.partial(b.op, "Pow"))


def _divide(remainder: bool, b: Builder, result: Value, x: Value, y: Value) -> Held:
    """A runtime stops at an integer's division by zero, and kernels compute one where they will not use it."""
    if is_float(result.dtype):
        return _computed(
            b, result, (x, y), lambda *pair: b.op("Mod", *pair, fmod=1) if remainder else b.op("Div", *pair)
        )
    number = working_type(result.dtype).type

    def compute(top: ir.Value, bottom: ir.Value) -> ir.Value:
        if y.is_constant and np.all(y.array):
            quotient = b.op("Div", top, bottom)
        else:
            zero = b.op("Equal", bottom, number(0))
            quotient = b.op("Where", zero, number(-1), b.op("Div", top, b.op("Where", zero, number(1), bottom)))
        return b.op("Sub", top, b.op("Mul", quotient, bottom)) if remainder else quotient

    return _computed(b, result, (x, y), compute)


rule("div")(functools.partial(_divide, False))
rule("rem")(functools.partial(_divide, True))


def _shift(direction: str, b: Builder, result: Value, x: Value, count: Value) -> Held:
    """ONNX shifts only unsigned integers, and says nothing of a count past their width."""
    unsigned = np.dtype(f"u{x.dtype.itemsize}")

    def compute(*arrays: ir.Value) -> ir.Value:
        bits, places = (b.cast(b.cast(array, x.dtype, unsigned), unsigned, np.uint64) for array in arrays)
        within = b.cast(b.op("Less", places, np.uint64(8 * x.dtype.itemsize)), bool, np.uint64)
        moved = b.op("BitShift", b.op("Mul", bits, within), b.op("Mul", places, within), direction=direction)
        return b.cast(moved, np.uint64, x.dtype)

    return each(b, (x, count), compute)


rule("shift_left")(functools.partial(_shift, "LEFT"))
rule("shift_right_logical")(functools.partial(_shift, "RIGHT"))


@rule("select_n")
def _select(b: Builder, result: Value, which: Value, *cases: Value) -> Held:
    wide = np.dtype(np.int64) if result.dtype == np.uint64 else working_type(result.dtype)

    def compute(chosen: ir.Value, *arrays: ir.Value) -> ir.Value:
        found, *others = (b.cast(array, result.dtype, wide) for array in arrays)
        for number, other in enumerate(others, 1):
            test = (
                chosen
                if which.dtype == bool
                else b.op("Equal", b.cast(chosen, which.dtype, np.int64), np.int64(number))
            )
            found = b.op("Where", test, other, found)
        return b.cast(found, wide, result.dtype)

    return each(b, (which, *cases), compute)


@rule("convert_element_type")
def _convert(b: Builder, result: Value, x: Value, **_: Any) -> Held:
    return each(b, [x], lambda array: b.cast(array, x.dtype, result.dtype))


@rule("bitcast_convert_type")
def _reinterpret(b: Builder, result: Value, x: Value, **_: Any) -> Held:
    if is_float(x.dtype) or is_float(result.dtype) or x.dtype.itemsize != result.dtype.itemsize:
        raise NoRule(f"from {x.dtype} to {result.dtype}")
    return _convert(b, result, x)
