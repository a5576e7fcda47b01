"""Rules for the primitives that work on each element. Their operands are left to broadcast."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from msjax.base.dtypes import is_float
from msjax.exporting.matching import as_softmax, number_in, with_number
from msjax.exporting.mindir.writing.builder import PATTERNS, Builder, NoRule, Term, rule, working_type
from msjax.exporting.steps import Step, Value

_PLAIN = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "max": "Maximum", "min": "Minimum", "neg": "Neg", "pow": "Pow",
    "floor": "Floor", "ceil": "Ceil", "round": "Rint", "square": "Square", "sqrt": "Sqrt", "rsqrt": "Rsqrt",
    "exp": "Exp", "expm1": "Expm1", "log": "Log", "log1p": "Log1p", "tanh": "Tanh", "logistic": "Sigmoid",
    "sin": "Sin", "cos": "Cos", "tan": "Tan", "asin": "Asin", "acos": "ACos", "atan": "Atan", "atan2": "Atan2",
    "sinh": "Sinh", "cosh": "Cosh", "asinh": "Asinh", "acosh": "Acosh", "atanh": "Atanh",
    "erf": "Erf", "erfc": "Erfc", "erf_inv": "Erfinv", "lgamma": "Lgamma", "digamma": "Digamma",
    "bessel_i0e": "BesselI0e", "bessel_i1e": "BesselI1e", "igamma": "Igamma", "igammac": "Igammac", "conj": "Conj",
}  # fmt: skip
_OF_ONE_SHAPE = {
    "zeta": "Zeta",
    "regularized_incomplete_beta": "Betainc",
    "nextafter": "NextAfter",
    "igamma_grad_a": "IgammaGradA",
}
_COMPARISONS = {"eq": "Equal", "ne": "NotEqual", "lt": "Less", "le": "LessEqual", "gt": "Greater", "ge": "GreaterEqual"}
_LOGIC = {"and": "And", "or": "Or", "xor": "Xor"}


def each(b: Builder, operator: str, *operands: Any, dtype: Any = None) -> Term:
    terms, shape = list(map(b.term, operands)), tuple[Any, ...]()
    for term in terms:
        rank = max(len(shape), term.ndim)
        pairs = zip(*((1,) * (rank - len(sizes)) + sizes for sizes in (shape, term.shape)), strict=True)
        shape = tuple(second if first == 1 else first for first, second in pairs)
    return b.op(operator, terms, shape, dtype or terms[-1].dtype)


def _widened(b: Builder, result: Value, operands: tuple[Value, ...]) -> list[Term]:
    return [b.cast(b.held(x), working_type(result.dtype)) for x in operands]


def _plain(operator: str, b: Builder, result: Value, *operands: Value, **_: Any) -> Term:
    if result.dtype.kind == "c" and operator in ("Maximum", "Minimum", "Atan2"):
        raise NoRule(f"in {result.dtype}")
    return each(b, operator, *_widened(b, result, operands))


def _of_one_shape(operator: str, b: Builder, result: Value, *operands: Value) -> Term:
    if operator == "NextAfter" and result.dtype.itemsize < 4:
        raise NoRule(f"in {result.dtype}")
    return b.op(operator, [b.broadcast(b.widened(b.held(x)), result.shape) for x in operands], result.shape)


def _compare(operator: str, b: Builder, result: Value, *operands: Value) -> Term:
    terms = [b.held(x) if x.dtype == np.uint64 else b.widened(b.held(x)) for x in operands]
    return each(b, operator, *terms, dtype=np.dtype(bool))


def _logic(operator: str, b: Builder, result: Value, *operands: Value) -> Term:
    return each(b, f"{'Logical' if result.dtype.kind == 'b' else 'Bitwise'}{operator}", *map(b.held, operands))


for _names, _write in ((_PLAIN, _plain), (_OF_ONE_SHAPE, _of_one_shape), (_COMPARISONS, _compare), (_LOGIC, _logic)):
    for _name, _operator in _names.items():
        rule(_name)(functools.partial(_write, _operator))


@rule("not")
def _not(b: Builder, result: Value, x: Value) -> Term:
    return each(b, "LogicalNot" if result.dtype.kind == "b" else "Invert", b.held(x))


@rule("is_finite")
def _is_finite(b: Builder, result: Value, x: Value) -> Term:
    return each(b, "IsFinite", b.widened(b.held(x)), dtype=result.dtype)


@rule("abs")
def _abs(b: Builder, result: Value, x: Value) -> Term:
    if x.dtype.kind == "c":
        return each(b, "ComplexAbs", b.held(x), dtype=result.dtype)
    return each(b, "Abs", b.widened(b.held(x)))


@rule("sign")
def _sign(b: Builder, result: Value, x: Value) -> Term:
    return each(
        b, "Sign", b.held(x) if x.dtype.kind == "c" else b.cast(b.held(x), np.result_type(working_type(x.dtype), "f"))
    )


@rule("polygamma")
def _polygamma(b: Builder, result: Value, order: Value, x: Value) -> Term:
    if (number := number_in(order)) is None:
        raise NoRule("of an order that is not a constant")
    return each(b, "Polygamma", np.int64(number), b.widened(x)) if number else each(b, "Digamma", b.widened(x))


@rule("real")
def _real(b: Builder, result: Value, x: Value) -> Term:
    return each(b, "Real", b.held(x), dtype=result.dtype)


@rule("imag")
def _imaginary(b: Builder, result: Value, x: Value) -> Term:
    return each(b, "Imag", b.held(x), dtype=result.dtype)


@rule("complex")
def _complex(b: Builder, result: Value, *parts: Value) -> Term:
    return b.op("Complex", [b.broadcast(b.held(x), result.shape) for x in parts], result.shape, result.dtype)


def select(b: Builder, condition: Term, chosen: Any, other: Any) -> Term:
    return each(b, "Select", condition, chosen, other)


def _divide(operator: str, b: Builder, result: Value, x: Value, y: Value) -> Term:
    """MindSpore stops at an integer's division by zero, and kernels compute one where they will not use it."""
    top, bottom = _widened(b, result, (x, y))
    if top.dtype.kind != "i":
        return each(b, operator, top, bottom)
    number = top.dtype.type
    zero = None if y.is_constant and np.all(y.array) else each(b, "Equal", bottom, number(0), dtype=np.dtype(bool))
    quotient = each(b, "RealDiv", top, bottom if zero is None else select(b, zero, number(1), bottom))
    if operator == "Mod":
        return each(b, "Sub", top, each(b, "Mul", quotient, bottom))
    return quotient if zero is None else select(b, zero, number(-1), quotient)


