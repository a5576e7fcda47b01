"""Padding layers."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base.checks import check_choice, check_ints, check_number, check_type
from msjax.base.errors import bad_value
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.ops.array.padding import check_pairs

__all__ = [
    "Pad", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d", "ZeroPad2d",
    "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d",
]  # fmt: skip


class Pad(Cell):
    """Pad every axis, from the first, by a pair of widths. Each size grows by the sum of its pair.

    Args:
        paddings: A tuple with `(before, after)` for each axis.
        mode: "CONSTANT" adds zeros. "REFLECT" mirrors the values around the edge, and "SYMMETRIC" repeats the edge
            too, as `ops.mirror_pad` does.

    >>> nn.Pad(((0, 0), (1, 2)))(Tensor([[1, 2, 3]])).tolist()
    [[0, 1, 2, 3, 0, 0]]
    >>> nn.Pad(((0, 0), (1, 2)), "REFLECT")(Tensor([[1, 2, 3]])).tolist()
    [[2, 1, 2, 3, 2, 1]]
    """

    pad = held_operator(lambda self: ops.Pad(self.paddings) if self.mode == "CONSTANT" else ops.MirrorPad(self.mode))

    def __init__(self, paddings: Any, mode: str = "CONSTANT") -> None:
        super().__init__()
        self.mode = check_choice("mode", mode, ("CONSTANT", "REFLECT", "SYMMETRIC"))
        self.paddings = check_pairs("paddings", check_type("paddings", paddings, tuple))

    def construct(self, x: Tensor) -> Tensor:
        if replaced(self, "pad"):
            return operator(self, "pad")(x, *(() if self.mode == "CONSTANT" else (Tensor(self.paddings),)))
        return ops.pad(x, self.paddings) if self.mode == "CONSTANT" else ops.mirror_pad(x, self.paddings, self.mode)


class PadLastAxes(Cell):
    """Layer form of `ops.pad`. `padding` is one width for every side, or two for each axis from the last."""

    _axes: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: int | tuple[int, ...]) -> None:
        super().__init__()
        widths = check_ints("padding", check_type("padding", padding, int, tuple))
        self.padding: Any = widths * (2 * self._axes) if isinstance(padding, int) else widths
        if len(self.padding) % 2 or len(self.padding) > 2 * self._axes:
            raise bad_value(f"'padding' must be an int, or two for each of up to {self._axes} axes, but is {padding}.")

    def construct(self, x: Tensor) -> Tensor:
        widths = (self.padding,) * (2 * self._axes) if isinstance(self.padding, int) else self.padding
        return ops.pad(x, widths, self._mode, self.value)


class _ConstantPad(PadLastAxes):
    def __init__(self, padding: int | tuple[int, ...], value: float) -> None:
        super().__init__(padding)
        self.value = check_number("value", value)


class ConstantPad1d(_ConstantPad):
    """Pad the last axis with `value`."""

    _axes = 1


class ConstantPad2d(_ConstantPad):
    """Pad the last two axes with `value`."""

    _axes = 2


class ConstantPad3d(_ConstantPad):
    """Pad the last three axes with `value`."""

    _axes = 3


class ReflectionPad1d(PadLastAxes):
    """Pad the last axis by reflection about the edge."""

    _axes, _mode = 1, "reflect"


class ReflectionPad2d(PadLastAxes):
    """Pad the last two axes by reflection about the edge."""

    _axes, _mode = 2, "reflect"


class ReflectionPad3d(PadLastAxes):
    """Pad the last three axes by reflection about the edge."""

    _axes, _mode = 3, "reflect"


class ReplicationPad1d(PadLastAxes):
    """Pad the last axis with copies of the edge."""

    _axes, _mode = 1, "replicate"


class ReplicationPad2d(PadLastAxes):
    """Pad the last two axes with copies of the edge."""

    _axes, _mode = 2, "replicate"


class ReplicationPad3d(PadLastAxes):
    """Pad the last three axes with copies of the edge."""

    _axes, _mode = 3, "replicate"


class ZeroPad2d(PadLastAxes):
    """Pad the last two axes with zeros."""

    _axes = 2
