"""Layers that join a convolution or a dense layer, a batch normalisation and an activation."""

from __future__ import annotations

from typing import Any

from msjax.base.checks import check_bool
from msjax.core.aliases import Init, Ints
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.activation import LeakyReLU
from msjax.nn.layers.convolution import Conv2d
from msjax.nn.layers.linear import Dense, as_activation
from msjax.nn.layers.normalization import BatchNorm1d, BatchNorm2d

__all__ = ["Conv2dBnAct", "DenseBnAct"]


class _BnAct(Cell):
    """`after_fake` is a mark for quantisation tools. It is stored, and has no effect on the result."""

    def _append(self, batchnorm: Any, activation: Any, alpha: float, after_fake: bool) -> None:
        self.has_bn, self.has_act = batchnorm is not None, activation is not None
        self.after_fake = check_bool("after_fake", after_fake)
        self.batchnorm = batchnorm
        self.activation = LeakyReLU(alpha) if activation == "leakyrelu" else as_activation(activation)

    def _finish(self, x: Tensor) -> Tensor:
        x = self.batchnorm(x) if self.has_bn else x
        return self.activation(x) if self.has_act else x


class Conv2dBnAct(_BnAct):
    """`Conv2d`, then `BatchNorm2d` if `has_bn` is set, then `activation`. `alpha` is the slope of "leakyrelu"."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        window = kernel_size, stride, pad_mode, padding, dilation
        self.conv = Conv2d(in_channels, out_channels, *window, group, has_bias, weight_init, bias_init)
        batchnorm = BatchNorm2d(out_channels, eps, momentum) if check_bool("has_bn", has_bn) else None
        self._append(batchnorm, activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Tensor:
        return self._finish(self.conv(x))


class DenseBnAct(_BnAct):
    """`Dense`, then `BatchNorm1d` if `has_bn` is set, then `activation`. `alpha` is the slope of "leakyrelu"."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        batchnorm = BatchNorm1d(out_channels, eps, momentum) if check_bool("has_bn", has_bn) else None
        self._append(batchnorm, activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Tensor:
        return self._finish(self.dense(x))
