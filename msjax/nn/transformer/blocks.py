"""One layer of an encoder or a decoder: attention, then a feed-forward network, each after a normalisation."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator
from msjax.nn.transformer.attention import MultiHeadAttention, Present
from msjax.nn.transformer.configs import (
    MoEConfig,
    MoEParallelConfig,
    OpParallelConfig,
    _check_moe_config,
    default_dpmp_config,
    default_moe_config,
)
from msjax.nn.transformer.experts import MoE
from msjax.nn.transformer.inputs import check_cache_inputs, check_floats, check_precision
from msjax.nn.transformer.layers import FeedForward, _LayerNorm

__all__ = ["TransformerDecoderLayer", "TransformerEncoderLayer"]


class _Block(Cell):
    """What both layers hold. Subclasses in the model zoo write their own `construct` over these attributes."""

    add = held_operator(lambda _: ops.Add())
    add_3d = held_operator(lambda _: ops.Add())
    mul = held_operator(lambda _: ops.Mul())
    assign = held_operator(lambda _: ops.Assign())

    def __init__(
        self, batch_size: int | None, hidden_size: int, ffn_hidden_size: int, num_heads: int, length: int,
        memory_length: int | None, attention_dropout_rate: float, hidden_dropout_rate: float,
        post_layernorm_residual: bool, layernorm_compute_type: dtypes.Type, softmax_compute_type: dtypes.Type,
        param_init_type: dtypes.Type, hidden_act: Any, use_past: bool, moe_config: MoEConfig, config: Any,
    ) -> None:  # fmt: skip
        super().__init__()
        _check_moe_config(moe_config, check_type("parallel_config", config, OpParallelConfig, MoEParallelConfig))
        self.batch_size, self.hidden_size = batch_size, check_int("hidden_size", hidden_size, 1)
        self.use_past, self.use_moe, self.dtype = use_past, moe_config.expert_num > 1, dtypes.float16
        self.post_layernorm_residual = check_bool("post_layernorm_residual", post_layernorm_residual)
        check_precision("layernorm_compute_type", layernorm_compute_type)

        def norm() -> _LayerNorm:
            return _LayerNorm((hidden_size,)).to_float(layernorm_compute_type).shard(((config.data_parallel, 1),))

        def attention(keys: int) -> MultiHeadAttention:
            return MultiHeadAttention(
                batch_size, length, keys, hidden_size, num_heads, hidden_dropout_rate, attention_dropout_rate,
                self.dtype, softmax_compute_type, param_init_type, use_past, getattr(config, "dpmp", config),
            )  # fmt: skip

        self.layernorm1, self.layernorm2, self.attention = norm(), norm(), attention(length)
        if memory_length is not None:
            self.cross_attention, self.cross_attention_layernorm = attention(memory_length), norm()
        settings = hidden_size, ffn_hidden_size, hidden_dropout_rate, hidden_act
        self.output = (
            MoE(*settings, param_init_type, moe_config, config)
            if self.use_moe
            else FeedForward(*settings, param_init_type=param_init_type, parallel_config=config)
        )
        self.key_past: Any = None
        self.value_past: Any = None

    def _normalized(self, norm: Cell, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the input of a sublayer, and what its output is added to."""
        normalized = norm(x).astype(self.dtype)
        return normalized, normalized if self.post_layernorm_residual else x

    def _attend_to_self(self, x: Tensor, mask: Tensor | None, lengths: Tensor | None) -> tuple[Tensor, Present]:
        normalized, residual = self._normalized(self.layernorm1, x.reshape(-1, x.shape[-1]))
        tokens = normalized.reshape(x.shape)
        mixed, present = self.attention(tokens, tokens, tokens, mask, self.key_past, self.value_past, lengths)
        return residual + mixed.reshape(residual.shape), present

    def _finish(self, x: Tensor, shape: tuple[int, ...], present: Present) -> tuple[Any, ...]:
        normalized, residual = self._normalized(self.layernorm2, x)
        fed, *loss = self.output(normalized) if self.use_moe else (self.output(normalized),)
        return (residual + fed).reshape(shape), present, *loss


