"""Sums, products, means and logical reductions. An `axis` of None or () means every axis."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import dtypes, versions
from msjax.base.checks import (
    check_axes,
    check_axis,
    check_bool,
    check_ints,
    check_type,
    plain,
)
from msjax.base.dtypes import Type, is_inexact, is_integer
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, AS_IS, FLOAT
from msjax.core.aliases import Axes
from msjax.core.casting import astype
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.methods.reduction import either
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.division import quotient

__all__ = [
    "sum", "reduce_sum", "ReduceSum", "nansum", "prod", "reduce_prod", "ReduceProd", "mean", "reduce_mean",
    "ReduceMean", "nanmean", "all", "ReduceAll", "any", "ReduceAny", "count_nonzero", "CountNonZero", "logsumexp",
]  # fmt: skip


class Reduction(Primitive):
    """The base of the operators that take `keep_dims` when built, and the axes when called."""

    @prim_attr_register
    def __init__(self, keep_dims: bool = False) -> None:
        self.keep_dims = check_bool("keep_dims", keep_dims)


def merged(axis: Any, x: Tensor) -> Any:
    """Return a Reduce operator's axes. Before 2.5 they may name an axis twice."""
    if versions.before("repeated_axes") and isinstance(axis, (tuple, list)):
        return tuple({check_axis(item, as_tensor(x).ndim) for item in axis})
    return axis


def accumulator(x: Tensor, dtype: Type | None) -> Tensor:
    """Return `x` in the dtype of its sums and products: `dtype` if given, and since 2.2 Int64 for integers."""
    if dtype is not None:
        return astype(x, dtype)
    x = as_tensor(x)
    if is_inexact(x._value.dtype) or x.dtype is dtypes.uint64:
        return x
    if versions.before("integer_sum"):
        return astype(x, dtypes.int32) if x.dtype is dtypes.bool_ else x
    return astype(x, dtypes.int64)


@kernel(ARITHMETIC, autocast="float32")
def _sum(x: Array, *, axis: Any, keep_dims: bool, skip_nan: bool = False) -> Array:
    return (jnp.nansum if skip_nan else jnp.sum)(x, check_axes(axis, x.ndim), x.dtype, keepdims=keep_dims)


def sum(input: Tensor, dim: Axes | None = None, keepdim: bool = False, *, dtype: Type | None = None) -> Tensor:
    """Return the sum over `dim`, in `dtype`. Integers and bools are summed as Int64."""
    return _sum(accumulator(input, dtype), axis=dim, keep_dims=check_bool("keepdim", keepdim))


def reduce_sum(x: Tensor, axis: Axes = ()) -> Tensor:
    """Return the sum over `axis`, in the dtype of `x`."""
    return _sum(x, axis=axis, keep_dims=False)


class ReduceSum(Primitive):
    """Operator form of `reduce_sum`: the sum in the input's dtype.

    It is called with a Tensor and `axis`: an int, or a tuple or list of them. The default, `()`, means every axis.

    Args:
        keep_dims: Whether the summed axes stay, with size 1.
        skip_mode: Whether an empty `axis` reduces nothing instead.

    >>> x = Tensor([[1, 2], [3, 4]])
    >>> ops.ReduceSum()(x).tolist(), ops.ReduceSum(keep_dims=True)(x, 1).tolist()
    (10, [[3], [7]])
    """

    @prim_attr_register
    def __init__(self, keep_dims: bool = False, skip_mode: bool = False) -> None:
        self.keep_dims, self.skip_mode = check_bool("keep_dims", keep_dims), check_bool("skip_mode", skip_mode)

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        if self.skip_mode and plain(axis) == ():
            return as_tensor(x).copy()
        return _sum(x, axis=merged(axis, x), keep_dims=self.keep_dims)


def nansum(input: Tensor, axis: Axes | None = None, keepdims: bool = False, *, dtype: Type | None = None) -> Tensor:
    """Return the sum over `axis`, counting NaN as 0."""
    x = input if dtype is None and as_tensor(input).dtype is not dtypes.bool_ else accumulator(input, dtype)
    return _sum(x, axis=axis, keep_dims=check_bool("keepdims", keepdims), skip_nan=True)


@kernel(ARITHMETIC, autocast="float32")
def _prod(x: Array, *, axis: Any, keep_dims: bool) -> Array:
    return jnp.prod(x, check_axes(axis, x.ndim), x.dtype, keepdims=keep_dims)


def prod(input: Tensor, axis: Axes | None = None, keep_dims: bool = False, dtype: Type | None = None) -> Tensor:
    """Return the product over `axis`, in `dtype`. Integers and bools are multiplied as Int64."""
    return _prod(accumulator(input, dtype), axis=axis, keep_dims=check_bool("keep_dims", keep_dims))


def reduce_prod(x: Tensor, axis: Axes = ()) -> Tensor:
    """Return the product over `axis`, in the dtype of `x`."""
    return _prod(x, axis=axis, keep_dims=False)


class ReduceProd(Reduction):
    """Operator form of `reduce_prod`."""

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return _prod(x, axis=merged(axis, x), keep_dims=self.keep_dims)


