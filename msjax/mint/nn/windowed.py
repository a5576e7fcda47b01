"""Convolution and pooling. The batch axis may be left out, and a pool steps by its own size by default."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_choice, check_ints, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.ops.nn.windows import per_axis

__all__ = [
    "conv1d", "conv2d", "conv3d", "conv_transpose2d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "max_pool2d",
    "max_unpool2d", "adaptive_max_pool1d",
]  # fmt: skip

Sizes = int | Sequence[int]


def _batched(function: Callable[..., Tensor], rank: int, x: Tensor, *arguments: Any) -> Tensor:
    check_rank("input", check_type("input", x, Tensor), rank + 1, rank + 2)
    return function(x, *arguments) if x.ndim == rank + 2 else function(x[None], *arguments)[0]


def padding_of(padding: Sizes | str, stride: Sizes, rank: int) -> tuple[str, Sizes]:
    """Return the `pad_mode` and `padding` of `ops` for a padding that is widths, "same" or "valid"."""
    if not isinstance(padding, str):
        return "pad", per_axis("padding", padding, rank, low=0)
    if check_choice("padding", padding, ("same", "valid")) == "same" and max(check_ints("stride", stride)) > 1:
        raise bad_value(f"padding='same' needs a stride of 1, but got {stride}. Give the padding as numbers.")
    return padding, 0


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate sequences with filters. `padding` is widths, "same" or "valid"."""
    return _batched(ops.conv1d, 1, input, weight, bias, stride, *padding_of(padding, stride, 1), dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate images with filters. `padding` is widths, "same" or "valid"."""
    return _batched(ops.conv2d, 2, input, weight, bias, stride, *padding_of(padding, stride, 2), dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate volumes with filters. `padding` is widths, "same" or "valid"."""
    return _batched(ops.conv3d, 3, input, weight, bias, stride, *padding_of(padding, stride, 3), dilation, groups)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """Return the transpose of `conv2d`, which spreads each pixel over a window."""
    return _batched(ops.conv_transpose2d, 2, input, weight, bias, stride, padding, output_padding, groups, dilation)


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return the mean of each window of sequences."""
    settings = kernel_size, stride or kernel_size, padding, ceil_mode, count_include_pad
    return _batched(ops.avg_pool1d, 1, input, *settings)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the mean of each window of images, or its sum over `divisor_override`."""
    settings = kernel_size, stride or kernel_size, padding, ceil_mode, count_include_pad, divisor_override or 0
    return _batched(ops.avg_pool2d, 2, input, *settings)


def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the mean of each window of volumes, or its sum over `divisor_override`."""
    settings = kernel_size, stride or kernel_size, padding, ceil_mode, count_include_pad, divisor_override or 0
    return _batched(ops.avg_pool3d, 3, input, *settings)


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the maximum of each window, and on request its index in the flattened image."""
    return ops.max_pool2d(input, kernel_size, stride, padding, dilation, return_indices, ceil_mode)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima of `max_pool2d` back at their indices, among zeros."""
    return ops.max_unpool2d(input, indices, kernel_size, stride, padding, output_size)


def adaptive_max_pool1d(input: Tensor, output_size: Sizes, return_indices: bool = False) -> Any:
    """Return the maxima of `output_size` even stretches of sequences, and on request their indices."""
    check_rank("input", check_type("input", input, Tensor), 2, 3)
    (length,) = check_ints("output_size", output_size, 1)
    found = ops.adaptive_max_pool2d(input[..., None, :], (1, length), return_indices)
    return tuple(x[..., 0, :] for x in found) if return_indices else found[..., 0, :]
