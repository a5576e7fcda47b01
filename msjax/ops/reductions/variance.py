"""Variances, covariances and other measures of spread."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base import versions
from msjax.base.checks import (
    check_axes,
    check_bool,
    check_float,
    check_int,
    check_ints,
    check_number,
    check_rank,
    check_shape,
    check_type,
)
from msjax.base.dtypes import is_integer
from msjax.base.errors import bad_type
from msjax.base.promotion import ARITHMETIC, FLOAT, Rule
from msjax.core.aliases import Axes
from msjax.core.casting import astype
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.division import quotient
from msjax.ops.elementwise.powers import square_root
from msjax.ops.reductions.reduction import Reduction
from msjax.ops.value_checks import check_values
from msjax.runtime.precision import precision

__all__ = [
    "var_mean", "std_mean", "var", "std", "ReduceStd", "Centralization", "cov", "SquareSumAll", "LpNorm",
    "EuclideanNorm",
]  # fmt: skip


def root(x: Array, degree: float = 2) -> Array:
    """Return a root of `x` whose slope at 0 is 0, so that a norm or a deviation of 0 has a finite gradient."""
    safe = jnp.where(x == 0, 1, x)
    return jnp.where(x == 0, 0, square_root(safe) if degree == 2 else safe ** (1 / degree))


@kernel(FLOAT)
def _spread(x: Array, *, axis: Any, ddof: float, keep_dims: bool, squared: bool) -> tuple[Array, Array]:
    axes = check_axes(axis, x.ndim)
    count = math.prod(x.shape[i] for i in axes)
    centre = quotient(x.sum(axes, keepdims=True), count)
    deviation = x - centre
    squares = (deviation * jnp.conj(deviation)).real.sum(axes, keepdims=keep_dims)
    variance = quotient(squares, max(count - ddof, 0))
    return variance if squared else root(variance), centre.reshape(variance.shape)


def _moments(x: Tensor, axis: Any, ddof: Any, keepdims: bool, *, squared: bool) -> tuple[Tensor, Tensor]:
    ddof = check_number("ddof", int(ddof) if isinstance(ddof, bool) else ddof)
    return _spread(x, axis=axis, ddof=ddof, keep_dims=check_bool("keepdims", keepdims), squared=squared)


def var_mean(input: Tensor, axis: Axes | None = None, ddof: int = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the variance over `axis`, which divides by `n - ddof`, and the mean."""
    return _moments(input, axis, ddof, keepdims, squared=True)


