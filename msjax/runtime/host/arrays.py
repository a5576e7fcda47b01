"""Rules for the primitives that move, join and cut arrays."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from msjax.runtime.host.writer import Expression, NoRule, Value, Writer, is_key, rule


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
    spans = zip(start_indices, limit_indices, strides or [1] * x.ndim, strict=True)
    return f"{x}[{''.join(f'{start}:{stop}:{step}, ' for start, stop, step in spans)}...]"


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


@rule("concatenate", cost=0)
def _concatenate(writer: Writer, result: Value, *inputs: Value, dimension: int) -> str:
    return writer.call(np.concatenate, inputs, dimension)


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


def padded(x: Any, value: Any, shape: tuple[int, ...], config: Any) -> Any:
    """Negative padding cuts."""
    grown = [size - min(low, 0) - min(high, 0) for size, (low, high, _) in zip(shape, config, strict=True)]
    result: Any = np.full(grown, value, x.dtype)
    pairs = list(zip(grown, config, strict=True))
    result[tuple([slice(max(low, 0), size - max(high, 0), gap + 1) for size, (low, high, gap) in pairs])] = x
    return result[(*[slice(max(-low, 0), size + min(high, 0)) for size, (low, high, _) in pairs], ...)]


@rule("pad", cost=0)
def _pad(writer: Writer, result: Value, x: Value, value: Value, *, padding_config: Any) -> str:
    if all(type(width) is int and not width for widths in padding_config for width in widths):
        return str(x)
    return writer.call(padded, x, value, result.shape, padding_config)


@rule("iota", cost=1)
def _iota(writer: Writer, result: Value, *, dimension: int, **_: Any) -> str:
    size = result.shape[dimension]
    result.held = tuple(size if axis == dimension else 1 for axis in range(result.ndim))
    counted = f"np.arange({size}).astype({writer.name(result.dtype)})"
    return counted if result.ndim == 1 else f"{counted}.reshape({result.held})"


@rule("empty", cost=0)
def _empty(writer: Writer, result: Value, **_: Any) -> str:
    return writer.call(np.zeros, result.shape, result.dtype)
