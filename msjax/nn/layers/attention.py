"""Multi-head attention."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_number, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_KEPT, widened
from msjax.core.dispatch import kernel
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.random import next_key
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.linear import Dense
from msjax.ops.nn.dot_product_attention import Sight, attend, may_fuse

__all__ = ["MultiheadAttention"]


def _heads(x: Array, extra: Array | None, heads: int, batch_first: bool, zero: bool) -> Array:
    """Return (batch, position, head, depth), with `extra` and then with `zero` a position of zeros at the end."""
    x = x[None] if x.ndim == 2 else x if batch_first else x.swapaxes(0, 1)
    if extra is not None:
        x = jnp.concatenate([x, jnp.broadcast_to(extra, (x.shape[0], 1, x.shape[2]))], 1)
    if zero:
        x = jnp.pad(x, ((0, 0), (0, 1), (0, 0)))
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads)


def _as_bias(name: str, mask: Array, keys: int, dtype: Any) -> Array:
    """Return what a mask adds to the scores. It hides none of the keys that the layer appends."""
    if mask.dtype in (jnp.bool_, jnp.uint8):
        mask = jnp.where(mask, -jnp.inf, 0)
    elif not dtypes.is_float(mask.dtype):
        raise bad_value(f"'{name}' must be bool or floating point, but has dtype {dtypes.from_numpy(mask.dtype)}.")
    return jnp.pad(mask.astype(dtype), [(0, 0)] * (mask.ndim - 1) + [(0, keys - mask.shape[-1])])


@kernel(FLOAT_KEPT, raw=("mask", "padding", "keep", "seed"), tuned=True)
def _attention(
    query: Array, key: Array, value: Array, extra_key: Array | None, extra_value: Array | None, mask: Array | None,
    padding: Array | None, keep: Array | None, seed: Array | None, *, heads: int, batch_first: bool, zero: bool,
    scale: float, with_weights: bool, fused: bool,
) -> tuple[Array, ...]:  # fmt: skip
    batched, wide = query.ndim == 3, widened(query.dtype)
    query = _heads(query, None, heads, batch_first, False)
    key, value = _heads(key, extra_key, heads, batch_first, zero), _heads(value, extra_value, heads, batch_first, zero)
    (batch, queries), keys = query.shape[:2], key.shape[1]
    given, biases = keys - zero - (extra_key is not None), []
    if mask is not None:
        check_shape("attn_mask", mask, (queries, given) if mask.ndim == 2 else (batch * heads, queries, given))
        bias = _as_bias("attn_mask", mask, keys, wide)
        biases.append(bias if mask.ndim == 2 else bias.reshape(batch, heads, queries, keys))
    if padding is not None:
        check_shape("key_padding_mask", padding, (batch, given) if batched else (given,))
        biases.append(_as_bias("key_padding_mask", padding, keys, wide).reshape(batch, 1, 1, keys))
    sight = Sight(bias=functools.reduce(jnp.add, biases) if biases else None)
    found = attend(query, key, value, sight, scale, keep=keep, seed=seed, fused=fused, with_weights=with_weights)
    mixed = found.output.reshape(batch, queries, heads * value.shape[3])
    mixed = mixed[0] if not batched else mixed if batch_first else mixed.swapaxes(0, 1)
    return (mixed,) if found.weights is None else (mixed, found.weights if batched else found.weights[0])


def attend_in_heads(*operands: Any, heads: int, dropout: float, **layout: bool) -> tuple[Tensor, ...]:
    """Return the mixed values, and `with_weights` those too. The operands are `_attention`'s, up to `padding`."""
    dropping = (1.0 - dropout, next_key(for_flips=True)) if check_number("dropout", dropout, 0, 1) else (None, None)
    scale = (operands[0].shape[-1] // heads) ** -0.5
    return _attention(*operands, *dropping, heads=heads, scale=scale, fused=may_fuse(), **layout)


class MultiheadAttention(Cell):
    """Scaled dot-product attention in several heads, between projections.

    Inputs are (position, batch, feature), or have the batch first, or have none. A bool mask hides the keys where
    it is true, and a float one is added to the scores. The result is (output, weights), or (output,).
    """

    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, has_bias: bool = True, add_bias_kv: bool = False,
        add_zero_attn: bool = False, kdim: int | None = None, vdim: int | None = None, batch_first: bool = False,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:  # fmt: skip
        super().__init__()
        size = self.embed_dim = check_int("embed_dim", embed_dim, 1)
        self.num_heads = check_int("num_heads", num_heads, 1)
        if size % num_heads:
            raise bad_value(f"embed_dim={size} does not split into num_heads={num_heads}. Make it a multiple.")
        self.head_dim = size // num_heads
        self.kdim = size if kdim is None else check_int("kdim", kdim, 1)
        self.vdim = size if vdim is None else check_int("vdim", vdim, 1)
        self.dropout = check_number("dropout", dropout, 0, 1)
        self.add_zero_attn = check_bool("add_zero_attn", add_zero_attn)
        self.batch_first = check_bool("batch_first", batch_first)
        self.dtype = dtype or dtypes.float32

        def weight(wanted: bool, init: str, *shape: int) -> Any:
            return Parameter(initializer(init, shape, self.dtype)) if wanted else None

        packed = self._qkv_same_embed_dim = self.kdim == self.vdim == size
        self.q_proj_weight = weight(not packed, "xavier_uniform", size, size)
        self.k_proj_weight = weight(not packed, "xavier_uniform", size, self.kdim)
        self.v_proj_weight = weight(not packed, "xavier_uniform", size, self.vdim)
        self.in_proj_weight = weight(packed, "xavier_uniform", 3 * size, size)
        self.in_proj_bias = weight(check_bool("has_bias", has_bias), "zeros", 3 * size)
        self.out_proj = Dense(size, size, has_bias=has_bias, dtype=self.dtype)
        self.bias_k = weight(check_bool("add_bias_kv", add_bias_kv), "xavier_normal", 1, 1, size)
        self.bias_v = weight(add_bias_kv, "xavier_normal", 1, 1, size)

    def _check(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        check_rank("query", check_type("query", query, Tensor), 2, 3)
        check_rank("key", check_type("key", key, Tensor), query.ndim)
        leading = list(key.shape[:-1])
        if query.ndim == 3:
            leading[not self.batch_first] = query.shape[not self.batch_first]
        check_shape("query", query, (*query.shape[:-1], self.embed_dim))
        check_shape("key", key, (*leading, self.kdim))
        check_shape("value", check_type("value", value, Tensor), (*leading, self.vdim))

    def _project(self, *inputs: Tensor) -> Any:
        if not self._qkv_same_embed_dim:
            weights: Any = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        elif inputs[0] is inputs[1] is inputs[2]:
            return ops.chunk(ops.dense(inputs[0], self.in_proj_weight, self.in_proj_bias), 3, -1)
        else:
            weights = ops.chunk(self.in_proj_weight, 3)
        biases = (None,) * 3 if self.in_proj_bias is None else ops.chunk(self.in_proj_bias, 3)
        return tuple(map(ops.dense, inputs, weights, biases))

    def construct(
        self, query: Tensor, key: Tensor, value: Tensor, key_padding_mask: Tensor | None = None,
        need_weights: bool = True, attn_mask: Tensor | None = None, average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        self._check(query, key, value)
        mixed, *weights = attend_in_heads(
            *self._project(query, key, value), self.bias_k, self.bias_v, attn_mask, key_padding_mask,
            heads=self.num_heads, dropout=self.dropout if self.training else 0, batch_first=self.batch_first,
            zero=self.add_zero_attn, with_weights=bool(need_weights),
        )  # fmt: skip
        return self.out_proj(mixed), *(x.mean(-3) if average_attn_weights else x for x in weights)
