"""Convolutions, pooling and padding in the plain forms that other formats have.

A convolution that is left has its batch or its outputs first, then channels, then space, and either strides or gaps
between its input's elements. Pooling that is left is of Float32 with a batch, channels and one to three further axes.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import is_open
from msjax.base.dtypes import is_float
from msjax.base.jax_internals import eval_jaxpr
from msjax.exporting.steps import Rewrite


def _pad(x: Array, value: Array, *, padding_config: Any) -> Any:
    """Leave only padding at the ends."""
    if not any(gap for _, _, gap in padding_config):
        return NotImplemented
    for axis, (_, _, gap) in enumerate(padding_config):
        if gap:
            spread = [(0, gap * (i == axis + 1), 0) for i in range(x.ndim + 1)]
            x = lax.collapse(lax.pad(jnp.expand_dims(x, axis + 1), value, spread), axis, axis + 2)
            x = lax.slice_in_dim(x, 0, 0 if x.shape[axis] == 0 else x.shape[axis] - gap, axis=axis)
    return lax.pad(x, value, [(low, high, 0) for low, high, _ in padding_config])


def _convolution(x: Array, weight: Array, *, dimension_numbers: Any, **how: Any) -> Any:
    of_x, of_weight, of_result = dimension_numbers
    strides, pads, gaps, spread = (how[name] for name in ("window_strides", "padding", "lhs_dilation", "rhs_dilation"))
    groups, parts = how["feature_group_count"], how["batch_group_count"]
    crops = max(gaps, default=1) == 1 and any(min(pair) < 0 for pair in pads)
    both = max(gaps, default=1) > 1 and max(strides) > 1
    if list(of_x) == list(of_weight) == list(of_result) == sorted(of_x) and parts == 1 and not (crops or both):
        return NotImplemented
    x, weight = x.transpose(of_x), weight.transpose(of_weight)
    if parts > 1:  # each part of the batch meets its own filters, as a group of channels does
        x = x.reshape(parts, x.shape[0] // parts, *x.shape[1:]).swapaxes(0, 1)
        x, groups = lax.collapse(x, 1, 3), parts
    if crops or both:
        config = [(low, high, gap - 1) for (low, high), gap in zip(pads, gaps, strict=True)]
        x, pads, gaps = lax.pad(x, x.dtype.type(0), [(0, 0, 0), (0, 0, 0), *config]), [(0, 0)] * len(pads), None
    result = lax.conv_general_dilated(
        x, weight, strides, pads, gaps, spread, None, groups, preferred_element_type=how["preferred_element_type"]
    )
    return result.transpose(np.argsort(of_result))


def _padded(x: Array, start: Any, padding: Any, base_dilation: Any) -> Array:
    return lax.pad(x, start, [(low, high, gap - 1) for (low, high), gap in zip(padding, base_dilation, strict=True)])


def _taps(x: Array, window: Any, strides: Any, dilation: Any) -> Iterator[Array]:
    """Yield, for each place in a window, the element at that place of every window."""
    for place in itertools.product(*map(range, window)):
        starts = [i * gap for i, gap in zip(place, dilation, strict=True)]
        spare = [(size - 1 - i) * gap for size, i, gap in zip(window, place, dilation, strict=True)]
        yield lax.slice(x, starts, [length - n for length, n in zip(x.shape, spare, strict=True)], strides)


def _extreme(dtype: Any, lowest: bool) -> np.ndarray:
    if is_float(dtype) or dtype == np.bool_:
        return np.array(not lowest if dtype == np.bool_ else -np.inf if lowest else np.inf, dtype)
    return np.array(jnp.iinfo(dtype).min if lowest else jnp.iinfo(dtype).max, dtype)


def _pool(combine: Callable[..., Array], x: Array, *, padding: Any, base_dilation: Any, **how: Any) -> Any:
    window, strides, dilation = (how[f"window_{name}"] for name in ("dimensions", "strides", "dilation"))
    start = np.zeros((), x.dtype) if combine is lax.add else _extreme(x.dtype, combine is lax.max)
    inside = all(
        not is_open(*pair) and 0 <= min(pair) <= max(pair) < n for pair, n in zip(padding, window, strict=True)
    )
    if not inside or max(base_dilation, default=1) > 1:
        x = _padded(x, start, padding, base_dilation)
        return lax.reduce_window(x, start, combine, window, strides, "VALID", None, dilation)
    axes = [axis for axis in range(x.ndim) if window[axis] > 1 or strides[axis] > 1]
    if x.dtype != np.float32 or combine is lax.min or max(dilation, default=1) > 1 or not 0 < len(axes) <= 3:
        return functools.reduce(combine, _taps(_padded(x, start, padding, base_dilation), window, strides, dilation))
    if axes[0] >= 2 and x.ndim <= 5:
        return NotImplemented
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    leading = [x.shape[axis] for axis in rest]
    x = x.transpose(*rest, *axes).reshape(math.prod(leading[:-1]), *leading[-1:] or [1], *(x.shape[i] for i in axes))
    window, strides = ((1, 1, *(sizes[axis] for axis in axes)) for sizes in (window, strides))
    y = lax.reduce_window(x, start, combine, window, strides, [(0, 0), (0, 0), *(padding[axis] for axis in axes)])
    return y.reshape(*leading, *y.shape[2:]).transpose(np.argsort([*rest, *axes]))


def _reduce_window(*operands: Array, jaxpr: Any, padding: Any, base_dilation: Any, **how: Any) -> Any:
    """Combine the taps of several arrays by any function of numbers."""
    arrays, starts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    geometry = [how[f"window_{name}"] for name in ("dimensions", "strides", "dilation")]
    taps = [_taps(_padded(x, v, padding, base_dilation), *geometry) for x, v in zip(arrays, starts, strict=True)]
    combine = functools.partial(eval_jaxpr, jaxpr, how.get("consts", ()))
    for _ in range(arrays[0].ndim):
        combine = jax.vmap(combine)
    first, *others = zip(*taps, strict=True)
    result = [jnp.broadcast_to(start, first[0].shape) for start in starts]
    return functools.reduce(lambda found, tap: combine(*found, *tap), [first, *others], result)


def _select_and_scatter_add(source: Array, x: Array, *, select_prim: Any, padding: Any, **how: Any) -> Array:
    """The gradient of pooling, which goes to the first element of a window that `select_prim` prefers."""

    def pool(x: Array) -> Array:
        ones = (1,) * x.ndim
        x = _padded(x, _extreme(x.dtype, select_prim is lax.ge_p), padding, ones)
        taps = _taps(x, how["window_dimensions"], how["window_strides"], ones)
        return functools.reduce(lambda best, tap: jnp.where(select_prim.bind(best, tap), best, tap), taps)

    return jax.vjp(pool, x)[1](source)[0]


REWRITES: dict[str, Rewrite] = {
    "pad": _pad,
    "conv_general_dilated": _convolution,
    "reduce_window_sum": functools.partial(_pool, lax.add),
    "reduce_window_max": functools.partial(_pool, lax.max),
    "reduce_window_min": functools.partial(_pool, lax.min),
    "reduce_window": _reduce_window,
    "select_and_scatter_add": _select_and_scatter_add,
}
