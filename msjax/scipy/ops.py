"""`mindspore.scipy.ops`: the factorizations as Primitives, which take batches of matrices."""

from __future__ import annotations

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import check_bool, check_choice, check_rank, check_type
from msjax.base.promotion import FLOAT_ONLY
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import kernel
from msjax.core.failure import refuse_if
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.diagonals import matrix_set_diag as _set_diagonals
from msjax.ops.linalg.factorizations import cholesky, eig, eigvals
from msjax.ops.linalg.square_matrices import check_square, conjugate_transpose, solve_triangular
from msjax.ops.value_checks import check_values
from msjax.runtime.callbacks import call_back
from msjax.scipy.operands import inexact, system

__all__ = ["LU", "Cholesky", "Eig", "Eigh", "LinearSumAssignment", "SolveTriangular", "matrix_set_diag"]


class SolveTriangular(Primitive):
    """Operator form of `linalg.solve_triangular`."""

    @prim_attr_register
    def __init__(self, lower: bool = False, unit_diagonal: bool = False, trans: str = "N") -> None:
        self.lower, self.unit_diagonal = check_bool("lower", lower), check_bool("unit_diagonal", unit_diagonal)
        self.trans = check_choice("trans", trans, ("N", "T", "C"))

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        return solve_triangular(*system(a, b), self.trans, self.lower, self.unit_diagonal)


@kernel(FLOAT_ONLY)
def _over_lower(factor: Array, a: Array) -> Array:
    return factor + lax.stop_gradient(jnp.triu(a, 1))


class Cholesky(Primitive):
    """The lower Cholesky factor. Unless `clean`, the input's values stay above the diagonal, with no gradient."""

    @prim_attr_register
    def __init__(self, clean: bool = True) -> None:
        self.clean = check_bool("clean", clean)

    def __call__(self, a: Tensor) -> Tensor:
        factor = cholesky(a := inexact("a", a))
        return factor if self.clean else _over_lower(factor, a)


@kernel(FLOAT_ONLY)
def _eigh(a: Array, *, lower: bool, vectors: bool) -> Any:
    half = check_square("a", a) if lower else conjugate_transpose(check_square("a", a))
    whole = jnp.tril(half) + conjugate_transpose(jnp.tril(half, -1))
    if not vectors:
        return jnp.linalg.eigvalsh(whole).astype(a.dtype)
    values, columns = jnp.linalg.eigh(whole)
    # LAPACK's signs jump under tiny changes of the matrix, so a function of the vectors would not be continuous.
    first = jnp.take_along_axis(columns, (columns != 0).argmax(-2, keepdims=True), -2)
    return values.astype(a.dtype), jnp.where(first.real < 0, -columns, columns)


class Eigh(Primitive):
    """Operator form of `linalg.eigh`."""

    @prim_attr_register
    def __init__(self, compute_eigenvectors: bool = True, lower: bool = True) -> None:
        self.compute_eigenvectors = check_bool("compute_eigenvectors", compute_eigenvectors)
        self.lower = check_bool("lower", lower)

    def __call__(self, a: Tensor) -> Any:
        return _eigh(inexact("a", a), lower=self.lower, vectors=self.compute_eigenvectors)


class Eig(Primitive):
    """The complex eigenvalues of any square matrix, and with `compute_v` its unit eigenvectors as columns."""

    @prim_attr_register
    def __init__(self, compute_v: bool = True) -> None:
        self.compute_v = check_bool("compute_v", compute_v)

    def __call__(self, a: Tensor) -> Any:
        return (eig if self.compute_v else eigvals)(inexact("a", a))


@kernel(FLOAT_ONLY)
def _lu(x: Array) -> tuple[Array, Array, Array]:
    check_rank("x", x, at_least=2)
    packed, pivots, order = lax.linalg.lu(x)
    return packed, pivots, (jnp.arange(x.shape[-2])[:, None] == order[..., None, :]).astype(jnp.int32)


class LU(Primitive):
    """The packed factors of `x = P @ L @ U`, the row swaps counted from 0, and `P` as Int32."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return _lu(inexact("x", x))


@kernel()
def _assign(cost: Array, limit: Array, *, maximize: bool) -> tuple[Array, Array, Array]:
    check_rank("cost_matrix", cost, 2)
    pairs_like = jax.ShapeDtypeStruct((2, min(cost.shape)), widest_int())

    def on_host(costs: Any, columns: Any) -> tuple[Any, Any]:
        from scipy.optimize import linear_sum_assignment

        pairs = np.full(pairs_like.shape, -1, pairs_like.dtype)
        try:
            found = linear_sum_assignment(np.asarray(costs, np.float64)[:, : np.asarray(columns).item()], maximize)
        except ValueError:
            return pairs, np.True_
        pairs[:, : len(found[0])] = found
        return pairs, np.False_

    likes = pairs_like, jax.ShapeDtypeStruct((), jnp.bool_)
    pairs, failed = call_back(on_host, likes, lax.stop_gradient(cost), limit)
    return pairs[0], pairs[1], failed


class LinearSumAssignment(Primitive):
    """Operator form of `optimize.linear_sum_assignment`."""

    def __call__(self, cost_matrix: Tensor, dimension_limit: Any, maximize: bool) -> tuple[Tensor, Tensor]:
        check_rank("cost_matrix", check_type("cost_matrix", cost_matrix, Tensor), 2)
        width = cost_matrix.shape[1]
        check_values(
            "dimension_limit", dimension_limit, lambda n: ((n >= 0) & (n <= width)) | (n == sys.maxsize),
            f"from 0 to {width}",
        )  # fmt: skip
        rows, columns, failed = _assign(cost_matrix, dimension_limit, maximize=check_bool("maximize", maximize))
        refuse_if(failed, ValueError, "'cost_matrix' must allow an assignment of finite cost, and hold no NaN.")
        return rows, columns


def matrix_set_diag(input_x: Tensor, diagonal: Tensor, k: Any = 0, alignment: str = "RIGHT_LEFT") -> Tensor:
    """`ops.matrix_set_diag`, under the argument names of `scipy.ops_wrapper`."""
    return _set_diagonals(input_x, diagonal, k, alignment)
