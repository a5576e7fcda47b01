"""Copying out the contents of sliding windows, and adding them back into an image."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from msjax.base.checks import check_choice, check_ints, check_rank, check_shape
from msjax.base.errors import bad_value
from msjax.base.promotion import ARITHMETIC, MOVE
from msjax.base.wide_types import widest_float
from msjax.core.aliases import Ints
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.nn.windows import Window, make_window

__all__ = ["unfold", "Im2Col", "fold", "col2im", "Col2Im", "ExtractImagePatches", "ExtractVolumePatches"]


def _patches(x: Array, window: Window) -> Array:
    """Return the shape (..., channels, taps, *windows), with zeros for the padding."""
    first, lengths = x.ndim - window.rank, window.lengths(x.shape)
    counts = window.counts(lengths)
    pads = [(low, high, 0) for low, high in window.over(x.ndim, window.pads(lengths), (0, 0))]
    leading, x = x.shape[:first], lax.pad(x, x.dtype.type(0), pads)
    for axis in reversed(range(window.rank)):
        stride, extent = window.stride[axis], (counts[axis] - 1) * window.stride[axis] + 1
        starts = range(0, window.spans[axis], window.dilation[axis])
        x = jnp.stack([lax.slice_in_dim(x, i, i + extent, stride, x.ndim - window.rank + axis) for i in starts], first)
    return x.reshape(*leading, math.prod(window.size), *counts)


@kernel(MOVE)
def _unfold(x: Array, *, window: Window, merged: bool) -> Array:
    check_rank("input", x, 3, 4)
    patches = _patches(x, window)
    *batch, channels, taps, height, width = patches.shape
    return patches.reshape(*batch, *((channels * taps,) if merged else (channels, taps)), height * width)


def unfold(input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1) -> Tensor:
    """Return each window of an image as a column, in the shape (batch, channels * taps, windows)."""
    return _unfold(input, window=make_window(2, kernel_size, stride, padding, dilation), merged=True)


class Im2Col(Primitive):
    """Operator form of `unfold`, which gives the shape (batch, channels, taps, windows)."""

    ksizes: Any
    strides: Any
    dilations: Any
    pads: Any

    @prim_attr_register
    def __init__(self, ksizes: Ints, strides: Ints = 1, dilations: Ints = 1, pads: Any = 0) -> None:
        self._sliding()

    def _sliding(self) -> Window:
        return make_window(2, self.ksizes, self.strides, self.pads, self.dilations)

    def __call__(self, x: Tensor) -> Tensor:
        return _unfold(x, window=self._sliding(), merged=False)


@kernel(ARITHMETIC)
def _fold(x: Array, *, window: Window, size: tuple[int, ...], merged: bool) -> Array:
    check_rank("input", x, *((2, 3) if merged else (3, 4)))
    taps = math.prod(window.size)
    if merged and x.shape[-2] % taps:
        raise bad_value(f"the input's rows must be a multiple of the kernel's {taps} taps, but its shape is {x.shape}.")
    leading = (*x.shape[:-2], x.shape[-2] // taps) if merged else x.shape[:-2]
    dtype = x.dtype if jnp.issubdtype(x.dtype, jnp.inexact) else widest_float()
    image = jnp.zeros(check_size((*leading, *size)), dtype)
    columns, pull = jax.vjp(lambda image: _unfold.function(image, window=window, merged=merged), image)
    check_shape("input", x, columns.shape)
    return pull(x.astype(dtype))[0].astype(x.dtype)


def fold(
    input: Tensor, output_size: Any, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """Add the columns that `unfold` makes back into an image of `output_size`."""
    window = make_window(2, kernel_size, stride, padding, dilation)
    return _fold(input, window=window, size=check_ints("output_size", output_size, 2, 1), merged=True)


def col2im(
    input_x: Tensor, output_size: Any, kernel_size: Ints, dilation: Ints, padding_value: Any, stride: Ints
) -> Tensor:
    """`fold` for an input of shape (batch, channels, taps, windows). `padding_value` is the width of the padding."""
    return Col2Im(kernel_size, dilation, padding_value, stride)(input_x, output_size)


class Col2Im(Primitive):
    """Operator form of `col2im`."""

    kernel_size: Any
    dilation: Any
    padding: Any
    stride: Any

    @prim_attr_register
    def __init__(self, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1) -> None:
        self._sliding()

    def _sliding(self) -> Window:
        return make_window(2, self.kernel_size, self.stride, self.padding, self.dilation)

    def __call__(self, x: Tensor, output_size: Any) -> Tensor:
        return _fold(x, window=self._sliding(), size=check_ints("output_size", output_size, 2, 1), merged=False)


@kernel(MOVE)
def _extract(x: Array, *, window: Window) -> Array:
    check_rank("input_x", x, window.rank + 2)
    patches = _patches(x, window).swapaxes(1, 2)
    return patches.reshape(x.shape[0], patches.shape[1] * patches.shape[2], *patches.shape[3:])


class ExtractImagePatches(Primitive):
    """Move each window of an NCHW image into the channels, tap by tap. The attributes have the form (1, 1, h, w)."""

    ksizes: Any
    strides: Any
    rates: Any
    padding: str

    @prim_attr_register
    def __init__(self, ksizes: Ints, strides: Ints, rates: Ints, padding: str = "VALID") -> None:
        self._sliding()

    def _sliding(self) -> Window:
        mode = check_choice("padding", self.padding, ("valid", "same"), any_case=True)
        return make_window(2, self.ksizes, self.strides, 0, self.rates, pad_mode=mode)

    def __call__(self, input_x: Tensor) -> Tensor:
        return _extract(input_x, window=self._sliding())


class ExtractVolumePatches(Primitive):
    """Move each window of an NCDHW volume into the channels, tap by tap."""

    kernel_size: Any
    strides: Any
    padding: str

    @prim_attr_register
    def __init__(self, kernel_size: Ints, strides: Ints, padding: str) -> None:
        self._sliding()

    def _sliding(self) -> Window:
        mode = check_choice("padding", self.padding, ("valid", "same"), any_case=True)
        return make_window(3, self.kernel_size, self.strides, pad_mode=mode)

    def __call__(self, input_x: Tensor) -> Tensor:
        return _extract(input_x, window=self._sliding())
