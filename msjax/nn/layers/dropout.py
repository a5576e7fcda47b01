"""Dropout as layers. Each does nothing until `set_train` is called."""

from __future__ import annotations

from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_bool, check_float, check_number, check_type
from msjax.core.aliases import DTypeLike
from msjax.core.state import write
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell
from msjax.nn.layers.held_operator import held_operator, operator, replaced
from msjax.ops.nn.dropout import drop_channels

__all__ = ["Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "DropoutExt", "Dropout2dExt"]


class Dropout(Cell):
    """Layer form of `ops.dropout`: in training, zero elements at random, and divide the rest by the share kept.

    The shape is kept. Until `set_train()` it changes nothing.

    Args:
        keep_prob: The share to *keep*: a float above 0 and at most 1. So `Dropout(0.8)` drops a fifth.
        p: The share to drop, from 0 to below 1. If it is given, `keep_prob` is ignored.
        dtype: As in MindSpore, it has no effect: the output has the input's.

    >>> dropout = nn.Dropout(p=0.75)
    >>> set(dropout(ops.ones(100)).tolist())
    {1.0}
    >>> sorted(set(dropout.set_train()(ops.ones(100)).tolist()))
    [0.0, 4.0]
    """

    dropout = held_operator(lambda self: ops.Dropout(float(self.keep_prob if self.p is None else 1 - self.p)))

    def __init__(self, keep_prob: float = 0.5, p: Any = None, dtype: DTypeLike = dtypes.float32) -> None:
        super().__init__()
        if isinstance(p, dtypes.Type):  # the second argument of 1.8
            p, dtype = None, p
        check_type("dtype", dtype, dtypes.Type)
        self.keep_prob = check_float("keep_prob", keep_prob, 0, 1, "(]") if p is None else keep_prob
        self.p = None if p is None else check_number("p", p, 0, 1, "[)")

    def construct(self, x: Tensor) -> Tensor:
        drops = bool(self.training) and self.keep_prob != 1 and self.p != 0
        if drops and replaced(self, "dropout"):
            return operator(self, "dropout")(x)[0]
        return ops.dropout(x, 1 - self.keep_prob if self.p is None else self.p, drops)

    def extend_repr(self) -> str:
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class _ChannelDropout(Cell):
    _spatial: int

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = check_number("p", p, 0, 1)

    def construct(self, x: Tensor) -> Tensor:
        if self.training and self.p and replaced(self, name := f"dropout{self._spatial}d"):
            return operator(self, name)(x)[0]
        return drop_channels(x, self.p, bool(self.training), self._spatial)

    @property
    def keep_prob(self) -> float:
        return 1.0 - self.p

    @keep_prob.setter
    def keep_prob(self, share: float) -> None:
        self.p = 1.0 - share

    def extend_repr(self) -> str:
        return f"p={self.p}"


class Dropout1d(_ChannelDropout):
    """Layer form of `ops.dropout1d`."""

    _spatial = 1

    @property
    def prob(self) -> float:
        return self.p

    @prob.setter
    def prob(self, share: float) -> None:
        self.p = share


class Dropout2d(_ChannelDropout):
    """Layer form of `ops.dropout2d`."""

    dropout2d = held_operator(lambda self: ops.Dropout2D(self.keep_prob))

    _spatial = 2


class Dropout3d(_ChannelDropout):
    """Layer form of `ops.dropout3d`."""

    dropout3d = held_operator(lambda self: ops.Dropout3D(self.keep_prob))

    _spatial = 3


class DropoutExt(Cell):
    """Layer form of `ops.dropout`, with PyTorch's arguments."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = check_number("p", p, 0, 1), check_bool("inplace", inplace)

    def _drop(self, x: Tensor) -> Tensor:
        return ops.dropout(x, self.p, bool(self.training))

    def construct(self, input: Tensor) -> Tensor:
        if not self.inplace:
            return self._drop(input)
        write(input, self._drop(input))
        return input


class Dropout2dExt(DropoutExt):
    """Layer form of `ops.dropout2d`, with PyTorch's arguments."""

    def _drop(self, x: Tensor) -> Tensor:
        return drop_channels(x, self.p, bool(self.training), 2)
