"""Tensor methods for products, linear algebra, patches and pooling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msjax
from msjax.core.methods.elementwise import overwrite

if TYPE_CHECKING:
    from msjax.core.aliases import Axes, Ints
    from msjax.core.tensor import Tensor


class LinalgMethods:
    def ger(self: Tensor, vec2: Tensor) -> Tensor:
        return msjax.ops.ger(self, vec2)

    def outer(self: Tensor, vec2: Tensor) -> Tensor:
        return msjax.ops.outer(self, vec2)

    def matmul(self: Tensor, tensor2: Tensor) -> Tensor:
        return msjax.ops.matmul(self, tensor2)

    def mm(self: Tensor, mat2: Tensor) -> Tensor:
        return msjax.ops.mm(self, mat2)

    def bmm(self: Tensor, mat2: Tensor) -> Tensor:
        return msjax.ops.bmm(self, mat2)

    def dot(self: Tensor, other: Tensor) -> Tensor:
        return msjax.ops.dot(self, other)

    def inner(self: Tensor, other: Tensor) -> Tensor:
        return msjax.ops.inner(self, other)

    def cross(self: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
        return msjax.ops.cross(self, other, dim)

    def addmm(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
        return msjax.ops.addmm(self, mat1, mat2, beta=beta, alpha=alpha)

    def addmm_(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
        return overwrite(self, self.addmm(mat1, mat2, beta=beta, alpha=alpha))

    def addmv(self: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
        return msjax.ops.addmv(self, mat, vec, beta=beta, alpha=alpha)

    def addr(self: Tensor, vec1: Tensor, vec2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
        return msjax.ops.addr(self, vec1, vec2, beta=beta, alpha=alpha)

    def addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
        return msjax.ops.addbmm(self, batch1, batch2, beta=beta, alpha=alpha)

    def baddbmm(self: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
        return msjax.ops.baddbmm(self, batch1, batch2, beta, alpha)

    def unfold(self: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1) -> Tensor:
        return msjax.ops.unfold(self, kernel_size, dilation, padding, stride)

    def fold(
        self: Tensor, output_size: Any, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
    ) -> Tensor:
        return msjax.ops.fold(self, output_size, kernel_size, dilation, padding, stride)

    def col2im(
        self: Tensor, output_size: Any, kernel_size: Ints, dilation: Ints, padding_value: Any, stride: Ints
    ) -> Tensor:
        return msjax.ops.col2im(self, output_size, kernel_size, dilation, padding_value, stride)

    def adaptive_max_pool2d(self: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        return msjax.ops.adaptive_max_pool2d(self, output_size, return_indices)

    def norm(self: Tensor, ord: Any = None, dim: Axes | None = None, keepdim: bool = False, **options: Any) -> Tensor:
        return msjax.ops.norm(self, ord, dim, keepdim, **options)

    def det(self: Tensor) -> Tensor:
        return msjax.ops.det(self)

    def matrix_determinant(self: Tensor) -> Tensor:
        return msjax.ops.matrix_determinant(self)

    def logdet(self: Tensor) -> Tensor:
        return msjax.ops.logdet(self)

    def slogdet(self: Tensor) -> tuple[Tensor, Tensor]:
        return msjax.ops.slogdet(self)

    def log_matrix_determinant(self: Tensor) -> tuple[Tensor, Tensor]:
        return msjax.ops.log_matrix_determinant(self)

    def inverse(self: Tensor) -> Tensor:
        return msjax.ops.inverse(self)

    def matrix_power(self: Tensor, n: int) -> Tensor:
        return msjax.ops.matrix_power(self, n)

    def lstsq(self: Tensor, A: Tensor) -> Tensor:
        return msjax.ops.lstsq(self, A)

    def cholesky(self: Tensor, upper: bool = False) -> Tensor:
        return msjax.ops.cholesky(self, upper)

    def cholesky_inverse(self: Tensor, upper: bool = False) -> Tensor:
        return msjax.ops.cholesky_inverse(self, upper)

    def cholesky_solve(self: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
        return msjax.ops.cholesky_solve(self, input2, upper)

    def triangular_solve(
        self: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
    ) -> tuple[Tensor, Tensor]:
        return msjax.mint.triangular_solve(self, A, upper, transpose, unitriangular)

    def lu_solve(self: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
        return msjax.ops.lu_solve(self, LU_data, LU_pivots)

    def qr(self: Tensor, some: bool = True) -> tuple[Tensor, Tensor]:
        return msjax.ops.qr(self, "reduced" if some else "complete")

    def geqrf(self: Tensor) -> tuple[Tensor, Tensor]:
        return msjax.ops.geqrf(self)

    def orgqr(self: Tensor, input2: Tensor) -> Tensor:
        return msjax.ops.orgqr(self, input2)

    def ormqr(self: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
        return msjax.ops.ormqr(self, input2, input3, left, transpose)

    def svd(self: Tensor, full_matrices: bool = False, compute_uv: bool = True) -> Any:
        return msjax.ops.svd(self, full_matrices, compute_uv)

    def eigvals(self: Tensor) -> Tensor:
        return msjax.ops.eigvals(self)
