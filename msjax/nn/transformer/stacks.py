"""Stacks of layers, and the whole transformer."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import CellList
from msjax.nn.transformer.blocks import TransformerDecoderLayer, TransformerEncoderLayer
from msjax.nn.transformer.configs import (
    MoEConfig,
    TransformerOpParallelConfig,
    _check_config,
    _check_moe_config,
    default_moe_config,
    default_transformer_config,
)

__all__ = ["Transformer", "TransformerDecoder", "TransformerEncoder"]

Placer = Callable[..., None]


def _get_lambda_func(total_layer: int | None = None) -> Placer:
    """Return the default `lambda_func`, which shares the layers evenly among the stages, and has them recomputed."""

    def place(network: Cell, layer_id: int, offset: int, parallel_config: Any, layers: int) -> None:
        count, stages, position = total_layer or layers, parallel_config.pipeline_stage, layer_id + offset
        if count < stages:
            raise bad_value(f"{count} layer(s) cannot fill pipeline_stage={stages}. Use fewer stages.")
        network.pipeline_stage = min(position // (count // stages), stages - 1)
        network.set_comm_fusion(position // max(count // parallel_config.gradient_aggregation_group, 1) + 1)
        given = parallel_config.recompute
        options = {"recompute": given} if isinstance(given, bool) else dataclasses.asdict(given)
        if options.pop("recompute"):
            network.recompute(**options)

    return place


class _Stack(Cell):
    def __init__(
        self, kind: type[Cell], num_layers: int, lambda_func: Placer | None, offset: int, moe_config: MoEConfig,
        config: TransformerOpParallelConfig, **settings: Any,
    ) -> None:  # fmt: skip
        super().__init__()
        _check_config(check_type("parallel_config", config, TransformerOpParallelConfig))
        _check_moe_config(moe_config, config)
        check_int("offset", offset, 0)
        self.num_layers, self.use_moe = check_int("num_layers", num_layers, 1), moe_config.expert_num > 1
        settings["moe_config"] = moe_config
        settings["parallel_config"] = config.moe_parallel_config if self.use_moe else config.dp_mp_config
        place = lambda_func or _get_lambda_func()
        self.blocks = CellList()
        for i in range(num_layers):
            block = kind(**settings)
            place(block, layer_id=i, layers=num_layers, offset=offset, parallel_config=config)
            self.blocks.append(block)

    def _through_blocks(self, x: Tensor, *others: Any) -> tuple[Any, ...]:
        presents, losses = [], []
        for block in self.blocks:
            x, present, *loss = block(x, *others)
            presents.append(present)
            losses += loss
        return (x, tuple(presents), sum(losses[1:], losses[0])) if self.use_moe else (x, tuple(presents))


class TransformerEncoder(_Stack):
    """`num_layers` of `TransformerEncoderLayer`, in `blocks`, with no normalisation after the last.

    It returns `(output, each layer's keys and values)`, and with several experts the sum of their losses too.

    Args:
        lambda_func: Called as `(layer, layer_id, offset, parallel_config, layers)` to give each new layer its stage of
            the pipeline. By default the stages get equal shares.
        offset: The number of layers that come before this stack in the pipeline.

    >>> encoder = nn.transformer.TransformerEncoder(2, 3, 8, 32, seq_length=5, num_heads=2)
    >>> output, presents = encoder(ops.ones((2, 5, 8)), ops.ones((2, 5, 5)))
    >>> output.shape, len(presents)
    ((2, 5, 8), 3)
    """

    def __init__(
        self, batch_size: int | None, num_layers: int, hidden_size: int, ffn_hidden_size: int, seq_length: int,
        num_heads: int, attention_dropout_rate: float = 0.1, hidden_dropout_rate: float = 0.1, hidden_act: Any = "gelu",
        post_layernorm_residual: bool = False, layernorm_compute_type: dtypes.Type = dtypes.float32,
        softmax_compute_type: dtypes.Type = dtypes.float32, param_init_type: dtypes.Type = dtypes.float32,
        lambda_func: Placer | None = None, offset: int = 0, use_past: bool = False,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: TransformerOpParallelConfig = default_transformer_config,
    ) -> None:  # fmt: skip
        super().__init__(
            TransformerEncoderLayer, num_layers, lambda_func, offset, moe_config, parallel_config,
            batch_size=batch_size, hidden_size=hidden_size, ffn_hidden_size=ffn_hidden_size, num_heads=num_heads,
            seq_length=seq_length, attention_dropout_rate=attention_dropout_rate,
            hidden_dropout_rate=hidden_dropout_rate, hidden_act=hidden_act, use_past=use_past,
            post_layernorm_residual=post_layernorm_residual, layernorm_compute_type=layernorm_compute_type,
            softmax_compute_type=softmax_compute_type, param_init_type=param_init_type,
        )  # fmt: skip

    def construct(
        self, hidden_states: Tensor, attention_mask: Tensor | None, init_reset: Any = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Any, ...]:  # fmt: skip
        return self._through_blocks(hidden_states, attention_mask, init_reset, batch_valid_length)


class TransformerDecoder(_Stack):
    """`num_layers` of `TransformerDecoderLayer`, with the arguments and results of `TransformerEncoder`."""

    def __init__(
        self, num_layers: int, batch_size: int | None, hidden_size: int, ffn_hidden_size: int, src_seq_length: int,
        tgt_seq_length: int, num_heads: int, attention_dropout_rate: float = 0.1, hidden_dropout_rate: float = 0.1,
        post_layernorm_residual: bool = False, layernorm_compute_type: dtypes.Type = dtypes.float32,
        softmax_compute_type: dtypes.Type = dtypes.float32, param_init_type: dtypes.Type = dtypes.float32,
        hidden_act: Any = "gelu", lambda_func: Placer | None = None, use_past: bool = False, offset: int = 0,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: TransformerOpParallelConfig = default_transformer_config,
    ) -> None:  # fmt: skip
        super().__init__(
            TransformerDecoderLayer, num_layers, lambda_func, offset, moe_config, parallel_config,
            batch_size=batch_size, hidden_size=hidden_size, ffn_hidden_size=ffn_hidden_size, num_heads=num_heads,
            src_seq_length=src_seq_length, tgt_seq_length=tgt_seq_length, attention_dropout_rate=attention_dropout_rate,
            hidden_dropout_rate=hidden_dropout_rate, hidden_act=hidden_act, use_past=use_past,
            post_layernorm_residual=post_layernorm_residual, layernorm_compute_type=layernorm_compute_type,
            softmax_compute_type=softmax_compute_type, param_init_type=param_init_type,
        )  # fmt: skip

    def construct(
        self, hidden_states: Tensor, attention_mask: Tensor | None, encoder_output: Tensor | None = None,
        memory_mask: Tensor | None = None, init_reset: Any = True, batch_valid_length: Tensor | None = None,
    ) -> tuple[Any, ...]:  # fmt: skip
        others = attention_mask, encoder_output, memory_mask, init_reset, batch_valid_length
        return self._through_blocks(hidden_states, *others)


class Transformer(Cell):
    """A `TransformerEncoder` and, unless `decoder_layers` is 0, a `TransformerDecoder` that attends to its output.

    It returns `(output, the encoder's keys and values, the decoder's or None)`, and with several experts their loss.
    """

    def __init__(
        self, hidden_size: int, batch_size: int | None, ffn_hidden_size: int, src_seq_length: int, tgt_seq_length: int,
        encoder_layers: int = 3, decoder_layers: int = 3, num_heads: int = 2, attention_dropout_rate: float = 0.1,
        hidden_dropout_rate: float = 0.1, hidden_act: Any = "gelu", post_layernorm_residual: bool = False,
        layernorm_compute_type: dtypes.Type = dtypes.float32, softmax_compute_type: dtypes.Type = dtypes.float32,
        param_init_type: dtypes.Type = dtypes.float32, lambda_func: Placer | None = None, use_past: bool = False,
        moe_config: MoEConfig = default_moe_config,
        parallel_config: TransformerOpParallelConfig = default_transformer_config,
    ) -> None:  # fmt: skip
        super().__init__()
        total = check_int("encoder_layers", encoder_layers, 1) + check_int("decoder_layers", decoder_layers, 0)
        self.batch_size, self.hidden_size, self.use_past = batch_size, hidden_size, check_bool("use_past", use_past)
        self.src_seq_length = check_int("src_seq_length", src_seq_length, 1)
        self.tgt_seq_length = check_int("tgt_seq_length", tgt_seq_length, 1)
        shared: dict[str, Any] = {
            "batch_size": batch_size, "hidden_size": hidden_size, "ffn_hidden_size": ffn_hidden_size,
            "num_heads": num_heads, "attention_dropout_rate": attention_dropout_rate, "hidden_act": hidden_act,
            "hidden_dropout_rate": hidden_dropout_rate, "post_layernorm_residual": post_layernorm_residual,
            "layernorm_compute_type": layernorm_compute_type, "softmax_compute_type": softmax_compute_type,
            "param_init_type": param_init_type, "lambda_func": lambda_func or _get_lambda_func(total),
            "use_past": use_past, "moe_config": moe_config, "parallel_config": parallel_config,
        }  # fmt: skip
        self.encoder = TransformerEncoder(num_layers=encoder_layers, seq_length=src_seq_length, **shared)
        shared.update(src_seq_length=src_seq_length, tgt_seq_length=tgt_seq_length, offset=encoder_layers)
        self.decoder = TransformerDecoder(decoder_layers, **shared) if decoder_layers else None
        self.use_moe = self.encoder.use_moe

    def construct(
        self, encoder_inputs: Tensor, encoder_masks: Tensor | None, decoder_inputs: Tensor | None = None,
        decoder_masks: Tensor | None = None, memory_mask: Tensor | None = None, init_reset: Any = True,
        batch_valid_length: Tensor | None = None,
    ) -> tuple[Any, ...]:  # fmt: skip
        cache = init_reset, batch_valid_length
        memory, encoded, *loss = self.encoder(encoder_inputs, encoder_masks, *cache)
        if self.decoder is None:
            return memory, encoded, None, *loss
        output, decoded, *more = self.decoder(decoder_inputs, decoder_masks, memory, memory_mask, *cache)
        return output, encoded, decoded, *(first + second for first, second in zip(loss, more, strict=True))
