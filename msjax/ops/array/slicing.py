"""Slices given by operators rather than by `x[...]`, and writing into a copy of one. The slices are views."""

from __future__ import annotations

import builtins
from typing import Any

from jax import Array

from msjax.base.checks import check_int, check_ints, check_shape, check_type, plain
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.core.aliases import Ints, Shape
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor, alias
from msjax.ops.array.creation import zeros
from msjax.ops.array.gathering import axis_of
from msjax.ops.array.sizes import is_open

__all__ = [
    "slice", "Slice", "tensor_slice", "SliceGrad", "narrow", "SelectView",
    "strided_slice", "StridedSlice", "StridedSliceGrad", "TensorCopySlices", "slice_scatter", "select_scatter",
]  # fmt: skip

_Index = tuple[Any, ...]


def on_axis(x: Tensor, axis: Any, item: Any) -> _Index:
    """Return the index that applies `item` to one axis."""
    return (builtins.slice(None),) * axis_of(x, axis) + (item,)


def _replaced(x: Tensor, index: _Index, value: Tensor, name: str) -> Tensor:
    check_shape(name, check_type(name, value, Tensor), x[index].shape)
    result = alias(x)
    result[index] = value
    return result


def _block(shape: tuple[int, ...], begin: Any, size: Any) -> _Index:
    starts, sizes = check_ints("begin", begin), check_ints("size", size, low=-1)
    if not len(starts) == len(sizes) == len(shape):
        raise bad_value(f"'begin' and 'size' need an entry for each axis of {shape}, but are {starts} and {sizes}.")
    index = []
    for first, count, whole in zip(starts, sizes, shape, strict=True):
        start = first + whole if first < 0 else first
        if not 0 <= start <= whole - max(count, 0):
            raise bad_value(f"a block of size {sizes} at {starts} does not fit within shape {shape}.")
        index.append(builtins.slice(start, whole if count == -1 else start + count))
    return tuple(index)


def slice(input_x: Tensor, begin: Any, size: Shape) -> Tensor:
    """Return the block of `size` that starts at `begin`. A size of -1 runs to the end."""
    return input_x[_block(check_type("input_x", input_x, Tensor).shape, begin, size)]


class Slice(Primitive):
    """Operator form of `slice`."""

    def __call__(self, input: Tensor, begin: Any, size: Shape) -> Tensor:
        return slice(input, begin, size)


tensor_slice = Slice()


class SliceGrad(Primitive):
    """The gradient of `slice`."""

    def __call__(self, dy: Tensor, x: Tensor, begin: Any, size: Shape) -> Tensor:
        return _replaced(zeros(x.shape, dy.dtype), _block(x.shape, begin, size), dy, "dy")


def narrow(input: Tensor, axis: int, start: int, length: int) -> Tensor:
    """Return `length` slices along `axis`, from `start`."""
    size = input.shape[axis_of(input, axis)]
    start = check_int("start", plain(start), -size, size)
    start += size if start < 0 else 0
    return input[
        on_axis(input, axis, builtins.slice(start, start + check_int("length", plain(length), 0, size - start)))
    ]


class SelectView(Primitive):
    """Return one slice along `axis`, without that axis."""

    def __call__(self, input_tensor: Tensor, input_indices: int, axis: int) -> Tensor:
        return input_tensor[on_axis(input_tensor, axis, check_int("index", plain(input_indices)))]


class _Strided(Primitive):
    """Holds the masks of `strided_slice`."""

    @prim_attr_register
    def __init__(
        self,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
    ) -> None:
        self.begin_mask, self.end_mask = check_int("begin_mask", begin_mask, 0), check_int("end_mask", end_mask, 0)
        self.ellipsis_mask = check_int("ellipsis_mask", ellipsis_mask, 0)
        self.new_axis_mask = check_int("new_axis_mask", new_axis_mask, 0)
        self.shrink_axis_mask = check_int("shrink_axis_mask", shrink_axis_mask, 0)
        if ellipsis_mask.bit_count() > 1:
            raise bad_value(f"'ellipsis_mask' may have one bit set, but is {ellipsis_mask:#b}.")

    def _index(self, rank: int, begin: Any, end: Any, strides: Any) -> _Index:
        starts, stops, steps = check_ints("begin", begin), check_ints("end", end), check_ints("strides", strides)
        if not len(starts) == len(stops) == len(steps):
            raise bad_value(f"'begin', 'end' and 'strides' must be equally long, but are {starts}, {stops}, {steps}.")
        if 0 in steps:
            raise bad_value(f"no stride may be 0, but 'strides' is {steps}.")
        index: list[Any] = []
        for i, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
            bit = 1 << i
            if self.ellipsis_mask & bit:
                index.append(Ellipsis)
            elif self.new_axis_mask & bit:
                index.append(None)
            elif self.shrink_axis_mask & bit:
                index.append(start)
            else:
                index.append(
                    builtins.slice(
                        None if self.begin_mask & bit else start, None if self.end_mask & bit else stop, step
                    )
                )
        if (used := sum(item is not None and item is not Ellipsis for item in index)) > rank:
            raise bad_value(f"'begin' slices {used} axes, but the input has {rank}.")
        return tuple(index)


@kernel(MOVE)
def _open_slice(x: Array, *, index: _Index) -> Array:
    """JAX can slice the sizes that an export leaves open. Each slice is given as a tuple, which has a hash."""
    return x[tuple(builtins.slice(*item) if isinstance(item, tuple) else item for item in index)]


class StridedSlice(_Strided):
    """Operator form of `strided_slice`."""

    def __call__(self, input_x: Tensor, begin: Any, end: Any, strides: Ints) -> Tensor:
        index = self._index(check_type("input_x", input_x, Tensor).ndim, begin, end, strides)
        if is_open(*input_x.shape):
            return _open_slice(
                input_x, index=tuple((x.start, x.stop, x.step) if type(x) is builtins.slice else x for x in index)
            )
        return input_x[index]


def strided_slice(
    input_x: Tensor,
    begin: Any,
    end: Any,
    strides: Ints,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """Index by `begin[i]:end[i]:strides[i]` for each `i`.

    Bit `i` of a mask changes that item: it leaves out the begin or the end, or makes it `...`, None or `begin[i]`.
    """
    return StridedSlice(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)(
        input_x, begin, end, strides
    )


class StridedSliceGrad(_Strided):
    """The gradient of `strided_slice` for an input of shape `shapex`."""

    def __call__(self, dy: Tensor, shapex: Any, begin: Any, end: Any, strides: Ints) -> Tensor:
        blank = zeros(shapex, check_type("dy", dy, Tensor).dtype)
        index = self._index(blank.ndim, begin, end, strides)
        return _replaced(blank, index, dy.reshape(blank[index].shape), "dy")


class TensorCopySlices(Primitive):
    """Return a copy of `x` with `value` in a strided slice."""

    def __call__(self, x: Tensor, value: Tensor, begin: Any, end: Any, strides: Ints) -> Tensor:
        index = StridedSlice()._index(check_type("x", x, Tensor).ndim, begin, end, strides)
        return _replaced(x, index, value.reshape(x[index].shape), "value")


def slice_scatter(
    input: Tensor, src: Tensor, axis: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """Return a copy with `src` in the slice `start:end:step` along `axis`."""
    return _replaced(input, on_axis(input, axis, builtins.slice(start, end, check_int("step", step, 1))), src, "src")


def select_scatter(input: Tensor, src: Tensor, axis: int, index: int) -> Tensor:
    """Return a copy with `src` as slice `index` along `axis`."""
    return _replaced(input, on_axis(input, axis, check_int("index", index)), src, "src")
