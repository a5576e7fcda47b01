"""The Primitives that take a CSR matrix, or a batch of them laid end to end, as five tensors.

Those are its shape, batch pointers, row pointers, columns and values.
"""

from __future__ import annotations

import numpy as np

from msjax.base.checks import check_bool, check_rank, check_shape
from msjax.base.errors import bad_type
from msjax.core.aliases import DTypeLike
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.sparse import COOTensor
from msjax.core.tensor import Tensor
from msjax.ops.array.joining import concat
from msjax.ops.sparse.coordinate_operators import SparseSoftmax, checked
from msjax.ops.sparse.formats import CSRSparseMatrixToSparseTensor, batch_pointers, merged, ordered

__all__ = [
    "CSRSparseMatrixToDense", "SparseMatrixAdd", "SparseMatrixNNZ", "SparseMatrixSoftmax", "SparseMatrixTranspose",
    "SparseTensorToCSRSparseMatrix",
]  # fmt: skip


def _unpacked(parts: tuple[Tensor, ...]) -> COOTensor:
    if len(parts) != 5:
        raise bad_type(f"a CSR matrix is five tensors, but got {len(parts)}.")
    return checked(*CSRSparseMatrixToSparseTensor()(*parts))


def _packed(indices: Tensor, values: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
    indices, values = ordered(indices, values)
    return Tensor(shape, indices.dtype), *batch_pointers(indices, shape=shape), indices[:, -1].copy(), values


class SparseTensorToCSRSparseMatrix(Primitive):
    """Return the five tensors for a matrix or batch in coordinate form."""

    def __call__(self, x_indices: Tensor, x_values: Tensor, x_dense_shape: Tensor) -> tuple[Tensor, ...]:
        check_rank("the sparse tensor", x := checked(x_indices, x_values, x_dense_shape), 2, 3)
        return _packed(x_indices, x_values, x.shape)


class CSRSparseMatrixToDense(Primitive):
    """Return the dense tensor."""

    def __call__(self, *x: Tensor) -> Tensor:
        return _unpacked(x).to_dense()


class SparseMatrixNNZ(Primitive):
    """Return the number of stored values in each matrix."""

    def __call__(self, *x: Tensor) -> Tensor:
        _unpacked(x)
        return (x[1][1:] - x[1][:-1]).astype(np.int32)


class SparseMatrixTranspose(Primitive):
    """Transpose each matrix, and with `conjugate` conjugate it."""

    @prim_attr_register
    def __init__(self, conjugate: bool = False) -> None:
        self.conjugate = check_bool("conjugate", conjugate)

    def __call__(self, *x: Tensor) -> tuple[Tensor, ...]:
        matrix = _unpacked(x)
        axes = [*range(matrix.ndim - 2), -1, -2]
        values = matrix.values.conj() if self.conjugate and matrix.values.is_complex() else matrix.values
        return _packed(matrix.indices[:, axes], values, tuple(matrix.shape[axis] for axis in axes))


class SparseMatrixSoftmax(Primitive):
    """Take the softmax of the stored values of each row, in `dtype`."""

    @prim_attr_register
    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = dtype

    def __call__(self, *x: Tensor) -> tuple[Tensor, ...]:
        matrix = _unpacked(x)
        return *x[:4], SparseSoftmax()(matrix.indices, matrix.values.astype(self.dtype), matrix.shape)


class SparseMatrixAdd(Primitive):
    """Takes the five tensors of `x1`, those of `x2`, `alpha` and `beta`, and gives `alpha * x1 + beta * x2`."""

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        first, second, (alpha, beta) = _unpacked(inputs[:5]), _unpacked(inputs[5:-2]), inputs[-2:]
        check_shape("x2", second, first.shape)
        values = concat((first.values * alpha, second.values * beta))
        return _packed(*merged(concat((first.indices, second.indices)), values), first.shape)
