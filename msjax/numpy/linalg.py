"""Products of vectors and matrices, and norms."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base.checks import check_axes, check_axis, check_int, check_rank
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, COMMON
from msjax.core.aliases import ArrayLike, Axes, DTypeLike
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import cast, flag, floating, operands, to_tensor, to_tensors
from msjax.runtime.precision import precision

__all__ = ["matmul", "dot", "inner", "outer", "tensordot", "kron", "cross", "multi_dot", "matrix_power", "norm"]


def matmul(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return the matrix product, with the leading axes broadcast."""
    return cast(ops.matmul(to_tensor(x1), to_tensor(x2)), dtype)


def dot(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Sum products over the last axis of `a` and the last but one of `b`. A number just multiplies."""
    a, b = operands(a, b)
    return ops.dot(a, b) if getattr(a, "ndim", 0) and getattr(b, "ndim", 0) else ops.mul(a, b)


def inner(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Sum products over the last axis of each."""
    return ops.inner(to_tensor(a), to_tensor(b))


def outer(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Return the matrix of each element of `a` times each of `b`."""
    return ops.outer(ops.ravel(to_tensor(a)), ops.ravel(to_tensor(b)))


def tensordot(a: ArrayLike, b: ArrayLike, axes: Axes = 2) -> Tensor:
    """Sum products over the listed axes of each, or over the last `axes` of `a` and the first of `b`."""
    return ops.tensor_dot(to_tensor(a), to_tensor(b), axes)


def kron(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Return the Kronecker product."""
    return ops.kron(to_tensor(a), to_tensor(b))


def _in_space(name: str, x: Array, axis: int) -> Array:
    check_rank(name, x, at_least=1)
    x = jnp.moveaxis(x, check_axis(axis, x.ndim, f"axis{name}"), -1)
    if x.shape[-1] not in (2, 3):
        raise bad_value(f"the vectors of '{name}' must have 2 or 3 elements, but have {x.shape[-1]}.")
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 3 - x.shape[-1])])


@kernel(ARITHMETIC)
def _cross(a: Array, b: Array, *, axes: tuple[int, int, int]) -> Array:
    product = jnp.cross(_in_space("a", a, axes[0]), _in_space("b", b, axes[1]))
    if a.shape[axes[0]] == b.shape[axes[1]] == 2:
        return product[..., 2]
    return jnp.moveaxis(product, -1, check_axis(axes[2], product.ndim, "axisc"))


def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """Return the cross product, or its z alone for two vectors in a plane. `axis` overrides the other three."""
    return _cross(to_tensor(a), to_tensor(b), axes=(axisa, axisb, axisc) if axis is None else (axis,) * 3)


@kernel(COMMON)
def _multi_dot(*arrays: Array) -> Array:
    return jnp.linalg.multi_dot(arrays, precision=precision())


def multi_dot(arrays: Any) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. The first and the last may be vectors."""
    chain = to_tensors("arrays", arrays)
    return dot(*chain) if len(chain) == 2 else _multi_dot(*chain)


def matrix_power(a: ArrayLike, n: int) -> Tensor:
    """Multiply each square matrix by itself, or for a negative `n` its inverse."""
    n = check_int("n", n)
    return ops.matrix_power(floating(a) if n < 0 else to_tensor(a), n)


def norm(x: ArrayLike, ord: Any = None, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Return the norm of vectors along one axis or of matrices in two. By default it is the 2-norm of everything."""
    x, keepdims = to_tensor(x), flag("keepdims", keepdims)
    axes = check_axes(axis, x.ndim)
    if ord is None or (len(axes) < 2 and not isinstance(ord, str)):
        return ops.vector_norm(x, 2 if ord is None else ord, axes, keepdims)
    if len(axes) != 2:
        raise bad_value(f"there is no norm of order {ord!r} over {len(axes)} axes. Change 'ord' or 'axis'.")
    return ops.matrix_norm(x, ord, axes, keepdims)
