"""Layers for norms, determinants and inverses."""

from __future__ import annotations

from msjax import ops
from msjax.base.checks import check_bool, check_ints
from msjax.core.aliases import Axes
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = ["Norm", "MatDet", "MatInverse"]


class Norm(Cell):
    """The 2-norm over `axis`, or over all axes."""

    def __init__(self, axis: Axes = (), keep_dims: bool = False) -> None:
        super().__init__()
        check_ints("axis", axis)
        self.axis, self.keep_dims = axis, check_bool("keep_dims", keep_dims)

    def construct(self, x: Tensor) -> Tensor:
        return ops.vector_norm(x, 2, self.axis, self.keep_dims)

    def extend_repr(self) -> str:
        return f"axis={self.axis}, keep_dims={self.keep_dims}"


class MatDet(Cell):
    """Layer form of `ops.det`."""

    def construct(self, a: Tensor) -> Tensor:
        return ops.det(a)


class MatInverse(Cell):
    """Layer form of `ops.inverse`."""

    def construct(self, a: Tensor) -> Tensor:
        return ops.inverse(a)
