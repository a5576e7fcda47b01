"""Rules for XLA's general gather and scatter."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from jax import lax

from msjax.base.host_arrays import is_below
from msjax.runtime.host.elementwise import require
from msjax.runtime.host.threads import in_parts, parts_for
from msjax.runtime.host.writer import Expression, Fresh, NoRule, Value, Writer, count_of, rule

_WORTH_SPARSE = 1 << 18  # elements of updates
_COMBINERS = {
    "": None,
    "-add": np.add,
    "-sub": np.subtract,
    "-mul": np.multiply,
    "-min": np.minimum,
    "-max": np.maximum,
}


def _starts(
    shape: Any, indices: Any, sizes: Any, indexed: Any, batched: Any, checks: bool
) -> tuple[dict[int, Any], Any]:
    """Return where each slice starts on each axis, moved inside, and unless all were inside which ones were."""
    starts, inside = {}, None
    for column, axis in enumerate(indexed):
        start, last = indices[..., column].astype(np.intp, copy=False), shape[axis] - sizes[axis]
        if not is_below(start, last + 1):
            moved = np.clip(start, 0, last)
            if checks:
                inside = moved == start if inside is None else inside & (moved == start)
            start = moved
        starts[axis] = start
    for axis, position in batched:
        starts[axis] = np.arange(shape[axis]).reshape(-1, *[1] * (indices.ndim - 2 - position))
    return starts, inside


def _gather(x: Any, indices: Any, sizes: Any, plan: Any) -> Any:
    """Return the slices, with the axes of the batch first and then those that are not collapsed."""
    indexed, batched, kept, fill = plan
    if not (x.size and math.prod(indices.shape[:-1]) and math.prod(sizes)):
        return np.full((*indices.shape[:-1], *(sizes[axis] for axis in kept)), fill or 0, x.dtype)
    starts, inside = _starts(x.shape, indices, sizes, indexed, batched, fill is not None)
    if indices.ndim == 1:  # one slice
        spans = [slice(first := int(starts.get(axis, 0)), first + size) for axis, size in enumerate(sizes)]
        result = x[(*spans, ...)].reshape([sizes[axis] for axis in kept])
    elif len(starts) == x.ndim and not kept and x.flags.c_contiguous and x.ndim > 1:
        result = x.reshape(-1).take(_offsets(starts, x.shape))
    else:
        rest = [axis for axis in range(x.ndim) if axis not in starts]
        windows = [axis for axis in starts if axis in kept]
        x = x[tuple([slice(None if axis in starts else size) for axis, size in enumerate(sizes)])]
        if windows:
            x = np.lib.stride_tricks.sliding_window_view(x, [sizes[axis] for axis in windows], windows)  # type: ignore[call-overload]
        last = [len(sizes) + windows.index(axis) if axis in windows else axis for axis in sorted((*rest, *windows))]
        x, places = x.transpose([*starts, *last]), tuple(starts.values())
        result = x.take(places[0], 0, mode="wrap") if len(places) == 1 and x.flags.c_contiguous else x[places]
        result = result.reshape(result.shape[: result.ndim - len(last)] + tuple([sizes[axis] for axis in kept]))
    if result.shape[: indices.ndim - 1] != indices.shape[:-1] or result.ndim != indices.ndim - 1 + len(kept):
        result = np.broadcast_to(result, (*indices.shape[:-1], *(sizes[axis] for axis in kept)))
    return result if inside is None else np.where(inside.reshape(inside.shape + (1,) * len(kept)), result, fill)


def _offsets(starts: dict[int, Any], shape: tuple[int, ...]) -> Any:
    steps = {axis: math.prod(shape[axis + 1 :]) for axis in starts}
    return functools.reduce(np.add, [x if steps[axis] == 1 else x * steps[axis] for axis, x in starts.items()] or [0])


def _order(rank: int, windows: Any) -> list[int]:
    """Return the axes of a gather's result, or of a scatter's updates, with those of the batch first."""
    return [axis for axis in range(rank) if axis not in windows] + list(map(int, windows))


def _rows(x: Any, indices: Any, axis: int, *general: Any) -> Any:
    """Whole slices along one axis. NumPy would first copy an array that is not in order."""
    if x.flags.c_contiguous and x.size:
        return x.take(indices[..., 0], axis, mode="clip")
    batch = indices.ndim - 1
    return np.moveaxis(_gather(x, indices, *general), range(batch, batch + axis), range(axis))


def _is_along(x: Value, indices: Value, axis: int, batched: Any) -> bool:
    """Whether each index names one element along `axis`, in the line that the index's own place gives."""
    others = [(other, other) for other in range(x.ndim) if other != axis]
    return indices.ndim == x.ndim + 1 and indices.dtype.kind == "i" and list(batched) == others


