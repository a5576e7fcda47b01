"""The attention of Deformable DETR, in which each query reads a few points of several feature maps."""

from __future__ import annotations

import itertools

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_rank, check_shape
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.tensor import Tensor

__all__ = ["multi_scale_deformable_attn_function"]


@kernel(FLOAT_ONLY, raw=("shape", "offset"))
def _deformable_attention(value: Array, shape: Array, offset: Array, locations: Array, weight: Array) -> Array:
    check_rank("value", value, 4)
    check_rank("weight", weight, 5)
    batch, _, heads, width = value.shape
    _, queries, _, levels, points = weight.shape
    check_shape("weight", weight, (batch, queries, heads, levels, points))
    check_shape("locations", locations, (*weight.shape, 2))
    check_shape("shape", shape, (levels, 2))
    check_shape("offset", offset, (levels,))
    rows, columns = shape[:, :1], shape[:, 1:]
    x, y = (locations[..., i] * length.astype(value.dtype) - 0.5 for i, length in enumerate((columns, rows)))
    sample, head = jnp.arange(batch).reshape(-1, 1, 1, 1, 1), jnp.arange(heads).reshape(-1, 1, 1)
    total = jnp.zeros((batch, queries, heads, width), value.dtype)
    for down, right in itertools.product((0, 1), repeat=2):
        row, column = jnp.floor(y) + down, jnp.floor(x) + right
        share = (1 - (row - y) * (2 * down - 1)) * (1 - (column - x) * (2 * right - 1))
        share = jnp.where((row >= 0) & (row < rows) & (column >= 0) & (column < columns), share * weight, 0)
        key = offset[:, None] + row.astype(shape.dtype) * columns + column.astype(shape.dtype)
        total += (value.at[sample, key, head].get(mode="clip") * share[..., None]).sum((3, 4))
    return total.reshape(batch, queries, heads * width)


def multi_scale_deformable_attn_function(
    value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor
) -> Tensor:
    """Return for each query a weighted sum of bilinear samples, of shape `(N, queries, heads * width)`.

    Args:
        value: The feature maps, flattened and joined: `(N, keys, heads, width)`.
        shape: Each map's height and width: `(levels, 2)`.
        offset: Each map's first key: `(levels,)`.
        locations: `(N, queries, heads, levels, points, 2)`, as (x, y) from 0 to 1. Outside a map there are zeros.
        weight: `(N, queries, heads, levels, points)`.
    """
    result = _deformable_attention(value, shape, offset, locations, weight)
    check_indices(offset + shape[:, 0] * shape[:, 1] - 1, value.shape[1])
    return result
