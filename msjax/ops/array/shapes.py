"""Reshaping, transposing and broadcasting. The results are views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base import dtypes, versions
from msjax.base.checks import check_axes, check_axis, check_choice, check_ints, check_rank, check_type, plain
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.core.aliases import Axes, Shape
from msjax.core.dispatch import kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor, alias
from msjax.core.views import same_order, strided, view
from msjax.ops.array.sizes import check_size

__all__ = [
    "reshape", "Reshape", "reshape_", "view_as", "ravel", "flatten", "Flatten", "FlattenGrad",
    "squeeze", "Squeeze", "expand_dims", "unsqueeze", "ExpandDims", "atleast_1d", "atleast_2d", "atleast_3d",
    "transpose", "permute", "Transpose", "TransposeView", "swapaxes", "swapdims", "TransposeExtView",
    "moveaxis", "movedim", "t", "adjoint", "ConjugateTranspose",
    "broadcast_to", "expand", "expand_as", "BroadcastTo", "DynamicBroadcastTo", "Expand",
    "broadcast_gradient_args",
    "DynamicBroadcastGradientArgs",
]  # fmt: skip


@strided(same_order, lambda array, shape: array.reshape(shape))
@kernel(MOVE)
def _reshape(x: Array, *, shape: tuple[int, ...]) -> Array:
    known = math.prod(size for size in shape if size != -1)
    if shape.count(-1) > 1:
        raise bad_value(f"only one size may be -1, but 'shape' is {shape}.")
    if (known == 0 or x.size % known) if -1 in shape else known != x.size:
        raise bad_value(f"shape {x.shape} has {x.size} elements, which do not settle or fill the shape {shape}.")
    return x.reshape([x.size // known if size == -1 else size for size in shape])


def reshape(input: Tensor, shape: Shape) -> Tensor:
    """Return a view with another shape, or a copy where no strides could express it. One size may be -1.

    Args:
        input: A Tensor, whose elements keep their row-major order.
        shape: A tuple, list or Tensor of sizes whose product is `input.size`. A -1 stands for what is left.

    >>> ops.reshape(ops.arange(6), (2, -1)).tolist()
    [[0, 1, 2], [3, 4, 5]]
    """
    return view(_reshape, input, shape=check_ints("shape", shape, low=-1))


class Reshape(Primitive):
    """Operator form of `reshape`.

    >>> ops.Reshape()(ops.ones((2, 3, 4)), (-1, 4)).shape
    (6, 4)
    """

    def __call__(self, input: Tensor, shape: Shape) -> Tensor:
        return reshape(input, shape)


reshape_ = Reshape()


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Return a view with the shape of `other`."""
    return reshape(input, check_type("other", other, Tensor).shape)


def ravel(input: Tensor) -> Tensor:
    """Return a view of rank 1."""
    return reshape(input, -1)


def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Return a copy with the axes from `start_dim` to `end_dim` merged. "F" reverses the axes first."""
    return alias(flattened(input, order, start_dim, end_dim))


def flattened(input: Tensor, order: str, start_dim: int, end_dim: int) -> Tensor:
    """As `flatten`, but a view where `reshape` would give one."""
    check_type("input", input, Tensor)
    if check_choice("order", order, ("C", "F")) == "F":
        input = transpose(input, tuple(reversed(range(input.ndim))))
    shape = input.shape
    if len(shape) < 2 and (start_dim, end_dim) == (1, -1):
        return ravel(input)
    start, end = check_axis(start_dim, len(shape), "start_dim"), check_axis(end_dim, len(shape), "end_dim") + 1
    if start >= end:
        raise bad_value(f"'start_dim' must not come after 'end_dim', but they are {start_dim} and {end_dim}.")
    return view(_reshape, input, shape=(*shape[:start], math.prod(shape[start:end]), *shape[end:]))


class Flatten(Primitive):
    """Keep the first axis, and merge the others into one."""

    def __call__(self, input_x: Tensor) -> Tensor:
        check_rank("input_x", check_type("input_x", input_x, Tensor), at_least=1)
        return view(_reshape, input_x, shape=(input_x.shape[0], math.prod(input_x.shape[1:])))


class FlattenGrad(Primitive):
    """The gradient of `Flatten`, given the shape of its input."""

    def __call__(self, dy: Tensor, shape: Shape) -> Tensor:
        return reshape(dy, shape)


@strided(same_order)
@kernel(MOVE)
def _squeeze(x: Array, *, axes: tuple[int, ...], strict: bool) -> Array:
    chosen = check_axes(axes, x.ndim)
    if strict and axes and any(x.shape[axis] != 1 for axis in chosen):
        raise bad_value(f"'axis' must name axes of size 1, but is {axes} for shape {x.shape}.")
    return jnp.squeeze(x, [axis for axis in chosen if x.shape[axis] == 1])


def squeeze(input: Tensor, axis: Axes | None = None) -> Tensor:
    """Remove the given axes of size 1, or all of them. A longer axis stays, or before 2.5 is an error.

    Args:
        input: A Tensor of any shape.
        axis: An int, or a tuple or list of them. None or `()` means every axis of size 1.

    >>> ops.squeeze(ops.ones((1, 3, 1))).shape
    (3,)
    """
    return view(
        _squeeze, input, axes=() if axis is None else check_ints("axis", axis), strict=versions.before("squeeze")
    )


class Squeeze(Primitive):
    """Operator form of `squeeze`. It is built with the axes, and called with the Tensor.

    >>> ops.Squeeze(axis=-1)(ops.ones((1, 3, 1))).shape
    (1, 3)
    """

    @prim_attr_register
    def __init__(self, axis: Axes = ()) -> None:
        self.axis = check_ints("axis", axis)

    def __call__(self, input: Tensor) -> Tensor:
        return squeeze(input, self.axis)


@strided(same_order)
@kernel(MOVE)
def _expand_dims(x: Array, *, axis: int) -> Array:
    return jnp.expand_dims(x, check_axis(axis, x.ndim + 1))


def expand_dims(input_x: Tensor, axis: int) -> Tensor:
    """Insert an axis of size 1.

    Args:
        input_x: A Tensor of any shape.
        axis: Where the result has the new axis, from `-ndim - 1` to `ndim`. With -1 it is the last.

    >>> ops.expand_dims(ops.ones((2, 3)), 1).shape
    (2, 1, 3)
    """
    return view(_expand_dims, input_x, axis=check_ints("axis", axis, 1)[0])


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1."""
    return expand_dims(input, dim)


