"""Gathers, scatters and sorts in terms of two simple primitives, whose Int64 indices are always in range.

take        (x, indices, axis): as `numpy.take`
put_rows    (x, rows, updates, combine): `x[rows[i]]` is combined with `updates[i]`, for each i in turn. `combine`
            is "set", "add", "mul", "min" or "max"
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from msjax.base.dtypes import is_float
from msjax.base.jax_internals import Primitive, ShapedArray
from msjax.exporting.steps import Rewrite

take_p, put_rows_p = Primitive("take"), Primitive("put_rows")
take_p.def_impl(lambda x, indices, axis: jnp.take(x, indices, axis))
take_p.def_abstract_eval(
    lambda x, indices, axis: ShapedArray((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
)
put_rows_p.def_impl(
    lambda x, rows, updates, combine: getattr(jnp.asarray(x).at[rows], combine.replace("mul", "multiply"))(updates)
)
put_rows_p.def_abstract_eval(lambda x, rows, updates, combine: x)


def _rows(
    shape: Sequence[Any], indices: Array, sizes: Sequence[Any], indexed: Any, batched: dict[int, int], kept: list[int]
) -> tuple[list[int], Array, Array]:
    """Return the axes that the slices do not cover whole, the flat places along those, and which slices fit unmoved.

    The places have the axes of the indices' batch, and then those of the first result that are `kept`.
    """
    axes = [axis for axis in range(len(shape)) if axis not in kept or sizes[axis] != shape[axis]]
    batch, windows = indices.shape[:-1], [axis for axis in axes if axis in kept]
    full = (*batch, *(sizes[axis] for axis in windows))
    starts, inside = {}, []
    for column, axis in enumerate(indexed):
        start = lax.index_in_dim(indices, column, -1, False).astype(int)
        moved = jnp.clip(start, 0, shape[axis] - sizes[axis])
        starts[axis] = moved.reshape(batch + (1,) * len(windows))
        inside.append(moved == start)
    counted = batched | {axis: len(batch) + i for i, axis in enumerate(windows)}
    terms = []
    for i, axis in enumerate(axes):
        parts = [starts[axis]] if axis in starts else []
        if axis in counted:
            parts.append(jnp.arange(full[counted[axis]]).reshape(-1, *[1] * (len(full) - counted[axis] - 1)))
        step = math.prod(shape[later] for later in axes[i + 1 :])
        terms += [part if step == 1 else part * step for part in parts]
    rows = jnp.broadcast_to(functools.reduce(jnp.add, terms or [0]), full)
    return axes, rows, functools.reduce(jnp.logical_and, inside or [jnp.ones(batch, bool)])


def _labels(rank: int, windows: Sequence[int], kept: list[int]) -> list[int]:
    """Name each axis of a gather's result or a scatter's updates: by the operand's axis, or in the batch -1, -2, ..."""
    of_operand, of_batch = iter(kept), iter(range(-1, -rank - 1, -1))
    return [next(of_operand if axis in windows else of_batch) for axis in range(rank)]


def _gather(x: Array, indices: Array, *, dimension_numbers: Any, slice_sizes: Any, mode: Any, **how: Any) -> Array:
    numbers, batch = dimension_numbers, list(range(-1, -indices.ndim, -1))
    batched = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    kept = [axis for axis in range(x.ndim) if axis not in (*numbers.collapsed_slice_dims, *batched)]
    wanted = _labels(len(batch) + len(kept), numbers.offset_dims, kept)
    axes, rows, inside = _rows(x.shape, indices, slice_sizes, numbers.start_index_map, batched, kept)
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    first = axes[0] if axes else 0
    merged = x.transpose(*rest[:first], *axes, *rest[first:]).reshape(
        *x.shape[:first], math.prod(x.shape[axis] for axis in axes), *(x.shape[axis] for axis in rest[first:])
    )
    found = [*rest[:first], *batch, *(axis for axis in axes if axis in kept), *rest[first:]]
    result = take_p.bind(merged, rows, axis=first).transpose([found.index(label) for label in wanted])
    if mode != lax.GatherScatterMode.FILL_OR_DROP:
        return result
    inside = lax.broadcast_in_dim(inside, result.shape, [wanted.index(label) for label in batch])
    return jnp.where(inside, result, jnp.array(how["fill_value"], x.dtype))


