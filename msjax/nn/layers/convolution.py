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
from msjax.core.aliases import Init, Ints
from msjax.core.dispatch import kernel
from msjax.core.initializer import initializer
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.nn.layers.linear import default_inits
from msjax.nn.layers.windows import window_for
from msjax.ops.nn.convolution import check_output_padding, convolve, convolve_transposed
from msjax.ops.nn.windows import Window, make_window

__all__ = ["Conv1d", "Conv2d", "Conv3d", "Conv1dTranspose", "Conv2dTranspose", "Conv3dTranspose"]


class _Conv(Cell):
    """Holds the weights. As in MindSpore, a 1-D layer stores those and its settings as a 2-D layer of height 1."""

    _rank: int
    _operator: str  # the name of the held operator that convolves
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
        self.pad_mode, self.data_format = pad_mode, data_format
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
        bias_init = default_bias if has_bias or versions.before("default_inits") else bias_init
        self.weight = Parameter(initializer(weight_init, shape, dtype), "weight")
        self.bias = Parameter(initializer(bias_init, out_channels, dtype), "bias") if has_bias else None
        vars(self).update(weight_init=weight_init, bias_init=bias_init)  # not registered, even if they are Parameters

    @property
    def _window(self) -> Window:
        settings = self.kernel_size, self.stride, self.padding, self.dilation
        return window_for(self._rank, *settings, self.pad_mode, False, None if self._rank == 1 else self.data_format)

    def construct(self, x: Tensor) -> Tensor:
        if not replaced(self, self._operator, "bias_add"):
            return self._convolve(x, self.bias if self.has_bias else None)
        y = self._by_operator(x.unsqueeze(2) if self._rank == 1 else x)
        y = operator(self, "bias_add")(y, self.bias) if self.has_bias else y
        return y.squeeze(2) if self._rank == 1 else y

    def _convolve(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return convolve(x, self.weight, bias, window=self._window, groups=self.group)

    def _by_operator(self, x: Tensor) -> Tensor:
        return operator(self, self._operator)(x, self.weight)

    def _operator_settings(self) -> dict[str, Any]:
        window, height = self._window, (1,) * (self._rank == 1)
        sides = () if window.padding == "same" else tuple(side for pair in window.padding for side in pair)
        return {
            "out_channel": self.in_channels if self._transposed else self.out_channels,
            "kernel_size": height + window.size,
            "stride": height + window.stride,
            "dilation": height + window.dilation,
            "pad_mode": self.pad_mode,
            "pad": (0, 0) * len(height) + sides if any(sides) else 0,
            "group": self.group,
        }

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
    _operator = "conv2d_transpose"

    def _extra(self) -> tuple[int, ...] | None:
        return (0,) * self._rank if self.pad_mode.lower() == "pad" else None

    def _convolve(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return convolve_transposed(x, self.weight, bias, window=self._window, groups=self.group, extra=self._extra())

    def _by_operator(self, x: Tensor) -> Tensor:
        window, mode = self._window, self.pad_mode.lower()
        lengths = x.shape[-self._rank :]
        axes = zip(lengths, window.stride, window.spans, window.pads(lengths), strict=True)
        if mode == "pad":
            sizes = [(length - 1) * stride + span - sum(pads) for length, stride, span, pads in axes]
        else:
            sizes = [length * stride + (mode == "valid") * max(span - stride, 0) for length, stride, span, _ in axes]
        shape = (x.shape[0], self.out_channels, *x.shape[2 : -self._rank], *sizes)
        return operator(self, self._operator)(x, self.weight, shape)


@kernel(MOVE)
def _append_zeros(x: Array, *, counts: tuple[int, ...]) -> Array:
    return jnp.pad(x, [(0, count) for count in (0, 0, *counts)])


class Conv1d(_Conv):
    """Layer form of `ops.conv1d`. By default it pads "same" and has no bias.

    It maps `(N, in_channels, L)` to `(N, out_channels, L')`. The arguments are those of `Conv2d`, with one int for
    each of `kernel_size`, `stride`, `padding` and `dilation`. Its `weight` has four axes:
    `(out_channels, in_channels / group, 1, kernel_size)`.

    >>> nn.Conv1d(3, 4, 5, pad_mode="pad", padding=1)(ops.ones((2, 3, 10))).shape
    (2, 4, 8)
    """

    _rank, _operator = 1, "conv2d"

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
        weight_init: Init | None = None,
        bias_init: Init | None = None,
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
    """Layer form of `ops.conv2d`. By default it pads "same" and has no bias.

    It maps `(N, in_channels, H, W)` to `(N, out_channels, H', W')`. Its `weight` has the shape
    `(out_channels, in_channels / group, kH, kW)`.

    Args:
        in_channels: The channels of the input.
        out_channels: The number of filters.
        kernel_size: One int, or `(kH, kW)`.
        stride: The step between windows: one int, or `(rows, columns)`.
        pad_mode: "same" keeps `ceil(H / stride)` rows, and puts an odd pad at the bottom and right. "valid" pads
            nothing. "pad" uses `padding`.
        padding: One int, or `(top, bottom, left, right)`. Anything but 0 needs `pad_mode="pad"`.
        dilation: The step between a filter's taps: one int, or `(rows, columns)`.
        group: The channels are cut into this many parts, each with its own filters. It divides both counts of
            channels, and `group=in_channels` is a depthwise convolution.
        has_bias: Whether to add a `bias` of shape `(out_channels,)`.
        weight_init: Anything that `initializer` takes. None is uniform within `1 / sqrt(fan_in)`, or before 2.1
            normal with a deviation of 0.01.
        bias_init: The same for the bias. Before 2.1, None is zeros.
        data_format: "NCHW", or "NHWC" to have the channels last, in the weight too.
        dtype: The dtype of the Parameters.

    >>> images = ops.ones((1, 3, 8, 8))
    >>> nn.Conv2d(3, 4, 3, stride=2)(images).shape
    (1, 4, 4, 4)
    >>> nn.Conv2d(3, 4, 3, pad_mode="valid")(images).shape
    (1, 4, 6, 6)
    """

    _rank, _operator = 2, "conv2d"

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
        weight_init: Init | None = None,
        bias_init: Init | None = None,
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

    _rank, _operator = 3, "conv3d"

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
        weight_init: Init | None = None,
        bias_init: Init | None = None,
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

    _rank = 1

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
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        window = make_window(1, kernel_size, stride, padding, dilation, pad_mode=pad_mode)
        super().__init__(
            in_channels, out_channels, window, pad_mode, padding, group, has_bias, weight_init, bias_init, "NCHW", dtype
        )

    @held_operator
    def conv2d_transpose(self) -> ops.Conv2DBackpropInput:
        return ops.Conv2DBackpropInput(**self._operator_settings())

    expand_dims, squeeze = Conv1d.expand_dims, Conv1d.squeeze


class Conv2dTranspose(_ConvTranspose):
    """The transpose of `Conv2d`. As in MindSpore, `output_padding` appends zeros, unlike in `ops.conv_transpose2d`.

    It maps `(N, in_channels, H, W)` to `(N, out_channels, H', W')`. Its `weight` has the shape
    `(in_channels, out_channels / group, kH, kW)`. The arguments not listed here are those of `Conv2d`.

    Args:
        stride: The factor of enlargement: one int, or `(rows, columns)`.
        pad_mode: "same" gives `H * stride` rows. With `span = dilation * (kH - 1) + 1`, "valid" gives
            `H * stride + max(span - stride, 0)`, and "pad" gives `(H - 1) * stride + span - top - bottom`.
        padding: What to cut off the result: one int, or `(top, bottom, left, right)`. It needs `pad_mode="pad"`.
        output_padding: Zeros to add at the bottom and right: one int, or `(rows, columns)`.

    >>> nn.Conv2dTranspose(3, 4, 4, stride=2, pad_mode="pad", padding=1)(ops.ones((1, 3, 5, 5))).shape
    (1, 4, 10, 10)
    """

    _rank = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        pad_mode: str = "same",
        padding: Ints = 0,
        output_padding: Ints = 0,
        dilation: Ints = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: dtypes.Type = dtypes.float32,
    ) -> None:
        window = make_window(2, kernel_size, stride, padding, dilation, pad_mode=pad_mode)
        super().__init__(
            in_channels, out_channels, window, pad_mode, padding, group, has_bias, weight_init, bias_init, "NCHW", dtype
        )
        self.output_padding = output_padding
        check_output_padding(output_padding, window, pad_mode)

    def construct(self, x: Tensor) -> Tensor:
        y = super().construct(x)
        zeros = self.output_padding != 0 and check_output_padding(self.output_padding, self._window, self.pad_mode)
        return _append_zeros(y, counts=zeros) if zeros and any(zeros) else y

    @held_operator
    def conv2d_transpose(self) -> ops.Conv2DTranspose:
        return ops.Conv2DTranspose(**self._operator_settings())


class Conv3dTranspose(_ConvTranspose):
    """The transpose of `Conv3d`."""

    _rank, _operator = 3, "conv3d_transpose"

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
        output_padding: Ints = 0,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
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
        check_output_padding(output_padding, window, pad_mode)

    def _extra(self) -> tuple[int, ...] | None:
        return check_output_padding(self.output_padding, self._window, self.pad_mode)

    _by_operator = _Conv._by_operator

    @held_operator
    def conv3d_transpose(self) -> ops.Conv3DTranspose:
        settings: dict[str, Any] = self._operator_settings() | {"out_channel": self.out_channels}
        return ops.Conv3DTranspose(self.in_channels, **settings, output_padding=self.output_padding)
