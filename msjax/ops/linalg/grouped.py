"""A product of matrices in which each group of rows has a right side of its own."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_rank, check_shape
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.runtime.precision import precision


@kernel(FLOAT_ONLY, raw="ends")
def grouped_matmul(x: Array, weight: Array, bias: Array | None, ends: Array) -> Array:
    """Multiply the rows of `x` up to each of `ends` by that matrix of `weight`. Later rows give zeros."""
    check_rank("x", x, 2)
    check_rank("weight", weight, 3)
    check_shape("group_list", ends, weight.shape[:1])
    result = lax.ragged_dot(x, weight, jnp.diff(ends, prepend=0).astype(jnp.int32), precision=precision())
    if bias is None:
        return result
    return result + jnp.take(bias, jnp.searchsorted(ends, jnp.arange(len(x)), "right"), 0, fill_value=0)
