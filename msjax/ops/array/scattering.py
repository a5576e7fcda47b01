"""Writing elements at given indices into a copy.

Repeated indices all count, and in a plain update one of them wins (on CPU, the last). An index out of range is an
IndexError, which compiled code raises once it has run, without that update. As in MindSpore, a negative one is out of
range for the operators that take rows or coordinates, and with `device_target="GPU"` those skip such an update.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base import dtypes
from msjax.base.checks import check_choice, check_int, check_ints, check_rank, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import LIKE_FIRST
from msjax.base.wide_types import widest_int
from msjax.core.aliases import Axes, Shape
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.indexing import check_indices
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros
from msjax.ops.array.gathering import axis_of, check_along, check_coordinates, coordinates
from msjax.ops.array.joining import check_tensors, concat
from msjax.ops.array.masking import check_integers
from msjax.ops.value_checks import skips_bad_indices

__all__ = [
    "TensorScatterUpdate", "tensor_scatter_update", "tensor_scatter_add", "TensorScatterAdd", "ScatterNonAliasingAdd",
    "tensor_scatter_sub", "TensorScatterSub", "tensor_scatter_mul", "TensorScatterMul",
    "tensor_scatter_div", "TensorScatterDiv", "tensor_scatter_max", "TensorScatterMax",
    "tensor_scatter_min", "TensorScatterMin", "scatter_nd", "ScatterNd", "SparseToDense",
    "tensor_scatter_elements", "TensorScatterElements", "ScatterAddWithAxis", "scatter",
    "index_fill", "IndexFill", "IndexPut", "DynamicStitch",
    "inplace_update", "InplaceUpdate", "InplaceUpdateV2", "inplace_add", "InplaceAdd", "inplace_sub", "InplaceSub",
]  # fmt: skip


@jax.custom_jvp
def _multiplied(x: Array, index: tuple[Array, ...], updates: Array) -> Array:
    return x.at[index].multiply(updates, mode="drop")


@_multiplied.defjvp
def _multiplied_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    # JAX differentiates a scattered product only where no index repeats. Each update's slope is the product of the
    # others at its place, with zeros counted apart so that nothing is divided by one.
    (x, index, updates), (dx, _, dupdates) = primals, tangents
    is_zero = updates == 0
    safe = jnp.where(is_zero, 1, updates)
    other_zeros = jnp.zeros(x.shape, jnp.int32).at[index].add(is_zero.astype(jnp.int32), mode="drop")[index] - is_zero
    slopes = jnp.where(other_zeros > 0, 0, _multiplied(x, index, safe)[index] / safe)
    scaled = dx * _multiplied(jnp.ones_like(x), index, updates)
    return _multiplied(x, index, updates), scaled.at[index].add(slopes * dupdates, mode="drop")


def combine(x: Array, index: tuple[Array, ...], updates: Array, how: str, inside: bool = False) -> Array:
    """Merge `updates` into `x[index]`. `how` is "update", "add", "sub", "mul", "div", "max" or "min"."""
    if how == "div" and dtypes.is_integer(x.dtype):
        # Truncating once by the product is the same as truncating by each divisor in turn. As with `//`, 0 saturates.
        divisors = jnp.ones(x.shape, widest_int()).at[index].multiply(updates.astype(widest_int()), mode="drop")
        limits, wide = jnp.iinfo(x.dtype), x.astype(divisors.dtype)
        saturated = jnp.where(x > 0, x.dtype.type(limits.max), jnp.where(x < 0, x.dtype.type(limits.min), x))
        return jnp.select([divisors == 1, divisors == 0], [x, saturated], lax.div(wide, divisors).astype(x.dtype))
    if how == "div":
        return x / _multiplied(jnp.ones_like(x), index, updates)
    if how == "mul" and dtypes.is_inexact(x.dtype):
        return _multiplied(x, index, updates)
    at = x.at[index]
    methods: dict[str, Any] = {
        "update": at.set,
        "add": at.add,
        "sub": at.subtract,
        "mul": at.multiply,
        "max": at.max,
        "min": at.min,
    }
    return methods[how](updates, mode="promise_in_bounds" if inside else "drop", wrap_negative_indices=not inside)


def _forward_only(index: Array, size: int) -> Array:
    """Move negative indices past the end, where an update is dropped."""
    return jnp.where(index < 0, size, index)


def _fitted(updates: Array, shape: tuple[int, ...]) -> Array:
    if updates.shape not in (shape, ()) and not updates.size == math.prod(shape) == 1:
        raise bad_value(f"the updates must have shape {shape} for these indices, but have shape {updates.shape}.")
    return updates if updates.shape == shape else jnp.broadcast_to(updates.reshape(()), shape)


@kernel(LIKE_FIRST, raw="indices")
def _scatter_slices(x: Array, indices: Array, updates: Array, *, axis: int, how: str, negative: bool) -> Array:
    check_integers("indices", indices)
    updates = _fitted(updates, x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
    updates = updates.reshape(*x.shape[:axis], indices.size, *x.shape[axis + 1 :])
    rows = indices.ravel().astype(widest_int())
    index = (rows if negative else _forward_only(rows, x.shape[axis]),)
    return jnp.moveaxis(combine(jnp.moveaxis(x, axis, 0), index, jnp.moveaxis(updates, axis, 0), how), 0, axis)


def scatter_slices(
    x: Tensor, indices: Any, updates: Any, how: str, axis: Any = 0, *, checked: bool = True, negative: bool = True
) -> Tensor:
    """Merge `updates` into the slices along `axis` that `indices` names: the reverse of `gather`.

    With `negative` an index may count from the end. One out of range is skipped unless `checked`.
    """
    axis, indices = axis_of(x, axis), as_tensor(indices)
    if checked:
        check_indices(indices, x.shape[axis], negative=negative)
    return _scatter_slices(x, indices, updates, axis=axis, how=how, negative=negative)


@kernel(LIKE_FIRST, raw="indices")
def _scatter_places(x: Array, indices: Array, updates: Array, *, how: str) -> Array:
    check_rank("input", x, at_least=1)
    if indices.shape[-1] == 0:
        raise bad_value(f"the last axis of 'indices' must hold coordinates, but the shape is {indices.shape}.")
    places = tuple(map(_forward_only, coordinates(indices), x.shape))
    return combine(x, places, _fitted(updates, indices.shape[:-1] + x.shape[indices.shape[-1] :]), how)


def scatter_places(x: Tensor, indices: Tensor, updates: Any, how: str, *, always_checked: bool = False) -> Tensor:
    """Merge `updates` in at the coordinates along the last axis of `indices`: the reverse of `gather_nd`."""
    check_coordinates(indices, check_type("input_x", x, Tensor).shape, bounds=always_checked or not skips_bad_indices())
    return _scatter_places(x, indices, updates, how=how)


class _TensorScatter(Primitive):
    _how: str

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scatter_places(input_x, indices, updates, self._how)


class TensorScatterUpdate(_TensorScatter):
    """Return a copy with `updates` at the coordinates along the last axis of `indices`."""

    _how = "update"


tensor_scatter_update = TensorScatterUpdate()


def tensor_scatter_add(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Add `updates` to the elements that `gather_nd` would read, in a copy."""
    return scatter_places(input_x, indices, updates, "add")


