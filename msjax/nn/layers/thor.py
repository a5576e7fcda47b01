"""Layers that record, for the optimizer THOR, the two Kronecker factors of their weight's Fisher matrix.

The factor A comes from a layer's inputs, and G from its outputs' gradients. THOR inverts only their diagonal blocks,
so each row of a factor holds only the entries of its block.
"""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_type
from msjax.base.errors import unsupported
from msjax.core.aliases import Init, Ints
from msjax.core.dispatch import kernel
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.state import touch, write
from msjax.core.tensor import Tensor, alias
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.convolution import Conv2d
from msjax.nn.layers.embedding import Embedding, EmbeddingLookup
from msjax.nn.layers.linear import Dense
from msjax.ops.nn.windows import Window
from msjax.transforms.autodiff.custom_gradient import on_gradient

__all__ = ["Conv2dThor", "DenseThor", "EmbeddingLookupThor", "EmbeddingThor"]

BLOCK = 128


def in_blocks(x: Array, width: int) -> Array:
    """Cut the first axis into blocks, and fill the last with zeros."""
    return jnp.pad(x, ((0, -len(x) % width), (0, 0))).reshape(-1, width, x.shape[1])


def _second_moments(samples: Array, width: int = BLOCK) -> Array:
    """Return the diagonal blocks of the mean of `outer(s, s)` over the columns `s`, one below the other."""
    size, count = samples.shape
    blocks = in_blocks(samples.astype(jnp.float32), min(size, width))
    return (jnp.matmul(blocks, blocks.mT, precision="highest") / count).reshape(-1, blocks.shape[1])[:size]


def _columns(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1]).T


@kernel()
def _dense_factors(x: Array, dout: Array) -> tuple[Array, ...]:
    return _second_moments(_columns(x)), _second_moments(_columns(dout))


@kernel()
def _conv_factors(x: Array, dout: Array, *, window: Window) -> tuple[Array, ...]:
    """The samples are the window's positions, each averaged over the batch."""
    image, slopes = (value.astype(jnp.float32).mean(0) for value in (x, dout))
    if window.channels_last:
        image, slopes = jnp.moveaxis(image, -1, 0), jnp.moveaxis(slopes, -1, 0)
    pads = window.pads(image.shape[1:])
    patches = lax.conv_general_dilated_patches(
        image[:, None], window.size, window.stride, pads, rhs_dilation=window.dilation, precision=lax.Precision.HIGHEST
    )
    positions = slopes[0].size
    patches = (patches.swapaxes(0, 1) if window.channels_last else patches).reshape(-1, positions)
    count = jnp.full(1, positions, jnp.float32)
    return _second_moments(patches), _second_moments(slopes.reshape(-1, positions)), count, count


@kernel()
def _table_factors(ids: Array, dout: Array, *, rows: int) -> tuple[Array, ...]:
    """A is diagonal, and counts the uses of each row. G is kept whole."""
    counts = jnp.zeros(rows, jnp.float32).at[jnp.where(ids < 0, rows, ids).ravel()].add(1, mode="drop")
    return counts, _second_moments(_columns(dout), dout.shape[-1])


