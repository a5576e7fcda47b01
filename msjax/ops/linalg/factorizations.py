"""Cholesky, LU, QR, singular value and eigenvalue factorizations, and solvers that start from their factors."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_bool, check_choice, check_rank, check_shape
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.failure import refuse_if
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.linalg.square_matrices import broadcast_system, check_square, conjugate_transpose
from msjax.ops.value_checks import check_values

__all__ = [
    "cholesky", "Cholesky", "cholesky_solve", "CholeskySolve", "cholesky_inverse", "CholeskyInverse",
    "lu_solve", "LuSolve", "lu_unpack", "LuUnpack",
    "qr", "Qr", "geqrf", "Geqrf", "orgqr", "Orgqr", "ormqr", "Ormqr",
    "svd", "Svd", "eig", "Eig", "eigvals",
]  # fmt: skip


@kernel(FLOAT_ONLY)
def _cholesky(x: Array, *, upper: bool) -> tuple[Array, Array]:
    """Return the factor and whether it failed for any matrix."""
    check_square("input_x", x)
    # The value reads one triangle, but the gradient is symmetric, as in MindSpore, so that a step keeps the symmetry.
    mean = x / 2 + conjugate_transpose(x) / 2
    x = lax.stop_gradient(x) + (mean - lax.stop_gradient(mean))
    lower = lax.linalg.cholesky(conjugate_transpose(x) if upper else x, symmetrize_input=False)
    failed = jnp.isnan(jnp.diagonal(lower, 0, -2, -1)).any(-1)
    return conjugate_transpose(lower) if upper else lower, failed.any()


def cholesky(input_x: Tensor, upper: bool = False) -> Tensor:
    """Return the triangular factor of a positive definite matrix, from that triangle. Any other is a RuntimeError."""
    factor, failed = _cholesky(input_x, upper=check_bool("upper", upper))
    refuse_if(failed, RuntimeError, "the matrix must be positive definite, but is not. Add to its diagonal.")
    return factor


class _Triangular(Primitive):
    @prim_attr_register
    def __init__(self, upper: bool = False) -> None:
        self.upper = check_bool("upper", upper)


class Cholesky(_Triangular):
    """Operator form of `cholesky`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return cholesky(input_x, self.upper)


@kernel(FLOAT_ONLY)
def _cholesky_solve(rhs: Array | None, factor: Array, *, upper: bool) -> Array:
    size = check_square("the factor", factor).shape[-1]
    factor, x = broadcast_system(factor, jnp.eye(size, dtype=factor.dtype) if rhs is None else rhs)
    for flip in (upper, not upper):
        x = lax.linalg.triangular_solve(factor, x, left_side=True, lower=not upper, transpose_a=flip, conjugate_a=flip)
    return x


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve `A @ x = input`, where `input2` is the Cholesky factor of `A`."""
    return _cholesky_solve(input, input2, upper=check_bool("upper", upper))


class CholeskySolve(_Triangular):
    """Operator form of `cholesky_solve`."""

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return cholesky_solve(x1, x2, self.upper)


def cholesky_inverse(input_x: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input_x`."""
    return _cholesky_solve(None, input_x, upper=check_bool("upper", upper))


class CholeskyInverse(_Triangular):
    """Operator form of `cholesky_inverse`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return cholesky_inverse(input_x, self.upper)


def _check_pivots(lu: Tensor, pivots: Tensor) -> Tensor:
    check_rank("LU_data", lu, at_least=2)
    check_shape("LU_pivots", pivots, (*lu.shape[:-2], min(lu.shape[-2:])))
    if pivots.is_floating_point() or pivots.is_complex():
        raise bad_type(f"'LU_pivots' must be integers, but has dtype {pivots.dtype}.")
    rows = lu.shape[-2]
    check_values("LU_pivots", pivots, lambda row: (row >= 1) & (row <= rows), f"rows counted from 1 to {rows}")
    return pivots


def _row_order(pivots: Array, rows: int) -> Array:
    return lax.linalg.lu_pivots_to_permutation(jnp.clip(pivots.astype(jnp.int32) - 1, 0, rows - 1), rows)


@kernel(FLOAT_ONLY, raw="pivots")
def _lu_solve(rhs: Array, lu: Array, pivots: Array) -> Array:
    lu, rhs = broadcast_system(lu, rhs)
    order = jnp.broadcast_to(_row_order(pivots, lu.shape[-1]), lu.shape[:-1])
    x = jnp.take_along_axis(rhs, order[..., None], -2)
    x = lax.linalg.triangular_solve(lu, x, left_side=True, lower=True, unit_diagonal=True)
    return lax.linalg.triangular_solve(lu, x, left_side=True, lower=False)


def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Solve `A @ x = b` from the packed LU factors of `A` and its row swaps, counted from 1."""
    return _lu_solve(b, LU_data, _check_pivots(LU_data, LU_pivots))


