"""Layers that change an image's size: by interpolation, or by moving patches into the channels."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_bool, check_int, check_ints, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.core.aliases import Ints, Shape
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = ["Upsample", "ResizeBilinear", "Unfold"]


class Upsample(Cell):
    """Layer form of `ops.interpolate`."""

    def __init__(
        self,
        size: Shape | None = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def construct(self, x: Tensor) -> Tensor:
        return ops.interpolate(
            x, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )


class ResizeBilinear(Cell):
    """Layer form of `ops.ResizeBilinear`, which takes the size, or a whole factor, with each call."""

    def __init__(self, half_pixel_centers: bool = False) -> None:
        super().__init__()
        self.half_pixel_centers = check_bool("half_pixel_centers", half_pixel_centers)

    def construct(
        self, x: Tensor, size: Shape | None = None, scale_factor: int | None = None, align_corners: bool = False
    ) -> Tensor:
        check_rank("x", x, 4)
        if (size is None) == (scale_factor is None):
            raise bad_value(f"give one of 'size' and 'scale_factor', but got {size} and {scale_factor}.")
        if size is None:
            size = [length * check_int("scale_factor", scale_factor, 1) for length in x.shape[2:]]
        return ops.ResizeBilinearV2(align_corners, self.half_pixel_centers)(x, size)


class Unfold(Cell):
    """Layer form of `ops.ExtractImagePatches`. The input is NCHW, but the settings have the form [1, h, w, 1]."""

    def __init__(self, ksizes: Ints, strides: Ints, rates: Ints, padding: str = "valid") -> None:
        super().__init__()
        size, stride, rate = (_inner(*item) for item in (("ksizes", ksizes), ("strides", strides), ("rates", rates)))
        self.extract_image_patches = ops.ExtractImagePatches(size, stride, rate, padding)

    def construct(self, input_x: Tensor) -> Tensor:
        return self.extract_image_patches(input_x)


def _inner(name: str, value: Any) -> tuple[int, ...]:
    items = check_ints(name, check_type(name, value, tuple, list), 4, 1)
    if items[0] != 1 or items[3] != 1:
        raise bad_value(f"'{name}' must have the form [1, rows, columns, 1], but got {value}.")
    return items[1:3]
