"""Rules for convolutions and pooling. Their costs send all but small ones to XLA."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from msjax.runtime.host import products
from msjax.runtime.host.arrays import padded, padding_plan
from msjax.runtime.host.elementwise import require
from msjax.runtime.host.reductions import extreme
from msjax.runtime.host.writer import Expression, NoRule, Value, Writer, count_of, rule


def _margins(shape: Any, pads: Any, gaps: Any) -> Any:
    """Return the plan by which a windowed primitive pads and dilates its input, or None if it does neither."""
    config = [(low, high, gap - 1) for (low, high), gap in zip(pads, gaps, strict=True)]
    return padding_plan(shape, config) if any(map(any, config)) else None


def _pool_plan(shape: Any, counts: Any, window: Any, strides: Any, pads: Any, gaps: Any, spread: Any) -> Any:
    """Return the margins, and for each axis that is pooled the index of each tap."""
    passes = [
        [(*[slice(None)] * axis, slice(tap * gap, tap * gap + (count - 1) * step + 1, step)) for tap in range(taps)]
        for axis, (count, taps, step, gap) in enumerate(zip(counts, window, strides, spread, strict=True))
        if taps > 1 or step > 1
    ]
    return _margins(shape, pads, gaps), passes


def _pool(combine: Any, start: Any, x: Any, counts: Any, plan: Any) -> Any:
    """Pool one axis at a time, the one with the longest rows first."""
    if 0 in counts:
        return np.empty(counts, x.dtype)
    x = x if plan[0] is None else padded(x, start, plan[0])
    for first, *others in plan[1]:
        result = combine(x[first], x[others[0]]) if others else x[first]
        for tap in others[1:]:
            combine(result, x[tap], out=result)
        x = result
    return x


def _pool_rule(combine: Any, writer: Writer, result: Value, x: Value, **how: Any) -> str:
    if require(x, "iuf") == "f" and x.dtype.itemsize < 4:
        raise NoRule
    start = 0 if combine is np.add else extreme(x.dtype, combine is np.maximum)
    names = "window_dimensions", "window_strides", "padding", "base_dilation", "window_dilation"
    taps = count_of(how[names[0]])
    writer.costs[f"({count_of(result.shape)} * 100 + 100000) * {taps}"] += 1
    plan = writer.fixed(_pool_plan, x.shape, result.shape, *(how[name] for name in names))
    return writer.call(_pool, combine, x.dtype.type(start), x, result.shape, plan)


for _name, _combine in (("sum", np.add), ("max", np.maximum), ("min", np.minimum)):
    rule(f"reduce_window_{_name}", cost=0)(functools.partial(_pool_rule, _combine))


def _convolve(x: Any, weight: Any, shape: Any, groups: int, margins: Any, strides: Any, spread: Any) -> Any:
    """All three have the batch or the outputs first, then the channels, then space."""
    x = x if margins is None else padded(x, 0, margins)
    (batch, channels), space, inner = x.shape[:2], shape[2:], x.strides[2:]
    steps = *x.strides[:2], *map(operator.mul, inner, spread), *map(operator.mul, inner, strides)
    windows = np.lib.stride_tricks.as_strided(x, (batch, channels, *weight.shape[2:], *space), steps)
    taps = math.prod(weight.shape[1:])
    columns = windows.reshape(batch, groups, taps, math.prod(space))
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
    writer.costs[count_of(columns)] += 100
    given = Expression(f"{x}.transpose({of_x})"), Expression(f"{weight}.transpose({of_weight})"), shape
    pads, gaps = ((0, 0), (0, 0), *how["padding"]), (1, 1, *how["lhs_dilation"])
    margins = writer.fixed(_margins, [x.shape[axis] for axis in of_x], pads, gaps)
    call = writer.call(
        _convolve, *given, how["feature_group_count"], margins, how["window_strides"], how["rhs_dilation"]
    )
    return f"{call}.transpose({tuple(np.argsort(of_result).tolist())})"