def _scatter(combine: str, x: Array, indices: Array, updates: Array, *, dimension_numbers: Any, **how: Any) -> Any:
    if combine == "set" and how.get("update_jaxpr") is not None:
        return NotImplemented
    if 0 in (*x.shape, *updates.shape):
        return x
    numbers, batch = dimension_numbers, list(range(-1, -indices.ndim, -1))
    batched = dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    kept = [axis for axis in range(x.ndim) if axis not in (*numbers.inserted_window_dims, *batched)]
    given = _labels(updates.ndim, numbers.update_window_dims, kept)
    sizes = [updates.shape[given.index(axis)] if axis in kept else 1 for axis in range(x.ndim)]
    axes, rows, inside = _rows(x.shape, indices, sizes, numbers.scatter_dims_to_operand_dims, batched, kept)
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    count, row = math.prod(x.shape[axis] for axis in axes), [x.shape[axis] for axis in rest]
    order = [given.index(label) for label in (*batch, *(axis for axis in axes if axis in kept), *rest)]
    turned, updates = x.transpose(*axes, *rest), updates.transpose(order).reshape(rows.size, *row)
    table = turned.reshape(count, *row)
    if how["mode"] != lax.GatherScatterMode.CLIP:  # what does not fit goes to a further row
        table = jnp.concatenate([table, jnp.zeros((1, *row), x.dtype)])
        rows = jnp.where(lax.broadcast_in_dim(inside, rows.shape, range(inside.ndim)), rows, count)
    updates, combine = (-updates, "add") if combine == "sub" else (updates, combine)
    table = lax.slice_in_dim(put_rows_p.bind(table, rows.reshape(rows.size), updates, combine=combine), 0, count)
    return table.reshape(turned.shape).transpose([(*axes, *rest).index(axis) for axis in range(x.ndim)])


def _update_slice(x: Array, update: Array, *starts: Array) -> Array:
    axes = tuple(axis for axis in range(x.ndim) if update.shape[axis] != x.shape[axis])
    if not axes:
        return update
    numbers = lax.ScatterDimensionNumbers(tuple(range(x.ndim)), (), axes)
    return lax.scatter(x, jnp.stack([starts[axis] for axis in axes]), update, numbers, mode="clip")


def _sort(*operands: Array, dimension: int, num_keys: int, **_: Any) -> list[Array]:
    """`top_k` is stable, so this goes from the last key to the first. NaN comes after infinity."""
    arrays = [jnp.moveaxis(x, dimension, -1) for x in operands]
    for position in reversed(range(num_keys)):
        for by_nan in (False, True) if is_float(arrays[position].dtype) else (False,):
            key = arrays[position]
            if by_nan:
                key = (key == key).astype(jnp.int32)
            else:
                key = jnp.where(key == key, -key, -jnp.inf) if is_float(key.dtype) else ~key
            order = lax.top_k(key.astype(jnp.int32) if key.dtype == bool else key, key.shape[-1])[1]
            arrays = [jnp.take_along_axis(x, order, -1, "promise_in_bounds") for x in arrays]
    return [jnp.moveaxis(x, -1, dimension) for x in arrays]


REWRITES: dict[str, Rewrite] = {
    "gather": _gather,
    "scatter": functools.partial(_scatter, "set"),
    **{
        f"scatter{dash}{combine}": functools.partial(_scatter, combine)
        for combine in ("add", "sub", "mul", "min", "max")
        for dash in "-_"
    },
    "dynamic_update_slice": _update_slice,
    "sort": _sort,
}
