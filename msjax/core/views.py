"""Views: slices, reshapes and transposes that stay linked to the tensor they came from. A graph makes none.

The arrays that Tensors hold do not change, so a view is an array of its own plus the steps that made it. It is made
again once its base has been written, and a write to it goes into the base through the same steps.
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from msjax.base.boxes import Value
from msjax.base.host_arrays import Shared
from msjax.base.promotion import MOVE
from msjax.base.wide_types import widest_int
from msjax.core.casting import detach
from msjax.core.dispatch import kernel
from msjax.core.in_place import is_plain, on_host, overwrite
from msjax.core.state import current, read, setting, watch, write
from msjax.core.tensor import Tensor, alias, wrap

# What each operation does to a NumPy array, which has the strides that the view has in MindSpore.
_LAYOUTS: dict[Any, Callable[..., np.ndarray]] = {}
_DIRECT: dict[Any, Any] = {}


def strided(layout: Callable[..., np.ndarray], direct: Any = None) -> Callable[[Any], Any]:
    """Decorate a kernel that makes views. `layout(array, shape of the result, *operands, **attributes)` is NumPy's.

    `direct(array, **attributes)` runs in the kernel's place on the host, where NumPy takes the same arguments.
    """

    def register(operation: Any) -> Any:
        _LAYOUTS[operation], _DIRECT[operation] = layout, direct
        return operation

    return register


def same_order(array: np.ndarray, shape: tuple[int, ...], /, **_: Any) -> np.ndarray:
    """The layout of a reshape. It raises ValueError where no strides can express that."""
    return array.reshape(shape, copy=False)


class _Memory:
    """What views of one tensor share. When that tensor is given new memory, another takes its place here."""

    __slots__ = ("__weakref__", "owner", "seen", "version")
    owner: Tensor
    seen: Any
    version: int

    def now(self) -> int:
        """Return a number that rises with each write."""
        if (value := self.owner._value) is not self.seen or type(value) is Shared:
            self.seen, self.version = value, self.version + 1
        return self.version


@kernel()
def _positions(*, shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    return jnp.arange(size, dtype=jnp.int32 if size < 2**31 else widest_int()).reshape(shape)


@kernel(MOVE, raw="positions")
def _scatter(base: Array, positions: Array, values: Array, *, repeats: bool) -> Array:
    """Where a broadcast `repeats` an element of the base, a copy that has changed wins over those that have not."""
    values, flat = values.astype(base.dtype), base.ravel()
    result = flat.at[positions].set(values)
    if repeats:
        is_same = (values == flat[positions]) | ((values != values) & (flat[positions] != flat[positions]))
        result = result.at[jnp.where(is_same, base.size, positions)].set(values, mode="drop")
    return result.reshape(base.shape)


class View:
    """The link from a view to its base, which is never itself a view."""

    __slots__ = ("detached", "last", "memory", "version")
    detached: bool
    last: Any  # None, or the step before, the operation, its operands and attributes, and the shape that it gives
    memory: _Memory

    def __init__(self, source: Tensor, detached: bool = False) -> None:
        """Link to the memory of `source`, with its steps."""
        if (link := source._view) is not None:
            self.memory, self.last, self.detached = link.memory, link.last, detached or link.detached
            self.version = link.memory.now()
        elif memory := source._memory and source._memory():
            self.memory, self.last, self.detached, self.version = memory, None, detached, memory.now()
        else:
            self.memory = memory = _Memory()
            self.last, self.detached, memory.owner, memory.seen = None, detached, source, source._value
            self.version = memory.version = 0
            source._memory = weakref.ref(memory)

    @property
    def base(self) -> Tensor:
        return self.memory.owner

    def _steps(self) -> list[tuple[Any, ...]]:
        steps, step = [], self.last
        while step is not None:
            steps.append(step[1:])
            step = step[0]
        return steps[::-1]

    def replay(self, tensor: Tensor) -> Tensor:
        for operation, operands, attributes, _ in self._steps():
            tensor = operation(tensor, *operands, **attributes)
        return tensor

    def layout(self, array: np.ndarray | None = None) -> np.ndarray:
        """Return NumPy's own view of the base's array, or without one, of bytes that must never be read."""
        array = np.empty(self.base.shape, np.int8) if array is None else array
        for operation, operands, attributes, shape in self._steps():
            array = _LAYOUTS[operation](array, shape, *operands, **attributes)
        return array

    def is_in_order(self) -> bool:
        step = self.last
        while step is not None and _LAYOUTS[step[1]] is same_order:
            step = step[0]
        return step is None

    def read(self, tensor: Tensor) -> Value:
        if current.scope is not None:  # the base alone becomes an input of the program
            base = self.base
            watch(self.memory, "owner")
            watch(tensor, "_view")
            return self.replay(detach(base) if self.detached or base._is_state else alias(base))._value
        if (version := self.memory.now()) != self.version:
            base, tape = self.base, current.tape
            # A view of a Parameter has a gradient only if it was made under that gradient.
            follows = not self.detached and (not base._is_state or (tape is not None and tensor._slot > tape.start))
            if type(base._value) is Shared and base._value.flags.c_contiguous and not (follows and tape):
                fresh = wrap(np.array(self.layout(base._value)))
            else:
                fresh = self.replay(alias(base) if follows else detach(base))
            tensor._value, tensor._slot, self.version = fresh._value, fresh._slot, version
        return tensor._value

    def write(self, tensor: Tensor, source: Tensor) -> None:
        base = self.base
        if (source.shape, source.dtype) != (tensor.shape, tensor.dtype):
            renew(tensor)
            write(tensor, source)
        elif self.last is None:
            write(base, source)
        elif not (is_plain(base, source) and (values := on_host(source)) is not None and self._put(values)):
            positions = self.replay(_positions(shape=base.shape))
            write(base, _scatter(base, positions, source, repeats=not self.layout().flags.writeable))

    def renew(self, tensor: Tensor) -> None:
        tensor._value, tensor._view = read(tensor), None

    def _put(self, values: np.ndarray) -> bool:
        def put(array: np.ndarray) -> None:
            self.layout(array)[...] = values

        return self.layout().flags.writeable and overwrite(self.base, put)


class _WritesBack(View):
    __slots__ = ()

    def read(self, tensor: Tensor) -> Value:
        return tensor._value if current.scope is None else current.scope.read(tensor)

    def write(self, tensor: Tensor, source: Tensor) -> None:
        write(self.base, source)
        tensor._view = None
        write(tensor, detach(source))
        tensor._view = self


def view(operation: Any, x: Any, *operands: Any, **attributes: Any) -> Tensor:
    """Run an operation that only selects and rearranges elements of `x`, and return a view of `x`."""
    if (
        (direct := _DIRECT.get(operation))
        and isinstance(x, Tensor)
        and is_plain(x)
        and (array := on_host(x)) is not None
    ):
        try:
            result = direct(array, **attributes)
        except ValueError:
            pass  # the kernel explains what is wrong
        else:
            return as_view(wrap(result if type(result) is np.ndarray else np.array(result)), operation, x, **attributes)
    return as_view(operation(x, *operands, **attributes), operation, x, *operands, **attributes)


def as_view(result: Tensor, operation: Any, x: Any, *operands: Any, **attributes: Any) -> Tensor:
    """Make a view of `result`, which already holds what the operation gives, such as one piece of a split."""
    if current.graph is not None or not isinstance(x, Tensor):
        return result
    link = View(x)
    may_copy = link.last is not None and "shape" in attributes and _LAYOUTS[operation] is same_order
    if may_copy and link.is_in_order():
        link.last, may_copy = None, False  # so that reshaping again and again keeps one step
    link.last = link.last, operation, operands, attributes, result._value.shape
    if may_copy:
        try:
            link.layout()
        except ValueError:
            return result
    result._view = link
    return result


def always_view(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the form of an operator that gives a view in a graph too, where others give a copy."""

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        return setting(graph=None).run(function, *args, **kwargs)

    return run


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
    value = tensor._value
    if tensor._view is not None:
        tensor._view.renew(tensor)
    elif type(value) is Shared:
        tensor._value = read(tensor)
    if memory := tensor._memory and tensor._memory():
        memory.owner, tensor._memory = wrap(value if type(value) is Shared else read(tensor)), None


def replace(tensor: Tensor, source: Tensor) -> None:
    """Give `tensor` new memory, with the value, shape and dtype of `source`."""
    source = alias(source)
    renew(tensor)
    write(tensor, source)
