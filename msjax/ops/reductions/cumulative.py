"""Running sums, products and extremes along an axis, and differences and integrals along one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import (
    check_axis,
    check_bool,
    check_int,
    check_number,
    check_rank,
)
from msjax.base.dtypes import Type
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, COMMON, FLOAT
from msjax.base.wide_types import widest_int
from msjax.core.aliases import Axes
from msjax.core.casting import astype
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.reductions.reduction import accumulator

__all__ = [
    "cumsum", "CumSum", "cumprod", "CumProd", "logcumsumexp", "CumulativeLogsumexp", "cummax", "cummin", "Cummax",
    "Cummin", "diff", "trapz",
]  # fmt: skip


def _scan(running: Callable[..., Array], start: float, x: Array, axis: Any, exclusive: bool, reverse: bool) -> Array:
    """Apply `running` along `axis`. With `exclusive` each element is left out of its own result."""
    axis = check_axis(axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis, x.ndim)
    row = jnp.atleast_1d(x.astype(widest_int()) if x.dtype == bool else x)
    if exclusive and x.size:
        shift = [((-1, 1, 0) if reverse else (1, -1, 0)) if i == axis else (0, 0, 0) for i in range(row.ndim)]
        row = lax.pad(row, jnp.asarray(start, row.dtype), shift)
    return running(row, axis, reverse=reverse).reshape(x.shape)


class _Scan(Primitive):
    @prim_attr_register
    def __init__(self, exclusive: bool = False, reverse: bool = False) -> None:
        self.exclusive, self.reverse = check_bool("exclusive", exclusive), check_bool("reverse", reverse)


@kernel(ARITHMETIC, autocast="float32")
def _cumsum(x: Array, *, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    return _scan(lax.cumsum, 0, x, axis, exclusive, reverse)


def cumsum(x: Tensor, axis: int, dtype: Type | None = None) -> Tensor:
    """Return the running sum along `axis`, in `dtype` or that of `x`. Bools are counted in Int64."""
    return _cumsum(x if dtype is None else astype(x, dtype), axis=axis)


class CumSum(_Scan):
    """Operator form of `cumsum`, which can leave out each element itself, and run backwards."""

    def __call__(self, input: Tensor, axis: int) -> Tensor:
        return _cumsum(input, axis=axis, exclusive=self.exclusive, reverse=self.reverse)


@kernel(ARITHMETIC, autocast="float32")
def _cumprod(x: Array, *, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    return _scan(lax.cumprod, 1, x, axis, exclusive, reverse)


def cumprod(input: Tensor, dim: int, dtype: Type | None = None) -> Tensor:
    """Return the running product along `dim`, in `dtype`. Integers and bools are multiplied as Int64."""
    return _cumprod(accumulator(input, dtype), axis=dim)


class CumProd(_Scan):
    """Operator form of `cumprod` in the dtype of `x`, which can leave out each element itself, and run backwards."""

    def __call__(self, x: Tensor, axis: int) -> Tensor:
        return _cumprod(x, axis=axis, exclusive=self.exclusive, reverse=self.reverse)


@kernel(FLOAT)
def _logcumsumexp(x: Array, *, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    return _scan(lax.cumlogsumexp, -math.inf, x, axis, exclusive, reverse)


def logcumsumexp(input: Tensor, axis: int) -> Tensor:
    """Return `log(cumsum(exp(input)))` along `axis`, without overflow."""
    return _logcumsumexp(input, axis=axis)


class CumulativeLogsumexp(_Scan):
    """Operator form of `logcumsumexp`, which can leave out each element itself, and run backwards."""

    def __call__(self, x: Tensor, axis: Axes) -> Tensor:
        return _logcumsumexp(x, axis=axis, exclusive=self.exclusive, reverse=self.reverse)


@kernel(COMMON)
def _running_extreme(x: Array, *, axis: int, largest: bool, dtype: np.dtype) -> tuple[Array, Array]:
    axis, row = check_axis(axis, x.ndim), jnp.atleast_1d(x)
    keys = lax.stop_gradient(row.astype(jnp.uint8) if x.dtype == bool else row)
    leads = (keys == (lax.cummax if largest else lax.cummin)(keys, axis)) | jnp.isnan(keys)
    index = lax.cummax(jnp.where(leads, lax.broadcasted_iota(dtype, row.shape, axis), 0), axis)
    return jnp.take_along_axis(row, index, axis).reshape(x.shape), index.reshape(x.shape)


def cummax(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return the running maximum along `axis` and its Int64 index, which is the last of a tie."""
    return _running_extreme(input, axis=axis, largest=True, dtype=dtypes.int64)


def cummin(input: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return the running minimum along `axis` and its Int32 index, which is the last of a tie."""
    return _running_extreme(input, axis=axis, largest=False, dtype=dtypes.int32)


class _RunningExtreme(Primitive):
    @prim_attr_register
    def __init__(self, axis: int) -> None:
        self.axis = check_int("axis", axis)


class Cummax(_RunningExtreme):
    """Operator form of `cummax`."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return cummax(input, self.axis)


class Cummin(_RunningExtreme):
    """Operator form of `cummin`."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return cummin(input, self.axis)


@kernel(ARITHMETIC)
def _diff(x: Array, prepend: Array | None, append: Array | None, *, n: int, axis: int) -> Array:
    check_rank("x", x, at_least=1)
    axis = check_axis(axis, x.ndim)
    longest = x.shape[axis] + sum(
        end.shape[axis] if end.ndim == x.ndim else 1 for end in (prepend, append) if end is not None
    )
    return jnp.diff(x, min(n, longest), axis, prepend, append)


def diff(x: Tensor, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    """Return the `n`th differences of neighbours along `axis`, after joining `prepend` and `append` to the ends."""
    return _diff(x, prepend, append, n=check_int("n", n, 0), axis=axis)


@kernel(FLOAT)
def _trapz(y: Array, x: Array | None, dx: Array, *, axis: int) -> Array:
    check_rank("y", y, at_least=1)
    axis = check_axis(axis, y.ndim, "dim")
    if x is not None:
        check_rank("x", x, at_least=1)
        if x.ndim > 1:
            x = jnp.moveaxis(x.reshape((1,) * (y.ndim - x.ndim) + x.shape), axis, -1)
        if x.shape[-1] != y.shape[axis]:
            raise bad_value(f"'x' must have a point for each of the {y.shape[axis]} values, but has {x.shape[-1]}.")
        dx = jnp.diff(x)
    y = jnp.moveaxis(y, axis, -1)
    return (dx * (y[..., 1:] + y[..., :-1])).sum(-1) / 2


def trapz(y: Tensor, x: Tensor | None = None, *, dx: float = 1.0, dim: int = -1) -> Tensor:
    """Integrate along `dim` by the trapezoid rule, over the points `x` or in steps of `dx`."""
    return _trapz(y, x, check_number("dx", dx), axis=dim)
