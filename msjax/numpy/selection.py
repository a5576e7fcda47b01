"""Picking elements by index or by condition."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax import ops
from msjax.base.checks import check_rank
from msjax.base.errors import bad_value
from msjax.base.promotion import MOVE
from msjax.core.aliases import ArrayLike
from msjax.core.dispatch import kernel
from msjax.core.indexing import check_indices
from msjax.core.tensor import Tensor
from msjax.numpy.arguments import operands, to_tensor, to_tensors
from msjax.ops.array import gathering
from msjax.ops.array.gathering import axis_of
from msjax.ops.array.masking import check_integers

__all__ = ["take", "take_along_axis", "choose", "where", "select", "argwhere"]


def take(a: ArrayLike, indices: Any, axis: int | None = None, mode: str = "clip") -> Tensor:
    """Take slices along `axis`, or elements. An index out of range is clipped, wrapped or refused."""
    return to_tensor(a).take(to_tensor(indices), axis, mode)


@kernel(MOVE, raw="indices")
def _take_along_axis(x: Array, indices: Array, *, axis: int) -> Array:
    check_integers("indices", indices)
    check_rank("indices", indices, x.ndim)
    return jnp.take_along_axis(x, indices, axis, mode="clip")


def take_along_axis(arr: ArrayLike, indices: Any, axis: int | None) -> Tensor:
    """Take from each line along `axis` by the matching line of `indices`. The other axes broadcast."""
    arr, indices = to_tensor(arr), to_tensor(indices)
    arr, axis = (ops.ravel(arr), 0) if axis is None else (arr, axis_of(arr, axis))
    check_indices(indices, arr.shape[axis])
    return _take_along_axis(arr, indices, axis=axis)


def choose(a: ArrayLike, choices: Any, mode: str = "clip") -> Tensor:
    """For each index in `a`, take the element at its place in the choice that it names."""
    return gathering.choose(to_tensor(a), to_tensors("choices", choices), mode)


def where(condition: ArrayLike, x: ArrayLike | None = None, y: ArrayLike | None = None) -> Any:
    """Take `x` where the condition holds and `y` elsewhere. With neither, return the indices where it holds."""
    if x is None and y is None:
        return ops.nonzero(to_tensor(condition), as_tuple=True)
    if x is None or y is None:
        raise bad_value("only one of 'x' and 'y' is given. Pass both or neither.")
    return ops.where(to_tensor(condition, bool), *operands(x, y))


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    """Take each element from the first choice whose condition holds, or else from `default`."""
    conditions, choices = to_tensors("condlist", condlist), to_tensors("choicelist", choicelist)
    if not conditions or len(conditions) != len(choices):
        raise bad_value(
            f"there must be one or more conditions, each with a choice, but got {len(conditions)} and {len(choices)}."
        )
    result = to_tensor(default, choices[-1].dtype) if type(default) is int and default == 0 else default
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(condition, choice, result)
    return result


def argwhere(a: ArrayLike) -> Tensor:
    """Return the int64 index of each nonzero element, as a row."""
    return ops.argwhere(to_tensor(a))
