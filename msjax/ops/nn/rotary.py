"""Rotary position embedding."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_int, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.tensor import Tensor

__all__ = ["rotary_position_embedding"]


@kernel(FLOAT_ONLY)
def _rotate(x: Array, cos: Array, sin: Array, *, interleaved: bool) -> Array:
    check_rank("x", x, 4)
    check_shape("sin", sin, cos.shape)
    if x.shape[-1] % 2:
        raise bad_value(f"the last axis of 'x' must have an even size, but 'x' has shape {x.shape}.")
    if cos.shape[-1:] != x.shape[-1:] or jnp.broadcast_shapes(x.shape, cos.shape) != x.shape:
        raise bad_value(f"'cos' must have the last axis of 'x' and broadcast to {x.shape}, but has shape {cos.shape}.")
    first, second = (x[..., ::2], x[..., 1::2]) if interleaved else jnp.split(x, 2, -1)
    return x * cos + jnp.stack([-second, first], -1 if interleaved else -2).reshape(x.shape) * sin


def rotary_position_embedding(x: Tensor, cos: Tensor, sin: Tensor, mode: int = 0) -> Tensor:
    """Rotate pairs of features on the last axis: one from each half in mode 0, and neighbours in mode 1."""
    return _rotate(x, cos, sin, interleaved=check_int("mode", mode, 0, 1) == 1)