@kernel(ARITHMETIC)
def _mean(x: Array, *, axis: Any, keep_dims: bool) -> Array:
    axes = check_axes(axis, x.ndim)
    count = math.prod(x.shape[i] for i in axes)
    if not is_integer(x.dtype):
        return quotient(x.sum(axes, jnp.float32 if x.dtype == bool else None, keepdims=keep_dims), count)
    if not count:
        raise bad_value(f"the mean of no integers is undefined, and the shape is {x.shape}. Cast to float for NaN.")
    total = x.sum(axes, keepdims=keep_dims)
    return lax.div(total, jnp.full_like(total, count)).astype(x.dtype)


def mean(x: Tensor, axis: Axes | None = None, keep_dims: bool = False) -> Tensor:
    """Return the mean over `axis`. That of integers is truncated to their dtype.

    Args:
        x: A Tensor of any shape.
        axis: An int, or a tuple or list of them. None or `()` means every axis.
        keep_dims: Whether those axes stay, with size 1.

    >>> ops.mean(Tensor([[1.0, 2.0], [3.0, 4.0]]), 0).tolist()
    [2.0, 3.0]
    """
    return _mean(x, axis=axis, keep_dims=check_bool("keep_dims", keep_dims))


reduce_mean = mean


class ReduceMean(Reduction):
    """Operator form of `mean`. It is built with `keep_dims`, and called with the Tensor and `axis`.

    >>> ops.ReduceMean(keep_dims=True)(ops.ones((2, 3, 4, 4)), (2, 3)).shape
    (2, 3, 1, 1)
    """

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return _mean(x, axis=merged(axis, x), keep_dims=self.keep_dims)


@kernel(FLOAT)
def _nanmean(x: Array, *, axis: Any, keep_dims: bool) -> Array:
    return jnp.nanmean(x, check_axes(axis, x.ndim), keepdims=keep_dims)


def nanmean(input: Tensor, axis: Axes | None = None, keepdims: bool = False, *, dtype: Type | None = None) -> Tensor:
    """Return the mean over `axis` of the elements that are not NaN."""
    result = _nanmean(input, axis=axis, keep_dims=check_bool("keepdims", keepdims))
    return result if dtype is None else astype(result, dtype)


@kernel(AS_IS)
def _truth(x: Array, *, axis: Any, keep_dims: bool, every: bool) -> Array:
    return (jnp.all if every else jnp.any)(x != 0, check_axes(axis, x.ndim), keepdims=keep_dims)


def all(input: Tensor, axis: Axes | None = None, keep_dims: bool = False) -> Tensor:
    """Return whether every element over `axis` is nonzero."""
    return _truth(input, axis=axis, keep_dims=check_bool("keep_dims", keep_dims), every=True)


class ReduceAll(Reduction):
    """Operator form of `all`."""

    def __call__(self, input: Tensor, axis: Axes | None = None) -> Tensor:
        return all(input, merged(axis, input), self.keep_dims)


def any(input: Tensor, axis: Axes | None = None, keep_dims: bool = False) -> Tensor:
    """Return whether some element over `axis` is nonzero."""
    return _truth(input, axis=axis, keep_dims=check_bool("keep_dims", keep_dims), every=False)


class ReduceAny(Reduction):
    """Operator form of `any`."""

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return any(x, merged(axis, x), self.keep_dims)


@kernel(AS_IS)
def _count_nonzero(x: Array, *, axis: Any, keep_dims: bool, dtype: np.dtype) -> Array:
    return (x != 0).sum(check_axes(axis, x.ndim), keepdims=keep_dims).astype(dtype)


def count_nonzero(x: Tensor, axis: Axes = (), keep_dims: bool = False, dtype: Type = dtypes.int32) -> Tensor:
    """Return the number of nonzero elements over `axis`."""
    return _count_nonzero(
        x, axis=axis, keep_dims=check_bool("keep_dims", keep_dims), dtype=check_type("dtype", dtype, Type)
    )


class CountNonZero(Primitive):
    """Operator form of `count_nonzero`, in Int64."""

    @prim_attr_register
    def __init__(self, dims: Axes | None = None) -> None:
        self.dims = () if dims is None else check_ints("dims", dims)

    def __call__(self, x: Tensor) -> Tensor:
        return count_nonzero(x, self.dims, dtype=dtypes.int64)


@kernel(FLOAT)
def _logsumexp(x: Array, *, axis: Any, keep_dims: bool) -> Array:
    return jax.nn.logsumexp(x, check_axes(axis, x.ndim, "dim"), keepdims=keep_dims)


def logsumexp(
    input: Tensor, dim: Axes | None = None, keepdim: bool = False, *, axis: Axes | None = None, keep_dims: bool = False
) -> Tensor:
    """Return `log(sum(exp(input)))` over `dim`, without overflow. `axis` and `keep_dims` are the older names."""
    return _logsumexp(input, axis=either(dim, axis), keep_dims=check_bool("keepdim", keepdim or keep_dims))
