"""Rules for convolutions and pooling. Their costs send all but small ones to XLA."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from msjax.runtime.host import products
from msjax.runtime.host.arrays import padded
from msjax.runtime.host.elementwise import require
from msjax.runtime.host.reductions import extreme
from msjax.runtime.host.writer import Expression, NoRule, Value, Writer, rule


def _windows(x: Any, value: Any, counts: Any, window: Any, strides: Any, pads: Any, gaps: Any, spread: Any) -> Any:
    """Return a view with an axis for each of `counts`, and then one for each of `window`."""
    if any(low or high for low, high in pads) or max(gaps) > 1:
        config = [(low, high, gap - 1) for (low, high), gap in zip(pads, gaps, strict=True)]
        shape = [n + low + high + max(n - 1, 0) * gap for n, (low, high, gap) in zip(x.shape, config, strict=True)]
        x = padded(x, value, tuple(shape), config)
    steps = [step * factor for factors in (strides, spread) for step, factor in zip(x.strides, factors, strict=True)]
    return np.lib.stride_tricks.as_strided(x, (*counts, *window), steps)


def _pool(combine: Any, start: Any, x: Any, counts: Any, window: Any, *how: Any) -> Any:
    windows, result = _windows(x, start, counts, window, *how), np.full(counts, start, x.dtype)
    for tap in np.ndindex(*window):
        combine(result, windows[(..., *tap)], out=result)
    return result


def _pool_rule(combine: Any, writer: Writer, result: Value, x: Value, **how: Any) -> str:
    if require(x, "iuf") == "f" and x.dtype.itemsize < 4:
        raise NoRule
    start = 0 if combine is np.add else extreme(x.dtype, combine is np.maximum)
    names = "window_dimensions", "window_strides", "padding", "base_dilation", "window_dilation"
    taps = " * ".join(map(str, how[names[0]])) or "1"
    writer.costs[f"({' * '.join(map(str, result.shape)) or 1} * 100 + 100000) * {taps}"] += 1
    return writer.call(_pool, combine, x.dtype.type(start), x, result.shape, *(how[name] for name in names))


for _name, _combine in (("sum", np.add), ("max", np.maximum), ("min", np.minimum)):
    rule(f"reduce_window_{_name}", cost=0)(functools.partial(_pool_rule, _combine))


def _convolve(x: Any, weight: Any, shape: Any, groups: int, strides: Any, pads: Any, gaps: Any, spread: Any) -> Any:
    """All three have the batch or the outputs first, then the channels, then space."""
    (batch, channels), space, rank = x.shape[:2], shape[2:], x.ndim
    how = (1, 1, *strides), ((0, 0), (0, 0), *pads), (1, 1, *gaps), (1, 1, *spread)
    windows = _windows(x, 0, (batch, channels, *space), (1, 1, *weight.shape[2:]), *how)
    taps = math.prod(weight.shape[1:])
    columns = windows.transpose(0, 1, *range(rank, 2 * rank), *range(2, rank)).reshape(
        batch, groups, taps, math.prod(space)
    )
    filters = weight.reshape(1, groups, len(weight) // groups, taps)
    if columns.size * filters.shape[2] <= products.SMALL * batch * groups:
        return (filters @ columns).reshape(shape)
    return products.product(np.broadcast_to(filters, (batch, *filters.shape[1:])), columns).reshape(shape)


@rule("conv_general_dilated", cost=0)
def _convolution(writer: Writer, result: Value, x: Value, weight: Value, *, dimension_numbers: Any, **how: Any) -> str:
    if how["batch_group_count"] != 1 or {x.dtype, weight.dtype, result.dtype} not in ({np.dtype("f")}, {np.dtype("d")}):
        raise NoRule
    of_x, of_weight, of_result = (tuple(map(int, order)) for order in dimension_numbers)
    shape = tuple(result.shape[axis] for axis in of_result)
    columns = (shape[0], *shape[2:], x.shape[of_x[1]], *(weight.shape[axis] for axis in of_weight[2:]))
    writer.costs[" * ".join(map(str, columns))] += 100
    given = Expression(f"{x}.transpose({of_x})"), Expression(f"{weight}.transpose({of_weight})"), shape
    names = "feature_group_count", "window_strides", "padding", "lhs_dilation", "rhs_dilation"
    call = writer.call(_convolve, *given, *(how[name] for name in names))
    return f"{call}.transpose({tuple(np.argsort(of_result).tolist())})"
