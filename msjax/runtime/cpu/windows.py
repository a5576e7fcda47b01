"""Convolution and the gradient of max pooling, in the forms that XLA runs fastest on a CPU."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.dtypes import is_inexact
from msjax.base.promotion import widen
from msjax.runtime.cpu.layout import Turned, fenced, laid_out, picked, rearranged, size_of, turned, upright

MOST_TAPS = 49  # a window with more elements than this is not unrolled
_NARROW = 8  # output channels
_WORTH_UNROLLING = 1 << 15  # outputs
_MOST_GROWTH = 16
_LONG_ROW = 24  # elements


def _offsets(size: Sequence[int], dilation: Sequence[int]) -> list[tuple[int, ...]]:
    return list(itertools.product(*(range(0, n * step, step) for n, step in zip(size, dilation, strict=True))))


def _tap(x: Array, offset: Sequence[int], counts: Sequence[int], strides: Sequence[int]) -> Array:
    """Return the element at `offset` in each of the windows."""
    ends = [start + (n - 1) * step + 1 for start, n, step in zip(offset, counts, strides, strict=True)]
    return lax.slice(x, offset, ends, strides)


def _padded(x: Array, params: dict[str, Any]) -> Array:
    """Pad and dilate the inner axes as a convolution does its input."""
    inner = [(*pads, step - 1) for pads, step in zip(params["padding"], params["lhs_dilation"], strict=True)]
    return lax.pad(x, x.dtype.type(0), [(0, 0, 0), *inner, (0, 0, 0)])


def _spread(x: Array, params: dict[str, Any]) -> Array:
    return fenced(_padded(widen(x), params))


def _depthwise(x: Array, weight: Array, shape: Sequence[int], params: dict[str, Any]) -> Array:
    """Filter each channel alone, as one loop over the taps. XLA would run a convolution for each channel.

    Space lies between the first axis of `x` and its last. Each tap of `weight` broadcasts against those two.
    """
    x, taps = _spread(x, params), widen(weight).reshape(-1, *weight.shape[-x.ndim :])
    offsets, strides = _offsets(weight.shape[: -x.ndim], params["rhs_dilation"]), (1, *params["window_strides"], 1)
    terms = (_tap(x, (0, *offset, 0), shape, strides) * taps[i] for i, offset in enumerate(offsets))
    return functools.reduce(operator.add, terms)


def _depthwise_by_rows(x: Array, weight: Array, shape: Sequence[int], params: dict[str, Any]) -> Array:
    """The same with channels first, where rows are long enough to fill vectors. That saves two transposes."""
    planes = x.reshape(-1, *x.shape[2:], 1)
    weight = jnp.tile(weight, len(x)).reshape(*weight.shape[:-2], len(planes), *[1] * (x.ndim - 1))
    return _depthwise(planes, weight, (len(planes), *shape[2:], 1), params).reshape(shape)


def _is_narrow(shape: Sequence[int], weight: Array, params: dict[str, Any]) -> bool:
    """`shape` is the result's, with channels last."""
    if shape[-1] > _NARROW or shape[0] < 2 * _NARROW or math.prod(shape) < _WORTH_UNROLLING:
        return False
    if weight.size <= MOST_TAPS * shape[-1]:
        return True
    growth = weight.size / weight.shape[-2] ** 2  # of the products, over the input
    return growth <= _MOST_GROWTH and max(*params["window_strides"], *params["lhs_dilation"]) == 1


def _narrow(x: Array, weight: Array, shape: Sequence[int], params: dict[str, Any]) -> Array:
    """With too few channels to fill a vector, fill it from the batch. `x` and the result have that axis last."""
    offsets, weight = _offsets(weight.shape[:-2], params["rhs_dilation"]), widen(weight)
    strides = (1, *params["window_strides"], 1)
    if len(offsets) * len(x) <= MOST_TAPS:
        x, taps = _spread(x, params), weight.reshape(-1, shape[0], *[1] * (x.ndim - 1))
        places = enumerate(itertools.product(offsets, range(len(x))))
        terms = [_tap(x, (c, *offset, 0), (1, *shape[1:]), strides) * taps[i] for i, (offset, c) in places]
    else:  # one product sums over the channels for all taps, and spends nothing on the padding
        by_tap = weight.mT.reshape(-1, len(x))
        products = jnp.matmul(by_tap, widen(x).reshape(len(x), -1), precision=params["precision"])
        products = fenced(products.reshape(len(offsets), shape[0], *x.shape[1:]))
        terms = [_tap(_padded(products[i], params), (0, *at, 0), shape, strides) for i, at in enumerate(offsets)]
    return functools.reduce(operator.add, terms)


