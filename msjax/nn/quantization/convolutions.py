"""Convolutions that round their weights, alone or with a batch normalisation."""

from __future__ import annotations

from typing import Any, Self

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_int, check_number
from msjax.base.errors import bad_value, unsupported
from msjax.core.aliases import Init, Ints
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.dtype import QuantDtype
from msjax.nn.layers.combined import Conv2dBnAct
from msjax.nn.layers.convolution import Conv2d, _Conv
from msjax.nn.layers.normalization import BatchNorm2d
from msjax.nn.quantization.observers import QuantConfig, quant_config_default
from msjax.ops.nn.batch_normalization import normalize_batch
from msjax.ops.nn.convolution import convolve
from msjax.ops.nn.windows import make_window

__all__ = ["Conv2dBnFoldQuant", "Conv2dBnFoldQuantOneConv", "Conv2dBnWithoutFoldQuant", "Conv2dQuant"]

NORM_PARAMETERS = "gamma", "beta", "moving_mean", "moving_variance"


def _conv_settings(conv: Conv2d) -> dict[str, Any]:
    if conv.data_format != "NCHW":
        raise unsupported(f"quantising a convolution with data_format={conv.data_format!r}")
    names = "in_channels out_channels kernel_size stride pad_mode padding dilation group has_bias"
    inits = {"weight_init": conv.weight.value(), "bias_init": "zeros" if conv.bias is None else conv.bias.value()}
    return {name: getattr(conv, name) for name in names.split()} | inits


class _RoundedConv(_Conv):
    _rank = 2

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints, pad_mode: str, padding: Ints,
        dilation: Ints, group: int, has_bias: bool, weight_init: Init, bias_init: Init, quant_config: QuantConfig,
    ) -> None:  # fmt: skip
        window = make_window(2, kernel_size, stride, padding, dilation, pad_mode=pad_mode)
        settings = window, pad_mode, padding, group, has_bias, weight_init, bias_init, "NCHW", dtypes.float32
        super().__init__(in_channels, out_channels, *settings)
        self.quant_config = quant_config
        self.fake_quant_weight = quant_config.weight(channel_axis=0, num_channels=out_channels)

    def _with(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return convolve(x, weight, bias, window=self._window, groups=self.group)

    def construct(self, x: Tensor) -> Tensor:
        return self._with(x, self.fake_quant_weight(self.weight), self.bias)

    @classmethod
    def _from_pair(cls, convbn: Conv2dBnAct, quant_config: QuantConfig, **options: Any) -> Self:
        if (norm := convbn.batchnorm) is None:
            raise bad_value("the layer has no batch normalisation. Pass its `conv` to Conv2dQuant.from_float.")
        settings = _conv_settings(convbn.conv) | {"eps": norm.eps, "momentum": 1 - norm.momentum}
        layer = cls(quant_config=quant_config, **(settings | options))
        for name in NORM_PARAMETERS:
            getattr(getattr(layer, "batchnorm", layer), name).set_data(getattr(norm, name))
        return layer


class Conv2dQuant(_RoundedConv):
    """`Conv2d` with its weight rounded. As in MindSpore, `quant_config` sets the levels, and `quant_dtype` does not."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints = 1, pad_mode: str = "same",
        padding: Ints = 0, dilation: Ints = 1, group: int = 1, has_bias: bool = False, weight_init: Init = "normal",
        bias_init: Init = "zeros", quant_config: QuantConfig = quant_config_default,
        quant_dtype: QuantDtype = QuantDtype.INT8,
    ) -> None:  # fmt: skip
        window = kernel_size, stride, pad_mode, padding, dilation
        super().__init__(in_channels, out_channels, *window, group, has_bias, weight_init, bias_init, quant_config)

    @classmethod
    def from_float(cls, conv: Conv2d, quant_config: QuantConfig) -> Self:
        """Return this layer with the settings of `conv`, and copies of its Parameters."""
        return cls(quant_config=quant_config, **_conv_settings(conv))


class Conv2dBnWithoutFoldQuant(_RoundedConv):
    """`Conv2dQuant`, then `BatchNorm2d`."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints = 1, pad_mode: str = "same",
        padding: Ints = 0, dilation: Ints = 1, group: int = 1, has_bias: bool = False, eps: float = 1e-5,
        momentum: float = 0.997, weight_init: Init = "normal", bias_init: Init = "zeros",
        quant_config: QuantConfig = quant_config_default, quant_dtype: QuantDtype = QuantDtype.INT8,
    ) -> None:  # fmt: skip
        window = kernel_size, stride, pad_mode, padding, dilation
        super().__init__(in_channels, out_channels, *window, group, has_bias, weight_init, bias_init, quant_config)
        self.batchnorm = BatchNorm2d(out_channels, eps, momentum)

    @classmethod
    def from_float(cls, convbn: Conv2dBnAct, quant_config: QuantConfig) -> Self:
        """Return this layer with the settings of `convbn`, and copies of its Parameters."""
        return cls._from_pair(convbn, quant_config)

    def construct(self, x: Tensor) -> Tensor:
        return self.batchnorm(super().construct(x))


