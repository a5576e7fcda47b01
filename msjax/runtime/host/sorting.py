"""Rules for sorting, and for the largest few.

NumPy sorts with vector instructions, but not stably. So a key of up to 32 bits is sorted with its position below it in
one integer, which leaves no ties.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from msjax.runtime.host.elementwise import require
from msjax.runtime.host.indexed import line_starts
from msjax.runtime.host.threads import in_parts, parts_for
from msjax.runtime.host.writer import Value, Writer, rule

_WORTH_PACKING = 1024  # elements
_WORTH_SIFTING = 1 << 15  # elements, from which most of each line is ruled out before the largest are sorted
_SHORT = 64  # elements of a line that is sorted sooner than it is partitioned
_SIGNED = {size: np.dtype(f"i{size}") for size in (4, 8)}
_SIGN_SHIFT = {size: np.array(8 * size - 1, dtype) for size, dtype in _SIGNED.items()}
_MAGNITUDE = {size: np.array(np.iinfo(dtype).max, dtype) for size, dtype in _SIGNED.items()}


def _comparable(keys: Any) -> Any:
    """Return half precision as float32, whose bits keep their order."""
    return keys.astype(np.float32) if keys.itemsize < 4 and keys.dtype.kind in "fV" else keys


def _ranks(keys: Any) -> Any:
    """Return integers in the total order of `keys`, where -0 is below 0, and a NaN at the end that its sign gives."""
    if keys.dtype.kind != "f":
        return keys
    bits = keys.view(_SIGNED[keys.itemsize])
    flips = bits >> _SIGN_SHIFT[keys.itemsize]
    flips &= _MAGNITUDE[keys.itemsize]
    return np.bitwise_xor(bits, flips, out=flips)


def _packed(ranks: Any) -> Any:
    packed = np.left_shift(ranks, 32, dtype=np.uint64 if ranks.dtype.kind == "u" else np.int64)
    packed |= np.arange(ranks.shape[-1], dtype=packed.dtype)
    return packed


def _positions(packed: Any) -> Any:
    if packed.ndim > 1 and (count := parts_for(packed.size, len(packed))) > 1:
        in_parts(lambda rows: packed[rows].sort(), len(packed), count)
    else:
        packed.sort()
    return packed.astype(np.int32)


def _along_last(x: Any, order: Any) -> Any:
    return x.take(order if x.ndim == 1 else order + line_starts(x.shape, x.ndim - 1), mode="clip")


def _stable_order(keys: Any) -> Any:
    """Here -0 is 0, and every NaN comes last."""
    if keys.itemsize > 4 or keys.size < _WORTH_PACKING:
        return keys.argsort(kind="stable")
    if keys.dtype.kind == "f":
        keys = keys + keys.dtype.type(0)
        keys[keys != keys] = np.nan
    return _positions(_packed(_ranks(keys)))


def _carried(x: Any, order: Any, axis: int) -> Any:
    """Return an array in `order`. A dtype stands for the positions themselves."""
    found = order.astype(x, copy=False) if isinstance(x, np.dtype) else _along_last(x.swapaxes(axis, -1), order)
    return found.swapaxes(axis, -1)


def _sorted(keys: Any, carried: Any, axis: int) -> list[Any]:
    keys = [_comparable(x.swapaxes(axis, -1)) for x in keys]
    order = np.lexsort(keys[::-1]) if len(keys) > 1 else _stable_order(keys[0])
    return [None if x is None else _carried(x, order, axis) for x in carried]


@rule("sort", cost=-100)  # XLA calls a comparison for each pair
def _sort(writer: Writer, results: list[Value], *inputs: Value, dimension: int, num_keys: int, **_: Any) -> str:
    for key in inputs[:num_keys]:
        require(key, "biuf")
    carried = [
        None if result not in writer.needed else x.dtype if x.counts_along == dimension else x
        for x, result in zip(inputs, results, strict=True)
    ]
    return writer.call(_sorted, inputs[:num_keys], carried, dimension)


def _sifted(x: Any, k: int) -> Any:
    """Return the order of the `k` largest of each row, or None where ties or NaN leave too many to choose from.

    Of the maxima of some groups, the `k`th largest is a bound that few elements of the row reach.
    """
    (rows, length), groups = x.shape, max(8 * k, 128)
    maxima = np.maximum.reduce(x[:, : length - length % groups].reshape(rows, -1, groups), 1)
    ruled_out = x < np.sort(maxima)[:, -k, None]
    places = np.flatnonzero(~ruled_out)
    if len(places) > x.size // 8 or np.count_nonzero((values := x.take(places)) != values):
        return None
    row = places // length
    firsts = np.searchsorted(row, np.arange(rows))
    return (places - row * length)[np.lexsort((~_ranks(values), row))][firsts[:, None] + np.arange(k)].astype(np.int32)


def _largest(x: Any, k: int, axis: int, with_values: bool) -> tuple[Any, Any]:
    x = x.swapaxes(axis, -1)
    keys, length, order = _comparable(x), x.shape[-1], None
    if x.size >= _WORTH_SIFTING and k and length >= max(32 * k, 512):
        order = _sifted(keys.reshape(-1, length), k)
    if order is not None:
        order = order.reshape(*x.shape[:-1], k)
    elif keys.itemsize > 4 or x.size < _WORTH_PACKING:
        order = (~_ranks(keys)).argsort(kind="stable")[..., :k].astype(np.int32)
    else:
        packed = _packed(~_ranks(keys))
        if 0 < k < length // 2 and length > _SHORT:
            packed.partition(k - 1)
            packed = packed[..., :k].copy()
        order = _positions(packed)[..., :k]
    return _along_last(x, order).swapaxes(axis, -1) if with_values else None, order.swapaxes(axis, -1)


@rule("top_k", cost=-10)
def _top_k(writer: Writer, results: list[Value], x: Value, *, k: Any, axis: int = -1, **others: Any) -> str:
    require(x, "biuf")
    return writer.call(_largest, x, k, axis, results[0] in writer.needed)
