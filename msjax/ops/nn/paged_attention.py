"""Attention for generating text, over a cache of keys and values.

A cache that is kept in blocks has shape (blocks, positions in a block, heads, depth). Each sequence lists its blocks
in a row of a table.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_choice, check_int, check_number, check_rank, check_shape
from msjax.base.errors import bad_value, unsupported
from msjax.base.promotion import FLOAT_KEPT
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.ops.array.joining import concat
from msjax.ops.nn.attention import by_heads, checked_lengths, in_layout, refuse_options
from msjax.ops.nn.dot_product_attention import Sight, attend
from msjax.ops.value_checks import check_values

__all__ = ["IncreFlashAttention", "incre_flash_attention", "PagedAttention", "PagedAttentionMask", "ReshapeAndCache"]

_MOST_TOKENS = 16  # that gather their sequence's blocks at once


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


def _from_tokens(query: Array, key: Array, value: Array, visible: Array, bias: Array | None, scale: float) -> Array:
    """Attend from one token of each sequence. A cache may hold anything, NaN too, where it is not visible."""
    key, value = (jnp.where(visible[..., None, None], x, 0).astype(query.dtype) for x in (key, value))
    return attend(query, key, value, Sight(visible[:, None, None], bias), scale).output


def _pages(cache: Array, tables: Array) -> Array:
    return jnp.take(cache, tables, 0, mode="clip").reshape(
        len(tables), tables.shape[1] * cache.shape[1], *cache.shape[2:]
    )


@kernel(FLOAT_KEPT, raw=("keys", "values", "tables", "lengths", "mask", "counts", "bias"))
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
    queries, sequences = query.reshape(-1, 1, heads, depth), len(tables)
    tokens = jnp.arange(len(queries))
    if counts is not None:  # a sequence has several new tokens, which are the last of its context
        ends = jnp.cumsum(counts.reshape(-1))
        owners = jnp.minimum(jnp.searchsorted(ends, tokens, "right"), len(tables) - 1)
        tables, lengths = tables[owners], lengths[owners] - (ends[owners] - 1 - tokens if causal else 0)
    elif len(tokens) != len(tables):
        raise bad_value(f"there are {len(tokens)} tokens for {len(tables)} sequences. Give 'q_seq_lens'.")
    if mask is not None:
        check_shape("attn_mask", mask, (len(tokens), mask.shape[-1]))
    if bias is not None:
        bias = _to_length(bias, length).reshape(-1, heads, 1, length)
        bias = jnp.broadcast_to(bias, (len(tokens), *bias.shape[1:]))

    def some(queries: Array, tables: Array, lengths: Array, mask: Array | None, bias: Array | None) -> Array:
        visible = jnp.arange(length) < lengths[:, None]
        visible = visible if mask is None else visible & (_to_length(mask, length) == 0)
        return _from_tokens(queries, _pages(keys, tables), _pages(values, tables), visible, bias, scale)

    operands = queries, tables, lengths, mask, bias
    if len(tokens) <= max(sequences, _MOST_TOKENS):
        result = some(*operands)
    else:
        each = jax.checkpoint(lambda one: some(*jax.tree.map(lambda x: x[None], one))[0])
        result = lax.map(each, operands, batch_size=_MOST_TOKENS)
    return result.reshape(*query.shape[:-1], -1)


def _check_pages(tables: Tensor, lengths: Tensor, blocks: int, positions: int) -> None:
    room = tables.shape[-1] * positions
    check_values("block_tables", tables, lambda block: block < blocks, f"below {blocks}", IndexError)
    check_values("context_lens", lengths, lambda length: length <= room, f"at most {room}")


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
        _check_pages(block_tables, context_lens, *key_cache.shape[:2])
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


@kernel(FLOAT_KEPT, raw=("key", "value", "mask", "lengths", "shift", "tables", "padding"))
def _incremental(
    query: Array, key: Array, value: Array, mask: Array | None, lengths: Array | None, shift: Array | None,
    tables: Array | None, padding: Array | None, *, heads: int, shared: int, scale: float, layout: str,
) -> Array:  # fmt: skip
    if tables is not None:
        check_rank("block_table", tables, 2)
        key, value = (_pages(x.swapaxes(1, 2) if layout == "BNSD" and x.ndim == 4 else x, tables) for x in (key, value))
        key, value = (in_layout(x.reshape(*x.shape[:2], shared, -1), layout) for x in (key, value))
    query, key, value = by_heads(query, key, value, heads, layout)
    if query.shape[1] != 1 or key.shape[2] != shared:
        raise bad_value(f"expected 1 query and {shared} key heads, but got {query.shape[1]} and {key.shape[2]}.")
    batch, keys = key.shape[:2]
    places, visible = jnp.arange(keys), jnp.ones((batch, keys), bool)
    if lengths is not None and padding is not None:  # the keys end that far from the cache's end
        end = keys - jnp.maximum(padding.reshape(()), 0)
        visible &= (places >= end - lengths[:, None]) & (places < end) & (end >= lengths[:, None])
    elif lengths is not None:
        visible &= places < lengths[:, None]
    if mask is not None:
        visible &= _to_length(mask.reshape(len(mask), -1), keys) == 0
    bias = None if shift is None else _to_length(shift, keys)
    return in_layout(_from_tokens(query, key, value, visible, bias, scale), layout)


def incre_flash_attention(
    query: Tensor, key: Any, value: Any, attn_mask: Tensor | None = None, actual_seq_lengths: Any = None,
    pse_shift: Tensor | None = None, dequant_scale1: None = None, quant_scale1: None = None,
    dequant_scale2: None = None, quant_scale2: None = None, quant_offset2: None = None, antiquant_scale: None = None,
    antiquant_offset: None = None, block_table: Tensor | None = None, num_heads: int = 1, input_layout: str = "BSH",
    scale_value: float = 1.0, num_key_value_heads: int = 0, block_size: int = 0, inner_precise: int = 1,
    kv_padding_size: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Attend from one new token of each sequence. `key` and `value` each list one tensor, or one for each sequence.

    `attn_mask` hides the keys where it is set, and `actual_seq_lengths` those past each length. With `block_table` the
    keys are blocks of `block_size` positions.
    """
    refuse_options(dequant_scale1=dequant_scale1, quant_scale1=quant_scale1, dequant_scale2=dequant_scale2)
    refuse_options(quant_scale2=quant_scale2, quant_offset2=quant_offset2)
    refuse_options(antiquant_scale=antiquant_scale, antiquant_offset=antiquant_offset)
    layout = check_choice("input_layout", input_layout, ("BSH", "BSND", "BNSD"))
    key, value = (x if isinstance(x, Tensor) else x[0] if len(x) == 1 else concat(x) for x in (key, value))
    if not key.is_floating_point():
        raise unsupported("attention over a quantised cache")
    if block_table is None:
        lengths = checked_lengths("actual_seq_lengths", actual_seq_lengths, key, layout)
    elif actual_seq_lengths is None:
        raise bad_value("'block_table' needs 'actual_seq_lengths', to say how far the blocks are filled.")
    else:
        lengths, blocks = as_tensor(actual_seq_lengths).reshape(-1), len(key)
        _check_pages(block_table, lengths, blocks, key.shape[1 + (layout == "BNSD" and key.ndim == 4)])
    heads, scale = check_int("num_heads", num_heads, 1), check_number("scale_value", scale_value)
    return _incremental(
        query, key, value, attn_mask, lengths, pse_shift, block_table, kv_padding_size, heads=heads,
        shared=check_int("num_key_value_heads", num_key_value_heads, 0) or heads, scale=scale, layout=layout,
    )  # fmt: skip


class IncreFlashAttention(Primitive):
    """Operator form of `incre_flash_attention`."""

    @prim_attr_register
    def __init__(
        self, num_heads: int = 1, input_layout: str = "BSH", scale_value: float = 1.0, num_key_value_heads: int = 0,
        block_size: int = 0, inner_precise: int = 1,
    ) -> None:  # fmt: skip
        pass

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        settings: dict[str, Any] = {name: getattr(self, name) for name in self._init_attrs}
        padding = {"kv_padding_size": args[14]} if len(args) > 14 else {}
        return incre_flash_attention(*args[:14], **(kwargs | padding | settings))