def _grouped_weight_grad(x: Array, dout: Array, shape: Sequence[int], params: dict[str, Any]) -> Array:
    """A loop takes the taps in turn. XLA would multiply every group by every other, and keep the diagonal."""
    x, dout, steps, groups = _spread(x, params), widen(dout), params["rhs_dilation"], params["batch_group_count"]
    spans = [(n - 1) * step + 1 for n, step in zip(dout.shape[1:-1], steps, strict=True)]
    rows = dout.reshape(-1, groups, shape[-1] // groups)
    by_group = fenced(rows.transpose(1, 0, 2))

    def one(start: Array) -> Array:
        part = lax.dynamic_slice(x, list(start), (len(x), *spans, x.shape[-1]), allow_negative_indices=False)
        part = lax.slice(part, (0,) * x.ndim, part.shape, (1, *steps, 1))
        if x.shape[-1] == groups == shape[-1]:
            return (part * dout).reshape(-1, groups).sum(0, keepdims=True)
        part = part.reshape(len(rows), groups, shape[0])
        return jnp.einsum("ngc,gnk->cgk", part, by_group, precision=params["precision"]).reshape(shape[0], -1)

    starts = [(0, *offset, 0) for offset in _offsets(shape[1:-1], params["window_strides"])]
    return lax.map(one, np.array(starts, np.int32)).swapaxes(0, 1).reshape(shape)


def _convolve(primitive: Any, operands: Sequence[Any], params: dict[str, Any], outline: Any) -> Any:
    lhs, rhs, out = params["dimension_numbers"]
    order = (out[0], *out[2:], out[1])
    shape, rank, groups = picked(outline.shape, order), len(order), params["feature_group_count"]
    if not (is_inexact(outline.dtype) and all(map(size_of, (*operands, outline)))):
        return None
    if params["batch_group_count"] > 1:
        x, dout = (rearranged(x, (s[1], *s[2:], s[0])) for x, s in zip(operands, (lhs, rhs), strict=True))
        return upright(turned(_grouped_weight_grad(x, dout, shape, params).astype(outline.dtype), order))
    is_weight_grad = lhs[0] > lhs[1]  # there batch and channels trade places, and both operands are activations
    weight = rearranged(operands[1], (*rhs[2:], rhs[1], rhs[0]), alone=is_weight_grad)
    unrolls = math.prod(weight.shape[:-2]) <= MOST_TAPS
    if unrolls and groups == 1 and _is_narrow(shape, weight, params):
        x, order = rearranged(operands[0], (lhs[1], *lhs[2:], lhs[0])), (out[1], *out[2:], out[0])
        return turned(_narrow(x, weight, picked(outline.shape, order), params).astype(outline.dtype), order)
    is_depthwise = unrolls and 1 < groups == shape[-1] and weight.shape[-2] == 1
    is_upright = not isinstance(operands[0], Turned) and tuple(lhs) == tuple(out) == tuple(range(rank))
    if is_depthwise and is_upright and params["window_strides"][-1] == 1 and outline.shape[-1] >= _LONG_ROW:
        return _depthwise_by_rows(operands[0], weight, outline.shape, params).astype(outline.dtype)
    x = rearranged(operands[0], (lhs[0], *lhs[2:], lhs[1]))
    if is_depthwise:
        y = _depthwise(x, weight.reshape(*weight.shape[:-2], *[1] * (rank - 1), groups), shape, params)
    else:
        data, filters = (0, rank - 1, *range(1, rank - 1)), (rank - 1, rank - 2, *range(rank - 2))
        y = primitive.bind(x, weight, **params | {"dimension_numbers": lax.ConvDimensionNumbers(data, filters, data)})
    result = turned(y.astype(outline.dtype), order)
    return upright(result) if is_weight_grad else result  # the optimizer should get a gradient as its weight lies


def _route_to_maxima(primitive: Any, operands: Sequence[Any], params: dict[str, Any], outline: Any) -> Any:
    """Give each window's gradient to its first maximum. XLA would build a table of indices and scatter through it."""
    size = params["window_dimensions"]
    if params["select_prim"] is not lax.ge_p or math.prod(size) > MOST_TAPS or not outline.size:
        return None
    order = next((x.order for x in operands[::-1] if isinstance(x, Turned)), tuple(range(len(size))))
    dout, x = (laid_out(operand, order) for operand in operands)
    size, strides, pads = (picked(params[name], order) for name in ("window_dimensions", "window_strides", "padding"))
    padded = lax.pad(x, np.array(-np.inf, x.dtype), [(low, high, 0) for low, high in pads])
    offsets = _offsets(size, (1,) * x.ndim)
    best, winner = _tap(padded, offsets[0], dout.shape, strides), jnp.zeros(dout.shape, jnp.int32)
    for i, offset in enumerate(offsets[1:], 1):
        stays = best >= (tap := _tap(padded, offset, dout.shape, strides))
        best, winner = jnp.where(stays, best, tap), jnp.where(stays, winner, i)
    winner, dout, parts = fenced(winner), fenced(widen(dout)), []
    # Windows that are `stride` apart by whole steps tile the input without overlap, so each tiling is a broadcast.
    for corner in itertools.product(*map(range, (0,) * x.ndim, size, strides)):
        number = np.full(strides, -1, np.int32)
        block = np.arange(len(offsets)).reshape(size)[
            tuple(slice(c, c + s) for c, s in zip(corner, strides, strict=True))
        ]
        number[tuple(map(slice, block.shape))] = block
        odd, even = range(1, 2 * x.ndim, 2), range(0, 2 * x.ndim, 2)
        tiles = jnp.where(
            lax.expand_dims(winner, odd) == np.expand_dims(number, tuple(even)), lax.expand_dims(dout, odd), 0
        )
        tiles = tiles.reshape([n * step for n, step in zip(dout.shape, strides, strict=True)])
        edges = zip(corner, pads, tiles.shape, x.shape, strict=True)
        parts.append(
            lax.pad(tiles, tiles.dtype.type(0), [(c - low, n - m - c + low, 0) for c, (low, _), m, n in edges])
        )
    return turned(functools.reduce(operator.add, parts).astype(x.dtype), order)


# By the primitive's name. These apply always, and also get the outline of the result.
RULES: dict[str, Any] = {"conv_general_dilated": _convolve, "select_and_scatter_add": _route_to_maxima}
