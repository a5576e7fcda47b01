"""Operators of `_inner_ops` that take a prepared helper tensor, such as an identity matrix, and that `ops` lacks."""

from __future__ import annotations

from msjax.base.checks import check_float, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.diagonals import matrix_diag, matrix_diag_part

__all__ = ["Range", "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag"]


class Range(Primitive):
    """Return the elements at the positions `x` of the sequence from `start` in steps of `delta`."""

    @prim_attr_register
    def __init__(self, start: float, limit: float | None = None, delta: float = 1.0) -> None:
        start, limit = (0.0, start) if limit is None else (start, limit)
        self.start, self.limit = check_float("start", start), check_float("limit", limit)
        self.delta = check_float("delta", delta)
        if (limit - start) * delta <= 0:
            raise bad_value(f"steps of {delta} do not lead from {start} to {limit}. Change 'delta'.")

    def __call__(self, x: Tensor) -> Tensor:
        return (x * self.delta + self.start).astype(x.dtype)


class MatrixDiag(Primitive):
    """Scale the columns of `assist` by `x`, which for an identity gives diagonal matrices."""

    def __call__(self, x: Tensor, assist: Tensor) -> Tensor:
        check_rank("assist", assist, at_least=x.ndim + 1)
        return x.expand_dims(-2) * assist


class MatrixDiagPart(Primitive):
    """Return the diagonals of `x * assist`."""

    def __call__(self, x: Tensor, assist: Tensor) -> Tensor:
        check_shape("assist", assist, x.shape)
        return matrix_diag_part(x * assist)


class MatrixSetDiag(Primitive):
    """Put `diagonal` on the diagonals of `x`, which the identity matrices `assist` mark."""

    def __call__(self, x: Tensor, diagonal: Tensor, assist: Tensor) -> Tensor:
        check_shape("assist", assist, x.shape)
        return matrix_diag(diagonal, 0, x.shape[-2], x.shape[-1]).where(assist != 0, x)
