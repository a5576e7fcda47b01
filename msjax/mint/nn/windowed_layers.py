"""Layers without Parameters that pool, cut, assemble or resize images."""

from __future__ import annotations

from typing import Any

from msjax.core.tensor import Tensor
from msjax.mint.nn import functional
from msjax.mint.nn.windowed import Sizes
from msjax.nn.cell.cell import Cell

__all__ = ["AdaptiveMaxPool1d", "Unfold", "Fold", "UpsamplingNearest2d", "UpsamplingBilinear2d"]


class AdaptiveMaxPool1d(Cell):
    """Layer form of `functional.adaptive_max_pool1d`."""

    def __init__(self, output_size: Sizes, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def construct(self, input: Tensor) -> Any:
        return functional.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class Unfold(Cell):
    """Layer form of `functional.unfold`."""

    def __init__(self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def construct(self, input: Tensor) -> Tensor:
        return functional.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Cell):
    """Layer form of `functional.fold`."""

    def __init__(
        self, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def construct(self, input: Tensor) -> Tensor:
        return functional.fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)


class _Upsampling(Cell):
    def __init__(self, size: Sizes | None = None, scale_factor: Any = None) -> None:
        super().__init__()
        self.size, self.scale_factor = size, scale_factor


class UpsamplingNearest2d(_Upsampling):
    """Resize images by repeating pixels."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.interpolate(input, self.size, self.scale_factor, "nearest")


class UpsamplingBilinear2d(_Upsampling):
    """Resize images bilinearly, with the corners aligned."""

    def construct(self, input: Tensor) -> Tensor:
        return functional.interpolate(input, self.size, self.scale_factor, "bilinear", align_corners=True)
