"""Selecting by a mask, and making masks."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.checks import check_axis, check_int, check_ints, check_type, plain
from msjax.base.dtypes import from_numpy, is_integer
from msjax.base.errors import bad_type, bad_value
from msjax.base.promotion import COMMON, MOVE, Rule
from msjax.base.wide_types import widest_int
from msjax.core.aliases import TensorLike
from msjax.core.dispatch import as_tensor, gradient_kernel, kernel
from msjax.core.primitive import Primitive, prim_attr_register
from msjax.core.tensor import Tensor
from msjax.ops.array.sizes import check_size
from msjax.ops.value_checks import inspected, refuse

__all__ = [
    "select", "where", "Select", "masked_fill", "MaskedFill", "masked_select", "MaskedSelect", "MaskedSelectGrad",
    "MaskedScatter", "one_hot", "OneHot", "sequence_mask",
]  # fmt: skip

INTO_FIRST = Rule(like_first=True)  # values are only moved into the first operand, so nothing is widened


def check_integers(name: str, x: Array) -> None:
    """Require an array of indices or counts to have an integer dtype."""
    if not is_integer(x.dtype):
        raise bad_type(f"'{name}' must be integers, but has dtype {from_numpy(x.dtype)}. Cast it first.")


def _check_mask(name: str, mask: Array | np.ndarray) -> None:
    if mask.dtype != np.bool_:
        raise bad_type(f"'{name}' must be bool, but has dtype {from_numpy(mask.dtype)}. Compare or cast it first.")


@kernel(COMMON, raw="condition")
def _select(condition: Array, x: Array, y: Array) -> Array:
    _check_mask("condition", condition)
    return jnp.where(condition, x, y)


def select(condition: Tensor, input: TensorLike, other: TensorLike) -> Tensor:
    """Return `input` where the condition holds and `other` elsewhere, all broadcast together.

    Args:
        condition: A Tensor of bools.
        input: A Tensor or a number, as is `other`. The two are promoted to one dtype.

    >>> ops.select(Tensor([True, False]), Tensor([1, 2]), 0).tolist()
    [1, 0]
    """
    return _select(condition, input, other)


where = select


class Select(Primitive):
    """Operator form of `select`.

    >>> ops.Select()(Tensor([True, False]), Tensor([1, 2]), Tensor([8, 9])).tolist()
    [1, 9]
    """

    def __call__(self, condition: Tensor, input: TensorLike, other: TensorLike) -> Tensor:
        return select(condition, input, other)


@kernel(INTO_FIRST, raw="mask")
def _masked_fill(x: Array, mask: Array, value: Array) -> Array:
    _check_mask("mask", mask)
    if value.size != 1:
        raise bad_value(f"'value' must be one number, but has shape {value.shape}.")
    return jnp.where(mask, value.reshape(()), x)


def masked_fill(input_x: Tensor, mask: Tensor, value: Any) -> Tensor:
    """Return a copy with `value` wherever the mask holds. The input and the mask are broadcast together."""
    return _masked_fill(input_x, mask, value)


class MaskedFill(Primitive):
    """Operator form of `masked_fill`."""

    def __call__(self, input_x: Tensor, mask: Tensor, value: Any) -> Tensor:
        return masked_fill(input_x, mask, value)


@kernel(MOVE, raw="positions")
def _pick(x: Array, positions: Array, *, shape: tuple[int, ...]) -> Array:
    return jnp.broadcast_to(x, shape).ravel().at[positions].get(unique_indices=True, indices_are_sorted=True)


_pick_grad = gradient_kernel(_pick)


def _selected(x: Tensor, mask: Tensor) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return the flat positions at which the mask holds, in the shape that it and `x` broadcast to."""
    chosen = check_type("mask", mask, Tensor).asnumpy()
    _check_mask("mask", chosen)
    try:
        shape = np.broadcast_shapes(check_type("input", x, Tensor).shape, chosen.shape)
    except ValueError:
        raise bad_value(f"a mask of shape {chosen.shape} does not broadcast with shape {x.shape}.") from None
    return np.flatnonzero(np.broadcast_to(chosen, shape)), shape


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return the elements at which the mask holds, as a vector. The two are broadcast together."""
    positions, shape = _selected(input, mask)
    return _pick(input, positions, shape=shape)


class MaskedSelect(Primitive):
    """Operator form of `masked_select`."""

    def __call__(self, input: Tensor, mask: Tensor) -> Tensor:
        return masked_select(input, mask)


class MaskedSelectGrad(Primitive):
    """The gradient of `masked_select`."""

    def __call__(self, x: Tensor, mask: Tensor, grad: Tensor) -> Tensor:
        positions, shape = _selected(x, mask)
        return _pick_grad(grad, x, positions, shape=shape)


@kernel(INTO_FIRST, raw="mask")
def _masked_scatter(x: Array, mask: Array, source: Array) -> Array:
    _check_mask("mask", mask)
    mask = jnp.broadcast_to(mask, x.shape)
    if source.size == 0:
        return x
    turns = jnp.cumsum(mask.ravel()).reshape(x.shape) - 1
    return jnp.where(mask, source.ravel().at[turns].get(mode="clip"), x)


class MaskedScatter(Primitive):
    """Return a copy in which the places where the mask holds take the elements of `source`, in order."""

    def __call__(self, input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        result = _masked_scatter(input, mask, check_type("source", source, Tensor))
        if source.size < result.size:
            (chosen,) = inspected(as_tensor(mask))
            wanted = chosen.sum() * (result.size // chosen.size)
            refuse(wanted > source.size, f"the mask selects more places than the {source.size} elements of 'source'.")
        return result


@kernel(COMMON, raw="indices")
def _one_hot(indices: Array, on: Array, off: Array, *, depth: int, axis: int) -> Array:
    check_integers("indices", indices)
    if on.size != 1 or off.size != 1:
        raise bad_value(f"'on_value' and 'off_value' must be one number each, but have shapes {on.shape}, {off.shape}.")
    axis = check_axis(axis, indices.ndim + 1)
    check_size((*indices.shape, depth))
    classes = jnp.arange(depth, dtype=widest_int()).reshape((depth,) + (1,) * (indices.ndim - axis))
    hot = jnp.expand_dims(indices, axis).astype(classes.dtype) == classes
    return jnp.where(hot, on.reshape(()), off.reshape(()))


def one_hot(indices: Tensor, depth: int, on_value: TensorLike = 1, off_value: TensorLike = 0, axis: int = -1) -> Tensor:
    """Add an axis of size `depth` that is `on_value` at each index. An index outside it turns nothing on.

    Args:
        indices: Integers of any shape.
        depth: The number of classes.
        on_value: A number or a Tensor of one, as is `off_value`, which goes everywhere else. They decide the dtype.
        axis: Where the result has the new axis. With -1 its shape is `(*indices.shape, depth)`.

    >>> ops.one_hot(Tensor([2, -1]), 3).tolist()
    [[0, 0, 1], [0, 0, 0]]
    """
    return _one_hot(
        indices, on_value, off_value, depth=check_ints("depth", depth, 1, 0)[0], axis=check_int("axis", axis)
    )


class OneHot(Primitive):
    """Operator form of `one_hot`. It is built with the axis, and called with the other four arguments.

    >>> ops.OneHot()(Tensor([1]), 3, Tensor(1.0), Tensor(0.0)).tolist()
    [[0.0, 1.0, 0.0]]
    """

    @prim_attr_register
    def __init__(self, axis: int = -1) -> None:
        self.axis = check_int("axis", axis, -1)

    def __call__(self, indices: Tensor, depth: int, on_value: TensorLike, off_value: TensorLike) -> Tensor:
        return one_hot(indices, depth, on_value, off_value, self.axis)


@kernel()
def _sequence_mask(lengths: Array, *, maxlen: int) -> Array:
    check_size((*lengths.shape, maxlen))
    return jnp.arange(maxlen, dtype=jnp.int32) < lengths[..., None]


def sequence_mask(lengths: Tensor, maxlen: int | None = None) -> Tensor:
    """Add a last axis of size `maxlen`, by default the greatest length, that is true before each length."""
    check_type("lengths", lengths, Tensor)
    longest = int(lengths.asnumpy().max(initial=0)) if maxlen is None else check_int("maxlen", plain(maxlen), 0)
    return _sequence_mask(lengths, maxlen=longest)