class _FoldedConv(_RoundedConv):
    """Holds a batch normalisation's Parameters, whose scale goes into the weight and the bias before the rounding."""

    def _hold_norm(self, eps: float, fake: bool, gamma: Init, beta: Init, mean: Init, variance: Init) -> None:
        self.eps, self.fake = float(check_number("eps", eps, 0)), check_bool("fake", fake)
        size = self.out_channels
        self.gamma = Parameter(initializer(gamma, size), "gamma")
        self.beta = Parameter(initializer(beta, size), "beta")
        self.moving_mean = Parameter(initializer(mean, size), "moving_mean", requires_grad=False)
        self.moving_variance = Parameter(initializer(variance, size), "moving_variance", requires_grad=False)

    def _scaled(self, x: Tensor, scale: Tensor) -> Tensor:
        weight = self.weight * scale.reshape(-1, 1, 1, 1)
        bias = None if self.bias is None else self.bias * scale
        return self._with(x, self.fake_quant_weight(weight) if self.fake else weight, bias)

    def _frozen(self, x: Tensor) -> Tensor:
        """Normalise by the running statistics."""
        scale = self.gamma / ops.sqrt(self.moving_variance + self.eps)
        return self._scaled(x, scale) + (self.beta - self.moving_mean * scale).reshape(-1, 1, 1)


class Conv2dBnFoldQuantOneConv(_FoldedConv):
    """`Conv2d` and `BatchNorm2d`, with the weight rounded after the running scale has been multiplied into it.

    Training divides that scale out again, and normalises by the batch, until the attribute `freeze_bn` is set.
    `fake=False` leaves the rounding out.
    """

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints = 1, pad_mode: str = "same",
        padding: Ints = 0, dilation: Ints = 1, group: int = 1, eps: float = 1e-5, momentum: float = 0.997,
        has_bias: bool = False, weight_init: Init = "normal", bias_init: Init = "zeros", beta_init: Init = "zeros",
        gamma_init: Init = "ones", mean_init: Init = "zeros", var_init: Init = "ones", fake: bool = True,
        quant_config: QuantConfig = quant_config_default, quant_dtype: QuantDtype = QuantDtype.INT8,
    ) -> None:  # fmt: skip
        window = kernel_size, stride, pad_mode, padding, dilation
        super().__init__(in_channels, out_channels, *window, group, has_bias, weight_init, bias_init, quant_config)
        self._hold_norm(eps, fake, gamma_init, beta_init, mean_init, var_init)
        self.momentum, self.freeze_bn = 1.0 - check_number("momentum", momentum, 0, 1), False

    @classmethod
    def from_float(cls, convbn: Conv2dBnAct, quant_config: QuantConfig) -> Self:
        """Return this layer with the settings of `convbn`, and copies of its Parameters."""
        return cls._from_pair(convbn, quant_config)

    def construct(self, x: Tensor) -> Tensor:
        if self.freeze_bn or not self.training:
            return self._frozen(x)
        scale = self.gamma / ops.sqrt(self.moving_variance + self.eps)
        unscaled = self._scaled(x, scale) / ops.where(scale == 0, 1.0, scale).reshape(-1, 1, 1)
        weights = self.gamma, self.beta, self.moving_mean, self.moving_variance
        return normalize_batch(unscaled, *weights, True, self.eps, self.momentum)[0]


class Conv2dBnFoldQuant(_FoldedConv):
    """`Conv2dBnFoldQuantOneConv` that takes the batch's statistics from a second convolution, with no rounding.

    After `freeze_bn` calls in training, which the Parameter `step` counts, it keeps to the running statistics.
    """

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints = 1, pad_mode: str = "same",
        padding: Ints = 0, dilation: Ints = 1, group: int = 1, eps: float = 1e-5, momentum: float = 0.997,
        has_bias: bool = False, weight_init: Init = "normal", bias_init: Init = "zeros", beta_init: Init = "zeros",
        gamma_init: Init = "ones", mean_init: Init = "zeros", var_init: Init = "ones", fake: bool = True,
        quant_config: QuantConfig = quant_config_default, quant_dtype: QuantDtype = QuantDtype.INT8,
        freeze_bn: int = 100000,
    ) -> None:  # fmt: skip
        window = kernel_size, stride, pad_mode, padding, dilation
        super().__init__(in_channels, out_channels, *window, group, has_bias, weight_init, bias_init, quant_config)
        self._hold_norm(eps, fake, gamma_init, beta_init, mean_init, var_init)
        self.momentum = check_number("momentum", momentum, 0, 1)
        self.freeze_bn = check_int("freeze_bn", freeze_bn, 0)
        self.step = Parameter(Tensor([0], dtypes.int32), "step", requires_grad=False)
        self.batchnorm_fold = ops.BatchNormFold(momentum, self.eps, True, freeze_bn)
        self.batchnorm_fold2_train = ops.BatchNormFold2(freeze_bn)

    @classmethod
    def from_float(
        cls, convbn: Conv2dBnAct, quant_config: QuantConfig, extra_args: dict[str, Any] | None = None
    ) -> Self:
        """Return this layer with the settings of `convbn` and `extra_args`, and copies of its Parameters."""
        return cls._from_pair(convbn, quant_config, **(extra_args or {}))

    def construct(self, x: Tensor) -> Tensor:
        if not self.training:
            return self._frozen(x)
        exact = self._with(x, self.weight, self.bias)
        mean, std, old_mean, old_std = self.batchnorm_fold(exact, self.moving_mean, self.moving_variance, self.step)
        rounded = self._scaled(x, self.gamma / old_std)
        result = self.batchnorm_fold2_train(rounded, self.beta, self.gamma, std, mean, old_std, old_mean, self.step)
        write(self.step, self.step + 1)
        return result
