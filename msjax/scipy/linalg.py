"""`mindspore.scipy.linalg`. Integers become Float64. `overwrite_*` and `check_finite` change nothing."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax import ops
from msjax.base.checks import check_bool, check_choice, check_int, check_rank, check_shape, check_type
from msjax.base.dtypes import to_numpy
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor
from msjax.ops.value_checks import check_values
from msjax.runtime.precision import precision
from msjax.scipy.operands import check_absent, check_flags, inexact, same_dtype, square, system
from msjax.scipy.ops import LU, Cholesky, Eigh

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "inv", "lstsq", "lu", "lu_factor",
    "lu_pivots_to_permutation", "lu_solve", "solve_triangular",
]  # fmt: skip


def block_diag(*arrs: Tensor) -> Tensor:
    """Return a matrix with these blocks along its diagonal. A vector is one row."""
    return ops.block_diag(*arrs) if arrs else ops.zeros((1, 0))


def solve_triangular(
    a: Tensor, b: Tensor, trans: int | str = 0, lower: bool = False, unit_diagonal: bool = False,
    overwrite_b: bool = False, debug: None = None, check_finite: bool = True,
) -> Tensor:  # fmt: skip
    """Solve `a @ x = b` for a triangle of `a`, transposed if `trans` is 1 or "T", and conjugated too if 2 or "C"."""
    check_flags(overwrite_b=overwrite_b, check_finite=check_finite)
    check_absent(debug=debug)
    return ops.solve_triangular(*system(a, b), check_type("trans", trans, int, str), lower, unit_diagonal)


def inv(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the inverse of a matrix. A singular one is a ValueError."""
    check_flags(overwrite_a=overwrite_a, check_finite=check_finite)
    return ops.inverse(square("a", a))


