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

from msjax.core.cpu.layout import Turned, fenced, laid_out, picked, rearranged, turned, upright
from msjax.core.promotion import widen

MOST_TAPS = 49  # a window with more elements than this is not unrolled


def _offsets(size: Sequence[int], dilation: Sequence[int]) -> list[tuple[int, ...]]:
    return list(itertools.product(*(range(0, n * step, step) for n, step in zip(size, dilation, strict=True))))


def _tap(x: Array, offset: Sequence[int], counts: Sequence[int], strides: Sequence[int]) -> Array:
    """Return the element at `offset` in each of the windows."""
    ends = [start + (n - 1) * step + 1 for start, n, step in zip(offset, counts, strides, strict=True)]
    return lax.slice(x, offset, ends, strides)


def _spread(x: Array, params: dict[str, Any]) -> Array:
    """Pad and dilate the inner axes as a convolution does its input."""
    inner = [(*pads, step - 1) for pads, step in zip(params["padding"], params["lhs_dilation"], strict=True)]
    return fenced(lax.pad(widen(x), widen(x).dtype.type(0), [(0, 0, 0), *inner, (0, 0, 0)]))


def _depthwise(x: Array, weight: Array, shape: Sequence[int], params: dict[str, Any]) -> Array:
    """Filter each channel alone, as one loop over the taps. XLA would run a convolution for each channel."""
    x, taps = _spread(x, params), widen(weight).reshape(-1, shape[-1])
    offsets, strides = _offsets(weight.shape[:-2], params["rhs_dilation"]), (1, *params["window_strides"], 1)
    terms = (_tap(x, (0, *offset, 0), shape, strides) * taps[i] for i, offset in enumerate(offsets))
    return functools.reduce(operator.add, terms)


def _depthwise_weight_grad(x: Array, dout: Array, shape: Sequence[int], params: dict[str, Any]) -> Array:
    """Both have channels last. A loop takes the taps in turn, so that one product at a time is in memory."""
    x, dout, steps = _spread(x, params), widen(dout), params["rhs_dilation"]
    spans = [(n - 1) * step + 1 for n, step in zip(dout.shape[1:-1], steps, strict=True)]

    def one(offset: Array) -> Array:
        part = lax.dynamic_slice(
            x, [np.int32(0), *offset, np.int32(0)], (len(x), *spans, x.shape[-1]), allow_negative_indices=False
        )
        return (lax.slice(part, (0,) * x.ndim, part.shape, (1, *steps, 1)) * dout).reshape(-1, x.shape[-1]).sum(0)

    return lax.map(one, np.array(_offsets(shape[1:-1], params["window_strides"]), np.int32)).T.reshape(shape)


def _convolve(primitive: Any, operands: Sequence[Any], params: dict[str, Any], outline: Any) -> Any:
    lhs, rhs, out = params["dimension_numbers"]
    order = (out[0], *out[2:], out[1])
    x = rearranged(operands[0], (lhs[0], *lhs[2:], lhs[1]))
    weight = rearranged(operands[1], (*rhs[2:], rhs[1], rhs[0]))
    shape, rank = picked(outline.shape, order), len(order)
    if not (x.size and weight.size and outline.size):
        return None
    if 1 < params["feature_group_count"] == x.shape[-1] == shape[-1] and weight.size <= MOST_TAPS * shape[-1]:
        y = _depthwise(x, weight, shape, params)
    elif 1 < params["batch_group_count"] == len(x) == shape[-1]:
        x, dout = (
            laid_out(value, (spec[1], *spec[2:], spec[0])) for value, spec in zip(operands, (lhs, rhs), strict=True)
        )
        y = _depthwise_weight_grad(x, dout, (shape[-1], *shape[1:-1], 1), params).swapaxes(0, -1)
    else:
        data, filters = (0, rank - 1, *range(1, rank - 1)), (rank - 1, rank - 2, *range(rank - 2))
        y = primitive.bind(x, weight, **params | {"dimension_numbers": lax.ConvDimensionNumbers(data, filters, data)})
    result = turned(y.astype(outline.dtype), order)
    if lhs[0] > lhs[1]:
        # The gradient of a weight. Fused into the optimizer, its transpose would be done once for each moment.
        return upright(result)
    return result


def _route_to_maxima(primitive: Any, operands: Sequence[Any], params: dict[str, Any], outline: Any) -> Any:
    """Give each window's gradient to its first maximum. XLA would build a table of indices and scatter through it."""
    size = params["window_dimensions"]
    if params["select_prim"] is not lax.ge_p or math.prod(size) > MOST_TAPS or not outline.size:
        return None
    order = next((x.order for x in operands[::-1] if isinstance(x, Turned)), tuple(range(len(size))))
    dout, x = (laid_out(operand, order) for operand in operands)
    size, strides, pads = (picked(params[name], order) for name in ("window_dimensions", "window_strides", "padding"))
    padded = lax.pad(x, np.array(-np.inf, x.dtype), [(*pair, 0) for pair in pads])
    offsets = _offsets(size, (1,) * x.ndim)
    best, winner = _tap(padded, offsets[0], dout.shape, strides), jnp.zeros(dout.shape, jnp.int32)
    for i, offset in enumerate(offsets[1:], 1):
        stays = best >= (tap := _tap(padded, offset, dout.shape, strides))
        best, winner = jnp.where(stays, best, tap), jnp.where(stays, winner, i)
    winner, dout, total = fenced(winner), fenced(widen(dout)), None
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
        part = lax.pad(tiles, tiles.dtype.type(0), [(c - low, n - m - c + low, 0) for c, (low, _), m, n in edges])
        total = part if total is None else total + part
    return turned(total.astype(x.dtype), order)


# By the primitive's name. These apply always, and also get the outline of the result.
RULES: dict[str, Any] = {"conv_general_dilated": _convolve, "select_and_scatter_add": _route_to_maxima}
