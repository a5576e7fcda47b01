"""Dense and elementwise layers that round their weights or results."""

from __future__ import annotations

from typing import Any, Self

from msjax import ops
from msjax.base.checks import check_bool, check_int, check_type
from msjax.core.aliases import Init
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.dtype import QuantDtype
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.activation import ReLU, ReLU6
from msjax.nn.layers.linear import Dense, as_activation
from msjax.nn.quantization.observers import QuantConfig, quant_config_default

__all__ = ["ActQuant", "DenseQuant", "MulQuant", "TensorAddQuant"]


class DenseQuant(Cell):
    """`Dense` with its weight rounded. As in MindSpore, `quant_config` sets the levels, and `quant_dtype` does not."""

    def __init__(
        self, in_channels: int, out_channels: int, weight_init: Init = "normal", bias_init: Init = "zeros",
        has_bias: bool = True, activation: Any = None, quant_config: QuantConfig = quant_config_default,
        quant_dtype: QuantDtype = QuantDtype.INT8,
    ) -> None:  # fmt: skip
        super().__init__()
        self.in_channels = check_int("in_channels", in_channels, 1)
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.has_bias = check_bool("has_bias", has_bias)
        self.weight = Parameter(initializer(weight_init, (out_channels, in_channels)), "weight")
        self.bias = Parameter(initializer(bias_init, out_channels), "bias") if has_bias else None
        self.activation = as_activation(activation)
        self.activation_flag = self.activation is not None
        self.fake_quant_weight = quant_config.weight(channel_axis=0, num_channels=out_channels)

    @classmethod
    def from_float(cls, dense: Dense, quant_config: QuantConfig) -> Self:
        """Return this layer with the settings of `dense`, and copies of its Parameters."""
        bias = "zeros" if dense.bias is None else dense.bias.value()
        sizes = dense.in_channels, dense.out_channels
        return cls(*sizes, dense.weight.value(), bias, dense.has_bias, dense.activation, quant_config)

    def construct(self, x: Tensor) -> Tensor:
        y = ops.dense(x, self.fake_quant_weight(self.weight), self.bias)
        return self.activation(y) if self.activation_flag else y


class ActQuant(Cell):
    """An activation with its result rounded, and with `fake_before` its input too."""

    def __init__(
        self, activation: Cell, ema: bool = False, ema_decay: float = 0.999, fake_before: bool = False,
        quant_config: QuantConfig = quant_config_default, quant_dtype: QuantDtype = QuantDtype.INT8,
    ) -> None:  # fmt: skip
        super().__init__()
        self.act, self.fake_before = check_type("activation", activation, Cell), check_bool("fake_before", fake_before)
        settings = {"min_init": -6, "max_init": 6, "ema": ema, "ema_decay": ema_decay, "quant_dtype": quant_dtype}
        if fake_before:
            self.fake_quant_act_before = quant_config.activation(**settings)
        if quant_config.activation.keywords.get("mode") == "LEARNED_SCALE" and type(activation) in (ReLU, ReLU6):
            settings.update(neg_trunc=True, narrow_range=False)  # no level is spent on negative results
        self.fake_quant_act = quant_config.activation(**settings)

    def construct(self, x: Tensor) -> Tensor:
        return self.fake_quant_act(self.act(self.fake_quant_act_before(x) if self.fake_before else x))

    def get_origin(self) -> Cell:
        return self.act


class _RoundedPair(Cell):
    def __init__(
        self, ema_decay: float = 0.999, quant_config: QuantConfig = quant_config_default,
        quant_dtype: QuantDtype = QuantDtype.INT8,
    ) -> None:  # fmt: skip
        super().__init__()
        self.fake_quant_act = quant_config.activation(
            min_init=-6, max_init=6, ema=True, ema_decay=ema_decay, quant_dtype=quant_dtype
        )


class TensorAddQuant(_RoundedPair):
    """A sum, rounded within a moving average of its range."""

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return self.fake_quant_act(ops.add(x1, x2))


class MulQuant(_RoundedPair):
    """An elementwise product, rounded within a moving average of its range."""

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        return self.fake_quant_act(ops.mul(x1, x2))