def det(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the determinant of a matrix."""
    check_flags(overwrite_a=overwrite_a, check_finite=check_finite)
    return ops.det(square("a", a))


def _oriented(factor: Tensor, lower: bool) -> Tensor:
    if check_bool("lower", lower):
        return factor
    return factor.T.conj() if factor.is_complex() else factor.T


def cholesky(a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the upper or lower Cholesky factor of a positive definite matrix, of which it reads the lower triangle."""
    check_flags(overwrite_a=overwrite_a, check_finite=check_finite)
    return _oriented(ops.cholesky(square("a", a)), lower)


def cho_factor(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    """Return `(factor, lower)` for `cho_solve`. The factor's other triangle holds values of `a`."""
    check_flags(overwrite_a=overwrite_a, check_finite=check_finite)
    return _oriented(Cholesky(clean=False)(square("a", a)), lower), lower


def cho_solve(
    c_and_lower: tuple[Tensor, bool], b: Tensor, overwrite_b: bool = False, check_finite: bool = True
) -> Tensor:
    """Solve `a @ x = b` for a vector or columns `b`, given `cho_factor(a)`."""
    c, lower = c_and_lower
    check_flags(lower=lower, overwrite_b=overwrite_b, check_finite=check_finite)
    c, b = system(square("c", c), b)
    return ops.cholesky_solve(b if b.ndim == 2 else b[:, None], c, not lower).reshape(b.shape)


def eigh(
    a: Tensor, b: None = None, lower: bool = True, eigvals_only: bool = False, overwrite_a: bool = False,
    overwrite_b: bool = False, turbo: bool = True, eigvals: None = None, type: int = 1, check_finite: bool = True,
) -> Any:  # fmt: skip
    """Return the ascending eigenvalues of a Hermitian matrix, from one triangle, and its eigenvectors as columns."""
    check_flags(lower=lower, eigvals_only=eigvals_only, turbo=turbo)
    check_flags(overwrite_a=overwrite_a, overwrite_b=overwrite_b, check_finite=check_finite)
    check_int("type", type, 1, 3)
    check_absent(b=b, eigvals=eigvals)
    return Eigh(not eigvals_only, lower)(square("a", a))


def lu_factor(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Tensor, Tensor]:
    """Return `L` and `U` packed into one matrix, and the row that each row was swapped with, for `lu_solve`."""
    check_flags(overwrite_a=overwrite_a, check_finite=check_finite)
    return LU()(square("a", a))[:2]


@kernel(FLOAT_ONLY, raw="permutation")
def _unpacked(packed: Array, permutation: Array, *, permute: bool) -> tuple[Array, Array]:
    rank = min(packed.shape)
    lower = jnp.tril(packed[:, :rank], -1) + jnp.eye(len(packed), rank, dtype=packed.dtype)
    return lower[permutation.argmax(1)] if permute else lower, jnp.triu(packed[:rank])


def lu(a: Tensor, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Tensor, ...]:
    """Return `(P, L, U)` whose product is `a`, with `P` as Int32; or with `permute_l`, `(P @ L, U)`."""
    check_flags(permute_l=permute_l, overwrite_a=overwrite_a, check_finite=check_finite)
    check_rank("a", a := inexact("a", a), 2)
    packed, _, permutation = LU()(a)
    factors = _unpacked(packed, permutation, permute=permute_l)
    return factors if permute_l else (permutation, *factors)


def _checked_pivots(pivots: Tensor, rows: int) -> Tensor:
    if check_type("pivots", pivots, Tensor).is_floating_point() or pivots.is_complex():
        raise bad_type(f"'pivots' must be integers, but has dtype {pivots.dtype}.")
    check_values("pivots", pivots, lambda row: (row >= 0) & (row < rows), f"rows from 0 to {rows - 1}")
    return pivots


@kernel()
def _row_order(pivots: Array, *, rows: int) -> Array:
    return lax.linalg.lu_pivots_to_permutation(pivots.astype(jnp.int32), rows)


def lu_pivots_to_permutation(pivots: Tensor, permutation_size: int) -> Tensor:
    """Return the order in which the swaps of `lu_factor` leave the rows."""
    rows = check_int("permutation_size", permutation_size, 0)
    return _row_order(_checked_pivots(pivots, rows), rows=rows)


@kernel(FLOAT_ONLY, raw="pivots")
def _lu_solve(packed: Array, pivots: Array, b: Array, *, trans: int) -> Array:
    check_shape("pivots", pivots, packed.shape[:1])
    return jax.scipy.linalg.lu_solve((packed, pivots.astype(jnp.int32)), b, trans)


def lu_solve(
    lu_and_piv: tuple[Tensor, Tensor], b: Tensor, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Tensor:
    """Solve `a @ x = b` given `lu_factor(a)`, with `a` transposed if `trans` is 1, and conjugated too if 2."""
    check_flags(overwrite_b=overwrite_b, check_finite=check_finite)
    packed, pivots = lu_and_piv
    packed, b = system(square("lu", packed), b)
    return _lu_solve(packed, _checked_pivots(pivots, len(packed)), b, trans=check_choice("trans", trans, (0, 1, 2)))


@kernel(FLOAT_ONLY, raw="rcond")
def _fit(a: Array, solver: Array, b: Array, rcond: Array, *, driver: str) -> tuple[Array, Array, Array, Array]:
    vector = b.shape == a.shape[:-1] or b.ndim == 1
    columns = b[..., None] if vector else b
    if columns.ndim < 2 or columns.shape[-2] != a.shape[-2]:
        raise bad_value(f"'B' must have as many rows as 'A', but their shapes are {b.shape} and {a.shape}.")
    x = jnp.matmul(solver, columns, precision=precision("exact"))
    misfit = jnp.matmul(a, x, precision=precision("exact")) - columns
    values = jnp.linalg.svd(a, compute_uv=False)
    rank = (values > rcond * values[..., :1]).sum(-1, dtype=widest_int())
    nothing = jnp.zeros(0, values.dtype)
    return (
        x[..., 0] if vector else x,
        (misfit * misfit.conj()).real.sum(-2) if driver != "gelsy" and a.shape[-2] > a.shape[-1] else nothing,
        nothing.astype(rank.dtype) if driver == "gels" else rank,
        values if driver in ("gelss", "gelsd") else nothing,
    )


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, driver: str | None = None) -> tuple[Tensor, ...]:
    """Return the smallest least-squares solution, its squared residuals, and the rank and singular values of `A`.

    Singular values up to `rcond` times the largest count as zero. `driver` only says which results are empty:
    the residuals under "gelsy" (the default), the rank under "gels", and the singular values under both.
    """
    driver = check_choice("driver", "gelsy" if driver is None else driver, ("gels", "gelsy", "gelss", "gelsd"))
    a, b = same_dtype(A, B)
    check_rank("A", a, at_least=2)
    if rcond is None:
        rcond = max(a.shape[-2:]) * float(jnp.finfo(to_numpy(a.dtype)).eps)
    return _fit(a, ops.pinv(a, rtol=rcond), b, rcond, driver=driver)
