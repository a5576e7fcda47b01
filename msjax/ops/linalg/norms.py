"""Norms of vectors and matrices, and the distances that they give."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base import versions
from msjax.base.checks import (
    check_axes,
    check_bool,
    check_choice,
    check_ints,
    check_number,
    check_rank,
    check_shape,
    check_type,
)
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT, FLOAT_ONLY
from msjax.core.aliases import Axes, DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.reductions.variance import LpNorm, p_norm

__all__ = [
    "norm", "vector_norm", "matrix_norm", "NuclearNorm",
    "cond", "dist", "cdist", "Cdist", "CdistGrad", "pdist", "Pdist",
]  # fmt: skip

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _in_dtype(x: Tensor, dtype: Any) -> Tensor:
    return x if dtype is None else x.astype(dtype)


@kernel(FLOAT, autocast="float32")
def _vector_norm(x: Array, *, order: float, axis: Any, keep: bool) -> Array:
    return p_norm(x, order, check_axes(axis, x.ndim), keep)


def vector_norm(
    x: Tensor, ord: float = 2, axis: Axes | None = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the `ord`-norm of the elements along `axis`, or of all of them."""
    order = check_number("ord", 2 if ord is None else ord)
    return _vector_norm(_in_dtype(x, dtype), order=order, axis=axis, keep=check_bool("keepdims", keepdims))


@kernel(FLOAT, autocast="float32")
def _matrix_norm(x: Array, *, order: Any, axis: Any, keep: bool) -> Array:
    check_rank("A", x, at_least=2)
    axes = check_axes(axis, x.ndim)
    if len(axes) != 2:
        raise bad_value(f"a matrix norm needs two axes, but got {axes}. Use vector_norm for any other number.")
    x = jnp.moveaxis(x, axes, (-2, -1))
    if order == "fro":
        result = p_norm(x, 2, (x.ndim - 2, x.ndim - 1))
    elif order in ("nuc", 2, -2):
        values = jnp.linalg.svd(x, compute_uv=False)
        result = p_norm(values, 1 if order == "nuc" else order * math.inf, (values.ndim - 1,))
    else:
        sums = p_norm(x, 1, (x.ndim - (2 if order in (1, -1) else 1),))
        result = p_norm(sums, order * math.inf, (sums.ndim - 1,))
    return jnp.expand_dims(result, axes) if keep else result


def matrix_norm(
    A: Tensor, ord: Any = "fro", axis: Axes | None = (-2, -1), keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return a norm of the matrices over two axes: "fro", "nuc", or plus or minus 1, 2 or infinity."""
    order = check_choice("ord", ord, _MATRIX_ORDERS)
    return _matrix_norm(_in_dtype(A, dtype), order=order, axis=axis, keep=check_bool("keepdims", keepdims))


class NuclearNorm(Primitive):
    """The sum of the singular values of the matrices over the two axes `dim`. None suits a single matrix."""

    @prim_attr_register
    def __init__(self, dim: Axes | None = None, keepdim: bool = False) -> None:
        self.dim = dim if dim is None else check_ints("dim", check_type("dim", dim, tuple, list), 2)
        self.keepdim = check_bool("keepdim", keepdim)

    def __call__(self, x: Tensor) -> Tensor:
        return matrix_norm(x, "nuc", self.dim, self.keepdim)


def norm(
    A: Tensor,
    ord: Any = None,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    axis: Any = None,
    p: int | None = None,
    keep_dims: bool | None = None,
    epsilon: float | None = None,
) -> Tensor:
    """Return a vector norm over one axis, a matrix norm over two, or without `ord` the 2-norm over any number.

    With one of 1.8's keywords, or a sequence after `A`, the call is 1.8's `norm(x, axis, p, keep_dims)`.
    """
    old_keyword = any(value is not None for value in (axis, p, keep_dims, epsilon))
    if (
        old_keyword
        or isinstance(ord, (tuple, list))
        or (ord is not None and versions.before("norm", lambda: type(ord) is int))
    ):
        if (axis is not None and ord is not None) or (p is not None and dim is not None):
            raise bad_value("'axis' and 'p' cannot be mixed with 'ord' and 'dim'. Pass one pair or the other.")
        axes = next(value for value in (axis, ord, ()) if value is not None)
        power = next(value for value in (p, dim, 2) if value is not None)
        return LpNorm(axes, power, keep_dims or keepdim, 1e-12 if epsilon is None else epsilon)(_in_dtype(A, dtype))
    axes = check_axes(dim, A.ndim, "dim")
    if ord is None or len(axes) < 2:
        if isinstance(ord, str):
            raise bad_value(f"ord={ord!r} is a matrix norm and needs two axes, but got {axes}.")
        return vector_norm(A, ord, axes, keepdim, dtype=dtype)
    return matrix_norm(A, ord, axes, keepdim, dtype=dtype)


@kernel(FLOAT_ONLY)
def _cond(x: Array, *, order: Any) -> Array:
    check_rank("A", x, at_least=2)
    if order in (2, -2):
        values = jnp.linalg.svd(x, compute_uv=False)
        result = (values[..., 0] / values[..., -1]) ** (order // 2)
    else:
        size, inverse_size = (
            _matrix_norm.function(y, order=order, axis=(-2, -1), keep=False) for y in (x, jnp.linalg.inv(x))
        )
        result = size * inverse_size
    return jnp.where(jnp.isnan(result) & ~jnp.isnan(x).any((-2, -1)), jnp.inf, result)


def cond(A: Tensor, p: Any = None) -> Tensor:
    """Return the condition number of each matrix in the norm `p`, by default 2."""
    return _cond(A, order=check_choice("p", 2 if p is None else p, _MATRIX_ORDERS))


@kernel(FLOAT)
def _dist(x: Array, y: Array, *, p: float) -> Array:
    return p_norm((x - y).ravel(), p, (0,))


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the `p`-norm of all the elements of `input - other`."""
    return _dist(input, other, p=check_number("p", p))


def _pair_shape(x1: Array, x2: Array) -> tuple[int, ...]:
    check_rank("x1", x1, at_least=2)
    check_rank("x2", x2, at_least=2)
    if x1.shape[-1] != x2.shape[-1]:
        raise bad_value(
            f"the rows of 'x1' and 'x2' must have one length, but the shapes are {x1.shape} and {x2.shape}."
        )
    return (*jnp.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), x1.shape[-2], x2.shape[-2])


