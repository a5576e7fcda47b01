"""Layers with Parameters, which are called `weight` and `bias`."""

from __future__ import annotations

import math
from typing import Any

from msjax import nn, ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_choice, check_int, check_ints, check_number, check_rank, check_type
from msjax.base.dtypes import Type
from msjax.base.errors import bad_value
from msjax.core.initializer import Uniform, initializer
from msjax.core.parameter import Parameter
from msjax.core.tensor import Tensor
from msjax.mint.nn import functional
from msjax.mint.nn.windowed import Sizes, padding_of
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator
from msjax.ops.nn.batch_normalization import normalize_batch
from msjax.ops.nn.sync_batch_norm import normalize_together
from msjax.ops.nn.windows import make_window
from msjax.runtime.process_groups import members

__all__ = [
    "Linear", "Conv1d", "Conv2d", "Conv3d", "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "GroupNorm", "LayerNorm",
    "Embedding", "PReLU", "ConvTranspose2d", "SyncBatchNorm",
]  # fmt: skip

Linear = nn.Linear
LayerNorm = nn.LayerNormExt
Embedding = nn.EmbeddingExt
PReLU = nn.PReLUExt


def _parameter(name: str, init: Any, shape: Sizes, dtype: Type | None, trained: bool = True) -> Parameter:
    return Parameter(initializer(init, shape, dtype or dtypes.float32), name, requires_grad=trained)


def _channels(in_channels: int, out_channels: int, groups: int) -> tuple[int, int, int]:
    check_int("groups", groups, 1)
    if check_int("in_channels", in_channels, 1) % groups or check_int("out_channels", out_channels, 1) % groups:
        raise bad_value(f"groups={groups} must divide in_channels={in_channels} and out_channels={out_channels}.")
    return in_channels, out_channels, groups


