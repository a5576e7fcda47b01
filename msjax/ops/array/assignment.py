"""Writing into a Parameter or Tensor in place."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base.checks import check_type
from msjax.base.errors import bad_value
from msjax.base.promotion import LIKE_FIRST
from msjax.core.dispatch import Kernel, kernel
from msjax.core.primitive import Primitive
from msjax.core.state import write
from msjax.core.tensor import Tensor

__all__ = ["assign", "assign_add", "assign_sub", "Assign", "AssignAdd", "AssignSub", "zero_", "put_"]


def _fitted(variable: Array, value: Array) -> Array:
    if value.shape != variable.shape and value.size != 1:
        raise bad_value(f"'value' must have the variable's shape {variable.shape}, but has shape {value.shape}.")
    return jnp.broadcast_to(value.reshape(()), variable.shape) if value.size == 1 else value


@kernel(LIKE_FIRST)
def _assign(variable: Array, value: Array) -> Array:
    return _fitted(variable, value)


@kernel(LIKE_FIRST)
def _assign_add(variable: Array, value: Array) -> Array:
    return variable + _fitted(variable, value)


@kernel(LIKE_FIRST)
def _assign_sub(variable: Array, value: Array) -> Array:
    return variable - _fitted(variable, value)


def _update(step: Kernel, variable: Tensor, value: Any) -> Tensor:
    result = step(check_type("variable", variable, Tensor), value)
    write(variable, result)
    return result


def assign(variable: Tensor, value: Any) -> Tensor:
    """Write `value`, of the same shape or one element, into `variable` in its dtype. Return the new value."""
    return _update(_assign, variable, value)


def assign_add(variable: Tensor, value: Any) -> Tensor:
    """Add to `variable` in place, by the rules of `assign`."""
    return _update(_assign_add, variable, value)


def assign_sub(variable: Tensor, value: Any) -> Tensor:
    """Subtract from `variable` in place, by the rules of `assign`."""
    return _update(_assign_sub, variable, value)


class Assign(Primitive):
    """Operator form of `assign`."""

    def __call__(self, variable: Tensor, value: Any) -> Tensor:
        return assign(variable, value)


class AssignAdd(Primitive):
    """Operator form of `assign_add`."""

    def __call__(self, variable: Tensor, value: Any) -> Tensor:
        return assign_add(variable, value)


class AssignSub(Primitive):
    """Operator form of `assign_sub`."""

    def __call__(self, variable: Tensor, value: Any) -> Tensor:
        return assign_sub(variable, value)


def zero_(input: Tensor) -> Tensor:
    """Fill `input` with zeros in place, and return it."""
    return check_type("input", input, Tensor).zero_()


def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Put or add `source` in place at positions in the flattened `input`, and return it."""
    index, source = check_type("index", index, Tensor), check_type("source", source, Tensor)
    return check_type("input", input, Tensor).put_(index, source, accumulate)