def _by_rows(function: Callable[..., Array], *arrays: Array) -> Array:
    """Map over the second last axis, so that the differences of only one row exist at a time, in the gradient too."""
    rows = [jnp.moveaxis(x, -2, 0) for x in arrays]
    return jnp.moveaxis(lax.map(jax.checkpoint(lambda row: function(*row), prevent_cse=False), rows), 0, -2)


def _distances(x1: Array, x2: Array, p: float) -> Array:
    last = len(_pair_shape(x1, x2)) - 1
    return _by_rows(lambda row: p_norm(row[..., None, :] - x2, p, (last,)), x1)


@kernel(FLOAT_ONLY, autocast="float32")
def _cdist(x1: Array, x2: Array, *, p: float) -> Array:
    return _distances(x1, x2, p)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance between each row of `x1` and each row of `x2`."""
    return _cdist(x1, x2, p=check_number("p", p, 0))


class _Distance(Primitive):
    @prim_attr_register
    def __init__(self, p: float = 2.0) -> None:
        self.p = check_number("p", p, 0)


class Cdist(_Distance):
    """Operator form of `cdist`."""

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return cdist(x1, x2, self.p)


@kernel(FLOAT_ONLY)
def _cdist_grad(dy: Array, x1: Array, x2: Array, distances: Array, *, p: float) -> Array:
    check_shape("grad", dy, _pair_shape(x1, x2))

    def pull(dy: Array, row: Array, distances: Array) -> Array:
        differences = row[..., None, :] - x2
        size, distances = jnp.abs(differences), distances[..., None]
        slope = size == distances if math.isinf(p) else (size / distances) ** (p - 1)
        slope = jnp.where((size == 0) | (distances == 0) | (p == 0), 0, slope)
        return (dy[..., None] * jnp.sign(differences) * slope).sum(-2)

    return _by_rows(pull, dy, x1, distances)


class CdistGrad(_Distance):
    """The gradient of `cdist` for `x1`, from the distances that it gave."""

    def __call__(self, grad: Tensor, x1: Tensor, x2: Tensor, cdist: Tensor) -> Tensor:
        return _cdist_grad(grad, x1, x2, cdist, p=self.p)


@kernel(FLOAT_ONLY, autocast="float32")
def _pdist(x: Array, *, p: float) -> Array:
    check_rank("input", x, at_least=2)
    first, second = np.triu_indices(x.shape[-2], 1)
    return _distances(x, x, p)[..., first, second]


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """Return the `p`-norm distance between each pair of rows, in the order (0, 1), (0, 2), ..., (1, 2), ..."""
    return _pdist(input, p=check_number("p", p, 0))


class Pdist(_Distance):
    """Operator form of `pdist`."""

    def __call__(self, x: Tensor) -> Tensor:
        return pdist(x, self.p)
