"""Views: slices, reshapes and transposes that stay linked to the tensor they came from.

JAX's arrays are immutable, so a view is a copy plus the steps that made it. It is made again once its base
holds another array, and a write to it is scattered into the base through the same steps.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from msjax.base.boxes import Value
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_int
from msjax.core.dispatch import Operation, kernel
from msjax.core.state import current, read, write
from msjax.core.tensor import Tensor


class _Step(NamedTuple):
    previous: _Step | None
    operation: Operation
    operands: tuple[Any, ...]
    attributes: dict[str, Any]


@kernel()
def _positions(*, shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    return jnp.arange(size, dtype=jnp.int32 if size < 2**31 else widest_int()).reshape(shape)


@kernel(MOVE, raw="positions")
def _scatter(base: Array, positions: Array, values: Array) -> Array:
    return base.ravel().at[positions].set(values.astype(base.dtype)).reshape(base.shape)


class View:
    """The link from a view to its base, which is never itself a view."""

    __slots__ = ("base", "last", "seen")

    def __init__(self, base: Tensor, last: _Step, seen: Value) -> None:
        self.base, self.last, self.seen = base, last, seen

    def _replay(self, tensor: Tensor) -> Tensor:
        steps, step = [], self.last
        while True:
            steps.append(step)
            if step.previous is None:
                break
            step = step.previous
        for step in reversed(steps):
            tensor = step.operation(tensor, *step.operands, **step.attributes)
        return tensor

    def read(self, tensor: Tensor) -> Value:
        scope = current.scope
        if scope is not None and tensor._scope is not scope:
            return self._replay(self.base)._value  # so the base alone becomes an input of the program
        now = self.base._value if scope is None else scope.read(self.base)
        if now is not self.seen:
            if now.shape != self.seen.shape:  # the base was given other memory, and the view keeps the old
                tensor._view = None
                return tensor._value
            fresh = self._replay(self.base)
            tensor._value, tensor._slot, self.seen = fresh._value, fresh._slot, now
        return tensor._value

    def write(self, tensor: Tensor, source: Tensor) -> None:
        if self.base.shape != self.seen.shape or (source.shape, source.dtype) != (tensor.shape, tensor.dtype):
            tensor._view = None
            write(tensor, source)
        else:
            write(self.base, _scatter(self.base, self._replay(_positions(shape=self.base.shape)), source))


def view(operation: Operation, x: Any, *operands: Any, **attributes: Any) -> Tensor:
    """Run an operation that only selects and rearranges elements of `x`, and return a view of `x`."""
    return as_view(operation(x, *operands, **attributes), operation, x, *operands, **attributes)


def as_view(result: Tensor, operation: Operation, x: Any, *operands: Any, **attributes: Any) -> Tensor:
    """Make a view of `result`, which already holds what the operation gives, such as one piece of a split."""
    if isinstance(x, Tensor):
        base, previous = (x, None) if x._view is None else (x._view.base, x._view.last)
        seen = base._value if current.scope is None else read(base)
        result._view = View(base, _Step(previous, operation, operands, attributes), seen)
    return result
