"""Rules for the primitives that reduce, and that multiply matrices."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from msjax.base.dtypes import is_float
from msjax.runtime.host import products
from msjax.runtime.host.elementwise import require
from msjax.runtime.host.threads import in_parts, parts_for
from msjax.runtime.host.writer import Expression, Fresh, Value, Writer, count_of, is_one, rule

_REDUCERS = {
    "sum": (np.add, "iufc"), "prod": (np.multiply, "iufc"), "max": (np.maximum, "biuf"), "min": (np.minimum, "biuf"),
    "and": (np.bitwise_and, "biu"), "or": (np.bitwise_or, "biu"), "xor": (np.bitwise_xor, "biu"),
}  # fmt: skip
_LONGEST = 1 << 13  # elements of a running sum in float32, whose error grows with its length
_PIECE = 1024  # elements that are summed in one run
_LARGE, _WIDE = 1 << 15, 128  # elements of an array, and of a row across the axis


def _wide(writer: Writer, x: Value) -> Any:
    """Half precision adds up in float32."""
    return Expression(f"{x}.astype(np.float32)") if is_float(x.dtype) and x.dtype.itemsize < 4 else x


def _as(writer: Writer, expression: str, inner: Any, result: Value) -> str:
    return expression if isinstance(inner, Value) else f"{expression}.astype({writer.name(result.dtype)})"


def extreme(dtype: np.dtype, lowest: bool) -> Any:
    if dtype == np.bool_ or is_float(dtype):
        return (not lowest) if dtype == np.bool_ else -np.inf if lowest else np.inf
    return np.iinfo(dtype).min if lowest else np.iinfo(dtype).max


def _row_sums(x: Any, shape: tuple[int, ...]) -> Any:
    """`einsum` adds with vector instructions. It keeps few partial sums, so it takes a long row in pieces."""
    if not x.flags.c_contiguous:
        return x.sum(tuple(range(len(shape), x.ndim)))
    rows = x.reshape(math.prod(shape), -1)
    whole = rows.shape[1] - rows.shape[1] % _PIECE
    total = np.einsum("ij->i", rows[:, whole:])
    if whole:
        total += np.einsum("ijk->ij", rows[:, :whole].reshape(len(rows), -1, _PIECE)).sum(1)
    return total.reshape(shape)


def _row_starts(rows: int, width: int) -> Any:
    return np.arange(rows) * width


def _reduce(name: str, writer: Writer, result: Value, x: Value, *, axes: Any, **_: Any) -> str:
    ufunc, kinds = _REDUCERS[name]
    require(x, kinds)
    if all(is_one(x.shape[axis]) for axis in axes):
        return f"{x}.reshape({result.shape})"
    inner = _wide(writer, x)
    dtype = x.dtype if inner is x else np.float32
    start = [False, extreme(x.dtype, name == "max")] if name in ("max", "min") else []
    found = _as(writer, writer.call(ufunc.reduce, inner, tuple(map(int, axes)), dtype, None, *start), inner, result)
    if inner is not x or x.dtype.kind != "f" or sorted(axes) != [*range(x.ndim)][-len(axes) :]:
        return found
    count, width = count_of(x.shape), count_of(x.shape[result.ndim :])
    if result.ndim:  # `reduceat` spends less on starting, and on each row
        starts = writer.fixed(_row_starts, count_of(result.shape), width, count=count_of(result.shape))
        by_rows = writer.call(ufunc.reduceat, Expression(f"{x}.ravel()"), starts)
        found = f"{by_rows}{f'.reshape({result.shape})' * (result.ndim > 1)} if 0 < {count} < {_LARGE} else {found}"
    return f"{writer.call(_row_sums, x, result.shape)} if {count} >= {_LARGE} else {found}" if name == "sum" else found


def _running(ufunc: Any, x: Any, axis: int) -> Any:
    """NumPy takes one element at a time, each waiting for the one before. Many lines can advance together."""
    if ufunc is np.add and x.dtype.char == "f" and x.shape[axis] > _LONGEST:
        return _running(ufunc, x.astype(np.float64), axis).astype(x.dtype)
    if x.size >= _LARGE:
        if math.prod(x.shape[axis + 1 :]) >= _WIDE:
            result = x.copy()
            for before, row in itertools.pairwise(np.moveaxis(result, axis, 0)):
                ufunc(before, row, out=row)
            return result
        if axis and (count := parts_for(x.size, len(x))) > 1:
            result = np.empty(x.shape, x.dtype)
            in_parts(lambda rows: ufunc.accumulate(x[rows], axis, x.dtype, result[rows]), len(x), count)
            return result
    return ufunc.accumulate(x, axis, x.dtype)


def _accumulate(name: str, writer: Writer, result: Value, x: Value, *, axis: int, reverse: bool) -> str:
    ufunc, kinds = (np.logaddexp, "f") if name == "logsumexp" else _REDUCERS[name]
    require(x, kinds)
    inner, turn = _wide(writer, x), f"[{':, ' * axis}::-1]" if reverse else ""
    return _as(writer, writer.call(_running, ufunc, Expression(f"{inner}{turn}"), axis) + turn, inner, result)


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
    work = count_of((*result.shape, *(a.shape[axis] for axis in summed_a)))
    if is_half or dtype.kind not in "fc":  # which BLAS does not take as they are
        writer.costs[work] += 0.02 if is_half else 2
    function = f"({writer.name(np.matmul)} if {work} <= {products.SMALL} else {writer.name(products.product)})"
    product = f"{function}({left}, {right})" if summed_a else f"({left} * {right})"
    product += "" if len(free_a) == len(free_b) == 1 else f".reshape({result.shape})"
    return Fresh(product if dtype == result.dtype else f"{product}.astype({writer.name(result.dtype)})")
