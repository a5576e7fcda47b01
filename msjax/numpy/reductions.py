"""Sums, extremes and running totals, with their forms that pass over NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.dtypes import Type
from msjax.base.errors import bad_type
from msjax.core.aliases import ArrayLike, Axes, DTypeLike
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import cast, flag, to_dtype, to_tensor

__all__ = [
    "sum", "nansum", "count_nonzero", "sometrue", "amax", "amin", "max", "min", "nanmax", "nanmin", "ptp", "argmax",
    "argmin", "cumsum", "nancumsum", "cumprod",
]  # fmt: skip


def sum(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
) -> Tensor:
    """Return `initial` plus the sum over `axis`. Integers accumulate as in `Tensor.sum`."""
    wanted = None if dtype is None else to_dtype(dtype)
    total = ops.sum(to_tensor(a), axis, flag("keepdims", keepdims), dtype=wanted)
    start = _initial(initial, total.dtype)
    return total if start is None else ops.add(total, start)


def _initial(value: Any, dtype: Type) -> Tensor | None:
    if value is None:
        return None
    if (x := to_tensor(value, dtype)).ndim:
        raise bad_type(f"'initial' must be one number, but has shape {x.shape}.")
    return x


def nansum(a: ArrayLike, axis: Axes | None = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """Return the sum of the elements that are not NaN."""
    return cast(ops.nansum(to_tensor(a), axis, flag("keepdims", keepdims)), dtype)


def count_nonzero(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    """Count the nonzero elements, in int32."""
    return ops.count_nonzero(to_tensor(x), axis, flag("keepdims", keepdims))


def sometrue(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Return whether any element is nonzero."""
    return ops.any(to_tensor(a), axis, flag("keepdims", keepdims))


def _extreme(find: Callable[..., Tensor], a: Any, axis: Any, keepdims: bool, initial: Any, where: Any) -> Tensor:
    a, mask = to_tensor(a), None if where is True else to_tensor(where, bool)
    return find(
        a,
        axis,
        flag("keepdims", keepdims),
        initial=initial if type(initial) is int else _initial(initial, a.dtype),
        where=mask,
    )


def amax(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """Return the largest of `initial` and the elements that `where` picks."""
    return _extreme(ops.amax, a, axis, keepdims, initial, where)


def amin(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Tensor:
    """Return the smallest of `initial` and the elements that `where` picks."""
    return _extreme(ops.amin, a, axis, keepdims, initial, where)


max = amax
min = amin


def nanmax(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """Return the largest element that is not NaN, or NaN if there is none."""
    return cast(ops.aminmax(to_tensor(a), axis=axis, keepdims=flag("keepdims", keepdims))[1], dtype)


def nanmin(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """Return the smallest element that is not NaN, or NaN if there is none."""
    return cast(ops.aminmax(to_tensor(a), axis=axis, keepdims=flag("keepdims", keepdims))[0], dtype)


def ptp(x: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Return the largest element less the smallest."""
    return to_tensor(x).ptp(axis, flag("keepdims", keepdims))


def argmax(a: ArrayLike, axis: int | None = None) -> Tensor:
    """Return the index of the first largest element, along `axis` or as if flattened."""
    return to_tensor(a).argmax(axis)


def argmin(a: ArrayLike, axis: int | None = None) -> Tensor:
    """Return the index of the first smallest element, along `axis` or as if flattened."""
    return to_tensor(a).argmin(axis)


def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return the running sum, along `axis` or flattened. Narrow integers are summed as int32."""
    return cast(to_tensor(a).cumsum(axis, None if dtype is None else to_dtype(dtype)), dtype)


def nancumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """`cumsum`, with NaN counted as 0."""
    a = to_tensor(a)
    return cumsum(ops.masked_fill(a, ops.isnan(a), 0), axis, dtype)


def cumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return the running product, along `axis` or flattened. Narrow integers are multiplied in 32 bits."""
    a = to_tensor(a)
    if dtype is None:
        is_narrow = a.itemsize < 4 and not a.is_floating_point()
        dtype = a.dtype if not is_narrow else dtypes.uint32 if isinstance(a.dtype, dtypes.UInt) else dtypes.int32
    a, axis = (ops.ravel(a), 0) if axis is None else (a, axis)
    return cast(ops.cumprod(a, axis, to_dtype(dtype)), dtype)
