"""Rules for the primitives that move, pick and reduce elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from msjax.base.checks import is_open
from msjax.base.dtypes import is_float
from msjax.exporting.onnx.builder import Builder, Held, rule, working_type
from msjax.exporting.steps import Value

_REDUCTIONS = {"sum": "Sum", "prod": "Prod", "max": "Max", "min": "Min", "or": "Max", "and": "Min"}
_BEFORE_THE_START = np.iinfo(np.int64).min


def reshaped(b: Builder, array: Any, old: Sequence[Any], new: Sequence[Any]) -> ir.Value:
    """Axes of size 1 come and go without a word of the other sizes, which may be open."""
    if tuple(old) == tuple(new):
        return b.array(array)
    if is_open(*new) and [size for size in old if size != 1] == [size for size in new if size != 1]:
        for kind, shape in (("Squeeze", old), ("Unsqueeze", new)):
            axes = [axis for axis, size in enumerate(shape) if size == 1]
            array = b.op(kind, array, b.sizes(axes)) if axes else array
        return array
    return b.reshape(array, new)


@rule("reshape squeeze")
def _reshape(b: Builder, result: Value, x: Value, *, new_sizes: Any = None, dimensions: Any = None) -> ir.Value:
    if new_sizes is not None and dimensions is not None:
        return b.reshape(b.transpose(x, dimensions), result.shape)
    return reshaped(b, x, x.shape, result.shape)


@rule("broadcast_in_dim")
def _broadcast(b: Builder, result: Value, x: Value, *, broadcast_dimensions: Any, **_: Any) -> Held:
    array, held = b.held(x)
    sizes = dict(zip(broadcast_dimensions[x.ndim - len(held) :], held, strict=True))
    shape = tuple(sizes.get(axis, 1) for axis in range(min(sizes, default=result.ndim), result.ndim))
    return Held(reshaped(b, array, held, shape), shape)


@rule("transpose")
def _transpose(b: Builder, result: Value, x: Value, *, permutation: Any) -> ir.Value:
    return b.transpose(x, permutation)


@rule("iota")
def _iota(b: Builder, result: Value, *, dimension: int, **_: Any) -> Held:
    size = result.shape[dimension]
    numbers = b.cast(b.op("Range", np.int64(0), b.size(size), np.int64(1)), np.int64, result.dtype)
    shape = (size, *[1] * (result.ndim - dimension - 1))
    return Held(reshaped(b, numbers, [size], shape), shape)


@rule("dim_as_value")
def _size(b: Builder, result: Value, *, dim: Any) -> ir.Value:
    return b.cast(b.size(dim), np.int64, result.dtype)


@rule("concatenate")
def _concatenate(b: Builder, result: Value, *parts: Value, dimension: int) -> ir.Value:
    return b.op("Concat", *(x for x in parts if x.shape[dimension] != 0), axis=int(dimension))


@rule("split")
def _split(b: Builder, results: list[Value], x: Value, *, sizes: Any, axis: int) -> list[ir.Value]:
    return b.ops("Split", [x, b.sizes(sizes)], len(results), axis=int(axis))


@rule("tile")
def _tile(b: Builder, result: Value, x: Value, *, reps: Any) -> ir.Value:
    return b.narrowed(b.op("Tile", b.widened(x), b.sizes(reps)), result)


def sliced(b: Builder, array: Any, spans: dict[int, tuple[Any, Any, int]]) -> ir.Value:
    """`spans` has a start, an end and a step for each axis that is cut."""
    if not spans:
        return b.array(array)
    starts, ends, steps = map(b.sizes, zip(*spans.values(), strict=True))
    return b.op("Slice", array, starts, ends, b.sizes(spans), steps)


def flipped(b: Builder, array: Any, axes: Sequence[int]) -> ir.Value:
    return sliced(b, array, dict.fromkeys(axes, (-1, _BEFORE_THE_START, -1)))


@rule("rev")
def _reverse(b: Builder, result: Value, x: Value, *, dimensions: Any) -> ir.Value:
    return flipped(b, x, dimensions)


@rule("slice")
def _slice(b: Builder, result: Value, x: Value, *, start_indices: Any, limit_indices: Any, strides: Any) -> ir.Value:
    spans = zip(start_indices, limit_indices, strides or [1] * x.ndim, strict=True)
    return sliced(b, x, {axis: span for axis, span in enumerate(spans) if span != (0, x.shape[axis], 1)})


@rule("dynamic_slice")
def _dynamic_slice(b: Builder, result: Value, x: Value, *starts: Value, slice_sizes: Any) -> ir.Value:
    """A start is moved so that the slice fits."""
    array, known = b.array(x), {}
    for axis, (start, size, length) in enumerate(zip(starts, slice_sizes, x.shape, strict=True)):
        if size == length:
            continue
        if start.is_constant and not (is_open(length - size) and start.array):
            first = np.asarray(start.array).item() and min(max(np.asarray(start.array).item(), 0), length - size)
            known[axis] = first, first + size, 1
            continue
        moved = b.op("Max", b.op("Min", b.cast(start, start.dtype, np.int64), b.sizes([length - size])), b.sizes([0]))
        array = b.op("Slice", array, moved, b.op("Add", moved, b.sizes([size])), b.sizes([axis]))
    return sliced(b, array, known)


def padded(b: Builder, array: Any, value: Any, pads: Sequence[tuple[Any, Any]]) -> ir.Value:
    """A negative width crops."""
    widths = [width for side in zip(*pads, strict=True) for width in side]
    return b.array(array) if all(width == 0 for width in widths) else b.op("Pad", array, b.sizes(widths), value)


@rule("pad")
def _pad(b: Builder, result: Value, x: Value, value: Value, *, padding_config: Any) -> Any:
    if 0 in x.shape:
        return b.held(value)
    return b.narrowed(padded(b, b.widened(x), b.widened(value), [sides[:2] for sides in padding_config]), result)


@rule("take")
def _take(b: Builder, result: Value, x: Value, indices: Value, *, axis: int) -> ir.Value:
    return b.op("Gather", x, indices, axis=int(axis))


@rule("put_rows")
def _put_rows(b: Builder, result: Value, x: Value, rows: Value, updates: Value, *, combine: str) -> ir.Value:
    """onnxruntime spreads `ScatterND` over threads, which race where a row comes twice."""
    column = reshaped(b, rows, rows.shape, (*rows.shape, *[1] * (x.ndim - 1)))
    places = b.op("Expand", column, b.sizes(updates.shape)) if x.ndim > 1 else column
    if combine == "set":
        return b.op("ScatterElements", x, places, updates, axis=0)
    wide = np.float32 if x.dtype == np.float16 else working_type(x.dtype)
    table, given = (b.cast(array, x.dtype, wide) for array in (x, updates))
    found = b.op("ScatterElements", table, places, given, axis=0, reduction=combine)
    if combine in ("max", "min") and is_float(x.dtype):
        marks = b.op("ScatterElements", _nans(b, table), places, _nans(b, given), axis=0, reduction="max")
        found = b.op("Where", b.cast(marks, np.int32, bool), np.array(np.nan, wide), found)
    return b.cast(found, wide, x.dtype)


def _nans(b: Builder, array: ir.Value) -> ir.Value:
    """Mark each NaN with 1. ONNX leaves open what an extreme makes of them, and onnxruntime skips most."""
    return b.cast(b.op("IsNaN", array), bool, np.int32)


def _any(b: Builder, marks: ir.Value, axes: Sequence[int]) -> ir.Value:
    return b.cast(b.op("ReduceMax", marks, b.sizes(axes), keepdims=0), np.int32, bool)


def _reduce(name: str, b: Builder, result: Value, x: Value, *, axes: Any) -> Any:
    if not axes:
        return b.array(x)
    if 0 in x.shape:  # JAX allows that only where the result is 0 or 1
        return Held(b.constant(result.dtype.type(name in ("prod", "and"))), ())
    wide = b.widened(x)
    found = b.op(f"Reduce{_REDUCTIONS[name]}", wide, b.sizes(axes), keepdims=0)
    if name in ("max", "min") and is_float(x.dtype):
        found = b.op("Where", _any(b, _nans(b, wide), axes), working_type(x.dtype).type(np.nan), found)
    return b.narrowed(found, result)


for _name in _REDUCTIONS:
    rule(f"reduce_{_name}")(functools.partial(_reduce, _name))


def _position(kind: str, b: Builder, result: Value, x: Value, *, axes: Any, **_: Any) -> ir.Value:
    found = b.op(kind, b.widened(x), axis=int(axes[0]), keepdims=0)
    if is_float(x.dtype):
        marks = _nans(b, b.widened(x))
        found = b.op("Where", _any(b, marks, axes), b.op("ArgMax", marks, axis=int(axes[0]), keepdims=0), found)
    return b.cast(found, np.int64, result.dtype)


rule("argmax")(functools.partial(_position, "ArgMax"))
rule("argmin")(functools.partial(_position, "ArgMin"))


@rule("top_k")
def _top_k(b: Builder, results: list[Value], x: Value, *, k: Any, axis: int = -1, **_: Any) -> list[ir.Value]:
    keys = b.widened(x)
    if is_float(x.dtype):
        keys = b.op("Where", b.op("IsNaN", keys), working_type(x.dtype).type(np.inf), keys)
    indices = b.ops("TopK", [keys, b.sizes([k])], 2, axis=int(axis))[1]
    return [b.op("GatherElements", x, indices, axis=int(axis)), b.cast(indices, np.int64, results[1].dtype)]


@rule("cumsum")
def _cumsum(b: Builder, result: Value, x: Value, *, axis: int, reverse: bool) -> ir.Value:
    return b.narrowed(b.op("CumSum", b.widened(x), np.int64(axis), reverse=int(reverse)), result)


@rule("dot_general")
def _product(b: Builder, result: Value, x: Value, y: Value, *, dimension_numbers: Any, **_: Any) -> Any:
    (summed_x, summed_y), (batch_x, batch_y) = dimension_numbers
    if 0 in x.shape:
        return Held(b.constant(result.dtype.type(0)), ())
    wide = working_type(result.dtype)
    rows, columns = (
        [axis for axis in range(z.ndim) if axis not in others]
        for z, others in ((x, (*summed_x, *batch_x)), (y, (*summed_y, *batch_y)))
    )
    left, right = (b.cast(z, z.dtype, wide) for z in (x, y))
    if x.ndim == y.ndim == result.ndim == 2 and not batch_x and is_float(wide):
        return b.narrowed(b.op("Gemm", left, right, transA=int(rows == [1]), transB=int(columns == [0])), result)

    def arranged(array: ir.Value, z: Value, groups: list[Sequence[int]]) -> tuple[ir.Value, list[Any]]:
        """Make one axis of each group."""
        order, shape = [axis for group in groups for axis in group], [math.prod(z.shape[i] for i in g) for g in groups]
        return reshaped(b, b.transpose(array, order), [z.shape[axis] for axis in order], shape), shape

    leading = batch_x or rows[:-1]  # with no batch, the right side broadcasts over these
    left, shape = arranged(left, x, [*([axis] for axis in leading), rows if batch_x else rows[-1:], summed_x])
    right, other = arranged(right, y, [*([axis] for axis in batch_y), summed_y, columns])
    return b.narrowed(reshaped(b, b.op("MatMul", left, right), [*shape[:-1], other[-1]], result.shape), result)
