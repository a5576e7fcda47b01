"""The largest and smallest elements over axes, and where they are. NaN wins, and so does the first of a tie."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base import dtypes, versions
from msjax.base.checks import (
    check_axes,
    check_axis,
    check_bool,
    check_int,
    check_rank,
    check_type,
)
from msjax.base.dtypes import Type, is_integer
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import AS_IS, COMMON, Rule
from msjax.core.aliases import Axes
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.elementwise.python_ints import as_bound
from msjax.ops.reductions.reduction import Reduction, merged

__all__ = [
    "amax", "amin", "reduce_max", "reduce_min", "aminmax", "ReduceMax", "ReduceMin", "argmax", "argmin", "Argmax",
    "Argmin", "max", "min", "ArgMaxWithValue", "ArgMinWithValue",
]  # fmt: skip


def _masked(x: Array, initial: Array | None, where: Array | None, *, largest: bool) -> Array:
    """Return `x` with `initial` in place of the elements that it beats, and of those that `where` leaves out."""
    if initial is None:
        if where is not None:
            raise bad_value("'where' may leave nothing to compare, so it needs 'initial' too.")
        return x
    check_rank("initial", initial, 0)
    kept = jnp.where(x < initial if largest else x > initial, initial, x)
    return kept if where is None else jnp.where(jnp.broadcast_to(where, x.shape), kept, initial)


def _check_filled(x: Array, axes: Sequence[int]) -> None:
    if builtins.any(x.shape[axis] == 0 for axis in axes):
        raise bad_value(f"an empty axis has no largest or smallest element, and the shape is {x.shape}.")


@kernel(Rule(like_first=True), raw="where")
def _extreme(
    x: Array, initial: Array | None = None, where: Array | None = None, *, axis: Any, keep_dims: bool, largest: bool
) -> Array:
    axes, x = check_axes(axis, x.ndim), _masked(x, initial, where, largest=largest)
    if initial is None:
        _check_filled(x, axes)
    return (jnp.max if largest else jnp.min)(x, axes, keepdims=keep_dims, initial=None if x.size else initial)


@kernel(AS_IS)
def position_of(x: Array, *, axis: int | None, keep_dims: bool, largest: bool, dtype: np.dtype) -> Array:
    if not is_integer(dtype):
        raise bad_type(f"indices must have an integer dtype, but {dtypes.from_numpy(dtype)} was asked for.")
    found = None if axis is None else check_axis(axis, x.ndim)
    _check_filled(x, check_axes(found, x.ndim))
    search = jnp.argmax if largest else jnp.argmin
    return (search(x) if found is None or not x.ndim else search(x, found, keepdims=keep_dims)).astype(dtype)


@kernel(Rule(like_first=True), raw="where")
def _extreme_and_position(
    x: Array, initial: Array | None, where: Array | None, *, axis: int, keep_dims: bool, largest: bool, dtype: np.dtype
) -> tuple[Array, Array]:
    axis, x = check_axis(axis, x.ndim), _masked(x, initial, where, largest=largest)
    index = position_of.function(x, axis=axis, keep_dims=True, largest=largest, dtype=dtype)
    if not x.ndim:
        return x, index
    value = jnp.take_along_axis(x, index, axis, mode="promise_in_bounds")
    return (value, index) if keep_dims else (value.squeeze(axis), index.squeeze(axis))


def _index_type(difference: str = "index_dtype") -> Type:
    return dtypes.int32 if versions.before(difference) else dtypes.int64


def _mask(where: Any) -> Any:
    return None if where is True else where


def amax(
    input: Tensor, axis: Axes | None = None, keepdims: bool = False, *, initial: Any = None, where: Any = None
) -> Tensor:
    """Return the largest of `initial` and the elements in `where`, over `axis`. A tie shares the gradient."""
    initial = as_bound(initial, input, lower=True)
    return _extreme(input, initial, _mask(where), axis=axis, keep_dims=check_bool("keepdims", keepdims), largest=True)


def amin(
    input: Tensor, axis: Axes | None = None, keepdims: bool = False, *, initial: Any = None, where: Any = None
) -> Tensor:
    """Return the smallest of `initial` and the elements in `where`, over `axis`. A tie shares the gradient."""
    initial = as_bound(initial, input, lower=False)
    return _extreme(input, initial, _mask(where), axis=axis, keep_dims=check_bool("keepdims", keepdims), largest=False)


reduce_max = amax
reduce_min = amin


@kernel(COMMON)
def _aminmax(x: Array, *, axis: int | None, keep_dims: bool) -> tuple[Array, Array]:
    axes = check_axes(axis, x.ndim)
    _check_filled(x, axes)
    return jnp.nanmin(x, axes, keepdims=keep_dims), jnp.nanmax(x, axes, keepdims=keep_dims)


def aminmax(input: Tensor, *, axis: int | None = 0, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the smallest and the largest elements over `axis`, passing over NaN as MindSpore documents."""
    return _aminmax(input, axis=axis, keep_dims=check_bool("keepdims", keepdims))


