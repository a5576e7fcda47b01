"""The precision of matrix products and convolutions, which on a GPU can trade exactness for speed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import jax
from jax import Array, lax

from msjax.base.boxes import with_tangent
from msjax.base.promotion import widen, widened

Use = Literal["matmul", "conv", "exact"]

# Whether float32 operands may be rounded to TF32. "exact" is for products inside solvers and statistics.
_TF32: dict[str, bool] = {"matmul": False, "conv": True, "exact": False}
switches = tuple(_TF32.values())  # for the keys of caches


def allow_tf32(matmul: bool, conv: bool) -> None:
    global switches
    _TF32.update(matmul=matmul, conv=conv)
    if switches != (switches := tuple(_TF32.values())):
        jax.clear_caches()  # each traced kernel holds the precision that it found


def precision(use: Use = "matmul") -> lax.Precision:
    return lax.Precision.DEFAULT if _TF32[use] else lax.Precision.HIGHEST


def rounded(product: Callable[..., Array], x: Array, y: Array) -> Array:
    """Return a product of two arrays of one dtype, rounded to that, and then in float32 if it is half precision."""
    return widen(product(x, y, precision=precision()))


def accumulated(product: Callable[..., Array], x: Array, y: Array) -> Array:
    """Return `rounded` without the rounding.

    It has that one's derivative, which multiplies in half precision. JAX's own would keep the cotangent in float32.
    """
    if (wide := widened(x.dtype)) == x.dtype:
        return rounded(product, x, y)
    options: dict[str, Any] = {"precision": precision(), "preferred_element_type": wide}
    value = product(lax.stop_gradient(x), lax.stop_gradient(y), **options)
    return with_tangent(value, rounded(product, x, y))
