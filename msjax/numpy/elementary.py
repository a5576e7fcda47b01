"""Powers, logarithms, and circular and hyperbolic functions. Integers become float32 unless stated."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base.dtypes import to_numpy
from msjax.base.promotion import FLOAT, widened
from msjax.core.aliases import ArrayLike, DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import cast, floating, pointwise

__all__ = [
    "power", "square", "sqrt", "hypot", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp",
    "logaddexp2", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "arcsinh", "arccosh",
    "arctanh", "deg2rad", "radians", "rad2deg", "tanh", "float_power", "cbrt",
]  # fmt: skip


def power(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 ** x2`. Integers stay integers."""
    return pointwise(ops.pow, x1, x2, dtype=dtype)


def square(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x * x`. Integers stay integers."""
    return pointwise(ops.square, x, dtype=dtype)


def sqrt(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the square root."""
    return pointwise(ops.sqrt, x, dtype=dtype)


def hypot(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `sqrt(x1 ** 2 + x2 ** 2)`, without overflow."""
    return pointwise(ops.hypot, x1, x2, dtype=dtype)


def exp(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `e ** x`."""
    return pointwise(ops.exp, x, dtype=dtype)


def exp2(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `2 ** x`."""
    return pointwise(ops.exp2, x, dtype=dtype)


def expm1(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `exp(x) - 1`, accurate near 0."""
    return pointwise(ops.expm1, x, dtype=dtype)


def log(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the natural logarithm."""
    return pointwise(ops.log, x, dtype=dtype)


def log2(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm to base 2."""
    return pointwise(ops.log2, x, dtype=dtype)


def log10(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm to base 10."""
    return pointwise(ops.log10, x, dtype=dtype)


def log1p(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `log(1 + x)`, accurate near 0."""
    return pointwise(ops.log1p, x, dtype=dtype)


def logaddexp(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `log(exp(x1) + exp(x2))`, without overflow."""
    return pointwise(ops.logaddexp, x1, x2, dtype=dtype)


def logaddexp2(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `log2(2 ** x1 + 2 ** x2)`, without overflow."""
    return pointwise(ops.logaddexp2, x1, x2, dtype=dtype)


def sin(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the sine."""
    return pointwise(ops.sin, x, dtype=dtype)


def cos(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cosine."""
    return pointwise(ops.cos, x, dtype=dtype)


def tan(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the tangent."""
    return pointwise(ops.tan, x, dtype=dtype)


def arcsin(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse sine."""
    return pointwise(ops.asin, x, dtype=dtype)


def arccos(input: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse cosine."""
    return pointwise(ops.acos, input, dtype=dtype)


def arctan(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse tangent."""
    return pointwise(ops.atan, x, dtype=dtype)


def arctan2(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the angle of the point `(x2, x1)`."""
    return pointwise(ops.atan2, x1, x2, dtype=dtype)


def sinh(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the hyperbolic sine."""
    return pointwise(ops.sinh, x, dtype=dtype)


def cosh(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the hyperbolic cosine."""
    return pointwise(ops.cosh, x, dtype=dtype)


def arcsinh(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return pointwise(ops.asinh, x, dtype=dtype)


def arccosh(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    return pointwise(ops.acosh, x, dtype=dtype)


def arctanh(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    return pointwise(ops.atanh, x, dtype=dtype)


def deg2rad(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Convert degrees to radians."""
    return pointwise(ops.deg2rad, x, dtype=dtype)


radians = deg2rad


def rad2deg(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Convert radians to degrees."""
    return pointwise(ops.rad2deg, x, dtype=dtype)


def tanh(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the hyperbolic tangent."""
    return cast(ops.tanh(floating(x)), dtype)


def float_power(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x1 ** x2` in float32, or in a wider dtype that an input has."""
    base = floating(x1)
    return power(cast(base, widened(to_numpy(base.dtype))), x2, dtype)


@kernel(FLOAT)
def _cbrt(x: Array) -> Array:
    return jnp.cbrt(x)


def cbrt(x: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the real cube root."""
    return pointwise(_cbrt, x, dtype=dtype)
