"""Layer forms of the operators on sparse tensors."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_type
from msjax.core.sparse import COOTensor, CSRTensor
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced

__all__ = ["SparseToDense", "SparseTensorDenseMatmul"]


class SparseToDense(Cell):
    """Layer form of a sparse tensor's `to_dense`."""

    sparse_to_dense = held_operator(lambda _: ops.SparseToDense())

    def construct(self, sparse_tensor: COOTensor | CSRTensor) -> Tensor:
        if replaced(self, "sparse_to_dense"):
            return operator(self, "sparse_to_dense")(sparse_tensor.indices, sparse_tensor.values, sparse_tensor.shape)
        return check_type("sparse_tensor", sparse_tensor, COOTensor, CSRTensor).to_dense()


class SparseTensorDenseMatmul(Cell):
    """Layer form of `ops.SparseTensorDenseMatmul`."""

    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        super().__init__()
        self.sparse_dense_matmul = ops.SparseTensorDenseMatmul(adjoint_st, adjoint_dt)

    def construct(self, indices: Tensor, values: Tensor, sparse_shape: Any, dense: Tensor) -> Tensor:
        return self.sparse_dense_matmul(indices, values, sparse_shape, dense)
