"""Layer forms of the operators that make and rearrange tensors."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_int, check_ints
from msjax.core.aliases import Axes, DTypeLike
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced

__all__ = [
    "OneHot", "Range", "Roll", "Tril", "Triu", "MatrixDiag", "MatrixDiagPart", "MatrixSetDiag",
    "PixelShuffle", "PixelUnshuffle", "ChannelShuffle",
]  # fmt: skip


class OneHot(Cell):
    """Layer form of `ops.one_hot`."""

    onehot = held_operator(lambda self: ops.OneHot(self.axis))

    def __init__(
        self,
        axis: int = -1,
        depth: int = 1,
        on_value: Any = 1.0,
        off_value: Any = 0.0,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__()
        self.axis, self.depth = check_int("axis", axis, -1), check_int("depth", depth, 0)
        self.on_value, self.off_value, self.dtype = on_value, off_value, dtype

    def construct(self, indices: Tensor) -> Tensor:
        on, off = ops.cast(self.on_value, self.dtype), ops.cast(self.off_value, self.dtype)
        if replaced(self, "onehot"):
            return operator(self, "onehot")(indices, self.depth, on, off)
        return ops.one_hot(indices, self.depth, on, off, self.axis)


class Range(Cell):
    """Layer form of `ops.arange`, in int32 or float32."""

    def __init__(self, start: float, limit: float | None = None, delta: float = 1) -> None:
        super().__init__()
        values = ops.arange(start, limit, delta)
        self.result_tensor = values if values.is_floating_point() else values.int()

    def construct(self) -> Tensor:
        return self.result_tensor.copy()


class Roll(Cell):
    """Layer form of `ops.roll`."""

    def __init__(self, shift: Any, axis: Axes) -> None:
        super().__init__()
        self.shift, self.axis = check_ints("shift", shift), check_ints("axis", axis)

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.roll(input_x, self.shift, self.axis)


class Tril(Cell):
    """Layer form of `ops.tril`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return ops.tril(x, k)


class Triu(Cell):
    """Layer form of `ops.triu`."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        return ops.triu(x, k)


class MatrixDiag(Cell):
    """Layer form of `ops.matrix_diag` for the main diagonal."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.matrix_diag(input_x)


class MatrixDiagPart(Cell):
    """Layer form of `ops.matrix_diag_part` for the main diagonal."""

    def construct(self, input_x: Tensor) -> Tensor:
        return ops.matrix_diag_part(input_x)


class MatrixSetDiag(Cell):
    """Layer form of `ops.matrix_set_diag` for the main diagonal."""

    def construct(self, input_x: Tensor, diagonal: Tensor) -> Tensor:
        return ops.matrix_set_diag(input_x, diagonal)


class PixelShuffle(Cell):
    """Layer form of `ops.pixel_shuffle`."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = check_int("upscale_factor", upscale_factor, 1)

    def construct(self, input: Tensor) -> Tensor:
        return ops.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Cell):
    """Layer form of `ops.pixel_unshuffle`."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = check_int("downscale_factor", downscale_factor, 1)

    def construct(self, input: Tensor) -> Tensor:
        return ops.pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(Cell):
    """Layer form of `ops.channel_shuffle`."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = check_int("groups", groups, 1)

    def construct(self, x: Tensor) -> Tensor:
        return ops.channel_shuffle(x, self.groups)
