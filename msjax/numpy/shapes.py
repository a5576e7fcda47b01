"""Reshaping, reordering and repeating one array."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from msjax import ops
from msjax.base.checks import check_axes, check_axis, check_int, check_ints
from msjax.base.errors import bad_value
from msjax.core.aliases import ArrayLike, Axes, Shape
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import to_tensor
from msjax.ops.array.gathering import axis_of

__all__ = [
    "size", "array_str", "reshape", "ravel", "squeeze", "expand_dims", "atleast_1d", "atleast_2d", "atleast_3d",
    "transpose", "swapaxes", "moveaxis", "rollaxis", "broadcast_to", "broadcast_arrays", "tile", "repeat", "flip",
    "flipud", "fliplr", "rot90", "roll",
]  # fmt: skip


def size(a: ArrayLike, axis: int | None = None) -> int:
    """Return the number of elements, in all or along `axis`."""
    a = to_tensor(a)
    return a.size if axis is None else a.shape[axis_of(a, axis)]


def array_str(a: ArrayLike) -> str:
    """Return the values as `print` shows them."""
    return str(to_tensor(a))


def reshape(x: ArrayLike, new_shape: Shape) -> Tensor:
    """Return a view in another shape, in which one size may be -1."""
    return ops.reshape(to_tensor(x), new_shape)


def ravel(x: ArrayLike) -> Tensor:
    """Return a view with one axis."""
    return ops.ravel(to_tensor(x))


def squeeze(a: ArrayLike, axis: Axes | None = None) -> Tensor:
    """Drop axes of size 1, by default all of them."""
    return ops.squeeze(to_tensor(a), axis)


def expand_dims(a: ArrayLike, axis: Axes) -> Tensor:
    """Insert axes of size 1 at the given positions of the result."""
    a, axes = to_tensor(a), check_ints("axis", axis)
    shape = list(a.shape)
    for position in sorted(check_axes(axes, a.ndim + len(axes))) if axes else ():
        shape.insert(position, 1)
    return ops.reshape(a, shape)


def _each(function: Callable[[Tensor], Any], arrays: Sequence[Any]) -> Any:
    results = [function(to_tensor(x)) for x in arrays]
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: Any) -> Any:
    """Give each array at least one axis. Several come back as a list."""
    return _each(ops.atleast_1d, arys)


def atleast_2d(*arys: Any) -> Any:
    """Give each array at least two axes: a vector becomes a row."""
    return _each(ops.atleast_2d, arys)


def atleast_3d(*arys: Any) -> Any:
    """Give each array at least three axes: `(n,)` becomes `(1, n, 1)`, and `(m, n)` becomes `(m, n, 1)`."""
    return _each(ops.atleast_3d, arys)


def transpose(a: ArrayLike, axes: Axes | None = None) -> Tensor:
    """Permute the axes, by default into reverse order."""
    a = to_tensor(a)
    return ops.transpose(a, tuple(reversed(range(a.ndim))) if axes is None else axes)


def swapaxes(x: ArrayLike, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes."""
    return ops.swapaxes(to_tensor(x), axis1, axis2)


def moveaxis(a: ArrayLike, source: Any, destination: Any) -> Tensor:
    """Move axes to new positions, and keep the order of the others."""
    return ops.moveaxis(to_tensor(a), source, destination)


def rollaxis(x: ArrayLike, axis: int, start: int = 0) -> Tensor:
    """Move `axis` to just before the axis that is now at `start`."""
    x = to_tensor(x)
    axis, start = check_axis(axis, x.ndim), check_int("start", start, -x.ndim, x.ndim)
    start += x.ndim if start < 0 else 0
    return ops.moveaxis(x, axis, start - (axis < start))


def broadcast_to(array: Any, shape: Shape) -> Tensor:
    """Repeat along new axes and axes of size 1, to fill `shape`."""
    return ops.broadcast_to(to_tensor(array), shape)


def broadcast_arrays(*args: Any) -> list[Tensor]:
    """Broadcast the arrays to their common shape."""
    arrays = [to_tensor(x) for x in args]
    shapes = [x.shape for x in arrays]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise bad_value(f"the shapes {shapes} do not broadcast together. Only axes of size 1 grow.") from None
    return [ops.broadcast_to(x, shape) for x in arrays]


def tile(a: ArrayLike, reps: Any) -> Tensor:
    """Repeat the whole array along its last axes."""
    return ops.tile(to_tensor(a), reps)


def repeat(a: ArrayLike, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each element, or each slice along `axis`, by one count or by a count of its own."""
    return ops.repeat_interleave(to_tensor(a), repeats, axis)


def flip(m: ArrayLike, axis: Axes | None = None) -> Tensor:
    """Reverse along the axes, by default all of them."""
    m = to_tensor(m)
    return ops.flip(m, tuple(range(m.ndim)) if axis is None else axis)


def flipud(m: ArrayLike) -> Tensor:
    """Reverse along axis 0."""
    return flip(m, 0)


def fliplr(m: ArrayLike) -> Tensor:
    """Reverse along axis 1."""
    return flip(m, 1)


def rot90(a: ArrayLike, k: int = 1, axes: Axes = (0, 1)) -> Tensor:
    """Make `k` quarter turns, from the first of `axes` towards the second."""
    return ops.rot90(to_tensor(a), k, axes)


def roll(a: ArrayLike, shift: Any, axis: Axes | None = None) -> Tensor:
    """Shift in a circle along the axes, or as if flattened. One shift serves many axes, and one axis many shifts."""
    shifts = check_ints("shift", shift)
    if axis is None:
        return ops.roll(to_tensor(a), sum(shifts))
    axes = check_ints("axis", axis)
    count = max(len(shifts), len(axes))
    return ops.roll(to_tensor(a), *(items * count if len(items) == 1 else items for items in (shifts, axes)))
