"""Conversions between dense tensors and the sparse formats, and joining sparse tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.checks import check_axis, check_int, check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive
from msjax.core.sparse import COOTensor, CSRTensor
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros
from msjax.ops.array.gathering import gather_nd
from msjax.ops.array.joining import concat, stack
from msjax.ops.array.scattering import scatter_places
from msjax.ops.reductions.segments import unsorted_segment_sum
from msjax.ops.value_checks import inspected, refuse

__all__ = [
    "csr2coo", "coo2csr", "csr_to_coo", "csr_to_dense", "dense_to_sparse_coo", "dense_to_sparse_csr", "coalesce",
    "Coalesce", "coo_concat", "sparse_concat", "CSRSparseMatrixToSparseTensor", "DenseToCSRSparseMatrix",
]  # fmt: skip


@kernel()
def _rows(pointers: Array, *, count: int) -> Array:
    return (jnp.searchsorted(pointers, jnp.arange(count), side="right") - 1).astype(pointers.dtype)


def csr2coo(indptr: Tensor, nnz: int) -> Tensor:
    """Return the row of each of the `nnz` stored elements."""
    check_rank("indptr", check_type("indptr", indptr, Tensor), 1)
    if not indptr.size:
        raise bad_value("'indptr' must hold at least its first 0, but is empty.")
    (ends,) = inspected(indptr)
    wrong = (ends[0] != 0) | (ends[-1] != nnz) | (ends[1:] < ends[:-1]).any()
    refuse(wrong, f"'indptr' must rise from 0 to the number of values, {nnz}.")
    return _rows(indptr, count=check_int("nnz", nnz, 0))


@kernel()
def _pointers(rows: Array, *, height: int) -> Array:
    dtype = rows.dtype if len(rows) <= jnp.iinfo(rows.dtype).max else widest_int()
    return jnp.zeros(height + 1, dtype).at[rows.astype(widest_int()) + 1].add(1, mode="drop").cumsum(dtype=dtype)


def coo2csr(row_indices: Tensor, height: int) -> Tensor:
    """Return `indptr` for stored elements in the given rows."""
    check_rank("row_indices", check_type("row_indices", row_indices, Tensor), 1)
    check_indices(row_indices, check_int("height", height, 0), "row_indices", negative=False)
    return _pointers(row_indices, height=height)


@kernel(MOVE, raw="indices")
def ordered(indices: Array, values: Array) -> tuple[Array, Array]:
    order = jnp.lexsort(indices.T[::-1])
    return indices[order], values[order]


def merged(indices: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct coordinates in order, and the sum of the values at each."""
    distinct, groups = np.unique(indices.asnumpy(), axis=0, return_inverse=True)
    return Tensor(distinct), unsorted_segment_sum(values, Tensor(groups.ravel()), len(distinct))


def coordinates(x: CSRTensor) -> Tensor:
    """Return the row and the column of each stored element."""
    check_indices(check_type("x", x, CSRTensor).indices, x.shape[1], negative=False)
    return stack((csr2coo(x.indptr, len(x.indices)), x.indices), 1)


def compressed(indices: Tensor, values: Tensor, shape: tuple[int, ...]) -> CSRTensor:
    """Return the CSRTensor for coordinates that are in order."""
    return CSRTensor(coo2csr(indices[:, 0], shape[0]), indices[:, 1].copy(), values, shape)


def coo_to_csr(x: COOTensor) -> CSRTensor:
    check_rank("x", x, 2)
    indices, values = ordered(x.indices, x.values)
    return compressed(indices, values, x.shape)


def csr_to_coo(tensor: CSRTensor) -> COOTensor:
    """Return a matrix in coordinate form."""
    check_rank("tensor", check_type("tensor", tensor, CSRTensor), 2)
    return COOTensor(coordinates(tensor), tensor.values, tensor.shape)


def csr_to_dense(csr_tensor: CSRTensor) -> Tensor:
    """Return the dense tensor."""
    places = coordinates(csr_tensor)
    return scatter_places(
        zeros(csr_tensor.shape, csr_tensor.dtype), places, csr_tensor.values, "add", always_checked=True
    )


def dense_to_sparse_coo(tensor: Tensor) -> COOTensor:
    """Return the elements that are not 0, in coordinate form."""
    check_rank("tensor", check_type("tensor", tensor, Tensor), at_least=1)
    indices = Tensor(np.argwhere(tensor.asnumpy()).astype(np.int32))
    return COOTensor(indices, gather_nd(tensor, indices), tensor.shape)


def dense_to_sparse_csr(tensor: Tensor) -> CSRTensor:
    """Return the elements of a matrix that are not 0, by rows."""
    return coo_to_csr(dense_to_sparse_coo(tensor))


