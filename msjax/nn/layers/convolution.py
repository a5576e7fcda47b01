"""Convolution layers."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base import dtypes, versions
from msjax.base.checks import check_bool, check_choice, check_int, check_rank
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.core.dispatch import kernel
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator
from msjax.nn.layers.linear import default_inits
from msjax.ops.nn.convolution import check_output_padding, convolve, convolve_transposed
from msjax.ops.nn.windows import Window, make_window

__all__ = ["Conv1d", "Conv2d", "Conv3d", "Conv1dTranspose", "Conv2dTranspose", "Conv3dTranspose"]


class _Conv(Cell):
    """Holds the weights. As in MindSpore, a 1-D layer stores those and its settings as a 2-D layer of height 1."""

    _transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        window: Window,
        pad_mode: str,
        padding: Any,
        group: int,
        has_bias: bool,
        weight_init: Any,
        bias_init: Any,
        data_format: str,
        dtype: dtypes.Type,
    ) -> None:
        super().__init__()
        self.in_channels = check_int("in_channels", in_channels, 1)
        self.out_channels = check_int("out_channels", out_channels, 1)
        self.group = check_int("group", group, 1)
        if in_channels % group or out_channels % group:
            raise bad_value(
                f"'group' must divide in_channels={in_channels} and out_channels={out_channels}, but is {group}."
            )
        self.has_bias = check_bool("has_bias", has_bias)
        self._window, self.pad_mode, self.data_format = window, pad_mode, data_format
        height = (1,) * (window.rank == 1)
        self.kernel_size, self.stride, self.dilation = (
            height + window.size,
            height + window.stride,
            height + window.dilation,
        )
        self.padding = (0, 0, padding, padding) if height and isinstance(padding, int) else padding

        first, second = (
            (in_channels, out_channels // group) if self._transposed else (out_channels, in_channels // group)
        )
        shape = (first, *self.kernel_size, second) if window.channels_last else (first, second, *self.kernel_size)
        if height and isinstance(weight_init, Tensor):
            check_rank("weight_init", weight_init, 3)
            weight_init = weight_init[:, :, None]
        weight_init, default_bias = default_inits(weight_init, bias_init, math.prod(shape[1:]))
        bias_init = default_bias if has_bias or versions.is_v1() else bias_init
        self.weight = Parameter(initializer(weight_init, shape, dtype), "weight")
        self.bias = Parameter(initializer(bias_init, out_channels, dtype), "bias") if has_bias else None
        vars(self).update(weight_init=weight_init, bias_init=bias_init)  # not registered, even if they are Parameters

    def construct(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.bias if self.has_bias else None, window=self._window, groups=self.group)

    def _operator_settings(self) -> dict[str, Any]:
        names = "kernel_size", "pad_mode", "stride", "dilation", "group"
        channels = self.in_channels if self._transposed else self.out_channels
        return {"out_channel": channels, "pad": self.padding, **{name: getattr(self, name) for name in names}}

    @held_operator
    def bias_add(self) -> ops.BiasAdd:
        return ops.BiasAdd(self.data_format)

    def extend_repr(self) -> str:
        names = (
            "kernel_size",
            "stride",
            "pad_mode",
            "padding",
            "dilation",
            "group",
            "has_bias",
            "weight_init",
            "bias_init",
        )
        channels = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f"{channels}, {settings}, format={self.data_format}"


class _ConvTranspose(_Conv):
    _transposed = True
    _extra: tuple[int, ...] | None

    def construct(self, x: Tensor) -> Tensor:
        bias = self.bias if self.has_bias else None
        return convolve_transposed(x, self.weight, bias, window=self._window, groups=self.group, extra=self._extra)


@kernel(MOVE)
def _append_zeros(x: Array, *, counts: tuple[int, ...]) -> Array:
    return jnp.pad(x, [(0, count) for count in (0, 0, *counts)])


class Conv1d(_Conv):
    """Layer form of `ops.conv1d`. By default it pads "same" and has no bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        window = make_window(1, kernel_size, stride, padding, dilation, pad_mode=pad_mode)
        super().__init__(
            in_channels, out_channels, window, pad_mode, padding, group, has_bias, weight_init, bias_init, "NCHW", dtype
        )

    @held_operator
    def conv2d(self) -> ops.Conv2D:
        return ops.Conv2D(**self._operator_settings())

    @held_operator
    def expand_dims(self) -> ops.ExpandDims:
        return ops.ExpandDims()

    @held_operator
    def squeeze(self) -> ops.Squeeze:
        return ops.Squeeze(2)


class Conv2d(_Conv):
    """Layer form of `ops.conv2d`. By default it pads "same" and has no bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCHW",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        window = make_window(2, kernel_size, stride, padding, dilation, pad_mode=pad_mode, data_format=data_format)
        super().__init__(
            in_channels,
            out_channels,
            window,
            pad_mode,
            padding,
            group,
            has_bias,
            weight_init,
            bias_init,
            data_format,
            dtype,
        )

    @held_operator
    def conv2d(self) -> ops.Conv2D:
        return ops.Conv2D(**self._operator_settings(), data_format=self.data_format)


class Conv3d(_Conv):
    """Layer form of `ops.conv3d`. By default it pads "same" and has no bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCDHW",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        window = make_window(3, kernel_size, stride, padding, dilation, pad_mode=pad_mode, data_format=data_format)
        super().__init__(
            in_channels,
            out_channels,
            window,
            pad_mode,
            padding,
            group,
            has_bias,
            weight_init,
            bias_init,
            data_format,
            dtype,
        )

    @held_operator
    def conv3d(self) -> ops.Conv3D:
        return ops.Conv3D(**self._operator_settings(), data_format=self.data_format)


class Conv1dTranspose(_ConvTranspose):
    """The transpose of `Conv1d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        window = make_window(1, kernel_size, stride, padding, dilation, pad_mode=pad_mode)
        super().__init__(
            in_channels, out_channels, window, pad_mode, padding, group, has_bias, weight_init, bias_init, "NCHW", dtype
        )
        self._extra = check_output_padding(0, window, pad_mode)


class Conv2dTranspose(_ConvTranspose):
    """The transpose of `Conv2d`. As in MindSpore, `output_padding` appends zeros, unlike in `ops.conv_transpose2d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        window = make_window(2, kernel_size, stride, padding, dilation, pad_mode=pad_mode)
        super().__init__(
            in_channels, out_channels, window, pad_mode, padding, group, has_bias, weight_init, bias_init, "NCHW", dtype
        )
        self.output_padding = output_padding
        self._extra = check_output_padding(0, window, pad_mode)
        self._zeros = check_output_padding(output_padding, window, pad_mode) or ()

    def construct(self, x: Tensor) -> Tensor:
        y = super().construct(x)
        return _append_zeros(y, counts=self._zeros) if any(self._zeros) else y

    @held_operator
    def conv2d_transpose(self) -> ops.Conv2DTranspose:
        return ops.Conv2DTranspose(**self._operator_settings())


class Conv3dTranspose(_ConvTranspose):
    """The transpose of `Conv3d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        output_padding: Any = 0,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCDHW",
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        check_choice("data_format", data_format, ("NCDHW",))
        window = make_window(3, kernel_size, stride, padding, dilation, pad_mode=pad_mode, data_format=data_format)
        super().__init__(
            in_channels,
            out_channels,
            window,
            pad_mode,
            padding,
            group,
            has_bias,
            weight_init,
            bias_init,
            data_format,
            dtype,
        )
        self.output_padding = output_padding
        self._extra = check_output_padding(output_padding, window, pad_mode)