def std_mean(input: Tensor, axis: Axes | None = None, ddof: int = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the standard deviation over `axis`, which divides by `n - ddof`, and the mean."""
    return _moments(input, axis, ddof, keepdims, squared=False)


def var(input: Tensor, axis: Axes | None = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the variance over `axis`, which divides by `n - ddof`."""
    return var_mean(input, axis, ddof, keepdims)[0]


def std(
    input: Tensor,
    axis: Axes | None = None,
    ddof: int | None = None,
    keepdims: bool = False,
    *,
    unbiased: bool | None = None,
    keep_dims: bool | None = None,
) -> Any:
    """Return the standard deviation over `axis`, which divides by `n - ddof`, by default `n`.

    1.8, which `unbiased` and `keep_dims` imply, divides by `n - 1` by default and returns the mean too.
    """
    if unbiased is None and keep_dims is None and not versions.before("std"):
        return std_mean(input, axis, ddof or 0, keepdims)[0]
    ddof = ddof if unbiased is None else check_bool("unbiased", unbiased)
    return std_mean(input, axis, 1 if ddof is None else ddof, keep_dims or keepdims)


class ReduceStd(Primitive):
    """Operator form of `std_mean`."""

    @prim_attr_register
    def __init__(self, axis: Axes = (), unbiased: bool = True, keep_dims: bool = False) -> None:
        self.axis, self.unbiased = check_ints("axis", axis), check_bool("unbiased", unbiased)
        self.keep_dims = check_bool("keep_dims", keep_dims)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return std_mean(x, self.axis, self.unbiased, self.keep_dims)


@kernel(FLOAT)
def _centralization(x: Array, *, axis: Any) -> Array:
    return x - x.mean(check_axes(axis, x.ndim), keepdims=True)


class Centralization(Primitive):
    """The input less its mean over `axis`."""

    def __call__(self, input_x: Tensor, axis: Axes = ()) -> Tensor:
        return _centralization(input_x, axis=axis)


@kernel(Rule(widen=True, floating=True), raw=("fweights", "aweights"))
def _cov(x: Array, fweights: Array | None, aweights: Array | None, *, correction: int) -> Array:
    check_rank("input", x, 0, 1, 2)
    x = jnp.atleast_2d(x)
    if fweights is not None and not is_integer(fweights.dtype):
        raise bad_type(f"'fweights' counts observations, so it must be integer, but has dtype {fweights.dtype}.")
    counts, importance = (
        jnp.ones(x.shape[1], x.real.dtype) if w is None else w.astype(x.real.dtype) for w in (fweights, aweights)
    )
    check_shape("fweights", counts, x.shape[1:])
    check_shape("aweights", importance, x.shape[1:])
    weights = counts * importance
    total = weights.sum()
    deviation = x - (x * weights).sum(1, keepdims=True) / total
    freedom = jnp.maximum(total - correction * (weights * importance).sum() / total, 0)
    return (jnp.matmul(deviation * weights, deviation.conj().T, precision=precision("exact")) / freedom).squeeze()


def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """Return the covariance of the rows. `fweights` repeats the columns, and `aweights` weighs them."""
    for name, weights in (("fweights", fweights), ("aweights", aweights)):
        if weights is not None:
            check_values(name, check_type(name, weights, Tensor), lambda x: ~(x < 0), "at least 0")
    return _cov(input, fweights, aweights, correction=check_int("correction", correction))


@kernel(ARITHMETIC)
def _square_sum_all(x: Array, y: Array) -> tuple[Array, Array]:
    check_shape("y", y, x.shape)
    return jnp.square(x).sum(dtype=x.dtype), jnp.square(y).sum(dtype=y.dtype)


class SquareSumAll(Primitive):
    """The sum of the squares of each of two tensors of one shape."""

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return _square_sum_all(x, y)


def p_norm(x: Array, p: float, axes: tuple[int, ...], keep_dims: bool = False) -> Array:
    """Return the `p`-norm over `axes`. The elements are scaled first, so that their powers do not overflow."""
    size = jnp.where(x == 0, 0, jnp.abs(x))
    if p == 0:
        return jnp.sign(size).sum(axes, keepdims=keep_dims)
    if p == 1:
        return size.sum(axes, keepdims=keep_dims)
    extreme = size.max(axes, keepdims=True, initial=0) if p > 0 else size.min(axes, keepdims=True, initial=jnp.inf)
    if not math.isinf(p):
        scale = lax.stop_gradient(jnp.where(jnp.isfinite(extreme) & (extreme > 0), extreme, 1))
        if p == 2:
            scale = scale / (2 * jnp.frexp(scale)[0])  # a power of two, so that scaling rounds nothing
        extreme = scale * root(((size / scale) ** p).sum(axes, keepdims=True), p)
    return extreme if keep_dims else extreme.squeeze(axes)


@kernel(FLOAT)
def _lp_norm(x: Array, *, axis: Any, p: int, keep_dims: bool, epsilon: float) -> Array:
    return jnp.maximum(p_norm(x, p, check_axes(axis, x.ndim), keep_dims), epsilon)


class LpNorm(Primitive):
    """The `p`-norm over `axis`, and at least `epsilon`."""

    @prim_attr_register
    def __init__(self, axis: Axes = (), p: int = 2, keep_dims: bool = False, epsilon: float = 1e-12) -> None:
        self.axis, self.p = check_ints("axis", axis), check_int("p", p)
        self.keep_dims, self.epsilon = check_bool("keep_dims", keep_dims), check_float("epsilon", epsilon)

    def __call__(self, x: Tensor) -> Tensor:
        return _lp_norm(x, axis=self.axis, p=self.p, keep_dims=self.keep_dims, epsilon=self.epsilon)


class EuclideanNorm(Reduction):
    """The 2-norm over `axes`, in the dtype of `x`."""

    def __call__(self, x: Tensor, axes: Axes) -> Tensor:
        return astype(_lp_norm(x, axis=axes, p=2, keep_dims=self.keep_dims, epsilon=0.0), x.dtype)