class TensorScatterAdd(_TensorScatter):
    """Operator form of `tensor_scatter_add`."""

    _how = "add"


def tensor_scatter_sub(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Subtract `updates` from the elements that `gather_nd` would read, in a copy."""
    return scatter_places(input_x, indices, updates, "sub")


class TensorScatterSub(_TensorScatter):
    """Operator form of `tensor_scatter_sub`."""

    _how = "sub"


def tensor_scatter_mul(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Multiply the elements that `gather_nd` would read by `updates`, in a copy."""
    return scatter_places(input_x, indices, updates, "mul")


class TensorScatterMul(_TensorScatter):
    """Operator form of `tensor_scatter_mul`."""

    _how = "mul"


def tensor_scatter_div(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Divide the elements that `gather_nd` would read by `updates`, in a copy."""
    return scatter_places(input_x, indices, updates, "div")


class TensorScatterDiv(_TensorScatter):
    """Operator form of `tensor_scatter_div`."""

    _how = "div"


def tensor_scatter_max(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Raise the elements that `gather_nd` would read to at least `updates`, in a copy."""
    return scatter_places(input_x, indices, updates, "max")


class TensorScatterMax(_TensorScatter):
    """Operator form of `tensor_scatter_max`."""

    _how = "max"


def tensor_scatter_min(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Lower the elements that `gather_nd` would read to at most `updates`, in a copy."""
    return scatter_places(input_x, indices, updates, "min")


class TensorScatterMin(_TensorScatter):
    """Operator form of `tensor_scatter_min`."""

    _how = "min"


class ScatterNonAliasingAdd(TensorScatterAdd):
    """Operator form of `tensor_scatter_add`."""


def scatter_nd(indices: Tensor, updates: Tensor, shape: Shape) -> Tensor:
    """Return zeros of `shape`, plus `updates` at the coordinates along the last axis of `indices`."""
    return scatter_places(zeros(shape, check_type("updates", updates, Tensor).dtype), indices, updates, "add")


class ScatterNd(Primitive):
    """Operator form of `scatter_nd`."""

    def __call__(self, indices: Tensor, updates: Tensor, shape: Shape) -> Tensor:
        return scatter_nd(indices, updates, shape)


class SparseToDense(Primitive):
    """Return the dense tensor that has `values` at the coordinates in the rows of `indices`."""

    def __call__(self, indices: Tensor, values: Tensor, sparse_shape: Any) -> Tensor:
        check_rank("indices", check_type("indices", indices, Tensor), 2)
        return scatter_places(
            zeros(sparse_shape, check_type("values", values, Tensor).dtype),
            indices,
            values,
            "update",
            always_checked=True,
        )


@kernel(LIKE_FIRST, raw="index")
def _scatter_elements(x: Array, index: Array, source: Array, *, axis: int, how: str, inside: bool) -> Array:
    check_along(index, x.shape, axis)
    if source.ndim == index.ndim:  # it may be larger than the index
        source = source[tuple(map(slice, index.shape))]
    block = x[tuple(slice(None if i == axis else size) for i, size in enumerate(index.shape))]

    def merge(line: Array, places: Array, updates: Array) -> Array:
        return combine(line, (places,), updates, how, inside)

    for _ in range(x.ndim - 1):
        merge = jax.vmap(merge)
    operands = block, index.astype(widest_int()), _fitted(source, index.shape)
    merged = jnp.moveaxis(merge(*(jnp.moveaxis(operand, axis, -1) for operand in operands)), -1, axis)
    return merged if block.shape == x.shape else lax.dynamic_update_slice(x, merged, (0,) * x.ndim)


def scatter_elements(x: Tensor, axis: Any, index: Tensor, source: Any, how: str) -> Tensor:
    """Merge each element of `source` in at its own place, but for `index` on `axis`: the reverse of `gather_d`."""
    axis = axis_of(x, axis)
    inside = check_indices(check_type("index", index, Tensor), x.shape[axis], "index")
    return _scatter_elements(x, index, source, axis=axis, how=how, inside=inside)


def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """Return a copy in which each update goes to its own place, except that `indices` gives it along `axis`."""
    reduction = check_choice("reduction", reduction, ("none", "add", "mul"))
    return scatter_elements(input_x, axis, indices, updates, "update" if reduction == "none" else reduction)


class TensorScatterElements(Primitive):
    """Operator form of `tensor_scatter_elements`."""

    @prim_attr_register
    def __init__(self, axis: int = 0, reduction: str = "none") -> None:
        self.axis, self.reduction = (
            check_int("axis", axis),
            check_choice("reduction", reduction, ("none", "add", "mul")),
        )

    def __call__(self, data: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return tensor_scatter_elements(data, indices, updates, self.axis, self.reduction)


class ScatterAddWithAxis(TensorScatterElements):
    """Operator form of `tensor_scatter_elements` that adds."""

    @prim_attr_register
    def __init__(self, axis: int = 0) -> None:
        self.axis, self.reduction = check_int("axis", axis), "add"


def scatter(input: Tensor, axis: int, index: Tensor, src: Any) -> Tensor:
    """Return a copy with `src`, a tensor or a number, at the places that `index` gives along `axis`."""
    return scatter_elements(input, axis, index, src, "update")


def index_fill(x: Tensor, axis: Axes, index: Tensor, value: Any) -> Tensor:
    """Return a copy in which the slices along `axis` that `index` lists are filled with `value`."""
    check_rank("index", check_type("index", index, Tensor), 0, 1)
    if isinstance(value, Tensor):
        if value.size != 1:
            raise bad_value(f"'value' must be one number, but has shape {value.shape}.")
        value = value.reshape(())
    return scatter_slices(x, index, value, "update", axis)


class IndexFill(Primitive):
    """Operator form of `index_fill`."""

    def __call__(self, x: Tensor, dim: Axes, index: Tensor, value: Any) -> Tensor:
        return index_fill(x, dim, index, value)


@kernel(LIKE_FIRST, raw="indices")
def _index_put(x: Array, values: Array, *indices: Array, how: str) -> Array:
    return combine(x, tuple(index.astype(widest_int()) for index in indices), values, how)


class IndexPut(Primitive):
    """Return a copy with `x2` put, or added, at `x1[indices]`. The indices are integer or bool tensors."""

    @prim_attr_register
    def __init__(self, accumulate: int = 0) -> None:
        self.accumulate = check_choice("accumulate", accumulate, (0, 1))

    def __call__(self, x1: Tensor, x2: Any, indices: Sequence[Tensor]) -> Tensor:
        columns: list[Tensor] = []
        for index in map(as_tensor, check_tensors(indices, "indices")):
            if index.dtype is not dtypes.bool_:
                columns.append(index)
            elif index.shape == x1.shape[len(columns) : len(columns) + index.ndim]:
                columns += map(Tensor, index.asnumpy().nonzero())
            else:
                raise bad_value(f"a mask of shape {index.shape} does not fit axis {len(columns)} of shape {x1.shape}.")
        check_rank("the input", check_type("x1", x1, Tensor), at_least=len(columns))
        for column, size in zip(columns, x1.shape, strict=False):
            check_indices(column, size)
        return _index_put(x1, x2, *columns, how="add" if self.accumulate else "update")


class DynamicStitch(Primitive):
    """Interleave tensors: row `indices[m][i]` of the result is `data[m][i]`. Rows that none names are zeros."""

    def __call__(self, indices: Sequence[Tensor], data: Sequence[Tensor]) -> Tensor:
        if len(check_tensors(indices, "indices")) != len(check_tensors(data, "data")):
            raise bad_value(f"there are {len(indices)} tensors of indices, but {len(data)} of data.")
        row = data[0].shape[indices[0].ndim :]
        for index, x in zip(indices, data, strict=True):
            if x.shape != index.shape + row:
                raise bad_value(
                    f"data for indices of shape {index.shape} must have shape {index.shape + row}, not {x.shape}."
                )
        places = concat([index.reshape(-1) for index in indices])
        rows = concat([x.reshape(index.size, *row) for index, x in zip(indices, data, strict=True)])
        count = int(places.asnumpy().max(initial=-1)) + 1
        check_indices(places, count, negative=False)
        return scatter_slices(zeros((count, *row), rows.dtype), places, rows, "update")


def _merge_rows(x: Tensor, v: Tensor, indices: Any, how: str) -> Tensor:
    rows = indices.reshape(-1) if isinstance(indices, Tensor) else check_ints("indices", indices)
    return scatter_slices(x, rows, v, how, negative=how == "update")


def inplace_update(x: Tensor, v: Tensor, indices: Any) -> Tensor:
    """Return a copy with `v` in the listed rows. Despite the name, `x` stays as it is, as in MindSpore."""
    return _merge_rows(x, v, indices, "update")


def inplace_add(x: Tensor, v: Tensor, indices: Any) -> Tensor:
    """Return a copy with `v` added to the listed rows."""
    return _merge_rows(x, v, indices, "add")


def inplace_sub(x: Tensor, v: Tensor, indices: Any) -> Tensor:
    """Return a copy with `v` subtracted from the listed rows."""
    return _merge_rows(x, v, indices, "sub")


class _RowUpdate(Primitive):
    _how: str

    @prim_attr_register
    def __init__(self, indices: Any) -> None:
        self.indices = check_ints("indices", indices)

    def __call__(self, x: Tensor, v: Tensor) -> Tensor:
        return _merge_rows(x, v, self.indices, self._how)


class InplaceUpdate(_RowUpdate):
    """Operator form of `inplace_update`."""

    _how = "update"


class InplaceAdd(_RowUpdate):
    """Operator form of `inplace_add`."""

    _how = "add"


class InplaceSub(_RowUpdate):
    """Operator form of `inplace_sub`."""

    _how = "sub"


class InplaceUpdateV2(Primitive):
    """Operator form of `inplace_update`, with the indices as an input."""

    def __call__(self, x: Tensor, indices: Any, v: Tensor) -> Tensor:
        return inplace_update(x, v, indices)