class LuSolve(Primitive):
    """Operator form of `lu_solve`."""

    def __call__(self, x: Tensor, lu_data: Tensor, lu_pivots: Tensor) -> Tensor:
        return lu_solve(x, lu_data, lu_pivots)


@kernel(raw="pivots")
def _lu_unpack(lu: Array, pivots: Array) -> tuple[Array, Array, Array]:
    rows, rank = lu.shape[-2], min(lu.shape[-2:])
    permutation = jnp.arange(rows)[:, None] == _row_order(pivots, rows)[..., None, :]
    lower = jnp.tril(lu[..., :rank], -1) + jnp.eye(rows, rank, dtype=lu.dtype)
    return permutation.astype(lu.dtype), lower, jnp.triu(lu[..., :rank, :])


def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True) -> Any:
    """Return `P`, `L` and `U` from packed LU factors, with None for those that are not asked for."""
    permutation, *factors = _lu_unpack(LU_data, _check_pivots(LU_data, LU_pivots))
    lower, upper = factors if check_bool("unpack_data", unpack_data) else (None, None)
    return permutation if check_bool("unpack_pivots", unpack_pivots) else None, lower, upper


class LuUnpack(Primitive):
    """Operator form of `lu_unpack`."""

    @prim_attr_register
    def __init__(self, unpack_data: bool = True, unpack_pivots: bool = True) -> None:
        self.unpack_data = check_bool("unpack_data", unpack_data)
        self.unpack_pivots = check_bool("unpack_pivots", unpack_pivots)

    def __call__(self, LU_data: Tensor, LU_pivots: Tensor) -> Any:
        return lu_unpack(LU_data, LU_pivots, self.unpack_data, self.unpack_pivots)


@kernel(FLOAT_ONLY)
def _qr(x: Array, *, mode: str) -> tuple[Array, Array]:
    check_rank("input", x, at_least=2)
    q, r = jnp.linalg.qr(x, "complete" if mode == "complete" else "reduced")
    return q, r