class ExpandDims(Primitive):
    """Operator form of `expand_dims`.

    >>> ops.ExpandDims()(ops.ones((2, 3)), -1).shape
    (2, 3, 1)
    """

    def __call__(self, input_x: Tensor, axis: int) -> Tensor:
        return expand_dims(input_x, axis)


def _at_least(inputs: Any, rank: int) -> Any:
    if isinstance(inputs, (tuple, list)):
        return tuple(_at_least(x, rank) for x in inputs)
    shape = check_type("inputs", inputs, Tensor).shape
    if rank == 3 and len(shape) in (1, 2):
        shape = (*shape, 1)
    return reshape(inputs, (1,) * (rank - len(shape)) + shape)


def atleast_1d(inputs: Tensor | Sequence[Tensor]) -> Any:
    """Give a tensor, or each of several, at least one axis."""
    return _at_least(inputs, 1)


def atleast_2d(inputs: Tensor | Sequence[Tensor]) -> Any:
    """Give a tensor, or each of several, at least two axes. A vector becomes a row."""
    return _at_least(inputs, 2)


def atleast_3d(inputs: Tensor | Sequence[Tensor]) -> Any:
    """Give a tensor, or each of several, at least three axes: (n,) becomes (1, n, 1), and (m, n) becomes (m, n, 1)."""
    return _at_least(inputs, 3)


@strided(lambda array, _, axes: array.transpose(axes), lambda array, axes: array.transpose(axes))
@kernel(MOVE)
def _transpose(x: Array, *, axes: tuple[int, ...]) -> Array:
    if len(axes) != x.ndim:
        raise bad_value(f"the permutation must list all {x.ndim} axes of shape {x.shape}, but is {axes}.")
    return jnp.transpose(x, check_axes(axes, x.ndim, "dims"))


def transpose(input: Tensor, dims: Axes | None = None, *, input_perm: Axes | None = None) -> Tensor:
    """Return a view whose axis `i` is the input's axis `dims[i]`. `input_perm` is 1.8's name for `dims`.

    Args:
        input: A Tensor of any shape.
        dims: A tuple or list that names each axis once. A negative one counts from the last.

    >>> ops.transpose(ops.ones((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    return view(_transpose, input, axes=check_ints("dims", dims if input_perm is None else input_perm))


def permute(input: Tensor, axis: Axes) -> Tensor:
    """Reorder the axes, as `transpose` does."""
    return transpose(input, axis)


class Transpose(Primitive):
    """Operator form of `transpose`.

    >>> ops.Transpose()(Tensor([[1, 2]]), (1, 0)).tolist()
    [[1], [2]]
    """

    def __call__(self, input: Tensor, dims: Axes) -> Tensor:
        return transpose(input, dims)


TransposeView = Transpose


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Return a view with two axes exchanged."""
    rank = check_type("input", input, Tensor).ndim
    first, second = check_axis(axis0, rank, "axis0"), check_axis(axis1, rank, "axis1")
    axes = [*range(rank)]
    if rank:
        axes[first], axes[second] = second, first
    return view(_transpose, input, axes=tuple(axes))


