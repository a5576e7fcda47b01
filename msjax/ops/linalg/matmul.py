"""Products of vectors and matrices.

Float32 products are true float32. Half-precision operands go to XLA as they are, since it accumulates them in float32.
"""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import (
    check_axis,
    check_bool,
    check_choice,
    check_int,
    check_rank,
    check_shape,
    check_type,
    is_open,
)
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import ARITHMETIC, COMMON, LIKE_FIRST
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.runtime.precision import precision

__all__ = [
    "matmul", "mm", "bmm", "mv", "MatMul", "BatchMatMul",
    "dense", "Dense", "bidense", "bias_add", "BiasAdd", "BiasAddGrad",
    "ger", "Ger", "outer", "kron", "cross", "Cross", "vecdot",
    "addmm", "addmv", "addr", "addbmm", "baddbmm",
]  # fmt: skip

_FIRST_AXIS_OF_THREE = -65530  # how MindSpore's `Cross` spells `dim=None`


def _require_rank(name: str, x: Any, *ranks: int, at_least: int | None = None) -> Tensor:
    check_rank(name, check_type(name, x, Tensor), *ranks, at_least=at_least)
    return x


def _as_rows(x: Array) -> Array:
    """Merge the leading axes. XLA transposes both operands of a weight gradient that contracts several."""
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@kernel(COMMON, autocast="half")
def matrix_product(x: Array, y: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    check_rank("input", x, at_least=1)
    check_rank("other", y, at_least=1)
    x = x.mT if transpose_a and x.ndim > 1 else x
    y = y.mT if transpose_b and y.ndim > 1 else y
    if x.shape[-1] != y.shape[max(y.ndim - 2, 0)]:
        raise bad_value(f"shapes {x.shape} and {y.shape} cannot be multiplied: their inner sizes must be equal.")
    if x.ndim > 2 == y.ndim:
        return jnp.matmul(_as_rows(x), y, precision=precision()).reshape(*x.shape[:-1], y.shape[1])
    return jnp.matmul(x, y, precision=precision())


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """Return the matrix product over the last two axes, broadcasting the rest. A vector counts as a row or column.

    Args:
        input: Shape `(..., n, k)`, or `(k,)`.
        other: Shape `(..., k, m)`, or `(k,)`.

    Returns:
        Shape `(..., n, m)`, less the axis that a vector lacks.

    >>> ops.matmul(ops.ones((5, 2, 3)), ops.ones((3, 4))).shape
    (5, 2, 4)
    """
    return matrix_product(input, other)


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the product of two matrices."""
    return matmul(_require_rank("input", input, 2), _require_rank("mat2", mat2, 2))


def bmm(input_x: Tensor, mat2: Tensor) -> Tensor:
    """Return the products of two batches of matrices."""
    return matmul(_require_rank("input_x", input_x, at_least=2), _require_rank("mat2", mat2, at_least=2))


def mv(mat: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    return matmul(_require_rank("mat", mat, 2), _require_rank("vec", vec, 1))


class _MatrixProduct(Primitive):
    @prim_attr_register
    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        self.transpose_a = check_bool("transpose_a", transpose_a)
        self.transpose_b = check_bool("transpose_b", transpose_b)

    def _multiply(self, x: Tensor, y: Tensor) -> Tensor:
        if x.dtype != y.dtype and current.precision is None:  # under mixed precision the dispatcher casts them
            raise bad_type(f"the inputs must have one dtype, but have {x.dtype} and {y.dtype}. Cast one of them.")
        return matrix_product(x, y, transpose_a=self.transpose_a, transpose_b=self.transpose_b)


class MatMul(_MatrixProduct):
    """Operator form of `mm`, which can transpose either matrix first. It does not promote.

    It maps `(n, k)` and `(k, m)`, of one dtype, to `(n, m)`.

    Args:
        transpose_a: Whether the first comes as `(k, n)`.
        transpose_b: Whether the second comes as `(m, k)`.

    >>> ops.MatMul(transpose_b=True)(ops.ones((2, 3)), ops.ones((4, 3))).shape
    (2, 4)
    """

    def __call__(self, input: Tensor, mat2: Tensor) -> Tensor:
        return self._multiply(_require_rank("input", input, 2), _require_rank("mat2", mat2, 2))


class BatchMatMul(_MatrixProduct):
    """Operator form of `bmm`, which can transpose either batch's matrices first. It does not promote.

    It maps `(..., n, k)` and `(..., k, m)`, of one dtype, to `(..., n, m)`. The leading axes broadcast. `transpose_a`
    and `transpose_b` swap the last two axes, as in `MatMul`.

    >>> ops.BatchMatMul(transpose_b=True)(ops.ones((5, 2, 3)), ops.ones((5, 4, 3))).shape
    (5, 2, 4)
    """

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        return self._multiply(_require_rank("x", x, at_least=2), _require_rank("y", y, at_least=2))


@kernel(COMMON, autocast="half")
def _dense(x: Array, weight: Array, bias: Array | None) -> Array:
    check_rank("input", x, at_least=1)
    check_rank("weight", weight, 1, 2)
    if x.shape[-1] != weight.shape[-1]:
        raise bad_value(f"the input's last axis must have size {weight.shape[-1]}, but its shape is {x.shape}.")
    y = lax.dot_general(_as_rows(x), weight, (((1,), (weight.ndim - 1,)), ((), ())), precision=precision())
    if bias is not None:
        if bias.size != 1:
            check_shape("bias", bias, weight.shape[:-1])
        y += bias.reshape(()) if bias.size == 1 else bias
    return y.reshape(*x.shape[:-1], *weight.shape[:-1])


def dense(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input @ weight.T + bias`."""
    return _dense(input, weight, bias)


class Dense(Primitive):
    """Operator form of `dense`."""

    def __call__(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return dense(input, weight, bias)


@kernel(ARITHMETIC)
def _bidense(x: Array, y: Array, weight: Array, bias: Array | None) -> Array:
    check_rank("weight", weight, 3)
    check_shape("input1", x, (*x.shape[:-1], weight.shape[1]))
    check_shape("input2", y, (*x.shape[:-1], weight.shape[2]))
    result = jnp.einsum("...i,oij,...j->...o", x, weight, y, precision=precision())
    return result if bias is None else add_per_channel(result, bias, -1)


def bidense(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input1 @ weight[o] @ input2 + bias[o]` for each output `o`."""
    return _bidense(input1, input2, weight, bias)


def per_channel(name: str, values: Array, x: Array, axis: int) -> Array:
    """Return a vector with one value for each channel of `x`, shaped to broadcast against it."""
    if values.ndim == 1 and values.shape[0] != x.shape[axis]:
        raise bad_value(f"shape {x.shape} has {x.shape[axis]} channels, but the weights are for {len(values)}.")
    check_shape(name, values, (x.shape[axis],))
    return values.reshape(values.shape + (1,) * (x.ndim - 1 - axis % x.ndim))


def add_per_channel(x: Array, bias: Array, axis: int) -> Array:
    return x + per_channel("bias", bias, x, axis)


@kernel(LIKE_FIRST)
def _bias_add(x: Array, bias: Array, *, axis: int) -> Array:
    check_rank("input_x", x, at_least=2)
    return add_per_channel(x, bias, axis)


@kernel(ARITHMETIC)
def _bias_add_grad(dout: Array, *, axis: int) -> Array:
    check_rank("dout", dout, at_least=2)
    return dout.sum([i for i in range(dout.ndim) if i != axis % dout.ndim], dout.dtype)


def bias_add(input_x: Tensor, bias: Tensor) -> Tensor:
    """Add one value of `bias` to each channel, which is axis 1."""
    return _bias_add(input_x, bias, axis=1)


class _PerChannel(Primitive):
    @prim_attr_register
    def __init__(self, data_format: str = "NCHW") -> None:
        self.data_format = check_choice("data_format", data_format, ("NCHW", "NHWC", "NCDHW"))

    @property
    def _axis(self) -> int:
        return -1 if self.data_format == "NHWC" else 1


class BiasAdd(_PerChannel):
    """Operator form of `bias_add`. With "NHWC" the channels are the last axis."""

    def __call__(self, input_x: Tensor, bias: Tensor) -> Tensor:
        return _bias_add(input_x, bias, axis=self._axis)


class BiasAddGrad(_PerChannel):
    """The gradient of `BiasAdd` for its bias."""

    def __call__(self, dout: Tensor) -> Tensor:
        return _bias_add_grad(dout, axis=self._axis)


@kernel(ARITHMETIC)
def _ger(x: Array, y: Array) -> Array:
    check_rank("input", x, 1)
    check_rank("vec2", y, 1)
    return jnp.outer(x, y)


def ger(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the outer product of vectors of lengths m and n, with shape (m, n)."""
    return _ger(input, vec2)


outer = ger


class Ger(Primitive):
    """Operator form of `ger`."""

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return ger(x1, x2)


@kernel(ARITHMETIC)
def _kron(x: Array, y: Array) -> Array:
    return jnp.kron(x, y)


def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product: a copy of `other` scaled by each element of `input`."""
    return _kron(input, other)


@kernel(ARITHMETIC)
def _cross(x: Array, y: Array, *, dim: int | None) -> Array:
    x, y = jnp.broadcast_arrays(x, y)
    axes = [i for i, size in enumerate(x.shape) if size == 3 and (dim is None or i == check_axis(dim, x.ndim, "dim"))]
    if not axes:
        raise bad_value(f"the vectors must have length 3, but got shape {x.shape} and dim={dim}.")
    if dim is None and is_open(*x.shape[: axes[0]]):
        raise bad_value(f"an open size of shape {x.shape} may be 3, so its first axis of 3 is not known. Give 'dim'.")
    return jnp.cross(x, y, axis=axes[0])


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross products of the vectors along `dim`, by default the first axis of size 3."""
    return _cross(input, other, dim=None if dim in (None, _FIRST_AXIS_OF_THREE) else check_int("dim", dim))


class Cross(Primitive):
    """Operator form of `cross`."""

    @prim_attr_register
    def __init__(self, dim: int = _FIRST_AXIS_OF_THREE) -> None:
        self.dim = check_int("dim", dim)

    def __call__(self, input: Tensor, other: Tensor) -> Tensor:
        return cross(input, other, self.dim)


@kernel(ARITHMETIC)
def _vecdot(x: Array, y: Array, *, axis: int) -> Array:
    product = jnp.atleast_1d(jnp.conj(x) * y)
    return product.sum(check_axis(axis, product.ndim), product.dtype)


def vecdot(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
    """Return the sum of `conj(x) * y` along `axis`."""
    return _vecdot(x, y, axis=check_int("axis", axis))


@kernel(COMMON, raw=("beta", "alpha"), autocast="half")
def _add_product(base: Array, x: Array, y: Array, beta: Array, alpha: Array, *, summed: bool = False) -> Array:
    product = jnp.einsum("bij,bjk->ik", x, y, precision=precision()) if summed else matrix_product.function(x, y)
    beta, alpha = jnp.asarray(beta).astype(base.dtype), jnp.asarray(alpha).astype(base.dtype)
    # As in BLAS, a zero beta leaves the input out, NaN included.
    return beta * jnp.where(beta == 0, jnp.zeros_like(base), base) + alpha * product


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * input + alpha * (mat1 @ mat2)`. The factors are cast to the result's dtype."""
    return _add_product(input, _require_rank("mat1", mat1, 2), _require_rank("mat2", mat2, 2), beta, alpha)


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * input + alpha * (mat @ vec)`."""
    return _add_product(input, _require_rank("mat", mat, 2), _require_rank("vec", vec, 1), beta, alpha)


def addr(x: Tensor, vec1: Tensor, vec2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * x + alpha * outer(vec1, vec2)`."""
    return _add_product(x, _require_rank("vec1", vec1, 1)[:, None], _require_rank("vec2", vec2, 1)[None], beta, alpha)


def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * input + alpha * (batch1 @ batch2).sum(0)`."""
    batches = _require_rank("batch1", batch1, 3), _require_rank("batch2", batch2, 3)
    return _add_product(input, *batches, beta, alpha, summed=True)


def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * input + alpha * (batch1 @ batch2)`."""
    batches = _require_rank("batch1", batch1, at_least=2), _require_rank("batch2", batch2, at_least=2)
    return _add_product(input, *batches, beta, alpha)
