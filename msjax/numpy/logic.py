"""Comparisons, tests of values, and logical and bitwise operations."""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax import ops
from msjax.base.checks import check_bool
from msjax.core.aliases import ArrayLike, DTypeLike
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import operands, pointwise, to_tensor

__all__ = [
    "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "logical_and", "logical_or", "logical_xor",
    "logical_not", "bitwise_and", "bitwise_or", "bitwise_xor", "invert", "bitwise_not", "signbit", "isfinite", "isnan",
    "isinf", "isposinf", "isneginf", "isscalar", "isclose", "array_equal", "array_equiv",
]  # fmt: skip


def equal(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 == x2`."""
    return pointwise(ops.equal, x1, x2, dtype=dtype)


def not_equal(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 != x2`."""
    return pointwise(ops.not_equal, x1, x2, dtype=dtype)


def less(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 < x2`."""
    return pointwise(ops.less, x1, x2, dtype=dtype)


def less_equal(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 <= x2`."""
    return pointwise(ops.less_equal, x1, x2, dtype=dtype)


def greater(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 > x2`."""
    return pointwise(ops.greater, x1, x2, dtype=dtype)


def greater_equal(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 >= x2`."""
    return pointwise(ops.greater_equal, x1, x2, dtype=dtype)


def logical_and(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether both are nonzero."""
    return pointwise(ops.logical_and, x1, x2, dtype=dtype)


def logical_or(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether either is nonzero."""
    return pointwise(ops.logical_or, x1, x2, dtype=dtype)


def logical_xor(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether exactly one is nonzero."""
    return pointwise(ops.logical_xor, x1, x2, dtype=dtype)


def logical_not(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether each element is zero."""
    return pointwise(ops.logical_not, a, dtype=dtype)


def bitwise_and(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 & x2`."""
    return pointwise(ops.bitwise_and, x1, x2, dtype=dtype)


def bitwise_or(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the bits that are set in either."""
    return pointwise(ops.bitwise_or, x1, x2, dtype=dtype)


def bitwise_xor(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 ^ x2`."""
    return pointwise(ops.bitwise_xor, x1, x2, dtype=dtype)


def invert(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `~x`."""
    return pointwise(ops.invert, x, dtype=dtype)


bitwise_not = invert


def signbit(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether the sign bit is set, as it is in -0.0."""
    return pointwise(ops.signbit, x, dtype=dtype)


def isfinite(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether each element is neither infinite nor NaN."""
    return pointwise(ops.isfinite, x, dtype=dtype)


def isnan(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether each element is NaN."""
    return pointwise(ops.isnan, x, dtype=dtype)


def isinf(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether each element is infinite."""
    return pointwise(ops.isinf, x, dtype=dtype)


def isposinf(x: ArrayLike) -> Tensor:
    """Return whether each element is `inf`."""
    return ops.isposinf(to_tensor(x))


def isneginf(x: ArrayLike) -> Tensor:
    """Return whether each element is `-inf`."""
    return ops.isneginf(to_tensor(x))


def isscalar(element: Any) -> bool:
    """Return whether this is a number or a string. A Tensor is not, even of rank 0."""
    return np.isscalar(element)


def isclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Return whether `abs(a - b) <= atol + rtol * abs(b)`."""
    a, b = operands(a, b)
    return ops.isclose(a, b, rtol, atol, equal_nan)


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Tensor:
    """Return whether two arrays have the same shape and elements."""
    a1, a2, equal_nan = to_tensor(a1), to_tensor(a2), check_bool("equal_nan", equal_nan)
    if a1.shape != a2.shape:
        return Tensor(False)
    same = ops.equal(a1, a2)
    return ops.all(same | (ops.isnan(a1) & ops.isnan(a2)) if equal_nan else same)


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Return whether two arrays broadcast together, and are then equal."""
    a1, a2 = to_tensor(a1), to_tensor(a2)
    fits = all(m == n or 1 in (m, n) for m, n in zip(a1.shape[::-1], a2.shape[::-1], strict=False))
    return ops.all(ops.equal(a1, a2)) if fits else Tensor(False)
