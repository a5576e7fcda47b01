"""Making arrays from data, from one value, or at random."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msjax import ops
from msjax.base import dtypes
from msjax.base.checks import check_int, check_ints
from msjax.base.dtypes import Type, is_float, is_inexact, is_integer, to_numpy
from msjax.base.errors import bad_value
from msjax.core.aliases import ArrayLike, DTypeLike, Shape
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import floating, host_data, to_dtype, to_tensor
from msjax.ops.array.sizes import check_size

__all__ = [
    "array", "asarray", "asfarray", "copy", "full", "zeros", "ones", "empty", "full_like", "zeros_like", "ones_like",
    "empty_like", "rand", "randn", "randint",
]  # fmt: skip


def array(obj: Any, dtype: DTypeLike | None = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """Return `obj` as a Tensor of rank `ndmin` or more: a new one, unless `copy` is False."""
    x = to_tensor(obj, dtype)
    if check_int("ndmin", ndmin) > x.ndim:
        x = ops.reshape(x, (1,) * (ndmin - x.ndim) + x.shape)
    return x.value() if copy else x


def asarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Return `a` as a Tensor, itself if it is one of that dtype. Python's numbers become int32 and float32."""
    return to_tensor(a, dtype)


def asfarray(a: ArrayLike, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return `a` in `dtype` if that is floating point, and otherwise in float32."""
    if dtype is None:
        return floating(a)
    return to_tensor(a, dtype if is_inexact(to_numpy(to_dtype(dtype))) else dtypes.float32)


def copy(a: ArrayLike) -> Tensor:
    """Return a new Tensor with the values of `a`."""
    return array(a)


def full(shape: Shape, fill_value: Any, dtype: DTypeLike | None = None) -> Tensor:
    """Return `fill_value`, a number or an array, repeated to fill `shape`."""
    if isinstance(fill_value, (int, float, complex)):
        return ops.full(shape, fill_value, dtype=to_dtype(host_data(fill_value).dtype if dtype is None else dtype))
    return ops.broadcast_to(to_tensor(fill_value, dtype), check_size(check_ints("shape", shape, low=0))).value()


def zeros(shape: Shape, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return zeros.

    Args:
        shape: One size, or a tuple or list of them.
        dtype: A MindSpore dtype, or its name as a string.

    >>> ms.numpy.zeros((1, 2), "int32").tolist()
    [[0, 0]]
    """
    return full(shape, 0.0, dtype)


def ones(shape: Shape, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return ones."""
    return full(shape, 1.0, dtype)


def empty(shape: Shape, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Return an array to be filled in. It holds zeros."""
    return zeros(shape, dtype)


def full_like(a: ArrayLike, fill_value: Any, dtype: DTypeLike | None = None, shape: Shape | None = None) -> Tensor:
    """`full`, by default with the dtype and shape of `a`."""
    a = to_tensor(a)
    return full(a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype)


def zeros_like(a: ArrayLike, dtype: DTypeLike | None = None, shape: Shape | None = None) -> Tensor:
    """`zeros`, by default with the dtype and shape of `a`."""
    return full_like(a, 0.0, dtype, shape)


def ones_like(a: ArrayLike, dtype: DTypeLike | None = None, shape: Shape | None = None) -> Tensor:
    """`ones`, by default with the dtype and shape of `a`."""
    return full_like(a, 1.0, dtype, shape)


def empty_like(prototype: Any, dtype: DTypeLike | None = None, shape: Shape | None = None) -> Tensor:
    """`empty`, by default with the dtype and shape of `prototype`."""
    return zeros_like(prototype, dtype, shape)


def _drawn_dtype(dtype: Any, accepts: Callable[[Any], bool], described: str) -> Type:
    found = to_dtype(dtype)
    if not accepts(to_numpy(found)):
        raise bad_value(f"'dtype' must be {described}, but got {found}.")
    return found


def _drawn_shape(shape: tuple[Any, ...]) -> tuple[int, ...]:
    return check_ints("shape", shape[0] if len(shape) == 1 else shape or 1, low=0)


def rand(*shape: Any, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Draw uniformly from `[0, 1)`. The shape is `(1,)` by default."""
    return ops.rand(_drawn_shape(shape), dtype=_drawn_dtype(dtype, is_float, "floating point"))


def randn(*shape: Any, dtype: DTypeLike = dtypes.float32) -> Tensor:
    """Draw from the standard normal distribution. The shape is `(1,)` by default."""
    return ops.randn(_drawn_shape(shape), dtype=_drawn_dtype(dtype, is_float, "floating point"))


def randint(
    minval: int, maxval: int | None = None, shape: Shape | None = None, dtype: DTypeLike = dtypes.int32
) -> Tensor:
    """Draw integers from `[minval, maxval)`, or from `[0, minval)`. The shape is `(1,)` by default."""
    minval = check_int("minval", minval)
    low, high = (0, minval) if maxval is None else (minval, check_int("maxval", maxval))
    if low >= high:
        raise bad_value(f"there is no integer in [{low}, {high}). Raise the upper bound.")
    size = check_ints("shape", 1 if shape is None else shape, low=0)
    return ops.randint(low, high, size, dtype=_drawn_dtype(dtype, is_integer, "an integer type"))
