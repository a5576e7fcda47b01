"""Attention with a cache of past keys and values, and its causal mask."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import FLOAT_KEPT
from msjax.core.dispatch import kernel
from msjax.core.random import next_key
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.transformer.configs import OpParallelConfig, _check_config, check_parts, default_dpmp_config
from msjax.nn.transformer.inputs import check_cache_inputs, check_floats, check_precision
from msjax.nn.transformer.layers import _Linear, dropping
from msjax.ops.nn.dot_product_attention import Sight, attend, may_fuse

__all__ = ["AttentionMask", "MultiHeadAttention"]

Present = tuple[Tensor, ...]  # keys as (batch, head, depth, position), and values as (batch, head, position, depth)


@kernel()
def _causal_mask(tokens: Array) -> Array:
    is_real = tokens != 0
    return jnp.tril(is_real[:, :, None] & is_real[:, None, :]).astype(jnp.float32)


class AttentionMask(Cell):
    """Make `(batch, length)`, with 0 for padding, into a mask in which a token sees itself and the tokens before it.

    >>> nn.transformer.AttentionMask(3)(Tensor([[1.0, 1.0, 0.0]])).tolist()
    [[[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 0.0]]]
    """

    def __init__(self, seq_length: int, parallel_config: OpParallelConfig = default_dpmp_config) -> None:
        super().__init__()
        self.seq_length = check_int("seq_length", seq_length, 1)
        self.shard(((check_type("parallel_config", parallel_config, OpParallelConfig).data_parallel, 1),))

    def construct(self, input_mask: Tensor) -> Tensor:
        check_shape("input_mask", check_floats("input_mask", input_mask, 2), (input_mask.shape[0], self.seq_length))
        return _causal_mask(input_mask)


def _appended(key: Array, value: Array, key_past: Array, value_past: Array) -> tuple[Array, Array, Array]:
    """Return the cache with one more token, as (batch, position, head, depth), and which positions are then in use.

    As in MindSpore, the cache's keys are zero from the first free position on, and nothing else records its length.
    """
    batch, length, heads, depth = key.shape
    if length != 1:
        raise bad_value(f"after the first iteration each call takes one token for each sequence, but got {length}.")
    places = jnp.arange(key_past.shape[-1], dtype=jnp.int32)
    check_shape("key_past", key_past, (batch, heads, depth, places.size))
    check_shape("value_past", value_past, (batch, heads, places.size, depth))
    free = jnp.where((key_past != 0).any((1, 2)), places + 1, 0).max(1, keepdims=True)
    is_new = (places == free)[:, :, None, None]
    key = jnp.where(is_new, key, key_past.transpose(0, 3, 1, 2).astype(key.dtype))
    value = jnp.where(is_new, value, value_past.swapaxes(1, 2).astype(value.dtype))
    return key, value, (places <= free)[:, None, None]


@kernel(FLOAT_KEPT, raw=("mask", "lengths", "key_past", "value_past", "keep", "seed"), tuned=True)
def _attention(
    query: Array, key: Array, value: Array, mask: Array | None, lengths: Array | None, key_past: Array | None,
    value_past: Array | None, keep: Array | None, seed: Array | None, *, batch: int, heads: int, fused: bool,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """Return the mixed values in the shape of `query`, and the keys and values that the next call needs."""
    shape, depth, visible = query.shape, query.shape[-1] // heads, None
    query, key, value = (x.reshape(batch, -1, heads, depth) for x in (query, key, value))
    if key_past is not None and value_past is not None:
        key, value, visible = _appended(key, value, key_past, value_past)
    elif mask is not None:
        # MindSpore adds -10000 * (1 - mask) to the scores, so a row of zeros hides nothing. Hiding all but
        # a row's largest gives the same weights, and unlike a bias lets cuDNN take the call.
        visible = mask == mask.max(-1, keepdims=True)
        visible = visible[:, None] if mask.ndim == 3 else visible
    mixed = attend(query, key, value, Sight(visible), depth**-0.5, keep=keep, seed=seed, fused=fused).output
    if lengths is not None:
        check_shape("batch_valid_length", lengths, (batch,))
        is_valid = (jnp.arange(key.shape[1], dtype=jnp.int32) < lengths[:, None])[:, :, None, None]
        key, value = jnp.where(is_valid, key, 0), jnp.where(is_valid, value, 0)
    return mixed.reshape(shape), key.transpose(0, 2, 3, 1), value.swapaxes(1, 2)


class MultiHeadAttention(Cell):
    """Scaled dot-product attention in several heads, between projections, with an optional cache.

    The query, key and value are `(batch, length, hidden_size)`, or have their first two axes merged. The mask is
    `(batch, queries, keys)`, with 1 where a query *sees* a key, or None. The result is `(output, (keys, values))`, with
    keys as `(batch, heads, depth, length)` and values as `(batch, heads, length, depth)`.

    Args:
        src_seq_length: The length of the queries, as `tgt_seq_length` is of the keys.
        compute_dtype: The dtype of the products. The softmax is in float32, whatever `softmax_compute_type` says.
        use_past: While the flag `is_first_iteration` is set, the keys and values returned are zero from
            `batch_valid_length` on. After `add_flags_recursive(is_first_iteration=False)`, a call takes one token for
            each sequence, and appends it to `key_past` and `value_past`.

    >>> x = ops.ones((2, 5, 8))
    >>> output, (keys, values) = nn.transformer.MultiHeadAttention(2, 5, 5, 8, 2)(x, x, x, ops.ones((2, 5, 5)))
    >>> output.shape, keys.shape, values.shape
    ((2, 5, 8), (2, 2, 4, 5), (2, 2, 5, 4))
    """

    def __init__(
        self, batch_size: int | None, src_seq_length: int, tgt_seq_length: int, hidden_size: int, num_heads: int,
        hidden_dropout_rate: float = 0.1, attention_dropout_rate: float = 0.1,
        compute_dtype: dtypes.Type = dtypes.float16, softmax_compute_type: dtypes.Type = dtypes.float32,
        param_init_type: dtypes.Type = dtypes.float32, use_past: bool = False,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:  # fmt: skip
        super().__init__()
        _check_config(check_type("parallel_config", parallel_config, OpParallelConfig))
        dp, mp = parallel_config.data_parallel, parallel_config.model_parallel
        self.use_past, self.is_first_iteration = check_bool("use_past", use_past), True
        self.batch_size = None if batch_size is None and not use_past else check_int("batch_size", batch_size, 1)
        self.src_seq_length = check_int("src_seq_length", src_seq_length, 1)
        self.tgt_seq_length = check_int("tgt_seq_length", tgt_seq_length, 1)
        self.hidden_size, self.n_head = check_int("hidden_size", hidden_size, 1), check_int("num_heads", num_heads, 1)
        check_parts("num_heads", num_heads, hidden_size=hidden_size)
        check_parts("model_parallel", mp, num_heads=num_heads)
        self.size_per_head = hidden_size // num_heads
        self.dtype = compute_dtype
        self.softmax_dtype = check_precision("softmax_compute_type", softmax_compute_type)
        precision: dict[str, Any] = {"compute_dtype": compute_dtype, "param_init_type": param_init_type}
        self.projection = _Linear(hidden_size, hidden_size, transpose_b=False, **precision)
        self.projection.shard(((dp, mp), (mp, 1)), ((dp, 1), (1,)))
        self.dropout = dropping("hidden_dropout_rate", hidden_dropout_rate)
        self.prob_dropout = dropping("attention_dropout_rate", attention_dropout_rate)
        self.dense1, self.dense2, self.dense3 = (
            _Linear(hidden_size, hidden_size, **precision).shard(((dp, 1), (mp, 1)), ((dp, mp), (mp,)))
            for _ in range(3)
        )

    def _batch(self, inputs: dict[str, Tensor], mask: Tensor | None, is_step: bool) -> int:
        """Return the number of sequences, which the inputs must agree on."""
        for name, x in inputs.items():
            check_floats(name, x, 2, 3)
        query = inputs["query_tensor"]
        if query.ndim == 3 or is_step:
            batch = query.shape[0]
        else:
            batch = query.shape[0] // (self.src_seq_length if mask is None else mask.shape[-2])
        for name, x in inputs.items():
            if not batch or (x.shape[0] != batch if x.ndim == 3 else x.shape[0] % batch):
                raise bad_value(f"'{name}' of shape {x.shape} does not hold {batch} sequence(s) of one length.")
        return batch

    def construct(
        self, query_tensor: Tensor, key_tensor: Tensor, value_tensor: Tensor, attention_mask: Tensor | None,
        key_past: Tensor | None = None, value_past: Tensor | None = None, batch_valid_length: Tensor | None = None,
    ) -> tuple[Tensor, Present]:  # fmt: skip
        check_cache_inputs(self, None, key_past=key_past, value_past=value_past, batch_valid_length=batch_valid_length)
        is_step = self.use_past and not self.is_first_iteration
        if attention_mask is not None and not is_step:
            check_rank("attention_mask", check_type("attention_mask", attention_mask, Tensor), 3, 4)
        inputs = {"query_tensor": query_tensor, "key_tensor": key_tensor, "value_tensor": value_tensor}
        batch = self._batch(inputs, attention_mask, is_step)
        layers = self.dense1, self.dense2, self.dense3
        projected = [dense(x.astype(self.dtype)) for dense, x in zip(layers, inputs.values(), strict=True)]
        sight = (None, None, key_past, value_past) if is_step else (attention_mask, batch_valid_length, None, None)
        rate = self.prob_dropout.p if self.prob_dropout.training else 0
        drops = (1.0 - rate, next_key(for_flips=True)) if rate else (None, None)
        mixed, *present = _attention(*projected, *sight, *drops, batch=batch, heads=self.n_head, fused=may_fuse())
        return self.dropout(self.projection(mixed)).astype(query_tensor.dtype), tuple(present)
