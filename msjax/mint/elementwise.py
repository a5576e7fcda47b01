"""Elementwise arithmetic, and comparisons of whole tensors."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_int, check_type
from msjax.base.dtypes import Type
from msjax.core.aliases import TensorLike
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.minmax import pairwise_extreme
from msjax.ops.elementwise.python_ints import bounding

__all__ = [
    "add", "sub", "div", "divide", "reciprocal", "sqrt", "frac", "fix", "arcsin", "bitwise_not", "isnan", "maximum",
    "minimum", "equal", "allclose", "softmax", "npu_gelu",
]  # fmt: skip


def add(input: Any, other: Any, *, alpha: Any = 1) -> Tensor:
    """Return `input + alpha * other`."""
    return ops.add(input, other) if type(alpha) is int and alpha == 1 else ops.addcmul(input, other, 1, alpha)


sub = ops.subtract
fix = ops.trunc
npu_gelu = ops.gelu


def div(input: TensorLike, other: TensorLike, *, rounding_mode: str | None = None) -> Tensor:
    """Return the true quotient, or with `rounding_mode` the one rounded by "floor" or "trunc"."""
    if rounding_mode is None:
        return ops.true_divide(input, other)
    return ops.div(input, other, rounding_mode=rounding_mode)


divide = div


def reciprocal(input: Tensor) -> Tensor:
    """Return `1 / input`. Integers become float32."""
    return ops.true_divide(1, input)


def sqrt(input: Tensor) -> Tensor:
    """Return the square root."""
    return ops.sqrt(input)


def frac(input: Tensor) -> Tensor:
    """Return the fractional part, with the sign of `input`."""
    return ops.frac(input)


def arcsin(x: Tensor) -> Tensor:
    """Return `asin(x)`."""
    return ops.asin(x)


def bitwise_not(input: Tensor) -> Tensor:
    """Flip every bit of integers, or negate bools."""
    return ops.invert(input)


def isnan(tensor: Tensor) -> Tensor:
    """Return where `tensor` is NaN."""
    return ops.isnan(tensor)


def maximum(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the larger of each pair. A tie shares the gradient equally."""
    return pairwise_extreme(*bounding(input, other, lower=True), largest=True, share_ties=True)


def minimum(input: TensorLike, other: TensorLike) -> Tensor:
    """Return the smaller of each pair. A tie shares the gradient equally."""
    return pairwise_extreme(*bounding(input, other, lower=False), largest=False, share_ties=True)


def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether two tensors have the same shape and elements. `eq` compares them one by one."""
    if check_type("input", input, Tensor).shape != check_type("other", other, Tensor).shape:
        return False
    return bool(ops.all(ops.eq(input, other)))


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    """Return whether `isclose` holds everywhere."""
    return check_type("input", input, Tensor).allclose(other, rtol, atol, equal_nan)


def softmax(input: Tensor, dim: int, *, dtype: Type | None = None) -> Tensor:
    """Return `exp(x) / sum(exp(x))` along `dim`, after a cast to `dtype`."""
    return ops.softmax(input, check_int("dim", dim), dtype=dtype)
