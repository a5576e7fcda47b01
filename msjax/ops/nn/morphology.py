"""Grayscale morphology."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from msjax.base.checks import check_choice, check_rank, check_shape
from msjax.base.dtypes import is_float
from msjax.base.promotion import ARITHMETIC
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

    def visit(best: Array, tap: Array) -> tuple[Array, None]:
        rows, columns = (
            jnp.arange(counts[n]) * window.stride[n] + tap[n] * window.dilation[n] - pads[n][0] for n in range(2)
        )
        inside = ((rows >= 0) & (rows < lengths[0]))[:, None] & (columns >= 0) & (columns < lengths[1])
        raised = x.at[:, :, rows[:, None], columns].get(mode="clip") + heights[:, tap[0], tap[1], None, None]
        return jnp.maximum(best, jnp.where(inside, raised, lowest)), None

    return lax.scan(visit, jnp.full((*x.shape[:2], *counts), lowest), jnp.indices(window.size).reshape(2, -1).T)[0]


class Dilation2D(Primitive):
    """Return the maximum over each window of the input plus that channel's filter. Padding takes no part."""

    @prim_attr_register
    def __init__(self, stride: Any, dilation: Any, pad_mode: str = "SAME", data_format: str = "NCHW") -> None:
        self.stride, self.dilation = per_axis("stride", stride, 2), per_axis("dilation", dilation, 2)
        self.pad_mode = check_choice("pad_mode", pad_mode, ("SAME", "VALID"), any_case=True)
        self.data_format = check_choice("data_format", data_format, ("NCHW",))

    def __call__(self, x: Tensor, filter: Tensor) -> Tensor:
        check_choice("data_format", self.data_format, ("NCHW",))
        check_rank("filter", filter, 3)
        return _dilate(
            x, filter, window=make_window(2, filter.shape[1:], self.stride, 0, self.dilation, pad_mode=self.pad_mode)
        )
