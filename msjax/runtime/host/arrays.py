"""Rules for the primitives that move, join and cut arrays."""

from __future__ import annotations

import itertools
import math
import operator
from typing import Any

import numpy as np

from msjax.runtime.host.writer import MANY_ROWS, NARROW, Expression, Fresh, NoRule, Value, Writer, is_key, rule


def _words(value: Value, items: Any, last: Any = 2) -> tuple[Any, ...]:
    """Return an item for each axis of the array, which for keys has one more."""
    return (*items, last) if is_key(value.dtype) else tuple(items)


@rule("broadcast_in_dim", broadcasts=True, cost=0)
def _broadcast(writer: Writer, result: Value, x: Value, *, broadcast_dimensions: Any, **_: Any) -> Any:
    if is_key(x.dtype):
        raise NoRule
    if not x.held:
        result.held = ()
        return x
    sizes = dict(zip(broadcast_dimensions, x.held, strict=True))
    result.held = tuple(sizes.get(axis, 1) for axis in range(result.ndim))
    if x.ndim == result.ndim:
        return x
    return f"{x}[{', '.join(':' if axis in sizes else 'None' for axis in range(result.ndim))}]"


@rule("reshape squeeze", cost=0)
def _reshape(writer: Writer, result: Value, x: Value, *, dimensions: Any, **parameters: Any) -> str:
    if "new_sizes" in parameters and dimensions is not None:
        return f"{x}.transpose({_words(x, dimensions, x.ndim)}).reshape({_words(x, result.shape)})"
    return f"{x}.reshape({_words(x, result.shape)})"


@rule("transpose", cost=0)
def _transpose(writer: Writer, result: Value, x: Value, *, permutation: Any) -> str:
    return f"{x}.transpose({_words(x, map(int, permutation), x.ndim)})"


@rule("rev", cost=0)
def _rev(writer: Writer, result: Value, x: Value, *, dimensions: Any) -> str:
    return f"{x}[{''.join('::-1, ' if axis in dimensions else ':, ' for axis in range(x.ndim))}...]"


@rule("slice", cost=0)
def _slice(writer: Writer, result: Value, x: Value, *, start_indices: Any, limit_indices: Any, strides: Any) -> str:
    spans = map("{}:{}:{}".format, start_indices, limit_indices, strides or [1] * x.ndim)
    texts = [":" if span == f"0:{size}:1" else span for span, size in zip(spans, x.shape, strict=True)]
    return f"{x}[{''.join(f'{text}, ' for text in texts)}...]"


def _block(shape: tuple[int, ...], starts: Any, sizes: Any) -> tuple[Any, ...]:
    """A block that would reach outside is moved back in."""
    firsts = [max(min(operator.index(start), whole - size), 0) for start, whole, size in zip(starts, shape, sizes)]  # noqa: B905
    return (*map(slice, firsts, map(operator.add, firsts, sizes)), ...)


@rule("dynamic_slice", cost=0)
def _dynamic_slice(writer: Writer, result: Value, x: Value, *starts: Value, slice_sizes: Any) -> str:
    return f"{x}[{writer.call(_block, x.shape, starts, slice_sizes)}]"


def _updated(x: Any, update: Any, starts: Any) -> Any:
    result = x.copy()
    result[_block(x.shape, starts, update.shape)] = update
    return result


@rule("dynamic_update_slice", cost=0)
def _dynamic_update_slice(writer: Writer, result: Value, x: Value, update: Value, *starts: Value) -> str:
    return writer.call(_updated, x, update, starts)


def _side_by_side(parts: Any, shape: tuple[int, ...]) -> Any:
    """Join along the last axis. NumPy starts a loop for each row of a part, so a narrow one goes by columns."""
    if math.prod(shape[:-1]) < MANY_ROWS:
        return np.concatenate(parts, -1)
    result, start = np.empty(shape, parts[0].dtype), 0
    for part in parts:
        if (width := part.shape[-1]) > NARROW:
            result[..., start : start + width] = part
        for column in range(width if width <= NARROW else 0):
            result[..., start + column] = part[..., column]
        start += width
    return result


@rule("concatenate", cost=0)
def _concatenate(writer: Writer, result: Value, *inputs: Value, dimension: int) -> str:
    has_narrow = any(type(width := x.shape[-1]) is int and width <= NARROW for x in inputs)
    if has_narrow and 0 < dimension == result.ndim - 1 and not is_key(result.dtype):
        return Fresh(writer.call(_side_by_side, inputs, result.shape))
    return Fresh(writer.call(np.concatenate, inputs, dimension))


@rule("stack", cost=0)
def _stack(writer: Writer, result: Value, *inputs: Value, axis: int) -> str:
    return writer.call(np.concatenate, [Expression(f"{x}[{':, ' * axis}None]") for x in inputs], axis)


@rule("split", cost=0)
def _split(writer: Writer, results: list[Value], x: Value, *, sizes: Any, axis: int) -> str:
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return "".join(f"{x}[{':, ' * axis}{start}:{stop}], " for start, stop in edges)


@rule("unstack", cost=0)
def _unstack(writer: Writer, results: list[Value], x: Value, *, axis: int) -> str:
    return "".join(f"{x}[{':, ' * axis}{i}, ...], " for i in range(len(results)))


@rule("tile", cost=0)
def _tile(writer: Writer, result: Value, x: Value, *, reps: Any) -> str:
    return writer.call(np.tile, x, reps)


def padding_plan(shape: Any, config: Any) -> tuple[Any, ...]:
    """Return the shape with all that padding adds, where the input lies in it, and what negative padding leaves."""
    grown, inside, left = [], [], []
    for size, (low, high, gap) in zip(shape, config, strict=True):
        span = size + max(size - 1, 0) * gap
        grown.append(max(low, 0) + span + max(high, 0))
        inside.append(slice(max(low, 0), max(low, 0) + span, gap + 1))
        left.append(slice(max(-low, 0), grown[-1] + min(high, 0)))
    return tuple(grown), tuple(inside), (*left, ...)


def padded(x: Any, value: Any, plan: tuple[Any, ...]) -> Any:
    result = np.empty(plan[0], x.dtype)
    result[...] = value
    result[plan[1]] = x
    return result[plan[2]]


@rule("pad", cost=0)
def _pad(writer: Writer, result: Value, x: Value, value: Value, *, padding_config: Any) -> Any:
    if all(type(width) is int and not width for widths in padding_config for width in widths):
        return x
    return writer.call(padded, x, value, writer.fixed(padding_plan, x.shape, padding_config))


@rule("iota", cost=1)
def _iota(writer: Writer, result: Value, *, dimension: int, **_: Any) -> str:
    size, result.counts_along = result.shape[dimension], dimension
    result.held = tuple(size if axis == dimension else 1 for axis in range(result.ndim))
    counted = f"np.arange({size}).astype({writer.name(result.dtype)})"
    return counted if result.ndim == 1 else f"{counted}.reshape({result.held})"


@rule("empty", cost=0)
def _empty(writer: Writer, result: Value, **_: Any) -> str:
    return writer.call(np.zeros, result.shape, result.dtype)
