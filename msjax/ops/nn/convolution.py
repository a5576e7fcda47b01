"""Convolution in one to three dimensions, its transpose, and its gradients."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_choice, check_int, check_ints, check_rank, check_shape, check_type, is_open
from msjax.base.dtypes import is_inexact
from msjax.base.errors import bad_value
from msjax.base.promotion import COMMON, MOVE
from msjax.base.wide_types import widest_float
from msjax.core.aliases import Ints
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.linalg.matmul import add_per_channel
from msjax.ops.nn.windows import Window, make_window, per_axis
from msjax.runtime.precision import precision

__all__ = [
    "conv1d", "conv2d", "conv3d", "Conv2D", "Conv3D",
    "conv_transpose2d", "conv3d_transpose", "Conv2DTranspose", "Conv3DTranspose",
    "Conv2DBackpropInput", "Conv2DBackpropFilter", "Conv3DBackpropInput", "Conv3DBackpropFilter",
    "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter",
]  # fmt: skip


def _fitted(x: Array, weight: Array, window: Window) -> tuple[Array, Window]:
    """Check the ranks, and return the weight and a window of its size. 1-D layers keep their weights in 4-D."""
    if window.rank == 1 and weight.ndim == 4 and weight.shape[2] == 1:
        weight = weight.squeeze(2)
    check_rank("input", x, window.rank + 2)
    check_rank("weight", weight, window.rank + 2)
    return weight, dataclasses.replace(window, size=window.lengths(weight.shape))


def _correlate(x: Array, weight: Array, window: Window, groups: int) -> Array:
    axis = -1 if window.channels_last else 1
    if x.shape[axis] != weight.shape[axis] * groups or weight.shape[0] % groups:
        raise bad_value(
            f"a weight of shape {weight.shape} in {groups} group(s) does not fit an input of shape {x.shape}. It "
            f"takes {weight.shape[axis] * groups} channels, and the groups must divide its output channels."
        )
    if not is_inexact(x.dtype):  # GPUs convolve only floats
        return (
            _correlate(x.astype(widest_float()), weight.astype(widest_float()), window, groups).round().astype(x.dtype)
        )
    space = "DHW"[-window.rank :]
    data, filters = (f"N{space}C", f"O{space}I") if window.channels_last else (f"NC{space}", f"OI{space}")
    pads = window.reach(window.lengths(x.shape))
    # On a small input, XLA's simplifier mistakes the transpose of such an axis for a group, and aborts.
    aborts = (2, 2, 1) in zip(window.size, window.stride, (low for low, _ in pads), strict=True)
    if aborts or any(is_open(*pair) for pair in pads):  # a convolution's own padding is a number
        x = lax.pad(x, x.dtype.type(0), [(low, high, 0) for low, high in window.over(x.ndim, pads, (0, 0))])
        pads = ((0, 0),) * window.rank
    return lax.conv_general_dilated(
        x,
        weight,
        window.stride,
        pads,
        None,
        window.dilation,
        (data, filters, data),
        groups,
        precision=precision("conv"),
    )


@kernel(COMMON, tuned=True, autocast="half")
def convolve(x: Array, weight: Array, bias: Array | None, *, window: Window, groups: int) -> Array:
    y = _correlate(x, *_fitted(x, weight, window), groups)
    return y if bias is None else add_per_channel(y, bias, -1 if window.channels_last else 1)


def _pull_back(function: Any, shape: tuple[int, ...], dout: Array) -> Array:
    """Apply the transpose of a linear function of an array of `shape`."""
    dtype = dout.dtype if is_inexact(dout.dtype) else widest_float()
    out, pull = jax.vjp(lambda operand: function(operand, dtype), jnp.zeros(check_size(shape), dtype))
    check_shape("dout", dout, out.shape)
    return pull(dout.astype(dtype))[0].astype(dout.dtype)


@kernel(COMMON, tuned=True)
def _input_grad(dout: Array, weight: Array, *, shape: tuple[int, ...], window: Window, groups: int) -> Array:
    return _pull_back(
        lambda x, dtype: convolve.function(x, weight.astype(dtype), None, window=window, groups=groups), shape, dout
    )


@kernel(COMMON, tuned=True)
def _weight_grad(dout: Array, x: Array, *, shape: tuple[int, ...], window: Window, groups: int) -> Array:
    return _pull_back(
        lambda w, dtype: convolve.function(x.astype(dtype), w, None, window=window, groups=groups), shape, dout
    )


@kernel(COMMON, tuned=True, autocast="half")
def convolve_transposed(
    x: Array, weight: Array, bias: Array | None, *, window: Window, groups: int, extra: tuple[int, ...] | None
) -> Array:
    """`extra` is the output padding. None rounds a stride that is longer than the kernel up, as "valid" does."""
    weight, window = _fitted(x, weight, window)
    if x.shape[1] != weight.shape[0]:
        raise bad_value(f"the input must have {weight.shape[0]} channels, but has shape {x.shape}.")
    gaps = [max(stride - span, 0) for stride, span in zip(window.stride, window.spans, strict=True)]
    covered = [(n - 1) * step + span for n, step, span in zip(x.shape[2:], window.stride, window.spans, strict=True)]
    if window.padding == "same":
        lengths = tuple(n * stride for n, stride in zip(x.shape[2:], window.stride, strict=True))
    else:
        axes = zip(covered, window.padding, extra or gaps, strict=True)
        lengths = tuple(length - low - high + more for length, (low, high), more in axes)
    if any(length < 1 for length in lengths):
        raise bad_value(f"the output would have size {lengths} for an input of shape {x.shape}. Use less padding.")
    # Output padding can reach past the last window. A negative pad at that end keeps the number of windows.
    ends = zip(covered, lengths, window.pads(lengths), strict=True)
    pads = tuple((low, cover - length - low) for cover, length, (low, _) in ends)
    shape = (x.shape[0], weight.shape[1] * groups, *lengths)
    y = _input_grad.function(x, weight, shape=shape, window=dataclasses.replace(window, padding=pads), groups=groups)
    return y if bias is None else add_per_channel(y, bias, 1)


def check_output_padding(value: Any, window: Window, pad_mode: str = "pad") -> tuple[int, ...] | None:
    """Return the `extra` of `convolve_transposed`."""
    extra = per_axis("output_padding", value, window.rank, low=0)
    if any(more >= max(limits) for more, *limits in zip(extra, window.stride, window.dilation, strict=True)):
        raise bad_value(f"'output_padding' must be less than the stride or the dilation, but got {value}.")
    if pad_mode.lower() != "pad" and any(extra):
        raise bad_value(f"'output_padding' must be 0 with pad_mode={pad_mode!r}, but got {value}. Set pad_mode='pad'.")
    return extra if pad_mode.lower() == "pad" else None


def _conv(
    rank: int, x: Tensor, weight: Tensor, bias: Any, stride: Any, mode: str, padding: Any, dilation: Any, groups: int
) -> Tensor:
    window = make_window(rank, 1, stride, padding, dilation, pad_mode=mode)
    return convolve(x, weight, bias, window=window, groups=check_int("groups", groups, 1))


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    pad_mode: str = "valid",
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate an NCW input with a weight of shape (out, in / groups, width)."""
    return _conv(1, input, weight, bias, stride, pad_mode, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    pad_mode: str = "valid",
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate a batch of images with a bank of filters.

    Args:
        input: Shape `(N, C, H, W)`.
        weight: Shape `(filters, C / groups, kH, kW)`.
        bias: Shape `(filters,)`, or None.
        stride: The step between windows: one int, or `(rows, columns)`.
        pad_mode: "valid" pads nothing, "same" keeps `ceil(H / stride)` rows, and "pad" uses `padding`.
        padding: One int, `(rows, columns)` or `(top, bottom, left, right)`.
        dilation: The step between a filter's taps: one int, or `(rows, columns)`.
        groups: The channels and the filters are cut into this many parts, which do not mix.

    Returns:
        Shape `(N, filters, H', W')`.

    >>> ops.conv2d(ops.ones((1, 3, 8, 8)), ops.ones((4, 3, 3, 3)), pad_mode="same").shape
    (1, 4, 8, 8)
    """
    return _conv(2, input, weight, bias, stride, pad_mode, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    pad_mode: str = "valid",
    padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate an NCDHW input with a weight of shape (out, in / groups, depth, height, width)."""
    return _conv(3, input, weight, bias, stride, pad_mode, padding, dilation, groups)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """Apply the transpose of `conv2d`, with a weight of shape (in, out / groups, height, width)."""
    window = make_window(2, 1, stride, padding, dilation)
    extra = check_output_padding(output_padding, window)
    return convolve_transposed(input, weight, bias, window=window, groups=check_int("groups", groups, 1), extra=extra)


def conv3d_transpose(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: Ints = 0,
    stride: Ints = 1,
    dilation: Ints = 1,
    group: int = 1,
    output_padding: Ints = 0,
) -> Tensor:
    """Apply the transpose of `conv3d`, with a weight of shape (in, out / group, depth, height, width)."""
    window = make_window(3, 1, stride, padding, dilation, pad_mode=pad_mode)
    extra = check_output_padding(output_padding, window, pad_mode)
    return convolve_transposed(inputs, weight, None, window=window, groups=check_int("group", group, 1), extra=extra)


class _Convolution(Primitive):
    """Reads the attributes that `prim_attr_register` has stored."""

    _rank = 2
    out_channel: int
    kernel_size: Any
    pad_mode: str
    pad: Any
    stride: Any
    dilation: Any
    group: int
    data_format: str | None = None

    def _configure(self, mode: int = 1) -> None:
        check_choice("mode", self.attrs["mode"], (mode,))
        for name in self.attrs.keys() & {"in_channel", "out_channel", "channel_multiplier", "group"}:
            check_int(name, self.attrs[name], 1)
        self.kernel_size = self._sliding().size

    def _sliding(self) -> Window:
        window = make_window(
            self._rank, self.kernel_size, self.stride, self.pad, self.dilation,
            pad_mode=self.pad_mode, data_format=self.data_format,
        )  # fmt: skip
        pad_list = vars(self)["pad_list"] if "pad_list" in self._init_attrs else None
        if pad_list is not None and any(check_ints("pad_list", pad_list)):
            return dataclasses.replace(window, padding=make_window(self._rank, 1, 1, pad_list).padding)
        return window

    def _forward(self, x: Tensor, weight: Tensor) -> Tensor:
        shape, window = check_type("weight", weight, Tensor).shape, self._sliding()
        if shape[:1] != (self.out_channel,) or window.lengths(shape) != window.size:
            raise bad_value(
                f"'weight' must have {self.out_channel} filters of size {window.size}, but has shape {shape}."
            )
        return convolve(x, weight, None, window=window, groups=self.group)

    def _backward(self, gradient: Any, dout: Tensor, other: Tensor, shape: Any) -> Tensor:
        sizes = check_ints("size", shape, self._rank + 2, 0)
        return gradient(dout, other, shape=sizes, window=self._sliding(), groups=self.group)


class Conv2D(_Convolution):
    """Operator form of `conv2d`, without a bias. With "NHWC" the weight's channels come last too."""

    @prim_attr_register
    def __init__(
        self,
        out_channel: int,
        kernel_size: Ints,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Ints = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        self._configure()

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return self._forward(x, weight)


class Conv3D(_Convolution):
    """Operator form of `conv3d`, without a bias."""

    _rank = 3

    @prim_attr_register
    def __init__(
        self,
        out_channel: int,
        kernel_size: Ints,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Ints = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        group: int = 1,
        data_format: str = "NCDHW",
    ) -> None:
        self._configure()

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return self._forward(x, weight)


class Conv2DBackpropInput(_Convolution):
    """The gradient of `Conv2D` for an input of shape `input_size`."""

    @prim_attr_register
    def __init__(
        self,
        out_channel: int,
        kernel_size: Ints,
        pad_mode: str = "valid",
        pad: Ints = 0,
        pad_list: Any = None,
        mode: int = 1,
        stride: Ints = 1,
        dilation: Ints = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        self._configure()

    def __call__(self, dout: Tensor, weight: Tensor, input_size: Any) -> Tensor:
        return self._backward(_input_grad, dout, weight, input_size)


class Conv2DTranspose(Conv2DBackpropInput):
    """The transpose of `Conv2D`, which is its gradient for the input."""


class Conv2DBackpropFilter(_Convolution):
    """The gradient of `Conv2D` for a weight of shape `filter_size`."""

    @prim_attr_register
    def __init__(
        self,
        out_channel: int,
        kernel_size: Ints,
        pad_mode: str = "valid",
        pad: Ints = 0,
        pad_list: Any = (0, 0, 0, 0),
        mode: int = 1,
        stride: Ints = (1, 1),
        dilation: Ints = (1, 1, 1, 1),
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        self._configure()

    def __call__(self, dout: Tensor, x: Tensor, filter_size: Any) -> Tensor:
        return self._backward(_weight_grad, dout, x, filter_size)


class Conv3DBackpropInput(_Convolution):
    """The gradient of `Conv3D` for an input of shape `input_size`."""

    _rank = 3

    @prim_attr_register
    def __init__(
        self,
        out_channel: int,
        kernel_size: Ints,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Ints = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        group: int = 1,
        data_format: str = "NCDHW",
    ) -> None:
        self._configure()

    def __call__(self, weight: Tensor, dout: Tensor, input_size: Any) -> Tensor:
        return self._backward(_input_grad, dout, weight, input_size)


class Conv3DBackpropFilter(_Convolution):
    """The gradient of `Conv3D` for a weight of shape `filter_size`."""

    _rank = 3

    @prim_attr_register
    def __init__(
        self,
        out_channel: int,
        kernel_size: Ints,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Ints = 0,
        stride: Ints = (1, 1, 1, 1, 1),
        dilation: Ints = (1, 1, 1, 1, 1),
        group: int = 1,
        data_format: str = "NCDHW",
    ) -> None:
        self._configure()

    def __call__(self, x: Tensor, dout: Tensor, filter_size: Any) -> Tensor:
        return self._backward(_weight_grad, dout, x, filter_size)


class Conv3DTranspose(_Convolution):
    """Operator form of `conv3d_transpose`."""

    _rank = 3

    @prim_attr_register
    def __init__(
        self,
        in_channel: int,
        out_channel: int,
        kernel_size: Ints,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Ints = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        group: int = 1,
        output_padding: Ints = 0,
        data_format: str = "NCDHW",
    ) -> None:
        self.output_padding = output_padding
        self._configure()
        self._extra_size(self._sliding())

    def _extra_size(self, window: Window) -> tuple[int, ...] | None:
        check_choice("data_format", self.data_format, ("NCDHW",))
        return check_output_padding(self.output_padding, window, self.pad_mode)

    def __call__(self, dout: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        window = self._sliding()
        check_shape("weight", check_type("weight", weight, Tensor), (*weight.shape[:2], *window.size))
        return convolve_transposed(dout, weight, bias, window=window, groups=self.group, extra=self._extra_size(window))


@kernel(MOVE)
def _regroup(weight: Array, *, first: int, second: int) -> Array:
    """Convert a depthwise weight between (multiplier, channels, ...) and the grouped layout, either way."""
    check_rank("weight", weight, 4)
    size = weight.shape[2:]
    return weight.reshape(first, -1, *size).swapaxes(0, 1).reshape(-1, second, *size)


class _Depthwise(_Convolution):
    channel_multiplier: int

    def _grouped(self, weight: Tensor) -> Tensor:
        check_shape("weight", weight, (self.channel_multiplier, *weight.shape[1:2], *self._sliding().size))
        return _regroup(weight, first=self.channel_multiplier, second=1)


class DepthwiseConv2dNative(_Depthwise):
    """Convolve each channel alone, with a weight of shape (multiplier, channels, height, width)."""

    @prim_attr_register
    def __init__(
        self,
        channel_multiplier: int,
        kernel_size: Ints,
        mode: int = 3,
        pad_mode: str = "valid",
        pad: Ints = 0,
        stride: Ints = 1,
        dilation: Ints = 1,
        group: int = 1,
    ) -> None:
        self._configure(mode=3)

    def __call__(self, x: Tensor, weight: Tensor) -> Tensor:
        return convolve(x, self._grouped(weight), None, window=self._sliding(), groups=weight.shape[1])


class _DepthwiseGrad(_Depthwise):
    @prim_attr_register
    def __init__(
        self,
        channel_multiplier: int,
        kernel_size: Any,
        pad_mode: str = "valid",
        pad: Any = 0,
        pad_list: Any = (0, 0, 0, 0),
        mode: int = 3,
        stride: Any = 1,
        dilation: Any = 1,
        group: int = 1,
    ) -> None:
        self._configure(mode=3)


class DepthwiseConv2dNativeBackpropInput(_DepthwiseGrad):
    """The gradient of `DepthwiseConv2dNative` for its input."""

    def __call__(self, input_size: Any, weight: Tensor, dout: Tensor) -> Tensor:
        shape = check_ints("input_size", input_size, 4, 0)
        return _input_grad(dout, self._grouped(weight), shape=shape, window=self._sliding(), groups=shape[1])


class DepthwiseConv2dNativeBackpropFilter(_DepthwiseGrad):
    """The gradient of `DepthwiseConv2dNative` for its weight."""

    def __call__(self, x: Tensor, filter_size: Any, dout: Tensor) -> Tensor:
        multiplier, channels, *size = check_ints("filter_size", filter_size, 4, 1)
        grouped = _weight_grad(
            dout, x, shape=(multiplier * channels, 1, *size), window=self._sliding(), groups=channels
        )
        return _regroup(grouped, first=channels, second=channels)
