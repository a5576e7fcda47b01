"""Repeating, reversing and rolling."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.checks import check_axes, check_axis, check_int, check_ints, check_rank, check_shape, check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.core.aliases import Axes, Shape
from msjax.core.dispatch import as_tensor, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.gathering import axis_of, gather_kernel
from msjax.ops.array.masking import check_integers
from msjax.ops.array.sizes import check_size
from msjax.ops.value_checks import check_values

__all__ = [
    "tile", "Tile", "repeat_interleave", "repeat_elements",
    "flip", "reverse", "ReverseV2", "fliplr", "flipud", "rot90", "reverse_sequence", "ReverseSequence",
    "roll", "Roll", "InvertPermutation", "invert_permutation",
]  # fmt: skip


@kernel(MOVE)
def _tile(x: Array, *, counts: tuple[int, ...]) -> Array:
    check_size(counts + x.shape)
    return jnp.tile(x, counts)


def tile(input: Tensor, dims: Shape | None = None, *, multiples: Shape | None = None) -> Tensor:
    """Repeat the whole tensor `dims[i]` times along each axis, matched from the last. 1.8 says `multiples`.

    Args:
        input: A Tensor of any shape. If `dims` is longer, it gains leading axes of size 1.
        dims: A tuple of counts, by which the sizes are multiplied.

    >>> ops.tile(Tensor([1, 2]), (2, 2)).tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    return _tile(input, counts=check_ints("dims", dims if multiples is None else multiples, low=0))


class Tile(Primitive):
    """Operator form of `tile`.

    >>> ops.Tile()(ops.ones((2, 3)), (1, 2)).shape
    (2, 6)
    """

    def __call__(self, input: Tensor, dims: Shape) -> Tensor:
        return tile(input, dims)


@kernel(MOVE)
def _repeat(x: Array, *, count: int, axis: int) -> Array:
    check_size((*x.shape, count))
    return jnp.repeat(x, count, axis)