class ThorLayer(Cell):
    """While the flag `thor` is set, a backward pass through the layer writes its `factors`."""

    thor = True
    factors: list[Parameter]
    weight: Parameter

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        raise NotImplementedError

    def _measure(self, x: Tensor, dout: Tensor) -> tuple[Tensor, ...]:
        raise NotImplementedError

    @property
    def trained(self) -> Parameter:
        """The Parameter that the factors describe."""
        return self.embedding_table if isinstance(self, (Embedding, EmbeddingLookup)) else self.weight

    def _add_factors(self) -> None:
        prefix = "".join(self.trained.name.rpartition(".")[:2])
        for name, shape in self._shapes().items():
            start = initializer("ones" if name.endswith("normalizer") else "zeros", shape)
            self.insert_param_to_cell(name, Parameter(start, prefix + name, requires_grad=False))
        self.factors = [getattr(self, name) for name in self._shapes()]

    def _recorded(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.thor:
            return y
        kept = alias(x)

        def record(dout: Tensor) -> None:
            for factor, value in zip(self.factors, self._measure(kept, dout), strict=True):
                write(factor, value)

        return on_gradient(y, record)


def _strip(size: int) -> tuple[int, int]:
    return size, min(size, BLOCK)


class DenseThor(ThorLayer, Dense):
    """A `Dense` that records `matrix_a` and `matrix_g` for `thor`."""

    def __init__(
        self, in_channels: int, out_channels: int, weight_init: Init = "normal", bias_init: Init = "zeros",
        has_bias: bool = True, activation: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(in_channels, out_channels, weight_init, bias_init, has_bias, activation)
        self._add_factors()

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"matrix_a": _strip(self.in_channels), "matrix_g": _strip(self.out_channels)}

    def _measure(self, x: Tensor, dout: Tensor) -> tuple[Tensor, ...]:
        return _dense_factors(x, dout)

    def construct(self, x: Tensor) -> Tensor:
        y = self._recorded(x, ops.dense(x, self.weight, self.bias if self.has_bias else None))
        return self.activation(y) if self.activation_flag else y


class Conv2dThor(ThorLayer, Conv2d):
    """A `Conv2d` of one group that records `matrix_a_cov`, `matrix_g_cov` and their numbers of samples for `thor`."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints = 1, pad_mode: str = "same",
        padding: Ints = 0, dilation: Ints = 1, group: int = 1, has_bias: bool = False, weight_init: Init = "normal",
        bias_init: Init = "zeros",
    ) -> None:  # fmt: skip
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        super().__init__(in_channels, out_channels, *settings)
        if group != 1:
            raise unsupported(f"THOR's factors for group={group}. Use Conv2d, which `thor` trains to first order")
        self._add_factors()

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        a, g = _strip(self.weight.size // self.out_channels), _strip(self.out_channels)
        return {"matrix_a_cov": a, "matrix_g_cov": g, "a_normalizer": (1,), "g_normalizer": (1,)}

    def _measure(self, x: Tensor, dout: Tensor) -> tuple[Tensor, ...]:
        return _conv_factors(x, dout, window=self._window)

    def construct(self, x: Tensor) -> Tensor:
        return self._recorded(x, super().construct(x))


class _ThorTable(ThorLayer):
    vocab_size: int
    embedding_size: int

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"matrix_a": (self.vocab_size,), "matrix_g": (self.embedding_size, self.embedding_size)}

    def _measure(self, x: Tensor, dout: Tensor) -> tuple[Tensor, ...]:
        return _table_factors(x, dout, rows=self.vocab_size)

    def construct(self, ids: Tensor) -> Tensor:
        return self._recorded(ids, super().construct(ids))


class EmbeddingThor(_ThorTable, Embedding):
    """An `Embedding` that records the uses of each row in `matrix_a`, and `matrix_g`, for `thor`."""

    def __init__(
        self, vocab_size: int, embedding_size: int, use_one_hot: bool = False, embedding_table: Init = "normal",
        dtype: dtypes.Type = dtypes.float32, padding_idx: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__(vocab_size, embedding_size, use_one_hot, embedding_table, dtype, padding_idx)
        self._add_factors()


class EmbeddingLookupThor(_ThorTable, EmbeddingLookup):
    """An `EmbeddingLookup` that records as `EmbeddingThor` does. As in MindSpore, a new one's table is float16."""

    def __init__(
        self, vocab_size: int, embedding_size: int, param_init: Init = "normal", target: str = "CPU",
        slice_mode: str = "batch_slice", manual_shapes: Any = None, max_norm: float | None = None, sparse: bool = True,
    ) -> None:  # fmt: skip
        settings = param_init, target, slice_mode, manual_shapes, max_norm, sparse
        super().__init__(vocab_size, embedding_size, *settings, dtypes.float16)
        self._add_factors()


_RECORDING: dict[type, type[ThorLayer]] = {
    Dense: DenseThor, Conv2d: Conv2dThor, Embedding: EmbeddingThor, EmbeddingLookup: EmbeddingLookupThor,
}  # fmt: skip


class ConvertNetUtils:
    """Prepares a network for `thor`, which does so itself."""

    def convert_to_thor_net(self, net: Cell) -> None:
        """Turn each trainable layer of the four kinds into its THOR form, in place, with its settings and Parameters.

        A subclass of one, and a grouped convolution, stay as they are.
        """
        cell: Any
        for _, cell in check_type("net", net, Cell).cells_and_names():
            is_known = type(cell) in _RECORDING and getattr(cell, "group", 1) == 1
            if is_known and next(cell.get_parameters()).requires_grad:
                touch(cell)
                object.__setattr__(cell, "__class__", _RECORDING[type(cell)])
                cell._add_factors()
        net.update_cell_type("second-order")