rule("div")(functools.partial(_divide, "RealDiv"))
rule("rem")(functools.partial(_divide, "Mod"))


def _shift(operator: str, b: Builder, result: Value, x: Value, count: Value) -> Term:
    """MindSpore says nothing of a count past the width, which leaves no bits in JAX."""
    unsigned = np.dtype(f"u{x.dtype.itemsize}")
    bits, places = b.cast(x, unsigned), b.cast(count, unsigned)
    within = each(b, "Less", places, unsigned.type(8 * unsigned.itemsize), dtype=np.dtype(bool))
    return select(b, within, each(b, operator, bits, places), unsigned.type(0))


rule("shift_left")(functools.partial(_shift, "LeftShift"))
rule("shift_right_logical")(functools.partial(_shift, "RightShift"))


@rule("select_n")
def _select(b: Builder, result: Value, which: Value, *cases: Value) -> Term:
    found, *others = (b.widened(b.held(x)) if is_float(x.dtype) else b.held(x) for x in cases)
    for number, other in enumerate(others, 1):
        test = b.held(which)
        if which.dtype.kind != "b":
            test = each(b, "Equal", test, which.dtype.type(number), dtype=np.dtype(bool))
        found = select(b, test, other, found)
    return found


@rule("convert_element_type")
def _convert(b: Builder, result: Value, x: Value, **_: Any) -> Term:
    if x.dtype.kind == "c" and result.dtype.kind == "b":
        return each(b, "NotEqual", b.held(x), x.dtype.type(0), dtype=result.dtype)
    return b.held(x)


@rule("bitcast_convert_type")
def _reinterpret(b: Builder, result: Value, x: Value, **_: Any) -> Term:
    if {x.dtype.kind, result.dtype.kind} - {"i", "u"} or x.dtype.itemsize != result.dtype.itemsize:
        raise NoRule(f"from {x.dtype} to {result.dtype}")
    return b.held(x)


def _relu(b: Builder, step: Step) -> Term | None:
    x, number = with_number(step)
    return each(b, "ReLU", b.widened(b.held(x))) if x is not None and number == 0 and is_float(x.dtype) else None


def _softmax(b: Builder, step: Step) -> Term | None:
    if (found := as_softmax(step)) is None or not is_float(found[0].dtype):
        return None
    return b.op("Softmax", [b.widened(found[0]), found[1:]], found[0].shape)


PATTERNS.update(max=_relu, div=_softmax)