class _Conv(Cell):
    _rank: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.groups = _channels(in_channels, out_channels, groups)
        pad_mode, widths = padding_of(padding, stride, self._rank)
        window = make_window(self._rank, kernel_size, stride, widths, dilation, pad_mode=pad_mode)
        self.kernel_size, self.stride, self.dilation = window.size, window.stride, window.dilation
        self.padding = padding if isinstance(padding, str) else widths
        self.padding_mode = check_choice("padding_mode", padding_mode, ("zeros", "reflect", "replicate", "circular"))
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        bound = math.prod(shape[1:]) ** -0.5
        self.weight = _parameter("weight", Uniform(bound), shape, dtype)
        self.bias = _parameter("bias", Uniform(bound), out_channels, dtype) if check_bool("bias", bias) else None

    def construct(self, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            check_rank("input", check_type("input", input, Tensor), self._rank + 1, self._rank + 2)
            pad_mode, widths = padding_of(padding, self.stride, self._rank)
            window = make_window(self._rank, self.kernel_size, self.stride, widths, self.dilation, pad_mode=pad_mode)
            pairs = window.pads(window.lengths(input.shape))
            input, padding = functional.pad(input, [n for pair in pairs[::-1] for n in pair], self.padding_mode), 0
        convolve = operator(self, f"conv{self._rank}d")
        return convolve(input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_Conv):
    """Layer form of `functional.conv1d`."""

    conv1d = held_operator(lambda _: functional.conv1d)

    _rank = 1


class Conv2d(_Conv):
    """Layer form of `functional.conv2d`."""

    conv2d = held_operator(lambda _: functional.conv2d)

    _rank = 2


class Conv3d(_Conv):
    """Layer form of `functional.conv3d`."""

    conv3d = held_operator(lambda _: functional.conv3d)

    _rank = 3


class ConvTranspose2d(Cell):
    """Layer form of `functional.conv_transpose2d`. An `output_size` in the call overrides `output_padding`."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Sizes, stride: Sizes = 1, padding: Sizes = 0,
        output_padding: Sizes = 0, groups: int = 1, bias: bool = True, dilation: Sizes = 1, padding_mode: str = "zeros",
        dtype: Type | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.in_channels, self.out_channels, self.groups = _channels(in_channels, out_channels, groups)
        self.kernel_size, self.stride = check_ints("kernel_size", kernel_size, 2, 1), check_ints("stride", stride, 2, 1)
        self.padding, self.dilation = check_ints("padding", padding, 2, 0), check_ints("dilation", dilation, 2, 1)
        self.output_padding = check_ints("output_padding", output_padding, 2, 0)
        self.padding_mode = check_choice("padding_mode", padding_mode, ("zeros",))
        shape = (in_channels, out_channels // groups, *self.kernel_size)
        bound = math.prod(shape[1:]) ** -0.5
        self.weight = _parameter("weight", Uniform(bound), shape, dtype)
        self.bias = _parameter("bias", Uniform(bound), out_channels, dtype) if check_bool("bias", bias) else None

    def _padding_for(self, input: Tensor, output_size: Any) -> tuple[int, ...]:
        rows = zip(input.shape[-2:], self.kernel_size, self.stride, self.padding, self.dilation, strict=True)
        least = [(n - 1) * stride - 2 * pad + gap * (size - 1) + 1 for n, size, stride, pad, gap in rows]
        wanted = check_ints("output_size", check_ints("output_size", output_size)[-2:], 2)
        extra = tuple(n - low for n, low in zip(wanted, least, strict=True))
        if not all(0 <= n < stride for n, stride in zip(extra, self.stride, strict=True)):
            raise bad_value(f"'output_size' must be from {least} to less than a stride more, but got {output_size}.")
        return extra

    def construct(self, input: Tensor, output_size: Any = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._padding_for(input, output_size)
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        return functional.conv_transpose2d(input, self.weight, self.bias, *settings)


class _BatchNorm(Cell):
    """`momentum` is the weight of the new statistic. With None, every batch so far has the same weight."""

    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        size = self.num_features = check_int("num_features", num_features, 1)
        self.eps = check_number("eps", eps, 0)
        self.momentum = None if momentum is None else check_number("momentum", momentum, 0, 1)
        self.affine = check_bool("affine", affine)
        tracks = self.track_running_stats = check_bool("track_running_stats", track_running_stats)
        self.weight = _parameter("weight", "ones", size, dtype) if affine else None
        self.bias = _parameter("bias", "zeros", size, dtype) if affine else None
        self.running_mean = _parameter("running_mean", "zeros", size, dtype, trained=False) if tracks else None
        self.running_var = _parameter("running_var", "ones", size, dtype, trained=False) if tracks else None
        self.num_batches_tracked = Parameter(Tensor(0), "num_batches_tracked", requires_grad=False) if tracks else None

    def construct(self, input: Tensor) -> Tensor:
        check_rank("input", check_type("input", input, Tensor), *self._ranks)
        running, count = (self.running_mean, self.running_var), self.num_batches_tracked
        momentum: Any = self.momentum or 0.0
        if self.training and not self.track_running_stats:
            running = None, None
        elif self.training and count is not None:
            ops.assign_add(count, 1)
            momentum = ops.true_divide(1, count) if self.momentum is None else momentum
        return self._normalize(input, running, momentum)

    def _normalize(self, input: Tensor, running: tuple[Any, Any], momentum: Any) -> Tensor:
        from_batch = bool(self.training) or running[0] is None
        return normalize_batch(input, self.weight, self.bias, *running, from_batch, self.eps, momentum)[0]


class BatchNorm1d(_BatchNorm):
    """Layer form of `functional.batch_norm` for NC and NCW inputs."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Layer form of `functional.batch_norm` for images."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Layer form of `functional.batch_norm` for volumes."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation that trains on the statistics of all the processes in `process_group`, by default all."""

    _ranks = (2, 3, 4, 5)

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1, affine: bool = True,
        track_running_stats: bool = True, process_group: str | None = None, dtype: Type | None = None,
    ) -> None:  # fmt: skip
        super().__init__(num_features, eps, momentum, affine, track_running_stats, dtype)
        self.process_group = process_group

    def _normalize(self, input: Tensor, running: tuple[Any, Any], momentum: Any) -> Tensor:
        if not self.training or len(ranks := members(self.process_group)) == 1:
            return super()._normalize(input, running, momentum)
        given = zip((self.weight, self.bias, *running), (1.0, 0.0, 0.0, 1.0), strict=True)
        weight, bias, mean, variance = (ops.full((self.num_features,), fill) if x is None else x for x, fill in given)
        return normalize_together(input, weight, bias, mean, variance, self.eps, momentum, ranks)


class GroupNorm(Cell):
    """Layer form of `functional.group_norm`."""

    def __init__(
        self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True, dtype: Type | None = None
    ) -> None:
        super().__init__()
        self.num_groups = check_int("num_groups", num_groups, 1)
        self.num_channels = check_int("num_channels", num_channels, 1)
        if num_channels % num_groups:
            raise bad_value(f"num_groups={num_groups} must divide num_channels={num_channels}.")
        self.eps, self.affine = check_number("eps", eps, 0), check_bool("affine", affine)
        self.weight = _parameter("weight", "ones", num_channels, dtype, trained=affine)
        self.bias = _parameter("bias", "zeros", num_channels, dtype, trained=affine)

    def construct(self, input: Tensor) -> Tensor:
        return functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)