def line_starts(shape: tuple[int, ...], axis: int) -> Any:
    """Return where each line along `axis` starts in the flattened array."""
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    starts = np.add.outer(np.arange(outer) * (inner * shape[axis]), np.arange(inner))
    return starts.reshape(*shape[:axis], 1, *shape[axis + 1 :])


def _lines(writer: Writer, x: Value, axis: int) -> tuple[Any, ...]:
    """Return the length of the lines along `axis`, the step within one, and their starts."""
    starts = writer.fixed(line_starts, x.shape, axis, count=count_of(x.shape[:axis] + x.shape[axis + 1 :]))
    return x.shape[axis], count_of(x.shape[axis + 1 :]), starts


def _in_lines(places: Any, step: int, firsts: Any) -> Any:
    return firsts + (places if step == 1 else np.multiply(places, step, dtype=np.intp))


def _along(x: Any, indices: Any, is_inside: bool, size: int, step: int, firsts: Any, *general: Any) -> Any:
    if not (size and (is_inside or is_below(indices, size))):
        return _gather(x, indices, *general)
    return x.take(_in_lines(indices[..., 0], step, firsts), mode="clip")


@rule("gather", cost=0)
def _gather_rule(
    writer: Writer, result: Value, x: Value, indices: Value, *, dimension_numbers: Any, slice_sizes: Any, **how: Any
) -> str:
    require(x, "biufc")
    numbers = dimension_numbers
    dropped = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    batched = tuple(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    fill = x.dtype.type(how["fill_value"]) if how["mode"] == lax.GatherScatterMode.FILL_OR_DROP else None
    plan = numbers.start_index_map, batched, tuple(axis for axis in range(x.ndim) if axis not in dropped), fill
    general, order = (slice_sizes, Expression(writer.name(plan))), _order(result.ndim, numbers.offset_dims)
    writer.costs[count_of(result.shape)] += 1 if numbers.offset_dims else 12
    if fill is None and len(numbers.start_index_map) == 1 and indices.dtype.kind == "i":
        (axis,), batch = numbers.start_index_map, indices.ndim - 1
        others = [other for other in range(x.ndim) if other != axis]
        is_whole = all(str(slice_sizes[other]) == str(x.shape[other]) for other in others)
        in_place = [*range(axis), *range(axis + batch, result.ndim)] == list(numbers.offset_dims)
        if dropped == (axis,) and is_whole and in_place:
            return writer.call(_rows, x, indices, axis, *general)
        if axis in dropped and _is_along(x, indices, axis, batched):
            is_inside = how["mode"] == lax.GatherScatterMode.PROMISE_IN_BOUNDS
            return writer.call(_along, x, indices, is_inside, *_lines(writer, x, axis), *general)
    turn = "" if order == sorted(order) else f".transpose({tuple(np.argsort(order).tolist())})"
    return writer.call(_gather, x, indices, *general) + turn


def _with_rows_added(result: Any, rows: Any, updates: Any) -> Any:
    """A product with a sparse matrix of ones sums the updates of each row, many times quicker than `np.add.at`."""
    from scipy.sparse import csr_array  # which takes long to import

    distinct, which = np.unique(rows, return_inverse=True)
    ones = csr_array((np.ones(len(rows), result.dtype), (which, np.arange(len(rows)))), (len(distinct), len(rows)))
    result.reshape(len(result), -1)[distinct] += ones @ updates
    return result


def _scatter(x: Any, indices: Any, updates: Any, plan: Any) -> Any:
    """`updates` has the axes of the batch first."""
    indexed, batched, kept, drops, combine = plan
    result, batch = x.copy(), indices.shape[:-1]
    if not (updates.size and x.size):
        return result
    sizes = [updates.shape[len(batch) + kept.index(axis)] if axis in kept else 1 for axis in range(x.ndim)]
    starts, inside = _starts(x.shape, indices, sizes, indexed, batched, drops)
    firsts = np.asarray(_offsets(starts, x.shape))
    firsts = firsts if firsts.shape == batch else np.broadcast_to(firsts, batch)
    if inside is not None:
        firsts, updates = firsts[inside], updates[inside]
    places, width = firsts.reshape(-1), math.prod(x.shape[1:])
    is_rows = len(kept) == x.ndim - 1 and sizes == [1, *x.shape[1:]]
    if is_rows and combine is np.add and x.dtype.char in "fd" and updates.size >= _WORTH_SPARSE and width > 1:
        return _with_rows_added(result, places // width, updates.reshape(-1, width))
    if kept:
        steps = {axis: np.arange(sizes[axis]).reshape(-1, *[1] * (len(kept) - 1 - i)) for i, axis in enumerate(kept)}
        places = np.add.outer(places, _offsets(steps, x.shape).reshape(-1)).reshape(-1)
    if combine is None:
        result.reshape(-1)[places] = updates.reshape(-1)
    else:
        combine.at(result.reshape(-1), places, updates.reshape(-1))
    return result


def _added_in_lines(x: Any, places: Any, updates: Any) -> Any:
    """Updates along the last axis are the entries of a sparse matrix. SciPy adds those up on any thread."""
    from scipy.sparse import csr_array

    result = np.empty(x.shape, x.dtype)
    lines, places, updates, sums = (array.reshape(-1, array.shape[-1]) for array in (x, places, updates, result))

    def add(rows: slice) -> None:
        starts = np.arange(0, places[rows].size + 1, places.shape[1])
        csr_array((updates[rows].ravel(), places[rows].ravel(), starts), sums[rows].shape).toarray(out=sums[rows])
        sums[rows] += lines[rows]

    in_parts(add, len(lines), parts_for(updates.size, len(lines)))
    return result


def _scatter_along(
    x: Any, indices: Any, updates: Any, plan: Any, is_inside: bool, size: int, step: int, firsts: Any
) -> Any:
    """The reverse of `_along`."""
    places, combine = indices[..., 0], plan[-1]
    is_sparse = (
        updates.size >= _WORTH_SPARSE and combine is np.add and plan[0] == (x.ndim - 1,) and x.dtype.char in "fd"
    )
    if not (size and ((is_inside and not is_sparse) or is_below(places, size))):  # SciPy would write anywhere
        return _scatter(x, indices, updates, plan)
    if is_sparse:
        return _added_in_lines(x, places, updates)
    result, places = x.copy(), _in_lines(places, step, firsts).ravel()
    if combine is None:
        result.put(places, updates)
    else:
        combine.at(result.ravel(), places, updates.ravel())
    return result


def _scatter_rule(
    combine: Any, writer: Writer, result: Value, x: Value, indices: Value, updates: Value, **how: Any
) -> str:
    require(x, "biufc" if combine in (None, np.add) else "iuf")
    if combine is None and how["update_jaxpr"] is not None:
        raise NoRule
    numbers = how["dimension_numbers"]
    dropped = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    batched = tuple(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    kept = tuple(axis for axis in range(x.ndim) if axis not in dropped)
    plan = numbers.scatter_dims_to_operand_dims, batched, kept, how["mode"] != lax.GatherScatterMode.CLIP, combine
    order = _order(updates.ndim, numbers.update_window_dims)
    turned = updates if order == sorted(order) else Expression(f"{updates}.transpose({tuple(order)})")
    writer.costs[count_of(updates.shape)] += 4
    general, indexed = (x, indices, turned, Expression(writer.name(plan))), plan[0]
    if len(indexed) == 1 and not kept and _is_along(x, indices, indexed[0], batched):
        is_inside = how["mode"] == lax.GatherScatterMode.PROMISE_IN_BOUNDS
        return Fresh(writer.call(_scatter_along, *general, is_inside, *_lines(writer, x, indexed[0])))
    return Fresh(writer.call(_scatter, *general))


for _suffix, _combine in _COMBINERS.items():
    rule(f"scatter{_suffix} scatter{_suffix.replace('-', '_')}", cost=0)(functools.partial(_scatter_rule, _combine))
