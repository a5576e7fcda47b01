"""A weak record of the instances of Tensor's subclasses, among which every weight is."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from msjax.core.tensor import Tensor

_T = TypeVar("_T", bound="Tensor")
_alive: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


def enrol(tensor: _T) -> _T:
    """Record `tensor` for as long as it lives, if its class may be a weight's, and return it."""
    if tensor._may_be_weight:
        _alive[id(tensor)] = tensor
    return tensor


def enrolled() -> list[Tensor]:
    """Return those that are alive, oldest first. Another thread may add one meanwhile."""
    return [tensor for reference in _alive.valuerefs() if (tensor := reference()) is not None]
