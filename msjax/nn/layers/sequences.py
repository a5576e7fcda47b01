"""Layers over the steps of a sequence: applying a layer to each, and collecting a tensor from each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_axis, check_bool, check_int, check_ints, check_rank, check_shape, check_type
from msjax.base.dtypes import Type, int64
from msjax.base.errors import Unstageable, bad_value, named
from msjax.core.primitive import Primitive
from msjax.core.state import current
from msjax.core.tensor import Tensor
from msjax.nn.cell.cell import Cell

__all__ = ["TimeDistributed", "TensorArray"]


class TimeDistributed(Cell):
    """Apply `layer` at each step along `time_axis`.

    With `reshape_with_axis` it runs once, with time folded into that axis. Time then comes back next to that axis.
    """

    def __init__(self, layer: Any, time_axis: int, reshape_with_axis: int | None = None) -> None:
        super().__init__()
        self.layer = check_type("layer", layer, Cell, Primitive)
        self.time_axis = check_int("time_axis", time_axis)
        self.reshape_with_axis = (
            None if reshape_with_axis is None else check_int("reshape_with_axis", reshape_with_axis)
        )

    def _apply(self, x: Tensor) -> Tensor:
        return check_type("the layer's output", self.layer(x), Tensor)

    def construct(self, inputs: Tensor) -> Tensor:
        check_rank("inputs", check_type("inputs", inputs, Tensor), at_least=3)
        time = check_axis(self.time_axis, inputs.ndim, "time_axis")
        if self.reshape_with_axis is None:
            return ops.stack([self._apply(step) for step in ops.unstack(inputs, time)], time)
        partner = check_axis(self.reshape_with_axis, inputs.ndim, "reshape_with_axis")
        if partner == time:
            raise bad_value(f"'time_axis' and 'reshape_with_axis' are both axis {time}. Name two different axes.")
        at = partner if time > partner else partner - 1
        x = ops.movedim(inputs, time, at + (time > partner))
        pair = x.shape[at : at + 2]
        y = self._apply(x.reshape(*x.shape[:at], pair[0] * pair[1], *x.shape[at + 2 :]))
        if y.shape[at : at + 1] != (pair[0] * pair[1],):
            raise bad_value(f"the layer must keep axis {at}, but gave shape {y.shape}. Leave out 'reshape_with_axis'.")
        return y.reshape(*y.shape[:at], *pair, *y.shape[at + 1 :])


class TensorArray(Cell):
    """A list of tensors of one shape and dtype, in which skipped places hold zeros.

    Its length depends on the values of the indices, so code that uses it runs eagerly.
    """

    def __init__(
        self, dtype: Type, element_shape: Sequence[int], dynamic_size: bool = True, size: int = 0, name: str = "TA"
    ) -> None:
        super().__init__()
        self._blank = ops.zeros(check_ints("element_shape", element_shape, low=0), check_type("dtype", dtype, Type))
        self._limit = None if check_bool("dynamic_size", dynamic_size) else check_int("size", size, 0)
        self._label, self._length = name, 0
        self._written: dict[int, Tensor] | None = {}

    def _items(self) -> dict[int, Tensor]:
        if current.scope is not None:
            raise Unstageable("a TensorArray needs the values of its indices")
        if self._written is None:
            raise named(RuntimeError, f"the TensorArray {self._label!r} is closed. Make a new one.")
        return self._written

    def _place(self, index: Any, end: int | None) -> int:
        place = check_int("index", int(index) if isinstance(index, Tensor) else index)
        if place < 0 or (end is not None and place >= end):
            raise named(IndexError, f"'index' must be in [0, {'inf' if end is None else end}), but got {place}.")
        return place

    def write(self, index: Any, value: Any) -> bool:
        items, place, item = self._items(), self._place(index, self._limit), Tensor(value, self._blank.dtype)
        check_shape("value", item, self._blank.shape)
        items[place], self._length = item, max(self._length, place + 1)
        return True

    def read(self, index: Any) -> Tensor:
        return self._items().get(self._place(index, self._length), self._blank).copy()

    def stack(self) -> Tensor:
        """Return the elements as one tensor, of the full `size` if that is fixed."""
        items, count = self._items(), self._length if self._limit is None else self._limit
        if not count:
            return ops.zeros((0, *self._blank.shape), self._blank.dtype)
        return ops.stack([items.get(place, self._blank) for place in range(count)])

    def size(self) -> Tensor:
        self._items()
        return Tensor(self._length, int64)

    def clear(self) -> bool:
        self._items().clear()
        self._length = 0
        return True

    def close(self) -> bool:
        self.clear()
        self._written = None
        return True
