"""Pooling layers with a given output size, and the inverse of max pooling."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_bool
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.ops.nn.adaptive_pooling import check_output_size

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d", "AdaptiveMaxPool2d", "AdaptiveMaxPool3d",
    "FractionalMaxPool2d", "FractionalMaxPool3d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d",
]  # fmt: skip


class _Adaptive(Cell):
    _rank: int

    def __init__(self, output_size: Any) -> None:
        super().__init__()
        check_output_size(output_size, self._rank)
        self.output_size = output_size

    def extend_repr(self) -> str:
        return f"output_size={self.output_size}"


class _AdaptiveWithIndices(_Adaptive):
    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = check_bool("return_indices", return_indices)


class AdaptiveAvgPool1d(_Adaptive):
    """Layer form of `ops.adaptive_avg_pool1d`."""

    _rank = 1

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_Adaptive):
    """Layer form of `ops.adaptive_avg_pool2d`."""

    _rank = 2

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(_Adaptive):
    """Layer form of `ops.adaptive_avg_pool3d`."""

    _rank = 3

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_avg_pool3d(input, self.output_size)


class AdaptiveMaxPool1d(_Adaptive):
    """Layer form of `ops.adaptive_max_pool1d`."""

    _rank = 1

    def construct(self, input: Tensor) -> Tensor:
        return ops.adaptive_max_pool1d(input, self.output_size)


class AdaptiveMaxPool2d(_AdaptiveWithIndices):
    """Layer form of `ops.adaptive_max_pool2d`."""

    _rank = 2

    def construct(self, input: Tensor) -> Any:
        return ops.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3d(_AdaptiveWithIndices):
    """Layer form of `ops.adaptive_max_pool3d`."""

    _rank = 3

    def construct(self, input: Tensor) -> Any:
        return ops.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class _Fractional(Cell):
    def __init__(
        self,
        kernel_size: Any,
        output_size: Any = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.output_size, self.output_ratio = kernel_size, output_size, output_ratio
        self.return_indices, self._random_samples = return_indices, _random_samples


class FractionalMaxPool2d(_Fractional):
    """Layer form of `ops.fractional_max_pool2d`."""

    def construct(self, input: Tensor) -> Any:
        return ops.fractional_max_pool2d(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices, self._random_samples
        )


class FractionalMaxPool3d(_Fractional):
    """Layer form of `ops.fractional_max_pool3d`."""

    def construct(self, input: Tensor) -> Any:
        return ops.fractional_max_pool3d(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices, self._random_samples
        )


class _Unpool(Cell):
    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding


class MaxUnpool1d(_Unpool):
    """Layer form of `ops.max_unpool1d`."""

    def construct(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return ops.max_unpool1d(x, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool2d(_Unpool):
    """Layer form of `ops.max_unpool2d`."""

    def construct(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return ops.max_unpool2d(x, indices, self.kernel_size, self.stride, self.padding, output_size)


class MaxUnpool3d(_Unpool):
    """Layer form of `ops.max_unpool3d`."""

    def construct(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return ops.max_unpool3d(x, indices, self.kernel_size, self.stride, self.padding, output_size)
