"""Ascend's overflow register, as training steps with a loss scale read it.

The chip sets it at any overflow. Here it is set by a weight's gradient that is not finite, as those steps need.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array

from msjax.base import dtypes
from msjax.base.checks import check_shape, check_type
from msjax.compat.weights import living_weights
from msjax.core.dispatch import kernel
from msjax.core.parameter import Parameter
from msjax.core.primitive import Primitive
from msjax.core.state import setting, write
from msjax.core.tensor import Tensor
from msjax.ops.array.creation import zeros, zeros_like

__all__ = [
    "NPUAllocFloatStatus", "NPUClearFloatStatus", "NPUClearFloatStatusV2", "NPUGetFloatStatus", "NPUGetFloatStatusV2",
]  # fmt: skip


@kernel()
def _overflowed(before: Array, gradient: Array) -> Array:
    return before | ~jnp.isfinite(gradient).all()


def _note(flag: Tensor, gradient: Tensor) -> Tensor:
    write(flag, _overflowed(flag, gradient))
    return gradient


def _unhook(hook: Any, weights: Mapping[int, Tensor]) -> None:
    for weight in list(weights.values()):
        weight._gradient_hooks = tuple(other for other in weight._gradient_hooks if other is not hook)


class _Register:
    """The flag, and the hook on each weight that sets it. Both last only while an operator or a status holds this."""

    def __init__(self) -> None:
        self.flag = setting(scope=None).run(lambda: Parameter(Tensor(False), "overflow", requires_grad=False))
        self._hook = functools.partial(_note, self.flag)
        self._weights: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        weakref.finalize(self, _unhook, self._hook, self._weights)

    def watch_new_weights(self) -> None:
        for weight in living_weights():
            if id(weight) not in self._weights:
                self._weights[id(weight)] = weight
                weight._gradient_hooks += (self._hook,)

    def __reduce__(self) -> tuple[Any, ...]:
        return _register, ()


_registers: weakref.WeakSet[_Register] = weakref.WeakSet()  # at most one


def _register() -> _Register:
    _registers.add(found := next(iter(_registers), None) or _Register())
    return found


class _OnRegister(Primitive):
    _unwatched = Primitive._unwatched | {"_watching"}
    _watching = False

    def __init__(self) -> None:
        self._register = _register()

    def _watch(self) -> None:
        """Look for weights at the first call, when the network has been built."""
        if not self._watching:
            self._watching = True
            self._register.watch_new_weights()

    def _checked(self, status: Tensor) -> Tensor:
        check_shape("x", check_type("x", status, Tensor), (8,))
        return status


class NPUAllocFloatStatus(_OnRegister):
    """Return a status, which is eight zeros."""

    def __call__(self) -> Tensor:
        self._watch()
        status = zeros(8, dtypes.float32)
        vars(status).update(_register=self._register, _is_state=True)  # state stays itself through a graph's `depend`
        return status


class NPUClearFloatStatusV2(_OnRegister):
    """Clear the register, and return zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        self._watch()
        write(self._register.flag, Tensor(False))
        return zeros_like(self._checked(x))


class NPUClearFloatStatus(NPUClearFloatStatusV2):
    """Clear the register and the status `x`, and return zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        write(x, super().__call__(x))
        return zeros_like(x)


class NPUGetFloatStatusV2(_OnRegister):
    """Return eight ones if a gradient has overflowed since the register was cleared, and otherwise zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        return self._register.flag.astype(self._checked(x).dtype).broadcast_to((8,)).value()


class NPUGetFloatStatus(NPUGetFloatStatusV2):
    """Write what `NPUGetFloatStatusV2` returns into the status `x`, and return zeros."""

    def __call__(self, x: Tensor) -> Tensor:
        write(x, super().__call__(x))
        return zeros_like(x)
