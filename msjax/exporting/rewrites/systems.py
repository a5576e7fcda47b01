"""Systems of linear equations as loops over the rows. Inverses and determinants come from these."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.jax_internals import eval_jaxpr
from msjax.exporting.steps import Rewrite


def _swapped(x: Array, first: Any, second: Array) -> Array:
    """Swap two rows of each matrix. `second` has a row's number for each."""
    rows, other = jnp.arange(x.shape[-2]), second[..., None]
    order = jnp.where(rows == first, other, jnp.where(rows == other, first, rows))
    return jnp.take_along_axis(x, order[..., None], -2, "promise_in_bounds")


def _permutation(pivots: Array, *, permutation_size: int) -> Array:
    start = jnp.broadcast_to(jnp.arange(permutation_size, dtype=pivots.dtype), (*pivots.shape[:-1], permutation_size))
    return lax.fori_loop(0, pivots.shape[-1], lambda k, x: _swapped(x, k, pivots[..., k]), start[..., None])[..., 0]


def _lu(x: Array) -> tuple[Array, Array, Array]:
    """Gaussian elimination with partial pivoting."""
    rows, columns = (jnp.arange(size) for size in x.shape[-2:])
    steps = jnp.arange(min(x.shape[-2:]))

    def eliminate(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        x, pivots = state
        column = x[..., k]
        best = jnp.argmax(jnp.where(rows >= k, abs(column.real) + abs(column.imag), -1), -1).astype(jnp.int32)
        x = _swapped(x, k, best)
        pivot, below = x[..., k, k][..., None], rows > k
        factors = jnp.where(below, x[..., k] / jnp.where(pivot == 0, 1, pivot), 0)[..., None]
        reduced = x - factors * jnp.where(columns > k, x[..., k, :], 0)[..., None, :]
        x = jnp.where(below[:, None] & (columns == k), factors, reduced)
        return x, jnp.where(steps == k, best[..., None], pivots)

    x, pivots = lax.fori_loop(0, steps.size, eliminate, (x, jnp.zeros((*x.shape[:-2], steps.size), jnp.int32)))
    return x, pivots, _permutation(pivots, permutation_size=x.shape[-2])


def _triangular_solve(
    a: Array, b: Array, *, left_side: bool, lower: bool, transpose_a: bool, conjugate_a: bool, unit_diagonal: bool
) -> Array:
    a = a.conj() if conjugate_a else a
    if transpose_a == left_side:  # `x @ a = b` is `a.T @ x.T = b.T`
        a, lower = a.mT, not lower
    size = a.shape[-1]
    rows = jnp.arange(size)

    def substitute(step: Array, x: Array) -> Array:
        k = step if lower else size - 1 - step
        row = x[..., k, :] if unit_diagonal else x[..., k, :] / a[..., k, k][..., None]
        rest = x - a[..., k][..., None] * row[..., None, :]
        is_left = rows > k if lower else rows < k
        return jnp.where((rows == k)[:, None], row[..., None, :], jnp.where(is_left[:, None], rest, x))

    x = lax.fori_loop(0, size, substitute, b if left_side else b.mT)
    return x if left_side else x.mT


def _linear_solve(*operands: Array, const_lengths: Any, jaxprs: Any) -> Any:
    """The operands are the constants of four functions, of which `solve` is the third, and then the right side."""
    first = const_lengths.matvec + const_lengths.vecmat
    given = (*operands[first : first + const_lengths.solve], *operands[sum(const_lengths) :])
    return eval_jaxpr(jaxprs.solve.jaxpr, jaxprs.solve.consts, *given)


REWRITES: dict[str, Rewrite] = {
    "lu": _lu,
    "lu_pivots_to_permutation": _permutation,
    "triangular_solve": _triangular_solve,
    "custom_linear_solve": _linear_solve,
}
