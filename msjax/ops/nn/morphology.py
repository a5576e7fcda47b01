"""Grayscale morphology."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import check_choice, check_rank, check_shape
from msjax.base.dtypes import is_float
from msjax.base.promotion import ARITHMETIC
from msjax.core.aliases import Ints
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.nn.windows import Window, make_window, per_axis

__all__ = ["Dilation2D"]


@kernel(ARITHMETIC)
def _dilate(x: Array, heights: Array, *, window: Window) -> Array:
    check_rank("x", x, 4)
    check_shape("filter", heights, (x.shape[1], *window.size))
    lengths = x.shape[2:]
    counts, pads = window.counts(lengths), window.pads(lengths)
    lowest = jnp.asarray(-np.inf if is_float(x.dtype) else jnp.iinfo(x.dtype).min, x.dtype)

    edges = [(0, 0), (0, 0), *((before, max(after, 0)) for before, after in pads)]
    padded, inside = jnp.pad(x, edges), jnp.pad(jnp.ones((1, 1, *lengths), bool), edges)
    heights, width = heights.reshape(len(heights), math.prod(window.size)), padded.shape[3]
    spans = [(count - 1) * stride + 1 for count, stride in zip(counts, window.stride, strict=True)]

    def corner(tap: Array) -> tuple[Array, Array]:
        return tap // window.size[1] * window.dilation[0], tap % window.size[1] * window.dilation[1]

    def under(image: Array, tap: Array) -> Array:
        covered = lax.dynamic_slice(image, (jnp.int32(0), jnp.int32(0), *corner(tap)), (*image.shape[:2], *spans))
        return covered[..., :: window.stride[0], :: window.stride[1]]

    def visit(found: tuple[Array, Array], tap: Array) -> tuple[tuple[Array, Array], None]:
        best, winner = found
        raised = under(lax.stop_gradient(padded), tap) + lax.stop_gradient(heights)[:, tap, None, None]
        wins = under(inside, tap) & ((raised > best) | jnp.isnan(raised))
        return (jnp.where(wins, raised, best), jnp.where(wins, tap, winner)), None

    # The search is not differentiated, since that would keep a copy of the output for each tap.
    shape = (*x.shape[:2], *counts)
    start = jnp.full(shape, lowest), jnp.full(shape, -1, jnp.int32)
    (_, winners), _ = lax.scan(visit, start, jnp.arange(heights.shape[1], dtype=jnp.int32))
    down, across = corner(winners)
    rows, columns = jnp.indices(counts, jnp.int32, sparse=True)
    places = (rows * window.stride[0] + down) * width + columns * window.stride[1] + across
    raised = jax.vmap(jax.vmap(_raised), (0, None, 0, 0))(padded, heights, places, winners)
    return jnp.where(winners < 0, lowest, raised)


def _raised(image: Array, heights: Array, places: Array, taps: Array) -> Array:
    return image.ravel().at[places].get(mode="clip") + heights.at[taps].get(mode="clip")


class Dilation2D(Primitive):
    """Return the maximum over each window of the input plus that channel's filter. Padding takes no part."""

    @prim_attr_register
    def __init__(self, stride: Ints, dilation: Ints, pad_mode: str = "SAME", data_format: str = "NCHW") -> None:
        self.stride, self.dilation = per_axis("stride", stride, 2), per_axis("dilation", dilation, 2)
        self.pad_mode = check_choice("pad_mode", pad_mode, ("SAME", "VALID"), any_case=True)
        self.data_format = check_choice("data_format", data_format, ("NCHW",))

    def __call__(self, x: Tensor, filter: Tensor) -> Tensor:
        check_choice("data_format", self.data_format, ("NCHW",))
        check_rank("filter", filter, 3)
        return _dilate(
            x, filter, window=make_window(2, filter.shape[1:], self.stride, 0, self.dilation, pad_mode=self.pad_mode)
        )