class ReduceMax(Reduction):
    """Operator form of `amax`."""

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return amax(x, merged(axis, x), self.keep_dims)


class ReduceMin(Reduction):
    """Operator form of `amin`."""

    def __call__(self, x: Tensor, axis: Axes = ()) -> Tensor:
        return amin(x, merged(axis, x), self.keep_dims)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the Int64 index of the largest element along `dim`, or in the flattened tensor."""
    return position_of(
        input, axis=dim, keep_dims=check_bool("keepdim", keepdim), largest=True, dtype=_index_type("argmax_dtype")
    )


def argmin(input: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the Int32 index of the smallest element along `axis`: by default flattened, but in 1.x the last."""
    axis = -1 if axis is None and versions.before("argmin_axis", lambda: as_tensor(input).ndim > 1) else axis
    return position_of(input, axis=axis, keep_dims=check_bool("keepdims", keepdims), largest=False, dtype=dtypes.int32)


class _Position(Primitive):
    @prim_attr_register
    def __init__(self, axis: int = -1, output_type: Type = dtypes.int32) -> None:
        self.axis, self.output_type = check_int("axis", axis), check_type("output_type", output_type, Type)


class Argmax(_Position):
    """Operator form of `argmax`."""

    def __call__(self, input_x: Tensor) -> Tensor:
        return position_of(input_x, axis=self.axis, keep_dims=False, largest=True, dtype=self.output_type)


class Argmin(_Position):
    """Operator form of `argmin`."""

    def __call__(self, x: Tensor) -> Tensor:
        return position_of(x, axis=self.axis, keep_dims=False, largest=False, dtype=self.output_type)


def value_and_index(
    x: Tensor, axis: int | None, keep_dims: bool, initial: Any = None, where: Any = None, *, largest: bool
) -> tuple[Tensor, Tensor]:
    """Return the extreme along `axis` and its index. Over all axes the index is 0, as MindSpore documents."""
    if axis is None:
        return (amax if largest else amin)(x, None, initial=initial, where=where), Tensor(0, _index_type())
    keep_dims, initial = check_bool("keepdims", keep_dims), as_bound(initial, x, lower=largest)
    return _extreme_and_position(
        x, initial, _mask(where), axis=axis, keep_dims=keep_dims, largest=largest, dtype=_index_type()
    )


def _pair(
    x: Tensor, axis: int | None, keepdims: bool, keep_dims: bool | None, *limits: Any, largest: bool
) -> tuple[Tensor, Tensor]:
    if keep_dims is None and not versions.before("max_pair"):
        return value_and_index(x, axis, keepdims, *limits, largest=largest)
    return value_and_index(x, 0 if axis is None else axis, keep_dims or keepdims, *limits, largest=largest)[::-1]


def max(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Any = None,
    where: Any = None,
    keep_dims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the largest value and its index. 1.8, which `keep_dims` implies, has the index first and axis 0."""
    return _pair(input, axis, keepdims, keep_dims, initial, where, largest=True)


def min(
    input: Tensor,
    axis: int | None = None,
    keepdims: bool = False,
    *,
    initial: Any = None,
    where: Any = None,
    keep_dims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the smallest value and its index. 1.8, which `keep_dims` implies, has the index first and axis 0."""
    return _pair(input, axis, keepdims, keep_dims, initial, where, largest=False)


class _PositionWithValue(Primitive):
    @prim_attr_register
    def __init__(self, axis: int = 0, keep_dims: bool = False) -> None:
        self.axis, self.keep_dims = check_int("axis", axis), check_bool("keep_dims", keep_dims)


class ArgMaxWithValue(_PositionWithValue):
    """The index of the largest element along `axis`, and its value."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return value_and_index(input, self.axis, self.keep_dims, largest=True)[::-1]


class ArgMinWithValue(_PositionWithValue):
    """The index of the smallest element along `axis`, and its value."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return value_and_index(input, self.axis, self.keep_dims, largest=False)[::-1]
