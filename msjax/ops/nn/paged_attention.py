"""Attention for generating text, over a cache of keys and values that is kept in blocks.

A cache has shape (blocks, positions in a block, heads, depth). Each sequence lists its blocks in a row of a table.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_choice, check_int, check_number, check_rank, check_shape
from msjax.base.errors import bad_value, unsupported
from msjax.base.promotion import FLOAT_ONLY
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.value_checks import check_values

__all__ = ["PagedAttention", "PagedAttentionMask", "ReshapeAndCache"]


@kernel()
def _stored(cache: Array, new: Array, slots: Array) -> Array:
    check_rank("the cache", cache, 4)
    if new.size != slots.size * cache.shape[2] * cache.shape[3]:
        raise bad_value(f"{slots.size} slots of a cache of shape {cache.shape} cannot hold shape {new.shape}.")
    blocks, offsets = jnp.divmod(slots.reshape(-1), cache.shape[1])
    rows = new.reshape(slots.size, *cache.shape[2:]).astype(cache.dtype)
    return cache.at[blocks, offsets].set(rows, mode="drop", wrap_negative_indices=False)


def reshape_and_cache(
    key: Tensor, value: Tensor | None, key_cache: Tensor, value_cache: Tensor | None, slot_mapping: Tensor
) -> Tensor:
    """Write each token's key and value into the caches, and return `key`.

    A slot counts positions through all the blocks. A negative one marks padding, which is not stored.
    """
    count = key_cache.shape[0] * key_cache.shape[1]
    check_values("slot_mapping", slot_mapping, lambda slot: slot < count, f"below {count}", IndexError)
    pairs = [(key_cache, key)] if value is None or value_cache is None else [(key_cache, key), (value_cache, value)]
    for cache, stored in [(cache, _stored(cache, new, slot_mapping)) for cache, new in pairs]:
        write(cache, stored)
    return key


class ReshapeAndCache(Primitive):
    """Operator form of `reshape_and_cache`."""

    def __call__(
        self, key: Tensor, value: Tensor | None, key_cache: Tensor, value_cache: Tensor | None, slot_mapping: Tensor
    ) -> Tensor:
        return reshape_and_cache(key, value, key_cache, value_cache, slot_mapping)


def _to_length(x: Array, length: int) -> Array:
    """Cut or pad the last axis. What is padded lies past every context."""
    return jnp.pad(x[..., :length], [(0, 0)] * (x.ndim - 1) + [(0, max(length - x.shape[-1], 0))])


@kernel(FLOAT_ONLY, raw=("keys", "values", "tables", "lengths", "mask", "counts"))
def _paged_attention(
    query: Array, keys: Array, values: Array, tables: Array, lengths: Array, mask: Array | None,
    counts: Array | None, bias: Array | None, *, heads: int, shared: int, scale: float, causal: bool,
) -> Array:  # fmt: skip
    check_rank("key_cache", keys, 4)
    check_rank("block_tables", tables, 2)
    lengths, depth, length = lengths.reshape(-1), keys.shape[3], tables.shape[1] * keys.shape[1]
    check_shape("context_lens", lengths, tables.shape[:1])
    check_shape("value_cache", values, (*keys.shape[:2], shared, values.shape[-1]))
    if keys.shape[2] != shared or heads % shared or query.size % (heads * depth):
        raise bad_value(f"{heads} and {shared} heads do not fit a query {query.shape} and a cache {keys.shape}.")
    grouped = query.reshape(-1, shared, heads // shared, depth)
    tokens = jnp.arange(len(grouped))
    if counts is not None:  # a sequence has several new tokens, which are the last of its context
        ends = jnp.cumsum(counts.reshape(-1))
        owners = jnp.minimum(jnp.searchsorted(ends, tokens, "right"), len(tables) - 1)
        tables, lengths = tables[owners], lengths[owners] - (ends[owners] - 1 - tokens if causal else 0)
    elif len(tokens) != len(tables):
        raise bad_value(f"there are {len(tokens)} tokens for {len(tables)} sequences. Give 'q_seq_lens'.")
    visible = jnp.arange(length) < lengths[:, None]
    if mask is not None:
        check_shape("attn_mask", mask, (len(tokens), mask.shape[-1]))
        visible &= _to_length(mask, length) == 0

    def gathered(cache: Array) -> Array:
        pages = jnp.take(cache, tables, 0, mode="clip").reshape(len(tokens), length, *cache.shape[2:])
        return jnp.where(visible[..., None, None], pages, 0).astype(query.dtype)

    scores = scale * jnp.einsum("tngd,tlnd->tngl", grouped, gathered(keys), precision="highest")
    if bias is not None:
        scores += _to_length(bias, length).reshape(-1, *scores.shape[1:])
    weights = jax.nn.softmax(scores, where=visible[:, None, None])
    result = jnp.einsum("tngl,tlnd->tngd", weights, gathered(values), precision="highest")
    return result.reshape(*query.shape[:-1], -1)


class PagedAttention(Primitive):
    """Attention from each sequence's newest token to the first `context_lens` positions of its blocks.

    `query` is (tokens, heads, depth), or has those last two axes merged. With `q_seq_lens` a sequence has that many
    tokens, and `attn_mask` (tokens, positions) hides where it is not zero, or "TRAPEZOIDAL" hides what comes later.
    """

    @prim_attr_register
    def __init__(
        self, head_num: int, scale_value: float, kv_head_num: int, kv_cache_quant_mode: str = "DEFAULT",
        mask_mode: str = "MASK_DEFAULT", mla_v_dim: int = 0,
    ) -> None:  # fmt: skip
        self.head_num, self.kv_head_num = check_int("head_num", head_num, 1), check_int("kv_head_num", kv_head_num, 1)
        self.scale_value = check_number("scale_value", scale_value)
        self.mask_mode = check_choice("mask_mode", mask_mode, ("MASK_DEFAULT", "TRAPEZOIDAL"))
        self.mla_v_dim = check_int("mla_v_dim", mla_v_dim, 0)

    def __call__(
        self, query: Tensor, key_cache: Tensor, value_cache: Tensor, block_tables: Tensor, context_lens: Tensor,
        antiquant_scale: None = None, antiquant_offset: None = None, attn_mask: Tensor | None = None,
        q_seq_lens: Tensor | None = None, alibi_mask: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        if antiquant_scale is not None or antiquant_offset is not None or not key_cache.is_floating_point():
            raise unsupported("attention over a quantised cache")
        if self.mla_v_dim:
            value_cache = key_cache[..., : self.mla_v_dim]
        blocks, room = len(key_cache), block_tables.shape[-1] * key_cache.shape[1]
        check_values("block_tables", block_tables, lambda block: block < blocks, f"below {blocks}", IndexError)
        check_values("context_lens", context_lens, lambda length: length <= room, f"at most {room}")
        causal = self.mask_mode == "TRAPEZOIDAL"
        return _paged_attention(
            query, key_cache, value_cache, block_tables, context_lens, None if causal else attn_mask, q_seq_lens,
            alibi_mask, heads=self.head_num, shared=self.kv_head_num, scale=self.scale_value, causal=causal,
        )  # fmt: skip


class PagedAttentionMask(PagedAttention):
    """`PagedAttention` with `alibi_mask`, of shape (sequences, heads, 1, positions), added to the scores."""

    def __call__(  # type: ignore[override]
        self, query: Tensor, key_cache: Tensor, value_cache: Tensor, block_tables: Tensor, context_lens: Tensor,
        antiquant_scale: None = None, antiquant_offset: None = None, alibi_mask: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        inputs = query, key_cache, value_cache, block_tables, context_lens, antiquant_scale, antiquant_offset
        return super().__call__(*inputs, alibi_mask=alibi_mask)
