"""Sorting with positions. XLA calls a comparison for each pair, unless it sorts one array of integers alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.dtypes import is_float
from msjax.base.jax_internals import JaxprEqn
from msjax.runtime.cpu.layout import upright
from msjax.runtime.jaxprs import avals_in

_WORTH_PACKING = 1024  # elements


def may_pack(equation: JaxprEqn) -> bool:
    """Whether the equation sorts by one key, which fits in an integer above its position."""
    if equation.primitive.name != "sort" or equation.params["num_keys"] > 1 or not jax.enable_x64.value:
        return False
    key = avals_in(equation)[0]
    return key.dtype.itemsize <= 4 and _WORTH_PACKING <= key.size < 2**31


def _ranks(keys: Array) -> Array:
    """Return integers in the order that `lax.sort` gives: -0 is 0, and every NaN comes last."""
    if not is_float(keys.dtype):
        return keys.astype(jnp.int64) - (2**31 if keys.dtype == jnp.uint32 else 0)
    bits = lax.bitcast_convert_type(keys.astype(jnp.float32), jnp.int32)
    size = bits & 0x7FFFFFFF
    return jnp.where(jnp.isnan(keys), 0x7FFFFFFF, jnp.where(bits < 0, -size, size)).astype(jnp.int64)


def packed_sort(equation: JaxprEqn, operands: Sequence[Any]) -> list[Array]:
    arrays, axis = [jnp.asarray(upright(x)) for x in operands], equation.params["dimension"]
    packed = (_ranks(arrays[0]) << 32) | lax.broadcasted_iota(jnp.int64, arrays[0].shape, axis)
    order = lax.sort(packed, axis, is_stable=False).astype(jnp.int32)
    return [jnp.take_along_axis(x, order, axis, mode="promise_in_bounds") for x in arrays]