def qr(input: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Return orthonormal `Q` and upper triangular `R` whose product is `input`. "complete" makes `Q` square."""
    return _qr(input, mode=check_choice("mode", mode, ("reduced", "complete")))


class Qr(Primitive):
    """Operator form of `qr`."""

    @prim_attr_register
    def __init__(self, full_matrices: bool = False) -> None:
        self.full_matrices = check_bool("full_matrices", full_matrices)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return qr(x, "complete" if self.full_matrices else "reduced")


@kernel(FLOAT_ONLY)
def _geqrf(x: Array) -> tuple[Array, Array]:
    check_rank("input", x, at_least=2)
    packed, tau = jnp.linalg.qr(x, "raw")
    return packed.mT, tau


def geqrf(input: Tensor) -> tuple[Tensor, Tensor]:
    """Return `R` with the Householder vectors of `Q` below its diagonal, and their scales. It has no gradient."""
    return _geqrf(input)


class Geqrf(Primitive):
    """Operator form of `geqrf`."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return geqrf(input)


def _reflect(packed: Array, tau: Array, x: Array, adjoint: bool) -> Array:
    """Multiply `x` by the product of Householder reflections, or by its conjugate transpose."""
    check_rank("tau", tau, packed.ndim - 1)
    rows, count = packed.shape[-2], tau.shape[-1]
    if count > min(packed.shape[-2:]) or tau.shape[:-1] != packed.shape[:-2] or x.shape[:-1] != packed.shape[:-1]:
        raise bad_value(f"reflections {packed.shape} with scales {tau.shape} do not fit a matrix of shape {x.shape}.")
    vectors = jnp.tril(packed[..., :count], -1) + jnp.eye(rows, count, dtype=packed.dtype)

    def step(y: Array, reflection: tuple[Array, Array]) -> tuple[Array, None]:
        vector, scale = reflection[0][..., None], reflection[1][..., None, None]
        return y - scale * vector * (jnp.conj(vector) * y).sum(-2, keepdims=True), None

    reflections = jnp.moveaxis(vectors, -1, 0), jnp.moveaxis(jnp.conj(tau) if adjoint else tau, -1, 0)
    return lax.scan(step, x, reflections, reverse=not adjoint)[0]


@kernel(FLOAT_ONLY)
def _orgqr(packed: Array, tau: Array) -> Array:
    if packed.ndim < 2 or packed.shape[-2] < packed.shape[-1]:
        raise bad_value(f"'input' must be matrices with no more columns than rows, but has shape {packed.shape}.")
    identity = jnp.eye(packed.shape[-2], packed.shape[-1], dtype=packed.dtype)
    return _reflect(packed, tau, jnp.broadcast_to(identity, packed.shape), False)


def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """Return the first columns of `Q`, from the two results of `geqrf`."""
    return _orgqr(input, input2)


class Orgqr(Primitive):
    """Operator form of `orgqr`."""

    def __call__(self, x: Tensor, tau: Tensor) -> Tensor:
        return orgqr(x, tau)


@kernel(FLOAT_ONLY)
def _ormqr(packed: Array, tau: Array, other: Array, *, left: bool, transpose: bool) -> Array:
    check_rank("input", packed, at_least=2)
    if left:
        return _reflect(packed, tau, other, transpose)
    return conjugate_transpose(_reflect(packed, tau, conjugate_transpose(other), not transpose))


def ormqr(input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    """Multiply `other` on the left or right by the `Q` that `geqrf` gave, or by its conjugate transpose."""
    return _ormqr(input, tau, other, left=check_bool("left", left), transpose=check_bool("transpose", transpose))


class Ormqr(Primitive):
    """Operator form of `ormqr`."""

    @prim_attr_register
    def __init__(self, left: bool = True, transpose: bool = False) -> None:
        self.left, self.transpose = check_bool("left", left), check_bool("transpose", transpose)

    def __call__(self, x: Tensor, tau: Tensor, other: Tensor) -> Tensor:
        return ormqr(x, tau, other, self.left, self.transpose)


@kernel(FLOAT_ONLY)
def _svd(x: Array, *, full: bool, vectors: bool) -> tuple[Array, Array, Array]:
    check_rank("input", x, at_least=2)
    if not vectors:
        return jnp.linalg.svd(x, compute_uv=False), jnp.zeros(1, x.dtype), jnp.zeros(1, x.dtype)
    u, s, vh = jnp.linalg.svd(x, full_matrices=full and x.shape[-1] != x.shape[-2])
    return s, u, conjugate_transpose(vh)


def svd(input: Tensor, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """Return `(s, u, v)` for which `input` is `u @ diag(s) @ v.mH`, or the singular values `s` alone."""
    results = Svd(full_matrices, compute_uv)(input)
    return results if compute_uv else results[0]


class Svd(Primitive):
    """Operator form of `svd`. Without `compute_uv`, a zero stands for each of `u` and `v`."""

    @prim_attr_register
    def __init__(self, full_matrices: bool = False, compute_uv: bool = True) -> None:
        self.full_matrices = check_bool("full_matrices", full_matrices)
        self.compute_uv = check_bool("compute_uv", compute_uv)

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return _svd(input, full=self.full_matrices, vectors=self.compute_uv)


@kernel(FLOAT_ONLY)
def _eig(x: Array, *, vectors: bool) -> tuple[Array, Array]:
    check_square("A", x)
    if vectors:
        values, right = jnp.linalg.eig(x)
        return values, right
    values = jnp.linalg.eigvals(x)
    return values, jnp.zeros((), values.dtype)


def eig(A: Tensor) -> tuple[Tensor, Tensor]:
    """Return the complex eigenvalues, and unit eigenvectors as columns."""
    return _eig(A, vectors=True)


def eigvals(A: Tensor) -> Tensor:
    """Return the complex eigenvalues."""
    return _eig(A, vectors=False)[0]


class Eig(Primitive):
    """Operator form of `eig`. Without `compute_v`, a zero stands for the vectors."""

    @prim_attr_register
    def __init__(self, compute_v: bool = False) -> None:
        self.compute_v = check_bool("compute_v", compute_v)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _eig(x, vectors=self.compute_v)
