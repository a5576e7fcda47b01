"""Rules for the primitives that move, pick and reduce elements."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from msjax.base.checks import is_open
from msjax.base.dtypes import is_float
from msjax.base.jax_internals import max_dim
from msjax.exporting.matching import number_in
from msjax.exporting.mindir.writing.builder import Builder, NoRule, Term, rule, type_id, working_type
from msjax.exporting.mindir.writing.elementwise import each
from msjax.exporting.steps import Value

_INDEX = np.dtype(np.int64)
_LONGEST_RANGE = 2**31 - 1
_REDUCTIONS = {"sum": "Sum", "prod": "Prod", "max": "Max", "min": "Min", "or": "Any", "and": "All"}
_SCATTERS = {"set": "Update", "add": "Add", "mul": "Mul", "min": "Min", "max": "Max"}


def _with(shape: Sequence[Any], axis: int, *sizes: Any) -> tuple[Any, ...]:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@rule("reshape squeeze")
def _reshape(b: Builder, result: Value, x: Value, *, new_sizes: Any = None, dimensions: Any = None) -> Term:
    return b.reshape(x if new_sizes is None or dimensions is None else b.transpose(x, dimensions), result.shape)


@rule("broadcast_in_dim")
def _broadcast(b: Builder, result: Value, x: Value, *, broadcast_dimensions: Any, **_: Any) -> Term:
    held = b.held(x)
    sizes = dict(zip(broadcast_dimensions[x.ndim - held.ndim :], held.shape, strict=True))
    return b.reshape(held, [sizes.get(axis, 1) for axis in range(min(sizes, default=result.ndim), result.ndim)])


@rule("transpose")
def _transpose(b: Builder, result: Value, x: Value, *, permutation: Any) -> Term:
    return b.transpose(x, permutation)


def _range(b: Builder, size: Any) -> Term:
    return b.op("Range", [0, size, 1, _LONGEST_RANGE], [size], _INDEX)


@rule("iota")
def _iota(b: Builder, result: Value, *, dimension: int, **_: Any) -> Term:
    size = result.shape[dimension]
    return b.reshape(_range(b, size), (size, *[1] * (result.ndim - dimension - 1)))


def size_tensor(b: Builder, size: Any) -> Term:
    return b.op("ScalarToTensor", [size, type_id(_INDEX)], (), _INDEX) if is_open(size) else b.term(np.int64(size))


@rule("dim_as_value")
def _size(b: Builder, result: Value, *, dim: Any) -> Term:
    return size_tensor(b, dim)


def _joined(b: Builder, parts: Sequence[Term], axis: int) -> Term:
    shape = _with(parts[0].shape, axis, sum(x.shape[axis] for x in parts))
    return b.op("Concat", [b.tuple_of(parts), int(axis)], shape, parts[0].dtype) if len(parts) > 1 else parts[0]


@rule("concatenate")
def _concatenate(b: Builder, result: Value, *parts: Value, dimension: int) -> Term:
    return _joined(b, [b.term(x) for x in parts if x.shape[dimension] != 0], dimension)


def sliced(b: Builder, x: Any, spans: dict[int, tuple[Any, Any, int]], shape: Sequence[Any] | None = None) -> Term:
    """`spans` has a start, an end and a step for some axes. Without a `shape`, the steps are 1."""
    x = b.term(x)
    if not (spans := {axis: span for axis, span in spans.items() if span != (0, x.shape[axis], 1)}):
        return x
    shape = shape or [spans[axis][1] - spans[axis][0] if axis in spans else n for axis, n in enumerate(x.shape)]
    starts, ends, steps = zip(*(spans.get(axis, (0, x.shape[axis], 1)) for axis in range(max(spans) + 1)), strict=True)
    to_the_end = [axis for axis, end in enumerate(ends) if end == x.shape[axis]]
    ends = tuple(0 if axis in to_the_end else end for axis, end in enumerate(ends))
    return b.op("StridedSlice", [x, starts, ends, steps, 0, sum(1 << axis for axis in to_the_end), 0, 0, 0], shape)


@rule("slice")
def _slice(b: Builder, result: Value, x: Value, *, start_indices: Any, limit_indices: Any, strides: Any) -> Term:
    spans = zip(start_indices, limit_indices, strides or [1] * x.ndim, strict=True)
    return sliced(b, x, dict(enumerate(spans)), result.shape)


@rule("split")
def _split(b: Builder, results: list[Value], x: Value, *, sizes: Any, axis: int) -> list[Term]:
    sizes = [size if is_open(size) else int(size) for size in sizes]
    return [sliced(b, x, {axis: (sum(sizes[:i]), sum(sizes[: i + 1]), 1)}) for i in range(len(sizes))]


@rule("tile")
def _tile(b: Builder, result: Value, x: Value, *, reps: Any) -> Term:
    return b.op("Tile", [x, tuple(reps)], result.shape)


def flipped(b: Builder, x: Any, axes: Sequence[int]) -> Term:
    x = b.term(x)
    if not (axes := sorted(axis for axis in axes if x.shape[axis] != 1)):
        return x
    if x.made[0] == "ReverseV2" and x.made[2] is b.term(axes):
        return x.made[1]
    return b.op("ReverseV2", [x, axes], x.shape)


@rule("rev")
def _reverse(b: Builder, result: Value, x: Value, *, dimensions: Any) -> Term:
    return flipped(b, x, dimensions)


@rule("take")
def take(b: Builder, result: Any, x: Any, indices: Any, *, axis: int) -> Term:
    return b.op("Gather", [x, indices, int(axis), 0], _with(x.shape, axis, *indices.shape))


@rule("dynamic_slice")
def _dynamic_slice(b: Builder, result: Value, x: Value, *starts: Value, slice_sizes: Any) -> Term:
    """A start is moved so that the slice fits."""
    found, known = b.term(x), {}
    for axis, (start, size, length) in enumerate(zip(starts, slice_sizes, x.shape, strict=True)):
        if size == length:
            continue
        if (first := number_in(start)) is not None and not (first and is_open(length - size)):
            first = first and min(max(first, 0), length - size)
            known[axis] = first, first + size, 1
            continue
        moved = each(
            b, "Maximum", each(b, "Minimum", b.cast(start, _INDEX), size_tensor(b, length - size)), np.int64(0)
        )
        found = take(
            b, None, found, each(b, "Add", moved, _range(b, size) if is_open(size) else np.arange(size)), axis=axis
        )
    return sliced(b, found, known)


def padded(b: Builder, x: Term, value: Term, pads: Sequence[tuple[Any, Any]]) -> Term:
    """Pad with a tensor of rank 0. A negative width crops."""
    first = next((axis for axis, pair in enumerate(pads) if tuple(pair) != (0, 0)), x.ndim)
    widths: Any = [width for pair in reversed(pads[first:]) for width in pair]
    has_operator = x.ndim - first <= 3 and x.ndim <= 5 and x.dtype == np.float32
    if has_operator and (is_open(*widths) or min(widths, default=-1) >= 0):
        shape = [size + sum(pair) for size, pair in zip(x.shape, pads, strict=True)]
        if is_open(*widths):
            widths = b.op("TupleToTensor", [widths, type_id(_INDEX)], [len(widths)], _INDEX)
        return b.op("PadV3", [x, widths, value], shape, mode="constant", paddings_contiguous=True)
    added = [[max_dim(n, 0) + is_open(n) for n in pair] for pair in pads]  # `BroadcastTo` makes nothing empty
    for axis, pair in enumerate(added):
        low, high = ([b.broadcast(value, _with(x.shape, axis, n))] if n != 0 else [] for n in pair)
        x = _joined(b, [*low, x, *high], axis)
    cuts = enumerate(zip(x.shape, pads, added, strict=True))
    return sliced(b, x, {axis: (new[0] - old[0], size + old[1] - new[1], 1) for axis, (size, old, new) in cuts})


@rule("pad")
def _pad(b: Builder, result: Value, x: Value, value: Value, *, padding_config: Any) -> Term:
    return b.term(value) if 0 in x.shape else padded(b, b.term(x), b.term(value), [x[:2] for x in padding_config])


@rule("put_rows")
def put_rows(b: Builder, result: Any, x: Any, rows: Any, updates: Any, *, combine: str) -> Term:
    if combine != "set" or is_float(x.dtype):
        x, updates = b.widened(x), b.widened(updates)
    return b.op(f"TensorScatter{_SCATTERS[combine]}", [x, b.reshape(rows, (*rows.shape, 1)), updates], x.shape)


def _reduce(name: str, b: Builder, result: Value, x: Value, *, axes: Any) -> Term:
    if not axes:
        return b.term(x)
    if 0 in x.shape:  # JAX allows that only where the result is 0 or 1
        return b.constant(result.dtype.type(name in ("prod", "and")))
    if name in ("or", "and") and x.dtype.kind != "b":
        raise NoRule(f"in {x.dtype}")
    inputs = [x if name in ("or", "and") else b.widened(x), axes, False]
    return b.op(f"Reduce{_REDUCTIONS[name]}", [*inputs, False] if name == "sum" else inputs, result.shape)


for _name in _REDUCTIONS:
    rule(f"reduce_{_name}")(functools.partial(_reduce, _name))


def _position(operator: str, b: Builder, result: Value, x: Value, *, axes: Any, **_: Any) -> Term:
    return b.op(operator, [b.widened(x), int(axes[0]), type_id(_INDEX)], result.shape, _INDEX)


def _running(operator: str, b: Builder, result: Value, x: Value, *, axis: int, reverse: bool) -> Term:
    return b.op(operator, [b.widened(x), int(axis), False, bool(reverse)], result.shape)


rule("argmax")(functools.partial(_position, "Argmax"))
rule("argmin")(functools.partial(_position, "Argmin"))
rule("cumsum")(functools.partial(_running, "CumSum"))
rule("cumprod")(functools.partial(_running, "CumProd"))


@rule("top_k")
def _top_k(b: Builder, results: list[Value], x: Value, *, k: Any, axis: int = -1, **_: Any) -> list[Term]:
    """MindSpore's `TopK` puts ties in any order, and its `Sort` is stable."""
    likes = [jax.ShapeDtypeStruct(x.shape, dtype) for dtype in (working_type(x.dtype), np.dtype(np.int32))]
    found = b.many("Sort", [b.widened(x)], likes, axis=int(axis), descending=True)
    return [b.cast(sliced(b, y, {axis % x.ndim: (0, k, 1)}), z.dtype) for y, z in zip(found, results, strict=True)]
