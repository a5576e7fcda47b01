"""Sums and products of sparse tensors, in memory that follows the number of stored elements."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import check_axis, check_bool, check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, COMMON, FLOAT_ONLY, MOVE
from msjax.core.aliases import DTypeLike
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.sparse import COOTensor, CSRTensor
from msjax.core.tensor import Tensor
from msjax.ops.array.joining import concat
from msjax.ops.array.scattering import scatter_places
from msjax.ops.reductions.segments import unsorted_segment_sum
from msjax.ops.sparse.formats import compressed, coo_to_csr, coordinates, csr_to_coo, merged

__all__ = [
    "coo_add", "csr_add", "csr_gather", "csr_mul", "csr_div", "csr_mv", "csr_mm", "csr_reduce_sum", "csr_softmax",
    "SparseTensorDenseAdd", "SparseTensorDenseMatmul",
]  # fmt: skip


def coo_add(x1: COOTensor, x2: COOTensor, thresh: Any) -> COOTensor:
    """Add two COOTensors, and leave out the sums whose magnitude is below `thresh`."""
    check_shape("x2", check_type("x2", x2, COOTensor), check_type("x1", x1, COOTensor).shape)
    check_rank("thresh", as_tensor(thresh), 0)
    indices, values = merged(concat((x1.indices, x2.indices)), concat((x1.values, x2.values)))
    kept = Tensor(np.flatnonzero(~(values.abs() < thresh).asnumpy()))
    return COOTensor(indices[kept], values[kept], x1.shape)


def csr_add(a: CSRTensor, b: CSRTensor, alpha: Any, beta: Any) -> CSRTensor:
    """Return `alpha * a + beta * b`, for two scalars."""
    check_shape("b", check_type("b", b, CSRTensor), check_type("a", a, CSRTensor).shape)
    alpha, beta = (x.reshape(()) if isinstance(x, Tensor) else x for x in (alpha, beta))
    values = concat((a.values * alpha, b.values * beta))
    return compressed(*merged(concat((coordinates(a), coordinates(b))), values), a.shape)


@kernel(COMMON)
def _promoted(first: Array, second: Array) -> tuple[Array, Array]:
    return first, second


class SparseTensorDenseAdd(Primitive):
    """Add a tensor in coordinate form to a dense one of the same shape."""

    def __call__(self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Any, x2: Tensor) -> Tensor:
        x1 = COOTensor(x1_indices, x1_values, check_ints("x1_shape", x1_shape))
        check_shape("x2", check_type("x2", x2, Tensor), x1.shape)
        values, dense = _promoted(x1_values, x2)
        return scatter_places(dense, x1_indices, values, "add", always_checked=True)


@kernel(MOVE, raw="places")
def _facing(dense: Array, places: Array, *, shape: tuple[int, ...]) -> Array:
    """Return the elements at `places` of `dense` broadcast to `shape`, without making the broadcast."""
    sizes = (1,) * (len(shape) - dense.ndim) + dense.shape
    if len(sizes) > len(shape) or any(size not in (1, full) for size, full in zip(sizes, shape, strict=True)):
        raise bad_value(f"the dense tensor's shape {dense.shape} does not broadcast to the sparse one's, {shape}.")
    row, column = (places[:, axis] * (sizes[axis] > 1) for axis in range(2))
    return jnp.broadcast_to(dense.reshape(sizes).at[row, column].get(mode="clip"), (len(places), *shape[2:]))


def _operand(x: CSRTensor, y: Any) -> Any:
    return y if isinstance(y, (int, float)) else _facing(y, coordinates(x), shape=x.shape)


def csr_gather(indptr: Tensor, indices: Tensor, dense: Tensor, sparse_shape: Any) -> Tensor:
    """Return the elements of `dense` at the positions that a CSRTensor stores."""
    shape = (*check_ints("sparse_shape", sparse_shape)[:2], *dense.shape[2:])
    return _facing(dense, coordinates(CSRTensor(indptr, indices, indices, shape[:2])), shape=shape)


def csr_mul(x: CSRTensor, y: Any) -> CSRTensor:
    """Multiply the stored elements by those of `y`, which is dense and broadcasts."""
    return check_type("x", x, CSRTensor).with_values(x.values * _operand(x, y))


def csr_div(x: CSRTensor, y: Any) -> CSRTensor:
    """Divide the stored elements by those of `y`, which is dense and broadcasts."""
    return check_type("x", x, CSRTensor).with_values(x.values / _operand(x, y))


@kernel(ARITHMETIC, raw="indices")
def _times_dense(
    indices: Array, values: Array, dense: Array, *, shape: tuple[int, ...], adjoint: tuple[bool, bool]
) -> Array:
    check_rank("dense", dense, 2)
    rows, columns = indices.T
    if adjoint[0]:
        rows, columns, values, shape = columns, rows, values.conj(), shape[::-1]
    dense = dense.conj().T if adjoint[1] else dense
    if shape[1] != len(dense):
        raise bad_value(f"a sparse matrix of shape {shape} cannot multiply a dense one of shape {dense.shape}.")
    return jax.ops.segment_sum(values[:, None] * dense.at[columns].get(mode="clip"), rows, shape[0])


class SparseTensorDenseMatmul(Primitive):
    """Multiply a matrix in coordinate form by a dense one. Either may be conjugated and transposed first."""

    @prim_attr_register
    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        self.adjoint_st, self.adjoint_dt = check_bool("adjoint_st", adjoint_st), check_bool("adjoint_dt", adjoint_dt)

    def __call__(self, indices: Tensor, values: Tensor, sparse_shape: Any, dense: Tensor) -> Tensor:
        x = COOTensor(indices, values, check_ints("sparse_shape", sparse_shape))
        check_rank("the sparse matrix", x, 2)
        for axis, size in enumerate(x.shape):
            check_indices(indices[:, axis], size, negative=False)
        return _times_dense(indices, values, dense, shape=x.shape, adjoint=(self.adjoint_st, self.adjoint_dt))


def csr_mv(csr_tensor: CSRTensor, dense: Tensor) -> Tensor:
    """Multiply a sparse matrix by dense columns."""
    x = csr_to_coo(csr_tensor)
    return _times_dense(x.indices, x.values, check_type("dense", dense, Tensor), shape=x.shape, adjoint=(False, False))


def _oriented(x: CSRTensor, transpose: bool, adjoint: bool) -> CSRTensor:
    matrix = csr_to_coo(x)
    if transpose and adjoint:
        raise bad_value("a matrix was asked for both transposed and adjoint. Set only one of the two.")
    if not (transpose or adjoint):
        return x
    values = x.values.conj() if adjoint and x.values.is_complex() else x.values
    return coo_to_csr(COOTensor(matrix.indices[:, ::-1], values, x.shape[::-1]))


def csr_mm(
    a: CSRTensor, b: CSRTensor, trans_a: bool = False, trans_b: bool = False, adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> CSRTensor:  # fmt: skip
    """Return the sparse product of two sparse matrices."""
    a, b = _oriented(a, trans_a, adjoint_a), _oriented(b, trans_b, adjoint_b)
    if a.shape[1] != b.shape[0]:
        raise bad_value(f"a matrix of shape {a.shape} cannot multiply one of shape {b.shape}.")
    # Each element of `a` meets the row of `b` that its column names.
    (rows, inner), pointers = coordinates(a).asnumpy().T, b.indptr.asnumpy().astype(np.int64)
    counts = np.diff(pointers)[inner]
    left = np.repeat(np.arange(len(inner)), counts)
    right = np.arange(len(left)) + (pointers[inner] - (counts.cumsum() - counts))[left]
    places = Tensor(np.stack([rows[left], b.indices.asnumpy()[right]], 1))
    return compressed(*merged(places, a.values[Tensor(left)] * b.values[Tensor(right)]), (a.shape[0], b.shape[1]))


def csr_reduce_sum(csr_tensor: CSRTensor, axis: int) -> Tensor:
    """Return the dense sums along `axis`, which is kept with size 1."""
    places, axis = coordinates(csr_tensor), check_axis(axis, csr_tensor.ndim)
    if axis > 1:
        values = csr_tensor.values.sum(axis - 1, keepdims=True)
        shape = (*csr_tensor.shape[:2], *values.shape[1:])
        return CSRTensor(csr_tensor.indptr, csr_tensor.indices, values, shape).to_dense()
    return unsorted_segment_sum(csr_tensor.values, places[:, 1 - axis], csr_tensor.shape[1 - axis]).expand_dims(axis)


@kernel(FLOAT_ONLY, raw="places")
def row_softmax(values: Array, places: Array, *, height: int) -> Array:
    rows = places[:, 0]
    powers = jnp.exp(values - jax.ops.segment_max(lax.stop_gradient(values), rows, height)[rows])
    return powers / jax.ops.segment_sum(powers, rows, height)[rows]


def csr_softmax(logits: CSRTensor, dtype: DTypeLike) -> CSRTensor:
    """Return the softmax of the stored elements of each row, in `dtype`."""
    places = coordinates(logits)
    return logits.with_values(row_softmax(logits.values.astype(dtype), places, height=logits.shape[0]))
