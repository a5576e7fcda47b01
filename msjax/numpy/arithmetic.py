"""Elementwise arithmetic and rounding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.errors import bad_value
from msjax.core.aliases import ArrayLike, DTypeLike
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import cast, floating, pointwise, to_tensor
from msjax.ops.value_checks import check_values

__all__ = [
    "add", "subtract", "multiply", "divide", "true_divide", "floor_divide", "remainder", "mod", "fmod", "reciprocal",
    "negative", "positive", "absolute", "abs", "fabs", "sign", "heaviside", "maximum", "minimum", "floor", "rint",
    "ceil", "trunc", "fix", "around", "round", "divmod", "clip", "copysign", "gcd", "lcm",
]  # fmt: skip


def add(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 + x2`."""
    return pointwise(ops.add, x1, x2, dtype=dtype)


def subtract(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 - x2`."""
    return pointwise(ops.sub, x1, x2, dtype=dtype)


def multiply(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 * x2`."""
    return pointwise(ops.mul, x1, x2, dtype=dtype)


def divide(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 / x2`, in float32 for integers."""
    return pointwise(ops.true_divide, x1, x2, dtype=dtype)


true_divide = divide


def floor_divide(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 / x2` rounded down."""
    return pointwise(ops.floor_divide, x1, x2, dtype=dtype)


def remainder(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the remainder of `floor_divide`, which has the sign of `x2`."""
    return pointwise(ops.remainder, x1, x2, dtype=dtype)


mod = remainder


def fmod(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the remainder that has the sign of `x1`."""
    return pointwise(ops.fmod, x1, x2, dtype=dtype)


def reciprocal(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `1 / x`, truncated for integers."""
    return pointwise(ops.inv, x, dtype=dtype)


def negative(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `-a`."""
    return pointwise(ops.neg, a, dtype=dtype)


def positive(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return a copy of `a`."""
    return pointwise(ops.positive, a, dtype=dtype)


def absolute(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the magnitude."""
    return pointwise(ops.abs, x, dtype=dtype)


abs = fabs = absolute


def sign(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return -1, 0 or 1, and NaN for NaN."""
    x = to_tensor(x)
    return cast(ops.where(ops.isnan(x), x, ops.sign(x)), dtype)


def heaviside(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return 0 where `x1` is negative, `x2` where it is 0, and 1 where it is positive."""
    return pointwise(ops.heaviside, x1, x2, dtype=dtype)


def maximum(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the larger of each pair, or NaN if either is."""
    return pointwise(ops.maximum, x1, x2, dtype=dtype)


def minimum(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the smaller of each pair, or NaN if either is."""
    return pointwise(ops.minimum, x1, x2, dtype=dtype)


def floor(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Round down."""
    return pointwise(ops.floor, x, dtype=dtype)


def rint(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Round to the nearest whole number, and halves to the even one."""
    return pointwise(ops.round, x, dtype=dtype)


def ceil(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Round up. Integers become float32."""
    return cast(ops.ceil(floating(x)), dtype)


def trunc(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Round towards 0. Integers become float32."""
    return cast(ops.trunc(floating(x)), dtype)


def fix(x: ArrayLike) -> Tensor:
    """`trunc`, with no choice of dtype."""
    return trunc(x)


def around(a: ArrayLike, decimals: int = 0) -> Tensor:
    """Round to so many decimal places, and halves to the even digit."""
    return ops.round(to_tensor(a), decimals=decimals)


round = around


def divmod(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> tuple[Tensor, Tensor]:
    """Return `floor_divide` and `remainder`."""
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


def clip(x: Any, xmin: Any, xmax: Any, dtype: Any = None) -> Tensor:
    """Raise values to `xmin`, then lower them to `xmax`. One of the two may be None."""
    if xmin is None and xmax is None:
        raise bad_value("'xmin' and 'xmax' are both None. Pass at least one.")
    x = x if xmin is None else maximum(x, xmin)
    return cast(x if xmax is None else minimum(x, xmax), dtype)


def copysign(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1`, in its own dtype, with the sign of `x2`."""
    x1, x2 = to_tensor(x1), to_tensor(x2)
    if x1.is_floating_point():
        return cast(ops.copysign(x1, cast(x2, x1.dtype)), dtype)
    magnitude = ops.abs(x1)
    return cast(ops.where(ops.signbit(x2), ops.neg(magnitude), magnitude), dtype)


def _on_integers(function: Callable[[Tensor, Tensor], Tensor], x1: Any, x2: Any, dtype: Any) -> Tensor:
    """Apply an operator of integers, which MindSpore also allows on floats that hold them."""
    pair = to_tensor(x1), to_tensor(x2)
    floats = [x for x in pair if x.is_floating_point()]
    if not floats:
        return cast(function(*pair), dtype)
    for name, x in zip(("x1", "x2"), pair, strict=True):
        if x.is_floating_point():
            wide = cast(x, dtypes.float64)
            check_values(
                name, wide, lambda n: (n == n.round()) & (n > -(2.0**63)) & (n < 2.0**63), "whole numbers within int64"
            )
    result = function(*(cast(x, dtypes.int64) for x in pair))
    return cast(result, max(floats, key=lambda x: x.itemsize).dtype if dtype is None else dtype)


def gcd(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the greatest common divisor."""
    return _on_integers(ops.gcd, x1, x2, dtype)


def lcm(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the least common multiple."""
    return _on_integers(ops.lcm, x1, x2, dtype)
