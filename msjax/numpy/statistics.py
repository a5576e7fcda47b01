"""Means, spreads and correlations. Integers become float32."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base.checks import check_axes, check_bool, check_int, check_rank, check_shape
from msjax.base.errors import bad_type
from msjax.base.promotion import FLOAT
from msjax.core.aliases import ArrayLike, Axes, DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import cast, flag, floating, to_tensor
from msjax.ops.elementwise.division import quotient
from msjax.ops.reductions.variance import root

__all__ = ["mean", "nanmean", "average", "var", "std", "nanvar", "nanstd", "cov", "corrcoef"]


def mean(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False, dtype: DTypeLike | None = None) -> Tensor:
    """Return the mean over `axis`."""
    return cast(ops.mean(floating(a), axis, flag("keepdims", keepdims)), dtype)


def nanmean(a: ArrayLike, axis: Axes | None = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """Return the mean of the elements that are not NaN."""
    return cast(ops.nanmean(to_tensor(a), axis, flag("keepdims", keepdims)), dtype)


@kernel(FLOAT)
def _average(x: Array, weights: Array | None, *, axis: Any) -> tuple[Array, Array]:
    axes = check_axes(axis, x.ndim)
    if weights is None:
        weights = jnp.ones_like(x)
    elif weights.shape != x.shape:
        if weights.ndim != 1 or len(axes) != 1:
            raise bad_type(
                f"'weights' must have shape {x.shape}, or be a vector with one 'axis', but has shape {weights.shape}."
            )
        check_shape("weights", weights, (x.shape[axes[0]],))
        weights = jnp.broadcast_to(weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axes[0])), x.shape)
    total = weights.sum(axes)
    return quotient((x * weights).sum(axes), total), total


def average(x: ArrayLike, axis: Axes | None = None, weights: ArrayLike | None = None, returned: bool = False) -> Any:
    """Return the weighted mean over `axis`, and with `returned` the sum of the weights."""
    results = _average(to_tensor(x), None if weights is None else to_tensor(weights), axis=axis)
    return results if flag("returned", returned) else results[0]


def var(x: ArrayLike, axis: Axes | None = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the variance over `axis`, which divides by `n - ddof`."""
    return ops.var(to_tensor(x), axis, ddof, flag("keepdims", keepdims))


def std(x: ArrayLike, axis: Axes | None = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the square root of `var`."""
    return ops.std_mean(to_tensor(x), axis, ddof, flag("keepdims", keepdims))[0]


@kernel(FLOAT)
def _nan_spread(x: Array, *, axis: Any, ddof: int, keepdims: bool, squared: bool) -> Array:
    variance = jnp.nanvar(x, check_axes(axis, x.ndim), ddof=check_int("ddof", ddof), keepdims=keepdims)
    return variance if squared else root(variance)


def nanvar(
    a: ArrayLike, axis: Axes | None = None, dtype: DTypeLike | None = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    """Return the variance of the elements that are not NaN."""
    return cast(
        _nan_spread(to_tensor(a), axis=axis, ddof=ddof, keepdims=flag("keepdims", keepdims), squared=True), dtype
    )


def nanstd(
    a: ArrayLike, axis: Axes | None = None, dtype: DTypeLike | None = None, ddof: int = 0, keepdims: bool = False
) -> Tensor:
    """Return the square root of `nanvar`."""
    return cast(
        _nan_spread(to_tensor(a), axis=axis, ddof=ddof, keepdims=flag("keepdims", keepdims), squared=False), dtype
    )


def _variables(name: str, data: Any, rowvar: bool) -> Tensor:
    check_rank(name, x := to_tensor(data), 0, 1, 2)
    x = ops.atleast_2d(x)
    return x if check_bool("rowvar", rowvar) or len(x) == 1 else x.T


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the covariances of the rows of `m` and `y`, or of their columns. `ddof` overrides `bias`."""
    x = _variables("m", m, rowvar)
    x = x if y is None else ops.concat([x, _variables("y", y, rowvar)])
    counts, importance = (None if w is None else to_tensor(w) for w in (fweights, aweights))
    correction = int(not bias) if ddof is None else check_int("ddof", ddof)
    return cast(ops.cov(x, correction=correction, fweights=counts, aweights=importance), dtype)


@kernel(FLOAT)
def _correlations(covariances: Array) -> Array:
    matrix = jnp.atleast_2d(covariances)
    spread = jnp.sqrt(jnp.diagonal(matrix))
    ratios = (matrix / spread[:, None] / spread).reshape(covariances.shape)
    return ratios if jnp.iscomplexobj(ratios) else jnp.clip(ratios, -1, 1)


def corrcoef(x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, dtype: DTypeLike | None = None) -> Tensor:
    """Return Pearson's correlations of the rows of `x` and `y`, or of their columns."""
    return cast(_correlations(cov(x, y, rowvar)), dtype)