def repeat_interleave(input: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`, or each element without one, by one count or by a count for each."""
    if axis is None:
        input, axis = check_type("input", input, Tensor).reshape(-1), 0
    axis, counts = axis_of(input, axis), check_ints("repeats", repeats, low=0)
    if len(counts) == 1:
        return _repeat(input, count=counts[0], axis=axis)
    if len(counts) != input.shape[axis]:
        raise bad_value(f"'repeats' must have 1 or {input.shape[axis]} counts, but has {len(counts)}.")
    return gather_kernel(input, np.repeat(np.arange(len(counts)), counts), axis=axis)


def repeat_elements(x: Tensor, rep: int, axis: int = 0) -> Tensor:
    """Repeat each slice along `axis`, `rep` times."""
    return repeat_interleave(x, check_int("rep", rep, 1), axis)


@kernel(MOVE)
def _flip(x: Array, *, axes: tuple[int, ...]) -> Array:
    return jnp.flip(x, check_axes(axes, x.ndim, "dims")) if axes else x


def flip(input: Tensor, dims: Axes) -> Tensor:
    """Reverse the order along the given axes."""
    return _flip(input, axes=check_ints("dims", dims))


def reverse(x: Tensor, axis: Axes) -> Tensor:
    """Reverse the order along the given axes."""
    return flip(x, axis)


class ReverseV2(Primitive):
    """Operator form of `reverse`."""

    @prim_attr_register
    def __init__(self, axis: Axes) -> None:
        self.axis = check_ints("axis", check_type("axis", axis, tuple, list))

    def __call__(self, input: Tensor) -> Tensor:
        return flip(input, self.axis)


def fliplr(input: Tensor) -> Tensor:
    """Reverse axis 1."""
    return flip(input, 1)


def flipud(input: Tensor) -> Tensor:
    """Reverse axis 0."""
    return flip(input, 0)


@kernel(MOVE)
def _rot90(x: Array, *, k: int, axes: tuple[int, ...]) -> Array:
    check_rank("input", x, at_least=2)
    first, second = check_axes(axes, x.ndim, "dims")
    return jnp.rot90(x, k, (first, second))


def rot90(input: Tensor, k: int, dims: Axes) -> Tensor:
    """Turn by `k` right angles, from the first of two axes towards the second."""
    return _rot90(input, k=check_int("k", k) % 4, axes=check_ints("dims", dims, 2))


@kernel(MOVE, raw="lengths")
def _reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    check_integers("seq_lengths", lengths)
    check_shape("seq_lengths", lengths, (x.shape[batch_dim],))
    steps = jnp.indices(x.shape, jnp.int32, sparse=True)[seq_dim]
    ends = lengths.astype(jnp.int32).reshape([x.shape[i] if i == batch_dim else 1 for i in range(x.ndim)])
    return jnp.take_along_axis(x, jnp.where(steps < ends, ends - 1 - steps, steps), seq_dim, mode="clip")


def reverse_sequence(x: Tensor, seq_lengths: Tensor, seq_dim: int, batch_dim: int = 0) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps along `seq_dim` of each item `i` along `batch_dim`."""
    seq_dim, batch_dim = axis_of(x, seq_dim, "seq_dim"), axis_of(x, batch_dim, "batch_dim")
    if seq_dim == batch_dim:
        raise bad_value(f"'seq_dim' and 'batch_dim' must differ, but both are {seq_dim}.")
    lengths, longest = as_tensor(seq_lengths), x.shape[seq_dim]
    check_values("seq_lengths", lengths, lambda n: (n >= 0) & (n <= longest), f"in [0, {longest}]")
    return _reverse_sequence(x, lengths, seq_dim=seq_dim, batch_dim=batch_dim)


class ReverseSequence(Primitive):
    """Operator form of `reverse_sequence`."""

    @prim_attr_register
    def __init__(self, seq_dim: int, batch_dim: int = 0) -> None:
        self.seq_dim, self.batch_dim = check_int("seq_dim", seq_dim), check_int("batch_dim", batch_dim)

    def __call__(self, x: Tensor, seq_lengths: Tensor) -> Tensor:
        return reverse_sequence(x, seq_lengths, self.seq_dim, self.batch_dim)


@kernel(MOVE)
def _roll(x: Array, *, shifts: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    if len(shifts) != max(len(axes), 1):
        raise bad_value(f"there must be one shift for each axis, but got shifts {shifts} and axes {axes}.")
    chosen = [check_axis(axis, x.ndim, "dims") for axis in axes]
    return jnp.roll(x, shifts, chosen) if chosen and x.ndim else jnp.roll(x, shifts[0])


def roll(input: Tensor, shifts: Any, dims: Axes | None = None) -> Tensor:
    """Shift along each of `dims`, or along the flattened tensor. What leaves at one end enters at the other."""
    return _roll(input, shifts=check_ints("shifts", shifts), axes=() if dims is None else check_ints("dims", dims))


class Roll(Primitive):
    """Operator form of `roll`. 1.8 says `shift` and `axis`."""

    @prim_attr_register
    def __init__(
        self, shifts: Any = None, dims: Axes | None = None, *, shift: Any = None, axis: Axes | None = None
    ) -> None:
        check_ints("shifts", shifts if shift is None else shift)
        self.shifts, self.dims, self.shift, self.axis = shifts, dims, shift, axis

    def __call__(self, input: Tensor) -> Tensor:
        shifts = self.shifts if self.shift is None else self.shift
        return roll(input, shifts, self.dims if self.axis is None else self.axis)


class InvertPermutation(Primitive):
    """Return the permutation that undoes a given one: a tuple for a tuple or list, and a Tensor for a Tensor."""

    def __call__(self, input_x: Any) -> Any:
        order = check_ints("input_x", check_type("input_x", input_x, tuple, list, Tensor))
        if sorted(order) != list(range(len(order))):
            raise bad_value(f"'input_x' must hold each of 0 to {len(order) - 1} once, but is {order!r:.80}.")
        inverse = tuple(np.argsort(order).tolist())
        return Tensor(inverse, input_x.dtype) if isinstance(input_x, Tensor) else inverse


invert_permutation = InvertPermutation()