def coalesce(x_indices: Tensor, x_values: Tensor, x_shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sort the coordinates, which are the columns of `x_indices`, and add the values of those that repeat."""
    x = COOTensor(check_type("x_indices", x_indices, Tensor).T, x_values, check_ints("x_shape", x_shape))
    for axis, size in enumerate(x.shape):
        check_indices(x_indices[axis], size, "x_indices", negative=False)
    indices, values = merged(x.indices, x.values)
    return indices.T, values, x_shape


class Coalesce(Primitive):
    """Operator form of `coalesce`."""

    def __call__(self, x_indices: Tensor, x_values: Tensor, x_shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return coalesce(x_indices, x_values, x_shape)


@kernel()
def _shifted(indices: Array, offset: Array, *, axis: int, size: int) -> Array:
    dtype = indices.dtype if size - 1 <= jnp.iinfo(indices.dtype).max else widest_int()
    return indices.astype(dtype).at[:, axis].add(offset.astype(dtype))


def coo_concat(sp_input: Sequence[Any], concat_dim: int = 0) -> COOTensor:
    """Join COOTensors along an axis. The result's coordinates are sorted."""
    check_type("sp_input", sp_input, tuple, list)
    parts = [COOTensor(*x) if isinstance(x, tuple) else check_type("sp_input", x, COOTensor) for x in sp_input]
    if not parts:
        raise bad_value("'sp_input' is empty. Pass at least one COOTensor.")
    axis = check_axis(concat_dim, parts[0].ndim, "concat_dim")
    before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
    if any(x.ndim != parts[0].ndim or (x.shape[:axis], x.shape[axis + 1 :]) != (before, after) for x in parts):
        raise bad_value(f"the shapes may differ only on axis {axis}, but are {[x.shape for x in parts]}.")
    *starts, size = itertools.accumulate((x.shape[axis] for x in parts), initial=0)
    indices = [_shifted(x.indices, start, axis=axis, size=size) for x, start in zip(parts, starts, strict=True)]
    places, values = ordered(concat(indices), concat([x.values for x in parts]))
    return COOTensor(places, values, (*before, size, *after))


sparse_concat = coo_concat


@kernel()
def _batch_coordinates(pointers: Array, columns: Array, *, batched: bool) -> Array:
    # Stacked, the matrices are one tall matrix.
    ends = jnp.diff(pointers, axis=1).ravel().cumsum()
    matrix, row = jnp.divmod(jnp.searchsorted(ends, jnp.arange(len(columns)), side="right"), pointers.shape[1] - 1)
    return jnp.stack([matrix, row, columns] if batched else [row, columns], 1).astype(columns.dtype)


class CSRSparseMatrixToSparseTensor(Primitive):
    """Return the coordinates, values and shape of a CSR matrix, or of a batch whose parts are laid end to end."""

    def __call__(
        self, x_dense_shape: Tensor, x_batch_pointers: Tensor, x_row_pointers: Tensor, x_col_indices: Tensor,
        x_values: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
        if x_dense_shape.shape not in ((2,), (3,)):
            raise bad_value(f"'x_dense_shape' must hold 2 or 3 sizes, but has shape {x_dense_shape.shape}.")
        check_shape("x_values", x_values, x_col_indices.shape)
        pointers = x_row_pointers.reshape(len(x_batch_pointers) - 1, -1)
        return _batch_coordinates(pointers, x_col_indices, batched=len(x_dense_shape) == 3), x_values, x_dense_shape


@kernel()
def batch_pointers(indices: Array, *, shape: tuple[int, ...]) -> tuple[Array, Array]:
    sizes = jnp.zeros(shape[:-1], indices.dtype).at[tuple(indices.T[:-1])].add(1, mode="drop")
    rows = jnp.pad(jnp.atleast_2d(sizes).cumsum(1, indices.dtype), ((0, 0), (1, 0)))
    return jnp.pad(rows[:, -1].cumsum(dtype=indices.dtype), (1, 0)), rows.ravel()


class DenseToCSRSparseMatrix(Primitive):
    """Return the shape, batch pointers, row pointers, columns and values of the elements at `indices`."""

    def __call__(self, dense_input: Tensor, indices: Tensor) -> tuple[Tensor, ...]:
        check_rank("dense_input", dense_input, 2, 3)
        check_shape("indices", indices, (len(indices), dense_input.ndim))
        indices, values = ordered(indices, gather_nd(dense_input, indices))
        pointers = batch_pointers(indices, shape=dense_input.shape)
        return Tensor(dense_input.shape, indices.dtype), *pointers, indices[:, -1].copy(), values
