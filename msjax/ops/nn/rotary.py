"""Rotary position embedding."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_int, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.value_checks import check_values

__all__ = ["ApplyRotaryPosEmb", "rotary_position_embedding"]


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


@kernel(FLOAT_ONLY, raw="positions")
def _rotate_tokens(x: Array, cos: Array, sin: Array, positions: Array | None, *, interleaved: bool) -> Array:
    """`x` is (batch, sequence, ...) or (tokens, features). The angles of a sequence repeat over the batch."""
    depth, tokens = cos.shape[-1], len(x) * (x.shape[1] if x.ndim > 2 else 1)
    cos, sin = (table.reshape(-1, depth) for table in (cos, sin))
    if positions is not None:
        cos, sin = (jnp.take(table, positions.reshape(-1), 0, mode="clip") for table in (cos, sin))
    if len(cos) not in (tokens, tokens // len(x)) or x.size % (tokens * depth):
        raise bad_value(f"angles for {len(cos)} tokens of depth {depth} do not fit an input of shape {x.shape}.")
    heads = x.reshape(tokens // len(cos), len(cos), -1, depth)
    return _rotate.function(heads, cos[:, None], sin[:, None], interleaved=interleaved).reshape(x.shape)


class ApplyRotaryPosEmb(Primitive):
    """Rotate every head of `query` and `key`, which are (batch, sequence, heads * depth).

    With `cos_format` 0 or 1, `position_ids` picks rows of `cos` and `sin`. With 2 or 3, those have a row for each
    token. The odd formats pair neighbouring features, and the even ones a feature from each half.
    """

    @prim_attr_register
    def __init__(self, cos_format: int = 0) -> None:
        self.cos_format = check_int("cos_format", cos_format, 0, 3)

    def __call__(
        self, query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, position_ids: Tensor | None
    ) -> tuple[Tensor, ...]:
        positions = position_ids if self.cos_format < 2 else None
        if positions is not None:
            check_values(
                "position_ids", positions, lambda i: (i >= 0) & (i < len(cos)), f"in [0, {len(cos)})", IndexError
            )
        rotated = [_rotate_tokens(x, cos, sin, positions, interleaved=self.cos_format % 2 == 1) for x in (query, key)]
        return rotated[0].astype(query.dtype, False), rotated[1].astype(key.dtype, False)
