"""Views: slices, reshapes and transposes that stay linked to the tensor they came from. A graph makes none.

JAX's arrays are immutable, so a view is a copy plus the steps that made it. It is made again once its base
holds another array, and a write to it is scattered into the base through the same steps.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.boxes import Value
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_int
from msjax.core.casting import detach
from msjax.core.dispatch import Operation, kernel
from msjax.core.state import current, read, watch, write
from msjax.core.tensor import Tensor, alias, wrap

# What each operation does to a NumPy array. Only the strides of the result are looked at.
_LAYOUTS: dict[Operation, Callable[..., np.ndarray]] = {}
_BYTE = np.empty(1, np.int8)


def strided(layout: Callable[..., np.ndarray]) -> Callable[[Any], Any]:
    """Decorate a kernel that makes views. `layout(array, shape of the result, **attributes)` is NumPy's own view."""

    def register(operation: Operation) -> Operation:
        _LAYOUTS[operation] = layout
        return operation

    return register


def same_order(array: np.ndarray, shape: tuple[int, ...], /, **_: Any) -> np.ndarray:
    """The layout of a reshape. It raises ValueError where no strides can express that."""
    return array.reshape(shape, copy=False)


class _Step(NamedTuple):
    previous: _Step | None
    operation: Operation
    operands: tuple[Any, ...]
    attributes: dict[str, Any]
    shape: tuple[int, ...]
    in_order: bool  # this step and all before it only reshape


class _Memory:
    """What views of one tensor share. When that tensor is given new memory, another takes its place here."""

    __slots__ = ("__weakref__", "owner")

    def __init__(self, owner: Tensor) -> None:
        self.owner = owner


@kernel()
def _positions(*, shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    return jnp.arange(size, dtype=jnp.int32 if size < 2**31 else widest_int()).reshape(shape)


@kernel(MOVE, raw="positions")
def _scatter(base: Array, positions: Array, values: Array) -> Array:
    return base.ravel().at[positions].set(values.astype(base.dtype)).reshape(base.shape)


class View:
    """The link from a view to its base, which is never itself a view."""

    __slots__ = ("detached", "last", "memory", "seen")

    def __init__(self, source: Tensor, detached: bool = False) -> None:
        """Link to the memory of `source`, with its steps."""
        self.memory: _Memory
        self.detached: bool
        self.last: _Step | None
        if (link := source._view) is not None:
            self.memory, self.last, self.detached = link.memory, link.last, detached or link.detached
        else:
            memory = source._memory and source._memory()
            self.memory, self.last, self.detached = memory or _Memory(source), None, detached
            source._memory = weakref.ref(self.memory)
        self.seen = self.memory.owner._value

    @property
    def base(self) -> Tensor:
        return self.memory.owner

    def _steps(self) -> list[_Step]:
        steps, step = [], self.last
        while step is not None:
            steps.append(step)
            step = step.previous
        return steps[::-1]

    def replay(self, tensor: Tensor) -> Tensor:
        for step in self._steps():
            tensor = step.operation(tensor, *step.operands, **step.attributes)
        return tensor

    def layout(self) -> np.ndarray:
        """Return an array of bytes, never to be read, with the shape and strides that this view has in MindSpore."""
        shape = self.base.shape
        array = np.lib.stride_tricks.as_strided(_BYTE, shape, [math.prod(shape[i + 1 :]) for i in range(len(shape))])
        for step in self._steps():
            array = _LAYOUTS[step.operation](array, step.shape, **step.attributes)
        return array

    def read(self, tensor: Tensor) -> Value:
        base, tape = self.memory.owner, current.tape
        if current.scope is not None:  # the base alone becomes an input of the program
            watch(self.memory, "owner")
            watch(tensor, "_view")
            return self.replay(detach(base) if self.detached or base._is_state else alias(base))._value
        if base._value is not self.seen:
            # A view of a Parameter has a gradient only if it was made under that gradient.
            follows = not self.detached and (not base._is_state or (tape is not None and tensor._slot > tape.start))
            source = alias(base) if follows else detach(base)
            fresh = self.replay(source)
            tensor._value, tensor._slot, self.seen = fresh._value, fresh._slot, base._value
        return tensor._value

    def write(self, tensor: Tensor, source: Tensor) -> None:
        if (source.shape, source.dtype) != (tensor.shape, tensor.dtype):
            renew(tensor)
            write(tensor, source)
        elif self.last is None:
            write(self.base, source)
        else:
            write(self.base, _scatter(self.base, self.replay(_positions(shape=self.base.shape)), source))


class _WritesBack(View):
    __slots__ = ()

    def read(self, tensor: Tensor) -> Value:
        return tensor._value if current.scope is None else current.scope.read(tensor)

    def write(self, tensor: Tensor, source: Tensor) -> None:
        write(self.base, source)
        tensor._view = None
        write(tensor, detach(source))
        tensor._view = self


def view(operation: Operation, x: Any, *operands: Any, **attributes: Any) -> Tensor:
    """Run an operation that only selects and rearranges elements of `x`, and return a view of `x`."""
    return as_view(operation(x, *operands, **attributes), operation, x, *operands, **attributes)


def as_view(result: Tensor, operation: Operation, x: Any, *operands: Any, **attributes: Any) -> Tensor:
    """Make a view of `result`, which already holds what the operation gives, such as one piece of a split."""
    if current.graph is not None or not isinstance(x, Tensor):
        return result
    link, reshapes = View(x), _LAYOUTS[operation] is same_order
    in_order = link.last is None or link.last.in_order
    previous = None if reshapes and in_order and "shape" in attributes else link.last
    link.last = _Step(previous, operation, operands, attributes, result._value.shape, reshapes and in_order)
    if reshapes and not in_order:
        try:
            link.layout()
        except ValueError:
            return result
    result._view = link
    return result


def sharing(result: Tensor, x: Tensor, detached: bool = False, writes_back: bool = False) -> Tensor:
    """Make `result`, which holds the values of `x`, share its memory. In a graph it is a copy, that may write back."""
    if current.graph is None:
        result._view = View(x, detached)
    elif writes_back:
        result._view = _WritesBack(x, detached)
    return result


def renew(tensor: Tensor) -> None:
    """Give a tensor memory of its own, so that what is written into it next reaches no view and no base."""
    if current.scope is not None:
        return
    if tensor._view is not None:
        tensor._value, tensor._view = read(tensor), None
    elif memory := tensor._memory and tensor._memory():
        memory.owner, tensor._memory = wrap(read(tensor)), None


def replace(tensor: Tensor, source: Tensor) -> None:
    """Give `tensor` new memory, with the value, shape and dtype of `source`."""
    source = alias(source)
    renew(tensor)
    write(tensor, source)