def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Return a view with two axes exchanged."""
    return swapaxes(input, dim0, dim1)


class TransposeExtView(Primitive):
    """Operator form of `swapdims`."""

    def __call__(self, input: Tensor, dim0: int, dim1: int) -> Tensor:
        return swapaxes(input, dim0, dim1)


@strided(lambda array, _, **axes: np.moveaxis(array, **axes))
@kernel(MOVE)
def _moveaxis(x: Array, *, source: tuple[int, ...], destination: tuple[int, ...]) -> Array:
    if len(source) != len(destination):
        raise bad_value(f"'source' and 'destination' must be equally long, but are {source} and {destination}.")
    return jnp.moveaxis(x, check_axes(source, x.ndim, "source"), check_axes(destination, x.ndim, "destination"))


def moveaxis(x: Tensor, source: Any, destination: Any) -> Tensor:
    """Return a view with some axes in new places, and the others in their old order."""
    return view(_moveaxis, x, source=check_ints("source", source), destination=check_ints("destination", destination))


movedim = moveaxis


def t(input: Tensor) -> Tensor:
    """Transpose a matrix. A vector or a scalar stays as it is."""
    check_rank("input", check_type("input", input, Tensor), 0, 1, 2)
    return swapaxes(input, 0, -1)


@kernel(MOVE)
def _conjugate(x: Array) -> Array:
    return jnp.conj(x)


def adjoint(x: Tensor) -> Tensor:
    """Exchange the last two axes, and conjugate."""
    swapped = swapaxes(x, -1, -2)
    return _conjugate(swapped) if x.is_complex() else swapped


class ConjugateTranspose(Primitive):
    """Reorder the axes, and conjugate."""

    def __call__(self, x: Tensor, perm: Any) -> Tensor:
        moved = transpose(x, perm)
        return _conjugate(moved) if moved.is_complex() else moved


@strided(lambda array, result, /, **_: np.broadcast_to(array, result))
@kernel(MOVE)
def _broadcast_to(x: Array, *, shape: tuple[int, ...]) -> Array:
    new = len(shape) - x.ndim
    if (
        new < 0
        or -1 in shape[:new]
        or any(m not in (-1, n) and n != 1 for n, m in zip(x.shape, shape[new:], strict=True))
    ):
        raise bad_value(f"shape {x.shape} cannot be broadcast to {shape}. Only axes of size 1 grow; -1 keeps an axis.")
    check_size([size for size in shape if size != -1])
    return jnp.broadcast_to(x, [x.shape[i - new] if size == -1 else size for i, size in enumerate(shape)])


def broadcast_to(input: Tensor, shape: Shape) -> Tensor:
    """Repeat along new leading axes and axes of size 1. A size of -1 keeps the input's."""
    return view(_broadcast_to, input, shape=check_ints("shape", shape, low=-1))


def expand(input_x: Tensor, size: Shape) -> Tensor:
    """Broadcast to `size`, as `broadcast_to` does."""
    return broadcast_to(input_x, size)


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Broadcast to the shape of `other`."""
    return broadcast_to(input, check_type("other", other, Tensor).shape)


class BroadcastTo(Primitive):
    """Operator form of `broadcast_to`."""

    @prim_attr_register
    def __init__(self, shape: Shape) -> None:
        self.shape = check_ints("shape", check_type("shape", shape, tuple, list, Tensor), low=-1)

    def __call__(self, input: Tensor) -> Tensor:
        return broadcast_to(input, self.shape)


class DynamicBroadcastTo(Primitive):
    """Operator form of `broadcast_to`, with the shape as an input."""

    def __call__(self, x: Tensor, shape: Shape) -> Tensor:
        return broadcast_to(x, shape)


Expand = DynamicBroadcastTo


def broadcast_gradient_args(s0: Any, s1: Any) -> tuple[tuple[int, ...], ...]:
    """For each of two shapes, return the axes of their broadcast over which its gradient is summed."""
    shapes = check_ints("s0", s0, low=0), check_ints("s1", s1, low=0)
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    if any(m != n and 1 not in (m, n) for m, n in zip(*padded, strict=True)):
        raise bad_value(f"the shapes {plain(s0)} and {plain(s1)} cannot be broadcast together.")
    return tuple(tuple(i for i in range(rank) if shape[i] == 1 and shapes[0] != shapes[1]) for shape in padded)


class DynamicBroadcastGradientArgs(Primitive):
    """Operator form of `broadcast_gradient_args`, whose results are int64 vectors."""

    def __call__(self, s0: Any, s1: Any) -> tuple[Tensor, ...]:
        return tuple(Tensor(list(axes), dtypes.int64) for axes in broadcast_gradient_args(s0, s1))


@kernel(MOVE)
def resize(x: Array, *, shape: tuple[int, ...]) -> Array:
    """Lay the elements out in `shape`, cut short or followed by zeros."""
    check_size(shape)
    size = math.prod(shape)
    return jnp.pad(x.ravel()[:size], (0, max(size - x.size, 0))).reshape(shape)


@kernel()
def reinterpret(x: Array, *, dtype: Any) -> Array:
    """Read the same bytes as another dtype. The last axis grows or shrinks to fit."""
    return x.view(dtype)
