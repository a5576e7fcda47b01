"""The graph language's operators that build a sparse tensor from its parts, and read them back."""

from __future__ import annotations

from msjax.base.checks import check_type
from msjax.core.sparse import COOTensor, CSRTensor, RowTensor
from msjax.core.tensor import Tensor

__all__ = [
    "make_coo_tensor", "make_sparse_tensor", "make_csr_tensor", "make_row_tensor",
    "coo_tensor_get_indices", "coo_tensor_get_values", "coo_tensor_get_dense_shape",
    "csr_tensor_get_indptr", "csr_tensor_get_indices", "csr_tensor_get_values", "csr_tensor_get_dense_shape",
    "row_tensor_get_indices", "row_tensor_get_values", "row_tensor_get_dense_shape",
]  # fmt: skip

_Sparse = COOTensor | CSRTensor | RowTensor


def make_coo_tensor(indices: Tensor, values: Tensor, dense_shape: tuple[int, ...]) -> COOTensor:
    """Return the `COOTensor` with these parts."""
    return COOTensor(indices, values, dense_shape)


make_sparse_tensor = make_coo_tensor


def make_csr_tensor(indptr: Tensor, indices: Tensor, values: Tensor, dense_shape: tuple[int, ...]) -> CSRTensor:
    """Return the `CSRTensor` with these parts."""
    return CSRTensor(indptr, indices, values, dense_shape)


def make_row_tensor(indices: Tensor, values: Tensor, dense_shape: tuple[int, ...]) -> RowTensor:
    """Return the `RowTensor` with these parts."""
    return RowTensor(indices, values, dense_shape)


def _sparse(x: _Sparse) -> _Sparse:
    return check_type("x", x, COOTensor, CSRTensor, RowTensor)


def csr_tensor_get_indptr(x: CSRTensor) -> Tensor:
    """Return the offsets at which the rows begin and end."""
    return check_type("x", x, CSRTensor).indptr


def coo_tensor_get_indices(x: _Sparse) -> Tensor:
    """Return the positions of the stored values."""
    return _sparse(x).indices


def coo_tensor_get_values(x: _Sparse) -> Tensor:
    """Return the stored values."""
    return _sparse(x).values


def coo_tensor_get_dense_shape(x: _Sparse) -> tuple[int, ...]:
    """Return the shape of the dense tensor that `x` stands for."""
    return _sparse(x).shape


csr_tensor_get_indices = row_tensor_get_indices = coo_tensor_get_indices
csr_tensor_get_values = row_tensor_get_values = coo_tensor_get_values
csr_tensor_get_dense_shape = row_tensor_get_dense_shape = coo_tensor_get_dense_shape
