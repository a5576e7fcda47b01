"""Block-diagonal, tridiagonal and triangular matrices."""

from __future__ import annotations

import itertools

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_bool, check_rank, check_shape, check_type
from msjax.base.promotion import ARITHMETIC, COMMON
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.joining import check_tensors
from msjax.ops.linalg.square_matrices import solve_triangular

__all__ = ["block_diag", "TridiagonalMatMul", "MatrixTriangularSolve"]


@kernel(COMMON)
def _block_diag(*inputs: Array) -> Array:
    for x in inputs:
        check_rank("inputs", x, 0, 1, 2)
    blocks = [jnp.atleast_2d(x) for x in inputs]
    ends = list(itertools.accumulate(block.shape[1] for block in blocks))
    return jnp.concatenate(
        [jnp.pad(x, ((0, 0), (end - x.shape[1], ends[-1] - end))) for x, end in zip(blocks, ends, strict=True)]
    )


def block_diag(*inputs: Tensor) -> Tensor:
    """Return a matrix with the inputs along its diagonal and zeros elsewhere. A vector is a block of one row."""
    return _block_diag(*check_tensors(inputs, "inputs"))


@kernel(ARITHMETIC)
def _tridiagonal_matmul(above: Array, main: Array, below: Array, rhs: Array) -> Array:
    check_rank("rhs", rhs, at_least=2)
    for name, diagonal in (("superdiag", above), ("maindiag", main), ("subdiag", below)):
        check_shape(name, diagonal, (*rhs.shape[:-2], 1, rhs.shape[-2]))
    product = (main.mT * rhs).at[..., :-1, :].add(above.mT[..., :-1, :] * rhs[..., 1:, :])
    return product.at[..., 1:, :].add(below.mT[..., 1:, :] * rhs[..., :-1, :])


class TridiagonalMatMul(Primitive):
    """Multiply `rhs` on the left by three diagonals, each a row. `superdiag`'s last and `subdiag`'s first go unread."""

    def __call__(self, superdiag: Tensor, maindiag: Tensor, subdiag: Tensor, rhs: Tensor) -> Tensor:
        return _tridiagonal_matmul(superdiag, maindiag, subdiag, rhs)


class MatrixTriangularSolve(Primitive):
    """Solve `matrix @ x = rhs` for one triangle of `matrix`, or for that triangle's conjugate transpose."""

    @prim_attr_register
    def __init__(self, lower: bool = True, adjoint: bool = False) -> None:
        self.lower, self.adjoint = check_bool("lower", lower), check_bool("adjoint", adjoint)

    def __call__(self, matrix: Tensor, rhs: Tensor) -> Tensor:
        check_rank("rhs", check_type("rhs", rhs, Tensor), at_least=2)
        # With fewer axes than the matrix, it would pass for a batch of vectors.
        rhs = rhs.reshape((1,) * (check_type("matrix", matrix, Tensor).ndim - rhs.ndim) + rhs.shape)
        return solve_triangular(matrix, rhs, "C" if self.adjoint else "N", self.lower)