class TransformerEncoderLayer(_Block):
    """Self-attention and a `FeedForward`, each added to its input.

    It takes `(batch, seq_length, hidden_size)`, or the first two axes merged, and the mask of `MultiHeadAttention`.
    It returns `(output, (keys, values))`, and with several experts their loss too.

    Args:
        post_layernorm_residual: Whether each sublayer's output is added to its normalised input, and not the raw one.
        use_past: Keep `MultiHeadAttention`'s cache in the Parameters `key_past` and `value_past`. A call then needs
            `batch_valid_length` and `init_reset`, a bool Tensor that empties the cache when it is *false*.
        moe_config: With more than one expert the layer has a `MoE`, and needs a `MoEParallelConfig`.

    >>> layer = nn.transformer.TransformerEncoderLayer(2, 8, 32, num_heads=2, seq_length=5)
    >>> layer(ops.ones((2, 5, 8)), ops.ones((2, 5, 5)))[0].shape
    (2, 5, 8)
    """

    def __init__(
        self, batch_size: int | None, hidden_size: int, ffn_hidden_size: int, num_heads: int, seq_length: int,
        attention_dropout_rate: float = 0.1, hidden_dropout_rate: float = 0.1, post_layernorm_residual: bool = False,
        layernorm_compute_type: dtypes.Type = dtypes.float32, softmax_compute_type: dtypes.Type = dtypes.float32,
        param_init_type: dtypes.Type = dtypes.float32, hidden_act: Any = "gelu", use_past: bool = False,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: OpParallelConfig | MoEParallelConfig = default_dpmp_config,
    ) -> None:  # fmt: skip
        super().__init__(
            batch_size, hidden_size, ffn_hidden_size, num_heads, check_int("seq_length", seq_length, 1), None,
            attention_dropout_rate, hidden_dropout_rate, post_layernorm_residual, layernorm_compute_type,
            softmax_compute_type, param_init_type, hidden_act, use_past, moe_config, parallel_config,
        )  # fmt: skip
        self.seq_length, self.is_first_iteration = seq_length, True
        if use_past:
            heads, depth = (check_int("batch_size", batch_size), num_heads), hidden_size // num_heads
            self.key_shape, self.value_shape = (*heads, depth, seq_length), (*heads, seq_length, depth)
            self.key_past = Parameter(initializer("zeros", self.key_shape, self.dtype), "key_past")
            self.value_past = Parameter(initializer("zeros", self.value_shape, self.dtype), "value_past")

    def construct(
        self, x: Tensor, input_mask: Tensor | None = None, init_reset: Any = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Any, ...]:  # fmt: skip
        check_cache_inputs(self, True, init_reset=init_reset)
        cache = (self.key_past, self.value_past) if self.use_past else ()
        for past in cache:
            write(past, past * init_reset.astype(past.dtype))
        attended, present = self._attend_to_self(check_floats("x", x, 2, 3), input_mask, batch_valid_length)
        for past, new in zip(cache, present, strict=False):
            ops.assign(past, new)
        return self._finish(attended, x.shape, present)


class TransformerDecoderLayer(_Block):
    """`TransformerEncoderLayer` over `tgt_seq_length` tokens, which also attends to an encoder's `src_seq_length`.

    `memory_mask` is `(batch, tgt_seq_length, src_seq_length)`. The keys and values of that second attention follow
    the first one's in the result, and without `encoder_output` it is skipped. As in MindSpore, there is no cache.
    """

    def __init__(
        self, hidden_size: int, ffn_hidden_size: int, num_heads: int, batch_size: int | None, src_seq_length: int,
        tgt_seq_length: int, attention_dropout_rate: float = 0.1, hidden_dropout_rate: float = 0.1,
        post_layernorm_residual: bool = False, use_past: bool = False,
        layernorm_compute_type: dtypes.Type = dtypes.float32, softmax_compute_type: dtypes.Type = dtypes.float32,
        param_init_type: dtypes.Type = dtypes.float32, hidden_act: Any = "gelu",
        moe_config: MoEConfig = default_moe_config,
        parallel_config: OpParallelConfig | MoEParallelConfig = default_dpmp_config,
    ) -> None:  # fmt: skip
        if check_bool("use_past", use_past):
            raise bad_value("a decoder's layer has no cache, so 'use_past' must be False. An encoder's layer has one.")
        super().__init__(
            batch_size, hidden_size, ffn_hidden_size, num_heads, check_int("tgt_seq_length", tgt_seq_length, 1),
            check_int("src_seq_length", src_seq_length, 1), attention_dropout_rate, hidden_dropout_rate,
            post_layernorm_residual, layernorm_compute_type, softmax_compute_type, param_init_type, hidden_act,
            use_past, moe_config, parallel_config,
        )  # fmt: skip
        self.src_seq_length, self.tgt_seq_length = src_seq_length, tgt_seq_length

    def construct(
        self, hidden_stats: Tensor, decoder_mask: Tensor | None, encoder_output: Tensor | None = None,
        memory_mask: Tensor | None = None, init_reset: Any = True, batch_valid_length: Tensor | None = None,
    ) -> tuple[Any, ...]:  # fmt: skip
        check_cache_inputs(self, True, init_reset=init_reset)
        shape = check_floats("hidden_stats", hidden_stats, 2, 3).shape
        x, present = self._attend_to_self(hidden_stats, decoder_mask, batch_valid_length)
        if encoder_output is not None:
            normalized, residual = self._normalized(self.cross_attention_layernorm, x)
            mixed, memory = self.cross_attention(normalized.reshape(shape), encoder_output, encoder_output, memory_mask)
            x, present = residual + mixed.reshape(x.shape), present + memory
        return self._finish(x, shape, present)
