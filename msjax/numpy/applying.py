"""Applying the caller's functions to parts of an array."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from msjax import ops
from msjax.base.checks import check_axis, check_ints, check_rank
from msjax.base.errors import bad_value
from msjax.core.aliases import ArrayLike, Axes
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import to_tensor, to_tensors
from msjax.numpy.selection import select
from msjax.ops.array.gathering import axis_of

__all__ = ["apply_along_axis", "apply_over_axes", "piecewise"]


def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any) -> Tensor:
    """Call `func1d` on each line along `axis`. The axes of its results take the place of that one."""
    arr = to_tensor(arr)
    axis = axis_of(arr, axis)
    others = arr.shape[:axis] + arr.shape[axis + 1 :]
    if 0 in others:
        raise bad_value(f"shape {arr.shape} has no line along axis {axis}, so the shape of the result is unknown.")
    lines = ops.unstack(ops.reshape(ops.moveaxis(arr, axis, -1), (math.prod(others), arr.shape[axis])))
    results = to_tensor([func1d(line, *args, **kwargs) for line in lines])
    results = ops.reshape(results, others + results.shape[1:])
    return ops.transpose(results, (*range(axis), *range(len(others), results.ndim), *range(axis, len(others))))


def apply_over_axes(func: Callable[[Tensor, int], Any], a: ArrayLike, axes: Axes) -> Tensor:
    """Call `func(a, axis)` for each axis in turn, and put back an axis that it drops."""
    a = to_tensor(a)
    for given in check_ints("axes", axes):
        axis = check_axis(given, a.ndim, "axes")
        result = to_tensor(func(a, axis))
        check_rank("the result of func", result, a.ndim - 1, a.ndim)
        a = result if result.ndim == a.ndim else ops.expand_dims(result, axis)
    return a


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Tensor:
    """Take each element from the first function or constant whose condition holds. One more is the default.

    Each function is called on the whole of `x`.
    """
    x = to_tensor(x)
    is_lone = isinstance(condlist, bool) or (isinstance(condlist, Tensor) and condlist.ndim == x.ndim)
    conditions = to_tensors("condlist", [condlist] if is_lone else condlist)
    if len(funclist) - len(conditions) not in (0, 1):
        raise bad_value(f"{len(conditions)} conditions need as many functions or one more, but got {len(funclist)}.")
    pieces = [f(x, *args, **kw) if callable(f) else f for f in funclist]
    masks = [ops.broadcast_to(condition, x.shape) for condition in conditions]
    return select(masks, pieces[: len(masks)], *pieces[len(masks) :])
