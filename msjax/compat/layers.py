"""The private helpers of `nn.layer` and `ops.function.nn_func`, from which libraries assemble layers of their own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_choice, check_shape
from msjax.base.errors import bad_value, unsupported
from msjax.core.tensor import Tensor
from msjax.nn.layers.attention import attend_in_heads
from msjax.ops.nn.recurrent import recurrent_step

__all__ = ["linear", "multi_head_attention_forward"]

Bias = Tensor | None


def _rnn_tanh_cell(inputs: Tensor, hidden: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias) -> Tensor:
    return recurrent_step(inputs, w_ih, w_hh, b_ih, b_hh, hidden, mode="RNN_TANH")[0]


def _rnn_relu_cell(inputs: Tensor, hidden: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias) -> Tensor:
    return recurrent_step(inputs, w_ih, w_hh, b_ih, b_hh, hidden, mode="RNN_RELU")[0]


def _gru_cell(inputs: Tensor, hidden: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias) -> Tensor:
    return recurrent_step(inputs, w_ih, w_hh, b_ih, b_hh, hidden, mode="GRU")[0]


def _lstm_cell(inputs: Tensor, hidden: Sequence[Tensor], w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias) -> Any:
    return recurrent_step(inputs, w_ih, w_hh, b_ih, b_hh, *hidden, mode="LSTM")


def _check_input_3d(input_shape: Sequence[int], op_name: str) -> None:
    if len(input_shape) != 3:
        raise ValueError(f"For '{op_name}', the input must have rank 3, but has shape {input_shape}.")


def check_dense_input_shape(x: Sequence[int], prim_name: str | None = None) -> None:
    if len(x) < 2:
        raise ValueError(f"For '{prim_name or 'Dense'}', the input must have rank at least 2, but has shape {x}.")


def _interploate_ext_make_tuple(input: Tensor, value: Any) -> Sequence[Any]:
    """Return a size or a factor for each axis after the channels. The spelling is MindSpore's."""
    return value if isinstance(value, (tuple, list)) else (value,) * (input.ndim - 2)


def _interpolate_ext_scale_factor_convert_size(input: Tensor, scale_factor: Sequence[float]) -> tuple[int, ...]:
    return tuple(math.floor(size * factor) for size, factor in zip(input.shape[2:], scale_factor, strict=False))


def linear(x: Tensor, w: Tensor, b: Bias) -> Tensor:
    """Return `x @ w.T + b`."""
    return ops.dense(x, w, b)


def _inner_dropout(x: Tensor, p: float, training: bool) -> Tensor:
    return ops.dropout(x, p, training)


def _inner_pad(x: Tensor, padding: Sequence[int], value: Any = None) -> Tensor:
    return ops.pad(x, padding, value=value)


def _in_projection(
    q: Tensor, k: Tensor, v: Tensor, w_q: Tensor, w_k: Tensor, w_v: Tensor, b_q: Bias = None, b_k: Bias = None,
    b_v: Bias = None,
) -> tuple[Tensor, ...]:  # fmt: skip
    return linear(q, w_q, b_q), linear(k, w_k, b_k), linear(v, w_v, b_v)


def _thirds(packed: Bias) -> Sequence[Any]:
    return (None,) * 3 if packed is None else ops.chunk(packed, 3)


def _in_projection_packed(
    q: Tensor, k: Tensor, v: Tensor, w: Tensor, b: Bias, k_is_v: bool = False, q_is_k: bool = False
) -> tuple[Tensor, ...]:
    if k_is_v and q_is_k:
        return tuple(ops.chunk(linear(q, w, b), 3, -1))
    return _in_projection(q, k, k if k_is_v else v, *_thirds(w), *_thirds(b))


def _check_qkv_shape(query_ndim: int, key_ndim: int, value_ndim: int) -> bool:
    """Return whether the inputs have a batch."""
    if {query_ndim, key_ndim, value_ndim} not in ({2}, {3}):
        raise bad_value(f"query, key and value must all have rank 2 or 3, but have {query_ndim, key_ndim, value_ndim}.")
    return query_ndim == 3


def _check_kpm_shape(query_ndim: int, kmp_ndim: int) -> None:
    check_choice("the rank of key_padding_mask", kmp_ndim, [query_ndim - 1])


def _check_attn_mask_shape(
    query_ndim: int, query_shape: Sequence[int], key_shape: Sequence[int], attn_mask_ndim: int,
    attn_mask_shape: Sequence[int], num_heads: int,
) -> None:  # fmt: skip
    if check_choice("the rank of attn_mask", attn_mask_ndim, (2, 3)) == 3 and query_ndim == 2:
        check_choice("the shape of attn_mask", tuple(attn_mask_shape), [(num_heads, query_shape[0], key_shape[0])])


def multi_head_attention_forward(
    query: Tensor, key: Tensor, value: Tensor, embed_dim_to_check: int, num_heads: int, in_proj_weight: Any,
    in_proj_bias: Bias, bias_k: Bias, bias_v: Bias, add_zero_attn: bool, dropout_p: float, out_proj_weight: Tensor,
    out_proj_bias: Bias, training: bool = True, key_padding_mask: Tensor | None = None, attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False, q_proj_weight: Any = None, k_proj_weight: Any = None,
    v_proj_weight: Any = None, static_k: None = None, static_v: None = None, average_attn_weights: bool = True,
    is_causal: bool = False, k_is_v: bool = False, q_is_k: bool = False, dtype: dtypes.Type = dtypes.float32,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """`nn.MultiheadAttention` as a function of its weights, with the positions on the first axis."""
    if static_k is not None or static_v is not None:
        raise unsupported("attention with 'static_k' or 'static_v'")
    _check_qkv_shape(query.ndim, key.ndim, value.ndim)
    check_shape("query", query, (*query.shape[:-1], embed_dim_to_check))
    if use_separate_proj_weight:
        projections = q_proj_weight, k_proj_weight, v_proj_weight
        query, key, value = _in_projection(query, key, value, *projections, *_thirds(in_proj_bias))
    else:
        query, key, value = _in_projection_packed(query, key, value, in_proj_weight, in_proj_bias, k_is_v, q_is_k)
    if is_causal:
        attn_mask = ops.triu(ops.ones((len(query), len(key)), dtypes.bool_), 1)
    mixed, weights = attend_in_heads(
        query, key, value, bias_k, bias_v, attn_mask, key_padding_mask, heads=num_heads,
        dropout=dropout_p if training else 0, batch_first=False, zero=add_zero_attn, with_weights=True,
    )  # fmt: skip
    output = linear(mixed, out_proj_weight, out_proj_bias)
    return output, weights.mean(-3) if average_attn_weights else weights
