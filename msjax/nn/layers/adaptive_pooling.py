"""Pooling layers with a given output size, and the inverse of max pooling."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_ints, check_type
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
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

    adaptive_avgpool2d = held_operator(lambda self: ops.AdaptiveAvgPool2D(self.output_size))

    _rank = 2

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "adaptive_avgpool2d", lambda x: ops.adaptive_avg_pool2d(x, self.output_size))(input)


class AdaptiveAvgPool3d(_Adaptive):
    """Layer form of `ops.adaptive_avg_pool3d`."""

    adaptive_avg_pool3d = held_operator(lambda self: ops.AdaptiveAvgPool3D(self.output_size))

    _rank = 3

    def construct(self, input: Tensor) -> Tensor:
        return operator(self, "adaptive_avg_pool3d", lambda x: ops.adaptive_avg_pool3d(x, self.output_size))(input)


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

    adaptive_max_pool3d = held_operator(lambda _: ops.AdaptiveMaxPool3D())

    _rank = 3

    def construct(self, input: Tensor) -> Any:
        if replaced(self, "adaptive_max_pool3d"):
            sizes = Tensor(check_ints("output_size", self.output_size, 3), dtypes.int32)
            results = operator(self, "adaptive_max_pool3d")(input, sizes)
            return results if self.return_indices else results[0]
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

    def _samples(self, x: Tensor, rank: int) -> Tensor | None:
        if self._random_samples is not None or self.training:
            return self._random_samples
        return ops.full((*check_type("input", x, Tensor).shape[:-rank], rank), 0.5)


class FractionalMaxPool2d(_Fractional):
    """Layer form of `ops.fractional_max_pool2d`. In evaluation each sample that is not given is 0.5."""

    def construct(self, input: Tensor) -> Any:
        return ops.fractional_max_pool2d(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices, self._samples(input, 2)
        )


class FractionalMaxPool3d(_Fractional):
    """Layer form of `ops.fractional_max_pool3d`. In evaluation each sample that is not given is 0.5."""

    def construct(self, input: Tensor) -> Any:
        return ops.fractional_max_pool3d(
            input, self.kernel_size, self.output_size, self.output_ratio, self.return_indices, self._samples(input, 3)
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
