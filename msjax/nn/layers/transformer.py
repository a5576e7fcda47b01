"""The Transformer: its two kinds of layer, their stacks, and the whole."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_type
from msjax.base.errors import bad_value
from msjax.core.initializer import initializer
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.cell.container import CellList
from msjax.nn.layers.attention import MultiheadAttention
from msjax.nn.layers.dropout import Dropout
from msjax.nn.layers.linear import Dense
from msjax.nn.layers.normalization import LayerNorm
from msjax.transforms.program import traceable

__all__ = [
    "TransformerEncoderLayer", "TransformerDecoderLayer", "TransformerEncoder", "TransformerDecoder", "Transformer",
]  # fmt: skip

Mask = Tensor | None


def _activation(activation: Any) -> Callable[[Tensor], Tensor]:
    if isinstance(activation, str):
        return ops.relu if check_choice("activation", activation, ("relu", "gelu")) == "relu" else ops.gelu
    if not callable(activation):
        raise bad_value(f"'activation' must be 'relu', 'gelu', a Cell or a function, but got {activation!r:.80}.")
    return activation


class _Layer(Cell):
    """Residual blocks, each normalised after its sum, or with `norm_first` before it runs."""

    _attends_to_memory = False

    def __init__(
        self, d_model: int, nhead: int, dim_feedforward: int = 2048, dropout: float = 0.1, activation: Any = "relu",
        layer_norm_eps: float = 1e-5, batch_first: bool = False, norm_first: bool = False,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:  # fmt: skip
        super().__init__()
        self.d_model, self.nhead, self.dim_feedforward, self.dtype = d_model, nhead, dim_feedforward, dtype
        self.dropout_num, self.layernorm_eps = dropout, layer_norm_eps
        self.batch_first, self.norm_first = batch_first, check_bool("norm_first", norm_first)
        self.self_attn = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)
        if self._attends_to_memory:
            self.multihead_attn = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        self.norm1 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
        self.norm2 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
        if self._attends_to_memory:
            self.norm3 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
        self.dropout1, self.dropout2 = Dropout(p=dropout), Dropout(p=dropout)
        if self._attends_to_memory:
            self.dropout3 = Dropout(p=dropout)
        self.activation = _activation(activation)

    def _residual(self, norm: Cell, block: Callable[..., Tensor], x: Tensor, *args: Any) -> Tensor:
        block = traceable(block)
        return x + block(norm(x), *args) if self.norm_first else norm(x + block(x, *args))

    def _sa_block(self, x: Tensor, attn_mask: Mask, key_padding_mask: Mask) -> Tensor:
        return self.dropout1(self.self_attn(x, x, x, key_padding_mask, need_weights=False, attn_mask=attn_mask)[0])

    def _ff_block(self, x: Tensor) -> Tensor:
        x = self.dense2(self.dropout(traceable(self.activation)(self.dense1(x))))
        return self.dropout3(x) if self._attends_to_memory else self.dropout2(x)


class TransformerEncoderLayer(_Layer):
    """Self-attention, then a feed-forward network. Shapes and masks are those of `MultiheadAttention`."""

    def construct(self, src: Tensor, src_mask: Mask = None, src_key_padding_mask: Mask = None) -> Tensor:
        x = self._residual(self.norm1, self._sa_block, src, src_mask, src_key_padding_mask)
        return self._residual(self.norm2, self._ff_block, x)


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to the encoder's output, then a feed-forward network."""

    _attends_to_memory = True

    def _mha_block(self, x: Tensor, mem: Tensor, attn_mask: Mask, key_padding_mask: Mask) -> Tensor:
        attended = self.multihead_attn(x, mem, mem, key_padding_mask, need_weights=False, attn_mask=attn_mask)
        return self.dropout2(attended[0])

    def construct(
        self, tgt: Tensor, memory: Tensor, tgt_mask: Mask = None, memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None, memory_key_padding_mask: Mask = None,
    ) -> Tensor:  # fmt: skip
        x = self._residual(self.norm1, self._sa_block, tgt, tgt_mask, tgt_key_padding_mask)
        x = self._residual(self.norm2, self._mha_block, x, memory, memory_mask, memory_key_padding_mask)
        return self._residual(self.norm3, self._ff_block, x)


class _Stack(Cell):
    def __init__(self, layer: Cell, num_layers: int, norm: Cell | None) -> None:
        super().__init__()
        self.num_layers = check_int("num_layers", num_layers, 0)
        self.layers = CellList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.norm = norm

    def _through(self, x: Tensor, *args: Any, **masks: Mask) -> Tensor:
        for layer in self.layers:
            x = layer(x, *args, **masks)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """Copies of `encoder_layer` in a row, and then `norm`."""

    def __init__(self, encoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(check_type("encoder_layer", encoder_layer, Cell), num_layers, norm)

    def construct(self, src: Tensor, src_mask: Mask = None, src_key_padding_mask: Mask = None) -> Tensor:
        return self._through(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask)


class TransformerDecoder(_Stack):
    """Copies of `decoder_layer` in a row, and then `norm`."""

    def __init__(self, decoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(check_type("decoder_layer", decoder_layer, Cell), num_layers, norm)

    def construct(
        self, tgt: Tensor, memory: Tensor, tgt_mask: Mask = None, memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None, memory_key_padding_mask: Mask = None,
    ) -> Tensor:  # fmt: skip
        return self._through(
            tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )  # fmt: skip


class Transformer(Cell):
    """An encoder and a decoder. Every matrix in them, in custom ones too, starts afresh as Xavier uniform."""

    def __init__(
        self, d_model: int = 512, nhead: int = 8, num_encoder_layers: int = 6, num_decoder_layers: int = 6,
        dim_feedforward: int = 2048, dropout: float = 0.1, activation: Any = "relu", custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None, layer_norm_eps: float = 1e-5, batch_first: bool = False,
        norm_first: bool = False, dtype: dtypes.Type = dtypes.float32,
    ) -> None:  # fmt: skip
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        settings = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first, dtype

        def norm() -> Cell:
            return LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)

        if custom_encoder is None:
            custom_encoder = TransformerEncoder(TransformerEncoderLayer(*settings), num_encoder_layers, norm())
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(TransformerDecoderLayer(*settings), num_decoder_layers, norm())
        self.encoder, self.decoder = custom_encoder, custom_decoder
        for parameter in self.get_parameters():
            if parameter.ndim > 1:
                parameter.set_data(initializer("xavier_uniform", parameter.shape, parameter.dtype))

    def construct(
        self, src: Tensor, tgt: Tensor, src_mask: Mask = None, tgt_mask: Mask = None, memory_mask: Mask = None,
        src_key_padding_mask: Mask = None, tgt_key_padding_mask: Mask = None, memory_key_padding_mask: Mask = None,
    ) -> Tensor:  # fmt: skip
        shapes = (
            f"'src' has shape {check_type('src', src, Tensor).shape} and 'tgt' {check_type('tgt', tgt, Tensor).shape}"
        )
        if src.ndim == tgt.ndim == 3 and src.shape[not self.batch_first] != tgt.shape[not self.batch_first]:
            raise bad_value(f"the batches must be of one size, but {shapes}, with batch_first={self.batch_first}.")
        if not src.shape[-1:] == tgt.shape[-1:] == (self.d_model,):
            raise bad_value(f"the last axes must have size d_model={self.d_model}, but {shapes}.")
        memory = self.encoder(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask)
        return self.decoder(
            tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )  # fmt: skip
