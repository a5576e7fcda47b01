"""Reading and writing part of a tensor on the host, at a cost that follows the part and not the whole.

Arrays are shared freely between Tensors, views and the tape, on the understanding that they never change. One that
nothing else refers to may change all the same, since nothing can tell.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from msjax.base.host_arrays import Shared, aligned
from msjax.base.jax_internals import is_top_level
from msjax.core.state import current, lock, read
from msjax.core.tensor import Tensor, wrap
from msjax.runtime import devices


def is_plain(*operands: Any) -> bool:
    """Whether an operation on these would run eagerly on the host, and leave no record."""
    if current.scope is not None or current.precision is not None or not (devices.uses_host and is_top_level()):
        return False
    return (tape := current.tape) is None or not tape.follows([getattr(x, "_slot", 0) for x in operands])


def on_host(tensor: Tensor) -> np.ndarray | None:
    """Return a tensor's numbers, to be read at once and not kept, if NumPy can see them where they lie."""
    value = tensor._value
    if tensor._view is not None or (type(value) is not np.ndarray and type(value) is not Shared):
        value = devices.seen_from_host(read(tensor))
    return None if value is None or value.dtype.kind in "US" else value


def _references(tensor: Tensor) -> tuple[int, int]:
    """Count those to the tensor's array, and to the array that owns its memory."""
    owner = tensor._value.base
    is_own = owner is None or (type(owner) is np.ndarray and owner.flags.owndata)
    return sys.getrefcount(tensor._value), 0 if owner is None else sys.getrefcount(owner) if is_own else sys.maxsize


_ALONE = _references(wrap(np.zeros(2)[1:]))


def _outdate_views(tensor: Tensor) -> None:
    """Make its views let go of the array that they last saw, so that they read it again."""
    if memory := tensor._memory and tensor._memory():
        memory.seen = None


def may_donate(tensor: Tensor) -> bool:
    """Whether a compiled call may take a tensor's array for its result. The caller holds the lock."""
    _outdate_views(tensor)
    return tensor._owned and sys.getrefcount(tensor._value) <= _ALONE[0]


def _is_alone(tensor: Tensor) -> bool:
    if type(tensor._value) is not np.ndarray or not (
        tensor._value.flags.writeable and tensor._value.flags.c_contiguous
    ):
        return False
    to_array, to_owner = _references(tensor)
    return to_array <= _ALONE[0] and to_owner <= _ALONE[1]


def overwrite(tensor: Tensor, change: Callable[[np.ndarray], None]) -> bool:
    """Let `change` write into the array of a tensor that is no view, copied first if it is shared. Say if it could."""
    with lock:
        if current.undo is not None:
            current.undo.setdefault(tensor, read(tensor))
        _outdate_views(tensor)
        if type(tensor._value) is Shared:
            if not tensor._value.flags.c_contiguous:
                return False
        elif not _is_alone(tensor):
            if (old := on_host(tensor)) is None:
                return False
            np.copyto(new := aligned(old.shape, old.dtype), old)
            tensor._owned, tensor._value = False, new
        change(tensor._value)
    return True
