"""Rules for the primitives that reduce, multiply matrices and sort."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from msjax.base.dtypes import is_float
from msjax.runtime.host import products
from msjax.runtime.host.elementwise import require
from msjax.runtime.host.writer import Expression, Fresh, Value, Writer, is_one, rule

_REDUCERS = {
    "sum": (np.add, "iufc"), "prod": (np.multiply, "iufc"), "max": (np.maximum, "biuf"), "min": (np.minimum, "biuf"),
    "and": (np.bitwise_and, "biu"), "or": (np.bitwise_or, "biu"), "xor": (np.bitwise_xor, "biu"),
}  # fmt: skip
_WORTH_PACKING = 1024  # elements, from which sorting keys and positions as one integer is quicker


def _wide(writer: Writer, x: Value) -> Any:
    """Half precision adds up in float32."""
    return Expression(f"{x}.astype(np.float32)") if is_float(x.dtype) and x.dtype.itemsize < 4 else x


def _as(writer: Writer, expression: str, inner: Any, result: Value) -> str:
    return expression if isinstance(inner, Value) else f"{expression}.astype({writer.name(result.dtype)})"


def extreme(dtype: np.dtype, lowest: bool) -> Any:
    if dtype == np.bool_ or is_float(dtype):
        return (not lowest) if dtype == np.bool_ else -np.inf if lowest else np.inf
    return np.iinfo(dtype).min if lowest else np.iinfo(dtype).max


def _reduce(name: str, writer: Writer, result: Value, x: Value, *, axes: Any, **_: Any) -> str:
    ufunc, kinds = _REDUCERS[name]
    require(x, kinds)
    if all(is_one(x.shape[axis]) for axis in axes):
        return f"{x}.reshape({result.shape})"
    inner = _wide(writer, x)
    dtype = x.dtype if inner is x else np.float32
    start = [False, extreme(x.dtype, name == "max")] if name in ("max", "min") else []
    return _as(writer, writer.call(ufunc.reduce, inner, tuple(map(int, axes)), dtype, None, *start), inner, result)


def _accumulate(name: str, writer: Writer, result: Value, x: Value, *, axis: int, reverse: bool) -> str:
    ufunc, kinds = (np.logaddexp, "f") if name == "logsumexp" else _REDUCERS[name]
    require(x, kinds)
    inner, turn = _wide(writer, x), f"[{':, ' * axis}::-1]" if reverse else ""
    running = writer.call(ufunc.accumulate, Expression(f"{inner}{turn}"), axis, x.dtype if inner is x else np.float32)
    return _as(writer, running + turn, inner, result)


for _name in _REDUCERS:
    rule(f"reduce_{_name}", cost=1)(functools.partial(_reduce, _name))
for _name in ("sum", "prod", "max", "min", "logsumexp"):
    rule(f"cum{_name}", cost=0)(functools.partial(_accumulate, _name))


def _position(name: str, writer: Writer, result: Value, x: Value, *, axes: Any, **_: Any) -> str:
    require(x, "biuf")
    found = f"{_wide(writer, x)}.{name}({axes[0]})"
    return found if result.dtype == np.intp else f"{found}.astype({writer.name(result.dtype)})"


for _name in ("argmax", "argmin"):
    rule(_name, cost=0)(functools.partial(_position, _name))


def _arranged(text: str, x: Value, groups: list[list[int]]) -> str:
    """Return `text`, the array of `x`, with one axis for each group of its axes."""
    order = [axis for group in groups for axis in group]
    text += "" if order == sorted(order) else f".transpose({tuple(order)})"
    sizes = [" * ".join(str(x.shape[axis]) for axis in group) or "1" for group in groups]
    return text if all(len(group) == 1 for group in groups) else f"{text}.reshape({', '.join(sizes)})"


@rule("dot_general", cost=0)
def _dot(writer: Writer, result: Value, a: Value, b: Value, *, dimension_numbers: Any, **_: Any) -> str:
    (summed_a, summed_b), (batch_a, batch_b) = ([list(map(int, axes)) for axes in pair] for pair in dimension_numbers)
    is_half = require(result, "biufc") == "f" and result.dtype.itemsize < 4
    dtype = np.dtype(np.float32) if is_half else result.dtype
    free_a = [axis for axis in range(a.ndim) if axis not in summed_a + batch_a]
    free_b = [axis for axis in range(b.ndim) if axis not in summed_b + batch_b]
    texts = [str(x) if x.dtype == dtype else f"{x}.astype({writer.name(dtype)})" for x in (a, b)]
    left = _arranged(texts[0], a, [*([axis] for axis in batch_a), free_a, summed_a])
    right = _arranged(texts[1], b, [*([axis] for axis in batch_b), summed_b, free_b])
    work = " * ".join(map(str, (*result.shape, *(a.shape[axis] for axis in summed_a)))) or "1"
    if is_half or dtype.kind not in "fc":  # which BLAS does not take as they are
        writer.costs[work] += 0.02 if is_half else 2
    function = f"({writer.name(np.matmul)} if {work} <= {products.SMALL} else {writer.name(products.product)})"
    product = f"{function}({left}, {right})" if summed_a else f"({left} * {right})"
    product += "" if len(free_a) == len(free_b) == 1 else f".reshape({result.shape})"
    return Fresh(product if dtype == result.dtype else f"{product}.astype({writer.name(result.dtype)})")


def _ranks(keys: Any, total: bool) -> Any:
    """Return unsigned integers in the order of `keys`. Unless that is `total`, -0 is 0 and every NaN comes last."""
    if is_float(keys.dtype):
        keys = keys.astype(np.float32, copy=False) if keys.itemsize < 4 else keys
        if not total:
            keys = keys + keys.dtype.type(0)
            if (missing := keys != keys).any():
                keys[missing] = np.nan
        bits = keys.view(f"i{keys.itemsize}")
        flips = (bits >> (8 * keys.itemsize - 1)) | np.iinfo(bits.dtype).min
        return np.bitwise_xor(bits, flips, out=flips).view(f"u{keys.itemsize}")
    unsigned = keys.view(f"u{keys.itemsize}")
    return unsigned ^ unsigned.dtype.type(1 << (8 * keys.itemsize - 1)) if keys.dtype.kind == "i" else unsigned


def _packed(ranks: Any) -> Any:
    """Put each rank above its position along the last axis, so that any sort of the pairs is stable."""
    pairs = np.empty((*ranks.shape, 2), np.uint32)
    pairs[..., int(np.little_endian)] = ranks
    pairs[..., 1 - np.little_endian] = np.arange(ranks.shape[-1], dtype=np.uint32)
    return pairs.view(np.uint64)[..., 0]


def _positions(packed: Any) -> Any:
    return np.bitwise_and(packed, 0xFFFFFFFF, out=packed).view(np.int64)


def _along_last(x: Any, order: Any) -> Any:
    if x.ndim == 1:
        return x.take(order)
    rows = np.arange(0, x.size, x.shape[-1] or 1).reshape(*x.shape[:-1], 1) if x.size else 0
    return x.reshape(-1).take(order + rows, mode="wrap")


def _sorted(arrays: Any, axis: int, count: int, needed: Any) -> list[Any]:
    arrays = [x.swapaxes(axis, -1) for x in arrays]
    keys = [x.astype(np.float32) if x.dtype.kind == "V" else x for x in arrays[:count]]
    if count > 1:
        order = np.lexsort(keys[::-1])
    elif keys[0].itemsize > 4 or keys[0].size < _WORTH_PACKING:
        order = keys[0].argsort(kind="stable")
    else:
        (packed := _packed(_ranks(keys[0], False))).sort()
        order = _positions(packed)
    return [_along_last(x, order).swapaxes(axis, -1) if want else None for x, want in zip(arrays, needed, strict=True)]


@rule("sort", cost=0)
def _sort(writer: Writer, results: list[Value], *inputs: Value, dimension: int, num_keys: int, **_: Any) -> str:
    for key in inputs[:num_keys]:
        require(key, "biuf")
    return writer.call(_sorted, inputs, dimension, num_keys, tuple(x in writer.needed for x in results))


def _largest(x: Any, k: int, axis: int) -> tuple[Any, Any]:
    x = x.swapaxes(axis, -1)
    ranks = ~_ranks(x, True)
    if ranks.itemsize > 4 or ranks.size < _WORTH_PACKING:
        order = ranks.argsort(kind="stable")[..., :k]
    else:
        packed = _packed(ranks)
        if 0 < k < x.shape[-1] // 2:
            packed.partition(k - 1)
            packed = packed[..., :k]
        order = _positions(np.sort(packed)[..., :k])
    return _along_last(x, order).swapaxes(axis, -1), order.astype(np.int32).swapaxes(axis, -1)


@rule("top_k", cost=0)
def _top_k(writer: Writer, results: list[Value], x: Value, *, k: Any, axis: int = -1, **others: Any) -> str:
    require(x, "biuf")
    return writer.call(_largest, x, k, axis)
